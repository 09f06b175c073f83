// SPDX-License-Identifier: GPL-2.0
/* Finding out how many lanes a stock peer uses, and whether it has restarted.
 *
 * Lanes
 *
 * Two stock hosts spread their sockets over eight streams, called lanes. We use one. But a stock
 * host that once knew stock at our address goes on using eight, and whatever it has queued on a
 * lane that nobody opens stays in its senders' buffers for ever. Only the lower host can open
 * lanes. So as the lower host we must open them once, with spare streams that drain them, before a
 * control ping or pong of ours lowers the peer's count to one.
 *
 * A peer with one lane should get no spare, however. Stock 7.3 holds a stream for which it has no
 * lane, and meanwhile accepts no stream from any host. Stock never says how many lanes it is using,
 * so we infer that:
 *
 * 1. Our first stream comes from a port that names the last lane. Stock 7.3 makes it lane 0 if it
 *    has only one lane, or if it last knew an older stock at our address.
 * 2. Stock 7.3 sends a control ping on each new stream of lane 0, and older stock does so until it
 *    knows a count. If none comes in time, the peer has eight lanes, and we open the other seven.
 * 3. A control ping from older stock, or one with the sequence number 1, means one lane.
 * 4. After any other control ping the count may be either, so we test with one spare. If the peer
 *    sends on it, we open the rest. If it stays silent, tcp/listen.c resets the link, which frees
 *    a peer that was holding the spare.
 *
 *   UNKNOWN --- step 4 ---> TESTING --- spare taken ---> OPENING
 *      |                       |                          ^   |
 *      +------- step 2 --------|--------------------------+   | spares gone, or timeout
 *      |                       | timeout                      |
 *      +------- step 3 ------> KNOWN <------------------------+
 *
 * Generations
 *
 * The control pings and pongs of stock 7.3 also carry a generation, which changes when that host
 * restarts. A message that was transmitted to one generation must not be resent to the next. So a
 * link sends no message until it has the peer's generation or has waited in vain for it, unless the
 * peer is known to have none.
 */
#include "tcp/link.h"

/* How long to wait for a control ping or pong. */
#define RDS_TCP_CTL_PING_WAIT	(HZ / 2)
/* The peer's control ping comes behind its backlog, which may extend that wait for this long. */
#define RDS_TCP_BACKLOG_WAIT	(3 * HZ)
/* How long to wait for the peer to take or close spare streams. */
#define RDS_TCP_SPARES_WAIT	HZ

/**
 * struct rds_tcp_stock_peer - what links have found out about a stock peer
 * @lacks_generation: the peer is older than 7.3, or did not answer a control ping
 * @lanes_known: the peer's extra lanes have been dialled, or it has none
 * @testing_lanes: a single spare stream was dialled, and the other lanes have not followed
 *
 * A link can break at any point, so this is stored in the peer. The receiver of channel 0's link
 * writes it.
 */
struct rds_tcp_stock_peer {
	bool lacks_generation;
	bool lanes_known;
	bool testing_lanes;
};

static_assert(sizeof(struct rds_tcp_stock_peer) <= RDS_PEER_PRIV_SIZE);

static struct rds_tcp_stock_peer *rds_tcp_stock_peer(const struct rds_tcp_link *link)
{
	return rds_link_peer_priv(&link->core);
}

static bool rds_tcp_stock_knows_lanes(const struct rds_tcp_link *link)
{
	return rds_tcp_stock_peer(link)->lanes_known || rds_link_peer_is_restored(&link->core);
}

/* A peer that sends a greeting is not stock, so it has no lanes to open. */
void rds_tcp_stock_peer_greeted(struct rds_link *core)
{
	struct rds_tcp_stock_peer *known = rds_tcp_stock_peer(rds_tcp_link(core));

	known->lacks_generation = false;
	known->lanes_known = true;
}

