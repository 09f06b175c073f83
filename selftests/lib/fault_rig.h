/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the programs local/failing_* share. They make a system call with its first allocation or
 * user copy failing, then with its second failing, and so on. Each time the call must either
 * succeed whole, or fail and leave nothing behind, so that it can be made again.
 *
 * A program describes each call in a struct call, and gives that to try_each_fault() or sweep().
 */
#ifndef LIB_FAULT_RIG_H
#define LIB_FAULT_RIG_H

#include <sys/syscall.h>

#include "fault.h"
#include "pooled.h"

#include <linux/capability.h>

SHARED_FIXTURES_BEGIN

#define SMALL 100
/* A payload of this length takes chunks of three sizes. */
#define LARGE (41 * KIB)
#define SPAN (2 * PAGE)
/* A rebind needs two keys, so it fails if an earlier call has left one charged. */
#define KEY_QUOTA 2
#define MOST_FAULTS 500

struct call {
	const char *name;
	void (*prepare)(void);
	long (*make)(void);		/* one system call, and nothing else */
	void (*expect_nothing)(void);	/* after a failure */
	void (*expect_all)(void);	/* after a success; releases what the call made */
	int error;			/* what it may give besides ENOMEM and EFAULT */
	bool makes_key;
	bool may_need_nothing;
};

/* The calls under test are made on @a, and @b is its peer. */
static struct sock a, b;
static char *payload, *inbox, *memory, *remote;
static uint64_t cookie, seed;

static char progress[128];

#define CHECK(condition)						\
	do {								\
		if (!(condition))					\
			fail("%s: not true: %s", progress, #condition);	\
	} while (0)

static bool is_documented(const struct call *call, int error)
{
	if (call->makes_key && a.transport == RDS_TRANS_IB && (error == EAGAIN || error == EBUSY))
		return true;
	return error == ENOMEM || error == EFAULT || error == call->error;
}

static void prepare(const struct call *call)
{
	/* A range that is still pinned would need fewer allocations. */
	pin_cache_drop(&a);
	seed++;
	if (call->prepare)
		call->prepare();
}

/* Returns whether the call got as far as the fault. With @nth 0 there is none. */
static bool attempt(const struct call *call, unsigned int nth)
{
	uint64_t stored;
	bool injected;
	int error;

	snprintf(progress, sizeof(progress), "%s, fault %u", call->name, nth);
	prepare(call);
	stored = cookie;
	fault_arm(nth);
	error = error_of(call->make());
	injected = fault_disarm() && nth;

	if (error && !(injected && is_documented(call, error)))
		fail("%s: %s", progress, strerror(error));
	CHECK(!error || cookie == stored);
	if (error && call->expect_nothing)
		call->expect_nothing();
	if (error && call->make() < 0)
		fail("%s: the call failed again: %m", progress);
	call->expect_all();
	return injected;
}

static long pins_held(void)
{
	pin_cache_drop(&a);
	pin_cache_drop(&b);
	return pinned_pages();
}

static int pages_uncharged(void)
{
	static char *range;
	int count = ALLOWANCE;
	uint64_t region;

	range = range ?: pages(ALLOWANCE * PAGE);
	while (pool_try(&a, range, count * PAGE, RDS_ACCESS_ALL, &region))
		CHECK(errno == ENOMEM && --count);
	must(pool_free(&a, region));
	return count;
}

static void try_each_fault(struct call call)
{
	unsigned int nth = 1;

	/* Run once without a fault, or this program's own page faults would use some faults up. */
	attempt(&call, 0);
	while (attempt(&call, nth))
		CHECK(++nth < MOST_FAULTS);
	CHECK(nth > 1 || call.may_need_nothing);
}

/* For a call that handles memory. A key or a handle that it left behind shows by its pins. */
static void sweep(struct call call)
{
	int uncharged = pages_uncharged();
	long pins = pins_held();

	try_each_fault(call);
	wait_until(pins_held() == pins);
	wait_until(pages_uncharged() == uncharged);
}

static struct call keyed(struct call call)
{
	call.makes_key = true;
	return call;
}

/* The caller is charged as another user, but stays root to count pins. */
static void become_chargeable(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	limit_locked_memory(ALLOWANCE * PAGE);
	must(setresuid(65534, 0, 0));
	must(syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	must(syscall(SYS_capset, &header, sets));
}

static void begin(struct __test_metadata *test)
{
	test_begin(test);
	skip_if_stock(this_side(), "is not held to this");
	faults_enable();
	sysctl_set(MAX_USER_KEYS, KEY_QUOTA);
	payload = pattern_pages(LARGE, 1);
	inbox = pattern_pages(LARGE + PAGE, 1);
	memory = pattern_pages(SPAN, 1);
	remote = pattern_pages(SPAN, 1);
	become_chargeable();
}

/* "faulty": on loopback, on an RDMA address, and over a TCP link between two namespaces. Few cases
 * use it, each for many calls, because making namespaces takes longer than the faults do.
 */
FIXTURE(faulty)
{
};

FIXTURE_VARIANT(faulty)
{
	int transport;
	int family;
	bool apart;
};

FIXTURE_VARIANT_ADD(faulty, loopback) { TRANS_LOOPBACK, .family = AF_INET6 };
FIXTURE_VARIANT_ADD(faulty, rdma) { RDS_TRANS_IB, .family = AF_INET };
FIXTURE_VARIANT_ADD(faulty, apart) { RDS_TRANS_TCP, AF_INET, true };

FIXTURE_SETUP(faulty)
{
	begin(_metadata);
	if (variant->apart)
		open_apart(IPV4, &a, &b);
	else
		open_two(variant->transport, variant->family, &a, &b);
	ping(&a);
}

FIXTURE_TEARDOWN(faulty)
{
}

/* "once": for the cases that open their own sockets. */
FIXTURE(once)
{
};

FIXTURE_SETUP(once)
{
	begin(_metadata);
}

FIXTURE_TEARDOWN(once)
{
}

SHARED_FIXTURES_END

#endif
