// SPDX-License-Identifier: GPL-2.0
/* Turning frames and transfers into work requests, and posting them in chains.
 *
 * The send path allocates nothing. A work request takes what it needs from three rings, which are
 * all used and released in order:
 *
 * - a slot, which records what to release when the request has completed;
 * - a DMA mapping for each piece of a large payload or of a transfer;
 * - staging memory, which is mapped once, for headers and small payloads.
 *
 * A sender builds a burst of requests and ends it with rds_ib_sendq_flush(). Up to RDS_IB_CHAIN
 * requests are posted together, so that they share a doorbell.
 *
 * Few requests are signaled, because one completion releases all the requests before it. The last
 * request of a burst is signaled if the sender asks for that, or if mapped pages would otherwise
 * have no completion coming. Any request is signaled once a quarter of a ring has been used since
 * the last signaled one. On Soft-RoCE a READ is never signaled: see rds_ib_sendq_defers_signal().
 *
 * If a mapping or a post fails, the queue records the error and posts nothing more. The sender then
 * fails the link, and rds_ib_sendq_destroy() releases whatever is outstanding.
 */
#include "ib/dma.h"
#include "ib/driver.h"
#include "ib/sendq.h"

#define RDS_IB_STAGED_BYTES	(RDS_IB_STAGES * RDS_IB_STAGE_SIZE)

static struct rds_ib_stage *rds_ib_stage_at(struct rds_ib_sendq *sq, u32 position)
{
	return &sq->stages[position / RDS_IB_STAGE_SIZE % RDS_IB_STAGES];
}

static int rds_ib_stage_init(struct rds_ib_stage *stage, struct ib_device *ib)
{
	u8 *data = kmalloc(RDS_IB_STAGE_SIZE, GFP_KERNEL | __GFP_NOWARN);

	if (!data)
		return -ENOMEM;
	stage->dma = ib_dma_map_single(ib, data, RDS_IB_STAGE_SIZE, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ib, stage->dma)) {
		kfree(data);
		return -ENOMEM;
	}
	stage->data = data;
	return 0;
}

/* @sq must be zeroed, and @done handles its completions. The caller must call
 * rds_ib_sendq_destroy() even on failure.
 */
int rds_ib_sendq_init(struct rds_ib_sendq *sq, struct ib_pd *pd, struct net *net,
		      void (*done)(struct ib_cq *cq, struct ib_wc *wc))
{
	const struct ib_device_attr *limits = &pd->device->attrs;
	int i, err;

	sq->ib = pd->device;
	sq->counters = rds_net_counters(net);
	sq->lkey = pd->local_dma_lkey;
	sq->max_sge = min(RDS_IB_MAX_SGE, limits->max_send_sge);
	sq->max_read_sge = clamp_t(u32, limits->max_sge_rd, 1, sq->max_sge);

	sq->slots = kzalloc_objs(*sq->slots, RDS_IB_SLOTS);
	sq->mappings = kvzalloc_objs(*sq->mappings, RDS_IB_MAPPINGS);
	if (!sq->slots || !sq->mappings)
		return -ENOMEM;
	for (i = 0; i < RDS_IB_SLOTS; i++)
		sq->slots[i].cqe.done = done;
	for (i = 0; i < RDS_IB_STAGES; i++) {
		err = rds_ib_stage_init(&sq->stages[i], sq->ib);
		if (err)
			return err;
	}
	return 0;
}

/* Releases the DMA mappings between two marks, and advances @from to @to. */
void rds_ib_sendq_unmap(struct rds_ib_sendq *sq, struct rds_ib_mark *from,
			const struct rds_ib_mark *to)
{
	u32 i;

	for (i = from->mapping; i != to->mapping; i++) {
		struct rds_ib_mapping *map = &sq->mappings[i % RDS_IB_MAPPINGS];

		rds_ib_dma_unmap_run(sq->ib, map->dma, map->len, map->direction);
		if (map->held)
			put_page(map->held);
	}
	*from = *to;
}

/* Frees the queue after its queue pair has been destroyed. Outstanding registrations fail.
 * Outstanding transfers are not reported, because their outcome is unknown.
 */
