// SPDX-License-Identifier: GPL-2.0
/*
 * During an outage host a queues far more for a socket of b's than that can hold, and the socket
 * does not read. Afterwards the excess stays with its senders, and holds up nothing else.
 */
#include <inttypes.h>

#include "lib/atomic.h"
#include "lib/pair.h"
#include "lib/reach.h"

#define MESSAGE (32 * KIB)
#define MOST_SENDERS 16

#define RECEIVE_LIMIT (256 * KIB)
#define FULL (RECEIVE_LIMIT + MIB)
#define FIRST_WINDOW (256 * KIB)
#define MOST_CHANNELS 16

struct backlog {
	const struct sock *other;	/* on b, a port that is read */
	struct sock stuck;		/* on b, the port that is not */
	struct sock senders[MOST_SENDERS];
	unsigned int nr_senders;
	unsigned int each;		/* messages from one sender */
	uint64_t held;			/* send_held before the outage */
	uint64_t resets;		/* of the peer, after the outage */
};

/* No two messages are alike. */
static uint64_t number_of(unsigned int sender, unsigned int message)
{
	return (uint64_t)sender << 32 | message;
}

static struct sock toward(const struct sock *sender, const struct sock *port)
{
	return sock_toward(sender, addr_port(port->to));
}

/* A window is the room in some socket that its link has fed, so none may have more than FULL. */
static struct backlog backlog_open(const struct sock *other, unsigned int nr_senders,
				   unsigned int each)
{
	struct backlog backlog = { .other = other, .nr_senders = nr_senders, .each = each };

	skip_if_any_stock("has no flow control for each port");
	backlog.stuck = pair_open_beside(other);
	set_receive_limit(&backlog.stuck, RECEIVE_LIMIT);
	set_receive_limit(other, RECEIVE_LIMIT);
	for (unsigned int i = 0; i < nr_senders; i++) {
		backlog.senders[i] = pair_open_beside(other);
		set_send_limit(&backlog.senders[i], (each + 1) * MESSAGE);
	}
	greet(other);
	backlog.held = counter("send_held");
	return backlog;
}

static void queue_in_outage(const struct backlog *backlog)
{
	if (on(B))
		outage_begin(backlog->other->transport);
	meet();
	for (unsigned int n = 0; on(A) && n < backlog->each; n++) {
		for (unsigned int i = 0; i < backlog->nr_senders; i++) {
			struct sock sender = toward(&backlog->senders[i], &backlog->stuck);

			send_numbered(&sender, number_of(i, n), MESSAGE);
		}
	}
}

/* The outage itself may have cost a link, so resets count only from here. */
static void end_outage(struct backlog *backlog)
{
	meet();
	if (on(B))
		outage_end();
	greet(backlog->other);
	backlog->resets = peer_resets(backlog->other);
}

/*
 * Each socket's send buffer is cut to a fraction of what it has queued, so its send returns only
 * once that is delivered or held.
 */
static void expect_senders_to_pass(const struct backlog *backlog)
{
	for (unsigned int i = 0; i < backlog->nr_senders; i++) {
		struct sock sender = toward(&backlog->senders[i], backlog->other);

		if (on(A)) {
			set_send_limit(&sender, backlog->each * MESSAGE / 8);
			say(&sender, "past the backlog");
		} else {
			hear(backlog->other, "past the backlog");
		}
	}
	greet(backlog->other);
	if (on(A) && counter("send_held") == backlog->held)
		fail("no message was held");
}

static size_t unread_bytes(const struct sock *sock)
{
	const struct rds_info_message *messages;
	size_t count = info_read(RDS_INFO_RECV_MESSAGES, sizeof(*messages),
				 (const void **)&messages), bytes = 0;

	while (count--)
		if (messages[count].lport == sock->name.v4.sin_port)
			bytes += messages[count].len;
	return bytes;
}

/*
 * A port that is all but full can still get the window that another socket's room has opened,
 * and on each channel the first window of a link and the message that overdraws it.
 */
static void expect_bounded_memory(const struct backlog *backlog)
{
	size_t channels = sysconf(_SC_NPROCESSORS_ONLN), unread = unread_bytes(&backlog->stuck);

	if (channels > MOST_CHANNELS)
		channels = MOST_CHANNELS;
	if (unread <= RECEIVE_LIMIT || unread > 2 * FULL + channels * (FIRST_WINDOW + MESSAGE))
		fail("%zu KiB are unread", unread / KIB);
}

static unsigned int next_sender(const struct backlog *backlog)
{
	struct received next = receive(&backlog->stuck, NULL, 0, MSG_PEEK);

	if (next.len < 0)
		fail("waiting for the rest of the backlog: %m");
	for (unsigned int i = 0; i < backlog->nr_senders; i++)
		if (addr_equal(next.from, backlog->senders[i].to))
			return i;
	fail("a message came from port %d", addr_port(next.from));
}

static void read_backlog(const struct backlog *backlog)
{
	unsigned int received[MOST_SENDERS] = {};

	for (unsigned int left = backlog->nr_senders * backlog->each; left; left--) {
		unsigned int i = next_sender(backlog);
		struct sock from = toward(&backlog->stuck, &backlog->senders[i]);

		receive_numbered(&from, number_of(i, received[i]++), MESSAGE);
	}
}

static void expect_clean_end(const struct backlog *backlog)
{
	uint64_t resets;

	greet(backlog->other);
	if (!has_nothing(&backlog->stuck))
		fail("a message came twice");
	resets = peer_resets(backlog->other) - backlog->resets;
	if (resets)
		fail("the backlog cost %" PRIu64 " links", resets);
}

/* They queue 24 MiB, or 5 MiB on a slow kernel. */
TEST_F(fresh, many_senders_pass_their_backlog_and_it_arrives_when_it_is_read)
{
	struct backlog backlog = backlog_open(&self->sock, MOST_SENDERS, scaled(48));

	queue_in_outage(&backlog);
	end_outage(&backlog);
	expect_senders_to_pass(&backlog);
	if (on(B)) {
		expect_bounded_memory(&backlog);
		read_backlog(&backlog);
	}
	expect_clean_end(&backlog);
}

TEST_F(fresh, an_atomic_that_is_held_stalls_no_other_sockets_transfer)
{
	struct backlog backlog = backlog_open(&self->sock, 1, 4 * MIB / MESSAGE);
	struct sock sender = toward(backlog.senders, &backlog.stuck);
	uint64_t *word = words(1), old = 1;
	uint64_t for_add = swap(region_get(&backlog.stuck, word, sizeof(*word), 0));
	uint64_t for_transfers = swap(region_get(&self->sock, pages(PAGE), PAGE, 0));
	struct atomic add = atomic_add(for_add, &old, 1);

	add.args.flags = RDS_RDMA_NOTIFY_ME;
	queue_in_outage(&backlog);
	if (on(A))
		must(atomic_start(&sender, add));
	end_outage(&backlog);
	expect_senders_to_pass(&backlog);
	if (on(A)) {
		reach_fill(&self->sock, for_transfers, PAGE, 1);
		EXPECT_TRUE(reach_finds(&self->sock, for_transfers, PAGE, 1));
		EXPECT_TRUE(has_nothing(&sender));
	}
	meet();
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&sender, 0));
		EXPECT_EQ(0, old);
	} else {
		EXPECT_EQ(0, *word);
		expect_bounded_memory(&backlog);
		read_backlog(&backlog);
		hear(&backlog.stuck, "done");
		EXPECT_EQ(1, *word);
	}
	expect_clean_end(&backlog);
}

TEST_HARNESS_MAIN
