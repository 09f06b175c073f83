// SPDX-License-Identifier: GPL-2.0
/* librds: addresses, sockets, messages and events. Its keys are in library_memory.c. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <time.h>

#include "lib/library.h"
#include "lib/local.h"

#define NO_HOST "fe80::1%no-such-interface"

static void needs_additions(void)
{
	skip_if_stock(this_side(), "has only the classic interface");
}

static union rds_address resolved(const char *host, int port)
{
	union rds_address address;

	must(rds_resolve(host, port, AF_UNSPEC, &address));
	return address;
}

static const char *text_of(union rds_address address)
{
	static char text[RDS_HOST_TEXT_SIZE];

	must_be(rds_host_text(&address, text, sizeof(text)) == text);
	return text;
}

static bool is_same(union rds_address one, union rds_address other)
{
	return rds_same_host(&one, &other) && rds_address_port(&one) == rds_address_port(&other);
}

static int lowest_free_fd(void)
{
	int fd = must(dup(0));

	close(fd);
	return fd;
}

TEST_F(host, addresses_go_from_text_and_back)
{
	union rds_address v4 = resolved("192.0.2.7", 4000), v6 = resolved("2001:db8::7", 4001);
	char small[4];

	EXPECT_STREQ("192.0.2.7", text_of(v4));
	EXPECT_STREQ("2001:db8::7", text_of(v6));
	EXPECT_STREQ("fe80::1%lo", text_of(resolved("fe80::1%lo", 0)));
	EXPECT_EQ(4000, rds_address_port(&v4));
	EXPECT_EQ(4001, rds_address_port(&v6));
	EXPECT_EQ(sizeof(v4.v4), rds_address_size(&v4));
	EXPECT_EQ(sizeof(v6.v6), rds_address_size(&v6));
	EXPECT_TRUE(is_same(v4, resolved("::ffff:192.0.2.7", 4000)));
	EXPECT_FALSE(is_same(v4, resolved("192.0.2.8", 4000)));
	EXPECT_FALSE(is_same(v6, resolved("2001:db8::8", 4001)));
	EXPECT_FALSE(rds_same_host(&v4, &v6));

	EXPECT_EQ(EAI_NONAME, rds_resolve(NO_HOST, 1, AF_UNSPEC, &v4));
	EXPECT_ERRNO(ENXIO, rds_open(NO_HOST, 0, NULL));
	EXPECT_ERRNO(ENOSPC, rds_host_text(&v6, small, sizeof(small)) ? 0 : -1);
}

TEST_F(host, the_route_gives_the_local_address)
{
	union rds_address other = library_address(host_addr(other_side(), AF_INET)), local;

	must(rds_source_for(&other, &local));
	EXPECT_TRUE(is_same(library_address(rdma_addr(AF_INET)), local));
}

TEST_F(host, a_socket_is_opened_by_name_with_its_options)
{
	struct rds_options options = {
		.transport = RDS_VIA_RDMA,
		.flags = SOCK_NONBLOCK,
		.send_buffer = 30000,
		.receive_buffer = 40000,
		.tos = 3,
	};
	const char *host = text_of(library_address(self->a.name));
	union rds_address name;
	uint8_t tos = 0;
	int fd;

	if (sizeof(long) == 4)
		skip_if_stock(this_side(), "has no ioctls for 32-bit programs");
	fd = must(rds_open(host, 4567, &options));
	must(rds_local_address(fd, &name));
	EXPECT_TRUE(is_same(resolved(host, 4567), name));
	EXPECT_EQ(RDS_VIA_RDMA, rds_get_transport(fd));
	EXPECT_TRUE(fcntl(fd, F_GETFL) & O_NONBLOCK);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_EQ(2 * 30000, get_option(fd, SOL_SOCKET, SO_SNDBUF));
	EXPECT_EQ(2 * 40000, get_option(fd, SOL_SOCKET, SO_RCVBUF));
	must(ioctl(fd, SIOCRDSGETTOS, &tos));
	EXPECT_EQ(3, tos);

	options = (struct rds_options){ .transport = RDS_VIA_TCP };
	EXPECT_EQ(RDS_VIA_TCP, rds_get_transport(must(rds_open(host, 0, &options))));
	EXPECT_EQ(RDS_VIA_LOOPBACK, rds_get_transport(must(rds_open("localhost", 0, NULL))));
	EXPECT_EQ(RDS_VIA_ANY, rds_get_transport(must(rds_socket(0))));
}

TEST_F(host, a_failed_open_says_why_and_leaves_no_descriptor)
{
	union rds_address taken = library_address(self->a.name), any = resolved("127.0.0.1", 0);
	struct rds_options bad[] = {
		{ .reserved[30] = 1 }, { .flags = 1 }, { .send_buffer = -1 },
		{ .transport = RDS_VIA_LOOPBACK },
	};
	int next_fd = lowest_free_fd();

	EXPECT_ERRNO(EADDRINUSE, rds_open_address(&taken, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_ERRNO(EINVAL, rds_open_address(&any, &bad[i]));
	EXPECT_EQ(next_fd, lowest_free_fd());
}

TEST_F(local, messages_come_in_order_with_sender_and_length)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	char *large = pattern_pages(PAGE, 1);
	struct rds_message_event message;

	EXPECT_TRUE(is_idle(&b));
	must(post_plain(&a, "first"));
	must(post_plain(&a, ""));
	must(rds_send(a.fd, &b.name, large, PAGE, NULL, MSG_DONTWAIT));
	must(connect_to(a.fd, self->b.name));
	must(rds_send(a.fd, NULL, "last", 4, NULL, 0));

	message = next_message(&b, "first");
	EXPECT_TRUE(is_same(a.name, message.from));
	EXPECT_EQ(5, message.full_length);
	EXPECT_EQ(0, message.cookie | message.time_ns);
	next_message(&b, "");
	message = next_event(&b, RDS_EVENT_MESSAGE)->message;
	EXPECT_EQ(INBOX_ROOM, message.length);
	EXPECT_EQ(PAGE, message.full_length);
	EXPECT_EQ(0, memcmp(large, message.data, INBOX_ROOM));
	EXPECT_EQ(0, (uintptr_t)message.data % _Alignof(max_align_t));
	next_message(&b, "last");
	EXPECT_TRUE(is_idle(&b));
	rds_inbox_free(b.inbox);
}

TEST_F(anywhere, segments_are_one_aligned_event_each)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	static const char *const texts[] = { "one", "two", "six", "x", "alone" };

	if (is_stock(this_side())) {
		EXPECT_ERRNO(ENOPROTOOPT, rds_inbox_coalesce(b.inbox));
		EXPECT_ERRNO(ENOPROTOOPT, rds_send_segments(a.fd, &a.to, "onetwo", 6, 3, 0));
		return;
	}
	must(rds_inbox_coalesce(b.inbox));
	EXPECT_ERRNO(EINVAL, rds_send_segments(a.fd, &a.to, "one", 3, 0, 0));
	EXPECT_ERRNO(EINVAL, rds_send_segments(a.fd, &a.to, pages(PAGE), PAGE, 1, 0));
	must(rds_send_segments(a.fd, &a.to, "onetwosixx", 10, 3, 0));
	must(post_plain(&a, "alone"));
	ping(&self->a);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		EXPECT_FALSE((uintptr_t)next_message(&b, texts[i]).data % _Alignof(max_align_t));
		EXPECT_EQ(i < 3, rds_inbox_pending(b.inbox));
	}
	EXPECT_TRUE(is_idle(&b));
}

TEST_F(host, an_inbox_says_when_it_holds_what_poll_cannot_see)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);

	must(post_plain(&a, "one"));
	must(post_plain(&a, "two"));
	ping(&self->a);
	EXPECT_FALSE(rds_inbox_pending(b.inbox));
	next_message(&b, "one");
	EXPECT_TRUE(has_nothing(&self->b));
	EXPECT_TRUE(rds_inbox_pending(b.inbox));
	next_message(&b, "two");
	EXPECT_FALSE(rds_inbox_pending(b.inbox));
}

TEST_F(host, bad_arguments_are_refused_and_send_nothing)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	int fds[2];

	EXPECT_ERRNO(EINVAL, post(&a, "x", (struct rds_extras){ .reserved[2] = 1 }));
	EXPECT_ERRNO(EINVAL, post(&a, "x", (struct rds_extras){ .flags = 1ULL << 40 }));
	EXPECT_ERRNO(EINVAL, rds_send(a.fd, &a.to, "x", 1, NULL, MSG_ZEROCOPY));
	expect_no_trace(&self->a, &self->b);

	EXPECT_ERRNO(EINVAL, rds_next_event(b.inbox, MSG_PEEK) ? 0 : -1);
	EXPECT_ERRNO(ENOMEM, rds_inbox_new(b.fd, SIZE_MAX, 1) ? 0 : -1);
	EXPECT_ERRNO(ENOMEM, rds_inbox_new(b.fd, SIZE_MAX / 4 + 1, 4) ? 0 : -1);
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	EXPECT_ERRNO(ENOTSOCK, rds_inbox_new(fds[0], 1, 1) ? 0 : -1);
}

static uint64_t real_time_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

/* The latency trace is not an event, but takes room beside the other two. */
TEST_F(host, a_message_keeps_its_cookie_and_either_kind_of_stamp)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	struct rds_registration memory = { .memory = pages(PAGE), .length = PAGE };
	struct rds_rx_trace_so trace = { 3, { 0, 1, 2 } };
	int options[] = { SO_TIMESTAMP_OLD, SO_TIMESTAMP_NEW };

	ping(&self->a);
	must(set_raw(b.fd, SO_RDS_MSG_RXPATH_LATENCY, &trace, sizeof(trace)));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		uint64_t before = real_time_us();
		struct rds_message_event message;

		must(set_option(b.fd, SOL_SOCKET, options[i], 1));
		must(post(&a, "key", (struct rds_extras){ .registration = &memory }));
		message = next_message(&b, "key");
		EXPECT_NE(0, message.cookie);
		EXPECT_EQ(memory.cookie, message.cookie);
		EXPECT_LE(before, message.time_ns / 1000);
		EXPECT_GE(real_time_us(), message.time_ns / 1000);
	}
}

