// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "case.h"
#include "host.h"

#include <linux/rds.h>

#define NOBODY 65534
#define ROCE_PORT 4791
#define DEVICES "/sys/class/infiniband/"

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		fail("%s is not set", name);
	return value;
}

enum side this_side(void)
{
	return strcmp(setting("RDS_SIDE"), "a") ? B : A;
}

enum side other_side(void)
{
	return on(A) ? B : A;
}

bool on(enum side side)
{
	return this_side() == side;
}

union addr host_addr(enum side side, int family)
{
	static const char * const names[][2] = {
		[A] = { "RDS_A4", "RDS_A6" },
		[B] = { "RDS_B4", "RDS_B6" },
	};

	return addr_parse(setting(names[side][family == AF_INET6]), 0);
}

bool is_stock(enum side side)
{
	return !strcmp(setting(side == A ? "RDS_A_MODULES" : "RDS_B_MODULES"),
		       "stock");
}

void skip_if_stock(enum side side, const char *what_stock_does)
{
	if (is_stock(side))
		skip("stock %s", what_stock_does);
}

void skip_if_any_stock(const char *what_stock_does)
{
	skip_if_stock(A, what_stock_does);
	skip_if_stock(B, what_stock_does);
}

void run(const char *format, ...)
{
	char command[512];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (system(command))
		fail("'%s' failed", command);
}

static FILE *open_file(const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);

	if (!file)
		fail("%s: %m", path);
	return file;
}

long read_number(const char *path)
{
	FILE *file = open_file(path, "r");
	long value;

	if (fscanf(file, "%ld", &value) != 1)
		fail("%s holds no number", path);
	fclose(file);
	return value;
}

void write_number(const char *path, long value)
{
	FILE *file = open_file(path, "w");

	fprintf(file, "%ld\n", value);
	if (fclose(file))
		fail("writing %ld to %s: %m", value, path);
}

void sysctl_set(const char *path, long value)
{
	undo_later(write_number, path, read_number(path));
	write_number(path, value);
}

long pinned_pages(void)
{
	long value, pinned = 0;
	char name[64];
	FILE *file;

	/* Fold the per-CPU counts into the totals, which would otherwise be out of date. */
	write_number("/proc/sys/vm/stat_refresh", 1);
	file = open_file("/proc/vmstat", "r");
	while (fscanf(file, "%63s %ld", name, &value) == 2) {
		if (!strcmp(name, "nr_foll_pin_acquired"))
			pinned += value;
		if (!strcmp(name, "nr_foll_pin_released"))
			pinned -= value;
	}
	fclose(file);
	return pinned;
}

void become_nobody(void)
{
	must(setuid(NOBODY));
}

void enter_new_namespace(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	must(unshare(CLONE_NEWNET));
	fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	must(ioctl(fd, SIOCSIFFLAGS, &loopback));
	close(fd);
}

/* Each added address has an alias of its own. Taking that alias down removes the address. */
static void change_alias(long number, unsigned long request, struct ifreq alias)
{
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));

	snprintf(alias.ifr_name, sizeof(alias.ifr_name), "%.11s:%hhu",
		 setting("RDS_IFACE"), (unsigned char)number);
	must(ioctl(fd, request, &alias));
	close(fd);
}

static void remove_alias(const char *name, long number)
{
	change_alias(number, SIOCSIFFLAGS, (struct ifreq){});
}

void address_add(union addr addr)
{
	long number = ntohl(addr.v4.sin_addr.s_addr) & 0xff;

	change_alias(number, SIOCSIFADDR, (struct ifreq){ .ifr_addr = addr.any });
	undo_later(remove_alias, NULL, number);
}

static void remove_filter(const char *name, long value)
{
	run("tc filter del dev %s ingress", setting("RDS_IFACE"));
}

static void add_filter(FILE *tc, int protocol, const char *end, int port)
{
	fprintf(tc, "filter add dev %s ingress protocol ip u32 ",
		setting("RDS_IFACE"));
	fprintf(tc, "match ip protocol %d 0xff match ip %s %d 0xffff action drop\n",
		protocol, end, port);
}

