// SPDX-License-Identifier: GPL-2.0
/* Regions by handle: what can be one, what it costs, who shares it, and what is left. */
#include <fcntl.h>
#include <sys/shm.h>

#include "lib/pooled.h"

#define HUGE_PAGE (2 * MIB)
#define GIB (1024 * MIB)
#define NO_HANDLE 0x7777777777777777

static int add_error(const struct sock *sock, uint64_t addr, uint64_t len, uint64_t *handle)
{
	struct rds_region_add_args args = { addr, len, (uintptr_t)handle, RDS_ACCESS_ALL };

	return error_of(set_raw(sock->fd, RDS_REGION_ADD, &args, sizeof(args)));
}

static uint64_t pool_of(const struct sock *sock, size_t len)
{
	return pool_add(sock, pages(len), len, RDS_ACCESS_ALL);
}

static uint64_t pool_share(const struct sock *sock, const struct sock *owner, uint64_t theirs)
{
	uint64_t handle;

	must(pool_try_share(sock, owner->fd, theirs, &handle));
	return handle;
}

/* The one case here that runs on stock. */
TEST_F(host, the_calls_for_regions_and_windows_exist)
{
	uint64_t handle = 0, shared, cookie;

	EXPECT_ERRNO(0, pool_try(&self->a, pages(PAGE), PAGE, RDS_ACCESS_ALL, &handle));
	EXPECT_ERRNO(0, pool_try_share(&self->b, self->a.fd, handle, &shared));
	EXPECT_ERRNO(0, pool_free(&self->a, handle));
	EXPECT_ERRNO(0, window_try(&self->b, window_of(shared, 0, 1, RDS_ACCESS_READ), &cookie));
	EXPECT_ERRNO(0, sync_ranges(&self->b, NULL, 0, RDS_SYNC_FOR_CPU));
}

struct call {
	int option;
	socklen_t len;
	size_t flags_at;
	uint64_t needed;	/* flags that are valid by themselves */
	uint64_t optional;	/* those that may go with them */
};

#define CALL(option, type, needed, optional) \
	{ option, sizeof(struct type), offsetof(struct type, flags), needed, optional }

static const struct call calls[] = {
	CALL(RDS_REGION_ADD, rds_region_add_args, RDS_ACCESS_READ, RDS_ACCESS_ALL),
	CALL(RDS_REGION_FREE, rds_region_free_args, 0, 0),
	CALL(RDS_REGION_SHARE, rds_region_share_args, 0, 0),
	CALL(RDS_SYNC, rds_sync_args, RDS_SYNC_FOR_CPU, RDS_SYNC_FOR_CPU),
	CALL(RDS_WINDOW_BIND, rds_window_args, 0,
	     RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE | RDS_RDMA_FENCE |
	     RDS_RDMA_NOTIFY_ME),
};

/* Every other field is 0, which most calls would refuse later. */
static int call_with_flags(int fd, const struct call *call, uint64_t flags)
{
	char args[sizeof(struct rds_window_args)] = {};

	memcpy(args + call->flags_at, &flags, sizeof(flags));
	return set_raw(fd, call->option, args, call->len);
}

TEST_F(bare, every_call_checks_length_pointer_flags_and_binding_in_that_order)
{
	struct rds_region_share_args reserved = { .reserved = 1 };
	int fd = sock_unbound();

	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		EXPECT_ERRNO(EINVAL, set_raw(fd, call->option, bad_pointer(), call->len - 1));
		EXPECT_ERRNO(EINVAL, set_raw(fd, call->option, bad_pointer(), call->len + 1));
		EXPECT_ERRNO(EFAULT, set_raw(fd, call->option, bad_pointer(), call->len));
		for (uint64_t flag = 1; flag; flag <<= 1)
			EXPECT_ERRNO(flag & call->optional ? ENOTCONN : EINVAL,
				     call_with_flags(fd, call, call->needed | flag));
		EXPECT_ERRNO(call->needed ? EINVAL : ENOTCONN, call_with_flags(fd, call, 0));
	}
	EXPECT_ERRNO(EINVAL, set_raw(fd, RDS_REGION_SHARE, &reserved, sizeof(reserved)));
}

