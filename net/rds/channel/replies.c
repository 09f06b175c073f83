// SPDX-License-Identifier: GPL-2.0
/* Our replies to the other end's messages. Each is saved until it is acknowledged, and sent again
 * on every new link, since its operation must not run a second time.
 *
 * Replies go ahead of the messages that are queued, so two hosts that both wait for them still
 * get on.
 */
#include "peer/peer.h"

/* The sender keeps to the window, but its ack for some may come behind its next request. */
#define RDS_REPLIES_MAX	(3 * RDS_REPLY_WINDOW)
/* For all the channels of a namespace that have no link, whose other ends may never come back. */
#define RDS_PARKED_MAX	SZ_256M

bool rds_channel_has_reply_room(const struct rds_channel *channel, u32 len)
{
	return READ_ONCE(channel->replies_weight) + RDS_WEIGHT(len) <= RDS_REPLIES_MAX;
}

/* Takes over the reference to @reply. The receiver kicks after its batch. */
void rds_channel_save_reply(struct rds_channel *channel, struct rds_message *reply)
{
	spin_lock_bh(&channel->lock);
	list_add_tail(&reply->node, &channel->replies_unsent);
	WRITE_ONCE(channel->replies_weight,
		   channel->replies_weight + RDS_WEIGHT(reply->header.len));
	spin_unlock_bh(&channel->lock);
}

/* For a greeting, so none has been sent. Returns 0 if none is saved. */
u64 rds_channel_last_reply(struct rds_channel *channel)
{
	struct list_head *saved = &channel->replies_unsent;
	u64 seq = 0;

	spin_lock_bh(&channel->lock);
	if (!list_empty(saved))
		seq = list_last_entry(saved, struct rds_message, node)->header.seq;
	spin_unlock_bh(&channel->lock);
	return seq;
}

/* Until the greeting has come, the saved ones may be for an earlier life of the other end. */
bool rds_link_has_replies(const struct rds_link *link)
{
	/* Pairs with the release in rds_link_greeted(). */
	return !list_empty(&link->channel->replies_unsent) && smp_load_acquire(&link->greeted);
}
EXPORT_SYMBOL_GPL(rds_link_has_replies);

/* The next reply to send, with a reference; or NULL. */
struct rds_message *rds_link_next_reply(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *reply;

	if (!rds_link_has_replies(link))
		return NULL;
	spin_lock_bh(&channel->lock);
	reply = list_first_entry_or_null(&channel->replies_unsent, struct rds_message, node);
	if (reply) {
		list_move_tail(&reply->node, &channel->replies_sent);
		rds_message_get(reply);
	}
	spin_unlock_bh(&channel->lock);
	return reply;
}
EXPORT_SYMBOL_GPL(rds_link_next_reply);

static void rds_channel_forget_replies(struct rds_channel *channel, u64 last)
{
	struct rds_message *reply, *next;

	lockdep_assert_held(&channel->lock);
	list_for_each_entry_safe(reply, next, &channel->replies_sent, node) {
		if (reply->header.seq > last)
			break;
		WRITE_ONCE(channel->replies_weight,
			   channel->replies_weight - RDS_WEIGHT(reply->header.len));
		list_del(&reply->node);
		rds_message_put(reply);
	}
}

/* The other end has the replies up to number @replied. */
void rds_link_forget_replies(struct rds_link *link, u64 replied)
{
	spin_lock_bh(&link->channel->lock);
	link->replies_acked = replied;
	rds_channel_forget_replies(link->channel, replied);
	spin_unlock_bh(&link->channel->lock);
}

/* By the receiver of a link that has been greeted, or between links by the owner. */
void rds_channel_unpark_replies(struct rds_channel *channel)
{
	if (channel->replies_parked)
		atomic_long_sub(channel->replies_parked, &channel->peer->rn->parked_replies);
	channel->replies_parked = 0;
}

/* The link has closed. Operations whose replies cannot be kept will be reported as dropped. */
void rds_channel_park_replies(struct rds_channel *channel)
{
	rds_channel_unpark_replies(channel);
	channel->replies_parked = channel->replies_weight;
	if (channel->replies_parked &&
	    atomic_long_add_return(channel->replies_parked, &channel->peer->rn->parked_replies) >
	    RDS_PARKED_MAX)
		rds_channel_drop_replies(channel);
}

/* Whoever asked for them has gone. */
void rds_channel_drop_replies(struct rds_channel *channel)
{
	rds_channel_unpark_replies(channel);
	spin_lock_bh(&channel->lock);
	list_splice_tail_init(&channel->replies_unsent, &channel->replies_sent);
	rds_channel_forget_replies(channel, U64_MAX);
	spin_unlock_bh(&channel->lock);
}
