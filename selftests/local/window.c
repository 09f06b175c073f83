// SPDX-License-Identifier: GPL-2.0
/* Windows: binding and revoking them, and what their keys let b do to a's memory. */
#include "lib/atomic.h"
#include "lib/container.h"
#include "lib/pooled.h"

#define ALL RDS_ACCESS_ALL
#define MAX_WINDOWS 65536
#define SOFT_ROCE_PAGES 512
#define UNKNOWN 0x7777777777777777

static struct control bind_control(struct rds_window_args args, uint64_t *cookie)
{
	struct control control = {};

	args.cookie_addr = (uintptr_t)cookie;
	control_add(&control, RDS_CMSG_WINDOW_BIND, &args, sizeof(args));
	return control;
}

static ssize_t send_bind(const struct sock *sock, struct rds_window_args args, uint64_t *cookie)
{
	struct control control = bind_control(args, cookie);

	return send_with(sock, "key", 3, &control, MSG_DONTWAIT);
}

/* The errno, which must be the same for the option and the control message. */
static int refusal(const struct sock *sock, struct rds_window_args args)
{
	int by_option = error_of(window_try(sock, args, bad_pointer()));
	int by_message = error_of(send_bind(sock, args, bad_pointer()));

	if (by_option != by_message)
		fail("the errors are %d by option and %d by message", by_option, by_message);
	return by_option;
}

static struct rds_window_args notifying(uint64_t token, struct rds_window_args args)
{
	args.flags |= RDS_RDMA_NOTIFY_ME;
	args.user_token = token;
	return args;
}

static struct rds_window_args unbinding(uint64_t cookie)
{
	return (struct rds_window_args){ .old_cookie = cookie };
}

TEST_F(served, a_key_reaches_exactly_its_window)
{
	static const int64_t outside[] = { 1, -1, PAGE, -(int64_t)PAGE, 1LL << 32, INT64_MIN };
	size_t start = 2 * PAGE + 104;
	uint64_t cookie = window_over(&self->a, self->pool, start, PAGE), *old = words(1);
	char *data = pattern_pages(PAGE + 1, 1);

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
			  reach(&self->b, WRITE, cookie, outside[i], data, PAGE));
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
			  reach(&self->b, READ, cookie, outside[i], data, PAGE));
	}
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, reach(&self->b, WRITE, cookie, 0, data, PAGE + 1));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, reach_add(&self->b, cookie, PAGE, old, 1));
	/* The cookie's upper half is an address, which its holder can change. */
	EXPECT_EQ(0, rights_of(&self->b, cookie - (8ULL << 32)));
	EXPECT_TRUE(is_zero(self->memory, POOL));
	EXPECT_TRUE(has_pattern(data, PAGE + 1, 1));

	reach_fill(&self->b, cookie, PAGE, 2);
	EXPECT_TRUE(has_pattern(self->memory + start, PAGE, 2));
	EXPECT_TRUE(is_zero(self->memory, start));
	EXPECT_TRUE(is_zero(self->memory + start + PAGE, POOL - start - PAGE));
}

TEST_F(served, no_right_implies_another)
{
	uint64_t cookies[ALL / RDS_ACCESS_READ + 1], *word = (uint64_t *)self->memory;
	uint64_t *old = words(1), reader, adder;

	for (size_t i = 1; i < ARRAY_SIZE(cookies); i++)
		cookies[i] = window_bind(&self->a,
					 window_of(self->pool, 0, 8, i * RDS_ACCESS_READ));
	for (size_t i = 1; i < ARRAY_SIZE(cookies); i++)
		EXPECT_EQ(i * RDS_ACCESS_READ, rights_of(&self->b, cookies[i]));

	reader = cookies[1];
	adder = cookies[RDS_ACCESS_ATOMIC / RDS_ACCESS_READ];
	*word = 40;
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, reach(&self->b, WRITE, reader, 0, "!", 1));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, atomic_run(&self->b, atomic_swap(reader, old, 40, 1)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, reach_add(&self->b, adder, 0, old, 2));
	EXPECT_EQ(40, *old);
	EXPECT_EQ(42, *word);
}

