// SPDX-License-Identifier: GPL-2.0
/* A channel's attempts to connect: which link it dials, how long an attempt may take, and how long
 * the channel rests before the next. Only the channel's owner calls these functions.
 */
#include <linux/random.h>

#include "peer/peer.h"
#include "settings.h"

/* The RDMA connection manager takes about 5 s to resend a lost packet, so a short timeout and a new
 * attempt are quicker. In case the other host is merely slow, an attempt gets RDS_SLOW_CONNECT_TIME
 * after 10 timeouts, and again after every 32 more. That is kept rare, because a long attempt also
 * delays recovery from an outage.
 */
#define RDS_CONNECT_TIME	HZ
#define RDS_CONNECT_SPREAD	(HZ / 3)
#define RDS_SLOW_CONNECT_TIME	(10 * HZ)
#define RDS_SLOW_CONNECT_AFTER	10
#define RDS_SLOW_CONNECT_EVERY	32
/* The timeout for accepting with nothing to send, when retrying is left to the other end. */
#define RDS_ANSWER_TIME		(4 * HZ)
/* An attempt can fail at once. While other peers wait for dial slots, it still uses up this long.
 */
#define RDS_DIAL_SLOT_TIME	HZ
/* The time between the starts of two route tests. */
#define RDS_TEST_REST		HZ

/* Chooses a route, and returns a link that is ready to be dialled on it, or an ERR_PTR(). */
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
	/* Stock would hold on to a second TCP stream, so wait until channel 0 is up and has shown
	 * which protocol the other host speaks.
	 */
	if (rds_channel_is_extra(channel) && rds_trans_is_stream(route.transport) &&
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

/* Returns the timeout for an attempt in @state, in jiffies. Its random part keeps the channels that
 * lost a host at the same moment from redialling it in step.
 */
unsigned long rds_link_connect_time(struct rds_link *link, enum rds_channel_state state)
{
	struct rds_channel *channel = link->channel;

	/* A long attempt on a dead route would delay trying the other routes. */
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

/* Returns how many more jiffies an attempt gets when its timeout expires, or 0.
 *
 * Each step of an attempt takes a round trip. If the other host answered the last step, but slowly,
 * the next step will be slow too, and starting again would not help.
 */
unsigned long rds_link_extra_time(const struct rds_link *link)
{
	unsigned long answered_at = READ_ONCE(link->silence.answered_at);
	unsigned long attempted = link->channel->attempted;
	unsigned long deadline;

	if (!answered_at || !time_after(answered_at, attempted + RDS_CONNECT_SPREAD))
		return 0;
	deadline = answered_at + RDS_CONNECT_TIME + min(answered_at - attempted, 2UL * HZ);
	return max_t(long, deadline - jiffies, 0);
}

/* Returns the backoff before the next attempt, in jiffies. There is none before the first. After
 * that it is random, under a ceiling that doubles with each attempt, so that two ends whose
 * requests keep crossing fall out of step. The time that the failed attempt took counts towards it.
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
	else if (rds_peer_dial_slot_is_wanted(channel->peer))
		pause = max_t(unsigned long, pause, RDS_DIAL_SLOT_TIME);
	return pause - min(pause, jiffies - channel->attempted);
}
