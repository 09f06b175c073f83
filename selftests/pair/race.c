// SPDX-License-Identifier: GPL-2.0
/*
 * A busy socket has its sends cancelled, its key freed and its descriptor closed, each by a
 * thread of its own at a random moment, while its namespace or its transport may be going too.
 * Whatever the order, all of it ends, and a checked load beside it notices nothing.
 * RDS_SEED chooses other moments.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#include "lib/netns.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"

#define BLOCK (32 * KIB)
#define LONGEST (6 * KIB)
#define SPREAD_US 30000

/* A socket that is about to go, and the memory that it has exported to its counterpart. */
struct doomed {
	struct sock sock;
	char *region;
	uint64_t cookie;
	uint64_t theirs;
	bool freed;
};

static struct doomed doomed_from(struct sock sock)
{
	struct doomed doomed = { .sock = sock, .region = pages(BLOCK) };

	set_send_limit(&sock, 4 * LONGEST);
	set_blocking(&sock, false);
	doomed.cookie = region_get(&sock, doomed.region, BLOCK, 0);
	return doomed;
}

/* Returns false if the socket has been closed. */
static bool is_open(long result, const char *call)
{
	int error = error_of(result);

	if (error && error != EAGAIN && error != ENOBUFS && error != ENOTSOCK)
		fail("%s: %m", call);
	return error != ENOTSOCK;
}

static size_t length_of(uint64_t number)
{
	return sizeof(number) + number * 2654435761 % (LONGEST - sizeof(number));
}

/* Numbers rise from one socket to the next, which may get the same port. */
static bool send_next(const struct sock *sock, char *buffer)
{
	static _Atomic uint64_t numbers;
	uint64_t number = ++numbers;

	pattern_fill(buffer, length_of(number), number);
	return is_open(send_bytes(sock, buffer, length_of(number), 0), "sending");
}

/* A cancel leaves gaps. But what does arrive is whole, in order, and there only once. */
static void receive_all(const struct sock *sock, char *buffer, uint64_t *last)
{
	struct received got;
	uint64_t number;

	while ((got = receive(sock, buffer, LONGEST, 0)).len >= 0) {
		if (!got.from_len)
			continue;
		memcpy(&number, buffer, sizeof(number));
		if (number <= *last || (size_t)got.len != length_of(number) ||
		    !has_pattern(buffer, got.len, number))
			fail("after message %" PRIu64 " came %zd bytes numbered %" PRIu64, *last,
			     got.len, number);
		*last = number;
	}
	is_open(got.len, "receiving");
}

static void keep_busy(struct doomed *doomed)
{
	char *buffer = pages(LONGEST), *local = pattern_pages(2 * BLOCK, 1);
	const struct sock *sock = &doomed->sock;
	uint64_t last = 0;

	for (bool writes = true; send_next(sock, buffer); writes = !writes) {
		is_open(reach_start(sock, writes ? WRITE : READ, doomed->theirs, 0,
				    writes ? local : local + BLOCK, BLOCK), "starting a transfer");
		receive_all(sock, buffer, &last);
		sleep_ms(3 * slowness());
	}
}

static void cancel(struct doomed *doomed)
{
	is_open(cancel_sent(&doomed->sock), "cancelling");
}

static void free_key(struct doomed *doomed)
{
	if (!is_open(region_free(&doomed->sock, doomed->cookie, RDS_RDMA_INVALIDATE), "freeing"))
		return;
	memset(doomed->region, 0, BLOCK);
	doomed->freed = true;
}

/* The descriptor stays taken, or the other threads could reach a new socket through it. */
static void close_socket(struct doomed *doomed)
{
	int null = must(open("/dev/null", O_RDONLY | O_CLOEXEC));

	must(dup3(null, doomed->sock.fd, O_CLOEXEC));
	close(null);
}

static void reload_transport(struct doomed *doomed)
{
	transport_reload(doomed->sock.transport);
}

struct runner {
	void (*act)(struct doomed *doomed);
	struct doomed *doomed;
	useconds_t delay;
	pthread_t thread;
};

struct race {
	struct runner runners[9];
	size_t count;
};

static void *act_in_time(void *argument)
{
	struct runner *runner = argument;

	usleep(runner->delay);
	runner->act(runner->doomed);
	return NULL;
}

static void race_add(struct race *race, void (*act)(struct doomed *doomed), struct doomed *doomed,
		     useconds_t delay)
{
	struct runner *runner = &race->runners[race->count++];

	*runner = (struct runner){ .act = act, .doomed = doomed, .delay = delay };
	if (pthread_create(&runner->thread, NULL, act_in_time, runner))
		fail("cannot start a thread");
}

