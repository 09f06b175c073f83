// SPDX-License-Identifier: GPL-2.0
/* Asking the other end about keys before the adapter uses them.
 *
 * A transfer that the other adapter refuses breaks the link, and stale keys come in
 * crowds: one client has died, or many requests have timed out together. So after a
 * refusal, the transfers that are queued are suspects, as are those that follow soon.
 * An inquiry names up to 64 suspects, and its reply has a bit for each that would be
 * refused. Those fail without being posted, and the others go.
 *
 * A program may take a status to mean that its earlier transfers are over too. So a
 * condemned transfer keeps its place, and fails only when those have been reported.
 *
 * It only spares the link. What a key allows is still up to the adapter.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

/* Makes suspects of all that is queued, if a refusal is recent. */
void rds_peer_stay_wary(struct rds_peer *peer)
{
	unsigned long time;

	lockdep_assert_held(&peer->lock);
	if (!peer->refused_at)
		return;
	time = msecs_to_jiffies(READ_ONCE(rds_settings.key_inquiry_ms));
	if (get_jiffies_64() - peer->refused_at < time)
		WRITE_ONCE(peer->last_suspect, peer->next_seq - 1);
	else
		peer->refused_at = 0;
}

/* The other adapter has refused a transfer, or would have. */
void rds_peer_grow_wary(struct rds_peer *peer)
{
	peer->refused_at = get_jiffies_64();
	rds_peer_stay_wary(peer);
}

/* The other adapter has refused a transfer, and ours does not say which. */
void rds_link_refused_some(struct rds_link *link)
{
	spin_lock(&link->peer->lock);
	rds_peer_grow_wary(link->peer);
	spin_unlock(&link->peer->lock);
}
EXPORT_SYMBOL_GPL(rds_link_refused_some);

static bool rds_link_suspects(const struct rds_link *link, const struct rds_message *msg)
{
	const struct rds_peer *peer = link->peer;

	return msg->transfer && !msg->transfer->carried && msg->header.seq > link->cleared &&
	       msg->header.seq <= peer->last_suspect && !(peer->declines & RDS_RUNS_INQUIRIES);
}

/* A verdict holds only for the link that brought it. */
static bool rds_link_condemns(const struct rds_link *link, const struct rds_message *msg)
{
	return msg->transfer && msg->transfer->condemned && msg->header.seq <= link->last_condemned;
}

/* Whether the transfer of @msg must not be posted, or not yet. */
bool rds_link_detains(const struct rds_link *link, const struct rds_message *msg)
{
	return rds_link_suspects(link, msg) || rds_link_condemns(link, msg);
}

static u32 rds_link_list_suspects(struct rds_link *link, void *to)
{
	struct rds_message *msg;
	unsigned int count = 0;
	u32 size = 0;

	list_for_each_entry(msg, &link->peer->unsent, node) {
		if (msg->header.seq > link->peer->last_suspect)
			break;
		if (!rds_link_suspects(link, msg))
			continue;
		msg->transfer->query = count;
		size = rds_wire_put_query(to, count, &msg->transfer->op);
		if (++count == RDS_MAX_QUERIES) {
			link->inquired = msg->header.seq;
			return size;
		}
	}
	link->inquired = link->peer->last_suspect;
	if (!count)
		link->cleared = link->inquired;
	return size;
}

/* Writes an inquiry of at most RDS_INQUIRY_MAX bytes, if one is due. Returns its size. */
u32 rds_link_inquire(struct rds_link *link, void *to)
{
	struct rds_peer *peer = link->peer;
	u32 size = 0;

	if (READ_ONCE(peer->last_suspect) <= link->inquired)
		return 0;
	spin_lock(&peer->lock);
	if (link->open && link->cleared == link->inquired)
		size = rds_link_list_suspects(link, to);
	spin_unlock(&peer->lock);
	return size;
}
EXPORT_SYMBOL_GPL(rds_link_inquire);

static void rds_link_judge_suspects(struct rds_link *link, u64 bad)
{
	struct rds_message *msg;

	list_for_each_entry(msg, &link->peer->unsent, node) {
		if (msg->header.seq > link->inquired)
			break;
		if (!rds_link_suspects(link, msg))
			continue;
		msg->transfer->condemned = bad & BIT_ULL(msg->transfer->query);
		if (msg->transfer->condemned)
			link->last_condemned = msg->header.seq;
	}
	link->cleared = link->inquired;
	if (bad)
		rds_peer_grow_wary(link->peer);
}

/* The reply to an inquiry. */
int rds_link_take_verdicts(struct rds_link *link, const struct rds_message *reply)
{
	bool expected;

	spin_lock(&link->peer->lock);
	expected = link->cleared != link->inquired && reply->header.len == sizeof(__be64);
	if (expected)
		rds_link_judge_suspects(link, get_unaligned_be64(reply->bytes));
	spin_unlock(&link->peer->lock);
	return expected ? 0 : -EPROTO;
}

static bool rds_peer_awaits_outcome(const struct rds_peer *peer)
{
	struct rds_message *msg;

	list_for_each_entry(msg, &peer->unacked, node)
		if (rds_message_has_operation(msg))
			return true;
	return false;
}

static void rds_link_retire_condemned(struct rds_link *link, struct list_head *retired)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &link->peer->unsent, node) {
		if (msg->header.seq > link->last_condemned)
			break;
		if (!rds_message_has_operation(msg))
			continue;
		if (!rds_link_condemns(link, msg))
			return;
		rds_count(link->rn, send_drop_bad_key);
		rds_journal_refusal(link->peer, msg, msg->transfer->token);
		rds_peer_drop(link->peer, msg, RDS_DROP_FAILED, retired);
		msg->transfer->status = RDS_RDMA_REMOTE_ERROR;
	}
	link->last_condemned = 0;
}

/* Fails the condemned transfers whose turn has come. After each batch, before its kick. */
void rds_link_fail_condemned(struct rds_link *link)
{
	struct rds_peer *peer = link->peer;
	LIST_HEAD(retired);

	if (!link->last_condemned)
		return;
	spin_lock(&peer->lock);
	if (!rds_peer_awaits_outcome(peer))
		rds_link_retire_condemned(link, &retired);
	rds_peer_unlock_and_settle(peer, &retired);
}
EXPORT_SYMBOL_GPL(rds_link_fail_condemned);
