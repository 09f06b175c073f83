/* SPDX-License-Identifier: GPL-2.0 */
/* Arrays whose length is not known beforehand. */
#ifndef TOOLS_GROW_H
#define TOOLS_GROW_H

#include <stdlib.h>

#include "util.h"

/* Makes room for one more item than @count. The array is full at each power of two. */
static inline void *grow(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = reallocarray(array, 2 * count + 1, size);
	if (!array)
		die("out of memory for %zu items of %zu bytes", count, size);
	return array;
}

#endif