static useconds_t some_time(void)
{
	return random() % SPREAD_US * slowness();
}

static void race_to_the_end(struct race *race, struct doomed *doomed)
{
	race_add(race, keep_busy, doomed, 0);
	race_add(race, cancel, doomed, some_time());
	race_add(race, free_key, doomed, some_time());
	race_add(race, close_socket, doomed, some_time());
}

static void race_finish(struct race *race)
{
	while (race->count)
		pthread_join(race->runners[--race->count].thread, NULL);
}

static void expect_untouched(struct doomed *doomed)
{
	if (doomed->freed && !is_zero(doomed->region, BLOCK))
		fail("a write landed after its key was freed");
	close(doomed->sock.fd);
}

static void run_rounds(const struct sock *bystander, unsigned int rounds, int transport,
		       void (*round)(struct load *load, int transport))
{
	unsigned int seed = asked_for("RDS_SEED", 1);
	long pinned = pinned_pages();
	struct load load = load_begin(bystander);

	srandom(2 * seed + this_side());
	while (rounds--)
		round(&load, transport);
	load_end(&load);
	load_release(&load);
	expect_all_returned(pinned);
}

static struct doomed doomed_pair(int transport)
{
	struct doomed doomed = doomed_from(pair_open(transport, AF_INET));

	doomed.theirs = swap(doomed.cookie);
	return doomed;
}

static void close_at_both_ends(struct load *load, int transport)
{
	struct doomed doomed = doomed_pair(transport);
	struct race race = {};

	race_to_the_end(&race, &doomed);
	load_round(load);
	race_finish(&race);
	meet();
	expect_untouched(&doomed);
}

TEST_F(extended, close_cancel_and_free_race_on_a_link_that_others_use)
{
	run_rounds(&self->sock, scaled(8), variant->transport, close_at_both_ends);
}

/* Host b goes on sending, and so dialling, until the transport is back. */
static void unload_under_traffic(struct load *load, int transport)
{
	struct doomed doomed = doomed_pair(transport);
	struct race race = {};

	if (on(A)) {
		race_to_the_end(&race, &doomed);
		race_add(&race, reload_transport, &doomed, 0);
	} else {
		race_add(&race, keep_busy, &doomed, 0);
	}
	load_round(load);
	if (on(A))
		race_finish(&race);
	meet();
	if (on(B))
		close_socket(&doomed);
	race_finish(&race);
	expect_untouched(&doomed);
}

TEST_F(extended, a_transport_is_unloaded_as_its_last_socket_closes)
{
	int spared = over_tcp(&self->sock) ? RDS_TRANS_IB : RDS_TRANS_TCP;
	struct sock other = pair_link(spared, AF_INET);

	skip_unless_reloadable(A);
	sock_close(&self->sock);
	run_rounds(&other, scaled(3), variant->transport, unload_under_traffic);
	self->sock = pair_link(variant->transport, AF_INET);
	expect_service(&self->sock);
}

/*
 * The caller stays at one end of a cable, and only a socket holds the namespace at the
 * other. Returns the interface at this end, which vanishes with that namespace.
 */
static int open_across(struct doomed *ends)
{
	int near = netns_new(), far = netns_new();
	bool dials = random() % 2;
	struct cable cable = cable_between(dials ? near : far, dials ? far : near, IPV4);
	struct sock low, high;

	cable_open_ends(&cable, &low, &high);
	ends[0] = doomed_from(low);
	ends[1] = doomed_from(high);
	ends[0].theirs = ends[1].cookie;
	ends[1].theirs = ends[0].cookie;
	netns_enter(near);
	close(near);
	close(far);
	return dials ? cable.low.ifindex : cable.high.ifindex;
}

/* Each host has this race by itself. */
static void delete_and_unload(struct load *load, int transport)
{
	struct doomed ends[2];
	int ifindex = open_across(ends);
	struct race race = {};

	race_to_the_end(&race, &ends[0]);
	race_to_the_end(&race, &ends[1]);
	race_add(&race, reload_transport, &ends[0], 0);
	load_round(load);
	race_finish(&race);
	wait_until(!interface_exists(ifindex));
	expect_untouched(&ends[0]);
	expect_untouched(&ends[1]);
	meet();
}

TEST_F(on_rdma, a_namespace_is_deleted_as_tcp_is_unloaded)
{
	skip_if_any_stock("keeps a namespace alive while it has a stream");
	skip_unless_reloadable(this_side());
	run_rounds(&self->sock, scaled(4), RDS_TRANS_TCP, delete_and_unload);
}

TEST_HARNESS_MAIN
