// SPDX-License-Identifier: GPL-2.0
/*
 * A host gives up a peer that has heard its greeting, but whose own never came. When the two
 * meet again, that must not look like a restart, or the peer would drop what it has transmitted.
 */
#include "lib/record.h"
#include "lib/tcp_rig.h"

#define TCP_FLAGS_AT 33
#define TCP_PUSH 0x08

static void remove_filters(const char *name, long value)
{
	run("tc filter del dev %s ingress", getenv("RDS_IFACE"));
}

/* Streams that this host dials still open, but bring no bytes. */
static void drop_answers(void)
{
	undo_later(remove_filters, NULL, 0);
	run("tc filter add dev %s ingress protocol ip u32 match ip protocol %d 0xff match ip sport %d 0xffff match u8 %d %d at %d action drop",
	    getenv("RDS_IFACE"), IPPROTO_TCP, RDS_TCP_PORT, TCP_PUSH, TCP_PUSH, TCP_FLAGS_AT);
}

TEST_F(on_tcp, an_outage_after_one_greeting_loses_no_message)
{
	struct sock sock;
	uint64_t greeted;

	skip_if_any_stock("has no greeting");
	sock = pair_open_spare(A);
	if (on(A)) {
		drop_answers();
		meet();
		meet();
		outage_begin(RDS_TRANS_TCP);
		wait_until(!connection_info(&sock));
		outage_end();
		meet();
		hear(&sock, "the first word");
	} else {
		meet();
		greeted = counter("link_up_extended");
		must(send_reported(&sock, "the first word", 1));
		wait_until(counter("link_up_extended") > greeted);
		/* Host a has not heard the answer, so its greeting does not count yet. */
		EXPECT_FALSE(link_is_up(&sock));
		meet();
		meet();
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&sock, 1));
	}
	greet(&sock);
}

/* The mock sends no more than the header of its own opening. */
static uint64_t incarnation_of_a(struct tcp_mock *mock)
{
	struct header header = { .len = 4 + RECORD_HEAD + GREETING_HEAD, .flags = FLAG_MAP };
	struct frame *opening = frame_new();
	struct base_message first;

	tcp_mock_connect(mock);
	tcp_write(mock->fd, tcp_header_encode(header)->bytes, HEADER_LEN);
	first = tcp_mock_read(mock);
	frame_add(opening, first.payload, first.header.len);
	return frame_number(opening, 4 + RECORD_HEAD, 8);
}

TEST_F(either, a_peer_that_was_given_up_is_greeted_by_the_same_incarnation)
{
	struct tcp_mock *mock = &self->mock;
	uint64_t incarnation;

	skip_if_stock(A, "has no greeting");
	if (on(A)) {
		meet();
		ASSERT_NE(NULL, connection_info(&self->sock));
		meet();
		wait_until(!connection_info(&self->sock));
		meet();
		return;
	}
	incarnation = incarnation_of_a(mock);
	meet();
	meet();
	close(mock->listener);
	tcp_abort(mock->fd);
	meet();
	mock->listener = tcp_listen(&self->sock);
	EXPECT_EQ(incarnation, incarnation_of_a(mock));
}

TEST_HARNESS_MAIN
