// SPDX-License-Identifier: GPL-2.0
/* Our copies of the other end's maps of congested ports and of full ports. peer/laddr.c keeps the
 * maps that this host sends.
 *
 * Sockets may not send to a congested port. A full port is far over its limit, so messages that are
 * already queued for it are held back too.
 *
 * Every update replaces a whole map. Each channel has its own copies, because updates on two
 * channels could overtake each other.
 */
#include <linux/slab.h>

#include "counters.h"
#include "peer/peer.h"

bool rds_channel_has_port(const struct rds_channel *channel, enum rds_map_kind kind, u16 port)
{
	/* Pairs with the release in rds_port_map_alloc(). */
	const __le64 *words = smp_load_acquire(&channel->maps[kind].words);

	return words && test_bit_le(port, words);
}

unsigned int rds_channel_count_congested(const struct rds_channel *channel)
{
	/* Pairs with the release in rds_port_map_alloc(). */
	const void *words = smp_load_acquire(&channel->maps[RDS_MAP_CONGESTED].words);

	return words ? bitmap_weight(words, RDS_MAP_BYTES * BITS_PER_BYTE) : 0;
}

static bool rds_port_map_alloc(struct rds_port_map *map)
{
	if (!map->words) {
		/* A sender that sees the map must see it zeroed. */
		smp_store_release(&map->words, kzalloc(RDS_MAP_BYTES, GFP_KERNEL));
	}
	return map->words;
}

/**
 * struct rds_map_update - an update of a map that is in progress
 * @map: the map
 * @used: the words that are not zero in the new map
 * @cleared: the ports that the update has cleared, each as the bit of its number modulo 64
 *
 * Senders read the map without a lock, so a port that stays set must never appear clear. The update
 * therefore overwrites the words that are not zero, and then zeroes those that it did not write.
 */
struct rds_map_update {
	struct rds_port_map *map;
	DECLARE_BITMAP(used, RDS_MAP_WORDS);
	__le64 cleared;
};

static void rds_map_update_write(struct rds_map_update *update, unsigned int index,
				 __le64 ports)
{
	__le64 *word = &update->map->words[index];

	update->cleared |= *word & ~ports;
	WRITE_ONCE(*word, ports);
	if (ports)
		__set_bit(index, update->used);
}

/* Returns the ports that have cleared, as RDS_CONG_MONITOR_MASK() bits. */
static u64 rds_map_update_end(struct rds_map_update *update)
{
	struct rds_port_map *map = update->map;
	unsigned int index;

	for_each_andnot_bit(index, map->used, update->used, RDS_MAP_WORDS)
		rds_map_update_write(update, index, 0);
	bitmap_copy(map->used, update->used, RDS_MAP_WORDS);
	WRITE_ONCE(map->any, !bitmap_empty(update->used, RDS_MAP_WORDS));
	return le64_to_cpu(update->cleared);
}

/* Takes the base protocol's map of congested ports, which is the payload of the message @map. */
int rds_channel_set_map(struct rds_channel *channel, struct rds_message *map)
{
	struct rds_map_update update = { .map = &channel->maps[RDS_MAP_CONGESTED] };
	unsigned int index = 0;
	u64 cleared;

	while (index < RDS_MAP_WORDS) {
		u32 size = RDS_MAP_BYTES;
		const __le64 *word = rds_message_span(map, index * sizeof(*word), &size);

		for (; size; size -= sizeof(*word), word++, index++) {
			if (!*word)
				continue;
			if (!rds_port_map_alloc(update.map))
				return -ENOMEM;
			rds_map_update_write(&update, index, *word);
		}
	}
	rds_count(channel->peer->rn, cong_update_received);
	cleared = rds_map_update_end(&update);
	if (cleared)
		rds_sock_ports_cleared(channel->peer->rn, cleared);
	return 0;
}

/* A full port is cleared, and the messages held for it are released, in one hold of the lock.
 * Otherwise a later message to that port could overtake them.
 */
static void rds_channel_write_map(struct rds_channel *channel, enum rds_map_kind kind,
				  const struct rds_wire_map_word *words, unsigned int count)
{
	struct rds_map_update update = { .map = &channel->maps[kind] };
	unsigned int i;
	u64 cleared;

	spin_lock_bh(&channel->lock);
	for (i = 0; i < count; i++)
		rds_map_update_write(&update, be16_to_cpu(words[i].index), words[i].ports);
	cleared = rds_map_update_end(&update);
	if (cleared && kind == RDS_MAP_FULL)
		rds_channel_resume_flows(channel, cleared);
	spin_unlock_bh(&channel->lock);

	if (cleared && kind == RDS_MAP_CONGESTED)
		rds_sock_ports_cleared(channel->peer->rn, cleared);
}

/* Takes a map of the extended protocol, which lists only the words that are not zero. */
int rds_channel_set_map_words(struct rds_channel *channel, enum rds_map_kind kind,
			      const struct rds_wire_map_word *words, unsigned int count)
{
	if (count && !rds_port_map_alloc(&channel->maps[kind]))
		return -ENOMEM;
	if (kind == RDS_MAP_CONGESTED)
		rds_count(channel->peer->rn, cong_update_received);
	rds_channel_write_map(channel, kind, words, count);
	return 0;
}

/* The receiver calls this, or between links the owner. Clearing too much is safe, because every new
 * link starts with the current maps.
 */
void rds_channel_clear_map(struct rds_channel *channel, enum rds_map_kind kind)
{
	rds_channel_write_map(channel, kind, NULL, 0);
}
