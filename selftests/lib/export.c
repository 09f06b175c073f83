// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "atomic.h"
#include "export.h"
#include "link.h"
#include "memory.h"
#include "partner.h"

#define IN_FLIGHT 4

struct pool pool_over(const struct sock *sock, char *start, size_t len)
{
	if (on(B))
		return (struct pool){};
	return (struct pool){ sock, start, pool_add(sock, start, len, RDS_ACCESS_ALL) };
}

struct export export_of(uint64_t cookie, char *start, size_t len)
{
	uint64_t theirs = swap(cookie);

	return (struct export){ .cookie = on(A) ? cookie : theirs, .start = start, .len = len };
}

struct export export_window(struct pool pool, size_t offset, size_t len, uint64_t flags)
{
	if (on(B))
		return export_of(0, NULL, len);
	return export_of(window_bind(pool.sock, window_of(pool.handle, offset, len, flags)),
			 pool.start + offset, len);
}

struct export export_page(const struct sock *sock, uint64_t flags)
{
	return export_window(pool_over(sock, pages(PAGE), PAGE), 0, PAGE, flags);
}

struct export export_part(struct export export, ssize_t offset, size_t len)
{
	export.offset = offset;
	export.len = len;
	return export;
}

static const char *name_of_right(uint64_t right)
{
	return right == RDS_ACCESS_READ ? "read" : right == RDS_ACCESS_WRITE ? "write" : "atomic";
}

/* A transfer's offset is unsigned, so a negative one is applied to the cookie's address instead. */
static int try_access(const struct sock *sock, struct export export, uint64_t right, void *local)
{
	uint64_t cookie = export.cookie + (export.offset < 0 ? (uint64_t)export.offset << 32 : 0);
	uint64_t flags = right == RDS_ACCESS_WRITE ? WRITE : READ | RDS_RDMA_FENCE;
	struct transfer transfer = transfer_of(flags, cookie, local, export.len);
	struct atomic add = atomic_add(cookie, local, 1);

	transfer.offset = export.offset < 0 ? 0 : export.offset;
	add.args.remote_addr = transfer.offset;
	return right == RDS_ACCESS_ATOMIC ? atomic_run(sock, add) : transfer_run(sock, transfer);
}

/* Fills each side's buffer with a new pattern, whose seed is *@seed on a and one more on b. */
static char *prepare(struct export export, uint64_t *seed)
{
	static uint64_t seeds;
	char *bytes = on(A) ? export.start + export.offset : pages(export.len);

	seeds += 2;
	*seed = seeds;
	pattern_fill(bytes, export.len, *seed + on(B));
	meet();
	return bytes;
}

void expect_access(const struct sock *sock, struct export export, uint64_t right)
{
	uint64_t seed;
	char *bytes;
	int status;

	if (right == RDS_ACCESS_ATOMIC)
		export.len = sizeof(uint64_t);
	bytes = prepare(export, &seed);
	if (on(A)) {
		hear(sock, "done");
	} else {
		status = try_access(sock, export, right, bytes);
		if (status)
			fail("the %s at %zd has status %d", name_of_right(right), export.offset,
			     status);
	}
	/* A pattern's first word is its seed, so the atomic add of 1 turns a's pattern into b's. */
	if (on(A) ? right != RDS_ACCESS_READ : right == RDS_ACCESS_WRITE)
		seed++;
	if (!has_pattern(bytes, export.len, seed))
		fail("the %s at %zd left the wrong bytes", name_of_right(right), export.offset);
	greet(sock);
}

void expect_no_access(const struct sock *sock, struct export export, uint64_t right)
{
	uint64_t seed;
	char *bytes = prepare(export, &seed);

	if (on(B)) {
		int status = try_access(sock, export, right, bytes);

		if (!is_refusal(status))
			fail("the %s of %zu bytes at %zd was not refused, but has status %d",
			     name_of_right(right), export.len, export.offset, status);
	}
	greet(sock);
	if (!has_pattern(bytes, export.len, seed + on(B)))
		fail("the refused %s at %zd changed memory", name_of_right(right), export.offset);
}

static int next_status(const struct sock *sock)
{
	struct received got = receive(sock, NULL, 0, 0);

	if (!got.has_status)
		fail("a transfer was not reported");
	if (got.status.status != RDS_RDMA_SUCCESS && got.status.status != RDS_RDMA_REMOTE_ERROR)
		fail("a transfer has status %d", got.status.status);
	return got.status.status;
}

void transfer_until_refused(const struct sock *sock, struct export export, uint64_t direction,
			    char *local)
{
	struct transfer transfer =
		transfer_of(direction | RDS_RDMA_NOTIFY_ME, export.cookie, local, export.len);
	uint64_t since = now_ms();

	for (int i = 0; i < IN_FLIGHT; i++)
		must(transfer_start(sock, transfer));
	if (next_status(sock))
		fail("the first transfer failed");
	tell(0);
	do {
		if (now_ms() - since > timeout_ms())
			fail("the key still works");
		must(transfer_start(sock, transfer));
	} while (next_status(sock) != RDS_RDMA_REMOTE_ERROR);
	for (int i = 1; i < IN_FLIGHT; i++)
		next_status(sock);
}
