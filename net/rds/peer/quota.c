// SPDX-License-Identifier: GPL-2.0
/* Quotas limit how much of a namespace's peer table, and of its dialling, one user can take.
 *
 * Any user can send to thousands of hosts that do not exist. The peers for those hosts would fill
 * the table, and dialling them would use up the CPU and the neighbour cache.
 *
 * Peers
 *
 * A peer is charged to the user who first sent to it. The peers that other hosts create by
 * connecting are all charged to one quota. A quota may grow while it has fewer peers than the table
 * has free places. One user can therefore take half of the table, a second user half of the rest,
 * and a newcomer still finds room.
 *
 * Dial slots
 *
 * A peer that has never connected needs a dial slot for each attempt, and each quota has a pool of
 * RDS_DIAL_SLOTS. A live host answers, and so frees the slot, within a round trip. A peer that has
 * not been tried yet goes to the front of the queue for a slot, because it is likelier to be alive
 * than one that has failed. A peer that several users want takes its slots from a common pool, so
 * that no user has to wait behind another user's dead hosts.
 */
#include <linux/slab.h>

#include "peer/peer.h"

#define RDS_DIAL_SLOTS	64

/**
 * struct rds_quota - the peers that are charged to one user in a namespace
 * @node: its entry in rn->quotas
 * @user: the user, or RDS_REMOTE_USER
 * @nr_peers: the number of peers. The quota is freed when this reaches zero.
 * @dial_slots: the user's pool of dial slots
 *
 * rn->dial_slots_lock protects @dial_slots, and rn->peers_lock protects the rest.
 */
struct rds_quota {
	struct list_head node;
	kuid_t user;
	unsigned int nr_peers;
	struct rds_dial_slots dial_slots;
};

static struct rds_quota *rds_quota_find(struct rds_net *rn, kuid_t user)
{
	struct rds_quota *quota;

	lockdep_assert_held(&rn->peers_lock);
	list_for_each_entry(quota, &rn->quotas, node)
		if (uid_eq(quota->user, user))
			return quota;
	return NULL;
}

static unsigned int rds_quota_size(struct rds_net *rn, kuid_t user)
{
	struct rds_quota *quota = rds_quota_find(rn, user);

	return quota ? quota->nr_peers : 0;
}

/* Tests whether @user may evict the idle @peer to make room for a new one. Users may always evict
 * their own peers, and those of others only while they have less than half of the table.
 */
bool rds_quota_may_evict(const struct rds_peer *peer, kuid_t user)
{
	return uid_eq(peer->quota->user, user) ||
	       rds_quota_size(peer->rn, user) < RDS_MAX_PEERS / 2;
}

bool rds_quota_has_room(struct rds_net *rn, kuid_t user)
{
	return rn->nr_peers + rds_quota_size(rn, user) < RDS_MAX_PEERS;
}

/* Takes @peer out of the queue, or passes its slot to the first peer that is waiting. That peer
 * needs no reference: it leaves the queue, under this lock, before it leaves the table.
 */
static void rds_peer_give_up_dial_slot(struct rds_peer *peer)
{
	enum rds_dial_slot dial_slot = peer->dial_slot;
	struct rds_peer *next;

	lockdep_assert_held(&peer->rn->dial_slots_lock);
	peer->dial_slot = RDS_DIAL_SLOT_NONE;
	if (dial_slot == RDS_DIAL_SLOT_AWAITED)
		list_del(&peer->dial_slot_node);
	if (dial_slot == RDS_DIAL_SLOT_NONE || dial_slot == RDS_DIAL_SLOT_AWAITED)
		return;

	next = list_first_entry_or_null(&peer->dial_slots->waiting, struct rds_peer,
					dial_slot_node);
	if (!next) {
		peer->dial_slots->taken--;
		return;
	}
	list_del(&next->dial_slot_node);
	next->dial_slot = RDS_DIAL_SLOT_GRANTED;
	rds_channel_post(&next->first, RDS_EVENT_DIAL_SLOT);
}

/* Moves @peer to another pool, or to none. Returns true if it was waiting in its old pool. */
static bool rds_peer_set_dial_slots(struct rds_peer *peer, struct rds_dial_slots *dial_slots)
{
	bool was_waiting;

	spin_lock(&peer->rn->dial_slots_lock);
	was_waiting = peer->dial_slot == RDS_DIAL_SLOT_AWAITED;
	rds_peer_give_up_dial_slot(peer);
	peer->dial_slots = dial_slots;
	spin_unlock(&peer->rn->dial_slots_lock);
	return was_waiting;
}

