// SPDX-License-Identifier: GPL-2.0
/* What one user's classic registrations and operations may pin, over all of that user's sockets. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "lib/atomic.h"
#include "lib/pooled.h"

#define USER 1000

/* The allowance in most cases, as a number of pieces. RLIMIT_MEMLOCK is then one page. */
#define PIECE (4 * PAGE)
#define PIECES 16
#define SOCKETS 8

static struct sock open_as(uid_t user, const struct sock *like)
{
	struct sock sock;

	act_as(user);
	sock = sock_open_on(like->transport, addr_at(like->name, 0));
	sock.to = like->to;
	return sock;
}

static void register_under_limit(const struct sock *like, size_t limit, int count, size_t len)
{
	struct sock sock;

	ping(like);
	limit_locked_memory(limit);
	sock = open_as(USER, like);
	while (count--)
		region_map(&sock, pages(len), len, 0);
}

TEST_F(host, sixteen_registrations_of_a_megabyte_fit_the_usual_limit)
{
	register_under_limit(&self->a, 8 * MIB, 16, 1000000);
}

TEST_F(host, a_registration_may_be_as_large_as_a_small_limit)
{
	register_under_limit(&self->a, 64 * KIB, 2, 64 * KIB);
}

static size_t default_allowance(void)
{
	struct sysinfo host;
	uint64_t share;

	must(sysinfo(&host));
	share = (uint64_t)host.totalram * host.mem_unit / 16;
	return share < 1024 * MIB ? share : 1024 * MIB;
}

/* The kernel frees a little more memory after the modules have taken their measure. */
TEST_F(bare, the_default_is_a_sixteenth_of_the_memory)
{
	long kib = default_allowance() / KIB;

	EXPECT_LE(labs(read_number(MAX_USER_PIN_KIB) - kib), kib / 100);
}

/* "held": the cable is cut, so operations keep their pages. Only root has a socket yet. */
FIXTURE(held)
{
	struct sock a;
	struct sock b;
	struct cable cable;
	int first_netns;
	long pinned;
};

FIXTURE_SETUP(held)
{
	pooled_begin(_metadata);
	self->first_netns = must(open("/proc/self/ns/net", O_RDONLY));
	self->cable = open_apart(IPV4, &self->a, &self->b);
	cable_cut(&self->cable);
	self->pinned = pinned_pages();
	limit_locked_memory(PAGE);
}

FIXTURE_TEARDOWN(held)
{
}

/* Only the first namespace has the setting. */
static void allow_pieces(FIXTURE_DATA(held) * self)
{
	netns_enter(self->first_netns);
	sysctl_set(MAX_USER_PIN_KIB, PIECES * PIECE / KIB);
	netns_enter(self->cable.low.netns);
}

static long pinned_since(long before)
{
	uid_t user = getuid();
	long pinned;

	act_as(0);
	pinned = pinned_pages();
	act_as(user);
	return pinned - before;
}

static ssize_t start_read(const struct sock *sock, char *local, size_t len, int flags)
{
	struct control control = {};

	control_add_transfer(&control, transfer_of(READ, 1, local, len));
	return send_with(sock, "", 0, &control, flags);
}

static ssize_t try_piece(const struct sock *sock)
{
	return start_read(sock, pages(PIECE), PIECE, MSG_DONTWAIT);
}

static void hold_pieces(const struct sock *sock, int count)
{
	while (count--)
		must(try_piece(sock));
}

static void register_pieces(const struct sock *sock, int count)
{
	while (count--)
		region_get(sock, pages(PIECE), PIECE, 0);
}

TEST_F(held, by_default_more_sockets_pin_no_more)
{
	size_t most = default_allowance() / MIB, started = 0;
	char *local = pages(MIB);
	struct sock sock;

	/* A socket has a limit of its own, which is not the one under test. */
	do {
		if (started % 32 == 0)
			sock = open_as(USER, &self->a);
	} while (start_read(&sock, local, MIB, MSG_DONTWAIT) >= 0 && ++started < 2 * most);
	EXPECT_EQ(EAGAIN, errno);
	EXPECT_LE(started, most + 1);
	EXPECT_GE(started, most - 1 - most / 100);
}

TEST_F(held, registrations_and_operations_of_all_sockets_share_it)
{
	struct sock socks[SOCKETS], last;

	allow_pieces(self);
	for (int i = 0; i < SOCKETS; i++) {
		socks[i] = open_as(USER, &self->a);
		register_pieces(&socks[i], 1);
		/* Untouched memory could be the page of zeros, whose pins are not counted. */
		must(reach_start(&socks[i], i % 2 ? READ : WRITE, 1, 0, pattern_pages(PIECE, i),
				 PIECE));
	}
	last = open_as(USER, &self->a);
	set_blocking(&last, false);
	EXPECT_ERRNO(ENOMEM, region_try(&last, pages(PAGE), 1));
	EXPECT_ERRNO(ENOMEM, region_try_map(&last, pages(PAGE), 1));
	EXPECT_ERRNO(EAGAIN, reach_start(&last, WRITE, 1, 0, pages(PAGE), 1));
	EXPECT_ERRNO(EAGAIN, reach_start(&last, READ, 1, 0, pages(PAGE), 1));
	EXPECT_ERRNO(EAGAIN, atomic_start(&last, atomic_add(1, words(1), 1)));
	EXPECT_ERRNO(0, send_bytes(&last, "plain", 5, 0));
	pin_cache_drop(&last);
	EXPECT_EQ(PIECES * PIECE / PAGE, pinned_since(self->pinned));
}

