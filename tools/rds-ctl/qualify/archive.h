/* SPDX-License-Identifier: GPL-2.0 */
/* The archive of a run. Its files gather in memory, and both hosts get those of both. */
#ifndef QUALIFY_ARCHIVE_H
#define QUALIFY_ARCHIVE_H

#include <stdio.h>

enum archive_file {
	ARCHIVE_REPORT,
	/* Each host has its own of the rest. */
	ARCHIVE_SETTINGS,
	ARCHIVE_BEFORE,
	ARCHIVE_AFTER,
	ARCHIVE_KERNEL_LOG,
	ARCHIVE_FILES
};

/* Makes @path at once, so that a bad one does not waste a run. It must not exist. */
void archive_open(const char *path);
FILE *archive_stream(enum archive_file file);
void archive_swap(void);
void archive_close(void);

#endif