/* Return the lane that the source port should name when @link is dialled. */
unsigned int rds_tcp_stock_lane(const struct rds_tcp_link *link)
{
	return rds_tcp_stock_knows_lanes(link) ? 0 : RDS_TCP_LANES - 1;
}

static void rds_tcp_stock_enter(struct rds_tcp_stock *stock, enum rds_tcp_lanes lanes,
				unsigned long wait)
{
	WRITE_ONCE(stock->lanes, lanes);
	stock->deadline = jiffies + wait;
}

/* Set the first state of a base link, before rds_link_established() lets it send. */
void rds_tcp_stock_established(struct rds_tcp_link *link)
{
	struct rds_tcp_stock_peer *known = rds_tcp_stock_peer(link);
	struct rds_tcp_stock *stock = &link->stock;

	if (!rds_peer_id_is_lower(link->core.id))
		known->lanes_known = true;
	if (rds_tcp_stock_knows_lanes(link))
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_KNOWN, RDS_TCP_CTL_PING_WAIT);
	else
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_UNKNOWN, RDS_TCP_CTL_PING_WAIT);

	/* This link may be the single spare of step 4, whose first link broke before it could open
	 * the other lanes. That job falls to this link, and lane 0 must be opened again as well.
	 */
	if (known->testing_lanes && rds_link_is_draining(&link->core)) {
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_TESTING, RDS_TCP_SPARES_WAIT);
		stock->closed_lanes = RDS_TCP_LANES - 1;
	}
	known->testing_lanes = false;
	stock->max_deadline = jiffies + RDS_TCP_BACKLOG_WAIT;
	stock->awaits_generation = !known->lacks_generation;
	stock->pings_at_once = !rds_link_peer_generation(&link->core);
}

/* The receiver calls this for each control ping or pong. @generation is 0 if the frame has none. */
void rds_tcp_stock_take_ctl_ping(struct rds_tcp_link *link, const struct rds_header *header,
				 u32 generation)
{
	struct rds_tcp_stock *stock = &link->stock;

	if (rds_header_is_ctl_ping(header) && !stock->has_pinged) {
		stock->has_pinged = true;
		stock->knew_address = generation && header->seq > 1;
	}
	WRITE_ONCE(stock->generation, rds_link_take_generation(&link->core, generation));
	rds_tcp_stock_peer(link)->lacks_generation = !generation;
	WRITE_ONCE(stock->awaits_generation, false);
}

/* Extend the wait for a control ping while the peer is still sending what it had queued, or while
 * we have paused reading.
 */
static void rds_tcp_stock_await_backlog(struct rds_tcp_link *link)
{
	u64 received = READ_ONCE(tcp_sk(link->sock->sk)->bytes_received);
	struct rds_tcp_stock *stock = &link->stock;

	if (time_is_after_jiffies(stock->max_deadline) &&
	    (received != stock->received || READ_ONCE(link->receiver.error) == -EAGAIN))
		stock->deadline = jiffies + RDS_TCP_CTL_PING_WAIT;
	stock->received = received;
}

static void rds_tcp_stock_open_lanes(struct rds_tcp_link *link, unsigned int count)
{
	rds_tcp_acceptq_dial_spares(link->core.net, link->core.id, count, RDS_TCP_ACCEPT_TIMEOUT);
	rds_tcp_stock_enter(&link->stock, RDS_TCP_LANES_OPENING, RDS_TCP_SPARES_WAIT);
	rds_tcp_stock_peer(link)->testing_lanes = false;
}

