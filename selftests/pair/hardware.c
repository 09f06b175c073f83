// SPDX-License-Identifier: GPL-2.0
/*
 * The modules cope with the quirks of real adapters. Soft-RoCE imitates those on the checking
 * kernel (selftests/vm/rxe/), and warns where the driver would have corrupted memory.
 */
#include <fcntl.h>

#include "lib/atomic.h"
#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"

#define RXE_PARAMETERS "/sys/module/rdma_rxe/parameters/"
#define REFUSE_CONTROL_QP RXE_PARAMETERS "refuse_loopback"
#define STALL_CONTROL_QP RXE_PARAMETERS "stall_loopback"

static long kernel_warnings(void)
{
	return read_number("/sys/kernel/warn_count");
}

static struct sock link_on_profile(int transport, int family)
{
	if (!has_profile())
		skip("Soft-RoCE imitates no adapter");
	return pair_link(transport, family);
}

PAIR_FIXTURE(imitated, link_on_profile)
FIXTURE_VARIANT_ADD(imitated, rdma) { RDS_TRANS_IB, AF_INET };

#define RESETS 12

TEST_F(imitated, links_reset_under_load_draw_no_warning)
{
	long warnings = kernel_warnings();
	struct load load = load_begin(&self->sock);

	for (int i = 0; i < RESETS; i++) {
		load_launch(&load);
		if (on(A)) {
			wait_until(link_is_up(&self->sock));
			break_link_here(&self->sock);
		}
		load_land(&load);
	}
	load_end(&load);
	EXPECT_EQ(warnings, kernel_warnings());
}

/* With bounce buffers, the adapter and the CPU each have their own copy of the window. */
TEST_F(imitated, the_cpu_finds_what_a_silent_write_has_left)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), old;
	uint64_t cookie = on(A) ? export_memory(sock, word, sizeof(*word), 0) : import_cookie(sock);

	if (on(A))
		hear(sock, "done");
	else
		ASSERT_EQ(0, transfer_run(sock, transfer_of(WRITE, cookie, word, sizeof(*word))));
	meet();
	if (on(B)) {
		*word = 5;
		ASSERT_EQ(0, reach(sock, WRITE, cookie, 0, word, sizeof(*word)));
		ASSERT_EQ(0, reach_add(sock, cookie, 0, &old, 1));
		EXPECT_EQ(5, old);
	}
	meet();
}

TEST_F(imitated, an_atomic_keeps_what_the_owner_has_added)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1), old;
	uint64_t cookie = on(A) ? export_memory(sock, word, sizeof(*word), 0) : import_cookie(sock);

	__atomic_fetch_add(word, 5, __ATOMIC_SEQ_CST);
	meet();
	if (on(B)) {
		ASSERT_EQ(0, reach_add(sock, cookie, 0, &old, 1));
		EXPECT_EQ(5, old);
	}
	meet();
}

TEST_F(imitated, a_release_keeps_what_the_owner_stored_after_the_message)
{
	const struct sock *sock = &self->sock;
	uint64_t *word = words(1);
	uint64_t cookie = on(A) ? export_memory(sock, word, sizeof(*word), 0) : import_cookie(sock);

	if (on(B)) {
		ASSERT_EQ(0, transfer_run(sock, transfer_of(WRITE, cookie, word, sizeof(*word))));
		return;
	}
	hear(sock, "done");
	*word = 5;
	must(region_free(sock, cookie, 0));
	EXPECT_EQ(5, *word);
}

/* More than the longest page list that any driver mishandles. */
#define REGION_MIB 40
#define SPOT 100

/* Returns false if the window is too long for the adapter. */
static bool try_window(struct pool pool, size_t offset, size_t len, struct export *export)
{
	struct rds_window_args args = window_of(pool.handle, offset, len, RDS_ACCESS_ALL);
	uint64_t cookie = 0;

	if (on(A) && window_try(pool.sock, args, &cookie)) {
		if (errno != EMSGSIZE)
			fail("a window of %zu bytes: %m", len);
		cookie = 0;
	}
	*export = export_of(cookie, pool.start + offset, len);
	return export->cookie;
}

static void expect_exact_window(const struct sock *sock, struct export export)
{
	expect_access(sock, export_part(export, 0, SPOT), RDS_ACCESS_WRITE);
	expect_access(sock, export_part(export, export.len / 2 - PAGE, 2 * PAGE), RDS_ACCESS_WRITE);
	expect_access(sock, export_part(export, export.len - SPOT, SPOT), RDS_ACCESS_WRITE);
	expect_no_access(sock, export_part(export, export.len, 1), RDS_ACCESS_WRITE);
	if (on(A))
		must(window_unbind(sock, export.cookie));
}

