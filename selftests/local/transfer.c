// SPDX-License-Identifier: GPL-2.0
/* Transfers, where a owns the memory and b reaches into it. */
#include "lib/local.h"

static ssize_t send_args(const struct sock *sock, struct rds_iovec *segments,
			 uint64_t count, uint64_t remote_len)
{
	struct rds_rdma_args args = {
		.remote_vec.bytes = remote_len,
		.local_vec_addr = (uintptr_t)segments,
		.nr_local = count,
	};
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	return send_with(sock, "x", 1, &control, 0);
}

static ssize_t read_at(const struct sock *sock, uint64_t local, uint64_t len)
{
	struct rds_iovec segment = { local, len };

	return send_args(sock, &segment, 1, MIB);
}

static ssize_t read_into(const struct sock *sock, void *local, uint64_t len)
{
	return read_at(sock, (uintptr_t)local, len);
}

static int write_byte(const struct sock *sock, uint64_t cookie)
{
	return transfer_run(sock, transfer_of(WRITE, cookie, "!", 1));
}

TEST_F(anywhere, a_mapped_region_is_written_and_read)
{
	char *region = pages(MIB + 5) + 5, *copy = pages(MIB);
	uint64_t cookie = share(&self->a, &self->b, region, MIB, 0);
	struct transfer put, get;

	put = transfer_of(WRITE, cookie, pattern_pages(MIB, 1), MIB);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, put));
	hear(&self->a, "done");
	EXPECT_TRUE(has_pattern(region, MIB, 1));

	get = transfer_of(READ, cookie, copy, MIB);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, get));
	hear(&self->a, "done");
	EXPECT_TRUE(has_pattern(copy, MIB, 1));
}

TEST_F(host, segments_are_gathered_and_scattered)
{
	struct scatter *out = scatter_new(1024, 700);
	struct scatter *in = scatter_new(1024, 700);
	char *region = pages(out->len);
	uint64_t cookie = share(&self->a, &self->b, region, out->len, 0);

	scatter_fill(out, 2);
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b,
			       transfer_scattered(WRITE, cookie, out)));
	EXPECT_TRUE(has_pattern(region, out->len, 2));
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b, transfer_scattered(READ, cookie, in)));
	EXPECT_TRUE(scatter_has_pattern(in, 2));
}

TEST_F(host, the_segments_decide_how_much_is_moved)
{
	struct rds_iovec segment = { (uintptr_t)"short", 5 };
	char *region = pages(PAGE);
	struct transfer put;

	put = transfer_of(WRITE, share(&self->a, &self->b, region, PAGE, 0),
			  NULL, 100);
	put.segments = &segment;
	put.nr_segments = 1;
	put.offset = 7;
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, put));
	EXPECT_STREQ("short", region + 7);
	EXPECT_TRUE(is_zero(region, 7));
}

TEST_F(host, a_fence_and_flags_that_do_not_apply_change_no_result)
{
	uint64_t idle = RDS_RDMA_DONTWAIT | 0x80 | RDS_SEND_NOTIFY_ME;
	uint64_t cookie = share(&self->a, &self->b, pattern_pages(PAGE, 4), PAGE,
				idle | RDS_RDMA_FENCE | RDS_RDMA_SILENT);
	char *copy = pages(PAGE);
	struct transfer get = transfer_of(READ | idle, cookie, copy, PAGE);

	get.flags |= RDS_RDMA_FENCE | RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE;
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, get));
	hear(&self->a, "done");
	EXPECT_TRUE(has_pattern(copy, PAGE, 4));
	EXPECT_ERRNO(0, region_free(&self->a, cookie, 0));
}

TEST_F(anywhere, a_key_reaches_exactly_its_bytes)
{
	static const int64_t outside[] = { 1, -1, 100, 1LL << 32, INT64_MIN };
	char *memory = pages(PAGE);
	uint64_t cookie = share(&self->a, &self->b, memory + 100, 100, 0);
	struct transfer put =
		transfer_of(WRITE, cookie, pattern_pages(100, 3), 100);

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		put.offset = outside[i];
		ASSERT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_run(&self->b, put));
	}
	EXPECT_TRUE(is_zero(memory, PAGE));
	expect_no_trace(&self->b, &self->a);
	put.offset = 0;
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, put));
	EXPECT_TRUE(has_pattern(memory + 100, 100, 3));
}

TEST_F(host, an_rdma_key_does_not_open_the_rest_of_its_page)
{
	char *memory = pages(PAGE);
	uint64_t cookie = share(&self->a, &self->b, memory + 100, 1, 0);

	/* The key alone stands for the start of the page. */
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, (uint32_t)cookie));
	EXPECT_EQ(0, memory[0]);
}

TEST_F(host, a_key_works_only_toward_its_socket)
{
	char *region = pages(PAGE);
	uint64_t cookie = share(&self->a, &self->b, region, PAGE, 0);

	self->b.to = sock_open(rdma_addr(AF_INET)).name;
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
	EXPECT_EQ(0, region[0]);
}

TEST_F(anywhere, a_freed_key_is_dead)
{
	char *region = pages(PAGE);
	uint64_t cookie = share(&self->a, &self->b, region, PAGE, 0);

	must(region_free(&self->a, cookie, 0));
	ASSERT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
	EXPECT_EQ(0, region[0]);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(anywhere, recverr_reports_failures_only_and_with_their_own_status)
{
	uint64_t cookie = region_get(&self->a, pages(PAGE), 1, 0);
	struct transfer good = transfer_of(WRITE, cookie, "!", 1), bad = good;

	bad.offset = 1;
	must(transfer_start(&self->b, bad));
	must(set_option(self->b.fd, SOL_RDS, RDS_RECVERR, 1));
	must(transfer_start(&self->b, good));
	bad.token = 1;
	must(transfer_start(&self->b, bad));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(&self->b, 1));
	hear(&self->a, "done");
	expect_no_trace(&self->a, &self->b);
}

