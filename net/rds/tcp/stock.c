// SPDX-License-Identifier: GPL-2.0
/* What a stock peer's probes tell: how many lanes it uses, and whether it has restarted.
 *
 * Two stock hosts spread their sockets over eight streams, called lanes. One that knew stock
 * at our address goes on doing so, and what it has queued for a lane that nobody opens stays
 * in its senders' buffers for good. As the lower address we must open those lanes once, with
 * spare streams, before a probe or an answer of ours lowers the count to one.
 *
 * But a peer with one lane should get no spare: stock 7.3 holds it, and meanwhile accepts no
 * stream from any host. Stock never says how many lanes it is using, so we infer it:
 *
 * 1. The first stream comes from a port that names the last lane. Stock 7.3 makes that lane 0
 *    if it has only one, or if it last knew an older stock here.
 * 2. Stock 7.3 probes on each new stream of lane 0, and older stock until it knows a count. If
 *    no probe comes in time, the peer has eight lanes, and we open the other seven.
 * 3. A probe from older stock, or one with the sequence number 1, means one lane.
 * 4. After any other probe the count may be either, so we try one spare. If that is taken, the
 *    rest follow. If it stays silent, tcp/lobby.c frees the peer from it.
 *
 * The probes and answers of stock 7.3 also carry a generation, which changes when it restarts.
 * What was transmitted to one generation must not be sent to the next, so a link sends no
 * message until it has heard which one it faces, unless the peer is known to have none.
 */
#include "tcp/link.h"

/* For a probe or an answer, which comes behind the other end's backlog if it comes at all. */
#define RDS_TCP_PROBE_WAIT	(HZ / 2)
#define RDS_TCP_BACKLOG_WAIT	(3 * HZ)
#define RDS_TCP_SPARES_WAIT	HZ

/* The lane that the source port of a link's stream is to name. */
unsigned int rds_tcp_stock_lane(const struct rds_tcp_link *link)
{
	return link->core.stock->lanes_settled ? 0 : RDS_TCP_LANES - 1;
}

static void rds_tcp_stock_enter(struct rds_tcp_stock *stock, enum rds_tcp_lanes lanes,
				unsigned long wait)
{
	WRITE_ONCE(stock->lanes, lanes);
	stock->deadline = jiffies + wait;
}

/* Just before rds_link_established(). */
void rds_tcp_stock_established(struct rds_tcp_link *link)
{
	struct rds_stock_peer *known = link->core.stock;
	struct rds_tcp_stock *stock = &link->stock;

	if (!rds_peer_id_is_lower(link->core.id))
		known->lanes_settled = true;
	rds_tcp_stock_enter(stock, known->lanes_settled ? RDS_TCP_LANES_SETTLED :
			    RDS_TCP_LANES_UNKNOWN, RDS_TCP_PROBE_WAIT);
	/* This is the spare of a trial whose link has broken, so lane 0 is closed as well. */
	if (known->on_trial && READ_ONCE(link->core.yielding)) {
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_TRYING, RDS_TCP_SPARES_WAIT);
		stock->closed_lanes = RDS_TCP_LANES - 1;
	}
	known->on_trial = false;
	stock->latest = jiffies + RDS_TCP_BACKLOG_WAIT;
	stock->awaits_generation = !known->lacks_generation;
	stock->asks_at_once = !known->generation;
}

/* For a probe or an answer. @generation is 0 if it has none. */
void rds_tcp_stock_take_probe(struct rds_tcp_link *link, const struct rds_header *header,
			      u32 generation)
{
	struct rds_tcp_stock *stock = &link->stock;

	if (rds_header_is_probe(header) && !stock->has_probed) {
		stock->has_probed = true;
		stock->has_past = generation && header->seq > 1;
	}
	WRITE_ONCE(stock->generation, rds_link_take_generation(&link->core, generation));
	WRITE_ONCE(stock->awaits_generation, false);
}

