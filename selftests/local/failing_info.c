// SPDX-License-Identifier: GPL-2.0
/* Injects faults into getsockopt(), for a socket's options and for the RDS_INFO_* lists. */
#include "lib/fault_send.h"

/* The next getsockopt(), and what it gave. */
static struct {
	int name;
	socklen_t len;
	long result;
} option;

static long make_get(void)
{
	option.len = LARGE;
	option.result = getsockopt(a.fd, SOL_RDS, option.name, inbox, &option.len);
	return option.result;
}

static void clear_inbox(void)
{
	memset(inbox, 0xff, PAGE);
}

/* The answer without a fault is the same, but for numbers that acks still move. */
static void expect_answer(void)
{
	bool moves = option.name == RDS_INFO_COUNTERS || option.name == RDS_INFO_TCP_SOCKETS ||
		     option.name == RDS6_INFO_TCP_SOCKETS;
	socklen_t len = LARGE;

	CHECK(getsockopt(a.fd, SOL_RDS, option.name, payload, &len) == option.result);
	CHECK(len == option.len);
	CHECK(!memcmp(inbox, payload, moves && len ? sizeof(uint32_t) : len));
}

/* As on stock, the RDS_INFO options say EAGAIN if they cannot store their records. */
static void try_getting(int name)
{
	char title[32];
	struct call call = { title, clear_inbox, make_get, .expect_all = expect_answer };

	snprintf(title, sizeof(title), "getsockopt %d", name);
	option.name = name;
	call.error = name >= RDS_INFO_FIRST ? EAGAIN : 0;
	try_each_fault(call);
}

TEST_F(once, getting_options_and_information)
{
	open_apart(IPV4, &a, &b);
	ping(&a);
	deliver_small();
	/* An ack must not empty a queue between two looks at it. */
	must(set_raw(a.fd, RDS_CANCEL_SENT_TO, NULL, 0));

	try_getting(RDS_RECVERR);
	try_getting(RDS_CONG_MONITOR);
	try_getting(SO_RDS_TRANSPORT);
	for (int name = RDS_INFO_FIRST; name <= RDS_INFO_LAST; name++)
		if (error_of(get_raw(a.fd, name, inbox, LARGE)) != ENOPROTOOPT)
			try_getting(name);
}

TEST_HARNESS_MAIN
