// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/grow.h"
#include "file.h"
#include "holders.h"

/* This sorted array has an entry for each socket, of any family, in each process. */
static struct holder *all;
static size_t count;

/* The process's name may hold parentheses itself, but nothing after it does. */
static bool describe(struct holder *holder)
{
	char stat[128], *start, *end;

	file_read(stat, sizeof(stat), "/proc/%d/stat", holder->pid);
	start = strchr(stat, '(');
	end = strrchr(stat, ')');
	if (!start || !end || !end[1])
		return false;
	snprintf(holder->name, sizeof(holder->name), "%.*s", (int)(end - start - 1), start + 1);
	holder->stopped = end[2] == 'T' || end[2] == 't';
	return true;
}

static bool is_socket(DIR *fds, const char *fd, uint64_t *inode)
{
	char target[64] = "";

	return readlinkat(dirfd(fds), fd, target, sizeof(target) - 1) > 0 &&
	       sscanf(target, "socket:[%" SCNu64, inode) == 1;
}

/* The process may be another user's, or may end at any time. */
static void scan_process(pid_t pid)
{
	struct holder holder = { .pid = pid };
	const struct dirent *entry;
	bool described = false;
	char path[32];
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds)
		return;
	while ((entry = readdir(fds))) {
		if (!is_socket(fds, entry->d_name, &holder.inode))
			continue;
		described = described || describe(&holder);
		if (!described)
			break;
		all = grow(all, count, sizeof(*all));
		all[count++] = holder;
	}
	closedir(fds);
}

static int compare(const void *a, const void *b)
{
	const struct holder *x = a, *y = b;

	if (x->inode != y->inode)
		return x->inode > y->inode ? 1 : -1;
	return x->pid - y->pid;
}

/* A process may have several descriptors for one socket. */
static void sort_and_merge(void)
{
	size_t kept = 1;

	if (!count)
		return;
	qsort(all, count, sizeof(*all), compare);
	for (size_t i = 1; i < count; i++)
		if (compare(&all[i], &all[kept - 1]))
			all[kept++] = all[i];
	count = kept;
}

static void scan(void)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	if (!proc)
		return;
	while ((entry = readdir(proc)))
		if (atoi(entry->d_name) > 0)
			scan_process(atoi(entry->d_name));
	closedir(proc);
	sort_and_merge();
}

struct holders holders_of(uint64_t inode)
{
	static bool scanned;
	size_t first = 0, end;

	if (!scanned)
		scan();
	scanned = true;

	for (end = count; first < end;) {
		size_t middle = (first + end) / 2;

		if (all[middle].inode < inode)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < count && all[end].inode == inode)
		end++;
	return (struct holders){ all + first, end - first };
}
