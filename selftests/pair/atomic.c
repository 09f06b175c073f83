// SPDX-License-Identifier: GPL-2.0
/* Host a exports words of its memory, and b changes them atomically. */
#include "lib/atomic.h"
#include "lib/linger.h"
#include "lib/pair.h"

#define WORD sizeof(uint64_t)
#define UNTOUCHED 0x5555555555555555

static uint64_t share_words(const struct sock *sock, uint64_t *word, size_t count,
			    uint64_t flags)
{
	return on(A) ? export_memory(sock, word, count * WORD, flags) : import_cookie(sock);
}

static struct atomic at_offset(struct atomic atomic, uint64_t offset)
{
	atomic.args.remote_addr = offset;
	return atomic;
}

static struct atomic reported(struct atomic atomic, uint64_t token)
{
	atomic.args.flags |= RDS_RDMA_NOTIFY_ME;
	atomic.args.user_token = token;
	return atomic;
}

TEST_F(extended, each_operation_gives_the_old_value_and_leaves_the_new)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(3), *old = words(1);
	uint64_t cookie = share_words(sock, word, 3, 0);
	const struct {
		uint64_t before, after;
		struct atomic atomic;
	} steps[] = {
		{ 0xffffffff, 0x100000001, atomic_add(cookie, old, 2) },
		{ 5, UINT64_MAX, atomic_add(cookie, old, -6) },
		{ 7, 1ULL << 63, atomic_swap(cookie, old, 7, 1ULL << 63) },
		{ 7, 7, atomic_swap(cookie, old, 7 | 1ULL << 40, 9) },
		{ 0x01ff01ff, 0x02000100,
		  add_masked(atomic_add(cookie, old, 0x00010001), 0x80) },
		{ 0x1234, 0xab34,
		  swap_masked(atomic_swap(cookie, old, 0xff34, 0xabcd), 0xff, 0xff00) },
		{ 0x1234, 0x1234,
		  swap_masked(atomic_swap(cookie, old, 0x1235, 0xabcd), 0xff, 0xff00) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		word[1] = steps[i].before;
		meet();
		if (on(A)) {
			hear(sock, "done");
			EXPECT_EQ(steps[i].after, word[1]);
			EXPECT_EQ(0, word[0] | word[2]);
		} else {
			EXPECT_EQ(RDS_RDMA_SUCCESS,
				  atomic_run(sock, at_offset(steps[i].atomic, WORD)));
			EXPECT_EQ(steps[i].before, *old);
		}
	}
}

TEST_F(extended, a_refused_atomic_changes_nothing_and_keeps_the_link)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(3), old = UNTOUCHED, link = link_identity(sock);
	uint64_t cookie = share_words(sock, word, 2, 0);
	struct atomic add = atomic_add(cookie, &old, 1);
	const struct atomic bad[] = {
		atomic_add(cookie ^ 1, &old, 1),
		at_offset(add, 4),
		at_offset(add, 2 * WORD),
		at_offset(add, -WORD),
	};

	for (size_t i = 0; on(B) && i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, atomic_run(sock, bad[i]));
	meet();
	if (on(A))
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	meet();
	if (on(B))
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, atomic_run(sock, add));
	meet();
	greet(sock);
	EXPECT_TRUE(is_zero(word, 3 * WORD));
	EXPECT_EQ(UNTOUCHED, old);
	EXPECT_EQ(link, link_identity(sock));
}

/* A message with an atomic has its transfer carried, which must reach what an adapter would. */
TEST_F(extended, only_a_transfer_over_rdma_may_use_the_key_of_another_socket)
{
	const struct sock *sock = &self->sock;
	struct sock not_the_owner = pair_open_beside(sock);
	uint64_t *word = words(1), old = UNTOUCHED, link = link_identity(sock), forty = 40;
	uint64_t cookie = share_words(sock, word, 1, 0);
	struct transfer put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, &forty, WORD);
	struct control control = {};

	if (on(B)) {
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
			  atomic_run(&not_the_owner, atomic_add(cookie, &old, 1)));
		put.token = 1;
		control_add_transfer(&control, put);
		control_add_atomic(&control, reported(atomic_add(cookie, &old, 2), 2));
		must(send_with(&not_the_owner, "both", 4, &control, 0));
		EXPECT_EQ(over_tcp(sock) ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS,
			  transfer_status(&not_the_owner, 1));
		EXPECT_EQ(over_tcp(sock) ? RDS_RDMA_DROPPED : RDS_RDMA_REMOTE_ERROR,
			  transfer_status(&not_the_owner, 2));
	}
	meet();
	greet(&not_the_owner);
	EXPECT_EQ(on(A) && !over_tcp(sock) ? 40 : 0, *word);
	EXPECT_EQ(UNTOUCHED, old);
	EXPECT_EQ(link, link_identity(sock));
}

/* In one message, as tokens 1 and 2: writes 40 with one key, adds 2 with another. */
static void write_then_add(const struct sock *sock, uint64_t write_cookie,
			   uint64_t add_cookie, uint64_t *old)
{
	static uint64_t forty = 40;
	struct transfer put =
		transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, write_cookie, &forty, WORD);
	struct control control = {};

	put.token = 1;
	control_add_atomic(&control, reported(atomic_add(add_cookie, old, 2), 2));
	control_add_transfer(&control, put);
	must(send_with(sock, "both", 4, &control, 0));
}

