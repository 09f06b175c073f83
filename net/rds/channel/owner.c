// SPDX-License-Identifier: GPL-2.0
/* A channel's owner: the one work item that makes and closes its links.
 *
 * Everyone else posts events. The owner looks up each in rds_channel_actions[],
 * which is the whole state machine, and an action returns the next state.
 *
 * A channel dials when it has something to send or is asked to, and accepts whenever
 * the other end dials. Any trouble takes one road: close the link, put what it had
 * not got acknowledged in doubt, rest, and dial again if there is a need.
 */
#include "channel/state_trace.h"
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/* How long a peer that never connected outlives its last message. */
#define RDS_FORGET_TIME		HZ
/* Answers to pings, and requests to call back, are worth only so many attempts. */
#define RDS_COURTESY_ATTEMPTS	4U
/* Some ten minutes or more, for a peer that may be waiting without saying so. */
#define RDS_REDIAL_ATTEMPTS	1000
#define RDS_YIELD_TIME		(2 * HZ)
/* For what was sent before a goodbye to be acknowledged. */
#define RDS_GOODBYE_TIME	(5 * HZ)
/* A host that has had no link for so long is not dialled just to learn of its congested ports. */
#define RDS_CONGESTION_TIME	(15 * HZ)
/* The turn comes by an event, so this is only how often a peer sees whether it still needs one. */
#define RDS_TURN_WAIT		(60 * HZ)
/* How often the messages for an address that has moved here look for their sockets. */
#define RDS_MOVED_POLL		(HZ / 10)

/* Not a state: the action has freed the peer. */
#define RDS_CHANNEL_GONE	RDS_CHANNEL_NR_STATES

static struct workqueue_struct *rds_owners;

static void rds_channel_tell_owner(struct rds_channel *channel, unsigned long *events,
				   enum rds_channel_event event)
{
	/* The owner may be running. Its test_and_clear_bit() must show it what led to this. */
	smp_mb__before_atomic();
	set_bit(event, events);
	mod_delayed_work(rds_owners, &channel->owner, 0);
}

/* The caller holds a reference to the peer, or rn->peers_lock. */
void rds_channel_post(struct rds_channel *channel, enum rds_channel_event event)
{
	rds_channel_tell_owner(channel, &channel->events, event);
}

/* A link keeps its own events, so an old link's never reach a new one. */
void rds_link_post(struct rds_link *link, enum rds_channel_event event)
{
	rds_channel_tell_owner(link->channel, &link->events, event);
}

static struct rds_link *rds_channel_link(struct rds_channel *channel)
{
	return rcu_dereference_protected(channel->link, current_work() == &channel->owner.work);
}

static void rds_link_refuse(struct rds_link *offer)
{
	offer->transport->close(offer);
	rds_link_put(offer);
}

/* A link that outlived the offer of the next shows that the other end has several. Each
 * has numbers of its own, so one's must not make another's messages look like duplicates.
 */
static void rds_channel_end_numbering(struct rds_channel *channel, const struct rds_link *link)
{
	channel->several_streams |= link->outlived && READ_ONCE(channel->nr_offers);
	if (channel->several_streams)
		WRITE_ONCE(channel->expected, 0);
}

/* @cause counts if the link has none yet. */
static void rds_channel_drop_link(struct rds_channel *channel, int cause)
{
	struct rds_link *link = rds_channel_link(channel);

	if (!link)
		return;
	rds_link_blame(link, cause);
	WRITE_ONCE(link->failed, true);
	RCU_INIT_POINTER(channel->link, NULL);
	link->transport->close(link);
	if (link->established)
		channel->link_lost = jiffies;
	channel->join_failed = !link->greeted && !READ_ONCE(channel->peer->extended);

	/* The other end may hang up over a refused transfer before our adapter reports it. */
	cause = link->refused ? RDS_CAUSE_BAD_KEY : atomic_read(&link->cause) ?: RDS_CAUSE_FAULT;
	rds_journal_end(link, cause);
	rds_link_judge_route(link, cause);
	rds_channel_end_numbering(channel, link);
	rds_link_rewind(link);
	rds_link_put(link);
}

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
		  channel->attempts < RDS_COURTESY_ATTEMPTS);
	spin_unlock_bh(&channel->lock);
	return needed;
}

