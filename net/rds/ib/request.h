/* SPDX-License-Identifier: GPL-2.0 */
/* A work request that registers or invalidates a key, and that its caller waits for. */
#ifndef RDS_IB_REQUEST_H
#define RDS_IB_REQUEST_H

#include <rdma/ib_verbs.h>

/* A request normally takes microseconds. Its caller waits uninterruptibly for the first of these
 * times, and then killably for the second. After that the queue pair is taken to have stalled.
 */
#define RDS_IB_KEY_KILLABLE_AFTER	HZ
#define RDS_IB_KEY_TIMEOUT	(3 * HZ)

/**
 * struct rds_ib_request - what the caller of a key's work request waits on
 * @done: completed when the work request has completed, or its queue pair has been destroyed
 * @err: the result, which is valid once @done is completed
 * @cqe: identifies the request in a completion of a control queue pair; unused on a link
 * @node: the entry in the control queue pair's pending list; unused on a link
 *
 * This is on the caller's stack, so the caller must not return before @done is completed.
 */
struct rds_ib_request {
	struct completion done;
	int err;
	struct ib_cqe cqe;
	struct list_head node;
};

static inline void rds_ib_request_finish(struct rds_ib_request *request, int err)
{
	request->err = err;
	complete(&request->done);
}

#endif
