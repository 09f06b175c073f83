// SPDX-License-Identifier: GPL-2.0
/*
 * Load for many peers and many sockets. Host b has the addresses from 198.19.0.1 up, and
 * host a has 198.19.255.1. TRANSPORT is RDMA or TCP.
 *
 *   crowd echo TRANSPORT PEERS PORTS
 *	On b: binds that many ports of that many addresses, and answers in the background.
 *   crowd ask TRANSPORT FIRST PEERS PORTS BATCH COUNT
 *	On a, with a socket for each port: makes COUNT round trips, BATCH at a time, going
 *	round the addresses from number FIRST, and the ports.
 *   crowd close TRANSPORT QUEUED COUNT
 *	On a: while one socket has messages queued for an absent host, COUNT others are
 *	opened, send one there, and are closed.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "kselftest.h"
#include "lib/sock.h"

#define FIRST_PORT 5000
#define ABSENT 1000

static char message[256];
static int transport;

static union addr peer_addr(unsigned int peer, unsigned int port)
{
	union addr addr = addr_parse("198.19.0.1", FIRST_PORT + port);

	addr.v4.sin_addr.s_addr = htonl(ntohl(addr.v4.sin_addr.s_addr) + peer);
	return addr;
}

static struct sock open_on_a(void)
{
	struct sock sock = sock_open_on(transport, addr_parse("198.19.255.1", 0));

	set_timeout(sock.fd, SO_RCVTIMEO, 60000);
	return sock;
}

static void answer(int fd)
{
	union addr from;
	socklen_t len = sizeof(from);

	must(recvfrom(fd, message, sizeof(message), 0, &from.any, &len));
	must(sendto(fd, message, sizeof(message), 0, &from.any, len));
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

static void ask(unsigned int first, unsigned int peers, unsigned int ports, unsigned int batch,
		unsigned int count)
{
	struct sock socks[ports];

	for (unsigned int i = 0; i < ports; i++)
		socks[i] = open_on_a();
	for (unsigned int start = 0; start < count; start += batch) {
		for (unsigned int i = start; i < start + batch; i++) {
			socks[i % ports].to = peer_addr(first + i % peers, i % ports);
			must(send_bytes(&socks[i % ports], message, sizeof(message), 0));
		}
		for (unsigned int i = start; i < start + batch; i++)
			must(recv(socks[i % ports].fd, message, sizeof(message), 0));
	}
}

static struct sock queue_for_absent_host(unsigned int count)
{
	struct sock sock = open_on_a();

	sock.to = peer_addr(ABSENT, 0);
	set_send_limit(&sock, 64 * MIB);
	while (count--)
		must(send_bytes(&sock, message, sizeof(message), MSG_DONTWAIT));
	return sock;
}

static void close_beside(unsigned int queued, unsigned int count)
{
	queue_for_absent_host(queued);
	while (count--) {
		struct sock sock = queue_for_absent_host(1);

		sock_close(&sock);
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
		echo(n[0], n[1]);
	else if (!strcmp(argv[1], "ask") && argc == 8)
		ask(n[0], n[1], n[2], n[3], n[4]);
	else if (!strcmp(argv[1], "close") && argc == 5)
		close_beside(n[0], n[1]);
	else
		fail("the head of crowd.c says how to call it");
	return 0;
}
