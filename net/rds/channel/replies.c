// SPDX-License-Identifier: GPL-2.0
/* Our replies to the other end's carried operations and requests for receipts.
 *
 * An operation must not run twice, so a lost reply cannot be made again. Each reply is therefore
 * saved until it is acknowledged, and resent on every new link. While a channel has no link, its
 * saved replies are "parked": they count against a limit for the whole namespace.
 *
 * Replies are sent ahead of queued messages. Otherwise two hosts whose messages both wait for
 * replies would deadlock.
 */
#include "peer/peer.h"

/* The limit on a channel's saved replies. The other end keeps to RDS_REPLY_WINDOW, but its ack for
 * some replies may arrive after its next requests.
 */
#define RDS_REPLIES_MAX	(3 * RDS_REPLY_WINDOW)
/* The limit on a namespace's parked replies, whose hosts may never come back. */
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

/* Returns the sequence number of the newest saved reply, or 0 if there is none. This is for a
 * greeting, so no reply has been sent on the link yet.
 */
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

/**
 * rds_link_has_replies() - test whether a link has replies to send
 * @link: the link
 *
 * No reply is sent before the other end's greeting has arrived, because the saved ones may be for
 * an earlier incarnation of that host.
 *
 * Context: Any context. Takes no lock, so the result is only a hint.
 * Return: true if rds_link_next_reply() is likely to return a reply.
 */
bool rds_link_has_replies(const struct rds_link *link)
{
	/* Pairs with the release in rds_link_greeted(). */
	return !list_empty(&link->channel->replies_unsent) && smp_load_acquire(&link->rx.greeted);
}
EXPORT_SYMBOL_GPL(rds_link_has_replies);

/**
 * rds_link_next_reply() - take the next reply to send
 * @link: the link
 *
 * The transport sends replies ahead of the messages from rds_link_next(). The channel keeps its own
 * reference to the reply until that is acknowledged.
 *
 * Context: A sender. Takes the channel's lock, and does not sleep.
 * Return: the reply, with a reference that the caller must put, or NULL if there is none.
 */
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

/* Frees the replies up to sequence number @replied, which the other end has acknowledged. */
void rds_link_forget_replies(struct rds_link *link, u64 replied)
{
	spin_lock_bh(&link->channel->lock);
	link->locked.replies_acked = replied;
	rds_channel_forget_replies(link->channel, replied);
	spin_unlock_bh(&link->channel->lock);
}

/* The receiver calls this when a greeting arrives, or between links the owner. */
void rds_channel_unpark_replies(struct rds_channel *channel)
{
	if (channel->replies_parked)
		atomic_long_sub(channel->replies_parked, &channel->peer->rn->parked_replies);
	channel->replies_parked = 0;
}

/* The owner calls this after closing a link. If the namespace is over its limit, the replies are
 * freed, and the other end will report their operations as dropped.
 */
void rds_channel_park_replies(struct rds_channel *channel)
{
	long total;

	rds_channel_unpark_replies(channel);
	channel->replies_parked = channel->replies_weight;
	if (!channel->replies_parked)
		return;

	total = atomic_long_add_return(channel->replies_parked, &channel->peer->rn->parked_replies);
	if (total > RDS_PARKED_MAX)
		rds_channel_drop_replies(channel);
}

/* Frees all saved replies, whether or not they have been sent. */
void rds_channel_drop_replies(struct rds_channel *channel)
{
	rds_channel_unpark_replies(channel);
	spin_lock_bh(&channel->lock);
	list_splice_tail_init(&channel->replies_unsent, &channel->replies_sent);
	rds_channel_forget_replies(channel, U64_MAX);
	spin_unlock_bh(&channel->lock);
}
