/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The load of load.h with atomic adds as well, none of which may fail or run twice. Both hosts need
 * our modules, and both sides call each function. The keys are made only once, at the start, so
 * they must survive every fault.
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

/* These are the two halves of a round, like load_launch() and load_land(). */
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

/* Runs rounds until @fault has finished. It runs in a child, on each host where @here is true. */
void workload_during(struct workload *work, bool here, void (*fault)(void));

/* Each host registers more memory, which the other writes and reads back. */
void workload_try_new_key(struct workload *work);

/* Checks that all that was in flight arrives, and nothing else. The caller's socket stays open. */
void workload_end(struct workload *work);

#endif
