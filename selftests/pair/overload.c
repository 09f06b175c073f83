// SPDX-License-Identifier: GPL-2.0
/*
 * A socket is flooded and does not read. What waits on it levels off, the link goes on
 * serving other ports, and when the socket reads at last, nothing is missing.
 */
#include <inttypes.h>

#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/recovery.h"

#define LIMIT (32 * KIB)
#define LONGEST (8 * KIB)

/*
 * What is under way when a port becomes congested is a send buffer. Two more can follow,
 * freed by the acks just before the update and in its frame; the fourth is for the odd message.
 */
#define SEND_BUFFERS 4

/* The documented limit on a socket's kernel memory, and the least that a message can take. */
#define SMALL_LIMIT (4 * KIB)
#define MOST_EMPTY ((8 * SMALL_LIMIT + 2 * MIB) / 128)

#define PINGS 1000

/* Only the size of the list is asked for: it can be very long. */
static uint64_t count_unread(void)
{
	int fd = sock_unbound();
	socklen_t len = 0;

	if (getsockopt(fd, SOL_RDS, RDS_INFO_RECV_MESSAGES, NULL, &len) < 0 && errno != ENOSPC)
		fail("asking for the unread messages: %m");
	close(fd);
	return len / sizeof(struct rds_info_message);
}

static void expect_unread(uint64_t expected)
{
	uint64_t unread;

	wait_until((unread = count_unread()) >= expected);
	if (unread != expected)
		fail("%" PRIu64 " messages are unread instead of %" PRIu64, unread, expected);
}

/* On host b, the messages that are unread; on a, those that it has ever held for a full port. */
static uint64_t count_waiting(void)
{
	if (on(B))
		return count_unread();
	return is_stock(A) ? 0 : counter("send_held");
}

static uint64_t sum_of_both(uint64_t mine)
{
	return mine + swap(mine);
}

static void expect_waiting(uint64_t expected)
{
	uint64_t waiting;

	wait_until((waiting = sum_of_both(count_waiting())) >= expected);
	if (waiting != expected)
		fail("%" PRIu64 " messages are waiting instead of %" PRIu64, waiting, expected);
}

static struct sock open_limited(const struct sock *other, int limit)
{
	struct sock sock = pair_open_beside(other);

	set_send_limit(&sock, limit);
	set_receive_limit(&sock, limit);
	meet();
	return sock;
}

static bool is_refused(const struct sock *sock)
{
	if (send_bytes(sock, "", 0, MSG_DONTWAIT) >= 0)
		return false;
	if (errno != ENOBUFS)
		fail("sending to a port that may be congested: %m");
	return true;
}

/* Returns false once the port is congested. A full send buffer is only waited for. */
static bool offer(const struct sock *sock, uint64_t number, size_t len)
{
	static char data[LONGEST];

	pattern_fill(data, len, number);
	while (send_bytes(sock, data, len, MSG_DONTWAIT) < 0) {
		if (errno == ENOBUFS)
			return false;
		if (errno != EAGAIN)
			fail("sending message %" PRIu64 ": %m", number);
		wait_ready(sock, POLLOUT);
	}
	return true;
}

/* Host a sends until it is stopped. Both sides return how many messages that took. */
static uint64_t flood(const struct sock *sock, size_t len, uint64_t most)
{
	uint64_t sent = 0;

	if (on(B))
		return learn();
	while (offer(sock, sent, len))
		if (++sent > most)
			fail("%" PRIu64 " messages of %zu bytes were not stopped", sent, len);
	tell(sent);
	return sent;
}

static void expect_standstill(const struct sock *sock, const struct sock *other, uint64_t waiting)
{
	struct sock newcomer = sock_open_on(sock->transport, addr_at(sock->name, 0));

	newcomer.to = sock->to;
	expect_service(other);
	if (on(A) && !(is_refused(sock) && is_refused(&newcomer)))
		fail("a port that has read nothing takes messages again");
	greet(other);
	expect_waiting(waiting);
}

static void expect_all_and_more(const struct sock *sock, size_t len, uint64_t sent)
{
	for (uint64_t i = 0; on(B) && i < sent; i++)
		receive_numbered(sock, i, len);
	meet();
	if (on(A))
		wait_until(!is_refused(sock));
	else
		hear(sock, "");
	greet(sock);
}

