// SPDX-License-Identifier: GPL-2.0
/* A tombstone keeps the incarnations and sequence numbers of a peer that has been freed.
 *
 * The other host may still hold messages for us when we free its peer. If the next link showed it a
 * new incarnation, it would take that for a restart and drop them. If the link showed the old
 * incarnation with no record of what we had received, they could be delivered twice.
 *
 * So once the other host may know our incarnation, the few values that delivery needs outlast the
 * peer, and the next peer with the same identity starts from them. Saved replies are not kept.
 *
 * Sending the other host a notice instead would fail in the very outage that makes it matter. A
 * tombstone needs no protocol, and so works for stock peers too.
 */
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "peer/peer.h"

/* This is about 24 MiB for a namespace. Beyond it the oldest tombstone is discarded, and its host
 * sees a restart.
 */
#define RDS_MAX_TOMBSTONES	131072

/* rn->peers_lock protects tombstones. Apart from the linkage, the members are copies of those in
 * struct rds_peer and struct rds_channel.
 */
struct rds_tombstone {
	struct rds_peer_id id;
	bool ever_connected;
	u32 remote_generation;
	struct rhash_head index_node;
	union {
		struct list_head node;	/* in rn->tombstones, oldest first */
		struct rcu_head rcu;
	};
	u64 incarnation;
	u64 remote_incarnation;
	unsigned int nr_channels;
	struct rds_channel_seqs {
		u64 next_seq;		/* 0 if the channel did not exist */
		u64 remote_incarnation;
		u64 expected;
		u64 delivered;
		u32 epoch;
	} channels[];
};

static const struct rhashtable_params rds_tombstone_params = {
	.key_len = sizeof(struct rds_peer_id),
	.key_offset = offsetof(struct rds_tombstone, id),
	.head_offset = offsetof(struct rds_tombstone, index_node),
	.automatic_shrinking = true,
};

static void rds_tombstone_free(struct rds_net *rn, struct rds_tombstone *tombstone)
{
	lockdep_assert_held(&rn->peers_lock);
	rhashtable_remove_fast(&rn->tombstone_index, &tombstone->index_node, rds_tombstone_params);
	list_del(&tombstone->node);
	rn->nr_tombstones--;
	/* The rhashtable's resize worker may still be walking past this entry. */
	kfree_rcu(tombstone, rcu);
}

/* Saves a tombstone for a peer that has no references left, if it needs one. Returns false if there
 * is no memory, in which case the peer must not be freed.
 */
bool rds_tombstone_save(const struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;
	const struct rds_channel *channel;
	struct rds_tombstone *tombstone;

	lockdep_assert_held(&rn->peers_lock);
	if (!peer->ever_connected && !peer->greeting_sent)
		return true;
	tombstone = kzalloc(struct_size(tombstone, channels, peer->nr_channels), GFP_KERNEL);
	if (!tombstone)
		return false;
	*tombstone = (struct rds_tombstone) {
		.id = peer->id,
		.ever_connected = peer->ever_connected,
		.incarnation = peer->incarnation,
		.remote_incarnation = peer->remote_incarnation,
		.remote_generation = peer->state.generation,
		.nr_channels = peer->nr_channels,
	};
	rds_for_each_channel(channel, peer)
		tombstone->channels[channel->index] = (struct rds_channel_seqs) {
			.next_seq = channel->next_seq,
			.remote_incarnation = channel->remote_incarnation,
			.expected = channel->expected,
			.delivered = channel->delivered,
			.epoch = channel->epoch,
		};
	if (rhashtable_insert_fast(&rn->tombstone_index, &tombstone->index_node,
				   rds_tombstone_params)) {
		kfree(tombstone);
		return false;
	}
	list_add_tail(&tombstone->node, &rn->tombstones);
	rn->nr_tombstones++;
	if (rn->nr_tombstones > RDS_MAX_TOMBSTONES)
		rds_tombstone_free(rn, list_first_entry(&rn->tombstones, typeof(*tombstone), node));
	return true;
}

static struct rds_tombstone *rds_tombstone_find(const struct rds_peer *peer)
{
	lockdep_assert_held(&peer->rn->peers_lock);
	return rhashtable_lookup_fast(&peer->rn->tombstone_index, &peer->id, rds_tombstone_params);
}

/* Starts a new peer from its tombstone, if it has one, before the peer is in the table. Returns
 * false if there is no memory. The tombstone stays in case adding the peer fails, so call
 * rds_tombstone_remove() once that has succeeded.
 */
bool rds_tombstone_restore(struct rds_peer *peer)
{
	const struct rds_tombstone *tombstone = rds_tombstone_find(peer);
	unsigned int i;

	if (!tombstone)
		return true;
	peer->greeting_sent = true;
	peer->ever_connected = tombstone->ever_connected;
	peer->state.restored = tombstone->ever_connected;
	peer->incarnation = tombstone->incarnation;
	peer->remote_incarnation = tombstone->remote_incarnation;
	peer->state.generation = tombstone->remote_generation;

	for (i = 0; i < tombstone->nr_channels; i++) {
		const struct rds_channel_seqs *seqs = &tombstone->channels[i];
		struct rds_channel *channel;

		if (!seqs->next_seq)
			continue;
		channel = rds_peer_obtain_channel(peer, i);
		if (!channel)
			return false;
		channel->next_seq = seqs->next_seq;
		channel->remote_incarnation = seqs->remote_incarnation;
		channel->expected = seqs->expected;
		channel->delivered = seqs->delivered;
		channel->epoch = seqs->epoch;
	}
	return true;
}

void rds_tombstone_remove(const struct rds_peer *peer)
{
	struct rds_tombstone *tombstone = rds_tombstone_find(peer);

	if (tombstone)
		rds_tombstone_free(peer->rn, tombstone);
}

/* Discards the tombstones of a transport that is leaving, which other hosts see as a restart. The
 * caller holds rn->peers_lock.
 */
void rds_tombstones_clear(struct rds_net *rn, u8 type)
{
	struct rds_tombstone *tombstone, *next;

	list_for_each_entry_safe(tombstone, next, &rn->tombstones, node) {
		if (tombstone->id.transport == type)
			rds_tombstone_free(rn, tombstone);
		cond_resched();
	}
}

int rds_tombstones_net_init(struct rds_net *rn)
{
	INIT_LIST_HEAD(&rn->tombstones);
	return rhashtable_init(&rn->tombstone_index, &rds_tombstone_params);
}

/* RDMA peers that use only the fallback can exist without the RDMA transport, so their tombstones
 * may not have been cleared yet.
 */
void rds_tombstones_net_exit(struct rds_net *rn)
{
	mutex_lock(&rn->peers_lock);
	rds_tombstones_clear(rn, RDS_TRANS_FABRIC);
	mutex_unlock(&rn->peers_lock);
	rhashtable_destroy(&rn->tombstone_index);
}
