/* SPDX-License-Identifier: GPL-2.0 */
/* Sending operations from a kernel thread, which has no user memory for sendmsg() to pin. */
#ifndef RDS_TEST_SENDER_H
#define RDS_TEST_SENDER_H

#include <kunit/test.h>

#include "memory/transfer.h"
#include "socket/sock.h"

struct rds_report *rds_test_report(struct kunit *test, u64 token);
struct rds_transfer *rds_test_transfer(struct kunit *test, const struct rds_operation *op,
				       void *buffer);
struct rds_message *rds_test_message(struct kunit *test, u32 len);
void rds_test_send(struct kunit *test, struct socket *sock, struct rds_peer *peer,
		   struct rds_message *msg);
bool rds_test_take_status(struct socket *sock, struct rds_rdma_notify *status);

#endif