void rds_ib_sendq_destroy(struct rds_ib_sendq *sq)
{
	unsigned int i;

	for (i = sq->tail.slot; i != sq->head.slot; i++) {
		struct rds_ib_slot *slot = &sq->slots[i % RDS_IB_SLOTS];

		if (slot->msg)
			rds_message_put(slot->msg);
		if (slot->request)
			rds_ib_request_finish(slot->request, -EIO);
	}
	rds_ib_sendq_unmap(sq, &sq->tail, &sq->head);

	for (i = 0; i < RDS_IB_STAGES && sq->stages[i].data; i++) {
		ib_dma_unmap_single(sq->ib, sq->stages[i].dma, RDS_IB_STAGE_SIZE,
				    DMA_TO_DEVICE);
		kfree(sq->stages[i].data);
	}
	kvfree(sq->mappings);
	kfree(sq->slots);
}

/* Tests whether DMA may need syncing, because it is not coherent or can use bounce buffers. */
bool rds_ib_sendq_needs_sync(const struct rds_ib_sendq *sq)
{
	if (ib_uses_virt_dma(sq->ib))
		return false;
	return dma_need_sync(sq->ib->dma_device, sq->stages[0].dma) ||
	       dma_addressing_limited(sq->ib->dma_device);
}

/* Tests for room for two work requests: one of a transfer, and the frame that is being built. */
bool rds_ib_sendq_has_room(const struct rds_ib_sendq *sq)
{
	return !sq->error && sq->head.mapped - sq->tail.mapped < RDS_IB_MAX_MAPPED &&
	       sq->head.slot - sq->tail.slot + 2 <= RDS_IB_SEND_DEPTH - RDS_IB_KEY_SLOTS &&
	       sq->head.mapping - sq->tail.mapping + 2 * RDS_IB_MAX_SGE <= RDS_IB_MAPPINGS;
}

/* A WRITE may send the data that an earlier READ fetches. With bounce buffers, the READ's data
 * reaches memory only when it is unmapped, and the WRITE's data is copied when it is mapped. No
 * fence helps with that, so a WRITE is not built until such READs have been unmapped.
 */
bool rds_ib_sendq_can_start(const struct rds_ib_sendq *sq, const struct rds_transfer *transfer)
{
	return !rds_transfer_writes(transfer) || sq->unsynced_reads == sq->tail.mapping;
}

static struct ib_send_wr *rds_ib_sendq_newest(struct rds_ib_sendq *sq)
{
	return &sq->chain[sq->chained - 1].wr;
}

/* Tests whether the newest request is a READ whose own completion cannot be trusted.
 *
 * When a stray ack arrives amid a READ's data, Soft-RoCE reports the READ as a success with the
 * rest unread, and then fails the queue pair. So there, only the success of a later request proves
 * that a READ has finished. If no frame follows the READ, ib/pack.c adds a bare ack. An empty WRITE
 * would not do, because after one Soft-RoCE cannot serve a retransmission of the READ.
 */
bool rds_ib_sendq_defers_signal(struct rds_ib_sendq *sq)
{
	return sq->chained && rds_ib_sendq_newest(sq)->opcode == IB_WR_RDMA_READ &&
	       rds_ib_is_soft_roce(sq->ib);
}

static void rds_ib_sendq_signal(struct rds_ib_sendq *sq)
{
	struct ib_send_wr *wr = rds_ib_sendq_newest(sq);
	struct rds_ib_slot *slot = container_of(wr->wr_cqe, struct rds_ib_slot, cqe);

	if (slot->signaled || rds_ib_sendq_defers_signal(sq))
		return;
	slot->signaled = true;
	wr->send_flags |= IB_SEND_SIGNALED;
	sq->signaled = slot->end;
	sq->in_flight++;
}

/* A stock peer polls only after a solicited event, so the chain's last SEND must cause one. */
static void rds_ib_sendq_solicit(struct rds_ib_sendq *sq)
{
	unsigned int i = sq->chained;

	while (i--) {
		if (sq->chain[i].wr.opcode == IB_WR_SEND) {
			sq->chain[i].wr.send_flags |= IB_SEND_SOLICITED;
			return;
		}
	}
}

static void rds_ib_sendq_post(struct rds_ib_sendq *sq)
{
	rds_ib_sendq_solicit(sq);
	if (sq->chained > 1)
		rds_counters_add(sq->counters, ib_tx_chained, sq->chained - 1);
	if (!sq->error)
		sq->error = ib_post_send(sq->qp, &sq->chain[0].wr, NULL);
	sq->chained = 0;
}

/* Posts the rest of a burst. With @signal, its last request is signaled even if nothing needs
 * releasing.
 */
