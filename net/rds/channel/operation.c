// SPDX-License-Identifier: GPL-2.0
/* How and when the operations on our own messages start. channel/outcome.c finishes them.
 *
 * A transfer is either posted to the adapter, or carried with its message for the other end's CPU
 * to run. The choice is made when the message is transmitted. An atomic is always carried. An
 * operation is "open" until it has a status.
 *
 * Running once
 *
 * A carried operation runs only when its message arrives, and its reply is saved, so it runs once
 * however often links break. But nobody can know how much of a posted transfer ran before its link
 * broke. If its message did not arrive, the transfer runs again. To have the effect of running
 * once, it must then find the same bytes as before. So within a flow:
 *
 * - a WRITE is not posted while a posted READ is open, since any two keys may cover the same bytes;
 * - a READ is not posted while a posted WRITE from the same local buffer is open.
 *
 * Ordering
 *
 * Two more rules keep a flow's operations in order:
 *
 * - nothing is posted while a carried operation is open, since the adapter would overtake it;
 * - a WRITE waits for an earlier operation that has yet to fill the WRITE's local buffer.
 *
 * Unreported READs
 *
 * A program that asks for no status learns that its READ has finished when the remote program
 * answers a message. If the READ is carried, that answer could overtake the reply with the data. So
 * while such a READ is open, its flow sends only silent messages. The READ's own message is
 * "deferred": it goes as a silent message with the READ, and again for delivery after the reply.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

/* With more pairs of runs than this, two buffers are assumed to overlap. Comparing them would take
 * longer than the round trip that the wait costs.
 */
#define RDS_OVERLAP_MAX_PAIRS	256

static bool rds_is_carried(const struct rds_transfer *transfer)
{
	return rds_transfer_is_open(transfer) && transfer->carried;
}

bool rds_message_awaits_reply(const struct rds_message *msg)
{
	return msg->awaits_receipt || rds_is_carried(msg->transfer) || rds_is_carried(msg->atomic);
}

/* Whether @msg waits for more than an ack: for a receipt, or for an operation to finish. */
bool rds_message_is_pending(const struct rds_message *msg)
{
	return msg->awaits_receipt || rds_transfer_is_open(msg->transfer) ||
	       rds_transfer_is_open(msg->atomic);
}

/* Whether @msg has an unreported READ that has succeeded, so that only the message is left to send.
 */
bool rds_message_follows_its_read(const struct rds_message *msg)
{
	const struct rds_transfer *transfer = msg->transfer;

	return transfer && transfer->unreported_read && transfer->finished && !msg->silent &&
	       !msg->failed;
}

static unsigned int *rds_flow_op_counter(struct rds_flow *flow, const struct rds_transfer *transfer)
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
	(*rds_flow_op_counter(flow, transfer))--;
	flow->nr_unreported_reads -= transfer->carried && transfer->unreported_read;
	rds_flow_stall(flow, false);
}

/* Takes the operations of @msg off its flow without a status, so that they can start again. */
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

/* Whether the transfer of @msg is to be carried rather than posted. A base link can only post. */
static bool rds_link_must_carry(const struct rds_link *link, const struct rds_message *msg)
{
	u64 refused_at = READ_ONCE(link->channel->peer->refused_at);

	if (!link->extended)
		return false;
	if (!link->locked.direct || msg->atomic)
		return true;
	/* This transfer was on a link that broke, and its key may have been the reason. */
	if (msg->transmitted)
		return true;
	if (link->props.carries_reads && !rds_transfer_writes(msg->transfer))
		return true;
	/* A key that an adapter refuses breaks the link, and stale keys tend to come in bursts. So
	 * for a while after a refusal, all transfers go to the CPU, whose refusal harms no link.
	 */
	return refused_at && get_jiffies_64() - refused_at <
			     msecs_to_jiffies(READ_ONCE(rds_settings.key_inquiry_ms));
}

/* Whether a running operation in the opposite direction may use the local buffer of @transfer. */
static bool rds_flow_buffer_is_busy(const struct rds_flow *flow,
				    const struct rds_transfer *transfer)
{
	const struct rds_transfer *other;

	list_for_each_entry(other, &flow->running, flow_node) {
		if (rds_transfer_writes(other) == rds_transfer_writes(transfer))
			continue;
		if (other->local.nr_runs * transfer->local.nr_runs > RDS_OVERLAP_MAX_PAIRS ||
		    rds_scatters_overlap(&other->local, &transfer->local))
			return true;
	}
	return false;
}

