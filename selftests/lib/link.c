// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl.h"
#include "info.h"
#include "link.h"
#include "partner.h"
#include "stream.h"

/* Host a takes the middle address of this network, and host b takes one above or below it. */
#define SPARE_NETWORK "203.0.113.0"
#define SPARE_MIDDLE 128
#define SPARES_EACH_WAY 126

/* A TCP connection that is a join comes from a port that is 5 modulo 8. */
#define JOIN_PORT_MODULUS 8
#define JOIN_PORT_REMAINDER 5

#define CHOICES 256
#define BATCH 20

static struct sock open_toward(int transport, union addr here, union addr there)
{
	struct sock sock = sock_open_on(transport, addr_at(here, 0));

	set_receive_limit(&sock, 4 * MIB);
	sock.to = addr_at(there, swap(addr_port(sock.name)));
	return sock;
}

struct sock pair_open(int transport, int family)
{
	return open_toward(transport, host_addr(this_side(), family),
			   host_addr(other_side(), family));
}

struct sock pair_open_lane(int family, int tos)
{
	struct sock sock = pair_open(RDS_TRANS_IB, family);

	sock_set_tos(&sock, tos);
	return sock;
}

struct sock pair_open_beside(const struct sock *sock)
{
	struct sock beside = open_toward(sock->transport, sock->name, sock->to);

	if (sock->tos)
		sock_set_tos(&beside, sock->tos);
	return beside;
}

static size_t read_links(const struct rds_info_connection **links)
{
	return info_read(RDS_INFO_CONNECTIONS, sizeof(**links),
			 (const void **)links);
}

/* Returns the first number from 1 to @last that neither host has marked in @used. */
static int agree_on_unused(const bool *used, int last)
{
	int mine, theirs, first = 1;

	do {
		for (mine = first; mine <= last && used[mine];)
			mine++;
		if (mine > last)
			fail("no fresh peer is left; reload the modules");
		theirs = swap(mine);
		first = mine > theirs ? mine : theirs;
	} while (mine != theirs);
	return mine;
}

int fresh_lane(void)
{
	const struct rds_info_connection *links;
	size_t count = read_links(&links);
	bool used[CHOICES] = {};

	for (size_t i = 0; i < count; i++)
		used[links[i].tos] = true;
	return agree_on_unused(used, CHOICES - 1);
}

static union addr spare(int number)
{
	union addr addr = addr_parse(SPARE_NETWORK, 0);

	addr.v4.sin_addr.s_addr |= htonl(number);
	return addr;
}

static union addr unused_spare_of_b(int direction)
{
	uint32_t middle = ntohl(spare(SPARE_MIDDLE).v4.sin_addr.s_addr);
	const struct rds_info_connection *links;
	size_t count = read_links(&links);
	bool used[CHOICES] = {};

	for (size_t i = 0; i < count; i++) {
		uint32_t of_b = ntohl(on(B) ? links[i].laddr : links[i].faddr);
		uint32_t distance = (of_b - middle) * direction;

		if (distance <= SPARES_EACH_WAY)
			used[distance] = true;
	}
	return spare(SPARE_MIDDLE +
		     direction * agree_on_unused(used, SPARES_EACH_WAY));
}

struct sock spare_addresses(enum side lower)
{
	union addr of[] = {
		[A] = spare(SPARE_MIDDLE),
		[B] = unused_spare_of_b(lower == A ? 1 : -1),
	};

	address_add(of[this_side()]);
	return (struct sock){
		.fd = -1,
		.transport = RDS_TRANS_TCP,
		.name = of[this_side()],
		.to = of[other_side()],
	};
}

struct sock pair_open_spare(enum side lower)
{
	struct sock addresses = spare_addresses(lower);

	return pair_open_beside(&addresses);
}

void greet(const struct sock *sock)
{
	/* Without this, a's message could overtake a status that b is still waiting for. */
	meet();
	if (on(A)) {
		say(sock, "hello");
		hear(sock, "hello to you");
	} else {
		hear(sock, "hello");
		say(sock, "hello to you");
	}
	meet();
}

/*
 * A reset drops the links of both transports, and stock takes a second to drop the RDMA one. So if
 * either host has stock, TCP uses the addresses that have no adapter, where those exist.
 */
static struct sock open_usual(int transport, int family)
{
	const char *here = getenv(on(A) ? "RDS_A_TCP" : "RDS_B_TCP");
	const char *there = getenv(on(A) ? "RDS_B_TCP" : "RDS_A_TCP");

	if (transport != RDS_TRANS_TCP || family != AF_INET || !here || !there ||
	    !(is_stock(A) || is_stock(B)))
		return pair_open(transport, family);
	return open_toward(transport, addr_parse(here, 0), addr_parse(there, 0));
}

struct sock pair_link(int transport, int family)
{
	struct sock sock = open_usual(transport, family);

	greet(&sock);
	return sock;
}

