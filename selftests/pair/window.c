// SPDX-License-Identifier: GPL-2.0
/* What a window of a's allows, as host b finds out by trying. */
#include <signal.h>
#include <sys/mman.h>

#include "lib/export.h"
#include "lib/pair.h"

#define WORD sizeof(uint64_t)
#define LEN 8200
#define LARGE (16 * MIB)
#define HUGE_PAGE (2 * MIB)
#define HUGE_PAGES "/proc/sys/vm/nr_hugepages"

/* An MR is reused only once more than this many of its size are spare. */
#define RESTING_MRS 64

static struct sock link_for_windows(int transport, int family)
{
	skip_if_stock(A, "has no windows");
	return link_for_transfers(transport, family);
}

/* "windows": b may be stock, which takes a second to get over each refusal. */
PAIR_FIXTURE(windows, link_for_windows)
FIXTURE_VARIANT_ADD(windows, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(windows, tcp) { RDS_TRANS_TCP, AF_INET };

/* The window starts and ends inside a page, and spans a boundary of huge pages. */
static void expect_exact_bounds(const struct sock *sock, char *memory)
{
	struct pool pool = pool_over(sock, memory, LARGE);
	struct export export = export_window(pool, LARGE / 2 - 5000, LEN, RDS_ACCESS_ALL);

	expect_access(sock, export, RDS_ACCESS_READ);
	expect_access(sock, export, RDS_ACCESS_WRITE);
	if (on(A) && !(is_zero(export.start - PAGE, PAGE) && is_zero(export.start + LEN, PAGE)))
		fail("the write went beyond the window");
	expect_no_access(sock, export_part(export, 0, LEN + 1), RDS_ACCESS_WRITE);
	if (is_stock(B))
		return;
	expect_no_access(sock, export_part(export, -1, 1), RDS_ACCESS_WRITE);
	expect_no_access(sock, export_part(export, -1, 1), RDS_ACCESS_READ);
	expect_no_access(sock, export_part(export, LEN, 1), RDS_ACCESS_READ);
	expect_no_access(sock, export_part(export, -WORD, WORD), RDS_ACCESS_ATOMIC);
	expect_no_access(sock, export_part(export, LEN, WORD), RDS_ACCESS_ATOMIC);
	expect_access(sock, export_part(export, LEN - WORD, WORD), RDS_ACCESS_ATOMIC);
}

TEST_F(windows, a_window_in_a_large_region_opens_exactly_its_bytes)
{
	expect_exact_bounds(&self->sock, pages(LARGE));
}

static char *huge_pages(size_t len)
{
	char *start;

	sysctl_set(HUGE_PAGES, read_number(HUGE_PAGES) + len / HUGE_PAGE);
	start = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		     -1, 0);
	if (start == MAP_FAILED)
		skip("the host has no room for huge pages");
	return start;
}

TEST_F(extended, a_window_on_huge_pages_opens_exactly_its_bytes)
{
	expect_exact_bounds(&self->sock, on(A) ? huge_pages(LARGE) : NULL);
}

static const uint64_t rights[] = { RDS_ACCESS_READ, RDS_ACCESS_WRITE, RDS_ACCESS_ATOMIC };

static void expect_only(const struct sock *sock, struct export export, uint64_t right)
{
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		if (rights[i] != right)
			expect_no_access(sock, export, rights[i]);
	expect_access(sock, export, right);
}

TEST_F(extended, windows_over_the_same_bytes_each_have_their_own_right)
{
	struct pool pool = pool_over(&self->sock, pages(PAGE), PAGE);
	struct export exports[ARRAY_SIZE(rights)];

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		exports[i] = export_window(pool, 0, PAGE, rights[i]);
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		expect_only(&self->sock, exports[i], rights[i]);
}

