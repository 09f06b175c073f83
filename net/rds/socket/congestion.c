// SPDX-License-Identifier: GPL-2.0
/* A sender that meets a congested port: it sleeps, or is refused and told later.
 * Being told is a hint to try again. There may be spurious hints, but none may
 * be missed.
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/sock.h"

static bool rds_is_congested(struct rds_sock *rs, struct rds_peer *peer,
			     const struct rds_endpoint *to)
{
	return peer ? rds_peer_is_congested(peer, to->port) :
		      rds_local_is_congested(rs->rn, to);
}

static void rds_congestion_await(struct rds_sock *rs, u16 port)
{
	spin_lock_bh(&rs->rn->refused_lock);
	if (!rs->refusals.awaited)
		list_add(&rs->refusals.node, &rs->rn->refused);
	rs->refusals.awaited |= RDS_CONG_MONITOR_MASK(port);
	spin_unlock_bh(&rs->rn->refused_lock);
}

static void rds_congestion_note_obstacle(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_refusals *refusals = &rs->refusals;
	bool known = false;
	unsigned int i;

	spin_lock_bh(&rs->lock);
	for (i = 0; i < RDS_MAX_AWAITED; i++)
		known |= refusals->obstacles[i].port == to->port &&
			 rds_addr_equal(&refusals->obstacles[i].addr, &to->addr);
	if (!known)
		refusals->obstacles[refusals->nr_obstacles++ % RDS_MAX_AWAITED] = *to;
	spin_unlock_bh(&rs->lock);
}

static bool rds_congestion_still_stops(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_peer_id id = rds_sock_peer_id(rs, &to->addr);
	struct rds_peer *peer = rds_peer_find(rs->rn, &id);
	bool congested = rds_is_congested(rs, peer, to);

	if (peer)
		rds_peer_put(peer);
	return congested;
}

/* Of the ports that have stopped this bound socket, gives those that are congested now. */
unsigned int rds_congestion_list_obstacles(struct rds_sock *rs,
					   struct rds_endpoint ports[RDS_MAX_AWAITED])
{
	unsigned int i, count = 0;

	spin_lock_bh(&rs->lock);
	memcpy(ports, rs->refusals.obstacles, sizeof(rs->refusals.obstacles));
	spin_unlock_bh(&rs->lock);

	for (i = 0; i < RDS_MAX_AWAITED; i++)
		if (ports[i].port && rds_congestion_still_stops(rs, &ports[i]))
			ports[count++] = ports[i];
	return count;
}

/* @peer is NULL for a port on this host. */
int rds_congestion_wait(struct rds_sock *rs, struct rds_peer *peer,
			const struct rds_endpoint *to, long *timeout)
{
	if (!rds_is_congested(rs, peer, to))
		return 0;
	rds_congestion_note_obstacle(rs, to);
	if (*timeout) {
		rds_count(rs->rn, cong_send_blocked);
		return rds_wait_to_send(rs, rs->rn->port_cleared,
					!rds_is_congested(rs, peer, to), timeout);
	}

	/* The port may have cleared just before we were on the list. */
	rds_congestion_await(rs, to->port);
	if (!rds_is_congested(rs, peer, to))
		return 0;
	rds_count(rs->rn, cong_send_error);
	return -ENOBUFS;
}

static void rds_congestion_tell(struct rds_sock *rs, u64 cleared)
{
	lockdep_assert_held(&rs->rn->refused_lock);
	rs->refusals.awaited &= ~cleared;
	if (!rs->refusals.awaited)
		list_del_init(&rs->refusals.node);

	spin_lock_bh(&rs->lock);
	if (rs->refusals.monitor)
		rs->refusals.cleared |= cleared;
	else
		WRITE_ONCE(rs->refusals.news, true);
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM | EPOLLWRBAND | EPOLLOUT | EPOLLWRNORM);
}

void rds_sock_ports_cleared(struct rds_net *rn, u64 mask)
{
	struct rds_sock *rs, *next;

	spin_lock_bh(&rn->refused_lock);
	list_for_each_entry_safe(rs, next, &rn->refused, refusals.node)
		if (rs->refusals.awaited & mask)
			rds_congestion_tell(rs, rs->refusals.awaited & mask);
	spin_unlock_bh(&rn->refused_lock);
	wake_up_interruptible_all(&rn->port_cleared);
}

u64 rds_congestion_take_cleared(struct rds_sock *rs, bool peek)
{
	u64 cleared;

	spin_lock_bh(&rs->lock);
	cleared = rs->refusals.cleared;
	if (!peek)
		rs->refusals.cleared = 0;
	spin_unlock_bh(&rs->lock);
	return cleared;
}

/* The reader's buffer was bad. */
void rds_congestion_put_back(struct rds_sock *rs, u64 cleared)
{
	spin_lock_bh(&rs->lock);
	if (rs->refusals.monitor)
		rs->refusals.cleared |= cleared;
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

void rds_congestion_forget(struct rds_sock *rs)
{
	spin_lock_bh(&rs->rn->refused_lock);
	list_del_init(&rs->refusals.node);
	rs->refusals.awaited = 0;
	spin_unlock_bh(&rs->rn->refused_lock);
}

void rds_congestion_monitor(struct rds_sock *rs, bool on)
{
	if (!on && READ_ONCE(rs->refusals.monitor))
		rds_congestion_forget(rs);

	spin_lock_bh(&rs->lock);
	WRITE_ONCE(rs->refusals.monitor, on);
	if (!on)
		rs->refusals.cleared = 0;
	spin_unlock_bh(&rs->lock);
}