TEST_F(host, a_port_that_clears_is_an_event)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	uint64_t mask = RDS_CONG_MONITOR_MASK(rds_address_port(&b.name));

	must(rds_watch_ports(a.fd, true));
	set_receive_limit(&self->b, 16 * KIB);
	must(rds_send(a.fd, &a.to, pages(32 * KIB), 32 * KIB, NULL, 0));
	ping(&self->a);
	EXPECT_ERRNO(ENOBUFS, rds_send(a.fd, &a.to, "x", 1, NULL, MSG_DONTWAIT));
	next_event(&b, RDS_EVENT_MESSAGE);
	EXPECT_EQ(mask, next_event(&a, RDS_EVENT_PORTS_CLEAR)->clear.ports & mask);
	EXPECT_ERRNO(0, rds_send(a.fd, &a.to, "x", 1, NULL, MSG_DONTWAIT));
}

TEST_F(anywhere, a_report_tells_whether_a_socket_was_there)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);

	needs_additions();
	must(post(&a, "there", (struct rds_extras){ .report = UINT64_MAX }));
	EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&a, UINT64_MAX));
	next_message(&b, "there");
	sock_close(&self->b);
	must(post(&a, "gone", (struct rds_extras){ .report = 2 }));
	EXPECT_EQ(RDS_RDMA_NO_PORT, next_status(&a, 2));
	must(post(&a, "gone", (struct rds_extras){ .flags = RDS_REPORT_ACK_ONLY }));
	EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&a, 0));
	EXPECT_TRUE(is_idle(&a));
}

