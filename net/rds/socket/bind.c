// SPDX-License-Identifier: GPL-2.0
/* bind(), and each namespace's table of bound sockets.
 *
 * The table is keyed by address and port, so every local address has its own ports, and all
 * transports share them. Look-ups run under RCU. A socket enters the table before bind() has
 * finished, so a look-up ignores it until its local address (laddr) has been published.
 */
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "peer/peer.h"
#include "peer/upcall.h"
#include "socket/sock.h"

#define RDS_FIRST_PORT	(RDS_PORT_CTL_PING + 1)
#define RDS_NR_PORTS	(U16_MAX + 1 - RDS_FIRST_PORT)

static const struct rhashtable_params rds_port_params = {
	.key_len = sizeof(struct rds_endpoint),
	.key_offset = offsetof(struct rds_sock, name),
	.head_offset = offsetof(struct rds_sock, port_node),
	.automatic_shrinking = true,
};

int rds_ports_init(struct rds_net *rn)
{
	return rhashtable_init(&rn->ports, &rds_port_params);
}

/* Returns the socket that is bound to @name, with a reference, or NULL. The socket may be in the
 * middle of closing. Does not sleep.
 */
struct rds_sock *rds_sock_lookup(struct rds_net *rn,
				 const struct rds_endpoint *name)
{
	struct rds_sock *rs;

	rcu_read_lock();
	rs = rhashtable_lookup(&rn->ports, name, rds_port_params);
	if (rs && !(rds_sock_is_bound(rs) && refcount_inc_not_zero(&rs->sk.sk_refcnt)))
		rs = NULL;
	rcu_read_unlock();
	return rs;
}

/* Like rds_sock_lookup(), but returns NULL if SO_BINDTODEVICE hides the socket from the sender.
 * @peer is that sender, or NULL if the sender is on this host.
 */
struct rds_sock *rds_sock_lookup_for(struct rds_net *rn, const struct rds_addr *addr, u16 port,
				     const struct rds_peer *peer)
{
	struct rds_sock *rs = rds_sock_lookup(rn, &(struct rds_endpoint) { *addr, port });

	if (!rs || rds_sock_accepts_from(rs, peer))
		return rs;
	sock_put(&rs->sk);
	return NULL;
}

static int rds_port_claim(struct rds_sock *rs, u16 port)
{
	int err;

	rs->name.port = port;
	err = rhashtable_lookup_insert_fast(&rs->rn->ports, &rs->port_node,
					    rds_port_params);
	return err == -EEXIST ? -EADDRINUSE : err;
}

/* Claims the first free port, searching from a random one. */
static int rds_port_claim_any(struct rds_sock *rs)
{
	u32 i, first = get_random_u32_below(RDS_NR_PORTS);
	int err = -EADDRINUSE;

	for (i = 0; i < RDS_NR_PORTS && err == -EADDRINUSE; i++) {
		err = rds_port_claim(rs, RDS_FIRST_PORT + (first + i) % RDS_NR_PORTS);
		cond_resched();
	}
	return err;
}

/* Counts the RDMA sockets of a local address that did not insist on their transport. The address's
 * peers may fall back to TCP only while there is such a socket.
 */
static void rds_sock_count_fallback(struct rds_sock *rs, struct rds_laddr *laddr, int change)
{
	if (!rs->chose_transport && rs->transport->keys)
		atomic_add(change, &laddr->nr_may_fall_back);
}

/* Binds a socket whose transport has been decided. */
static int rds_bind_to(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct rds_laddr *laddr;
	int err;

	if (name->port == RDS_PORT_CTL_PING)
		return -EINVAL;
	laddr = rds_laddr_get(rs->rn, &name->addr);
	if (!laddr)
		return -ENOMEM;
	err = rds_transport_attach(rs->transport, rs->rn->net);
	if (err)
		goto put_laddr;

	rs->name = *name;
	/* To a port watch, an instance of 0 would mean that the port has no socket. */
	rs->instance = get_random_u64() | 1;
	if (name->port)
		err = rds_port_claim(rs, name->port);
	else
		err = rds_port_claim_any(rs);
	if (err)
		goto detach;
	rds_sock_count_fallback(rs, laddr, 1);
	/* Publishes the name and the transport. Pairs with the acquire in rds_sock_is_bound(). */
	smp_store_release(&rs->laddr, laddr);
	rds_inbox_recheck(rs);
	rds_port_changed(rs->rn, &rs->name);
	return 0;

detach:
	rds_transport_detach(rs->transport, rs->rn->net);
put_laddr:
	rds_laddr_put(laddr);
	return err;
}

