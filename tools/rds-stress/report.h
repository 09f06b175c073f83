/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that rds-stress prints about a run. */
#ifndef STRESS_REPORT_H
#define STRESS_REPORT_H

#include "sample.h"

struct result {
	const char *error;	/* NULL after a clean run */
	struct sample total;	/* warm-up and ending included */
	struct sample measured;
	struct latency latency;
};

void report_params(void);
void report_begin(void);
void report_second(void);
void report_end(void);
void report_result(const char *error);
void report_json(const struct result *result);

#endif