TEST_F(pooled, a_region_lets_no_one_in_and_limits_the_rights_of_its_windows)
{
	EXPECT_EQ(0, rights_of(&self->b, self->pool));
	for (uint64_t most = RDS_ACCESS_READ; most <= ALL; most += RDS_ACCESS_READ) {
		uint64_t pool = pool_add(&self->a, self->memory, PAGE, most);

		for (uint64_t asked = RDS_ACCESS_READ; asked <= ALL; asked += RDS_ACCESS_READ)
			EXPECT_EQ(asked & ~most ? EACCES : 0,
				  bind_error(&self->a, window_of(pool, 0, 8, asked)));
	}
}

TEST_F(served, a_rebind_kills_the_old_key_and_moves_the_hold_on_the_region)
{
	char *memory = pages(PAGE);
	uint64_t other = pool_add(&self->a, memory, PAGE, ALL);
	uint64_t first = window_over(&self->a, self->pool, 0, PAGE), second, third;

	second = window_bind(&self->a,
			     replacing(first, window_of(self->pool, 0, PAGE, RDS_ACCESS_READ)));
	EXPECT_EQ(0, rights_of(&self->b, first));
	EXPECT_EQ(RDS_ACCESS_READ, rights_of(&self->b, second));
	EXPECT_ERRNO(EBUSY, pool_free(&self->a, self->pool));

	third = window_bind(&self->a, replacing(second, window_of(other, 0, PAGE, ALL)));
	EXPECT_EQ(0, rights_of(&self->b, second));
	EXPECT_ERRNO(EBUSY, pool_free(&self->a, other));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));
	reach_fill(&self->b, third, PAGE, 3);
	EXPECT_TRUE(has_pattern(memory, PAGE, 3));
}

TEST_F(pooled, an_unbind_kills_one_key_and_ignores_the_other_fields)
{
	uint64_t first = window_over(&self->a, self->pool, 0, PAGE);
	uint64_t second = window_over(&self->a, self->pool, 0, PAGE);
	struct rds_window_args junk = window_of(UNKNOWN, UINT64_MAX, 0, RDS_ACCESS_WRITE);

	EXPECT_ERRNO(ENOENT, window_unbind(&self->b, first));
	EXPECT_ERRNO(0, window_try(&self->a, replacing(first, junk), bad_pointer()));
	EXPECT_ERRNO(ENOENT, window_unbind(&self->a, first));
	EXPECT_EQ(0, rights_of(&self->b, first));
	EXPECT_ERRNO(EBUSY, pool_free(&self->a, self->pool));
	EXPECT_EQ(ALL, rights_of(&self->b, second));

	must(window_unbind(&self->a, second));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));
	EXPECT_EQ(ENOENT, bind_error(&self->a, window_of(self->pool, 0, PAGE, ALL)));
}

TEST_F(pooled, the_classic_calls_and_windows_take_each_others_cookies)
{
	uint64_t classic = region_get(&self->a, pages(PAGE), PAGE, 0), cookie;

	EXPECT_EQ(ALL, rights_of(&self->b, classic));
	cookie = window_bind(&self->a, replacing(classic, window_of(self->pool, 0, 8, ALL)));
	EXPECT_EQ(0, rights_of(&self->b, classic));
	must(cookie_send(&self->a, cookie));
	EXPECT_EQ(cookie, cookie_receive(&self->b));
	pin_cache_drop(&self->a);
	EXPECT_EQ(ALL, rights_of(&self->b, cookie));
	must(region_free(&self->a, cookie, 0));
	EXPECT_EQ(0, rights_of(&self->b, cookie));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));

	classic = region_get(&self->a, pages(PAGE), PAGE, 0);
	must(window_unbind(&self->a, classic));
	EXPECT_EQ(0, rights_of(&self->b, classic));
}

