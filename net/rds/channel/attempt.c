// SPDX-License-Identifier: GPL-2.0
/* A channel's attempts to connect: which link it dials, how long that may take, and how long it
 * rests before the next. Only the channel's owner calls these.
 */
#include <linux/random.h>

#include "peer/peer.h"
#include "settings.h"

/* The connection manager takes some 5 s to resend a lost packet, so starting over
 * is quicker. Now and then an attempt gets longer, in case all is merely slow; not
 * often, since that also delays the end of an outage.
 */
#define RDS_CONNECT_TIME	HZ
#define RDS_CONNECT_SPREAD	(HZ / 3)
#define RDS_SLOW_CONNECT_TIME	(10 * HZ)
#define RDS_SLOW_CONNECT_AFTER	10
#define RDS_SLOW_CONNECT_EVERY	32
/* For a peer that only answers, and so leaves it to the other end to start over. */
#define RDS_ANSWER_TIME		(4 * HZ)
/* An attempt can fail at once. A turn that others wait for lasts this long all the same. */
#define RDS_TURN_TIME		HZ
/* Between the starts of two tests of routes. */
#define RDS_TEST_REST		HZ

/* Returns a link to dial, or an error. */
struct rds_link *rds_channel_create_link(struct rds_channel *channel)
{
	struct rds_peer *peer = channel->peer;
	struct rds_route_id route, primary = rds_primary_route(&peer->id);
	const struct rds_transport *transport;
	struct rds_link *link;
	int err;

	err = rds_channel_choose_route(channel, &route);
	if (err)
		return ERR_PTR(err);
	/* Stock would keep a second stream, so channel 0 must first have shown who is there. */
	if (rds_channel_is_extra(channel) && route.transport == RDS_TRANS_TCP &&
	    !rds_channel_is_up(&peer->first))
		return ERR_PTR(-EAGAIN);

	transport = rds_peer_get_transport(peer, route.transport);
	if (!transport)
		return ERR_PTR(-ENODEV);
	link = transport->create();
	if (!link) {
		rds_peer_put_transport(peer, transport);
		return ERR_PTR(-ENOMEM);
	}
	link->joins = channel->index || !rds_route_id_equal(&route, &primary);
	link->extended = link->joins || READ_ONCE(rds_settings.extensions);
	rds_link_attach(link, channel, transport, &route);
	return link;
}

/* The spread keeps the channels that lost a host together from all dialling it in step. */
unsigned long rds_link_connect_time(struct rds_link *link, enum rds_channel_state state)
{
	struct rds_channel *channel = link->channel;

	/* One dead route of several must not keep the others waiting that long. */
	if (channel->timeouts % RDS_SLOW_CONNECT_EVERY == RDS_SLOW_CONNECT_AFTER &&
	    !rds_link_has_alternative(link))
		return RDS_SLOW_CONNECT_TIME;
	if (state == RDS_CHANNEL_ACCEPTING && !READ_ONCE(channel->nr_messages))
		return RDS_ANSWER_TIME;
	return RDS_CONNECT_TIME + get_random_u32_below(RDS_CONNECT_SPREAD);
}

void rds_channel_count_attempt(struct rds_channel *channel)
{
	channel->attempts++;
	channel->attempted = jiffies;
	if (channel->attempts_owed)
		channel->attempts_owed--;
}

/* Each step of an attempt takes a round trip. If the last was slow, so will the next be. Returns
 * how much longer @link may take, now that its time is up.
 */
unsigned long rds_link_extra_time(const struct rds_link *link)
{
	unsigned long answered_at = READ_ONCE(link->answered_at);
	unsigned long attempted = link->channel->attempted;
	unsigned long deadline;

	if (!answered_at || !time_after(answered_at, attempted + RDS_CONNECT_SPREAD))
		return 0;
	deadline = answered_at + RDS_CONNECT_TIME + min(answered_at - attempted, 2UL * HZ);
	return max_t(long, deadline - jiffies, 0);
}

/* None at first; then random, under a ceiling that doubles, so that two ends
 * which keep crossing fall out of step. The attempt's own time counts towards it.
 */
unsigned long rds_channel_rest_time(struct rds_channel *channel)
{
	u64 ceiling = READ_ONCE(rds_settings.reconnect_min_delay_ms);
	unsigned long pause;

	if (!channel->attempts)
		return 0;
	ceiling = min_t(u64, ceiling << min(channel->attempts, 31U),
			READ_ONCE(rds_settings.reconnect_max_delay_ms));
	pause = msecs_to_jiffies(get_random_u32_below(ceiling) + 1);
	if (rds_channel_tests_routes(channel))
		pause = RDS_TEST_REST;
	else if (rds_peer_turn_is_wanted(channel->peer))
		pause = max_t(unsigned long, pause, RDS_TURN_TIME);
	return pause - min(pause, jiffies - channel->attempted);
}
