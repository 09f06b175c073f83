/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Collects series in any order, and prints them in Prometheus's text format: each metric's
 * together, and none twice. The node exporter drops a whole file for one mistake.
 */
#ifndef INFO_METRICS_H
#define INFO_METRICS_H

#include <stdbool.h>
#include <stdint.h>

#define LABELS_SIZE	512

/* It is a counter if its name ends in "_total", and otherwise a gauge. */
struct metric {
	const char *name;	/* after "rds_" */
	const char *help;
	bool in_milliseconds;	/* the values are given in ms, and printed as seconds */
};

/* Initialise it to all zeroes. */
struct labels {
	char text[LABELS_SIZE];
};

void labels_add(struct labels *labels, const char *name, const char *value);
void labels_add_number(struct labels *labels, const char *name, unsigned int value);

/*
 * @labels may be NULL. metric_add() sums the values that are given for one series, and metric_set()
 * keeps one of them.
 */
void metric_add(const struct metric *metric, const struct labels *labels, uint64_t value);
void metric_set(const struct metric *metric, const struct labels *labels, uint64_t value);
void metrics_print(void);

#endif
