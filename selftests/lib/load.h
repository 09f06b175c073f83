/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The load for fault tests. It sends numbered messages each way, and checks every byte. Between two
 * hosts with our modules, each also writes blocks to the other and reads them back. Both sides call
 * each function.
 */
#ifndef LIB_LOAD_H
#define LIB_LOAD_H

#include "stream.h"

struct load {
	struct stream stream;
	struct sock mover;	/* runs the transfers, so that statuses do not mix with messages */
	uint64_t cookie;	/* the other host's block, or 0 without transfers */
	char *written;
	char *fetched;
	size_t read_size;	/* the size of a block, or a divisor of it */
	uint64_t rounds;
	uint64_t verified;	/* blocks that were written and came back */
};

struct load load_begin(const struct sock *sock);

/* Whatever becomes of links and adapters, every transfer succeeds and moves the right bytes. */
void load_round(struct load *load);

/* The two halves of a round. The first never waits for the other host's modules. */
void load_launch(struct load *load);
void load_land(struct load *load);

/* Call this after the fault. What is under way must arrive, and so must one more block. */
void load_end(struct load *load);

#endif
