// SPDX-License-Identifier: GPL-2.0
/* RDS_PORT_WATCH: the ports that a socket watches. peer/port_watch.c generates their events, which
 * wait here for recvmsg(). Each port has at most one unread event.
 */
#include "peer/peer.h"
#include "socket/send.h"

/* How soon a watch follows an address that moves to this host, or away from it. */
#define RDS_MOVE_CHECK_TIME	HZ

/* A watched port lasts until RDS_PORT_UNWATCH or close, and holds the peer of its watch. @node is
 * under the port monitor's lock. @unread_node and @event are under the socket's lock.
 */
struct rds_watched_port {
	struct rds_port_watch watch;
	struct rds_sock *rs;
	struct list_head node;
	struct list_head unread_node;	/* on a list only while @event is unread */
	struct rds_cmsg_port_event event;
};

/* A new event replaces an unread one, but inherits its flags, so that the application cannot miss
 * RDS_PORT_SOCKET_GONE.
 */
static void rds_port_monitor_changed(struct rds_port_watch *watch,
				     const struct rds_cmsg_port_event *event)
{
	struct rds_watched_port *port = container_of(watch, struct rds_watched_port, watch);
	struct rds_sock *rs = port->rs;
	u8 flags = event->flags;

	spin_lock_bh(&rs->lock);
	if (list_empty(&port->unread_node))
		list_add_tail(&port->unread_node, &rs->port_monitor.unread);
	else
		flags |= port->event.flags;
	port->event = *event;
	port->event.flags = flags;
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

static struct rds_watched_port *rds_port_monitor_oldest(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->lock);
	return list_first_entry_or_null(&rs->port_monitor.unread, struct rds_watched_port,
					unread_node);
}

/* Copies out the oldest unread event. Returns false if there is none. */
bool rds_port_monitor_peek(struct rds_sock *rs, struct rds_cmsg_port_event *event)
{
	struct rds_watched_port *port;

	spin_lock_bh(&rs->lock);
	port = rds_port_monitor_oldest(rs);
	if (port)
		*event = port->event;
	spin_unlock_bh(&rs->lock);
	return port;
}

/* The application has read @event. If a newer event has replaced it since the peek, that one stays
 * unread.
 */
void rds_port_monitor_consume(struct rds_sock *rs, const struct rds_cmsg_port_event *event)
{
	struct rds_watched_port *port;

	spin_lock_bh(&rs->lock);
	port = rds_port_monitor_oldest(rs);
	if (port && !memcmp(&port->event, event, sizeof(*event)))
		list_del_init(&port->unread_node);
	spin_unlock_bh(&rs->lock);
}

static struct rds_watched_port *rds_port_monitor_find(struct rds_sock *rs,
						      const struct rds_endpoint *name)
{
	struct rds_watched_port *port;

	list_for_each_entry(port, &rs->port_monitor.ports, node)
		if (!memcmp(&port->watch.name, name, sizeof(*name)))
			return port;
	return NULL;
}

static void rds_watched_port_free(struct rds_watched_port *port)
{
	if (port->watch.watcher.peer)
		rds_peer_put(port->watch.watcher.peer);
	kfree(port);
}

/* A send finds out each time whether its address is local, but a watch is attached either to a peer
 * or to this host. This reattaches the watch if its address has moved to or from this host. If no
 * peer can be had, the next check tries again.
 */
static void rds_watched_port_follow(struct rds_watched_port *port)
{
	struct rds_port_watch *watch = &port->watch;
	struct rds_peer *peer = NULL;
	struct rds_sock *rs = port->rs;
	bool is_local = rds_addr_is_local(rs->rn->net, &watch->name.addr);

	if (is_local == !watch->watcher.peer)
		return;
	if (!is_local) {
		int err = rds_sock_obtain_peer(rs, &watch->name, &peer);

		if (err || !peer)
			return;
	}
	rds_port_watch_remove(rs->rn, watch);
	swap(peer, watch->watcher.peer);
	rds_port_watch_add(rs->rn, watch);
	if (peer)
		rds_peer_put(peer);
}

/* No notifier says when a new IPv6 address has become usable, so the check is periodic. */
static void rds_port_monitor_check_moves(struct work_struct *work)
{
	struct rds_sock *rs = container_of(work, struct rds_sock, port_monitor.move_check.work);
	struct rds_port_monitor *monitor = &rs->port_monitor;
	struct rds_watched_port *port;

	mutex_lock(&monitor->lock);
	list_for_each_entry(port, &monitor->ports, node) {
		rds_watched_port_follow(port);
		cond_resched();
	}
	if (monitor->count)
		queue_delayed_work(system_dfl_wq, &monitor->move_check, RDS_MOVE_CHECK_TIME);
	mutex_unlock(&monitor->lock);
}

/* The socket must be bound. If it already watches the port, this succeeds and changes nothing. */
int rds_port_monitor_add(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct rds_port_monitor *monitor = &rs->port_monitor;
	struct rds_watched_port *port;
	int err;

	port = kzalloc_obj(*port, GFP_KERNEL_ACCOUNT);
	if (!port)
		return -ENOMEM;
	port->rs = rs;
	port->watch.name = *name;
	port->watch.changed = rds_port_monitor_changed;
	port->watch.watcher.down_ms = &rs->monitor.down_ms;
	INIT_LIST_HEAD(&port->unread_node);
	err = rds_sock_obtain_peer(rs, name, &port->watch.watcher.peer);
	if (err)
		goto free;

	mutex_lock(&rs->port_monitor.lock);
	if (rds_port_monitor_find(rs, name))
		goto unlock;
	if (monitor->count == RDS_MAX_PORT_WATCHES) {
		err = -ENOSPC;
		goto unlock;
	}
	monitor->count++;
	list_add(&port->node, &monitor->ports);
	rds_port_watch_add(rs->rn, &port->watch);
	queue_delayed_work(system_dfl_wq, &monitor->move_check, RDS_MOVE_CHECK_TIME);
	mutex_unlock(&rs->port_monitor.lock);
	return 0;

unlock:
	mutex_unlock(&rs->port_monitor.lock);
free:
	rds_watched_port_free(port);
	return err;
}

static void rds_port_monitor_drop(struct rds_sock *rs, struct rds_watched_port *port)
{
	rds_port_watch_remove(rs->rn, &port->watch);
	spin_lock_bh(&rs->lock);
	list_del(&port->unread_node);
	spin_unlock_bh(&rs->lock);
	list_del(&port->node);
	rs->port_monitor.count--;
	rds_watched_port_free(port);
}

int rds_port_monitor_remove(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct rds_watched_port *port;
	int err = -ENOENT;

	mutex_lock(&rs->port_monitor.lock);
	port = rds_port_monitor_find(rs, name);
	if (port) {
		rds_port_monitor_drop(rs, port);
		err = 0;
	}
	mutex_unlock(&rs->port_monitor.lock);
	return err;
}

void rds_port_monitor_init(struct rds_port_monitor *monitor)
{
	mutex_init(&monitor->lock);
	INIT_LIST_HEAD(&monitor->ports);
	INIT_LIST_HEAD(&monitor->unread);
	INIT_DELAYED_WORK(&monitor->move_check, rds_port_monitor_check_moves);
}

/* Once the work item has stopped, nothing else uses the list of ports, so its lock is not taken. */
void rds_port_monitor_close(struct rds_sock *rs)
{
	struct rds_watched_port *port, *next;

	cancel_delayed_work_sync(&rs->port_monitor.move_check);
	list_for_each_entry_safe(port, next, &rs->port_monitor.ports, node)
		rds_port_monitor_drop(rs, port);
}
