/* SPDX-License-Identifier: GPL-2.0 */
/* One representation for IPv4 and IPv6 addresses. */
#ifndef RDS_ADDR_H
#define RDS_ADDR_H

#include <linux/in.h>
#include <linux/in6.h>
#include <net/ipv6.h>

/* An IPv4 address is stored v4-mapped. @scope is an interface index for a link-local IPv6 address,
 * and 0 for any other, so that equal addresses can be compared and hashed as bytes.
 */
struct rds_addr {
	struct in6_addr ip;
	u32 scope;
};

/* An address and a port. It is hashed as bytes, so @zero takes the place of padding. */
struct rds_endpoint {
	struct rds_addr addr;
	u16 port;
	u16 zero;
};

union rds_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool rds_addr_is_v4(const struct rds_addr *addr)
{
	return ipv6_addr_v4mapped(&addr->ip);
}

/* With ipv6.disable=1 the kernel's IPv6 code is present, but has set up none of its tables. So test
 * this before passing an address to that code, or to the RDMA connection manager.
 */
static inline bool rds_addr_family_is_enabled(const struct rds_addr *addr)
{
	return rds_addr_is_v4(addr) || ipv6_mod_enabled();
}

static inline __be32 rds_addr_v4(const struct rds_addr *addr)
{
	return addr->ip.s6_addr32[3];
}

static inline bool rds_addr_equal(const struct rds_addr *a,
				  const struct rds_addr *b)
{
	return ipv6_addr_equal(&a->ip, &b->ip) && a->scope == b->scope;
}

/* Test whether both addresses are link-local, but on different interfaces. */
static inline bool rds_addr_scopes_differ(const struct rds_addr *a,
					  const struct rds_addr *b)
{
	return a->scope && b->scope && a->scope != b->scope;
}

static inline bool rds_addr_is_loopback(const struct rds_addr *addr)
{
	if (rds_addr_is_v4(addr))
		return ipv4_is_loopback(rds_addr_v4(addr));
	return ipv6_addr_loopback(&addr->ip);
}

static inline bool rds_addr_is_link_local(const struct rds_addr *addr)
{
	return (addr->ip.s6_addr32[0] & htonl(0xffc00000)) == htonl(0xfe800000);
}

/* Test whether @addr can be one end of a route. It must be unicast, and neither link-local nor a
 * loopback address.
 */
static inline bool rds_addr_is_routable(const struct rds_addr *addr)
{
	__be32 v4 = rds_addr_v4(addr);

	if (rds_addr_is_loopback(addr))
		return false;
	if (rds_addr_is_v4(addr))
		return !ipv4_is_zeronet(v4) && !ipv4_is_multicast(v4) && !ipv4_is_lbcast(v4);
	return !ipv6_addr_any(&addr->ip) && !ipv6_addr_is_multicast(&addr->ip) &&
	       !rds_addr_is_link_local(addr);
}

static inline void rds_addr_set_v4(struct rds_addr *addr, __be32 ip)
{
	ipv6_addr_set_v4mapped(ip, &addr->ip);
	addr->scope = 0;
}

static inline void rds_addr_set_v6(struct rds_addr *addr,
				   const struct in6_addr *ip, u32 scope)
{
	addr->ip = *ip;
	addr->scope = rds_addr_is_link_local(addr) ? scope : 0;
}

/* Fill in @name for the family of @addr, and return its length. @port is in host byte order. */
static inline int rds_addr_to_sockaddr(const struct rds_addr *addr, u16 port,
				       union rds_sockaddr *name)
{
	if (rds_addr_is_v4(addr)) {
		name->v4 = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = rds_addr_v4(addr),
		};
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = addr->ip,
		.sin6_scope_id = addr->scope,
	};
	return sizeof(name->v6);
}

bool rds_addr_is_local(struct net *net, const struct rds_addr *addr);
bool rds_addr_is_on_interface(struct net *net, const struct rds_addr *addr, int ifindex);

#endif
