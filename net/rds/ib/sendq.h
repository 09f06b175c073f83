/* SPDX-License-Identifier: GPL-2.0 */
/* A link's send queue, and the memory that its work requests use. */
#ifndef RDS_IB_SENDQ_H
#define RDS_IB_SENDQ_H

#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#include "ib/frame.h"
#include "ib/request.h"
#include "message.h"
#include "netns.h"

/* Ring sizes are powers of two, so that positions can simply count on. */
#define RDS_IB_SLOTS		128
#define RDS_IB_SEND_DEPTH	(RDS_IB_SLOTS - 1)
#define RDS_IB_KEY_SLOTS	2	/* of those, left free for registrations */
#define RDS_IB_MAPPINGS		1024
#define RDS_IB_MAX_MAPPED	SZ_4M	/* bounce buffers, where used, are scarce */
#define RDS_IB_STAGE_SIZE	SZ_32K
#define RDS_IB_STAGES		4
#define RDS_IB_CHAIN		8	/* work requests posted at once, at most */
#define RDS_IB_INLINE		256	/* asked for; an adapter may grant less */

/* A position in each of the three rings, which are all used in order. */
struct rds_ib_mark {
	u32 slot;
	u32 mapping;
	u32 mapped;	/* the bytes in those mappings */
	u32 staged;
};

/* One work request. */
struct rds_ib_slot {
	struct ib_cqe cqe;
	struct rds_ib_mark end;		/* what is free once it has completed */
	bool signaled;
	bool ends_transfer;
	struct rds_message *msg;	/* held, if this is part of its transfer */
	struct rds_ib_request *request;	/* if this is a registration */
};

struct rds_ib_mapping {
	u64 dma;
	u32 len;
	enum dma_data_direction direction;
	struct page *held;		/* a message's; a transfer pins its own */
};

struct rds_ib_stage {
	u8 *data;
	u64 dma;
};

/* Senders hold the link's send lock, and advance @head. The link's receiver alone
 * releases what has completed, without the lock, and then advances @tail with it.
 */
struct rds_ib_sendq {
	struct ib_device *ib;
	struct ib_qp *qp;
	struct rds_net *rn;
	u32 lkey;
	u32 max_sge;
	u32 max_read_sge;
	u32 max_inline;

	struct rds_ib_mark head;
	struct rds_ib_mark tail;
	struct rds_ib_mark signaled;	/* the end of the last signaled request */
	u32 unsynced_reads;		/* mappings end here that need a sync; or at @tail */
	unsigned int in_flight;		/* signaled requests not yet completed */
	int error;			/* once set, nothing more is posted */

	struct rds_ib_slot *slots;
	struct rds_ib_mapping *mappings;
	struct rds_ib_stage stages[RDS_IB_STAGES];

	unsigned int chained;		/* built, but not yet posted */
	struct ib_rdma_wr chain[RDS_IB_CHAIN];
	struct ib_sge sges[RDS_IB_CHAIN][RDS_IB_MAX_SGE];
};

/* How far a transfer has been turned into work requests. */
struct rds_ib_cursor {
	const struct rds_transfer *transfer;	/* NULL once it all has */
	unsigned int run;
	u64 remote_addr;
	bool fence;				/* wait for earlier READs */
};

int rds_ib_sendq_init(struct rds_ib_sendq *sq, struct ib_pd *pd, struct rds_net *rn,
		      void (*done)(struct ib_cq *cq, struct ib_wc *wc));
void rds_ib_sendq_destroy(struct rds_ib_sendq *sq);

bool rds_ib_sendq_needs_sync(const struct rds_ib_sendq *sq);
bool rds_ib_sendq_has_room(const struct rds_ib_sendq *sq);
bool rds_ib_sendq_can_start(const struct rds_ib_sendq *sq, const struct rds_transfer *transfer);
bool rds_ib_sendq_needs_witness(struct rds_ib_sendq *sq);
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
