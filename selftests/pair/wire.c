// SPDX-License-Identifier: GPL-2.0
/* The base protocol, byte for byte, and how a treats frames that break it. */
#include "lib/base.h"
#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/rig.h"

static void link_up(const struct sock *sock, struct mock *mock)
{
	if (on(B))
		base_dial(mock, sock);
	meet();
}

/* What a's socket should put in its private data, seen from b. */
static struct handshake mirror_of(const struct sock *sock)
{
	struct sock theirs = { .name = sock->to,
			       .to = sock->name,
			       .tos = sock->tos };

	return handshake_of(&theirs);
}

static void expect_accept(const struct sock *sock, struct handshake request,
			  uint16_t version)
{
	struct handshake answer = mirror_of(sock);
	struct mock mock;

	answer.version = version;
	if (!mock_dial(&mock, sock, request))
		fail("version %#x was rejected", request.version);
	frame_expect_start(mock.theirs, handshake_encode(answer), "the accept");
	base_receive_map(&mock);
}

/* Stock never dials again after a reject that starts with a number above 1. */
static void expect_reject(const struct sock *sock, struct handshake request)
{
	struct mock mock;

	if (mock_dial(&mock, sock, request))
		fail("a bad request, of version %#x, was accepted",
		     request.version);
	if (!is_stock(A) && !is_zero(mock.theirs->bytes, 4))
		fail("the reject does not start with four zeros");
}