/* Each call also has the faults of those that follow it. */
TEST_F(pooled, a_rebind_is_checked_in_order_and_its_failure_changes_nothing)
{
	uint64_t old = window_over(&self->a, self->pool, 0, 8);
	uint64_t pool = pool_add(&self->a, self->memory, PAGE, RDS_ACCESS_READ);
	struct rds_window_args args = notifying(1, window_of(UNKNOWN, PAGE, 0, 0));

	EXPECT_EQ(EINVAL, refusal(&self->a, window_of(pool, 0, 0, RDS_ACCESS_READ)));
	args.length = 1;
	args.old_cookie = old;
	EXPECT_EQ(EINVAL, refusal(&self->a, args));
	args.flags |= ALL;
	EXPECT_ERRNO(EINVAL, window_try(&self->a, args, NULL));
	EXPECT_EQ(ENOENT, refusal(&self->a, args));
	args.region = pool;
	EXPECT_EQ(ENOENT, refusal(&self->b, replacing(0, args)));
	EXPECT_EQ(ENOENT,
		  refusal(&self->a, replacing(region_get(&self->b, pages(1), 1, 0), args)));
	EXPECT_EQ(EACCES, refusal(&self->a, args));
	args.flags &= ~(RDS_ACCESS_WRITE | RDS_ACCESS_ATOMIC);
	EXPECT_EQ(ERANGE, refusal(&self->a, args));
	args.offset--;
	EXPECT_EQ(EFAULT, refusal(&self->a, args));

	EXPECT_TRUE(has_nothing(&self->a));
	EXPECT_TRUE(has_nothing(&self->b));
	EXPECT_EQ(ALL, rights_of(&self->b, old));
	EXPECT_ERRNO(0, pool_free(&self->a, pool));
}

TEST_F(pooled, a_window_must_be_inside_its_region)
{
	static const uint64_t outside[][2] = {
		{ 0, 101 }, { 100, 1 }, { UINT64_MAX, 2 }, { 2, UINT64_MAX },
		{ 1ULL << 32, 1 }, { 0, (1ULL << 32) + 1 },
	};
	uint64_t pool = pool_add(&self->a, self->memory + 50, 100, ALL);

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++)
		EXPECT_EQ(ERANGE,
			  bind_error(&self->a, window_of(pool, outside[i][0], outside[i][1], ALL)));
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  reach(&self->b, WRITE, window_over(&self->a, pool, 99, 1), 0, "!", 1));
	EXPECT_EQ('!', self->memory[149]);
}

TEST_F(served, a_message_binds_a_window_and_carries_its_cookie)
{
	struct rds_window_args args = window_of(self->pool, PAGE, PAGE, ALL);
	uint64_t first, second;

	must(send_bind(&self->a, args, &first));
	EXPECT_EQ(first, hear(&self->b, "key").cookie);
	reach_fill(&self->b, first, PAGE, 4);
	EXPECT_TRUE(has_pattern(self->memory + PAGE, PAGE, 4));

	must(send_bind(&self->a, replacing(first, args), NULL));
	second = hear(&self->b, "key").cookie;
	EXPECT_EQ(0, rights_of(&self->b, first));
	EXPECT_TRUE(reach_finds(&self->b, second, PAGE, 4));
}

