// SPDX-License-Identifier: GPL-2.0
/*
 * sink ADDRESS PORT SIZE
 *
 * Receives what msg_zerocopy sends: messages of SIZE bytes that repeat the
 * alphabet. It prints a line once it is bound, reads from standard input how
 * many were sent, and ends by printing how many came.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/sock.h"

static char alphabets[64 * KIB];

static void receive_one(const struct sock *sock, size_t size)
{
	static char data[sizeof(alphabets)];
	size_t len = must(recv(sock->fd, data, sizeof(data), 0));

	if (len != size)
		errx(1, "a message has %zu bytes", len);
	if (memcmp(data, alphabets, len))
		errx(1, "a message has the wrong bytes");
}

static bool only_input_is_ready(const struct sock *sock)
{
	struct pollfd fds[] = {
		{ .fd = sock->fd, .events = POLLIN },
		{ .fd = STDIN_FILENO, .events = POLLIN },
	};

	must(poll(fds, 2, -1));
	return !fds[0].revents;
}

int main(int argc, char **argv)
{
	unsigned long sent, received = 0;
	struct sock sock;
	size_t size;

	if (argc != 4)
		errx(2, "usage: sink ADDRESS PORT SIZE");
	sock = sock_open(addr_parse(argv[1], atoi(argv[2])));
	size = atol(argv[3]);
	/* msg_zerocopy gives up if it finds the port congested. */
	must(set_option(sock.fd, SOL_SOCKET, SO_RCVBUFFORCE, 512 * MIB));
	for (size_t i = 0; i < sizeof(alphabets); i++)
		alphabets[i] = 'a' + i % 26;
	puts("bound");
	fflush(stdout);

	for (; !only_input_is_ready(&sock); received++)
		receive_one(&sock, size);
	if (scanf("%lu", &sent) != 1)
		errx(1, "the sender gave no count");
	for (; received < sent; received++)
		receive_one(&sock, size);
	printf("%lu\n", received);
	return 0;
}
