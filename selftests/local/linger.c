// SPDX-License-Identifier: GPL-2.0
/* What the messages of closed sockets keep alive, and how much of that one user may have. */
#include "lib/identity.h"
#include "lib/linger.h"
#include "lib/local.h"

#define CHUNK (16 * KIB)
#define CHUNKS 5

/* Room for the chunks of one socket, with their overhead, but not for those of two. */
#define ALLOWED_KIB 150

FIXTURE(cut)
{
	struct cable cable;
	struct sock a;
	struct sock b;
};

FIXTURE_SETUP(cut)
{
	local_begin(_metadata);
	skip_if_stock(this_side(), "cancels what a closed socket has sent");
}

FIXTURE_TEARDOWN(cut)
{
}

/* Settings come first, since only the initial namespace has them. */
static void lay_and_cut(struct cable *cable, struct sock *a, struct sock *b)
{
	*cable = open_apart(IPV4, a, b);
	cable_cut(cable);
}

/* Afterwards nothing but the messages holds the low end's namespace. */
static void send_and_exit_with_the_namespace(const struct cable *cable, struct sock *sock)
{
	pid_t child = child_start();

	if (!child) {
		raise(SIGSTOP);
		send_series(sock, CHUNKS, KIB);
		_exit(0);
	}
	must(waitpid(child, NULL, WUNTRACED));
	netns_enter(cable->high.netns);
	sock_close(sock);
	close(cable->low.netns);
	must(kill(child, SIGCONT));
	wait_until(child_has_finished(child));
}

TEST_F(cut, messages_outlive_a_process_that_has_its_own_namespace)
{
	self->cable = open_apart(IPV4, &self->a, &self->b);
	send_and_exit_with_the_namespace(&self->cable, &self->a);
	receive_series(&self->b, CHUNKS, KIB);
	wait_until(!interface_exists(self->cable.high.ifindex));
}

TEST_F(cut, a_namespace_goes_when_its_messages_are_given_up)
{
	uint64_t since;

	sysctl_set(LINGER_MS, 500);
	lay_and_cut(&self->cable, &self->a, &self->b);
	since = now_ms();
	send_and_exit_with_the_namespace(&self->cable, &self->a);
	wait_until(!interface_exists(self->cable.high.ifindex));
	EXPECT_GE(now_ms() - since, 490);
}

TEST_F(cut, what_is_given_up_is_counted_and_never_arrives)
{
	struct sock next;
	uint64_t since;

	sysctl_set(LINGER_MS, 200);
	lay_and_cut(&self->cable, &self->a, &self->b);
	send_series(&self->a, CHUNKS, KIB);
	since = now_ms();
	sock_close(&self->a);
	wait_until(counter(GIVEN_UP));
	EXPECT_GE(now_ms() - since, 190);
	cable_mend(&self->cable);
	next = sock_like(&self->a);
	expect_no_trace(&next, &self->b);
	EXPECT_EQ(CHUNKS, counter(GIVEN_UP));
}

/* Returns the socket that the chunks are for. */
static struct sock send_and_close_as(uid_t user, const struct cable *cable)
{
	struct sock from, to;

	netns_enter(cable->high.netns);
	to = sock_open(cable->high.addr);
	netns_enter(cable->low.netns);
	act_as(user);
	from = sock_open(cable->low.addr);
	from.to = to.name;
	to.to = from.name;
	send_series(&from, CHUNKS, CHUNK);
	sock_close(&from);
	act_as(ROOT);
	return to;
}

TEST_F(cut, a_user_may_leave_only_so_much_behind)
{
	struct sock within, beyond, of_another, later;

	sysctl_set(MAX_USER_LINGER_KIB, ALLOWED_KIB);
	lay_and_cut(&self->cable, &self->a, &self->b);
	within = send_and_close_as(ONE_USER, &self->cable);
	EXPECT_EQ(0, counter(GIVEN_UP));
	beyond = send_and_close_as(ONE_USER, &self->cable);
	EXPECT_EQ(CHUNKS, counter(GIVEN_UP));
	of_another = send_and_close_as(OTHER_USER, &self->cable);
	EXPECT_EQ(CHUNKS, counter(GIVEN_UP));

	cable_mend(&self->cable);
	receive_series(&within, CHUNKS, CHUNK);
	receive_series(&of_another, CHUNKS, CHUNK);
	must(send_reported(&self->a, "all is acknowledged", 1));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 1));
	EXPECT_TRUE(has_nothing(&beyond));

	cable_cut(&self->cable);
	later = send_and_close_as(ONE_USER, &self->cable);
	EXPECT_EQ(CHUNKS, counter(GIVEN_UP));
	cable_mend(&self->cable);
	receive_series(&later, CHUNKS, CHUNK);
}

TEST_HARNESS_MAIN