TEST_F(anywhere, a_key_for_one_use_works_once)
{
	uint64_t cookie =
		share(&self->a, &self->b, pages(PAGE), PAGE, RDS_RDMA_USE_ONCE);

	EXPECT_EQ(RDS_RDMA_SUCCESS, write_byte(&self->b, cookie));
	hear(&self->a, "done");
	EXPECT_ERRNO(EINVAL, region_free(&self->a, cookie, 0));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
}

TEST_F(host, a_silent_transfer_has_no_message_and_uses_up_no_key)
{
	char *region = pages(PAGE);
	uint64_t cookie =
		share(&self->a, &self->b, region, PAGE, RDS_RDMA_USE_ONCE);
	struct transfer put =
		transfer_of(WRITE | RDS_RDMA_SILENT, cookie, "!", 1);

	put.text = "";
	must(transfer_start(&self->b, put));
	expect_no_trace(&self->b, &self->a);
	EXPECT_EQ('!', region[0]);

	put.text = "a payload is never silent";
	must(transfer_start(&self->b, put));
	hear(&self->a, put.text);
	EXPECT_ERRNO(EINVAL, region_free(&self->a, cookie, 0));
}

TEST_F(anywhere, a_silent_transfer_is_reported_with_no_other_traffic)
{
	uint64_t cookie = share(&self->a, &self->b, pages(PAGE), PAGE, 0);
	struct transfer put =
		transfer_of(WRITE | RDS_RDMA_SILENT, cookie, "!", 1);

	put.text = "";
	put.flags |= RDS_RDMA_NOTIFY_ME;
	must(transfer_start(&self->b, put));
	set_timeout(self->b.fd, SO_RCVTIMEO, timeout_unless_stock_ms());
	EXPECT_TRUE(receive(&self->b, NULL, 0, 0).has_status);
	/* Without later traffic, stock would not even let the socket close. */
	expect_no_trace(&self->b, &self->a);
}

TEST_F(anywhere, a_cookie_travels_unchanged)
{
	uint64_t cookie = share(&self->a, &self->b, pages(PAGE) + 9, 1, 0);

	cookie += 5ULL << 32;
	must(cookie_send(&self->a, cookie));
	EXPECT_EQ(cookie, cookie_receive(&self->b));
}

static void queue_statuses(const struct sock *owner, const struct sock *sock,
			   unsigned int count)
{
	uint64_t cookie = share(owner, sock, pages(PAGE), PAGE, 0);
	struct transfer put;

	put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, "!", 1);
	for (put.token = 1; put.token <= count; put.token++)
		must(transfer_start(sock, put));
	/* Stock runs them later. The answer comes when it has. */
	discard(owner, count);
	ping(owner);
}

TEST_F(host, statuses_survive_a_peek)
{
	queue_statuses(&self->a, &self->b, 2);
	EXPECT_TRUE(receive(&self->b, NULL, 0, MSG_PEEK).has_status);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 1));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 2));
}

TEST_F(host, one_call_takes_as_many_statuses_as_fit_or_loses_one)
{
	size_t two = 2 * CMSG_SPACE(sizeof(struct rds_rdma_notify));
	struct msghdr msg = { .msg_control = pages(two),
			      .msg_controllen = two };

	queue_statuses(&self->a, &self->b, 4);
	EXPECT_TRUE(is_ready(&self->b, POLLIN));
	EXPECT_EQ(0, recvmsg(self->b.fd, &msg, 0));
	EXPECT_EQ(two, msg.msg_controllen);
	EXPECT_EQ(0, recv(self->b.fd, NULL, 0, 0));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 4));
}

TEST_F(host, bad_vectors_are_refused)
{
	struct scatter *many = scatter_new(1024, 1);
	struct rds_iovec *segments = many->segments;
	const struct sock *sock = &self->b;

	EXPECT_ERRNO(EINVAL, send_args(sock, segments, 0, MIB));
	EXPECT_ERRNO(EINVAL, send_args(sock, segments, 2, 1));
	EXPECT_ERRNO(EMSGSIZE, send_args(sock, segments, 1025, MIB));
	EXPECT_ERRNO(EMSGSIZE, send_args(sock, segments, 1ULL << 60, MIB));
	EXPECT_ERRNO(EMSGSIZE, send_args(sock, segments, 1, MIB + 1));
	EXPECT_ERRNO(EFAULT, send_args(sock, bad_pointer(), 1, MIB));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, bad_segments_are_refused_and_leave_no_pin)
{
	struct scatter *last_is_bad = scatter_new(64, PAGE);
	const struct sock *sock = &self->b;
	long pinned = pinned_pages();

	EXPECT_ERRNO(EINVAL, read_into(sock, pages(PAGE), 0));
	EXPECT_ERRNO(EINVAL, read_into(sock, pages(PAGE), 1ULL << 32));
	EXPECT_ERRNO(EINVAL, read_at(sock, -(uint64_t)PAGE, 2 * PAGE));
	EXPECT_ERRNO(EFAULT, read_into(sock, read_only_pages(PAGE), PAGE));
	EXPECT_ERRNO(EFAULT, read_into(sock, pages(8 * PAGE), 8 * PAGE + 1));
	last_is_bad->segments[63].addr = (uintptr_t)bad_pointer();
	EXPECT_ERRNO(EFAULT, send_args(sock, last_is_bad->segments, 64, MIB));
	EXPECT_TRUE(has_nothing(&self->a));
	sock_close(&self->b);
	wait_until(pinned_pages() <= pinned);
}

TEST_HARNESS_MAIN
