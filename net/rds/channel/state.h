/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of a channel's owner share. channel/owner.c describes them. */
#ifndef RDS_CHANNEL_STATE_H
#define RDS_CHANNEL_STATE_H

#include "channel/channel.h"

/* An action returns this in place of a state if it has freed the peer, and with it the channel. */
#define RDS_CHANNEL_GONE	RDS_CHANNEL_NR_STATES

/* An action handles one event and returns the channel's next state. It may sleep. */
typedef enum rds_channel_state (*rds_channel_action)(struct rds_channel *channel);

/* Only the owner changes the channel's link, so it needs no RCU read lock to use it. */
static inline struct rds_link *rds_channel_link(struct rds_channel *channel)
{
	return rcu_dereference_protected(channel->link, current_work() == &channel->owner.work);
}

/* state.c */
extern const rds_channel_action rds_channel_actions[RDS_CHANNEL_NR_STATES][RDS_NR_EVENTS];

/* event.c */
void rds_channel_arm_deadline(struct rds_channel *channel);

#endif
