/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that the reporting process shares with its tasks. */
#ifndef STRESS_SHARED_H
#define STRESS_SHARED_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/latency.h"
#include "common/util.h"

enum phase {
	PHASE_RUN,		/* make requests and answer them */
	PHASE_DRAIN,		/* only answer */
	PHASE_FINISH,		/* await the last statuses, and exit */
	PHASE_LINGER,		/* only receive, which is how a classic run ends */
	PHASE_EXIT,
};

enum counter {
	REQUESTS_SENT,
	REQUESTS_RECEIVED,
	ACKS_SENT,
	ACKS_RECEIVED,
	ASYNC_STATUSES,
	RDMA_READS,		/* issued by this side */
	RDMA_WRITES,
	PEER_RDMA_READS,	/* issued by the peer, on this side's memory */
	PEER_RDMA_WRITES,
	MESSAGE_BYTES_VERIFIED,
	RDMA_BYTES_VERIFIED,
	MISMATCHES,
	LOSSES,
	FAILED_TRANSFERS,
	SEND_TIME,		/* nanoseconds, summed over requests */
	ROUND_TRIP_TIME,
	COUNTERS
};

/*
 * Only the task itself writes its record. The reporting process reads @latency and @error after the
 * task has exited.
 */
struct task_record {
	_Atomic uint64_t counters[COUNTERS];
	atomic_bool bound;
	atomic_bool drained;
	char error[REASON_SIZE];
	struct latency latency;
};

/* Only the reporting process writes this, apart from the records in @tasks. */
struct shared_state {
	_Atomic enum phase phase;
	atomic_bool measuring;
	atomic_bool extended_peer;
	struct task_record tasks[];
};

extern struct shared_state *shared;

bool shared_create(unsigned int tasks);

#endif
