// SPDX-License-Identifier: GPL-2.0
/* A channel's owner: the one work item that creates and closes its links.
 *
 * Connecting is driven from many contexts: sockets, transport callbacks, address changes and device
 * removal. None of them acts on the channel's state. They post an event (event.c), and the owner
 * handles the events one at a time. It looks up the action for the current state and the event in
 * rds_channel_actions[] (state.c), and the action returns the next state. So the state machine
 * needs no lock, and its actions may sleep.
 *
 *      +------+   a link is needed    +---------+
 *      |      |---------------------->| DIALING |-----+                 goodbye  +---------+
 *      | IDLE |                   +-->+---------+     |      +----+   +--------->| CLOSING |
 *      |      |---------------+   |        | offer    +----->| UP |---+          +---------+
 *      +------+   offer       |   |        v          |      +----+   |
 *         ^                   |   |  +-----------+    | established   |  offer   +----------+
 *         |                   +---|->| ACCEPTING |----+               +--------->| DRAINING |
 *         |                       |  +-----------+                    (TCP only) +----------+
 *         |              deadline |        ^
 *         |                       |        | offer
 *         |                   +--------------+
 *         |                   |   RESTING    |
 *         |                   +--------------+
 *         | no                        ^ yes
 *         +--- is a link still needed? <----- the link ends, in any state that has one
 *
 * Normal operation
 *
 * 1. An idle channel dials when it has something to send, or when it gets a dial request. It
 *    accepts whenever the other end dials, which the transport reports as an "offer" of a link.
 * 2. The channel is up once the link is established and, on an extended link, the other end's
 *    greeting has arrived.
 * 3. A link that stays idle is closed with a goodbye (goodbye.c).
 *
 * Failure
 *
 * Every error and timeout takes the same path. The owner closes the link and puts its
 * unacknowledged messages in doubt (replay.c). If a link is still needed, the channel rests for a
 * backoff time and dials again (attempt.c), perhaps on another route (failover.c).
 *
 * An offer that comes while the channel has a link normally replaces that link. Most go straight to
 * ACCEPTING, but a TCP link that is not a join is drained first. RDS_EVENT_STOP leads from any
 * state to STOPPED, which is final.
 *
 * Device removal waits for the owner, so the owner must not wait for the network or for an
 * application. Every state that waits has a deadline instead. The exception is an RDMA link's
 * close, which waits for up to a second after a refused transfer.
 */
#include "channel/state.h"
#include "channel/state_trace.h"
#include "peer/peer.h"

/* Consumes @event, and returns whether it was pending on the channel or on its current link. */
static bool rds_channel_take(struct rds_channel *channel, enum rds_channel_event event)
{
	struct rds_link *link = rds_channel_link(channel);
	bool posted;

	posted = test_and_clear_bit(event, &channel->events);
	if (!posted && link)
		posted = test_and_clear_bit(event, &link->shared.events);

	/* An offer stays pending on its list until the channel is in a state that handles it. */
	if (event == RDS_EVENT_OFFERED)
		return READ_ONCE(channel->nr_offers) && rds_channel_actions[channel->state][event];
	return posted;
}

/* Finds the most urgent pending event. The deadline comes last, and is checked against the clock.
 */
static bool rds_channel_take_event(struct rds_channel *channel, enum rds_channel_event *event)
{
	for (*event = 0; *event < RDS_EVENT_DEADLINE; (*event)++)
		if (rds_channel_take(channel, *event))
			return true;
	return channel->deadline && time_after_eq(jiffies, channel->deadline);
}

static void rds_channel_run(struct rds_channel *channel)
{
	enum rds_channel_event event;

	while (rds_channel_take_event(channel, &event)) {
		rds_channel_action action = rds_channel_actions[channel->state][event];
		enum rds_channel_state next = channel->state;

		if (action)
			next = action(channel);
		if (next == RDS_CHANNEL_GONE)
			return;
		if (next != channel->state)
			trace_rds_peer_state(channel, event, next);
		WRITE_ONCE(channel->state, next);
		rds_history_state(channel);
	}
	rds_channel_arm_deadline(channel);
}

static void rds_channel_first_work(struct work_struct *work)
{
	rds_channel_run(container_of(work, struct rds_channel, owner.work));
}

/* The owner of any channel but channel 0 holds a reference while it runs, so that channel 0's owner
 * cannot free the peer under it. That reference is never the last, because whoever stops the peer
 * waits for the owners first.
 */
static void rds_channel_other_work(struct work_struct *work)
{
	struct rds_channel *channel = container_of(work, struct rds_channel, owner.work);

	if (refcount_inc_not_zero(&channel->peer->refs)) {
		rds_channel_run(channel);
		refcount_dec(&channel->peer->refs);
	}
}

/* The caller has zeroed @channel. */
void rds_channel_init(struct rds_channel *channel, struct rds_peer *peer, unsigned int index)
{
	channel->peer = peer;
	channel->index = index;
	channel->state = RDS_CHANNEL_IDLE;
	channel->history.state_at = get_jiffies_64();
	channel->restarts = READ_ONCE(peer->restarts);
	/* The base protocol cannot announce a restart. Starting from the clock puts our sequence
	 * numbers above any that the other end remembers, so it does not take them for duplicates.
	 */
	channel->next_seq = ktime_get_real_ns() ?: 1;
	init_completion(&channel->stopped);
	/* Channel 0's owner waits for the others, so lockdep must see two classes. */
	if (index)
		INIT_DELAYED_WORK(&channel->owner, rds_channel_other_work);
	else
		INIT_DELAYED_WORK(&channel->owner, rds_channel_first_work);
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->offers);
	INIT_LIST_HEAD(&channel->flows);
	INIT_LIST_HEAD(&channel->ready);
	INIT_LIST_HEAD(&channel->unacked);
	INIT_LIST_HEAD(&channel->in_doubt);
	INIT_LIST_HEAD(&channel->replies_sent);
	INIT_LIST_HEAD(&channel->replies_unsent);
	rds_flow_init(&channel->own, channel, NULL, true);
}

/* Frees what the channel holds, as its peer is released. By then it has no link, and no message
 * that a socket waits for.
 */
void rds_channel_destroy(struct rds_channel *channel)
{
	rds_sock_complete(&channel->in_doubt);
	rds_sock_complete(&channel->own.held);
	rds_sock_complete(&channel->own.queue);
	rds_channel_drop_replies(channel);
	kfree(channel->maps[RDS_MAP_CONGESTED].words);
	kfree(channel->maps[RDS_MAP_FULL].words);
}
