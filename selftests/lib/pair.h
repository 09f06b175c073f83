/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixtures of the programs that run on two hosts. Each gives the case a
 * socket that sends to its counterpart on the other host.
 */
#ifndef LIB_PAIR_H
#define LIB_PAIR_H

#include "link.h"
#include "partner.h"
#include "test.h"

SHARED_FIXTURES_BEGIN

#define KEY_INQUIRY_MS "/proc/sys/net/rds/key_inquiry_ms"

/*
 * Begins a case on two hosts. It sets key_inquiry_ms to 0, so that transfers are posted even just
 * after a refusal, and every bad key reaches the adapter.
 */
static inline void pair_begin(struct __test_metadata *test)
{
	test_begin(test);
	if (!is_stock(this_side()))
		sysctl_set(KEY_INQUIRY_MS, 0);
	partner_join();
}

static inline void inquire_about_keys(void)
{
	write_number(KEY_INQUIRY_MS, 5000 * slowness());
}

static inline void pair_end(struct __test_metadata *test)
{
	if (!test->aborted)
		partner_leave();
}

/* Defines a fixture. @prepare(transport, family) opens the socket for each variant. */
#define PAIR_FIXTURE(name, prepare)					\
	FIXTURE(name) { struct sock sock; };				\
	FIXTURE_VARIANT(name) { int transport, family; };		\
	FIXTURE_TEARDOWN(name) { pair_end(_metadata); }			\
	FIXTURE_SETUP(name)						\
	{								\
		pair_begin(_metadata);					\
		self->sock = prepare(variant->transport, variant->family); \
	}

/* The fixture "pair" has a link that is up, on each transport and family in turn. */
PAIR_FIXTURE(pair, pair_link)
FIXTURE_VARIANT_ADD(pair, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(pair, rdma_ipv6) { RDS_TRANS_IB, AF_INET6 };
FIXTURE_VARIANT_ADD(pair, tcp) { RDS_TRANS_TCP, AF_INET };
FIXTURE_VARIANT_ADD(pair, tcp_ipv6) { RDS_TRANS_TCP, AF_INET6 };

/* The fixture "linked" is like "pair", over IPv4 only. */
PAIR_FIXTURE(linked, pair_link)
FIXTURE_VARIANT_ADD(linked, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(linked, tcp) { RDS_TRANS_TCP, AF_INET };

/* The fixtures "on_rdma" and "on_tcp" are like "linked", on one transport only. */
PAIR_FIXTURE(on_rdma, pair_link)
FIXTURE_VARIANT_ADD(on_rdma, rdma) { RDS_TRANS_IB, AF_INET };

PAIR_FIXTURE(on_tcp, pair_link)
FIXTURE_VARIANT_ADD(on_tcp, tcp) { RDS_TRANS_TCP, AF_INET };

#define EXPECT_REFUSAL(call) expect_refusal(call, #call)

static inline void expect_refusal(int status, const char *call)
{
	if (!is_refusal(status))
		fail("%s was not refused, but has status %d", call, status);
}

static inline void skip_unless_transfers(int transport)
{
	if (transport == RDS_TRANS_TCP)
		skip_if_any_stock("has no transfers over TCP");
}

static inline struct sock link_for_transfers(int transport, int family)
{
	skip_unless_transfers(transport);
	return pair_link(transport, family);
}

/* The fixture "exporting" is like "linked", but skips if the link cannot run transfers. */
PAIR_FIXTURE(exporting, link_for_transfers)
FIXTURE_VARIANT_ADD(exporting, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(exporting, tcp) { RDS_TRANS_TCP, AF_INET };

static inline struct sock link_of_ours(int transport, int family)
{
	skip_if_any_stock("has only the base protocol");
	return pair_link(transport, family);
}

/* The fixture "extended" is like "linked", but skips unless both hosts have our modules. */
PAIR_FIXTURE(extended, link_of_ours)
FIXTURE_VARIANT_ADD(extended, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(extended, tcp) { RDS_TRANS_TCP, AF_INET };

static inline struct sock never_linked(int transport, int family)
{
	return transport == RDS_TRANS_TCP ? pair_open_spare(A) :
					    pair_open_lane(family, fresh_lane());
}

/* The fixture "fresh" has a peer that has never had a link. */
PAIR_FIXTURE(fresh, never_linked)
FIXTURE_VARIANT_ADD(fresh, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(fresh, tcp) { RDS_TRANS_TCP, AF_INET };

static inline struct sock new_link_of_ours(int transport, int family)
{
	struct sock sock;

	skip_if_any_stock("has only the base protocol");
	sock = never_linked(transport, family);
	greet(&sock);
	return sock;
}

/*
 * The fixture "first_link" is like "extended", but with a new peer, on which no earlier case has
 * left channels or refusals.
 */
PAIR_FIXTURE(first_link, new_link_of_ours)
FIXTURE_VARIANT_ADD(first_link, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(first_link, tcp) { RDS_TRANS_TCP, AF_INET };

SHARED_FIXTURES_END

#endif