void rds_ib_sendq_flush(struct rds_ib_sendq *sq, bool signal)
{
	if (!sq->chained)
		return;
	if (signal || sq->head.mapping != sq->signaled.mapping)
		rds_ib_sendq_signal(sq);
	rds_ib_sendq_post(sq);
}

/* Posts a memory registration, between two bursts. Returns -EBUSY if there is no free slot.
 * Otherwise it returns 0, and @request will be finished even if the post has failed.
 */
int rds_ib_sendq_post_request(struct rds_ib_sendq *sq, struct ib_send_wr *wr,
			      struct rds_ib_request *request)
{
	struct rds_ib_slot *slot = &sq->slots[sq->head.slot % RDS_IB_SLOTS];

	if (sq->head.slot - sq->tail.slot == RDS_IB_SEND_DEPTH)
		return -EBUSY;
	sq->head.slot++;
	*slot = (struct rds_ib_slot) {
		.cqe = slot->cqe,
		.end = sq->head,
		.signaled = true,
		.request = request,
	};
	sq->signaled = slot->end;
	sq->in_flight++;

	wr->wr_cqe = &slot->cqe;
	wr->send_flags = IB_SEND_SIGNALED;
	sq->error = ib_post_send(sq->qp, wr, NULL);
	return 0;
}

/* Starts a work request at the end of the chain. A full chain is not posted until another request
 * needs its space, so the last request of a burst can still be signaled when the burst ends.
 */
static struct ib_rdma_wr *rds_ib_sendq_begin(struct rds_ib_sendq *sq,
					     enum ib_wr_opcode opcode)
{
	struct ib_rdma_wr *request;

	if (sq->chained == RDS_IB_CHAIN)
		rds_ib_sendq_post(sq);
	request = &sq->chain[sq->chained];
	request->wr = (struct ib_send_wr) {
		.opcode = opcode,
		.sg_list = sq->sges[sq->chained],
	};
	if (sq->chained)
		rds_ib_sendq_newest(sq)->next = &request->wr;
	sq->chained++;
	return request;
}

/* Gives the newest work request its slot, which takes over the caller's reference to @msg. */
static void rds_ib_sendq_end(struct rds_ib_sendq *sq, struct rds_message *msg,
			     bool ends_transfer)
{
	struct rds_ib_slot *slot = &sq->slots[sq->head.slot++ % RDS_IB_SLOTS];

	slot->end = sq->head;
	slot->signaled = false;
	slot->ends_transfer = ends_transfer;
	slot->msg = msg;
	slot->request = NULL;
	rds_ib_sendq_newest(sq)->wr_cqe = &slot->cqe;

	if (sq->head.slot - sq->signaled.slot >= RDS_IB_SLOTS / 4 ||
	    sq->head.mapping - sq->signaled.mapping >= RDS_IB_MAPPINGS / 4 ||
	    sq->head.mapped - sq->signaled.mapped >= RDS_IB_MAX_MAPPED / 4 ||
	    sq->head.staged - sq->signaled.staged >= RDS_IB_STAGED_BYTES / 4)
		rds_ib_sendq_signal(sq);
}

static void rds_ib_sendq_add_sge(struct rds_ib_sendq *sq, u64 addr, u32 len)
{
	struct ib_send_wr *wr = rds_ib_sendq_newest(sq);

	wr->sg_list[wr->num_sge++] = (struct ib_sge) {
		.addr = addr,
		.length = len,
		.lkey = sq->lkey,
	};
}

/* Maps @run as the next SGE of the newest request. Takes over the reference to @held, if any. */
static void rds_ib_sendq_add_pages(struct rds_ib_sendq *sq, const struct bio_vec *run,
				   enum dma_data_direction direction,
				   struct page *held)
{
	u64 dma = rds_ib_dma_map_run(sq->ib, run, direction);

	if (ib_dma_mapping_error(sq->ib, dma)) {
		rds_counters_inc(sq->counters, ib_tx_sg_mapping_failure);
		sq->error = -ENOMEM;
		if (held)
			put_page(held);
		return;
	}
	sq->mappings[sq->head.mapping++ % RDS_IB_MAPPINGS] = (struct rds_ib_mapping) {
		.dma = dma,
		.len = run->bv_len,
		.direction = direction,
		.held = held,
	};
	sq->head.mapped += run->bv_len;
	if (direction == DMA_FROM_DEVICE && rds_ib_dma_address_needs_sync(sq->ib, dma))
		sq->unsynced_reads = sq->head.mapping;
	rds_ib_sendq_add_sge(sq, dma, run->bv_len);
}