static struct rds_extras probe(uint64_t token)
{
	return (struct rds_extras){ .report = token, .flags = RDS_REPORT_PROBE };
}

TEST_F(anywhere, a_probe_finds_a_socket_and_delivers_nothing)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);

	needs_additions();
	must(post(&a, "", probe(1)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&a, 1));
	must(post(&a, "first", (struct rds_extras){ .report = 2 }));
	EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&a, 2));
	next_message(&b, "first");
	sock_close(&self->b);
	must(post(&a, "", probe(3)));
	EXPECT_EQ(RDS_RDMA_NO_PORT, next_status(&a, 3));
	EXPECT_TRUE(is_idle(&a));
}

/* The descriptor is bad, so EINVAL is the library's own answer, on any module. */
TEST_F(host, a_probe_needs_a_token_and_takes_nothing_else)
{
	struct rds_registration memory = { .memory = pages(PAGE), .length = PAGE };
	struct rds_extras with_key = probe(1), with_flag = probe(1);
	struct end none = { .fd = -1 };

	with_key.registration = &memory;
	with_flag.flags |= RDS_REPORT_ACK_ONLY;
	EXPECT_ERRNO(EBADF, post(&none, "", probe(1)));
	EXPECT_ERRNO(EINVAL, post(&none, "x", probe(1)));
	EXPECT_ERRNO(EINVAL, post(&none, "", probe(0)));
	EXPECT_ERRNO(EINVAL, post(&none, "", with_key));
	EXPECT_ERRNO(EINVAL, post(&none, "", with_flag));
}

