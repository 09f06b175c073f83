// SPDX-License-Identifier: GPL-2.0
/* The table of local addresses, and the maps of their congested and full ports.
 *
 * An update to a peer always contains a whole map, as it is when the frame is built. Changes
 * therefore merge, none can be lost or reordered, and a new link only has to start with an update.
 */
#include <linux/slab.h>

#include "counters.h"
#include "peer/peer.h"

static void rds_laddr_free(struct rds_laddr *laddr)
{
	kfree(laddr->maps[RDS_MAP_CONGESTED]);
	kfree(laddr->maps[RDS_MAP_FULL]);
	kfree(laddr);
}

static struct rds_laddr *rds_laddr_alloc(struct rds_net *rn, const struct rds_addr *addr)
{
	struct rds_laddr *laddr = kzalloc_obj(*laddr, GFP_KERNEL_ACCOUNT);

	if (!laddr)
		return NULL;
	laddr->maps[RDS_MAP_CONGESTED] = kzalloc(RDS_MAP_BYTES, GFP_KERNEL_ACCOUNT);
	laddr->maps[RDS_MAP_FULL] = kzalloc(RDS_MAP_BYTES, GFP_KERNEL_ACCOUNT);
	if (!laddr->maps[RDS_MAP_CONGESTED] || !laddr->maps[RDS_MAP_FULL]) {
		rds_laddr_free(laddr);
		return NULL;
	}
	refcount_set(&laddr->refs, 1);
	laddr->rn = rn;
	laddr->addr = *addr;
	INIT_LIST_HEAD(&laddr->peers);
	mutex_init(&laddr->scan_lock);
	spin_lock_init(&laddr->lock);
	laddr->addresses.count = 1;
	laddr->addresses.list[0] = (struct rds_address) { .ip = addr->ip, .prefix_len = 128 };
	/* An old count makes the first rds_laddr_scan() do its work. */
	laddr->scanned = atomic_read(&rn->address_changes) - 1;
	return laddr;
}

/* Returns the entry for @addr with a reference. If there is none, it inserts and returns @fresh,
 * unless that is NULL.
 */
static struct rds_laddr *rds_laddr_find(struct rds_net *rn, const struct rds_addr *addr,
					struct rds_laddr *fresh)
{
	u32 hash = ipv6_addr_hash(&addr->ip);
	struct rds_laddr *laddr;

	spin_lock_bh(&rn->laddrs_lock);
	hash_for_each_possible(rn->laddrs, laddr, node, hash) {
		if (!rds_addr_equal(&laddr->addr, addr))
			continue;
		if (refcount_inc_not_zero(&laddr->refs))
			goto unlock;
	}
	laddr = fresh;
	if (laddr)
		hash_add(rn->laddrs, &laddr->node, hash);
unlock:
	spin_unlock_bh(&rn->laddrs_lock);
	return laddr;
}

/* Finds or creates the entry for @addr, and returns it with a reference, or NULL. May sleep. */
struct rds_laddr *rds_laddr_get(struct rds_net *rn, const struct rds_addr *addr)
{
	struct rds_laddr *fresh, *laddr = rds_laddr_find(rn, addr, NULL);

	if (laddr)
		return laddr;
	fresh = rds_laddr_alloc(rn, addr);
	if (!fresh)
		return NULL;
	laddr = rds_laddr_find(rn, addr, fresh);
	if (laddr != fresh)
		rds_laddr_free(fresh);
	return laddr;
}

void rds_laddr_put(struct rds_laddr *laddr)
{
	if (!refcount_dec_and_test(&laddr->refs))
		return;
	spin_lock_bh(&laddr->rn->laddrs_lock);
	hash_del(&laddr->node);
	spin_unlock_bh(&laddr->rn->laddrs_lock);
	rds_laddr_free(laddr);
}

/* Iterates over the local addresses for a caller that may sleep between steps. Start with @previous
 * as NULL and *@bucket as 0. Returns the next entry with a reference, or NULL at the end, and drops
 * the reference to @previous, which has kept that entry in its hash chain.
 */
struct rds_laddr *rds_laddr_next(struct rds_net *rn, struct rds_laddr *previous,
				 unsigned int *bucket)
{
	struct rds_laddr *laddr = NULL;
	struct hlist_node *node;

	spin_lock_bh(&rn->laddrs_lock);
	node = previous ? previous->node.next : rn->laddrs[0].first;
	while (node || *bucket < HASH_SIZE(rn->laddrs) - 1) {
		struct rds_laddr *candidate;

		if (!node) {
			(*bucket)++;
			node = rn->laddrs[*bucket].first;
			continue;
		}
		candidate = hlist_entry(node, struct rds_laddr, node);
		if (refcount_inc_not_zero(&candidate->refs)) {
			laddr = candidate;
			break;
		}
		node = node->next;
	}
	spin_unlock_bh(&rn->laddrs_lock);

	if (previous)
		rds_laddr_put(previous);
	return laddr;
}

/* Sets or clears @port in a map. The caller holds the lock of the port's socket, and calls
 * rds_laddr_announce() once it has dropped that lock.
 */
void rds_laddr_mark(struct rds_laddr *laddr, enum rds_map_kind kind, u16 port, bool set)
{
	if (set)
		set_bit_le(port, laddr->maps[kind]);
	else
		clear_bit_le(port, laddr->maps[kind]);
}

/* Has the map of that @kind sent on the link of every channel that carries messages for @laddr. */
void rds_laddr_announce(struct rds_laddr *laddr, enum rds_map_kind kind)
{
	enum rds_update update = kind == RDS_MAP_FULL ? RDS_UPDATE_FULL : RDS_UPDATE_CONGESTED;
	struct rds_channel *channel;
	struct rds_peer *peer;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &laddr->peers, laddr_node) {
		rds_for_each_channel(channel, peer) {
			bool has_link = rds_channel_announce(channel, update);

			if (has_link && kind == RDS_MAP_CONGESTED)
				rds_count(laddr->rn, cong_update_queued);
		}
	}
	rcu_read_unlock();
}
