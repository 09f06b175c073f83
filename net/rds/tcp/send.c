// SPDX-License-Identifier: GPL-2.0
/* When a link sends.
 *
 * A socket that has a message does the sending itself, and the link's worker does
 * whatever is left. Usually a message goes at once. In a stream it asks for an ack, and until that
 * comes, further ones gather to share a write. So the other end sets the pace, and no
 * message ever waits for a timer. A base peer has no acks to set one with.
 */
#include "counters.h"
#include "tcp/link.h"

/* So much is worth a write of its own. */
#define RDS_TCP_ENOUGH	SZ_32K
/* Batches in one turn, so that neither an application nor the receiver is kept. */
#define RDS_TCP_ROUNDS	8
#define RDS_TCP_SILENCE	(4 * HZ)

static bool rds_tcp_has_urgent_work(const struct rds_tcp_link *link)
{
	const struct rds_tcp_sender *sender = &link->sender;
	const struct rds_link *core = &link->core;

	if (sender->payload || sender->parcel.msg || rds_link_has_updates(core))
		return true;
	if (core->extended)
		return atomic_read(&core->ack_due) || rds_link_has_replies(core);
	return sender->ledger.probe_due || sender->ledger.notice_due;
}

static bool rds_tcp_has_work(const struct rds_tcp_link *link, bool push)
{
	bool gathering = !push && link->sender.streaming &&
			 READ_ONCE(link->core.acked) < link->sender.paced;

	return rds_link_backlog(&link->core) >= (gathering ? RDS_TCP_ENOUGH : 1) ||
	       rds_tcp_has_urgent_work(link);
}

/* By the receiver, which cannot send in softirq. Whether its batch may have given cause to. */
bool rds_tcp_send_is_due(struct rds_tcp_link *link)
{
	const struct rds_link *core = &link->core;

	return rds_link_backlog(core) || (core->extended && atomic_read(&core->ack_due));
}

/* Returns true if the batch is empty again. */
static bool rds_tcp_write(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	int err = rds_tcp_batch_write(&sender->batch, link->sock);

	sender->blocked = err == -EAGAIN;
	if (sender->blocked) {
		rds_count(link->core.rn, tcp_sndbuf_full);
	} else if (err) {
		sender->stopped = true;
		rds_link_fail(&link->core, rds_cause_of(err));
	}
	return !err;
}

static void rds_tcp_send(struct rds_tcp_link *link, bool push)
{
	struct rds_tcp_sender *sender = &link->sender;
	unsigned int rounds = RDS_TCP_ROUNDS;

	lockdep_assert_held(&sender->lock);
	sender->streaming = rds_link_is_streaming(&link->core);
	while (rds_tcp_has_work(link, push)) {
		if (!push && !rounds--) {
			rds_tcp_kick(&link->core, false);
			break;
		}
		rds_tcp_pack(link);
		if ((!sender->batch.size && !sender->batch.error) || !rds_tcp_write(link))
			break;
	}
}

static void rds_tcp_sender_unlock(struct rds_tcp_link *link)
{
	mutex_unlock(&link->sender.lock);
	/* Pairs with the barrier in rds_tcp_sender_lock_or_leave(). */
	smp_mb();
	if (rds_flag_lower(&link->sender.kicked))
		rds_tcp_kick(&link->core, false);
}

/* Returns false if another has the lock. That one then sees to what the caller has queued. */
static bool rds_tcp_sender_lock_or_leave(struct rds_tcp_sender *sender)
{
	if (mutex_trylock(&sender->lock))
		return true;
	atomic_set_release(&sender->kicked, 1);
	/* Either we find the lock free, or its holder finds the flag. */
	smp_mb();
	return mutex_trylock(&sender->lock);
}

void rds_tcp_transmit(struct rds_link *core, bool push)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	struct rds_tcp_sender *sender = &link->sender;

	/* On PREEMPT_RT, waiting is what lends a preempted holder our priority. */
	if (push || IS_ENABLED(CONFIG_PREEMPT_RT))
		mutex_lock(&sender->lock);
	else if (!rds_tcp_sender_lock_or_leave(sender))
		return;
	if (sender->running && !sender->stopped && !sender->blocked) {
		rds_tcp_send(link, push);
		if (!core->extended)
			rds_tcp_ledger_update(link);
		rds_tcp_tick_soon(link);
	}
	rds_tcp_sender_unlock(link);
}

static void rds_tcp_send_pending(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_link *core = &link->core;

	if (!sender->started)
		rds_tcp_pack_first(link);
	sender->started = true;
	sender->running = core->established;
	WRITE_ONCE(link->acked, rds_tcp_stream_acked(link->sock));

	if (sender->running && !core->extended)
		rds_tcp_ledger_update(link);
	if (rds_tcp_write(link) && sender->running)
		rds_tcp_send(link, false);
	if (sender->running && !core->extended)
		rds_tcp_ledger_update(link);
	/* Short of memory, TCP may refuse a write and never say when to try again. */
	if (sender->blocked || rds_tcp_stream_has_unacked(link->sock) ||
	    (core->extended && (rds_link_owes_ack(core) || rds_link_is_waiting(core))))
		rds_tcp_tick_soon(link);
}

/* By the receiver, after each batch. */
void rds_tcp_send_polled(struct rds_tcp_link *link)
{
	mutex_lock(&link->sender.lock);
	if (!link->sender.stopped)
		rds_tcp_send_pending(link);
	rds_tcp_sender_unlock(link);
}

/* TCP would retry a dead host for a quarter of an hour, at longer and longer intervals,
 * whereas a new stream gets going as soon as the network is back. TCP_USER_TIMEOUT will
 * not do: it also ends a stream whose reader has only paused.
 */
static void rds_tcp_check_silence(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	u32 acked = rds_tcp_stream_acked(link->sock);
	bool due = rds_tcp_stream_has_unacked(link->sock) &&
		   !rds_tcp_stream_is_held_back(link->sock);

	if (acked != sender->acked_at_tick)
		rds_link_heard(&link->core);
	rds_link_check_silence(&link->core, due);

	if (acked != sender->acked_at_tick || !due)
		sender->silent_ticks = 0;
	else if (++sender->silent_ticks > RDS_TCP_SILENCE / RDS_TCP_TICK)
		rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	sender->acked_at_tick = acked;
}

/* Keepalives take half a minute to find a dead route, which matters if there is another. */
static bool rds_tcp_needs_heartbeat(struct rds_tcp_link *link)
{
	return rds_link_is_waiting(&link->core) && !rds_tcp_stream_has_unacked(link->sock) &&
	       rds_link_has_alternative(&link->core);
}

/* What has waited for company long enough becomes due. The link is polled next. */
void rds_tcp_send_ticked(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	mutex_lock(&sender->lock);
	if (sender->running && !sender->stopped) {
		rds_tcp_check_silence(link);
		if (!link->core.extended)
			rds_tcp_ledger_tick(link);
		else if (rds_link_owes_ack(&link->core) || rds_tcp_needs_heartbeat(link))
			atomic_set(&link->core.ack_due, 1);
	}
	rds_tcp_sender_unlock(link);
}

void rds_tcp_send_destroy(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	mutex_lock(&sender->lock);
	sender->stopped = true;
	mutex_unlock(&sender->lock);

	rds_tcp_batch_destroy(&sender->batch);
	if (sender->payload)
		rds_message_put(sender->payload);
	if (sender->parcel.msg)
		rds_message_put(sender->parcel.msg);
	net_zcopy_put(sender->parcel.zerocopy);
}
