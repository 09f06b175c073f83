// SPDX-License-Identifier: GPL-2.0
/* What a link receives: the greeting, and messages piece by piece.
 *
 * A message counts as received, and so is acknowledged, only once it is on its
 * socket or has been rightly discarded. If that cannot be done, the link fails
 * with nothing changed, and the sender tries again on the next.
 */
#include "admin/counters.h"
#include "admin/sysctl.h"
#include "peer/congestion.h"
#include "peer/peer.h"

/* A flood of pings that are never acknowledged gets no more answers than this. */
#define RDS_MAX_PONGS		4096
/* No sender holds this many messages, so a number further back is a new start. */
#define RDS_MAX_RESEND_SPAN	BIT_ULL(32)

static void rds_peer_meet(struct rds_peer *peer, u64 incarnation)
{
	if (peer->remote_incarnation == incarnation)
		return;
	peer->remote_incarnation = incarnation;
	peer->delivered = 0;
}

/* Frames can flow. An extended link now sends @ours, and waits for the other
 * end's greeting before it sends any message.
 */
void rds_link_established(struct rds_link *link, struct rds_greeting *ours)
{
	struct rds_peer *peer = link->peer;

	link->established = true;
	peer->ever_connected = true;
	if (link->extended) {
		rds_count(peer->rn, link_up_extended);
		ours->incarnation = peer->incarnation;
		ours->your_incarnation = peer->remote_incarnation;
		ours->delivered = peer->delivered;
		return;
	}
	rds_count(peer->rn, link_up_base);
	rds_peer_meet(peer, 0);
	rds_peer_open(peer, link, false, NULL);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
}
EXPORT_SYMBOL_GPL(rds_link_established);

void rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_peer *peer = link->peer;
	bool restarted = peer->remote_incarnation &&
			 peer->remote_incarnation != theirs->incarnation;
	bool knows_us = theirs->your_incarnation == peer->incarnation;

	if (restarted)
		WRITE_ONCE(peer->expected, 0);
	rds_peer_meet(peer, theirs->incarnation);
	rds_peer_open(peer, link, restarted, knows_us ? &theirs->delivered : NULL);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
}
EXPORT_SYMBOL_GPL(rds_link_greeted);

/* A message that is not flagged as resent is new whatever its number: that is
 * how a base peer starts over.
 */
static bool rds_peer_has_seen(const struct rds_peer *peer,
			      const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_RESENT) && header->seq < peer->expected &&
	       peer->expected - header->seq <= RDS_MAX_RESEND_SPAN;
}

static int rds_peer_answer_ping(struct rds_peer *peer, u16 port)
{
	struct rds_message *pong;

	rds_count(peer->rn, recv_ping);
	if (!READ_ONCE(rds_settings.ping_enable) ||
	    rds_peer_is_congested(peer, port) ||
	    READ_ONCE(peer->nr_pongs) >= RDS_MAX_PONGS)
		return 0;

	pong = rds_message_alloc(0, GFP_KERNEL);
	if (!pong)
		return -ENOMEM;
	pong->outgoing = true;
	pong->header.dport = port;
	rds_count(peer->rn, send_pong);
	rds_peer_send(peer, pong);
	return 0;
}

/* Consumes @msg, whatever it returns. */
static int rds_link_dispatch(struct rds_link *link, struct rds_message *msg)
{
	struct rds_peer *peer = link->peer;
	int err = 0;

	if (msg->header.dport > RDS_PORT_PROBE) {
		msg->source = peer->id.remote;
		return rds_sock_deliver(peer->rn, &peer->id.local, msg,
					&link->delivery);
	}
	if (msg->header.dport == RDS_PORT_PING && msg->header.sport)
		err = rds_peer_answer_ping(peer, msg->header.sport);
	rds_message_put(msg);
	return err;
}

static int rds_link_take_message(struct rds_link *link, struct rds_message *msg)
{
	struct rds_header header = msg->header;
	struct rds_peer *peer = link->peer;
	int err;

	if (rds_peer_has_seen(peer, &header)) {
		rds_count(peer->rn, recv_drop_old_seq);
		rds_message_put(msg);
	} else {
		err = rds_link_dispatch(link, msg);
		if (err)
			return err;
		WRITE_ONCE(peer->expected, header.seq + 1);
	}
	peer->delivered = header.seq;
	atomic64_set(&link->received, header.seq);
	if (header.flags & RDS_FLAG_ACK_WANTED)
		atomic_set_release(&link->ack_due, 1);
	return 0;
}

/* A map of another length is the base protocol's way to say nothing. */
static int rds_link_take_map(struct rds_link *link, struct rds_message *map)
{
	int err = 0;

	if (map->header.len == RDS_MAP_BYTES)
		err = rds_peer_set_map(link->peer, map);
	rds_message_put(map);
	return err;
}

/* Starts a message. Follow with rds_link_append(), even if it is empty. */
int rds_link_begin(struct rds_link *link, const struct rds_header *header)
{
	if (link->partial || header->len > RDS_MAX_PAYLOAD)
		return -EPROTO;
	link->partial = rds_message_alloc(header->len, GFP_KERNEL);
	if (!link->partial)
		return -ENOMEM;
	link->partial->header = *header;
	link->filled = 0;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_begin);

int rds_link_append(struct rds_link *link, const void *data, u32 size)
{
	struct rds_message *msg = link->partial;

	if (!msg || size > rds_link_missing(link))
		return -EPROTO;
	rds_message_write(msg, link->filled, data, size);
	link->filled += size;
	if (link->filled < msg->header.len)
		return 0;

	link->partial = NULL;
	if (msg->header.flags == RDS_FLAG_MAP)
		return rds_link_take_map(link, msg);
	return rds_link_take_message(link, msg);
}
EXPORT_SYMBOL_GPL(rds_link_append);

/* Readers are woken here, not for each message. */
void rds_link_end_batch(struct rds_link *link)
{
	rds_sock_end_delivery(&link->delivery);
}
EXPORT_SYMBOL_GPL(rds_link_end_batch);
