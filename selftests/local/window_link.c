// SPDX-License-Identifier: GPL-2.0
/* Windows and a link that fails: late transfers, and the fence behind stranded ones. */
#include "lib/atomic.h"
#include "lib/interrupt.h"
#include "lib/pooled.h"

/* The link is up. a has a region, and @theirs is a key to a page of b's. */
FIXTURE(linked)
{
	struct sock a;
	struct sock b;
	struct cable cable;
	struct rds_window_args plain;
	struct rds_window_args fenced;
	uint64_t theirs;
	char *memory;
};

FIXTURE_SETUP(linked)
{
	pooled_begin(_metadata);
	self->cable = open_apart(IPV4, &self->a, &self->b);
	ping(&self->a);
	self->memory = pages(PAGE);
	self->theirs = region_get(&self->b, pages(PAGE), PAGE, 0);
	self->plain = window_of(pool_add(&self->a, self->memory, PAGE, RDS_ACCESS_ALL), 0, PAGE,
				RDS_ACCESS_ALL);
	self->fenced = self->plain;
	self->fenced.flags |= RDS_RDMA_FENCE;
}

FIXTURE_TEARDOWN(linked)
{
}

/* Returns once the child is asleep. Its result will be the call's errno. */
static pid_t start_binder(const struct sock *sock, struct rds_window_args args)
{
	pid_t child = child_start();

	if (!child)
		_exit(bind_error(sock, args));
	child_wait_asleep(child);
	return child;
}

TEST_F(linked, a_window_outlives_its_link)
{
	uint64_t cookie = window_bind(&self->a, self->plain);

	must(reset_link(&self->a));
	wait_until(counter("conn_reset") > 0);
	ping(&self->b);
	wait_until(counter("link_up_extended") > 1);
	reach_fill(&self->b, cookie, PAGE, 1);
	EXPECT_TRUE(has_pattern(self->memory, PAGE, 1));
}

TEST_F(linked, a_write_that_comes_after_the_release_does_not_land)
{
	uint64_t cookies[] = {
		window_bind(&self->a, self->plain),
		window_bind(&self->a, self->plain),
		region_get(&self->a, self->memory, PAGE, 0),
	};

	cable_cut(&self->cable);
	for (size_t i = 0; i < ARRAY_SIZE(cookies); i++) {
		must(cookie_send(&self->a, cookies[i]));
		must(reach_start(&self->b, WRITE, cookies[i], 0, "late", 4));
	}
	must(window_unbind(&self->a, cookies[0]));
	window_bind(&self->a, replacing(cookies[1], self->plain));
	must(region_free(&self->a, cookies[2], RDS_RDMA_INVALIDATE));
	pattern_fill(self->memory, PAGE, 2);
	cable_mend(&self->cable);

	/* The cookies arrive too, and a status overtakes a message. */
	for (size_t refused = 0; refused < ARRAY_SIZE(cookies);) {
		struct received got = receive(&self->b, NULL, 0, 0);

		must(got.len);
		if (got.has_status)
			EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, got.status.status);
		refused += got.has_status;
	}
	EXPECT_TRUE(has_pattern(self->memory, PAGE, 2));
}

TEST_F(linked, a_fence_returns_once_the_status_of_the_transfer_can_be_read)
{
	pid_t mender, self_id = getpid();

	cable_cut(&self->cable);
	must(reach_start(&self->a, READ, self->theirs, 0, pages(PAGE), PAGE));
	mender = child_start();
	if (!mender) {
		child_wait_asleep(self_id);
		cable_mend(&self->cable);
		_exit(0);
	}
	window_bind(&self->a, self->fenced);
	EXPECT_FALSE(has_nothing(&self->a));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 0));
	EXPECT_EQ(0, child_result(mender));
}

TEST_F(linked, a_fence_that_gives_up_changes_nothing)
{
	uint64_t old = window_bind(&self->a, self->plain);
	struct rds_window_args rebind = replacing(old, self->fenced);
	struct rds_window_args unbind = replacing(old, window_of(0, 0, 0, RDS_RDMA_FENCE));
	struct control control = {};
	pid_t binder;

	cable_cut(&self->cable);
	must(transfer_start(&self->a, transfer_of(WRITE, self->theirs, "!", 1)));
	catch_interrupts(0);
	binder = start_binder(&self->a, rebind);
	interrupt(binder);
	EXPECT_EQ(EINTR, child_result(binder));
	control_add(&control, RDS_CMSG_WINDOW_BIND, &rebind, sizeof(rebind));
	EXPECT_ERRNO(EAGAIN, send_with(&self->a, "x", 1, &control, MSG_DONTWAIT));
	set_timeout(self->a.fd, SO_SNDTIMEO, 10);
	EXPECT_EQ(ETIMEDOUT, bind_error(&self->a, rebind));
	EXPECT_ERRNO(ETIMEDOUT, send_with(&self->a, "x", 1, &control, 0));

	set_blocking(&self->a, false);
	EXPECT_EQ(EAGAIN, bind_error(&self->a, unbind));
	/* It comes after the check of the form, and before any look-up. */
	EXPECT_EQ(EINVAL, bind_error(&self->a, replacing(0, unbind)));
	EXPECT_EQ(EAGAIN, bind_error(&self->a, replacing(old + 1, unbind)));
	EXPECT_ERRNO(0, window_unbind(&self->a, old));
	EXPECT_ERRNO(0, pool_free(&self->a, self->plain.region));
}

TEST_F(linked, a_fence_waits_only_for_the_sockets_own_earlier_operations)
{
	struct sock neighbour = sock_open(addr_at(self->a.name, 0));
	struct sock elsewhere = sock_toward(&self->a, addr_port(self->a.to) ^ 1);
	pid_t binder;

	neighbour.to = self->a.to;
	cable_cut(&self->cable);
	must(reach_start(&neighbour, WRITE, self->theirs, 0, "!", 1));
	say(&elsewhere, "a plain message");
	EXPECT_EQ(0, bind_error(&self->a, self->fenced));

	must(atomic_start(&self->a, atomic_add(self->theirs, words(1), 1)));
	EXPECT_EQ(0, bind_error(&self->a, self->plain));
	binder = start_binder(&self->a, self->fenced);
	must(reach_start(&elsewhere, WRITE, self->theirs, 0, "later", 5));
	must(cancel_sent(&self->a));
	EXPECT_EQ(0, child_result(binder));
}

TEST_HARNESS_MAIN
