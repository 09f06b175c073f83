// SPDX-License-Identifier: GPL-2.0
/*
 * Faults of every kind, on either host or both, while checked messages, transfers and atomics
 * flow both ways on both transports. None of those may fail. The sockets are bound to the second
 * cable, and both hosts add the first as a spare network.
 *
 * The two hosts draw the same faults from RDS_SEED. They go through a shuffled deck of them once,
 * and then on until RDS_SECONDS have passed and there have been RDS_FAULTS.
 */
#include <signal.h>
#include <stdlib.h>

#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"
#include "lib/routes.h"
#include "lib/starve.h"
#include "lib/workload.h"

#define FIXED_SEED 20261226
#define ABSENT_HOST "198.51.100.200"

/* The first two share a peer, but only the first may fail over to TCP. */
static const int transports[] = { RDS_TRANS_NONE, RDS_TRANS_IB, RDS_TRANS_TCP };

#define LOADS ARRAY_SIZE(transports)

/* What the hosts have open between two reloads. */
struct scene {
	struct sock socks[LOADS];
	struct workload loads[LOADS];
};

static unsigned int roll(unsigned int low, unsigned int high)
{
	return low + random() % (high - low + 1);
}

/* The faults. Each runs in a child, on the peer of @load unless it hits both. */

static void reset_links(const struct load *load)
{
	sleep_ms(roll(0, 200));
	must(reset_link(&load->mover));
}

static void kill_stream(const struct load *load)
{
	run("ss -Ktn state established sport = %d or dport = %d >/dev/null 2>&1",
	    RDS_TCP_PORT, RDS_TCP_PORT);
}

static void lose_packets_for(const struct load *load, unsigned int ms)
{
	if (over_tcp(&load->mover) || roll(0, 1))
		cable_drop_all();
	else
		cable_drop_rdma();
	sleep_ms(ms);
	cable_drop_nothing();
}

static void short_outage(const struct load *load)
{
	lose_packets_for(load, roll(10, 600));
}

static void long_outage(const struct load *load)
{
	lose_packets_for(load, roll(3000, 5500));
}

static void cut_spare_route(const struct load *load)
{
	outage_begin(load->mover.transport);
	sleep_ms(roll(10, 2000));
	outage_end();
}

/* Traffic may have moved to the spare route by the time that is cut too. */
static void cut_both_routes(const struct load *load)
{
	cable_drop_all();
	sleep_ms(roll(0, 2000));
	cut_spare_route(load);
	cable_drop_nothing();
}

static void take_port_down(const struct load *load)
{
	cable_port_down();
	sleep_ms(roll(0, 1500));
	cable_port_up();
}

static void delete_spare_route(const struct load *load)
{
	first_cable_withdraw();
	sleep_ms(roll(0, 300));
	first_cable_offer();
}

static struct sock bystander(const struct load *load)
{
	struct sock sock = sock_open_on(load->mover.transport, addr_at(load->mover.name, 0));

	sock.to = load->mover.to;
	return sock;
}

static void expect_status(const struct sock *sock, int expected)
{
	int status = transfer_status(sock, 0);

	if (status != expected)
		fail("a bystander's transfer has status %d instead of %d", status, expected);
}

static void use_bad_keys(const struct load *load)
{
	struct sock sock = bystander(load);
	unsigned int count = roll(1, 16);
	char *page = pages(PAGE);

	for (unsigned int i = 0; i < count; i++)
		must(reach_start(&sock, roll(0, 1) ? WRITE : READ, load->cookie ^ 1 << 30, 0,
				 page, PAGE));
	for (unsigned int i = 0; i < count; i++)
		expect_status(&sock, RDS_RDMA_REMOTE_ERROR);
}

static void kill_client(const struct load *load)
{
	unsigned int lifetime = roll(10, 100) * slowness();
	pid_t client = child_start();

	if (!client) {
		struct sock sock = bystander(load);
		char *page = pages(PAGE);

		region_get(&sock, pages(PAGE), PAGE, 0);
		must(reach_start(&sock, READ, load->cookie, 0, page, PAGE));
		for (;;) {
			must(reach_start(&sock, READ, load->cookie, 0, page, PAGE));
			expect_status(&sock, RDS_RDMA_SUCCESS);
		}
	}
	sleep_ms(lifetime);
	must(kill(client, SIGKILL));
	if (child_result(client) != 128 + SIGKILL)
		fail("the client failed before it was killed");
}

/* Its answers are never read, and what is still queued at the end is cancelled. */
static void flood_with_pings(const struct load *load)
{
	struct sock sock = bystander(load);

	sock.to = addr_at(sock.to, 0);
	for (unsigned int left = roll(50, 300); left; left--)
		must(send_bytes(&sock, "", 0, 0));
}

static void call_absent_host(const struct load *load)
{
	struct sock sock = bystander(load);

	sock.to = addr_parse(ABSENT_HOST, roll(2, 9));
	say(&sock, "anybody there?");
	sleep_ms(roll(0, 300));
}

static void starve_workers(const struct load *load)
{
	workers_starve(roll(2, 20));
	must(reset_link(&load->mover));
	sleep_ms(roll(200, 1000));
	workers_feed();
}

static void replace_device(const struct load *load)
{
	cable_device_remove();
	sleep_ms(roll(0, 300));
	cable_device_add();
}

static void replace_spare_device(const struct load *load)
{
	device_remove();
	sleep_ms(roll(0, 300));
	device_return();
}

