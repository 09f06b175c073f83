// SPDX-License-Identifier: GPL-2.0
/* Watches on ports, deadlines and cancelling by host, on one host and across namespaces. */
#include "lib/linger.h"
#include "lib/local.h"
#include "lib/report.h"

#define OPEN RDS_PORT_STATE_OPEN
#define CLOSED RDS_PORT_STATE_CLOSED
#define GONE RDS_PORT_SOCKET_GONE

static void needs_ours(void)
{
	skip_if_stock(this_side(), "has none of these additions");
}

TEST_F(anywhere, a_watch_tells_that_a_port_is_open_and_then_that_it_has_closed)
{
	needs_ours();
	must(watch_port(&self->a, true));
	expect_port(&self->a, OPEN, 0);
	must(watch_port(&self->a, true));
	sock_close(&self->b);
	expect_port(&self->a, CLOSED, GONE);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(local, unread_events_of_a_port_merge_and_a_close_sticks)
{
	needs_ours();
	must(watch_port(&self->a, true));
	sock_close(&self->b);
	self->b = sock_like(&self->b);
	expect_port(&self->a, OPEN, GONE);
	EXPECT_TRUE(has_nothing(&self->a));

	sock_close(&self->b);
	must(watch_port(&self->a, false));
	self->b = sock_like(&self->b);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, a_watch_needs_a_bound_socket_and_a_port)
{
	struct sock unbound = { .fd = self->unbound, .to = self->b.name }, to = self->a;

	needs_ours();
	EXPECT_ERRNO(ENOTCONN, watch_port(&unbound, true));
	EXPECT_ERRNO(ENOENT, watch_port(&self->a, false));
	EXPECT_ERRNO(EINVAL, set_raw(self->a.fd, RDS_PORT_WATCH, &self->b.name, 8));
	to = sock_toward(&self->a, 1);
	EXPECT_ERRNO(EINVAL, watch_port(&to, true));
	to.to = addr_parse("::1", 4000);
	EXPECT_ERRNO(EOPNOTSUPP, watch_port(&to, true));
}

/* They take many queries, and each has many others with the same bit. */
TEST_F(apart, every_one_of_the_most_watches_gets_its_answer)
{
	int first = addr_port(self->b.name) < 30000 ? 40000 : 2;
	struct sock to;

	needs_ours();
	for (int i = 1; i < RDS_MAX_PORT_WATCHES; i++) {
		to = sock_toward(&self->a, first + i);
		must(watch_port(&to, true));
	}
	for (int i = 1; i < RDS_MAX_PORT_WATCHES; i++)
		ASSERT_EQ(CLOSED, port_event(&self->a).state);
	must(watch_port(&self->a, true));
	expect_port(&self->a, OPEN, 0);
	to = sock_toward(&self->a, first);
	EXPECT_ERRNO(ENOSPC, watch_port(&to, true));
	sock_close(&self->b);
	expect_port(&self->a, CLOSED, GONE);
}

TEST_F(stranded, a_watched_host_that_never_answers_is_down_and_goes_with_the_watch)
{
	needs_ours();
	EXPECT_ERRNO(EINVAL, set_option(self->a.fd, SOL_RDS, RDS_PEER_DOWN_MS, 99));
	must(set_option(self->a.fd, SOL_RDS, RDS_PEER_DOWN_MS, 100));
	EXPECT_EQ(100, get_option(self->a.fd, SOL_RDS, RDS_PEER_DOWN_MS));
	set_blocking(&self->a, true);
	must(watch_port(&self->a, true));
	expect_port(&self->a, RDS_PORT_STATE_HOST_DOWN, 0);
	must(watch_port(&self->a, false));
	wait_until(!info_count(RDS_INFO_CONNECTIONS));
}

/* Each change of its time would have started the peer's silence over, or put off the round. */
TEST_F(stranded, a_restless_socket_keeps_no_other_from_its_events)
{
	struct sock restless = sock_open(addr_at(self->a.name, 0));
	int ms = 0;

	needs_ours();
	monitor_peers(&restless, true);
	must(set_option(self->a.fd, SOL_RDS, RDS_PEER_DOWN_MS, 1000));
	must(watch_port(&self->a, true));
	wait_until((must(set_option(restless.fd, SOL_RDS, RDS_PEER_DOWN_MS, ms = 100 - ms)),
		    is_ready(&self->a, POLLIN)));
	expect_port(&self->a, RDS_PORT_STATE_HOST_DOWN, 0);
}

TEST_F(stranded, messages_time_out_in_the_order_of_their_deadlines)
{
	uint64_t began = now_ms();

	needs_ours();
	EXPECT_ERRNO(EINVAL, send_with_deadline(&self->a, "never", 1, 0));
	must(send_with_deadline(&self->a, "far off", 1, UINT32_MAX));
	must(send_with_deadline(&self->a, "later", 2, 400 * slowness()));
	must(send_with_deadline(&self->a, "sooner", 3, 100));
	set_blocking(&self->a, true);
	EXPECT_EQ(RDS_RDMA_TIMED_OUT, transfer_status(&self->a, 3));
	EXPECT_GE(now_ms() - began, 100);
	EXPECT_EQ(RDS_RDMA_TIMED_OUT, transfer_status(&self->a, 2));
	EXPECT_GE(now_ms() - began, 400 * slowness());
	must(cancel_token(&self->a, 1));
	EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->a, 1));
	EXPECT_EQ(0, unacknowledged(&self->a));
}

TEST_F(anywhere, a_deadline_that_is_met_changes_nothing)
{
	needs_ours();
	must(send_with_deadline(&self->a, "in time", 1, timeout_ms()));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 1));
	hear(&self->b, "in time");
}

TEST_F(cabled, a_deadline_holds_for_a_closed_socket_too)
{
	needs_ours();
	cable_cut(&self->cable);
	must(send_with_deadline(&self->a, "too late", 1, 100));
	say(&self->a, "patient");
	sock_close(&self->a);
	wait_until(info_count(variant->kind == IPV4 ? RDS_INFO_SEND_MESSAGES :
						      RDS6_INFO_SEND_MESSAGES) == 1);
}

TEST_F(stranded, cancelling_by_host_takes_every_port_of_that_host_only)
{
	struct sock other_port = sock_toward(&self->a, 4000), other_host = self->a;
	union addr host = addr_at(self->a.to, 0);

	needs_ours();
	other_host.to = addr_parse("198.19.0.1", 4000);
	say(&self->a, "one");
	say(&other_port, "two");
	say(&other_host, "stays");
	must(set_raw(self->a.fd, RDS_CANCEL_HOST, &host, sizeof(host)));
	EXPECT_EQ(5, unacknowledged(&self->a));
	EXPECT_ERRNO(EINVAL, set_raw(self->a.fd, RDS_CANCEL_HOST, &host, 0));
}

TEST_HARNESS_MAIN
