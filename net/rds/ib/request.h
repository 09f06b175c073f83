/* SPDX-License-Identifier: GPL-2.0 */
/* A work request about a key, which its caller waits for. */
#ifndef RDS_IB_REQUEST_H
#define RDS_IB_REQUEST_H

#include <rdma/ib_verbs.h>

/* It takes microseconds. After the first time its caller may be killed, and when the second has
 * passed too, its queue pair is taken to have stalled.
 */
#define RDS_IB_KEY_PATIENCE	HZ
#define RDS_IB_KEY_TIMEOUT	(3 * HZ)

/* On its caller's stack. It is done when it has completed, or its queue pair is gone. */
struct rds_ib_request {
	struct completion done;
	int err;
	struct ib_cqe cqe;		/* these two are for the control queue pair */
	struct list_head node;
};

static inline void rds_ib_request_finish(struct rds_ib_request *request, int err)
{
	request->err = err;
	complete(&request->done);
}

#endif
