// SPDX-License-Identifier: GPL-2.0
/* The actions of a channel's state machine, and at the end of the file the table that selects them.
 * channel/owner.c has a diagram of the states. Everything here runs in the channel's owner.
 */
#include "channel/state.h"
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/* How long a peer that never connected outlives its last message. */
#define RDS_FORGET_TIME		HZ
/* The limit on attempts to connect for a dial request, or for messages that no socket waits for. */
#define RDS_BEST_EFFORT_ATTEMPTS	4U
/* The attempts to replace a link whose other end does not ask for a new one, even if it has
 * messages waiting. They take about ten minutes or more.
 */
#define RDS_REDIAL_ATTEMPTS	1000
/* How long a link that is being replaced may take to finish its work. */
#define RDS_DRAIN_TIME		(2 * HZ)
/* How long the messages that were sent before a goodbye may take to be acknowledged. */
#define RDS_GOODBYE_TIME	(5 * HZ)
/* After this long without a link, we forget a host's congested ports. Otherwise a host that died
 * with one would block its senders, and be dialled, for ever.
 */
#define RDS_CONGESTION_TIME	(15 * HZ)
/* An event announces a dial slot. This is only how often a waiting peer checks that it needs one.
 */
#define RDS_DIAL_SLOT_WAIT		(60 * HZ)
/* How often the messages for an address that has moved here look for their sockets. */
#define RDS_MOVED_POLL		(HZ / 10)

static void rds_link_refuse(struct rds_link *offer)
{
	offer->transport->close(offer);
	rds_link_put(offer);
}

/* If the other end kept @link open after it had offered the next, it is a stock host that uses
 * several TCP streams. Each stream has its own sequence numbers, so forget the expected one, or one
 * stream would make another's messages look like duplicates.
 */
static void rds_channel_check_streams(struct rds_channel *channel, const struct rds_link *link)
{
	if (link->shared.peer_kept_link && READ_ONCE(channel->nr_offers))
		channel->several_streams = true;
	if (channel->several_streams)
		WRITE_ONCE(channel->expected, 0);
}

/* Closes the channel's link, if it has one. @cause is recorded unless the link already has a cause.
 */
static void rds_channel_drop_link(struct rds_channel *channel, int cause)
{
	struct rds_link *link = rds_channel_link(channel);

	if (!link)
		return;
	rds_link_set_cause(link, cause);
	WRITE_ONCE(link->shared.failed, true);
	RCU_INIT_POINTER(channel->link, NULL);
	link->transport->close(link);
	if (link->rx.established)
		channel->link_lost = jiffies;
	channel->join_failed = !link->rx.greeted && !READ_ONCE(channel->peer->extended);

	/* The other end may hang up over a refused transfer before our adapter reports it. */
	if (link->shared.refused)
		cause = RDS_CAUSE_BAD_KEY;
	else
		cause = atomic_read(&link->shared.cause);
	if (cause == RDS_CAUSE_UNKNOWN)
		cause = RDS_CAUSE_FAULT;
	rds_history_end(link, cause);
	rds_link_note_route_failure(link, cause);
	rds_channel_check_streams(channel, link);
	rds_link_rewind(link);
	rds_link_put(link);
}

/* Returns whether there is a reason to dial. It also resets the backoff if a link made progress. */
static bool rds_channel_needs_link(struct rds_channel *channel)
{
	bool needed;

	if (rds_channel_tests_routes(channel))
		return rds_channel_has_route_to_test(channel);

	spin_lock_bh(&channel->lock);
	if (channel->progressed)
		channel->attempts = 0;
	channel->progressed = false;
	needed = channel->nr_messages || channel->attempts_owed ||
		 rds_channel_knows_congestion(channel) ||
		 (!channel->index && READ_ONCE(channel->peer->watch.wants_link)) ||
		 ((channel->nr_pongs || channel->nr_unowned) &&
		  channel->attempts < RDS_BEST_EFFORT_ATTEMPTS);
	spin_unlock_bh(&channel->lock);
	return needed;
}

/* Returns @state, with a deadline @time jiffies from now. A deadline of 0 would mean none. */
static enum rds_channel_state rds_channel_wait(struct rds_channel *channel,
					       enum rds_channel_state state, unsigned long time)
{
	channel->deadline = (jiffies + time) ?: 1;
	return state;
}

/* Channel 0 also manages the peer's lifetime. A peer that never connected gets a deadline at which
 * it is freed, and any other becomes a candidate for eviction.
 */
