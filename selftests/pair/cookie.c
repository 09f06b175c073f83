// SPDX-License-Identifier: GPL-2.0
/*
 * A stale cookie of a's opens nothing, even where the adapter's keys come again.
 *
 * Two cookies for one page each, from two adapters or two lives of one, are the same once in
 * 2^28 if their keys have the same index. So a case here fails by chance once in a million runs.
 */
#include <inttypes.h>

#include "lib/export.h"
#include "lib/pair.h"

#define BATCH 200

#define SECOND "second"
#define SECOND_ADDRESS "198.51.100.1"

/* On each CPU 65 MRs take turns, and each has 256 keys. */
#define KEYS_RECUR_AFTER (65 * 256)
#define REGISTRATIONS asked_for("RDS_REGISTRATIONS", KEYS_RECUR_AFTER + 300)
#define REUSED_LEN (8 * PAGE)

static struct sock open_for_cookies(int transport, int family)
{
	skip_unless_reloadable(A);
	return pair_open(transport, family);
}

PAIR_FIXTURE(stale, open_for_cookies)
FIXTURE_VARIANT_ADD(stale, rdma) { RDS_TRANS_IB, AF_INET };

/* Keys for one page. Only a has more of them than the first. */
struct batch {
	struct export first;
	uint64_t cookies[BATCH];
};

static struct batch register_batch(const struct sock *sock)
{
	struct batch batch = {};
	char *page = pages(PAGE);

	for (unsigned int i = 0; on(A) && i < scaled(BATCH); i++)
		batch.cookies[i] = region_get(sock, page, PAGE, 0);
	batch.first = export_of(batch.cookies[0], page, PAGE);
	return batch;
}

static void expect_apart(const struct sock *sock, const struct batch *old, const struct batch *new)
{
	struct export stale = new->first;

	stale.cookie = old->first.cookie;
	greet(sock);
	expect_no_access(sock, stale, RDS_ACCESS_WRITE);
	expect_access(sock, new->first, RDS_ACCESS_WRITE);
	for (unsigned int i = 0; on(A) && i < scaled(BATCH); i++)
		for (unsigned int j = 0; j < scaled(BATCH); j++)
			if (old->cookies[i] == new->cookies[j])
				fail("the cookie %#" PRIx64 " came again", old->cookies[i]);
}

/* The socket of a comes back under its name, on an adapter that has issued no key. */
static void renew(struct sock *sock, bool modules_too)
{
	/* Stock would send the new incarnation whatever it still holds. */
	if (on(B))
		must(cancel_sent(sock));
	meet();
	if (on(A)) {
		sock_close(sock);
		if (modules_too)
			modules_unload();
		device_remove();
		device_return();
		if (modules_too)
			modules_load("");
		*sock = sock_like(sock);
	}
	meet();
}

static void expect_new_cookies_after_renewal(struct sock *sock, bool modules_too)
{
	struct batch old, new;

	renew(sock, modules_too);
	old = register_batch(sock);
	renew(sock, modules_too);
	new = register_batch(sock);
	expect_apart(sock, &old, &new);
}

TEST_F(stale, no_cookie_comes_again_after_a_reboot)
{
	expect_new_cookies_after_renewal(&self->sock, true);
}

TEST_F(stale, no_cookie_comes_again_on_a_new_device)
{
	expect_new_cookies_after_renewal(&self->sock, false);
}

static void remove_second_adapter(const char *name, long value)
{
	run("rdma link delete " SECOND "; ip link delete " SECOND);
}

static struct sock open_on_second_adapter(void)
{
	run("ip link add " SECOND " up type veth peer name " SECOND "-peer");
	undo_later(remove_second_adapter, NULL, 0);
	run("ip link set " SECOND "-peer up && ip address add " SECOND_ADDRESS "/32 dev " SECOND);
	run("rdma link add " SECOND " type rxe netdev " SECOND);
	return sock_open_on(RDS_TRANS_IB, addr_parse(SECOND_ADDRESS, 0));
}

TEST_F(stale, two_adapters_have_no_cookie_in_common)
{
	struct batch ours, others;
	struct sock second = {};

	renew(&self->sock, false);
	if (on(A))
		second = open_on_second_adapter();
	others = register_batch(&second);
	ours = register_batch(&self->sock);
	expect_apart(&self->sock, &others, &ours);
}

/* With the key in the upper half, cookies sort by key and then by address. */
static uint64_t halves_swapped(uint64_t cookie)
{
	return cookie << 32 | cookie >> 32;
}

static int compare_cookies(const void *one, const void *other)
{
	uint64_t a = halves_swapped(*(const uint64_t *)one);
	uint64_t b = halves_swapped(*(const uint64_t *)other);

	return (a > b) - (a < b);
}

static bool have_one_key(uint64_t cookie, uint64_t other)
{
	return (uint32_t)cookie == (uint32_t)other;
}

static void expect_no_overlap(uint64_t *cookies, size_t count)
{
	qsort(cookies, count, sizeof(*cookies), compare_cookies);
	for (size_t i = 1; i < count; i++)
		if (have_one_key(cookies[i - 1], cookies[i]) &&
		    (cookies[i] >> 32) - (cookies[i - 1] >> 32) < REUSED_LEN)
			fail("the cookies %#" PRIx64 " and %#" PRIx64 " overlap", cookies[i - 1],
			     cookies[i]);
}

static uint64_t earlier_with_last_key(const uint64_t *cookies, size_t count)
{
	for (size_t i = 0; i < count - 1; i++)
		if (have_one_key(cookies[i], cookies[count - 1]))
			return cookies[i];
	fail("the last of %zu keys is new, so the case shows nothing", count);
}

TEST_F_TIMEOUT(stale, a_key_that_recurs_on_a_reused_mr_has_other_addresses,
	       TEST_TIMEOUT_DEFAULT * (1 + REGISTRATIONS / KEYS_RECUR_AFTER))
{
	size_t count = REGISTRATIONS;
	uint64_t *cookies = (void *)pages(count * sizeof(*cookies));
	char *memory = pages(REUSED_LEN);
	struct sock *sock = &self->sock;
	struct export stale, live;

	restart(A, sock, "reuse_mrs=1");
	stay_on_this_cpu();
	for (size_t i = 0; on(A) && i < count; i++) {
		if (i)
			must(region_free(sock, cookies[i - 1], 0));
		cookies[i] = region_get(sock, memory, REUSED_LEN, 0);
	}
	live = export_of(cookies[count - 1], memory, REUSED_LEN);
	stale = export_of(on(A) ? earlier_with_last_key(cookies, count) : 0, memory, PAGE);
	greet(sock);
	expect_no_access(sock, stale, RDS_ACCESS_WRITE);
	expect_access(sock, live, RDS_ACCESS_WRITE);
	if (on(A))
		expect_no_overlap(cookies, count);
}

TEST_HARNESS_MAIN
