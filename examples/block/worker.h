/* SPDX-License-Identifier: MIT */
#ifndef BLOCK_WORKER_H
#define BLOCK_WORKER_H

#include <rds.h>

#define WORKERS	4
#define DEPTH	8	/* a worker's requests in flight, and so its buffers in the pool */

/* What the workers inherit. */
struct client {
	union rds_address local;
	union rds_address server;
	int passes;
	int deadline_ms;
	char *pool;
	int pool_fd;		/* the socket that registered the pool */
	uint64_t pool_region;
};

/* A worker uses only the blocks and buffers that belong to its @number. It exits on an error. */
void run_worker(const struct client *client, int number);

#endif
