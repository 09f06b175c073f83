// SPDX-License-Identifier: GPL-2.0
/* The counters: their names, their order, and what moves them. */
#include "lib/interrupt.h"
#include "lib/local.h"

static const char * const core_names[] = {
	"conn_reset", "recv_drop_bad_checksum", "recv_drop_old_seq",
	"recv_drop_no_sock", "recv_drop_dead_sock", "recv_deliver_raced",
	"recv_delivered", "recv_queued", "recv_immediate_retry",
	"recv_delayed_retry", "recv_ack_required", "recv_rdma_bytes",
	"recv_ping", "send_queue_empty", "send_queue_full",
	"send_lock_contention", "send_lock_queue_raced", "send_immediate_retry",
	"send_delayed_retry", "send_drop_acked", "send_ack_required",
	"send_queued", "send_rdma", "send_rdma_bytes", "send_pong",
	"page_remainder_hit", "page_remainder_miss", "copy_to_user",
	"copy_from_user", "cong_update_queued", "cong_update_received",
	"cong_send_error", "cong_send_blocked", "recv_bytes_added_to_sock",
	"recv_bytes_freed_fromsock", "send_stuck_rm", COUNTER_OF_7_3,
	NULL
};

static const char * const rdma_names[] = {
	"ib_connect_raced", "ib_listen_closed_stale", "ib_evt_handler_call",
	"ib_tasklet_call", "ib_tx_cq_event", "ib_tx_ring_full",
	"ib_tx_throttle", "ib_tx_sg_mapping_failure", "ib_tx_stalled",
	"ib_tx_credit_updates", "ib_rx_cq_event", "ib_rx_ring_empty",
	"ib_rx_refill_from_cq", "ib_rx_refill_from_thread", "ib_rx_alloc_limit",
	"ib_rx_total_frags", "ib_rx_total_incs", "ib_rx_credit_updates",
	"ib_ack_sent", "ib_ack_send_failure", "ib_ack_send_delayed",
	"ib_ack_send_piggybacked", "ib_ack_received", "ib_rdma_mr_8k_alloc",
	"ib_rdma_mr_8k_free", "ib_rdma_mr_8k_used", "ib_rdma_mr_8k_pool_flush",
	"ib_rdma_mr_8k_pool_wait", "ib_rdma_mr_8k_pool_depleted",
	"ib_rdma_mr_1m_alloc", "ib_rdma_mr_1m_free", "ib_rdma_mr_1m_used",
	"ib_rdma_mr_1m_pool_flush", "ib_rdma_mr_1m_pool_wait",
	"ib_rdma_mr_1m_pool_depleted", "ib_rdma_mr_8k_reused",
	"ib_rdma_mr_1m_reused", "ib_atomic_cswp", "ib_atomic_fadd",
	NULL
};

static const char * const tcp_names[] = {
	"tcp_data_ready_calls", "tcp_write_space_calls", "tcp_sndbuf_full",
	"tcp_connect_raced", "tcp_listen_closed_stale",
	NULL
};

static const char * const last_names[] = {
	"pin_cache_hit", "pin_cache_miss", "ib_zone_refused", "send_drop_bad_key",
	"peer_event_drop", "send_drop_linger", "send_carried", "send_held", "route_moves",
	"join_refused",
	NULL
};

struct snapshot {
	size_t count;
	struct rds_info_counter counters[256];
};

static struct snapshot snapshot(void)
{
	struct snapshot now;
	const void *records;

	now.count = info_read(RDS_INFO_COUNTERS, sizeof(*now.counters), &records);
	if (now.count > ARRAY_SIZE(now.counters))
		fail("there are %zu counters", now.count);
	memcpy(now.counters, records, now.count * sizeof(*now.counters));
	return now;
}

/* Returns the counter's place, or -1. Names are padded with zeros. */
static int place_of(const struct snapshot *taken, const char *name)
{
	char padded[sizeof(taken->counters->name)] = {};

	strcpy(padded, name);
	for (size_t i = 0; i < taken->count; i++)
		if (!memcmp(padded, taken->counters[i].name, sizeof(padded)))
			return i;
	return -1;
}

static uint64_t growth(const struct snapshot *since, const char *name)
{
	uint64_t now = counter(name);

	return now - since->counters[place_of(since, name)].value;
}

/* Returns the place after the last of them. */
static int expect_names_from(int place, const char * const *names)
{
	struct snapshot now = snapshot();

	for (; *names; names++, place++)
		if (place_of(&now, *names) != place)
			fail("%s is at %d, not %d", *names,
			     place_of(&now, *names), place);
	return place;
}

TEST_F(host, the_list_begins_with_stocks_names_in_stocks_order)
{
	int place;

	if (is_stock(this_side()) && !has_counter(COUNTER_OF_7_3))
		skip("stock before Linux 7.3 has one counter fewer");
	place = expect_names_from(0, core_names);
	place = expect_names_from(place, rdma_names);
	EXPECT_EQ(81, expect_names_from(place, tcp_names));
}