static enum rds_channel_state rds_channel_go_idle(struct rds_channel *channel)
{
	struct rds_peer *peer = channel->peer;

	channel->attempts = 0;
	channel->timeouts = 0;
	channel->deadline = 0;
	channel->moved_at = 0;
	if (channel->index)
		return RDS_CHANNEL_IDLE;

	rds_peer_put_dial_slot(peer);
	if (!READ_ONCE(peer->ever_connected))
		return rds_channel_wait(channel, RDS_CHANNEL_IDLE, RDS_FORGET_TIME);
	rds_peer_note_idle(peer);
	return RDS_CHANNEL_IDLE;
}

/* An extra channel has failed to connect, so its flows go to channel 0. The other host may have
 * restarted, which only channel 0 can find out, so ask that channel to dial or to check its link.
 */
static void rds_channel_fall_back_to_first(struct rds_channel *channel)
{
	struct rds_channel *first = &channel->peer->first;
	enum rds_channel_state state = READ_ONCE(first->state);

	rds_channel_evacuate(channel, false);
	if (state == RDS_CHANNEL_IDLE || state == RDS_CHANNEL_UP)
		rds_channel_post(first, RDS_EVENT_DIAL_REQUEST);
}

/* The common end of every link and every failed attempt. */
static enum rds_channel_state rds_channel_rest_after(struct rds_channel *channel, int cause)
{
	bool was_attempt = channel->state <= RDS_CHANNEL_DIALING;

	rds_channel_drop_link(channel, cause);
	if (was_attempt && rds_channel_is_extra(channel))
		rds_channel_fall_back_to_first(channel);
	if (!rds_channel_needs_link(channel))
		return rds_channel_go_idle(channel);
	return rds_channel_wait(channel, RDS_CHANNEL_RESTING, rds_channel_rest_time(channel));
}

/* For a link that has recorded its own cause, or an attempt that got no link at all. */
static enum rds_channel_state rds_channel_rest(struct rds_channel *channel)
{
	return rds_channel_rest_after(channel, RDS_CAUSE_UNKNOWN);
}

static enum rds_channel_state rds_channel_handle_reset(struct rds_channel *channel)
{
	return rds_channel_rest_after(channel, READ_ONCE(channel->reset_cause));
}

static enum rds_channel_state rds_channel_connect_timeout(struct rds_channel *channel)
{
	unsigned long more = rds_link_extra_time(rds_channel_link(channel));

	if (more)
		return rds_channel_wait(channel, channel->state, more);
	channel->timeouts++;
	return rds_channel_rest_after(channel, RDS_CAUSE_SILENCE);
}

/* Makes @link the channel's link, and starts it with the transport's dial or accept. */
static enum rds_channel_state rds_channel_connect(struct rds_channel *channel,
						  struct rds_link *link,
						  int (*start)(struct rds_link *link),
						  enum rds_channel_state state)
{
	int err;

	channel->remote_changes = READ_ONCE(channel->peer->remote_changes);
	rcu_assign_pointer(channel->link, link);
	err = start(link);
	if (err)
		return rds_channel_rest_after(channel, rds_cause_of(err));
	return rds_channel_wait(channel, state, rds_link_connect_time(link, state));
}

static void rds_channel_clear_maps(struct rds_channel *channel)
{
	rds_channel_clear_map(channel, RDS_MAP_CONGESTED);
	rds_channel_clear_map(channel, RDS_MAP_FULL);
}

/* The peer's address has become local, so deliver the messages here instead of dialling. */
static enum rds_channel_state rds_channel_handle_move(struct rds_channel *channel)
{
	rds_peer_put_dial_slot(channel->peer);
	rds_channel_clear_maps(channel);
	channel->attempts_owed = 0;
	if (rds_channel_follow_move(channel))
		return rds_channel_wait(channel, RDS_CHANNEL_RESTING, RDS_MOVED_POLL);
	return rds_channel_go_idle(channel);
}

/* Whether this is an extra channel that the other host can no longer accept.
 *
 * A base link on channel 0 means either that the other host has changed to stock, or only that the
 * extensions have been turned off. In the second case a join still works, and its greeting resolves
 * the messages in doubt. So if there are any, and no generation proves stock, try one join.
 */
static bool rds_channel_is_orphaned(const struct rds_channel *channel)
{
	const struct rds_peer *peer = channel->peer;

	return rds_channel_is_extra(channel) && !READ_ONCE(peer->extended) &&
	       (channel->join_failed || list_empty(&channel->in_doubt) ||
		READ_ONCE(peer->state.generation));
}

