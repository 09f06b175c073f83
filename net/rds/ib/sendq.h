/* SPDX-License-Identifier: GPL-2.0 */
/* A link's send queue, and the memory that its work requests use. */
#ifndef RDS_IB_SENDQ_H
#define RDS_IB_SENDQ_H

#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#include "ib/frame.h"
#include "ib/request.h"
#include "transport.h"

/* Ring sizes are powers of two, so that positions can be free-running counters. */
#define RDS_IB_SLOTS		128
#define RDS_IB_SEND_DEPTH	(RDS_IB_SLOTS - 1)
#define RDS_IB_KEY_SLOTS	2	/* slots reserved for memory registrations */
#define RDS_IB_MAPPINGS		1024
#define RDS_IB_MAX_MAPPED	SZ_4M	/* limits mapped bytes, as bounce buffers are scarce */
#define RDS_IB_STAGE_SIZE	SZ_32K
#define RDS_IB_STAGES		4
#define RDS_IB_CHAIN		8	/* the most work requests in one ib_post_send() */
#define RDS_IB_INLINE		256	/* the inline size to ask for; we may get less */

/**
 * struct rds_ib_mark - a position in each of a send queue's three rings
 * @slot: the position in the ring of slots
 * @mapping: the position in the ring of DMA mappings
 * @mapped: the total bytes of all the mappings before @mapping
 * @staged: the position in the ring of staging memory, in bytes
 *
 * All four only grow and wrap around, so the difference of two marks is what lies between them.
 */
struct rds_ib_mark {
	u32 slot;
	u32 mapping;
	u32 mapped;
	u32 staged;
};

/**
 * struct rds_ib_slot - one work request, from when it is built until it is known to have completed
 * @cqe: identifies the slot in a completion
 * @end: the ring positions just after this request; all before them is free once it completes
 * @signaled: the request has IB_SEND_SIGNALED
 * @ends_transfer: this is the last request of the transfer of @msg
 * @msg: for a READ or WRITE, the message that it belongs to, with a reference; otherwise NULL
 * @request: for a memory registration, what its caller waits on; otherwise NULL
 */
struct rds_ib_slot {
	struct ib_cqe cqe;
	struct rds_ib_mark end;
	bool signaled;
	bool ends_transfer;
	struct rds_message *msg;
	struct rds_ib_request *request;
};

/* The DMA mapping of one SGE. For a message's payload, @held is the page, with a reference. For a
 * transfer it is NULL, because the transfer keeps its own pages pinned.
 */
struct rds_ib_mapping {
	u64 dma;
	u32 len;
	enum dma_data_direction direction;
	struct page *held;
};

/* One buffer of the staging ring. It stays mapped for the life of the send queue. */
struct rds_ib_stage {
	u8 *data;
	u64 dma;
};

/**
 * struct rds_ib_sendq - a link's send queue
 * @ib: the adapter
 * @qp: the link's queue pair
 * @counters: the namespace's counters
 * @lkey: the local DMA key of the protection domain
 * @max_sge: the most SGEs in a SEND or WRITE
 * @max_read_sge: the most SGEs in a READ
 * @max_inline: the size of the largest frame that can be sent inline
 * @head: where the next work request starts
 * @tail: where the oldest outstanding work request starts
 * @signaled: the end of the latest signaled request
 * @unsynced_reads: the position after the latest READ mapping that needs a DMA sync; equal to that
 *      of @tail if no such mapping is outstanding
 * @in_flight: how many signaled requests have not completed
 * @error: the error from a DMA mapping or a post, after which nothing more is posted
 * @slots: the ring of work requests
 * @mappings: the ring of DMA mappings
 * @stages: the ring of staging memory
 * @chained: how many requests in @chain have been built but not posted
 * @chain: those requests
 * @sges: their SGEs
 *
 * Senders advance @head under the link's send lock. Only the link's receiver releases completed
 * requests. It does that without the lock, and then takes the lock to advance @tail.
 */
struct rds_ib_sendq {
	struct ib_device *ib;
	struct ib_qp *qp;
	struct rds_counters __percpu *counters;
	u32 lkey;
	u32 max_sge;
	u32 max_read_sge;
	u32 max_inline;

	struct rds_ib_mark head;
	struct rds_ib_mark tail;
	struct rds_ib_mark signaled;
	u32 unsynced_reads;
	unsigned int in_flight;
	int error;

	struct rds_ib_slot *slots;
	struct rds_ib_mapping *mappings;
	struct rds_ib_stage stages[RDS_IB_STAGES];

	unsigned int chained;
	struct ib_rdma_wr chain[RDS_IB_CHAIN];
	struct ib_sge sges[RDS_IB_CHAIN][RDS_IB_MAX_SGE];
};

/**
 * struct rds_ib_cursor - how much of a transfer has been turned into work requests
 * @transfer: the transfer, or NULL once all its requests have been built
 * @run: the index of its next run of local memory
 * @remote_addr: the remote address for that run
 * @fence: the requests must wait for earlier READs
 */
struct rds_ib_cursor {
	const struct rds_transfer *transfer;
	unsigned int run;
	u64 remote_addr;
	bool fence;
};

int rds_ib_sendq_init(struct rds_ib_sendq *sq, struct ib_pd *pd, struct net *net,
		      void (*done)(struct ib_cq *cq, struct ib_wc *wc));
void rds_ib_sendq_destroy(struct rds_ib_sendq *sq);

bool rds_ib_sendq_needs_sync(const struct rds_ib_sendq *sq);
bool rds_ib_sendq_has_room(const struct rds_ib_sendq *sq);
bool rds_ib_sendq_can_start(const struct rds_ib_sendq *sq, const struct rds_transfer *transfer);
bool rds_ib_sendq_defers_signal(struct rds_ib_sendq *sq);
bool rds_ib_sendq_open_frame(struct rds_ib_sendq *sq, struct rds_ib_frame *frame,
			     u32 limit);
void rds_ib_sendq_add_frame(struct rds_ib_sendq *sq, struct rds_ib_frame *frame);
void rds_ib_sendq_add_rdma(struct rds_ib_sendq *sq, struct rds_message *msg,
			   struct rds_ib_cursor *cursor);
int rds_ib_sendq_post_request(struct rds_ib_sendq *sq, struct ib_send_wr *wr,
			      struct rds_ib_request *request);
void rds_ib_sendq_flush(struct rds_ib_sendq *sq, bool signal);

void rds_ib_sendq_unmap(struct rds_ib_sendq *sq, struct rds_ib_mark *from,
			const struct rds_ib_mark *to);

#endif
