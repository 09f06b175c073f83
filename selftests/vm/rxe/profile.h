/* SPDX-License-Identifier: GPL-2.0 */
/* A profile makes Soft-RoCE look and behave like one family of adapters. */
#ifndef RXE_PROFILE_H
#define RXE_PROFILE_H

#include <linux/irq_work.h>
#include <linux/kfifo.h>

#include "rxe.h"

enum profile_srq_support {
	PROFILE_SRQ_WORKS,
	PROFILE_SRQ_ABSENT,
	PROFILE_SRQ_REFUSED,	/* SRQs are advertised, but creating one in the kernel fails */
};

struct profile {
	const char *name;
	enum rdma_driver_id driver_id;

	/* The device advertises these limits and enforces them. */
	u32 max_sge;		/* for READs as well as SENDs, in all of these drivers */
	u32 max_inline;
	u32 max_mr_pages;
	u64 page_size_cap;
	u32 max_rd_atom;
	u32 max_init_rd_atom;
	u8 ack_delay;

	enum profile_srq_support srq;
	u32 safe_mr_pages;	/* the driver mishandles a longer page list; 0 if it never does */
	bool reuses_mr_index;
	bool loses_inline_data;
	bool blames_oldest;	/* a send queue's error goes to its oldest unretired request */
	bool keeps_stale_cqes;	/* destroying a queue pair leaves its completions in the CQ */
	bool reports_last_wqe;	/* it raises IB_EVENT_QP_LAST_WQE_REACHED */
};

/* Set when the module is loaded. NULL means plain Soft-RoCE. */
extern const struct profile *profile;
/* Soft-RoCE's original verbs, which the profile_*() verbs wrap. */
extern const struct ib_device_ops *soft_ops;

/* Carries the asynchronous events of one CQ, queue pair or SRQ to a hard interrupt. */
struct profile_events {
	struct irq_work irq;
	unsigned long pending;	/* a bit for each enum ib_event_type */
	struct ib_event event;	/* filled in except for the event's type */
	void (*handler)(struct ib_event *event, void *context);
	void *context;
};

/* The RDMA core allocates these three in place of Soft-RoCE's objects, which must come first. */
struct profile_cq {
	struct rxe_cq rxe;
	struct irq_work irq;
	struct profile_events events;
	bool has_stale_cqes;
};

struct profile_srq {
	struct rxe_srq rxe;
	struct profile_events events;
};

struct profile_qp {
	struct rxe_qp rxe;
	struct profile_events events;
	bool connected_to_self;

	/* Only the send task uses these. */
	bool stalled;
	DECLARE_KFIFO_PTR(unretired, u64);	/* IDs of unsignaled requests that succeeded */

	/* Only the receive task uses these. */
	bool withholding;
	bool access_error_due;
};

#define to_profile_cq(cq)	container_of(cq, struct profile_cq, rxe.ibcq)
#define to_profile_srq(srq)	container_of(srq, struct profile_srq, rxe.ibsrq)
#define to_profile_qp(qp)	container_of(qp, struct profile_qp, rxe.ibqp)

static inline bool profile_is_positive_ack(struct rxe_pkt_info *pkt)
{
	return pkt->opcode == IB_OPCODE_RC_ACKNOWLEDGE &&
	       (aeth_syn(pkt) & AETH_TYPE_MASK) == AETH_ACK;
}

/* completion.c */
int profile_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc);
void profile_clean_cq(struct ib_cq *ibcq, const struct ib_qp *ibqp);

/* events.c */
int profile_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		      struct uverbs_attr_bundle *attrs);
int profile_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int profile_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata);
int profile_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
void profile_divert_qp_events(struct profile_qp *qp);
void profile_raise(struct profile_events *events, enum ib_event_type type);

/* memory.c */
struct ib_mr *profile_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages);
int profile_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset);

/* qp.c */
int profile_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int profile_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata);
int profile_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int profile_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad_wr);

/* responder.c */
int profile_receiver(struct rxe_qp *qp);
void profile_wait_for_responders(void);
void profile_flush_shared_receive(struct rxe_qp *qp);

#endif