/* Empties an orphaned channel for good. */
static enum rds_channel_state rds_channel_abandon(struct rds_channel *channel)
{
	/* Stock 7.3 may be holding the stream of the failed join. It then accepts no other stream
	 * until its link ends, so reset channel 0.
	 */
	if (channel->join_failed && rds_trans_is_stream(channel->peer->id.transport))
		rds_channel_reset(&channel->peer->first, RDS_CAUSE_REPLACED);
	channel->join_failed = false;
	rds_channel_evacuate(channel, true);
	rds_channel_clear_maps(channel);
	channel->attempts_owed = 0;
	return rds_channel_go_idle(channel);
}

static enum rds_channel_state rds_channel_dial(struct rds_channel *channel)
{
	struct rds_peer *peer = channel->peer;
	struct rds_link *link;

	if (rds_channel_knows_congestion(channel) &&
	    time_is_before_jiffies(channel->link_lost + RDS_CONGESTION_TIME))
		rds_channel_clear_maps(channel);
	if (!rds_channel_needs_link(channel))
		return rds_channel_go_idle(channel);
	if (rds_peer_has_moved_here(peer))
		return rds_channel_handle_move(channel);
	channel->moved_at = 0;
	if (rds_channel_is_orphaned(channel))
		return rds_channel_abandon(channel);
	if (!channel->index) {
		if (!rds_peer_get_dial_slot(peer))
			return rds_channel_wait(channel, RDS_CHANNEL_RESTING, RDS_DIAL_SLOT_WAIT);
	}

	rds_channel_count_attempt(channel);
	link = rds_channel_create_link(channel);
	if (IS_ERR(link))
		return rds_channel_rest(channel);
	return rds_channel_connect(channel, link, link->transport->dial, RDS_CHANNEL_DIALING);
}

static enum rds_channel_state rds_channel_advance(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);
	int err;

	err = link->transport->advance(link);
	if (err)
		return rds_channel_rest_after(channel, rds_cause_of(err));
	return channel->state;
}

/* Whether both ends have dialled the same route at once. On TCP that can happen only with joins. An
 * offer on another route does not count, since it has got through and our attempt may never.
 */
static bool rds_link_crosses(const struct rds_link *ours, const struct rds_link *offer)
{
	return rds_route_id_equal(&ours->route, &offer->route) &&
	       (offer->joins || rds_trans_is_fabric(offer->route.transport));
}

/* Accepts or refuses the oldest offer.
 *
 * An offer normally means that the other end has lost the link, so it replaces ours. If it crosses
 * our own attempt, the host with the lower address wins. A base peer does not know that rule and
 * will reject our request, so we always accept its offer.
 */
static enum rds_channel_state rds_channel_accept(struct rds_channel *channel)
{
	struct rds_link *offer = rds_channel_take_offer(channel);
	struct rds_peer *peer = channel->peer;
	bool refused;

	/* The fallback transport may have been withdrawn since it made the offer. */
	refused = offer->route.transport != peer->id.transport && !READ_ONCE(peer->rn->fallback);

	if (channel->state == RDS_CHANNEL_DIALING &&
	    rds_link_crosses(rds_channel_link(channel), offer)) {
		if (rds_trans_is_fabric(offer->route.transport))
			rds_count(peer->rn, ib_connect_raced);
		if (offer->extended && rds_peer_id_is_lower(&peer->id))
			refused = true;
	}
	if (refused) {
		rds_link_refuse(offer);
		return channel->state;
	}

	rds_channel_drop_link(channel, RDS_CAUSE_REPLACED);
	rds_peer_refresh_routes(peer);
	rds_channel_count_attempt(channel);
	return rds_channel_connect(channel, offer, offer->transport->accept, RDS_CHANNEL_ACCEPTING);
}

static enum rds_channel_state rds_channel_drain_link(struct rds_channel *channel)
{
	rds_link_set_cause(rds_channel_link(channel), RDS_CAUSE_REPLACED);
	rds_link_drain(rds_channel_link(channel));
	rds_channel_kick(channel);
	return rds_channel_wait(channel, RDS_CHANNEL_DRAINING, RDS_DRAIN_TIME);
}

/* Handles an offer while the current link may be working.
 *
 * A new TCP stream from a base peer does not prove the current one dead, because stock may use
 * several. Switching before everything is confirmed would repeat our messages on the new stream,
 * and strand the peer's on the old one. So the old link is drained first.
 */
