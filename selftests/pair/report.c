// SPDX-License-Identifier: GPL-2.0
/* Host a learns what became of a message: by control message 10, and by a delivery report. */
#include "lib/pair.h"
#include "lib/report.h"

static struct sock link_with_reports(int transport, int family)
{
	skip_if_stock(A, "has no reports");
	return pair_link(transport, family);
}

PAIR_FIXTURE(reports, link_with_reports)
FIXTURE_VARIANT_ADD(reports, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(reports, tcp) { RDS_TRANS_TCP, AF_INET };

TEST_F(reports, each_message_is_reported_once_and_in_order)
{
	const struct sock *sock = &self->sock;

	for (int i = 0; i < 20; i++) {
		if (on(A))
			must(send_reported(sock, "tell me", i));
		else
			hear(sock, "tell me");
	}
	for (int i = 0; on(A) && i < 20; i++)
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, i));
	greet(sock);
}

/* The message arrives, but a is left in an outage that keeps the ack from it. */
static void send_and_lose_the_ack(const struct sock *sock)
{
	if (on(A)) {
		outage_begin(sock->transport);
		must(send_reported(sock, "unacknowledged", 1));
	} else {
		hear(sock, "unacknowledged");
	}
	meet();
	if (!has_nothing(sock))
		fail("a message was reported before its ack");
}

TEST_F(reports, success_waits_for_the_ack)
{
	send_and_lose_the_ack(&self->sock);
	if (on(A)) {
		outage_end();
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
	}
}

TEST_F(reports, a_cancelled_message_is_reported_as_such)
{
	send_and_lose_the_ack(&self->sock);
	if (on(A)) {
		must(cancel_sent(&self->sock));
		EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->sock, 1));
		outage_end();
	}
	meet();
	greet(&self->sock);
}

TEST_F(extended, a_message_to_a_host_that_restarted_is_reported_as_dropped)
{
	send_and_lose_the_ack(&self->sock);
	restart(B, &self->sock, "");
	if (on(A)) {
		outage_end();
		EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 1));
	}
	meet();
	greet(&self->sock);
}

/* a's socket, sending to a port of b that has none. */
static struct sock toward_nobody(const struct sock *sock)
{
	return sock_toward(sock, swap(unused_port(sock)));
}

/* A stock peer's ack is all that there is to go by. */
static int status_of_nobody(void)
{
	return is_stock(B) ? RDS_RDMA_SUCCESS : RDS_RDMA_NO_PORT;
}

TEST_F(reports, a_report_tells_a_socket_from_a_port_without_one)
{
	struct sock nobody = toward_nobody(&self->sock), pinger = sock_toward(&self->sock, 0);

	if (on(B)) {
		hear(&self->sock, "somebody");
		return;
	}
	EXPECT_EQ(status_of_nobody(), delivery_of(&nobody, "nobody"));
	EXPECT_EQ(RDS_RDMA_SUCCESS, delivery_of(&self->sock, "somebody"));
	must(send_reported(&nobody, "control message 10 does not tell", 7));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&nobody, 7));
	send_tracked(&pinger, "", 8);
	wait_until(receive(&pinger, NULL, 0, MSG_PEEK).has_status);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&pinger, 8));
}

TEST_F(reports, a_probe_finds_a_socket_and_gives_it_nothing)
{
	struct sock nobody = toward_nobody(&self->sock);

	if (on(B)) {
		hear(&self->sock, "the first that it gets");
		return;
	}
	EXPECT_EQ(is_stock(B) ? RDS_RDMA_UNSUPPORTED : RDS_RDMA_SUCCESS, probe_of(&self->sock));
	EXPECT_EQ(is_stock(B) ? RDS_RDMA_UNSUPPORTED : RDS_RDMA_NO_PORT, probe_of(&nobody));
	say(&self->sock, "the first that it gets");
}

TEST_F(extended, a_crowd_of_reports_is_exact_and_in_order)
{
	struct sock nobody = toward_nobody(&self->sock);
	unsigned int count = 9 * scaled(500);

	if (on(B)) {
		discard(&self->sock, count / 9);
		return;
	}
	set_send_limit(&self->sock, 4 * MIB);
	for (unsigned int i = 0; i < count; i++)
		send_tracked(i % 9 ? &nobody : &self->sock, "", i);
	for (unsigned int i = 0; i < count; i++)
		ASSERT_EQ(i % 9 ? RDS_RDMA_NO_PORT : RDS_RDMA_SUCCESS,
			  transfer_status(&self->sock, i));
}

