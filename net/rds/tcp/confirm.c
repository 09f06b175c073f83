// SPDX-License-Identifier: GPL-2.0
/* Making up for the acks that a base peer does not send over TCP.
 *
 * TCP's own ack shows only that a message has reached the other host. That host may still close the
 * stream without reading it. So a message is released in two steps:
 *
 * 1. TCP acknowledges the message's last byte. A mark records which position that is. The sender
 *    gets its buffer space back, and channel/retain.c retains a clone of the message.
 * 2. A control ping that was sent after the message gets its pong. The peer reads in order, so it
 *    has read the message, which is now confirmed. The clone is freed.
 *
 * If the link breaks between the two steps, the next link resends the clones.
 *
 * Only one control ping is outstanding at a time. It goes one tick after a message, or sooner if
 * the clones take much memory. The first one goes even if there has been no message, because it
 * also tells the peer that we use one lane.
 *
 * Control pings also drain a link that is being replaced. The link pings again after each pong, and
 * ends when a pong shows that the peer has nothing left to send on this stream.
 *
 * All of this runs under the link's send lock.
 */
#include "tcp/link.h"

/* A control ping does not wait for the tick once the retained messages take this much memory. */
#define RDS_TCP_CTL_PING_EVERY		SZ_1M
/* Stock with ping_enable=0 never answers. After this long, TCP's ack has to be proof enough. */
#define RDS_TCP_CTL_PING_TIMEOUT	(10 * HZ)
/* Such a peer also ignores the lane count in a control ping, and so would go on opening more lanes.
 * It does take the count from a control pong, so after this long a draining link sends one unasked.
 */
#define RDS_TCP_UNASKED_PONG_DELAY	HZ
/* A stream that is still busy after this many pings is the lane that the peer will open again. */
#define RDS_TCP_MAX_DRAIN_PINGS		4

static struct rds_tcp_mark *rds_tcp_mark(struct rds_tcp_confirm *confirm, unsigned int age)
{
	return &confirm->marks[(confirm->oldest + age) % RDS_TCP_MARKS];
}

/* Record where the last whole message of a new batch ends. If the ring is full, the newest mark is
 * moved there, which only delays the release of the messages that it stood for.
 */
void rds_tcp_confirm_mark(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_tcp_confirm *confirm = &sender->confirm;

	if (!sender->nr_packed)
		return;
	if (confirm->nr_marks < RDS_TCP_MARKS)
		confirm->nr_marks++;
	*rds_tcp_mark(confirm, confirm->nr_marks - 1) = (struct rds_tcp_mark) {
		.seq = sender->last_packed_seq,
		.position = sender->message_end,
	};
}

/* Tell the core which messages TCP has acknowledged. */
static void rds_tcp_confirm_check_marks(struct rds_tcp_link *link)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;
	u64 seq = 0;
	u32 acked;

	if (!confirm->nr_marks)
		return;
	/* An ack causes a wake-up only if the socket is marked as having run out of space. */
	set_bit(SOCK_NOSPACE, &link->sock->flags);
	/* Pairs with the barrier in tcp_check_space(). */
	smp_mb__after_atomic();
	acked = rds_tcp_stream_acked(link->sock);

	while (confirm->nr_marks && !before(acked, rds_tcp_mark(confirm, 0)->position)) {
		seq = rds_tcp_mark(confirm, 0)->seq;
		confirm->oldest++;
		confirm->nr_marks--;
	}
	if (seq)
		rds_link_stream_acked(&link->core, seq);
}

static bool rds_tcp_confirm_needs_ctl_ping(const struct rds_tcp_confirm *confirm)
{
	return !confirm->pinging && (confirm->unconfirmed || !confirm->pinged_at);
}

/* A draining link is done when the pong is all that has arrived since the ping. The peer's queue
 * for this lane is then empty, and the ping has brought it TCP's ack for all that it had sent.
 */
static bool rds_tcp_confirm_is_drained(struct rds_tcp_link *link)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;
	u32 since = rds_tcp_stream_received(link->sock) - confirm->received;

	return confirm->drain_pings >= RDS_TCP_MAX_DRAIN_PINGS ||
	       (confirm->drain_pings && since == sizeof(struct rds_wire_base));
}

/* The outstanding control ping has been answered, or has timed out. */
static void rds_tcp_confirm_complete(struct rds_tcp_link *link)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;

	rds_link_confirmed(&link->core, &confirm->ping);
	if (rds_tcp_confirm_is_drained(link))
		rds_link_fail(&link->core, RDS_CAUSE_REPLACED);
	else
		confirm->pinging = false;
}

