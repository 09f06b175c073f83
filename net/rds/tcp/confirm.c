// SPDX-License-Identifier: GPL-2.0
/* Standing in for the acks that a base peer does not send.
 *
 * A message has been carried when TCP has acknowledged its last byte. Marks say which
 * byte that is. It has been confirmed when a later probe is answered: the other end
 * reads in order, so it has then read the message. peer/kept.c holds it in between.
 *
 * One probe is out at a time. It goes a tick after the messages, or sooner if they are
 * many. The first goes even without any, since it also says that we use one stream.
 * All of this runs under the link's send lock.
 */
#include "tcp/link.h"

#define RDS_TCP_PROBE_EVERY	SZ_1M
/* A peer that has pings turned off never answers. Then TCP's word has to do. */
#define RDS_TCP_PROBE_PATIENCE	(10 * HZ)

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

/* A link that yields ends on an answer, which came behind all that the peer had queued. */
static void rds_tcp_ledger_hear(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	ledger->probing = false;
	rds_link_confirmed(&link->core, &ledger->probe);
	if (ledger->last_probe)
		rds_link_fail(&link->core);
}

/* Before and after sending. */
void rds_tcp_ledger_update(struct rds_tcp_link *link)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;
	bool answered = rds_link_take(&link->core.probe_answered);

	rds_tcp_ledger_carry(link);
	if (answered && ledger->probing)
		rds_tcp_ledger_hear(link);

	if (!ledger->probing && !ledger->last_probe && READ_ONCE(link->yielding))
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

	if (ledger->probing && time_is_before_jiffies(ledger->probed + RDS_TCP_PROBE_PATIENCE)) {
		/* Nothing is proven about what the other end will resend. */
		ledger->probe.expected = 0;
		rds_tcp_ledger_hear(link);
	}
	ledger->probe_due |= rds_tcp_ledger_needs_probe(ledger);
}

/* Between two messages. Returns true if a probe is to go, with this @header. */
bool rds_tcp_ledger_take_probe(struct rds_tcp_link *link, struct rds_header *header)
{
	struct rds_tcp_ledger *ledger = &link->sender.ledger;

	if (!ledger->probe_due || !rds_link_probe(&link->core, &ledger->probe))
		return false;
	*header = (struct rds_header) { .seq = ledger->probe.sent, .sport = RDS_PORT_PROBE };
	ledger->probe_due = false;
	ledger->unproven = false;
	ledger->probing = true;
	ledger->probed = jiffies ?: 1;
	ledger->last_probe = READ_ONCE(link->yielding);
	return true;
}
