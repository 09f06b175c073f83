// SPDX-License-Identifier: GPL-2.0
/* Generated schedules for the simulator of sim.h. There are two kinds:
 *
 * - A short conversation is run again and again, with each fault at each of its steps.
 * - A long schedule mixes moves, faults and sends at random. A failure names its seed, and
 *   "make simulate SEED=n SEEDS=1" repeats it.
 *
 * Each schedule ends by healing the network, and promise.c does the checking.
 */
#include <linux/module.h>
#include <linux/prandom.h>

#include "test/sim.h"

/* The length of a random schedule. With several routes, a schedule is twice as long. */
#define RANDOM_STEPS	200

static unsigned int sim_seeds = 4;
module_param(sim_seeds, uint, 0644);
MODULE_PARM_DESC(sim_seeds, "Random schedules for each KUnit case of rds-delivery");

static unsigned int sim_first_seed = 1;
module_param(sim_first_seed, uint, 0644);
MODULE_PARM_DESC(sim_first_seed, "The seed of the first of those schedules");

/* The conversation with operations is the longer one, so it gets only this many of the faults. */
#define NR_BREAKS	4

static const struct fault {
	const char *name;
	rds_sim_move inject;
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

/* The lower host has just restarted, and the higher one still has the state of its previous
 * incarnation. One fault is then enough to test a fault after a restart. The higher host also has a
 * congested port, until the network heals.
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
	channel->delivered = RDS_SIM_FIRST_SEQ + RDS_SIM_MESSAGES;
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

/* Runs the conversation once, and injects @fault at the first of @steps where that is possible.
 * Clears the steps that it has tried, so that the next run goes on from there.
 */
static void run_with_fault(conversation begin, struct rds_sim_host *victim,
			   const struct fault *fault, unsigned long *steps)
{
	struct rds_sim *sim = victim->sim;
	unsigned int cursor = 0;

	begin(sim);
	do {
		if (!__test_and_clear_bit(sim->step, steps))
			continue;
		snprintf(sim->schedule, sizeof(sim->schedule), "%s at host %td in step %u",
			 fault->name, victim - sim->hosts, sim->step);
		if (rds_sim_make(victim, 0, fault->inject))
			break;
	} while (!bitmap_empty(steps, RDS_SIM_TRACKED_STEPS) &&
		 sim->step < RDS_SIM_TRACKED_STEPS - 1 && !sim->failed &&
		 rds_sim_step_fairly(sim, &cursor));
	rds_sim_end(sim);
}

/* Finds the @steps at which a fault is worth injecting, by a run without one. A host cannot tell
 * when a fault came between two of its own moves. So it is enough to inject just before each of
 * them, and at the end.
 */
static void find_fault_steps(conversation begin, struct rds_sim_host *victim, unsigned long *steps)
{
	struct rds_sim *sim = victim->sim;
	unsigned int cursor = 0;

	strscpy(sim->schedule, "no fault");
	begin(sim);
	while (rds_sim_step_fairly(sim, &cursor) &&
	       rds_sim_check(sim, sim->step < RDS_SIM_TRACKED_STEPS, "the hosts take too long"))
		;
	bitmap_copy(steps, victim->moved_at, RDS_SIM_TRACKED_STEPS);
	if (!sim->failed)
		__set_bit(sim->step, steps);
	rds_sim_end(sim);
}

static void inject_at_each_step(struct rds_sim *sim, conversation begin, unsigned int nr_faults)
{
	DECLARE_BITMAP(steps, RDS_SIM_TRACKED_STEPS);
	DECLARE_BITMAP(left, RDS_SIM_TRACKED_STEPS);
	struct rds_sim_host *victim;
	const struct fault *fault;

	for (victim = sim->hosts; victim; victim = rds_sim_next_host(victim)) {
		if (!sim->failed)
			find_fault_steps(begin, victim, steps);
		for (fault = faults; fault < faults + nr_faults && !sim->failed; fault++) {
			bitmap_copy(left, steps, RDS_SIM_TRACKED_STEPS);
			while (!bitmap_empty(left, RDS_SIM_TRACKED_STEPS) && !sim->failed)
				run_with_fault(begin, victim, fault, left);
		}
	}
}

static void each_fault_at_each_step(struct kunit *test)
{
	inject_at_each_step(test->priv, begin_with_messages, ARRAY_SIZE(faults));
}

static void each_break_at_each_step_of_operations(struct kunit *test)
{
	inject_at_each_step(test->priv, begin_with_operations, NR_BREAKS);
}

/* Returns a random number from 0 to @limit - 1. */
static unsigned int random_below(struct rnd_state *random, unsigned int limit)
{
	return prandom_u32_state(random) % limit;
}

/* After a refusal nothing is posted for a while, so most keys are good. */
static void choose_operations(struct rds_sim_send *send, struct rnd_state *random)
{
	unsigned int key = random_below(random, 16);

	send->transfer = random_below(random, 3);
	send->atomic = !random_below(random, 5);
	send->receipt = !random_below(random, 8);
	if (!rds_sim_has_operation(send))
		return;
	send->key = key <= RDS_SIM_BAD_KEY ? key : RDS_SIM_GOOD_KEY;
	send->silent = !random_below(random, 4);
	send->unreported = send->transfer == RDS_SIM_READ && !random_below(random, 3);
}

static void send_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	struct rds_sim_send send = {};

	send.from = random_below(random, RDS_SIM_SOCKETS);
	send.to = random_below(random, RDS_SIM_SOCKETS);
	if (host->sim->features & RDS_SIM_OPERATIONS)
		choose_operations(&send, random);
	rds_sim_submit(host, &send);
}

