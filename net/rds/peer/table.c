// SPDX-License-Identifier: GPL-2.0
/* The peers of a namespace: how they come to be, are found, and go. */
#include <linux/rhashtable.h>

#include "peer/peer.h"

/* Every send comes here, and memcmp() goes byte by byte. */
static int rds_peer_differs(struct rhashtable_compare_arg *arg, const void *object)
{
	const struct rds_peer_id *a = arg->key, *b = &((const struct rds_peer *)object)->id;

	return !rds_addr_equal(&a->remote, &b->remote) || !rds_addr_equal(&a->local, &b->local) ||
	       a->tos != b->tos || a->transport != b->transport;
}

static const struct rhashtable_params rds_peer_params = {
	.key_len = sizeof(struct rds_peer_id),
	.key_offset = offsetof(struct rds_peer, id),
	.head_offset = offsetof(struct rds_peer, index_node),
	.obj_cmpfn = rds_peer_differs,
	.automatic_shrinking = true,
};

struct rds_peer *rds_peer_find(struct rds_net *rn, const struct rds_peer_id *id)
{
	struct rds_peer *peer;

	rcu_read_lock();
	peer = rhashtable_lookup(&rn->peer_index, id, rds_peer_params);
	if (peer && !refcount_inc_not_zero(&peer->refs))
		peer = NULL;
	rcu_read_unlock();
	return peer;
}

void rds_peer_put(struct rds_peer *peer)
{
	if (!refcount_dec_and_test(&peer->refs))
		return;
	rds_peer_release(peer);
	rds_peer_free(peer);
}

/* By the owner, for a peer that has had a link. Any other goes by itself when it can. */
void rds_peer_note_idle(struct rds_peer *peer)
{
	mutex_lock(&peer->rn->peers_lock);
	if (peer->share)
		list_move_tail(&peer->idle_node, &peer->rn->idle_peers);
	mutex_unlock(&peer->rn->peers_lock);
}

static bool rds_peer_is_dormant(struct rds_peer *peer)
{
	return READ_ONCE(peer->first.state) == RDS_CHANNEL_IDLE && !READ_ONCE(peer->first.events) &&
	       refcount_read(&peer->refs) == 1;
}

/* Returns true if a peer is about to go. One that has been used since it was listed stays, and
 * its owner lists it again whenever it is idle.
 */
static bool rds_peers_evict(struct rds_net *rn, kuid_t user)
{
	struct rds_peer *peer, *next;

	lockdep_assert_held(&rn->peers_lock);
	list_for_each_entry_safe(peer, next, &rn->idle_peers, idle_node) {
		bool dormant = rds_peer_is_dormant(peer);

		if (!rds_share_may_evict(peer, user))
			continue;
		list_del_init(&peer->idle_node);
		rds_channel_post(&peer->first, RDS_EVENT_EVICT);
		if (dormant)
			return true;
	}
	return false;
}

static struct rds_peer *rds_peer_add(struct rds_net *rn, const struct rds_peer_id *id,
				     const struct rds_transport *transport, kuid_t user)
{
	struct rds_peer *peer;

	if (!rds_share_has_room(rn, user) && !rds_peers_evict(rn, user)) {
		pr_warn_ratelimited("rds: network namespace %u has no more peers for user %d; see 'rds-ctl peer'\n",
				    rn->net->ns.inum, from_kuid(&init_user_ns, user));
		return NULL;
	}
	peer = rds_peer_alloc(rn, id);
	if (!peer)
		return NULL;
	peer->transport = transport;
	if (!rds_tombstone_restore(peer) || !rds_share_join(peer, user))
		goto free;
	if (rhashtable_insert_fast(&rn->peer_index, &peer->index_node, rds_peer_params))
		goto leave_share;

	rds_tombstone_remove(peer);
	list_add_tail(&peer->net_node, &rn->peers);
	peer->serial = ++rn->last_peer;
	rds_watch_new_peer(peer);
	list_add_rcu(&peer->home_node, &peer->home->peers);
	rn->nr_peers++;
	/* The owner then sees to it even if the caller queues nothing. */
	rds_channel_post(&peer->first, RDS_EVENT_WANTED);
	return peer;

leave_share:
	rds_share_leave(peer);
free:
	rds_peer_release(peer);
	rds_peer_free(peer);
	return NULL;
}

/* Finds or makes a peer for @user. @transport is that of @id, or NULL if the caller has only the
 * fallback. Returns NULL when out of memory or room.
 */
struct rds_peer *rds_peer_obtain(struct rds_net *rn, const struct rds_peer_id *id,
				 const struct rds_transport *transport, kuid_t user)
{
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	peer = rds_peer_find(rn, id);
	if (!peer)
		peer = rds_peer_add(rn, id, transport, user);
	else if (!READ_ONCE(peer->ever_connected))
		rds_share_note_user(peer, user);
	if (peer && transport)
		WRITE_ONCE(peer->transport, transport);
	mutex_unlock(&rn->peers_lock);
	return peer;
}