TEST_F(windows, read_only_memory_can_be_read_but_not_written)
{
	const struct sock *sock = &self->sock;
	char *memory = pattern_pages(PAGE, this_side());
	struct transfer transfer;
	uint64_t handle;

	if (on(A)) {
		must(mprotect(memory, PAGE, PROT_READ));
		handle = pool_add(sock, memory, PAGE, RDS_ACCESS_READ);
		tell(window_bind(sock, window_of(handle, 0, PAGE, RDS_ACCESS_READ)));
		hear(sock, "done");
	} else {
		transfer = transfer_of(WRITE, learn(), memory, PAGE);
		EXPECT_REFUSAL(transfer_run(sock, transfer));
		transfer.flags = READ;
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, transfer));
	}
	EXPECT_TRUE(has_pattern(memory, PAGE, A));
}

static struct rds_window_args in_place_of(struct export old, struct rds_window_args args)
{
	args.old_cookie = old.cookie;
	return args;
}

TEST_F(extended, a_rebind_kills_the_old_key_and_lets_go_of_its_region)
{
	const struct sock *sock = &self->sock;
	struct pool first = pool_over(sock, pages(PAGE), PAGE);
	struct pool second = pool_over(sock, pages(PAGE), PAGE);
	struct export new, old = export_window(first, 0, PAGE, RDS_ACCESS_WRITE);
	struct rds_window_args rebind =
		in_place_of(old, window_of(second.handle, 100, PAGE, RDS_ACCESS_READ));
	uint64_t cookie = 0;

	if (on(A)) {
		EXPECT_ERRNO(ERANGE, window_try(sock, rebind, &cookie));
		EXPECT_ERRNO(EBUSY, pool_free(sock, first.handle));
	}
	expect_access(sock, old, RDS_ACCESS_WRITE);

	rebind.length = 200;
	new = export_of(on(A) ? window_bind(sock, rebind) : 0, second.start + 100, 200);
	expect_no_access(sock, old, RDS_ACCESS_WRITE);
	if (on(A)) {
		EXPECT_ERRNO(0, pool_free(sock, first.handle));
		EXPECT_ERRNO(EBUSY, pool_free(sock, second.handle));
	}
	expect_access(sock, new, RDS_ACCESS_READ);
}

TEST_F(extended, an_unbind_kills_one_key_for_every_access)
{
	const struct sock *sock = &self->sock;
	struct pool pool = pool_over(sock, pages(PAGE), PAGE);
	struct export gone = export_window(pool, 0, PAGE, RDS_ACCESS_ALL);
	struct export kept = export_window(pool, 0, PAGE, RDS_ACCESS_ALL);

	expect_access(sock, gone, RDS_ACCESS_WRITE);
	if (on(A))
		must(window_unbind(sock, gone.cookie));
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		expect_no_access(sock, gone, rights[i]);
	expect_access(sock, kept, RDS_ACCESS_WRITE);
}

static struct export bind_by_message(const struct sock *sock, char *start,
				     struct rds_window_args args)
{
	struct export export = { .start = start + args.offset, .len = args.length };

	args.cookie_addr = (uintptr_t)&export.cookie;
	if (on(A))
		must(send_control(sock, "bound", RDS_CMSG_WINDOW_BIND, &args, sizeof(args)));
	else
		export.cookie = hear(sock, "bound").cookie;
	if (swap(export.cookie) != export.cookie)
		fail("the cookie that came is not the one that was stored");
	return export;
}

TEST_F(windows, a_message_can_bind_and_rebind)
{
	const struct sock *sock = &self->sock;
	struct pool pool = pool_over(sock, pages(4 * PAGE), 4 * PAGE);
	struct rds_window_args args = window_of(pool.handle, 77, PAGE, RDS_ACCESS_WRITE);
	struct export new, old = bind_by_message(sock, pool.start, args);

	expect_access(sock, old, RDS_ACCESS_WRITE);
	args = window_of(pool.handle, 2 * PAGE + 1, PAGE, RDS_ACCESS_READ);
	new = bind_by_message(sock, pool.start, in_place_of(old, args));
	expect_access(sock, new, RDS_ACCESS_READ);
	expect_no_access(sock, old, RDS_ACCESS_WRITE);
}

