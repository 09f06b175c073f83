// SPDX-License-Identifier: GPL-2.0
/* Schedules for the simulator of sim.h: short conversations with each fault at each of their
 * steps, and long ones at random. Each ends with the network healed, and promise.c is the judge.
 */
#include <linux/module.h>
#include <linux/prandom.h>

#include "test/sim.h"

/* For a network with one route. With more, there are twice as many. */
#define RANDOM_STEPS	200

static unsigned int sim_seeds = 4;
module_param(sim_seeds, uint, 0644);
MODULE_PARM_DESC(sim_seeds, "Random schedules for each KUnit case of rds-delivery");

static unsigned int sim_first_seed = 1;
module_param(sim_first_seed, uint, 0644);
MODULE_PARM_DESC(sim_first_seed, "The seed of the first of those schedules");

/* The first so many are tried on the conversation of operations, which is the longer one. */
#define NR_BREAKS	4

static const struct fault {
	const char *name;
	rds_sim_move strike;
} faults[] = {
	{ "break", rds_sim_break },
	{ "silent break", rds_sim_break_silently },
	{ "lost frame", rds_sim_lose_frame },
	{ "restart", rds_sim_restart },
	{ "break of both ends", rds_sim_break_both },
	{ "stall", rds_sim_stall },
	{ "time-out", rds_sim_time_out },
	{ "crossing request", rds_sim_request },
	{ "stray request", rds_sim_stray_request },
	{ "restart that is noticed at once", rds_sim_restart_noticed },
	{ "idle link", rds_sim_idle },
	{ "forgotten peer", rds_sim_forget },
};

typedef void (*conversation)(struct rds_sim *sim);

/* The lower host has just restarted, so that one fault is enough to meet what the higher one
 * remembers of its last life. The higher one has a congested port, until the network heals.
 */
static void begin_with_messages(struct rds_sim *sim)
{
	struct rds_sim_host *lower = &sim->hosts[0], *higher = &sim->hosts[1];
	struct rds_channel *channel;

	rds_sim_begin(sim);
	higher->peer->remote_incarnation = lower->peer->incarnation == 1 ? 2 : 1;
	channel = &higher->peer->first;
	channel->remote_incarnation = higher->peer->remote_incarnation;
	channel->epoch = 1;
	channel->delivered = RDS_SIM_FIRST_NUMBER + RDS_SIM_MESSAGES;
	channel->expected = channel->delivered + 1;

	rds_sim_flip_congestion(higher);
	rds_sim_send(lower);
	rds_sim_send(lower);
	rds_sim_send(higher);
}

/* The transfers are posted. The READ must find the WRITE's bytes, and not what the atomic adds. */
static void begin_with_operations(struct rds_sim *sim)
{
	static const struct rds_sim_send sends[] = {
		{ .transfer = RDS_SIM_WRITE, .silent = true },
		{ .transfer = RDS_SIM_READ },
		{ .atomic = true, .silent = true },
	};
	unsigned int i;

	rds_sim_begin(sim);
	for (i = 0; i < ARRAY_SIZE(sends); i++)
		rds_sim_submit(&sim->hosts[0], &sends[i]);
}

/* Strikes at the first of @steps where that is possible, and leaves those that come after it. */
static void converse(conversation begin, struct rds_sim_host *victim, const struct fault *fault,
		     unsigned long *steps)
{
	struct rds_sim *sim = victim->sim;
	unsigned int turn = 0;

	begin(sim);
	do {
		if (!__test_and_clear_bit(sim->step, steps))
			continue;
		snprintf(sim->schedule, sizeof(sim->schedule), "%s at host %td in step %u",
			 fault->name, victim - sim->hosts, sim->step);
		if (rds_sim_make(victim, 0, fault->strike))
			break;
	} while (!bitmap_empty(steps, RDS_SIM_NOTED_STEPS) && sim->step < RDS_SIM_NOTED_STEPS - 1 &&
		 !sim->failed && rds_sim_step_fairly(sim, &turn));
	rds_sim_end(sim);
}

/* A host cannot tell when, between two of its moves, a fault came. So it is enough to strike
 * just before each, and at the end. This finds those steps.
 */
