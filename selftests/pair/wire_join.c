// SPDX-License-Identifier: GPL-2.0
/* Which joins a accepts, and that one which it refuses leaves the peer's link alone. */
#include "lib/ext_rig.h"

#define JOIN_VERSION 0xff00
#define JOIN_PORT_MODULO_8 5
#define FEATURES_OFFSET 28

/* 0 to 15 carry messages, and the next two test routes. */
#define TEST_BY_LOWER 16
#define TEST_BY_HIGHER 17
#define NO_SUCH_CHANNEL 18

/* The prefix of an IPv4 network of 256, in its mapped form. */
#define PREFIX_LEN 120

struct join {
	const struct sock *route;	/* supplies the addresses that it travels between */
	int transport;			/* of that route */
	int channel;
	uint64_t token;
};

static int dial_from_join_port(const struct sock *route)
{
	int fd = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	static int port = 20000 + JOIN_PORT_MODULO_8;
	int error;

	do {
		port += 8;
		error = error_of(bind_to(fd, addr_at(route->name, port)));
	} while (error == EADDRINUSE);
	if (error)
		fail("binding to port %d: %m", port);
	set_timeout(fd, SO_RCVTIMEO, timeout_ms());
	set_timeout(fd, SO_SNDTIMEO, timeout_ms());
	must(connect_to(fd, addr_at(route->to, RDS_TCP_PORT)));
	return fd;
}

static struct frame *join_opening(const struct ext_mock *mock, struct join join)
{
	struct in6_addr from = addr_as_ipv6(mock->sock->name), to = addr_as_ipv6(mock->sock->to);
	struct frame *rest = frame_new();

	frame_add(rest, &from, sizeof(from));
	frame_add(rest, &to, sizeof(to));
	frame_add_number(rest, mock->sock->tos, 1);
	frame_add_number(rest, mock->sock->transport, 1);
	frame_add_number(rest, join.channel, 1);
	frame_add_number(rest, 0, 1);
	frame_add_number(rest, join.token, 8);
	add_greeting(rest, mock->ours);
	return opening_encode(EXTENDED | FEATURE_JOIN, rest);
}

static bool join_over_tcp(struct ext_mock *mock, struct join join)
{
	struct frame *start = join_opening(mock, join);
	char byte;

	if (!mock->tests_route)
		add_empty_maps(start);
	/* The mock has no RDMA port to offer here, so a does not try to return to one. */
	add_record(start, ADDRESSES, 0, ADDRESS_LEN);
	add_address(start, mock->sock->name, PREFIX_LEN, ADDRESS_TCP);
	mock->tcp->fd = dial_from_join_port(join.route);
	ext_mock_send(mock, start);
	if (recv(mock->tcp->fd, &byte, 1, MSG_PEEK) <= 0) {
		tcp_wait_closed(mock->tcp->fd);
		return false;
	}
	mock->ack.window = FIRST_WINDOW;
	ext_mock_take_greeting(mock);
	return true;
}

static bool join_over_rdma(struct ext_mock *mock, struct join join)
{
	struct handshake request = handshake_of(mock->sock);

	request.version = JOIN_VERSION;
	request.minors = 0;
	request.channel = join.channel;
	request.token = join.token;
	request.features = EXTENDED | FEATURE_JOIN;
	if (!mock_dial(mock->rdma, join.route, request))
		return false;
	if ((frame_number(mock->rdma->theirs, FEATURES_OFFSET, 4) & ~FEATURE_JOIN) != EXTENDED)
		fail("the accept does not agree on the extended protocol");
	ext_mock_greet(mock);
	return true;
}

/*
 * b dials a join for the peer of @first, which is its channel 0. Fails unless a's answer and its
 * counter agree with @accepted. Returns the mock of the new link.
 */
static struct ext_mock expect_join(const struct ext_mock *first, struct join join, bool accepted)
{
	uint64_t refused = on(A) ? counter("join_refused") : 0;
	bool tcp = join.transport == RDS_TRANS_TCP;
	struct ext_mock mock;

	if (tcp)
		mock = ext_mock_on_tcp((void *)pages(sizeof(*mock.tcp)), first->sock);
	else
		mock = ext_mock_on_rdma((void *)pages(sizeof(*mock.rdma)), first->sock);
	mock.ours.channels = first->ours.channels;
	mock.tests_route = join.channel >= TEST_BY_LOWER;
	if (!join.channel) {
		mock.ours = first->ours;
		mock.ours.delivered = first->ack.number;
		mock.sent = first->sent;
	}
	meet();
	if (on(B) && (tcp ? join_over_tcp(&mock, join) : join_over_rdma(&mock, join)) != accepted)
		fail("the join was %s", accepted ? "refused" : "accepted");
	meet();
	if (on(A))
		wait_until(counter("join_refused") == refused + !accepted);
	return mock;
}

static void expect_refused(struct ext_mock *first, struct join join)
{
	expect_join(first, join, false);
	ext_exchange(first);
}

/* Brings up channel 0, and returns a join that should be good for channel 1 beside it. */
static struct join link_up(struct ext_mock *mock)
{
	struct frame *addresses = frame_new();

	add_record(addresses, ADDRESSES, 0, ADDRESS_LEN);
	add_address(addresses, mock->sock->name, PREFIX_LEN,
		    ADDRESS_TCP | (mock->rdma ? ADDRESS_RDMA : 0));
	mock->ours.channels = 2;
	ext_link_up(mock);
	if (on(B) && mock->theirs.channels < 2)
		skip("host a would use only one channel");
	if (on(B))
		ext_mock_send(mock, addresses);
	ext_exchange(mock);
	return (struct join){ mock->sock, mock->sock->transport, 1, mock->theirs.token };
}

