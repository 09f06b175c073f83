// SPDX-License-Identifier: GPL-2.0
#include "atomic.h"
#include "memory.h"
#include "reach.h"

ssize_t reach_start(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
		    void *local, size_t len)
{
	uint64_t flags = direction | RDS_RDMA_SILENT | RDS_RDMA_NOTIFY_ME;
	struct transfer transfer = transfer_of(flags, cookie, local, len);

	transfer.offset = offset;
	transfer.text = "";
	return transfer_start(sock, transfer);
}

int reach(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
	  void *local, size_t len)
{
	must(reach_start(sock, direction, cookie, offset, local, len));
	return transfer_status(sock, 0);
}

int reach_add(const struct sock *sock, uint64_t cookie, uint64_t offset, uint64_t *old,
	      uint64_t add)
{
	struct atomic atomic = atomic_add(cookie, old, add);

	atomic.args.remote_addr = offset;
	atomic.args.flags = RDS_RDMA_SILENT;
	atomic.text = "";
	return atomic_run(sock, atomic);
}

static bool is_allowed(int status)
{
	if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_REMOTE_ERROR)
		fail("an operation ended with the status %d", status);
	return status == RDS_RDMA_SUCCESS;
}

void reach_fill(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed)
{
	if (!is_allowed(reach(sock, WRITE, cookie, 0, pattern_pages(len, seed), len)))
		fail("a WRITE of %zu bytes was refused", len);
}

bool reach_finds(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed)
{
	char *copy = pages(len);

	if (!is_allowed(reach(sock, READ, cookie, 0, copy, len)))
		fail("a READ of %zu bytes was refused", len);
	return has_pattern(copy, len, seed);
}

uint64_t rights_of(const struct sock *sock, uint64_t cookie)
{
	static _Alignas(8) uint64_t word;
	uint64_t rights = 0;

	if (is_allowed(reach(sock, READ, cookie, 0, &word, sizeof(word))))
		rights |= RDS_ACCESS_READ;
	if (is_allowed(reach(sock, WRITE, cookie, 0, &word, sizeof(word))))
		rights |= RDS_ACCESS_WRITE;
	if (is_allowed(reach_add(sock, cookie, 0, &word, 0)))
		rights |= RDS_ACCESS_ATOMIC;
	return rights;
}