TEST_F(imitated, a_window_of_any_size_works_to_the_byte_or_is_too_long)
{
	static const size_t page_counts[] = { 3, 512, 513, 8192, 8193 };
	const struct sock *sock = &self->sock;
	long warnings = kernel_warnings();
	size_t size = REGION_MIB * MIB;
	struct rds_limits limits;
	struct pool pool;
	struct export export;

	/* The limit on a region caps the longest window, which must fit with an offset. */
	pool = pool_over(sock, pages(size + PAGE), size + PAGE);
	sysctl_set("/proc/sys/net/rds/max_region_mib", REGION_MIB);
	must(get_raw(sock->fd, RDS_LIMITS, &limits, sizeof(limits)));

	for (size_t i = 0; i < ARRAY_SIZE(page_counts); i++) {
		size_t len = page_counts[i] * PAGE - 2;

		if (try_window(pool, 1, len, &export))
			expect_exact_window(sock, export);
		else
			EXPECT_GT(len, limits.max_window);
	}
	ASSERT_TRUE(try_window(pool, PAGE - 1, limits.max_window, &export));
	expect_exact_window(sock, export);
	EXPECT_EQ(warnings, kernel_warnings());
}

TEST_F(imitated, links_have_queues_of_their_own_if_a_shared_one_is_refused)
{
	const char *queue;

	if (!profile_is("bnxt_re"))
		skip("this adapter refuses no shared queue");
	expect_service(&self->sock);
	queue = only_object(ctl("srq show dev %s", device_name()));
	EXPECT_FALSE(member(queue, "shared"));
	EXPECT_GT(member(queue, "links"), 0);
}

static struct sock unlinked_on_irdma(int transport, int family)
{
	if (!profile_is("irdma"))
		skip("only irdma blames the wrong request");
	return never_linked(transport, family);
}

/* What is sent during the outage is posted in one burst, when the link comes up. */
PAIR_FIXTURE(burst, unlinked_on_irdma)
FIXTURE_VARIANT_ADD(burst, rdma) { RDS_TRANS_IB, AF_INET };

#define WORD sizeof(uint64_t)
/* So many go ahead of the bad one that a completion among them retires the link's greeting. */
#define BAD 40
#define BURST 48

/* Runs b's @transfers, of which number BAD has a bad key, and fills in their @statuses. */
static void run_burst(const struct sock *sock, struct transfer *transfers, int *statuses)
{
	if (on(A))
		outage_begin(RDS_TRANS_IB);
	meet();
	transfers[BAD].cookie ^= 1;
	for (int i = 0; on(B) && i < BURST; i++) {
		transfers[i].flags |= RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT;
		transfers[i].token = i;
		transfers[i].text = "";
		must(transfer_start(sock, transfers[i]));
	}
	meet();
	if (on(A))
		outage_end();
	for (int i = 0; on(B) && i < BURST; i++) {
		struct received got = receive(sock, NULL, 0, 0);

		if (!got.has_status || got.status.user_token >= BURST)
			fail("only %d transfers were reported", i);
		statuses[got.status.user_token] = got.status.status;
	}
	meet();
}

/* Transfer i writes word i of @words to word i of a page of a's. Returns that page's cookie. */
static uint64_t plan_writes(const struct sock *sock, struct transfer *transfers, uint64_t *words)
{
	uint64_t cookie = on(A) ? export_memory(sock, pages(PAGE), PAGE, 0) : import_cookie(sock);

	pattern_fill(words, BURST * WORD, 1);
	for (int i = 0; i < BURST; i++) {
		transfers[i] = transfer_of(WRITE, cookie, &words[i], WORD);
		transfers[i].offset = i * WORD;
	}
	return cookie;
}

TEST_F(burst, no_good_write_is_blamed_for_a_bad_key)
{
	uint64_t words[BURST], *landed = (void *)pages(PAGE);
	const struct sock *sock = &self->sock;
	struct transfer transfers[BURST];
	uint64_t cookie = plan_writes(sock, transfers, words);
	int statuses[BURST];

	run_burst(sock, transfers, statuses);
	if (on(B)) {
		ASSERT_EQ(RDS_RDMA_SUCCESS, reach(sock, READ, cookie, 0, landed, sizeof(words)));
		for (int i = 0; i < BURST; i++) {
			EXPECT_EQ(i == BAD ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS, statuses[i]);
			EXPECT_EQ(i == BAD ? 0 : words[i], landed[i]);
		}
	}
	meet();
}

/*
 * A repeated WRITE leaves no trace of its own. So a READ of its word goes just ahead of it,
 * and can find that word written only if the two run for a second time.
 */
TEST_F(burst, no_write_ahead_of_a_bad_key_runs_twice)
{
	uint64_t words[BURST], *seen = (void *)pages(PAGE);
	const struct sock *sock = &self->sock;
	struct transfer transfers[BURST];
	uint64_t cookie = plan_writes(sock, transfers, words);
	int statuses[BURST];

	transfers[BAD - 2] = transfer_of(READ, cookie, seen, WORD);
	transfers[BAD - 2].offset = transfers[BAD - 1].offset;
	transfers[BAD - 1].flags |= RDS_RDMA_FENCE;
	run_burst(sock, transfers, statuses);
	if (on(B)) {
		EXPECT_EQ(0, *seen);
		ASSERT_EQ(RDS_RDMA_SUCCESS,
			  reach(sock, READ, cookie, (BAD - 1) * WORD, seen, WORD));
		EXPECT_EQ(words[BAD - 1], *seen);
	}
	meet();
}