/* Charges a new peer to @user. Returns false if there is no memory. */
bool rds_quota_join(struct rds_peer *peer, kuid_t user)
{
	struct rds_quota *quota = rds_quota_find(peer->rn, user);

	if (!quota) {
		quota = kzalloc_obj(*quota);
		if (!quota)
			return false;
		quota->user = user;
		INIT_LIST_HEAD(&quota->dial_slots.waiting);
		list_add(&quota->node, &peer->rn->quotas);
	}
	quota->nr_peers++;
	peer->quota = quota;
	rds_peer_set_dial_slots(peer, &quota->dial_slots);
	return true;
}

void rds_quota_leave(struct rds_peer *peer)
{
	struct rds_quota *quota = peer->quota;

	lockdep_assert_held(&peer->rn->peers_lock);
	rds_peer_set_dial_slots(peer, NULL);
	peer->quota = NULL;
	if (--quota->nr_peers)
		return;
	list_del(&quota->node);
	kfree(quota);
}

/* Notes that @user wants an existing peer that has not connected yet. If another user is charged
 * for the peer, it moves to the common pool of dial slots, where a waiting owner must ask again.
 */
void rds_quota_note_user(struct rds_peer *peer, kuid_t user)
{
	struct rds_dial_slots *common = &peer->rn->common_dial_slots;

	lockdep_assert_held(&peer->rn->peers_lock);
	if (uid_eq(peer->quota->user, user) || peer->dial_slots == common)
		return;
	if (rds_peer_set_dial_slots(peer, common))
		rds_channel_post(&peer->first, RDS_EVENT_DIAL_SLOT);
}

/* Tests whether the user who is charged for @peer has so few peers that the kernel may create
 * another on that user's behalf. If so, it stores the user in *@user.
 */
bool rds_quota_has_headroom(struct rds_peer *peer, kuid_t *user)
{
	bool has_headroom;

	mutex_lock(&peer->rn->peers_lock);
	has_headroom = peer->quota && peer->quota->nr_peers < RDS_MAX_PEERS / 16;
	if (has_headroom)
		*user = peer->quota->user;
	mutex_unlock(&peer->rn->peers_lock);
	return has_headroom;
}

static void rds_peer_ask_for_dial_slot(struct rds_peer *peer)
{
	struct rds_dial_slots *dial_slots = peer->dial_slots;

	if (dial_slots->taken < RDS_DIAL_SLOTS) {
		dial_slots->taken++;
		peer->dial_slot = RDS_DIAL_SLOT_GRANTED;
		return;
	}
	if (peer->first.attempts)
		list_add_tail(&peer->dial_slot_node, &dial_slots->waiting);
	else
		list_add(&peer->dial_slot_node, &dial_slots->waiting);
	peer->dial_slot = RDS_DIAL_SLOT_AWAITED;
}

/* Returns true if the owner of channel 0 may make an attempt now. Otherwise the owner gets
 * RDS_EVENT_DIAL_SLOT when it is granted a slot. The peer keeps a slot during the attempt and the
 * pause that follows it, and gives it up here, before it asks for the next.
 */
bool rds_peer_get_dial_slot(struct rds_peer *peer)
{
	bool granted;

	if (READ_ONCE(peer->ever_connected))
		return true;
	spin_lock(&peer->rn->dial_slots_lock);
	if (peer->dial_slot == RDS_DIAL_SLOT_USED)
		rds_peer_give_up_dial_slot(peer);
	if (peer->dial_slot == RDS_DIAL_SLOT_NONE && peer->dial_slots)
		rds_peer_ask_for_dial_slot(peer);
	granted = peer->dial_slot == RDS_DIAL_SLOT_GRANTED;
	if (granted)
		peer->dial_slot = RDS_DIAL_SLOT_USED;
	spin_unlock(&peer->rn->dial_slots_lock);
	return granted;
}

/* Gives up any slot or place in the queue, because the peer is up or is no longer being dialled. */
void rds_peer_put_dial_slot(struct rds_peer *peer)
{
	spin_lock(&peer->rn->dial_slots_lock);
	rds_peer_give_up_dial_slot(peer);
	spin_unlock(&peer->rn->dial_slots_lock);
}

/* Tests whether @peer has used a dial slot for which other peers are waiting. */
bool rds_peer_dial_slot_is_wanted(struct rds_peer *peer)
{
	bool wanted;

	spin_lock(&peer->rn->dial_slots_lock);
	wanted = peer->dial_slot == RDS_DIAL_SLOT_USED && !list_empty(&peer->dial_slots->waiting);
	spin_unlock(&peer->rn->dial_slots_lock);
	return wanted;
}