TEST_F(host, a_probe_of_a_congested_port_is_refused)
{
	struct end a = end_of(&self->a);
	struct rds_extras extras = probe(1);

	needs_additions();
	set_receive_limit(&self->b, 16 * KIB);
	must(rds_send(a.fd, &a.to, pages(32 * KIB), 32 * KIB, NULL, 0));
	ping(&self->a);
	EXPECT_ERRNO(ENOBUFS, rds_send(a.fd, &a.to, NULL, 0, &extras, MSG_DONTWAIT));
	EXPECT_TRUE(is_idle(&a));
}

TEST_F(host, no_completion_is_lost_when_hundreds_wait)
{
	struct end a = end_of(&self->a);

	needs_additions();
	for (uint64_t token = 1; token <= 300; token++)
		must(post(&a, "", (struct rds_extras){ .report = token }));
	say(&self->b, "behind them");
	for (uint64_t token = 1; token <= 300; token++)
		ASSERT_EQ(RDS_RDMA_SUCCESS, next_status(&a, token));
	next_message(&a, "behind them");
}

TEST_F(stranded, messages_are_cancelled_by_token_by_destination_or_all)
{
	struct end a = end_of(&self->a), elsewhere = a;

	needs_additions();
	elsewhere.to.v4.sin_port ^= htons(0x100);
	must(post(&a, "1", (struct rds_extras){ .report = 1 }));
	must(post(&elsewhere, "2", (struct rds_extras){ .report = 2 }));
	must(post(&a, "3", (struct rds_extras){ .report = 3 }));

	must(rds_cancel(a.fd, 3));
	EXPECT_EQ(RDS_RDMA_CANCELED, next_status(&a, 3));
	EXPECT_ERRNO(ENOENT, rds_cancel(a.fd, 3));
	must(rds_cancel_to(a.fd, &elsewhere.to));
	EXPECT_EQ(RDS_RDMA_CANCELED, next_status(&a, 2));
	EXPECT_TRUE(is_idle(&a));
	must(rds_cancel_to(a.fd, NULL));
	EXPECT_EQ(RDS_RDMA_CANCELED, next_status(&a, 1));
}

TEST_F(cabled, a_peer_event_names_the_host_as_a_message_does)
{
	struct end a = end_of(&self->a);
	union rds_address host = a.to;
	struct rds_peer_event peer;

	needs_additions();
	ping(&self->a);
	must(rds_watch_peers(a.fd, true));
	peer = next_event(&a, RDS_EVENT_PEER)->peer;
	host.v4.sin_port = 0;
	EXPECT_EQ(0, memcmp(&host, &peer.host, rds_address_size(&host)));
	EXPECT_TRUE(peer.up && peer.extended && !peer.restarted && !peer.tos);

	must(rds_watch_peers(a.fd, false));
	EXPECT_EQ(0, get_option(a.fd, SOL_RDS, RDS_PEER_MONITOR));
}

TEST_F(host, limits_that_the_kernel_does_not_know_are_zero)
{
	struct rds_limits limits[2];

	needs_additions();
	memset(limits, 0xff, sizeof(limits));
	set_send_limit(&self->a, 50000);
	must(rds_get_limits(self->a.fd, limits, sizeof(limits)));
	EXPECT_TRUE(limits[0].features & RDS_HAS_SEND_REPORT);
	EXPECT_EQ(50000, limits[0].max_message);
	EXPECT_TRUE(is_zero(&limits[1], sizeof(limits[1])));
}