/* Take step 4, 3 or 2 from the top of this file, or go on waiting. */
static void rds_tcp_stock_infer_lanes(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;
	bool ambiguous;

	rds_tcp_stock_await_backlog(link);
	/* If a control ping came on an earlier stream, its generation is all that is left of it. */
	if (stock->has_pinged)
		ambiguous = stock->knew_address;
	else
		ambiguous = rds_link_peer_generation(core);

	if (ambiguous) {
		rds_tcp_acceptq_dial_spares(core->net, core->id, 1, RDS_TCP_CTL_PING_WAIT);
		rds_tcp_stock_peer(link)->testing_lanes = true;
		stock->closed_lanes = RDS_TCP_LANES - 2;
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_TESTING, RDS_TCP_SPARES_WAIT);
	} else if (stock->has_pinged) {
		rds_tcp_stock_enter(stock, RDS_TCP_LANES_KNOWN, RDS_TCP_CTL_PING_WAIT);
	} else if (time_is_before_jiffies(stock->deadline)) {
		rds_tcp_stock_open_lanes(link, RDS_TCP_LANES - 1);
	} else {
		return;
	}
	rds_tcp_stock_peer(link)->lanes_known = true;
}

/* A dial request on a live link may mean that the peer gave our stream to another lane, and wants
 * one for lane 0. No spare is needed if it has sent a control ping, which shows that this is lane
 * 0, or if it has a generation, since such a peer assigns lanes by our source ports.
 */
static void rds_tcp_stock_serve_dial_request(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;

	if (stock->has_pinged || rds_link_peer_generation(core)) {
		atomic_set(&stock->dial_requested, 0);
		return;
	}
	if (!time_is_before_jiffies(stock->deadline))
		return;
	if (rds_flag_test_and_clear(&stock->dial_requested)) {
		rds_tcp_acceptq_dial_spares(core->net, core->id, 1, RDS_TCP_ACCEPT_TIMEOUT);
		stock->deadline = jiffies + RDS_TCP_SPARES_WAIT;
	}
}

/* Stop waiting for the peer's generation at the deadline. Stock with ping_enable=0 answers no
 * control ping, so if the peer has never given a generation, later links do not wait for one.
 */
static void rds_tcp_stock_await_generation(struct rds_tcp_link *link)
{
	struct rds_tcp_stock_peer *known = rds_tcp_stock_peer(link);
	struct rds_tcp_stock *stock = &link->stock;

	if (!stock->awaits_generation || !time_is_before_jiffies(stock->deadline))
		return;
	known->lacks_generation = !rds_link_peer_generation(&link->core);
	WRITE_ONCE(stock->awaits_generation, false);
}

/* Advance the state machine. The link's worker calls this after each read. */
void rds_tcp_stock_poll(struct rds_tcp_link *link)
{
	struct rds_tcp_stock *stock = &link->stock;
	struct rds_link *core = &link->core;
	bool expired = time_is_before_jiffies(stock->deadline);

	switch (stock->lanes) {
	case RDS_TCP_LANES_UNKNOWN:
		rds_tcp_stock_infer_lanes(link);
		break;
	case RDS_TCP_LANES_TESTING:
		/* The core drains this link as soon as the spare has data and is offered. */
		if (rds_link_is_draining(core))
			rds_tcp_stock_open_lanes(link, stock->closed_lanes);
		else if (expired)
			rds_tcp_stock_enter(stock, RDS_TCP_LANES_KNOWN, RDS_TCP_CTL_PING_WAIT);
		break;
	case RDS_TCP_LANES_OPENING:
		/* Our control ping would make the peer close the spares that it has not adopted, so
		 * wait until each has brought data or ended. The deadline is for a spare on which
		 * the peer has nothing to send, since that does neither.
		 */
		if (expired || !rds_tcp_acceptq_has(core->net, core->id))
			rds_tcp_stock_enter(stock, RDS_TCP_LANES_KNOWN, RDS_TCP_CTL_PING_WAIT);
		break;
	case RDS_TCP_LANES_KNOWN:
		rds_tcp_stock_await_generation(link);
		rds_tcp_stock_serve_dial_request(link);
		break;
	}
	if (rds_tcp_stock_holds_messages(stock) || atomic_read(&stock->dial_requested))
		rds_tcp_tick_soon(link);
}
