/* SPDX-License-Identifier: GPL-2.0 */
/* Windows: the keys through which others reach a socket's regions. */
#ifndef RDS_MEMORY_WINDOW_H
#define RDS_MEMORY_WINDOW_H

#include <linux/mutex.h>
#include <linux/rhashtable.h>
#include <linux/rwsem.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "memory/handle.h"
#include "memory/key.h"
#include "operation.h"
#include "report.h"

/* The windows of one socket. Lock order: @reap_lock, then @lock. */
struct rds_window_set {
	spinlock_t lock;		/* covers this group */
	struct rb_root live;		/* by key */
	unsigned int nr_bound;		/* of those, through a handle */
	unsigned int nr_classic;	/* and the others */
	u64 classic_bytes;
	struct list_head due;		/* released, and to be revoked in this order */
	struct list_head graced;	/* released, but not due yet; soonest first */
	unsigned int nr_released;	/* on the two together */

	struct mutex reap_lock;		/* held from leaving those until revoked */
	struct delayed_work reaper;
	void (*tell)(struct rds_window_set *set, struct rds_report *report);
};

/* The set holds a reference until the window is revoked, and so does anyone else who uses
 * it without the set's lock. Those must also hold @use, and find @region still set:
 * an operation holds it to read, and a sync to write, so that it cannot undo an operation.
 */
struct rds_window {
	struct kref refs;
	u64 cookie;
	struct rds_span span;
	u32 access;			/* RDS_ACCESS_* */
	bool use_once;
	struct rds_key *key;		/* NULL if only the CPU serves it */

	/* Those who find it by the index may read these, and the fields above, under RCU. */
	struct rhltable *index;		/* NULL if it is in none */
	struct rhlist_head index_node;
	u32 index_key;
	struct rds_window_set *set;
	struct rcu_head rcu;

	/* Under the set's lock. */
	struct rb_node live_node;
	struct rds_handle *handle;	/* only while it is live; NULL if classic */
	struct list_head released_node;
	u64 grace_end;			/* in jiffies; 0 if it has no grace time */
	struct rds_report *report;	/* to tell once it is revoked */

	struct rw_semaphore use;
	struct rds_region *region;	/* held; NULL once it is being revoked */
};

/* What a new window is to be. */
struct rds_window_spec {
	struct rds_key_spec key;
	const struct rds_key_ops *adapter;	/* NULL if there is none */
	struct rhltable *index;			/* with an adapter: to be found by its key */
	bool survives_adapter;			/* if that has died, the CPU alone serves it */
	struct rds_region *region;
	struct rds_handle *handle;		/* in use; the window takes that over */
	u64 flags;				/* only RDS_RDMA_USE_ONCE counts */
};

/* window.c */
void rds_windows_init(struct rds_window_set *set,
		      void (*tell)(struct rds_window_set *set, struct rds_report *report));
void rds_windows_destroy(struct rds_window_set *set);
bool rds_window_has_cookie(const struct rds_window *win, u64 cookie);
struct rds_window *rds_window_find(struct rds_window_set *set, u64 cookie);
bool rds_window_is_live(struct rds_window_set *set, u32 key);
int rds_window_bind(struct rds_window_set *set, const struct rds_window_spec *spec, u64 *cookie);
bool rds_window_release(struct rds_window_set *set, u64 cookie);
void rds_window_withdraw(struct rds_window_set *set, u64 cookie);
bool rds_window_release_and_tell(struct rds_window_set *set, u64 cookie, struct rds_report *report);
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
bool rds_window_settle(struct rds_window_set *set, u64 cookie);
int rds_windows_sync(struct rds_window_set *set, const struct rds_sync_range *ranges,
		     unsigned int count, enum rds_side side);

#endif
