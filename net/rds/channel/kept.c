// SPDX-License-Identifier: GPL-2.0
/* Outgoing messages on a link that has no acks: the base protocol over TCP.
 *
 * Once TCP has carried a message, its sender gets its buffer space back. But the
 * other end may yet close the stream unread. So the link keeps a twin, which is
 * sent again if the link breaks, until the answer to a later probe confirms it.
 */
#include "peer/peer.h"

/* Of memory. Beyond it, the oldest are left to TCP's word. */
#define RDS_KEPT_MAX	SZ_8M

static struct rds_message *rds_link_oldest_kept(struct rds_link *link)
{
	return list_first_entry_or_null(&link->kept, struct rds_message, node);
}

static void rds_link_forget(struct rds_link *link, struct rds_message *twin)
{
	list_del(&twin->node);
	link->kept_memory -= twin->truesize;
	rds_message_put(twin);
}

/* Without the memory for a twin, TCP's word has to do. */
static void rds_link_keep(struct rds_link *link, struct rds_message *msg)
{
	struct rds_message *twin = rds_message_share(msg, GFP_KERNEL | __GFP_NOWARN);

	if (!twin)
		return;
	twin->outgoing = true;
	twin->transmitted = true;
	list_add_tail(&twin->node, &link->kept);
	link->kept_memory += twin->truesize;

	while (link->kept_memory > RDS_KEPT_MAX)
		rds_link_forget(link, rds_link_oldest_kept(link));
}

/* The other end's TCP has everything up to number @seq. */
void rds_link_carried(struct rds_link *link, u64 seq)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock_bh(&channel->lock);
	channel->progressed = true;
	rds_watch_hear(&channel->peer->watch);
	list_for_each_entry_safe(msg, next, &channel->unacked, node) {
		if (msg->header.seq > seq)
			break;
		rds_message_retire(msg, RDS_RDMA_SUCCESS, &retired);
	}
	spin_unlock_bh(&channel->lock);

	list_for_each_entry(msg, &retired, node)
		if (!msg->canceled)
			rds_link_keep(link, msg);
	rds_sock_settle(&retired);
}
EXPORT_SYMBOL_GPL(rds_link_carried);

/* A probe takes no number of its own, but repeats the last one, @probe->sent. That
 * leaves the other end expecting what it did before, but only once all that it may
 * already have has been resent. Until then this returns false, and a probe must be
 * flagged as resent too, at the risk of being discarded.
 */
bool rds_link_probe(struct rds_link *link, struct rds_probe *probe)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *next;

	spin_lock_bh(&channel->lock);
	next = list_first_entry_or_null(&channel->in_doubt, struct rds_message, node);
	probe->sent = (next ? next->header.seq : channel->next_seq) - 1;
	probe->expected = READ_ONCE(channel->expected);
	spin_unlock_bh(&channel->lock);
	return !next;
}
EXPORT_SYMBOL_GPL(rds_link_probe);

/* The probe came with TCP's ack for all that we had by then. */
void rds_link_confirmed(struct rds_link *link, const struct rds_probe *probe)
{
	struct rds_message *twin;

	while ((twin = rds_link_oldest_kept(link)) && twin->header.seq <= probe->sent)
		rds_link_forget(link, twin);
	WRITE_ONCE(link->channel->settled, probe->expected);
}
EXPORT_SYMBOL_GPL(rds_link_confirmed);

/* @link is closed. What it kept is older than what it had not got carried. */
void rds_link_restore_kept(struct rds_link *link)
{
	struct rds_message *twin;

	while ((twin = rds_link_oldest_kept(link))) {
		list_del(&twin->node);
		twin->flow = &link->channel->own;
		rds_message_set_state(twin, RDS_MESSAGE_IN_DOUBT);
	}
}
