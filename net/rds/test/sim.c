// SPDX-License-Identifier: GPL-2.0
/* The simulator's hosts, and what every schedule has: a beginning, steps, and a healed end. */
#include "test/sim.h"

/* A healed network that is still busy after this many never comes to rest. */
#define HEALING_STEPS	2000

static struct rds_sim_host *next_host(struct rds_sim_host *host)
{
	return host->other > host ? host->other : NULL;
}

static void start_host(struct rds_sim_host *host)
{
	host->life++;
	host->peer = rds_test_peer(&host->id, &host->transport);
	KUNIT_ASSERT_NOT_NULL(host->sim->test, host->peer);
	host->peer->next_seq = RDS_SIM_FIRST_NUMBER;
}

/* Its socket stays, so that its messages can be seen to be settled. */
static void crash_host(struct rds_sim_host *host)
{
	rds_sim_unplug(host);
	rds_sim_cancel(host);
	rds_test_stop_peer(host->peer);
	host->peer = NULL;
}

/* The base protocol promises nothing across a restart. */
bool rds_sim_restart(struct rds_sim_host *host)
{
	if (host->sim->protocol == RDS_SIM_BASE || host->sim->protocol == RDS_SIM_ALTERNATING)
		return false;
	crash_host(host);
	start_host(host);
	return true;
}

bool rds_sim_restart_noticed(struct rds_sim_host *host)
{
	if (!rds_test_link(host->other->peer) || !rds_sim_restart(host))
		return false;
	rds_sim_break(host->other);
	return true;
}

bool rds_sim_break_both(struct rds_sim_host *host)
{
	if (!rds_test_link(host->other->peer) || !rds_sim_break_silently(host))
		return false;
	rds_sim_break_silently(host->other);
	return true;
}

/* An idle peer is freed, as by eviction or for never having had a link, and is then made anew.
 * That is no restart, so it excuses no loss.
 */
bool rds_sim_forget(struct rds_sim_host *host)
{
	struct rds_peer *peer = host->peer;

	if (peer->state != RDS_PEER_IDLE || peer->events)
		return false;
	rds_peer_post(peer, RDS_EVENT_EVICT);
	rds_peer_put(peer);
	rds_test_run_owner(peer, false);

	host->peer = rds_peer_find(rds_net(&init_net), &host->id);
	if (!host->peer)
		host->peer = rds_test_peer(&host->id, &host->transport);
	KUNIT_ASSERT_NOT_NULL(host->sim->test, host->peer);
	return true;
}

bool rds_sim_stall(struct rds_sim_host *host)
{
	if (host->stalled || kfifo_is_empty(&host->wire))
		return false;
	host->stalled = true;
	return true;
}

/* Makes @move, if it is possible, as the next step of the schedule. */
bool rds_sim_make(struct rds_sim_host *host, rds_sim_move move)
{
	if (!move(host))
		return false;
	rds_sim_read(host);
	if (host->sim->step < BITS_PER_TYPE(host->moved_at))
		host->moved_at |= BIT_ULL(host->sim->step);
	host->sim->step++;
	return true;
}

/* For when all else is still. Dialling only now keeps two base peers from crossing for ever,
 * as their random rests would. A stall outlasts one such wait.
 */
bool rds_sim_pass_time(struct rds_sim *sim)
{
	struct rds_sim_host *host;
	bool moved = false;

	for (host = sim->hosts; host && !moved; host = next_host(host))
		moved = rds_sim_make(host, rds_sim_request) || rds_sim_make(host, rds_sim_time_out);
	for (host = sim->hosts; host; host = next_host(host)) {
		moved |= host->stalled;
		host->stalled = false;
	}
	return moved;
}

/* One step on a network that works, with the hosts' moves taken in turn. */
bool rds_sim_step_fairly(struct rds_sim *sim, unsigned int *turn)
{
	static const rds_sim_move moves[] = {
		rds_sim_run_owner, rds_sim_transmit, rds_sim_receive,
	};
	unsigned int tries;

	for (tries = 0; tries < 2 * ARRAY_SIZE(moves); tries++) {
		unsigned int next = (*turn)++;

		if (rds_sim_make(&sim->hosts[next % 2], moves[next / 2 % ARRAY_SIZE(moves)]))
			return true;
	}
	return rds_sim_pass_time(sim);
}

void rds_sim_heal(struct rds_sim *sim)
{
	unsigned int turn = 0, limit = sim->step + HEALING_STEPS;
	struct rds_sim_host *host;

	for (host = sim->hosts; host; host = next_host(host))
		if (host->congested)
			rds_sim_make(host, rds_sim_flip_congestion);
	while (!sim->failed && rds_sim_step_fairly(sim, &turn))
		rds_sim_check(sim, sim->step < limit, "the hosts never come to rest");
	for (host = sim->hosts; host; host = next_host(host))
		rds_sim_check_finished(host);
}

void rds_sim_begin(struct rds_sim *sim)
{
	struct rds_sim_host *host;

	sim->step = 0;
	sim->nr_connections = 0;
	for (host = sim->hosts; host; host = next_host(host)) {
		host->moved_at = 0;
		kfifo_reset(&host->wire);
		rds_sim_clear_fates(host);
		start_host(host);
	}
}

void rds_sim_end(struct rds_sim *sim)
{
	rds_sim_heal(sim);
	crash_host(&sim->hosts[0]);
	crash_host(&sim->hosts[1]);
}

int rds_sim_init(struct kunit *test)
{
	struct rds_sim *sim = kunit_kzalloc(test, sizeof(*sim), GFP_KERNEL);
	struct rds_sim_host *host;
	int err = 0;

	if (!sim)
		return -ENOMEM;
	test->priv = sim;
	sim->test = test;
	rds_test_stay_on_cpu();
	for (host = sim->hosts; host; host = next_host(host)) {
		bool lower = host == sim->hosts;

		host->sim = sim;
		host->other = &sim->hosts[lower];
		host->id = rds_test_peer_id(lower, RDS_TRANS_IB);
		rds_sim_plug_in(host);
		err = err ?: rds_sim_open_socket(host);
	}
	return err;
}

void rds_sim_exit(struct kunit *test)
{
	struct rds_sim *sim = test->priv;
	struct rds_sim_host *host;

	if (!sim)
		return;
	for (host = sim->hosts; host; host = next_host(host)) {
		if (host->peer)
			crash_host(host);
		if (host->sock)
			sock_release(host->sock);
	}
}
