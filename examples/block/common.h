/* SPDX-License-Identifier: MIT */
/*
 * What the block server and its clients agree on.
 *
 * A request carries the cookie of a window over one buffer in the client's memory. The
 * server moves the data, in either direction, and then answers.
 *
 * A request that the client gave up may still be carried out, even after later ones. So
 * each block has a version, and a write names the version that it replaces: once a newer
 * write has landed, the server refuses every older one.
 */
#ifndef BLOCK_COMMON_H
#define BLOCK_COMMON_H

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <rds.h>
#include <stdlib.h>
#include <time.h>

#define BLOCK_BYTES	16384
#define BLOCKS		128

enum { BLOCK_READ = 1, BLOCK_WRITE };

struct request {
	__be64 id;		/* new for each attempt */
	__be64 version;		/* the version that a write replaces */
	__be32 block;
	__be32 op;
};

enum {
	BLOCK_DONE,
	BLOCK_STALE,		/* the block no longer has the write's version */
	BLOCK_AGAIN,		/* the server is busy, or the transfer failed */
	BLOCK_INVALID,
};

struct reply {
	__be64 id;
	__be64 version;		/* the block's present version, with BLOCK_DONE or BLOCK_STALE */
	__be64 result;
};

/*
 * A transfer moves one of these. It need not say which request it belongs to: each attempt has a
 * new window, so a late transfer's cookie is refused.
 */
struct block_buffer {
	uint64_t data[BLOCK_BYTES / sizeof(uint64_t)];
};

static inline _Noreturn void die(const char *what)
{
	errx(1, "%s: %s", what, rds_strerror(errno));
}

static inline int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static inline int parse_number(const char *text, int most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > most)
		errx(2, "%s is not a number from 1 to %d", text, most);
	return number;
}

#endif
