// SPDX-License-Identifier: GPL-2.0
/*
 * The loop of a task: send all that is due, then sleep in one recvmmsg() that
 * takes whatever has come. That is one system call for each message sent and at
 * most one for each received. poll() is used only while sending is held up.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/wait.h"
#include "task.h"

/* An idle task notices a new phase within this time. */
#define LONGEST_SLEEP	(50 * MSEC)
#define RETRY_PAUSE	MSEC
#define SILENCE_CHECK	(250 * MSEC)

static struct task_record *own_record;

/* The reporting process prints the reason, so that it appears once however many tasks fail. */
static void record_error(const char *reason)
{
	snprintf(own_record->error, sizeof(own_record->error), "%s", reason);
	_exit(EXIT_FAILURE);
}

static void size_buffer(struct task *task, int option, const char *sysctl)
{
	uint64_t bytes = UINT64_C(2) * options.tasks * options.depth *
			 (options.request_size + options.ack_size);
	int wanted = MIN(bytes, INT_MAX / 2), doubled;
	socklen_t size = sizeof(int);

	if (setsockopt(task->fd, SOL_SOCKET, option, &wanted, size) ||
	    getsockopt(task->fd, SOL_SOCKET, option, &doubled, &size))
		die("cannot size the socket's buffers: %m");
	if (doubled / 2 < wanted && !task->number)
		notice("got a socket buffer of %d bytes, not %d: raise the sysctl net.core.%s",
		       doubled / 2, wanted, sysctl);
}

static void open_socket(struct task *task)
{
	struct timeval timeout = { .tv_usec = LONGEST_SLEEP / USEC };

	task->fd = socket_open_bound(&task->address, options.transport, options.tos);
	size_buffer(task, SO_SNDBUF, "wmem_max");
	size_buffer(task, SO_RCVBUF, "rmem_max");
	if (setsockopt(task->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		die("cannot set a receive timeout: %m");
	if (!options.cong_monitor || !rds_watch_ports(task->fd, true))
		return;
	if (errno != ENOPROTOOPT)
		die("cannot turn on the congestion monitor: %m");
	options.cong_monitor = 0;
}

static void make_pairs(struct task *task)
{
	task->pairs = allocate(options.tasks, sizeof(*task->pairs));
	for (unsigned int i = 0; i < options.tasks; i++) {
		struct pair *pair = &task->pairs[i];

		pair->address = address_at_port(&options.remote,
						first_port(!is_active_side()) + i);
		pair->requests = allocate(options.depth,
					  sizeof(*pair->requests));
		pair->responses = allocate(options.depth,
					   sizeof(*pair->responses));
	}
}

static uint64_t unanswered(const struct task *task)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < options.tasks; i++)
		total += pair_unanswered(&task->pairs[i]);
	return total;
}

static bool any_transfer_in_flight(const struct task *task)
{
	for (unsigned int i = 0; i < options.tasks; i++) {
		if (task->pairs[i].transfers_in_flight)
			return true;
	}
	return false;
}

static bool expects_input(const struct task *task, const struct pair *pair)
{
	if (task->phase == PHASE_LINGER)
		return false;
	return task->phase == PHASE_RUN || pair_unanswered(pair) ||
	       pair->transfers_in_flight;
}

static void check_silence(struct task *task)
{
	for (unsigned int i = 0; i < options.tasks; i++) {
		const struct pair *pair = &task->pairs[i];

		if (!expects_input(task, pair) ||
		    task->now < pair->heard_at + options.timeout * SEC)
			continue;
		count(task, LOSSES, pair_unanswered(pair));
		if (pair->transfers_in_flight)
			task_fail(task, FAILED_TRANSFERS,
				  "timed out: an RDMA transfer with %s has had no status for %u s",
				  address_name(&pair->address), options.timeout);
		die("timed out: nothing from %s port %u for %u s: try rds-ping, or raise --timeout",
		    address_name(&pair->address), pair_port(pair),
		    options.timeout);
	}
}

/* Returns false when it is time to exit. */
static bool follow_phase(struct task *task)
{
	task->phase = shared->phase;
	if (task->phase == PHASE_DRAIN && !unanswered(task))
		task->record->drained = true;
	if (task->phase == PHASE_FINISH)
		return any_transfer_in_flight(task) || task->statuses_due;
	return task->phase != PHASE_EXIT;
}

/* Returns whether the socket claims to have room. */
static bool await_socket(struct task *task, bool trust_pollout)
{
	struct pollfd socket = {
		.fd = task->fd,
		.events = trust_pollout ? POLLIN | POLLOUT : POLLIN,
	};

	poll(&socket, 1, (trust_pollout ? LONGEST_SLEEP : RETRY_PAUSE) / MSEC);
	return socket.revents & POLLOUT;
}

static void run(struct task *task)
{
	uint64_t next_check = 0;
	bool had_room = false;

	while (follow_phase(task)) {
		bool sent = send_all_due(task);
		/*
		 * The stock module refuses RDS_CMSG_RDMA_MAP with EAGAIN while
		 * it connects, and reports POLLOUT all the same.
		 */
		bool trust_pollout = task->obstacle == OBSTACLE_BUFFER_FULL &&
				     (sent || !had_room);

		had_room = task->obstacle && await_socket(task, trust_pollout);
		receive_batch(task, !task->obstacle);
		if (options.timeout && task->now >= next_check) {
			check_silence(task);
			next_check = task->now + SILENCE_CHECK;
		}
	}
}

/* Sets the task up, waits until the parent closes @start_pipe, and runs. */
void task_main(unsigned int number, int start_pipe)
{
	struct task task = {
		.number = number,
		.pid = getpid(),
		.address = address_at_port(&options.local,
					   first_port(is_active_side()) + number),
		.record = &shared->tasks[number],
	};

	own_record = task.record;
	on_death(record_error);
	open_socket(&task);
	make_pairs(&task);
	send_init(&task);
	receive_init(&task);
	rdma_init(&task);
	task.record->bound = true;

	wait_for(start_pipe, POLLIN, NEVER);
	task.now = clock_now();
	for (unsigned int i = 0; i < options.tasks; i++)
		task.pairs[i].heard_at = task.now;
	run(&task);
}
