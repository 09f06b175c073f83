// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>

#include "common/inert.h"
#include "common/json.h"
#include "finding.h"

static const char * const levels[] = {
	[LEVEL_OK] = "ok",
	[LEVEL_WARNING] = "warning",
	[LEVEL_PROBLEM] = "problem",
};

static bool as_json, had_problem;
static FILE *copy;

void findings_begin(bool json)
{
	as_json = json;
	if (as_json)
		json_open_array(NULL);
}

void findings_copy_to(FILE *stream)
{
	copy = stream;
}

bool findings_end(void)
{
	if (as_json)
		json_close_array();
	return had_problem;
}

/* A new finding reports no problem until the caller marks it as one. */
struct finding finding_new(const char *topic, const char *subject, const char *value,
			   const char *detail, ...)
{
	struct finding finding = { .topic = topic, .subject = subject, .value = value };
	va_list args;

	va_start(args, detail);
	vsnprintf(finding.detail, sizeof(finding.detail), detail, args);
	va_end(args);
	return finding;
}

void finding_blame(struct finding *finding, enum level level, const char *cure, ...)
{
	va_list args;

	finding->level = level;
	va_start(args, cure);
	vsnprintf(finding->cure, sizeof(finding->cure), cure, args);
	va_end(args);
}

static void print_json(const struct finding *finding)
{
	json_open(NULL);
	json_string("level", levels[finding->level]);
	json_string("topic", finding->topic);
	json_string("subject", finding->subject);
	json_string("value", finding->value);
	json_string("detail", finding->detail);
	if (finding->level)
		json_string("cure", finding->cure);
	json_close();
}

/* The text is escaped, since the names of interfaces and files are untrusted. */
static void print_text(FILE *stream, const struct finding *finding)
{
	fprintf(stream, "%-7s  %-7s  %s: %s (%s)\n", levels[finding->level], finding->topic,
		inert_word(finding->subject).text, inert_word(finding->value).text,
		inert_line(finding->detail).text);
	if (finding->level)
		fprintf(stream, "%18s%s\n", "", inert_line(finding->cure).text);
}

void finding_print(const struct finding *finding)
{
	had_problem |= finding->level == LEVEL_PROBLEM;
	if (as_json)
		print_json(finding);
	else
		print_text(stdout, finding);
	if (copy)
		print_text(copy, finding);
	fflush(stdout);
}
