// SPDX-License-Identifier: GPL-2.0
/* Parsing received frames, in either protocol, and passing their contents to the core.
 *
 * Everything here is run by the link's receiver. In softirq the core returns -EAGAIN for anything
 * that would sleep. The completion is then left unfinished, and the worker resumes at the same
 * record. Any other error fails the link, and all later frames are discarded.
 */
#include "ib/link.h"
#include "ib/pool.h"

static bool rds_ib_same_message(const struct rds_header *a, const struct rds_header *b)
{
	return a->seq == b->seq && a->len == b->len && a->sport == b->sport &&
	       a->dport == b->dport;
}

/* In the base protocol, every fragment repeats the message's header, and all but the last are full.
 */
static int rds_ib_recv_fragment(struct rds_link *core, const struct rds_header *header,
				const void *data, u32 size)
{
	const struct rds_header *partial = rds_link_partial_header(core);
	u32 due;
	int err;

	if (partial) {
		if (!rds_ib_same_message(partial, header))
			return -EPROTO;
	} else {
		err = rds_link_begin(core, header);
		if (err)
			return err;
	}

	due = min_t(u32, rds_link_missing(core), RDS_BASE_FRAGMENT);
	if (size < due)
		return -EPROTO;
	return rds_link_append(core, data, due);
}

static int rds_ib_recv_base(struct rds_link *core, const void *frame, u32 size)
{
	struct rds_header header;
	u64 ack;
	int err;

	err = rds_wire_get_base(frame, size, &header, &ack);
	if (err)
		return err;
	/* A base peer may repeat an ack from an earlier link, so an invalid ack is no error. */
	rds_link_acked(core, ack);

	size -= sizeof(struct rds_wire_base);
	if (!size && !header.sport && !header.dport) {
		rds_link_count(core, ib_ack_received);
		return 0;
	}
	return rds_ib_recv_fragment(core, &header, frame + sizeof(struct rds_wire_base), size);
}

/* The first record on a link must be the greeting. */
static int rds_ib_recv_record(struct rds_ib_link *link, const struct rds_record *record)
{
	if (rds_link_is_greeted(&link->core))
		return rds_link_take_record(&link->core, record, record->size);
	if (record->type != RDS_RECORD_GREETING)
		return -EPROTO;

	rds_ib_send_set_limit(link, record->greeting.frame_limit);
	return rds_link_greeted(&link->core, &record->greeting);
}

static int rds_ib_recv_extended(struct rds_ib_link *link, const void *frame, u32 size)
{
	u32 at = link->poller.parsed;
	struct rds_ack ack;
	int err;

	/* The ack at the start of the frame has already been taken if we are resuming. */
	if (!at) {
		at = sizeof(struct rds_wire_ack);
		if (size < at)
			return -EPROTO;
		if (size == at)
			rds_link_count(&link->core, ib_ack_received);
		ack = rds_wire_read_ack(frame);
		err = rds_link_take_ack(&link->core, &ack);
		if (err)
			return err;
	}

	while (at < size) {
		struct rds_record record;
		int length = rds_wire_get_record(frame + at, size - at, &record);

		if (length < 0)
			return length;
		link->poller.parsed = at;
		err = rds_ib_recv_record(link, &record);
		if (err)
			return err;
		at += length;
	}
	return 0;
}

static int rds_ib_recv_frame(struct rds_ib_link *link, struct rds_ib_buffer *buffer,
			     const struct ib_wc *wc)
{
	struct ib_device *ib = link->pool->pd->device;
	int err;

	if (wc->status == IB_WC_WR_FLUSH_ERR)
		return -ECONNABORTED;
	if (wc->status == IB_WC_LOC_PROT_ERR || wc->status == IB_WC_GENERAL_ERR)
		return -EIO;
	if (wc->status != IB_WC_SUCCESS)
		return -EPROTO;
	if (wc->opcode != IB_WC_RECV)
		return -EPROTO;
	/* On a link that we accepted, a frame can arrive before RDMA_CM_EVENT_ESTABLISHED. */
	if (!link->dialed)
		rds_ib_send_start(link);
	if (!rds_link_is_established(&link->core))
		return -ENOTCONN;

	ib_dma_sync_single_for_cpu(ib, buffer->sge.addr, wc->byte_len, DMA_FROM_DEVICE);
	if (link->core.extended)
		err = rds_ib_recv_extended(link, buffer->data, wc->byte_len);
	else
		err = rds_ib_recv_base(&link->core, buffer->data, wc->byte_len);
	ib_dma_sync_single_for_device(ib, buffer->sge.addr, wc->byte_len, DMA_FROM_DEVICE);
	return err;
}

/* The completion handler of every receive buffer. Unless the completion is left unfinished, the
 * buffer is queued for reposting, whatever became of its frame.
 */
void rds_ib_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_ib_buffer *buffer = container_of(wc->wr_cqe, struct rds_ib_buffer, cqe);
	struct rds_ib_link *link = cq->cq_context;
	int err = 0;

	if (!link->rx_failed)
		err = rds_ib_recv_frame(link, buffer, wc);
	if (err == -EAGAIN && rds_link_is_nowait(&link->core)) {
		link->poller.unfinished = true;
		return;
	}
	link->poller.parsed = 0;
	if (wc->status == IB_WC_SUCCESS)
		rds_link_count(&link->core, ib_rx_cq_event);
	atomic_dec(&link->pool->posted);
	buffer->wr.next = link->repost;
	link->repost = &buffer->wr;
	if (!err)
		return;

	if (err == -EBADMSG)
		rds_link_count(&link->core, recv_drop_bad_checksum);
	if (err == -EPROTO)
		rds_link_count(&link->core, recv_drop_bad_frame);
	link->rx_failed = true;
	rds_link_fail(&link->core, rds_cause_of(err));
}

/* Reposts the batch's buffers, and starts the tick, which sends any ack that is still owed. */
void rds_ib_recv_end_batch(struct rds_ib_link *link)
{
	struct ib_recv_wr *repost = link->repost;
	int err;

	if (!repost)
		return;
	link->repost = NULL;
	/* A failed queue pair would only flush the buffers again, but a shared queue needs them. */
	if (!link->pool->srq && rds_link_has_failed(&link->core))
		return;
	err = rds_ib_pool_return(link->pool, link->sender.queue.qp, repost,
				 !rds_link_is_nowait(&link->core));
	if (err)
		rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	rds_ib_tick_soon(link);
}
