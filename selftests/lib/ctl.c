// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "ctl.h"
#include "host.h"
#include "kselftest.h"

#define OUTPUT_MAX (16 * KIB)

/* Splitting at braces is enough, because these objects are never nested. */
static void split_objects(struct listing *listing)
{
	for (const char *at = listing->text; (at = strchr(at, '{')); at++) {
		if (listing->count == ARRAY_SIZE(listing->objects))
			fail("rds-ctl listed too much: %s", listing->text);
		listing->objects[listing->count++] = strndup(at, strcspn(at, "}"));
	}
}

static struct listing run_ctl(const char *format, va_list args)
{
	char arguments[256], command[300], output[OUTPUT_MAX];
	struct listing listing = {};
	FILE *pipe;
	int status;

	vsnprintf(arguments, sizeof(arguments), format, args);
	snprintf(command, sizeof(command), "exec rds-ctl --json %s 2>&1", arguments);
	pipe = popen(command, "r");
	if (!pipe)
		fail("starting rds-ctl: %m");
	listing.text = strndup(output, fread(output, 1, sizeof(output), pipe));
	if (fgetc(pipe) != EOF)
		fail("'%s' printed more than %zu bytes", command, sizeof(output));
	status = must(pclose(pipe));
	if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
		fail("'%s' ended with status %#x: %s", command, status, listing.text);
	listing.status = WEXITSTATUS(status);
	if (!listing.status)
		split_objects(&listing);
	return listing;
}

struct listing ctl_try(const char *format, ...)
{
	struct listing listing;
	va_list args;

	va_start(args, format);
	listing = run_ctl(format, args);
	va_end(args);
	return listing;
}

struct listing ctl(const char *format, ...)
{
	struct listing listing;
	va_list args;

	va_start(args, format);
	listing = run_ctl(format, args);
	va_end(args);
	if (listing.status)
		fail("'%s' failed: %s", format, listing.text);
	return listing;
}

uint64_t member(const char *object, const char *key)
{
	const char *value;
	uint64_t number;
	char label[32];
	char *end;

	snprintf(label, sizeof(label), "\"%s\": ", key);
	value = strstr(object, label);
	if (!value)
		fail("there is no %s in %s", key, object);
	value += strlen(label);
	if (!strncmp(value, "true", 4) || !strncmp(value, "false", 5))
		return *value == 't';
	number = strtoull(value, &end, 10);
	if (end == value)
		fail("%s is not a number in %s", key, object);
	return number;
}

const char *only_object(struct listing listing)
{
	if (listing.count != 1)
		fail("expected one object, got %s", listing.text);
	return listing.objects[0];
}

static bool is_gone(const char *zone)
{
	return !ctl_try("zone del %s", zone).status || !ctl_try("zone show %s", zone).count;
}

/* This retries, because the children of a failed case may still be closing their sockets. */
static void remove_zone(const char *name, long value)
{
	wait_until(is_gone(name));
}

void zone_add(const char *name, int tos, const char *settings)
{
	ctl("zone add %s tos %d %s", name, tos, settings);
	undo_later(remove_zone, name, 0);
}

const char *srq_of(const char *zone)
{
	struct listing queues = ctl("srq show dev %s zone %s", device_name(), zone);
	struct listing common = { .text = queues.text };

	for (size_t i = 0; i < queues.count; i++)
		if (!strstr(queues.objects[i], "\"vector\""))
			common.objects[common.count++] = queues.objects[i];
	return only_object(common);
}