/* Builds the next READ or WRITE of the transfer of @msg, and advances @cursor. The caller has
 * checked rds_ib_sendq_has_room().
 */
void rds_ib_sendq_add_rdma(struct rds_ib_sendq *sq, struct rds_message *msg,
			   struct rds_ib_cursor *cursor)
{
	const struct rds_transfer *transfer = cursor->transfer;
	bool write = rds_transfer_writes(transfer);
	unsigned int end = min(cursor->run + (write ? sq->max_sge : sq->max_read_sge),
			       transfer->local.nr_runs);
	struct ib_rdma_wr *request;

	request = rds_ib_sendq_begin(sq, write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ);
	request->rkey = transfer->op.key;
	request->remote_addr = cursor->remote_addr;
	if (cursor->fence)
		request->wr.send_flags |= IB_SEND_FENCE;

	for (; cursor->run < end; cursor->run++) {
		const struct bio_vec *run = &transfer->local.runs[cursor->run];

		rds_ib_sendq_add_pages(sq, run, write ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
				       NULL);
		cursor->remote_addr += run->bv_len;
	}
	if (end == transfer->local.nr_runs)
		cursor->transfer = NULL;
	rds_ib_sendq_end(sq, rds_message_get(msg), !cursor->transfer);
}

/* Starts a frame of at most @limit bytes, or returns false if there is no room. The frame may use
 * the rest of the current staging buffer, or the whole of the next if less than RDS_IB_MIN_STAGING
 * is left. Nothing is consumed until rds_ib_sendq_add_frame(), so the caller may abandon an empty
 * frame.
 */
bool rds_ib_sendq_open_frame(struct rds_ib_sendq *sq, struct rds_ib_frame *frame,
			     u32 limit)
{
	u32 start = sq->head.staged;
	u32 end = round_up(start + RDS_IB_MIN_STAGING, RDS_IB_STAGE_SIZE);

	if (end - start > RDS_IB_STAGE_SIZE)
		start = end - RDS_IB_STAGE_SIZE;
	if (!rds_ib_sendq_has_room(sq) || end - sq->tail.staged > RDS_IB_STAGED_BYTES)
		return false;

	rds_ib_frame_init(frame, rds_ib_stage_at(sq, start)->data + start % RDS_IB_STAGE_SIZE,
			  end - start, limit, sq->max_sge);
	frame->position = start;
	return true;
}

static void rds_ib_sendq_add_pieces(struct rds_ib_sendq *sq,
				    const struct rds_ib_frame *frame)
{
	u64 staging = rds_ib_stage_at(sq, frame->position)->dma +
		      frame->position % RDS_IB_STAGE_SIZE;
	unsigned int i;

	ib_dma_sync_single_for_device(sq->ib, staging, frame->staged, DMA_TO_DEVICE);
	for (i = 0; i < frame->nr_pieces; i++) {
		const struct bio_vec *piece = &frame->pieces[i];

		if (piece->bv_page)
			rds_ib_sendq_add_pages(sq, piece, DMA_TO_DEVICE, piece->bv_page);
		else
			rds_ib_sendq_add_sge(sq, staging + piece->bv_offset, piece->bv_len);
	}
}

/* Builds the SEND for @frame, and takes over the frame's page references. */
void rds_ib_sendq_add_frame(struct rds_ib_sendq *sq, struct rds_ib_frame *frame)
{
	struct ib_send_wr *wr = &rds_ib_sendq_begin(sq, IB_WR_SEND)->wr;

	rds_counters_inc(sq->counters, send_frames);
	if (frame->fence)
		wr->send_flags |= IB_SEND_FENCE;

	if (frame->nr_pieces == 1 && frame->size <= sq->max_inline) {
		/* The driver copies inline data with the CPU, so the SGE has a virtual address. */
		rds_counters_inc(sq->counters, ib_tx_inline);
		wr->send_flags |= IB_SEND_INLINE;
		rds_ib_sendq_add_sge(sq, (uintptr_t)frame->staging, frame->size);
	} else {
		rds_ib_sendq_add_pieces(sq, frame);
	}
	sq->head.staged = L1_CACHE_ALIGN(frame->position + frame->staged);
	rds_ib_sendq_end(sq, NULL, false);
	if (frame->signal)
		rds_ib_sendq_signal(sq);
}
