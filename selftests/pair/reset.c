// SPDX-License-Identifier: GPL-2.0
/* Streams are cut again and again, in every way there is, under traffic. */
#include "lib/pair.h"

/*
 * A reset takes effect a little later, and the counter is every link's. So the link is
 * looked at after the counter: if it is up then, its end has yet to be counted.
 */
static void reset_repeatedly(const struct sock *sock, unsigned int times,
			     void (*reset)(const struct sock *sock))
{
	for (unsigned int i = 0; i < scaled(times); i++) {
		uint64_t resets = counter("conn_reset");

		wait_until(link_is_up(sock));
		/* So that the cuts fall at different points of the recovery. */
		sleep_ms(i % 4 * 5);
		reset(sock);
		wait_until(counter("conn_reset") > resets);
	}
}

static void use_the_option(const struct sock *sock)
{
	must(reset_link(sock));
}

/* The default, 0, cannot be written back, so the size is one that does no harm. */
static void write_the_sysctl(const struct sock *sock)
{
	write_number("/proc/sys/net/rds/tcp/rds_tcp_sndbuf", 2 * MIB);
}

static void kill_the_stream(const struct sock *sock)
{
	run("ss -Ktn state established sport = %d or dport = %d >/dev/null",
	    RDS_TCP_PORT, RDS_TCP_PORT);
}

static void resets_by_option(const struct sock *sock)
{
	reset_repeatedly(sock, 8, use_the_option);
}

static void resets_by_sysctl(const struct sock *sock)
{
	reset_repeatedly(sock, 8, write_the_sysctl);
}

static void resets_by_ss(const struct sock *sock)
{
	reset_repeatedly(sock, 1, kill_the_stream);
}

/* Addresses of its own spare the RDMA links, which the option would drop too. */
static struct sock spare_link(int transport, int family)
{
	struct sock sock;

	if (is_stock(A) && is_stock(B))
		skip("stock loses and repeats messages to stock");
	sock = pair_open_spare(A);
	greet(&sock);
	return sock;
}

PAIR_FIXTURE(stream, spare_link)
FIXTURE_VARIANT_ADD(stream, tcp) { RDS_TRANS_TCP, AF_INET };

TEST_F(stream, resets_by_the_option_lose_and_repeat_nothing)
{
	for (enum side side = A; side <= B; side++)
		if (!is_stock(side))
			traffic_during(&self->sock, side, resets_by_option);
}

TEST_F(stream, resets_by_the_sysctl_lose_and_repeat_nothing)
{
	traffic_during(&self->sock, A, resets_by_sysctl);
	traffic_during(&self->sock, B, resets_by_sysctl);
}

TEST_F(stream, killed_streams_lose_and_repeat_nothing)
{
	traffic_during(&self->sock, A, resets_by_ss);
	traffic_during(&self->sock, B, resets_by_ss);
}

#define PIECE (48 * KIB)
#define PIECES 4

/* Moves each piece to or from @local. */
static void move_pieces(const struct sock *sock, uint64_t cookie, uint64_t flags, char *local)
{
	struct transfer move =
		transfer_of(flags | RDS_RDMA_NOTIFY_ME, cookie, NULL, PIECE);

	for (move.token = 0; move.token < PIECES; move.token++) {
		move.offset = move.token * PIECE;
		move.local = local + move.offset;
		must(transfer_start(sock, move));
	}
	for (int i = 0; i < PIECES; i++) {
		int status = transfer_status(sock, i);

		if (status)
			fail("piece %d has status %d", i, status);
	}
}

static void write_and_verify(const struct sock *sock, uint64_t cookie, uint64_t round)
{
	char *copy = pages(PIECES * PIECE);

	move_pieces(sock, cookie, WRITE, pattern_pages(PIECES * PIECE, round));
	move_pieces(sock, cookie, READ, copy);
	if (!has_pattern(copy, PIECES * PIECE, round))
		fail("the pieces of round %lu came back wrong", round);
}

TEST_F(stream, transfers_stay_whole_under_resets)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PIECES * PIECE);
	uint64_t cookie;

	skip_unless_transfers(variant->transport);
	if (on(A)) {
		export_memory(sock, region, PIECES * PIECE, 0);
		for (int i = 1; must(recv(sock->fd, NULL, 0, MSG_TRUNC)); i++)
			if (i % 7 == 0)
				must(reset_link(sock));
		return;
	}
	cookie = import_cookie(sock);
	for (uint64_t round = 1; round <= 8; round++)
		write_and_verify(sock, cookie, round);
	say(sock, "");
}

TEST_HARNESS_MAIN