static enum rds_channel_state rds_channel_wait(struct rds_channel *channel,
					       enum rds_channel_state state, unsigned long time)
{
	channel->deadline = (jiffies + time) ?: 1;
	return state;
}

/* Channel 0 stands for the peer, which it frees when the time comes. */
static enum rds_channel_state rds_channel_go_idle(struct rds_channel *channel)
{
	struct rds_peer *peer = channel->peer;

	channel->attempts = 0;
	channel->timeouts = 0;
	channel->deadline = 0;
	channel->moved_at = 0;
	if (channel->index)
		return RDS_CHANNEL_IDLE;

	rds_peer_end_turn(peer);
	if (!READ_ONCE(peer->ever_connected))
		return rds_channel_wait(channel, RDS_CHANNEL_IDLE, RDS_FORGET_TIME);
	rds_peer_note_idle(peer);
	return RDS_CHANNEL_IDLE;
}

/* A join fails if the other host has restarted, which only channel 0 can find out. */
static void rds_channel_turn_to_first(struct rds_channel *channel)
{
	struct rds_channel *first = &channel->peer->first;
	enum rds_channel_state state = READ_ONCE(first->state);

	rds_channel_evacuate(channel, false);
	if (state == RDS_CHANNEL_IDLE || state == RDS_CHANNEL_UP)
		rds_channel_post(first, RDS_EVENT_CALLED);
}

static enum rds_channel_state rds_channel_rest_after(struct rds_channel *channel, int cause)
{
	bool was_attempt = channel->state <= RDS_CHANNEL_DIALING;

	rds_channel_drop_link(channel, cause);
	if (was_attempt && rds_channel_is_extra(channel))
		rds_channel_turn_to_first(channel);
	if (!rds_channel_needs_link(channel))
		return rds_channel_go_idle(channel);
	return rds_channel_wait(channel, RDS_CHANNEL_RESTING, rds_channel_rest_time(channel));
}

/* The link knows why it has ended. */
static enum rds_channel_state rds_channel_rest(struct rds_channel *channel)
{
	return rds_channel_rest_after(channel, RDS_CAUSE_UNKNOWN);
}

static enum rds_channel_state rds_channel_obey_reset(struct rds_channel *channel)
{
	return rds_channel_rest_after(channel, READ_ONCE(channel->reset_cause));
}

static enum rds_channel_state rds_channel_give_up(struct rds_channel *channel)
{
	unsigned long more = rds_link_extra_time(rds_channel_link(channel));

	if (more)
		return rds_channel_wait(channel, channel->state, more);
	channel->timeouts++;
	return rds_channel_rest_after(channel, RDS_CAUSE_SILENCE);
}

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

static enum rds_channel_state rds_channel_follow(struct rds_channel *channel)
{
	rds_peer_end_turn(channel->peer);
	rds_channel_clear_maps(channel);
	channel->attempts_owed = 0;
	if (rds_channel_follow_move(channel))
		return rds_channel_wait(channel, RDS_CHANNEL_RESTING, RDS_MOVED_POLL);
	return rds_channel_go_idle(channel);
}

/* A base link on channel 0 means that the other host has changed its modules, or only that a
 * setting has changed. If messages are in doubt, one join finds out which.
 */
static bool rds_channel_is_orphaned(const struct rds_channel *channel)
{
	const struct rds_peer *peer = channel->peer;

	return rds_channel_is_extra(channel) && !READ_ONCE(peer->extended) &&
	       (channel->join_failed || list_empty(&channel->in_doubt) ||
		READ_ONCE(peer->stock.generation));
}

static enum rds_channel_state rds_channel_abandon(struct rds_channel *channel)
{
	/* Stock 7.3 may be holding that stream, and then takes no other until its link ends. */
	if (channel->join_failed && channel->peer->id.transport == RDS_TRANS_TCP)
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
		return rds_channel_follow(channel);
	channel->moved_at = 0;
	if (rds_channel_is_orphaned(channel))
		return rds_channel_abandon(channel);
	if (!channel->index && !rds_peer_take_turn(peer))
		return rds_channel_wait(channel, RDS_CHANNEL_RESTING, RDS_TURN_WAIT);

