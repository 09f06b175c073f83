// SPDX-License-Identifier: GPL-2.0
/* Sending to a congested port.
 *
 * A blocking send sleeps on rn->port_cleared until the port clears. A non-blocking send fails with
 * ENOBUFS, and its socket is notified later:
 *
 * 1. The send sets the port's bit in the socket's mask of awaited ports, and puts the socket on
 *    rn->refused.
 * 2. When ports clear, here or at a peer, rds_sock_ports_cleared() finds the sockets that await
 *    their bits.
 * 3. With RDS_CONG_MONITOR on, recvmsg() returns those bits in a control message. With it off,
 *    poll() reports an event.
 *
 * A bit stands for every port that is equal modulo 64, on any host. So a notification is only a
 * hint to try again. Spurious hints are allowed, but none may be missed.
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/sock.h"

static bool rds_is_congested(struct rds_sock *rs, struct rds_peer *peer,
			     const struct rds_endpoint *to)
{
	if (peer)
		return rds_peer_is_congested(peer, to->port);
	return rds_local_is_congested(rs->rn, to);
}

static void rds_congestion_await(struct rds_sock *rs, u16 port)
{
	spin_lock_bh(&rs->rn->refused_lock);
	if (!rs->refusals.awaited)
		list_add(&rs->refusals.node, &rs->rn->refused);
	rs->refusals.awaited |= RDS_CONG_MONITOR_MASK(port);
	spin_unlock_bh(&rs->rn->refused_lock);
}

/* Records @to, so that an operator can see which ports hold the socket up. */
static void rds_congestion_note_blocker(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_refusals *refusals = &rs->refusals;
	bool known = false;
	unsigned int i;

	spin_lock_bh(&rs->lock);
	for (i = 0; i < RDS_MAX_AWAITED; i++)
		known |= refusals->blockers[i].port == to->port &&
			 rds_addr_equal(&refusals->blockers[i].addr, &to->addr);
	if (!known)
		refusals->blockers[refusals->nr_blockers++ % RDS_MAX_AWAITED] = *to;
	spin_unlock_bh(&rs->lock);
}

static bool rds_congestion_still_blocks(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_peer_id id = rds_sock_peer_id(rs, &to->addr);
	struct rds_peer *peer = rds_peer_find(rs->rn, &id);
	bool congested = rds_is_congested(rs, peer, to);

	if (peer)
		rds_peer_put(peer);
	return congested;
}

/* Fills @ports with those that have lately stopped this bound socket and are still congested.
 * Returns how many there are.
 */
unsigned int rds_congestion_list_blockers(struct rds_sock *rs,
					  struct rds_endpoint ports[RDS_MAX_AWAITED])
{
	unsigned int i, count = 0;

	spin_lock_bh(&rs->lock);
	memcpy(ports, rs->refusals.blockers, sizeof(rs->refusals.blockers));
	spin_unlock_bh(&rs->lock);

	for (i = 0; i < RDS_MAX_AWAITED; i++)
		if (ports[i].port && rds_congestion_still_blocks(rs, &ports[i]))
			ports[count++] = ports[i];
	return count;
}

/**
 * rds_congestion_wait() - wait until a send's destination port is not congested
 * @rs: the sending socket
 * @peer: the peer of @to, or NULL if @to is on this host
 * @to: the destination
 * @timeout: how long to wait, in jiffies, or 0 for a non-blocking send; reduced by the time waited
 *
 * Context: Process context. May sleep.
 * Return: 0 if the send may go on. -ENOBUFS if it may not wait, and the socket is then notified
 * when the port clears. Otherwise -ETIMEDOUT, -ERESTARTSYS, or -EPIPE after shutdown().
 */
int rds_congestion_wait(struct rds_sock *rs, struct rds_peer *peer,
			const struct rds_endpoint *to, long *timeout)
{
	if (!rds_is_congested(rs, peer, to))
		return 0;
	rds_congestion_note_blocker(rs, to);
	if (*timeout) {
		rds_count(rs->rn, cong_send_blocked);
		return rds_wait_to_send(rs, rs->rn->port_cleared,
					!rds_is_congested(rs, peer, to), timeout);
	}

	/* Check again once on the list, or a port that has just cleared would never be reported. */
	rds_congestion_await(rs, to->port);
	if (!rds_is_congested(rs, peer, to))
		return 0;
	rds_count(rs->rn, cong_send_error);
	return -ENOBUFS;
}

static void rds_congestion_notify(struct rds_sock *rs, u64 cleared)
{
	lockdep_assert_held(&rs->rn->refused_lock);
	rs->refusals.awaited &= ~cleared;
	if (!rs->refusals.awaited)
		list_del_init(&rs->refusals.node);

	spin_lock_bh(&rs->lock);
	if (rs->refusals.monitor)
		rs->refusals.cleared |= cleared;
	else
		WRITE_ONCE(rs->refusals.retry_hint, true);
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM | EPOLLWRBAND | EPOLLOUT | EPOLLWRNORM);
}

/**
 * rds_sock_ports_cleared() - wake the senders that wait for congested ports
 * @rn: the namespace
 * @mask: the ports that have cleared, here or at a peer, as RDS_CONG_MONITOR_MASK() bits
 *
 * Context: Process or softirq context. Takes rn->refused_lock and the locks of sockets, so the
 * caller must hold no socket's or channel's lock.
 */
void rds_sock_ports_cleared(struct rds_net *rn, u64 mask)
{
	struct rds_sock *rs, *next;

	spin_lock_bh(&rn->refused_lock);
	list_for_each_entry_safe(rs, next, &rn->refused, refusals.node)
		if (rs->refusals.awaited & mask)
			rds_congestion_notify(rs, rs->refusals.awaited & mask);
	spin_unlock_bh(&rn->refused_lock);
	wake_up_interruptible_all(&rn->port_cleared);
}

/* Returns the mask for RDS_CMSG_CONG_UPDATE, and resets it unless this is a @peek. */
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

/* recvmsg() could not copy @cleared to the application, so it has to be reported again. */
void rds_congestion_put_back(struct rds_sock *rs, u64 cleared)
{
	spin_lock_bh(&rs->lock);
	if (rs->refusals.monitor)
		rs->refusals.cleared |= cleared;
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Stops waiting for any port to clear. */
void rds_congestion_forget(struct rds_sock *rs)
{
	spin_lock_bh(&rs->rn->refused_lock);
	list_del_init(&rs->refusals.node);
	rs->refusals.awaited = 0;
	spin_unlock_bh(&rs->rn->refused_lock);
}

/* Sets RDS_CONG_MONITOR. Turning it off discards both the awaited and the unreported ports. */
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
