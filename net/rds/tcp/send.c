// SPDX-License-Identifier: GPL-2.0
/* Deciding when a link sends.
 *
 * A process that has queued a message normally sends it too, through rds_tcp_transmit(). The link's
 * worker sends whatever is left: the first frame, acks, and data for which TCP had no room.
 *
 * A message usually goes at once. But a small message costs far less than the write that carries
 * it, so while the channel is streaming, messages are batched:
 *
 * 1. The last message of a burst asks for an RDS ack.
 * 2. Until that ack comes, further messages gather in their flows.
 * 3. They go in one write when the ack comes, or as soon as there are enough of them.
 *
 * So the other end sets the pace, and no message waits for a timer. TCP's own acks would not do for
 * this, since they can be delayed by 40 ms. A base peer sends no RDS acks, so messages for it
 * gather only while TCP is full.
 *
 * While anything is outstanding, a tick sends the acks that were not urgent, and fails the link if
 * the other host has stopped answering.
 */
#include "tcp/link.h"

/* A backlog of this size is worth a write of its own, and does not wait for the ack. */
#define RDS_TCP_BATCH_THRESHOLD	SZ_32K
/* After this many batches a sender stops, so that it holds up neither a process nor receiving. */
#define RDS_TCP_MAX_BATCHES	8
/* The bounds of the limit on the data that TCP holds unsent. */
#define RDS_TCP_MIN_UNSENT	SZ_128K
#define RDS_TCP_MAX_UNSENT	SZ_1M
/* The link fails if a TCP ack has been due for this long. */
#define RDS_TCP_SILENCE_TIMEOUT	(4 * HZ)

static bool rds_tcp_has_urgent_work(const struct rds_tcp_link *link)
{
	const struct rds_tcp_sender *sender = &link->sender;
	const struct rds_link *core = &link->core;

	if (sender->payload || sender->out.msg || rds_link_has_updates(core))
		return true;
	if (core->extended)
		return rds_link_ack_is_due(core) || rds_link_has_replies(core);
	return sender->confirm.ping_due || sender->confirm.pong_due;
}

static bool rds_tcp_has_work(const struct rds_tcp_link *link, bool push)
{
	bool gathering = !push && link->sender.streaming &&
			 rds_link_last_acked(&link->core) < link->sender.paced_seq;

	return rds_link_backlog(&link->core) >= (gathering ? RDS_TCP_BATCH_THRESHOLD : 1) ||
	       rds_tcp_has_urgent_work(link);
}

/* Test whether there may be something to send after a read. The receiver cannot send in softirq, so
 * it then schedules the link's worker.
 */
bool rds_tcp_send_is_due(struct rds_tcp_link *link)
{
	const struct rds_link *core = &link->core;

	return rds_link_backlog(core) || (core->extended && rds_link_ack_is_due(core));
}

/* Limit the data that TCP holds unsent. Nothing can overtake that data, so the rest is better left
 * in its flows, which are served in turn. But it has to last until the link's worker brings more,
 * so the limit is what TCP can send in about a millisecond at its pacing rate. That rate can be far
 * above the rate at which the other end reads, so the limit also has an upper bound.
 *
 * A base link has no such limit, because it would suppress the wake-ups from which tcp/confirm.c
 * learns of TCP's acks.
 */
static void rds_tcp_limit_unsent(struct sock *sk)
{
	unsigned long bytes = READ_ONCE(sk->sk_pacing_rate) >> READ_ONCE(sk->sk_pacing_shift);

	WRITE_ONCE(tcp_sk(sk)->notsent_lowat,
		   clamp_t(unsigned long, bytes, RDS_TCP_MIN_UNSENT, RDS_TCP_MAX_UNSENT));
}

/* Write the batch to TCP. Returns true if TCP has taken all of it. */
static bool rds_tcp_write(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	int err;

	if (sender->running && link->core.extended)
		rds_tcp_limit_unsent(link->sock->sk);
	err = rds_tcp_batch_write(&sender->batch, link->sock);
	sender->blocked = err == -EAGAIN;
	if (sender->blocked) {
		rds_link_count(&link->core, tcp_sndbuf_full);
	} else if (err) {
		sender->stopped = true;
		rds_link_fail(&link->core, rds_cause_of(err));
	}
	return !err;
}

/* Pack and write batches. With @push, nothing is held back for batching or left to the worker. */
static void rds_tcp_send(struct rds_tcp_link *link, bool push)
{
	struct rds_tcp_sender *sender = &link->sender;
	unsigned int batches;

	lockdep_assert_held(&sender->lock);
	sender->streaming = rds_link_is_streaming(&link->core);
	for (batches = 0; rds_tcp_has_work(link, push); batches++) {
		if (!push && batches == RDS_TCP_MAX_BATCHES) {
			rds_tcp_kick(&link->core, false);
			break;
		}
		rds_tcp_pack(link);
		if (!sender->batch.size && !sender->batch.error)
			break;
		if (!rds_tcp_write(link))
			break;
	}
}