/* Each call is wrong in some way, so that our modules fail it too, but not like that. */
TEST_F(host, only_stock_answers_the_additions_with_enoprotoopt)
{
	bool stock = is_stock(this_side());
	struct end a = end_of(&self->a);
	struct rds_window window = {};
	struct rds_limits limits;
	uint64_t region;
	int errors[] = {
		error_of(rds_get_limits(a.fd, &limits, 1)),
		error_of(rds_watch_peers(self->unbound, true)),
		error_of(rds_cancel(a.fd, 0)),
		error_of(rds_region_add(a.fd, NULL, 0, 0, &region)),
		error_of(rds_region_share(a.fd, a.fd, 0, &region)),
		error_of(rds_region_free(a.fd, 0)),
		error_of(rds_window_bind(a.fd, &window)),
		error_of(rds_window_unbind(a.fd, 0)),
		error_of(rds_sync(a.fd, NULL, 0, 0)),
		error_of(post(&a, "x", (struct rds_extras){ .window = &window })),
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		bool lacking = errors[i] == ENOPROTOOPT;

		if (!errors[i] || lacking != stock)
			fail("call %zu gave errno %d", i, errors[i]);
	}
	EXPECT_ERRNO(stock ? ENOPROTOOPT : 0, post(&a, "x", (struct rds_extras){ .report = 1 }));
	EXPECT_ERRNO(stock ? ENOPROTOOPT : 0, rds_cancel_to(a.fd, NULL));
	EXPECT_ERRNO(0, rds_cancel_to(a.fd, &a.to));
}

TEST_F(host, numbers_have_words)
{
	int statuses[] = {
		RDS_RDMA_SUCCESS, RDS_RDMA_REMOTE_ERROR, RDS_RDMA_CANCELED, RDS_RDMA_DROPPED,
		RDS_RDMA_OTHER_ERROR, RDS_RDMA_UNSUPPORTED, RDS_RDMA_NO_PORT, -1,
	};

	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		for (size_t j = 0; j < i; j++)
			EXPECT_STRNE(rds_strstatus(statuses[i]), rds_strstatus(statuses[j]));
	}
	EXPECT_STREQ(rds_strstatus(-1), rds_strstatus(40));
	EXPECT_TRUE(strstr(rds_strerror(ENOBUFS), "congested"));
	EXPECT_STREQ(strerror(EINTR), rds_strerror(EINTR));
	EXPECT_STREQ("tcp", rds_transport_name(RDS_VIA_TCP));
	EXPECT_FALSE(rds_transport_name(-1));
}

TEST_F(host, a_wait_ends_at_its_time_out_or_at_shutdown)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	uint64_t began = now_ms();

	EXPECT_ERRNO(ETIMEDOUT, rds_wait_event(b.inbox, 0) ? 0 : -1);
	EXPECT_ERRNO(ETIMEDOUT, rds_wait_event(b.inbox, 50) ? 0 : -1);
	EXPECT_GE(now_ms() - began, 50);
	must(post_plain(&a, "at last"));
	ASSERT_NE(NULL, rds_wait_event(b.inbox, -1));

	needs_additions();
	must(shutdown(b.fd, SHUT_RD));
	EXPECT_ERRNO(ESHUTDOWN, rds_wait_event(b.inbox, -1) ? 0 : -1);
	EXPECT_ERRNO(ESHUTDOWN, rds_next_event(b.inbox, 0) ? 0 : -1);
}

TEST_F(host, a_batch_goes_in_order_up_to_its_first_bad_message)
{
	struct rds_extras bad = { .reserved = { 1 } };
	struct end b = end_of(&self->b);
	struct rds_outgoing batch[80];
	int numbers[80], taken = 0;

	needs_additions();
	for (int i = 0; i < 80; i++) {
		numbers[i] = i;
		batch[i] = (struct rds_outgoing){ &b.name, &numbers[i], sizeof(int), NULL };
	}
	batch[70].extras = &bad;
	batch[75].length = 2 * MIB;
	EXPECT_EQ(70, rds_send_batch(self->a.fd, batch, 80, 0));
	EXPECT_ERRNO(EINVAL, rds_send_batch(self->a.fd, batch + 70, 10, 0));
	while (taken < 70) {
		const struct rds_event *events[3];
		int count = must(rds_wait_events(b.inbox, events, 3, 0));

		ASSERT_TRUE(taken || count == 3);
		for (int i = 0; i < count; i++, taken++)
			ASSERT_EQ(taken, *(int *)events[i]->message.data);
	}
	EXPECT_TRUE(is_idle(&b));
	EXPECT_EQ(4, rds_send_batch(self->a.fd, batch + 71, 9, 0));
	EXPECT_ERRNO(EMSGSIZE, rds_send_batch(self->a.fd, batch + 75, 5, 0));
}

