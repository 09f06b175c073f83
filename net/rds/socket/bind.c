// SPDX-License-Identifier: GPL-2.0
/* The port table. Ports are per address, and common to all transports. */
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "peer/peer.h"
#include "peer/upcall.h"
#include "socket/sock.h"

#define RDS_FIRST_PORT	(RDS_PORT_PROBE + 1)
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

/* Returns the socket bound to @name, held, or NULL. It may be closing. */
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

/* The same, but only if that socket takes messages from @peer, or with NULL from this host. */
struct rds_sock *rds_sock_lookup_for(struct rds_net *rn, const struct rds_addr *addr, u16 port,
				     const struct rds_peer *peer)
{
	struct rds_sock *rs = rds_sock_lookup(rn, &(struct rds_endpoint) { *addr, port });

	if (!rs || rds_sock_hears(rs, peer))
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

static void rds_sock_count_flexible(struct rds_sock *rs, struct rds_home *home, int change)
{
	if (!rs->chose_transport && rs->transport->type == RDS_TRANS_IB)
		atomic_add(change, &home->nr_flexible);
}

static int rds_bind_to(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct rds_home *home;
	int err;

	if (name->port == RDS_PORT_PROBE)
		return -EINVAL;
	home = rds_home_get(rs->rn, &name->addr);
	if (!home)
		return -ENOMEM;
	err = rds_transport_attach(rs->transport, rs->rn->net);
	if (err)
		goto put_home;

	rs->name = *name;
	rs->instance = get_random_u64() | 1;
	err = name->port ? rds_port_claim(rs, name->port) : rds_port_claim_any(rs);
	if (err)
		goto detach;
	rds_sock_count_flexible(rs, home, 1);
	/* Whoever sees the socket bound also sees its name and transport. */
	smp_store_release(&rs->home, home);
	rds_inbox_review(rs);
	rds_port_changed(rs->rn, &rs->name);
	return 0;

detach:
	rds_transport_detach(rs->transport, rs->rn->net);
put_home:
	rds_home_put(home);
	return err;
}

static int rds_bind_locked(struct rds_sock *rs, const struct rds_endpoint *name)
{
	struct net *net = sock_net(&rs->sk);
	const struct rds_transport *transport;
	int err;

	if (rs->home || rds_addr_scopes_differ(&name->addr, &rs->destination.addr))
		return -EINVAL;
	if (rs->transport) {
		err = rs->transport->check_address(net, &name->addr);
		return err == -EADDRNOTAVAIL ? -ENOPROTOOPT : err ?: rds_bind_to(rs, name);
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
	if (!rds_addr_family_is_on(&endpoint.addr))
		return -EADDRNOTAVAIL;
	lock_sock(sock->sk);
	err = rds_bind_locked(rds_sk(sock->sk), &endpoint);
	release_sock(sock->sk);
	return err;
}

void rds_unbind(struct rds_sock *rs)
{
	if (!rs->home)
		return;
	rhashtable_remove_fast(&rs->rn->ports, &rs->port_node, rds_port_params);
	rds_port_changed(rs->rn, &rs->name);
}

/* A bound socket has no more use for links. */
void rds_sock_leave_transport(struct rds_sock *rs)
{
	rds_sock_count_flexible(rs, rs->home, -1);
	rds_transport_detach(rs->transport, rs->rn->net);
}

bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port,
		    const struct rds_peer *asker)
{
	struct rds_sock *rs = rds_sock_lookup_for(rn, addr, port, asker);

	if (rs)
		sock_put(&rs->sk);
	return rs;
}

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
