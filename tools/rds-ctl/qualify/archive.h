/* SPDX-License-Identifier: GPL-2.0 */
/* The archive of a run. Its files are gathered in memory, and each host gets the other's too. */
#ifndef QUALIFY_ARCHIVE_H
#define QUALIFY_ARCHIVE_H

#include <stdio.h>

enum archive_file {
	ARCHIVE_REPORT,
	/* Each host has its own version of the files below. */
	ARCHIVE_SETTINGS,
	ARCHIVE_BEFORE,
	ARCHIVE_AFTER,
	ARCHIVE_KERNEL_LOG,
	ARCHIVE_FILES
};

/* Creates @path at once, so that a bad path does not waste a run. The file must not exist. */
void archive_open(const char *path);
FILE *archive_stream(enum archive_file file);
void archive_swap(void);
void archive_close(void);

#endif
