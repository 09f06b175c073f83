/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The load for fault tests. It sends numbered messages each way, and checks every byte. If both
 * hosts have our modules, each also writes blocks to the other's memory and reads them back. Both
 * sides call each function.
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
	size_t read_size;	/* bytes in one READ; must divide the block size */
	uint64_t rounds;
	uint64_t verified;	/* blocks that were written and came back */
};

struct load load_begin(const struct sock *sock);

/*
 * Runs one round. Whatever happens to links and adapters, every transfer must succeed and move the
 * right bytes.
 */
void load_round(struct load *load);

/*
 * These are the two halves of a round. load_launch() starts the traffic without waiting for the
 * other host's modules, and load_land() waits for it and checks it.
 */
void load_launch(struct load *load);
void load_land(struct load *load);

/* Call this after the fault. The messages in flight must arrive, and so must one more block. */
void load_end(struct load *load);

#endif
