// SPDX-License-Identifier: GPL-2.0
/*
 * The reporting process steers a run: start, warm up, measure, end.
 *
 * With an extended peer the ending accounts for everything. Both sides stop
 * making requests, wait until all are answered and all transfers checked, and
 * exchange verdicts. A classic peer stops answering when the control connection
 * closes, so we collect our acks first whenever the closing is up to us.
 */
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "children.h"
#include "common/socket.h"
#include "common/wait.h"
#include "control.h"
#include "options.h"
#include "output.h"
#include "peer.h"
#include "report.h"
#include "run.h"
#include "task.h"

/* The classic schedule, in seconds after the go bytes. */
#define SEND_AT		2
#define MEASURE_AT	4
#define LINGER_TIME	SEC

#define HANDSHAKE_WAIT	(3 * SEC)

/* The tasks are checked at these intervals. The slow one disturbs a measurement less. */
#define FAST_TICK	(10 * MSEC)
#define SLOW_TICK	(200 * MSEC)
/* This lets a task time out before we do, since its message says more. */
#define TIMEOUT_MARGIN	(2 * SEC)

static bool starting_up;

static void tick(uint64_t deadline)
{
	peer_listen(deadline);
	children_check();
	if (interrupts_seen() > 1)
		die("interrupted again: the run was not brought to its end");
}

static bool should_stop(void)
{
	return interrupts_seen() || peer.gone || peer.reached;
}

/* Returns false if the run should stop instead. */
static bool run_until(uint64_t deadline)
{
	while (!should_stop() && clock_now() < deadline)
		tick(MIN(deadline, clock_now() + SLOW_TICK));
	return !should_stop();
}

static uint64_t await_timeout(void)
{
	return options.timeout ? options.timeout * SEC + TIMEOUT_MARGIN : 0;
}

static void await(bool (*done)(void), const char *what)
{
	uint64_t deadline = deadline_after(await_timeout());

	while (!done()) {
		if (clock_now() >= deadline)
			die("timed out waiting for %s: raise --timeout if the hosts are slow",
			    what);
		tick(clock_now() + FAST_TICK);
	}
}

static void start_tasks(void)
{
	struct sched_param lowest = { .sched_priority = 1 };

	children_start();
	if (options.realtime && sched_setscheduler(0, SCHED_RR, &lowest))
		die("cannot get real-time priority (%m): run as root, or without -R");
	while (!children_bound()) {
		sleep_until(clock_now() + FAST_TICK);
		children_check();
		if (interrupts_seen())
			die("interrupted while starting the tasks");
	}
}

/*
 * Between two stock modules, messages sent before the TCP handshake has ended
 * are overtaken by later ones. The answer to a ping comes after that handshake.
 * Without an answer the run goes on, since the peer may have pings turned off.
 */
static void await_tcp_handshake(void)
{
	union rds_address kernel = address_at_port(&options.remote, 0);
	uint64_t deadline = clock_now() + HANDSHAKE_WAIT;
	int fd = socket_open_bound(&options.local, options.transport, 0);

	if (rds_get_transport(fd) == RDS_VIA_TCP &&
	    !sendto(fd, NULL, 0, MSG_DONTWAIT, &kernel.any, rds_address_size(&kernel))) {
		/* A congestion update raises POLLIN with nothing to read. */
		while (wait_for(fd, POLLIN, deadline) && recv(fd, NULL, 0, MSG_DONTWAIT) &&
		       clock_now() < deadline)
			;
	}
	close(fd);
}

static bool heard_from_peer(void)
{
	return children_total(REQUESTS_RECEIVED) || children_total(ACKS_RECEIVED);
}

/* Returns whether the kernels have connected, and the plain messages before RDMA are over. */
static bool is_warm(void)
{
	if (!options.segment_size)
		return heard_from_peer();
	return children_total(RDMA_READS) || children_total(PEER_RDMA_READS) ||
	       children_total(RDMA_WRITES) || children_total(PEER_RDMA_WRITES);
}

static void warm_up_quickly(void)
{
	children_release();
	while (!is_warm() && run_until(clock_now() + FAST_TICK))
		;
}

static void warm_up_classically(void)
{
	uint64_t start = clock_now();

	for (int second = 1; second <= MEASURE_AT; second++) {
		if (run_until(start + second * SEC))
			output_text(".");
		else if (second <= SEND_AT)
			shared->phase = peer.gone ? PHASE_LINGER : PHASE_DRAIN;
		if (second == SEND_AT)
			children_release();
	}
}

static void end_starting_up_line(void)
{
	if (starting_up)
		output_text("\n");
	starting_up = false;
}

static void warm_up(void)
{
	starting_up = true;
	output_text("Starting up");
	if (peer.quick)
		warm_up_quickly();
	else
		warm_up_classically();
	end_starting_up_line();
}

static void measure(void)
{
	uint64_t seconds = is_active_side() && options.seconds ?
			   options.seconds : NEVER;
	uint64_t start;

	report_begin();
	start = clock_now();
	for (uint64_t i = 1; i <= seconds && run_until(start + i * SEC); i++)
		report_second();
	report_end();
}

static bool own_side_drained(void)
{
	return peer.gone || children_drained();
}

static bool peer_drained(void)
{
	return peer.reached >= MILESTONE_DRAINED;
}

static bool peer_passed(void)
{
	return peer.reached == MILESTONE_PASSED;
}

static bool tasks_ended(void)
{
	return !children_running();
}

static void drain(void)
{
	shared->phase = PHASE_DRAIN;
	peer_tell(MILESTONE_STOPPING);
	await(own_side_drained, "the last acks");
	peer_tell(MILESTONE_DRAINED);
}

static void end_with_verdicts(void)
{
	await(peer_drained, "the peer to stop");
	shared->phase = PHASE_FINISH;
	await(tasks_ended, "the last statuses");
	peer_tell(MILESTONE_PASSED);
	await(peer_passed, "the peer's verdict");
}

/* The peer may still have transfers under way, so our regions stay a while. */
static void end_classically(void)
{
	uint64_t deadline = clock_now() + LINGER_TIME;

	shared->phase = PHASE_LINGER;
	control_close();
	while (clock_now() < deadline)
		tick(deadline);
	shared->phase = PHASE_EXIT;
	await(tasks_ended, "the tasks to exit");
}

void run(void)
{
	bool measured;

	start_tasks();
	await_tcp_handshake();
	peer_exchange_go();
	shared->extended_peer = peer.extended;
	/*
	 * The passive side checks this late, so that the active side hears the reason for a
	 * failure. It must still come before any task reads, because the stock module hits a BUG()
	 * on a cookie that came over TCP.
	 */
	if (!is_active_side())
		rdma_require();

	warm_up();
	measured = !should_stop();
	if (measured)
		measure();

	if (!peer.gone)
		drain();
	if (peer.extended)
		end_with_verdicts();
	else
		end_classically();
	if (measured && !heard_from_peer())
		die("no RDS message came from %s: check the path with rds-ping",
		    address_name(&options.remote));
}

/* Ends a failed run. The peer is told the reason first, or it would blame our closed sockets. */
void run_abandon(const char *reason)
{
	end_starting_up_line();
	report_end();
	peer_tell_failure(reason);
	control_close();
	children_kill();
	report_result(reason);
}
