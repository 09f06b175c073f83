// SPDX-License-Identifier: GPL-2.0
/* Asking the other end about keys before the adapter uses them.
 *
 * A transfer that the other adapter refuses breaks the link, and stale keys come in
 * crowds: one client has died, or many requests have timed out together. So after a
 * refusal, the transfers that are queued are suspects, as are those that follow soon.
 * An inquiry names up to 64 suspects, and its reply has a bit for each that would be
 * refused. Those fail without being posted, and the others go.
 *
 * It only spares the link. What a key allows is still up to the adapter.
 */
#include "admin/counters.h"
#include "admin/sysctl.h"
#include "compat.h"
#include "memory/transfer.h"
#include "peer/peer.h"

static void rds_peer_note_refusal(struct rds_peer *peer)
{
	peer->refused_at = get_jiffies_64();
}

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

/* The other adapter has refused a transfer. */
void rds_peer_grow_wary(struct rds_peer *peer)
{
	rds_peer_note_refusal(peer);
	rds_peer_stay_wary(peer);
}

/* Whether @msg must not be posted until an inquiry has cleared it. */
bool rds_link_suspects(const struct rds_link *link, const struct rds_message *msg)
{
	const struct rds_peer *peer = link->peer;

	return msg->transfer && !msg->transfer->carried && msg->header.seq > link->cleared &&
	       msg->header.seq <= peer->last_suspect && !(peer->declines & RDS_RUNS_INQUIRIES);
}

static u32 rds_link_list_suspects(struct rds_link *link, void *to)
{
	struct rds_message *msg;
	unsigned int count = 0;
	u32 size = 0;

	list_for_each_entry(msg, &link->peer->unsent, node) {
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

static void rds_link_judge_suspects(struct rds_link *link, u64 bad, struct list_head *retired)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &peer->unsent, node) {
		if (msg->header.seq > link->inquired)
			break;
		if (!rds_link_suspects(link, msg) || !(bad & BIT_ULL(msg->transfer->query)))
			continue;
		rds_count(peer->rn, send_drop_bad_key);
		rds_peer_retire(peer, msg, RDS_RDMA_DROPPED, retired);
		msg->transfer->status = RDS_RDMA_REMOTE_ERROR;
		rds_peer_note_refusal(peer);
	}
	link->cleared = link->inquired;
}

/* The reply to an inquiry. The receiver kicks after its batch. */
int rds_link_take_verdicts(struct rds_link *link, const struct rds_message *reply)
{
	struct rds_peer *peer = link->peer;
	LIST_HEAD(retired);
	bool expected;

	spin_lock(&peer->lock);
	expected = link->cleared != link->inquired && reply->header.len == sizeof(__be64);
	if (expected)
		rds_link_judge_suspects(link, get_unaligned_be64(reply->bytes), &retired);
	rds_peer_unlock_and_settle(peer, &retired);
	return expected ? 0 : -EPROTO;
}