/* A join does not go by the order of the addresses, as other streams do. */
EXT_RIG_FIXTURE(joined)
FIXTURE_VARIANT_ADD(joined, rdma) { RDS_TRANS_IB, A };
FIXTURE_VARIANT_ADD(joined, tcp_lower) { RDS_TRANS_TCP, A };
FIXTURE_VARIANT_ADD(joined, tcp_higher) { RDS_TRANS_TCP, B };

TEST_F(joined, the_right_token_opens_a_channel_with_its_own_sequence_numbers)
{
	struct ext_mock *first = &self->mock;
	struct ext_mock second = expect_join(first, link_up(first), true);
	struct frame *resent = frame_new();

	if (on(A)) {
		hear(&self->sock, "");
	} else {
		EXPECT_EQ(first->theirs.incarnation, second.theirs.incarnation);
		EXPECT_EQ(0, second.theirs.delivered);
		/* On channel 0 this would be a duplicate. */
		add_empty_message(resent, &self->sock, first->sent, FLAG_RETRANSMITTED);
		ext_mock_send(&second, resent);
	}
	meet();
	ext_exchange(first);
}

TEST_F(joined, a_channel_that_tests_a_route_takes_no_message_and_no_map)
{
	struct frame *bad[] = { frame_new(), frame_new() };
	struct join join = link_up(&self->mock);

	join.channel = variant->lower == B ? TEST_BY_LOWER : TEST_BY_HIGHER;
	add_message(bad[0], &self->sock, 1, 6, "astray");
	add_map(bad[1], 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct ext_mock test = expect_join(&self->mock, join, true);

		ext_expect_drop(&test, bad[i], ext_mock_send);
		ext_exchange(&self->mock);
	}
}

TEST_F(joined, a_wrong_token_is_refused)
{
	struct join join = link_up(&self->mock);
	const uint64_t tokens[] = { join.token ^ 1, join.token ^ 1ULL << 63, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
		join.token = tokens[i];
		for (join.channel = 0; join.channel <= 1; join.channel++)
			expect_refused(&self->mock, join);
	}
}

TEST_F(joined, a_channel_that_does_not_exist_is_refused)
{
	struct join join = link_up(&self->mock);

	join.channel = NO_SUCH_CHANNEL;
	expect_refused(&self->mock, join);
	join.channel = UINT8_MAX;
	expect_refused(&self->mock, join);
}

/* The spare addresses and the hosts' own are in different subnets, and nobody has added them. */
TEST_F(ext, a_join_to_an_address_that_was_not_offered_is_refused)
{
	struct sock route = { .name = host_addr(B, AF_INET), .to = host_addr(A, AF_INET) };
	struct join join;

	if (!over_tcp(&self->sock))
		route = spare_addresses(A);
	join = link_up(&self->mock);
	join.route = &route;
	expect_refused(&self->mock, join);
}

TEST_F(ext, a_join_for_a_peer_that_was_never_met_is_refused)
{
	struct join join = { &self->sock, self->sock.transport, 1, 0 };

	expect_join(&self->mock, join, false);
	ext_link_up(&self->mock);
	ext_exchange(&self->mock);
}

/* Stock's dial requests come from any port. */
TEST_F(dialling, a_dial_request_from_the_port_of_a_join_is_followed)
{
	skip_if_stock(A, "has no joins");
	if (on(A)) {
		hear(&self->sock, "dialled back");
		return;
	}
	close(dial_from_join_port(&self->sock));
	tcp_mock_answer(&self->mock);
	tcp_mock_say(&self->mock, "dialled back");
}

/* Only a socket that has not chosen its transport lets an RDMA peer use TCP. */
static void bind_by_default(struct sock *sock)
{
	struct sock chosen = *sock;

	if (on(A)) {
		sock_close(sock);
		*sock = sock_open(chosen.name);
		sock->to = chosen.to;
		sock_set_tos(sock, chosen.tos);
	}
	meet();
}

static struct join tokenless(const struct sock *sock)
{
	return (struct join){ .route = sock, .transport = RDS_TRANS_TCP };
}

TEST_F(ext_rdma, a_join_over_tcp_without_a_token_is_refused_while_channel_0_is_up)
{
	bind_by_default(&self->sock);
	link_up(&self->mock);
	expect_refused(&self->mock, tokenless(&self->sock));
}

TEST_F(ext_rdma, a_join_over_tcp_needs_no_token_for_channel_0_once_that_is_down)
{
	struct join join = tokenless(&self->sock);
	struct ext_mock next;

	bind_by_default(&self->sock);
	link_up(&self->mock);
	if (on(B))
		mock_hang_up(&self->rdma);
	else
		wait_until(!link_is_up(&self->sock));
	join.channel = 1;
	expect_join(&self->mock, join, false);
	join.channel = 0;
	next = expect_join(&self->mock, join, true);
	ext_exchange(&next);
}

TEST_F(ext_rdma, a_join_over_tcp_needs_no_token_from_a_peer_that_was_never_met)
{
	struct ext_mock first;

	bind_by_default(&self->sock);
	first = expect_join(&self->mock, tokenless(&self->sock), true);
	ext_exchange(&first);
	expect_refused(&first, tokenless(&self->sock));
}

TEST_F(ext_rdma, a_join_over_tcp_with_the_token_takes_channel_0_over)
{
	struct join join = tokenless(&self->sock);
	struct ext_mock next;

	bind_by_default(&self->sock);
	join.token = link_up(&self->mock).token;
	next = expect_join(&self->mock, join, true);
	if (on(B)) {
		mock_wait_dropped(&self->rdma);
		EXPECT_EQ(INCARNATION, next.theirs.your_incarnation);
		EXPECT_EQ(self->mock.sent, next.theirs.delivered);
	}
	ext_exchange(&next);
}

TEST_HARNESS_MAIN
