// SPDX-License-Identifier: GPL-2.0
/* Random calls from a fixed seed, each compared with a model of regions, windows and memory. */
#include "lib/pooled.h"

#define REGIONS 3
#define WINDOWS 6
#define STEPS 1500

/* A slot keeps its handle or cookie once that is dead, so that stale ones are tried too. */
struct range {
	uint64_t name;
	bool live;
	size_t start;
	size_t len;
	uint64_t rights;
	const struct range *region;
};

struct model {
	const struct sock *owner;
	const struct sock *user;
	unsigned short random[3];
	unsigned int step;
	struct range regions[REGIONS];
	struct range windows[WINDOWS];
	char *memory;
	char *expected;
	char *local;
};

static size_t below(struct model *m, size_t limit)
{
	return nrand48(m->random) % limit;
}

static uint64_t some_rights(struct model *m)
{
	return below(m, 2) ? RDS_ACCESS_ALL : (1 + below(m, 7)) * RDS_ACCESS_READ;
}

/* Mostly a part of @whole, often up to its last byte, and now and then one byte more. */
static struct range part_of(struct model *m, const struct range *whole)
{
	size_t start = below(m, 2) ? below(m, whole->len) : 0, room = whole->len - start;
	size_t len = below(m, 2) ? 1 + below(m, room) : room + !below(m, 3);

	return (struct range){ .start = start, .len = len };
}

static bool fits(struct range part, const struct range *whole)
{
	return part.start + part.len <= whole->len;
}

/* Returns whether the call succeeded. */
static bool agree(const struct model *m, const char *call, int expected, int got)
{
	if (got != expected)
		fail("step %u: %s gave %d, and the model %d", m->step, call, got, expected);
	return !got;
}

static void add_region(struct model *m)
{
	struct range *region = &m->regions[below(m, REGIONS)];

	if (region->live)
		return;
	region->start = below(m, POOL);
	region->len = 1 + below(m, POOL - region->start);
	region->rights = some_rights(m);
	region->name = pool_add(m->owner, m->memory + region->start, region->len, region->rights);
	region->live = true;
}

static void free_region(struct model *m)
{
	struct range *region = &m->regions[below(m, REGIONS)];
	int error = region->live ? 0 : ENOENT;

	for (int i = 0; i < WINDOWS; i++)
		if (m->windows[i].live && m->windows[i].region == region)
			error = EBUSY;
	if (agree(m, "a free", error, error_of(pool_free(m->owner, region->name))))
		region->live = false;
}

static int model_bind(const struct range *old, struct range new)
{
	if ((old && !old->live) || !new.region->live)
		return -ENOENT;
	if (new.rights & ~new.region->rights)
		return -EACCES;
	return fits(new, new.region) ? 0 : -ERANGE;
}

static void bind_window(struct model *m)
{
	const struct range *region = &m->regions[below(m, REGIONS)];
	struct range *slot = &m->windows[below(m, WINDOWS)], new = part_of(m, region);
	const struct range *old = slot->live || (slot->name && !below(m, 8)) ? slot : NULL;
	struct rds_window_args args;

	new.region = region;
	new.rights = some_rights(m);
	args = replacing(old ? old->name : 0,
			 window_of(region->name, new.start, new.len, new.rights));
	if (!agree(m, "a bind", -model_bind(old, new),
		   error_of(window_try(m->owner, args, &new.name))))
		return;
	if (old && rights_of(m->user, old->name))
		fail("step %u: the old key outlived a rebind", m->step);
	new.start += region->start;
	new.live = true;
	*slot = new;
}

static void release_window(struct model *m, struct range *window)
{
	if (below(m, 2))
		agree(m, "an unbind", window->live ? 0 : ENOENT,
		      error_of(window_unbind(m->owner, window->name)));
	else
		agree(m, "RDS_FREE_MR", window->live ? 0 : EINVAL,
		      error_of(region_free(m->owner, window->name, 0)));
	window->live = false;
}

