/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Work for a link that is to be disturbed: numbered messages each way, and between
 * two hosts with our modules, verified transfers each way. Both sides call each function.
 */
#ifndef LIB_LOAD_H
#define LIB_LOAD_H

#include "stream.h"

struct load {
	struct stream stream;
	struct sock mover;	/* of the transfers, so that statuses do not mix with messages */
	uint64_t cookie;	/* or 0, without transfers */
	char *written;
	char *fetched;
	size_t read_size;	/* the block's, or a divisor of it */
	uint64_t rounds;
	uint64_t verified;	/* blocks that were written and came back */
};

struct load load_begin(const struct sock *sock);

/* Whatever becomes of links and adapters, every transfer succeeds and moves the right bytes. */
void load_round(struct load *load);

/* The two halves of a round. The first never waits for the other host's modules. */
void load_launch(struct load *load);
void load_land(struct load *load);

/* The disturbance is over: what is under way arrives, and so does one more block. */
void load_end(struct load *load);

#endif
