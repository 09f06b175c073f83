// SPDX-License-Identifier: GPL-2.0
/* What a socket has sent is still delivered after it is closed, or its process has ended. */
#include <signal.h>

#include "lib/atomic.h"
#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/pins.h"
#include "lib/zerocopy.h"

#define FEW 8
#define MANY 200

/* Longer than any wait of a case, so that a close which takes this long fails it. */
#define AGES_S (2 * timeout_ms() / 1000)

/* The receiver may be stock. */
static enum side sender(void)
{
	if (is_stock(A) && is_stock(B))
		skip("stock cancels what a closed socket has sent");
	return is_stock(A) ? B : A;
}

static bool sends(void)
{
	return on(sender());
}

static struct sock reopen(const struct sock *closed)
{
	struct sock sock = sock_like(closed);

	if (closed->tos)
		sock_set_tos(&sock, closed->tos);
	set_send_limit(&sock, MIB);
	return sock;
}

/* The successor of a closed socket speaks. Whatever else still came would come before that. */
static void expect_no_more(struct sock *sock)
{
	if (sends()) {
		*sock = reopen(sock);
		say(sock, "that was all");
		wait_until(!unacknowledged(sock));
	} else {
		hear(sock, "that was all");
	}
}

/* The child has the socket to itself, under the same name. */
static pid_t hand_to_child(struct sock *sock)
{
	pid_t child;

	sock_close(sock);
	child = child_start();
	if (!child)
		*sock = reopen(sock);
	return child;
}

static void send_and_close(struct sock *sock, unsigned int count)
{
	set_send_limit(sock, MIB);
	send_series(sock, count, KIB);
	sock_close(sock);
}

static void send_and_exit(struct sock *sock, unsigned int count)
{
	pid_t child = hand_to_child(sock);

	if (!child) {
		send_series(sock, count, KIB);
		_exit(0);
	}
	wait_until(child_has_finished(child));
}

static void expect_delivery(struct sock *sock, unsigned int count,
			    void (*send_and_end)(struct sock *sock, unsigned int count))
{
	if (sends())
		send_and_end(sock, count);
	else
		receive_series(sock, count, KIB);
	meet();
	expect_no_more(sock);
}

TEST_F(fresh, messages_outlive_a_close_before_the_first_link)
{
	expect_delivery(&self->sock, FEW, send_and_close);
}

TEST_F(fresh, messages_outlive_an_exit_before_the_first_link)
{
	expect_delivery(&self->sock, FEW, send_and_exit);
}

/* Such a host cannot dial, and has to call. */
TEST_F(on_tcp, messages_from_the_higher_address_outlive_an_exit)
{
	struct sock sock = pair_open_spare(sender() == A ? B : A);

	expect_delivery(&sock, FEW, send_and_exit);
}

TEST_F(linked, messages_outlive_a_close_on_a_working_link)
{
	expect_delivery(&self->sock, MANY, send_and_close);
}

TEST_F(linked, messages_outlive_an_exit_on_a_working_link)
{
	expect_delivery(&self->sock, MANY, send_and_exit);
}

/* Nothing else is on the link that an ack could travel with. */
TEST_F(linked, so_linger_returns_as_soon_as_a_lone_message_is_acknowledged)
{
	struct sock *sock = &self->sock;

	if (sends()) {
		uint64_t since = now_ms();

		set_linger(sock, AGES_S);
		send_and_close(sock, 1);
		EXPECT_LT(now_ms() - since, timeout_ms());
	}
	meet();
	if (!sends())
		receive_series(sock, 1, KIB);
}

/* From here until mend(), the receiver gets nothing, and so the sender no acks. */
static void cut(const struct sock *sock)
{
	skip_if_any_stock("is slow to get over an outage");
	if (!sends())
		outage_begin(sock->transport);
	meet();
}

static void mend(void)
{
	meet();
	if (!sends())
		outage_end();
}

TEST_F(linked, they_outlive_an_outage_and_their_link)
{
	struct sock *sock = &self->sock;
	struct sock beside = pair_open_beside(sock);

	cut(sock);
	if (sends()) {
		send_and_close(sock, FEW);
		break_link_here(&beside);
	}
	mend();
	if (!sends())
		receive_series(sock, FEW, KIB);
	expect_no_more(sock);
}

TEST_F(linked, siocoutq_tells_what_is_not_acknowledged)
{
	const struct sock *sock = &self->sock;
	struct sock empties = pair_open_beside(sock);

	if (sends())
		wait_until(!unacknowledged(sock));
	meet();
	cut(sock);
	if (sends()) {
		send_series(sock, 3, 1000);
		send_series(&empties, 5, 0);
		EXPECT_EQ(3000, unacknowledged(sock));
		EXPECT_EQ(5, unacknowledged(&empties));
	}
	mend();
	if (sends()) {
		wait_until(!unacknowledged(sock) && !unacknowledged(&empties));
	} else {
		receive_series(sock, 3, 1000);
		receive_series(&empties, 5, 0);
	}
}

/* Returns once the child sleeps in close(). */
static pid_t start_lingering_close(struct sock *sock)
{
	bool *closing = (bool *)shared_pages(sizeof(*closing));
	pid_t child = hand_to_child(sock);

	if (!child) {
		set_linger(sock, AGES_S);
		send_series(sock, FEW, KIB);
		*closing = true;
		sock_close(sock);
		_exit(0);
	}
	wait_until(*closing);
	child_wait_asleep(child);
	return child;
}

