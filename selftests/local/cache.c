// SPDX-License-Identifier: GPL-2.0
/* The pin cache: what it serves, what it holds, and for how long. stale.c changes the mappings. */
#include "lib/atomic.h"
#include "lib/pooled.h"

/* With this setting, the cache holds 8 entries of the largest size. */
#define SMALL_CACHE_KIB 256
#define ENTRY (8 * PAGE)

static void register_briefly(const struct sock *sock, void *start, size_t len)
{
	must(region_free(sock, region_get(sock, start, len, 0), 0));
}

static bool hits(const struct sock *sock, void *start, size_t len)
{
	struct lookups before = pin_cache_lookups();

	register_briefly(sock, start, len);
	return pin_cache_since(before).hits;
}

#define EXPECT_LOOKUPS(nr_hits, nr_misses, call)		\
	do {							\
		struct lookups seen = pin_cache_lookups();	\
								\
		call;						\
		seen = pin_cache_since(seen);			\
		EXPECT_EQ(nr_hits, seen.hits);			\
		EXPECT_EQ(nr_misses, seen.misses);		\
	} while (0)

/* Here and below, a key holds the entry, so that a slow host cannot let it expire. */
TEST_F(bare, a_range_inside_one_pin_of_the_socket_is_a_hit)
{
	char *memory = pages(4 * POOL), *held = memory + POOL;
	long pinned = pinned_pages();

	EXPECT_LOOKUPS(0, 1, region_get(&self->a, held, POOL, 0));
	EXPECT_LOOKUPS(1, 0, region_get(&self->a, held, POOL, 0));
	EXPECT_LOOKUPS(1, 0, region_get(&self->a, held + POOL - 1, 1, 0));
	EXPECT_LOOKUPS(1, 0, region_map(&self->a, held + 1, PAGE, 0));
	EXPECT_LOOKUPS(1, 0, pool_add(&self->a, held + 1, POOL - 1, RDS_ACCESS_READ));
	EXPECT_EQ(POOL / PAGE, pinned_pages() - pinned);

	EXPECT_LOOKUPS(0, 1, region_get(&self->b, held, POOL, 0));
	EXPECT_LOOKUPS(0, 1, region_get(&self->a, held - 1, 2, 0));
	EXPECT_LOOKUPS(0, 1, region_get(&self->a, held + POOL, POOL, 0));
	EXPECT_LOOKUPS(0, 1, region_get(&self->a, held + POOL - 1, 2, 0));
}

TEST_F(bare, a_shared_region_holds_only_the_pages_that_it_pays_for)
{
	char *memory = pages(POOL);
	long pinned = pinned_pages();
	uint64_t handle;

	region_get(&self->a, memory, POOL, 0);
	EXPECT_LOOKUPS(0, 1, handle = pool_add(&self->a, memory, PAGE, RDS_ACCESS_ALL));
	must(pool_try_share(&self->b, self->a.fd, handle, &handle));
	sock_close(&self->a);
	EXPECT_EQ(1, pinned_pages() - pinned);
}

TEST_F(pooled, a_bind_needs_no_pin)
{
	EXPECT_LOOKUPS(0, 0, window_over(&self->a, self->pool, 0, POOL));
}

TEST_F(bare, a_key_from_a_larger_pin_has_only_its_own_bytes)
{
	size_t start = 3 * PAGE + 17, len = 2 * PAGE;
	char *memory = pages(POOL);
	uint64_t cookie;

	region_get(&self->a, memory + PAGE + 5, POOL / 2, 0);
	EXPECT_LOOKUPS(1, 0, cookie = region_get(&self->a, memory + start, len, 0));
	reach_fill(&self->b, cookie, len, 1);
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, reach(&self->b, WRITE, cookie, len, "!", 1));
	EXPECT_TRUE(is_zero(memory, start));
	EXPECT_TRUE(has_pattern(memory + start, len, 1));
	EXPECT_TRUE(is_zero(memory + start + len, POOL - start - len));
}

TEST_F(served, the_local_side_of_every_operation_can_hit)
{
	uint64_t cookie = window_over(&self->a, self->pool, 0, POOL);
	char *local = pages(POOL), *out = local + PAGE + 3, *in = local + 9 * PAGE - 1;
	uint64_t *old = (uint64_t *)(local + POOL) - 1;

	EXPECT_LOOKUPS(0, 1, reach(&self->b, WRITE, cookie, 0, pattern_pages(PAGE, 1), PAGE));
	region_get(&self->b, local, POOL, 0);
	pattern_fill(out, 2 * PAGE, 2);
	EXPECT_LOOKUPS(1, 0, reach(&self->b, WRITE, cookie, 0, out, 2 * PAGE));
	EXPECT_TRUE(has_pattern(self->memory, 2 * PAGE, 2));
	EXPECT_LOOKUPS(1, 0, reach(&self->b, READ, cookie, 0, in, 2 * PAGE));
	EXPECT_TRUE(has_pattern(in, 2 * PAGE, 2));
	EXPECT_TRUE(!in[-1] && !in[2 * PAGE]);
	EXPECT_LOOKUPS(1, 0, reach_add(&self->b, cookie, 0, old, 1));
	EXPECT_EQ(2, *old);
}

