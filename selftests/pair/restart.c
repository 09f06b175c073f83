// SPDX-License-Identifier: GPL-2.0
/* A host loses its modules or its device, and traffic resumes afterwards. */
#include "lib/atomic.h"
#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"

static void exchange_some(const struct sock *sock)
{
	struct stream stream = stream_on(sock, 40 * KIB);

	greet(sock);
	stream_exchange(&stream, scaled(20));
	greet(sock);
}

/* Crossing requests, and who opens a stream, go by address: so the ends recover differently. */
FIXTURE(either)
{
	struct sock sock;
};

FIXTURE_VARIANT(either)
{
	int transport;
	enum side restarts;
};

FIXTURE_VARIANT_ADD(either, rdma_lower) { RDS_TRANS_IB, A };
FIXTURE_VARIANT_ADD(either, rdma_higher) { RDS_TRANS_IB, B };
FIXTURE_VARIANT_ADD(either, tcp_lower) { RDS_TRANS_TCP, A };
FIXTURE_VARIANT_ADD(either, tcp_higher) { RDS_TRANS_TCP, B };

FIXTURE_SETUP(either)
{
	pair_begin(_metadata);
	self->sock = pair_link(variant->transport, AF_INET);
}

FIXTURE_TEARDOWN(either)
{
	pair_end(_metadata);
}

static void speak_first(enum side side, const struct sock *sock)
{
	if (on(side))
		say(sock, "back again");
	else
		hear(sock, "back again");
}

TEST_F(either, traffic_resumes_after_a_reload)
{
	long pinned = pinned_pages();

	exchange_some(&self->sock);
	restart(variant->restarts, &self->sock, "");
	speak_first(variant->restarts, &self->sock);
	expect_service(&self->sock);
	expect_all_returned(pinned);
}

/* The survivor of a crash is left with a message and a transfer that have no answer. */
struct crash {
	enum side side;
	struct sock mover;
	uint64_t given_up;
	long pinned;
};

/* Behind a message that is not acknowledged, the next might wait to be batched. */
static void await_acks(enum side sender, const struct sock *sock)
{
	if (on(sender)) {
		must(send_reported(sock, "all is well", 1));
		if (transfer_status(sock, 1) != RDS_RDMA_SUCCESS)
			fail("a message on a working link was not delivered");
	} else {
		hear(sock, "all is well");
	}
	meet();
}

/* An outage at the survivor hides the acks, and then the goodbye of the unload. */
static struct crash crash_of(enum side side, struct sock *sock)
{
	struct crash crash = { .side = side, .pinned = pinned_pages() };
	uint64_t cookie;

	skip_if_any_stock("cannot tell a restart from a reconnect");
	skip_unless_reloadable(side);
	crash.given_up = counter("send_drop_restart");
	crash.mover = pair_open_beside(sock);
	cookie = swap(region_get(&crash.mover, pages(PAGE), PAGE, 0));
	await_acks(side == A ? B : A, sock);
	if (on(side)) {
		hear(sock, "its ack is lost");
		sock_close(&crash.mover);
	} else {
		outage_begin(sock->transport);
		say(sock, "its ack is lost");
		must(reach_start(&crash.mover, WRITE, cookie, 0, pages(PAGE), PAGE));
	}
	restart(side, sock, "");
	if (!on(side))
		outage_end();
	meet();
	return crash;
}

/* A replay would be the first thing that the restarted host receives. */
static void expect_fresh_start(struct crash *crash, const struct sock *sock)
{
	if (!on(crash->side)) {
		wait_until(counter("send_drop_restart") > crash->given_up);
		if (transfer_status(&crash->mover, 0) != RDS_RDMA_DROPPED)
			fail("a transfer that nobody answered was not dropped");
		sock_close(&crash->mover);
	}
	expect_service(sock);
	expect_all_returned(crash->pinned);
}

TEST_F(either, what_the_old_incarnation_got_is_not_replayed)
{
	struct crash crash = crash_of(variant->restarts, &self->sock);

	speak_first(variant->restarts, &self->sock);
	expect_fresh_start(&crash, &self->sock);
}

/* On TCP it is the harder way round: the survivor cannot dial, and must send a dial request. */
TEST_F(linked, the_survivor_of_a_crash_finds_out_by_itself)
{
	struct crash crash = crash_of(A, &self->sock);

	if (on(B))
		wait_until(counter("send_drop_restart") > crash.given_up);
	meet();
	expect_fresh_start(&crash, &self->sock);
}