/* Whether a fenced READ that is held for a full port has yet to fill the buffer of @write. This
 * comparison has to be exact, because the READ may be held for as long as its port is not read.
 */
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

/* Applies the four rules at the top of this file. */
static bool rds_flow_must_delay(const struct rds_flow *flow, const struct rds_transfer *transfer)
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

/* Whether the link may ask for another reply. The replies that the other end saved from earlier
 * links are not counted in replies_due, so all of those must have arrived first.
 */
static bool rds_link_has_reply_room(const struct rds_link *link)
{
	return link->locked.replies_due < RDS_REPLY_WINDOW &&
	       atomic64_read(&link->rx.replied) >= link->locked.last_saved;
}

static void rds_flow_start_operation(struct rds_flow *flow, struct rds_transfer *transfer,
				     struct rds_outgoing *out)
{
	list_add_tail(&transfer->flow_node, &flow->running);
	(*rds_flow_op_counter(flow, transfer))++;
	if (!transfer->carried) {
		out->transfer = transfer;
		return;
	}
	flow->nr_unreported_reads += transfer->unreported_read;
	out->carried.ops[out->carried.count++] = transfer->op;
	if (rds_transfer_writes(transfer) && transfer->op.len) {
		transfer->copying = true;
		out->written = transfer;
		rds_transfer_iter(transfer, &out->data);
	}
}

/* Starts the operations of @msg and adds them to @out, and decides whether @msg asks for a receipt.
 * Returns false, with nothing started, if the message has to wait. The wait ends when a reply
 * arrives, or when another of the flow's operations or held messages moves on.
 */
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_outgoing *out)
{
	struct rds_transfer *transfer = rds_transfer_is_open(msg->transfer) ? msg->transfer : NULL;
	struct rds_transfer *atomic = rds_transfer_is_open(msg->atomic) ? msg->atomic : NULL;
	bool deferred, replied_to;

	lockdep_assert_held(&link->channel->lock);
	out->transfer = NULL;
	out->written = NULL;
	out->carried.count = 0;
	if (msg->flow->nr_unreported_reads && !msg->silent)
		return false;
	if (!transfer && !atomic && !msg->receipt)
		return true;

	if (transfer)
		transfer->carried = rds_link_must_carry(link, msg);
	if (atomic)
		atomic->carried = true;
	deferred = rds_is_carried(transfer) && transfer->unreported_read && !msg->silent;
	msg->awaits_receipt = link->extended && msg->receipt && msg->receipt->reports_no_port &&
			      !deferred && (msg->port_probe || !msg->silent);
	replied_to = rds_message_awaits_reply(msg);
	if (replied_to && !rds_link_has_reply_room(link))
		return false;
	if (transfer && link->extended && rds_flow_must_delay(msg->flow, transfer))
		return false;

	if (transfer)
		rds_flow_start_operation(msg->flow, transfer, out);
	if (atomic)
		rds_flow_start_operation(msg->flow, atomic, out);
	if (deferred)
		msg->flow->deferred = msg;
	if (rds_is_carried(transfer)) {
		rds_link_count(link, send_carried);
		link->locked.replies_due += rds_operation_result_len(&transfer->op);
	}
	if (replied_to)
		link->locked.replies_due += RDS_WEIGHT(0);
	return true;
}

/**
 * rds_outgoing_copy_written() - copy out the next part of a carried WRITE's data
 * @out: an outgoing message from rds_link_next(), whose written member is set
 * @to: where to copy the data
 * @len: how many bytes; at most what is left in the data member of @out
 *
 * Transports copy this data rather than send the application's pages, because TCP can hold pages
 * for longer than a cancel can wait. With the last byte, the written member of @out becomes NULL,
 * and the transfer may be freed at any time.
 *
 * Context: A sender. Does not sleep.
 */
void rds_outgoing_copy_written(struct rds_outgoing *out, void *to, u32 len)
{
	WARN_ON_ONCE(copy_from_iter(to, len, &out->data) != len);
	if (iov_iter_count(&out->data))
		return;
	/* From here on, a reply may free the transfer. Pairs with the acquire in
	 * rds_reply_is_valid().
	 */
	smp_store_release(&out->written->copying, false);
	out->written = NULL;
}
EXPORT_SYMBOL_GPL(rds_outgoing_copy_written);
