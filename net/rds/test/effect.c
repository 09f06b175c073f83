// SPDX-License-Identifier: GPL-2.0
/* The promise for operations: between two sockets, they have the effect of running once each, in
 * the order in which they were sent.
 *
 * So whatever a READ or an atomic finds, and what a cell holds in the end, follows from the
 * statuses of the earlier ones. One that succeeded has run. One that was canceled or dropped may
 * have, unless its key was bad.
 */
#include "test/sim.h"

/* What may be found in the cell of two sockets. Each mask has a bit for each message's number. */
struct history {
	u64 must_be_added;
	u64 may_be_added;
	u64 writers;		/* any of them may be the latest */
	bool must_be_written;
};

static bool may_have_run(const struct rds_sim_fate *fate)
{
	return fate->sent_to && fate->send.key != RDS_SIM_BAD_KEY;
}

static bool finds_additions(const struct history *history, u64 added)
{
	return (added & history->must_be_added) == history->must_be_added &&
	       !(added & ~history->may_be_added);
}

static bool finds_cell(const struct history *history, const struct rds_sim_cell *cell)
{
	unsigned int mark = cell->written[0];

	if (memchr_inv(cell->written, mark, sizeof(cell->written)) ||
	    !finds_additions(history, cell->added))
		return false;
	if (!mark)
		return !history->must_be_written;
	return mark <= RDS_SIM_MESSAGES && (history->writers & BIT_ULL(mark - 1));
}

static void check_transfer(struct rds_sim_host *host, unsigned int number, struct history *history)
{
	const struct rds_sim_fate *fate = &host->fates[number];
	bool succeeded = fate->status[RDS_SIM_OF_TRANSFER] == RDS_RDMA_SUCCESS;

	if (fate->send.transfer == RDS_SIM_READ) {
		rds_sim_check_message(host, number, !succeeded ||
				      finds_cell(history, &host->memory->buffers[number].transfer),
				      "read what it should not have found");
		return;
	}
	if (succeeded) {
		history->writers = 0;
		history->must_be_written = true;
	}
	if (may_have_run(fate))
		history->writers |= BIT_ULL(number);
}

static void check_atomic(struct rds_sim_host *host, unsigned int number, struct history *history)
{
	const struct rds_sim_fate *fate = &host->fates[number];

	if (fate->status[RDS_SIM_OF_ATOMIC] == RDS_RDMA_SUCCESS) {
		u64 old_value = host->memory->buffers[number].old_value;

		rds_sim_check_message(host, number, finds_additions(history, old_value),
				      "got a wrong old value");
		history->must_be_added |= BIT_ULL(number);
	}
	if (may_have_run(fate))
		history->may_be_added |= BIT_ULL(number);
}

static void check_pair(struct rds_sim_host *host, unsigned int from, unsigned int to)
{
	const struct rds_sim_cell *cell = &host->other->memory->windows[to][from];
	struct history history = {};
	unsigned int number;

	for (number = 0; number < host->nr_sent; number++) {
		const struct rds_sim_send *send = &host->fates[number].send;

		if (send->from != from || send->to != to)
			continue;
		if (send->transfer)
			check_transfer(host, number, &history);
		if (send->atomic)
			check_atomic(host, number, &history);
	}
	rds_sim_check(host->sim, finds_cell(&history, cell),
		      "socket %u of host %td has left %*ph at socket %u", from,
		      host - host->sim->hosts, (int)sizeof(*cell), cell, to);
}

/* All that @host has sent is settled. */
void rds_sim_check_effects(struct rds_sim_host *host)
{
	unsigned int from, to;

	for (from = 0; from < RDS_SIM_SOCKETS; from++)
		for (to = 0; to < RDS_SIM_SOCKETS; to++)
			check_pair(host, from, to);
}
