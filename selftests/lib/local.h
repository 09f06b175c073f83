/* SPDX-License-Identifier: GPL-2.0 */
/* The fixtures of the programs that run on one host. */
#ifndef LIB_LOCAL_H
#define LIB_LOCAL_H

#include "test.h"

static inline union addr rdma_addr(int family)
{
	return host_addr(this_side(), family);
}

static inline union addr loopback_addr(int family)
{
	return addr_parse(family == AF_INET ? "127.0.0.1" : "::1", 0);
}

/* Two sockets on one address that send to each other. */
static inline void open_two(union addr addr, struct sock *a, struct sock *b)
{
	*a = sock_open(addr);
	*b = sock_open(addr);
	a->to = b->name;
	b->to = a->name;
}

/* "host": two such sockets on the IPv4 RDMA address, and an unbound one. */
FIXTURE(host)
{
	struct sock a;
	struct sock b;
	int unbound;
};

FIXTURE_SETUP(host)
{
	test_begin(_metadata);
	open_two(rdma_addr(AF_INET), &self->a, &self->b);
	self->unbound = sock_unbound();
}

FIXTURE_TEARDOWN(host)
{
}

/* "local": two such sockets on each kind of address in turn. */
FIXTURE(local)
{
	struct sock a;
	struct sock b;
};

FIXTURE_VARIANT(local)
{
	union addr (*addr)(int family);
	int family;
};

FIXTURE_VARIANT_ADD(local, loopback4) { loopback_addr, AF_INET };
FIXTURE_VARIANT_ADD(local, loopback6) { loopback_addr, AF_INET6 };
FIXTURE_VARIANT_ADD(local, rdma4) { rdma_addr, AF_INET };
FIXTURE_VARIANT_ADD(local, rdma6) { rdma_addr, AF_INET6 };

FIXTURE_SETUP(local)
{
	test_begin(_metadata);
	open_two(variant->addr(variant->family), &self->a, &self->b);
}

FIXTURE_TEARDOWN(local)
{
}

#endif
