// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fault.h"
#include "host.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"
#define SLAB "/sys/kernel/debug/failslab/"
#define PAGES "/sys/kernel/debug/fail_page_alloc/"
#define COPIES "/sys/kernel/debug/fail_usercopy/"
#define PLENTY 1000000

static int countdown;

/* It reads as Y or N, but takes a number. */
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
	return !access(FAIL_NTH, F_OK) && !access(SLAB "require-start", F_OK) &&
	       !access(PAGES, F_OK) && !access(COPIES, F_OK);
}

void faults_enable(void)
{
	if (!faults_are_possible())
		skip("the kernel lacks fail-nth, failslab, fail_page_alloc or fail_usercopy");
	countdown = must(open(FAIL_NTH, O_RDWR | O_CLOEXEC));

	/* By default, nearly every allocation of a system call is exempt. */
	switch_off(SLAB "ignore-gfp-wait");
	switch_off(PAGES "ignore-gfp-wait");
	switch_off(PAGES "ignore-gfp-highmem");
	sysctl_set(PAGES "min-order", 0);

	/* A stack trace on the console would fail the run. */
	sysctl_set(SLAB "verbose", 0);
	sysctl_set(PAGES "verbose", 0);
	sysctl_set(COPIES "verbose", 0);
}

void fault_arm(unsigned int nth)
{
	char text[16];

	must(pwrite(countdown, text, snprintf(text, sizeof(text), "%u", nth), 0));
}

/* These two calls copy as well, so a fault that is still to come can hit either. */
bool fault_disarm(void)
{
	char left[16];
	bool injected = pread(countdown, left, sizeof(left), 0) > 0 && left[0] == '0';

	if (!injected && pwrite(countdown, "0", 1, 0) < 0)
		must(pwrite(countdown, "0", 1, 0));
	return injected;
}

/* Marks every kernel thread; those that start later inherit the mark from their maker. */
static void mark_kernel_threads(void)
{
	char path[64], text[1];
	glob_t found = {};

	glob("/proc/[0-9]*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd;

		snprintf(path, sizeof(path), "%s/exe", found.gl_pathv[i]);
		if (readlink(path, text, sizeof(text)) >= 0)
			continue;
		snprintf(path, sizeof(path), "%s/make-it-fail", found.gl_pathv[i]);
		fd = open(path, O_WRONLY);
		if (fd >= 0 && write(fd, "1", 1) < 0 && errno != ESRCH)
			fail("%s: %m", path);
		close(fd);
	}
	globfree(&found);
}

/* From the start of the first of our modules to the end of the last. */
static void find_modules(unsigned long *start, unsigned long *end)
{
	FILE *file = fopen("/proc/modules", "r");
	unsigned long size, address;
	char line[256];

	*start = -1UL;
	*end = 0;
	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, "rds", 3) ||
		    sscanf(line, "%*s %lu %*s %*s %*s %lx", &size, &address) != 2)
			continue;
		*start = address < *start ? address : *start;
		*end = address + size > *end ? address + size : *end;
	}
	if (!*end)
		fail("/proc/modules does not say where the modules are");
	fclose(file);
}

static void set_fault_rule(const char *folder, const char *name, unsigned long value)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "%s%s", folder, name);
	fd = must(open(path, O_WRONLY));
	must(dprintf(fd, "%lu", value));
	close(fd);
}

static void set_fault_rules(unsigned long start, unsigned long end, unsigned int percent)
{
	static const char * const folders[] = { SLAB, PAGES };

	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		if (!percent)
			set_fault_rule(folders[i], "probability", 0);
		set_fault_rule(folders[i], "task-filter", !!percent);
		set_fault_rule(folders[i], "require-start", start);
		set_fault_rule(folders[i], "require-end", end);
		set_fault_rule(folders[i], "times", PLENTY);
		set_fault_rule(folders[i], "probability", percent);
	}
}

static void stop_starving(const char *name, long value)
{
	set_fault_rules(0, -1UL, 0);
}

void workers_starve(unsigned int percent)
{
	unsigned long start, end;

	find_modules(&start, &end);
	mark_kernel_threads();
	undo_later(stop_starving, NULL, 0);
	set_fault_rules(start, end, percent);
}

unsigned int workers_feed(void)
{
	unsigned int failures = 2 * PLENTY - read_number(SLAB "times") - read_number(PAGES "times");

	undo_latest();
	return failures;
}