TEST_F(extended, a_transfer_runs_ahead_of_the_atomic)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), cookie = share_words(sock, word, 1, 0);

	if (on(A)) {
		hear(sock, "both");
		EXPECT_EQ(42, *word);
	} else {
		write_then_add(sock, cookie, cookie, word);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 1));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 2));
		EXPECT_EQ(40, *word);
	}
}

TEST_F(extended, a_later_transfer_stays_behind_the_atomic)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(2), cookie = share_words(sock, word, 1, 0);
	struct transfer get = transfer_of(READ | RDS_RDMA_FENCE, cookie, word, WORD);

	for (uint64_t sum = 1; on(B) && sum <= 10; sum++) {
		must(atomic_start(sock, atomic_add(cookie, &word[1], 1)));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, get));
		EXPECT_EQ(sum, *word);
	}
}

TEST_F(extended, a_failed_transfer_takes_the_atomic_with_it)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), cookie = share_words(sock, word, 1, 0);

	if (on(B)) {
		write_then_add(sock, cookie ^ 1, cookie, word);
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(sock, 1));
		EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(sock, 2));
	}
	meet();
	greet(sock);
	EXPECT_EQ(0, *word);
}

TEST_F(extended, a_silent_atomic_brings_no_message_and_uses_up_no_key)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1);
	uint64_t cookie = share_words(sock, word, 1, RDS_RDMA_USE_ONCE);
	struct atomic add = atomic_add(cookie, word, 1);

	if (on(A)) {
		hear(sock, "a payload");
		EXPECT_EQ(2, *word);
		EXPECT_ERRNO(0, region_free(sock, cookie, 0));
		return;
	}
	add.args.flags = RDS_RDMA_SILENT;
	add.text = "";
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(sock, add));
	add.text = "a payload";
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(sock, add));
	EXPECT_EQ(1, *word);
}

TEST_F(extended, no_update_by_the_owners_cpu_is_lost)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), cookie = share_words(sock, word, 1, 0);
	uint64_t count = scaled(200), own = 0, one_of_b = 1ULL << 40;
	struct atomic add = atomic_add(cookie, word, one_of_b);

	if (on(B)) {
		for (uint64_t i = 0; i < count; i++)
			must(atomic_start(sock, add));
		return;
	}
	for (uint64_t since = now_ms(); *word / one_of_b < count;) {
		for (int i = 0; i < 10000; i++, own++)
			__atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST);
		ASSERT_LT(now_ms() - since, timeout_ms());
	}
	discard(sock, count);
	EXPECT_EQ(count * one_of_b + own, *word);
}

TEST_F(extended, an_atomic_whose_reply_was_lost_is_not_repeated)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), cookie = share_words(sock, word, 1, 0), old = UNTOUCHED;

	if (on(A)) {
		hear(sock, "done");
		meet();
	} else {
		/* Or a heartbeat could meet the outage, and the atomic would wait behind it. */
		wait_until(!unacknowledged(sock));
		outage_begin(variant->transport);
		must(atomic_start(sock, reported(atomic_add(cookie, &old, 1), 1)));
		meet();
		break_link_here(sock);
		outage_end();
		/* Quicker than waiting out the attempt that met the outage. */
		must(reset_link(sock));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 1));
		EXPECT_EQ(0, old);
	}
	meet();
	greet(sock);
	EXPECT_EQ(on(A), *word);
}

/* Whichever host runs our modules tries, and the other is none the wiser. */
static void expect_unsupported(const struct sock *sock, enum side trier)
{
	uint64_t *word = words(1), before;

	if (on(trier)) {
		before = counter("send_drop_unsupported");
		if (atomic_run(sock, atomic_add(1, word, 1)) != RDS_RDMA_UNSUPPORTED)
			fail("the atomic was not reported as unsupported");
		if (over_tcp(sock) &&
		    transfer_run(sock, transfer_of(WRITE, 1, word, WORD)) !=
		    RDS_RDMA_UNSUPPORTED)
			fail("the transfer was not reported as unsupported");
		if (counter("send_drop_unsupported") != before + 1 + over_tcp(sock))
			fail("what was unsupported was not counted");
		if (error_of(atomic_start(sock, atomic_add(1, word, 1))) != EOPNOTSUPP)
			fail("with no status to tell of it, the send did not fail");
	}
	meet();
	greet(sock);
}

TEST_F(linked, operations_that_stock_cannot_run_are_unsupported)
{
	if (is_stock(A) == is_stock(B))
		skip("needs stock at one end");
	expect_unsupported(&self->sock, is_stock(A) ? B : A);
}

TEST_F(fresh, operations_are_unsupported_without_extensions)
{
	skip_if_any_stock("has no extensions to turn off");
	if (on(A))
		sysctl_set("/proc/sys/net/rds/extensions", 0);
	meet();
	expect_unsupported(&self->sock, B);
	expect_unsupported(&self->sock, A);
}

TEST_HARNESS_MAIN