TEST_F(rig, known_versions_are_accepted)
{
	static const struct {
		uint16_t version, minors, agreed;
	} cases[] = {
		{ 0x0301, 0x0000, 0x0301 },
		{ 0x0407, 0x0003, 0x0401 },
		{ 0x0400, 0x0001, 0x0400 },
		{ 0x0000, 0x0000, 0x0400 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sock sock = pair_open_lane(AF_INET, fresh_lane());
		struct handshake request = handshake_of(&sock);

		request.version = cases[i].version;
		request.minors = cases[i].minors;
		if (on(B))
			expect_accept(&sock, request, cases[i].agreed);
		meet();
	}
}

TEST_F(rig, a_request_for_the_earlier_protocol_gets_the_base_one)
{
	struct handshake request = handshake_of(&self->sock);

	skip_if_stock(A, "has only the base protocol");
	request.features = FEATURE_EARLIER;
	if (on(B))
		expect_accept(&self->sock, request, 0x0301);
}

TEST_F(rig, ipv6_has_its_own_port_and_layout)
{
	struct sock sock = pair_open_lane(AF_INET6, self->sock.tos);

	/* Only an IPv4 link marks the lane as used. */
	greet(&self->sock);
	if (on(B))
		expect_accept(&sock, handshake_of(&sock), 0x0301);
}

TEST_F(rig, unknown_versions_are_rejected)
{
	static const uint16_t versions[] = { 0x0300, 0x0302, 0x0401, 0x0500 };
	struct handshake request = handshake_of(&self->sock);

	request.minors = 0x0004;
	for (size_t i = 0; on(B) && i < ARRAY_SIZE(versions); i++) {
		request.version = versions[i];
		expect_reject(&self->sock, request);
	}
	meet();
	greet(&self->sock);
}

TEST_F(rig, a_request_that_names_other_hosts_is_rejected)
{
	struct handshake from_a = handshake_of(&self->sock), to_b = from_a;

	skip_if_stock(A, "believes the addresses in the private data");
	from_a.source = host_addr(A, AF_INET);
	to_b.destination = host_addr(B, AF_INET);
	if (on(B)) {
		expect_reject(&self->sock, from_a);
		expect_reject(&self->sock, to_b);
	}
	meet();
	greet(&self->sock);
}

/* Takes a's next message, which must be this one. Returns its header. */
static struct header expect_numbered(const struct sock *sock, struct mock *mock,
				     uint64_t number, size_t len)
{
	return base_check_numbered(sock, base_receive(mock), number, len);
}

TEST_F(rig, messages_go_out_sequenced_and_in_fragments)
{
	static const size_t sizes[] = { 0, 1, 4096, 4097, 8192, 20000 };
	uint64_t first = 0;
	struct header header;

	link_up(&self->sock, &self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (on(A)) {
			send_numbered(&self->sock, i, sizes[i]);
			continue;
		}
		header = expect_numbered(&self->sock, &self->mock, i, sizes[i]);
		first = first ?: header.sequence;
		EXPECT_EQ(first + i, header.sequence);
		EXPECT_EQ(0, header.flags & ~FLAG_ACK_REQUIRED);
		EXPECT_EQ(0, header.ack);
		EXPECT_TRUE(is_zero(header.extensions,
				    sizeof(header.extensions)));
	}
}

TEST_F(rig, a_cookie_travels_as_key_then_address)
{
	struct header header = base_header(&self->sock, 1, 0);
	struct frame *extension = frame_new();
	uint64_t cookie;

	link_up(&self->sock, &self->mock);
	if (on(A)) {
		cookie = region_map(&self->sock, pages(PAGE) + 16, 1, 0);
		tell(cookie);
		EXPECT_EQ(cookie, hear(&self->sock, "").cookie);
		return;
	}
	cookie = learn();
	frame_add_number(extension, 3, 1);
	frame_add_number(extension, cookie & UINT32_MAX, 4);
	frame_add_number(extension, cookie >> 32, 4);
	EXPECT_EQ(16, (cookie >> 32) % PAGE);
	memcpy(header.extensions, extension->bytes, sizeof(header.extensions));
	EXPECT_EQ(0, memcmp(base_receive(&self->mock).header.extensions,
			    header.extensions, sizeof(header.extensions)));
	base_send(&self->mock, header, "");
}

/*
 * The mock says that it has used the key of @owner, and like stock 7.3 adds the size of its
 * WRITE. Then a's unbind must give @error.
 */
static void claim_use(const struct sock *owner, struct mock *mock, uint64_t sequence, int error)
{
	struct export export = export_page(owner, RDS_ACCESS_WRITE | RDS_RDMA_USE_ONCE);
	struct header header = base_header(owner, sequence, 0);
	struct frame *extension = frame_new();

	if (on(A)) {
		if (hear(owner, "").cookie)
			fail("the size of the transfer was taken for a cookie");
		if (error_of(window_unbind(owner, export.cookie)) != error)
			fail("the key was %s", error ? "not used up" : "used up");
		return;
	}
	frame_add_number(extension, 2, 1);
	frame_add_number(extension, export.cookie & UINT32_MAX, 4);
	frame_add_number(extension, 4, 1);
	/* Read as options, these bytes would be a cookie. */
	frame_add_number(extension, 0x03030303, 4);
	frame_add_number(extension, 1, 1);
	header.flags = FLAG_HAS_SIZE;
	memcpy(header.extensions, extension->bytes, sizeof(header.extensions));
	base_send(mock, header, "");
}

TEST_F(rig, a_message_from_another_zone_uses_up_no_key)
{
	struct sock inside;

	skip_if_stock(A, "has no zones");
	if (on(A))
		zone_add("tenant", ZONE_LANE, "owner 0");
	inside = pair_open_lane(AF_INET, ZONE_LANE);
	link_up(&self->sock, &self->mock);
	claim_use(&self->sock, &self->mock, 1, ENOENT);
	claim_use(&inside, &self->mock, 2, 0);
}

TEST_F(rig, fragments_are_joined_and_acknowledged)
{
	struct header header = base_header(&self->sock, 5, 5000);
	char *payload = pattern_pages(2 * FRAGMENT, 1);
	struct mock *mock = &self->mock;
	struct frame *ack;

	link_up(&self->sock, mock);
	if (on(A)) {
		receive_numbered(&self->sock, 1, 5000);
		return;
	}
	/* An ack may fall between fragments, and surplus bytes mean nothing. */
	header.flags = FLAG_ACK_REQUIRED;
	mock_send(mock, base_frame(header, payload, FRAGMENT));
	base_send_ack(mock, 0);
	mock_send(mock, base_frame(header, payload + FRAGMENT, FRAGMENT));

	ack = mock_receive(mock);
	EXPECT_EQ(HEADER_LEN, ack->len);
	frame_expect_start(ack, header_encode((struct header){ .ack = 5 }),
			   "the ack");
}

/* The mock reads nothing while it sends. So one ack stays in flight once its buffers are used up,
 * and one more must answer all the later messages.
 */
TEST_F(rig, acks_that_wait_are_merged)
{
	const unsigned int last = 3 * MOCK_RECEIVES;
	struct mock *mock = &self->mock;
	unsigned int acks = 1;

	link_up(&self->sock, mock);
	if (on(A)) {
		for (unsigned int i = 0; i < last; i++)
			must(recv(self->sock.fd, NULL, 0, 0));
		meet();
		return;
	}
	for (unsigned int seq = 1; seq <= last; seq++) {
		struct header header = base_header(&self->sock, seq, 0);

		header.flags = FLAG_ACK_REQUIRED;
		base_send(mock, header, "");
	}
	meet();
	while (header_decode(mock_receive(mock)).ack != last)
		acks++;
	EXPECT_LE(acks, MOCK_RECEIVES + 2);
}

TEST_F(rig, only_an_ack_frees_the_send_buffer)
{
	struct header header;

	link_up(&self->sock, &self->mock);
	if (on(A)) {
		set_send_limit(&self->sock, 4 * KIB);
		send_numbered(&self->sock, 1, 4 * KIB);
		meet();
		EXPECT_FALSE(is_ready(&self->sock, POLLOUT));
		meet();
		wait_ready(&self->sock, POLLOUT);
	} else {
		header = expect_numbered(&self->sock, &self->mock, 1, 4 * KIB);
		EXPECT_EQ(FLAG_ACK_REQUIRED, header.flags);
		base_send_ack(&self->mock, header.sequence - 1);
		meet();
		meet();
		base_send_ack(&self->mock, header.sequence);
	}
}

static void send_text(const struct sock *sock, struct mock *mock,
		      uint64_t sequence, uint8_t flags, const char *text)
{
	struct header header = base_header(sock, sequence, strlen(text));

	header.flags = flags;
	base_send(mock, header, text);
}

TEST_F(rig, only_a_flagged_old_sequence_number_is_a_duplicate)
{
	const struct sock *sock = &self->sock;
	uint64_t duplicates = counter("recv_drop_old_seq");

	link_up(sock, &self->mock);
	if (on(A)) {
		hear(sock, "first");
		hear(sock, "after a gap");
		hear(sock, "after a restart");
		EXPECT_EQ(duplicates + 1, counter("recv_drop_old_seq"));
	} else {
		send_text(sock, &self->mock, 10, 0, "first");
		send_text(sock, &self->mock, 10, FLAG_RETRANSMITTED, "first");
		send_text(sock, &self->mock, 20, FLAG_RETRANSMITTED,
			  "after a gap");
		send_text(sock, &self->mock, 1, 0, "after a restart");
	}
}

TEST_F(rig, a_ping_gets_an_empty_answer_from_port_0)
{
	struct sock pinger = sock_toward(&self->sock, 0);
	struct header pong;

	link_up(&self->sock, &self->mock);
	if (on(B)) {
		send_text(&pinger, &self->mock, 1, 0, "not echoed");
		pong = expect_numbered(&pinger, &self->mock, 0, 0);
		EXPECT_NE(0, pong.sequence);
	}
}

TEST_F(rig, what_newer_peers_may_add_is_ignored)
{
	struct header odd_map = { .len = 100, .flags = FLAG_MAP };
	struct header header = base_header(&self->sock, 1, 5);
	struct frame *frame;

	link_up(&self->sock, &self->mock);
	if (on(A)) {
		EXPECT_EQ(0, hear(&self->sock, "plain").cookie);
		return;
	}
	base_send(&self->mock, odd_map, pattern_pages(100, 1));
	header.flags = 0x80 | 0x20 | 0x08 | FLAG_MAP;
	memset(header.extensions, 3, sizeof(header.extensions));
	header.extensions[0] = 200;
	frame = base_frame(header, "plain", 5);

	/* Padding of any value, and a checksum of 0, which is not checked. */
	memcpy(frame->bytes + 26, "\xff\xff\xff\xff\0", 6);
	mock_send(&self->mock, frame);
}

static bool has_port(const uint8_t *map, int port)
{
	return map[port / 8] & 1 << port % 8;
}

TEST_F(rig, the_map_shows_a_congested_port)
{
	const struct sock *sock = &self->sock;
	int port = addr_port(sock->to);
	const uint8_t *map;

	if (on(A)) {
		set_receive_limit(sock, 4 * KIB);
		meet();
		meet();
		receive_numbered(sock, 1, 5000);
		return;
	}
	meet();
	EXPECT_TRUE(is_zero(base_dial(&self->mock, sock), MAP_LEN));
	base_send(&self->mock, base_header(sock, 1, 5000),
		  pattern_pages(5000, 1));
	map = base_receive_map(&self->mock);
	EXPECT_TRUE(has_port(map, port));
	EXPECT_TRUE(is_zero(map, port / 8));
	meet();
	EXPECT_TRUE(is_zero(base_receive_map(&self->mock), MAP_LEN));
}

TEST_F(rig, the_peers_map_is_obeyed)
{
	struct header header = { .len = MAP_LEN, .flags = FLAG_MAP };
	const struct sock *sock = &self->sock;
	int port = addr_port(sock->name);
	char *map = pages(MAP_LEN);

	skip_if_stock(A, "has one map for all lanes, which b's modules overwrite");
	link_up(sock, &self->mock);
	for (int congested = 1; congested >= 0; congested--) {
		if (on(A)) {
			hear(sock, "behind the map");
			EXPECT_ERRNO(congested ? ENOBUFS : 0,
				     send_bytes(sock, "", 0, MSG_DONTWAIT));
		} else {
			map[port / 8] = congested << port % 8;
			base_send(&self->mock, header, map);
			send_text(sock, &self->mock, 2 - congested, 0,
				  "behind the map");
		}
		meet();
	}
}

TEST_F(rig, a_frame_shorter_than_a_header_drops_the_link)
{
	struct frame *frame = header_encode(base_header(&self->sock, 1, 0));

	skip_if_stock(A, "does not count bad frames");
	link_up(&self->sock, &self->mock);
	frame->len--;
	expect_drop(&self->sock, &self->mock, frame, BAD_FRAME);
}

TEST_F(rig, a_bad_checksum_drops_the_link)
{
	struct frame *frame = header_encode(base_header(&self->sock, 1, 0));

	link_up(&self->sock, &self->mock);
	frame->bytes[7]++;
	expect_drop(&self->sock, &self->mock, frame, "recv_drop_bad_checksum");
}

/* b claims a message of @len bytes and sends a first fragment of @first. */
static void expect_drop_at_start(const struct sock *sock, struct mock *mock,
				 uint32_t len, size_t first)
{
	skip_if_stock(A, "does not count bad frames");
	link_up(sock, mock);
	expect_drop(sock, mock,
		    base_frame(base_header(sock, 1, len), pages(first), first),
		    BAD_FRAME);
}

TEST_F(rig, a_short_fragment_drops_the_link)
{
	expect_drop_at_start(&self->sock, &self->mock, 5000, FRAGMENT - 1);
}

TEST_F(rig, a_short_last_fragment_drops_the_link)
{
	expect_drop_at_start(&self->sock, &self->mock, 100, 99);
}

TEST_F(rig, a_length_above_1_mib_drops_the_link)
{
	expect_drop_at_start(&self->sock, &self->mock, MIB + 1, FRAGMENT);
}

TEST_F(rig, a_fragment_of_another_message_drops_the_link)
{
	struct header header = base_header(&self->sock, 1, 2 * FRAGMENT);
	char *payload = pages(FRAGMENT);

	skip_if_stock(A, "does not count bad frames");
	link_up(&self->sock, &self->mock);
	if (on(B))
		mock_send(&self->mock, base_frame(header, payload, FRAGMENT));
	header.sequence++;
	expect_drop(&self->sock, &self->mock,
		    base_frame(header, payload, FRAGMENT), BAD_FRAME);
}

static struct header answer_and_take(const struct sock *sock, struct mock *mock,
				     struct rdma_cm_id *listener)
{
	struct handshake request = mirror_of(sock);

	request.features = EXTENDED;
	mock_answer(mock, listener, sock);
	frame_expect_start(mock->theirs, handshake_encode(request),
			   "the request");
	base_receive_map(mock);
	return expect_numbered(sock, mock, 1, 5000);
}

/* For a to reach the mock, b's modules have to give up their port. */
TEST_F(rig, a_dials_and_dials_again_to_resend)
{
	struct sock *sock = &self->sock;
	struct rdma_cm_id *listener;
	struct header first, again;

	skip_if_stock(A, "takes a second for each link that a reload breaks");
	skip_unless_reloadable(B);
	if (on(A)) {
		meet();
		send_numbered(sock, 1, 5000);
		return;
	}
	sock_close(sock);
	modules_unload();
	listener = mock_listen(sock);
	meet();
	first = answer_and_take(sock, &self->mock, listener);
	mock_hang_up(&self->mock);
	again = answer_and_take(sock, &self->mock, listener);
	EXPECT_EQ(0, first.flags & FLAG_RETRANSMITTED);
	EXPECT_EQ(FLAG_RETRANSMITTED | FLAG_ACK_REQUIRED, again.flags);
	EXPECT_EQ(first.sequence, again.sequence);
}

TEST_HARNESS_MAIN
