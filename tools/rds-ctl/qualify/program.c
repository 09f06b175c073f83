// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

/* The alarm outlasts the exec, and ends a program that waits for a broken driver. */
#define MAX_SECONDS 60

int program_run(const char * const *argv, int output, int errors)
{
	const char *usual = getenv("PATH") ?: "/usr/bin:/bin";
	pid_t pid = fork();
	char *path;
	int status;

	if (!pid) {
		if (asprintf(&path, "PATH=%s:/usr/sbin:/sbin", usual) > 0)
			putenv(path);
		alarm(MAX_SECONDS);
		if (dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0)
			execvp(argv[0], (char * const *)argv);
		_exit(PROGRAM_NOT_FOUND);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFEXITED(status))
		return -1;
	return WEXITSTATUS(status);
}