TEST_F(held, every_page_that_is_touched_counts)
{
	struct scatter *bytes = scatter_new(3, 1);
	struct sock sock;

	allow_pieces(self);
	sock = open_as(USER, &self->a);
	region_get(&sock, pages(2 * PAGE) + PAGE - 1, 2, 0);
	must(start_read(&sock, pages(2 * PAGE) + PAGE - 1, 2, 0));
	must(atomic_start(&sock, atomic_add(1, words(1), 1)));
	must(transfer_start(&sock, transfer_scattered(READ, 1, bytes)));
	EXPECT_EQ(PIECES * PIECE / PAGE - 8, pages_registrable(&sock));
}

TEST_F(held, the_caches_of_all_sockets_hold_a_quarter_more_at_most)
{
	struct sock sock;

	allow_pieces(self);
	for (int i = 0; i < SOCKETS; i++) {
		sock = open_as(USER, &self->a);
		for (int j = 0; j < PIECES; j++)
			must(region_free(&sock, region_get(&sock, pages(PIECE), PIECE, 0), 0));
	}
	EXPECT_LE(pinned_since(self->pinned), PIECES * PIECE / PAGE / 4);

	/* What they hold is in nobody's way, and a send that is refused adds nothing. */
	hold_pieces(&sock, PIECES);
	for (int i = 0; i < SOCKETS; i++) {
		sock = open_as(USER, &self->a);
		EXPECT_ERRNO(EAGAIN, try_piece(&sock));
	}
	EXPECT_LE(pinned_since(self->pinned), PIECES * PIECE / PAGE * 5 / 4);
}

TEST_F(held, a_larger_limit_on_locked_memory_raises_it)
{
	struct sock sock;

	allow_pieces(self);
	limit_locked_memory(2 * PIECES * PIECE);
	sock = open_as(USER, &self->a);
	register_pieces(&sock, PIECES);
	hold_pieces(&sock, PIECES);
	EXPECT_ERRNO(ENOMEM, region_try(&sock, pages(PAGE), 1));
	EXPECT_ERRNO(EAGAIN, try_piece(&sock));
}

TEST_F(held, it_is_apart_from_the_limit_on_regions)
{
	struct sock sock;
	uint64_t handle;

	allow_pieces(self);
	sock = open_as(USER, &self->a);
	EXPECT_ERRNO(ENOMEM, pool_try(&sock, pages(2 * PAGE), 2 * PAGE, RDS_ACCESS_ALL, &handle));
	register_pieces(&sock, PIECES / 2);
	pool_add(&sock, pages(PAGE), PAGE, RDS_ACCESS_ALL);
	hold_pieces(&sock, PIECES / 2);
}

TEST_F(held, another_user_has_all_of_it_and_root_is_exempt)
{
	struct sock first, second;

	allow_pieces(self);
	first = open_as(USER, &self->a);
	hold_pieces(&first, PIECES);
	EXPECT_ERRNO(EAGAIN, try_piece(&first));

	second = open_as(OTHER_USER, &self->a);
	EXPECT_TRUE(is_ready(&second, POLLOUT));
	hold_pieces(&second, PIECES);
	EXPECT_ERRNO(EAGAIN, try_piece(&second));

	act_as(0);
	hold_pieces(&self->a, PIECES + 1);
	register_pieces(&self->a, PIECES + 1);
}

/* Ends with the errno of a transfer by the root of a user namespace that USER has made. */
static void try_in_user_namespace(const struct sock *like)
{
	struct sock sock;

	act_as(USER);
	must(unshare(CLONE_NEWUSER));
	/* The parent maps that root meanwhile. */
	must(raise(SIGSTOP));
	sock = open_as(0, like);
	_exit(error_of(try_piece(&sock)));
}

TEST_F(held, the_ids_of_a_users_own_namespace_count_as_that_user)
{
	struct sock first;
	pid_t child;

	allow_pieces(self);
	first = open_as(USER, &self->a);
	hold_pieces(&first, PIECES);

	act_as(0);
	child = child_start();
	if (!child)
		try_in_user_namespace(&self->a);
	must(waitpid(child, NULL, WUNTRACED));
	run("echo 0 %d 1 >/proc/%d/uid_map", OTHER_USER, child);
	must(kill(child, SIGCONT));
	EXPECT_EQ(EAGAIN, child_result(child));
}

TEST_F(held, the_user_who_opened_the_socket_pays)
{
	struct sock handed, own;

	allow_pieces(self);
	handed = open_as(USER, &self->a);
	own = open_as(OTHER_USER, &self->a);
	register_pieces(&handed, PIECES);
	EXPECT_EQ(0, pages_registrable(&handed));
	EXPECT_EQ(PIECES * PIECE / PAGE, pages_registrable(&own));
}

