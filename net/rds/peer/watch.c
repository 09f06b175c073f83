// SPDX-License-Identifier: GPL-2.0
/* A watched peer is up while it is heard from. For each watcher it is down once its silence has
 * outlasted that watcher's patience. So a reconnect is no event, and a link's own time-outs set no
 * limit.
 *
 * One work item in each namespace makes the rounds, as often as its least patient watcher needs.
 * It gives a quiet peer a reason to speak: a heartbeat, which is an empty message that any RDS
 * acknowledges and discards. A peer that nobody watches costs its receiver one store.
 */
#include "peer/peer.h"
#include "settings.h"

/* Silence is counted in rounds, so that a pause of this host is not held against a peer. */
#define RDS_WATCH_MAX_ROUND_MS	250U
#define RDS_WATCH_MAX_QUIET_MS	500U
/* After so much silence a peer may go idle, or it could never make room for another. */
#define RDS_WATCH_REDIAL_MS	((unsigned int)RDS_MAX_PEER_DOWN_MS)

enum rds_verdict { RDS_VERDICT_NONE, RDS_VERDICT_UP, RDS_VERDICT_DOWN };

/* A peer may have been quiet for long before an impatient watcher came, with nobody asking. */
static enum rds_verdict rds_verdict_on(const struct rds_liveness *liveness, unsigned int patience)
{
	if (liveness->silence_ms >= patience && liveness->unanswered_ms >= patience / 2)
		return RDS_VERDICT_DOWN;
	return liveness->ever_heard ? RDS_VERDICT_UP : RDS_VERDICT_NONE;
}

static bool rds_watcher_covers(const struct rds_watcher *watcher, const struct rds_peer *peer)
{
	const struct rds_peer_id *lane = &watcher->lane;

	return rds_addr_equal(&lane->local, &peer->id.local) && lane->tos == peer->id.tos &&
	       lane->transport == peer->id.transport;
}

static void rds_watcher_tell(struct rds_watcher *watcher, const struct rds_peer *peer,
			     bool restarted)
{
	const struct rds_liveness *liveness = &peer->watch.liveness;
	enum rds_verdict verdict = rds_verdict_on(liveness, watcher->patience);
	struct rds_cmsg_peer_event event = {
		.addr = peer->id.remote.ip,
		.scope_id = peer->id.remote.scope,
		.tos = peer->id.tos,
		.state = verdict == RDS_VERDICT_UP ? RDS_PEER_STATE_UP : RDS_PEER_STATE_DOWN,
		.flags = (restarted ? RDS_PEER_RESTARTED : 0) |
			 (liveness->extended ? RDS_PEER_EXTENDED : 0),
	};

	if (verdict != RDS_VERDICT_NONE)
		watcher->changed(watcher, &event);
}

static void rds_watcher_judge(struct rds_watcher *watcher, struct rds_peer *peer,
			      const struct rds_liveness *before, bool restarted)
{
	struct rds_watch *watch = &peer->watch;
	enum rds_verdict verdict = rds_verdict_on(&watch->liveness, watcher->patience);

	if (verdict == RDS_VERDICT_DOWN)
		watch->any_down = true;
	else
		watch->next_patience = min(watch->next_patience, watcher->patience);
	if (restarted || watch->liveness.extended != before->extended ||
	    verdict != rds_verdict_on(before, watcher->patience))
		rds_watcher_tell(watcher, peer, restarted);
}

/* Tells each watcher for which the peer's liveness differs from what it was @before. */
static void rds_watch_judge(struct rds_peer *peer, const struct rds_liveness *before,
			    bool restarted)
{
	struct rds_watcher *watcher;

	lockdep_assert_held(&peer->rn->peers_lock);
	peer->watch.any_down = false;
	peer->watch.next_patience = UINT_MAX;
	list_for_each_entry(watcher, &peer->watch.own_watchers, node)
		rds_watcher_judge(watcher, peer, before, restarted);
	list_for_each_entry(watcher, &peer->rn->watchers, node)
		if (rds_watcher_covers(watcher, peer))
			rds_watcher_judge(watcher, peer, before, restarted);
}

/* These two visit the watchers only if that may be news to one of them. */
static void rds_watch_note_life(struct rds_peer *peer, bool restarted)
{
	struct rds_watch *watch = &peer->watch;
	struct rds_liveness before = watch->liveness;

	watch->asked = false;
	watch->liveness = (struct rds_liveness) {
		.ever_heard = true,
		.extended = READ_ONCE(peer->extended),
	};
	if (restarted || watch->any_down || !watch->next_patience || !before.ever_heard ||
	    before.extended != watch->liveness.extended)
		rds_watch_judge(peer, &before, restarted);
}

