/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A load with atomics added, of which nothing may fail or run twice. It is for two hosts with our
 * modules, and both sides call each function. Its keys are made at the start, and never again.
 */
#ifndef LIB_WORKLOAD_H
#define LIB_WORKLOAD_H

#include "load.h"
#include "partner.h"

struct workload {
	struct load load;
	struct sock adder;
	uint64_t *word;		/* the word that the other host increments */
	uint64_t cookie;	/* the cookie of the other host's word */
	uint64_t *old_values;
	uint64_t adds;		/* the number of completed adds */
};

struct workload workload_begin(const struct sock *sock);

/* The two halves of a round. The first never waits for the other host's modules. */
void workload_launch(struct workload *work);
void workload_land(struct workload *work);
void workload_round(struct workload *work);

/* Runs at least one round, and more until @condition holds on both hosts. */
#define workload_until(work, condition)					\
	do {								\
		uint64_t since_ = now_ms();				\
									\
		do {							\
			workload_round(work);				\
		} while (!holds_on_both(condition, #condition, since_)); \
	} while (0)

bool holds_on_both(bool holds_here, const char *condition, uint64_t since);

/* Rounds go on while a child runs @fault, on the hosts that pass true for @here. */
void workload_during(struct workload *work, bool here, void (*fault)(void));

/* Each host registers more memory, which the other writes and reads back. */
void workload_try_new_key(struct workload *work);

/* What is under way arrives, and nothing else. The first socket stays open. */
void workload_end(struct workload *work);

#endif
