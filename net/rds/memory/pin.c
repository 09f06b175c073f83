// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "memory/pin.h"

/* Pages between two chances to reschedule, or to be killed. */
#define RDS_PIN_BATCH	4096UL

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

/* Returns how many it has pinned from page @first on, which is at least one; or an errno. */
static int rds_pin_batch(struct rds_pin *pin, unsigned long first)
{
	/* Even a transfer's pin is long-term: it waits out any outage. */
	unsigned int flags = FOLL_LONGTERM | (pin->writable ? FOLL_WRITE : 0);

	if (first)
		cond_resched();
	if (fatal_signal_pending(current))
		return -EINTR;
	return pin_user_pages_fast(pin->start + first * PAGE_SIZE,
				   min(pin->nr_pages - first, RDS_PIN_BATCH), flags,
				   pin->pages + first) ?: -EFAULT;
}

/* Fills in @pin->pages from the caller's memory: all of them, or none. */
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

/* Tells the file systems behind @pin that it may have been written. May sleep. */
void rds_pin_dirty(const struct rds_pin *pin)
{
	unsigned long i;

	for (i = 0; pin->writable && i < pin->nr_pages; i++)
		if (!PageAnon(pin->pages[i]) && !PageDirty(pin->pages[i]))
			set_page_dirty_lock(pin->pages[i]);
}

/* May sleep. No device may still be able to reach the pages. */
void rds_unpin(struct rds_pin *pin)
{
	if (pin->pages)
		rds_pin_release(pin, pin->nr_pages, pin->writable);
}
