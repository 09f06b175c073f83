// SPDX-License-Identifier: GPL-2.0
/* Hand-written schedules for the simulator of sim.h. Each reaches a situation that random schedules
 * reach only by chance, or checks something that promise.c leaves open, such as the route taken.
 */
#include "test/sim.h"

#define PRIMARY_ROUTE	0
#define PARALLEL_ROUTE	(RDS_SIM_ROUTES - 1)
#define NO_ROUTE	(-1)

static void make_moves(struct rds_sim_host *host, const rds_sim_move *moves)
{
	for (; *moves; moves++)
		rds_sim_check(host->sim, rds_sim_make(host, 0, *moves), "%ps is impossible",
			      *moves);
}

#define MAKE_MOVES(host, ...) make_moves(host, (const rds_sim_move[]) { __VA_ARGS__, NULL })
#define SEND(host, ...) rds_sim_submit(host, &(struct rds_sim_send) { __VA_ARGS__ })

/* Begins a schedule, and returns the lower host. */
static struct rds_sim_host *begin(struct kunit *test, enum rds_sim_protocol protocol,
				  unsigned int features)
{
	struct rds_sim *sim = test->priv;

	strscpy(sim->schedule, test->name);
	sim->protocol = protocol;
	sim->features = features;
	rds_sim_begin(sim);
	return sim->hosts;
}

/* Begins a schedule with a link that is up. The lower host has used its message 0 for that. */
static struct rds_sim_host *begin_linked(struct kunit *test, unsigned int features)
{
	struct rds_sim_host *lower = begin(test, RDS_SIM_EXTENDED, features);

	MAKE_MOVES(lower, rds_sim_send);
	rds_sim_heal(lower->sim);
	return lower;
}

/* Makes all the moves that need no time to pass. */
static void run_until_quiet(struct rds_sim *sim)
{
	unsigned int i, idle = 0;

	for (i = 0; idle < 64 && rds_sim_check(sim, i < SZ_64K, "the hosts go on"); i++)
		idle = rds_sim_try(sim, i, false) ? 0 : idle + 1;
}

static int route_of(struct rds_sim_host *host, unsigned int channel)
{
	struct rds_link *link = rds_test_link(host->channels[channel].core);

	return link && link->locked.open ? rds_sim_route_index(host, &link->route) : NO_ROUTE;
}

/* The lower host greets, gets no answer, and frees its peer. The message that the higher host has
 * meanwhile transmitted must still arrive.
 */
static void an_outage_at_first_contact_loses_nothing(struct kunit *test)
{
	struct rds_sim_host *lower = begin(test, RDS_SIM_EARLY_GREETING, 0), *higher = lower->other;
	u64 incarnation = lower->peer->incarnation;

	MAKE_MOVES(lower, rds_sim_send, rds_sim_run_owner, rds_sim_request);
	MAKE_MOVES(higher, rds_sim_send, rds_sim_receive, rds_sim_run_owner, rds_sim_transmit);
	MAKE_MOVES(lower, rds_sim_lose_frame, rds_sim_cancel, rds_sim_time_out, rds_sim_forget);
	KUNIT_EXPECT_EQ(test, lower->peer->incarnation, incarnation);
	rds_sim_end(lower->sim);
	KUNIT_EXPECT_TRUE(test, higher->log[0].delivered);
}

/* The lower host's first request arrives late, after a second link has brought that host a message.
 * The greeting in the old request still says that nothing has arrived.
 */
static void a_late_greeting_repeats_no_message(struct kunit *test)
{
	struct rds_sim_host *lower = begin(test, RDS_SIM_EARLY_GREETING, 0), *higher = lower->other;

	MAKE_MOVES(lower, rds_sim_send, rds_sim_run_owner, rds_sim_request);
	MAKE_MOVES(higher, rds_sim_lose_frame);
	rds_sim_heal(lower->sim);

	MAKE_MOVES(higher, rds_sim_send, rds_sim_transmit, rds_sim_transmit);
	MAKE_MOVES(lower, rds_sim_receive, rds_sim_receive, rds_sim_stray_request);
	KUNIT_EXPECT_TRUE(test, higher->log[0].delivered);
	MAKE_MOVES(higher, rds_sim_receive, rds_sim_run_owner);
	rds_sim_end(lower->sim);
}

/* The higher host transmits a message while the lower one's goodbye is on its way. */
static void a_goodbye_waits_for_a_message_that_crosses_it(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, 0), *higher = lower->other;

	MAKE_MOVES(lower, rds_sim_idle, rds_sim_transmit);
	MAKE_MOVES(higher, rds_sim_send, rds_sim_transmit, rds_sim_receive, rds_sim_run_owner);
	KUNIT_EXPECT_EQ(test, higher->peer->first.state, RDS_CHANNEL_CLOSING);

	rds_sim_heal(lower->sim);
	KUNIT_EXPECT_EQ(test, lower->peer->first.state, RDS_CHANNEL_IDLE);
	KUNIT_EXPECT_EQ(test, higher->peer->first.state, RDS_CHANNEL_IDLE);
	KUNIT_EXPECT_EQ(test, higher->peer->first.history.resent + higher->peer->history.resets, 0);
	rds_sim_end(lower->sim);
}

