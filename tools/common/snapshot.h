/* SPDX-License-Identifier: GPL-2.0 */
/* The arrays of records that the RDS_INFO_* options give. */
#ifndef TOOLS_SNAPSHOT_H
#define TOOLS_SNAPSHOT_H

#include <stddef.h>
#include <stdint.h>

/* Initialise it to all zeroes. The kernel's records may differ in size from our structs. */
struct snapshot {
	uint8_t *records;
	size_t record_size;
	size_t count;
};

int snapshot_take(struct snapshot *snapshot, int fd, int option);
void snapshot_get(const struct snapshot *snapshot, size_t index, void *record,
		  size_t size);

#endif
