// SPDX-License-Identifier: GPL-2.0
/* Watching whether ports are open, on this host or on another.
 *
 * A watched host keeps no list of subscribers, because any peer could fill its memory with one, and
 * the list would have to survive restarts. Instead, it sends one notice of change for each time
 * that it is asked, and the watching host then asks again. Ports are tracked modulo 64, so the
 * watched host needs only one word for each peer, and one set of queries causes at most 64 notices.
 *
 *   watching host                                watched host
 *        | ------ QUERY port -------------------> |  sets the port's bit in asked_ports
 *        | <----- ANSWER port, instance --------- |
 *        |                                        |  a socket binds or closes: clears the bit
 *        | <----- CHANGED port ------------------ |
 *        | ------ QUERY, for each watched port -> |
 *                 that has the same bit
 *
 * The instance is a random number that identifies the socket. It reveals a port that was closed and
 * bound again between two answers. The queries are repeated on every new link, which covers a
 * restart of the watched host. All three are sent as messages on channel 0, and so are reliable and
 * in order.
 */
#include "peer/peer.h"

/* Queries are postponed while this many of the kernel's own messages are unacknowledged. */
#define RDS_MAX_QUERIES		16
/* No more answers are queued while this many of those messages are unacknowledged. A peer that
 * obeys RDS_MAX_QUERIES stays below the limit, even if it watches every port.
 */
#define RDS_MAX_ANSWERS		640

/* Sends @watch an event if the port's state has changed, or if its previous socket has gone. */
static void rds_port_watch_report(struct rds_port_watch *watch, u8 state,
				  struct rds_port_status status)
{
	bool is_answer = state == RDS_PORT_STATE_OPEN || state == RDS_PORT_STATE_CLOSED;
	bool socket_gone = is_answer && watch->instance && watch->instance != status.instance;
	struct rds_cmsg_port_event event = {
		.addr = watch->name.addr.ip,
		.scope_id = watch->name.addr.scope,
		.port = htons(watch->name.port),
		.state = state,
		.flags = socket_gone ? RDS_PORT_SOCKET_GONE : 0,
		.unread_ms = status.unread_ms,
	};

	if (is_answer)
		watch->instance = status.instance;
	if (watch->has_reported && state == watch->state && !socket_gone)
		return;
	watch->has_reported = true;
	watch->state = state;
	watch->changed(watch, &event);
}

static void rds_port_watch_report_status(struct rds_port_watch *watch,
					 struct rds_port_status status)
{
	u8 state = status.instance ? RDS_PORT_STATE_OPEN : RDS_PORT_STATE_CLOSED;

	rds_port_watch_report(watch, state, status);
}

/* Handles an event about the port's host. A host that is up has to be asked about the port, unless
 * it speaks the base protocol and so cannot answer.
 */
static void rds_port_watch_peer_changed(struct rds_watcher *watcher,
					const struct rds_cmsg_peer_event *event)
{
	struct rds_port_watch *watch = container_of(watcher, struct rds_port_watch, watcher);

	if (event->state == RDS_PEER_STATE_DOWN)
		rds_port_watch_report(watch, RDS_PORT_STATE_HOST_DOWN, (struct rds_port_status) {});
	else if (!(event->flags & RDS_PEER_EXTENDED))
		rds_port_watch_report(watch, RDS_PORT_STATE_UNKNOWN, (struct rds_port_status) {});
	else
		watcher->peer->watch.stale_ports |= RDS_CONG_MONITOR_MASK(watch->name.port);
}

/* Sends @count entries to the peer in one message. Returns false if there is no memory. */
static bool rds_port_watch_send(struct rds_peer *peer, const struct rds_wire_port *entries,
				unsigned int count, gfp_t gfp)
{
	struct rds_message *msg = rds_message_alloc(count * sizeof(*entries), gfp);

	if (!msg)
		return false;
	memcpy(msg->bytes, entries, msg->header.len);
	rds_watch_send(peer, msg);
	return true;
}

/* Sends one query for each watched port that is stale, using @entries as a buffer. The list is
 * sorted, so the watches on one port are adjacent. Returns false if there is no memory.
 */
