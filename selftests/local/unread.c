// SPDX-License-Identifier: GPL-2.0
/* Whatever a recvmsg that fails was to deliver is there for the next one, once and in its place. */
#include "lib/local.h"
#include "lib/report.h"
#include "lib/zerocopy.h"

#define SIZE (2 * PAGE)
#define ROOM 256
#define STATUS_ROOM CMSG_SPACE(sizeof(struct rds_rdma_notify))

static void fail_to_receive(const struct sock *sock, void *data, void *control, int flags)
{
	struct iovec payload = { data, SIZE };
	struct msghdr msg = {
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = ROOM,
	};
	int error = error_of(recvmsg(sock->fd, &msg, flags | MSG_DONTWAIT));

	if (error != EFAULT)
		fail("a recvmsg with a bad buffer gave error %d", error);
}

/* A buffer of which only the first @len bytes exist. */
static void *ending_after(size_t len)
{
	return pages(PAGE) + PAGE - len;
}

/* The second buffer takes the header of a control message, but not its data. */
static void fail_on_control(const struct sock *sock)
{
	fail_to_receive(sock, pages(SIZE), bad_pointer(), 0);
	fail_to_receive(sock, pages(SIZE), ending_after(CMSG_LEN(0)), 0);
	fail_to_receive(sock, pages(SIZE), bad_pointer(), MSG_PEEK);
}

static void skip_on_stock(void)
{
	skip_if_stock(this_side(), "has no such reports");
}

TEST_F(anywhere, a_message_outlasts_a_bad_payload_or_control_buffer)
{
	must(set_option(self->b.fd, SOL_SOCKET, SO_TIMESTAMP, 1));
	send_numbered(&self->a, 1, SIZE);
	send_numbered(&self->a, 2, SIZE);
	wait_ready(&self->b, POLLIN);
	fail_to_receive(&self->b, pages(SIZE) + 1, pages(ROOM), 0);
	fail_on_control(&self->b);
	EXPECT_TRUE(is_ready(&self->b, POLLIN));
	receive_numbered(&self->b, 1, SIZE);
	receive_numbered(&self->b, 2, SIZE);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(host, a_cookie_outlasts_a_bad_control_buffer)
{
	uint64_t cookie;

	skip_if_stock(this_side(), "registers nothing before it has a link");
	cookie = region_map(&self->a, pages(PAGE), PAGE, 0);
	fail_on_control(&self->b);
	EXPECT_EQ(cookie, cookie_receive(&self->b));
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(host, statuses_outlast_a_bad_control_buffer)
{
	skip_on_stock();
	for (int token = 1; token <= 3; token++)
		send_tracked(&self->a, "", token);
	fail_on_control(&self->a);
	EXPECT_TRUE(is_ready(&self->a, POLLIN));
	for (int token = 1; token <= 3; token++)
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, token));
	EXPECT_TRUE(has_nothing(&self->a));
}

/* The caller of a call that failed does not look at what it has stored so far. */
TEST_F(host, a_status_that_was_stored_before_the_fault_comes_again)
{
	skip_on_stock();
	for (int token = 1; token <= 3; token++)
		send_tracked(&self->a, "", token);
	fail_to_receive(&self->a, pages(SIZE), ending_after(STATUS_ROOM), 0);
	for (int token = 1; token <= 3; token++)
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, token));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, a_congestion_update_outlasts_a_bad_control_buffer)
{
	must(set_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	set_receive_limit(&self->b, 4 * KIB);
	send_numbered(&self->a, 1, 16 * KIB);
	ping(&self->a);
	ASSERT_EQ(ENOBUFS, error_of(send_bytes(&self->a, "", 0, MSG_DONTWAIT)));
	discard(&self->b, 1);
	wait_ready(&self->a, POLLIN);
	fail_on_control(&self->a);
	EXPECT_TRUE(is_ready(&self->a, POLLIN));
	EXPECT_EQ(RDS_CONG_MONITOR_MASK(addr_port(self->b.name)),
		  receive(&self->a, NULL, 0, MSG_DONTWAIT).released_ports);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(apart, a_peer_event_outlasts_a_bad_control_buffer)
{
	skip_on_stock();
	monitor_peers(&self->a, true);
	wait_ready(&self->a, POLLIN);
	fail_on_control(&self->a);
	EXPECT_TRUE(is_ready(&self->a, POLLIN));
	expect_peer(&self->a, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	EXPECT_TRUE(has_nothing(&self->a));
}

static void complete_zero_copy(const struct sock *sock, uint32_t cookie)
{
	zerocopy_enable(sock);
	must(zerocopy_send(sock, pages(PAGE), PAGE, cookie, 0));
	wait_ready(sock, POLLIN);
}

TEST_F(apart, a_zero_copy_completion_outlasts_a_bad_control_buffer)
{
	complete_zero_copy(&self->a, 7);
	fail_on_control(&self->a);
	zerocopy_wait(&self->a, 7, 1);
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
}

TEST_F(apart, a_message_and_the_completion_that_comes_with_it_outlast_bad_buffers)
{
	char *data = pages(SIZE);
	struct received got;

	complete_zero_copy(&self->a, 7);
	send_numbered(&self->b, 1, SIZE);
	wait_until(!has_nothing(&self->a));
	fail_to_receive(&self->a, pages(SIZE) + 1, pages(ROOM), 0);
	fail_on_control(&self->a);
	got = receive_with_room(&self->a, data, SIZE, MSG_DONTWAIT, COMPLETION_ROOM);
	EXPECT_EQ(SIZE, got.len);
	EXPECT_TRUE(has_pattern(data, SIZE, 1));
	EXPECT_EQ(1, got.completed.num);
	EXPECT_EQ(7, got.completed.cookies[0]);
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
}

TEST_HARNESS_MAIN
