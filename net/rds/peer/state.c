// SPDX-License-Identifier: GPL-2.0
/* A peer's owner: the one work item that makes and closes its links.
 *
 * Everyone else posts events. The owner looks up each in rds_peer_actions[],
 * which is the whole state machine, and an action returns the next state.
 *
 * A peer dials when it has something to send or is asked to, and accepts whenever
 * the other end dials. Any trouble takes one road: close the link, put what it had
 * not got acknowledged back in the queue, rest, and dial again if there is a need.
 */
#include <linux/random.h>

#include "counters.h"
#include "peer/congestion.h"
#include "peer/peer.h"
#include "peer/state_trace.h"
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
/* An attempt can fail at once. A turn that others wait for lasts this long all the same. */
#define RDS_TURN_TIME		HZ
/* The turn comes by an event, so this is only how often a peer sees whether it still needs one. */
#define RDS_TURN_WAIT		(60 * HZ)
/* How often the messages for an address that has moved here look for their sockets. */
#define RDS_MOVED_POLL		(HZ / 10)

/* Not a state: the action has freed the peer. */
#define RDS_PEER_GONE		RDS_PEER_NR_STATES

static struct workqueue_struct *rds_owners;

static void rds_peer_tell_owner(struct rds_peer *peer, unsigned long *events,
				enum rds_peer_event event)
{
	/* The owner may be running. Its test_and_clear_bit() must show it what led to this. */
	smp_mb__before_atomic();
	set_bit(event, events);
	mod_delayed_work(rds_owners, &peer->owner, 0);
}

/* The caller holds a reference, or rn->peers_lock. */
void rds_peer_post(struct rds_peer *peer, enum rds_peer_event event)
{
	rds_peer_tell_owner(peer, &peer->events, event);
}

/* A link keeps its own events, so an old link's never reach a new one. */
void rds_link_post(struct rds_link *link, enum rds_peer_event event)
{
	rds_peer_tell_owner(link->peer, &link->events, event);
}

static struct rds_link *rds_peer_link(struct rds_peer *peer)
{
	return rcu_dereference_protected(peer->link,
					 current_work() == &peer->owner.work);
}

static void rds_peer_refuse(struct rds_peer *peer, struct rds_link *offer)
{
	peer->transport->close(offer);
	rds_link_put(offer);
}

/* A link that outlived the offer of the next shows that the other end has several. Each
 * has numbers of its own, so one's must not make another's messages look like duplicates.
 */
static void rds_peer_end_numbering(struct rds_peer *peer, const struct rds_link *link)
{
	peer->several_streams |= link->outlived && READ_ONCE(peer->nr_offers);
	if (peer->several_streams)
		WRITE_ONCE(peer->expected, 0);
}

/* @cause counts if the link has none yet. */
static void rds_peer_drop_link(struct rds_peer *peer, int cause)
{
	struct rds_link *link = rds_peer_link(peer);

	if (!link)
		return;
	rds_link_blame(link, cause);
	WRITE_ONCE(link->failed, true);
	RCU_INIT_POINTER(peer->link, NULL);
	peer->transport->close(link);
	if (link->established)
		peer->link_lost = jiffies;
	rds_journal_end(link);
	rds_peer_end_numbering(peer, link);
	rds_peer_rewind(peer, link);
	rds_link_put(link);
}

/* A congested port counts: only a link can bring the news that it has cleared. */
static bool rds_peer_needs_link(struct rds_peer *peer)
{
	bool needed;

	spin_lock(&peer->lock);
	if (peer->progressed)
		peer->attempts = 0;
	peer->progressed = false;
	needed = peer->nr_messages || peer->remote_congested || peer->attempts_owed ||
		 READ_ONCE(peer->watch.wants_link) ||
		 ((peer->nr_pongs || peer->nr_unowned) &&
		  peer->attempts < RDS_COURTESY_ATTEMPTS);
	spin_unlock(&peer->lock);
	return needed;
}

static enum rds_peer_state rds_peer_wait(struct rds_peer *peer,
					 enum rds_peer_state state,
					 unsigned long time)
{
	peer->deadline = (jiffies + time) ?: 1;
	return state;
}

static enum rds_peer_state rds_peer_go_idle(struct rds_peer *peer)
{
	peer->attempts = 0;
	peer->timeouts = 0;
	peer->deadline = 0;
	peer->moved_at = 0;
	rds_peer_end_turn(peer);
	if (!peer->ever_connected)
		return rds_peer_wait(peer, RDS_PEER_IDLE, RDS_FORGET_TIME);
	rds_peer_note_idle(peer);
	return RDS_PEER_IDLE;
}

/* None at first; then random, under a ceiling that doubles, so that two ends
 * which keep crossing fall out of step. The attempt's own time counts towards it.
 */
