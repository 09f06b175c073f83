// SPDX-License-Identifier: GPL-2.0
/* Each user's share of a namespace's peers, and of its dialling.
 *
 * Any user can name thousands of hosts that do not exist. Their peers would fill the table, and
 * dialling them would take the CPU and the neighbour cache. So a peer is charged to the user who
 * first sent to it, and those that remote hosts ask for have one share together.
 *
 * A share may grow while it is smaller than what is still free. One user can so have half of the
 * table, a second one half of the rest, and a newcomer always finds room.
 *
 * A peer that has never answered needs a turn for each attempt, and a share has few turns. A live
 * host gives its turn back within a round trip. A new peer goes to the front of the queue, since
 * it is likelier to be live than one that has been tried. The peers that several users want take
 * their turns apart, so that no user has to wait in another's queue.
 */
#include <linux/slab.h>

#include "peer/peer.h"

#define RDS_TURNS	64

/* It lasts as long as it has peers. It is under rn->peers_lock, as is a peer's @share. But
 * @turns, and a peer's @turns and @turn, are under rn->turns_lock.
 */
struct rds_share {
	struct list_head node;
	kuid_t user;
	unsigned int nr_peers;
	struct rds_turns turns;
};

static struct rds_share *rds_share_find(struct rds_net *rn, kuid_t user)
{
	struct rds_share *share;

	lockdep_assert_held(&rn->peers_lock);
	list_for_each_entry(share, &rn->shares, node)
		if (uid_eq(share->user, user))
			return share;
	return NULL;
}

static unsigned int rds_share_size(struct rds_net *rn, kuid_t user)
{
	struct rds_share *share = rds_share_find(rn, user);

	return share ? share->nr_peers : 0;
}

/* Evicting the idle peers of others must not take a user beyond half of the table either. */
bool rds_share_may_evict(const struct rds_peer *peer, kuid_t user)
{
	return uid_eq(peer->share->user, user) ||
	       rds_share_size(peer->rn, user) < RDS_MAX_PEERS / 2;
}

bool rds_share_has_room(struct rds_net *rn, kuid_t user)
{
	return rn->nr_peers + rds_share_size(rn, user) < RDS_MAX_PEERS;
}

/* A waiting peer is in the table, which holds it, until this has taken it off the queue. */
static void rds_peer_give_up_turn(struct rds_peer *peer)
{
	enum rds_turn turn = peer->turn;
	struct rds_peer *next;

	lockdep_assert_held(&peer->rn->turns_lock);
	peer->turn = RDS_TURN_NONE;
	if (turn == RDS_TURN_AWAITED)
		list_del(&peer->turn_node);
	if (turn == RDS_TURN_NONE || turn == RDS_TURN_AWAITED)
		return;

	next = list_first_entry_or_null(&peer->turns->waiting, struct rds_peer, turn_node);
	if (!next) {
		peer->turns->taken--;
		return;
	}
	list_del(&next->turn_node);
	next->turn = RDS_TURN_GRANTED;
	rds_channel_post(&next->first, RDS_EVENT_TURN);
}

/* Returns whether the peer was waiting for one of its old turns. */
static bool rds_peer_set_turns(struct rds_peer *peer, struct rds_turns *turns)
{
	bool was_waiting;

	spin_lock(&peer->rn->turns_lock);
	was_waiting = peer->turn == RDS_TURN_AWAITED;
	rds_peer_give_up_turn(peer);
	peer->turns = turns;
	spin_unlock(&peer->rn->turns_lock);
	return was_waiting;
}

/* Charges a new peer to @user. Returns false if there is no memory. */
bool rds_share_join(struct rds_peer *peer, kuid_t user)
{
	struct rds_share *share = rds_share_find(peer->rn, user);

	if (!share) {
		share = kzalloc_obj(*share);
		if (!share)
			return false;
		share->user = user;
		INIT_LIST_HEAD(&share->turns.waiting);
		list_add(&share->node, &peer->rn->shares);
	}
	share->nr_peers++;
	peer->share = share;
	rds_peer_set_turns(peer, &share->turns);
	return true;
}

void rds_share_leave(struct rds_peer *peer)
{
	struct rds_share *share = peer->share;

	lockdep_assert_held(&peer->rn->peers_lock);
	rds_peer_set_turns(peer, NULL);
	peer->share = NULL;
	if (--share->nr_peers)
		return;
	list_del(&share->node);
	kfree(share);
}

/* @user wants a peer that exists already. */
void rds_share_note_user(struct rds_peer *peer, kuid_t user)
{
	struct rds_turns *common = &peer->rn->common_turns;

	lockdep_assert_held(&peer->rn->peers_lock);
	if (uid_eq(peer->share->user, user) || peer->turns == common)
		return;
	if (rds_peer_set_turns(peer, common))
		rds_channel_post(&peer->first, RDS_EVENT_TURN);
}

/* Whether the @user who pays for @peer has so few that one more is no burden. */
bool rds_share_can_spare(struct rds_peer *peer, kuid_t *user)
{
	bool can;

	mutex_lock(&peer->rn->peers_lock);
	can = peer->share && peer->share->nr_peers < RDS_MAX_PEERS / 16;
	if (can)
		*user = peer->share->user;
	mutex_unlock(&peer->rn->peers_lock);
	return can;
}

static void rds_peer_ask_for_turn(struct rds_peer *peer)
{
	struct rds_turns *turns = peer->turns;

	if (turns->taken < RDS_TURNS) {
		turns->taken++;
		peer->turn = RDS_TURN_GRANTED;
		return;
	}
	list_add(&peer->turn_node, peer->first.attempts ? turns->waiting.prev : &turns->waiting);
	peer->turn = RDS_TURN_AWAITED;
}

/* Whether the owner may make an attempt now. If not, it will get RDS_EVENT_TURN. A turn lasts
 * through the attempt and the rest that follows it.
 */
bool rds_peer_take_turn(struct rds_peer *peer)
{
	bool granted;

	if (READ_ONCE(peer->ever_connected))
		return true;
	spin_lock(&peer->rn->turns_lock);
	if (peer->turn == RDS_TURN_USED)
		rds_peer_give_up_turn(peer);
	if (peer->turn == RDS_TURN_NONE && peer->turns)
		rds_peer_ask_for_turn(peer);
	granted = peer->turn == RDS_TURN_GRANTED;
	if (granted)
		peer->turn = RDS_TURN_USED;
	spin_unlock(&peer->rn->turns_lock);
	return granted;
}

/* The peer has answered, or is not to be dialled any more. */
void rds_peer_end_turn(struct rds_peer *peer)
{
	spin_lock(&peer->rn->turns_lock);
	rds_peer_give_up_turn(peer);
	spin_unlock(&peer->rn->turns_lock);
}

/* Whether @peer has a turn that others wait for. */
bool rds_peer_turn_is_wanted(struct rds_peer *peer)
{
	bool wanted;

	spin_lock(&peer->rn->turns_lock);
	wanted = peer->turn == RDS_TURN_USED && !list_empty(&peer->turns->waiting);
	spin_unlock(&peer->rn->turns_lock);
	return wanted;
}