/* A pong counts only once TCP has acknowledged the ping. One that comes sooner is for an earlier
 * ping, and proves nothing about this one.
 */
static void rds_tcp_confirm_follow_ctl_ping(struct rds_tcp_link *link, bool answered)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;

	if (!confirm->pinging || before(rds_tcp_stream_acked(link->sock), confirm->ping_end))
		return;
	rds_link_set_peer_kept(&link->core, confirm->drain_pings);
	if (answered)
		rds_tcp_confirm_complete(link);
}

/* Act on TCP's acks and on a control pong, and decide whether a control ping should go without
 * waiting for the tick. This runs before and after sending.
 */
void rds_tcp_confirm_update(struct rds_tcp_link *link)
{
	bool answered = rds_link_take_ctl_pong(&link->core);
	struct rds_tcp_confirm *confirm = &link->sender.confirm;

	rds_tcp_confirm_check_marks(link);
	rds_tcp_confirm_follow_ctl_ping(link, answered);

	if (!confirm->pinging && rds_link_is_draining(&link->core))
		confirm->ping_due = true;
	if (!confirm->pinged_at && link->stock.pings_at_once &&
	    READ_ONCE(link->stock.awaits_generation))
		confirm->ping_due = true;
	if (rds_tcp_confirm_needs_ctl_ping(confirm) && confirm->pinged_at &&
	    rds_link_retained_memory(&link->core) >= RDS_TCP_CTL_PING_EVERY)
		confirm->ping_due = true;
	if (confirm->pinging || rds_tcp_confirm_needs_ctl_ping(confirm))
		rds_tcp_tick_soon(link);
}

void rds_tcp_confirm_tick(struct rds_tcp_link *link)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;
	unsigned long waited = 0;

	if (confirm->pinging)
		waited = jiffies - confirm->pinged_at;
	if (waited > RDS_TCP_CTL_PING_TIMEOUT) {
		/* With no pong, nothing is proven about what the other end will resend. */
		confirm->ping.expected = 0;
		rds_tcp_confirm_complete(link);
	}
	if (rds_tcp_confirm_needs_ctl_ping(confirm))
		confirm->ping_due = true;
	confirm->pong_due = waited > RDS_TCP_UNASKED_PONG_DELAY && !confirm->pong_sent &&
			    rds_link_is_draining(&link->core);
}

static void rds_tcp_confirm_note_ctl_ping(struct rds_tcp_link *link,
					  const struct rds_ctl_ping *ping, bool draining)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;

	confirm->ping = *ping;
	confirm->ping_end = link->sender.batch.position + sizeof(struct rds_wire_base);
	confirm->ping_due = false;
	confirm->unconfirmed = false;
	confirm->pinging = true;
	confirm->pinged_at = jiffies ?: 1;
	confirm->received = rds_tcp_stream_received(link->sock);
	confirm->drain_pings += draining;
}

/* The packer calls this between two messages. If a control ping or an unasked pong is to go now,
 * fill in @header and return true. The caller must then pack that header next.
 */
bool rds_tcp_confirm_take_ctl_ping(struct rds_tcp_link *link, struct rds_header *header)
{
	struct rds_tcp_confirm *confirm = &link->sender.confirm;
	bool draining = rds_link_is_draining(&link->core);
	struct rds_ctl_ping ping;
	bool all_resent, checks_restart;

	if ((!confirm->ping_due && !confirm->pong_due) ||
	    rds_tcp_stock_holds_ctl_pings(&link->stock))
		return false;
	/* A control ping normally waits until all messages in doubt have been resent. A draining
	 * link cannot wait, because it resends nothing more. Nor can a link that holds its messages
	 * in order to compare generations, because a restarted peer with nothing to send gives its
	 * generation only when asked.
	 */
	checks_restart = READ_ONCE(link->stock.awaits_generation) && !link->stock.pings_at_once;
	all_resent = rds_link_begin_ctl_ping(&link->core, &ping);
	if (!all_resent && !draining && !checks_restart)
		return false;

	*header = (struct rds_header) { .seq = ping.sent };
	header->flags = all_resent ? 0 : RDS_FLAG_RESENT;
	if (confirm->pong_due) {
		header->dport = RDS_PORT_CTL_PING;
		confirm->pong_due = false;
		confirm->pong_sent = true;
		return true;
	}
	header->sport = RDS_PORT_CTL_PING;
	rds_tcp_confirm_note_ctl_ping(link, &ping, draining);
	return true;
}