/* One call yields them all, to an inbox that has no room for a payload. */
TEST_F(host, completions_say_what_has_ended)
{
	static const int kinds[] = {
		RDS_KIND_WRITE, RDS_KIND_ATOMIC, RDS_KIND_MESSAGE, RDS_KIND_READ, RDS_KIND_REVOKE,
	};
	struct rds_window window = { .length = PAGE, .flags = RDS_ACCESS_ALL };
	struct rds_transfer transfer = { RDS_OP_WRITE, .local = pages(8), .length = 8, .token = 1 };
	struct rds_atomic add = { RDS_OP_FETCH_ADD, .token = 1, .old = (void *)pages(8) };
	struct end a = end_of(&self->a);
	uint64_t own;

	needs_additions();
	a.inbox = rds_inbox_new(a.fd, 0, 1);
	must(rds_region_add(self->b.fd, pages(PAGE), PAGE, RDS_ACCESS_ALL, &window.region));
	must(rds_window_bind(self->b.fd, &window));
	transfer.cookie = window.cookie;
	add.cookie = window.cookie;
	must(post(&a, "",
		  (struct rds_extras){ .transfer = &transfer, .atomic = &add, .report = 1 }));
	transfer.op = RDS_OP_READ;
	must(post(&a, "", (struct rds_extras){ .transfer = &transfer }));
	must(rds_region_add(a.fd, pages(PAGE), PAGE, RDS_ACCESS_ALL, &own));
	window.region = own;
	must(rds_window_bind(a.fd, &window));
	window = (struct rds_window){ .old_cookie = window.cookie, .token = 1 };
	must(rds_window_bind(a.fd, &window));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		EXPECT_EQ(kinds[i], next_event(&a, RDS_EVENT_COMPLETION)->completion.kind);
}

TEST_F(host, a_subscription_yields_port_events)
{
	struct end a = end_of(&self->a);
	struct rds_port_event event;

	needs_additions();
	say(&self->a, "left unread");
	sleep_ms(50);
	must(rds_subscribe(a.fd, &a.to));
	event = next_event(&a, RDS_EVENT_PORT)->port;
	EXPECT_TRUE(is_same(a.to, event.port) && !event.socket_gone);
	EXPECT_EQ(RDS_PORT_STATE_OPEN, event.state);
	EXPECT_GE(event.unread_ms, 30);
	sock_close(&self->b);
	EXPECT_TRUE(next_event(&a, RDS_EVENT_PORT)->port.socket_gone);
	must(rds_unsubscribe(a.fd, &a.to));
	EXPECT_ERRNO(ENOENT, rds_unsubscribe(a.fd, &a.to));
}

TEST_F(stranded, requests_end_at_a_deadline_or_with_the_host_of_a_peer_event)
{
	struct end a = end_of(&self->a);
	union rds_address host;

	needs_additions();
	set_blocking(&self->a, true);
	must(post(&a, "brief", (struct rds_extras){ .report = 1, .deadline_ms = 20 }));
	must(post(&a, "patient", (struct rds_extras){ .report = 2 }));
	EXPECT_EQ(RDS_RDMA_TIMED_OUT, next_status(&a, 1));
	must(rds_set_down_time(a.fd, 100));
	must(rds_watch_peers(a.fd, true));
	host = next_event(&a, RDS_EVENT_PEER)->peer.host;
	must(rds_cancel_host(a.fd, &host));
	EXPECT_EQ(RDS_RDMA_CANCELED, next_status(&a, 2));
}

TEST_HARNESS_MAIN