static void rds_tcp_sender_unlock(struct rds_tcp_link *link)
{
	mutex_unlock(&link->sender.lock);
	/* Pairs with the barrier in rds_tcp_sender_trylock(). */
	smp_mb();
	if (rds_flag_test_and_clear(&link->sender.kicked))
		rds_tcp_kick(&link->core, false);
}

/* Try to take the send lock. If this fails, the holder will schedule the link's worker when it
 * unlocks, so what the caller has queued is still sent.
 */
static bool rds_tcp_sender_trylock(struct rds_tcp_sender *sender)
{
	if (mutex_trylock(&sender->lock))
		return true;
	atomic_set_release(&sender->kicked, 1);
	/* Either we find the lock free, or its holder finds the flag. */
	smp_mb();
	return mutex_trylock(&sender->lock);
}

/* Send in the context of a process that has just queued a message. */
void rds_tcp_transmit(struct rds_link *core, bool push)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	struct rds_tcp_sender *sender = &link->sender;

	/* On PREEMPT_RT, waiting for the lock passes our priority to a preempted holder. */
	if (push || IS_ENABLED(CONFIG_PREEMPT_RT))
		mutex_lock(&sender->lock);
	else if (!rds_tcp_sender_trylock(sender))
		return;
	if (sender->running && !sender->stopped && !sender->blocked) {
		rds_tcp_send(link, push);
		if (!core->extended)
			rds_tcp_confirm_update(link);
		rds_tcp_tick_soon(link);
	}
	rds_tcp_sender_unlock(link);
}

static void rds_tcp_send_pending(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_link *core = &link->core;
	bool flushed;

	if (!sender->started)
		rds_tcp_pack_first(link);
	sender->started = true;
	sender->running = rds_link_is_established(core);
	WRITE_ONCE(link->acked, rds_tcp_stream_acked(link->sock));

	if (sender->running && !core->extended)
		rds_tcp_confirm_update(link);
	/* What is left of the last batch must go before a new one is packed. */
	flushed = rds_tcp_write(link);
	if (flushed && sender->running)
		rds_tcp_send(link, false);
	if (sender->running && !core->extended)
		rds_tcp_confirm_update(link);
	/* A blocked link needs the tick too. When memory is short, TCP may refuse a write and never
	 * give a wake-up to try again.
	 */
	if (sender->blocked || rds_tcp_stream_has_unacked(link->sock) ||
	    (core->extended && (rds_link_owes_ack(core) || rds_link_is_waiting(core))))
		rds_tcp_tick_soon(link);
}

/* The link's worker calls this to send the first frame, and again after each read. */
void rds_tcp_send_polled(struct rds_tcp_link *link)
{
	mutex_lock(&link->sender.lock);
	if (!link->sender.stopped)
		rds_tcp_send_pending(link);
	rds_tcp_sender_unlock(link);
}

/* Fail the link if TCP's acks have stopped. TCP itself would retry a dead host for a quarter of an
 * hour, at longer and longer intervals, whereas a new stream works as soon as the network is back.
 * TCP_USER_TIMEOUT would not do, because it also ends a stream whose reader has only paused.
 */
static void rds_tcp_check_silence(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	u32 acked = rds_tcp_stream_acked(link->sock);
	bool due = rds_tcp_stream_has_unacked(link->sock) &&
		   !rds_tcp_stream_window_is_closed(link->sock);

	if (acked != sender->acked_at_tick)
		rds_link_heard(&link->core);
	rds_link_check_silence(&link->core, due);

	if (acked != sender->acked_at_tick || !due) {
		sender->silent_ticks = 0;
	} else {
		sender->silent_ticks++;
		if (sender->silent_ticks > RDS_TCP_SILENCE_TIMEOUT / RDS_TCP_TICK)
			rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	}
	sender->acked_at_tick = acked;
}

/* With nothing in flight, TCP's own keepalives would take half a minute to find a dead route. If
 * the channel is waiting and has another route, we send an ack to give TCP something to time.
 */
static bool rds_tcp_needs_keepalive(struct rds_tcp_link *link)
{
	return rds_link_is_waiting(&link->core) && !rds_tcp_stream_has_unacked(link->sock) &&
	       rds_link_has_alternative(&link->core);
}

/* At a tick, make any delayed ack or control ping due. The caller then schedules the worker. */
void rds_tcp_send_ticked(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	mutex_lock(&sender->lock);
	if (sender->running && !sender->stopped) {
		rds_tcp_check_silence(link);
		if (!link->core.extended)
			rds_tcp_confirm_tick(link);
		else if (rds_link_owes_ack(&link->core) || rds_tcp_needs_keepalive(link))
			rds_link_schedule_ack(&link->core);
	}
	rds_tcp_sender_unlock(link);
}

/* Wait for a running sender, stop later ones, and release all that was being sent. */
void rds_tcp_send_destroy(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	mutex_lock(&sender->lock);
	sender->stopped = true;
	mutex_unlock(&sender->lock);

	rds_tcp_batch_destroy(&sender->batch);
	if (sender->payload)
		rds_message_put(sender->payload);
	if (sender->out.msg)
		rds_message_put(sender->out.msg);
	net_zcopy_put(sender->out.zerocopy);
}
