// SPDX-License-Identifier: GPL-2.0
/* Who may enter a zone, what it may pin, and what keeps it apart on one host. */
#include <sys/ioctl.h>

#include "lib/atomic.h"
#include "lib/ctl.h"
#include "lib/local.h"
#include "lib/pins.h"
#include "lib/window.h"

#define ZONE "tenant"

FIXTURE(zone)
{
	struct sock outside;
};

FIXTURE_SETUP(zone)
{
	local_begin(_metadata);
	skip_if_stock(this_side(), "has no zones");
	self->outside = sock_open(rdma_addr(AF_INET));
}

FIXTURE_TEARDOWN(zone)
{
}

static int enter(const struct sock *sock, rds_tos_t lane)
{
	return ioctl(sock->fd, SIOCRDSSETTOS, &lane);
}

static struct sock open_on_lane(int lane)
{
	struct sock sock = sock_open(rdma_addr(AF_INET));

	sock_set_tos(&sock, lane);
	return sock;
}

static uint64_t shown(const char *key)
{
	return member(only_object(ctl("zone show " ZONE)), key);
}

TEST_F(zone, only_its_owner_and_the_administrator_may_enter)
{
	struct sock owners = sock_open(rdma_addr(AF_INET));

	zone_add(ZONE, ZONE_LANE, "owner 1000");
	act_as(1001);
	EXPECT_ERRNO(EACCES, enter(&self->outside, ZONE_LANE));
	EXPECT_ERRNO(0, enter(&self->outside, OTHER_ZONE_LANE));
	act_as(1000);
	EXPECT_ERRNO(0, enter(&owners, ZONE_LANE));
	EXPECT_ERRNO(0, region_try(&owners, pages(PAGE), PAGE));
	act_as(0);
	open_on_lane(ZONE_LANE);
	EXPECT_EQ(2, shown("sockets"));
}

TEST_F(zone, a_stranger_who_is_handed_its_socket_gets_no_key)
{
	char *page = pages(PAGE);
	uint64_t handle, result;
	struct sock inside;

	zone_add(ZONE, ZONE_LANE, "owner 1000");
	inside = open_on_lane(ZONE_LANE);
	inside.to = self->outside.name;
	handle = pool_add(&inside, page, PAGE, RDS_ACCESS_ALL);
	act_as(1001);
	EXPECT_ERRNO(EACCES, region_try(&inside, page, PAGE));
	EXPECT_ERRNO(EACCES, region_try_map(&inside, page, PAGE));
	EXPECT_ERRNO(EACCES, pool_try(&inside, page, PAGE, RDS_ACCESS_ALL, &result));
	EXPECT_ERRNO(EACCES, pool_try_share(&inside, inside.fd, handle, &result));
	EXPECT_ERRNO(EACCES,
		     window_try(&inside, window_of(handle, 0, PAGE, RDS_ACCESS_READ), &result));
	act_as(0);
	EXPECT_EQ(PAGE, shown("pinned"));
}

TEST_F(zone, it_cannot_be_added_over_a_socket_nor_deleted_under_one)
{
	struct sock sock = open_on_lane(ZONE_LANE);

	EXPECT_EQ(1, ctl_try("zone add " ZONE " tos %d owner 0", ZONE_LANE).status);
	sock_close(&sock);
	zone_add(ZONE, ZONE_LANE, "owner 0");
	sock = open_on_lane(ZONE_LANE);
	EXPECT_EQ(1, ctl_try("zone del " ZONE).status);
	EXPECT_EQ(1, shown("sockets"));
	sock_close(&sock);
	EXPECT_EQ(0, ctl_try("zone del " ZONE).status);
}

/* Its key would be in the wrong zone. */
TEST_F(zone, a_socket_neither_enters_after_registering_nor_leaves)
{
	struct sock inside;

	zone_add(ZONE, ZONE_LANE, "owner 0");
	inside = open_on_lane(ZONE_LANE);
	pool_add(&self->outside, pages(PAGE), PAGE, RDS_ACCESS_ALL);
	EXPECT_ERRNO(EINVAL, enter(&self->outside, ZONE_LANE));
	EXPECT_ERRNO(EINVAL, enter(&inside, 0));
	EXPECT_EQ(1, shown("sockets"));
}