/* Each call also has the faults of those that follow it. */
TEST_F(bare, a_new_region_is_checked_in_order)
{
	uint64_t unmapped = (uintptr_t)bad_pointer(), *nowhere = bad_pointer();
	const struct sock *sock = &self->a;

	sysctl_set(MAX_REGION_MIB, 1);
	become_limited();
	EXPECT_EQ(EINVAL, add_error(sock, 0, 2 * MIB, nowhere));
	EXPECT_EQ(EINVAL, add_error(sock, unmapped, 2 * MIB, NULL));
	EXPECT_EQ(EINVAL, add_error(sock, unmapped, 0, nowhere));
	EXPECT_EQ(EINVAL, add_error(sock, -(uint64_t)PAGE, 2 * MIB, nowhere));
	EXPECT_EQ(EINVAL, add_error(sock, unmapped, UINT64_MAX, nowhere));
	EXPECT_EQ(EMSGSIZE, add_error(sock, unmapped, MIB + 1, nowhere));
	EXPECT_EQ(ENOMEM, add_error(sock, unmapped, MIB, nowhere));
	EXPECT_EQ(EFAULT, add_error(sock, unmapped, PAGE, nowhere));
}

TEST_F(bare, the_largest_region_goes_by_its_length)
{
	uint64_t start = (uintptr_t)pages(MIB + PAGE) + 1, handle;

	EXPECT_EQ(EMSGSIZE, add_error(&self->a, start, 256ULL * GIB + 1, &handle));
	/* Cut to 32 bits, each of these would be mapped. */
	EXPECT_EQ(EFAULT, add_error(&self->a, start, 4ULL * GIB + 1, &handle));
	EXPECT_EQ(EFAULT, add_error(&self->a, start + (1ULL << 62), 1, &handle));
	sysctl_set(MAX_REGION_MIB, 1);
	EXPECT_EQ(0, add_error(&self->a, start, MIB, &handle));
	EXPECT_EQ(EMSGSIZE, add_error(&self->a, start, MIB + 1, &handle));
}

static char *system_v_pages(size_t len)
{
	int id = must(shmget(IPC_PRIVATE, len, 0600));
	char *memory = shmat(id, NULL, 0);

	must(shmctl(id, IPC_RMID, NULL));
	if (memory == MAP_FAILED)
		fail("cannot attach a segment of %zu bytes", len);
	return memory;
}

static long kib_in_transparent_pages(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char line[128];
	long kib;

	while (file && fgets(line, sizeof(line), file))
		if (sscanf(line, "AnonHugePages: %ld", &kib) == 1)
			return kib;
	fail("smaps_rollup does not count huge pages");
}

static char *transparent_pages(size_t len)
{
	char *memory = pages(len + HUGE_PAGE);

	memory += -(uintptr_t)memory % HUGE_PAGE;
	if (madvise(memory, len, MADV_HUGEPAGE))
		skip("this kernel has no transparent huge pages");
	for (size_t at = 0; at < len; at += HUGE_PAGE)
		memory[at] = 0;
	if (kib_in_transparent_pages() < (long)(len / KIB))
		skip("the kernel gave no transparent huge pages");
	return memory;
}

static char *hugetlb_pages(size_t len)
{
	const char *surplus = "/proc/sys/vm/nr_overcommit_hugepages";
	char *memory;

	sysctl_set(surplus, read_number(surplus) + len / HUGE_PAGE);
	memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB,
		      -1, 0);
	if (memory == MAP_FAILED)
		skip("the kernel gave no huge pages: %m");
	return memory;
}

FIXTURE(backed)
{
	struct sock a;
	struct sock b;
};

FIXTURE_VARIANT(backed)
{
	char *(*map)(size_t len);
};

