/* SPDX-License-Identifier: GPL-2.0 */
/* The tests, and running them in step with the other host. */
#ifndef QUALIFY_SUITE_H
#define QUALIFY_SUITE_H

#include "test.h"

struct tally {
	unsigned int passed;
	unsigned int failed;
	unsigned int skipped;
};

/* Prints a finding for each test in each direction. */
void suite_run(struct tally *tally);
/* If suite_run() has died, this prints how its test ended on this host, and counts a failure. */
void suite_end_early(struct tally *tally);

/* These are the active and the passive part of each test. */
void messages_send(struct test *test);
void messages_receive(struct test *test);
void resets_send(struct test *test);
void resets_receive(struct test *test);
void writes_issue(struct test *test);
void writes_serve(struct test *test);
void reads_issue(struct test *test);
void reads_serve(struct test *test);
void bad_key_issue(struct test *test);
void bad_key_serve(struct test *test);
void revoke_flood(struct test *test);
void revoke_serve(struct test *test);

void time_binds(struct test *test);
void time_round_trips(struct test *test);
void echo_messages(struct test *test);
void time_messages(struct test *test);
void drain_messages(struct test *test);
void time_writes(struct test *test);
void time_reads(struct test *test);
void offer_window(struct test *test);

#endif