TEST_F(pooled, the_control_message_does_not_unbind_and_goes_alone)
{
	uint64_t old = window_over(&self->a, self->pool, 0, 8);
	struct rds_window_args args = replacing(old, window_of(self->pool, 0, 8, ALL));
	struct rds_get_mr_args map = region_args(self->memory, 8, 0, NULL);
	struct control with[5];

	for (size_t i = 0; i < ARRAY_SIZE(with); i++)
		with[i] = bind_control(args, NULL);
	control_add(&with[0], RDS_CMSG_WINDOW_BIND, &args, sizeof(args));
	control_add(&with[1], RDS_CMSG_RDMA_DEST, &old, sizeof(old));
	control_add(&with[2], RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	control_add_transfer(&with[3], transfer_of(WRITE, old, "!", 1));
	control_add_atomic(&with[4], atomic_add(old, words(1), 1));
	for (size_t i = 0; i < ARRAY_SIZE(with); i++)
		EXPECT_ERRNO(EINVAL, send_with(&self->a, "x", 1, &with[i], 0));
	EXPECT_ERRNO(EINVAL, send_bind(&self->a, unbinding(old), NULL));
	EXPECT_ERRNO(EINVAL,
		     send_control(&self->a, "x", RDS_CMSG_WINDOW_BIND, &args, sizeof(args) - 1));
	args.flags |= RDS_RDMA_SILENT;
	EXPECT_ERRNO(EINVAL, send_bind(&self->a, args, NULL));
	EXPECT_TRUE(has_nothing(&self->b));
	EXPECT_EQ(ALL, rights_of(&self->b, old));
}

TEST_F(pooled, a_send_that_fails_leaves_the_old_key_and_no_new_one)
{
	uint64_t old = window_over(&self->a, self->pool, 0, 8), cookie = 77;
	uint64_t pool = pool_add(&self->a, self->memory, PAGE, ALL);
	struct rds_window_args args = notifying(1, replacing(old, window_of(pool, 0, 8, ALL)));
	struct control control = bind_control(args, &cookie);

	EXPECT_ERRNO(EFAULT, send_with(&self->a, bad_pointer(), 1, &control, 0));
	set_receive_limit(&self->b, 4 * KIB);
	send_numbered(&self->a, 1, 16 * KIB);
	EXPECT_ERRNO(ENOBUFS, send_bind(&self->a, args, &cookie));
	discard(&self->b, 1);
	EXPECT_TRUE(has_nothing(&self->a));
	EXPECT_EQ(ALL, rights_of(&self->b, old));
	EXPECT_EQ(77, cookie);
	EXPECT_ERRNO(0, pool_free(&self->a, pool));
}

TEST_F(bare, a_users_sockets_share_one_allowance_of_the_adapters_keys)
{
	struct sock plain = sock_open(loopback_addr(AF_INET));
	uint64_t exempt = pool_add(&self->a, pages(PAGE), PAGE, ALL), large, small, cookie;

	sysctl_set(MAX_USER_KEYS, 3);
	limit_locked_memory(2 * MIB);
	become_nobody();
	large = pool_add(&self->a, pages(MIB + 1), MIB + 1, ALL);
	small = pool_add(&self->b, pages(PAGE), PAGE, ALL);
	window_over(&self->b, small, 0, 8);
	cookie = window_over(&self->a, large, 0, MIB + 1);
	EXPECT_EQ(EAGAIN, refusal(&self->a, window_of(large, 0, 8, ALL)));
	EXPECT_EQ(EAGAIN, refusal(&self->b, window_of(small, 0, 8, ALL)));

	window_over(&self->a, exempt, 0, 8);
	window_over(&plain, pool_add(&plain, pages(PAGE), PAGE, ALL), 0, 8);
	region_get(&self->a, pages(PAGE), PAGE, 0);

	must(window_unbind(&self->a, cookie));
	window_over(&self->b, small, 0, 8);
	EXPECT_EQ(EAGAIN, refusal(&self->a, window_of(large, 0, MIB + 1, ALL)));
	cookie = window_over(&self->a, large, 0, MIB);

	/* The old key is released but perhaps not yet revoked, and must not be in the way. */
	for (int i = 0; i < 20; i++) {
		must(window_try(&self->a, notifying(i, unbinding(cookie)), NULL));
		cookie = window_over(&self->a, large, 0, MIB);
	}
}

TEST_F(served, one_status_comes_on_request_and_then_the_old_key_is_dead)
{
	struct rds_window_args args = window_of(self->pool, 0, 8, ALL);
	uint64_t token = new_token(), first, second, third;

	first = window_bind(&self->a, notifying(token, args));
	EXPECT_FALSE(has_nothing(&self->a));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, token));

	second = window_bind(&self->a, notifying(2, replacing(first, args)));
	EXPECT_EQ(ALL, rights_of(&self->b, second));
	wait_ready(&self->a, POLLIN);
	EXPECT_EQ(0, rights_of(&self->b, first));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 2));

	must(send_bind(&self->a, notifying(3, replacing(second, args)), &third));
	hear(&self->b, "key");
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 3));
	EXPECT_EQ(0, rights_of(&self->b, second));

	must(window_try(&self->a, notifying(4, unbinding(third)), NULL));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 4));
	EXPECT_EQ(0, rights_of(&self->b, third));
	expect_no_trace(&self->b, &self->a);
}

