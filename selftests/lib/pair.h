/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixtures of the programs that run on two hosts. Each gives the case a
 * socket that sends to its counterpart on the other host.
 */
#ifndef LIB_PAIR_H
#define LIB_PAIR_H

#include "partner.h"
#include "test.h"

static inline void pair_begin(struct __test_metadata *test)
{
	test_begin(test);
	partner_join();
}

static inline void pair_end(struct __test_metadata *test)
{
	if (!test->aborted)
		partner_leave();
}

/* "pair": the usual lane with its link up, over IPv4 and then IPv6. */
FIXTURE(pair)
{
	struct sock sock;
};

FIXTURE_VARIANT(pair)
{
	int family;
};

FIXTURE_VARIANT_ADD(pair, ipv4) { AF_INET };
FIXTURE_VARIANT_ADD(pair, ipv6) { AF_INET6 };

FIXTURE_SETUP(pair)
{
	pair_begin(_metadata);
	self->sock = pair_open(variant->family, 0);
	greet(&self->sock);
}

FIXTURE_TEARDOWN(pair)
{
	pair_end(_metadata);
}

/* "linked": the same, over IPv4 only. */
FIXTURE(linked)
{
	struct sock sock;
};

FIXTURE_SETUP(linked)
{
	pair_begin(_metadata);
	self->sock = pair_open(AF_INET, 0);
	greet(&self->sock);
}

FIXTURE_TEARDOWN(linked)
{
	pair_end(_metadata);
}

/* "fresh": an IPv4 lane that has never had a link. */
FIXTURE(fresh)
{
	struct sock sock;
};

FIXTURE_SETUP(fresh)
{
	pair_begin(_metadata);
	self->sock = pair_open(AF_INET, fresh_lane());
}

FIXTURE_TEARDOWN(fresh)
{
	pair_end(_metadata);
}

#endif