TEST_F(linked, so_linger_makes_close_wait_for_the_acks)
{
	struct sock *sock = &self->sock;
	pid_t child = 0;

	cut(sock);
	if (sends())
		child = start_lingering_close(sock);
	mend();
	if (sends())
		EXPECT_EQ(0, child_result(child));
	meet();
	if (!sends()) {
		set_blocking(sock, false);
		receive_series(sock, FEW, KIB);
	}
}

TEST_F(linked, so_linger_waits_no_longer_than_its_time_a_signal_or_an_exit)
{
	struct sock timed = pair_open_beside(&self->sock);
	struct sock killed = pair_open_beside(&self->sock);
	struct sock exiting = pair_open_beside(&self->sock);
	uint64_t since;
	pid_t child;

	cut(&timed);
	if (!sends()) {
		mend();
		receive_series(&timed, FEW, KIB);
		receive_series(&killed, FEW, KIB);
		receive_series(&exiting, FEW, KIB);
		return;
	}
	set_linger(&timed, 1);
	since = now_ms();
	send_and_close(&timed, FEW);
	EXPECT_GE(now_ms() - since, 990);

	child = start_lingering_close(&killed);
	must(kill(child, SIGKILL));
	EXPECT_EQ(128 + SIGKILL, child_result(child));

	child = hand_to_child(&exiting);
	if (!child) {
		set_linger(&exiting, AGES_S);
		send_series(&exiting, FEW, KIB);
		_exit(0);
	}
	EXPECT_EQ(0, child_result(child));
	mend();
}

TEST_F(fresh, so_linger_of_zero_cancels_at_once)
{
	struct sock *sock = &self->sock;

	cut(sock);
	if (sends()) {
		send_series(sock, FEW, KIB);
		sock_abort(sock);
	}
	mend();
	expect_no_more(sock);
}

/* The counter also has what earlier programs left behind. local/linger has the exact count. */
TEST_F(fresh, what_remains_after_linger_ms_is_given_up_and_counted)
{
	struct sock *sock = &self->sock;

	cut(sock);
	if (sends()) {
		uint64_t before = counter(GIVEN_UP);

		sysctl_set(LINGER_MS, 200);
		send_and_close(sock, FEW);
		wait_until(counter(GIVEN_UP) >= before + FEW);
	}
	mend();
	expect_no_more(sock);
}

/* What a message can carry that goes with its socket. */
enum cargo { TRANSFER, ATOMIC, COOKIE, ZEROCOPY, NOTHING, NR_CARGOES };

static void send_cargo(const struct sock *sock, enum cargo cargo, uint64_t cookie)
{
	char *memory = pattern_pages(PAGE, 1);

	if (cargo == TRANSFER) {
		must(transfer_start(sock, transfer_of(WRITE, cookie, memory, PAGE)));
	} else if (cargo == ATOMIC) {
		must(atomic_start(sock, atomic_add(cookie, words(1), 1)));
	} else if (cargo == COOKIE) {
		must(region_try_map(sock, memory, PAGE));
	} else if (cargo == ZEROCOPY) {
		zerocopy_enable(sock);
		must(zerocopy_send(sock, memory, PAGE, 1, 0));
	}
}

/* One socket sends each cargo to a port of its own, between two plain messages. */
static void expect_cancels_without_gaps(struct sock *sock)
{
	struct sock ports[NR_CARGOES];
	char *target = pages(PAGE);
	uint64_t cookie;
	long pinned;

	skip_if_any_stock("is slow to get over an outage");
	for (int i = 0; i < NR_CARGOES; i++) {
		ports[i] = pair_open_beside(sock);
		if (sends())
			ports[i] = sock_toward(sock, addr_port(ports[i].to));
	}
	cookie = swap(sends() ? 0 : region_get(sock, target, PAGE, 0));
	cut(sock);
	if (sends()) {
		pin_cache_off();
		pinned = pinned_pages();
		for (int i = 0; i < NR_CARGOES; i++) {
			say(&ports[i], "before");
			if (i != ZEROCOPY || over_tcp(sock))
				send_cargo(&ports[i], i, cookie);
		}
		for (int i = 0; i < NR_CARGOES; i++)
			say(&ports[i], "after");
		sock_close(sock);
		wait_until(pinned_pages() == pinned);
	}
	mend();
	expect_no_more(sock);
	if (sends())
		return;
	for (int i = 0; i < NR_CARGOES; i++) {
		hear(&ports[i], "before");
		if (i == NOTHING || (i == ZEROCOPY && !over_tcp(sock)))
			hear(&ports[i], "after");
		if (!has_nothing(&ports[i]))
			fail("cargo %d, or what followed it, has arrived", i);
	}
	if (!is_zero(target, PAGE))
		fail("an operation has run after its socket was closed");
}

TEST_F(fresh, a_queued_transfer_is_cancelled_with_all_that_follows_it_to_its_port)
{
	expect_cancels_without_gaps(&self->sock);
}

TEST_F(linked, a_transfer_under_way_is_cancelled_with_all_that_follows_it_to_its_port)
{
	expect_cancels_without_gaps(&self->sock);
}

TEST_F(fresh, unloading_the_transport_gives_them_up)
{
	struct sock *sock = &self->sock;

	skip_unless_reloadable(sender());
	cut(sock);
	if (sends()) {
		uint64_t before = counter(GIVEN_UP), since = now_ms();

		sysctl_set(LINGER_MS, AGES_S * 1000);
		send_and_close(sock, FEW);
		transport_reload(variant->transport);
		EXPECT_LT(now_ms() - since, AGES_S * 1000);
		EXPECT_GE(counter(GIVEN_UP), before + FEW);
	}
	mend();
	expect_no_more(sock);
}

TEST_HARNESS_MAIN