static unsigned long rds_peer_rest_time(struct rds_peer *peer)
{
	u64 ceiling = READ_ONCE(rds_settings.reconnect_min_delay_ms);
	unsigned long pause;

	if (!peer->attempts)
		return 0;
	ceiling = min_t(u64, ceiling << min(peer->attempts, 31U),
			READ_ONCE(rds_settings.reconnect_max_delay_ms));
	pause = msecs_to_jiffies(get_random_u32_below(ceiling) + 1);
	if (rds_peer_turn_is_wanted(peer))
		pause = max_t(unsigned long, pause, RDS_TURN_TIME);
	return pause - min(pause, jiffies - peer->attempted);
}

static enum rds_peer_state rds_peer_rest_after(struct rds_peer *peer, int cause)
{
	rds_peer_drop_link(peer, cause);
	if (!rds_peer_needs_link(peer))
		return rds_peer_go_idle(peer);
	return rds_peer_wait(peer, RDS_PEER_RESTING, rds_peer_rest_time(peer));
}

/* The link knows why it has ended. */
static enum rds_peer_state rds_peer_rest(struct rds_peer *peer)
{
	return rds_peer_rest_after(peer, RDS_CAUSE_UNKNOWN);
}

static enum rds_peer_state rds_peer_obey_reset(struct rds_peer *peer)
{
	return rds_peer_rest_after(peer, READ_ONCE(peer->reset_cause));
}

static enum rds_peer_state rds_peer_give_up(struct rds_peer *peer)
{
	peer->timeouts++;
	return rds_peer_rest_after(peer, RDS_CAUSE_SILENCE);
}

/* The spread keeps the peers that lost a host together from all dialling it in step. */
static unsigned long rds_peer_connect_time(struct rds_peer *peer, enum rds_peer_state state)
{
	if (peer->timeouts % RDS_SLOW_CONNECT_EVERY == RDS_SLOW_CONNECT_AFTER)
		return RDS_SLOW_CONNECT_TIME;
	if (state == RDS_PEER_ACCEPTING && !READ_ONCE(peer->nr_messages))
		return RDS_ANSWER_TIME;
	return RDS_CONNECT_TIME + get_random_u32_below(RDS_CONNECT_SPREAD);
}

static enum rds_peer_state rds_peer_connect(struct rds_peer *peer,
					    struct rds_link *link,
					    int (*start)(struct rds_link *link),
					    enum rds_peer_state state)
{
	int err;

	peer->attempts++;
	peer->attempted = jiffies;
	if (peer->attempts_owed)
		peer->attempts_owed--;
	rcu_assign_pointer(peer->link, link);
	err = link ? start(link) : -ENOMEM;
	if (err)
		return rds_peer_rest_after(peer, rds_cause_of(err));
	return rds_peer_wait(peer, state, rds_peer_connect_time(peer, state));
}

static enum rds_peer_state rds_peer_follow(struct rds_peer *peer)
{
	rds_peer_end_turn(peer);
	rds_peer_clear_map(peer);
	peer->attempts_owed = 0;
	if (rds_peer_follow_move(peer))
		return rds_peer_wait(peer, RDS_PEER_RESTING, RDS_MOVED_POLL);
	return rds_peer_go_idle(peer);
}

static enum rds_peer_state rds_peer_dial(struct rds_peer *peer)
{
	struct rds_link *link;

	if (peer->remote_congested && time_is_before_jiffies(peer->link_lost + RDS_CONGESTION_TIME))
		rds_peer_clear_map(peer);
	if (!rds_peer_needs_link(peer))
		return rds_peer_go_idle(peer);
	if (rds_peer_has_moved_here(peer))
		return rds_peer_follow(peer);
	peer->moved_at = 0;
	if (!rds_peer_take_turn(peer))
		return rds_peer_wait(peer, RDS_PEER_RESTING, RDS_TURN_WAIT);

	link = peer->transport->create();
	if (link) {
		link->extended = READ_ONCE(rds_settings.extensions);
		rds_link_attach(link, peer);
	}
	return rds_peer_connect(peer, link, peer->transport->dial,
				RDS_PEER_DIALING);
}

static enum rds_peer_state rds_peer_advance(struct rds_peer *peer)
{
	int err = peer->transport->advance(rds_peer_link(peer));

	return err ? rds_peer_rest_after(peer, rds_cause_of(err)) : peer->state;
}

/* When two requests cross, that of the lower address wins. A base peer knows no
 * such rule: it is going to refuse ours, so we take its.
 */
static bool rds_peer_outranks(struct rds_peer *peer, const struct rds_link *offer)
{
	return offer->extended && rds_peer_id_is_lower(&peer->id);
}

