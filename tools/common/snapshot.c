// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/snapshot.h"
#include "common/socket.h"
#include "common/util.h"

/* Reads the records afresh. Returns 0, or else an errno and leaves the snapshot empty. */
int snapshot_take(struct snapshot *snapshot, int fd, int option)
{
	socklen_t size = 0;
	int record_size;

	do {
		/* Allocate room to spare, or a growing queue would outrun us. */
		size += size / 2 + 1;
		free(snapshot->records);
		snapshot->records = allocate(1, size);
		record_size = getsockopt(fd, SOL_RDS, option, snapshot->records,
					 &size);
	} while (record_size < 0 && errno == ENOSPC);

	snapshot->record_size = MAX(record_size, 0);
	snapshot->count = record_size > 0 ? size / record_size : 0;
	return record_size < 0 ? errno : 0;
}

/* Cuts a long record, and fills a short one with zeroes. */
void snapshot_get(const struct snapshot *snapshot, size_t index, void *record,
		  size_t size)
{
	memset(record, 0, size);
	memcpy(record, snapshot->records + index * snapshot->record_size,
	       MIN(size, snapshot->record_size));
}