static void rehearse(conversation begin, struct rds_sim_host *victim, unsigned long *steps)
{
	struct rds_sim *sim = victim->sim;
	unsigned int turn = 0;

	strscpy(sim->schedule, "no fault");
	begin(sim);
	while (rds_sim_step_fairly(sim, &turn) &&
	       rds_sim_check(sim, sim->step < RDS_SIM_NOTED_STEPS, "the hosts take too long"))
		;
	bitmap_copy(steps, victim->moved_at, RDS_SIM_NOTED_STEPS);
	if (!sim->failed)
		__set_bit(sim->step, steps);
	rds_sim_end(sim);
}

static void strike_at_each_step(struct rds_sim *sim, conversation begin, unsigned int nr_faults)
{
	DECLARE_BITMAP(steps, RDS_SIM_NOTED_STEPS);
	DECLARE_BITMAP(left, RDS_SIM_NOTED_STEPS);
	struct rds_sim_host *victim;
	const struct fault *fault;

	for (victim = sim->hosts; victim; victim = rds_sim_next_host(victim)) {
		if (!sim->failed)
			rehearse(begin, victim, steps);
		for (fault = faults; fault < faults + nr_faults && !sim->failed; fault++) {
			bitmap_copy(left, steps, RDS_SIM_NOTED_STEPS);
			while (!bitmap_empty(left, RDS_SIM_NOTED_STEPS) && !sim->failed)
				converse(begin, victim, fault, left);
		}
	}
}

static void each_fault_at_each_step(struct kunit *test)
{
	strike_at_each_step(test->priv, begin_with_messages, ARRAY_SIZE(faults));
}

static void each_break_at_each_step_of_operations(struct kunit *test)
{
	strike_at_each_step(test->priv, begin_with_operations, NR_BREAKS);
}

/* Returns a number below @limit. */
static unsigned int roll(struct rnd_state *random, unsigned int limit)
{
	return prandom_u32_state(random) % limit;
}

/* After a refusal nothing is posted for a while, so most keys are good. */
static void choose_operations(struct rds_sim_send *send, struct rnd_state *random)
{
	unsigned int key = roll(random, 16);

	send->transfer = roll(random, 3);
	send->atomic = !roll(random, 5);
	send->receipt = !roll(random, 8);
	if (!rds_sim_has_operation(send))
		return;
	send->key = key <= RDS_SIM_BAD_KEY ? key : RDS_SIM_GOOD_KEY;
	send->silent = !roll(random, 4);
	send->unreported = send->transfer == RDS_SIM_READ && !roll(random, 3);
}

static void send_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	struct rds_sim_send send = {};

	send.from = roll(random, RDS_SIM_SOCKETS);
	send.to = roll(random, RDS_SIM_SOCKETS);
	if (host->sim->features & RDS_SIM_OPERATIONS)
		choose_operations(&send, random);
	rds_sim_submit(host, &send);
}

/* What an application does. */
static void act_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	unsigned int socket = roll(random, RDS_SIM_SOCKETS), dice = roll(random, 32);

	if (dice == 0)
		rds_sim_cancel_socket(host, socket);
	else if (dice < 4)
		rds_sim_flip_congestion(host);
	else if (dice < 8 && (host->sim->features & RDS_SIM_FLOW_CONTROL))
		rds_sim_set_full(host, socket, !host->sockets[socket].full);
	else
		send_at_random(host, random);
	rds_sim_count_step(host);
}

/* The first ports and the primary route are struck most, since the traffic prefers them. */
static void change_routes_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	unsigned int which = roll(random, 2) ? 0 : roll(random, RDS_SIM_ROUTES);
	unsigned int dice = roll(random, 3);

	if (dice == 0)
		rds_sim_set_ports_down(host, host->ports_down ^ BIT(which % RDS_TEST_PORTS));
	else if (dice == 1)
		host->sim->silent_routes ^= BIT(which);
	else
		rds_sim_repair_routes(host->sim);
	rds_sim_count_step(host);
}

static bool move_at_random(struct rds_sim *sim, struct rnd_state *random)
{
	unsigned int tries;

	for (tries = 0; tries < 32 * sim->nr_channels; tries++)
		if (rds_sim_try(sim, prandom_u32_state(random), true))
			return true;
	return rds_sim_pass_time(sim);
}

/* Faults are rarer while a link is being made, or few would come up. So they are if there are
 * several channels, which take longer to get going.
 */
