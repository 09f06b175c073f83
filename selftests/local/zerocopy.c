// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY, which all but loopback sockets have. */
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "lib/local.h"
#include "lib/record.h"
#include "lib/tcp_mock.h"
#include "lib/zerocopy.h"

#define SIZE (3 * PAGE + 5)

static void send_pattern(const struct sock *sock, uint32_t cookie)
{
	char *data = pages(SIZE + 1) + 1;

	pattern_fill(data, SIZE, cookie);
	if (zerocopy_send(sock, data, SIZE, cookie, 0) != SIZE)
		fail("sending cookie %u: %m", cookie);
}

static void open_on_this_host(struct sock *a, struct sock *b)
{
	open_two(RDS_TRANS_TCP, AF_INET, a, b);
	zerocopy_enable(a);
}

/* Afterwards the cookies from 1 to @count wait at a, on stock too. */
static void complete(const struct sock *a, const struct sock *b, uint32_t count)
{
	for (uint32_t cookie = 1; cookie <= count; cookie++) {
		send_pattern(a, cookie);
		receive_numbered(b, cookie, SIZE);
	}
	ping(b);
}

TEST_F(local, a_loopback_socket_refuses_it)
{
	bool taken = variant->transport != TRANS_LOOPBACK;

	zerocopy_enable(&self->a);
	ASSERT_EQ(taken ? 0 : EOPNOTSUPP, error_of(zerocopy_send(&self->a, "x", 1, 7, 0)));
	if (taken) {
		hear(&self->b, "x");
		zerocopy_wait(&self->a, 7, 1);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(cabled, every_message_arrives_and_every_cookie_returns_once)
{
	uint32_t first = UINT32_MAX - 5, count = 20;

	zerocopy_enable(&self->a);
	set_receive_limit(&self->b, MIB);
	for (uint32_t i = 0; i < count; i++)
		send_pattern(&self->a, first + i);
	zerocopy_wait(&self->a, first, count);
	for (uint32_t i = 0; i < count; i++)
		receive_numbered(&self->b, first + i, SIZE);
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
}

/* The delay keeps the link from coming up before the close. */
TEST_F(cabled, a_message_outlives_a_close_before_the_first_link)
{
	char name[IF_NAMESIZE];

	skip_if_stock(this_side(), "cancels at close");
	run("tc qdisc add dev %s root netem delay 10ms",
	    if_indextoname(self->cable.low.ifindex, name));
	zerocopy_enable(&self->a);
	send_pattern(&self->a, 1);
	sock_close(&self->a);
	receive_numbered(&self->b, 1, SIZE);
}

TEST_F(apart, the_buffer_is_free_once_its_cookie_is_back)
{
	char *data = pattern_pages(MIB, 1);

	zerocopy_enable(&self->a);
	set_send_limit(&self->a, MIB);
	must(zerocopy_send(&self->a, data, MIB, 1, 0));
	zerocopy_wait(&self->a, 1, 1);
	ping(&self->a);
	memset(data, 0, MIB);
	receive_numbered(&self->b, 1, MIB);
}

TEST_F(host, it_needs_the_option_the_flag_a_cookie_and_a_payload)
{
	int type = RDS_CMSG_ZCOPY_COOKIE;
	struct sock a, b;

	open_two(RDS_TRANS_TCP, AF_INET, &a, &b);
	EXPECT_ERRNO(EINVAL, send_bytes(&a, "x", 1, MSG_ZEROCOPY));
	EXPECT_ERRNO(EINVAL, zerocopy_send(&a, "x", 1, 1, 0));
	zerocopy_enable(&a);
	EXPECT_ERRNO(EINVAL, send_bytes(&a, "x", 1, MSG_ZEROCOPY));
	EXPECT_ERRNO(EINVAL, send_control(&a, "x", type, pages(4), 4));
	EXPECT_ERRNO(EINVAL, zerocopy_send(&a, "", 0, 1, 0));
	expect_no_trace(&a, &b);
	EXPECT_EQ(0, zerocopy_completions(&a).num);
}

TEST_F(host, a_short_cookie_or_one_beside_a_transfer_is_refused)
{
	struct control short_cookie = {}, with_transfer = {};
	struct sock a, b;

	open_on_this_host(&a, &b);
	control_add(&short_cookie, RDS_CMSG_ZCOPY_COOKIE, pages(4), 3);
	EXPECT_ERRNO(EINVAL, send_with(&a, "x", 1, &short_cookie, MSG_ZEROCOPY));
	control_add(&with_transfer, RDS_CMSG_ZCOPY_COOKIE, pages(4), 4);
	control_add_transfer(&with_transfer, transfer_of(WRITE, 1, "!", 1));
	EXPECT_ERRNO(EINVAL, send_with(&a, "x", 1, &with_transfer, MSG_ZEROCOPY));
	expect_no_trace(&a, &b);
}

TEST_F(apart, an_unreadable_payload_returns_no_cookie)
{
	zerocopy_enable(&self->a);
	EXPECT_ERRNO(EFAULT, zerocopy_send(&self->a, bad_pointer(), 1, 1, 0));
	EXPECT_ERRNO(EFAULT, zerocopy_send(&self->a, pages(PAGE), SIZE, 2, 0));
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
	expect_no_trace(&self->a, &self->b);
}

TEST_F(stranded, a_send_that_finds_no_room_returns_no_cookie)
{
	zerocopy_enable(&self->a);
	send_until_refused(&self->a, 64 * KIB);
	EXPECT_ERRNO(EAGAIN, zerocopy_send(&self->a, pages(SIZE), SIZE, 1, 0));
	must(cancel_sent(&self->a));
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
}

TEST_F(stranded, pages_are_charged_until_a_cancel_returns_their_cookie)
{
	struct rlimit limit = { 24 * PAGE, 24 * PAGE };
	size_t len = 16 * PAGE;
	char *data = pages(len);

	zerocopy_enable(&self->a);
	must(setrlimit(RLIMIT_MEMLOCK, &limit));
	become_nobody();
	must(zerocopy_send(&self->a, data, len, 1, 0));
	EXPECT_ERRNO(ENOMEM, zerocopy_send(&self->a, data, len, 2, 0));
	EXPECT_EQ(0, zerocopy_completions(&self->a).num);
	must(cancel_sent(&self->a));
	zerocopy_wait(&self->a, 1, 1);
	EXPECT_ERRNO(0, zerocopy_send(&self->a, data, len, 3, 0));
}

TEST_F(host, a_message_for_this_host_completes_before_it_is_read)
{
	char *data = pattern_pages(SIZE, 1);
	struct sock a, b;

	open_on_this_host(&a, &b);
	must(zerocopy_send(&a, data, SIZE, 1, 0));
	wait_until(!has_nothing(&b));
	ASSERT_EQ(1, zerocopy_completions(&a).num);
	memset(data, 0, SIZE);
	receive_numbered(&b, 1, SIZE);
}

TEST_F(host, completions_come_eight_at_a_time)
{
	struct rds_zcopy_cookies batch;
	struct sock a, b;

	open_on_this_host(&a, &b);
	complete(&a, &b, RDS_MAX_ZCOOKIES + 1);
	EXPECT_EQ(RDS_MAX_ZCOOKIES, zerocopy_completions(&a).num);
	batch = zerocopy_completions(&a);
	EXPECT_EQ(1, batch.num);
	EXPECT_TRUE(is_zero(batch.cookies + 1, sizeof(batch.cookies) - 4));
}

TEST_F(host, completions_wait_for_room_and_for_the_option)
{
	struct sock a, b;

	open_on_this_host(&a, &b);
	complete(&a, &b, 1);
	EXPECT_ERRNO(EAGAIN, recv(a.fd, NULL, 0, MSG_ERRQUEUE));
	EXPECT_ERRNO(EAGAIN, receive_with_room(&a, NULL, 0, MSG_DONTWAIT,
					       COMPLETION_ROOM - 1).len);
	must(set_option(a.fd, SOL_SOCKET, SO_ZEROCOPY, 0));
	EXPECT_EQ(0, zerocopy_completions(&a).num);
	zerocopy_enable(&a);
	zerocopy_wait(&a, 1, 1);
}

TEST_F(host, completions_end_no_blocking_call_but_come_with_a_message)
{
	struct received got;
	struct sock a, b;

	open_on_this_host(&a, &b);
	complete(&a, &b, 2);
	set_timeout(a.fd, SO_RCVTIMEO, 20);
	EXPECT_ERRNO(ETIMEDOUT,
		     receive_with_room(&a, NULL, 0, 0, COMPLETION_ROOM).len);

	set_timeout(a.fd, SO_RCVTIMEO, timeout_ms());
	must(set_option(a.fd, SOL_SOCKET, SO_TIMESTAMP_OLD, 1));
	say(&b, "");
	got = receive_with_room(&a, NULL, 0, 0, 2 * COMPLETION_ROOM);
	EXPECT_NE(0, got.from_len);
	EXPECT_EQ(SO_TIMESTAMP_OLD, got.controls[0]);
	EXPECT_EQ(2, got.completed.num);
}

TEST_F(host, completions_survive_a_peek)
{
	struct received got;
	struct sock a, b;

	open_on_this_host(&a, &b);
	complete(&a, &b, 1);
	got = receive_with_room(&a, NULL, 0, MSG_DONTWAIT | MSG_PEEK,
				COMPLETION_ROOM);
	EXPECT_EQ(1, got.completed.num);
	EXPECT_EQ(1, zerocopy_completions(&a).num);
}

/* These take seconds, and would show nothing new in a 32-bit program. */
#ifdef __LP64__

/* What is sent, and what the sender puts in the buffer once it has it back. */
#define SENT 0x11
#define SECRET 0xee

/* A cancel waits a second for the link, and the packets must stay for longer. */
#define QDISC_MS (1000 + 500 * slowness())

/* "overheard": the peer is a mock in another namespace, which reads only when the case does. */
FIXTURE(overheard)
{
	struct sock sock;
	struct tcp_mock mock;
	char *data;
};

FIXTURE_VARIANT(overheard)
{
	bool in_qdisc;
};

FIXTURE_VARIANT_ADD(overheard, unread) { false };
FIXTURE_VARIANT_ADD(overheard, in_qdisc) { true };

static void acknowledge(struct tcp_mock *mock, uint64_t number)
{
	struct frame *ack = frame_new();

	add_ack(ack, (struct ack){ .number = number, .window = FIRST_WINDOW });
	tcp_write(mock->fd, ack->bytes, ack->len);
}

static void greet_as_mock(struct tcp_mock *mock)
{
	struct frame *opening = opening_of((struct greeting){ .incarnation = INCARNATION });

	tcp_write(mock->fd, opening->bytes, opening->len);
	tcp_mock_read(mock);
	/* A dialler's greeting counts only once a record has followed it. */
	acknowledge(mock, 0);
}

static uint64_t next_message_number(struct tcp_mock *mock)
{
	const struct frame *record;

	do
		record = record_read(mock->fd);
	while (record->bytes[0] != MESSAGE);
	return frame_number(record, RECORD_HEAD, 8);
}

static size_t unread_bytes(int fd)
{
	int bytes;

	must(ioctl(fd, FIONREAD, &bytes));
	return bytes;
}

FIXTURE_SETUP(overheard)
{
	struct sock reader = {};
	char name[IFNAMSIZ];
	struct cable cable;

	local_begin(_metadata);
	skip_if_stock(this_side(), "does not speak the mock's protocol");
	cable = cable_between(netns_new(), netns_new(), IPV4);
	netns_enter(cable.high.netns);
	self->sock = sock_open(cable.high.addr);
	self->sock.to = addr_at(cable.low.addr, 4000);
	reader.name = self->sock.to;
	reader.to = self->sock.name;
	netns_enter(cable.low.netns);
	self->mock.fd = tcp_dial(&reader);
	netns_enter(cable.high.netns);
	greet_as_mock(&self->mock);
	say(&self->sock, "the link is up");
	self->mock.latest = next_message_number(&self->mock);
	acknowledge(&self->mock, self->mock.latest);

	if (variant->in_qdisc)
		run("tc qdisc add dev %s root netem delay %ums",
		    if_indextoname(cable.high.ifindex, name), QDISC_MS);
	self->data = memset(pages(SIZE), SENT, SIZE);
	zerocopy_enable(&self->sock);
	must(zerocopy_send(&self->sock, self->data, SIZE, 1, 0));
	if (!variant->in_qdisc)
		wait_until(unread_bytes(self->mock.fd) > SIZE);
}

FIXTURE_TEARDOWN(overheard)
{
}

/* The stream has a few bytes of headers too, which may be anything. */
static bool has_run_of(const char *stream, int byte)
{
	char run[64];

	return memmem(stream, SIZE, memset(run, byte, sizeof(run)), sizeof(run));
}

static void reuse_and_let_read(FIXTURE_DATA(overheard) * self)
{
	char *stream = pages(SIZE);

	memset(self->data, SECRET, SIZE);
	/* The end of the link discards what TCP had not yet handed to the qdisc. */
	must(recv(self->mock.fd, stream, SIZE, MSG_WAITALL));
	if (has_run_of(stream, SECRET))
		fail("the reader saw what the buffer held later");
	if (!has_run_of(stream, SENT))
		fail("the reader did not get the message");
}

TEST_F(overheard, the_buffer_is_private_after_a_cancel)
{
	must(cancel_sent(&self->sock));
	reuse_and_let_read(self);
	zerocopy_wait(&self->sock, 1, 1);
}

TEST_F(overheard, the_buffer_is_private_after_close)
{
	sock_close(&self->sock);
	reuse_and_let_read(self);
}

TEST_F(overheard, the_buffer_is_private_after_an_ack_for_what_was_not_read)
{
	acknowledge(&self->mock, self->mock.latest + 1);
	zerocopy_wait(&self->sock, 1, 1);
	reuse_and_let_read(self);
}
#endif

TEST_HARNESS_MAIN
