// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the settings by which hardening guides keep a module from loading. modprobe can print its
 * settings, but not which file they came from, so they are read here.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "file.h"

#define SPACES " \t\n"

/* A file overrides any file of the same name in the later folders. */
#define CONFIGURATION "{/etc,/run,/usr/local/lib,/usr/lib,/lib}/modprobe.d/*.conf"

/* In a module's name, '-' and '_' are the same. */
static bool is_named(const char *word, const char *module)
{
	for (; *module; word++, module++)
		if (*word != *module && !(*word == '-' && *module == '_'))
			return false;
	return !*word;
}

/* An install command does not block the module if it goes on to load it. */
static bool command_blocks(const char *command)
{
	return !strstr(command, "modprobe") && !strstr(command, "insmod");
}

static void check_line(char *line, const char *place, const char *module, enum level level)
{
	char *rest, *verb = strtok_r(line, SPACES, &rest), *name = strtok_r(NULL, SPACES, &rest);
	struct finding finding;

	if (!name || !is_named(name, module))
		return;
	if (!strcmp(verb, "blacklist")) {
		finding = finding_new("block", module, verb,
				      "%s: modprobe loads it, but modules-load.d does not", place);
		level = LEVEL_WARNING;
	} else if (!strcmp(verb, "alias") || (!strcmp(verb, "install") && command_blocks(rest))) {
		finding = finding_new("block", module, verb, "%s: modprobe does not load it",
				      place);
	} else {
		return;
	}
	finding_blame(&finding, level, "remove that line");
	finding_print(&finding);
}

/* Joins the line that begins at @text with those that a backslash continues it on. Returns where
 * the next begins, and adds the lines that it has passed to *@number.
 */
static char *join_lines(char *text, unsigned int *number)
{
	char *to = text;

	for (; *text && *text != '\n'; text++) {
		if (text[0] == '\\' && text[1] == '\n') {
			text++;
			++*number;
		} else {
			*to++ = *text;
		}
	}
	if (*text)
		text++;
	*to = '\0';
	++*number;
	return text;
}

static void check_configuration(const char *path, const char *module, enum level level)
{
	char *text = NULL, place[REASON_SIZE];
	FILE *file = fopen(path, "re");
	unsigned int number = 1;
	size_t size;

	if (!file)
		return;
	if (getdelim(&text, &size, '\0', file) > 0) {
		for (char *line = text, *next; *line; line = next) {
			snprintf(place, sizeof(place), "%s:%u", path, number);
			next = join_lines(line, &number);
			check_line(line, place, module, level);
		}
	}
	free(text);
	fclose(file);
}

static bool is_hidden(char * const *paths, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!strcmp(basename(paths[i]), basename(paths[index])))
			return true;
	return false;
}

static void check_argument(char *argument, const char *module, enum level level)
{
	const char *name = strsep(&argument, "=");
	bool absolute = is_named(name, "module_blacklist");
	struct finding finding;

	if (!absolute && strcmp(name, "modprobe.blacklist"))
		return;
	while (argument) {
		if (!is_named(strsep(&argument, ","), module))
			continue;
		finding = finding_new("block", module, name, "on the kernel's command line");
		finding_blame(&finding, absolute ? level : LEVEL_WARNING,
			      "remove it in the boot loader's settings, and reboot");
		finding_print(&finding);
	}
}

void check_blocks(const char *module, enum level level)
{
	char arguments[4096], *rest = arguments;
	glob_t files = {};

	glob(CONFIGURATION, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		if (!is_hidden(files.gl_pathv, i))
			check_configuration(files.gl_pathv[i], module, level);
	globfree(&files);

	file_read(arguments, sizeof(arguments), "/proc/cmdline");
	while (rest)
		check_argument(strsep(&rest, SPACES), module, level);
}