static int model_access(const struct range *window, struct range part, uint64_t right)
{
	bool allowed = window->live && fits(part, window) && (window->rights & right);

	return allowed ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR;
}

static void write_window(struct model *m, struct range *window)
{
	struct range part = part_of(m, window);

	pattern_fill(m->local, part.len, m->step);
	if (agree(m, "a WRITE", model_access(window, part, RDS_ACCESS_WRITE),
		  reach(m->user, WRITE, window->name, part.start, m->local, part.len)))
		memcpy(m->expected + window->start + part.start, m->local, part.len);
}

static void expect_fetched(struct model *m, size_t at, size_t len)
{
	if (memcmp(m->local, m->expected + at, len))
		fail("step %u: the wrong bytes came back", m->step);
}

static void read_window(struct model *m, struct range *window)
{
	struct range part = part_of(m, window);

	if (agree(m, "a READ", model_access(window, part, RDS_ACCESS_READ),
		  reach(m->user, READ, window->name, part.start, m->local, part.len)))
		expect_fetched(m, window->start + part.start, part.len);
}

static void add_to_window(struct model *m, struct range *window)
{
	size_t at = (window->start + below(m, window->len) + 7) / 8 * 8;
	struct range word = { .start = at - window->start, .len = 8 };

	if (!agree(m, "an atomic", model_access(window, word, RDS_ACCESS_ATOMIC),
		   reach_add(m->user, window->name, word.start, (uint64_t *)m->local, m->step)))
		return;
	expect_fetched(m, at, 8);
	*(uint64_t *)(m->expected + at) += m->step;
}

static void sync_window(struct model *m, struct range *window)
{
	struct range part = part_of(m, window);
	struct rds_sync_range range = { window->name, part.start, part.len };

	agree(m, "a sync", !window->live ? ENOENT : fits(part, window) ? 0 : ERANGE,
	      error_of(sync_ranges(m->owner, &range, 1, RDS_SYNC_FOR_CPU)));
}

static void use_window(struct model *m)
{
	static void (*const uses[])(struct model *, struct range *) = {
		release_window, write_window, write_window, read_window, add_to_window, sync_window,
	};
	struct range *window = &m->windows[below(m, WINDOWS)];

	if (window->name)
		uses[below(m, ARRAY_SIZE(uses))](m, window);
}

static void take_steps(struct model *m)
{
	static void (*const steps[])(struct model *) = {
		add_region, free_region, bind_window, bind_window,
		use_window, use_window, use_window, use_window,
	};

	for (int i = 0; i < REGIONS; i++)
		m->regions[i].len = 1;
	for (m->step = 1; m->step <= scaled(STEPS); m->step++) {
		steps[below(m, ARRAY_SIZE(steps))](m);
		if (m->step % 16 == 0 && memcmp(m->memory, m->expected, POOL))
			fail("by step %u, the memory differs from the model's", m->step);
	}
}

TEST_F(bare, random_calls_do_what_the_model_does)
{
	static const int transports[] = { RDS_TRANS_IB, TRANS_LOOPBACK };
	long pinned = pinned_pages();

	for (size_t i = 0; i < ARRAY_SIZE(transports); i++) {
		struct model model = {
			.owner = &self->a,
			.user = &self->b,
			.random = { 1, i, sizeof(long) },
			.memory = pattern_pages(POOL, 0),
			.expected = pattern_pages(POOL, 0),
			.local = pages(POOL + 1),
		};

		open_two(transports[i], AF_INET, &self->a, &self->b);
		take_steps(&model);
		EXPECT_EQ(0, memcmp(model.memory, model.expected, POOL));
		EXPECT_FALSE(has_pattern(model.memory, POOL, 0));
		sock_close(&self->a);
		sock_close(&self->b);
		EXPECT_EQ(pinned, pinned_pages());
	}
}

TEST_HARNESS_MAIN
