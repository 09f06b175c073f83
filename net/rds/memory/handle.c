// SPDX-License-Identifier: GPL-2.0
/* Adding, finding and removing the handles of a socket. */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "memory/handle.h"

static struct rds_handle *rds_handle_at(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rds_handle, node);
}

static bool rds_handle_less(struct rb_node *new, const struct rb_node *node)
{
	return rds_handle_at(new)->id < rds_handle_at(node)->id;
}

/* Returns the first handle whose id is at least @id, or NULL. */
struct rds_handle *rds_handle_find_from(struct rds_handle_set *set, u64 id)
{
	struct rb_node *node = set->tree.rb_node, *found = NULL;

	lockdep_assert_held(&set->lock);
	while (node) {
		if (rds_handle_at(node)->id < id) {
			node = node->rb_right;
		} else {
			found = node;
			node = node->rb_left;
		}
	}
	return rds_handle_at(found);
}

static struct rds_handle *rds_handle_find(struct rds_handle_set *set, u64 id)
{
	struct rds_handle *handle = rds_handle_find_from(set, id);

	return handle && handle->id == id ? handle : NULL;
}

/* Makes a handle with its own reference to @region, and stores its id at @id in user memory. The id
 * is stored before the handle is published, so that a fault leaves nothing to take back.
 */
int rds_handle_add(struct rds_handle_set *set, struct rds_region *region, u64 __user *id)
{
	struct rds_handle *handle = kzalloc_obj(*handle, GFP_KERNEL_ACCOUNT);

	if (!handle)
		return -ENOMEM;
	handle->id = atomic64_inc_return(&set->last_id);
	if (put_user(handle->id, id)) {
		kfree(handle);
		return -EFAULT;
	}
	handle->region = rds_region_get(region);

	spin_lock(&set->lock);
	rb_add(&handle->node, &set->tree, rds_handle_less);
	WRITE_ONCE(set->bytes, set->bytes + region->span.len);
	spin_unlock(&set->lock);
	return 0;
}

/* Frees a handle and returns its region, whose reference passes to the caller. Fails with -ENOENT
 * if there is no such handle, or with -EBUSY if it still has windows.
 */
struct rds_region *rds_handle_remove(struct rds_handle_set *set, u64 id)
{
	struct rds_region *region;
	struct rds_handle *handle;

	spin_lock(&set->lock);
	handle = rds_handle_find(set, id);
	if (!handle) {
		region = ERR_PTR(-ENOENT);
	} else if (atomic_read_acquire(&handle->windows)) {
		region = ERR_PTR(-EBUSY);
	} else {
		region = handle->region;
		rb_erase(&handle->node, &set->tree);
		WRITE_ONCE(set->bytes, set->bytes - region->span.len);
		kfree(handle);
	}
	spin_unlock(&set->lock);
	return region;
}

/* Returns a handle's region with a new reference, or NULL if there is no such handle. */
struct rds_region *rds_handle_get_region(struct rds_handle_set *set, u64 id)
{
	struct rds_region *region = NULL;
	struct rds_handle *handle;

	spin_lock(&set->lock);
	handle = rds_handle_find(set, id);
	if (handle)
		region = rds_region_get(handle->region);
	spin_unlock(&set->lock);
	return region;
}

/* Finds a handle and counts one more window against it, which keeps it from being removed until
 * rds_handle_unuse(). Returns NULL if there is no such handle.
 */
struct rds_handle *rds_handle_use(struct rds_handle_set *set, u64 id)
{
	struct rds_handle *handle;

	spin_lock(&set->lock);
	handle = rds_handle_find(set, id);
	if (handle)
		atomic_inc(&handle->windows);
	spin_unlock(&set->lock);
	return handle;
}

void rds_handles_init(struct rds_handle_set *set)
{
	spin_lock_init(&set->lock);
	set->tree = RB_ROOT;
}

/* Frees every handle. The socket is closing, so nothing else can reach the set, and its windows
 * have been revoked. May sleep.
 */
void rds_handles_destroy(struct rds_handle_set *set)
{
	struct rds_handle *handle, *next;

	rbtree_postorder_for_each_entry_safe(handle, next, &set->tree, node) {
		rds_region_put(handle->region);
		kfree(handle);
		cond_resched();
	}
}
