// SPDX-License-Identifier: GPL-2.0
/*
 * Loading the modules, adding a zone, resizing a queue and the first use of an address, with
 * each of their allocations failing in turn, or with the TCP port taken. What a failure
 * leaves behind shows in the next attempt, or in kmemleak's scan at the end.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "lib/ctl.h"
#include "lib/local.h"
#include "lib/reach.h"
#include "lib/starve.h"

/* Every buffer is a few more allocations, and they are all alike. */
#define FEW_BUFFERS "srq_buffers=1"

FIXTURE(setup) {};
FIXTURE_TEARDOWN(setup) {}

FIXTURE_SETUP(setup)
{
	local_begin(_metadata);
	skip_unless_reloadable(this_side());
}

static void expect_working(int transport)
{
	char *page = pages(PAGE);
	struct sock a, b;

	open_two(transport, AF_INET, &a, &b);
	expect_no_trace(&a, &b);
	reach_fill(&b, region_get(&a, page, PAGE, 0), PAGE, 1);
	if (!has_pattern(page, PAGE, 1))
		fail("a WRITE did not land");
	sock_close(&a);
	sock_close(&b);
}

/* @attempt arms the fault, and returns whether it succeeded. The last one meets no fault. */
static void fail_each(bool (*attempt)(unsigned int nth))
{
	unsigned int failures = 0, before;
	bool succeeded;

	for (unsigned int nth = 1;; nth++) {
		before = allocations_failed();
		succeeded = attempt(nth);
		if (allocations_failed() == before)
			break;
		failures += !succeeded;
	}
	if (!succeeded || !failures)
		fail("%u attempts failed at a fault, and the one without %s", failures,
		     succeeded ? "succeeded" : "failed too");
}

static const char *module, *parameters;

/* Short of memory, the kernel refuses a socket with the middle two, and a port with the last. */
static bool means_no_memory(int error)
{
	return error == ENOMEM || error == ENFILE || error == ENOBUFS || error == EADDRINUSE;
}

static bool load_module(unsigned int nth)
{
	int error;

	fault_arm(nth);
	error = module_try_load(module, parameters);
	fault_disarm();
	if (error && !means_no_memory(error))
		fail("loading %s with fault %u: %s", module, nth, strerror(error));
	if (!error)
		module_unload(module);
	return !error;
}

static void load_with_each_fault(const char *name, const char *its_parameters)
{
	module = name;
	parameters = its_parameters;
	fail_each(load_module);
	if (module_try_load(name, parameters))
		fail("%s does not load", name);
}

TEST_F_TIMEOUT(setup, a_module_that_fails_to_load_can_be_loaded_again, 10 * TEST_TIMEOUT_DEFAULT)
{
	faults_keep_to_modules();
	modules_unload();
	faults_spare(NOISY_SLAB_CREATION);
	load_with_each_fault("rds", "");
	faults_spare(NOISY_VMALLOC);
	load_with_each_fault("rds_tcp", "");
	load_with_each_fault("rds_rdma", FEW_BUFFERS);
	expect_working(RDS_TRANS_TCP);
	expect_working(RDS_TRANS_IB);
}

/* The count outlasts an exec, though not a fork. */
static bool ctl_with_fault(unsigned int nth, const char *arguments)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "echo %u >/proc/self/fail-nth && exec rds-ctl %s 2>/dev/null", nth, arguments);
	return !system(command);
}

static bool add_zone(unsigned int nth)
{
	bool added = ctl_with_fault(nth, "zone add frail tos 248 owner 0 peer 192.0.2.0/24");

	if (added)
		ctl("zone del frail");
	else if (strstr(ctl("srq show").text, "frail"))
		fail("a zone that was refused at fault %u has a queue", nth);
	return added;
}

static bool enlarge_queue(unsigned int nth)
{
	uint64_t depth = member(srq_of("default"), "depth");
	char arguments[128];
	bool set;

	snprintf(arguments, sizeof(arguments), "srq set dev %s depth %u", device_name(),
		 (unsigned int)depth + 1);
	set = ctl_with_fault(nth, arguments);
	if (member(srq_of("default"), "depth") != depth + set)
		fail("after fault %u, the depth is not what rds-ctl said", nth);
	return set;
}

TEST_F_TIMEOUT(setup, a_zone_or_a_queue_is_made_whole_or_not_at_all, 10 * TEST_TIMEOUT_DEFAULT)
{
	faults_keep_to_modules();
	modules_unload();
	modules_load(FEW_BUFFERS);
	fail_each(add_zone);
	fail_each(enlarge_queue);
	expect_working(RDS_TRANS_IB);
}

static bool bind_to_unused_address(unsigned int nth)
{
	union addr addr = addr_parse("127.0.0.77", 4000);
	int fd = sock_unbound(), error;

	fault_arm(nth);
	error = error_of(bind_to(fd, addr));
	fault_disarm();
	if (error && (error != ENOMEM || bind_to(fd, addr)))
		fail("a bind that met fault %u gave %d, or could not be repeated", nth, error);
	close(fd);
	return !error;
}

TEST_F(setup, the_first_bind_to_an_address_can_be_repeated)
{
	faults_keep_to_modules();
	fail_each(bind_to_unused_address);
}

static int take_tcp_port(void)
{
	int fd = must(socket(AF_INET, SOCK_STREAM, 0));

	must(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	must(bind_to(fd, addr_parse("0.0.0.0", RDS_TCP_PORT)));
	must(listen(fd, 1));
	return fd;
}

TEST_F(setup, only_the_hosts_own_tcp_port_has_to_be_free)
{
	int original = must(open("/proc/self/ns/net", O_RDONLY)), fd;

	tcp_module_unload();
	fd = take_tcp_port();
	EXPECT_EQ(EADDRINUSE, module_try_load("rds_tcp", ""));
	close(fd);

	netns_new();
	take_tcp_port();
	netns_enter(original);
	tcp_module_load();
	expect_working(RDS_TRANS_TCP);
}

TEST_HARNESS_MAIN
