// SPDX-License-Identifier: GPL-2.0
/* Which route a channel takes, when it leaves a route, and when it returns.
 *
 * A peer may have several routes, which both ends rank alike (peer/route.c). Changing routes is
 * only a reconnect, so it loses no message.
 *
 * Leaving a route
 *
 * A channel dials the best route that is not known to have failed. It leaves that route when a port
 * at either end goes down, or when an answer is overdue and there is another route to try. If all
 * routes have failed, it tries them in rotation.
 *
 * Returning to a route
 *
 * Moving traffic back to a route that is still dead would interrupt it again. So:
 *
 * 1. A channel that is up on a worse route wakes this host's test channel, which carries no
 *    messages.
 * 2. The test channel dials the better route, and keeps a link there for the test time.
 * 3. If the link lasts, the route is "proven", and the channels that prefer it reconnect.
 *
 * The test time doubles with each recent failure, so that traffic stays off a route that flaps.
 */
#include "peer/peer.h"

/* How long an answer may be overdue. This allows for one retransmission by an adapter, which
 * comes after 0.54 s.
 */
#define RDS_SILENCE_TIME	(4UL * HZ / 5)
/* On a slow path the limit is this multiple of the longest recent wait. It has to allow for a READ
 * and its message, which take two round trips.
 */
#define RDS_SILENCE_WAITS	4
/* How long a test link must last, and how many times flapping may double that. */
#define RDS_TEST_TIME		HZ
#define RDS_TEST_MAX_DOUBLINGS	6U
/* A failure counts as flapping if it comes within this time of the previous one. */
#define RDS_FLAP_MEMORY		(120 * HZ)
/* A rejection or a hang-up shows that the route works, until this many attempts have failed. */
#define RDS_REFUSALS		3
/* The TCP peer is asked to dial in the first RDS_REFUSALS attempts, and then once in this many. */
#define RDS_ASK_FALLBACK_EVERY	8

/* Each host tests routes on a channel of its own, so that the two hosts' tests never collide. */
static unsigned int rds_peer_test_index(const struct rds_peer *peer)
{
	return RDS_MAX_CHANNELS + !rds_peer_id_is_lower(&peer->id);
}

bool rds_link_is_our_test(const struct rds_link *link)
{
	return rds_channel_tests_routes(link->channel) &&
	       link->channel->index == rds_peer_test_index(link->channel->peer);
}

/* Returns the preference of @channel for @route; lower is better. The channels are dealt out over
 * the equally good best routes. Each prefers the one that it was dealt, and then the list's order.
 */
static unsigned int rds_route_rank(const struct rds_channel *channel, const struct rds_route *route)
{
	const struct rds_routes *routes = channel->peer->routes;
	unsigned int index = route - routes->list;

	lockdep_assert_held(&channel->peer->lock);
	return index == channel->index % routes->nr_best ? 0 : index + 1;
}

/* Whether @route is up at both ends, on a transport that the peer may use. It may still have
 * failed.
 */
static bool rds_route_is_available(const struct rds_peer *peer, const struct rds_route *route)
{
	return !rds_route_is_down(peer, route) &&
	       (route->id.transport == peer->id.transport || rds_peer_may_fall_back(peer));
}

static struct rds_route *rds_peer_route_at(struct rds_peer *peer, unsigned int index)
{
	lockdep_assert_held(&peer->lock);
	return peer->routes && index < peer->routes->count ? &peer->routes->list[index] : NULL;
}

#define rds_for_each_route(route, peer) \
	for (unsigned int i__ = 0; (route = rds_peer_route_at(peer, i__)); i__++)

/* Returns the best available route that has not failed, or NULL. */
static struct rds_route *rds_channel_best_route(struct rds_channel *channel)
{
	struct rds_route *route, *best = NULL;

	rds_for_each_route(route, channel->peer)
		if (rds_route_is_available(channel->peer, route) && !route->failure &&
		    (!best || rds_route_rank(channel, route) < rds_route_rank(channel, best)))
			best = route;
	return best;
}

/* With no good route left, returns the one that failed longest ago, so that all are tried in
 * rotation. That includes routes that were down at the other end, which cannot report their return
 * without a link. The primary route is included even if it is down here.
 */
static struct rds_route *rds_peer_next_route(struct rds_peer *peer)
{
	struct rds_route *route, *next = NULL;