TEST_F(pooled, a_vector_may_mix_cached_segments_with_others)
{
	struct scatter *scatter = scatter_new(8, 2 * PAGE);
	uint64_t cookie = window_over(&self->a, self->pool, 0, POOL);

	for (size_t i = 0; i < scatter->count; i += 2)
		region_get(&self->b, (void *)(uintptr_t)scatter->segments[i].addr,
			   scatter->segments[i].bytes, 0);
	for (uint64_t seed = 1; seed <= 2; seed++) {
		pattern_fill(self->memory, scatter->len, seed);
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(&self->b, transfer_scattered(READ, cookie, scatter)));
		EXPECT_TRUE(scatter_has_pattern(scatter, seed));
	}
}

TEST_F(pooled, a_pin_for_reading_does_not_make_memory_writable)
{
	uint64_t cookie = window_over(&self->a, self->pool, 0, PAGE);
	char *constant = pattern_pages(PAGE, 1);

	must(mprotect(constant, PAGE, PROT_READ));
	pool_add(&self->b, constant, PAGE, RDS_ACCESS_READ);
	EXPECT_ERRNO(EFAULT, reach_start(&self->b, READ, cookie, 0, constant, PAGE));
	EXPECT_ERRNO(EFAULT, atomic_start(&self->b, atomic_add(cookie, (void *)constant, 1)));
	EXPECT_ERRNO(EFAULT, region_try(&self->b, constant, PAGE));
	EXPECT_LOOKUPS(1, 0, reach(&self->b, WRITE, cookie, 0, constant, PAGE));
	EXPECT_TRUE(has_pattern(self->memory, PAGE, 1));
}

TEST_F(pooled, a_pin_for_reading_does_not_let_a_write_through_to_a_file)
{
	uint64_t cookie = window_over(&self->a, self->pool, 0, PAGE);
	int file = must(memfd_create("private", 0));
	char *copy = pages(PAGE), *content = pattern_pages(PAGE, 1);

	must(write(file, content, PAGE));
	ASSERT_EQ(copy, mmap(copy, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0));
	EXPECT_EQ(RDS_RDMA_SUCCESS, reach(&self->b, WRITE, cookie, 0, copy, PAGE));
	pattern_fill(self->memory, PAGE, 2);
	EXPECT_EQ(RDS_RDMA_SUCCESS, reach(&self->b, READ, cookie, 0, copy, PAGE));
	EXPECT_TRUE(has_pattern(copy, PAGE, 2));
	must(pread(file, content, PAGE, 0));
	EXPECT_TRUE(has_pattern(content, PAGE, 1));
}

TEST_F(bare, an_entry_that_ends_while_in_use_keeps_its_pages_for_its_key)
{
	char *memory = pattern_pages(POOL, 1);
	long pinned = pinned_pages();
	uint64_t old = region_get(&self->a, memory, POOL, 0), new;

	must(madvise(memory, POOL, MADV_DONTNEED));
	pattern_fill(memory, POOL, 2);
	EXPECT_LOOKUPS(0, 1, new = region_get(&self->a, memory, POOL, 0));
	EXPECT_TRUE(reach_finds(&self->b, old, POOL, 1));
	EXPECT_TRUE(reach_finds(&self->b, new, POOL, 2));
	must(region_free(&self->a, old, 0));
	pin_cache_drop(&self->b);
	wait_until(pinned_pages() - pinned == POOL / PAGE);
}

TEST_F(bare, a_change_next_to_an_entry_does_not_end_it)
{
	char *memory = pages(3 * PAGE);

	region_get(&self->a, memory + PAGE, PAGE, 0);
	must(munmap(memory, PAGE));
	must(munmap(memory + 2 * PAGE, PAGE));
	EXPECT_TRUE(hits(&self->a, memory + PAGE, PAGE));
}

