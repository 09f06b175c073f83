// SPDX-License-Identifier: GPL-2.0
/*
 * The network fails for a moment. With no acks arriving, what a has sent stays
 * in its send buffer, where its limit and cancellation can be seen.
 */
#include "lib/pair.h"

#define CHUNK (4 * KIB)

/* A message is admitted while the bytes before it are below the limit. */
#define LIMIT (2 * CHUNK + 1)
#define TO_FILL 3

static void fill_send_buffer(const struct sock *sock)
{
	unsigned int sent;

	set_send_limit(sock, LIMIT);
	sent = send_until_refused(sock, CHUNK);
	if (errno != EAGAIN || sent != TO_FILL)
		fail("after %u chunks: %m", sent);
}

/* What was cancelled too late may arrive, but only once and ahead of @text. */
static void hear_after_at_most(const struct sock *sock, unsigned int chunks,
			       const char *text)
{
	int peek = MSG_PEEK | MSG_TRUNC;

	while (chunks-- && recv(sock->fd, NULL, 0, peek) == CHUNK)
		discard(sock, 1);
	hear(sock, text);
}

TEST_F(linked, a_full_send_buffer_waits_for_acks)
{
	struct sock sock = pair_open_beside(&self->sock);

	if (on(B)) {
		discard(&sock, TO_FILL);
		hear(&sock, "patient");
		return;
	}
	outage_begin(variant->transport);
	fill_send_buffer(&sock);
	EXPECT_FALSE(is_ready(&sock, POLLOUT));
	EXPECT_ERRNO(EAGAIN, send_bytes(&sock, "", 0, MSG_DONTWAIT));
	set_timeout(sock.fd, SO_SNDTIMEO, 20);
	EXPECT_ERRNO(ETIMEDOUT, send_bytes(&sock, "x", 1, 0));
	outage_end();
	wait_ready(&sock, POLLOUT);
	say(&sock, "patient");
}

TEST_F(linked, cancel_frees_the_space_of_one_destination)
{
	struct sock sock = pair_open_beside(&self->sock);
	struct sock port_0 = sock_toward(&sock, 0);

	if (on(B)) {
		hear_after_at_most(&sock, 2 * TO_FILL, "afterwards");
		return;
	}
	outage_begin(variant->transport);
	fill_send_buffer(&sock);
	must(cancel_sent(&port_0));
	EXPECT_FALSE(is_ready(&sock, POLLOUT));
	must(cancel_sent(&sock));
	fill_send_buffer(&sock);
	must(cancel_sent(&sock));
	outage_end();
	say(&sock, "afterwards");
}

static void cancel_all(const struct sock *sock)
{
	must(setsockopt(sock->fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0));
}

static int cancel_a_transfer(const struct sock *sock, uint64_t flags)
{
	must(transfer_start(sock, transfer_of(flags, 1, pages(PAGE), PAGE)));
	must(cancel_sent(sock));
	return transfer_status(sock, 0);
}

TEST_F(fresh, what_is_cancelled_before_the_link_is_up_never_arrives)
{
	const struct sock *sock = &self->sock;

	skip_if_any_stock("is slow to get over a lost connection request");
	if (on(A)) {
		outage_begin(variant->transport);
		fill_send_buffer(sock);
		cancel_all(sock);
		EXPECT_EQ(RDS_RDMA_CANCELED,
			  cancel_a_transfer(sock, WRITE | RDS_RDMA_NOTIFY_ME));
		must(set_option(sock->fd, SOL_RDS, RDS_RECVERR, 1));
		EXPECT_EQ(RDS_RDMA_CANCELED, cancel_a_transfer(sock, READ));
		outage_end();
	}
	greet(sock);
}

TEST_F(linked, nothing_is_lost_while_packets_are)
{
	struct stream stream = stream_on(&self->sock, 10 * KIB);

	set_send_limit(&self->sock, MIB);
	stream_send(&stream, 10);
	if (on(B))
		outage_begin(variant->transport);
	meet();
	stream_send(&stream, 10);
	meet();
	if (on(B))
		outage_end();
	stream_receive(&stream, 20);
	greet(&self->sock);
}

TEST_F(linked, messages_whose_acks_were_lost_are_not_repeated)
{
	struct stream stream = stream_on(&self->sock, KIB);

	if (!over_tcp(&self->sock))
		skip_if_any_stock("is slow to get over a lost connection request");
	if (on(A)) {
		outage_begin(variant->transport);
		stream_send(&stream, 1);
	} else {
		stream_receive(&stream, 1);
	}
	meet();
	break_link(&self->sock);
	meet();
	if (on(A)) {
		stream_send(&stream, 10);
		outage_end();
	} else {
		stream_receive(&stream, 10);
	}
	greet(&self->sock);
}

TEST_HARNESS_MAIN
