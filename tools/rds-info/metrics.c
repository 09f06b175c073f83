// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/inert.h"
#include "common/util.h"
#include "metrics.h"

#define COUNTER_SUFFIX	"_total"

struct series {
	struct metric metric;
	const char *labels;
	uint64_t value;
};

/* This is a tree for tsearch(), sorted by name and then by labels. */
static void *tree;

static __printf(2, 3) void append(struct labels *labels, const char *format, ...)
{
	size_t used = strlen(labels->text), room = sizeof(labels->text) - used;
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(labels->text + used, room, format, args);
	va_end(args);
	if ((size_t)length >= room)
		die("the labels of a metric are too long");
}

/* The file must be UTF-8, and an interface's name can be any bytes, so those are spelt out. */
void labels_add(struct labels *labels, const char *name, const char *value)
{
	struct inert_text inert = inert_line(value);

	append(labels, "%s%s=\"", *labels->text ? "," : "", name);
	for (const char *c = inert.text; *c; c++)
		append(labels, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	append(labels, "\"");
}

void labels_add_number(struct labels *labels, const char *name, unsigned int value)
{
	append(labels, "%s%s=\"%u\"", *labels->text ? "," : "", name, value);
}

static int compare(const void *left, const void *right)
{
	const struct series *a = left, *b = right;
	int order = strcmp(a->metric.name, b->metric.name);

	if (order)
		return order;
	return strcmp(a->labels, b->labels);
}

static const char *copy_of(const char *text)
{
	return strcpy(allocate(1, strlen(text) + 1), text);
}

static struct series *obtain(const struct metric *metric, const struct labels *labels)
{
	struct series key = { .metric = *metric, .labels = labels ? labels->text : "" };
	struct series **found = tfind(&key, &tree, compare);
	struct series *series;

	if (found)
		return *found;
	series = allocate(1, sizeof(*series));
	series->metric = *metric;
	series->metric.name = copy_of(metric->name);
	series->labels = copy_of(key.labels);
	if (!tsearch(series, &tree, compare))
		die("out of memory for the metrics");
	return series;
}

void metric_add(const struct metric *metric, const struct labels *labels, uint64_t value)
{
	obtain(metric, labels)->value += value;
}

void metric_set(const struct metric *metric, const struct labels *labels, uint64_t value)
{
	obtain(metric, labels)->value = value;
}

static void print_heading(const struct metric *metric)
{
	const char *suffix = strrchr(metric->name, '_');

	printf("# HELP rds_%s %s\n", metric->name, metric->help);
	printf("# TYPE rds_%s %s\n", metric->name,
	       suffix && !strcmp(suffix, COUNTER_SUFFIX) ? "counter" : "gauge");
}

static void print_series(const struct series *series)
{
	printf("rds_%s", series->metric.name);
	if (*series->labels)
		printf("{%s}", series->labels);
	if (series->metric.in_milliseconds)
		printf(" %.3f\n", series->value / 1000.0);
	else
		printf(" %" PRIu64 "\n", series->value);
}

static void visit(const void *node, VISIT order, int depth)
{
	const struct series *series = *(const struct series * const *)node;
	static const char *heading = "";

	(void)depth;
	/* twalk() makes these two kinds of visit in sorted order. */
	if (order != postorder && order != leaf)
		return;
	if (strcmp(heading, series->metric.name))
		print_heading(&series->metric);
	heading = series->metric.name;
	print_series(series);
}

void metrics_print(void)
{
	twalk(tree, visit);
}
