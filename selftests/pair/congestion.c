// SPDX-License-Identifier: GPL-2.0
/* A reader on b that falls behind holds back the senders to its port on a. */
#include "lib/pair.h"

#define CHUNK (16 * KIB)
#define LIMIT (2 * CHUNK)

/* The third chunk exceeds the limit. */
#define TO_CONGEST 3

static bool is_refused(const struct sock *sock)
{
	return error_of(send_bytes(sock, "", 0, MSG_DONTWAIT)) == ENOBUFS;
}

/*
 * Empty messages find out when the update has reached a. Both sides return how
 * many of those got through.
 */
static unsigned int congest(const struct sock *sock)
{
	unsigned int empties = 0;

	if (on(B)) {
		set_receive_limit(sock, LIMIT);
		meet();
		return learn();
	}
	meet();
	for (int i = 0; i < TO_CONGEST; i++)
		send_numbered(sock, i, CHUNK);
	for (uint64_t since = now_ms(); !is_refused(sock); empties++)
		wait_a_little(since, "the port is congested");
	tell(empties);
	return empties;
}

static void catch_up(const struct sock *sock, unsigned int empties)
{
	for (int i = 0; i < TO_CONGEST; i++)
		receive_numbered(sock, i, CHUNK);
	while (empties--)
		hear(sock, "");
}

TEST_F(pair, reading_releases_a_congested_port)
{
	uint64_t updates = counter("cong_update_received");
	unsigned int empties = congest(&self->sock);

	if (on(A)) {
		wait_until(!is_refused(&self->sock));
		say(&self->sock, "flowing again");
		EXPECT_GE(counter("cong_update_received"), updates + 2);
	} else {
		catch_up(&self->sock, empties + 1);
		hear(&self->sock, "flowing again");
	}
}

TEST_F(linked, closing_releases_a_congested_port)
{
	congest(&self->sock);
	if (on(A))
		wait_until(!is_refused(&self->sock));
	else
		sock_close(&self->sock);
}

TEST_F(linked, other_ports_and_the_way_back_still_flow)
{
	struct sock other = pair_open_beside(&self->sock);

	congest(&self->sock);
	greet(&other);
	if (on(A)) {
		hear(&self->sock, "from the congested port");
		EXPECT_TRUE(is_refused(&self->sock));
		EXPECT_TRUE(is_ready(&self->sock, POLLOUT));
	} else {
		say(&self->sock, "from the congested port");
	}
}

TEST_F(linked, a_blocking_send_waits_for_the_reader)
{
	unsigned int empties = congest(&self->sock);
	pid_t sender;

	if (on(B)) {
		meet();
		catch_up(&self->sock, empties);
		hear(&self->sock, "patient");
		return;
	}
	sender = child_start();
	if (!sender)
		_exit(error_of(send_bytes(&self->sock, "patient", 7, 0)));
	child_wait_asleep(sender);
	meet();
	EXPECT_EQ(0, child_result(sender));
}

TEST_F(linked, a_blocking_send_times_out)
{
	skip_if_stock(A, "ignores the time-out while a port is congested");
	congest(&self->sock);
	if (on(A)) {
		set_timeout(self->sock.fd, SO_SNDTIMEO, 50);
		EXPECT_ERRNO(ETIMEDOUT, send_bytes(&self->sock, "x", 1, 0));
	}
}

TEST_F(linked, the_monitor_names_the_released_port)
{
	const struct sock *sock = &self->sock;
	unsigned int empties;

	must(set_option(sock->fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	empties = congest(sock);
	if (on(B)) {
		catch_up(sock, empties);
		hear(sock, "");
		return;
	}
	/* It is a hint: the same update may come sooner by the other transport. */
	do {
		wait_ready(sock, POLLIN);
		EXPECT_EQ(RDS_CONG_MONITOR_MASK(addr_port(sock->to)),
			  receive(sock, NULL, 0, MSG_DONTWAIT).released_ports);
	} while (is_refused(sock));
}

TEST_F(linked, congestion_outlasts_a_link_and_still_ends)
{
	struct sock other = pair_open_beside(&self->sock);
	unsigned int empties = congest(&self->sock);

	break_link(&other);
	greet(&other);
	if (on(A))
		EXPECT_TRUE(is_refused(&self->sock));
	meet();

	/* The release now has no link to travel on, or only a dying one. */
	break_link(&other);
	if (on(A))
		wait_until(!is_refused(&self->sock));
	else
		catch_up(&self->sock, empties);
}

TEST_F(linked, a_slow_reader_loses_nothing)
{
	struct stream stream = stream_on(&self->sock, 2 * KIB);

	set_receive_limit(&self->sock, 8 * KIB);
	set_send_limit(&self->sock, 16 * KIB);
	meet();
	for (unsigned int round = 0; round < scaled(10); round++) {
		if (on(A)) {
			stream_send(&stream, 30);
		} else {
			sleep_ms(20 * slowness());
			stream_receive(&stream, 30);
		}
	}
}

TEST_HARNESS_MAIN