/* The wait for a probe goes on while the other end is still sending what it had queued. */
static void rds_tcp_stock_await_backlog(struct rds_tcp_link *link)
{
	u64 received = READ_ONCE(tcp_sk(link->sock->sk)->bytes_received);
	struct rds_tcp_stock *stock = &link->stock;

	if (time_is_after_jiffies(stock->latest) &&
	    (received != stock->received || READ_ONCE(link->receiver.error) == -EAGAIN))
		stock->deadline = jiffies + RDS_TCP_PROBE_WAIT;
	stock->received = received;
}

static void rds_tcp_stock_open_lanes(struct rds_tcp_link *link, unsigned int count)
{
	rds_tcp_lobby_dial_spares(link->core.rn->net, link->core.id, count, RDS_TCP_LOBBY_TIME);
	rds_tcp_stock_enter(&link->stock, RDS_TCP_LANES_OPENING, RDS_TCP_SPARES_WAIT);
	link->core.stock->on_trial = false;
}

static void rds_tcp_stock_infer_lanes(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;

	rds_tcp_stock_await_backlog(link);
	/* A probe that came on an earlier stream has left only its generation. */
	if (stock->has_probed ? stock->has_past : core->stock->generation) {
		rds_tcp_lobby_dial_spares(core->rn->net, core->id, 1, RDS_TCP_PROBE_WAIT);
		core->stock->on_trial = true;
		stock->closed_lanes = RDS_TCP_LANES - 2;
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_TRYING, RDS_TCP_SPARES_WAIT);
	} else if (stock->has_probed) {
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_SETTLED, RDS_TCP_PROBE_WAIT);
	} else if (time_is_before_jiffies(stock->deadline)) {
		rds_tcp_stock_open_lanes(link, RDS_TCP_LANES - 1);
	} else {
		return;
	}
	core->stock->lanes_settled = true;
}

/* The other end may have given our stream to another lane, and be calling for lane 0. One with
 * a generation goes by our source ports, so its calls need no spare.
 */
static void rds_tcp_stock_serve_call(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;

	if (stock->has_probed || core->stock->generation) {
		atomic_set(&stock->called, 0);
	} else if (time_is_before_jiffies(stock->deadline) && rds_flag_lower(&stock->called)) {
		rds_tcp_lobby_dial_spares(core->rn->net, core->id, 1, RDS_TCP_LOBBY_TIME);
		stock->deadline = jiffies + RDS_TCP_SPARES_WAIT;
	}
}

/* With its pings off the other end answers no probe, and later links need not wait for one. */
static void rds_tcp_stock_await_generation(struct rds_tcp_link *link)
{
	struct rds_stock_peer *known = link->core.stock;
	struct rds_tcp_stock *stock = &link->stock;

	if (!stock->awaits_generation || !time_is_before_jiffies(stock->deadline))
		return;
	known->lacks_generation = !known->generation;
	WRITE_ONCE(stock->awaits_generation, false);
}

/* By the receiver, after each batch. */
void rds_tcp_stock_poll(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;
	bool expired = time_is_before_jiffies(stock->deadline);

	switch (stock->lanes) {
	case RDS_TCP_LANES_UNKNOWN:
		rds_tcp_stock_infer_lanes(link);
		break;
	case RDS_TCP_LANES_TRYING:
		/* The link is told to yield as soon as the spare has spoken. */
		if (READ_ONCE(core->yielding))
			rds_tcp_stock_open_lanes(link, stock->closed_lanes);
		else if (expired)
			rds_tcp_stock_enter(stock, RDS_TCP_LANES_SETTLED, RDS_TCP_PROBE_WAIT);
		break;
	case RDS_TCP_LANES_OPENING:
		/* Our probe makes the other end close the spares that it has not adopted yet, so
		 * it waits until they have all spoken or ended. One with nothing to say does
		 * neither.
		 */
		if (expired || !rds_tcp_lobby_has(core->rn->net, core->id))
			rds_tcp_stock_enter(stock, RDS_TCP_LANES_SETTLED, RDS_TCP_PROBE_WAIT);
		break;
	case RDS_TCP_LANES_SETTLED:
		rds_tcp_stock_await_generation(link);
		rds_tcp_stock_serve_call(link);
		break;
	}
	if (rds_tcp_stock_holds_messages(stock) || atomic_read(&stock->called))
		rds_tcp_tick_soon(link);
}