static void a_write_that_lands_without_its_message_succeeds(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, 0), *higher = lower->other;

	SEND(lower, .transfer = RDS_SIM_WRITE);
	MAKE_MOVES(lower, rds_sim_transmit, rds_sim_transmit);
	MAKE_MOVES(higher, rds_sim_receive, rds_sim_lose_frame);
	KUNIT_EXPECT_EQ(test, higher->memory->windows[0][0].written[0], 2);
	MAKE_MOVES(lower, rds_sim_break, rds_sim_run_owner);
	rds_sim_end(lower->sim);
	KUNIT_EXPECT_EQ(test, lower->log[1].status[RDS_SIM_OF_TRANSFER], RDS_RDMA_SUCCESS);
	KUNIT_EXPECT_TRUE(test, lower->log[1].delivered);
}

static void bad_keys_break_one_link_and_fail_only_their_own_transfers(struct kunit *test)
{
	static const enum rds_sim_key keys[] = {
		RDS_SIM_BAD_KEY, RDS_SIM_GOOD_KEY, RDS_SIM_CPU_KEY, RDS_SIM_BAD_KEY,
	};
	struct rds_sim_host *lower = begin_linked(test, 0);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(keys); i++)
		SEND(lower, .transfer = RDS_SIM_WRITE, .key = keys[i]);
	rds_sim_heal(lower->sim);
	for (i = 0; i < ARRAY_SIZE(keys); i++)
		KUNIT_EXPECT_EQ(test, lower->log[1 + i].status[RDS_SIM_OF_TRANSFER],
				keys[i] == RDS_SIM_BAD_KEY ? RDS_RDMA_REMOTE_ERROR : 0);
	KUNIT_EXPECT_EQ(test, lower->peer->history.resets, 1);
	KUNIT_EXPECT_EQ(test, lower->peer->history.reset_cause, RDS_CAUSE_BAD_KEY);
	rds_sim_end(lower->sim);
}

static void a_full_port_holds_back_only_its_own_messages(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FLOW_CONTROL);

	rds_sim_set_full(lower->other, 0, true);
	run_until_quiet(lower->sim);
	SEND(lower, .from = 0, .to = 0);
	SEND(lower, .from = 0, .to = 1);
	SEND(lower, .from = 1, .to = 0, .transfer = RDS_SIM_WRITE);
	SEND(lower, .from = 1, .to = 1, .transfer = RDS_SIM_READ);
	rds_sim_serve_open_ports(lower->sim);
	MAKE_MOVES(lower, rds_sim_break);
	SEND(lower, .from = 0, .to = 0);
	SEND(lower, .from = 0, .to = 1);
	rds_sim_serve_open_ports(lower->sim);
	KUNIT_EXPECT_EQ(test, lower->peer->first.nr_unsequenced, 3);
	KUNIT_EXPECT_EQ(test, lower->peer->first.backlog, 0);
	rds_sim_end(lower->sim);
}

/* The receiver's acks announce the smallest window, since one of its sockets has no room left. */
static void the_window_closes_as_a_port_fills(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FLOW_CONTROL);
	unsigned int i;

	MAKE_MOVES(lower, rds_sim_send, rds_sim_transmit);
	rds_sim_set_full(lower->other, 0, true);
	run_until_quiet(lower->sim);
	for (i = 0; i < 4; i++)
		SEND(lower, .to = 1);
	while (rds_sim_make(lower, 0, rds_sim_transmit))
		;
	KUNIT_EXPECT_EQ(test, lower->peer->first.nr_unacked, 2);
	rds_sim_end(lower->sim);
}

static void check_move_and_return(struct kunit *test, struct rds_sim_host *lower, int cause)
{
	SEND(lower, .transfer = RDS_SIM_WRITE);
	SEND(lower, .atomic = true);
	rds_sim_serve_open_ports(lower->sim);
	KUNIT_EXPECT_EQ(test, route_of(lower, 0), PARALLEL_ROUTE);
	KUNIT_EXPECT_EQ(test, lower->peer->history.move_cause, cause);

	rds_sim_heal(lower->sim);
	KUNIT_EXPECT_EQ(test, route_of(lower, 0), PRIMARY_ROUTE);
	KUNIT_EXPECT_EQ(test, route_of(lower->other, 0), PRIMARY_ROUTE);
	KUNIT_EXPECT_EQ(test, lower->peer->history.moves, 2);
	rds_sim_end(lower->sim);
}

static void traffic_leaves_a_port_that_is_down_and_returns(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FAILOVER);

	rds_sim_set_ports_down(lower, BIT(0));
	check_move_and_return(test, lower, RDS_CAUSE_PORT_DOWN);
}