FIXTURE_VARIANT_ADD(backed, anonymous) { pages };
FIXTURE_VARIANT_ADD(backed, system_v) { system_v_pages };
FIXTURE_VARIANT_ADD(backed, transparent) { transparent_pages };
FIXTURE_VARIANT_ADD(backed, hugetlb) { hugetlb_pages };

FIXTURE_SETUP(backed)
{
	pooled_begin(_metadata);
	open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
}

FIXTURE_TEARDOWN(backed)
{
}

/* Neither is aligned, and the window lies across the end of a huge page. */
TEST_F(backed, a_region_pins_the_pages_that_it_touches_and_a_window_finds_its_own)
{
	size_t len = HUGE_PAGE + 40 * PAGE, offset = HUGE_PAGE - 20 * PAGE + 7, span = 40 * PAGE;
	char *memory = variant->map(2 * HUGE_PAGE) + PAGE + 5;
	long pinned = pinned_pages();
	uint64_t pool = pool_add(&self->a, memory, len, RDS_ACCESS_ALL), cookie;

	EXPECT_EQ(len / PAGE + 1, pinned_pages() - pinned);
	cookie = window_over(&self->a, pool, offset, span);
	reach_fill(&self->b, cookie, span, 1);
	EXPECT_TRUE(has_pattern(memory + offset, span, 1));
	EXPECT_TRUE(is_zero(memory + offset - PAGE, PAGE));
	EXPECT_TRUE(is_zero(memory + offset + span, PAGE));
	pattern_fill(memory + offset, span, 2);
	EXPECT_TRUE(reach_finds(&self->b, cookie, span, 2));

	must(window_unbind(&self->a, cookie));
	must(pool_free(&self->a, pool));
	pin_cache_drop(&self->a);
	pin_cache_drop(&self->b);
	EXPECT_EQ(pinned, pinned_pages());
}

TEST_F(bare, memory_that_is_not_writable_can_only_be_read)
{
	char *memory = pattern_pages(POOL, 3);
	uint64_t pool;

	must(mprotect(memory, POOL, PROT_READ));
	pool = pool_add(&self->a, memory, POOL, RDS_ACCESS_READ);
	EXPECT_TRUE(reach_finds(&self->b,
				window_bind(&self->a, window_of(pool, 0, POOL, RDS_ACCESS_READ)),
				POOL, 3));
	EXPECT_ERRNO(EFAULT, pool_try(&self->a, memory, POOL, RDS_ACCESS_WRITE, &pool));
	EXPECT_ERRNO(EFAULT, pool_try(&self->a, memory, POOL, RDS_ACCESS_ATOMIC, &pool));
}

/* Until its first write, such memory is the kernel's one page of zeros. */
TEST_F(bare, a_region_for_reading_shows_what_is_first_written_later)
{
	char *memory = pages(POOL);
	uint64_t pool = pool_add(&self->a, memory, POOL, RDS_ACCESS_READ);

	pattern_fill(memory, POOL, 4);
	EXPECT_TRUE(reach_finds(&self->b,
				window_bind(&self->a, window_of(pool, 0, POOL, RDS_ACCESS_READ)),
				POOL, 4));
}

