/* SPDX-License-Identifier: GPL-2.0 */
/* The settings of a run: from the command line, or from the active side. */
#ifndef STRESS_OPTIONS_H
#define STRESS_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

#include "common/address.h"

#define VERSION_SIZE 16

enum rdma_mode { MODE_ALTERNATE, MODE_READ, MODE_WRITE };

/* Every setting is a uint32_t, so that one table can describe them all. */
struct options {
	/* The active side dictates these. */
	uint32_t port;
	uint32_t tasks;
	uint32_t depth;
	uint32_t request_size;
	uint32_t ack_size;
	uint32_t seconds;
	uint32_t one_way;
	uint32_t tos;
	uint32_t verify;
	uint32_t trace;
	uint32_t summary_only;
	uint32_t realtime;
	uint32_t cong_monitor;
	uint32_t async;
	uint32_t connect_retries;
	uint32_t show_params;
	uint32_t show_perfdata;
	uint32_t segment_size;
	uint32_t segments;
	uint32_t rdma_mode;
	uint32_t use_once;
	uint32_t use_get_mr;
	uint32_t cache_mrs;
	uint32_t use_fence;
	uint32_t alignment;
	uint32_t key_o_meter;

	/* Each side has its own. */
	uint32_t windows;
	uint32_t use_notify;
	uint32_t report_cpu;
	uint32_t show_histogram;
	uint32_t outlier_usec;
	uint32_t reset;
	uint32_t json;
	uint32_t quick;
	uint32_t timeout;
	uint32_t accept_timeout;
	uint32_t help;

	const char *send_name;
	const char *receive_name;
	const char *peer_version;
	const char *transport_name;

	enum rds_via transport;		/* as asked for */
	const char *bound_transport;	/* as the kernel chose it */
	union rds_address local;
	union rds_address remote;
};

enum setting_kind {
	SETTING_FLAG,		/* takes no argument */
	SETTING_BOOL,		/* takes 0 or 1 */
	SETTING_NUMBER,
	SETTING_TEXT,
};

struct setting {
	const char *name;
	char letter;
	enum setting_kind kind;
	size_t member;		/* offset in struct options */
	uint32_t max;
	/* Its place in the option block, counted from the short form's start. */
	uint8_t wire_offset;
	uint8_t wire_size;	/* 0 if it is not sent */
	const char *help;
	/* Scripts for Oracle's program use this name, where it differs from ours. */
	const char *alias;
};

extern struct options options;
extern const struct setting settings[];

/* The loop's body has the variable "setting". */
#define for_each_setting() \
	for (const struct setting *setting = settings; setting->name; setting++)

static inline uint32_t *setting_value(const struct setting *setting)
{
	return (uint32_t *)((char *)&options + setting->member);
}

static inline bool is_active_side(void)
{
	return options.send_name;
}

static inline size_t transfer_size(void)
{
	return (size_t)options.segment_size * options.segments;
}

/* If both sides have one address, their tasks cannot have the same ports. */
static inline bool shares_address(void)
{
	return rds_same_host(&options.local, &options.remote);
}

/* The ports follow the base port. On a shared address the passive side's come first. */
static inline unsigned int first_port(bool of_active_side)
{
	return options.port + 1 +
	       (of_active_side && shares_address() ? options.tasks : 0);
}

void options_parse(int argc, char **argv);
void options_resolve(void);
size_t buffer_stride(void);
const char *options_fault(void);

#endif
