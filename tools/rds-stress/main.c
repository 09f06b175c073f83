// SPDX-License-Identifier: GPL-2.0
/*
 * rds-stress: N tasks on each of two sides exchange requests and acks, with or
 * without RDMA. The active side dictates the run over a TCP connection. Either
 * side may be the classic program of Oracle's rds-tools.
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
#include "report.h"
#include "reset.h"
#include "run.h"
#include "task.h"

/* Finds a missing module or device before the other side is involved. */
static int open_trial_socket(void)
{
	int fd;

	if (!address_is_set(&options.local) || address_is_wildcard(&options.local))
		return rds_socket(options.transport);
	fd = rds_socket_bound(&options.local, options.transport, 0);
	options.bound_transport = transport_name(socket_transport(fd));
	return fd;
}

/* Freeing cookie 0 harms nothing, and works only where transfers do. */
static void require_transfers(int fd)
{
	struct rds_free_mr_args none = {};

	if (setsockopt(fd, SOL_RDS, RDS_FREE_MR, &none, sizeof(none)))
		rdma_explain(EOPNOTSUPP);
}

static void dictate_run(void)
{
	const char *fault = options_fault();
	int fd;

	if (fault)
		die("%s", fault);
	fd = open_trial_socket();
	if (options.segment_size)
		require_transfers(fd);
	close(fd);
	if (options.show_params)
		report_params();
	control_connect();
	block_send();
}

static void learn_run(void)
{
	close(open_trial_socket());
	control_accept();
	block_receive();
	/* Only now is this side's address certain, and with it the transport. */
	close(open_trial_socket());
	report_text("accepted a run from %s\n", address_name(&options.remote));
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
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
		dictate_run();
	else
		learn_run();
	if (options.verify && options.segment_size && !options.use_fence)
		notice("RDMA reads are not verified without --rdma-use-fence 1");
	run();
	report_result(NULL);
	return EXIT_SUCCESS;
}
