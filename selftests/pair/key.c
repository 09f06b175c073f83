// SPDX-License-Identifier: GPL-2.0
/*
 * A key of a's reaches the bytes registered and no others, and none at all
 * once it is released. Host b finds out by trying.
 */
#include <signal.h>

#include "lib/pair.h"

#define LEN 100

/* Soft-RoCE's keys are revoked one way by default, and an adapter's another. */
FIXTURE(keys)
{
	struct sock sock;
};

FIXTURE_VARIANT(keys)
{
	int transport;
	const char *rdma_parameters;
};

FIXTURE_VARIANT_ADD(keys, rdma) { RDS_TRANS_IB, NULL };
FIXTURE_VARIANT_ADD(keys, rdma_reused) { RDS_TRANS_IB, "reuse_mrs=1" };
FIXTURE_VARIANT_ADD(keys, tcp) { RDS_TRANS_TCP, NULL };

FIXTURE_SETUP(keys)
{
	pair_begin(_metadata);
	skip_unless_transfers(variant->transport);
	self->sock = pair_open(variant->transport, AF_INET);
	if (variant->rdma_parameters) {
		skip_if_any_stock("is slow to get over a reload");
		restart(A, &self->sock, variant->rdma_parameters);
	}
	greet(&self->sock);
}

FIXTURE_TEARDOWN(keys)
{
	pair_end(_metadata);
}

static int write_at(const struct sock *sock, uint64_t cookie, uint64_t offset,
		    size_t len)
{
	struct transfer put =
		transfer_of(WRITE, cookie, pattern_pages(len, 5), len);

	put.offset = offset;
	return transfer_run(sock, put);
}

/* Gives b a key and lets it prove that the key works. */
static uint64_t share_a_key(const struct sock *sock, char *region,
			    uint64_t flags)
{
	uint64_t cookie;

	if (on(A)) {
		cookie = lend(sock, region, LEN, flags);
		hear(sock, "done");
		if (!has_pattern(region, LEN, 5))
			fail("the first write did not arrive");
		memset(region, 0, LEN);
	} else {
		cookie = borrow(sock);
		if (write_at(sock, cookie, 0, LEN))
			fail("the first write failed");
	}
	/* No transfer is unacknowledged when the key goes. */
	meet();
	greet(sock);
	return cookie;
}

/* Nothing changes, no message arrives, and the hosts can still talk. */
static void expect_dead(const struct sock *sock, const char *region,
			uint64_t cookie)
{
	meet();
	if (on(B))
		EXPECT_REFUSAL(write_at(sock, cookie, 0, LEN));
	meet();
	greet(sock);
	if (!is_zero(region, LEN))
		fail("a dead key changed memory");
}

static bool can_read(const struct sock *sock, uint64_t cookie)
{
	static char byte;
	int status = transfer_run(sock, transfer_of(READ | RDS_RDMA_FENCE,
						    cookie, &byte, 1));

	if (status && !is_refusal(status))
		fail("a read ended with status %d", status);
	return !status;
}

/*
 * The reads that still succeed send their messages to a socket of their own.
 * Over TCP only the owner's will do, but there a key needs no time to die.
 */
static void wait_for_death(const struct sock *sock, uint64_t cookie)
{
	struct sock prober = pair_open_beside(sock);

	if (on(B) && over_tcp(sock) && can_read(sock, cookie))
		fail("the key still works");
	if (on(B))
		wait_until(!can_read(&prober, cookie));
	meet();
}

TEST_F(keys, not_one_byte_outside_the_region_is_reached)
{
	const struct sock *sock = &self->sock;
	char *memory = pages(PAGE);
	uint64_t cookie;

	skip_if_stock(A, "opens whole pages to a key");
	cookie = share_a_key(sock, memory + 1000, 0);
	if (on(B)) {
		uint64_t one_before = cookie - (1ULL << 32);

		EXPECT_REFUSAL(write_at(sock, one_before, 0, 1));
		EXPECT_REFUSAL(write_at(sock, cookie, LEN, 1));
		EXPECT_REFUSAL(write_at(sock, cookie, 0, LEN + 1));
		EXPECT_FALSE(can_read(sock, one_before));
		EXPECT_FALSE(can_read(sock, cookie + ((uint64_t)LEN << 32)));
	}
	meet();
	EXPECT_TRUE(is_zero(memory, PAGE));

	/* The key has outlived all those links. */
	meet();
	if (on(A)) {
		hear(sock, "done");
		EXPECT_TRUE(has_pattern(memory + 1000 + LEN - 1, 1, 5));
	} else {
		EXPECT_EQ(RDS_RDMA_SUCCESS, write_at(sock, cookie, LEN - 1, 1));
	}
}

TEST_F(keys, free_with_invalidate_kills_the_key_at_once)
{
	char *region = pages(PAGE);
	uint64_t cookie = share_a_key(&self->sock, region, 0);

	if (on(A))
		must(region_free(&self->sock, cookie, RDS_RDMA_INVALIDATE));
	expect_dead(&self->sock, region, cookie);
}