static bool strike_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	struct rds_sim *sim = host->sim;
	unsigned int calm = rds_channel_is_up(&host->peer->first) ? 10 : 30;
	unsigned int channel = roll(random, 2) ? 0 : roll(random, sim->nr_channels);

	if (roll(random, sim->nr_channels > 1 ? 2 * calm : calm))
		return false;
	rds_sim_make(host, channel, faults[roll(random, ARRAY_SIZE(faults))].strike);
	return true;
}

static void step_at_random(struct rds_sim *sim, struct rnd_state *random)
{
	struct rds_sim_host *host = &sim->hosts[roll(random, 2)];

	if (!roll(random, 16))
		rds_sim_make(host, 0, rds_sim_outlast_refusal);
	if ((sim->features & RDS_SIM_SPREADING) && !roll(random, 4))
		rds_sim_make(host, roll(random, 2), rds_sim_crowd);
	if ((sim->features & RDS_SIM_FAILOVER) && !roll(random, 32))
		change_routes_at_random(host, random);

	if (!strike_at_random(host, random) && (!roll(random, 8) || !move_at_random(sim, random)))
		act_at_random(host, random);
}

static void run_seed(struct rds_sim *sim, unsigned int seed)
{
	u64 kind = sim->features << 2 | sim->protocol;
	struct rnd_state random;
	unsigned int i, steps;

	snprintf(sim->schedule, sizeof(sim->schedule), "seed %u", seed);
	/* Close seeds would start alike, and each case is to have its own schedules. */
	prandom_seed_state(&random, (kind << 32 | seed) * GOLDEN_RATIO_64);
	rds_sim_begin(sim);
	steps = sim->nr_channels > 1 ? 2 * RANDOM_STEPS : RANDOM_STEPS;
	for (i = 0; i < steps && !sim->failed; i++)
		step_at_random(sim, &random);

	/* A fault may have left damage that only the next messages meet. */
	rds_sim_heal(sim);
	rds_sim_make(&sim->hosts[0], 0, rds_sim_send);
	rds_sim_make(&sim->hosts[1], 0, rds_sim_send);
	rds_sim_end(sim);
}

static void run_seeds(struct rds_sim *sim, enum rds_sim_protocol protocol, unsigned int features)
{
	unsigned int i;

	sim->protocol = protocol;
	sim->features = features;
	for (i = 0; i < READ_ONCE(sim_seeds) && !sim->failed; i++)
		run_seed(sim, READ_ONCE(sim_first_seed) + i);
}

static void random_faults_on_extended_links(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EXTENDED, RDS_SIM_FLOW_CONTROL);
}

static void random_faults_on_base_links(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_BASE, 0);
}

static void random_faults_as_the_protocol_changes(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_ALTERNATING, 0);
}

static void random_faults_with_early_greetings(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EARLY_GREETING, RDS_SIM_OPERATIONS);
}

static void random_faults_with_operations(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EXTENDED, RDS_SIM_OPERATIONS);
}

static void random_faults_on_several_routes(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EXTENDED, RDS_SIM_OPERATIONS | RDS_SIM_FAILOVER);
}

static void random_faults_on_two_channels(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EXTENDED, RDS_SIM_OPERATIONS | RDS_SIM_FLOW_CONTROL |
		  RDS_SIM_FAILOVER | RDS_SIM_SPREADING);
}

static struct kunit_case rds_delivery_cases[] = {
	KUNIT_CASE_SLOW(each_fault_at_each_step),
	KUNIT_CASE_SLOW(each_break_at_each_step_of_operations),
	KUNIT_CASE(random_faults_on_extended_links),
	KUNIT_CASE(random_faults_on_base_links),
	KUNIT_CASE(random_faults_as_the_protocol_changes),
	KUNIT_CASE(random_faults_with_early_greetings),
	KUNIT_CASE(random_faults_with_operations),
	KUNIT_CASE(random_faults_on_several_routes),
	KUNIT_CASE(random_faults_on_two_channels),
	{}
};

static struct kunit_suite rds_delivery_suite = {
	.name = "rds-delivery",
	.init = rds_sim_init,
	.exit = rds_sim_exit,
	.test_cases = rds_delivery_cases,
};

kunit_test_suite(rds_delivery_suite);