TEST_F(bare, an_unused_entry_costs_nothing_but_a_hit_is_charged)
{
	size_t len = ALLOWANCE / 4 * PAGE;
	char *memory = pages(len);
	uint64_t cookies[4];

	pin_allowance_off();
	limit_locked_memory(ALLOWANCE * PAGE);
	act_as(1000);
	EXPECT_LOOKUPS(0, 1, cookies[0] = region_get(&self->a, memory, len, 0));
	for (size_t i = 1; i < ARRAY_SIZE(cookies); i++)
		EXPECT_LOOKUPS(1, 0, cookies[i] = region_get(&self->a, memory, len, 0));
	EXPECT_ERRNO(ENOMEM, region_try(&self->a, memory, PAGE));
	for (size_t i = 0; i < ARRAY_SIZE(cookies); i++)
		must(region_free(&self->a, cookies[i], 0));
	EXPECT_EQ(0, rights_of(&self->b, cookies[0]));
	EXPECT_EQ(ALLOWANCE, pages_registrable(&self->b));
	region_get(&self->a, memory, 3 * PAGE, 0);
	EXPECT_EQ(ALLOWANCE - 3, pages_registrable(&self->b));
}

TEST_F(bare, cookie_0_and_close_drop_the_unused_entries)
{
	char *memory = pages(POOL), *held = pages(PAGE);
	long pinned = pinned_pages();

	region_get(&self->a, held, PAGE, 0);
	register_briefly(&self->a, memory, POOL);
	pin_cache_drop(&self->a);
	EXPECT_EQ(1, pinned_pages() - pinned);
	EXPECT_FALSE(hits(&self->a, memory, POOL));
	sock_close(&self->a);
	EXPECT_EQ(pinned, pinned_pages());
}

TEST_F(bare, an_entry_takes_at_most_an_eighth_of_the_cache)
{
	char *large = pages(ENTRY + 1), *small = pages(ENTRY);
	long pinned = pinned_pages();
	uint64_t cookie;

	sysctl_set(PIN_CACHE_KIB, SMALL_CACHE_KIB);
	cookie = region_get(&self->a, large, ENTRY + 1, 0);
	EXPECT_FALSE(hits(&self->a, large, ENTRY + 1));
	must(region_free(&self->a, cookie, 0));
	EXPECT_EQ(pinned, pinned_pages());
	region_get(&self->a, small, ENTRY, 0);
	EXPECT_TRUE(hits(&self->a, small, ENTRY));
}

TEST_F(bare, unused_entries_make_room_and_those_in_use_fill_the_cache)
{
	char *memory = pages(32 * ENTRY), *extra = pattern_pages(ENTRY, 1);
	long pinned = pinned_pages(), most = SMALL_CACHE_KIB * KIB / PAGE;
	uint64_t cookie;

	sysctl_set(PIN_CACHE_KIB, SMALL_CACHE_KIB);
	for (int i = 8; i < 32; i++)
		register_briefly(&self->a, memory + i * ENTRY, ENTRY);
	EXPECT_LE(pinned_pages() - pinned, most);
	for (int i = 0; i < 8; i++)
		region_get(&self->a, memory + i * ENTRY, ENTRY, 0);
	for (int i = 0; i < 8; i++)
		EXPECT_TRUE(hits(&self->a, memory + i * ENTRY, ENTRY));

	cookie = region_get(&self->a, extra, ENTRY, 0);
	EXPECT_FALSE(hits(&self->a, extra, ENTRY));
	EXPECT_TRUE(reach_finds(&self->b, cookie, ENTRY, 1));
	must(region_free(&self->a, cookie, 0));
	sock_close(&self->b);
	EXPECT_EQ(most, pinned_pages() - pinned);
}

TEST_F(bare, with_a_size_of_0_nothing_is_kept)
{
	char *memory = pages(PAGE);
	long pinned = pinned_pages();
	uint64_t cookie;

	pin_cache_off();
	cookie = region_get(&self->a, memory, PAGE, 0);
	EXPECT_FALSE(hits(&self->a, memory, PAGE));
	reach_fill(&self->b, cookie, PAGE, 1);
	must(region_free(&self->a, cookie, 0));
	EXPECT_EQ(pinned, pinned_pages());
}

/* It takes seconds, and would show nothing new in a 32-bit program. */
#ifdef __LP64__
TEST_F(bare, an_entry_goes_2_seconds_after_its_last_use)
{
	char *memory = pages(POOL), *held = pages(PAGE);
	long pinned = pinned_pages();
	uint64_t last_use;

	region_get(&self->a, held, PAGE, 0);
	register_briefly(&self->a, memory, POOL);
	/* So that an entry that went by its first use would go too early. */
	sleep_ms(200);
	last_use = now_ms();
	register_briefly(&self->a, memory, POOL);
	wait_until(pinned_pages() - pinned == 1);
	EXPECT_GE(now_ms() - last_use, PIN_CACHE_LEAST_MS);
	EXPECT_TRUE(hits(&self->a, held, PAGE));
}
#endif

TEST_HARNESS_MAIN
