// SPDX-License-Identifier: GPL-2.0
/* Starts and restarts the simulator's hosts, makes moves, and heals the network at the end of a
 * schedule. sim.h explains the simulator.
 */
#include "test/sim.h"

/* Hosts that are still busy after this many steps on a working network are in a livelock. */
#define HEALING_STEPS	4000
/* A peer may test routes for as long as a link seems to be up. So that this ends, healing closes
 * idle links at this interval.
 */
#define IDLE_STEPS	500

static void hold_channels(struct rds_sim_host *host)
{
	static const unsigned int indexes[] = { 0, 1, RDS_MAX_CHANNELS, RDS_MAX_CHANNELS + 1 };
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(host->sim->test, host->peer);
	for (i = 0; i < host->sim->nr_channels; i++) {
		host->channels[i].core = rds_test_channel(host->peer, indexes[i]);
		KUNIT_ASSERT_NOT_NULL(host->sim->test, host->channels[i].core);
	}
}

static void start_host(struct rds_sim_host *host)
{
	struct rds_channel *channel;

	host->boot++;
	host->peer = rds_test_peer(&host->id, &host->transport);
	hold_channels(host);
	rds_for_each_channel(channel, host->peer)
		channel->next_seq = RDS_SIM_FIRST_SEQ;
}

/* Stops the peer without telling the other host. The sockets stay open, so that the checks see
 * their messages complete.
 */
static void crash_host(struct rds_sim_host *host)
{
	unsigned int i;

	rds_sim_unplug(host);
	rds_sim_cancel(host);
	rds_test_stop_peer(host->peer);
	for (i = 0; i < RDS_SIM_SOCKETS; i++)
		if (host->sockets[i].sock)
			rds_sndbuf_trim(rds_sim_sock(host, i));
	host->peer = NULL;
}

/* The base protocol promises nothing across a restart, so there would be nothing to check. */
bool rds_sim_restart(struct rds_sim_host *host)
{
	if (host->sim->protocol == RDS_SIM_BASE || host->sim->protocol == RDS_SIM_ALTERNATING)
		return false;
	crash_host(host);
	start_host(host);
	return true;
}

static bool has_link(struct rds_sim_host *host)
{
	return rds_test_link(rds_sim_channel(host)->core);
}

/* @host restarts, and the other host's link fails at once. */
bool rds_sim_restart_noticed(struct rds_sim_host *host)
{
	if (!has_link(host->other) || !rds_sim_restart(host))
		return false;
	rds_sim_break(host->other);
	return true;
}

/* Both ends of the link fail, and neither sends a hangup. */
bool rds_sim_break_both(struct rds_sim_host *host)
{
	if (!has_link(host->other) || !rds_sim_break_silently(host))
		return false;
	rds_sim_break_silently(host->other);
	return true;
}

/* Frees an idle peer, as an eviction would, and creates it again. This is not a restart, so the
 * only thing that may be lost is the peer's saved replies.
 */
bool rds_sim_forget(struct rds_sim_host *host)
{
	struct rds_channel *channel, *first = &host->peer->first;
	bool had_replies = false;

	if (first->state != RDS_CHANNEL_IDLE || first->events)
		return false;
	rds_for_each_channel(channel, host->peer)
		had_replies |= !!channel->replies_weight;
	rds_channel_post(first, RDS_EVENT_EVICT);
	rds_peer_put(host->peer);
	rds_test_run_owner(first, false);

	host->peer = rds_peer_find(rds_net(&init_net), &host->id);
	if (host->peer)
		return true;
	if (had_replies)
		rds_sim_note_replies_forgotten(host->other);
	host->peer = rds_test_peer(&host->id, &host->transport);
	hold_channels(host);
	return true;
}

/* Delays the frames that are on their way to @host, until rds_sim_pass_time(). */
bool rds_sim_stall(struct rds_sim_host *host)
{
	struct rds_sim_channel *channel = rds_sim_channel(host);

	if (channel->stalled || kfifo_is_empty(&channel->wire))
		return false;
	channel->stalled = true;
	return true;
}

/* Tells the owner that several flows have kept its channel busy, so that it spreads them. */
bool rds_sim_crowd(struct rds_sim_host *host)
{
	struct rds_channel *channel = rds_sim_channel(host)->core;

	if (channel->nr_flows < 2)
		return false;
	rds_channel_post(channel, RDS_EVENT_CROWDED);
	return true;
}

/* Ends a step of @host. Its applications read their sockets, which runs the checks. */
void rds_sim_count_step(struct rds_sim_host *host)
{
	rds_sim_read(host);
	if (host->sim->step < RDS_SIM_TRACKED_STEPS)
		__set_bit(host->sim->step, host->moved_at);
	host->sim->step++;
}

/* Makes @move on @channel as the next step. Returns false if the move is not possible. */
bool rds_sim_make(struct rds_sim_host *host, unsigned int channel, rds_sim_move move)
{
	host->sim->channel = channel;
	if (!move(host))
		return false;
	rds_sim_count_step(host);
	return true;
}

/* Lets time pass when no other move is possible: one host sends its request or times out, and then
 * all stalls end. Returns false if nothing was waiting.
 *
 * Requests wait until this point so that two base peers do not cross for ever. On a real network,
 * their random backoff prevents that.
 */
