/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Describes the two hosts from the environment's RDS_* variables, and makes changes to this host.
 * Most changes, such as sysctl_set(), are undone after the case. write_number() is not.
 */
#ifndef LIB_HOST_H
#define LIB_HOST_H

#include "addr.h"

#define RDS_TCP_PORT 16385

enum side { A, B };

bool on(enum side side);
enum side this_side(void);
enum side other_side(void);
union addr host_addr(enum side side, int family);

/* Returns whether @side runs the distribution's modules instead of ours. */
bool is_stock(enum side side);
void skip_if_stock(enum side side, const char *what_stock_does);
void skip_if_any_stock(const char *what_stock_does);

void run(const char *format, ...) __attribute__((format(printf, 1, 2)));
long read_number(const char *path);
void write_number(const char *path, long value);
void sysctl_set(const char *path, long value);
long pinned_pages(void);

void become_nobody(void);
void enter_new_namespace(void);

/* Adds an IPv4 address, in a /24 network, to the tests' interface. */
void address_add(union addr addr);

/* Drops the incoming IPv4 packets of @transport, and no others, until outage_end(). */
void outage_begin(int transport);
void outage_end(void);

void skip_unless_reloadable(enum side side);
void modules_unload(void);
void modules_load(const char *rdma_parameters);

/* These two are not undone after the case. module_try_load() returns an errno, or 0. */
int module_try_load(const char *name, const char *parameters);
void module_unload(const char *name);

/* These unload and load only rds_tcp, whether it is ours or stock's. */
void tcp_module_unload(void);
void tcp_module_load(void);
void tcp_module_unload_until_exit(void);

/* Reloads only our module for @transport, as soon as no socket uses it. */
void transport_reload(int transport);

/* Switches a host that has our modules to "stock" or "ours". It gets ours back after the case. */
void modules_switch(const char *kind);

/* Returns the name of the RoCE device that serves this host's addresses. */
const char *device_name(void);
bool device_is_soft(void);

/* These return whether Soft-RoCE imitates any adapter, or the named one (selftests/vm/rxe/). */
bool has_profile(void);
bool profile_is(const char *adapter);

/* These remove and restore the Soft-RoCE device that serves this host's addresses. */
void device_remove(void);
void device_return(void);

/* Sends all of this host's packets through netem with @netem_options, until the case ends. */
void network_impair(const char *netem_options);

/* Binds the caller to its CPU, for cases that depend on the spare MRs, which are per CPU. */
void stay_on_this_cpu(void);

#endif
