// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"
#include "file.h"
#include "objects.h"
#include "words.h"

#define TCP_PORT	16385
#define TCP_LISTENING	0x0a
/* This is enough for one registration and one transfer of the largest size. */
#define LEAST_ALLOWANCE	(2 << 20)
/* The initial user namespace always has this inode number. */
#define INITIAL_USER_NS	0xeffffffd

/* Listeners come first in the file, and a busy host has very many lines after them. */
static bool lists_listener(const char *path)
{
	FILE *file = fopen(path, "re");
	unsigned int port = 0, state = TCP_LISTENING;
	char line[256];

	if (!file)
		return false;
	while (port != TCP_PORT && state == TCP_LISTENING && fgets(line, sizeof(line), file))
		if (sscanf(line, "%*d: %*[0-9A-F]:%x %*s %x", &port, &state) != 2)
			port = 0;
	fclose(file);
	return port == TCP_PORT && state == TCP_LISTENING;
}

/* The listener of rds_tcp is the kernel's, and no process has it open. */
static void check_tcp_port(void)
{
	bool listens = lists_listener("/proc/net/tcp") || lists_listener("/proc/net/tcp6");
	bool loaded = module_loaded("rds_tcp");
	struct finding finding;

	if (loaded && listens) {
		finding = finding_new("tcp", "16385", "listening",
				      "a firewall must let it through both ways");
	} else if (loaded) {
		finding = finding_new("tcp", "16385", "closed",
				      "rds_tcp could not listen in this network namespace");
		finding_blame(&finding, LEVEL_PROBLEM, "see `dmesg`, and reload rds_tcp");
	} else if (listens) {
		finding = finding_new("tcp", "16385", "taken",
				      "another program listens on it, so rds_tcp cannot load");
		finding_blame(&finding, module_loaded("rds_rdma") ? LEVEL_WARNING : LEVEL_PROBLEM,
			      "find it with `ss -ltnp sport = 16385`, and move it to another port");
	} else {
		return;
	}
	finding_print(&finding);
}

static bool is_in_user_namespace(void)
{
	struct stat own;

	return !stat("/proc/self/ns/user", &own) && own.st_ino != INITIAL_USER_NS;
}

/* The capabilities of a container's root do not lift the limit. */
static bool may_lock_any(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !is_in_user_namespace() && !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

/* Classic registrations and transfers may pin the larger of the limit and the allowance. */
static struct finding weigh_memlock(const char *value, rlim_t limit)
{
	struct finding finding;
	uint64_t bytes;
	char kib[32];

	if (module_loaded("rds") == ORIGIN_STOCK)
		return finding_new("limit", "memlock", value,
				   "bytes; stock does not count registered memory against it");
	if (limit == RLIM_INFINITY)
		return finding_new("limit", "memlock", value,
				   "this user's programs may pin any amount");
	if (!file_read(kib, sizeof(kib), "/proc/sys/net/rds/max_user_pin_kib"))
		return finding_new("limit", "memlock", value,
				   "bytes for regions; classic registrations and transfers may pin that or net.rds.max_user_pin_kib");
	bytes = MAX(limit, strtoull(kib, NULL, 10) * 1024);
	finding = finding_new("limit", "memlock", value,
			      "bytes for regions; classic registrations and transfers may pin %ju",
			      (uintmax_t)bytes);
	if (bytes < LEAST_ALLOWANCE)
		finding_blame(&finding, LEVEL_WARNING,
			      "raise the sysctl net.rds.max_user_pin_kib");
	return finding;
}

static void check_memlock(void)
{
	char value[32] = "unlimited";
	struct finding finding;
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		die("cannot read the memlock limit: %m");
	if (limit.rlim_cur != RLIM_INFINITY)
		snprintf(value, sizeof(value), "%" PRIu64, (uint64_t)limit.rlim_cur);

	if (may_lock_any()) {
		finding = finding_new("limit", "memlock", value,
				      "lifted by CAP_IPC_LOCK; check as the program's user too");
	} else if (limit.rlim_cur) {
		finding = weigh_memlock(value, limit.rlim_cur);
	} else {
		finding = finding_new("limit", "memlock", value,
				      "this user's programs cannot register memory");
		finding_blame(&finding, LEVEL_PROBLEM,
			      "raise memlock in /etc/security/limits.conf, or LimitMEMLOCK= in the service");
	}
	finding_print(&finding);
}

int check_command(bool json)
{
	const char *peer = words_left() ? word_text("the peer") : NULL;
	union rds_address local, remote;

	words_end();
	/* A bad name is fatal, so it must be resolved before any output. */
	if (peer)
		address_resolve_pair(NULL, peer, &local, &remote);
	findings_begin(json);
	check_modules();
	check_network();
	check_tcp_port();
	check_memlock();
	if (peer)
		check_peer(&local, &remote);
	return findings_end() ? EXIT_FAILURE : EXIT_SUCCESS;
}
