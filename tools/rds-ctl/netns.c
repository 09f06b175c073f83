// SPDX-License-Identifier: GPL-2.0
/* The kernel answers only for the namespace of the socket that asks, and has no list of
 * namespaces. So they are found by their names and by their threads, and entered in turn. Each
 * record then gets one more attribute, which says where it came from.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/grow.h"
#include "common/json.h"
#include "netlink/kernel.h"
#include "file.h"
#include "netns.h"
#include "words.h"

#define NAMES "/run/netns/"

/*
 * This attribute is a u32 index into @all. It has the highest type, since the kernel's own types
 * count up from 1.
 */
#define ATTR_NETNS ((uint16_t)NLA_TYPE_MASK)

struct netns {
	ino_t inode;
	char *path;
	/* This is the name that `ip netns` lists, or NULL. */
	const char *name;
	/* This is the lowest pid that has a thread in the namespace, or 0. */
	pid_t pid;
	char process[16];
	/* The interfaces are read only if the namespace has records. */
	struct if_nameindex *interfaces;
};

static bool all_chosen;
static struct netns *all;
static size_t count;

static void switch_to(int fd, const char *name)
{
	if (setns(fd, CLONE_NEWNET))
		die("cannot enter the network namespace %s: %s", name,
		    errno == EPERM ? "that needs CAP_SYS_ADMIN, so run this as root" :
				     strerror(errno));
	close(fd);
	kernel_reconnect();
}

/* As with users, a name comes before a number that looks the same. */
void netns_enter(const char *name)
{
	char path[PATH_MAX];
	uint64_t pid;
	int fd;

	if (!*name || strchr(name, '/') || strlen(name) > NAME_MAX)
		misuse("--netns takes a name from `ip netns` or a pid, not '%s'", name);
	snprintf(path, sizeof(path), NAMES "%s", name);
	if (access(path, F_OK) && try_decimal(name, INT_MAX, &pid))
		snprintf(path, sizeof(path), "/proc/%d/ns/net", (int)pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		die("there is no network namespace or process '%s': see `ip netns`", name);
	if (fd < 0)
		die("cannot open %s: %m", path);
	switch_to(fd, name);
}

void netns_choose_all(void)
{
	all_chosen = true;
}

static struct netns *find_or_add(ino_t inode)
{
	for (size_t i = 0; i < count; i++)
		if (all[i].inode == inode)
			return &all[i];
	all = grow(all, count, sizeof(*all));
	all[count] = (struct netns){ .inode = inode };
	return &all[count++];
}

static void take_path(struct netns *netns, char *path)
{
	pid_t pid;

	if (sscanf(path, "/proc/%d/", &pid) != 1) {
		netns->path = path;
		netns->name = netns->name ?: path + strlen(NAMES);
	} else if (!netns->pid || pid < netns->pid) {
		netns->path = netns->name ? netns->path : path;
		netns->pid = pid;
		file_read(netns->process, sizeof(netns->process), "/proc/%d/comm", pid);
	}
}

/* Namespaces without a name come first, so that the host's own leads. */
static int compare(const void *a, const void *b)
{
	const struct netns *x = a, *y = b;
	int order = strverscmp(x->name ?: "", y->name ?: "");

	if (order)
		return order;
	return x->pid - y->pid;
}

static void find_all(void)
{
	struct stat own, found;
	glob_t paths = {};

	if (stat("/proc/self/ns/net", &own))
		die("cannot list the network namespaces: /proc/self/ns/net: %m");
	glob(NAMES "*", GLOB_PERIOD, NULL, &paths);
	glob("/proc/[0-9]*/task/*/ns/net", GLOB_APPEND | GLOB_NOSORT, NULL, &paths);
	/* A name on which nothing is mounted is a plain file, on another device. */
	for (size_t i = 0; i < paths.gl_pathc; i++)
		if (!stat(paths.gl_pathv[i], &found) && found.st_dev == own.st_dev)
			take_path(find_or_add(found.st_ino), paths.gl_pathv[i]);
	qsort(all, count, sizeof(*all), compare);
}

/* Returns false if its name or its thread has gone since it was found. */
static bool enter_found(const struct netns *netns)
{
	int fd = open(netns->path, O_RDONLY | O_CLOEXEC);
	struct stat now;

	if (fd < 0)
		return false;
	if (fstat(fd, &now) || now.st_ino != netns->inode) {
		close(fd);
		return false;
	}
	switch_to(fd, netns->name ?: netns->path);
	return true;
}

static void add_tagged(struct records *records, const struct nlmsghdr *record, uint32_t index)
{
	struct nlmsghdr *tagged = allocate(1, record->nlmsg_len + MNL_ATTR_HDRLEN + sizeof(index));

	memcpy(tagged, record, record->nlmsg_len);
	mnl_attr_put_u32(tagged, ATTR_NETNS, index);
	records_add(records, tagged);
	free(tagged);
}

struct records netns_dump(uint8_t command, const char *what)
{
	struct records records = {}, part;

	if (!all_chosen)
		return kernel_dump(command, what);
	if (!count)
		find_all();
	for (size_t i = 0; i < count; i++) {
		if (!enter_found(&all[i]))
			continue;
		part = kernel_dump(command, what);
		if (part.count && !all[i].interfaces)
			all[i].interfaces = if_nameindex();
		for (size_t j = 0; j < part.count; j++) {
			add_tagged(&records, part.each[j], i);
			free(part.each[j]);
		}
		free(part.each);
	}
	return records;
}

bool netns_interface_name(const struct nlmsghdr *record, unsigned int index, char *name)
{
	const struct if_nameindex *interface;

	if (!all_chosen)
		return if_indextoname(index, name);
	interface = all[record_number(record, ATTR_NETNS)].interfaces;
	for (; interface && interface->if_index; interface++)
		if (interface->if_index == index)
			return strcpy(name, interface->if_name);
	return false;
}

static void format_netns(const struct field *field, struct cell *cell)
{
	const struct netns *netns = &all[attr_number(field->attr)];

	if (netns->name)
		cell_add(cell, "%s", netns->name);
	else
		cell_add(cell, "%ju,%d/%s", (uintmax_t)netns->inode, netns->pid, netns->process);
}

static void print_netns(const struct field *field)
{
	const struct netns *netns = &all[attr_number(field->attr)];

	json_open(field->column->key);
	if (netns->name)
		json_string("name", netns->name);
	json_count("inode", netns->inode);
	if (netns->pid) {
		json_count("pid", netns->pid);
		json_string("process", netns->process);
	}
	json_close();
}

const struct column *netns_add_column(const struct column *columns)
{
	static const struct kind kind = { .format = format_netns, .print_json = print_netns };
	struct column *wider;
	size_t width = 0;

	while (columns[width].key)
		width++;
	wider = allocate(width + 2, sizeof(*wider));
	wider[0] = (struct column){ "netns", ATTR_NETNS, &kind, .sorts = true };
	memcpy(wider + 1, columns, width * sizeof(*wider));
	return wider;
}
