// SPDX-License-Identifier: GPL-2.0
/* Host a has a zone on one lane. Host b knows nothing of it, and may be stock. */
#include <arpa/inet.h>

#include "lib/container.h"
#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/pair.h"

#define ZONE "tenant"

static struct sock link_on_lane(int lane)
{
	struct sock sock = pair_open_lane(AF_INET, lane);

	greet(&sock);
	return sock;
}

static struct sock link_in_zone(const char *name, int lane)
{
	if (on(A))
		zone_add(name, lane, "owner 0");
	return link_on_lane(lane);
}

static struct sock link_outside(int transport, int family)
{
	skip_if_stock(A, "has no zones");
	return pair_link(transport, family);
}

/* "zones": the socket is in the default zone. */
PAIR_FIXTURE(zones, link_outside)
FIXTURE_VARIANT_ADD(zones, rdma) { RDS_TRANS_IB, AF_INET };

/* Host b sends from its socket of @lane, but to a's socket of @owner. */
static struct sock crossing(const struct sock *lane, const struct sock *owner)
{
	struct sock sock = on(A) ? *owner : *lane;

	sock.to = on(A) ? lane->to : owner->to;
	return sock;
}

static void expect_confined(const struct sock *owner, struct export export, const struct sock *lane,
			    uint64_t right)
{
	struct sock across = crossing(lane, owner);

	expect_no_access(&across, export, right);
	expect_access(owner, export, right);
}

TEST_F(zones, the_adapter_refuses_a_zones_key_on_another_lane)
{
	struct sock inside = link_in_zone(ZONE, ZONE_LANE);
	char *page = pages(PAGE);
	struct export window = export_page(&inside, RDS_ACCESS_ALL);
	struct export classic =
		export_of(on(A) ? region_get(&inside, page, PAGE, 0) : 0, page, PAGE);

	expect_confined(&inside, window, &self->sock, RDS_ACCESS_WRITE);
	if (is_stock(B))
		return;
	expect_confined(&inside, window, &self->sock, RDS_ACCESS_READ);
	expect_confined(&inside, classic, &self->sock, RDS_ACCESS_WRITE);
}

TEST_F(zones, a_zones_lane_reaches_no_key_but_its_own)
{
	const struct sock *outside = &self->sock;
	struct sock inside, neighbour;

	skip_if_stock(B, "takes a second to get over each refusal");
	inside = link_in_zone(ZONE, ZONE_LANE);
	neighbour = link_in_zone("neighbour", OTHER_ZONE_LANE);
	expect_confined(outside, export_page(outside, RDS_ACCESS_ALL), &inside, RDS_ACCESS_WRITE);
	expect_confined(&neighbour, export_page(&neighbour, RDS_ACCESS_ALL), &inside,
			RDS_ACCESS_READ);
}

/* No adapter sees these, so it is for the modules to refuse them. */
TEST_F(zones, an_atomic_does_not_cross_zones_either_way)
{
	const struct sock *outside = &self->sock;
	struct sock inside;

	skip_if_stock(B, "has no atomics");
	inside = link_in_zone(ZONE, ZONE_LANE);
	expect_confined(&inside, export_page(&inside, RDS_ACCESS_ALL), outside, RDS_ACCESS_ATOMIC);
	expect_confined(outside, export_page(outside, RDS_ACCESS_ALL), &inside, RDS_ACCESS_ATOMIC);
}

TEST_F(zones, a_key_for_one_use_is_used_up_only_from_its_zone)
{
	struct sock inside;
	struct export once;

	skip_if_stock(B, "takes a second to get over each refusal");
	inside = link_in_zone(ZONE, ZONE_LANE);
	once = export_page(&inside, RDS_ACCESS_WRITE | RDS_RDMA_USE_ONCE);
	expect_confined(&inside, once, &self->sock, RDS_ACCESS_WRITE);
	expect_no_access(&inside, once, RDS_ACCESS_WRITE);
}

