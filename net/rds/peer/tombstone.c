// SPDX-License-Identifier: GPL-2.0
/* What is kept of a peer that has been freed.
 *
 * The other end may still hold messages for us. If it met a new incarnation here, it would take
 * that for a restart and drop them; if it met the old one with nothing remembered, they could
 * arrive twice. So once it may have heard our incarnation, the few numbers that delivery needs
 * outlast the peer, and the next peer for the same addresses starts from them. Its saved replies
 * do not.
 */
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "peer/peer.h"

/* Some 24 MiB in a namespace. Beyond it the oldest goes, and to that host we have restarted. */
#define RDS_MAX_TOMBSTONES	131072

/* All of it is under rn->peers_lock. The numbers are those of the peer and its channels. */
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
	struct rds_channel_numbers {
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

static void rds_tombstone_free(struct rds_net *rn, struct rds_tombstone *stone)
{
	lockdep_assert_held(&rn->peers_lock);
	rhashtable_remove_fast(&rn->tombstone_index, &stone->index_node, rds_tombstone_params);
	list_del(&stone->node);
	rn->nr_tombstones--;
	/* The table's own worker may be walking past it. */
	kfree_rcu(stone, rcu);
}

/* For a peer that nobody can use any more. Returns false if there is no memory. */
bool rds_tombstone_save(const struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;
	const struct rds_channel *channel;
	struct rds_tombstone *stone;

	lockdep_assert_held(&rn->peers_lock);
	if (!peer->ever_connected && !peer->greeting_sent)
		return true;
	stone = kzalloc(struct_size(stone, channels, peer->nr_channels), GFP_KERNEL);
	if (!stone)
		return false;
	*stone = (struct rds_tombstone) {
		.id = peer->id,
		.ever_connected = peer->ever_connected,
		.incarnation = peer->incarnation,
		.remote_incarnation = peer->remote_incarnation,
		.remote_generation = peer->stock.generation,
		.nr_channels = peer->nr_channels,
	};
	rds_for_each_channel(channel, peer)
		stone->channels[channel->index] = (struct rds_channel_numbers) {
			.next_seq = channel->next_seq,
			.remote_incarnation = channel->remote_incarnation,
			.expected = channel->expected,
			.delivered = channel->delivered,
			.epoch = channel->epoch,
		};
	if (rhashtable_insert_fast(&rn->tombstone_index, &stone->index_node,
				   rds_tombstone_params)) {
		kfree(stone);
		return false;
	}
	list_add_tail(&stone->node, &rn->tombstones);
	if (++rn->nr_tombstones > RDS_MAX_TOMBSTONES)
		rds_tombstone_free(rn, list_first_entry(&rn->tombstones, typeof(*stone), node));
	return true;
}

static struct rds_tombstone *rds_tombstone_find(const struct rds_peer *peer)
{
	lockdep_assert_held(&peer->rn->peers_lock);
	return rhashtable_lookup_fast(&peer->rn->tombstone_index, &peer->id, rds_tombstone_params);
}

/* For a new peer, before anyone can find it. Follow with rds_tombstone_remove() once they can.
 * Returns false if there is no memory.
 */
bool rds_tombstone_restore(struct rds_peer *peer)
{
	const struct rds_tombstone *stone = rds_tombstone_find(peer);
	unsigned int i;

	if (!stone)
		return true;
	peer->greeting_sent = true;
	peer->ever_connected = stone->ever_connected;
	peer->stock.lanes_settled = stone->ever_connected;
	peer->incarnation = stone->incarnation;
	peer->remote_incarnation = stone->remote_incarnation;
	peer->stock.generation = stone->remote_generation;

	for (i = 0; i < stone->nr_channels; i++) {
		const struct rds_channel_numbers *numbers = &stone->channels[i];
		struct rds_channel *channel;

		if (!numbers->next_seq)
			continue;
		channel = rds_peer_obtain_channel(peer, i);
		if (!channel)
			return false;
		channel->next_seq = numbers->next_seq;
		channel->remote_incarnation = numbers->remote_incarnation;
		channel->expected = numbers->expected;
		channel->delivered = numbers->delivered;
		channel->epoch = numbers->epoch;
	}
	return true;
}

void rds_tombstone_remove(const struct rds_peer *peer)
{
	struct rds_tombstone *stone = rds_tombstone_find(peer);

	if (stone)
		rds_tombstone_free(peer->rn, stone);
}

/* The transport of that @type is leaving, which to its peers is a restart. */
void rds_tombstones_clear(struct rds_net *rn, u8 type)
{
	struct rds_tombstone *stone, *next;

	list_for_each_entry_safe(stone, next, &rn->tombstones, node) {
		if (stone->id.transport == type)
			rds_tombstone_free(rn, stone);
		cond_resched();
	}
}

int rds_tombstones_net_init(struct rds_net *rn)
{
	INIT_LIST_HEAD(&rn->tombstones);
	return rhashtable_init(&rn->tombstone_index, &rds_tombstone_params);
}

/* RDMA peers that only had the fallback leave theirs until now. */
void rds_tombstones_net_exit(struct rds_net *rn)
{
	mutex_lock(&rn->peers_lock);
	rds_tombstones_clear(rn, RDS_TRANS_IB);
	mutex_unlock(&rn->peers_lock);
	rhashtable_destroy(&rn->tombstone_index);
}
