/* SPDX-License-Identifier: GPL-2.0 */
/* Runs rds-ctl, to make zones and to see what the operator sees. */
#ifndef LIB_CTL_H
#define LIB_CTL_H

#include "case.h"

/* Zones use these lanes, which are too high for fresh_lane() to reach in a run. */
#define ZONE_LANE 248
#define OTHER_ZONE_LANE 252

/* The result of one run of rds-ctl: its exit status, and the JSON objects that it printed. */
struct listing {
	int status;
	size_t count;
	const char *objects[64];
	const char *text;
};

struct listing ctl_try(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct listing ctl(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *only_object(struct listing listing);

/* Returns the member @key of a JSON object. It must be a number or a boolean. */
uint64_t member(const char *object, const char *key);

/*
 * Adds a zone, which is deleted after the case if it still exists. @settings are the remaining
 * arguments of `rds-ctl zone add`, starting with the owner.
 */
void zone_add(const char *name, int tos, const char *settings);

/* Returns the JSON object for the zone's common receive queue on the tests' adapter. */
const char *srq_of(const char *zone);

#endif
