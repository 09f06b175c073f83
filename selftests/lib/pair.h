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
 * Sets key_inquiry_ms to 0. Transfers are then posted even just after a refusal, so that every bad
 * key reaches the adapter.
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

/* @prepare(transport, family) makes the socket of each variant. */
#define PAIR_FIXTURE(name, prepare)					\
	FIXTURE(name) { struct sock sock; };				\
	FIXTURE_VARIANT(name) { int transport, family; };		\
	FIXTURE_TEARDOWN(name) { pair_end(_metadata); }			\
	FIXTURE_SETUP(name)						\
	{								\
		pair_begin(_metadata);					\
		self->sock = prepare(variant->transport, variant->family); \
	}

/* "pair": the usual link, already up, of each transport and family. */
PAIR_FIXTURE(pair, pair_link)
FIXTURE_VARIANT_ADD(pair, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(pair, rdma_ipv6) { RDS_TRANS_IB, AF_INET6 };
FIXTURE_VARIANT_ADD(pair, tcp) { RDS_TRANS_TCP, AF_INET };
FIXTURE_VARIANT_ADD(pair, tcp_ipv6) { RDS_TRANS_TCP, AF_INET6 };

/* "linked": the same, over IPv4 only. */
PAIR_FIXTURE(linked, pair_link)
FIXTURE_VARIANT_ADD(linked, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(linked, tcp) { RDS_TRANS_TCP, AF_INET };

/* "on_rdma" and "on_tcp": for what concerns one transport. */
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

/* "exporting": a link on which the two hosts can run transfers. */
PAIR_FIXTURE(exporting, link_for_transfers)
FIXTURE_VARIANT_ADD(exporting, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(exporting, tcp) { RDS_TRANS_TCP, AF_INET };

static inline struct sock link_of_ours(int transport, int family)
{
	skip_if_any_stock("has only the base protocol");
	return pair_link(transport, family);
}

/* "extended": a link between two hosts with our modules. */
PAIR_FIXTURE(extended, link_of_ours)
FIXTURE_VARIANT_ADD(extended, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(extended, tcp) { RDS_TRANS_TCP, AF_INET };

static inline struct sock never_linked(int transport, int family)
{
	return transport == RDS_TRANS_TCP ? pair_open_spare(A) :
					    pair_open_lane(family, fresh_lane());
}

/* "fresh": peers that have never had a link. */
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

/* "first_link": as "extended", but no earlier case has left channels or refusals on the peer. */
PAIR_FIXTURE(first_link, new_link_of_ours)
FIXTURE_VARIANT_ADD(first_link, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(first_link, tcp) { RDS_TRANS_TCP, AF_INET };

SHARED_FIXTURES_END

#endif