TEST_F(pooled, a_region_keeps_pages_that_are_unmapped)
{
	uint64_t cookie;

	pattern_fill(self->memory, POOL, 5);
	must(munmap(self->memory, POOL));
	ASSERT_EQ(self->memory, mmap(self->memory, POOL, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	cookie = window_over(&self->a, self->pool, 0, POOL);
	EXPECT_TRUE(reach_finds(&self->b, cookie, POOL, 5));
	reach_fill(&self->b, cookie, POOL, 6);
	EXPECT_TRUE(reach_finds(&self->b, cookie, POOL, 6));
	EXPECT_TRUE(is_zero(self->memory, POOL));
}

TEST_F(bare, a_handle_is_never_0_and_never_comes_again)
{
	uint64_t handles[40], shared = pool_of(&self->b, PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		handles[i] = i % 3 ? pool_of(&self->a, PAGE) :
				     pool_share(&self->a, &self->b, shared);
		EXPECT_NE(0, handles[i]);
		EXPECT_ERRNO(ENOENT, pool_free(&self->a, 0));
		EXPECT_ERRNO(ENOENT, pool_free(&self->a, handles[i] ^ 1ULL << 32));
		for (size_t old = 0; old < i; old++)
			ASSERT_EQ(ENOENT, error_of(pool_free(&self->a, handles[old])));
		must(pool_free(&self->a, handles[i]));
	}
}

TEST_F(bare, a_hole_partway_or_a_lost_handle_leaves_no_pin)
{
	char *memory = pages(5 * MIB);
	long pinned = pinned_pages();
	uint64_t handle = NO_HANDLE;

	must(munmap(memory + 5 * MIB - 2 * PAGE, PAGE));
	EXPECT_EQ(EFAULT, add_error(&self->a, (uintptr_t)memory, 5 * MIB, &handle));
	/* This one is small enough for the cache. */
	EXPECT_EQ(EFAULT, add_error(&self->a, (uintptr_t)memory + 4 * MIB, MIB, &handle));
	EXPECT_EQ(pinned, pinned_pages());
	EXPECT_EQ(EFAULT, add_error(&self->a, (uintptr_t)memory, MIB, bad_pointer()));
	EXPECT_EQ(pinned, pinned_pages());
	EXPECT_EQ(NO_HANDLE, handle);
}

/* A handle that was left would keep its region, and so its pin and its charge. */
TEST_F(bare, a_call_that_fails_leaves_no_handle_and_no_charge)
{
	long pinned = pinned_pages();
	pid_t user = child_start();
	uint64_t handle;

	if (!user) {
		become_limited();
		EXPECT_EQ(EFAULT, add_error(&self->a, (uintptr_t)pages(POOL), POOL + 1, &handle));
		EXPECT_EQ(EFAULT, add_error(&self->a, (uintptr_t)pages(POOL), POOL, bad_pointer()));
		handle = pool_of(&self->a, POOL);
		EXPECT_ERRNO(EFAULT, pool_try_share(&self->b, self->a.fd, handle, bad_pointer()));
		must(pool_free(&self->a, handle));
		_exit(0);
	}
	ASSERT_EQ(0, child_result(user));
	EXPECT_EQ(ALLOWANCE, allowance_left());
	pin_cache_drop(&self->a);
	EXPECT_EQ(pinned, pinned_pages());
}

TEST_F(bare, each_region_is_charged_for_every_page_that_it_touches)
{
	char *memory = pages(POOL);
	uint64_t first, second;

	become_limited();
	pool_add(&self->a, memory + PAGE - 1, 2, RDS_ACCESS_READ);
	first = pool_add(&self->a, memory, 10 * PAGE, RDS_ACCESS_ALL);
	second = pool_add(&self->b, memory, 10 * PAGE, RDS_ACCESS_ALL);
	/* These two cost no locked memory. */
	region_get(&self->a, memory, 3 * PAGE, 0);
	window_over(&self->a, first, 0, 10 * PAGE);
	EXPECT_EQ(ALLOWANCE - 22, allowance_left());
	must(pool_free(&self->b, second));
	EXPECT_EQ(ALLOWANCE - 12, allowance_left());
	sock_close(&self->a);
	EXPECT_EQ(ALLOWANCE, allowance_left());
}

TEST_F(bare, a_limit_of_0_binds_only_those_without_the_capability)
{
	uint64_t handle;

	limit_locked_memory(0);
	pool_of(&self->a, POOL);
	become_nobody();
	EXPECT_EQ(ENOMEM, add_error(&self->a, (uintptr_t)pages(PAGE), 1, &handle));
}

TEST_F(pooled, sharing_is_checked_in_order)
{
	int udp = must(socket(AF_INET, SOCK_DGRAM, 0)), file = must(open("/", O_RDONLY));
	uint64_t *nowhere = bad_pointer();

	EXPECT_ERRNO(EINVAL, pool_try_share(&self->b, -1, NO_HANDLE, NULL));
	EXPECT_ERRNO(EBADF, pool_try_share(&self->b, -1, NO_HANDLE, nowhere));
	EXPECT_ERRNO(EBADF, pool_try_share(&self->b, file, NO_HANDLE, nowhere));
	EXPECT_ERRNO(EBADF, pool_try_share(&self->b, udp, NO_HANDLE, nowhere));
	EXPECT_ERRNO(ENOENT, pool_try_share(&self->b, self->a.fd, NO_HANDLE, nowhere));
	EXPECT_ERRNO(ENOENT, pool_try_share(&self->a, self->b.fd, self->pool, nowhere));
	EXPECT_ERRNO(ENOENT, pool_try_share(&self->b, sock_unbound(), self->pool, nowhere));
	EXPECT_ERRNO(EFAULT, pool_try_share(&self->b, self->a.fd, self->pool, nowhere));
	EXPECT_ERRNO(ENOENT, pool_free(&self->b, self->pool));
}

TEST_F(pooled, only_windows_through_a_handle_keep_it_busy)
{
	uint64_t second = pool_share(&self->a, &self->a, self->pool);
	uint64_t shared = pool_share(&self->b, &self->a, self->pool);
	uint64_t cookie = window_over(&self->b, shared, 0, POOL);

	window_over(&self->a, second, 0, POOL);
	EXPECT_ERRNO(EBUSY, pool_free(&self->a, second));
	EXPECT_ERRNO(EBUSY, pool_free(&self->b, shared));
	EXPECT_ERRNO(0, pool_free(&self->a, self->pool));
	reach_fill(&self->a, cookie, POOL, 7);
	EXPECT_TRUE(has_pattern(self->memory, POOL, 7));
}

TEST_F(bare, sharing_adds_no_right)
{
	uint64_t pool = pool_add(&self->a, pages(PAGE), PAGE, RDS_ACCESS_READ);

	pool = pool_share(&self->b, &self->a, pool);
	EXPECT_EQ(EACCES, bind_error(&self->b, window_of(pool, 0, 1, RDS_ACCESS_WRITE)));
	EXPECT_EQ(0, bind_error(&self->b, window_of(pool, 0, 1, RDS_ACCESS_READ)));
}

#define SHARERS 3

struct shared_pool {
	uint64_t handle;
	uint64_t cookies[SHARERS];
	struct sock sharers[SHARERS];
};

/* The process cannot even see the memory, and may lock none. */
static void share_and_bind(struct shared_pool *pool, int i, const struct sock *first, char *memory)
{
	const struct sock *sock = &pool->sharers[i];

	must(munmap(memory, POOL));
	limit_locked_memory(0);
	become_nobody();
	pool->cookies[i] = window_over(sock, pool_share(sock, first, pool->handle), i * PAGE, PAGE);
}

TEST_F(bare, processes_share_a_region_that_is_pinned_and_paid_for_once)
{
	static const int transports[SHARERS] = { RDS_TRANS_IB, RDS_TRANS_TCP, TRANS_LOOPBACK };
	struct shared_pool *pool = (void *)shared_pages(sizeof(*pool));
	char *memory = shared_pages(POOL);
	long pinned = pinned_pages();
	struct sock users[SHARERS];
	pid_t child;

	pin_cache_off();
	child = child_start();
	if (!child) {
		become_limited();
		pool->handle = pool_add(&self->a, memory, POOL, RDS_ACCESS_ALL);
		_exit(0);
	}
	ASSERT_EQ(0, child_result(child));
	for (int i = 0; i < SHARERS; i++) {
		open_two(transports[i], AF_INET, &pool->sharers[i], &users[i]);
		child = child_start();
		if (!child) {
			share_and_bind(pool, i, &self->a, memory);
			_exit(0);
		}
		ASSERT_EQ(0, child_result(child));
	}
	sock_close(&self->a);

	for (int i = 0; i < SHARERS; i++) {
		EXPECT_EQ(POOL / PAGE, pinned_pages() - pinned);
		EXPECT_EQ(ALLOWANCE - POOL / PAGE, allowance_left());
		reach_fill(&users[i], pool->cookies[i], PAGE, 10 + i);
		EXPECT_TRUE(has_pattern(memory + i * PAGE, PAGE, 10 + i));
		sock_close(&pool->sharers[i]);
	}
	EXPECT_EQ(pinned, pinned_pages());
	EXPECT_EQ(ALLOWANCE, allowance_left());
}

/* A region with a window, a classic key, an unused pin, and two transfers that cannot leave. */
static void hold_pins_of_every_kind(const struct sock *sock)
{
	window_over(sock, pool_of(sock, POOL), 0, POOL);
	region_get(sock, pages(PAGE), PAGE, 0);
	must(pool_free(sock, pool_of(sock, PAGE)));
	must(reach_start(sock, READ, 1, 0, pages(POOL), POOL));
	must(reach_start(sock, WRITE, 1, 0, pattern_pages(POOL, 8), POOL));
}

TEST_F(bare, sigkill_in_mid_transfer_leaves_no_pin_and_no_charge)
{
	struct cable cable = open_apart(IPV4, &self->a, &self->b);
	long pinned = pinned_pages();
	pid_t victim;
	int status;

	ping(&self->a);
	cable_cut(&cable);
	victim = child_start();
	if (!victim) {
		become_limited();
		hold_pins_of_every_kind(&self->a);
		raise(SIGSTOP);
		_exit(0);
	}
	sock_close(&self->a);
	must(waitpid(victim, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	EXPECT_GT(pinned_pages() - pinned, 3 * POOL / PAGE);
	must(kill(victim, SIGKILL));
	EXPECT_EQ(128 + SIGKILL, child_result(victim));
	wait_until(pinned_pages() == pinned);
	EXPECT_EQ(ALLOWANCE, allowance_left());
}

/* The socket lives on, so the call itself must let go. */
TEST_F(bare, sigkill_while_pinning_leaves_no_pin)
{
	char *memory = shared_pages(256 * MIB);
	long pinned = pinned_pages();
	pid_t victim = child_start();

	/* A hole at the end, so that there is no region even if the signal is late. */
	while (!victim)
		add_error(&self->a, (uintptr_t)memory, 256 * MIB + 1, bad_pointer());
	wait_until(pinned_pages() > pinned);
	must(kill(victim, SIGKILL));
	EXPECT_EQ(128 + SIGKILL, child_result(victim));
	EXPECT_EQ(pinned, pinned_pages());
}

/* It takes seconds, and would show nothing new in a 32-bit program. */
#ifdef __LP64__
TEST_F(bare, a_window_reaches_the_far_end_of_a_gibibyte)
{
	char *memory = pages(GIB), *end = memory + GIB - POOL;
	long pinned = pinned_pages();
	uint64_t pool = pool_add(&self->a, memory, GIB, RDS_ACCESS_ALL), cookie;

	EXPECT_EQ(GIB / PAGE, pinned_pages() - pinned);
	EXPECT_EQ(ERANGE, bind_error(&self->a, window_of(pool, GIB - 1, 2, RDS_ACCESS_ALL)));
	cookie = window_over(&self->a, pool, GIB - POOL, POOL);
	reach_fill(&self->b, cookie, POOL, 9);
	EXPECT_TRUE(has_pattern(end, POOL, 9));
	pattern_fill(end, POOL, 10);
	EXPECT_TRUE(reach_finds(&self->b, cookie, POOL, 10));
	sock_close(&self->a);
	sock_close(&self->b);
	EXPECT_EQ(pinned, pinned_pages());
}
#endif

TEST_HARNESS_MAIN