TEST_F(extended, a_window_for_one_use_outlasts_atomics_but_not_a_transfer)
{
	const struct sock *sock = &self->sock;
	struct pool pool = pool_over(sock, pages(PAGE), PAGE);
	struct export export = export_window(pool, 0, PAGE, RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE);

	expect_access(sock, export, RDS_ACCESS_ATOMIC);
	expect_access(sock, export, RDS_ACCESS_WRITE);
	expect_no_access(sock, export, RDS_ACCESS_WRITE);
	if (on(A))
		EXPECT_ERRNO(0, pool_free(sock, pool.handle));
}

TEST_F(extended, a_window_outlives_a_reset_by_either_host)
{
	const struct sock *sock = &self->sock;
	struct export export = export_page(sock, RDS_ACCESS_ALL);

	for (enum side side = A; side <= B; side++) {
		if (on(side))
			break_link_here(sock);
		greet(sock);
		for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
			expect_access(sock, export, rights[i]);
	}
}

TEST_F(extended, a_window_may_be_as_large_as_the_adapter_allows)
{
	const struct sock *sock = &self->sock;
	size_t len = over_tcp(sock) ? 5 * MIB : 512 * PAGE;
	struct pool pool = pool_over(sock, pages(len + PAGE), len + PAGE);
	struct rds_window_args unaligned = window_of(pool.handle, 1, len, RDS_ACCESS_READ);
	struct export export;
	uint64_t cookie;

	if (!over_tcp(sock) && (!device_is_soft() || has_profile()))
		skip("only the limit of Soft-RoCE is known");
	if (on(A))
		EXPECT_ERRNO(over_tcp(sock) ? 0 : EMSGSIZE, window_try(sock, unaligned, &cookie));
	export = export_window(pool, 0, len, RDS_ACCESS_ALL);
	expect_access(sock, export_part(export, MIB - 100, LEN), RDS_ACCESS_READ);
	expect_access(sock, export_part(export, len - LEN, LEN), RDS_ACCESS_WRITE);
	expect_access(sock, export_part(export, len - WORD, WORD), RDS_ACCESS_ATOMIC);
	expect_no_access(sock, export_part(export, len, 1), RDS_ACCESS_WRITE);
}

/* Host a fetches a block from b, and offers it as soon as it is there. */
TEST_F(extended, a_fenced_bind_comes_after_the_read_that_fills_its_window)
{
	const struct sock *sock = &self->sock;
	const size_t len = 128 * KIB;
	char *memory = pattern_pages(len, this_side());
	struct pool pool = pool_over(sock, memory, len);
	struct transfer get;

	if (on(B)) {
		export_memory(sock, memory, len, 0);
		hear(sock, "done");
		return;
	}
	get = transfer_of(READ | RDS_RDMA_NOTIFY_ME, import_cookie(sock), memory, len);
	must(transfer_start(sock, get));
	window_bind(sock, window_of(pool.handle, 0, len, RDS_ACCESS_READ | RDS_RDMA_FENCE));
	set_blocking(sock, false);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 0));
	EXPECT_TRUE(has_pattern(memory, len, B));
}

