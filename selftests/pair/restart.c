// SPDX-License-Identifier: GPL-2.0
/* A host loses its modules or its device, and traffic resumes afterwards. */
#include "lib/ctl.h"
#include "lib/loan.h"
#include "lib/pair.h"

static void exchange_some(const struct sock *sock)
{
	struct stream stream = stream_on(sock, 40 * KIB);

	greet(sock);
	stream_exchange(&stream, scaled(20));
	greet(sock);
}

TEST_F(linked, traffic_resumes_after_a_reload)
{
	exchange_some(&self->sock);
	restart(A, &self->sock, "");
	exchange_some(&self->sock);
}

/* Only the lower address opens streams, so the two ends recover differently. */
TEST_F(on_tcp, traffic_resumes_after_a_reload_at_the_higher_address)
{
	exchange_some(&self->sock);
	restart(B, &self->sock, "");
	if (on(B))
		say(&self->sock, "back again");
	else
		hear(&self->sock, "back again");
	exchange_some(&self->sock);
}

TEST_F(linked, what_the_old_incarnation_got_is_not_replayed)
{
	uint64_t given_up;

	skip_if_any_stock("cannot tell a restart from a reconnect");
	skip_unless_reloadable(A);
	given_up = counter("send_drop_restart");
	if (on(B)) {
		outage_begin(variant->transport);
		say(&self->sock, "its ack is lost");
	} else {
		hear(&self->sock, "its ack is lost");
	}
	restart(A, &self->sock, "");
	if (on(B))
		outage_end();
	meet();
	greet(&self->sock);
	if (on(B))
		EXPECT_GT(counter("send_drop_restart"), given_up);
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
	expect_access(&inside, loan_page(&inside, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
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
	struct loan window;
	struct pool pool;

	skip_if_stock(A, "waits for ever for the region");
	pool = pool_over(sock, pages(PAGE), PAGE);
	window = loan_window(pool, 0, PAGE, RDS_ACCESS_WRITE);
	if (on(A)) {
		uint64_t old = region_get(sock, region, PAGE, 0);

		device_remove();
		say(sock, "queued meanwhile");
		EXPECT_ERRNO(0, region_free(sock, old, RDS_RDMA_INVALIDATE));
		EXPECT_ERRNO(EBUSY, pool_free(sock, pool.handle));
		EXPECT_ERRNO(0, window_unbind(sock, window.cookie));
		device_return();
		hear(sock, "welcome back");
		lend(sock, region, PAGE, 0);
		hear(sock, "done");
		EXPECT_TRUE(has_pattern(region, PAGE, 1));
	} else {
		hear(sock, "queued meanwhile");
		say(sock, "welcome back");
		put = transfer_of(WRITE, borrow(sock), pattern_pages(PAGE, 1),
				  PAGE);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, put));
	}
	expect_access(sock, loan_window(pool, 0, PAGE, RDS_ACCESS_WRITE), RDS_ACCESS_WRITE);
}

TEST_HARNESS_MAIN