static enum rds_channel_state rds_channel_replace(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (link->transport->can_drain && !link->joins)
		return rds_channel_drain_link(channel);
	return rds_channel_accept(channel);
}

/* Sets the deadline of a link that is up: the end of a route test, or the next check for idleness.
 * A base link gets none, because stock has no goodbye and would dial again at once.
 */
static enum rds_channel_state rds_channel_stay_up(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	channel->deadline = 0;
	if (rds_link_is_our_test(link))
		return rds_channel_wait(channel, RDS_CHANNEL_UP, rds_link_test_time_left(link));
	if (!link->extended)
		return RDS_CHANNEL_UP;
	return rds_channel_wait(channel, RDS_CHANNEL_UP,
				msecs_to_jiffies(READ_ONCE(rds_settings.link_idle_ms)));
}

static enum rds_channel_state rds_channel_await_close(struct rds_channel *channel)
{
	return rds_channel_wait(channel, RDS_CHANNEL_CLOSING, RDS_GOODBYE_TIME);
}

/* Handles the deadline that rds_channel_stay_up() set. */
static enum rds_channel_state rds_channel_check_idle(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (rds_link_is_our_test(link)) {
		rds_link_pass_test(link);
		return rds_channel_rest_after(channel, RDS_CAUSE_IDLE);
	}
	if (rds_channel_tests_routes(channel)) {
		/* The other host may have died during its test. Sending a record reveals that. */
		rds_channel_announce(channel, RDS_UPDATE_ADDRESSES);
		return rds_channel_stay_up(channel);
	}
	if (rds_link_close_if_idle(link))
		return rds_channel_await_close(channel);
	return rds_channel_stay_up(channel);
}

static enum rds_channel_state rds_channel_come_up(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	rds_peer_put_dial_slot(channel->peer);
	channel->moved_at = 0;
	channel->timeouts = 0;
	channel->attempts_owed = link->props.redial ? RDS_REDIAL_ATTEMPTS : 0;
	rds_link_came_up(link);
	/* A transport may offer a link only so that the other end's messages are drained from it.
	 */
	if (link->shared.draining)
		return rds_channel_drain_link(channel);
	channel->several_streams = false;
	return rds_channel_stay_up(channel);
}

/* Drops the link if its route has gone down, or if a better one has been proven. */
static enum rds_channel_state rds_channel_review_route(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);
	int cause = rds_link_review_route(link);

	if (!cause) {
		/* The time that a test needs may have changed. */
		if (channel->state == RDS_CHANNEL_UP && rds_link_is_our_test(link))
			return rds_channel_stay_up(channel);
		return channel->state;
	}
	/* The other end may not know that the route is down, so dial even with nothing to send. */
	if (channel->state == RDS_CHANNEL_UP && !rds_channel_tests_routes(channel)) {
		channel->attempts = 0;
		channel->attempts_owed = max(channel->attempts_owed, RDS_BEST_EFFORT_ATTEMPTS);
	}
	return rds_channel_rest_after(channel, cause);
}

/* There is no link to review, so this only keeps the routes that operators see up to date. */
static enum rds_channel_state rds_channel_refresh_routes(struct rds_channel *channel)
{
	rds_peer_refresh_routes(channel->peer);
	return channel->state;
}

static enum rds_channel_state rds_channel_note_dial_request(struct rds_channel *channel)
{
	channel->attempts_owed = max(channel->attempts_owed, RDS_BEST_EFFORT_ATTEMPTS);
	return channel->state;
}

static enum rds_channel_state rds_channel_dial_on_request(struct rds_channel *channel)
{
	rds_channel_note_dial_request(channel);
	return rds_channel_dial(channel);
}

/* A dial request while the channel is up suggests that the other end has lost the link. Sending
 * anything on the link shows whether it is still alive.
 */
static enum rds_channel_state rds_channel_check_link(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (link->transport->check)
		link->transport->check(link);
	else if (link->extended)
		rds_channel_announce(channel, RDS_UPDATE_ADDRESSES);
	return rds_channel_note_dial_request(channel);
}

static enum rds_channel_state rds_channel_resume(struct rds_channel *channel)
{
	if (rds_link_backlog(rds_channel_link(channel)))
		rds_channel_kick(channel);
	return channel->state;
}

static enum rds_channel_state rds_channel_handle_crowded(struct rds_channel *channel)
{
	rds_channel_spread(channel);
	return channel->state;
}