static void rds_watch_note_silence(struct rds_peer *peer, unsigned int elapsed_ms)
{
	struct rds_watch *watch = &peer->watch;
	struct rds_liveness before = watch->liveness;

	watch->liveness.silence_ms += elapsed_ms;
	if (watch->asked)
		watch->liveness.unanswered_ms += elapsed_ms;
	if (rds_verdict_on(&watch->liveness, watch->next_patience) == RDS_VERDICT_DOWN)
		rds_watch_judge(peer, &before, false);
}

/* By the receiver, so that the news of a restart comes before what the peer sends next. */
void rds_watch_new_link(struct rds_peer *peer, bool restarted)
{
	if (!READ_ONCE(peer->watch.watchers))
		return;
	mutex_lock(&peer->rn->peers_lock);
	rds_watch_note_life(peer, restarted);
	/* The other end may have forgotten what it was asked. */
	peer->watch.stale_ports = U64_MAX;
	rds_port_watch_ask(peer);
	mutex_unlock(&peer->rn->peers_lock);
}

/* Sends @msg from this kernel to the other, and not to any socket. */
void rds_watch_send(struct rds_peer *peer, struct rds_message *msg)
{
	msg->outgoing = true;
	msg->header.sport = RDS_PORT_PROBE;
	msg->header.dport = RDS_PORT_PROBE;
	msg->header.flags = RDS_FLAG_ACK_WANTED;
	rds_channel_kick(rds_flow_queue(&peer->first.own, msg));
}

bool rds_watcher_finds_down(const struct rds_watcher *watcher)
{
	const struct rds_liveness *liveness = &watcher->peer->watch.liveness;

	return rds_verdict_on(liveness, watcher->patience) == RDS_VERDICT_DOWN;
}

/* One is out at a time. Without the memory for it, the next round tries again. */
static void rds_watch_beat(struct rds_peer *peer)
{
	struct rds_channel *channel = &peer->first;
	struct rds_message *beat = NULL;

	if (READ_ONCE(peer->ever_connected) && !READ_ONCE(channel->nr_unowned))
		beat = rds_message_alloc(0, GFP_KERNEL);
	if (beat)
		rds_watch_send(peer, beat);
	else
		rds_channel_kick(channel);
}

/* A host that never answered is dialled only for a watch on a port. That has named the host, and
 * so takes its user's turns to dial, as a message would.
 */
static void rds_watch_check(struct rds_peer *peer, unsigned int elapsed_ms)
{
	unsigned int quiet = min(peer->rn->shortest_patience / 4, RDS_WATCH_MAX_QUIET_MS);
	unsigned int hopeless = max_t(unsigned int, READ_ONCE(rds_settings.peer_down_ms),
				      RDS_WATCH_REDIAL_MS);
	struct rds_watch *watch = &peer->watch;
	bool wants_link;

	if (READ_ONCE(watch->heard)) {
		WRITE_ONCE(watch->heard, false);
		rds_watch_note_life(peer, false);
	} else if (watch->liveness.silence_ms < hopeless) {
		rds_watch_note_silence(peer, elapsed_ms);
	}
	watch->asked |= watch->liveness.silence_ms >= quiet;

	wants_link = !list_empty(&watch->ports) ||
		     (READ_ONCE(peer->ever_connected) && watch->liveness.silence_ms < hopeless);
	WRITE_ONCE(watch->wants_link, wants_link);
	rds_port_watch_ask(peer);
	if (wants_link && watch->asked)
		rds_watch_beat(peer);
}

/* Has a round come soon enough for a watcher with that @patience. It never puts one off. */
static void rds_watch_plan_round(struct rds_net *rn, unsigned int patience)
{
	unsigned int ms = min(patience / 4, RDS_WATCH_MAX_ROUND_MS);
	unsigned long due_at = jiffies + msecs_to_jiffies(ms);

	rn->shortest_patience = min(rn->shortest_patience, patience);
	if (rn->round_ms && time_after_eq(due_at, rn->round_due_at))
		return;
	if (!rn->round_ms) {
		rn->round_ms = ms;
		rn->round_planned_at = jiffies;
	}
	rn->round_due_at = due_at;
	mod_delayed_work(system_dfl_wq, &rn->watch_round, msecs_to_jiffies(ms));
}

static unsigned int rds_watcher_wanted_patience(const struct rds_watcher *watcher)
{
	unsigned int own = READ_ONCE(*watcher->down_ms);

	return own ? own : READ_ONCE(rds_settings.peer_down_ms);
}

static void rds_watcher_judge_again(struct rds_watcher *watcher, struct rds_peer *peer,
				    unsigned int old_patience)
{
	const struct rds_liveness *liveness = &peer->watch.liveness;

	peer->watch.next_patience = 0;
	if (rds_verdict_on(liveness, old_patience) != rds_verdict_on(liveness, watcher->patience))
		rds_watcher_tell(watcher, peer, false);
}

