// SPDX-License-Identifier: GPL-2.0
/* Pinning and unpinning user pages. A region can be many gigabytes, so both go in batches. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "memory/pin.h"

/* The pages in a batch. Between batches the task can be rescheduled, or killed while it pins. */
#define RDS_PIN_BATCH	4096UL

/* Unpins the first @nr_pages of @pin, and frees its array of pages. */
static void rds_pin_release(struct rds_pin *pin, unsigned long nr_pages, bool dirty)
{
	unsigned long done;

	for (done = 0; done < nr_pages; done += RDS_PIN_BATCH) {
		if (done)
			cond_resched();
		unpin_user_pages_dirty_lock(pin->pages + done, min(nr_pages - done, RDS_PIN_BATCH),
					    dirty);
	}
	kvfree(pin->pages);
	pin->pages = NULL;
}

/* Pins one batch, starting at page @first. Returns the number pinned, never 0, or an errno. */
static int rds_pin_batch(struct rds_pin *pin, unsigned long first)
{
	/* Even a transfer needs a long-term pin, because it can wait through any outage. */
	unsigned int flags = FOLL_LONGTERM | (pin->writable ? FOLL_WRITE : 0);
	int pinned;

	if (first)
		cond_resched();
	if (fatal_signal_pending(current))
		return -EINTR;

	pinned = pin_user_pages_fast(pin->start + first * PAGE_SIZE,
				     min(pin->nr_pages - first, RDS_PIN_BATCH), flags,
				     pin->pages + first);
	if (!pinned)
		return -EFAULT;
	return pinned;
}

/* Pins the range that @pin describes in the current process, and fills in @pin->pages. If this
 * fails, no page stays pinned. May sleep.
 */
int rds_pin_user(struct rds_pin *pin)
{
	unsigned long done;
	int got;

	pin->pages = kvmalloc_objs(*pin->pages, pin->nr_pages, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pin->pages)
		return -ENOMEM;

	for (done = 0; done < pin->nr_pages; done += got) {
		got = rds_pin_batch(pin, done);
		if (got < 0) {
			rds_pin_release(pin, done, false);
			return got;
		}
	}
	return 0;
}

/* Tells the file systems behind a writable pin that its pages may have been written. May sleep. */
void rds_pin_dirty(const struct rds_pin *pin)
{
	unsigned long i;

	if (!pin->writable)
		return;
	for (i = 0; i < pin->nr_pages; i++)
		if (!PageAnon(pin->pages[i]) && !PageDirty(pin->pages[i]))
			set_page_dirty_lock(pin->pages[i]);
}

/* Unpins the pages, if they are pinned. Every device must have lost its access to them. This may
 * sleep if the pin is writable or is longer than one batch.
 */
void rds_unpin(struct rds_pin *pin)
{
	if (pin->pages)
		rds_pin_release(pin, pin->nr_pages, pin->writable);
}
