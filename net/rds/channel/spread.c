// SPDX-License-Identifier: GPL-2.0
/* Spreading flows over channels.
 *
 * A link costs some 400 KiB, so a peer has one channel until several sockets keep that busy. The
 * owner then opens another, and once that is up, hands it some of the flows. A flow moves only
 * when all that it has sent is acknowledged, so nothing is reordered. A channel that falls idle
 * closes like any other.
 */
#include "peer/peer.h"

/* A channel is crowded if, over such a period, so many sends and most of them found this load,
 * or this many sockets with messages under way.
 */
#define RDS_DEMAND_PERIOD	(3 * HZ / 10)
#define RDS_CROWDED_SENDS	16
#define RDS_CROWDED_LOAD	SZ_128K
#define RDS_CROWDED_FLOWS	8
/* With so many unacknowledged, even requests may wait to share a frame. */
#define RDS_LOAD_MESSAGES	32

static unsigned int rds_peer_channel_limit(struct rds_peer *peer)
{
	return min(rds_peer_channels_wanted(peer), READ_ONCE(peer->remote_channels));
}

/* Whether a flow is no worse off there. Adapters run transfers only on a direct link. */
static bool rds_channel_takes_flow(struct rds_channel *channel, bool needs_direct)
{
	struct rds_link *link;
	bool takes;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	takes = link && READ_ONCE(link->open) && link->route.transport == link->id->transport &&
		(READ_ONCE(link->direct) || !needs_direct);
	rcu_read_unlock();
	return takes;
}

static bool rds_message_needs_direct(const struct rds_message *msg)
{
	return msg->transfer && msg->peer->id.transport == RDS_TRANS_IB;
}

/* The channel for a flow that starts with @msg. */
struct rds_channel *rds_channel_choose(struct rds_peer *peer, const struct rds_message *msg)
{
	struct rds_channel *channel, *best = &peer->first;

	if (READ_ONCE(peer->nr_up) < 2)
		return best;
	rds_for_each_channel(channel, peer)
		if (READ_ONCE(channel->nr_flows) < READ_ONCE(best->nr_flows) &&
		    channel->index < rds_peer_channel_limit(peer) &&
		    rds_channel_takes_flow(channel, rds_message_needs_direct(msg)))
			best = channel;
	return best;
}

/* A message has been queued on @flow.
 *
 * Sharing frames saves work, but costs the first message a wait. So it is for a socket that sends
 * without waiting for answers, and for a channel that has many messages under way. A few sockets
 * that each wait for their answer get a frame at once.
 */
void rds_channel_note_demand(struct rds_channel *channel, const struct rds_flow *flow)
{
	struct rds_demand *demand = &channel->demand;

	lockdep_assert_held(&channel->lock);
	WRITE_ONCE(channel->streaming,
		   rds_flow_streams(flow) || channel->nr_unacked >= RDS_LOAD_MESSAGES);
	demand->sends++;
	if (channel->nr_flows >= RDS_CROWDED_FLOWS ||
	    (channel->nr_flows > 1 && channel->load >= RDS_CROWDED_LOAD))
		demand->crowded++;
	if (jiffies - demand->since < RDS_DEMAND_PERIOD)
		return;

	/* A burst that was followed by a pause is no demand. */
	if (jiffies - demand->since < 2 * RDS_DEMAND_PERIOD &&
	    demand->crowded >= RDS_CROWDED_SENDS && demand->crowded > demand->sends / 2)
		rds_channel_post(channel, RDS_EVENT_CROWDED);
	*demand = (struct rds_demand) { .since = jiffies };
}

/* Returns the index of the channel with the fewest flows. One that does not exist has none. */
static unsigned int rds_peer_emptiest_channel(struct rds_peer *peer, unsigned int *fewest)
{
	unsigned int i, best = 0, limit = rds_peer_channel_limit(peer);

	*fewest = UINT_MAX;
	for (i = 0; i < limit; i++) {
		struct rds_channel *channel = rds_peer_channel(peer, i);
		unsigned int flows = channel ? READ_ONCE(channel->nr_flows) : 0;

		if (flows < *fewest) {
			*fewest = flows;
			best = i;
		}
	}
	return best;
}