static void overload(const struct sock *other, int limit, size_t len, uint64_t most)
{
	struct sock sock = open_limited(other, limit);
	long pinned = pinned_pages();
	uint64_t held_before = sum_of_both(on(A) ? count_waiting() : 0);
	uint64_t sent = flood(&sock, len, most);

	expect_standstill(&sock, other, held_before + sent);
	expect_all_and_more(&sock, len, sent);
	expect_all_returned(pinned);
}

/* With stock, TCP's buffers come on top, and only the limit of last resort is certain. */
TEST_F(linked, a_receiver_that_never_reads_stops_its_senders)
{
	size_t beyond = is_stock(A) || is_stock(B) ? 256 * MIB : SEND_BUFFERS * (LIMIT + LONGEST);

	overload(&self->sock, LIMIT, LONGEST, (LIMIT + beyond) / LONGEST);
}

TEST_F(linked, empty_messages_are_stopped_too)
{
	skip_if_any_stock("puts no limit on empty messages");
	overload(&self->sock, SMALL_LIMIT, 0, (1 + SEND_BUFFERS) * MOST_EMPTY);
}

#define LAST_RESORT_MIB 256

/*
 * A sender on its own host fills the socket, and its limit is cut afterwards. That does not
 * congest the port, so a sends as if its message had been under way. Only the base protocol
 * has no other way to stop that.
 */
TEST_F(fresh, far_past_its_limit_a_socket_leaves_messages_with_their_sender)
{
	struct sock sock = pair_open_beside(&self->sock), filler;
	unsigned int count = LAST_RESORT_MIB + 4;
	char *data = pages(MIB);
	uint64_t refused;

	skip_if_any_stock("has no extensions to turn off");
	sysctl_set("/proc/sys/net/rds/extensions", 0);
	greet(&self->sock);
	refused = counter("recv_refused");
	if (on(A)) {
		meet();
		send_numbered(&sock, 1, LONGEST);
		send_numbered(&sock, 2, LONGEST);
		meet();
	} else {
		filler = sock_open_on(sock.transport, addr_at(sock.name, 0));
		filler.to = sock.name;
		set_send_limit(&filler, MIB);
		set_receive_limit(&sock, 2 * count * MIB);
		for (unsigned int i = 0; i < count; i++)
			must(send_bytes(&filler, data, MIB, 0));
		set_receive_limit(&sock, LIMIT);
		meet();
		meet();
		wait_until(counter("recv_refused") > refused);
		expect_unread(count);
		discard(&sock, count);
		receive_numbered(&sock, 1, LONGEST);
		receive_numbered(&sock, 2, LONGEST);
	}
	greet(&self->sock);
}

/* Both sides return the number of answers that b has sent for this burst. */
static uint64_t ping_in_a_burst(const struct sock *sock)
{
	struct sock pinger = sock_toward(sock, 0);
	uint64_t pings = counter("recv_ping"), answers = counter("send_pong");

	meet();
	for (int i = 0; on(A) && i < PINGS; i++)
		say(&pinger, "");
	wait_until(!unacknowledged(sock));
	meet();
	if (on(A))
		return learn();
	if (counter("recv_ping") - pings != PINGS)
		fail("not every ping has arrived once");
	answers = counter("send_pong") - answers;
	tell(answers);
	return answers;
}

static void read_answers(const struct sock *sock, uint64_t answers)
{
	struct sock pinger = sock_toward(sock, 0);

	while (answers--)
		receive_numbered(&pinger, 0, 0);
}

/*
 * Port 0 is never congested, so it is the answers that stop. Each burst ends with a
 * greeting, which acknowledges the answers before, and brings the congestion update.
 */
TEST_F(linked, pings_go_unanswered_while_the_answers_are_not_read)
{
	const struct sock *other = &self->sock;
	long pinned = pinned_pages();
	uint64_t answers = 0, more;
	struct sock sock;

	skip_if_any_stock("puts no limit on empty messages");
	sock = open_limited(other, SMALL_LIMIT);
	do {
		more = ping_in_a_burst(&sock);
		answers += more;
		if (on(A))
			expect_unread(answers);
		greet(other);
		ASSERT_LE(answers, MOST_EMPTY + 2 * PINGS);
	} while (more);

	expect_service(other);
	if (on(A))
		expect_unread(answers);
	else
		EXPECT_TRUE(is_refused(&sock));
	meet();
	if (on(A)) {
		read_answers(&sock, answers);
		hear(&sock, "");
		ping(&sock);
	} else {
		wait_until(!is_refused(&sock));
	}
	expect_all_returned(pinned);
}

TEST_HARNESS_MAIN