static void rds_watcher_review_patience(struct rds_net *rn, struct rds_watcher *watcher)
{
	unsigned int old = watcher->patience;
	struct rds_peer *peer;

	watcher->patience = rds_watcher_wanted_patience(watcher);
	rn->shortest_patience = min(rn->shortest_patience, watcher->patience);
	if (watcher->patience == old)
		return;
	if (watcher->peer) {
		rds_watcher_judge_again(watcher, watcher->peer, old);
		return;
	}
	list_for_each_entry(peer, &rn->peers, net_node)
		if (rds_watcher_covers(watcher, peer))
			rds_watcher_judge_again(watcher, peer, old);
	cond_resched();
}

/* A socket's RDS_PEER_DOWN_MS or the sysctl may have changed, or a watcher may have left. This
 * plans the next round, if there is any watcher.
 */
void rds_watchers_review_patience(struct rds_net *rn)
{
	struct rds_watcher *watcher;
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	rn->shortest_patience = UINT_MAX;
	list_for_each_entry(watcher, &rn->watchers, node)
		rds_watcher_review_patience(rn, watcher);
	list_for_each_entry(peer, &rn->peers, net_node)
		list_for_each_entry(watcher, &peer->watch.own_watchers, node)
			rds_watcher_review_patience(rn, watcher);
	if (rn->shortest_patience != UINT_MAX)
		rds_watch_plan_round(rn, rn->shortest_patience);
}

/* A round that comes late counts only for as long as was planned. */
static void rds_watch_round(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, watch_round.work);
	unsigned int elapsed_ms;
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	elapsed_ms = min(jiffies_to_msecs(jiffies - rn->round_planned_at), rn->round_ms);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (peer->watch.watchers)
			rds_watch_check(peer, elapsed_ms);
		cond_resched();
	}
	rn->round_ms = 0;
	rds_watchers_review_patience(rn);
	mutex_unlock(&rn->peers_lock);
}

/* A link stands for a sign of life. Without one, the verdict is left to the rounds. */
static void rds_watch_join(struct rds_peer *peer)
{
	struct rds_watch *watch = &peer->watch;

	WRITE_ONCE(watch->watchers, watch->watchers + 1);
	watch->next_patience = 0;
	if (watch->watchers > 1)
		return;
	WRITE_ONCE(watch->heard, false);
	watch->asked = false;
	watch->liveness = (struct rds_liveness) {
		.ever_heard = READ_ONCE(peer->nr_up),
		.extended = READ_ONCE(peer->extended),
	};
}

static void rds_watch_leave(struct rds_watch *watch)
{
	WRITE_ONCE(watch->watchers, watch->watchers - 1);
	if (!watch->watchers)
		WRITE_ONCE(watch->wants_link, false);
}

void rds_watch_new_peer(struct rds_peer *peer)
{
	struct rds_watcher *watcher;

	lockdep_assert_held(&peer->rn->peers_lock);
	list_for_each_entry(watcher, &peer->rn->watchers, node)
		if (rds_watcher_covers(watcher, peer))
			rds_watch_join(peer);
}

/* It is told the present verdicts at once. */
void rds_watcher_add(struct rds_net *rn, struct rds_watcher *watcher)
{
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	watcher->patience = rds_watcher_wanted_patience(watcher);
	rds_watch_plan_round(rn, watcher->patience);
	if (watcher->peer) {
		list_add_tail(&watcher->node, &watcher->peer->watch.own_watchers);
		rds_watch_join(watcher->peer);
		rds_watcher_tell(watcher, watcher->peer, false);
		return;
	}
	list_add_tail(&watcher->node, &rn->watchers);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (!rds_watcher_covers(watcher, peer))
			continue;
		rds_watch_join(peer);
		rds_watcher_tell(watcher, peer, false);
	}
}

/* On return it is told nothing more. */
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher)
{
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	list_del(&watcher->node);
	if (watcher->peer) {
		rds_watch_leave(&watcher->peer->watch);
		return;
	}
	list_for_each_entry(peer, &rn->peers, net_node)
		if (rds_watcher_covers(watcher, peer))
			rds_watch_leave(&peer->watch);
}

void rds_watch_net_init(struct rds_net *rn)
{
	rn->shortest_patience = UINT_MAX;
	INIT_LIST_HEAD(&rn->watchers);
	INIT_LIST_HEAD(&rn->local_port_watches);
	INIT_DELAYED_WORK(&rn->watch_round, rds_watch_round);
}

void rds_watch_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->watch_round);
}