/* The same, for a peer that has been found. It changes nothing if that is being stopped. */
void rds_peer_adopt_transport(struct rds_peer *peer, const struct rds_transport *transport)
{
	mutex_lock(&peer->rn->peers_lock);
	if (peer->share)
		WRITE_ONCE(peer->transport, transport);
	mutex_unlock(&peer->rn->peers_lock);
}

static void rds_peer_unlist(struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;

	lockdep_assert_held(&rn->peers_lock);
	rhashtable_remove_fast(&rn->peer_index, &peer->index_node, rds_peer_params);
	list_del(&peer->net_node);
	list_del_rcu(&peer->home_node);
	list_del_init(&peer->idle_node);
	rds_share_leave(peer);
	rn->nr_peers--;
}

/* For the owner of channel 0: frees an idle peer that no one uses, and says whether it did. */
bool rds_peer_forget(struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;
	struct rds_channel *channel;
	bool unused;

	mutex_lock(&rn->peers_lock);
	unused = refcount_dec_if_one(&peer->refs);
	if (unused && !rds_tombstone_save(peer)) {
		/* A sender that has missed it meanwhile looks again, under the mutex. Another
		 * channel's owner that has missed it needs an event.
		 */
		refcount_set(&peer->refs, 1);
		rds_peer_post(peer, RDS_EVENT_DRAINED);
		unused = false;
	}
	if (unused) {
		rds_peer_unlist(peer);
		rds_peer_release(peer);
	}
	mutex_unlock(&rn->peers_lock);
	if (!unused)
		return false;

	/* The namespace may go now. With no reference to be had, the others touch nothing of it. */
	cancel_delayed_work(&peer->first.owner);
	rds_for_any_channel(channel, peer)
		if (channel->index)
			cancel_delayed_work_sync(&channel->owner);
	rds_peer_free(peer);
	return true;
}

static bool rds_peer_matches(const struct rds_peer *peer, const struct rds_peer_filter *filter)
{
	return (!filter->local || ipv6_addr_equal(&peer->id.local.ip, filter->local)) &&
	       (!filter->remote || ipv6_addr_equal(&peer->id.remote.ip, filter->remote)) &&
	       (!filter->tos || peer->id.tos == *filter->tos) &&
	       (!filter->transport || peer->transport == filter->transport);
}

bool rds_peers_reset(struct net *net, const struct rds_peer_filter *filter, int cause)
{
	struct rds_net *rn = rds_net(net);
	struct rds_channel *channel;
	struct rds_peer *peer;
	bool found = false;

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (rds_peer_matches(peer, filter)) {
			rds_for_each_channel(channel, peer)
				rds_channel_reset(channel, cause);
			found = true;
		}
	}
	mutex_unlock(&rn->peers_lock);
	return found;
}
EXPORT_SYMBOL_GPL(rds_peers_reset);

/* A peer that has only ever had the fallback goes with that. */
void rds_peers_stop(struct net *net, const struct rds_transport *transport)
{
	struct rds_net *rn = rds_net(net);
	const struct rds_transport *fallback = READ_ONCE(rn->fallback);
	struct rds_peer *peer, *next;
	LIST_HEAD(stopping);

	rds_sock_stop_lingering(rn, transport);
	rds_peers_withdraw_fallback(rn, transport);

	mutex_lock(&rn->peers_lock);
	list_for_each_entry_safe(peer, next, &rn->peers, net_node) {
		if ((peer->transport ?: fallback) != transport)
			continue;
		rds_peer_unlist(peer);
		list_add(&peer->net_node, &stopping);
		/* One more reference keeps its owner from forgetting it. */
		refcount_inc(&peer->refs);
		rds_peer_begin_stop(peer);
	}
	rds_tombstones_clear(rn, transport->type);
	mutex_unlock(&rn->peers_lock);

	list_for_each_entry_safe(peer, next, &stopping, net_node) {
		rds_peer_await_stop(peer);
		refcount_dec(&peer->refs);
		rds_peer_put(peer);
	}
}
EXPORT_SYMBOL_GPL(rds_peers_stop);

int rds_peers_net_init(struct rds_net *rn)
{
	int err;

	mutex_init(&rn->peers_lock);
	INIT_LIST_HEAD(&rn->peers);
	INIT_LIST_HEAD(&rn->idle_peers);
	INIT_LIST_HEAD(&rn->shares);
	spin_lock_init(&rn->fallback_lock);
	mutex_init(&rn->added_lock);
	spin_lock_init(&rn->turns_lock);
	INIT_LIST_HEAD(&rn->common_turns.waiting);
	spin_lock_init(&rn->homes_lock);
	hash_init(rn->homes);
	rds_watch_net_init(rn);

	err = rds_tombstones_net_init(rn);
	if (err)
		return err;
	err = rhashtable_init(&rn->peer_index, &rds_peer_params);
	if (err)
		rds_tombstones_net_exit(rn);
	return err;
}

/* The transports have left already, and stopped their peers. */
void rds_peers_net_exit(struct rds_net *rn)
{
	rds_watch_net_exit(rn);
	rhashtable_destroy(&rn->peer_index);
	rds_tombstones_net_exit(rn);
}
