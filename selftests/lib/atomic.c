// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "atomic.h"
#include "memory.h"

static struct atomic atomic_of(int type, uint64_t cookie, uint64_t *old)
{
	return (struct atomic){
		.type = type,
		.args = { .cookie = cookie, .local_addr = (uintptr_t)old },
		.text = "done",
	};
}

struct atomic atomic_add(uint64_t cookie, uint64_t *old, uint64_t add)
{
	struct atomic atomic = atomic_of(RDS_CMSG_ATOMIC_FADD, cookie, old);

	atomic.args.fadd.add = add;
	return atomic;
}

struct atomic atomic_swap(uint64_t cookie, uint64_t *old, uint64_t compare,
			  uint64_t swap)
{
	struct atomic atomic = atomic_of(RDS_CMSG_ATOMIC_CSWP, cookie, old);

	atomic.args.cswp.compare = compare;
	atomic.args.cswp.swap = swap;
	return atomic;
}

struct atomic add_masked(struct atomic add, uint64_t nocarry_mask)
{
	add.type = RDS_CMSG_MASKED_ATOMIC_FADD;
	add.args.m_fadd.nocarry_mask = nocarry_mask;
	return add;
}

struct atomic swap_masked(struct atomic swap, uint64_t compare_mask,
			  uint64_t swap_mask)
{
	swap.type = RDS_CMSG_MASKED_ATOMIC_CSWP;
	swap.args.m_cswp.compare_mask = compare_mask;
	swap.args.m_cswp.swap_mask = swap_mask;
	return swap;
}

void control_add_atomic(struct control *control, struct atomic atomic)
{
	control_add(control, atomic.type, &atomic.args, sizeof(atomic.args));
}

ssize_t atomic_start(const struct sock *sock, struct atomic atomic)
{
	struct control control = {};

	control_add_atomic(&control, atomic);
	return send_with(sock, atomic.text, strlen(atomic.text), &control, 0);
}

int atomic_run(const struct sock *sock, struct atomic atomic)
{
	atomic.args.flags |= RDS_RDMA_NOTIFY_ME;
	atomic.args.user_token = new_token();
	must(atomic_start(sock, atomic));
	return transfer_status(sock, atomic.args.user_token);
}

uint64_t *words(size_t count)
{
	return (uint64_t *)pages(count * sizeof(uint64_t));
}
