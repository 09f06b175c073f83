/* SPDX-License-Identifier: GPL-2.0 */
/* Connects this library to kselftest_harness.h. A program must include it in only one file. */
#ifndef LIB_TEST_H
#define LIB_TEST_H

#include "kselftest_harness.h"

#include "cookie.h"
#include "host.h"
#include "info.h"
#include "memory.h"
#include "stream.h"

/* This is longer than any single wait's time-out, whose message says what the wait was for. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (55 * slowness())

/* A fixture's functions are static, so the compiler would warn of those that a program omits. */
#define SHARED_FIXTURES_BEGIN _Pragma("GCC diagnostic ignored \"-Wunused-function\"")
#define SHARED_FIXTURES_END _Pragma("GCC diagnostic error \"-Wunused-function\"")

#define EXPECT_ERRNO(error, call) EXPECT_EQ(error, error_of(call))

static inline void test_begin(struct __test_metadata *test)
{
	case_begin(test->results->reason, sizeof(test->results->reason));
}

#endif