	rds_channel_count_attempt(channel);
	link = rds_channel_create_link(channel);
	if (IS_ERR(link))
		return rds_channel_rest(channel);
	return rds_channel_connect(channel, link, link->transport->dial, RDS_CHANNEL_DIALING);
}

static enum rds_channel_state rds_channel_advance(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);
	int err = link->transport->advance(link);

	return err ? rds_channel_rest_after(channel, rds_cause_of(err)) : channel->state;
}

/* On TCP, only joins are dialled by both ends. A request on another route is no rival: it has
 * got through, which ours may never do.
 */
static bool rds_link_crosses(const struct rds_link *ours, const struct rds_link *offer)
{
	return rds_route_id_equal(&ours->route, &offer->route) &&
	       (offer->joins || offer->route.transport == RDS_TRANS_IB);
}

/* Unless it crosses ours, a request means that the other end has lost the link. When two cross,
 * that of the lower address wins. A base peer knows no such rule: it is going to refuse ours, so
 * we take its.
 */
static enum rds_channel_state rds_channel_accept(struct rds_channel *channel)
{
	struct rds_link *offer = rds_channel_take_offer(channel);
	struct rds_peer *peer = channel->peer;
	bool refused = offer->route.transport != peer->id.transport &&
		       !READ_ONCE(peer->rn->fallback);

	if (channel->state == RDS_CHANNEL_DIALING &&
	    rds_link_crosses(rds_channel_link(channel), offer)) {
		if (offer->route.transport == RDS_TRANS_IB)
			rds_count(peer->rn, ib_connect_raced);
		refused |= offer->extended && rds_peer_id_is_lower(&peer->id);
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

static enum rds_channel_state rds_channel_yield(struct rds_channel *channel)
{
	rds_link_blame(rds_channel_link(channel), RDS_CAUSE_REPLACED);
	WRITE_ONCE(rds_channel_link(channel)->yielding, true);
	rds_channel_kick(channel);
	return rds_channel_wait(channel, RDS_CHANNEL_YIELDING, RDS_YIELD_TIME);
}

/* A base peer's next TCP stream need not mean that this one is dead: it may have several.
 * Moving on before all is confirmed would then repeat our messages on another, and strand
 * its own on this one.
 */
static enum rds_channel_state rds_channel_replace(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (link->transport->yields && !link->joins)
		return rds_channel_yield(channel);
	return rds_channel_accept(channel);
}

/* Stock knows no goodbye, and would dial again at once, so its links have no deadline. */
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

static enum rds_channel_state rds_channel_check_idle(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (rds_link_is_our_test(link)) {
		rds_link_pass_test(link);
		return rds_channel_rest_after(channel, RDS_CAUSE_IDLE);
	}
	if (!rds_channel_tests_routes(channel) && rds_link_close_if_idle(link))
		return rds_channel_await_close(channel);
	/* The other end's test may outlast its host. A record finds that out. */
	if (rds_channel_tests_routes(channel))
		rds_channel_announce(channel, RDS_UPDATE_ADDRESSES);
	return rds_channel_stay_up(channel);
}

/* A transport may offer a link that is only to be emptied. */
static enum rds_channel_state rds_channel_come_up(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	rds_peer_end_turn(channel->peer);
	channel->moved_at = 0;
	channel->timeouts = 0;
	channel->attempts_owed = link->redial ? RDS_REDIAL_ATTEMPTS : 0;
	rds_link_came_up(link);
	if (link->yielding)
		return rds_channel_yield(channel);
	channel->several_streams = false;
	return rds_channel_stay_up(channel);
}

/* The other end may not know that the port is down, so it is dialled even with nothing to send. */
static enum rds_channel_state rds_channel_review_route(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);
	int cause = rds_link_review_route(link);

	if (!cause) {
		if (channel->state == RDS_CHANNEL_UP && rds_link_is_our_test(link))
			return rds_channel_stay_up(channel);
		return channel->state;
	}
	if (channel->state == RDS_CHANNEL_UP && !rds_channel_tests_routes(channel)) {
		channel->attempts = 0;
		channel->attempts_owed = max(channel->attempts_owed, RDS_COURTESY_ATTEMPTS);
	}
	return rds_channel_rest_after(channel, cause);
}

/* With no link to review, this is for operators to see. */
static enum rds_channel_state rds_channel_refresh_routes(struct rds_channel *channel)
{
	rds_peer_refresh_routes(channel->peer);
	return channel->state;
}

static enum rds_channel_state rds_channel_note_call(struct rds_channel *channel)
{
	channel->attempts_owed = max(channel->attempts_owed, RDS_COURTESY_ATTEMPTS);
	return channel->state;
}

static enum rds_channel_state rds_channel_return_call(struct rds_channel *channel)
{
	rds_channel_note_call(channel);
	return rds_channel_dial(channel);
}

/* Sending anything finds out whether the link is still alive. */
static enum rds_channel_state rds_channel_doubt_link(struct rds_channel *channel)
{
	struct rds_link *link = rds_channel_link(channel);

