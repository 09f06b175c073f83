// SPDX-License-Identifier: GPL-2.0
/* Checks the guarantee for operations: between two sockets, they have the effect of running once
 * each, in the order in which they were sent.
 *
 * What a READ or an atomic finds, and what a cell holds in the end, therefore follows from the
 * statuses of the earlier operations. One that succeeded has run. One that was canceled or dropped
 * may have run, unless its key was bad.
 */
#include "test/sim.h"

/* What a cell may hold after the operations so far. Each mask has a bit for each message. */
struct history {
	u64 must_be_added;
	u64 may_be_added;
	u64 writers;		/* the WRITEs that may have been the last to run */
	bool must_be_written;
};

static bool may_have_run(const struct rds_sim_log_entry *entry)
{
	return entry->sent_to && entry->send.key != RDS_SIM_BAD_KEY;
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

static void check_transfer(struct rds_sim_host *host, unsigned int index, struct history *history)
{
	const struct rds_sim_log_entry *entry = &host->log[index];
	bool succeeded = entry->status[RDS_SIM_OF_TRANSFER] == RDS_RDMA_SUCCESS;

	if (entry->send.transfer == RDS_SIM_READ) {
		rds_sim_check_message(host, index, !succeeded ||
				      finds_cell(history, &host->memory->buffers[index].transfer),
				      "read what it should not have found");
		return;
	}
	if (succeeded) {
		history->writers = 0;
		history->must_be_written = true;
	}
	if (may_have_run(entry))
		history->writers |= BIT_ULL(index);
}

static void check_atomic(struct rds_sim_host *host, unsigned int index, struct history *history)
{
	const struct rds_sim_log_entry *entry = &host->log[index];

	if (entry->status[RDS_SIM_OF_ATOMIC] == RDS_RDMA_SUCCESS) {
		u64 old_value = host->memory->buffers[index].old_value;

		rds_sim_check_message(host, index, finds_additions(history, old_value),
				      "got a wrong old value");
		history->must_be_added |= BIT_ULL(index);
	}
	if (may_have_run(entry))
		history->may_be_added |= BIT_ULL(index);
}

static void check_pair(struct rds_sim_host *host, unsigned int from, unsigned int to)
{
	const struct rds_sim_cell *cell = &host->other->memory->windows[to][from];
	struct history history = {};
	unsigned int index;

	for (index = 0; index < host->nr_sent; index++) {
		const struct rds_sim_send *send = &host->log[index].send;

		if (send->from != from || send->to != to)
			continue;
		if (send->transfer)
			check_transfer(host, index, &history);
		if (send->atomic)
			check_atomic(host, index, &history);
	}
	rds_sim_check(host->sim, finds_cell(&history, cell),
		      "socket %u of host %td has left %*ph at socket %u", from,
		      host - host->sim->hosts, (int)sizeof(*cell), cell, to);
}

/* Every message that @host has sent must be complete by now. */
void rds_sim_check_effects(struct rds_sim_host *host)
{
	unsigned int from, to;

	for (from = 0; from < RDS_SIM_SOCKETS; from++)
		for (to = 0; to < RDS_SIM_SOCKETS; to++)
			check_pair(host, from, to);
}