/* Their cookie is from the host's earlier life, whereas a plain message means the same to it. */
TEST_F(extended, unsent_operations_are_dropped_at_a_restart_but_messages_go)
{
	struct sock *sock = &self->sock;
	uint64_t cookie = swap(region_get(sock, pages(PAGE), PAGE, 0));
	struct transfer put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, "!", 1);
	struct transfer get = transfer_of(READ | RDS_RDMA_NOTIFY_ME, cookie, pages(PAGE), 1);
	struct atomic add = atomic_add(cookie, words(1), 1);

	skip_unless_reloadable(A);
	await_acks(B, sock);
	if (on(B)) {
		outage_begin(sock->transport);
		break_link_here(sock);
		say(sock, "before");
		put.token = 1;
		must(transfer_start(sock, put));
		say(sock, "between");
		get.token = 2;
		must(transfer_start(sock, get));
		add.args.flags = RDS_RDMA_NOTIFY_ME;
		add.args.user_token = 3;
		must(atomic_start(sock, add));
		say(sock, "behind");
	}
	restart(A, sock, "");
	if (on(B)) {
		outage_end();
		for (uint64_t token = 1; token <= 3; token++)
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(sock, token));
	} else {
		hear(sock, "before");
		hear(sock, "between");
		hear(sock, "behind");
	}
	greet(sock);
}

static void expect_nothing_to_set(const char *zone)
{
	const char *queue = srq_of(zone);

	if (member(queue, "shared") || !member(queue, "links"))
		fail("expected links with queues of their own, got %s", queue);
	if (!ctl_try("srq set dev %s zone %s depth 100", device_name(), zone).status)
		fail("a queue that does not exist was set");
}

TEST_F(on_rdma, a_device_needs_no_shared_receive_queue)
{
	struct sock inside;

	skip_if_stock(B, "takes a second for each link that a reload breaks");
	restart(A, &self->sock, "use_srq=0");
	exchange_some(&self->sock);
	break_link(&self->sock);
	exchange_some(&self->sock);

	if (on(A))
		zone_add("unshared", ZONE_LANE, "owner 0");
	inside = pair_open_lane(AF_INET, ZONE_LANE);
	exchange_some(&inside);
	expect_access(&inside, export_page(&inside, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
	if (on(A)) {
		expect_nothing_to_set("default");
		expect_nothing_to_set("unshared");
		EXPECT_EQ(0, counter("ib_srq_limit_event"));
	}
}

/*
 * With so few buffers the first frame brings the event. Had the queue not grown
 * then, every later frame would bring another.
 */
TEST_F(on_rdma, the_shared_receive_queue_grows_when_it_runs_low)
{
	skip_if_stock(B, "takes a second for each link that a reload breaks");
	restart(A, &self->sock, "use_srq=1 srq_buffers=2");
	greet(&self->sock);
	if (on(A))
		wait_until(counter("ib_srq_limit_event"));
	for (int i = 0; i < 8; i++)
		greet(&self->sock);
	if (on(A))
		EXPECT_EQ(1, counter("ib_srq_limit_event"));
	exchange_some(&self->sock);
}

/* Buffers can vanish with a link, so a queue serves only so many links. */
TEST_F(on_rdma, the_shared_receive_queue_is_replaced_as_links_die)
{
	struct stream stream = stream_on(&self->sock, 20 * KIB);

	skip_if_stock(B, "takes a second for each link that breaks");
	restart(A, &self->sock, "use_srq=1");
	for (int link = 0; link < 36; link++) {
		greet(&self->sock);
		stream_send(&stream, scaled(4));
		break_link(&self->sock);
		stream_receive(&stream, scaled(4));
	}
	greet(&self->sock);
	if (on(A))
		EXPECT_GT(counter("ib_srq_replaced"), 0);
}

TEST_F(on_rdma, the_device_can_go_while_a_region_is_held)
{
	struct sock *sock = &self->sock;
	char *region = pages(PAGE);
	struct transfer put;
	struct export window;
	struct pool pool;

	skip_if_stock(A, "waits for ever for the region");
	pool = pool_over(sock, pages(PAGE), PAGE);
	window = export_window(pool, 0, PAGE, RDS_ACCESS_WRITE);
	if (on(A)) {
		uint64_t old = region_get(sock, region, PAGE, 0);

		device_remove();
		say(sock, "queued meanwhile");
		EXPECT_ERRNO(0, region_free(sock, old, RDS_RDMA_INVALIDATE));
		EXPECT_ERRNO(EBUSY, pool_free(sock, pool.handle));
		EXPECT_ERRNO(0, window_unbind(sock, window.cookie));
		device_return();
		hear(sock, "welcome back");
		export_memory(sock, region, PAGE, 0);
		hear(sock, "done");
		EXPECT_TRUE(has_pattern(region, PAGE, 1));
	} else {
		hear(sock, "queued meanwhile");
		say(sock, "welcome back");
		put = transfer_of(WRITE, import_cookie(sock), pattern_pages(PAGE, 1),
				  PAGE);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, put));
	}
	expect_access(sock, export_window(pool, 0, PAGE, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
}

TEST_HARNESS_MAIN