/*
 * Packets are dropped at ingress, because Soft-RoCE never recovers from a send error. Adding or
 * removing a qdisc, even an ingress one, causes such errors for a moment. So the host already has
 * the qdisc, and only the filters are added and removed.
 */
void outage_begin(int transport)
{
	FILE *tc = popen("tc -batch -", "w");

	if (!tc)
		fail("starting tc: %m");
	undo_later(remove_filter, NULL, 0);
	if (transport == RDS_TRANS_TCP) {
		add_filter(tc, IPPROTO_TCP, "dport", RDS_TCP_PORT);
		add_filter(tc, IPPROTO_TCP, "sport", RDS_TCP_PORT);
	} else {
		add_filter(tc, IPPROTO_UDP, "dport", ROCE_PORT);
	}
	if (pclose(tc))
		fail("tc could not add the filters");
}

void outage_end(void)
{
	undo_now(remove_filter);
}

void skip_unless_reloadable(enum side side)
{
	skip_if_stock(side, "is not in RDS_MODULE_DIR to be reloaded");
	if (on(side) && !getenv("RDS_MODULE_DIR"))
		skip("RDS_MODULE_DIR does not name the folder of the modules");
}

/* The module may still be in use, because a closed socket releases it a moment later. */
static bool try_unload(const char *name)
{
	if (!syscall(SYS_delete_module, name, O_NONBLOCK) || errno == ENOENT)
		return true;
	if (errno != EWOULDBLOCK)
		fail("unloading %s: %m", name);
	return false;
}

void module_unload(const char *name)
{
	wait_until(try_unload(name));
}

static void unload_all(void)
{
	module_unload("rds_tcp");
	module_unload("rds_rdma");
	module_unload("rds");
}

static const char *module_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.ko", setting("RDS_MODULE_DIR"),
		 name);
	return path;
}

int module_try_load(const char *name, const char *parameters)
{
	FILE *file = open_file(module_path(name), "r");
	int error = error_of(syscall(SYS_finit_module, fileno(file), parameters, 0));

	fclose(file);
	return error;
}

static void load(const char *name, const char *parameters)
{
	int error = module_try_load(name, parameters);

	if (error)
		fail("loading %s: %s", module_path(name), strerror(error));
}

static void load_all(const char *rdma_parameters, long value)
{
	unload_all();
	load("rds", "");
	load("rds_rdma", rdma_parameters);
	if (!access(module_path("rds_tcp"), F_OK))
		load("rds_tcp", "");
}

void modules_unload(void)
{
	undo_later(load_all, getenv("RDS_RDMA_PARAMS") ?: "", 0);
	unload_all();
}

/* Call this after modules_unload(). @rdma_parameters apply until the case ends. */
void modules_load(const char *rdma_parameters)
{
	if (*rdma_parameters)
		load_all(rdma_parameters, 0);
	else
		undo_now(load_all);
}

static void load_tcp(const char *name, long value)
{
	if (is_stock(this_side()))
		run("modprobe rds_tcp");
	else
		load("rds_tcp", "");
}

void tcp_module_unload(void)
{
	module_unload("rds_tcp");
	undo_later(load_tcp, NULL, 0);
}

void tcp_module_load(void)
{
	undo_now(load_tcp);
}

void tcp_module_unload_until_exit(void)
{
	module_unload("rds_tcp");
	undo_at_exit(load_tcp);
}

static void load_rdma(const char *parameters, long value)
{
	load("rds_rdma", parameters);
}

void transport_reload(int transport)
{
	if (transport == RDS_TRANS_TCP) {
		tcp_module_unload();
		tcp_module_load();
	} else {
		module_unload("rds_rdma");
		undo_later(load_rdma, getenv("RDS_RDMA_PARAMS") ?: "", 0);
		undo_now(load_rdma);
	}
}