static const struct fault {
	const char *name;
	void (*strike)(const struct load *load);	/* NULL: the modules are reloaded */
	unsigned int cards;				/* in a long run's deck */
} faults[] = {
	{ "reset", reset_links, 12 },
	{ "killed stream", kill_stream, 2 },
	{ "short outage", short_outage, 5 },
	{ "long outage", long_outage, 1 },
	{ "spare route cut", cut_spare_route, 2 },
	{ "both routes cut", cut_both_routes, 2 },
	{ "port down", take_port_down, 3 },
	{ "spare route deleted", delete_spare_route, 2 },
	{ "bad keys", use_bad_keys, 8 },
	{ "killed client", kill_client, 8 },
	{ "ping flood", flood_with_pings, 2 },
	{ "absent host", call_absent_host, 2 },
	{ "failed allocations", starve_workers, 4 },
	{ "device replaced", replace_device, 1 },
	{ "spare device replaced", replace_spare_device, 1 },
	{ "reload", NULL, 1 },
};

static struct {
	unsigned int struck[ARRAY_SIZE(faults)];	/* on either host */
	uint64_t messages;				/* received here */
	uint64_t blocks;				/* written from here and read back */
	uint64_t atomics;				/* sent from here */
} totals;

static void scene_open(struct scene *scene)
{
	inquire_about_keys();
	for (size_t i = 0; i < LOADS; i++) {
		scene->socks[i] = cable_open(transports[i]);
		greet(&scene->socks[i]);
		scene->loads[i] = workload_begin(&scene->socks[i]);
	}
}

static void scene_close(struct scene *scene)
{
	for (size_t i = 0; i < LOADS; i++) {
		struct workload *work = &scene->loads[i];

		workload_end(work);
		totals.messages += work->load.stream.received;
		totals.blocks += work->load.verified;
		totals.atomics += work->adds;
		sock_close(&scene->socks[i]);
	}
}

static void reload(struct scene *scene, bool here)
{
	scene_close(scene);
	if (here) {
		modules_unload();
		modules_load("");
		first_cable_offer();
	}
	meet();
	scene_open(scene);
}

/* The load goes on until the fault is over on both hosts. */
static void weather(struct scene *scene, const struct fault *fault, bool here)
{
	const struct load *target = &scene->loads[roll(0, LOADS - 1)].load;
	unsigned int seed = random();
	pid_t child = here ? child_start() : -1;
	bool calm = !here;

	if (!child) {
		srandom(seed + this_side());
		fault->strike(target);
		_exit(0);
	}
	do {
		for (size_t i = 0; i < LOADS; i++)
			workload_launch(&scene->loads[i]);
		for (size_t i = 0; i < LOADS; i++)
			workload_land(&scene->loads[i]);
		calm = calm || child_has_finished(child);
	} while (!(swap(calm) && calm));
}

static void play(struct scene *scene, const struct fault *fault)
{
	unsigned int victims = roll(1 << A, 1 << A | 1 << B);
	bool here = victims & 1 << this_side();

	if (fault->strike == starve_workers && !faults_are_possible())
		return;
	if (fault->strike)
		weather(scene, fault, here);
	else
		reload(scene, here);
	totals.struck[fault - faults] += __builtin_popcount(victims);
}

/* A short run has one card of each kind. */
static size_t shuffle(const struct fault **deck, bool full)
{
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		for (unsigned int card = 0; card < (full ? faults[i].cards : 1); card++) {
			size_t place = roll(0, size);

			deck[size++] = deck[place];
			deck[place] = &faults[i];
		}
	}
	return size;
}

static unsigned int faults_so_far(void)
{
	unsigned int sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sum += totals.struck[i];
	return sum;
}

static void play_until(struct scene *scene, uint64_t end, unsigned int least_faults)
{
	const struct fault *deck[64] = {};
	bool over;

	do {
		size_t size = shuffle(deck, faults_so_far());

		for (size_t i = 0; i < size; i++) {
			ksft_print_msg("fault %u: %s\n", faults_so_far() + 1, deck[i]->name);
			play(scene, deck[i]);
		}
		over = now_ms() >= end && faults_so_far() >= least_faults;
	} while (!(swap(over) || over));
}

static void print_totals(unsigned int seed, uint64_t ms)
{
	uint64_t messages = totals.messages + swap(totals.messages);
	uint64_t blocks = totals.blocks + swap(totals.blocks);
	uint64_t atomics = totals.atomics + swap(totals.atomics);

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		ksft_print_msg("%6u %s\n", totals.struck[i], faults[i].name);
	ksft_print_msg("seed %u: %u faults in %lu s; %lu messages, %lu blocks and %lu atomics checked\n",
		       seed, faults_so_far(), ms / 1000, messages, blocks, atomics);
}

FIXTURE(chaos) {};
FIXTURE_SETUP(chaos) { pair_begin(_metadata); }
FIXTURE_TEARDOWN(chaos) { pair_end(_metadata); }

TEST_F_TIMEOUT(chaos, nothing_is_lost_repeated_or_left_behind,
	       2 * asked_for("RDS_SECONDS", 0) + 20 * asked_for("RDS_FAULTS", 0) +
	       3 * TEST_TIMEOUT_DEFAULT)
{
	unsigned int seed = asked_for("RDS_SEED", FIXED_SEED);
	uint64_t start = now_ms();
	long pinned = pinned_pages();
	struct scene scene;

	skip_if_any_stock("hangs on some of these faults");
	skip_unless_reloadable(this_side());
	cable_begin(OTHER_SUBNET);
	first_cable_offer();
	if (faults_are_possible())
		workers_prepare();
	ksft_print_msg("seed %u\n", seed);
	srandom(seed);
	scene_open(&scene);
	play_until(&scene, start + 1000ULL * asked_for("RDS_SECONDS", 0),
		   asked_for("RDS_FAULTS", 0));
	scene_close(&scene);
	expect_all_returned(pinned);
	print_totals(seed, now_ms() - start);
}

TEST_HARNESS_MAIN
