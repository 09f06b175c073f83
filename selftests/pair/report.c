// SPDX-License-Identifier: GPL-2.0
/* With control message 10, host a learns what became of a plain message. */
#include "lib/pair.h"

static struct sock link_with_reports(int transport, int family)
{
	skip_if_stock(A, "refuses control message 10");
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

TEST_HARNESS_MAIN