static bool rds_flow_may_move(struct rds_flow *flow, struct rds_channel *to)
{
	return flow->sender && !flow->next_channel &&
	       rds_channel_takes_flow(to, flow->nr_posted_reads || flow->nr_posted_writes);
}

/* By the owner of a channel that is crowded. */
void rds_channel_spread(struct rds_channel *channel)
{
	unsigned int index, fewest, surplus, flows = READ_ONCE(channel->nr_flows);
	struct rds_channel *other;
	struct rds_flow *flow;

	index = rds_peer_emptiest_channel(channel->peer, &fewest);
	if (fewest >= flows || flows - fewest < 2 || index == channel->index)
		return;
	other = rds_peer_obtain_channel(channel->peer, index);
	if (!other)
		return;
	if (READ_ONCE(other->state) == RDS_CHANNEL_IDLE) {
		rds_channel_post(other, RDS_EVENT_CALLED);
		return;
	}

	surplus = (flows - fewest) / 2;
	spin_lock_bh(&channel->lock);
	list_for_each_entry(flow, &channel->flows, node) {
		if (surplus && rds_flow_may_move(flow, other)) {
			flow->next_channel = other;
			surplus--;
		}
	}
	spin_unlock_bh(&channel->lock);
}

static void rds_channels_lock(struct rds_channel *a, struct rds_channel *b)
	__acquires(&a->lock) __acquires(&b->lock)
{
	if (a->index > b->index)
		swap(a, b);
	spin_lock_bh(&a->lock);
	spin_lock_nested(&b->lock, SINGLE_DEPTH_NESTING);
}

/* Moves to @to the flows that are ready to go there, or with @all any that can. */
static void rds_channel_move_flows(struct rds_channel *from, struct rds_channel *to, bool all)
{
	struct rds_flow *flow, *next;
	bool moved = false;
	LIST_HEAD(retired);

	rds_channels_lock(from, to);
	/* @to may have acted on a restart that @from has yet to meet. */
	if (from->restarts != READ_ONCE(from->peer->restarts))
		rds_channel_visit_unsent(from, rds_channel_drop_if_stale, &retired);

	list_for_each_entry_safe(flow, next, &from->flows, node) {
		if (!flow->sender || flow->nr_numbered || !(all || flow->next_channel == to))
			continue;
		if (flow->canceled_seq) {
			flow->draining = false;
			rds_flow_stall(flow, false);
			rds_channel_post(from, RDS_EVENT_WANTED);
			continue;
		}
		rds_flow_move(flow, to);
		moved = true;
	}
	if (moved && to->declines)
		rds_channel_visit_unsent(to, rds_channel_retire_if_declined, &retired);
	spin_unlock(&to->lock);
	rds_channel_unlock_and_settle(from, &retired);
	if (moved)
		rds_channel_kick(to);
}

/* By the owner. */
void rds_channel_move_drained(struct rds_channel *channel)
{
	struct rds_channel *other;

	rds_for_each_channel(other, channel->peer)
		if (other != channel)
			rds_channel_move_flows(channel, other, false);
}

/* By the owner of a channel that gets no link. Its flows go to channel 0, but for those with
 * messages in doubt. If it is @for_good or the other host has restarted, no greeting will ever
 * settle those, so they are dropped.
 */
void rds_channel_evacuate(struct rds_channel *channel, bool for_good)
{
	struct rds_flow *flow;
	LIST_HEAD(retired);

	spin_lock_bh(&channel->lock);
	if (for_good || channel->restarts != READ_ONCE(channel->peer->restarts)) {
		rds_channel_drop_in_doubt(channel, &retired);
		list_for_each_entry(flow, &channel->flows, node)
			WRITE_ONCE(flow->canceled_seq, 0);
	}
	rds_channel_unlock_and_settle(channel, &retired);
	rds_channel_move_flows(channel, &channel->peer->first, true);
}
