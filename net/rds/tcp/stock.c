// SPDX-License-Identifier: GPL-2.0
/* What a stock peer's probes tell: how many lanes it uses, and whether it has restarted.
 *
 * Two stock hosts spread their sockets over eight streams, called lanes. One that knew stock
 * at our address goes on doing so, and what it has queued for a lane that nobody opens stays
 * in its senders' buffers for good. As the lower address we must open those lanes once, with
 * spare streams, before a probe of ours lowers the count to one.
 *
 * But a peer with one lane must get no spare: stock 7.3 holds it, and meanwhile accepts no
 * stream from any host. Stock never says how many lanes it is using, so we infer it:
 *
 * 1. The first stream comes from a port that names the last lane. Stock 7.3 makes that lane 0
 *    if it has only one.
 * 2. Stock 7.3 probes on each new stream of lane 0, and older stock until it knows a count. So
 *    a probe on the first stream means one lane.
 * 3. If none comes in time, we open the other seven. tcp/lobby.c frees a host that holds one.
 *
 * The probes and answers of stock 7.3 also carry a generation, which changes when it restarts.
 * To such a peer a new link sends no message until one has come, since what was transmitted
 * to its earlier life must not be sent again.
 */
#include "tcp/link.h"

/* For the other end's probe, which comes behind its backlog if it comes at all. */
#define RDS_TCP_PROBE_WAIT	(HZ / 2)
#define RDS_TCP_BACKLOG_WAIT	(3 * HZ)
#define RDS_TCP_SPARES_WAIT	HZ

/* The lane that the source port of a link's stream is to name. */
unsigned int rds_tcp_stock_lane(const struct rds_tcp_link *link)
{
	return rds_link_lanes_are_settled(&link->core) ? 0 : RDS_TCP_LANES - 1;
}

/* Just before rds_link_established(). */
void rds_tcp_stock_established(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;

	stock->deadline = jiffies + RDS_TCP_PROBE_WAIT;
	stock->latest = jiffies + RDS_TCP_BACKLOG_WAIT;
	stock->holds_messages = rds_link_knows_generation(core);
	if (!rds_peer_id_is_lower(core->id))
		rds_link_settle_lanes(core);
	if (!rds_link_lanes_are_settled(core)) {
		stock->holds_probes = true;
		atomic_set(&stock->spares_due, RDS_TCP_LANES - 1);
	}
}

/* For a probe or an answer. @generation is 0 if it has none. */
void rds_tcp_stock_take_probe(struct rds_tcp_link *link, const struct rds_header *header,
			      u32 generation)
{
	struct rds_tcp_stock *stock = &link->stock;

	stock->has_probed |= rds_header_is_probe(header);
	WRITE_ONCE(stock->generation, rds_link_take_generation(&link->core, generation));
	WRITE_ONCE(stock->holds_messages, false);
}

/* The wait for a probe goes on while the other end is still sending what it had queued. */
static void rds_tcp_stock_await_backlog(struct rds_tcp_link *link)
{
	u64 received = READ_ONCE(tcp_sk(link->sock->sk)->bytes_received);
	struct rds_tcp_stock *stock = &link->stock;

	if (time_is_after_jiffies(stock->latest) &&
	    (received != stock->received || link->receiver.error == -EAGAIN))
		stock->deadline = jiffies + RDS_TCP_PROBE_WAIT;
	stock->received = received;
}

/* A peer with a generation gives our later streams lane 0, so its calls need no spare either. */
static void rds_tcp_stock_dial_spares(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;

	if (stock->has_probed || rds_link_knows_generation(core)) {
		atomic_set(&stock->spares_due, 0);
	} else if (time_is_before_jiffies(stock->deadline)) {
		rds_tcp_lobby_dial_spares(core->rn->net, core->id,
					  atomic_xchg(&stock->spares_due, 0));
		stock->deadline = jiffies + RDS_TCP_SPARES_WAIT;
	} else {
		return;
	}
	rds_link_settle_lanes(core);
}

/* By the receiver, after each batch. */
void rds_tcp_stock_poll(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;
	bool first_spares_due = stock->holds_probes && !rds_link_lanes_are_settled(core);

	if (first_spares_due)
		rds_tcp_stock_await_backlog(link);
	if (stock->holds_messages && time_is_before_jiffies(stock->deadline))
		WRITE_ONCE(stock->holds_messages, false);
	if (atomic_read(&stock->spares_due) && (first_spares_due || !stock->holds_probes))
		rds_tcp_stock_dial_spares(link);

	/* Our probe makes the other end close the spares that it has not adopted yet, so it
	 * waits until they have all spoken or ended. One with nothing to say does neither.
	 * A call that came meanwhile waits for the answer, which may show that it needs no spare.
	 */
	if (stock->holds_probes && rds_link_lanes_are_settled(core) &&
	    (time_is_before_jiffies(stock->deadline) ||
	     !rds_tcp_lobby_has(core->rn->net, core->id))) {
		WRITE_ONCE(stock->holds_probes, false);
		stock->deadline = jiffies + RDS_TCP_PROBE_WAIT;
	}
	if (stock->holds_messages || atomic_read(&stock->spares_due))
		rds_tcp_tick_soon(link);
}
