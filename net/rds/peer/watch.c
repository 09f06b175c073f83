// SPDX-License-Identifier: GPL-2.0
/* Watching whether peers are alive.
 *
 * The state of a link is a poor guide: an idle link shows nothing, a busy one takes seconds to
 * fail, and a reconnect should not be an event. So a watched peer is up for as long as it is heard
 * from. Each watcher has its own timeout, and considers the peer down after that much silence.
 *
 * 1. A receiver sets the peer's @heard flag at each sign of life. That one store is all that a
 *    peer costs when nobody watches it.
 * 2. One work item in each namespace visits the watched peers in rounds, as often as the shortest
 *    timeout requires. It either consumes the flag, or adds the round's length to the silence.
 * 3. A peer that has been quiet for a while is sent a heartbeat. This is an empty message that
 *    any RDS acknowledges and discards, and the ack is a sign of life.
 * 4. Each watcher for which the peer has changed between up and down gets an event.
 *
 * Silence is counted in rounds, and not read from the clock, so that a pause of this host does not
 * make its peers seem down. All of this runs under rn->peers_lock, except step 1.
 */
#include "peer/peer.h"
#include "settings.h"

/* The time between rounds, and the silence before a heartbeat, are each a quarter of the shortest
 * timeout, up to these limits.
 */
#define RDS_WATCH_MAX_ROUND_MS	250U
#define RDS_WATCH_MAX_QUIET_MS	500U
/* After this much silence a peer is no longer dialled for its watchers. Otherwise it would never
 * become idle, and could never be evicted.
 */
#define RDS_WATCH_REDIAL_MS	((unsigned int)RDS_MAX_PEER_DOWN_MS)

/* A peer's state for one watcher. It is unknown until the peer is heard from or times out. */
enum rds_watch_state { RDS_WATCH_UNKNOWN, RDS_WATCH_UP, RDS_WATCH_DOWN };

/* Returns the peer's state for a watcher with that @timeout. Silence alone is not enough for down:
 * a peer may have been quiet for long, without being sent a heartbeat, before a watcher with a
 * short timeout was added. So a heartbeat must also have been due for half of the timeout.
 */
static enum rds_watch_state rds_liveness_state(const struct rds_liveness *liveness,
					       unsigned int timeout)
{
	if (liveness->silence_ms >= timeout && liveness->unanswered_ms >= timeout / 2)
		return RDS_WATCH_DOWN;
	return liveness->ever_heard ? RDS_WATCH_UP : RDS_WATCH_UNKNOWN;
}

static bool rds_watcher_covers(const struct rds_watcher *watcher, const struct rds_peer *peer)
{
	const struct rds_peer_id *lane = &watcher->lane;

	return rds_addr_equal(&lane->local, &peer->id.local) && lane->tos == peer->id.tos &&
	       lane->transport == peer->id.transport;
}

/* Sends @watcher an event with the peer's present state, unless that is unknown. */
static void rds_watcher_notify(struct rds_watcher *watcher, const struct rds_peer *peer,
			       bool restarted)
{
	const struct rds_liveness *liveness = &peer->watch.liveness;
	enum rds_watch_state state = rds_liveness_state(liveness, watcher->timeout);
	struct rds_cmsg_peer_event event = {
		.addr = peer->id.remote.ip,
		.scope_id = peer->id.remote.scope,
		.tos = peer->id.tos,
		.state = state == RDS_WATCH_UP ? RDS_PEER_STATE_UP : RDS_PEER_STATE_DOWN,
	};

	if (state == RDS_WATCH_UNKNOWN)
		return;
	if (restarted)
		event.flags |= RDS_PEER_RESTARTED;
	if (liveness->extended)
		event.flags |= RDS_PEER_EXTENDED;
	watcher->changed(watcher, &event);
}

