// SPDX-License-Identifier: GPL-2.0
/* The workqueue on which the channels' owners run, and the ways to wake an owner.
 *
 * An event is one bit, so posting it twice before the owner runs is the same as posting it once.
 * Posting never sleeps, and works from any context.
 */
#include "channel/state.h"

static struct workqueue_struct *rds_owners;

static void rds_channel_wake_owner(struct rds_channel *channel, unsigned long *events,
				   enum rds_channel_event event)
{
	/* The owner may already be running. When its test_and_clear_bit() finds the event, it must
	 * also see the writes that led to the event.
	 */
	smp_mb__before_atomic();
	set_bit(event, events);
	mod_delayed_work(rds_owners, &channel->owner, 0);
}

/* Posts @event to the owner. The caller keeps the peer from being freed, by a reference or by the
 * lock of a list that the peer is on.
 */
void rds_channel_post(struct rds_channel *channel, enum rds_channel_event event)
{
	rds_channel_wake_owner(channel, &channel->events, event);
}

/* Posts an event about @link. It is stored in the link, so that a late event from an old link is
 * never applied to its successor.
 */
void rds_link_post(struct rds_link *link, enum rds_channel_event event)
{
	rds_channel_wake_owner(link->channel, &link->shared.events, event);
}

/* Schedules the owner for its deadline. If an event has already queued it, that earlier run stands.
 */
void rds_channel_arm_deadline(struct rds_channel *channel)
{
	if (channel->deadline)
		queue_delayed_work(rds_owners, &channel->owner,
				   max_t(long, channel->deadline - jiffies, 0));
}

int rds_channel_owners_init(void)
{
	rds_owners = alloc_workqueue("rds", WQ_UNBOUND, 0);
	return rds_owners ? 0 : -ENOMEM;
}

void rds_channel_owners_exit(void)
{
	destroy_workqueue(rds_owners);
}
