// SPDX-License-Identifier: GPL-2.0
/*
 * Faults of every kind, on either host or both, while checked messages and transfers flow
 * both ways on both transports. The two hosts draw the same faults from RDS_SEED. They go
 * through a shuffled deck of them once, and then on until RDS_SECONDS have passed.
 */
#include <signal.h>
#include <stdlib.h>

#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"
#include "lib/starve.h"

#define FIXED_SEED 20261226
#define ABSENT_HOST "192.0.2.200"

enum { RDMA, TCP, LINKS };

/* What the hosts have open between two reloads. */
struct scene {
	struct sock socks[LINKS];
	struct load loads[LINKS];
};

static unsigned int roll(unsigned int low, unsigned int high)
{
	return low + random() % (high - low + 1);
}

/* The faults. Each runs in a child, on the link of @load unless it hits both. */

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
	outage_begin(load->mover.transport);
	sleep_ms(ms);
	outage_end();
}

static void short_outage(const struct load *load)
{
	lose_packets_for(load, roll(10, 600));
}

static void long_outage(const struct load *load)
{
	lose_packets_for(load, roll(3000, 5500));
}

static struct sock bystander(const struct load *load)
{
	struct sock sock = sock_open_on(load->mover.transport, addr_at(load->mover.name, 0));

	sock.to = load->mover.to;
	return sock;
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
		if (transfer_status(&sock, 0) == RDS_RDMA_SUCCESS)
			fail("a transfer through a bad key succeeded");
}

static void kill_client(const struct load *load)
{
	unsigned int lifetime = roll(10, 100) * slowness();
	pid_t client = child_start();

	if (!client) {
		struct sock sock = bystander(load);
		char *page = pages(PAGE);

		region_get(&sock, pages(PAGE), PAGE, 0);
		for (;;) {
			must(reach_start(&sock, READ, load->cookie, 0, page, PAGE));
			reach(&sock, READ, load->cookie, 0, page, PAGE);
			transfer_status(&sock, 0);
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
	{ "bad keys", use_bad_keys, 8 },
	{ "killed client", kill_client, 8 },
	{ "ping flood", flood_with_pings, 2 },
	{ "absent host", call_absent_host, 2 },
	{ "failed allocations", starve_workers, 4 },
	{ "device replaced", replace_device, 1 },
	{ "reload", NULL, 1 },
};

static struct {
	unsigned int struck[ARRAY_SIZE(faults)];	/* on either host */
	uint64_t messages;				/* received here */
	uint64_t blocks;				/* written from here and read back */
} totals;

static void scene_open(struct scene *scene)
{
	inquire_about_keys();
	for (int i = 0; i < LINKS; i++) {
		scene->socks[i] = pair_link(i == TCP ? RDS_TRANS_TCP : RDS_TRANS_IB, AF_INET);
		scene->loads[i] = load_begin(&scene->socks[i]);
	}
}

static void scene_close(struct scene *scene)
{
	for (int i = 0; i < LINKS; i++) {
		struct load *load = &scene->loads[i];

		load_end(load);
		if (!has_nothing(&scene->socks[i]) || !has_nothing(&load->mover))
			fail("something arrived that was not sent");
		totals.messages += load->stream.received;
		totals.blocks += load->verified;
		load_release(load);
		sock_close(&scene->socks[i]);
	}
}

static void reload(struct scene *scene, bool here)
{
	scene_close(scene);
	if (here) {
		modules_unload();
		modules_load("");
	}
	meet();
	scene_open(scene);
}

/* The load goes on until the fault is over on both hosts. */
static void weather(struct scene *scene, const struct fault *fault, bool here)
{
	const struct load *target = &scene->loads[roll(RDMA, TCP)];
	unsigned int seed = random();
	pid_t child = here ? child_start() : -1;
	bool calm = !here;

	if (!child) {
		srandom(seed + this_side());
		fault->strike(target);
		_exit(0);
	}
	scene->loads[RDMA].keys_may_die = fault->strike == replace_device;
	do {
		for (int i = 0; i < LINKS; i++)
			load_launch(&scene->loads[i]);
		for (int i = 0; i < LINKS; i++)
			load_land(&scene->loads[i]);
		calm = calm || child_has_finished(child);
	} while (!(swap(calm) && calm));
	if (scene->loads[RDMA].keys_may_die)
		load_renew_keys(&scene->loads[RDMA]);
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

static void play_until(struct scene *scene, uint64_t end)
{
	const struct fault *deck[64] = {};
	bool over;

	do {
		size_t size = shuffle(deck, faults_so_far());

		for (size_t i = 0; i < size; i++) {
			ksft_print_msg("fault %u: %s\n", faults_so_far() + 1, deck[i]->name);
			play(scene, deck[i]);
		}
		over = now_ms() >= end;
	} while (!(swap(over) || over));
}

static void print_totals(unsigned int seed, uint64_t ms)
{
	uint64_t messages = totals.messages + swap(totals.messages);
	uint64_t blocks = totals.blocks + swap(totals.blocks);

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		ksft_print_msg("%6u %s\n", totals.struck[i], faults[i].name);
	ksft_print_msg("seed %u: %u faults in %lu s; %lu messages and %lu blocks checked\n",
		       seed, faults_so_far(), ms / 1000, messages, blocks);
}

FIXTURE(chaos) {};
FIXTURE_SETUP(chaos) { pair_begin(_metadata); }
FIXTURE_TEARDOWN(chaos) { pair_end(_metadata); }

TEST_F_TIMEOUT(chaos, nothing_is_lost_repeated_or_left_behind,
	       2 * asked_for("RDS_SECONDS", 0) + 2 * TEST_TIMEOUT_DEFAULT)
{
	unsigned int seed = asked_for("RDS_SEED", FIXED_SEED);
	uint64_t start = now_ms();
	long pinned = pinned_pages();
	struct scene scene;

	skip_if_any_stock("hangs on some of these faults");
	skip_unless_reloadable(this_side());
	if (faults_are_possible())
		workers_prepare();
	ksft_print_msg("seed %u\n", seed);
	srandom(seed);
	scene_open(&scene);
	play_until(&scene, start + 1000ULL * asked_for("RDS_SECONDS", 0));
	scene_close(&scene);
	expect_all_returned(pinned);
	print_totals(seed, now_ms() - start);
}

TEST_HARNESS_MAIN
