// SPDX-License-Identifier: GPL-2.0
#include <sys/resource.h>
#include <unistd.h>

#include "cookie.h"
#include "host.h"
#include "info.h"
#include "memory.h"
#include "pins.h"
#include "window.h"

void limit_locked_memory(size_t bytes)
{
	struct rlimit limit = { bytes, bytes };

	must(setrlimit(RLIMIT_MEMLOCK, &limit));
}

void become_limited(void)
{
	limit_locked_memory(ALLOWANCE * PAGE);
	become_nobody();
}

static int largest_region(void)
{
	struct sock sock = sock_open(addr_parse("127.0.0.1", 0));
	char *memory = pages((ALLOWANCE + 1) * PAGE);
	int count = ALLOWANCE + 1;
	uint64_t handle;

	for (; count && pool_try(&sock, memory, count * PAGE, RDS_ACCESS_ALL, &handle); count--)
		if (errno != ENOMEM)
			fail("adding a region of %d pages: %m", count);
	return count;
}

/* A child gives up root for this, because the caller needs root to count pinned pages later. */
int allowance_left(void)
{
	pid_t child = child_start();

	if (!child) {
		become_limited();
		_exit(largest_region());
	}
	return child_result(child);
}

int pages_registrable(const struct sock *sock)
{
	static char *memory;
	int fits = 0, too_many = MIB / PAGE + 1;

	memory = memory ?: pages(MIB);
	while (too_many - fits > 1) {
		int count = (fits + too_many) / 2;
		uint64_t cookie;
		struct rds_get_mr_args args = region_args(memory, count * PAGE, 0, &cookie);

		if (!set_raw(sock->fd, RDS_GET_MR, &args, sizeof(args))) {
			must(region_free(sock, cookie, 0));
			fits = count;
		} else if (errno == ENOMEM) {
			too_many = count;
		} else {
			fail("registering %d pages: %m", count);
		}
	}
	pin_cache_drop(sock);
	return fits;
}

void pin_allowance_off(void)
{
	if (!is_stock(this_side()))
		sysctl_set(MAX_USER_PIN_KIB, 0);
}

void pin_cache_off(void)
{
	if (!is_stock(this_side()))
		sysctl_set(PIN_CACHE_KIB, 0);
}

void pin_cache_drop(const struct sock *sock)
{
	must(region_free(sock, 0, 0));
}

struct lookups pin_cache_lookups(void)
{
	return (struct lookups){ counter("pin_cache_hit"), counter("pin_cache_miss") };
}

struct lookups pin_cache_since(struct lookups before)
{
	struct lookups now = pin_cache_lookups();

	return (struct lookups){ now.hits - before.hits, now.misses - before.misses };
}
