// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.h"
#include "crew.h"
#include "task.h"

struct board *board;

static pid_t *pids;		/* 0 once reaped */
static unsigned int started, running;
static int gate[2];		/* a pipe: closing it releases every task */

/* A task never outlives its parent, and leaves Ctrl-C to it. */
static noreturn void become_task(unsigned int number, pid_t parent)
{
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	control_close();
	close(gate[1]);
	task_main(number, gate[0]);
	_exit(EXIT_SUCCESS);
}

/* The tasks bind their sockets and then wait for crew_release(). */
void crew_start(void)
{
	size_t size = sizeof(*board) + options.tasks * sizeof(*board->tasks);
	pid_t parent = getpid();

	board = mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (board == MAP_FAILED || pipe(gate))
		die("cannot prepare %u tasks: %m", options.tasks);
	pids = allocate(options.tasks, sizeof(*pids));
	/* If this were inherited as "ignore", exit statuses would be lost. */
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
	close(gate[0]);
}

void crew_release(void)
{
	close(gate[1]);
}

static void task_ended(unsigned int number, int status)
{
	pids[number] = 0;
	running--;
	if (WIFSIGNALED(status))
		die("task %u ended on a signal: %s", number,
		    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		die("task %u: %s", number, board->tasks[number].error);
}

/* Reaps the tasks that have ended. One that failed ends the run. */
void crew_check(void)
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

/* Waits for them too, so that their ports are free when this program exits. */
void crew_kill(void)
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

unsigned int crew_running(void)
{
	return running;
}

bool crew_bound(void)
{
	for (unsigned int i = 0; i < started; i++) {
		if (!board->tasks[i].bound)
			return false;
	}
	return true;
}

bool crew_drained(void)
{
	for (unsigned int i = 0; i < started; i++) {
		if (!board->tasks[i].drained)
			return false;
	}
	return true;
}

uint64_t crew_total(enum counter counter)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < started; i++)
		total += board->tasks[i].counters[counter];
	return total;
}

void crew_latency(struct latency *total)
{
	for (unsigned int i = 0; i < started; i++)
		latency_merge(total, &board->tasks[i].latency);
}
