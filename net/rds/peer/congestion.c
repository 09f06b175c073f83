// SPDX-License-Identifier: GPL-2.0
/* An update always states the whole map as it is when the frame is built. So
 * changes merge, none can be lost or reordered, and a new link starts with one.
 */
#include <linux/slab.h>

#include "counters.h"
#include "peer/congestion.h"

static struct rds_home *rds_home_alloc(struct rds_net *rn,
				       const struct rds_addr *addr)
{
	struct rds_home *home = kzalloc(sizeof(*home), GFP_KERNEL_ACCOUNT);

	if (!home)
		return NULL;
	home->map = kzalloc(RDS_MAP_BYTES, GFP_KERNEL_ACCOUNT);
	if (!home->map) {
		kfree(home);
		return NULL;
	}
	refcount_set(&home->refs, 1);
	home->rn = rn;
	home->addr = *addr;
	INIT_LIST_HEAD(&home->peers);
	return home;
}

static void rds_home_free(struct rds_home *home)
{
	kfree(home->map);
	kfree(home);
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

/* Follow with rds_home_announce(), once the socket's lock is dropped. */
void rds_home_mark(struct rds_home *home, u16 port, bool congested)
{
	if (congested)
		set_bit_le(port, home->map);
	else
		clear_bit_le(port, home->map);
}

void rds_home_announce(struct rds_home *home)
{
	struct rds_peer *peer;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &home->peers, home_node) {
		struct rds_link *link = rcu_dereference(peer->link);

		if (!link)
			continue;
		rds_count(home->rn, cong_update_queued);
		atomic_set_release(&link->map_due, 1);
		peer->transport->kick(link, false);
	}
	rcu_read_unlock();
}

bool rds_peer_is_congested(struct rds_peer *peer, u16 port)
{
	/* Pairs with the release in rds_map_update_add(). */
	const __le64 *map = smp_load_acquire(&peer->remote_map);

	return map && test_bit_le(port, map);
}

unsigned int rds_peer_count_congested(struct rds_peer *peer)
{
	/* As above. */
	const void *map = smp_load_acquire(&peer->remote_map);

	return map ? bitmap_weight(map, RDS_MAP_BYTES * BITS_PER_BYTE) : 0;
}

/* Our copy of a peer's map is overwritten in place: first the words that now have
 * a congested port, then those that no longer do.
 */
struct rds_map_update {
	struct rds_peer *peer;
	DECLARE_BITMAP(words, RDS_MAP_WORDS);
	__le64 cleared;		/* by port modulo 64 */
};

static void rds_map_update_write(struct rds_map_update *update, unsigned int index,
				 __le64 ports)
{
	__le64 *word = &update->peer->remote_map[index];

	update->cleared |= *word & ~ports;
	WRITE_ONCE(*word, ports);
}

static int rds_map_update_add(struct rds_map_update *update, unsigned int index,
			      __le64 ports)
{
	struct rds_peer *peer = update->peer;

	if (!ports)
		return 0;
	if (!peer->remote_map)
		/* A sender that sees the map must see it zeroed. */
		smp_store_release(&peer->remote_map, kzalloc(RDS_MAP_BYTES, GFP_KERNEL));
	if (!peer->remote_map)
		return -ENOMEM;

	__set_bit(index, update->words);
	rds_map_update_write(update, index, ports);
	return 0;
}

static void rds_map_update_end(struct rds_map_update *update)
{
	struct rds_peer *peer = update->peer;
	unsigned int index;

	for_each_andnot_bit(index, peer->remote_words, update->words, RDS_MAP_WORDS)
		rds_map_update_write(update, index, 0);
	bitmap_copy(peer->remote_words, update->words, RDS_MAP_WORDS);
	WRITE_ONCE(peer->remote_congested, !bitmap_empty(update->words, RDS_MAP_WORDS));

	rds_count(peer->rn, cong_update_received);
	if (update->cleared)
		rds_sock_ports_cleared(peer->rn, le64_to_cpu(update->cleared));
}

/* From the base protocol, where the map is the payload of a message. */
int rds_peer_set_map(struct rds_peer *peer, struct rds_message *map)
{
	struct rds_map_update update = { .peer = peer };
	unsigned int index = 0;

	while (index < RDS_MAP_WORDS) {
		u32 size = RDS_MAP_BYTES;
		const __le64 *word = rds_message_span(map, index * sizeof(*word), &size);

		for (; size; size -= sizeof(*word))
			if (rds_map_update_add(&update, index++, *word++))
				return -ENOMEM;
	}
	rds_map_update_end(&update);
	return 0;
}

/* From the extended protocol, which leaves out the words that are zero. */
int rds_peer_set_map_words(struct rds_peer *peer, const struct rds_wire_map_word *words,
			   unsigned int count)
{
	struct rds_map_update update = { .peer = peer };
	unsigned int i;

	for (i = 0; i < count; i++)
		if (rds_map_update_add(&update, be16_to_cpu(words[i].index), words[i].ports))
			return -ENOMEM;
	rds_map_update_end(&update);
	return 0;
}