static void rds_watcher_update(struct rds_watcher *watcher, struct rds_peer *peer,
			       const struct rds_liveness *before, bool restarted)
{
	struct rds_watch *watch = &peer->watch;
	enum rds_watch_state state = rds_liveness_state(&watch->liveness, watcher->timeout);

	if (state == RDS_WATCH_DOWN)
		watch->any_down = true;
	else
		watch->next_timeout = min(watch->next_timeout, watcher->timeout);
	if (restarted || watch->liveness.extended != before->extended ||
	    state != rds_liveness_state(before, watcher->timeout))
		rds_watcher_notify(watcher, peer, restarted);
}

/* Notifies each watcher for which the peer has changed since @before. It also works out the peer's
 * any_down and next_timeout, by which most rounds can skip this walk of the watchers.
 */
static void rds_watch_update_watchers(struct rds_peer *peer, const struct rds_liveness *before,
				      bool restarted)
{
	struct rds_watcher *watcher;

	lockdep_assert_held(&peer->rn->peers_lock);
	peer->watch.any_down = false;
	peer->watch.next_timeout = UINT_MAX;
	list_for_each_entry(watcher, &peer->watch.own_watchers, node)
		rds_watcher_update(watcher, peer, before, restarted);
	list_for_each_entry(watcher, &peer->rn->watchers, node)
		if (rds_watcher_covers(watcher, peer))
			rds_watcher_update(watcher, peer, before, restarted);
}

/* Ends the peer's silence. The watchers are visited only if that can change the state for one. */
static void rds_watch_note_heard(struct rds_peer *peer, bool restarted)
{
	struct rds_watch *watch = &peer->watch;
	struct rds_liveness before = watch->liveness;

	watch->heartbeat_due = false;
	watch->liveness = (struct rds_liveness) {
		.ever_heard = true,
		.extended = READ_ONCE(peer->extended),
	};
	if (restarted || watch->any_down || !watch->next_timeout || !before.ever_heard ||
	    before.extended != watch->liveness.extended)
		rds_watch_update_watchers(peer, &before, restarted);
}

/* Extends the peer's silence. The watchers are visited only if a further timeout has expired, or if
 * next_timeout has to be worked out again.
 */
static void rds_watch_note_silence(struct rds_peer *peer, unsigned int elapsed_ms)
{
	struct rds_watch *watch = &peer->watch;
	struct rds_liveness before = watch->liveness;

	watch->liveness.silence_ms += elapsed_ms;
	if (watch->heartbeat_due)
		watch->liveness.unanswered_ms += elapsed_ms;
	if (rds_liveness_state(&watch->liveness, watch->next_timeout) == RDS_WATCH_DOWN)
		rds_watch_update_watchers(peer, &before, false);
}

/* Counts a new link, or the restart of a stock peer, as a sign of life. The link's receiver calls
 * this, so that watchers learn of a restart before the peer's next message is delivered. May sleep.
 */
void rds_watch_new_link(struct rds_peer *peer, bool restarted)
{
	if (!READ_ONCE(peer->watch.watchers))
		return;
	mutex_lock(&peer->rn->peers_lock);
	rds_watch_note_heard(peer, restarted);
	/* The other end may have forgotten our queries, so ask about all watched ports again. */
	peer->watch.stale_ports = U64_MAX;
	rds_port_watch_ask(peer);
	mutex_unlock(&peer->rn->peers_lock);
}

/* Consumes @msg, and sends it on channel 0 to the other host's kernel, not to any socket there. */
void rds_watch_send(struct rds_peer *peer, struct rds_message *msg)
{
	msg->outgoing = true;
	msg->header.sport = RDS_PORT_CTL_PING;
	msg->header.dport = RDS_PORT_CTL_PING;
	msg->header.flags = RDS_FLAG_ACK_WANTED;
	rds_channel_kick(rds_flow_queue(&peer->first.own, msg));
}

/* Tests whether a watcher of a single peer considers that peer down. */
bool rds_watcher_finds_down(const struct rds_watcher *watcher)
{
	const struct rds_liveness *liveness = &watcher->peer->watch.liveness;

	return rds_liveness_state(liveness, watcher->timeout) == RDS_WATCH_DOWN;
}