/* Unless it crosses ours, a request means that the other end has lost the link. */
static enum rds_peer_state rds_peer_accept(struct rds_peer *peer)
{
	struct rds_link *offer = rds_peer_take_offer(peer);

	if (peer->state == RDS_PEER_DIALING && peer->id.transport == RDS_TRANS_IB) {
		rds_count(peer->rn, ib_connect_raced);
		if (rds_peer_outranks(peer, offer)) {
			rds_peer_refuse(peer, offer);
			return peer->state;
		}
	}
	rds_peer_drop_link(peer, RDS_CAUSE_REPLACED);
	return rds_peer_connect(peer, offer, peer->transport->accept,
				RDS_PEER_ACCEPTING);
}

static enum rds_peer_state rds_peer_yield(struct rds_peer *peer)
{
	rds_link_blame(rds_peer_link(peer), RDS_CAUSE_REPLACED);
	WRITE_ONCE(rds_peer_link(peer)->yielding, true);
	rds_peer_kick(peer);
	return rds_peer_wait(peer, RDS_PEER_YIELDING, RDS_YIELD_TIME);
}

/* A base peer's next TCP stream need not mean that this one is dead: it may have several.
 * Moving on before all is confirmed would then repeat our messages on another, and strand
 * its own on this one.
 */
static enum rds_peer_state rds_peer_replace(struct rds_peer *peer)
{
	return peer->transport->yields ? rds_peer_yield(peer) : rds_peer_accept(peer);
}

static enum rds_peer_state rds_peer_stay_up(struct rds_peer *peer)
{
	peer->deadline = 0;
	if (!rds_link_can_say_goodbye(rds_peer_link(peer)))
		return RDS_PEER_UP;
	return rds_peer_wait(peer, RDS_PEER_UP,
			     msecs_to_jiffies(READ_ONCE(rds_settings.link_idle_ms)));
}

static enum rds_peer_state rds_peer_await_close(struct rds_peer *peer)
{
	return rds_peer_wait(peer, RDS_PEER_CLOSING, RDS_GOODBYE_TIME);
}

static enum rds_peer_state rds_peer_check_idle(struct rds_peer *peer)
{
	if (rds_link_close_if_idle(rds_peer_link(peer)))
		return rds_peer_await_close(peer);
	return rds_peer_stay_up(peer);
}

/* A transport may offer a link that is only to be emptied. */
static enum rds_peer_state rds_peer_come_up(struct rds_peer *peer)
{
	struct rds_link *link = rds_peer_link(peer);

	rds_peer_end_turn(peer);
	peer->moved_at = 0;
	peer->timeouts = 0;
	peer->attempts_owed = link->redial ? RDS_REDIAL_ATTEMPTS : 0;
	if (link->yielding)
		return rds_peer_yield(peer);
	peer->several_streams = false;
	return rds_peer_stay_up(peer);
}

static enum rds_peer_state rds_peer_note_call(struct rds_peer *peer)
{
	peer->attempts_owed = max(peer->attempts_owed, RDS_COURTESY_ATTEMPTS);
	return peer->state;
}

static enum rds_peer_state rds_peer_return_call(struct rds_peer *peer)
{
	rds_peer_note_call(peer);
	return rds_peer_dial(peer);
}

static enum rds_peer_state rds_peer_doubt_link(struct rds_peer *peer)
{
	if (peer->transport->doubt)
		peer->transport->doubt(rds_peer_link(peer));
	return rds_peer_note_call(peer);
}

static enum rds_peer_state rds_peer_expire(struct rds_peer *peer)
{
	return rds_peer_forget(peer) ? RDS_PEER_GONE : rds_peer_dial(peer);
}

static enum rds_peer_state rds_peer_stop(struct rds_peer *peer)
{
	struct rds_link *offer;

	while ((offer = rds_peer_take_offer(peer)))
		rds_peer_refuse(peer, offer);
	rds_peer_drop_link(peer, RDS_CAUSE_REMOVED);
	peer->deadline = 0;
	complete(&peer->stopped);
	return RDS_PEER_STOPPED;
}

typedef enum rds_peer_state (*rds_peer_action)(struct rds_peer *peer);