TEST_F(pooled, a_token_alone_asks_for_no_status)
{
	struct rds_window_args args = window_of(self->pool, 0, 8, ALL);

	must(set_option(self->a.fd, SOL_RDS, RDS_RECVERR, 1));
	args.user_token = 1;
	args.old_cookie = window_bind(&self->a, args);
	must(window_unbind(&self->a, window_bind(&self->a, args)));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(served, only_a_transfers_message_uses_up_a_key_for_one_use)
{
	uint64_t cookie = window_bind(&self->a,
				      window_of(self->pool, 0, 8, ALL | RDS_RDMA_USE_ONCE));

	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, atomic_add(cookie, words(1), 1)));
	hear(&self->a, "done");
	EXPECT_EQ(ALL, rights_of(&self->b, cookie));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, transfer_of(WRITE, cookie, "!", 1)));
	hear(&self->a, "done");
	EXPECT_EQ(0, rights_of(&self->b, cookie));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));
	EXPECT_ERRNO(ENOENT, window_unbind(&self->a, cookie));
}

TEST_F(pooled, keys_end_with_the_last_close_and_not_with_their_process)
{
	uint64_t *cookie = (uint64_t *)shared_pages(sizeof(*cookie));
	pid_t binder = child_start();
	struct sock copy = self->a;

	if (!binder) {
		*cookie = window_over(&self->a, self->pool, 0, 8);
		_exit(0);
	}
	ASSERT_EQ(0, child_result(binder));
	copy.fd = must(dup(self->a.fd));
	sock_close(&self->a);
	EXPECT_EQ(ALL, rights_of(&self->b, *cookie));
	sock_close(&copy);
	sock_like(&copy);
	EXPECT_EQ(0, rights_of(&self->b, *cookie));
}

/* By chance alone, a bit stays the same once in 2^63 runs. */
TEST_F(bare, without_an_adapter_52_bits_of_a_cookie_are_random)
{
	struct sock sock = sock_open(loopback_addr(AF_INET));
	uint64_t pool = pool_add(&sock, pages(PAGE), PAGE, ALL);
	uint64_t first = window_over(&sock, pool, 9, 1), changed = 0;

	for (int i = 0; i < 63; i++)
		changed |= first ^ window_over(&sock, pool, 9, 1);
	EXPECT_EQ(~((PAGE - 1ULL) << 32), changed);
}

TEST_F(pooled, with_an_adapter_20_bits_of_a_cookies_address_are_random)
{
	uint64_t first = window_over(&self->a, self->pool, 9, 1), changed = 0;

	for (int i = 0; i < 63; i++)
		changed |= first ^ window_over(&self->a, self->pool, 9, 1);
	EXPECT_EQ((uint32_t)~(PAGE - 1), changed >> 32);
}

/* More than the 256 values of the one byte that an adapter leaves to its user. */
TEST_F(pooled, an_adapters_key_does_not_soon_recur)
{
	struct rds_window_args args = window_of(self->pool, 0, 8, ALL);
	uint32_t keys[300];

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		args.old_cookie = window_bind(&self->a, args);
		keys[i] = args.old_cookie;
		for (size_t old = 0; old < i; old++)
			ASSERT_NE(keys[old], keys[i]);
	}
}