	rds_for_each_route(route, peer) {
		bool has_transport;

		if (route->id.transport == peer->id.transport)
			has_transport = READ_ONCE(peer->transport);
		else
			has_transport = rds_peer_may_fall_back(peer);
		if (!has_transport)
			continue;
		if (route->down_here && route != peer->routes->list)
			continue;
		if (!next || route->failed_at < next->failed_at)
			next = route;
	}
	return next;
}

/* Looks for an available route that @channel prefers to the one that it is up on: a proven route if
 * @proven, and otherwise an unproven one. Returns the one that failed longest ago, or NULL.
 */
static struct rds_route *rds_channel_better_route(struct rds_channel *channel, bool proven)
{
	struct rds_peer *peer = channel->peer;
	struct rds_route *route, *present, *better = NULL;

	present = rds_routes_find(peer->routes, &channel->history.route);
	if (!present || channel->history.state != RDS_LINK_UP)
		return NULL;
	rds_for_each_route(route, peer)
		if (rds_route_is_available(peer, route) && route->proven == proven &&
		    rds_route_rank(channel, route) < rds_route_rank(channel, present) &&
		    (!better || route->failed_at < better->failed_at))
			better = route;
	return better;
}

static struct rds_route *rds_peer_route_to_test(struct rds_peer *peer)
{
	struct rds_route *route, *next = NULL;
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer) {
		route = rds_channel_better_route(channel, false);
		if (route && (!next || route->failed_at < next->failed_at))
			next = route;
	}
	return next;
}

/* Whether @channel is this host's test channel, and a route needs testing. */
bool rds_channel_has_route_to_test(struct rds_channel *channel)
{
	struct rds_peer *peer = channel->peer;
	bool has;

	if (channel->index != rds_peer_test_index(peer))
		return false;
	spin_lock_bh(&peer->lock);
	has = peer->extended && rds_peer_route_to_test(peer);
	spin_unlock_bh(&peer->lock);
	return has;
}

/* Sets @id to the route for the owner to dial. Returns -ENETUNREACH if there is none. */
int rds_channel_choose_route(struct rds_channel *channel, struct rds_route_id *id)
{
	struct rds_peer *peer = channel->peer;
	struct rds_route *route = NULL;
	int err = 0;

	rds_peer_refresh_routes(peer);
	if (!channel->index)
		rds_peer_learn_fallback_routes(peer);

	*id = rds_primary_route(&peer->id);
	spin_lock_bh(&peer->lock);
	if (rds_channel_tests_routes(channel)) {
		route = rds_peer_route_to_test(peer);
	} else if (peer->routes) {
		route = rds_channel_best_route(channel);
		if (!route)
			route = rds_peer_next_route(peer);
	}
	if (route)
		*id = route->id;
	else if (peer->routes || rds_channel_tests_routes(channel))
		err = -ENETUNREACH;
	spin_unlock_bh(&peer->lock);
	return err;
}

/* Whether @link should be dropped because a port on its route is down. A report from the other end
 * counts only if its addresses have changed since this attempt began, as an older one may be stale.
 * A channel with messages stays on the route unless it has a good one to move to.
 */
static bool rds_link_port_is_down(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_route *route = rds_routes_find(peer->routes, &link->route);

	if (!route || !(route->down_here ||
			(route->down_there && peer->remote_changes != channel->remote_changes)))
		return false;
	return rds_channel_tests_routes(channel) || rds_channel_best_route(channel);
}

/* Sends our addresses if they have changed, but never from a port or an address that has gone. The
 * record could not arrive, and on Soft-RoCE the hang-up that would follow stops the device's
 * connection manager.
 */
static void rds_link_announce_addresses(struct rds_link *link)
{
	u8 needed = rds_trans_address_flag(link->route.transport);
	struct rds_addresses local;
	unsigned int i;

	rds_peer_local_addresses(link->channel->peer, &local);
	if (rds_addresses_hash(&local) == READ_ONCE(link->tx.addresses_sent))
		return;
	for (i = 0; i < local.count; i++)
		if (ipv6_addr_equal(&local.list[i].ip, &link->route.local.ip) &&
		    (local.list[i].flags & needed))
			rds_channel_announce(link->channel, RDS_UPDATE_ADDRESSES);
}

/* The owner calls this when the routes may have changed. It starts a test if a better route needs
 * one. Returns the RDS_CAUSE_* for which @link is to be dropped, or 0 if it is to stay.
 */
