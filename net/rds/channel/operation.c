// SPDX-License-Identifier: GPL-2.0
/* How and when the operations on our own messages start.
 *
 * A transfer is either posted to the adapter, or carried in its message for the other end's CPU
 * to run. That is decided as it is transmitted. An atomic is always carried.
 *
 * A carried operation runs only as its message arrives, and its reply is saved, so it runs once
 * whatever the links do. But nobody can know how much of a posted transfer ran before its link
 * broke. If its message has not arrived it runs again, and to have the effect of running once it
 * must then find the bytes that it found before. So within a flow:
 *
 * - a WRITE is not posted while a posted READ is open, since any two keys may share their bytes;
 * - a READ is not posted while a posted WRITE from the same buffer is open.
 *
 * Two more rules keep a flow's operations in order:
 *
 * - nothing is posted while a carried operation is open, since the adapter would overtake it;
 * - a WRITE waits for an earlier operation that is yet to fill its buffer.
 *
 * A program that asks for no status learns that its READ has finished from the answer to a
 * message, and that answer could overtake the reply with the data. So while such a READ is
 * carried, its flow sends only silent messages. The READ's own goes as a silent one, and goes again
 * when the data is here.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

/* Transfers with more pairs of runs than this take longer than the round trip that is at stake. */
#define RDS_OVERLAP_EFFORT	256

static bool rds_is_carried(const struct rds_transfer *transfer)
{
	return rds_transfer_is_open(transfer) && transfer->carried;
}

bool rds_message_awaits_reply(const struct rds_message *msg)
{
	return msg->asked || rds_is_carried(msg->transfer) || rds_is_carried(msg->atomic);
}

/* Whether @msg needs more than an ack. */
bool rds_message_is_open(const struct rds_message *msg)
{
	return msg->asked || rds_transfer_is_open(msg->transfer) ||
	       rds_transfer_is_open(msg->atomic);
}

/* Whether the READ of @msg has gone ahead and succeeded, so that only the message is left. */
bool rds_message_follows_its_read(const struct rds_message *msg)
{
	const struct rds_transfer *transfer = msg->transfer;

	return transfer && transfer->unreported_read && transfer->finished && !msg->silent &&
	       !msg->failed;
}

static unsigned int *rds_flow_tally(struct rds_flow *flow, const struct rds_transfer *transfer)
{
	if (transfer->carried)
		return &flow->nr_carried;
	return rds_transfer_writes(transfer) ? &flow->nr_posted_writes : &flow->nr_posted_reads;
}

static void rds_flow_stop_operation(struct rds_flow *flow, struct rds_transfer *transfer)
{
	lockdep_assert_held(&flow->channel->lock);
	if (!transfer || list_empty(&transfer->flow_node))
		return;
	list_del_init(&transfer->flow_node);
	(*rds_flow_tally(flow, transfer))--;
	flow->nr_unreported_reads -= transfer->carried && transfer->unreported_read;
	rds_flow_stall(flow, false);
}

/* They are to start again. */
void rds_message_stop_operations(struct rds_message *msg)
{
	rds_flow_stop_operation(msg->flow, msg->transfer);
	rds_flow_stop_operation(msg->flow, msg->atomic);
}

void rds_message_finish_operation(struct rds_message *msg, struct rds_transfer *transfer,
				  int status)
{
	rds_flow_stop_operation(msg->flow, transfer);
	transfer->status = msg->canceled ? rds_message_cancel_status(msg) : status;
	transfer->finished = true;
}

/* A key that the adapter refuses breaks the link, and stale keys come in crowds. So for a while
 * after one, the CPU gets them all.
 */
static bool rds_link_must_carry(const struct rds_link *link, const struct rds_message *msg)
{
	u64 refused_at = READ_ONCE(link->channel->peer->refused_at);

	if (!link->extended)
		return false;
	if (!link->direct || msg->atomic || msg->transmitted ||
	    (link->carries_reads && !rds_transfer_writes(msg->transfer)))
		return true;
	return refused_at && get_jiffies_64() - refused_at <
			     msecs_to_jiffies(READ_ONCE(rds_settings.key_inquiry_ms));
}

/* Whether a running operation moves bytes the other way, and may do so in the same buffer. */
static bool rds_flow_buffer_is_busy(const struct rds_flow *flow,
				    const struct rds_transfer *transfer)
{
	const struct rds_transfer *other;

	list_for_each_entry(other, &flow->running, flow_node) {
		if (rds_transfer_writes(other) == rds_transfer_writes(transfer))
			continue;
		if (other->local.nr_runs * transfer->local.nr_runs > RDS_OVERLAP_EFFORT ||
		    rds_scatters_overlap(&other->local, &transfer->local))
			return true;
	}
	return false;
}