/* One socket holds all of the allowance, and the other has been refused a piece. */
static struct sock fill_and_be_refused(FIXTURE_DATA(held) * self, struct sock *holder)
{
	struct sock waiter;

	allow_pieces(self);
	*holder = open_as(USER, &self->a);
	waiter = open_as(USER, &self->a);
	hold_pieces(holder, PIECES);
	if (error_of(try_piece(&waiter)) != EAGAIN)
		fail("a transfer beyond the allowance did not give EAGAIN");
	return waiter;
}

TEST_F(held, poll_waits_for_a_transfer_of_another_socket_to_end)
{
	struct sock holder, waiter = fill_and_be_refused(self, &holder);
	pid_t child;

	EXPECT_FALSE(is_ready(&waiter, POLLOUT));
	child = child_start();
	if (!child) {
		wait_ready(&waiter, POLLOUT);
		_exit(error_of(try_piece(&waiter)));
	}
	child_wait_asleep(child);
	must(cancel_sent(&holder));
	EXPECT_EQ(0, child_result(child));
}

TEST_F(held, a_blocking_send_waits_for_a_transfer_of_another_socket_to_end)
{
	struct sock holder, waiter = fill_and_be_refused(self, &holder);
	pid_t child;

	set_timeout(waiter.fd, SO_SNDTIMEO, 20);
	EXPECT_ERRNO(ETIMEDOUT, start_read(&waiter, pages(PIECE), PIECE, 0));
	/* With a time-out, the send would look again at its end, and hide a lost wake-up. */
	set_timeout(waiter.fd, SO_SNDTIMEO, 0);
	child = child_start();
	if (!child)
		_exit(error_of(start_read(&waiter, pages(PIECE), PIECE, 0)));
	child_wait_asleep(child);
	act_as(0);
	cable_mend(&self->cable);
	EXPECT_EQ(0, child_result(child));
}

/* No transfer's end would make room, so even a blocking send does not wait. */
TEST_F(held, a_transfer_fails_if_registrations_leave_no_room_for_it)
{
	struct sock owner, sock;
	uint64_t cookie;

	allow_pieces(self);
	owner = open_as(USER, &self->a);
	sock = open_as(USER, &self->a);
	EXPECT_ERRNO(ENOMEM, start_read(&sock, pages(MIB), PIECES * PIECE + 1, 0));
	register_pieces(&owner, PIECES - 2);
	cookie = region_get(&owner, pages(PIECE), PIECE, 0);
	EXPECT_ERRNO(ENOMEM, start_read(&sock, pages(2 * PIECE), 2 * PIECE, 0));
	hold_pieces(&sock, 1);
	EXPECT_ERRNO(ENOMEM, start_read(&sock, pages(2 * PIECE), 2 * PIECE, 0));
	EXPECT_ERRNO(EAGAIN, try_piece(&sock));
	must(region_free(&owner, cookie, 0));
	EXPECT_ERRNO(0, try_piece(&sock));
}

TEST_F(held, a_call_that_fails_and_close_give_everything_back)
{
	struct sock sock, observer;

	allow_pieces(self);
	sock = open_as(USER, &self->a);
	observer = open_as(USER, &self->a);
	EXPECT_ERRNO(EFAULT, region_try(&sock, pages(PIECE), PIECE + 1));
	EXPECT_ERRNO(EFAULT, start_read(&sock, pages(PIECE), PIECE + 1, 0));
	register_pieces(&sock, PIECES / 2);
	hold_pieces(&sock, PIECES / 2);
	EXPECT_ERRNO(EAGAIN, try_piece(&observer));
	pin_cache_drop(&observer);
	sock_close(&sock);
	EXPECT_EQ(0, pinned_since(self->pinned));
	EXPECT_TRUE(is_ready(&observer, POLLOUT));
	EXPECT_EQ(PIECES * PIECE / PAGE, pages_registrable(&observer));
}

/* Many times the allowance goes through, so each operation that ends gives its pages back. */
TEST_F(bare, operations_within_a_host_are_held_to_it_too)
{
	uint64_t cookie = region_get(&self->a, pages(2 * PIECE), 2 * PIECE, 0);
	struct sock sock;

	sysctl_set(MAX_USER_PIN_KIB, PIECE / KIB);
	limit_locked_memory(PAGE);
	sock = open_as(USER, &self->b);
	EXPECT_ERRNO(ENOMEM, reach_start(&sock, WRITE, cookie, 0, pages(2 * PIECE), PIECE + 1));
	for (int i = 0; i < PIECES; i++) {
		reach_fill(&sock, cookie, PIECE, i);
		EXPECT_TRUE(reach_finds(&sock, cookie, PIECE, i));
		EXPECT_EQ(RDS_RDMA_SUCCESS, reach_add(&sock, cookie, 0, words(1), 1));
	}
	EXPECT_EQ(PIECE / PAGE, pages_registrable(&sock));
}

TEST_HARNESS_MAIN