static bool rds_port_watch_send_queries(struct rds_peer *peer, struct rds_wire_port *entries)
{
	struct rds_port_watch *watch;
	unsigned int count = 0;
	u16 previous = 0;

	list_for_each_entry(watch, &peer->watch.ports, node) {
		u16 port = watch->name.port;

		if (port == previous || !(peer->watch.stale_ports & RDS_CONG_MONITOR_MASK(port)))
			continue;
		previous = port;
		entries[count++] = (struct rds_wire_port) { RDS_PORT_QUERY, .port = htons(port) };
		if (count < RDS_MAX_PORT_ENTRIES)
			continue;
		if (!rds_port_watch_send(peer, entries, count, GFP_KERNEL))
			return false;
		count = 0;
	}
	if (!count)
		return true;
	return rds_port_watch_send(peer, entries, count, GFP_KERNEL);
}

/* Queries the peer's stale ports. If that is not possible now, the next round tries again. */
void rds_port_watch_ask(struct rds_peer *peer)
{
	struct rds_watch *watch = &peer->watch;
	struct rds_wire_port *entries;

	lockdep_assert_held(&peer->rn->peers_lock);
	if (!watch->stale_ports || list_empty(&watch->ports) || !watch->liveness.extended ||
	    READ_ONCE(peer->first.nr_unowned) >= RDS_MAX_QUERIES)
		return;
	entries = kzalloc_objs(*entries, RDS_MAX_PORT_ENTRIES);
	if (!entries)
		return;
	if (rds_port_watch_send_queries(peer, entries))
		watch->stale_ports = 0;
	kfree(entries);
}

/* Returns the status of a local port. It marks the port as watched first, so that
 * rds_port_changed() cannot skip a change that the result does not show.
 */
static struct rds_port_status rds_port_observe(struct rds_net *rn, const struct rds_addr *addr,
					       u16 port, const struct rds_peer *asker)
{
	lockdep_assert_held(&rn->peers_lock);
	set_bit(RDS_CONG_MONITOR_BIT(port), rn->watched_ports);
	/* Pairs with the barrier in rds_port_changed(). */
	smp_mb__after_atomic();
	return rds_sock_describe_port(rn, addr, port, asker);
}

static struct rds_wire_port rds_port_answer_query(struct rds_peer *peer, u16 port)
{
	struct rds_port_status status = rds_port_observe(peer->rn, &peer->id.local, port, peer);

	peer->watch.asked_ports |= RDS_CONG_MONITOR_MASK(port);
	return (struct rds_wire_port) {
		.type = RDS_PORT_ANSWER,
		.port = htons(port),
		.unread_ms = htonl(status.unread_ms),
		.instance = cpu_to_be64(status.instance),
	};
}

/* A watch that considers the host down ignores the answer, and asks again when the host is up. */
static void rds_port_take_answer(struct rds_peer *peer, const struct rds_wire_port *entry)
{
	struct rds_port_status status = { be64_to_cpu(entry->instance), ntohl(entry->unread_ms) };
	struct rds_port_watch *watch;

	list_for_each_entry(watch, &peer->watch.ports, node)
		if (watch->name.port == ntohs(entry->port) &&
		    !rds_watcher_finds_down(&watch->watcher))
			rds_port_watch_report_status(watch, status);
}

/* Handles and consumes a message of queries, answers and notices. Entries of an unknown type are
 * skipped. The answers to its queries are built in place, over the entries that have been read.
 *
 * The link's receiver calls this, and it may sleep. Returns 0, or -ENOMEM if the answers could not
 * be queued, in which case the message must not be acknowledged.
 */
int rds_port_watch_take(struct rds_peer *peer, struct rds_message *msg)
{
	struct rds_wire_port *entries = (struct rds_wire_port *)msg->bytes;
	unsigned int i, answers = 0;
	int err = 0;

	mutex_lock(&peer->rn->peers_lock);
	for (i = 0; i < msg->header.len / sizeof(*entries); i++) {
		u16 port = ntohs(entries[i].port);

		switch (entries[i].type) {
		case RDS_PORT_QUERY:
			entries[answers++] = rds_port_answer_query(peer, port);
			break;
		case RDS_PORT_ANSWER:
			rds_port_take_answer(peer, &entries[i]);
			break;
		case RDS_PORT_CHANGED:
			peer->watch.stale_ports |= RDS_CONG_MONITOR_MASK(port);
			break;
		}
	}
	if (answers) {
		if (READ_ONCE(peer->first.nr_unowned) >= RDS_MAX_ANSWERS)
			err = -ENOMEM;
		else if (!rds_port_watch_send(peer, entries, answers, GFP_KERNEL))
			err = -ENOMEM;
	}
	rds_port_watch_ask(peer);
	mutex_unlock(&peer->rn->peers_lock);
	rds_message_put(msg);
	return err;
}

