// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fault.h"
#include "host.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"

static int countdown;

/* sysctl_set() cannot be used, because a boolean in debugfs reads as Y or N. */
static void switch_off(const char *path)
{
	int fd = must(open(path, O_RDONLY));
	char state;

	must(read(fd, &state, 1));
	close(fd);
	undo_later(write_number, path, state == 'Y');
	write_number(path, 0);
}

bool faults_are_possible(void)
{
	return !access(FAIL_NTH, F_OK) && !access(FAILSLAB "require-start", F_OK) &&
	       !access(FAIL_PAGES, F_OK) && !access(FAIL_COPIES, F_OK);
}

void faults_enable(void)
{
	if (!faults_are_possible())
		skip("the kernel lacks fail-nth, failslab, fail_page_alloc or fail_usercopy");
	countdown = must(open(FAIL_NTH, O_RDWR | O_CLOEXEC));

	/* By default, nearly every allocation of a system call is exempt. */
	switch_off(FAILSLAB "ignore-gfp-wait");
	switch_off(FAIL_PAGES "ignore-gfp-wait");
	switch_off(FAIL_PAGES "ignore-gfp-highmem");
	sysctl_set(FAIL_PAGES "min-order", 0);

	/* A stack trace on the console would fail the run. */
	sysctl_set(FAILSLAB "verbose", 0);
	sysctl_set(FAIL_PAGES "verbose", 0);
	sysctl_set(FAIL_COPIES "verbose", 0);
}

void fault_arm(unsigned int nth)
{
	char text[16];

	must(pwrite(countdown, text, snprintf(text, sizeof(text), "%u", nth), 0));
}

/* The read and the write here also copy user memory, so a pending fault can hit either. */
bool fault_disarm(void)
{
	char left[16];
	bool injected = pread(countdown, left, sizeof(left), 0) > 0 && left[0] == '0';

	if (!injected && pwrite(countdown, "0", 1, 0) < 0)
		must(pwrite(countdown, "0", 1, 0));
	return injected;
}
