// SPDX-License-Identifier: GPL-2.0
/* Threads that race on one socket. They yield, so that they also mix on a single CPU. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "lib/pooled.h"

#define ROUNDS 100

static struct sock owner, user;
static char *memory;
static _Atomic uint64_t pool, cookie;
static atomic_uint successes;
static atomic_bool is_over;

typedef void (*round_t)(void);

static void *repeat(void *round)
{
	while (!is_over) {
		((round_t)round)();
		sched_yield();
	}
	return NULL;
}

/* Runs @lead for ROUNDS, and each of the @others in a thread for as long as that takes. */
static void race(round_t lead, const round_t *others, size_t count)
{
	pthread_t threads[count];

	for (size_t i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, repeat, others[i]))
			fail("cannot start a thread");
	for (int i = 0; i < ROUNDS; i++) {
		lead();
		sched_yield();
	}
	is_over = true;
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Whether the call won its race. The loser must get ENOENT. */
static bool wins(int result)
{
	if (result && errno != ENOENT)
		fail("a call that lost a race: %m");
	return !result;
}

static void await_a_success(void)
{
	unsigned int before = successes;
	uint64_t since = now_ms();

	while (successes == before) {
		if (now_ms() - since > timeout_ms())
			fail("no other thread gets anywhere");
		sched_yield();
	}
}

static void write_through_the_cookie(void)
{
	static char *data;

	data = data ?: pattern_pages(POOL, 1);
	successes += reach(&user, WRITE, cookie, 0, data, POOL) == RDS_RDMA_SUCCESS;
}

static void revoke_and_reuse(void)
{
	static unsigned int round;

	cookie = window_over(&owner, pool, 0, POOL);
	await_a_success();
	if (round++ % 2)
		must(window_unbind(&owner, cookie));
	else
		must(region_free(&owner, cookie, RDS_RDMA_INVALIDATE));
	/* A write that is still under way gets to the end last. */
	memset(memory + POOL - PAGE, 0, PAGE);
	sched_yield();
	if (!is_zero(memory + POOL - PAGE, PAGE))
		fail("a write landed after its key was revoked");
}

TEST_F(pooled, no_byte_lands_once_the_release_has_returned)
{
	owner = self->a;
	user = self->b;
	memory = self->memory;
	pool = self->pool;
	race(revoke_and_reuse, (round_t[]){ write_through_the_cookie }, 1);
}

/* Two threads may replace the same key. The later one then unbinds the other's window. */
static void rebind_the_cookie(void)
{
	uint64_t old = cookie, new;

	sched_yield();
	if (!wins(window_try(&owner, replacing(old, window_of(pool, 0, 8, RDS_ACCESS_ALL)), &new)))
		return;
	if (wins(window_unbind(&owner, old)))
		fail("the old key outlived a rebind");
	wins(window_unbind(&owner, atomic_exchange(&cookie, new)));
}

TEST_F(pooled, rebinds_of_one_key_leave_no_window_that_nobody_knows)
{
	owner = self->a;
	pool = self->pool;
	cookie = window_over(&owner, pool, 0, 8);
	race(rebind_the_cookie, (round_t[]){ rebind_the_cookie, rebind_the_cookie }, 2);
	wins(window_unbind(&owner, cookie));
	EXPECT_ERRNO(0, pool_free(&owner, pool));
}

static void replace_the_region(void)
{
	if (pool_free(&owner, pool) && errno == EBUSY)
		return;
	sched_yield();
	pool = pool_add(&owner, memory, POOL, RDS_ACCESS_ALL);
}

static void bind_and_hold(void)
{
	uint64_t handle = pool, mine;

	if (!wins(window_try(&owner, window_of(handle, 0, POOL, RDS_ACCESS_ALL), &mine)))
		return;
	sched_yield();
	if (error_of(pool_free(&owner, handle)) != EBUSY)
		fail("a region was freed under its window");
	must(window_unbind(&owner, mine));
}

static void bind_and_release(void)
{
	struct rds_window_args unbind = { .flags = RDS_RDMA_NOTIFY_ME };
	uint64_t mine;

	if (!wins(window_try(&owner, window_of(pool, 0, POOL, RDS_ACCESS_ALL), &mine)))
		return;
	sched_yield();
	unbind.old_cookie = mine;
	wins(window_try(&owner, unbind, NULL));
}

static void share_and_free(void)
{
	uint64_t mine;

	if (wins(pool_try_share(&user, owner.fd, pool, &mine)))
		must(pool_free(&user, mine));
}

/* dup2() closes the socket, but leaves no moment at which the descriptor is bad. */
static void replace_the_socket(void)
{
	struct sock fresh = sock_open(addr_at(owner.name, 0));

	must(dup2(fresh.fd, owner.fd));
	sock_close(&fresh);
	for (int i = 0; i < 3; i++)
		sched_yield();
}

/* Whatever the order was, closing the sockets must leave no pin. */
static void race_over_a_region(const struct sock *a, const struct sock *b, round_t lead,
			       const round_t *others, size_t count)
{
	long pinned = pinned_pages();

	owner = *a;
	user = *b;
	memory = pages(POOL);
	race(lead, others, count);
	sock_close(&owner);
	sock_close(&user);
	if (pinned_pages() != pinned)
		fail("%ld pages are left pinned", pinned_pages() - pinned);
}

TEST_F(bare, a_bind_and_a_free_never_both_succeed)
{
	race_over_a_region(&self->a, &self->b, bind_and_hold,
			   (round_t[]){ replace_the_region, share_and_free }, 2);
}

TEST_F(bare, close_races_with_every_call)
{
	static const round_t others[] = {
		replace_the_region, bind_and_release, share_and_free,
	};

	race_over_a_region(&self->a, &self->b, replace_the_socket, others, ARRAY_SIZE(others));
}

TEST_HARNESS_MAIN