/* Our modules are recognised by the taint flag O, which only out-of-tree modules have. */
static void return_to_ours(const char *name, long value)
{
	run("grep -qs O /sys/module/rds/taint || %s ours", setting("RDS_SWITCH"));
}

void modules_switch(const char *kind)
{
	static bool switched;

	if (!getenv("RDS_SWITCH"))
		skip("RDS_SWITCH names no command that changes the modules");
	if (!switched)
		undo_later(return_to_ours, NULL, 0);
	switched = true;
	run("%s %s", setting("RDS_SWITCH"), kind);
}

static bool names_our_interface(const char *path)
{
	FILE *file = fopen(path, "r");
	char name[IFNAMSIZ];
	bool ours;

	/* The device of an earlier case may have gone since it was listed. */
	if (!file)
		return false;
	ours = fscanf(file, "%15s", name) == 1 && !strcmp(name, setting("RDS_IFACE"));
	fclose(file);
	return ours;
}

const char *device_name(void)
{
	static char name[64];
	glob_t found = {};

	if (*name)
		return name;
	glob(DEVICES "*/ports/*/gid_attrs/ndevs/0", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (names_our_interface(found.gl_pathv[i]) &&
		    sscanf(found.gl_pathv[i], DEVICES "%63[^/]", name) == 1)
			break;
	globfree(&found);
	if (!*name)
		skip("RDS_IFACE has no RoCE device");
	return name;
}

bool device_is_soft(void)
{
	return !strncmp(device_name(), "rxe", 3);
}

bool has_profile(void)
{
	return getenv("RDS_ADAPTER");
}

bool profile_is(const char *adapter)
{
	return has_profile() && !strcmp(setting("RDS_ADAPTER"), adapter);
}

static void add_device(const char *name, long number)
{
	run("rdma link add rxe%ld type rxe netdev %s", number,
	    setting("RDS_IFACE"));
}

static long soft_device_number(void)
{
	long number;

	if (sscanf(device_name(), "rxe%ld", &number) != 1)
		skip("only a Soft-RoCE device named rxeN can be removed");
	return number;
}

/*
 * Drops RoCE packets for queue pair 1. The destination queue pair is the low 24 bits of the second
 * word after the UDP header. @header is the length of the IP header.
 */
static void drop_management(int preference, const char *protocol, const char *match, int header)
{
	run("tc filter add dev %s ingress pref %d protocol %s u32 match %s protocol %d 0xff match %s dport %d 0xffff match u32 1 0xffffff at %d action drop",
	    setting("RDS_IFACE"), preference, protocol, match, IPPROTO_UDP, match, ROCE_PORT,
	    header + 12);
}

/*
 * The RDMA core frees queue pair 1 before it stops the work that posts to it. A connection manager
 * packet can therefore crash a host whose device is being removed, so those packets are dropped
 * meanwhile. The packets of established links still arrive.
 */
static void delete_device(long number)
{
	drop_management(1, "ip", "ip", 20);
	drop_management(2, "ipv6", "ip6", 40);
	run("rdma link delete rxe%ld", number);
	for (int preference = 1; preference <= 2; preference++)
		run("tc filter del dev %s ingress pref %d", setting("RDS_IFACE"), preference);
}

void device_remove(void)
{
	long number = soft_device_number();

	delete_device(number);
	undo_later(add_device, NULL, number);
}

void device_return(void)
{
	undo_now(add_device);
}

static void mend_network(const char *name, long number)
{
	delete_device(number);
	run("tc qdisc del dev %s root", setting("RDS_IFACE"));
	add_device(name, number);
}

/* The device is removed while the qdisc changes. outage_begin() says why. */
void network_impair(const char *netem_options)
{
	long number = soft_device_number();

	device_remove();
	run("tc qdisc add dev %s root netem %s", setting("RDS_IFACE"), netem_options);
	device_return();
	undo_later(mend_network, NULL, number);
}

void stay_on_this_cpu(void)
{
	cpu_set_t one = {};

	CPU_SET(must(sched_getcpu()), &one);
	must(sched_setaffinity(0, sizeof(one), &one));
}