TEST_F(keys, a_plain_free_kills_the_key_soon)
{
	uint64_t cookie;

	skip_if_stock(A, "leaves a freed key working");
	cookie = share_a_key(&self->sock, pages(PAGE), 0);
	if (on(A))
		must(region_free(&self->sock, cookie, 0));
	wait_for_death(&self->sock, cookie);
}

TEST_F(keys, freeing_cookie_0_kills_the_keys_freed_before)
{
	char *region = pages(PAGE);
	uint64_t cookie = share_a_key(&self->sock, region, 0);

	if (on(A)) {
		must(region_free(&self->sock, cookie, 0));
		must(region_free(&self->sock, 0, 0));
	}
	expect_dead(&self->sock, region, cookie);
}

TEST_F(keys, one_use_releases_the_region)
{
	uint64_t cookie =
		share_a_key(&self->sock, pages(PAGE), RDS_RDMA_USE_ONCE);

	if (on(A))
		EXPECT_ERRNO(EINVAL, region_free(&self->sock, cookie, 0));
}

TEST_F(keys, one_use_kills_the_key_soon)
{
	uint64_t cookie;

	skip_if_stock(A, "leaves a used key working");
	cookie = share_a_key(&self->sock, pages(PAGE), RDS_RDMA_USE_ONCE);
	wait_for_death(&self->sock, cookie);
}

TEST_F(keys, one_use_with_invalidate_kills_the_key_at_once)
{
	uint64_t flags = RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE;
	char *region = pages(PAGE);

	skip_if_stock(A, "revokes the key some time later");
	expect_dead(&self->sock, region,
		    share_a_key(&self->sock, region, flags));
}

/* After an unfenced read a used-up key has a grace time, which this must end. */
TEST_F(keys, invalidate_kills_a_key_that_was_already_released)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PAGE);
	uint64_t cookie;

	skip_if_stock(A, "leaves a used key working");
	if (on(A)) {
		cookie = lend(sock, region, LEN, RDS_RDMA_USE_ONCE);
		hear(sock, "done");
	} else {
		cookie = borrow(sock);
		ASSERT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(sock, transfer_of(READ, cookie,
							 pages(PAGE), LEN)));
	}
	greet(sock);
	if (on(A))
		EXPECT_ERRNO(EINVAL,
			     region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	expect_dead(sock, region, cookie);
}

TEST_F(keys, close_kills_the_key)
{
	struct sock owner = pair_open_beside(&self->sock);
	char *region = pages(PAGE);
	uint64_t cookie = share_a_key(&owner, region, 0);

	if (on(A)) {
		sock_close(&owner);
		owner = sock_like(&owner);
	}
	expect_dead(&owner, region, cookie);
}

TEST_F(keys, the_death_of_its_process_kills_the_key)
{
	struct sock owner = pair_open_beside(&self->sock);
	char *region = shared_pages(PAGE);
	uint64_t cookie = 0;
	pid_t child;

	if (on(B)) {
		cookie = cookie_receive(&owner);
		ASSERT_EQ(RDS_RDMA_SUCCESS, write_at(&owner, cookie, 0, LEN));
		meet();
	} else {
		child = child_start();
		if (!child) {
			region_map(&owner, region, LEN, 0);
			pause();
		}
		hear(&owner, "done");
		meet();
		sock_close(&owner);
		must(kill(child, SIGKILL));
		ASSERT_EQ(128 + SIGKILL, child_result(child));
		memset(region, 0, LEN);
		owner = sock_like(&owner);
	}
	expect_dead(&owner, region, cookie);
}

TEST_F(keys, a_new_region_does_not_revive_an_old_key)
{
	char *region = pages(PAGE);
	uint64_t cookie;

	skip_if_stock(A, "does not reconnect while it holds a region");
	cookie = share_a_key(&self->sock, region, 0);
	if (on(A)) {
		must(region_free(&self->sock, cookie, RDS_RDMA_INVALIDATE));
		for (int i = 0; i < 16; i++)
			region_get(&self->sock, region, LEN, 0);
	}
	expect_dead(&self->sock, region, cookie);
}

/* A reused registration has 256 keys, and then starts again. */
TEST_F(keys, keys_stay_good_through_many_registrations)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PAGE);
	uint64_t cookie, first;

	skip_if_stock(A, "refuses RDS_GET_MR");
	first = share_a_key(sock, region, 0);
	cookie = first;
	for (int i = 0; on(A) && i < 300; i++) {
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
		cookie = region_get(sock, region, LEN, 0);
		ASSERT_TRUE(i >= 255 || cookie != first);
	}
	if (on(A))
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	cookie = share_a_key(sock, region, 0);
	if (on(A))
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	expect_dead(sock, region, cookie);
}

TEST_F(keys, a_key_dies_while_its_cookie_is_unacknowledged)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PAGE);
	uint64_t cookie;

	skip_if_stock(A, "keeps the key until the message is acknowledged");
	if (on(A)) {
		outage_begin(variant->transport);
		cookie = region_map(sock, region, LEN, 0);
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
		outage_end();
	} else {
		cookie = cookie_receive(sock);
	}
	expect_dead(sock, region, cookie);
}

TEST_HARNESS_MAIN