TEST_F(extended, a_report_outlives_the_link_that_was_to_bring_it)
{
	static const int statuses[] = { RDS_RDMA_NO_PORT, RDS_RDMA_NO_PORT, RDS_RDMA_SUCCESS };
	struct sock nobody = toward_nobody(&self->sock), pusher = pair_open_beside(&self->sock);

	if (on(A)) {
		outage_begin(variant->transport);
		send_tracked(&nobody, "", 0);
		send_tracked(&nobody, "", 1);
		send_tracked(&self->sock, "arrives", 2);
		/* Closing sends what is held for packing, and what is ahead of that. */
		say(&pusher, "");
		sock_close(&pusher);
	} else {
		hear(&self->sock, "arrives");
	}
	meet();
	break_link(&self->sock);
	if (on(A))
		outage_end();
	for (size_t i = 0; on(A) && i < ARRAY_SIZE(statuses); i++)
		EXPECT_EQ(statuses[i], transfer_status(&self->sock, i));
	greet(&self->sock);
}

TEST_F(extended, resets_change_no_report)
{
	unsigned int sent = 0, rounds = scaled(10);

	for (unsigned int round = 0; round < rounds; round++) {
		for (int i = 0; on(A) && i < 20; i++)
			send_tracked(&self->sock, "through resets", sent++);
		if (on(round % 2 ? A : B))
			must(reset_link(&self->sock));
		for (int i = 0; on(B) && i < 20; i++)
			hear(&self->sock, "through resets");
		meet();
	}
	for (unsigned int i = 0; i < sent; i++)
		ASSERT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, i));
	greet(&self->sock);
}

static void start_tracked(const struct sock *sock, struct transfer transfer, uint64_t token)
{
	struct control control = {};

	control_add_transfer(&control, transfer);
	control_add_delivery(&control, token);
	must(send_with(sock, "done", 4, &control, 0));
}

TEST_F(extended, a_report_follows_the_status_of_its_transfer)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie = on(B) ? export_memory(sock, pages(PAGE), PAGE, 0) : import_cookie(sock);
	struct transfer transfer = transfer_of(WRITE, cookie, pages(PAGE), PAGE);

	if (on(A)) {
		transfer.flags |= RDS_RDMA_NOTIFY_ME;
		start_tracked(sock, transfer, 1);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 0));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 1));
		transfer.offset = 1;
		start_tracked(sock, transfer, 2);
		EXPECT_REFUSAL(transfer_status(sock, 0));
		EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(sock, 2));
		EXPECT_EQ(RDS_RDMA_SUCCESS, delivery_of(sock, "afterwards"));
	} else {
		hear(sock, "done");
		hear(sock, "afterwards");
	}
}

TEST_F(fresh, a_message_cancelled_by_its_token_never_arrives_and_the_others_do)
{
	const struct sock *sock = &self->sock;
	struct transfer transfer = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, 1, pages(PAGE), PAGE);

	skip_if_any_stock("is slow to get over a lost connection request");
	if (on(B)) {
		hear(sock, "first");
		hear(sock, "last");
		return;
	}
	outage_begin(variant->transport);
	send_tracked(sock, "first", 1);
	send_tracked(sock, "expired", 2);
	transfer.token = 3;
	must(transfer_start(sock, transfer));
	send_tracked(sock, "last", 4);

	must(cancel_token(sock, 2));
	EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(sock, 2));
	EXPECT_ERRNO(ENOENT, cancel_token(sock, 2));
	must(cancel_token(sock, 3));
	EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(sock, 3));
	outage_end();
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 1));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 4));
	EXPECT_ERRNO(ENOENT, cancel_token(sock, 4));
}

TEST_F(reports, cancelling_what_was_transmitted_says_so)
{
	const struct sock *sock = &self->sock;
	struct sock nobody = toward_nobody(sock);

	if (on(A)) {
		outage_begin(sock->transport);
		send_tracked(sock, "on its way", 1);
	} else {
		hear(sock, "on its way");
	}
	meet();
	if (on(A)) {
		EXPECT_ERRNO(EALREADY, cancel_token(sock, 1));
		EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(sock, 1));
		outage_end();
		/* The receipt for the cancelled one comes first, and must not be taken for its. */
		EXPECT_EQ(status_of_nobody(), delivery_of(&nobody, "the next"));
	}
}

TEST_HARNESS_MAIN
