// SPDX-License-Identifier: GPL-2.0
/*
 * memory TRANSPORT:WAY:SIZE...
 *
 * Repeats one way of making and releasing a key of SIZE bytes, or of finding one among SIZE
 * windows. For each argument it prints the argument, the nanoseconds that one repetition took, and
 * how many of those the host was busy. It uses one socket and 64 MiB of ordinary pages, with no
 * traffic to another host. The ways are:
 *
 *   uncached   RDS_GET_MR and RDS_FREE_MR, with the pin cache off
 *   miss, hit  the same with the cache on; the counters must show that each one missed or hit
 *   window     a bind and an unbind
 *   mapped     for stock: what RDS_CMSG_RDMA_MAP and RDS_FREE_MR add to a message to itself
 *   lookup     one range of an RDS_SYNC, on a window chosen at random
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "clock.h"
#include "kselftest.h"
#include "lib/cookie.h"
#include "lib/host.h"
#include "lib/info.h"
#include "lib/memory.h"
#include "lib/window.h"

#define CACHE_KIB "/proc/sys/net/rds/pin_cache_kib"
/* Twice the pin cache's default size, so that a buffer has left the cache before it is reused. */
#define POOL (64 * MIB)
#define BLOCK (8 * KIB)
#define SYNC_CALLS 32

struct job {
	struct sock sock;
	size_t size;
	/* Buffers are taken round robin from this many bytes of the pool. */
	size_t span;
	size_t offset;
	uint64_t region;
	const struct rds_sync_range *ranges;
};

static char *pool;

static struct cost less(struct cost one, struct cost other)
{
	return (struct cost){ one.elapsed - other.elapsed, one.busy - other.busy };
}

static struct cost divided(struct cost sum, unsigned int count)
{
	return (struct cost){ sum.elapsed / count, sum.busy / count };
}

static struct cost repeat(struct job *job, void (*step)(struct job *job), unsigned int count)
{
	struct cost start = read_clocks();

	while (count--)
		step(job);
	return less(read_clocks(), start);
}

/*
 * Returns the cost of one @step. A first pass warms the caches and pools, and an empty pass gives
 * the cost of measuring, which is subtracted.
 */
static struct cost cost_of(struct job *job, void (*step)(struct job *job), unsigned int count)
{
	struct cost nothing;

	repeat(job, step, count);
	nothing = repeat(job, step, 0);
	return divided(less(repeat(job, step, count), nothing), count);
}

static unsigned int repetitions(const struct job *job)
{
	return job->size > BLOCK ? 512 : 4096;
}

static size_t next_offset(struct job *job)
{
	job->offset = (job->offset + job->size) % job->span;
	return job->offset;
}

static void register_and_release(struct job *job)
{
	uint64_t cookie = region_get(&job->sock, pool + next_offset(job), job->size, 0);

	must(region_free(&job->sock, cookie, 0));
}

/* Fails unless every registration increments the counter @outcome, and none the counter @other. */
static struct cost cost_through_cache(struct job *job, const char *outcome, const char *other)
{
	uint64_t outcomes, others;
	struct cost cost;

	register_and_release(job);
	outcomes = counter(outcome);
	others = counter(other);
	cost = cost_of(job, register_and_release, repetitions(job));
	outcomes = counter(outcome) - outcomes;
	others = counter(other) - others;
	if (outcomes != 2 * repetitions(job) || others)
		fail("%u registrations gave %" PRIu64 " of %s and %" PRIu64 " of %s",
		     2 * repetitions(job), outcomes, outcome, others, other);
	return cost;
}

static struct cost miss(struct job *job)
{
	return cost_through_cache(job, "pin_cache_miss", "pin_cache_hit");
}

static struct cost hit(struct job *job)
{
	job->span = job->size;
	return cost_through_cache(job, "pin_cache_hit", "pin_cache_miss");
}

static struct cost uncached(struct job *job)
{
	struct cost cost;

	sysctl_set(CACHE_KIB, 0);
	cost = cost_of(job, register_and_release, repetitions(job));
	undo_now(write_number);
	return cost;
}