	if (link->transport->doubt)
		link->transport->doubt(link);
	else if (link->extended)
		rds_channel_announce(channel, RDS_UPDATE_ADDRESSES);
	return rds_channel_note_call(channel);
}

static enum rds_channel_state rds_channel_resume(struct rds_channel *channel)
{
	if (rds_link_backlog(rds_channel_link(channel)))
		rds_channel_kick(channel);
	return channel->state;
}

static enum rds_channel_state rds_channel_relieve(struct rds_channel *channel)
{
	rds_channel_spread(channel);
	return channel->state;
}

static enum rds_channel_state rds_channel_hand_over(struct rds_channel *channel)
{
	rds_channel_move_drained(channel);
	return channel->state;
}

static enum rds_channel_state rds_channel_expire(struct rds_channel *channel)
{
	return rds_peer_forget(channel->peer) ? RDS_CHANNEL_GONE : rds_channel_dial(channel);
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

typedef enum rds_channel_state (*rds_channel_action)(struct rds_channel *channel);

/* An event that is not listed for a state means nothing there. */
static const rds_channel_action rds_channel_actions[RDS_CHANNEL_NR_STATES][RDS_NR_EVENTS] = {
	[RDS_CHANNEL_IDLE] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_OFFERED]	= rds_channel_accept,
		[RDS_EVENT_ROUTES]	= rds_channel_refresh_routes,
		[RDS_EVENT_CALLED]	= rds_channel_return_call,
		[RDS_EVENT_WANTED]	= rds_channel_dial,
		[RDS_EVENT_EVICT]	= rds_channel_expire,
		[RDS_EVENT_DEADLINE]	= rds_channel_expire,
	},
	[RDS_CHANNEL_RESTING] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_OFFERED]	= rds_channel_accept,
		[RDS_EVENT_ROUTES]	= rds_channel_refresh_routes,
		[RDS_EVENT_CALLED]	= rds_channel_return_call,
		[RDS_EVENT_TURN]	= rds_channel_dial,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_dial,
	},
	[RDS_CHANNEL_DIALING] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_FAILED]	= rds_channel_rest,
		[RDS_EVENT_RESET]	= rds_channel_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_channel_accept,
		[RDS_EVENT_PROGRESS]	= rds_channel_advance,
		[RDS_EVENT_ESTABLISHED]	= rds_channel_come_up,
		[RDS_EVENT_ROUTES]	= rds_channel_review_route,
		[RDS_EVENT_CALLED]	= rds_channel_note_call,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_give_up,
	},
	[RDS_CHANNEL_ACCEPTING] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_FAILED]	= rds_channel_rest,
		[RDS_EVENT_RESET]	= rds_channel_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_channel_replace,
		[RDS_EVENT_ESTABLISHED]	= rds_channel_come_up,
		[RDS_EVENT_ROUTES]	= rds_channel_review_route,
		[RDS_EVENT_CALLED]	= rds_channel_note_call,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_give_up,
	},
	[RDS_CHANNEL_UP] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_FAILED]	= rds_channel_rest,
		[RDS_EVENT_RESET]	= rds_channel_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_channel_replace,
		[RDS_EVENT_GOODBYE]	= rds_channel_await_close,
		[RDS_EVENT_ROUTES]	= rds_channel_review_route,
		[RDS_EVENT_CALLED]	= rds_channel_doubt_link,
		[RDS_EVENT_WANTED]	= rds_channel_resume,
		[RDS_EVENT_CROWDED]	= rds_channel_relieve,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_check_idle,
	},
	[RDS_CHANNEL_YIELDING] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_FAILED]	= rds_channel_rest,
		[RDS_EVENT_RESET]	= rds_channel_obey_reset,
		[RDS_EVENT_CALLED]	= rds_channel_note_call,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_rest,
	},
	[RDS_CHANNEL_CLOSING] = {
		[RDS_EVENT_STOP]	= rds_channel_stop,
		[RDS_EVENT_FAILED]	= rds_channel_rest,
		[RDS_EVENT_RESET]	= rds_channel_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_channel_accept,
		[RDS_EVENT_ROUTES]	= rds_channel_review_route,
		[RDS_EVENT_CALLED]	= rds_channel_note_call,
		[RDS_EVENT_DRAINED]	= rds_channel_hand_over,
		[RDS_EVENT_DEADLINE]	= rds_channel_rest,
	},
};

