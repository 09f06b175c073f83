// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "case.h"
#include "host.h"
#include "kselftest.h"

struct change {
	void (*undo)(const char *name, long value);
	const char *name;
	long value;
};

/* Each case is a process of its own, so state that outlives a case is in shared memory. */
static struct {
	unsigned int cases;
	unsigned int nr_changes;
	struct change changes[16];
	struct change lasting;
} *program;

static char *reason;
static size_t reason_size;
static void (*skip_hook)(const char *reason);

static void __attribute__((constructor)) program_begin(void)
{
	program = mmap(NULL, sizeof(*program), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (program == MAP_FAILED)
		fail("mmap: %m");
}

void undo_later(void (*undo)(const char *name, long value), const char *name,
		long value)
{
	struct change change = { undo, name, value };

	if (program->nr_changes == ARRAY_SIZE(program->changes))
		fail("too many changes to undo");
	program->changes[program->nr_changes++] = change;
}

void undo_now(void (*undo)(const char *name, long value))
{
	struct change *changes = program->changes, change;
	int i = program->nr_changes - 1;

	while (i >= 0 && changes[i].undo != undo)
		i--;
	if (i < 0)
		fail("there is no such change to undo");
	change = changes[i];
	program->nr_changes--;
	memmove(&changes[i], &changes[i + 1], (program->nr_changes - i) * sizeof(change));
	undo(change.name, change.value);
}

void undo_latest(void)
{
	if (!program->nr_changes)
		fail("there is no change to undo");
	undo_now(program->changes[program->nr_changes - 1].undo);
}

static void undo_all(void)
{
	while (program->nr_changes)
		undo_latest();
}

void undo_at_exit(void (*undo)(const char *name, long value))
{
	program->lasting.undo = undo;
}

static void __attribute__((destructor)) program_end(void)
{
	undo_all();
	if (program->lasting.undo)
		program->lasting.undo(NULL, 0);
}

void case_begin(char *skip_reason, size_t size)
{
	reason = skip_reason;
	reason_size = size;
	program->cases++;
	undo_all();
}

unsigned int case_number(void)
{
	return program->cases;
}

void case_on_skip(void (*hook)(const char *reason))
{
	skip_hook = hook;
}

void fail(const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "# %s\n", text);
	_exit(KSFT_FAIL);
}

void skip(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	snprintf(reason, reason_size, "%s", text);
	if (skip_hook)
		skip_hook(text);
	_exit(KSFT_SKIP);
}

long must_succeed(long result, const char *call)
{
	if (result < 0)
		fail("%s: %m", call);
	return result;
}

uint64_t asked_for(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 0) : otherwise;
}

unsigned int slowness(void)
{
	return asked_for("RDS_SLOW", 1) ?: 1;
}

unsigned int scaled(unsigned int count)
{
	return (count + slowness() - 1) / slowness();
}

/*
 * A lost connection packet is repeated after 5 s, and the time-out allows for two such losses.
 * Stock needs longer, because it takes a second to drop a link and drops links one at a time.
 */
unsigned int timeout_ms(void)
{
	return (is_stock(A) || is_stock(B) ? 30000 : 12000) * slowness();
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

void sleep_ms(unsigned int ms)
{
	usleep(ms * 1000);
}

void wait_a_little(uint64_t since, const char *condition)
{
	if (now_ms() - since > timeout_ms())
		fail("waited in vain until %s", condition);
	sleep_ms(4 * slowness());
}

pid_t child_start(void)
{
	pid_t child = must(fork());

	if (!child)
		must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

static char process_state(pid_t pid)
{
	char path[32], state;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "r");
	if (!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
		fail("cannot read %s", path);
	fclose(file);
	if (state == 'Z')
		fail("the child ended when it should have blocked");
	return state;
}

void child_wait_asleep(pid_t child)
{
	wait_until(process_state(child) == 'S');
}

/* Waits for @child. Returns its exit status, or 128 plus the signal that killed it. */
int child_result(pid_t child)
{
	int status;

	wait_until(must(waitpid(child, &status, WNOHANG)) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool child_has_finished(pid_t child)
{
	int status;

	if (!must(waitpid(child, &status, WNOHANG)))
		return false;
	if (status)
		fail("the child ended with status %#x", status);
	return true;
}
