// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/counters.h"
#include "common/snapshot.h"
#include "common/util.h"

static struct counter counter_of(const struct rds_info_counter *record)
{
	struct counter counter = { .value = record->value };

	for (size_t i = 0; i < sizeof(record->name) && record->name[i]; i++)
		counter.name[i] = isalnum(record->name[i]) ? record->name[i] : '_';
	return counter;
}

/* Returns the counters in the kernel's order. A failure is fatal. */
struct counters counters_read(int fd)
{
	struct snapshot snapshot = {};
	int error = snapshot_take(&snapshot, fd, RDS_INFO_COUNTERS);
	struct counters counters = { .count = snapshot.count };

	if (error)
		die("cannot read the counters: %s", strerror(error));
	counters.each = allocate(counters.count + 1, sizeof(*counters.each));
	for (size_t i = 0; i < counters.count; i++) {
		struct rds_info_counter record;

		snapshot_get(&snapshot, i, &record, sizeof(record));
		counters.each[i] = counter_of(&record);
	}
	free(snapshot.records);
	return counters;
}

const struct counter *counters_find(const struct counters *counters, const char *name)
{
	for (size_t i = 0; i < counters->count; i++) {
		if (!strcmp(counters->each[i].name, name))
			return &counters->each[i];
	}
	return NULL;
}