static uint64_t bind_next(struct job *job)
{
	return window_bind(&job->sock,
			   window_of(job->region, next_offset(job), job->size, RDS_ACCESS_WRITE));
}

static void bind_and_unbind(struct job *job)
{
	must(window_unbind(&job->sock, bind_next(job)));
}

static struct cost window(struct job *job)
{
	job->region = pool_add(&job->sock, pool, POOL, RDS_ACCESS_ALL);
	return cost_of(job, bind_and_unbind, repetitions(job));
}

static void send_plain(struct job *job)
{
	say(&job->sock, "here is no cookie");
	hear(&job->sock, "here is no cookie");
}

static void map_and_release(struct job *job)
{
	uint64_t cookie = share(&job->sock, &job->sock, pool + next_offset(job), job->size, 0);

	must(region_free(&job->sock, cookie, 0));
}

/* Stock registers only in a message, so subtract the cost of the same message without a key. */
static struct cost mapped(struct job *job)
{
	struct cost plain;

	job->sock.to = job->sock.name;
	plain = cost_of(job, send_plain, repetitions(job));
	return less(cost_of(job, map_and_release, repetitions(job)), plain);
}

static void sync_ranges(struct job *job)
{
	struct rds_sync_args args = {
		.ranges_addr = (uintptr_t)(job->ranges + job->offset),
		.nr_ranges = RDS_SYNC_MAX_RANGES,
		.flags = RDS_SYNC_FOR_CPU,
	};

	must(set_raw(job->sock.fd, RDS_SYNC, &args, sizeof(args)));
	job->offset = (job->offset + RDS_SYNC_MAX_RANGES) % (SYNC_CALLS * RDS_SYNC_MAX_RANGES);
}

static struct cost look_up(struct job *job)
{
	static struct rds_sync_range ranges[SYNC_CALLS * RDS_SYNC_MAX_RANGES];
	size_t count = job->size;
	uint64_t *cookies = (uint64_t *)pages(count * sizeof(*cookies));

	job->size = BLOCK;
	job->region = pool_add(&job->sock, pool, POOL, RDS_ACCESS_ALL);
	for (size_t i = 0; i < count; i++)
		cookies[i] = bind_next(job);
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		ranges[i] = (struct rds_sync_range){ cookies[random() % count], 0, 1 };
	job->ranges = ranges;
	job->offset = 0;
	return divided(cost_of(job, sync_ranges, SYNC_CALLS), RDS_SYNC_MAX_RANGES);
}

static const struct way {
	const char *name;
	struct cost (*measure)(struct job *job);
} ways[] = {
	{ "uncached", uncached },
	{ "miss", miss },
	{ "hit", hit },
	{ "window", window },
	{ "mapped", mapped },
	{ "lookup", look_up },
};

static const struct way *way_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (!strcmp(ways[i].name, name))
			return &ways[i];
	fail("there is no way called %s", name);
}

static void measure(const char *what)
{
	struct job job = { .span = POOL };
	char transport[16], way[16];
	struct cost cost;

	if (sscanf(what, "%15[^:]:%15[^:]:%zu", transport, way, &job.size) != 3 ||
	    (strcmp(transport, "RDMA") && strcmp(transport, "TCP")) || !job.size)
		fail("%s is not RDMA:WAY:SIZE or TCP:WAY:SIZE", what);
	job.sock = sock_open_on(strcmp(transport, "TCP") ? RDS_TRANS_IB : RDS_TRANS_TCP,
				host_addr(this_side(), AF_INET));
	cost = way_named(way)->measure(&job);
	sock_close(&job.sock);
	printf("%s %.1f %.1f\n", what, cost.elapsed, cost.busy);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	pool = pages(POOL);
	/* Huge pages are cheaper to pin, and getting them is a matter of luck, so rule them out. */
	must(madvise(pool, POOL, MADV_NOHUGEPAGE));
	must(madvise(pool, POOL, MADV_POPULATE_WRITE));
	for (int i = 1; i < argc; i++)
		measure(argv[i]);
	return 0;
}
