// SPDX-License-Identifier: GPL-2.0
/* RDS_PEER_MONITOR: a socket's unread news of its peers, one item for each at most. */
#include <linux/sched/mm.h>

#include "counters.h"
#include "peer/peer.h"
#include "socket/sock.h"

/* Peers come and go, so a socket that never reads could gather any number. */
#define RDS_MAX_NEWS	RDS_MAX_PEERS

struct rds_news {
	struct rb_node index_node;
	struct list_head node;
	struct rds_cmsg_peer_event event;
};

static int rds_news_compare(struct rb_node *a, const struct rb_node *b)
{
	const struct rds_news *first = rb_entry(a, struct rds_news, index_node);
	const struct rds_news *second = rb_entry(b, struct rds_news, index_node);

	return memcmp(&first->event, &second->event, offsetof(struct rds_cmsg_peer_event, tos));
}

static void rds_monitor_remove(struct rds_monitor *monitor, struct rds_news *news)
{
	rb_erase(&news->index_node, &monitor->index);
	list_del(&news->node);
	WRITE_ONCE(monitor->count, monitor->count - 1);
	kfree(news);
}

static struct rds_news *rds_monitor_oldest(struct rds_monitor *monitor)
{
	return list_first_entry_or_null(&monitor->news, struct rds_news, node);
}

/* Takes over @news. It replaces an item about the same peer, but a restart sticks. */
static void rds_monitor_add(struct rds_sock *rs, struct rds_news *news)
{
	struct rds_monitor *monitor = &rs->monitor;
	struct rb_node *same = rb_find_add(&news->index_node, &monitor->index, rds_news_compare);

	lockdep_assert_held(&rs->lock);
	if (same) {
		struct rds_news *old = rb_entry(same, struct rds_news, index_node);

		news->event.flags |= old->event.flags & RDS_PEER_RESTARTED;
		old->event = news->event;
		kfree(news);
		return;
	}
	list_add_tail(&news->node, &monitor->news);
	WRITE_ONCE(monitor->count, monitor->count + 1);
	if (monitor->count > RDS_MAX_NEWS) {
		rds_count(rs->rn, peer_event_drop);
		rds_monitor_remove(monitor, rds_monitor_oldest(monitor));
	}
}

/* Nobody could be told of a failure, and the news would not come again. But every peer
 * of the namespace is locked meanwhile, so a full memory cgroup is not waited for.
 */
static struct rds_news *rds_news_alloc(struct mem_cgroup *memcg)
{
	struct mem_cgroup *usual = set_active_memcg(memcg);
	struct rds_news *news = kmalloc_obj(*news, GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN);

	set_active_memcg(usual);
	return news ?: kmalloc_obj(*news, GFP_KERNEL | __GFP_NOFAIL);
}

static void rds_monitor_changed(struct rds_watcher *watcher,
				const struct rds_cmsg_peer_event *event)
{
	struct rds_sock *rs = container_of(watcher, struct rds_sock, monitor.watcher);
	struct rds_news *news = rds_news_alloc(rs->cgroup.memcg);

	news->event = *event;
	spin_lock_bh(&rs->lock);
	rds_monitor_add(rs, news);
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Copies out the oldest item, if there is any. */
bool rds_monitor_peek(struct rds_sock *rs, struct rds_cmsg_peer_event *event)
{
	struct rds_news *news;

	spin_lock_bh(&rs->lock);
	news = rds_monitor_oldest(&rs->monitor);
	if (news)
		*event = news->event;
	spin_unlock_bh(&rs->lock);
	return news;
}

/* The application has @event. If the oldest item has changed meanwhile, that is still news. */
void rds_monitor_consume(struct rds_sock *rs, const struct rds_cmsg_peer_event *event)
{
	struct rds_news *news;

	spin_lock_bh(&rs->lock);
	news = rds_monitor_oldest(&rs->monitor);
	if (news && !memcmp(&news->event, event, sizeof(*event)))
		rds_monitor_remove(&rs->monitor, news);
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

/* To turn it on, the socket must be bound. */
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

/* It holds for the socket's watches on ports too. */
void rds_monitor_set_down_ms(struct rds_sock *rs, unsigned int down_ms)
{
	mutex_lock(&rs->rn->peers_lock);
	WRITE_ONCE(rs->monitor.down_ms, down_ms);
	rds_watchers_review_patience(rs->rn);
	mutex_unlock(&rs->rn->peers_lock);
}
