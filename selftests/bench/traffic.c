// SPDX-License-Identifier: GPL-2.0
/*
 * Generates traffic that qperf and rds-stress cannot. ADDRESS is one of host b's.
 *
 *   traffic sink ADDRESS
 *       Runs on b. Receives with RDS_GRO until an empty message, and answers that with a count.
 *   traffic source ADDRESS SECONDS
 *       Runs on a. Sends 256 B messages with RDS_SEGMENT, and prints how many arrived and how
 *       many seconds that took.
 *   traffic answer ADDRESS SPINNERS
 *       Runs on b. Echoes as a real-time process, beside SPINNERS ordinary processes that spin.
 *   traffic ask ADDRESS
 *       Runs on a. Prints the 99th percentile of its round trips, in microseconds.
 *
 * The commands for b go into the background once they are bound.
 */
#include <rds.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/case.h"

#define PORT 5000
#define SIZE 256
#define REQUESTS 400
#define PAUSE_US 2000

static union rds_address server;
static char data[RDS_MAX_SEGMENTS * SIZE];

static double now(void)
{
	struct timespec time;

	must(clock_gettime(CLOCK_MONOTONIC, &time));
	return time.tv_sec + time.tv_nsec / 1e9;
}

static struct rds_inbox *open_inbox(const union rds_address *local, int *fd)
{
	struct rds_inbox *inbox;

	*fd = must(rds_open_address(local, NULL));
	inbox = rds_inbox_new(*fd, SIZE, RDS_MAX_SEGMENTS);
	if (!inbox)
		fail("no inbox: %m");
	return inbox;
}

static struct rds_inbox *open_client(int *fd)
{
	union rds_address local;

	must(rds_source_for(&server, &local));
	return open_inbox(&local, fd);
}

static const struct rds_message_event *next_message(struct rds_inbox *inbox)
{
	const struct rds_event *event = rds_next_event(inbox, 0);

	if (!event)
		fail("receiving: %m");
	return &event->message;
}

static void detach(void)
{
	if (must(fork()))
		_exit(0);
}

static void sink(void)
{
	const struct rds_message_event *message;
	struct rds_inbox *inbox;
	uint64_t count = 0;
	int fd;

	inbox = open_inbox(&server, &fd);
	must(rds_inbox_coalesce(inbox));
	detach();
	while ((message = next_message(inbox))->length)
		count++;
	must(rds_send(fd, &message->from, &count, sizeof(count), NULL, 0));
}

static void source(int seconds)
{
	struct rds_inbox *inbox;
	double start = now();
	uint64_t count;
	int fd;

	inbox = open_client(&fd);
	while (now() - start < seconds)
		must(rds_send_segments(fd, &server, data, sizeof(data), SIZE, 0));
	must(rds_send(fd, &server, "", 0, NULL, 0));
	memcpy(&count, next_message(inbox)->data, sizeof(count));
	printf("%llu %f\n", (unsigned long long)count, now() - start);
}

static void answer(int spinners)
{
	struct sched_param priority = { .sched_priority = 10 };
	int fd = must(rds_open_address(&server, NULL));

	detach();
	while (spinners--)
		if (!must(fork()))
			for (;;)
				;
	must(sched_setscheduler(0, SCHED_FIFO, &priority));
	for (;;) {
		union rds_address from;
		socklen_t size = sizeof(from);

		must(recvfrom(fd, data, SIZE, 0, &from.any, &size));
		must(rds_send(fd, &from, data, SIZE, NULL, 0));
	}
}

static int by_value(const void *a, const void *b)
{
	double one = *(const double *)a, other = *(const double *)b;

	return (one > other) - (one < other);
}

static void ask(void)
{
	double trips[REQUESTS];
	int fd;

	open_client(&fd);
	/* The first rounds are left out, since the emulator has yet to translate their code. */
	for (int i = -20; i < REQUESTS; i++) {
		double start = now();

		must(rds_send(fd, &server, data, SIZE, NULL, 0));
		must(recv(fd, data, SIZE, 0));
		trips[i < 0 ? 0 : i] = now() - start;
		usleep(PAUSE_US);
	}
	qsort(trips, REQUESTS, sizeof(*trips), by_value);
	printf("%.0f\n", trips[REQUESTS * 99 / 100 - 1] * 1e6);
}

int main(int argc, char **argv)
{
	if (argc < 3 || rds_resolve(argv[2], PORT, AF_UNSPEC, &server))
		fail("the head of traffic.c says how to call it");
	if (argc == 3 && !strcmp(argv[1], "sink"))
		sink();
	else if (argc == 4 && !strcmp(argv[1], "source"))
		source(atoi(argv[3]));
	else if (argc == 4 && !strcmp(argv[1], "answer"))
		answer(atoi(argv[3]));
	else if (argc == 3 && !strcmp(argv[1], "ask"))
		ask();
	else
		fail("the head of traffic.c says how to call it");
	return 0;
}
