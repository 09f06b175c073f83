/* SPDX-License-Identifier: GPL-2.0 */
/* Runs rds-ctl, to make zones and to see what the operator sees. */
#ifndef LIB_CTL_H
#define LIB_CTL_H

#include "case.h"

/* Lanes that fresh_lane() does not come to. */
#define ZONE_LANE 248
#define OTHER_ZONE_LANE 252

/* What one run gave: its exit status, and the objects that it printed. */
struct listing {
	int status;
	size_t count;
	const char *objects[64];
	const char *text;
};

struct listing ctl_try(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct listing ctl(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *only_object(struct listing listing);

/* A member that is a number, or true or false. */
uint64_t member(const char *object, const char *key);

/* @settings start with the owner. The zone lasts until the case ends at the most. */
void zone_add(const char *name, int tos, const char *settings);

/* The zone's common receive queue on the adapter that the tests use. */
const char *srq_of(const char *zone);

#endif
