// SPDX-License-Identifier: GPL-2.0
/* Our copy of a peer's congestion map. peer/home.c has the other end of it. */
#include <linux/slab.h>

#include "counters.h"
#include "peer/congestion.h"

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
	rds_count(peer->rn, cong_update_received);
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
	rds_count(peer->rn, cong_update_received);
	rds_map_update_end(&update);
	return 0;
}

/* By the owner, between links. If a port is still congested, the next link will say so. */
void rds_peer_clear_map(struct rds_peer *peer)
{
	struct rds_map_update update = { .peer = peer };

	rds_map_update_end(&update);
}
