/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The life of one test case: how it fails, skips, waits and cleans up.
 *
 * Throughout the library, a function that returns nothing or a plain value
 * fails the case when it cannot do its job. One that is there to have its
 * errors examined returns -1 and sets errno, like the call that it wraps.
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

/* The errno of a call that failed, or 0. */
static inline int error_of(long result)
{
	return result < 0 ? errno : 0;
}

/* The number in that environment variable, if it is set. */
uint64_t asked_for(const char *name, uint64_t otherwise);

/* RDS_SLOW stretches deadlines and shortens loops. */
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
 * A change to the host is undone before the next case or when the program
 * ends, however its own case ended. @name must outlive the case.
 */
void undo_later(void (*undo)(const char *name, long value), const char *name,
		long value);
void undo_latest(void);

/* Undoes, at exit only, a change that is too slow to make in every case. A program may have one. */
void undo_at_exit(void (*undo)(const char *name, long value));

/* Like fork(), but the child does not outlive the case. */
pid_t child_start(void);
void child_wait_asleep(pid_t child);
int child_result(pid_t child);

/* Does not wait. Once it has returned true, the child is reaped. The child must exit with 0. */
bool child_has_finished(pid_t child);

#endif
