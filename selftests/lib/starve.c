// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "host.h"
#include "starve.h"

#define PLENTY 1000000

struct range {
	unsigned long start;
	unsigned long end;
};

static struct range vmalloc_code;

/* Sets make-it-fail on every kernel thread. Threads that start later inherit it. */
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

/* Returns the addresses from the start of our first module to the end of our last. */
static struct range find_modules(void)
{
	FILE *file = fopen("/proc/modules", "r");
	struct range range = { .start = -1UL };
	unsigned long size, address;
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, "rds", 3) ||
		    sscanf(line, "%*s %lu %*s %*s %*s %lx", &size, &address) != 2)
			continue;
		range.start = MIN(range.start, address);
		range.end = MAX(range.end, address + size);
	}
	if (!range.end)
		fail("/proc/modules does not say where the modules are");
	fclose(file);
	return range;
}

/* Returns the addresses from the first symbol that starts with @prefix to the next symbol. */
static struct range find_function(const char *prefix)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	struct range range = {};
	unsigned long address;
	char line[512], name[256];

	while (file && !range.end && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%lx %*c %255s", &address, name) != 2)
			continue;
		if (range.start && address > range.start)
			range.end = address;
		else if (!strncmp(name, prefix, strlen(prefix)))
			range.start = address;
	}
	if (!range.end)
		fail("/proc/kallsyms has no %s", prefix);
	fclose(file);
	return range;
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

static void set_fault_rules(const char *name, unsigned long value)
{
	set_fault_rule(FAILSLAB, name, value);
	set_fault_rule(FAIL_PAGES, name, value);
}

static void spare(struct range code)
{
	set_fault_rules("reject-start", code.start);
	set_fault_rules("reject-end", code.end);
}

static void filter_stacks(struct range required, struct range spared)
{
	set_fault_rules("require-start", required.start);
	set_fault_rules("require-end", required.end);
	spare(spared);
}

static void stop_filtering(const char *name, long value)
{
	set_fault_rules("probability", 0);
	set_fault_rules("task-filter", 0);
	filter_stacks((struct range){ 0, -1UL }, (struct range){});
	set_fault_rule(FAIL_COPIES, "require-end", -1UL);
}

void workers_prepare(void)
{
	faults_enable();
	mark_kernel_threads();
	vmalloc_code = find_function(NOISY_VMALLOC);
}

/*
 * The range has a margin, because a reload can move the modules. It is too small to reach the
 * kernel's own code.
 */
void faults_keep_to_modules(void)
{
	struct range modules = find_modules();

	faults_enable();
	undo_later(stop_filtering, NULL, 0);
	filter_stacks((struct range){ modules.start - 64 * MIB, modules.end + 64 * MIB },
		      find_function(NOISY_VMALLOC));
	set_fault_rule(FAIL_COPIES, "require-end", 0);
	set_fault_rules("times", PLENTY);
}

void faults_spare(const char *function)
{
	spare(find_function(function));
}

unsigned int allocations_failed(void)
{
	return 2 * PLENTY - read_number(FAILSLAB "times") - read_number(FAIL_PAGES "times");
}

void workers_starve(unsigned int percent)
{
	undo_later(stop_filtering, NULL, 0);
	filter_stacks(find_modules(), vmalloc_code);
	set_fault_rules("task-filter", 1);
	set_fault_rules("times", PLENTY);
	set_fault_rules("probability", percent);
}

unsigned int workers_feed(void)
{
	undo_now(stop_filtering);
	return allocations_failed();
}
