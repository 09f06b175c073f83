// SPDX-License-Identifier: GPL-2.0
/* Which route a channel takes, when it leaves one, and when it returns.
 *
 * A channel dials the best route that is not known to have failed. It leaves when a port goes
 * down, or after a short silence. Changing routes is only a reconnect, so nothing is lost by it.
 *
 * It returns to a better route only when that has been proven. For that a channel with no
 * messages keeps a link on the route for a while, so a route that is still dead costs the traffic
 * nothing. The while doubles with each recent failure, so that one that flaps is left alone.
 */
#include "peer/peer.h"

/* More than one retransmission by an adapter, which takes 0.54 s. */
#define RDS_SILENCE_TIME	(4UL * HZ / 5)
/* On a slow path, so many times the longest recent wait: a READ and its message take two. */
#define RDS_SILENCE_WAITS	4
#define RDS_TEST_TIME		HZ
#define RDS_TEST_MAX_DOUBLINGS	6U
#define RDS_FLAP_MEMORY		(120 * HZ)
/* A refusal or a hang-up shows that the route itself works, unless it goes on. */
#define RDS_REFUSALS		3
#define RDS_ASK_TCP_EVERY	8

static unsigned int rds_peer_test_index(const struct rds_peer *peer)
{
	return RDS_MAX_CHANNELS + !rds_peer_id_is_lower(&peer->id);
}

bool rds_link_is_our_test(const struct rds_link *link)
{
	return rds_channel_tests_routes(link->channel) &&
	       link->channel->index == rds_peer_test_index(link->channel->peer);
}

/* Lower is better. The best routes share the channels; after its own, each takes them in order. */
static unsigned int rds_route_rank(const struct rds_channel *channel, const struct rds_route *route)
{
	const struct rds_routes *routes = channel->peer->routes;
	unsigned int index = route - routes->list;

	lockdep_assert_held(&channel->peer->lock);
	return index == channel->index % routes->nr_best ? 0 : index + 1;
}

static bool rds_route_is_open(const struct rds_peer *peer, const struct rds_route *route)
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

/* The best that is open and has not failed; or NULL. */
static struct rds_route *rds_channel_best_route(struct rds_channel *channel)
{
	struct rds_route *route, *best = NULL;

	rds_for_each_route(route, channel->peer)
		if (rds_route_is_open(channel->peer, route) && !route->failure &&
		    (!best || rds_route_rank(channel, route) < rds_route_rank(channel, best)))
			best = route;
	return best;
}

/* When none is usable they take turns. So do those that were down at the other end, since with no
 * link it cannot tell us that they are back. The primary one always has a turn.
 */
static struct rds_route *rds_peer_next_route(struct rds_peer *peer)
{
	struct rds_route *route, *next = NULL;

	rds_for_each_route(route, peer) {
		bool possible = route->id.transport == peer->id.transport ?
				!!READ_ONCE(peer->transport) : rds_peer_may_fall_back(peer);

		if (possible && (!route->down_here || route == peer->routes->list) &&
		    (!next || route->failed_at < next->failed_at))
			next = route;
	}
	return next;
}

/* Of the open routes that @channel prefers to its present one and that are @proven, or are not,
 * returns the one that has failed least recently; or NULL.
 */
static struct rds_route *rds_channel_better_route(struct rds_channel *channel, bool proven)
{
	struct rds_peer *peer = channel->peer;
	struct rds_route *route, *present, *better = NULL;

