// SPDX-License-Identifier: GPL-2.0
/* Schedules for the simulator of sim.h: a short conversation with each fault at each of its
 * steps, and long ones at random. Each ends with the network healed, and promise.c is the judge.
 */
#include <linux/module.h>
#include <linux/prandom.h>

#include "test/sim.h"

#define RANDOM_STEPS	200

static unsigned int sim_seeds = 4;
module_param(sim_seeds, uint, 0644);
MODULE_PARM_DESC(sim_seeds, "Random schedules for each KUnit case of rds-delivery");

static const struct fault {
	const char *name;
	rds_sim_move strike;
} faults[] = {
	{ "break", rds_sim_break },
	{ "silent break", rds_sim_break_silently },
	{ "break of both ends", rds_sim_break_both },
	{ "lost frame", rds_sim_lose_frame },
	{ "stall", rds_sim_stall },
	{ "time-out", rds_sim_time_out },
	{ "crossing request", rds_sim_request },
	{ "stray request", rds_sim_stray_request },
	{ "restart", rds_sim_restart },
	{ "restart that is noticed at once", rds_sim_restart_noticed },
	{ "idle link", rds_sim_idle },
	{ "forgotten peer", rds_sim_forget },
};

/* The lower host has just restarted, so that one fault is enough to meet what the higher one
 * remembers of its last life. The higher one has a congested port, until the network heals.
 */
static void begin_conversation(struct rds_sim *sim)
{
	struct rds_sim_host *lower = &sim->hosts[0], *higher = &sim->hosts[1];

	rds_sim_begin(sim);
	higher->peer->remote_incarnation = lower->peer->incarnation == 1 ? 2 : 1;
	higher->peer->delivered = RDS_SIM_FIRST_NUMBER + RDS_SIM_MESSAGES;
	higher->peer->expected = higher->peer->delivered + 1;

	rds_sim_flip_congestion(higher);
	rds_sim_send(lower);
	rds_sim_send(lower);
	rds_sim_send(higher);
}

/* Strikes at the first of @steps where that is possible. Returns those that come after it. */
static u64 converse(struct rds_sim_host *victim, const struct fault *fault, u64 steps)
{
	struct rds_sim *sim = victim->sim;
	unsigned int turn = 0;

	begin_conversation(sim);
	do {
		u64 now = BIT_ULL(sim->step);

		if (!(steps & now))
			continue;
		steps &= ~now;
		snprintf(sim->schedule, sizeof(sim->schedule), "%s at host %td in step %u",
			 fault->name, victim - sim->hosts, sim->step);
		if (rds_sim_make(victim, fault->strike))
			break;
	} while (steps && !sim->failed && rds_sim_step_fairly(sim, &turn));
	rds_sim_end(sim);
	return steps;
}

/* A host cannot tell when, between two of its moves, a fault came. So it is enough to strike
 * just before each, and at the end. This finds those steps.
 */
static void rehearse(struct rds_sim *sim, u64 *steps)
{
	unsigned int turn = 0;

	strscpy(sim->schedule, "no fault");
	begin_conversation(sim);
	while (rds_sim_step_fairly(sim, &turn) &&
	       rds_sim_check(sim, sim->step < BITS_PER_TYPE(*steps), "the hosts take too long"))
		;
	if (!sim->failed) {
		steps[0] = sim->hosts[0].moved_at | BIT_ULL(sim->step);
		steps[1] = sim->hosts[1].moved_at | BIT_ULL(sim->step);
	}
	rds_sim_end(sim);
}

static void each_fault_at_each_step(struct kunit *test)
{
	struct rds_sim *sim = test->priv;
	const struct fault *fault;
	u64 steps[2] = {}, left;
	unsigned int victim;

	rehearse(sim, steps);
	for (fault = faults; fault < faults + ARRAY_SIZE(faults); fault++)
		for (victim = 0; victim < 2; victim++)
			for (left = steps[victim]; left && !sim->failed;)
				left = converse(&sim->hosts[victim], fault, left);
}

/* What an application does. */
static void act_at_random(struct rds_sim_host *host, u32 dice)
{
	if (dice % 32 == 0)
		rds_sim_make(host, rds_sim_cancel);
	else if (dice % 8 == 0)
		rds_sim_make(host, rds_sim_flip_congestion);
	else
		rds_sim_make(host, rds_sim_send);
}

static bool move_at_random(struct rds_sim *sim, struct rnd_state *random)
{
	static const rds_sim_move moves[] = {
		rds_sim_run_owner, rds_sim_request, rds_sim_transmit, rds_sim_receive,
	};
	unsigned int tries;

	for (tries = 0; tries < 8 * ARRAY_SIZE(moves); tries++) {
		u32 dice = prandom_u32_state(random);

		if (rds_sim_make(&sim->hosts[dice % 2], moves[dice / 2 % ARRAY_SIZE(moves)]))
			return true;
	}
	return rds_sim_pass_time(sim);
}

