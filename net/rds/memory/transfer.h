/* SPDX-License-Identifier: GPL-2.0 */
/* A READ or WRITE between the caller's memory and somebody's window. */
#ifndef RDS_MEMORY_TRANSFER_H
#define RDS_MEMORY_TRANSFER_H

#include <linux/list.h>

#include "memory/pin.h"

enum rds_transfer_state {
	RDS_TRANSFER_WAITING,
	RDS_TRANSFER_POSTED,	/* the adapter may be using @local */
	RDS_TRANSFER_IN_DOUBT,	/* cut off behind a refused one */
};

/* It has one owner at a time: its message, until the outcome is known, and then
 * the sending socket, which keeps it as the notification. So reporting an
 * outcome allocates nothing and cannot fail. @state is under the peer's lock.
 */
struct rds_transfer {
	struct rds_pin local;
	u64 remote_addr;
	u32 key;
	bool write;
	bool fence;		/* the message waits for this READ */
	bool report_success;
	bool report_failure;
	enum rds_transfer_state state;
	u64 behind;		/* in doubt: the number of the refused one */

	struct list_head report_node;
	u64 token;
	int status;		/* RDS_RDMA_SUCCESS and so on */
};

struct rds_transfer *rds_transfer_create(const struct rds_rdma_args *args);
void rds_transfer_free(struct rds_transfer *transfer);
void rds_transfer_copy(const struct rds_transfer *transfer,
		       const struct rds_pin *remote, size_t offset);

#endif
