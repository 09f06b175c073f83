// SPDX-License-Identifier: GPL-2.0
/*
 * A key of a's reaches the bytes registered and no others, and none at all
 * once it is released. Host b finds out by trying.
 */
#include <signal.h>

#include "lib/export.h"
#include "lib/pair.h"
#include "lib/pins.h"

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
		cookie = export_memory(sock, region, LEN, flags);
		hear(sock, "done");
		if (!has_pattern(region, LEN, 5))
			fail("the first write did not arrive");
		memset(region, 0, LEN);
	} else {
		cookie = import_cookie(sock);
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

/* Gives b a key, which it reads without a fence. */
static uint64_t share_for_a_read(const struct sock *sock, char *region, uint64_t flags)
{
	uint64_t cookie = on(A) ? export_memory(sock, region, LEN, flags) : import_cookie(sock);

	if (on(A))
		hear(sock, "done");
	else if (transfer_run(sock, transfer_of(READ, cookie, pages(PAGE), LEN)))
		fail("the read failed");
	greet(sock);
	return cookie;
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

TEST_F(keys, a_plain_free_kills_the_key_at_once_even_after_a_read)
{
	char *region = pages(PAGE);
	uint64_t cookie;

	skip_if_stock(A, "leaves a freed key working");
	cookie = share_for_a_read(&self->sock, region, 0);
	if (on(A))
		must(region_free(&self->sock, cookie, 0));
	expect_dead(&self->sock, region, cookie);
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

TEST_F(keys, one_write_kills_a_key_for_one_use_at_once)
{
	char *region = pages(PAGE);

	skip_if_any_stock("does not say that its transfer is over, or leaves the key working");
	expect_dead(&self->sock, region, share_a_key(&self->sock, region, RDS_RDMA_USE_ONCE));
}

TEST_F(keys, one_read_kills_a_key_for_one_use_at_once)
{
	char *region = pages(PAGE);

	skip_if_any_stock("does not say that its transfer is over, or leaves the key working");
	expect_dead(&self->sock, region, share_for_a_read(&self->sock, region, RDS_RDMA_USE_ONCE));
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

/*
 * A stock peer's message can overtake its READ, so the key that the message uses up has a grace
 * time. That lasts as long as the peer may repeat the READ, which is longest if a has dialled.
 */
static struct sock link_dialled_to_stock(int transport, int family)
{
	struct sock sock;

	if (is_stock(A) || !is_stock(B))
		skip("only the keys that we give to stock have a grace time");
	sock = pair_open_lane(family, fresh_lane());
	greet(&sock);
	return sock;
}

PAIR_FIXTURE(grace, link_dialled_to_stock)
FIXTURE_VARIANT_ADD(grace, rdma) { RDS_TRANS_IB, AF_INET };

/* Host b loses the data, and reads again for a second after its message has arrived. */
static uint64_t share_for_a_repeated_read(const struct sock *sock, uint64_t flags)
{
	char *memory = pattern_pages(LEN, this_side());
	uint64_t cookie = on(A) ? export_memory(sock, memory, LEN, flags) : import_cookie(sock);

	if (on(A)) {
		hear(sock, "done");
		meet();
	} else {
		outage_begin(sock->transport);
		must(transfer_start(sock,
				    transfer_of(READ | RDS_RDMA_NOTIFY_ME, cookie, memory, LEN)));
		meet();
		sleep_ms(1000);
		outage_end();
		if (transfer_status(sock, 0))
			fail("the read failed, with the flags %#lx", flags);
		/* Stock can report success when the message is acknowledged, before the data. */
		wait_until(has_pattern(memory, LEN, A));
	}
	greet(sock);
	return cookie;
}

TEST_F(grace, a_used_key_lets_the_read_finish_and_then_dies)
{
	const struct sock *sock = &self->sock;
	/* It takes the messages of the reads that still succeed. */
	struct sock prober = pair_open_beside(sock);
	uint64_t plain = share_for_a_repeated_read(sock, RDS_RDMA_USE_ONCE);
	uint64_t invalidating =
		share_for_a_repeated_read(sock, RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE);

	if (on(B)) {
		wait_until(!can_read(&prober, plain));
		wait_until(!can_read(&prober, invalidating));
	}
	meet();
}

TEST_F(grace, a_plain_free_ends_it)
{
	char *region = pages(PAGE);
	uint64_t cookie = share_for_a_read(&self->sock, region, RDS_RDMA_USE_ONCE);

	if (on(A))
		EXPECT_ERRNO(EINVAL, region_free(&self->sock, cookie, 0));
	expect_dead(&self->sock, region, cookie);
}

TEST_F(grace, freeing_cookie_0_ends_it)
{
	char *region = pages(PAGE);
	uint64_t cookie = share_for_a_read(&self->sock, region, RDS_RDMA_USE_ONCE);

	if (on(A))
		must(region_free(&self->sock, 0, 0));
	expect_dead(&self->sock, region, cookie);
}

TEST_F(grace, it_ends_if_its_user_needs_the_pages_on_any_socket)
{
	struct sock first, second;
	char *region = pages(PAGE);
	uint64_t cookie;

	if (on(A)) {
		pin_allowance_off();
		limit_locked_memory(PAGE);
		must(setresuid(1000, 0, 0));
	}
	first = pair_open_beside(&self->sock);
	second = pair_open_beside(&self->sock);
	if (on(A))
		act_as(1000);
	cookie = share_for_a_read(&first, region, RDS_RDMA_USE_ONCE);
	if (on(A))
		region_get(&second, pages(PAGE), PAGE, 0);
	expect_dead(&first, region, cookie);
}

TEST_F(grace, a_key_that_cannot_be_read_has_none)
{
	struct export export = export_page(&self->sock, RDS_ACCESS_WRITE | RDS_RDMA_USE_ONCE);

	expect_access(&self->sock, export, RDS_ACCESS_WRITE);
	expect_no_access(&self->sock, export, RDS_ACCESS_WRITE);
}

TEST_HARNESS_MAIN
