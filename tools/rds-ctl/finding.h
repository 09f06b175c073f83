/* SPDX-License-Identifier: GPL-2.0 */
/* What `rds-ctl check` or `rds-ctl qualify` has found, printed as it comes. */
#ifndef RDS_CTL_FINDING_H
#define RDS_CTL_FINDING_H

#include <stdbool.h>
#include <stdio.h>

#include "common/util.h"

enum level {
	LEVEL_OK,
	LEVEL_WARNING,	/* RDS works, but perhaps not as was meant, or not after a reboot */
	LEVEL_PROBLEM,	/* RDS does not work */
};

struct finding {
	enum level level;
	const char *topic;
	const char *subject;
	/* This is the answer in one word, for scripts. */
	const char *value;
	char detail[REASON_SIZE];
	char cure[REASON_SIZE];
};

void findings_begin(bool json);
/* Copies the findings to @stream as well, always as text. */
void findings_copy_to(FILE *stream);
/* Returns whether there was a problem. */
bool findings_end(void);

__printf(4, 5) struct finding finding_new(const char *topic, const char *subject,
					  const char *value, const char *detail, ...);
__printf(3, 4) void finding_blame(struct finding *finding, enum level level, const char *cure, ...);
void finding_print(const struct finding *finding);

#endif
