// SPDX-License-Identifier: GPL-2.0
/*
 * rds-stress: N tasks on each of two sides exchange requests and acks, with or
 * without RDMA. The active side dictates the run over a TCP connection. Either
 * side may be the classic program of Oracle's rds-tools.
 *
 * Each side has a reporting process, which forks the tasks. Calls go only down this list:
 *
 *	main.c, run.c			the course of a run
 *	report*.c, perfdata.c, sample.c	its figures
 *	children.c			starting, watching and reaping the tasks
 *	task.c, send.c, receive.c	one task, and its messages
 *	rdma.c, window.c		its transfers, and their keys
 *	block.c, peer.c, control.c	the TCP connection between the two sides
 *	the other files			options, shared memory, output and other helpers
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "block.h"
#include "common/socket.h"
#include "common/wait.h"
#include "control.h"
#include "options.h"
#include "output.h"
#include "report.h"
#include "reset.h"
#include "run.h"
#include "task.h"

/* Finds a missing module or device before the other side is involved. */
static void require_rds(void)
{
	int fd;

	if (!address_is_set(&options.local) || address_is_wildcard(&options.local))
		fd = socket_open(options.transport);
	else
		fd = socket_open_bound(&options.local, options.transport, 0);
	if (options.windows)
		window_require(fd);
	options.bound_transport = socket_transport_name(fd);
	close(fd);
}

static void start_active_side(void)
{
	const char *fault = options_fault();

	if (fault)
		die("%s", fault);
	require_rds();
	rdma_require();
	if (options.show_params)
		report_params();
	control_connect();
	block_send();
}

static void start_passive_side(void)
{
	require_rds();
	control_accept();
	block_receive();
	/* Only now is this side's address certain, and with it the transport. */
	require_rds();
	output_text("accepted a run from %s\n", address_name(&options.remote));
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	/* Write whole lines, since both sides may share a terminal. */
	setlinebuf(stderr);
	options_parse(argc, argv);
	on_death(run_abandon);
	options_resolve();

	if (options.reset) {
		reset_connection();
		if (options.json)
			report_result(NULL);
		return EXIT_SUCCESS;
	}

	interrupts_catch();
	if (is_active_side())
		start_active_side();
	else
		start_passive_side();
	if (options.verify && options.segment_size && !options.use_fence)
		notice("RDMA reads are not verified without --rdma-use-fence 1");
	run();
	report_result(NULL);
	return EXIT_SUCCESS;
}
