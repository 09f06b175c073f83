// SPDX-License-Identifier: GPL-2.0
/* Parsing of the socket addresses that applications pass in, and connect() and getname(). */
#include "socket/sock.h"

/* Converts an IPv4 or IPv6 socket address to @endpoint. Only the family and the length are checked.
 * Returns 0, -EINVAL if @len is too short, or -EAFNOSUPPORT.
 */
int rds_name_parse(const void *name, int len, struct rds_endpoint *endpoint)
{
	const union rds_sockaddr *from = name;

	*endpoint = (struct rds_endpoint) {};
	if (len < (int)sizeof(sa_family_t))
		return -EINVAL;

	switch (from->any.sa_family) {
	case AF_INET:
		if (len < sizeof(from->v4))
			return -EINVAL;
		rds_addr_set_v4(&endpoint->addr, from->v4.sin_addr.s_addr);
		endpoint->port = ntohs(from->v4.sin_port);
		return 0;
	case AF_INET6:
		if (len < sizeof(from->v6))
			return -EINVAL;
		rds_addr_set_v6(&endpoint->addr, &from->v6.sin6_addr,
				from->v6.sin6_scope_id);
		endpoint->port = ntohs(from->v6.sin6_port);
		return 0;
	default:
		return -EAFNOSUPPORT;
	}
}

static bool rds_addr_is_unicast(const struct rds_addr *addr)
{
	__be32 v4 = rds_addr_v4(addr);

	if (rds_addr_is_v4(addr))
		return v4 && !ipv4_is_lbcast(v4) && !ipv4_is_multicast(v4);
	return !ipv6_addr_any(&addr->ip) && !ipv6_addr_is_multicast(&addr->ip);
}

static bool rds_addr_lacks_scope(const struct rds_addr *addr)
{
	return rds_addr_is_link_local(addr) && !addr->scope;
}

/* Like rds_name_parse(), but the address must be unicast, and have a scope if it is link-local.
 * Every fault gives -EINVAL, as bind() and sendmsg() require.
 */
int rds_name_parse_unicast(const void *name, int len, struct rds_endpoint *endpoint)
{
	if (rds_name_parse(name, len, endpoint))
		return -EINVAL;
	if (!rds_addr_is_unicast(&endpoint->addr) || rds_addr_lacks_scope(&endpoint->addr))
		return -EINVAL;
	return 0;
}

/* Returns the address and port that the socket is bound to, or zeroes if it is not bound. */
struct rds_endpoint rds_sock_name(struct rds_sock *rs)
{
	return rds_sock_is_bound(rs) ? rs->name : (struct rds_endpoint) {};
}

/* Returns the destination that connect() has set, or zeroes if the socket is not connected. */
struct rds_endpoint rds_sock_default_destination(struct rds_sock *rs)
{
	struct rds_endpoint destination;

	spin_lock_bh(&rs->lock);
	destination = rs->destination;
	spin_unlock_bh(&rs->lock);
	return destination;
}

/* Unlike bind() and sendmsg(), connect() has different errors for different bad addresses. */
static int rds_connect_check(sa_family_t family, const struct rds_addr *addr)
{
	if (rds_addr_is_unicast(addr))
		return rds_addr_lacks_scope(addr) ? -EINVAL : 0;
	if (family == AF_INET6)
		return -EPROTOTYPE;
	return rds_addr_v4(addr) ? -EINVAL : -EDESTADDRREQ;
}

/* connect() only records a default destination. It sends nothing, and opens no link. */
int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	struct rds_endpoint to;
	int err;

	err = rds_name_parse(name, len, &to);
	if (err)
		return err;
	err = rds_connect_check(name->sa_family, &to.addr);
	if (err)
		return err;

	lock_sock(&rs->sk);
	if (rs->laddr && rds_addr_scopes_differ(&rs->name.addr, &to.addr)) {
		err = -EINVAL;
	} else {
		spin_lock_bh(&rs->lock);
		rs->destination = to;
		spin_unlock_bh(&rs->lock);
	}
	release_sock(&rs->sk);
	return err;
}

int rds_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	union rds_sockaddr *to = (union rds_sockaddr *)name;
	struct rds_sock *rs = rds_sk(sock->sk);
	struct rds_endpoint remote = rds_sock_default_destination(rs);
	bool connected = !ipv6_addr_any(&remote.addr.ip);

	if (peer) {
		if (!connected)
			return -ENOTCONN;
		return rds_addr_to_sockaddr(&remote.addr, remote.port, to);
	}
	if (rds_sock_is_bound(rs))
		return rds_addr_to_sockaddr(&rs->name.addr, rs->name.port, to);

	/* An unbound socket's name is all zeroes, but has its destination's family if connected. */
	memset(to, 0, sizeof(*to));
	if (connected)
		to->any.sa_family = rds_addr_is_v4(&remote.addr) ? AF_INET : AF_INET6;
	return to->any.sa_family == AF_INET6 ? sizeof(to->v6) : sizeof(to->v4);
}