static void traffic_leaves_a_silent_route_and_returns(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FAILOVER);

	lower->sim->silent_routes = BIT(PRIMARY_ROUTE);
	check_move_and_return(test, lower, RDS_CAUSE_SILENCE);
}

static void tests_of_a_dead_route_cost_the_traffic_nothing(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FAILOVER);
	struct rds_sim *sim = lower->sim;
	unsigned int i, cursor = 0;

	sim->silent_routes = BIT(PRIMARY_ROUTE);
	MAKE_MOVES(lower, rds_sim_send);
	rds_sim_serve_open_ports(sim);
	for (i = 0; i < 40; i++)
		KUNIT_ASSERT_TRUE(test, rds_sim_step_fairly(sim, &cursor));
	KUNIT_EXPECT_GT(test, lower->channels[2].core->attempts, 1);
	KUNIT_EXPECT_EQ(test, route_of(lower, 0), PARALLEL_ROUTE);
	KUNIT_EXPECT_EQ(test, lower->peer->history.resets, 1);
	rds_sim_end(sim);
}

/* No join is accepted, since its token belongs to the other host's old incarnation. */
static void a_restart_is_found_from_another_route(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_FAILOVER);

	lower->sim->silent_routes = BIT(PRIMARY_ROUTE);
	MAKE_MOVES(lower, rds_sim_send);
	rds_sim_serve_open_ports(lower->sim);
	MAKE_MOVES(lower->other, rds_sim_restart_noticed);
	MAKE_MOVES(lower, rds_sim_run_owner, rds_sim_send);
	rds_sim_heal(lower->sim);
	KUNIT_EXPECT_TRUE(test, lower->log[2].delivered);
	KUNIT_EXPECT_EQ(test, lower->peer->restarts, 1);
	rds_sim_end(lower->sim);
}

static void send_from_each_socket(struct rds_sim_host *host, unsigned int rounds)
{
	unsigned int i;

	for (i = 0; i < rounds * RDS_SIM_SOCKETS; i++)
		SEND(host, .from = i % RDS_SIM_SOCKETS);
}

/* Brings up a link on @channel, while no other channel moves. */
static void connect_alone(struct rds_sim *sim, unsigned int channel)
{
	static const rds_sim_move moves[] = {
		rds_sim_run_owner, rds_sim_request, rds_sim_transmit, rds_sim_receive,
	};
	unsigned int i;

	for (i = 0; i < 16 * ARRAY_SIZE(moves); i++)
		rds_sim_make(&sim->hosts[i % 2], channel, moves[i / 2 % ARRAY_SIZE(moves)]);
}

/* Both flows have all their messages on channel 0 when one of them is told to move. */
static void a_flow_moves_to_a_second_channel_in_order(struct kunit *test)
{
	struct rds_sim_host *lower = begin_linked(test, RDS_SIM_SPREADING);
	struct rds_channel *first = lower->channels[0].core, *second = lower->channels[1].core;

	send_from_each_socket(lower, 4);
	MAKE_MOVES(lower, rds_sim_crowd, rds_sim_run_owner);
	connect_alone(lower->sim, 1);
	KUNIT_EXPECT_EQ(test, route_of(lower, 1), PARALLEL_ROUTE);

	MAKE_MOVES(lower, rds_sim_crowd, rds_sim_run_owner);
	rds_sim_heal(lower->sim);
	KUNIT_EXPECT_EQ(test, first->history.sent.messages, 1 + 4 + 1);
	KUNIT_EXPECT_EQ(test, second->history.sent.messages, 3);
	rds_sim_end(lower->sim);
}

static struct kunit_case rds_scenario_cases[] = {
	KUNIT_CASE(an_outage_at_first_contact_loses_nothing),
	KUNIT_CASE(a_late_greeting_repeats_no_message),
	KUNIT_CASE(a_goodbye_waits_for_a_message_that_crosses_it),
	KUNIT_CASE(a_write_that_lands_without_its_message_succeeds),
	KUNIT_CASE(bad_keys_break_one_link_and_fail_only_their_own_transfers),
	KUNIT_CASE(a_full_port_holds_back_only_its_own_messages),
	KUNIT_CASE(the_window_closes_as_a_port_fills),
	KUNIT_CASE(traffic_leaves_a_port_that_is_down_and_returns),
	KUNIT_CASE(traffic_leaves_a_silent_route_and_returns),
	KUNIT_CASE(tests_of_a_dead_route_cost_the_traffic_nothing),
	KUNIT_CASE(a_restart_is_found_from_another_route),
	KUNIT_CASE(a_flow_moves_to_a_second_channel_in_order),
	{}
};

static struct kunit_suite rds_scenario_suite = {
	.name = "rds-scenario",
	.init = rds_sim_init,
	.exit = rds_sim_exit,
	.test_cases = rds_scenario_cases,
};

kunit_test_suite(rds_scenario_suite);