/* An event that is not listed for a state means nothing there. */
static const rds_peer_action rds_peer_actions[RDS_PEER_NR_STATES][RDS_NR_EVENTS] = {
	[RDS_PEER_IDLE] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_OFFERED]	= rds_peer_accept,
		[RDS_EVENT_CALLED]	= rds_peer_return_call,
		[RDS_EVENT_WANTED]	= rds_peer_dial,
		[RDS_EVENT_EVICT]	= rds_peer_expire,
		[RDS_EVENT_DEADLINE]	= rds_peer_expire,
	},
	[RDS_PEER_RESTING] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_OFFERED]	= rds_peer_accept,
		[RDS_EVENT_CALLED]	= rds_peer_return_call,
		[RDS_EVENT_TURN]	= rds_peer_dial,
		[RDS_EVENT_DEADLINE]	= rds_peer_dial,
	},
	[RDS_PEER_DIALING] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_FAILED]	= rds_peer_rest,
		[RDS_EVENT_RESET]	= rds_peer_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_peer_accept,
		[RDS_EVENT_PROGRESS]	= rds_peer_advance,
		[RDS_EVENT_ESTABLISHED]	= rds_peer_come_up,
		[RDS_EVENT_CALLED]	= rds_peer_note_call,
		[RDS_EVENT_DEADLINE]	= rds_peer_give_up,
	},
	[RDS_PEER_ACCEPTING] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_FAILED]	= rds_peer_rest,
		[RDS_EVENT_RESET]	= rds_peer_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_peer_replace,
		[RDS_EVENT_ESTABLISHED]	= rds_peer_come_up,
		[RDS_EVENT_CALLED]	= rds_peer_note_call,
		[RDS_EVENT_DEADLINE]	= rds_peer_give_up,
	},
	[RDS_PEER_UP] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_FAILED]	= rds_peer_rest,
		[RDS_EVENT_RESET]	= rds_peer_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_peer_replace,
		[RDS_EVENT_GOODBYE]	= rds_peer_await_close,
		[RDS_EVENT_CALLED]	= rds_peer_doubt_link,
		[RDS_EVENT_DEADLINE]	= rds_peer_check_idle,
	},
	[RDS_PEER_YIELDING] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_FAILED]	= rds_peer_rest,
		[RDS_EVENT_RESET]	= rds_peer_obey_reset,
		[RDS_EVENT_CALLED]	= rds_peer_note_call,
		[RDS_EVENT_DEADLINE]	= rds_peer_rest,
	},
	[RDS_PEER_CLOSING] = {
		[RDS_EVENT_STOP]	= rds_peer_stop,
		[RDS_EVENT_FAILED]	= rds_peer_rest,
		[RDS_EVENT_RESET]	= rds_peer_obey_reset,
		[RDS_EVENT_OFFERED]	= rds_peer_accept,
		[RDS_EVENT_CALLED]	= rds_peer_note_call,
		[RDS_EVENT_DEADLINE]	= rds_peer_rest,
	},
};

/* An offer stays pending until a state comes that can deal with it. */
static bool rds_peer_take(struct rds_peer *peer, enum rds_peer_event event)
{
	struct rds_link *link = rds_peer_link(peer);
	bool posted = test_and_clear_bit(event, &peer->events) ||
		      (link && test_and_clear_bit(event, &link->events));

	if (event == RDS_EVENT_OFFERED)
		return READ_ONCE(peer->nr_offers) && rds_peer_actions[peer->state][event];
	return posted;
}

static bool rds_peer_take_event(struct rds_peer *peer, enum rds_peer_event *event)
{
	for (*event = 0; *event < RDS_EVENT_DEADLINE; (*event)++)
		if (rds_peer_take(peer, *event))
			return true;
	return peer->deadline && time_after_eq(jiffies, peer->deadline);
}

static void rds_peer_own(struct work_struct *work)
{
	struct rds_peer *peer = container_of(work, struct rds_peer, owner.work);
	enum rds_peer_event event;

	while (rds_peer_take_event(peer, &event)) {
		rds_peer_action action = rds_peer_actions[peer->state][event];
		enum rds_peer_state next = action ? action(peer) : peer->state;

		if (next == RDS_PEER_GONE)
			return;
		if (next != peer->state)
			trace_rds_peer_state(&peer->id, peer->state, event, next);
		WRITE_ONCE(peer->state, next);
		rds_journal_state(peer);
	}
	if (peer->deadline)
		queue_delayed_work(rds_owners, &peer->owner,
				   max_t(long, peer->deadline - jiffies, 0));
}

void rds_peer_init_owner(struct rds_peer *peer)
{
	peer->state = RDS_PEER_IDLE;
	init_completion(&peer->stopped);
	INIT_DELAYED_WORK(&peer->owner, rds_peer_own);
}

/* After RDS_EVENT_STOP. Flushing the owner would not do: any other event takes it off its
 * queue and puts it back, behind the flush.
 */
void rds_peer_await_stop(struct rds_peer *peer)
{
	wait_for_completion(&peer->stopped);
	cancel_delayed_work_sync(&peer->owner);
}

int rds_peer_owners_init(void)
{
	rds_owners = alloc_workqueue("rds", WQ_UNBOUND, 0);
	return rds_owners ? 0 : -ENOMEM;
}

void rds_peer_owners_exit(void)
{
	destroy_workqueue(rds_owners);
}
