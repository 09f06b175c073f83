// SPDX-License-Identifier: GPL-2.0
/* A watched peer is up while it is heard from, and down after net.rds.peer_down_ms of
 * silence. So a reconnect is no event, and neither is a link's own patience any limit.
 *
 * One work item in each namespace makes the rounds. It gives a quiet peer a reason to
 * speak: a heartbeat, which is an empty message that any RDS acknowledges and discards.
 * A peer that nobody watches costs its receiver one store.
 */
#include <linux/rds_ext.h>

#include "peer/peer.h"
#include "settings.h"

/* Silence is counted in rounds, so that a pause of this host is not held against a peer. */
#define RDS_WATCH_ROUND_MS	250U
#define RDS_WATCH_QUIET_MS	500U
/* After so much silence a peer may go idle, or it could never make room for another. */
#define RDS_WATCH_REDIAL_MS	600000U

static bool rds_watcher_covers(const struct rds_watcher *watcher, const struct rds_peer *peer)
{
	const struct rds_peer_id *lane = &watcher->lane;

	return rds_addr_equal(&lane->local, &peer->id.local) && lane->tos == peer->id.tos &&
	       lane->transport == peer->id.transport;
}

static void rds_watcher_tell(struct rds_watcher *watcher, const struct rds_peer *peer,
			     bool restarted)
{
	const struct rds_watch *watch = &peer->watch;
	struct rds_cmsg_peer_event event = {
		.addr = peer->id.remote.ip,
		.scope_id = peer->id.remote.scope,
		.tos = peer->id.tos,
		.state = watch->verdict == RDS_VERDICT_UP ? RDS_PEER_STATE_UP : RDS_PEER_STATE_DOWN,
		.flags = (restarted ? RDS_PEER_RESTARTED : 0) |
			 (watch->extended ? RDS_PEER_EXTENDED : 0),
	};

	if (watch->verdict != RDS_VERDICT_NONE)
		watcher->changed(watcher, &event);
}

static void rds_watch_judge(struct rds_peer *peer, enum rds_verdict verdict, bool restarted)
{
	bool extended = READ_ONCE(peer->extended);
	struct rds_watch *watch = &peer->watch;
	struct rds_watcher *watcher;

	lockdep_assert_held(&peer->rn->peers_lock);
	if (verdict == RDS_VERDICT_UP)
		watch->silence_ms = 0;
	if (verdict == watch->verdict && extended == watch->extended && !restarted)
		return;
	watch->verdict = verdict;
	watch->extended = extended;
	list_for_each_entry(watcher, &peer->rn->watchers, node)
		if (rds_watcher_covers(watcher, peer))
			rds_watcher_tell(watcher, peer, restarted);
}

/* By the receiver, so that the news of a restart comes before what the peer sends next. */
void rds_watch_new_link(struct rds_peer *peer, bool restarted)
{
	if (!READ_ONCE(peer->watch.watchers))
		return;
	mutex_lock(&peer->rn->peers_lock);
	rds_watch_judge(peer, RDS_VERDICT_UP, restarted);
	mutex_unlock(&peer->rn->peers_lock);
}

/* One is out at a time. Without the memory for it, the next round tries again. */
static void rds_watch_beat(struct rds_peer *peer)
{
	struct rds_channel *channel = &peer->first;
	struct rds_message *beat;

	beat = READ_ONCE(channel->nr_unowned) ? NULL : rds_message_alloc(0, GFP_KERNEL);
	if (beat) {
		beat->outgoing = true;
		beat->header.sport = RDS_PORT_PROBE;
		beat->header.dport = RDS_PORT_PROBE;
		beat->header.flags = RDS_FLAG_ACK_WANTED;
		rds_flow_queue(&channel->own, beat);
	}
	rds_channel_kick(channel);
}

/* A host that never answered is not dialled for a watcher's sake: any user can name one. */
static void rds_watch_check(struct rds_peer *peer)
{
	unsigned int patience = READ_ONCE(rds_settings.peer_down_ms);
	unsigned int hopeless = max(patience, RDS_WATCH_REDIAL_MS);
	struct rds_watch *watch = &peer->watch;

	if (READ_ONCE(watch->heard)) {
		WRITE_ONCE(watch->heard, false);
		rds_watch_judge(peer, RDS_VERDICT_UP, false);
	} else if (watch->silence_ms < hopeless) {
		watch->silence_ms += RDS_WATCH_ROUND_MS;
	}
	if (watch->silence_ms >= patience)
		rds_watch_judge(peer, RDS_VERDICT_DOWN, false);

	WRITE_ONCE(watch->wants_link,
		   READ_ONCE(peer->ever_connected) && watch->silence_ms < hopeless);
	if (watch->wants_link && watch->silence_ms >= min(patience / 4, RDS_WATCH_QUIET_MS))
		rds_watch_beat(peer);
}

static void rds_watch_plan_round(struct rds_net *rn)
{
	queue_delayed_work(system_dfl_wq, &rn->watch_round,
			   msecs_to_jiffies(RDS_WATCH_ROUND_MS));
}

static void rds_watch_round(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, watch_round.work);
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (peer->watch.watchers)
			rds_watch_check(peer);
		cond_resched();
	}
	if (!list_empty(&rn->watchers))
		rds_watch_plan_round(rn);
	mutex_unlock(&rn->peers_lock);
}

/* A link stands for a sign of life. Without one, the verdict is left to the rounds. */
static void rds_watch_join(struct rds_peer *peer)
{
	struct rds_watch *watch = &peer->watch;

	WRITE_ONCE(watch->watchers, watch->watchers + 1);
	if (watch->watchers > 1)
		return;
	WRITE_ONCE(watch->heard, false);
	watch->silence_ms = 0;
	watch->verdict = READ_ONCE(peer->nr_up) ? RDS_VERDICT_UP : RDS_VERDICT_NONE;
	watch->extended = READ_ONCE(peer->extended);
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

	mutex_lock(&rn->peers_lock);
	list_add_tail(&watcher->node, &rn->watchers);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (!rds_watcher_covers(watcher, peer))
			continue;
		rds_watch_join(peer);
		rds_watcher_tell(watcher, peer, false);
	}
	rds_watch_plan_round(rn);
	mutex_unlock(&rn->peers_lock);
}

/* On return it is told nothing more. */
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher)
{
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	list_del(&watcher->node);
	list_for_each_entry(peer, &rn->peers, net_node)
		if (rds_watcher_covers(watcher, peer))
			rds_watch_leave(&peer->watch);
	mutex_unlock(&rn->peers_lock);
}

void rds_watch_net_init(struct rds_net *rn)
{
	INIT_LIST_HEAD(&rn->watchers);
	INIT_DELAYED_WORK(&rn->watch_round, rds_watch_round);
}

void rds_watch_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->watch_round);
}