int rds_link_review_route(struct rds_link *link)
{
	struct rds_channel *tester, *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	bool has_untested = false;
	int cause = 0;

	if (link->route.transport != peer->id.transport && !READ_ONCE(peer->rn->fallback))
		return RDS_CAUSE_REMOVED;
	rds_peer_refresh_routes(peer);
	rds_link_announce_addresses(link);
	if (!rds_laddr_offers(peer->laddr, &link->route.local.ip))
		return RDS_CAUSE_PORT_DOWN;

	spin_lock_bh(&peer->lock);
	if (rds_link_port_is_down(link))
		cause = RDS_CAUSE_PORT_DOWN;
	else if (!rds_channel_tests_routes(channel) && rds_channel_better_route(channel, true))
		cause = RDS_CAUSE_BETTER_ROUTE;
	else if (!rds_channel_tests_routes(channel))
		has_untested = rds_channel_better_route(channel, false);
	spin_unlock_bh(&peer->lock);

	if (!has_untested)
		return cause;
	tester = rds_peer_obtain_channel(peer, rds_peer_test_index(peer));
	if (tester) {
		rds_channel_post(tester, RDS_EVENT_ROUTES);
		rds_channel_post(tester, RDS_EVENT_WANTED);
	}
	return cause;
}

static void rds_routes_note_flap(struct rds_routes *routes)
{
	u64 now = get_jiffies_64();

	/* Channels that leave a route within RDS_TEST_TIME of each other count as one failure. */
	if (!routes->flaps || now - routes->flapped_at > RDS_FLAP_MEMORY)
		routes->flaps = 1;
	else if (now - routes->flapped_at > RDS_TEST_TIME)
		routes->flaps++;
	routes->flapped_at = now;
}

/* The owner calls this when @link comes up. The end that dialled it has passed over any better
 * routes, so those have to be proven again.
 */
void rds_link_came_up(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_route *route, *present, *before;

	/* This first estimate of the wait for an answer assumes two round trips, the least that
	 * dialling takes.
	 */
	WRITE_ONCE(link->silence.max_wait, (jiffies - channel->attempted) / 2);
	spin_lock_bh(&peer->lock);
	present = rds_routes_find(peer->routes, &link->route);
	if (present)
		present->failure = 0;
	if (present && !rds_channel_tests_routes(channel)) {
		rds_for_each_route(route, peer)
			if (rds_route_rank(channel, route) < rds_route_rank(channel, present))
				route->proven = false;
		before = rds_routes_find(peer->routes, &channel->history.route);
		if (before && rds_route_rank(channel, before) < rds_route_rank(channel, present))
			rds_routes_note_flap(peer->routes);
	}
	spin_unlock_bh(&peer->lock);

	if (rds_channel_tests_routes(channel))
		return;
	rds_history_route(link);
	if (link->extended)
		rds_channel_post(channel, RDS_EVENT_ROUTES);
}

/* Whether the end of @link for @cause counts against its route. An error that the other host may
 * have caused counts only in a route test, or if attempts keep failing before the greeting. For an
 * extra channel, channel 0 must also be up, or the other host may simply have restarted.
 */
static bool rds_link_route_has_failed(const struct rds_link *link, int cause)
{
	const struct rds_channel *channel = link->channel;

	switch (cause) {
	case RDS_CAUSE_SILENCE:
	case RDS_CAUSE_UNREACHABLE:
	case RDS_CAUSE_REMOVED:
	case RDS_CAUSE_PORT_DOWN:
		return true;
	case RDS_CAUSE_REJECTED:
	case RDS_CAUSE_HANGUP:
	case RDS_CAUSE_FAULT:
	case RDS_CAUSE_PROTOCOL:
		return rds_link_is_our_test(link) ||
		       (!link->rx.greeted && channel->attempts >= RDS_REFUSALS &&
			(!channel->index || rds_channel_is_up(&channel->peer->first)));
	default:
		return false;
	}
}

/* The owner calls this after closing @link for @cause. It marks the route if that is at fault. */
void rds_link_note_route_failure(struct rds_link *link, int cause)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_route *route;

	if (!rds_link_route_has_failed(link, cause))
		return;
	spin_lock_bh(&peer->lock);
	route = rds_routes_find(peer->routes, &link->route);
	if (route) {
		route->failure = cause;
		route->failed_at = get_jiffies_64();
		route->proven = false;
	}
	spin_unlock_bh(&peer->lock);

	/* A host that answers, but has never taken an RDMA link, may have no adapter. Have the TCP
	 * peer connect, so that we learn routes from it (peer/fallback.c).
	 */
	if (!route && !channel->index && link->silence.answered_at &&
	    !READ_ONCE(peer->seen_on_fabric) &&
	    (channel->attempts <= RDS_REFUSALS || !(channel->attempts % RDS_ASK_FALLBACK_EVERY)))
		rds_peer_dial_fallback(peer);
}

