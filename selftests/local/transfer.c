// SPDX-License-Identifier: GPL-2.0
/* Transfers within one host, where a owns the memory and b reaches into it. */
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

static ssize_t read_into(const struct sock *sock, void *local, size_t len)
{
	struct rds_iovec segment = { (uintptr_t)local, len };

	return send_args(sock, &segment, 1, MIB);
}

static int write_byte(const struct sock *sock, uint64_t cookie)
{
	return transfer_run(sock, transfer_of(WRITE, cookie, "!", 1));
}

TEST_F(local, a_mapped_region_is_written_and_read)
{
	char *region = pages(MIB + 5) + 5, *copy = pages(MIB);
	uint64_t cookie = region_map(&self->a, region, MIB, 0);
	struct transfer put, get;

	ASSERT_EQ(cookie, cookie_receive(&self->b));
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
	uint64_t cookie = region_get(&self->a, region, out->len, 0);

	scatter_fill(out, 2);
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b,
			       transfer_scattered(WRITE, cookie, out)));
	EXPECT_TRUE(has_pattern(region, out->len, 2));
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b, transfer_scattered(READ, cookie, in)));
	EXPECT_TRUE(scatter_has_pattern(in, 2));
}

TEST_F(local, a_key_reaches_exactly_its_bytes)
{
	static const int64_t outside[] = { -1, 1, 100, 1LL << 32, INT64_MIN };
	char *memory = pages(PAGE);
	uint64_t cookie = region_get(&self->a, memory + 100, 100, 0);
	struct transfer put =
		transfer_of(WRITE, cookie, pattern_pages(100, 3), 100);

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		put.offset = outside[i];
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_run(&self->b, put));
	}
	EXPECT_TRUE(is_zero(memory, PAGE));
	EXPECT_TRUE(has_nothing(&self->a));
	put.offset = 0;
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, put));
	EXPECT_TRUE(has_pattern(memory + 100, 100, 3));
}

TEST_F(host, a_key_works_only_toward_its_socket)
{
	char *region = pages(PAGE);
	uint64_t cookie = region_get(&self->a, region, PAGE, 0);

	self->b.to = sock_open(rdma_addr(AF_INET)).name;
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
	EXPECT_EQ(0, region[0]);
}

TEST_F(local, a_freed_key_is_dead)
{
	char *region = pages(PAGE);
	uint64_t cookie = region_get(&self->a, region, PAGE, 0);

	must(region_free(&self->a, cookie, RDS_RDMA_INVALIDATE));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
	EXPECT_EQ(0, region[0]);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, a_key_for_one_use_works_once)
{
	uint64_t cookie;

	cookie = region_get(&self->a, pages(PAGE), PAGE, RDS_RDMA_USE_ONCE);
	EXPECT_EQ(RDS_RDMA_SUCCESS, write_byte(&self->b, cookie));
	hear(&self->a, "done");
	EXPECT_ERRNO(EINVAL, region_free(&self->a, cookie, 0));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, write_byte(&self->b, cookie));
}

TEST_F(host, a_silent_transfer_has_no_message_and_uses_up_no_key)
{
	char *region = pages(PAGE);
	uint64_t cookie = region_get(&self->a, region, PAGE, RDS_RDMA_USE_ONCE);
	struct transfer put =
		transfer_of(WRITE | RDS_RDMA_SILENT, cookie, "!", 1);

	put.text = "";
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->b, put));
	EXPECT_EQ('!', region[0]);
	EXPECT_TRUE(has_nothing(&self->a));
	EXPECT_ERRNO(0, region_free(&self->a, cookie, 0));
}

TEST_F(host, a_cookie_is_shown_to_every_peek)
{
	uint64_t cookie = region_get(&self->a, pages(PAGE) + 9, 1, 0);

	must(cookie_send(&self->a, cookie));
	EXPECT_EQ(cookie, receive(&self->b, NULL, 0, MSG_PEEK).cookie);
	EXPECT_EQ(cookie, cookie_receive(&self->b));
}

static void queue_statuses(const struct sock *owner, const struct sock *sock,
			   unsigned int count)
{
	uint64_t cookie = region_get(owner, pages(PAGE), PAGE, 0);
	struct transfer put;

	put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, "!", 1);
	for (put.token = 1; put.token <= count; put.token++)
		must(transfer_start(sock, put));
}

TEST_F(host, statuses_come_before_messages_and_survive_a_peek)
{
	say(&self->a, "earlier");
	queue_statuses(&self->a, &self->b, 2);
	EXPECT_TRUE(receive(&self->b, NULL, 0, MSG_PEEK).has_status);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 1));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 2));
	hear(&self->b, "earlier");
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
	EXPECT_ERRNO(EINVAL, read_into(sock, (void *)-PAGE, 2 * PAGE));
	EXPECT_ERRNO(EFAULT, read_into(sock, read_only_pages(PAGE), PAGE));
	EXPECT_ERRNO(EFAULT, read_into(sock, pages(8 * PAGE), 8 * PAGE + 1));
	last_is_bad->segments[63].addr = (uintptr_t)bad_pointer();
	EXPECT_ERRNO(EFAULT, send_args(sock, last_is_bad->segments, 64, MIB));
	EXPECT_TRUE(has_nothing(&self->a));
	sock_close(&self->b);
	wait_until(pinned_pages() <= pinned);
}

TEST_F(host, a_message_takes_one_transfer_or_one_cookie)
{
	char *memory = pages(PAGE);
	uint64_t cookie = region_get(&self->b, memory, PAGE, 0);
	struct rds_get_mr_args map = region_args(memory, PAGE, 0, NULL);
	struct rds_rdma_args args = {
		.remote_vec.bytes = PAGE,
		.local_vec_addr = (uintptr_t)&map.vec,
		.nr_local = 1,
	};
	const struct iovec data[] = {
		[RDS_CMSG_RDMA_ARGS] = { &args, sizeof(args) },
		[RDS_CMSG_RDMA_DEST] = { &cookie, sizeof(cookie) },
		[RDS_CMSG_RDMA_MAP] = { &map, sizeof(map) },
	};

	for (int i = 0; i < 3 * 3; i++) {
		int one = 1 + i / 3, two = 1 + i % 3;
		struct control both = {};

		control_add(&both, one, data[one].iov_base, data[one].iov_len);
		control_add(&both, two, data[two].iov_base, data[two].iov_len);
		EXPECT_ERRNO(EINVAL, send_with(&self->b, "x", 1, &both, 0))
			TH_LOG("for types %d and %d", one, two);
	}
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_HARNESS_MAIN
