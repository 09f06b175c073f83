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
 * it is likelier to be live than one that has been tried.
 */
#include <linux/slab.h>

#include "peer/peer.h"

#define RDS_TURNS	64

/* It lasts as long as it has peers. @node and @nr_peers are under rn->peers_lock, and the rest
 * under rn->turns_lock. A peer's @share changes under both, and its @turn under the second.
 */
struct rds_share {
	struct list_head node;
	kuid_t user;
	unsigned int nr_peers;
	unsigned int nr_turns;		/* that are taken */
	struct list_head waiting;	/* peers, and only while all turns are taken */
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
	return uid_eq(peer->share->user, user) || rds_share_size(peer->rn, user) < RDS_MAX_PEERS / 2;
}

bool rds_share_has_room(struct rds_net *rn, kuid_t user)
{
	return rn->nr_peers + rds_share_size(rn, user) < RDS_MAX_PEERS;
}

/* Counts one more peer for @user. Returns NULL if there is no memory. */
struct rds_share *rds_share_get(struct rds_net *rn, kuid_t user)
{
	struct rds_share *share = rds_share_find(rn, user);

	if (!share) {
		share = kzalloc(sizeof(*share), GFP_KERNEL);
		if (!share)
			return NULL;
		share->user = user;
		INIT_LIST_HEAD(&share->waiting);
		list_add(&share->node, &rn->shares);
	}
	share->nr_peers++;
	return share;
}

static void rds_share_put(struct rds_share *share)
{
	if (--share->nr_peers)
		return;
	list_del(&share->node);
	kfree(share);
}

/* A waiting peer is in the table, which holds it, until this has taken it off the queue. */
static void rds_peer_give_up_turn(struct rds_peer *peer)
{
	struct rds_share *share = peer->share;
	enum rds_turn turn = peer->turn;
	struct rds_peer *next;

	lockdep_assert_held(&peer->rn->turns_lock);
	peer->turn = RDS_TURN_NONE;
	if (turn == RDS_TURN_AWAITED)
		list_del(&peer->turn_node);
	if (turn == RDS_TURN_NONE || turn == RDS_TURN_AWAITED)
		return;

	next = list_first_entry_or_null(&share->waiting, struct rds_peer, turn_node);
	if (!next) {
		share->nr_turns--;
		return;
	}
	list_del(&next->turn_node);
	next->turn = RDS_TURN_GRANTED;
	rds_peer_post(next, RDS_EVENT_TURN);
}

/* Takes over @share from rds_share_get(). It is NULL for a peer that leaves the table. */
void rds_peer_set_share(struct rds_peer *peer, struct rds_share *share)
{
	struct rds_share *old = peer->share;

	lockdep_assert_held(&peer->rn->peers_lock);
	spin_lock(&peer->rn->turns_lock);
	rds_peer_give_up_turn(peer);
	peer->share = share;
	spin_unlock(&peer->rn->turns_lock);
	if (old)
		rds_share_put(old);
}

/* @user wants @peer too, and must not have to wait in the queue of a user who has more. */
void rds_peer_adopt(struct rds_peer *peer, kuid_t user)
{
	struct rds_share *share;

	if (rds_share_size(peer->rn, user) + 1 >= peer->share->nr_peers ||
	    peer->share->nr_peers <= RDS_TURNS)
		return;
	share = rds_share_get(peer->rn, user);
	if (!share)
		return;
	rds_peer_set_share(peer, share);
	rds_peer_post(peer, RDS_EVENT_TURN);
}

static void rds_peer_ask_for_turn(struct rds_peer *peer)
{
	struct rds_share *share = peer->share;

	if (share->nr_turns < RDS_TURNS) {
		share->nr_turns++;
		peer->turn = RDS_TURN_GRANTED;
		return;
	}
	list_add(&peer->turn_node, peer->attempts ? share->waiting.prev : &share->waiting);
	peer->turn = RDS_TURN_AWAITED;
}

/* Whether the owner may make an attempt now. If not, it will get RDS_EVENT_TURN. A turn lasts
 * through the attempt and the rest that follows it.
 */
bool rds_peer_take_turn(struct rds_peer *peer)
{
	bool granted;

	if (peer->ever_connected)
		return true;
	spin_lock(&peer->rn->turns_lock);
	if (peer->turn == RDS_TURN_USED)
		rds_peer_give_up_turn(peer);
	if (peer->turn == RDS_TURN_NONE && peer->share)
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
	wanted = peer->turn == RDS_TURN_USED && !list_empty(&peer->share->waiting);
	spin_unlock(&peer->rn->turns_lock);
	return wanted;
}