/* Returns how many more jiffies our test on @link must last. The test ends at once if a socket that
 * may only use RDMA is waiting, because it can send nothing while the traffic is on TCP.
 */
unsigned long rds_link_test_time_left(struct rds_link *link)
{
	unsigned long time = RDS_TEST_TIME, lasted = jiffies - link->channel->attempted;
	struct rds_peer *peer = link->channel->peer;
	struct rds_channel *channel;
	struct rds_routes *routes;

	rds_for_each_channel(channel, peer)
		if (READ_ONCE(channel->awaits_own_transport))
			return 0;

	spin_lock_bh(&peer->lock);
	routes = peer->routes;
	if (routes && routes->flaps && get_jiffies_64() - routes->flapped_at < RDS_FLAP_MEMORY)
		time <<= min(routes->flaps - 1, RDS_TEST_MAX_DOUBLINGS);
	spin_unlock_bh(&peer->lock);
	return time - min(time, lasted);
}

void rds_link_pass_test(struct rds_link *link)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_route *route;

	spin_lock_bh(&peer->lock);
	route = rds_routes_find(peer->routes, &link->route);
	if (route)
		route->proven = true;
	spin_unlock_bh(&peer->lock);
	rds_peer_post(peer, RDS_EVENT_ROUTES);
}

/**
 * rds_link_heard() - report that the other end's adapter or TCP has acknowledged something
 * @link: the link
 *
 * This ends the silence that rds_link_check_silence() is timing. Its length goes into the estimate
 * of the longest recent wait, which otherwise decays by an eighth each time.
 *
 * Context: Any context. Takes no lock.
 */
void rds_link_heard(struct rds_link *link)
{
	unsigned long since = READ_ONCE(link->silence.silent_since), max_wait;

	if (!since)
		return;
	WRITE_ONCE(link->silence.silent_since, 0);
	max_wait = READ_ONCE(link->silence.max_wait);
	max_wait -= DIV_ROUND_UP(max_wait, 8);
	WRITE_ONCE(link->silence.max_wait, max(jiffies - since, max_wait));
}
EXPORT_SYMBOL_GPL(rds_link_heard);

/**
 * rds_link_has_alternative() - test whether a link's channel has another route to try
 * @link: the link
 *
 * If it has, failing a silent link early is better than waiting for the transport's own timeout.
 *
 * Context: Any context in which spin_lock_bh() is allowed. Takes the peer's lock.
 * Return: true if another route is available, even one that has failed before.
 */
bool rds_link_has_alternative(struct rds_link *link)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_route *route;
	bool has = false;

	spin_lock_bh(&peer->lock);
	rds_for_each_route(route, peer)
		if (rds_route_is_available(peer, route) &&
		    !rds_route_id_equal(&route->id, &link->route))
			has = true;
	spin_unlock_bh(&peer->lock);
	return has;
}
EXPORT_SYMBOL_GPL(rds_link_has_alternative);

/**
 * rds_link_check_silence() - fail a link that has been silent for too long
 * @link: the link
 * @answer_due: something that was sent still awaits the acknowledgment of the adapter or of TCP
 *
 * The transport calls this at every tick of its timer. The link fails with RDS_CAUSE_SILENCE if an
 * answer has been due, with no rds_link_heard(), for longer than a timeout that follows the path's
 * recent delays. A link with no alternative route is left to the transport's own timeout.
 *
 * Context: Any context in which spin_lock_bh() is allowed. May take the peer's lock.
 */
void rds_link_check_silence(struct rds_link *link, bool answer_due)
{
	unsigned long max_wait = READ_ONCE(link->silence.max_wait);
	unsigned long since = READ_ONCE(link->silence.silent_since);
	unsigned long timeout = max(RDS_SILENCE_TIME, RDS_SILENCE_WAITS * max_wait);

	if (!answer_due) {
		WRITE_ONCE(link->silence.silent_since, 0);
		return;
	}
	if (!since) {
		/* The silence starts now. A time of 0 would mean that there is none. */
		WRITE_ONCE(link->silence.silent_since, max(jiffies, 1UL));
		return;
	}
	if (time_is_before_eq_jiffies(since + timeout) && rds_link_has_alternative(link))
		rds_link_fail(link, RDS_CAUSE_SILENCE);
}
EXPORT_SYMBOL_GPL(rds_link_check_silence);
