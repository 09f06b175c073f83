// SPDX-License-Identifier: GPL-2.0
/* The key index: the windows of all of a namespace's RDMA sockets, by key.
 *
 * An adapter accepts any key of the link's zone, whichever socket the transfer's message is for.
 * When the CPU runs a transfer in the adapter's place it must accept the same keys, so it needs to
 * find a window without knowing its socket. Two adapters can make the same key, so the index allows
 * duplicates.
 */
#include "memory/window.h"

static const struct rhashtable_params rds_key_index_params = {
	.key_len = sizeof(u32),
	.key_offset = offsetof(struct rds_window, index_key),
	.head_offset = offsetof(struct rds_window, index_node),
	.automatic_shrinking = true,
};

int rds_key_index_init(struct rhltable *index)
{
	return rhltable_init(index, &rds_key_index_params);
}

/* Adds @win, a window of @set, to @index. Returns 0 or -ENOMEM. */
int rds_key_index_add(struct rhltable *index, struct rds_window_set *set, struct rds_window *win)
{
	win->set = set;
	win->index_key = rds_cookie_key(win->cookie);
	if (rhltable_insert(index, &win->index_node, rds_key_index_params))
		return -ENOMEM;
	win->index = index;
	return 0;
}

void rds_key_index_remove(struct rds_window *win)
{
	if (win->index)
		rhltable_remove(win->index, &win->index_node, rds_key_index_params);
}

/* Returns the list of windows that have @key. The caller holds the RCU read lock. A window stays in
 * the index until it is revoked, so those on the list may have been released already.
 */
struct rhlist_head *rds_key_index_find(struct rhltable *index, u32 key)
{
	return rhltable_lookup(index, &key, rds_key_index_params);
}