/* Updates this host's own watches on the port. Returns true if any of its watches, on this port or
 * another, needs the port's bit in rn->watched_ports.
 */
static bool rds_port_notify_local_watches(struct rds_net *rn, const struct rds_endpoint *name)
{
	struct rds_port_status status = rds_sock_describe_port(rn, &name->addr, name->port, NULL);
	struct rds_port_watch *watch;
	bool is_watched = false;

	list_for_each_entry(watch, &rn->local_port_watches, node) {
		if (RDS_CONG_MONITOR_BIT(watch->name.port) != RDS_CONG_MONITOR_BIT(name->port))
			continue;
		is_watched = true;
		if (watch->name.port == name->port &&
		    rds_addr_equal(&watch->name.addr, &name->addr))
			rds_port_watch_report_status(watch, status);
	}
	return is_watched;
}

/* Sends a notice to each peer of this local address that has asked about a port with the same bit.
 * A notice is never repeated, so its allocation must not fail. Returns true if a peer of another
 * local address still needs the bit in rn->watched_ports.
 */
static bool rds_port_notify_peers(struct rds_net *rn, const struct rds_endpoint *name)
{
	struct rds_wire_port notice = { RDS_PORT_CHANGED, .port = htons(name->port) };
	u64 mask = RDS_CONG_MONITOR_MASK(name->port);
	bool is_watched = false;
	struct rds_peer *peer;

	list_for_each_entry(peer, &rn->peers, net_node) {
		if (!(peer->watch.asked_ports & mask))
			continue;
		if (!rds_addr_equal(&peer->id.local, &name->addr)) {
			is_watched = true;
			continue;
		}
		peer->watch.asked_ports &= ~mask;
		rds_port_watch_send(peer, &notice, 1, GFP_KERNEL | __GFP_NOFAIL);
	}
	return is_watched;
}

/* Notifies the watchers of a local port that a socket has bound or released it. May sleep. The
 * mutex is taken only if a port with the same bit is watched.
 */
void rds_port_changed(struct rds_net *rn, const struct rds_endpoint *name)
{
	bool is_watched;

	/* Pairs with the barrier in rds_port_observe(). */
	smp_mb();
	if (!test_bit(RDS_CONG_MONITOR_BIT(name->port), rn->watched_ports))
		return;
	mutex_lock(&rn->peers_lock);
	is_watched = rds_port_notify_local_watches(rn, name);
	is_watched |= rds_port_notify_peers(rn, name);
	assign_bit(RDS_CONG_MONITOR_BIT(name->port), rn->watched_ports, is_watched);
	mutex_unlock(&rn->peers_lock);
}

static void rds_port_watch_add_remote(struct rds_peer *peer, struct rds_port_watch *watch)
{
	struct rds_port_watch *later;

	list_for_each_entry(later, &peer->watch.ports, node)
		if (later->name.port >= watch->name.port)
			break;
	list_add_tail(&watch->node, &later->node);

	watch->watcher.changed = rds_port_watch_peer_changed;
	rds_watcher_add(peer->rn, &watch->watcher);
	WRITE_ONCE(peer->watch.wants_link, true);
	rds_port_watch_ask(peer);
	rds_channel_kick(&peer->first);
}

/* Starts @watch. Its first event follows as soon as the port's state is known. May sleep. */
void rds_port_watch_add(struct rds_net *rn, struct rds_port_watch *watch)
{
	mutex_lock(&rn->peers_lock);
	if (watch->watcher.peer) {
		rds_port_watch_add_remote(watch->watcher.peer, watch);
	} else {
		struct rds_port_status status;

		list_add_tail(&watch->node, &rn->local_port_watches);
		status = rds_port_observe(rn, &watch->name.addr, watch->name.port, NULL);
		rds_port_watch_report_status(watch, status);
	}
	mutex_unlock(&rn->peers_lock);
}

/* Stops @watch. Its callback is not running on return, and is not called again. May sleep. */
void rds_port_watch_remove(struct rds_net *rn, struct rds_port_watch *watch)
{
	mutex_lock(&rn->peers_lock);
	list_del(&watch->node);
	if (watch->watcher.peer)
		rds_watcher_remove(rn, &watch->watcher);
	mutex_unlock(&rn->peers_lock);
}