void traffic_during(const struct sock *sock, enum side side,
		    void (*disturb)(const struct sock *sock))
{
	struct stream stream = stream_on(sock, 8 * KIB);
	bool finished;
	pid_t child = 0;

	set_send_limit(sock, MIB);
	stream_send(&stream, BATCH);
	if (on(side)) {
		child = child_start();
		if (!child) {
			disturb(sock);
			_exit(0);
		}
	}
	do {
		stream_exchange(&stream, BATCH);
		finished = on(side) && child_has_finished(child);
	} while (!(swap(finished) || finished));
	stream_receive(&stream, BATCH);
	greet(sock);
}

/* This is false for IPv6, whose connection records do not say which lane a link is on. */
static bool is_up_on_both_transports(const struct sock *sock)
{
	struct sock other = *sock;

	other.transport = over_tcp(sock) ? RDS_TRANS_IB : RDS_TRANS_TCP;
	return sock->name.any.sa_family == AF_INET && link_is_up(sock) && link_is_up(&other);
}

/* The reset also drops the other transport's link, which may be counted first, so wait for both. */
void break_link_here(const struct sock *sock)
{
	uint64_t resets = counter("conn_reset");

	resets += is_up_on_both_transports(sock);
	must(reset_link(sock));
	wait_until(counter("conn_reset") > resets);
}

void break_link(const struct sock *sock)
{
	enum side breaker = is_stock(A) ? B : A;

	skip_if_stock(breaker, "cannot reset a link");
	if (on(breaker))
		break_link_here(sock);
}

static void reload(struct sock *sock, const char *rdma_parameters)
{
	sock_close(sock);
	if (over_tcp(sock)) {
		tcp_module_unload();
		tcp_module_load();
	} else {
		modules_unload();
		modules_load(rdma_parameters);
	}
	*sock = sock_like(sock);
	set_receive_limit(sock, 4 * MIB);
}

/*
 * The base protocol may resend messages that a host received just before it restarted. The
 * restarted host discards everything up to an empty message, which marks their end.
 */
static void skip_replays(enum side restarted, const struct sock *sock)
{
	if (!on(restarted))
		say(sock, "");
	while (on(restarted) && must(recv(sock->fd, NULL, 0, MSG_TRUNC)))
		;
}

void restart(enum side side, struct sock *sock, const char *rdma_parameters)
{
	if (!over_tcp(sock))
		skip_unless_reloadable(side);
	/* Stock would resend its unacknowledged messages to the restarted host. */
	if (!on(side) && is_stock(this_side()))
		must(cancel_sent(sock));
	meet();
	if (on(side))
		reload(sock, rdma_parameters);
	meet();
	if (is_stock(side))
		skip_replays(side, sock);
}

bool over_tcp(const struct sock *sock)
{
	return sock->transport == RDS_TRANS_TCP;
}

static bool connects(const struct sock *sock, uint32_t here, uint32_t there)
{
	return here == sock->name.v4.sin_addr.s_addr &&
	       there == sock->to.v4.sin_addr.s_addr;
}

bool link_is_up(const struct sock *sock)
{
	const struct rds6_info_connection *link = connection_info(sock);

	return link && link->flags & RDS_INFO_CONNECTION_FLAG_CONNECTED;
}

/* With stock there are no joins, and such a source port belongs to one of stock's lanes. */
static bool is_join(const struct rds_info_tcp_socket *stream)
{
	int local = ntohs(stream->local_port);
	int source = local == RDS_TCP_PORT ? ntohs(stream->peer_port) : local;

	return !is_stock(A) && !is_stock(B) && source % JOIN_PORT_MODULUS == JOIN_PORT_REMAINDER;
}

static unsigned int survey_streams(const struct sock *sock, uint64_t *identity)
{
	const struct rds_info_tcp_socket *streams;
	size_t count = info_read(RDS_INFO_TCP_SOCKETS, sizeof(*streams),
				 (const void **)&streams);
	unsigned int found = 0;

	*identity = 0;
	for (size_t i = 0; i < count; i++) {
		if (!connects(sock, streams[i].local_addr, streams[i].peer_addr) ||
		    is_join(&streams[i]))
			continue;
		*identity += streams[i].local_port + streams[i].peer_port;
		found++;
	}
	return found;
}

unsigned int count_streams(const struct sock *sock)
{
	uint64_t identity;

	return survey_streams(sock, &identity);
}

const char *peer_of(const struct sock *sock)
{
	const char *transport = over_tcp(sock) ? "\"transport\": \"tcp\"" :
						 "\"transport\": \"rdma\"";
	char here[INET6_ADDRSTRLEN], there[INET6_ADDRSTRLEN];
	struct listing peers = ctl("peer show %s local %s tos %d", addr_text(sock->to, there),
				   addr_text(sock->name, here), sock->tos);

	for (size_t i = 0; i < peers.count; i++)
		if (strstr(peers.objects[i], transport))
			return peers.objects[i];
	fail("there is no peer with %s: %s", transport, peers.text);
}

/* The host's counters would not do, since they include links to the peers of earlier cases. */
uint64_t peer_resets(const struct sock *sock)
{
	return member(peer_of(sock), "resets");
}

uint64_t link_identity(const struct sock *sock)
{
	uint64_t identity;

	if (!over_tcp(sock))
		return peer_resets(sock);
	survey_streams(sock, &identity);
	return identity;
}