TEST_F(extended, a_fence_waits_while_a_transfer_is_unanswered)
{
	const struct sock *sock = &self->sock;
	struct pool pool = pool_over(sock, pages(PAGE), PAGE);
	struct rds_window_args plain = window_of(pool.handle, 0, PAGE, RDS_ACCESS_READ);
	struct rds_window_args fenced = plain;
	uint64_t cookie;

	if (on(B)) {
		export_memory(sock, pages(PAGE), PAGE, 0);
		return;
	}
	fenced.flags |= RDS_RDMA_FENCE;
	cookie = import_cookie(sock);
	outage_begin(variant->transport);
	must(transfer_start(sock, transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, "!", 1)));
	set_timeout(sock->fd, SO_SNDTIMEO, 20);
	EXPECT_ERRNO(ETIMEDOUT, window_try(sock, fenced, &cookie));
	set_blocking(sock, false);
	EXPECT_ERRNO(EAGAIN, window_try(sock, fenced, &cookie));
	EXPECT_ERRNO(0, window_try(sock, plain, &cookie));
	outage_end();

	set_timeout(sock->fd, SO_SNDTIMEO, timeout_ms());
	set_blocking(sock, true);
	EXPECT_ERRNO(0, window_try(sock, fenced, &cookie));
	EXPECT_TRUE(receive(sock, NULL, 0, MSG_DONTWAIT).has_status);
}

/* An adapter chooses all of a key but its last byte, and keeps that for an MR's life. */
static uint32_t mr_of(uint64_t cookie)
{
	return (uint32_t)cookie >> 8;
}

/* Unbinds @cookie, and binds until its MR is back. No key may ever come twice. */
static uint64_t cycle(struct pool pool, uint64_t cookie, uint64_t right)
{
	static uint32_t keys[16 * RESTING_MRS];
	static size_t nr_keys;
	uint32_t mr = mr_of(cookie);
	unsigned int binds = 0;

	do {
		if (nr_keys == ARRAY_SIZE(keys))
			fail("the MR is not reused");
		keys[nr_keys++] = cookie;
		must(window_unbind(pool.sock, cookie));
		cookie = window_bind(pool.sock, window_of(pool.handle, 0, PAGE, right));
		for (size_t i = 0; i < nr_keys; i++)
			if (keys[i] == (uint32_t)cookie)
				fail("a key recurred after %zu binds", nr_keys - i);
		binds++;
	} while (mr_of(cookie) != mr);
	if (binds <= RESTING_MRS)
		fail("an MR was reused after only %u binds", binds);
	return cookie;
}

TEST_F(on_rdma, a_reused_mr_has_a_new_key_and_only_its_new_rights)
{
	struct sock *sock = &self->sock;
	struct export old, export;
	struct pool pool;

	skip_if_any_stock("is slow to get over a reload");
	restart(A, sock, "reuse_mrs=1");
	stay_on_this_cpu();
	greet(sock);
	pool = pool_over(sock, pages(PAGE), PAGE);
	export = export_window(pool, 0, PAGE, RDS_ACCESS_ALL);
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		old = export;
		export = export_of(on(A) ? cycle(pool, old.cookie, rights[i]) : 0,
				   pool.start, PAGE);
		expect_no_access(sock, old, rights[i]);
		expect_only(sock, export, rights[i]);
	}
	/* More than the 256 keys that one MR has. */
	for (int i = 0; on(A) && i < 6; i++)
		export.cookie = cycle(pool, export.cookie, RDS_ACCESS_ALL);
}

/* promise.c has the owner's end. */
TEST_F(extended, killing_the_user_in_mid_transfer_leaves_no_pin)
{
	struct sock doomed = pair_open_beside(&self->sock);
	long pinned = pinned_pages();
	struct pool pool = pool_over(&doomed, pages(64 * KIB), 64 * KIB);
	struct export export = export_window(pool, 0, 64 * KIB, RDS_ACCESS_ALL);

	if (on(A)) {
		/* The child has begun, and now its parent knows. */
		tell(learn());
	} else {
		pid_t child = child_start();

		if (!child)
			transfer_until_refused(&doomed, export, READ, pages(export.len));
		sock_close(&doomed);
		learn();
		EXPECT_GE(pinned_pages(), export.len / PAGE);
		must(kill(child, SIGKILL));
		EXPECT_EQ(128 + SIGKILL, child_result(child));
	}
	meet();
	if (on(A))
		sock_close(&doomed);
	wait_until(pinned_pages() <= pinned);
	greet(&self->sock);
}

TEST_HARNESS_MAIN
