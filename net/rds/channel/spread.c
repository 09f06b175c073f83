// SPDX-License-Identifier: GPL-2.0
/* Spreading flows over channels.
 *
 * A link costs about 400 KiB, and a second one helps only under load. So a peer starts with one
 * channel, and gets more as follows:
 *
 * 1. Each send notes whether the channel is crowded. If most did for a whole period, the channel's
 *    owner gets RDS_EVENT_CROWDED.
 * 2. The owner picks the channel with the fewest flows. If that is idle, it is only asked to dial,
 *    and a later period continues from here.
 * 3. The owner marks enough flows to even out the two channels. Each marked flow asks for an ack
 *    with its next message, and then stops sending.
 * 4. When all that a flow has sent is acknowledged, the owner gets RDS_EVENT_DRAINED and moves the
 *    flow. So nothing is reordered.
 *
 * A flow with no messages simply starts on the emptiest open channel. An extra channel that falls
 * idle closes its link like any other.
 */
#include "peer/peer.h"

/* A send finds the channel crowded if RDS_CROWDED_FLOWS sockets have messages on it, or if at least
 * two have and its load is RDS_CROWDED_LOAD bytes. A period counts as crowded if more than half of
 * its sends did so, and at least RDS_CROWDED_SENDS.
 */
#define RDS_DEMAND_PERIOD	(3 * HZ / 10)
#define RDS_CROWDED_SENDS	16
#define RDS_CROWDED_LOAD	SZ_128K
#define RDS_CROWDED_FLOWS	4
/* With this many messages unacknowledged, even requests may wait to share a frame. */
#define RDS_LOAD_MESSAGES	32

static unsigned int rds_peer_channel_limit(struct rds_peer *peer)
{
	return min(rds_peer_channels_wanted(peer), READ_ONCE(peer->remote_channels));
}

/* Whether @channel is fit to take a flow: its link is open, and is on the peer's own transport.
 * With @needs_direct, the link must also be able to post transfers.
 */
static bool rds_channel_takes_flow(struct rds_channel *channel, bool needs_direct)
{
	struct rds_link *link;
	bool takes;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	takes = link && READ_ONCE(link->locked.open) &&
		link->route.transport == link->id->transport &&
		(READ_ONCE(link->locked.direct) || !needs_direct);
	rcu_read_unlock();
	return takes;
}

static bool rds_message_needs_direct(const struct rds_message *msg)
{
	return msg->transfer && rds_trans_is_fabric(msg->peer->id.transport);
}

/* Returns the channel for a flow that starts with @msg: the suitable one with the fewest flows. */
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

/* Accounts for a send on @flow, and decides whether messages may wait to share frames.
 *
 * Sharing a frame saves work, but delays its first message. So it is allowed for a socket that
 * sends without waiting for answers, and on a channel with many messages in flight. A few sockets
 * that each wait for an answer get their frames at once.
 */
void rds_channel_note_demand(struct rds_channel *channel, const struct rds_flow *flow)
{
	struct rds_demand *demand = &channel->demand;

	lockdep_assert_held(&channel->lock);
	WRITE_ONCE(channel->streaming,
		   rds_flow_is_streaming(flow) || channel->nr_unacked >= RDS_LOAD_MESSAGES);
	demand->sends++;
	if (channel->nr_flows >= RDS_CROWDED_FLOWS ||
	    (channel->nr_flows > 1 && channel->load >= RDS_CROWDED_LOAD))
		demand->crowded++;
	if (jiffies - demand->since < RDS_DEMAND_PERIOD)
		return;

	/* A period that ran far over its time was a burst and then a pause, which does not count.
	 */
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

/* The owner of a crowded channel calls this, for steps 2 and 3. */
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
		rds_channel_post(other, RDS_EVENT_DIAL_REQUEST);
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

/* Moves the flows that are marked for @to, or with @all every socket's flow. A flow stays if it has
 * a message with a sequence number, or a canceled one that may still arrive.
 */
static void rds_channel_move_flows(struct rds_channel *from, struct rds_channel *to, bool all)
{
	struct rds_flow *flow, *next;
	bool moved = false;
	LIST_HEAD(retired);

	rds_channels_lock(from, to);
	/* @to may already have handled a restart that @from has not, and would not drop the stale
	 * operations that it gets from @from.
	 */
	if (from->restarts != READ_ONCE(from->peer->restarts))
		rds_channel_visit_unsent(from, rds_channel_drop_if_stale, &retired);

	list_for_each_entry_safe(flow, next, &from->flows, node) {
		if (!flow->sender || flow->nr_sequenced || !(all || flow->next_channel == to))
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
	rds_channel_unlock_and_complete(from, &retired);
	if (moved)
		rds_channel_kick(to);
}

/* The owner calls this for step 4. */
void rds_channel_move_drained(struct rds_channel *channel)
{
	struct rds_channel *other;

	rds_for_each_channel(other, channel->peer)
		if (other != channel)
			rds_channel_move_flows(channel, other, false);
}

/* The owner of an extra channel that cannot connect calls this to move its flows to channel 0.
 * Flows with messages in doubt stay, to wait for a greeting. If the channel is given up @for_good,
 * or the other host has restarted, no greeting will ever resolve those messages. They are then
 * dropped, and their flows move too.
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
	rds_channel_unlock_and_complete(channel, &retired);
	rds_channel_move_flows(channel, &channel->peer->first, true);
}
