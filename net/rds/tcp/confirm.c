// SPDX-License-Identifier: GPL-2.0
/* Standing in for the acks that a base peer does not send.
 *
 * A message has been carried when TCP has acknowledged its last byte. Marks say which
 * byte that is. It has been confirmed when a later probe is answered: the other end
 * reads in order, so it has then read the message. channel/kept.c holds it in between.
 *
 * One probe is out at a time. It goes a tick after the messages, or sooner if they are
 * many. The first goes even without any, since it also says that we use one stream.
 * All of this runs under the link's send lock.
 */
#include "tcp/link.h"

#define RDS_TCP_PROBE_EVERY	SZ_1M
/* A peer that has pings turned off never answers. Then TCP's word has to do. */
#define RDS_TCP_PROBE_PATIENCE	(10 * HZ)
/* Nor does it learn from a probe to use one stream, so it would go on offering more. It
 * does learn from a notice: the answer to a probe that it has not sent.
 */
#define RDS_TCP_NOTICE_AFTER	HZ
/* A stream that is still busy after these is the one that the peer will open again. */
#define RDS_TCP_LAST_PROBES	4

static struct rds_tcp_mark *rds_tcp_mark(struct rds_tcp_ledger *ledger, unsigned int age)
{
	return &ledger->marks[(ledger->oldest + age) % RDS_TCP_MARKS];
}

/* After packing. With no mark free, the newest moves on. */
void rds_tcp_ledger_mark(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_tcp_ledger *ledger = &sender->ledger;

	if (!sender->nr_packed)
		return;
	if (ledger->nr_marks < RDS_TCP_MARKS)
		ledger->nr_marks++;
	*rds_tcp_mark(ledger, ledger->nr_marks - 1) = (struct rds_tcp_mark) {
		.seq = sender->last_packed,
		.position = sender->message_end,
	};
}

static void rds_tcp_ledger_carry(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;
	u64 carried = 0;
	u32 acked;

	if (!ledger->nr_marks)
		return;
	/* TCP tells of acks only those who have run out of room. */
	set_bit(SOCK_NOSPACE, &link->sock->flags);
	/* Pairs with the barrier in tcp_check_space(). */
	smp_mb__after_atomic();
	acked = rds_tcp_stream_acked(link->sock);

	while (ledger->nr_marks && !before(acked, rds_tcp_mark(ledger, 0)->position)) {
		carried = rds_tcp_mark(ledger, 0)->seq;
		ledger->oldest++;
		ledger->nr_marks--;
	}
	if (carried)
		rds_link_carried(&link->core, carried);
}

static bool rds_tcp_ledger_needs_probe(const struct rds_tcp_ledger *ledger)
{
	return !ledger->probing && (ledger->unproven || !ledger->probed);
}

/* A link that yields ends on an answer that came by itself. Its queue at the other end is
 * then empty, and the probe has acknowledged all that was on it.
 */
static bool rds_tcp_ledger_is_finished(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;
	u32 since = rds_tcp_stream_received(link->sock) - ledger->received;

	return ledger->last_probes >= RDS_TCP_LAST_PROBES ||
	       (ledger->last_probes && since == sizeof(struct rds_wire_base));
}

static void rds_tcp_ledger_hear(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	rds_link_confirmed(&link->core, &ledger->probe);
	if (rds_tcp_ledger_is_finished(link))
		rds_link_fail(&link->core, RDS_CAUSE_REPLACED);
	else
		ledger->probing = false;
}

/* An answer that comes before the probe has even been carried is for an earlier one. */
static void rds_tcp_ledger_follow_probe(struct rds_tcp_link *link, bool answered)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	if (!ledger->probing || before(rds_tcp_stream_acked(link->sock), ledger->probe_end))
		return;
	link->core.outlived = ledger->last_probes;
	if (answered)
		rds_tcp_ledger_hear(link);
}

/* Before and after sending. */
void rds_tcp_ledger_update(struct rds_tcp_link *link)
{
	bool answered = rds_flag_lower(&link->core.probe_answered);
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	rds_tcp_ledger_carry(link);
	rds_tcp_ledger_follow_probe(link, answered);

	if (!ledger->probing && READ_ONCE(link->core.yielding))
		ledger->probe_due = true;
	if (!ledger->probed && link->stock.asks_at_once && READ_ONCE(link->stock.awaits_generation))
		ledger->probe_due = true;
	if (rds_tcp_ledger_needs_probe(ledger) && ledger->probed &&
	    link->core.kept_memory >= RDS_TCP_PROBE_EVERY)
		ledger->probe_due = true;
	if (ledger->probing || rds_tcp_ledger_needs_probe(ledger))
		rds_tcp_tick_soon(link);
}

void rds_tcp_ledger_tick(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;
	unsigned long waited = ledger->probing ? jiffies - ledger->probed : 0;

	if (waited > RDS_TCP_PROBE_PATIENCE) {
		/* Nothing is proven about what the other end will resend. */
		ledger->probe.expected = 0;
		rds_tcp_ledger_hear(link);
	}
	ledger->probe_due |= rds_tcp_ledger_needs_probe(ledger);
	ledger->notice_due = waited > RDS_TCP_NOTICE_AFTER && !ledger->notice_sent &&
			     READ_ONCE(link->core.yielding);
}

static void rds_tcp_ledger_note_probe(struct rds_tcp_link *link, const struct rds_probe *probe,
				      bool yielding)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	ledger->probe = *probe;
	ledger->probe_end = link->sender.batch.position + sizeof(struct rds_wire_base);
	ledger->probe_due = false;
	ledger->unproven = false;
	ledger->probing = true;
	ledger->probed = jiffies ?: 1;
	ledger->received = rds_tcp_stream_received(link->sock);
	ledger->last_probes += yielding;
}

/* Between two messages. Returns true if a probe or a notice is to go, with this @header. */
bool rds_tcp_ledger_take_probe(struct rds_tcp_link *link, struct rds_header *header)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;
	bool yielding = READ_ONCE(link->core.yielding);
	struct rds_probe probe;
	bool all_resent, compares;

	if ((!ledger->probe_due && !ledger->notice_due) || rds_tcp_stock_holds_probes(&link->stock))
		return false;
	/* A link that yields will resend nothing more, so it cannot wait for that. Nor can one
	 * that is to compare generations: a restarted peer with nothing to send has to be asked.
	 */
	compares = READ_ONCE(link->stock.awaits_generation) && !link->stock.asks_at_once;
	all_resent = rds_link_probe(&link->core, &probe);
	if (!all_resent && !yielding && !compares)
		return false;

	*header = (struct rds_header) { .seq = probe.sent };
	header->flags = all_resent ? 0 : RDS_FLAG_RESENT;
	if (ledger->notice_due) {
		header->dport = RDS_PORT_PROBE;
		ledger->notice_due = false;
		ledger->notice_sent = true;
		return true;
	}
	header->sport = RDS_PORT_PROBE;
	rds_tcp_ledger_note_probe(link, &probe, yielding);
	return true;
}