TEST_F(zone, its_sockets_share_one_budget_and_give_it_back)
{
	char *memory = pages(16 * PAGE);
	struct sock one, other;
	uint64_t handle, shared, cookie;

	zone_add(ZONE, ZONE_LANE, "owner 0 budget 64K");
	one = open_on_lane(ZONE_LANE);
	other = open_on_lane(ZONE_LANE);
	handle = pool_add(&one, memory, 12 * PAGE, RDS_ACCESS_ALL);
	EXPECT_ERRNO(EDQUOT, pool_try(&other, memory + 1, 4 * PAGE, RDS_ACCESS_ALL, &shared));
	cookie = region_get(&other, memory, 4 * PAGE, 0);
	EXPECT_ERRNO(EDQUOT, region_try(&one, memory, 1));
	EXPECT_ERRNO(0, region_try(&self->outside, memory, 16 * PAGE));
	must(pool_try_share(&other, one.fd, handle, &shared));
	EXPECT_EQ(16 * PAGE, shown("pinned"));

	must(region_free(&other, cookie, RDS_RDMA_INVALIDATE));
	sock_close(&one);
	EXPECT_ERRNO(EFAULT, pool_try(&other, bad_pointer(), 1, RDS_ACCESS_ALL, &handle));
	EXPECT_EQ(12 * PAGE, shown("pinned"));
	must(pool_free(&other, shared));
	pool_add(&other, memory, 16 * PAGE, RDS_ACCESS_ALL);
	sock_close(&other);
	EXPECT_EQ(0, shown("pinned"));
}

/* The owner's key is for one use, which the stranger must not take from it. */
static void expect_apart(struct sock owner, struct sock stranger)
{
	struct sock friend = open_on_lane(owner.tos);
	char *page = pages(PAGE), *local = pattern_pages(PAGE, 1);
	uint64_t handle = pool_add(&owner, page, PAGE, RDS_ACCESS_ALL), shared;
	uint64_t cookie =
		window_bind(&owner, window_of(handle, 0, PAGE, RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE));
	struct transfer put = transfer_of(WRITE, cookie, local, PAGE);

	stranger.to = owner.name;
	friend.to = owner.name;
	if (error_of(pool_try_share(&stranger, owner.fd, handle, &shared)) != EXDEV)
		fail("sharing a region across zones did not give EXDEV");
	if (!is_refusal(transfer_run(&stranger, put)) ||
	    !is_refusal(transfer_run(&stranger, transfer_of(READ, cookie, local, PAGE))) ||
	    !is_refusal(atomic_run(&stranger, atomic_add(cookie, words(1), 1))) ||
	    !is_zero(page, PAGE))
		fail("lane %d reached the memory of lane %d", stranger.tos, owner.tos);
	expect_no_trace(&stranger, &owner);
	if (transfer_run(&friend, put) || !has_pattern(page, PAGE, 1))
		fail("the key does not work in its own zone");
	hear(&owner, "done");
}

TEST_F(zone, messages_cross_between_zones_but_memory_does_not)
{
	zone_add(ZONE, ZONE_LANE, "owner 0");
	zone_add("neighbour", OTHER_ZONE_LANE, "owner 0");
	expect_apart(open_on_lane(ZONE_LANE), open_on_lane(0));
	expect_apart(open_on_lane(0), open_on_lane(ZONE_LANE));
	expect_apart(open_on_lane(ZONE_LANE), open_on_lane(OTHER_ZONE_LANE));
}

TEST_F(zone, a_tcp_socket_can_enter_no_zone_and_reaches_none)
{
	struct sock tcp = sock_open_on(RDS_TRANS_TCP, rdma_addr(AF_INET));

	zone_add(ZONE, ZONE_LANE, "owner 1000");
	EXPECT_ERRNO(EOPNOTSUPP, enter(&tcp, ZONE_LANE));
	act_as(1000);
	EXPECT_ERRNO(EOPNOTSUPP, enter(&tcp, ZONE_LANE));
	EXPECT_ERRNO(0, enter(&tcp, OTHER_ZONE_LANE));
	act_as(0);
	EXPECT_EQ(0, shown("sockets"));
	expect_apart(open_on_lane(ZONE_LANE), tcp);
}

TEST_HARNESS_MAIN