/* Sends a heartbeat, unless one of the kernel's own messages is still unacknowledged, the peer has
 * never connected, or there is no memory. In those cases it only kicks the channel, which makes the
 * owner dial if there is no link.
 */
static void rds_watch_send_heartbeat(struct rds_peer *peer)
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

/* Does one round's work for a watched peer.
 *
 * A host that has never connected is dialled only if one of its ports is watched. Such a watch has
 * named the host, so it uses its user's dial slots as a message would.
 */
static void rds_watch_check(struct rds_peer *peer, unsigned int elapsed_ms)
{
	unsigned int quiet_ms = min(peer->rn->shortest_timeout / 4, RDS_WATCH_MAX_QUIET_MS);
	unsigned int give_up_ms = max_t(unsigned int, READ_ONCE(rds_settings.peer_down_ms),
					RDS_WATCH_REDIAL_MS);
	struct rds_watch *watch = &peer->watch;
	bool wants_link;

	if (READ_ONCE(watch->heard)) {
		WRITE_ONCE(watch->heard, false);
		rds_watch_note_heard(peer, false);
	} else if (watch->liveness.silence_ms < give_up_ms) {
		rds_watch_note_silence(peer, elapsed_ms);
	}
	watch->heartbeat_due |= watch->liveness.silence_ms >= quiet_ms;

	wants_link = !list_empty(&watch->ports) ||
		     (READ_ONCE(peer->ever_connected) && watch->liveness.silence_ms < give_up_ms);
	WRITE_ONCE(watch->wants_link, wants_link);
	rds_port_watch_ask(peer);
	if (wants_link && watch->heartbeat_due)
		rds_watch_send_heartbeat(peer);
}

/* Schedules a round soon enough for a watcher with that @timeout, and never postpones one. */
static void rds_watch_schedule_round(struct rds_net *rn, unsigned int timeout)
{
	unsigned int ms = min(timeout / 4, RDS_WATCH_MAX_ROUND_MS);
	unsigned long due_at = jiffies + msecs_to_jiffies(ms);

	rn->shortest_timeout = min(rn->shortest_timeout, timeout);
	if (rn->round_ms && time_after_eq(due_at, rn->round_due_at))
		return;
	if (!rn->round_ms) {
		rn->round_ms = ms;
		rn->round_planned_at = jiffies;
	}
	rn->round_due_at = due_at;
	mod_delayed_work(system_dfl_wq, &rn->watch_work, msecs_to_jiffies(ms));
}

static unsigned int rds_watcher_wanted_timeout(const struct rds_watcher *watcher)
{
	unsigned int own = READ_ONCE(*watcher->down_ms);

	return own ? own : READ_ONCE(rds_settings.peer_down_ms);
}

/* Notifies @watcher if the change of its timeout has changed the state of @peer for it. */
static void rds_watcher_apply_timeout(struct rds_watcher *watcher, struct rds_peer *peer,
				      unsigned int old_timeout)
{
	const struct rds_liveness *liveness = &peer->watch.liveness;
	enum rds_watch_state old_state = rds_liveness_state(liveness, old_timeout);

	peer->watch.next_timeout = 0;
	if (old_state != rds_liveness_state(liveness, watcher->timeout))
		rds_watcher_notify(watcher, peer, false);
}

static void rds_watcher_review_timeout(struct rds_net *rn, struct rds_watcher *watcher)
{
	unsigned int old = watcher->timeout;
	struct rds_peer *peer;

	watcher->timeout = rds_watcher_wanted_timeout(watcher);
	rn->shortest_timeout = min(rn->shortest_timeout, watcher->timeout);
	if (watcher->timeout == old)
		return;
	if (watcher->peer) {
		rds_watcher_apply_timeout(watcher, watcher->peer, old);
		return;
	}
	list_for_each_entry(peer, &rn->peers, net_node)
		if (rds_watcher_covers(watcher, peer))
			rds_watcher_apply_timeout(watcher, peer, old);
	cond_resched();
}

