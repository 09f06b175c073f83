/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The common code of the programs local/failing_*. They make a system call with its first
 * allocation or user copy failing, then with its second failing, and so on. Each time, the call
 * must either succeed completely, or fail and leave nothing behind, so that it can be made again.
 *
 * A program describes each call in a struct call, and passes that to try_each_fault() or sweep().
 */
#ifndef LIB_FAULT_RIG_H
#define LIB_FAULT_RIG_H

#include <sys/syscall.h>

#include "fault.h"
#include "pooled.h"

#include <linux/capability.h>

SHARED_FIXTURES_BEGIN

#define SMALL 100
/* A payload of this length is stored in chunks of three different sizes. */
#define LARGE (41 * KIB)
#define SPAN (2 * PAGE)
/* A rebind needs two keys, so with this quota it fails if an earlier call has leaked one. */
#define KEY_QUOTA 2
#define MOST_FAULTS 500

struct call {
	const char *name;
	void (*prepare)(void);
	long (*make)(void);		/* makes the system call, and no other */
	void (*expect_nothing)(void);	/* checks that a failure left no trace */
	void (*expect_all)(void);	/* checks a success, and releases what it made */
	int error;			/* an errno allowed besides ENOMEM and EFAULT */
	bool makes_key;
	bool may_need_nothing;
};

/* The calls under test are made on the socket @a, which sends to @b. */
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
	/* Empty the pin cache, because a range that is still pinned needs fewer allocations. */
	pin_cache_drop(&a);
	seed++;
	if (call->prepare)
		call->prepare();
}

/* Makes the call with the @nth fault, or with none for 0. Returns whether the fault was hit. */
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

	/* Run once without a fault first, or this program's own page faults would use up faults. */
	attempt(&call, 0);
	while (attempt(&call, nth))
		CHECK(++nth < MOST_FAULTS);
	CHECK(nth > 1 || call.may_need_nothing);
}

/*
 * Like try_each_fault(), for a call that pins memory. It also checks that no page stays pinned or
 * charged, which would mean that a key or a handle has leaked.
 */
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

/*
 * Makes RLIMIT_MEMLOCK apply to the caller, by changing its real user and dropping CAP_IPC_LOCK.
 * The effective user stays root, which pinned_pages() needs.
 */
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

/*
 * The fixture "faulty" runs on loopback, on an RDMA address, and over a TCP link between two
 * namespaces. Each of its few cases tries many calls, because making the namespaces takes longer
 * than trying the faults.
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

/* The fixture "once" has no variants and no sockets. Its cases open their own. */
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