bool rds_sim_pass_time(struct rds_sim *sim)
{
	struct rds_sim_host *host;
	bool moved = false;
	unsigned int i;

	for (i = 0; i < sim->nr_channels && !moved; i++) {
		for (host = sim->hosts; host && !moved; host = rds_sim_next_host(host)) {
			moved = rds_sim_make(host, i, rds_sim_request);
			if (!moved)
				moved = rds_sim_make(host, i, rds_sim_time_out);
		}
	}
	for (i = 0; i < sim->nr_channels; i++) {
		for (host = sim->hosts; host; host = rds_sim_next_host(host)) {
			moved |= host->channels[i].stalled;
			host->channels[i].stalled = false;
		}
	}
	return moved;
}

/* The moves of a working network. A fair schedule leaves the last one to rds_sim_pass_time(). */
static const rds_sim_move routine[] = {
	rds_sim_run_owner, rds_sim_transmit, rds_sim_receive, rds_sim_complete, rds_sim_request,
};

/* Decodes @choice into a host, a routine move and a channel, and tries that move. */
bool rds_sim_try(struct rds_sim *sim, unsigned int choice, bool may_request)
{
	unsigned int nr_moves = ARRAY_SIZE(routine) - !may_request;

	return rds_sim_make(&sim->hosts[choice % 2], choice / 2 / nr_moves % sim->nr_channels,
			    routine[choice / 2 % nr_moves]);
}

/* Makes one step on a working network. The moves are tried round robin, from *@cursor. Returns
 * false if the hosts have nothing left to do.
 */
bool rds_sim_step_fairly(struct rds_sim *sim, unsigned int *cursor)
{
	unsigned int tries;

	for (tries = 0; tries < 2 * (ARRAY_SIZE(routine) - 1) * sim->nr_channels; tries++)
		if (rds_sim_try(sim, (*cursor)++, false))
			return true;
	return rds_sim_pass_time(sim);
}

static bool open_ports_are_served(struct rds_sim *sim)
{
	return !rds_sim_waits_for_open_port(&sim->hosts[0]) &&
	       !rds_sim_waits_for_open_port(&sim->hosts[1]);
}

/* Runs until all messages are complete except those for full ports. It repairs nothing. */
void rds_sim_serve_open_ports(struct rds_sim *sim)
{
	unsigned int cursor = 0, limit = sim->step + HEALING_STEPS;

	while (!sim->failed && !open_ports_are_served(sim))
		rds_sim_check(sim, rds_sim_step_fairly(sim, &cursor) && sim->step < limit,
			      "a message for a port that is not full hangs");
}

static void close_idle_links(struct rds_sim *sim)
{
	struct rds_sim_host *host;
	unsigned int i;

	for (i = 0; i < sim->nr_channels; i++)
		for (host = sim->hosts; host; host = rds_sim_next_host(host))
			rds_sim_make(host, i, rds_sim_idle);
}

static void run_to_quiescence(struct rds_sim *sim)
{
	unsigned int cursor = 0, steps;

	for (steps = 1; !sim->failed && rds_sim_step_fairly(sim, &cursor); steps++) {
		rds_sim_check(sim, steps < HEALING_STEPS, "the hosts never come to rest");
		if (sim->nr_channels > 1 && !(steps % IDLE_STEPS))
			close_idle_links(sim);
	}
}

/* Ends every fault, runs until no move is left, and checks that all messages are complete. */
void rds_sim_heal(struct rds_sim *sim)
{
	struct rds_sim_host *host;
	unsigned int i;

	rds_sim_repair_routes(sim);
	if (sim->features & RDS_SIM_FLOW_CONTROL)
		rds_sim_serve_open_ports(sim);
	for (host = sim->hosts; host; host = rds_sim_next_host(host)) {
		if (host->congested)
			rds_sim_make(host, 0, rds_sim_flip_congestion);
		for (i = 0; i < RDS_SIM_SOCKETS; i++)
			rds_sim_set_full(host, i, false);
	}
	run_to_quiescence(sim);
	for (host = sim->hosts; host; host = rds_sim_next_host(host))
		rds_sim_check_finished(host);
}

void rds_sim_begin(struct rds_sim *sim)
{
	bool has_ports = sim->features & (RDS_SIM_FAILOVER | RDS_SIM_SPREADING);
	struct rds_sim_host *host;
	unsigned int i;

	sim->step = 0;
	sim->channel = 0;
	sim->nr_channels = has_ports ? RDS_SIM_CHANNELS : 1;
	sim->nr_connections = 0;
	for (host = sim->hosts; host; host = rds_sim_next_host(host)) {
		host->boot = 0;
		bitmap_zero(host->moved_at, RDS_SIM_TRACKED_STEPS);
		for (i = 0; i < RDS_SIM_CHANNELS; i++)
			kfifo_reset(&host->channels[i].wire);
		rds_sim_clear_log(host);
		rds_sim_set_addresses(host);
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
	for (host = sim->hosts; host; host = rds_sim_next_host(host)) {
		bool lower = host == sim->hosts;

		host->sim = sim;
		host->other = &sim->hosts[lower];
		host->id = rds_test_peer_id(lower, RDS_TRANS_IB);
		rds_sim_plug_in(host);
		/* Both hosts are set up even after an error, since rds_sim_exit() visits both. */
		if (!err)
			err = rds_sim_open_sockets(host);
	}
	return err;
}

void rds_sim_exit(struct kunit *test)
{
	struct rds_sim *sim = test->priv;
	struct rds_sim_host *host;

	if (!sim)
		return;
	for (host = sim->hosts; host; host = rds_sim_next_host(host)) {
		if (host->peer)
			crash_host(host);
		rds_sim_close_sockets(host);
	}
}