TEST_F(bare, only_an_adapter_limits_the_pages_of_a_window)
{
	size_t most = SOFT_ROCE_PAGES * PAGE;
	char *memory = pages(most + PAGE);
	uint64_t pool = pool_add(&self->a, memory, most + PAGE, ALL), cookie;

	if (!device_is_soft() || has_profile())
		skip("only Soft-RoCE's limit is known");
	EXPECT_EQ(EMSGSIZE, refusal(&self->a, window_of(pool, 1, most, ALL)));
	EXPECT_EQ(ERANGE, refusal(&self->a, window_of(pool, PAGE + 1, most, ALL)));
	cookie = window_over(&self->a, pool, 0, most);
	EXPECT_EQ(RDS_RDMA_SUCCESS, reach(&self->b, WRITE, cookie, most - 1, "o", 1));

	open_two(TRANS_LOOPBACK, AF_INET, &self->a, &self->b);
	cookie = window_over(&self->a, pool_add(&self->a, memory, most + PAGE, ALL), 1, most);
	EXPECT_EQ(RDS_RDMA_SUCCESS, reach(&self->b, WRITE, cookie, most - 1, "k", 1));
	EXPECT_STREQ("ok", memory + most - 1);
}

/* These take a second or more each, and would show nothing new in a 32-bit program. */
#ifdef __LP64__
TEST_F(bare, a_socket_has_at_most_65536_windows_and_as_many_unread_statuses)
{
	struct sock sock = sock_open(loopback_addr(AF_INET));
	struct rds_window_args args = window_of(pool_add(&sock, pages(PAGE), PAGE, ALL), 0, 8, ALL);
	uint64_t cookie;

	if (slowness() > 1)
		skip("it takes minutes on a slow kernel");
	sock.to = sock_open(loopback_addr(AF_INET)).name;
	for (int i = 0; i < MAX_WINDOWS; i++)
		cookie = window_bind(&sock, notifying(i, args));
	EXPECT_EQ(EAGAIN, refusal(&sock, args));
	EXPECT_EQ(ERANGE, bind_error(&sock, window_of(args.region, PAGE, 1, ALL)));

	EXPECT_EQ(EAGAIN, bind_error(&sock, notifying(0, window_of(UNKNOWN, 0, 1, ALL))));
	EXPECT_EQ(EAGAIN, bind_error(&sock, notifying(0, unbinding(cookie))));
	must(window_unbind(&sock, cookie));
	EXPECT_EQ(EAGAIN, bind_error(&sock, notifying(0, args)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&sock, 0));
	EXPECT_EQ(0, bind_error(&sock, notifying(0, args)));
	EXPECT_EQ(EAGAIN, bind_error(&sock, args));
}

TEST_F(pooled, a_region_outlives_its_adapter_but_a_bind_needs_one)
{
	union addr addr = address_without_peers();
	struct sock owner = sock_open_on(RDS_TRANS_IB, addr);
	struct sock user = sock_open_on(RDS_TRANS_IB, addr);
	uint64_t pool = pool_add(&owner, self->memory, POOL, ALL);
	struct rds_window_args args = window_of(pool, 0, PAGE, ALL);
	uint64_t cookie = window_bind(&owner, args);

	user.to = owner.name;
	owner.to = user.name;
	device_remove();
	EXPECT_EQ(ERANGE, refusal(&owner, window_of(pool, POOL, 1, ALL)));
	EXPECT_EQ(ENODEV, refusal(&owner, replacing(cookie, args)));
	EXPECT_ERRNO(0, window_unbind(&owner, cookie));
	device_return();
	wait_until(error_of(window_try(&owner, args, &cookie)) != ENODEV);
	reach_fill(&user, cookie, PAGE, 5);
	EXPECT_TRUE(has_pattern(self->memory, PAGE, 5));
}
#endif

TEST_HARNESS_MAIN
