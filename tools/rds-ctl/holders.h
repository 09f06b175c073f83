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
	/* By a signal or a debugger. */
	bool stopped;
	/* Any bytes, of the process's own choosing. */
	char name[16];
};

/* In order of pid. */
struct holders {
	const struct holder *each;
	size_t count;
};

/* The first call reads /proc for all. */
struct holders holders_of(uint64_t inode);

#endif
