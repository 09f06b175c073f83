/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a test case fails, skips, waits and cleans up. Each case runs in a process of its own.
 *
 * Throughout the library, a function that returns nothing or a plain value fails the case when it
 * cannot do its job. A function whose errors a case may want to examine returns -1 and sets errno,
 * like the system call that it wraps.
 */
#ifndef LIB_CASE_H
#define LIB_CASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define KIB 1024UL
#define MIB (1024 * KIB)
#define PAGE 4096UL

#define ENDS_CASE __attribute__((noreturn, format(printf, 1, 2)))

void case_begin(char *skip_reason, size_t size);
unsigned int case_number(void);
void case_on_skip(void (*hook)(const char *reason));
void fail(const char *format, ...) ENDS_CASE;
void skip(const char *format, ...) ENDS_CASE;

long must_succeed(long result, const char *call);
#define must(call) must_succeed(call, #call)

/* Returns errno if @result is that of a failed call, and otherwise 0. */
static inline int error_of(long result)
{
	return result < 0 ? errno : 0;
}

/* Returns the number in the environment variable @name, or @otherwise if it is not set. */
uint64_t asked_for(const char *name, uint64_t otherwise);

/*
 * slowness() returns RDS_SLOW, the factor by which deadlines are lengthened on a slow host.
 * scaled() divides a loop's count by it.
 */
unsigned int slowness(void);
unsigned int scaled(unsigned int count);
unsigned int timeout_ms(void);
uint64_t now_ms(void);
void sleep_ms(unsigned int ms);
void wait_a_little(uint64_t since, const char *condition);

#define wait_until(condition)						\
	do {								\
		uint64_t since_ = now_ms();				\
									\
		while (!(condition))					\
			wait_a_little(since_, #condition);		\
	} while (0)

/*
 * undo_later() registers a function that undoes a change to the host. However the case ends, the
 * function runs before the next case, or when the program exits. It may run in another process, so
 * @name must outlive the case.
 *
 * undo_now() at once undoes the latest change that was registered with @undo, and undo_latest() the
 * latest of all.
 */
void undo_later(void (*undo)(const char *name, long value), const char *name,
		long value);
void undo_now(void (*undo)(const char *name, long value));
void undo_latest(void);

/*
 * Like undo_later(), but @undo runs only when the program exits. This is for a change that is too
 * slow to repeat in every case. A program can register only one.
 */
void undo_at_exit(void (*undo)(const char *name, long value));

/* Like fork(), but the child does not outlive the case. */
pid_t child_start(void);
void child_wait_asleep(pid_t child);
int child_result(pid_t child);

/*
 * Checks without blocking whether @child has exited, and reaps it if so. Fails the case unless its
 * exit status is 0.
 */
bool child_has_finished(pid_t child);

#endif
