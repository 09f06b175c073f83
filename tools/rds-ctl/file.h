/* SPDX-License-Identifier: GPL-2.0 */
/* The small files of /proc and /sys. */
#ifndef RDS_CTL_FILE_H
#define RDS_CTL_FILE_H

#include <stdbool.h>

#include "common/util.h"

/* Reads as much as fits, and drops a final newline. On a failure, @text is empty. */
__printf(3, 4) bool file_read(char *text, size_t size, const char *path_format, ...);

#endif