/* Makes a step of an application, which is usually a send. */
static void act_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	unsigned int socket = random_below(random, RDS_SIM_SOCKETS);
	unsigned int choice = random_below(random, 32);

	if (choice == 0)
		rds_sim_cancel_socket(host, socket);
	else if (choice < 4)
		rds_sim_flip_congestion(host);
	else if (choice < 8 && (host->sim->features & RDS_SIM_FLOW_CONTROL))
		rds_sim_set_full(host, socket, !host->sockets[socket].full);
	else
		send_at_random(host, random);
	rds_sim_count_step(host);
}

/* The first ports and the primary route fail most often, since the traffic prefers them. */
static void change_routes_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	unsigned int which = random_below(random, 2) ? 0 : random_below(random, RDS_SIM_ROUTES);
	unsigned int choice = random_below(random, 3);

	if (choice == 0)
		rds_sim_set_ports_down(host, host->ports_down ^ BIT(which % RDS_TEST_PORTS));
	else if (choice == 1)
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

/* Sometimes tries a fault, and then returns true. Faults are rarer while a link is being made, or
 * few links would come up. They are also rarer with several channels, which take longer to start.
 */
static bool inject_at_random(struct rds_sim_host *host, struct rnd_state *random)
{
	struct rds_sim *sim = host->sim;
	unsigned int rarity = rds_channel_is_up(&host->peer->first) ? 10 : 30;
	unsigned int channel = random_below(random, 2) ? 0 : random_below(random, sim->nr_channels);

	if (random_below(random, sim->nr_channels > 1 ? 2 * rarity : rarity))
		return false;
	rds_sim_make(host, channel, faults[random_below(random, ARRAY_SIZE(faults))].inject);
	return true;
}

static void step_at_random(struct rds_sim *sim, struct rnd_state *random)
{
	struct rds_sim_host *host = &sim->hosts[random_below(random, 2)];

	if (!random_below(random, 16))
		rds_sim_make(host, 0, rds_sim_expire_refusal);
	if ((sim->features & RDS_SIM_SPREADING) && !random_below(random, 4))
		rds_sim_make(host, random_below(random, 2), rds_sim_crowd);
	if ((sim->features & RDS_SIM_FAILOVER) && !random_below(random, 32))
		change_routes_at_random(host, random);

	if (inject_at_random(host, random))
		return;
	/* The network gets seven steps in eight, unless it has nothing to do. */
	if (!random_below(random, 8) || !move_at_random(sim, random))
		act_at_random(host, random);
}

static void run_seed(struct rds_sim *sim, unsigned int seed)
{
	u64 kind = sim->features << 2 | sim->protocol;
	struct rnd_state random;
	unsigned int i, steps;

	snprintf(sim->schedule, sizeof(sim->schedule), "seed %u", seed);
	/* Scramble the seed, so that neighbouring seeds and different cases do not start alike. */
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
