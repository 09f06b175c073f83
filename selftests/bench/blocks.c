// SPDX-License-Identifier: GPL-2.0
/*
 * Runs many processes that move blocks by cookie, as a database does. ADDRESS is one of host b's.
 *
 *   blocks serve ADDRESS PROCESSES
 *       Runs on b. Each process answers a request by writing a block to its cookie. The
 *       processes go into the background once they are bound.
 *   blocks fetch ADDRESS PROCESSES COUNT
 *       Runs on a. Each process registers, fetches and releases COUNT blocks, one at a time.
 */
#include <rds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/case.h"

#define FIRST_PORT 6000
#define BLOCK_SIZE (8 * KIB)

static char block[BLOCK_SIZE] __attribute__((aligned(4096)));

static union rds_address server_address(const char *host, int index)
{
	union rds_address address;

	if (rds_resolve(host, FIRST_PORT + index, AF_UNSPEC, &address))
		fail("%s is no address", host);
	return address;
}

static void serve(int fd)
{
	struct rds_transfer write = { .op = RDS_OP_WRITE, .local = block, .length = BLOCK_SIZE };
	struct rds_extras extras = { .transfer = &write };
	struct rds_inbox *inbox = rds_inbox_new(fd, 1, 1);
	const struct rds_event *event;

	while (inbox && (event = rds_next_event(inbox, 0))) {
		write.cookie = event->message.cookie;
		must(rds_send(fd, &event->message.from, "", 1, &extras, 0));
	}
	fail("receiving: %m");
}

static void fetch(const union rds_address *server, int count)
{
	struct rds_registration registration = { .memory = block, .length = BLOCK_SIZE };
	struct rds_extras extras = { .registration = &registration };
	union rds_address local;
	char answer;
	int fd;

	must(rds_source_for(server, &local));
	fd = must(rds_open_address(&local, NULL));
	while (count--) {
		must(rds_send(fd, server, "", 1, &extras, 0));
		must(recv(fd, &answer, 1, 0));
		must(rds_unregister(fd, registration.cookie, RDS_RDMA_INVALIDATE));
	}
}

int main(int argc, char **argv)
{
	bool serving = argc == 4 && !strcmp(argv[1], "serve");
	int status;

	if (!serving && (argc != 5 || strcmp(argv[1], "fetch")))
		fail("the head of blocks.c says how to call it");
	for (int i = 0; i < atoi(argv[3]); i++) {
		union rds_address server = server_address(argv[2], i);
		int fd = serving ? must(rds_open_address(&server, NULL)) : -1;

		if (must(fork())) {
			close(fd);
			continue;
		}
		if (serving)
			serve(fd);
		else
			fetch(&server, atoi(argv[4]));
		return 0;
	}
	while (!serving && wait(&status) > 0)
		if (status)
			fail("a process has failed");
	return 0;
}