	present = rds_routes_find(peer->routes, &channel->journal.route);
	if (!present || channel->journal.state != RDS_LINK_UP)
		return NULL;
	rds_for_each_route(route, peer)
		if (rds_route_is_open(peer, route) && route->proven == proven &&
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

/* Whether @channel is the one with which this host tests routes, and has work. */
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

/* By the owner, before it dials. Returns -ENETUNREACH if there is no route at all. */
int rds_channel_choose_route(struct rds_channel *channel, struct rds_route_id *id)
{
	struct rds_peer *peer = channel->peer;
	struct rds_route *route = NULL;
	int err = 0;

	rds_peer_refresh_routes(peer);
	if (!channel->index)
		rds_peer_consult_tcp(peer);

	*id = rds_primary_route(&peer->id);
	spin_lock_bh(&peer->lock);
	if (rds_channel_tests_routes(channel))
		route = rds_peer_route_to_test(peer);
	else if (peer->routes)
		route = rds_channel_best_route(channel) ?: rds_peer_next_route(peer);
	if (route)
		*id = route->id;
	else if (peer->routes || rds_channel_tests_routes(channel))
		err = -ENETUNREACH;
	spin_unlock_bh(&peer->lock);
	return err;
}

/* That the other end is down counts only if it has said so since this link was begun. */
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

/* Nothing is sent from a port or an address that has gone. It could not arrive, and on Soft-RoCE
 * the hang-up that would follow stops the device's connection manager.
 */
static void rds_link_announce_addresses(struct rds_link *link)
{
	u8 needed = link->route.transport == RDS_TRANS_IB ? RDS_ADDRESS_RDMA : RDS_ADDRESS_TCP;
	struct rds_addresses local;
	unsigned int i;

	rds_peer_local_addresses(link->channel->peer, &local);
	if (rds_addresses_hash(&local) == READ_ONCE(link->addresses_sent))
		return;
	for (i = 0; i < local.count; i++)
		if (ipv6_addr_equal(&local.list[i].ip, &link->route.local.ip) &&
		    (local.list[i].flags & needed))
			rds_channel_announce(link->channel, RDS_UPDATE_ADDRESSES);
}

/* By the owner. Returns the cause for which @link is to be dropped, or 0 if it is to stay. */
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
	if (!rds_home_offers(peer->home, &link->route.local.ip))
		return RDS_CAUSE_PORT_DOWN;

	spin_lock_bh(&peer->lock);
	if (rds_link_port_is_down(link))
		cause = RDS_CAUSE_PORT_DOWN;
	else if (!rds_channel_tests_routes(channel) && rds_channel_better_route(channel, true))
		cause = RDS_CAUSE_BETTER_ROUTE;
	else if (!rds_channel_tests_routes(channel))
		has_untested = rds_channel_better_route(channel, false);
	spin_unlock_bh(&peer->lock);

	tester = has_untested ? rds_peer_obtain_channel(peer, rds_peer_test_index(peer)) : NULL;
	if (tester) {
		rds_channel_post(tester, RDS_EVENT_ROUTES);
		rds_channel_post(tester, RDS_EVENT_WANTED);
	}
	return cause;
}

static void rds_routes_note_flap(struct rds_routes *routes)
{
	u64 now = get_jiffies_64();

	if (!routes->flaps || now - routes->flapped_at > RDS_FLAP_MEMORY)
		routes->flaps = 1;
	/* Several channels that leave together are one failure. */
	else if (now - routes->flapped_at > RDS_TEST_TIME)
		routes->flaps++;
	routes->flapped_at = now;
}

/* By the owner. Whoever dialled has passed over the better routes, so none counts as proven. */
void rds_link_came_up(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_route *route, *present, *before;

	/* A handshake takes at least two round trips for whoever dials. */
	WRITE_ONCE(link->slowest, (jiffies - channel->attempted) / 2);
	spin_lock_bh(&peer->lock);
	present = rds_routes_find(peer->routes, &link->route);
	if (present)
		present->failure = 0;
	if (present && !rds_channel_tests_routes(channel)) {
		rds_for_each_route(route, peer)
			if (rds_route_rank(channel, route) < rds_route_rank(channel, present))
				route->proven = false;
		before = rds_routes_find(peer->routes, &channel->journal.route);
		if (before && rds_route_rank(channel, before) < rds_route_rank(channel, present))
			rds_routes_note_flap(peer->routes);
	}
	spin_unlock_bh(&peer->lock);

	if (rds_channel_tests_routes(channel))
		return;
	rds_journal_route(link);
	if (link->extended)
		rds_channel_post(channel, RDS_EVENT_ROUTES);
}

static bool rds_link_end_blames_route(const struct rds_link *link, int cause)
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
		       (!link->greeted && channel->attempts >= RDS_REFUSALS &&
			(!channel->index || rds_channel_is_up(&channel->peer->first)));
	default:
		return false;
	}
}

/* By the owner. @link is closed, for that @cause. */
void rds_link_judge_route(struct rds_link *link, int cause)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_route *route;

	if (!rds_link_end_blames_route(link, cause))
		return;
	spin_lock_bh(&peer->lock);
	route = rds_routes_find(peer->routes, &link->route);
	if (route) {
		route->failure = cause;
		route->failed_at = get_jiffies_64();
		route->proven = false;
	}
	spin_unlock_bh(&peer->lock);

	if (!route && !channel->index && link->answered_at && !READ_ONCE(peer->met_on_rdma) &&
	    (channel->attempts <= RDS_REFUSALS || !(channel->attempts % RDS_ASK_TCP_EVERY)))
		rds_peer_ask_tcp(peer);
}

/* How much longer our test on @link must last. A socket that keeps to RDMA gets nothing done
 * over TCP, and so cannot wait.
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

/* The other end's adapter or TCP has answered something. */
void rds_link_heard(struct rds_link *link)
{
	unsigned long since = READ_ONCE(link->silent_since), slowest;

	if (!since)
		return;
	WRITE_ONCE(link->silent_since, 0);
	slowest = READ_ONCE(link->slowest);
	WRITE_ONCE(link->slowest, max(jiffies - since, slowest - DIV_ROUND_UP(slowest, 8)));
}
EXPORT_SYMBOL_GPL(rds_link_heard);

/* Whether the channel could go elsewhere, and so is better off not waiting long. */
bool rds_link_has_alternative(struct rds_link *link)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_route *route;
	bool has = false;

	spin_lock_bh(&peer->lock);
	rds_for_each_route(route, peer)
		if (rds_route_is_open(peer, route) && !rds_route_id_equal(&route->id, &link->route))
			has = true;
	spin_unlock_bh(&peer->lock);
	return has;
}
EXPORT_SYMBOL_GPL(rds_link_has_alternative);

/* At every tick of a transport. Fails the link if an answer has been due for too long, which
 * depends on how slow this path has been of late.
 */
void rds_link_check_silence(struct rds_link *link, bool answer_due)
{
	unsigned long slowest = READ_ONCE(link->slowest), since = READ_ONCE(link->silent_since);
	unsigned long patience = max(RDS_SILENCE_TIME, RDS_SILENCE_WAITS * slowest);

	if (!answer_due || !since)
		WRITE_ONCE(link->silent_since, answer_due ? jiffies ?: 1 : 0);
	else if (time_is_before_eq_jiffies(since + patience) && rds_link_has_alternative(link))
		rds_link_fail(link, RDS_CAUSE_SILENCE);
}
EXPORT_SYMBOL_GPL(rds_link_check_silence);
