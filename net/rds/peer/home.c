// SPDX-License-Identifier: GPL-2.0
/* Local addresses, and which of their ports are congested or full.
 *
 * An update always states the whole map as it is when the frame is built. So
 * changes merge, none can be lost or reordered, and a new link starts with one.
 */
#include <linux/slab.h>

#include "counters.h"
#include "peer/peer.h"

static void rds_home_free(struct rds_home *home)
{
	kfree(home->maps[RDS_MAP_CONGESTED]);
	kfree(home->maps[RDS_MAP_FULL]);
	kfree(home);
}

static struct rds_home *rds_home_alloc(struct rds_net *rn,
				       const struct rds_addr *addr)
{
	struct rds_home *home = kzalloc_obj(*home, GFP_KERNEL_ACCOUNT);

	if (!home)
		return NULL;
	home->maps[RDS_MAP_CONGESTED] = kzalloc(RDS_MAP_BYTES, GFP_KERNEL_ACCOUNT);
	home->maps[RDS_MAP_FULL] = kzalloc(RDS_MAP_BYTES, GFP_KERNEL_ACCOUNT);
	if (!home->maps[RDS_MAP_CONGESTED] || !home->maps[RDS_MAP_FULL]) {
		rds_home_free(home);
		return NULL;
	}
	refcount_set(&home->refs, 1);
	home->rn = rn;
	home->addr = *addr;
	INIT_LIST_HEAD(&home->peers);
	mutex_init(&home->scan_lock);
	spin_lock_init(&home->lock);
	home->addresses.count = 1;
	home->addresses.list[0] = (struct rds_address) { .ip = addr->ip, .prefix_len = 128 };
	home->scanned = atomic_read(&rn->address_changes) - 1;
	return home;
}

/* Returns the home of @addr. If there is none, @fresh becomes it. */
static struct rds_home *rds_home_find(struct rds_net *rn,
				      const struct rds_addr *addr,
				      struct rds_home *fresh)
{
	u32 hash = ipv6_addr_hash(&addr->ip);
	struct rds_home *home;

	spin_lock_bh(&rn->homes_lock);
	hash_for_each_possible(rn->homes, home, node, hash)
		if (rds_addr_equal(&home->addr, addr) &&
		    refcount_inc_not_zero(&home->refs))
			goto unlock;
	home = fresh;
	if (home)
		hash_add(rn->homes, &home->node, hash);
unlock:
	spin_unlock_bh(&rn->homes_lock);
	return home;
}

struct rds_home *rds_home_get(struct rds_net *rn, const struct rds_addr *addr)
{
	struct rds_home *fresh, *home = rds_home_find(rn, addr, NULL);

	if (home)
		return home;
	fresh = rds_home_alloc(rn, addr);
	if (!fresh)
		return NULL;
	home = rds_home_find(rn, addr, fresh);
	if (home != fresh)
		rds_home_free(fresh);
	return home;
}

void rds_home_put(struct rds_home *home)
{
	if (!refcount_dec_and_test(&home->refs))
		return;
	spin_lock_bh(&home->rn->homes_lock);
	hash_del(&home->node);
	spin_unlock_bh(&home->rn->homes_lock);
	rds_home_free(home);
}

/* For a walk that may sleep. Returns the next home with a reference, or NULL, and drops that of
 * @previous. The walk starts with NULL and a @bucket of 0.
 */
struct rds_home *rds_home_next(struct rds_net *rn, struct rds_home *previous, unsigned int *bucket)
{
	struct rds_home *home = NULL;
	struct hlist_node *node;

	spin_lock_bh(&rn->homes_lock);
	node = previous ? previous->node.next : rn->homes[0].first;
	while (!home && (node || *bucket < HASH_SIZE(rn->homes) - 1)) {
		if (!node)
			node = rn->homes[++*bucket].first;
		else if (refcount_inc_not_zero(&hlist_entry(node, struct rds_home, node)->refs))
			home = hlist_entry(node, struct rds_home, node);
		else
			node = node->next;
	}
	spin_unlock_bh(&rn->homes_lock);

	if (previous)
		rds_home_put(previous);
	return home;
}

/* Follow with rds_home_announce(), once the socket's lock is dropped. */
void rds_home_mark(struct rds_home *home, enum rds_map_kind kind, u16 port, bool set)
{
	if (set)
		set_bit_le(port, home->maps[kind]);
	else
		clear_bit_le(port, home->maps[kind]);
}

void rds_home_announce(struct rds_home *home, enum rds_map_kind kind)
{
	enum rds_update update = kind == RDS_MAP_FULL ? RDS_UPDATE_FULL : RDS_UPDATE_CONGESTED;
	struct rds_channel *channel;
	struct rds_peer *peer;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &home->peers, home_node)
		rds_for_each_channel(channel, peer)
			if (rds_channel_announce(channel, update) && kind == RDS_MAP_CONGESTED)
				rds_count(home->rn, cong_update_queued);
	rcu_read_unlock();
}