/* A link that stayed would be in the wrong protection domain. */
TEST_F(zones, adding_and_deleting_a_zone_reset_the_links_of_its_lane)
{
	struct export outside = export_page(&self->sock, RDS_ACCESS_WRITE);
	struct sock sock;

	skip_if_stock(B, "takes a second for each link that breaks");
	sock = link_on_lane(ZONE_LANE);
	sock_close(&sock);
	sock = link_in_zone(ZONE, ZONE_LANE);
	expect_access(&sock, export_page(&sock, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
	expect_no_access(&sock, outside, RDS_ACCESS_WRITE);

	sock_close(&sock);
	if (on(A))
		ctl("zone del " ZONE);
	sock = link_on_lane(ZONE_LANE);
	expect_access(&sock, outside, RDS_ACCESS_WRITE);
}

/* The zone admits the addresses that share @prefix bits with the one next to b's. */
static struct sock open_in_zone_near_b(int lane, int prefix)
{
	struct in_addr near = host_addr(B, AF_INET).v4.sin_addr;
	char settings[64];

	near.s_addr ^= htonl(1);
	snprintf(settings, sizeof(settings), "owner 0 peer %s/%d", inet_ntoa(near), prefix);
	if (on(A))
		zone_add(ZONE, lane, settings);
	return pair_open_lane(AF_INET, lane);
}

TEST_F(zones, a_host_gets_no_link_until_it_is_listed)
{
	uint64_t refused = on(A) ? counter("ib_zone_refused") : 0;
	int lane = fresh_lane();
	struct sock sock = open_in_zone_near_b(lane, 32);

	if (on(A)) {
		EXPECT_ERRNO(EACCES, send_bytes(&sock, "", 0, 0));
		wait_until(counter("ib_zone_refused") > refused);
		EXPECT_TRUE(has_nothing(&sock));
	} else {
		say(&sock, "let me in");
	}
	meet();
	EXPECT_FALSE(link_is_up(&sock));
	meet();
	sock_close(&sock);
	if (on(A))
		ctl("zone del " ZONE);

	sock = open_in_zone_near_b(lane, 31);
	greet(&sock);
	expect_access(&sock, export_page(&sock, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
}

TEST_F(zones, a_host_that_is_not_listed_loses_the_link_that_it_had)
{
	struct sock sock;
	int lane;

	skip_if_stock(B, "takes a second for each link that breaks");
	lane = fresh_lane();
	sock = link_on_lane(lane);
	sock_close(&sock);
	sock = open_in_zone_near_b(lane, 32);
	wait_until(!link_is_up(&sock));
	meet();
}

#define WRITES 8

static void start_writes(const struct sock *sock, struct export export, uint64_t first)
{
	struct transfer put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, export.cookie,
					  pattern_pages(export.len, first), export.len);

	for (put.token = first; put.token < first + WRITES; put.token++)
		must(transfer_start(sock, put));
}

static void finish_writes(const struct sock *sock, struct export export, uint64_t first)
{
	for (uint64_t token = first; token < first + WRITES; token++) {
		if (on(A))
			hear(sock, "done");
		else if (transfer_status(sock, token))
			fail("a write in another zone failed");
	}
	if (on(A) && !has_pattern(export.start, export.len, first))
		fail("the writes in another zone left the wrong bytes");
}

TEST_F(zones, stale_keys_in_one_zone_harm_no_other)
{
	struct sock careless, careful;
	struct export stale, good;

	skip_if_stock(B, "takes a second to get over each refusal");
	careless = link_in_zone(ZONE, ZONE_LANE);
	careful = link_in_zone("neighbour", OTHER_ZONE_LANE);
	stale = export_page(&careless, RDS_ACCESS_WRITE);
	good = export_page(&careful, RDS_ACCESS_WRITE);
	if (on(A))
		must(window_unbind(&careless, stale.cookie));
	for (uint64_t first = 0; first < 4 * WRITES; first += WRITES) {
		meet();
		if (on(B)) {
			start_writes(&careful, good, first);
			EXPECT_REFUSAL(transfer_run(&careless,
						    transfer_of(WRITE, stale.cookie, "!", 1)));
		}
		finish_writes(&careful, good, first);
	}
	greet(&careless);
	if (on(A) && member(srq_of(ZONE), "shared")) {
		EXPECT_GE(member(srq_of(ZONE), "closed"), 4);
		EXPECT_EQ(0, member(srq_of("neighbour"), "closed"));
	}
}

static void replace_device(void)
{
	struct sock sock = sock_open_on(RDS_TRANS_IB, address_without_peers());
	struct rds_window_args args;
	uint64_t cookie;

	sock_set_tos(&sock, ZONE_LANE);
	args = window_of(pool_add(&sock, pages(PAGE), PAGE, RDS_ACCESS_READ), 0, PAGE,
			 RDS_ACCESS_READ);
	device_remove();
	if (error_of(window_try(&sock, args, &cookie)) != ENODEV)
		fail("a bind without an adapter did not fail with ENODEV");
	if (member(only_object(ctl("zone show " ZONE)), "pinned") != 2 * PAGE)
		fail("the zone is no longer charged for its two regions");
	device_return();
	sock_close(&sock);
}

TEST_F(zones, a_zone_and_its_regions_outlast_the_device)
{
	struct sock inside;
	struct export old, new;
	struct pool pool;

	skip_if_stock(B, "takes a second for each link that breaks");
	inside = link_in_zone(ZONE, ZONE_LANE);
	pool = pool_over(&inside, pages(PAGE), PAGE);
	old = export_window(pool, 0, PAGE, RDS_ACCESS_WRITE);
	if (on(A))
		replace_device();
	greet(&inside);
	greet(&self->sock);
	expect_confined(&inside, old, &self->sock, RDS_ACCESS_WRITE);
	new = export_window(pool, 0, PAGE, RDS_ACCESS_WRITE);
	if (on(A))
		EXPECT_ERRNO(0, window_unbind(&inside, old.cookie));
	expect_no_access(&inside, old, RDS_ACCESS_WRITE);
	expect_confined(&inside, new, &self->sock, RDS_ACCESS_WRITE);
}

TEST_HARNESS_MAIN