/* This one must be exact, since such a READ may be held for as long as its port is not read. */
static bool rds_flow_holds_fence_for(const struct rds_flow *flow, const struct rds_transfer *write)
{
	const struct rds_message *msg;

	if (!flow->held_fences)
		return false;
	list_for_each_entry(msg, &flow->held, node)
		if (msg->transfer && msg->transfer->fence &&
		    rds_scatters_overlap(&msg->transfer->local, &write->local))
			return true;
	return false;
}

static bool rds_flow_delays(const struct rds_flow *flow, const struct rds_transfer *transfer)
{
	bool writes = rds_transfer_writes(transfer);

	if (writes && rds_flow_holds_fence_for(flow, transfer))
		return true;
	if (transfer->carried)
		return writes && rds_flow_buffer_is_busy(flow, transfer);
	if (flow->nr_carried)
		return true;
	if (writes)
		return flow->nr_posted_reads;
	return flow->nr_posted_writes && rds_flow_buffer_is_busy(flow, transfer);
}

/* The other end's saved replies come first, since this link has not counted them. */
static bool rds_link_has_reply_room(const struct rds_link *link)
{
	return link->replies_due < RDS_REPLY_WINDOW &&
	       atomic64_read(&link->replied) >= link->last_saved;
}

static void rds_flow_start_operation(struct rds_flow *flow, struct rds_transfer *transfer,
				     struct rds_parcel *parcel)
{
	list_add_tail(&transfer->flow_node, &flow->running);
	(*rds_flow_tally(flow, transfer))++;
	if (!transfer->carried) {
		parcel->transfer = transfer;
		return;
	}
	flow->nr_unreported_reads += transfer->unreported_read;
	parcel->carried.ops[parcel->carried.count++] = transfer->op;
	if (rds_transfer_writes(transfer) && transfer->op.len) {
		transfer->copying = true;
		parcel->written = transfer;
		rds_transfer_iter(transfer, &parcel->data);
	}
}

/* Starts the operations of @msg, and decides whether it asks for a receipt. Returns false, and
 * starts nothing, if it must wait. An event in its flow or a reply will end that wait.
 */
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_parcel *parcel)
{
	struct rds_transfer *transfer = rds_transfer_is_open(msg->transfer) ? msg->transfer : NULL;
	struct rds_transfer *atomic = rds_transfer_is_open(msg->atomic) ? msg->atomic : NULL;
	bool deferred, replied_to;

	lockdep_assert_held(&link->channel->lock);
	parcel->transfer = NULL;
	parcel->written = NULL;
	parcel->carried.count = 0;
	if (msg->flow->nr_unreported_reads && !msg->silent)
		return false;
	if (!transfer && !atomic && !msg->receipt)
		return true;

	if (transfer)
		transfer->carried = rds_link_must_carry(link, msg);
	if (atomic)
		atomic->carried = true;
	deferred = rds_is_carried(transfer) && transfer->unreported_read && !msg->silent;
	msg->asked = link->extended && msg->receipt && msg->receipt->of_port && !deferred &&
		     (msg->knock || !msg->silent);
	replied_to = rds_message_awaits_reply(msg);
	if (replied_to && !rds_link_has_reply_room(link))
		return false;
	if (transfer && link->extended && rds_flow_delays(msg->flow, transfer))
		return false;

	if (transfer)
		rds_flow_start_operation(msg->flow, transfer, parcel);
	if (atomic)
		rds_flow_start_operation(msg->flow, atomic, parcel);
	if (deferred)
		msg->flow->deferred = msg;
	if (rds_is_carried(transfer)) {
		rds_count(link->rn, send_carried);
		link->replies_due += rds_operation_yield(&transfer->op);
	}
	if (replied_to)
		link->replies_due += RDS_WEIGHT(0);
	return true;
}

/* Gives the next @len bytes of a carried WRITE. Transports copy them, because TCP can hold on to
 * pages for longer than a cancel can wait.
 */
void rds_parcel_copy_written(struct rds_parcel *parcel, void *to, u32 len)
{
	WARN_ON_ONCE(copy_from_iter(to, len, &parcel->data) != len);
	if (iov_iter_count(&parcel->data))
		return;
	/* From here on a reply may free it. Pairs with the acquire in rds_reply_fits(). */
	smp_store_release(&parcel->written->copying, false);
	parcel->written = NULL;
}
EXPORT_SYMBOL_GPL(rds_parcel_copy_written);