/* A new zone of host a has no link and no control queue pair, and ends with the case. */
static struct sock unlinked_in_zone(int transport, int family)
{
	int lane;

	if (access(STALL_CONTROL_QP, F_OK))
		skip("only the harness's own Soft-RoCE can break the control queue pair");
	skip_if_stock(A, "has no control queue pair");
	lane = fresh_lane();
	if (on(A))
		zone_add("hardware", lane, "owner 0");
	return pair_open_lane(family, lane);
}

PAIR_FIXTURE(control, unlinked_in_zone)
FIXTURE_VARIANT_ADD(control, rdma) { RDS_TRANS_IB, AF_INET };

/* Turns that switch on in a. Returns the kernel's log, from now on. */
static int break_control_qp(const char *rxe_switch)
{
	int log = must(open("/dev/kmsg", O_RDONLY | O_NONBLOCK));

	must(lseek(log, 0, SEEK_END));
	if (on(A))
		sysctl_set(rxe_switch, 1);
	return log;
}

/* The log must have @count lines about the control queue pair, which say @what. */
static void expect_logged(int log, unsigned int count, const char *what)
{
	unsigned int found = 0;
	char line[2048];
	ssize_t len;

	while ((len = read(log, line, sizeof(line) - 1)) > 0) {
		line[len] = '\0';
		if (!strstr(line, "control queue pair"))
			continue;
		if (!strstr(line, what))
			fail("the kernel logged %s", line);
		found++;
	}
	if (errno != EAGAIN)
		fail("reading the kernel's log: %m");
	if (found != count)
		fail("the kernel logged \"%s\" %u times, not %u", what, found, count);
}

static struct export export_by_get_mr(const struct sock *sock)
{
	char *page = pages(PAGE);

	return export_of(on(A) ? region_get(sock, page, PAGE, 0) : 0, page, PAGE);
}

static struct export export_by_map(const struct sock *sock)
{
	char *page = pages(PAGE);

	return export_of(on(A) ? region_map(sock, page, PAGE, 0) : cookie_receive(sock),
			 page, PAGE);
}

static void expect_free_to_revoke(const struct sock *sock, struct export export)
{
	expect_access(sock, export, RDS_ACCESS_WRITE);
	if (on(A))
		must(region_free(sock, export.cookie, RDS_RDMA_INVALIDATE));
	expect_no_access(sock, export, RDS_ACCESS_WRITE);
}

static void expect_fallback(const struct sock *sock, const char *rxe_switch, const char *what)
{
	int log = break_control_qp(rxe_switch);
	struct export got, mapped;

	if (on(A) && error_of(region_try(sock, pages(PAGE), PAGE)) != EAGAIN)
		fail("RDS_GET_MR without a link did not give EAGAIN: %m");
	greet(sock);
	got = export_by_get_mr(sock);
	mapped = export_by_map(sock);
	/* This ends with a refusal, so the second key has to outlive its link. */
	expect_free_to_revoke(sock, got);
	expect_free_to_revoke(sock, mapped);
	expect_logged(log, on(A), what);
}

TEST_F(control, classic_calls_use_a_link_if_it_cannot_be_made)
{
	expect_fallback(&self->sock, REFUSE_CONTROL_QP, "cannot be made");
}

TEST_F(control, classic_calls_use_a_link_if_it_stalls)
{
	expect_fallback(&self->sock, STALL_CONTROL_QP, "stalled");
}

TEST_F(control, a_key_from_before_a_stall_is_still_revoked)
{
	const struct sock *sock = &self->sock;
	struct export export;

	greet(sock);
	export = export_by_get_mr(sock);
	break_control_qp(STALL_CONTROL_QP);
	expect_free_to_revoke(sock, export);
	expect_free_to_revoke(sock, export_by_get_mr(sock));
}

/* A wait that runs its course is logged, so silence shows that the signal cut this one short. */
TEST_F(control, a_process_that_waits_for_a_stall_can_be_killed)
{
	const struct sock *sock = &self->sock;
	long stalls = read_number(RXE_PARAMETERS "stalls");
	int log = break_control_qp(STALL_CONTROL_QP);
	pid_t child;

	greet(sock);
	if (on(A)) {
		child = child_start();
		if (!child)
			_exit(error_of(region_try(sock, pages(PAGE), PAGE)));
		wait_until(read_number(RXE_PARAMETERS "stalls") > stalls);
		must(kill(child, SIGKILL));
		EXPECT_EQ(128 + SIGKILL, child_result(child));
		expect_logged(log, 0, "stalled");
	}
	expect_free_to_revoke(sock, export_by_get_mr(sock));
	expect_logged(log, on(A), "stalled");
}

TEST_HARNESS_MAIN
