// SPDX-License-Identifier: GPL-2.0
/* RDS_PEER_MONITOR: the events that tell a socket that a peer is up, is down or has restarted.
 *
 * peer/watch.c generates the events, and they wait here for recvmsg(). A socket has at most one
 * unread event for each peer, since a newer one replaces it.
 */
#include <linux/sched/mm.h>

#include "counters.h"
#include "peer/peer.h"
#include "socket/sock.h"

/* Peers come and go, so without a limit a socket that never reads could collect events for ever. */
#define RDS_MAX_PEER_EVENTS	RDS_MAX_PEERS

/* An entry is under the socket's lock, and is freed when it is read or the monitor is stopped. */
struct rds_unread_event {
	struct rb_node index_node;
	struct list_head node;
	struct rds_cmsg_peer_event event;
};

/* Orders entries by the peer's address and scope, which are the members before tos. */
static int rds_monitor_compare(struct rb_node *a, const struct rb_node *b)
{
	const struct rds_unread_event *first = rb_entry(a, struct rds_unread_event, index_node);
	const struct rds_unread_event *second = rb_entry(b, struct rds_unread_event, index_node);

	return memcmp(&first->event, &second->event, offsetof(struct rds_cmsg_peer_event, tos));
}

static void rds_monitor_remove(struct rds_monitor *monitor, struct rds_unread_event *entry)
{
	rb_erase(&entry->index_node, &monitor->index);
	list_del(&entry->node);
	WRITE_ONCE(monitor->count, monitor->count - 1);
	kfree(entry);
}

static struct rds_unread_event *rds_monitor_oldest(struct rds_monitor *monitor)
{
	return list_first_entry_or_null(&monitor->unread, struct rds_unread_event, node);
}

/* Takes over @entry. Its event replaces an unread one about the same peer, but inherits
 * RDS_PEER_RESTARTED, so that the application cannot miss a restart.
 */
static void rds_monitor_add(struct rds_sock *rs, struct rds_unread_event *entry)
{
	struct rds_monitor *monitor = &rs->monitor;
	struct rb_node *same;

	lockdep_assert_held(&rs->lock);
	same = rb_find_add(&entry->index_node, &monitor->index, rds_monitor_compare);
	if (same) {
		struct rds_unread_event *old = rb_entry(same, struct rds_unread_event, index_node);

		entry->event.flags |= old->event.flags & RDS_PEER_RESTARTED;
		old->event = entry->event;
		kfree(entry);
		return;
	}
	list_add_tail(&entry->node, &monitor->unread);
	WRITE_ONCE(monitor->count, monitor->count + 1);
	if (monitor->count > RDS_MAX_PEER_EVENTS) {
		rds_count(rs->rn, peer_event_drop);
		rds_monitor_remove(monitor, rds_monitor_oldest(monitor));
	}
}

/* This must not fail, because the event would not be repeated and nobody could be given the error.
 * Nor may it wait for a full memory cgroup, because the caller holds rn->peers_lock, which the
 * whole namespace needs. So if the cgroup cannot pay at once, the entry is not charged to it.
 */
static struct rds_unread_event *rds_monitor_alloc(struct mem_cgroup *memcg)
{
	struct rds_unread_event *entry;
	struct mem_cgroup *old_memcg;

	old_memcg = set_active_memcg(memcg);
	entry = kmalloc_obj(*entry, GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN);
	set_active_memcg(old_memcg);
	if (entry)
		return entry;
	return kmalloc_obj(*entry, GFP_KERNEL | __GFP_NOFAIL);
}

static void rds_monitor_changed(struct rds_watcher *watcher,
				const struct rds_cmsg_peer_event *event)
{
	struct rds_sock *rs = container_of(watcher, struct rds_sock, monitor.watcher);
	struct rds_unread_event *entry = rds_monitor_alloc(rs->cgroup.memcg);

	entry->event = *event;
	spin_lock_bh(&rs->lock);
	rds_monitor_add(rs, entry);
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Copies out the oldest unread event. Returns false if there is none. */
bool rds_monitor_peek(struct rds_sock *rs, struct rds_cmsg_peer_event *event)
{
	struct rds_unread_event *entry;

	spin_lock_bh(&rs->lock);
	entry = rds_monitor_oldest(&rs->monitor);
	if (entry)
		*event = entry->event;
	spin_unlock_bh(&rs->lock);
	return entry;
}

/* The application has read @event. If a newer event has replaced it since the peek, that one stays
 * unread.
 */
void rds_monitor_consume(struct rds_sock *rs, const struct rds_cmsg_peer_event *event)
{
	struct rds_unread_event *entry;

	spin_lock_bh(&rs->lock);
	entry = rds_monitor_oldest(&rs->monitor);
	if (entry && !memcmp(&entry->event, event, sizeof(*event)))
		rds_monitor_remove(&rs->monitor, entry);
	spin_unlock_bh(&rs->lock);
}

static void rds_monitor_start(struct rds_sock *rs)
{
	rs->monitor.watcher = (struct rds_watcher) {
		.lane = rds_sock_peer_id(rs, &(struct rds_addr) {}),
		.down_ms = &rs->monitor.down_ms,
		.changed = rds_monitor_changed,
	};
	mutex_lock(&rs->rn->peers_lock);
	rds_watcher_add(rs->rn, &rs->monitor.watcher);
	mutex_unlock(&rs->rn->peers_lock);
}

static void rds_monitor_stop(struct rds_sock *rs)
{
	struct rds_cmsg_peer_event unread;

	mutex_lock(&rs->rn->peers_lock);
	rds_watcher_remove(rs->rn, &rs->monitor.watcher);
	mutex_unlock(&rs->rn->peers_lock);
	while (rds_monitor_peek(rs, &unread))
		rds_monitor_consume(rs, &unread);
}

/* Turning the monitor on needs a bound socket. Turning it off discards the unread events. */
void rds_monitor_set(struct rds_sock *rs, bool on)
{
	if (on)
		rds_lane_fix(rs);
	lock_sock(&rs->sk);
	if (on && !rs->monitor.on)
		rds_monitor_start(rs);
	if (!on && rs->monitor.on)
		rds_monitor_stop(rs);
	WRITE_ONCE(rs->monitor.on, on);
	release_sock(&rs->sk);
}

/* Sets RDS_PEER_DOWN_MS, which applies to the socket's port watches too. */
void rds_monitor_set_down_ms(struct rds_sock *rs, unsigned int down_ms)
{
	mutex_lock(&rs->rn->peers_lock);
	WRITE_ONCE(rs->monitor.down_ms, down_ms);
	rds_watchers_review_timeout(rs->rn);
	mutex_unlock(&rs->rn->peers_lock);
}