TEST_F(apart, more_names_follow_and_none_comes_twice)
{
	struct snapshot now = snapshot();

	ASSERT_GE(place_of(&now, "link_up_extended"), 81);
	EXPECT_EQ(1, counter("link_up_extended"));
	expect_names_from(now.count - (ARRAY_SIZE(last_names) - 1), last_names);
	for (size_t i = 0; i < now.count; i++)
		EXPECT_EQ(i, place_of(&now, (const char *)now.counters[i].name));
}

TEST_F(local, a_message_is_counted_at_every_step)
{
	struct snapshot before = snapshot();
	char *data = pages(100);

	send_numbered(&self->a, 1, 100);
	EXPECT_EQ(30, recv(self->b.fd, data, 30, MSG_PEEK));
	EXPECT_EQ(100, recv(self->b.fd, data, 100, 0));
	EXPECT_EQ(1, growth(&before, "send_queued"));
	EXPECT_EQ(1, growth(&before, "recv_queued"));
	EXPECT_EQ(2, growth(&before, "recv_delivered"));
	EXPECT_EQ(100, growth(&before, "copy_from_user"));
	EXPECT_EQ(130, growth(&before, "copy_to_user"));
	EXPECT_EQ(100, growth(&before, "recv_bytes_added_to_sock"));
	EXPECT_EQ(100, growth(&before, "recv_bytes_freed_fromsock"));
}

TEST_F(local, pings_and_messages_for_no_socket_are_counted)
{
	struct snapshot before = snapshot();

	sock_close(&self->b);
	say(&self->a, "to a closed port");
	ping(&self->a);
	EXPECT_EQ(1, growth(&before, "recv_drop_no_sock"));
	EXPECT_EQ(1, growth(&before, "recv_ping"));
	EXPECT_EQ(1, growth(&before, "send_pong"));
	EXPECT_EQ(3, growth(&before, "send_queued"));
}

TEST_F(host, transfers_are_counted_by_direction)
{
	uint64_t cookie = share(&self->a, &self->b, pages(PAGE), PAGE, 0);
	struct snapshot before = snapshot();

	transfer_run(&self->b, transfer_of(WRITE, cookie, pages(PAGE), 300));
	transfer_run(&self->b, transfer_of(READ, cookie, pages(PAGE), 20));
	EXPECT_EQ(2, growth(&before, "send_rdma"));
	EXPECT_EQ(300, growth(&before, "send_rdma_bytes"));
	/* Stock 7.3 may count a READ only after its status. */
	if (is_stock(this_side()))
		wait_until(growth(&before, "recv_rdma_bytes"));
	EXPECT_EQ(20, growth(&before, "recv_rdma_bytes"));
}

TEST_F(apart, congestion_is_counted)
{
	struct snapshot before = snapshot();
	pid_t sender;

	set_receive_limit(&self->b, 4 * KIB);
	send_numbered(&self->a, 1, 16 * KIB);
	ping(&self->a);
	EXPECT_ERRNO(ENOBUFS, send_bytes(&self->a, "x", 1, MSG_DONTWAIT));
	sender = start_sender(&self->a, "x");
	discard(&self->b, 1);
	EXPECT_EQ(0, child_result(sender));
	EXPECT_EQ(1, growth(&before, "cong_send_error"));
	EXPECT_EQ(1, growth(&before, "cong_send_blocked"));
	EXPECT_GE(growth(&before, "cong_update_received"), 1);
	EXPECT_GE(growth(&before, "tcp_data_ready_calls"), 1);
	netns_enter(self->cable.high.netns);
	EXPECT_GE(counter("cong_update_queued"), 2);
}

TEST_F(stranded, a_full_send_buffer_is_counted)
{
	struct snapshot before = snapshot();

	send_until_refused(&self->a, 64 * KIB);
	EXPECT_EQ(1, growth(&before, "send_queue_full"));
}

TEST_F(host, a_new_namespace_counts_from_zero_and_only_its_own)
{
	struct sock a, b;

	netns_new();
	open_two(TRANS_LOOPBACK, AF_INET, &a, &b);
	ping(&self->a);
	EXPECT_EQ(0, counter("recv_ping"));
	ping(&a);
	EXPECT_EQ(1, counter("recv_ping"));
}

TEST_F(host, a_transport_that_is_unloaded_takes_all_that_is_its_own)
{
	struct snapshot now;
	struct cable cable;

	skip_if_stock(this_side(), "can hang while it unloads rds_tcp");
	tcp_module_unload();
	now = snapshot();
	EXPECT_EQ(-1, place_of(&now, tcp_names[0]));
	expect_names_from(expect_names_from(0, core_names), rdma_names);
	EXPECT_ERRNO(ENOPROTOOPT,
		     get_raw(self->unbound, RDS_INFO_TCP_SOCKETS, NULL, 0));
	EXPECT_ERRNO(ENOENT, access("/proc/sys/net/rds/tcp/rds_tcp_sndbuf", F_OK));
	EXPECT_ERRNO(0, bind_to(self->unbound, loopback_addr(AF_INET)));

	/* Only TCP would take this address, and bind loads no module. */
	cable = cable_between(netns_new(), netns_new(), IPV4);
	EXPECT_ERRNO(EADDRNOTAVAIL, bind_to(sock_unbound(), cable.low.addr));
}

TEST_HARNESS_MAIN
