// SPDX-License-Identifier: GPL-2.0
/*
 * Generates load for many peers and many sockets. Host b acts as all the peers, with addresses from
 * 198.19.0.1 up. It has at most 128, because an address handle names its GID in 8 bits. So host a
 * has one address for each 128 peers, from 198.19.255.1 up. TRANSPORT is RDMA or TCP.
 *
 *   crowd echo TRANSPORT PEERS PORTS
 *       Runs on b. Binds PORTS ports on each of PEERS addresses, and echoes in the background.
 *   crowd ask TRANSPORT FIRST PEERS PORTS BATCH COUNT
 *       Runs on a, with a socket for each port. To warm up, it contacts PEERS peers from number
 *       FIRST, BATCH at a time, and then all peers and ports at once. It then makes COUNT round
 *       trips to them in turn, BATCH at a time, and prints the host's busy time in nanoseconds.
 *   crowd close TRANSPORT QUEUED COUNT
 *       Runs on a. One socket queues QUEUED messages for an absent host. COUNT other sockets
 *       each send it one message and close. Prints the CPU time of each close in nanoseconds.
 *   crowd cancel TRANSPORT QUEUED COUNT
 *       Like close, but times COUNT cancels by token on the socket with the queued messages.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"
#include "kselftest.h"
#include "lib/report.h"

#define FIRST_PORT 5000
#define ABSENT 1000
#define ADDRESSES_OF_B 128

/* The peers and ports that host a sends requests to. */
struct crowd {
	unsigned int first;
	unsigned int peers;
	unsigned int ports;
	struct sock *socks;	/* one for each of a's addresses and each port */
};

static char message[256];
static int transport;

static union addr peer_addr(unsigned int peer, unsigned int port)
{
	union addr addr = addr_parse("198.19.0.1", FIRST_PORT + port);

	addr.v4.sin_addr.s_addr = htonl(ntohl(addr.v4.sin_addr.s_addr) + peer);
	return addr;
}

static struct sock open_on_a(unsigned int local)
{
	union addr addr = addr_parse("198.19.255.1", 0);
	struct sock sock;

	addr.v4.sin_addr.s_addr = htonl(ntohl(addr.v4.sin_addr.s_addr) + local);
	sock = sock_open_on(transport, addr);
	set_timeout(sock.fd, SO_RCVTIMEO, 60000);
	return sock;
}

static void answer(int fd)
{
	union addr from;
	socklen_t len = sizeof(from);
	ssize_t received = recvfrom(fd, message, sizeof(message), MSG_DONTWAIT, &from.any, &len);

	/* A congestion update raises EPOLLIN with nothing to read. */
	if (received < 0 && errno == EAGAIN)
		return;
	must(received);
	must(sendto(fd, message, received, 0, &from.any, len));
}

static void echo(unsigned int peers, unsigned int ports)
{
	int epoll = must(epoll_create1(0));
	struct epoll_event ready[64];

	for (unsigned int i = 0; i < peers * ports; i++) {
		struct sock sock = sock_open_on(transport, peer_addr(i % peers, i / peers));
		struct epoll_event event = { .events = EPOLLIN, .data.fd = sock.fd };

		must(epoll_ctl(epoll, EPOLL_CTL_ADD, sock.fd, &event));
	}
	must(daemon(1, 1));
	for (;;) {
		int count = must(epoll_wait(epoll, ready, ARRAY_SIZE(ready), -1));

		while (count--)
			answer(ready[count].data.fd);
	}
}

static struct sock *sock_of_trip(const struct crowd *crowd, unsigned int trip)
{
	unsigned int local = trip % crowd->peers / ADDRESSES_OF_B;

	return &crowd->socks[local * crowd->ports + trip % crowd->ports];
}

/* Makes round trips number @start to @end - 1, with all of them in flight at once. */
static void exchange(const struct crowd *crowd, unsigned int start, unsigned int end)
{
	for (unsigned int i = start; i < end; i++) {
		struct sock *sock = sock_of_trip(crowd, i);
		unsigned int peer = crowd->first + i % crowd->peers;

		sock->to = peer_addr(peer % ADDRESSES_OF_B, i % crowd->ports);
		must(send_bytes(sock, message, sizeof(message), 0));
	}
	for (unsigned int i = start; i < end; i++)
		must(recv(sock_of_trip(crowd, i)->fd, message, sizeof(message), 0));
}

static void ask(struct crowd crowd, unsigned int batch, unsigned int count)
{
	struct sock socks[howmany(crowd.peers, ADDRESSES_OF_B) * crowd.ports];
	struct cost before;

	crowd.socks = socks;
	for (unsigned int i = 0; i < ARRAY_SIZE(socks); i++)
		socks[i] = open_on_a(i / crowd.ports);
	/* Bring the links up a batch at a time. Then grow the shared receive queue with a burst. */
	for (unsigned int start = 0; start < crowd.peers; start += batch)
		exchange(&crowd, start, MIN(start + batch, crowd.peers));
	exchange(&crowd, 0, MAX(crowd.peers, crowd.ports));

	before = read_clocks();
	for (unsigned int start = 0; start < count; start += batch)
		exchange(&crowd, start, MIN(start + batch, count));
	printf("%.0f\n", read_clocks().busy - before.busy);
}

static struct sock queue_for_absent_host(unsigned int count)
{
	struct sock sock = open_on_a(0);

	sock.to = peer_addr(ABSENT, 0);
	set_send_limit(&sock, 64 * MIB);
	while (count--)
		must(send_bytes(&sock, message, sizeof(message), MSG_DONTWAIT));
	return sock;
}

static long long cpu_time(void)
{
	struct timespec now;

	must(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now));
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void close_beside(unsigned int queued, unsigned int count)
{
	queue_for_absent_host(queued);
	while (count--) {
		struct sock sock = queue_for_absent_host(1);
		long long before = cpu_time();

		sock_close(&sock);
		printf("%lld\n", cpu_time() - before);
	}
}

static void cancel_among(unsigned int queued, unsigned int count)
{
	struct sock sock = queue_for_absent_host(0);

	for (uint64_t token = 1; token <= queued + count; token++) {
		long long before;

		send_tracked(&sock, "", token);
		if (token <= queued)
			continue;
		before = cpu_time();
		must(cancel_token(&sock, token));
		printf("%lld\n", cpu_time() - before);
	}
}

int main(int argc, char **argv)
{
	unsigned int n[5] = {};

	if (argc < 3 || argc > 3 + (int)ARRAY_SIZE(n))
		fail("the head of crowd.c says how to call it");
	transport = strcmp(argv[2], "TCP") ? RDS_TRANS_IB : RDS_TRANS_TCP;
	for (int i = 3; i < argc; i++)
		n[i - 3] = atoi(argv[i]);

	if (!strcmp(argv[1], "echo") && argc == 5)
		echo(MIN(n[0], ADDRESSES_OF_B), n[1]);
	else if (!strcmp(argv[1], "ask") && argc == 8 && n[1] && n[2] && n[3])
		ask((struct crowd){ .first = n[0], .peers = n[1], .ports = n[2] }, n[3], n[4]);
	else if (!strcmp(argv[1], "close") && argc == 5)
		close_beside(n[0], n[1]);
	else if (!strcmp(argv[1], "cancel") && argc == 5)
		cancel_among(n[0], n[1]);
	else
		fail("the head of crowd.c says how to call it");
	return 0;
}