/* Faults are rarer while a link is being made, or few would come up. */
static void step_at_random(struct rds_sim *sim, struct rnd_state *random)
{
	struct rds_sim_host *host = &sim->hosts[prandom_u32_state(random) % 2];
	unsigned int calm = host->peer->state == RDS_PEER_UP ? 10 : 30;
	u32 dice = prandom_u32_state(random);

	if (prandom_u32_state(random) % calm == 0)
		rds_sim_make(host, faults[dice % ARRAY_SIZE(faults)].strike);
	else if (prandom_u32_state(random) % 8 == 0 || !move_at_random(sim, random))
		act_at_random(host, dice);
}

static void run_seed(struct rds_sim *sim, unsigned int seed)
{
	struct rnd_state random;
	unsigned int i;

	snprintf(sim->schedule, sizeof(sim->schedule), "seed %u", seed);
	/* Close seeds would start alike, and each protocol is to have its own schedules. */
	prandom_seed_state(&random, ((u64)sim->protocol << 32 | seed) * GOLDEN_RATIO_64);
	rds_sim_begin(sim);
	for (i = 0; i < RANDOM_STEPS && !sim->failed; i++)
		step_at_random(sim, &random);

	/* A fault may have left damage that only the next messages meet. */
	rds_sim_heal(sim);
	rds_sim_make(&sim->hosts[0], rds_sim_send);
	rds_sim_make(&sim->hosts[1], rds_sim_send);
	rds_sim_end(sim);
}

static void run_seeds(struct rds_sim *sim, enum rds_sim_protocol protocol)
{
	unsigned int seed;

	sim->protocol = protocol;
	for (seed = 1; seed <= READ_ONCE(sim_seeds) && !sim->failed; seed++)
		run_seed(sim, seed);
}

static void random_faults_on_extended_links(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EXTENDED);
}

static void random_faults_on_base_links(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_BASE);
}

static void random_faults_as_the_protocol_changes(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_ALTERNATING);
}

static void random_faults_with_early_greetings(struct kunit *test)
{
	run_seeds(test->priv, RDS_SIM_EARLY_GREETING);
}

static void make_moves(struct rds_sim_host *host, const rds_sim_move *moves)
{
	for (; *moves; moves++)
		rds_sim_check(host->sim, rds_sim_make(host, *moves), "%ps is impossible", *moves);
}

#define MAKE_MOVES(host, ...) make_moves(host, (const rds_sim_move[]) { __VA_ARGS__, NULL })

/* The lower host greets, hears nothing, and gives up. The higher one has transmitted to it. */
static void an_outage_at_first_contact_loses_nothing(struct kunit *test)
{
	struct rds_sim *sim = test->priv;
	struct rds_sim_host *lower = &sim->hosts[0], *higher = &sim->hosts[1];

	strscpy(sim->schedule, "first contact");
	sim->protocol = RDS_SIM_EARLY_GREETING;
	rds_sim_begin(sim);
	MAKE_MOVES(lower, rds_sim_send, rds_sim_run_owner, rds_sim_request);
	MAKE_MOVES(higher, rds_sim_send, rds_sim_receive, rds_sim_run_owner, rds_sim_transmit,
		   rds_sim_transmit);
	MAKE_MOVES(lower, rds_sim_lose_frame, rds_sim_cancel, rds_sim_time_out, rds_sim_forget);
	rds_sim_end(sim);
	KUNIT_EXPECT_TRUE(test, higher->fates[0].delivered);
}

/* The higher host transmits a message while the lower one's goodbye is on its way. */
static void a_goodbye_waits_for_a_message_that_crosses_it(struct kunit *test)
{
	struct rds_sim *sim = test->priv;
	struct rds_sim_host *lower = &sim->hosts[0], *higher = &sim->hosts[1];

	strscpy(sim->schedule, "goodbye");
	rds_sim_begin(sim);
	MAKE_MOVES(lower, rds_sim_send);
	rds_sim_heal(sim);
	MAKE_MOVES(lower, rds_sim_idle, rds_sim_transmit);
	MAKE_MOVES(higher, rds_sim_send, rds_sim_transmit, rds_sim_receive, rds_sim_run_owner);
	KUNIT_EXPECT_EQ(test, higher->peer->state, RDS_PEER_CLOSING);

	rds_sim_heal(sim);
	KUNIT_EXPECT_EQ(test, lower->peer->state, RDS_PEER_IDLE);
	KUNIT_EXPECT_EQ(test, higher->peer->state, RDS_PEER_IDLE);
	KUNIT_EXPECT_EQ(test, higher->peer->journal.resent + higher->peer->journal.resets, 0);
	rds_sim_end(sim);
}

static struct kunit_case rds_delivery_cases[] = {
	KUNIT_CASE_SLOW(each_fault_at_each_step),
	KUNIT_CASE(random_faults_on_extended_links),
	KUNIT_CASE(random_faults_on_base_links),
	KUNIT_CASE(random_faults_as_the_protocol_changes),
	KUNIT_CASE(random_faults_with_early_greetings),
	KUNIT_CASE(an_outage_at_first_contact_loses_nothing),
	KUNIT_CASE(a_goodbye_waits_for_a_message_that_crosses_it),
	{}
};

static struct kunit_suite rds_delivery_suite = {
	.name = "rds-delivery",
	.init = rds_sim_init,
	.exit = rds_sim_exit,
	.test_cases = rds_delivery_cases,
};

kunit_test_suite(rds_delivery_suite);
