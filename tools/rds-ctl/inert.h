/* SPDX-License-Identifier: GPL-2.0 */
/* Text that others chose, made harmless for a terminal. */
#ifndef RDS_CTL_INERT_H
#define RDS_CTL_INERT_H

#include "common/util.h"

struct inert_text {
	char text[4 * REASON_SIZE];
};

/* All but printable ASCII becomes \xNN, and so does a backslash. A word has no spaces either. */
struct inert_text inert_line(const char *text);
struct inert_text inert_word(const char *text);

#endif
