/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixtures of the programs that run on one host. Each gives the case two sockets, a and b, that
 * send to each other.
 *
 * The cases assert what our modules do, but also run on stock. Those that fail there show the
 * differences that docs/differences.md lists.
 */
#ifndef LIB_LOCAL_H
#define LIB_LOCAL_H

#include "netns.h"
#include "stock.h"
#include "test.h"

SHARED_FIXTURES_BEGIN

static inline void local_begin(struct __test_metadata *test)
{
	test_begin(test);
	stock_deadline(8000);
}

static inline union addr rdma_addr(int family)
{
	return host_addr(this_side(), family);
}

static inline union addr loopback_addr(int family)
{
	return addr_parse(family == AF_INET ? "127.0.0.1" : "::1", 0);
}

static inline union addr addr_for(int transport, int family)
{
	return transport == TRANS_LOOPBACK ? loopback_addr(family) :
					     rdma_addr(family);
}

static inline void open_two(int transport, int family, struct sock *a,
			    struct sock *b)
{
	*a = sock_open_on(transport, addr_for(transport, family));
	*b = sock_open_on(transport, addr_for(transport, family));
	a->to = b->name;
	b->to = a->name;
}

/* Opens @a and @b in two new namespaces. The caller stays in a's, which has the lower address. */
static inline struct cable open_apart(enum addr_kind kind, struct sock *a,
				      struct sock *b)
{
	struct cable cable = cable_between(netns_new(), netns_new(), kind);

	stock_await_streams(&cable);
	cable_open_ends(&cable, a, b);
	return cable;
}

/* Checks that no earlier message of @from arrives, by sending one that would have to follow it. */
static inline void expect_no_trace(const struct sock *from,
				   const struct sock *to)
{
	say(from, "the first to arrive");
	hear(to, "the first to arrive");
}

/* The fixture "host" has both sockets on the IPv4 RDMA address, and a third that is unbound. */
FIXTURE(host)
{
	struct sock a;
	struct sock b;
	int unbound;
};

FIXTURE_SETUP(host)
{
	local_begin(_metadata);
	open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
	self->unbound = sock_unbound();
}

FIXTURE_TEARDOWN(host)
{
}

#define ADD_EVERY_TRANSPORT(fixture) \
	FIXTURE_VARIANT_ADD(fixture, loopback4) { TRANS_LOOPBACK, .family = AF_INET }; \
	FIXTURE_VARIANT_ADD(fixture, loopback6) { TRANS_LOOPBACK, .family = AF_INET6 }; \
	FIXTURE_VARIANT_ADD(fixture, rdma4) { RDS_TRANS_IB, .family = AF_INET }; \
	FIXTURE_VARIANT_ADD(fixture, rdma6) { RDS_TRANS_IB, .family = AF_INET6 }; \
	FIXTURE_VARIANT_ADD(fixture, tcp4) { RDS_TRANS_TCP, .family = AF_INET }; \
	FIXTURE_VARIANT_ADD(fixture, tcp6) { RDS_TRANS_TCP, .family = AF_INET6 }

/* The fixture "local" has both sockets on one address, with each transport and family in turn. */
FIXTURE(local)
{
	struct sock a;
	struct sock b;
};

FIXTURE_VARIANT(local)
{
	int transport;
	int family;
};

ADD_EVERY_TRANSPORT(local);

FIXTURE_SETUP(local)
{
	local_begin(_metadata);
	open_two(variant->transport, variant->family, &self->a, &self->b);
}

FIXTURE_TEARDOWN(local)
{
}

/* The fixture "apart" has the sockets in two namespaces, with an IPv4 TCP link that is up. */
FIXTURE(apart)
{
	struct sock a;
	struct sock b;
	struct cable cable;
};

FIXTURE_SETUP(apart)
{
	local_begin(_metadata);
	self->cable = open_apart(IPV4, &self->a, &self->b);
	ping(&self->a);
}

FIXTURE_TEARDOWN(apart)
{
}

/* The fixture "stranded" is like "apart", but the cable is cut, so no link ever comes up. */
FIXTURE(stranded)
{
	struct sock a;
	struct sock b;
};

FIXTURE_SETUP(stranded)
{
	struct cable cable;

	local_begin(_metadata);
	cable = cable_between(netns_new(), netns_new(), IPV4);
	cable_open_ends(&cable, &self->a, &self->b);
	cable_cut(&cable);
	/* Without a link, stock would block most sends for ever. */
	set_blocking(&self->a, false);
}

FIXTURE_TEARDOWN(stranded)
{
}

/* The fixture "cabled" has two namespaces and no link yet, with each kind of address in turn. */
FIXTURE(cabled)
{
	struct sock a;
	struct sock b;
	struct cable cable;
};

FIXTURE_VARIANT(cabled)
{
	enum addr_kind kind;
};

FIXTURE_VARIANT_ADD(cabled, ipv4) { IPV4 };
FIXTURE_VARIANT_ADD(cabled, ipv6) { IPV6 };
FIXTURE_VARIANT_ADD(cabled, link_local) { LINK_LOCAL };

FIXTURE_SETUP(cabled)
{
	local_begin(_metadata);
	self->cable = open_apart(variant->kind, &self->a, &self->b);
}

FIXTURE_TEARDOWN(cabled)
{
}

/* The fixture "anywhere" has the variants of "local", and one with two namespaces like "apart". */
FIXTURE(anywhere)
{
	struct sock a;
	struct sock b;
};

FIXTURE_VARIANT(anywhere)
{
	int transport;
	int family;
	bool apart;
};

ADD_EVERY_TRANSPORT(anywhere);
FIXTURE_VARIANT_ADD(anywhere, apart) { RDS_TRANS_TCP, AF_INET, true };

FIXTURE_SETUP(anywhere)
{
	local_begin(_metadata);
	if (variant->apart)
		open_apart(IPV4, &self->a, &self->b);
	else
		open_two(variant->transport, variant->family, &self->a,
			 &self->b);
}

FIXTURE_TEARDOWN(anywhere)
{
}

SHARED_FIXTURES_END

#endif