static int rds_bind_locked(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct net *net = sock_net(&rs->sk);
	const struct rds_transport *transport;
	int err;

	if (rs->laddr || rds_addr_scopes_differ(&name->addr, &rs->destination.addr))
		return -EINVAL;

	/* SO_RDS_TRANSPORT has already chosen the transport, which must serve the address. */
	if (rs->transport) {
		err = rs->transport->check_address(net, &name->addr);
		if (err == -EADDRNOTAVAIL)
			return -ENOPROTOOPT;
		if (err)
			return err;
		return rds_bind_to(rs, name);
	}

	transport = rds_transport_choose(net, &name->addr);
	if (IS_ERR(transport))
		return PTR_ERR(transport);
	rs->transport = transport;
	err = rds_bind_to(rs, name);
	if (err) {
		rds_transport_put(rs->transport);
		rs->transport = NULL;
	}
	return err;
}

int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rds_endpoint endpoint;
	int err;

	err = rds_name_parse_unicast(name, len, &endpoint);
	if (err)
		return err;
	if (!rds_addr_family_is_enabled(&endpoint.addr))
		return -EADDRNOTAVAIL;
	lock_sock(sock->sk);
	err = rds_bind_locked(rds_sk(sock->sk), &endpoint);
	release_sock(sock->sk);
	return err;
}

/* Frees the port at close. The socket keeps its name and local address until it is freed. */
void rds_unbind(struct rds_sock *rs)
{
	if (!rs->laddr)
		return;
	rhashtable_remove_fast(&rs->rn->ports, &rs->port_node, rds_port_params);
	rds_port_changed(rs->rn, &rs->name);
}

/* Undoes what bind() did for the transport. A closed socket calls this once it has no messages left
 * to deliver, and so needs no more links.
 */
void rds_sock_leave_transport(struct rds_sock *rs)
{
	rds_sock_count_fallback(rs, rs->laddr, -1);
	rds_transport_detach(rs->transport, rs->rn->net);
}

/**
 * rds_sock_is_at() - test whether a port has a socket
 * @rn: the namespace
 * @addr: a local address
 * @port: the port
 * @asker: the peer that wants to know, or NULL for this host
 *
 * Context: Process context or softirq. Does not sleep, and does not take the socket's lock.
 * Return: true if a socket is bound to the port, and takes messages from @asker.
 */
bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port,
		    const struct rds_peer *asker)
{
	struct rds_sock *rs = rds_sock_lookup_for(rn, addr, port, asker);

	if (rs)
		sock_put(&rs->sk);
	return rs;
}

/**
 * rds_sock_describe_port() - get the status of a port, for a port watch
 * @rn: the namespace
 * @addr: a local address
 * @port: the port
 * @asker: the peer that wants to know, or NULL for this host
 *
 * Context: Does not sleep. Takes the socket's lock, so the caller must not hold a channel's.
 * Return: The socket's instance and the age of its oldest unread message; or zeroes if the port has
 * no socket that takes messages from @asker.
 */
struct rds_port_status rds_sock_describe_port(struct rds_net *rn, const struct rds_addr *addr,
					      u16 port, const struct rds_peer *asker)
{
	struct rds_sock *rs = rds_sock_lookup_for(rn, addr, port, asker);
	struct rds_port_status status = {};

	if (!rs)
		return status;
	status.instance = rs->instance;
	spin_lock_bh(&rs->lock);
	status.unread_ms = rds_inbox_age_ms(rs);
	spin_unlock_bh(&rs->lock);
	sock_put(&rs->sk);
	return status;
}
