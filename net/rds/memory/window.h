/* SPDX-License-Identifier: GPL-2.0 */
/* A window opens part of a region to remote hosts, under one key. window.c describes its life. */
#ifndef RDS_MEMORY_WINDOW_H
#define RDS_MEMORY_WINDOW_H

#include <linux/mutex.h>
#include <linux/rhashtable.h>
#include <linux/rwsem.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "memory/handle.h"
#include "operation.h"
#include "report.h"
#include "transport/key.h"

/**
 * struct rds_window_set - the windows of one socket
 * @lock: covers the members from @live to @nr_released
 * @live: the live windows, by key
 * @nr_bound: how many of those were bound through a handle. It may be read without the lock.
 * @nr_classic: how many of those are classic
 * @classic_bytes: the total length of the live classic windows
 * @due: released windows, in the order in which they are to be revoked
 * @in_grace: released windows that have a grace time, with the one that ends soonest first
 * @nr_released: the windows on @due and @in_grace together. It may be read without the lock.
 * @reap_lock: held from when a window is taken off those lists until it has been revoked. So a task
 *	that gets this lock knows that no other is halfway through revoking a released window.
 * @reaper: revokes the released windows that no task is waiting for
 * @report_revoked: delivers a window's report once its key has been revoked, and takes the report
 *	over. It is called with @reap_lock held.
 */
struct rds_window_set {
	spinlock_t lock;	/* disables softirqs */
	struct rb_root live;
	unsigned int nr_bound;
	unsigned int nr_classic;
	u64 classic_bytes;
	struct list_head due;
	struct list_head in_grace;
	unsigned int nr_released;

	struct mutex reap_lock;	/* taken before @lock */
	struct delayed_work reaper;
	void (*report_revoked)(struct rds_window_set *set, struct rds_report *report);
};

/**
 * struct rds_window - a range of a region that is open under one key
 * @refs: one reference for the set, until the window is revoked, and one for each task that uses
 *	the window without the set's lock
 * @cookie: the key and the base address; see rds_cookie()
 * @span: the bytes that the window opens
 * @access: the rights that it grants, as RDS_ACCESS_* flags
 * @use_once: the message that follows a transfer releases the window
 * @key: the adapter's key, or NULL if only the CPU serves the window
 * @index: the key index that the window is in, or NULL
 * @index_node: links the window into @index
 * @index_key: the key from @cookie, as the hash table needs it
 * @set: the set that the window belongs to; filled in only if the window is in an index
 * @rcu: delays freeing for those who have found the window through @index
 * @live_node: links a live window into &rds_window_set.live
 * @handle: the handle that a live window counts against. NULL if it is classic or was released.
 * @released_node: links a released window into &rds_window_set.due or &rds_window_set.in_grace
 * @grace_end: when the grace time ends, in jiffies, or 0 if there is none
 * @report: the report to deliver once the window has been revoked, or NULL
 * @use: keeps the window from being revoked while the CPU uses its pages or its key. An operation
 *	takes it for reading. A sync takes it for writing, so that it cannot overwrite what an
 *	operation has stored but not yet synced for the device.
 * @region: the region, to which the window holds a reference. Revocation clears this under @use.
 *
 * The members from @cookie to @set do not change once the window is live, and may be read under
 * RCU. The set's lock covers those from @live_node to @report.
 *
 * A reference keeps only the struct. To use the pages or @key without the set's lock, a task must
 * also hold @use, and find that @region is not NULL.
 */
struct rds_window {
	struct kref refs;
	u64 cookie;
	struct rds_span span;
	u32 access;
	bool use_once;
	struct rds_key *key;

	struct rhltable *index;
	struct rhlist_head index_node;
	u32 index_key;
	struct rds_window_set *set;
	struct rcu_head rcu;

	struct rb_node live_node;
	struct rds_handle *handle;
	struct list_head released_node;
	u64 grace_end;
	struct rds_report *report;

	struct rw_semaphore use;
	struct rds_region *region;
};

/**
 * struct rds_window_spec - the window that a caller asks for
 * @key: the window's bytes and rights, and what the adapter needs to make a key for them
 * @adapter: the transport's key operations, or NULL if it has no adapters
 * @index: the key index to add the window to, or NULL if there is no @adapter
 * @cpu_fallback: if the adapter has gone, bind a window that only the CPU serves instead of failing
 * @region: the region, to which the window takes its own reference
 * @handle: the result of rds_handle_use(), or NULL for a classic window. If the bind succeeds, the
 *	window takes over that use. Otherwise the caller must end it.
 * @flags: the application's flags, of which only RDS_RDMA_USE_ONCE matters here
 */
struct rds_window_spec {
	struct rds_key_spec key;
	const struct rds_key_ops *adapter;
	struct rhltable *index;
	bool cpu_fallback;
	struct rds_region *region;
	struct rds_handle *handle;
	u64 flags;
};

/* window.c */
void rds_windows_init(struct rds_window_set *set,
		      void (*report_revoked)(struct rds_window_set *set,
					     struct rds_report *report));
void rds_windows_destroy(struct rds_window_set *set);
bool rds_window_has_cookie(const struct rds_window *win, u64 cookie);
struct rds_window *rds_window_find(struct rds_window_set *set, u64 cookie);
bool rds_window_is_live(struct rds_window_set *set, u32 key);
int rds_window_bind(struct rds_window_set *set, const struct rds_window_spec *spec, u64 *cookie);
bool rds_window_release(struct rds_window_set *set, u64 cookie);
void rds_window_undo_bind(struct rds_window_set *set, u64 cookie);
bool rds_window_release_async(struct rds_window_set *set, u64 cookie, struct rds_report *report);
bool rds_window_used(struct rds_window_set *set, u32 key, unsigned long grace);

/* index.c */
int rds_key_index_init(struct rhltable *index);
int rds_key_index_add(struct rhltable *index, struct rds_window_set *set, struct rds_window *win);
void rds_key_index_remove(struct rds_window *win);
struct rhlist_head *rds_key_index_find(struct rhltable *index, u32 key);

/* reaper.c */
void rds_window_put(struct rds_window *win);
void rds_window_revoke(struct rds_window *win);
bool rds_windows_add_released(struct rds_window_set *set, struct rds_window *win);
void rds_windows_end_grace(struct rds_window_set *set, u64 cookie);
void rds_windows_make_room(struct rds_window_set *set);
void rds_windows_reap(struct rds_window_set *set);
bool rds_windows_shrink(struct rds_window_set *set);
void rds_windows_flush(struct rds_window_set *set);
void rds_windows_flush_region(struct rds_window_set *set, const struct rds_region *region);
void rds_windows_reaper(struct work_struct *work);

/* access.c */
int rds_window_access(struct rds_window_set *set, const struct rds_operation *op,
		      struct iov_iter *data);
bool rds_window_sync(struct rds_window_set *set, u64 cookie, enum rds_side side);
bool rds_window_sync_if_stale(struct rds_window_set *set, u64 cookie);
int rds_windows_sync(struct rds_window_set *set, const struct rds_sync_range *ranges,
		     unsigned int count, enum rds_side side);

#endif
