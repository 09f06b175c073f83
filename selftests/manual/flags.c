// SPDX-License-Identifier: GPL-2.0
/* Preloaded into a tool: prints the flags that it gives to getopt_long(), and ends it. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int getopt_long(int argc, char *const argv[], const char *letters, const struct option *longs,
		int *index)
{
	for (; *letters; letters++)
		if (!strchr(":+-", *letters))
			printf("flag -%c\n", *letters);
	for (; longs->name; longs++)
		printf("flag --%s\n", longs->name);
	exit(EXIT_SUCCESS);
}
