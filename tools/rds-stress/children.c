// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "children.h"
#include "control.h"
#include "task.h"

static pid_t *pids;		/* an entry is 0 once its task has been reaped */
static unsigned int started, running;
static int start_pipe[2];	/* closing it lets every task start */

/* A task dies with its parent, and ignores Ctrl-C, which the parent handles. */
static noreturn void become_task(unsigned int number, pid_t parent)
{
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	control_close();
	close(start_pipe[1]);
	task_main(number, start_pipe[0]);
	_exit(EXIT_SUCCESS);
}

/* The tasks bind their sockets and then wait for children_release(). */
void children_start(void)
{
	pid_t parent = getpid();

	if (!shared_create(options.tasks) || pipe(start_pipe))
		die("cannot prepare %u tasks: %m", options.tasks);
	pids = allocate(options.tasks, sizeof(*pids));
	/* If SIGCHLD were inherited as "ignore", the tasks' exit statuses would be lost. */
	signal(SIGCHLD, SIG_DFL);

	for (; started < options.tasks; started++, running++) {
		pid_t pid = fork();

		if (pid < 0)
			die("cannot start task %u (%m): lower -t or raise `ulimit -u`",
			    started);
		if (!pid)
			become_task(started, parent);
		pids[started] = pid;
	}
	close(start_pipe[0]);
}

void children_release(void)
{
	close(start_pipe[1]);
}

static void task_ended(unsigned int number, int status)
{
	pids[number] = 0;
	running--;
	if (WIFSIGNALED(status))
		die("task %u ended on a signal: %s", number,
		    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		die("task %u: %s", number, shared->tasks[number].error);
}

/* Reaps the tasks that have ended. If one has failed, this ends the run. */
void children_check(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (unsigned int i = 0; i < started; i++) {
			if (pids[i] == pid)
				task_ended(i, status);
		}
	}
}

/* Kills the tasks and waits for them, so that their ports are free when this program exits. */
void children_kill(void)
{
	for (unsigned int i = 0; i < started; i++) {
		if (pids[i])
			kill(pids[i], SIGKILL);
	}
	for (unsigned int i = 0; i < started; i++) {
		if (pids[i])
			waitpid(pids[i], NULL, 0);
	}
	running = 0;
}

unsigned int children_running(void)
{
	return running;
}

bool children_bound(void)
{
	for (unsigned int i = 0; i < started; i++) {
		if (!shared->tasks[i].bound)
			return false;
	}
	return true;
}

bool children_drained(void)
{
	for (unsigned int i = 0; i < started; i++) {
		if (!shared->tasks[i].drained)
			return false;
	}
	return true;
}

uint64_t children_total(enum counter counter)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < started; i++)
		total += shared->tasks[i].counters[counter];
	return total;
}

void children_latency(struct latency *total)
{
	for (unsigned int i = 0; i < started; i++)
		latency_merge(total, &shared->tasks[i].latency);
}
