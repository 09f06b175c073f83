// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>

#include "shared.h"

struct shared_state *shared;

/* Call this before the tasks are forked. On a failure it returns false, with errno set. */
bool shared_create(unsigned int tasks)
{
	size_t size = sizeof(*shared) + tasks * sizeof(*shared->tasks);

	shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return shared != MAP_FAILED;
}