static enum rds_channel_state rds_channel_handle_drained(struct rds_channel *channel)
{
	rds_channel_move_drained(channel);
	return channel->state;
}

/* Frees an idle peer. If it is still in use, the channel dials or returns to idle. */
static enum rds_channel_state rds_channel_expire(struct rds_channel *channel)
{
	if (rds_peer_forget(channel->peer))
		return RDS_CHANNEL_GONE;
	return rds_channel_dial(channel);
}

static enum rds_channel_state rds_channel_stop(struct rds_channel *channel)
{
	struct rds_link *offer;

	spin_lock_bh(&channel->lock);
	channel->stopping = true;
	spin_unlock_bh(&channel->lock);
	while ((offer = rds_channel_take_offer(channel)))
		rds_link_refuse(offer);
	rds_channel_drop_link(channel, RDS_CAUSE_REMOVED);
	channel->deadline = 0;
	complete(&channel->stopped);
	return RDS_CHANNEL_STOPPED;
}

/* An event that is not listed for a state is ignored there, except that an offer stays pending. */
const rds_channel_action rds_channel_actions[RDS_CHANNEL_NR_STATES][RDS_NR_EVENTS] = {
	[RDS_CHANNEL_IDLE] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_OFFERED]		= rds_channel_accept,
		[RDS_EVENT_ROUTES]		= rds_channel_refresh_routes,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_dial_on_request,
		[RDS_EVENT_WANTED]		= rds_channel_dial,
		[RDS_EVENT_EVICT]		= rds_channel_expire,
		[RDS_EVENT_DEADLINE]		= rds_channel_expire,
	},
	[RDS_CHANNEL_RESTING] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_OFFERED]		= rds_channel_accept,
		[RDS_EVENT_ROUTES]		= rds_channel_refresh_routes,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_dial_on_request,
		[RDS_EVENT_DIAL_SLOT]		= rds_channel_dial,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_dial,
	},
	[RDS_CHANNEL_DIALING] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_FAILED]		= rds_channel_rest,
		[RDS_EVENT_RESET]		= rds_channel_handle_reset,
		[RDS_EVENT_OFFERED]		= rds_channel_accept,
		[RDS_EVENT_PROGRESS]		= rds_channel_advance,
		[RDS_EVENT_ESTABLISHED]		= rds_channel_come_up,
		[RDS_EVENT_ROUTES]		= rds_channel_review_route,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_note_dial_request,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_connect_timeout,
	},
	[RDS_CHANNEL_ACCEPTING] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_FAILED]		= rds_channel_rest,
		[RDS_EVENT_RESET]		= rds_channel_handle_reset,
		[RDS_EVENT_OFFERED]		= rds_channel_replace,
		[RDS_EVENT_ESTABLISHED]		= rds_channel_come_up,
		[RDS_EVENT_ROUTES]		= rds_channel_review_route,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_note_dial_request,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_connect_timeout,
	},
	[RDS_CHANNEL_UP] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_FAILED]		= rds_channel_rest,
		[RDS_EVENT_RESET]		= rds_channel_handle_reset,
		[RDS_EVENT_OFFERED]		= rds_channel_replace,
		[RDS_EVENT_GOODBYE]		= rds_channel_await_close,
		[RDS_EVENT_ROUTES]		= rds_channel_review_route,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_check_link,
		[RDS_EVENT_WANTED]		= rds_channel_resume,
		[RDS_EVENT_CROWDED]		= rds_channel_handle_crowded,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_check_idle,
	},
	[RDS_CHANNEL_DRAINING] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_FAILED]		= rds_channel_rest,
		[RDS_EVENT_RESET]		= rds_channel_handle_reset,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_note_dial_request,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_rest,
	},
	[RDS_CHANNEL_CLOSING] = {
		[RDS_EVENT_STOP]		= rds_channel_stop,
		[RDS_EVENT_FAILED]		= rds_channel_rest,
		[RDS_EVENT_RESET]		= rds_channel_handle_reset,
		[RDS_EVENT_OFFERED]		= rds_channel_accept,
		[RDS_EVENT_ROUTES]		= rds_channel_review_route,
		[RDS_EVENT_DIAL_REQUEST]	= rds_channel_note_dial_request,
		[RDS_EVENT_DRAINED]		= rds_channel_handle_drained,
		[RDS_EVENT_DEADLINE]		= rds_channel_rest,
	},
};