/* An offer stays pending until a state comes that can deal with it. */
static bool rds_channel_take(struct rds_channel *channel, enum rds_channel_event event)
{
	struct rds_link *link = rds_channel_link(channel);
	bool posted = test_and_clear_bit(event, &channel->events) ||
		      (link && test_and_clear_bit(event, &link->events));

	if (event == RDS_EVENT_OFFERED)
		return READ_ONCE(channel->nr_offers) && rds_channel_actions[channel->state][event];
	return posted;
}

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
		enum rds_channel_state next = action ? action(channel) : channel->state;

		if (next == RDS_CHANNEL_GONE)
			return;
		if (next != channel->state)
			trace_rds_peer_state(channel, event, next);
		WRITE_ONCE(channel->state, next);
		rds_journal_state(channel);
	}
	if (channel->deadline)
		queue_delayed_work(rds_owners, &channel->owner,
				   max_t(long, channel->deadline - jiffies, 0));
}

static void rds_channel_own_first(struct work_struct *work)
{
	rds_channel_run(container_of(work, struct rds_channel, owner.work));
}

/* While any other owner runs, it keeps that of channel 0 from freeing the peer. Whoever stops the
 * peer waits for it, so its reference is never the last.
 */
static void rds_channel_own_other(struct work_struct *work)
{
	struct rds_channel *channel = container_of(work, struct rds_channel, owner.work);

	if (refcount_inc_not_zero(&channel->peer->refs)) {
		rds_channel_run(channel);
		refcount_dec(&channel->peer->refs);
	}
}

/* @channel is zeroed. */
void rds_channel_init(struct rds_channel *channel, struct rds_peer *peer, unsigned int index)
{
	channel->peer = peer;
	channel->index = index;
	channel->state = RDS_CHANNEL_IDLE;
	channel->journal.state_at = get_jiffies_64();
	channel->restarts = READ_ONCE(peer->restarts);
	/* The base protocol cannot say that we restarted. Numbering from the
	 * clock puts us above whatever the other end remembers of us.
	 */
	channel->next_seq = ktime_get_real_ns() ?: 1;
	init_completion(&channel->stopped);
	/* Channel 0's owner waits for the others, so lockdep must see two classes. */
	if (index)
		INIT_DELAYED_WORK(&channel->owner, rds_channel_own_other);
	else
		INIT_DELAYED_WORK(&channel->owner, rds_channel_own_first);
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

/* The peer is going. The channel has no link, and no message that a socket waits for. */
void rds_channel_destroy(struct rds_channel *channel)
{
	rds_sock_settle(&channel->in_doubt);
	rds_sock_settle(&channel->own.held);
	rds_sock_settle(&channel->own.queue);
	rds_channel_drop_replies(channel);
	kfree(channel->maps[RDS_MAP_CONGESTED].words);
	kfree(channel->maps[RDS_MAP_FULL].words);
}

int rds_channel_owners_init(void)
{
	rds_owners = alloc_workqueue("rds", WQ_UNBOUND, 0);
	return rds_owners ? 0 : -ENOMEM;
}

void rds_channel_owners_exit(void)
{
	destroy_workqueue(rds_owners);
}