/* Works out every watcher's timeout again, and schedules the next round if there are any watchers.
 * This runs when a socket's RDS_PEER_DOWN_MS changes, and after each round, which covers a change
 * to the sysctl and the removal of a watcher.
 */
void rds_watchers_review_timeout(struct rds_net *rn)
{
	struct rds_watcher *watcher;
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	rn->shortest_timeout = UINT_MAX;
	list_for_each_entry(watcher, &rn->watchers, node)
		rds_watcher_review_timeout(rn, watcher);
	list_for_each_entry(peer, &rn->peers, net_node)
		list_for_each_entry(watcher, &peer->watch.own_watchers, node)
			rds_watcher_review_timeout(rn, watcher);
	if (rn->shortest_timeout != UINT_MAX)
		rds_watch_schedule_round(rn, rn->shortest_timeout);
}

/* A round that runs late adds only its scheduled length to the silence of the peers. */
static void rds_watch_round(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, watch_work.work);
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
	rds_watchers_review_timeout(rn);
	mutex_unlock(&rn->peers_lock);
}

/* Counts one more watcher of @peer. For the first, a channel that is up counts as a sign of life.
 * Without one, the state is unknown until the rounds have found it out.
 */
static void rds_watch_get(struct rds_peer *peer)
{
	struct rds_watch *watch = &peer->watch;

	WRITE_ONCE(watch->watchers, watch->watchers + 1);
	watch->next_timeout = 0;
	if (watch->watchers > 1)
		return;
	WRITE_ONCE(watch->heard, false);
	watch->heartbeat_due = false;
	watch->liveness = (struct rds_liveness) {
		.ever_heard = READ_ONCE(peer->nr_up),
		.extended = READ_ONCE(peer->extended),
	};
}

static void rds_watch_put(struct rds_watch *watch)
{
	WRITE_ONCE(watch->watchers, watch->watchers - 1);
	if (!watch->watchers)
		WRITE_ONCE(watch->wants_link, false);
}

/* Attaches a new peer to the existing watchers of its lane. */
void rds_watch_new_peer(struct rds_peer *peer)
{
	struct rds_watcher *watcher;

	lockdep_assert_held(&peer->rn->peers_lock);
	list_for_each_entry(watcher, &peer->rn->watchers, node)
		if (rds_watcher_covers(watcher, peer))
			rds_watch_get(peer);
}

/* Starts @watcher. It is notified at once of each peer whose state is already known. */
void rds_watcher_add(struct rds_net *rn, struct rds_watcher *watcher)
{
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	watcher->timeout = rds_watcher_wanted_timeout(watcher);
	rds_watch_schedule_round(rn, watcher->timeout);
	if (watcher->peer) {
		list_add_tail(&watcher->node, &watcher->peer->watch.own_watchers);
		rds_watch_get(watcher->peer);
		rds_watcher_notify(watcher, watcher->peer, false);
		return;
	}
	list_add_tail(&watcher->node, &rn->watchers);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (!rds_watcher_covers(watcher, peer))
			continue;
		rds_watch_get(peer);
		rds_watcher_notify(watcher, peer, false);
	}
}

/* Stops @watcher. Its callback is not called again. */
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher)
{
	struct rds_peer *peer;

	lockdep_assert_held(&rn->peers_lock);
	list_del(&watcher->node);
	if (watcher->peer) {
		rds_watch_put(&watcher->peer->watch);
		return;
	}
	list_for_each_entry(peer, &rn->peers, net_node)
		if (rds_watcher_covers(watcher, peer))
			rds_watch_put(&peer->watch);
}

void rds_watch_net_init(struct rds_net *rn)
{
	rn->shortest_timeout = UINT_MAX;
	INIT_LIST_HEAD(&rn->watchers);
	INIT_LIST_HEAD(&rn->local_port_watches);
	INIT_DELAYED_WORK(&rn->watch_work, rds_watch_round);
}

void rds_watch_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->watch_work);
}
