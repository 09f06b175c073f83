/* SPDX-License-Identifier: GPL-2.0 */
/* The processes that have a socket open, as far as /proc shows them to this user. */
#ifndef RDS_CTL_HOLDERS_H
#define RDS_CTL_HOLDERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct holder {
	uint64_t inode;
	pid_t pid;
	/* A signal or a debugger has stopped the process. */
	bool stopped;
	/* The process chooses its name, which may hold any bytes. */
	char name[16];
};

/* The holders are sorted by pid. */
struct holders {
	const struct holder *each;
	size_t count;
};

/* The first call reads /proc, and later ones use what it found. */
struct holders holders_of(uint64_t inode);

#endif
