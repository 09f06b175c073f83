// SPDX-License-Identifier: GPL-2.0
/* The table of a namespace's peers: how they are created, found and removed.
 *
 * A peer is created when a socket first sends to an address, or when the other host connects.
 * Senders find it under RCU, and every change to the table is made under rn->peers_lock. A peer
 * leaves in one of three ways:
 *
 * 1. If it has never connected, the owner of its channel 0 frees it soon after it becomes idle.
 * 2. If it has connected, it stays while it is idle, until a new peer needs its place. The table
 *    then asks the owner to free it, and it leaves a tombstone (peer/tombstone.c).
 * 3. When its transport or namespace goes, rds_peers_stop() stops it, whether or not it is idle.
 *
 * In the first two cases the owner calls rds_peer_forget(), which succeeds only if the table holds
 * the last reference.
 */
#include <linux/rhashtable.h>

#include "peer/peer.h"

/* Every send looks up a peer, and the default comparison, memcmp(), works byte by byte. */
static int rds_peer_cmp(struct rhashtable_compare_arg *arg, const void *object)
{
	const struct rds_peer_id *a = arg->key, *b = &((const struct rds_peer *)object)->id;

	return !rds_addr_equal(&a->remote, &b->remote) || !rds_addr_equal(&a->local, &b->local) ||
	       a->tos != b->tos || a->transport != b->transport;
}

static const struct rhashtable_params rds_peer_params = {
	.key_len = sizeof(struct rds_peer_id),
	.key_offset = offsetof(struct rds_peer, id),
	.head_offset = offsetof(struct rds_peer, index_node),
	.obj_cmpfn = rds_peer_cmp,
	.automatic_shrinking = true,
};

/* Returns the peer with a reference, or NULL. This takes no lock and does not sleep. */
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

/* Makes @peer the newest candidate for eviction, unless it has left the table. The owner of channel
 * 0 calls this when a peer that has had a link becomes idle.
 */
void rds_peer_note_idle(struct rds_peer *peer)
{
	mutex_lock(&peer->rn->peers_lock);
	if (peer->quota)
		list_move_tail(&peer->idle_node, &peer->rn->idle_peers);
	mutex_unlock(&peer->rn->peers_lock);
}

static bool rds_peer_is_unused(struct rds_peer *peer)
{
	return READ_ONCE(peer->first.state) == RDS_CHANNEL_IDLE && !READ_ONCE(peer->first.events) &&
	       refcount_read(&peer->refs) == 1;
}

/* Asks the longest idle peers to free themselves, to make room for a new peer of @user. Returns
 * true as soon as it has asked one that is unused, and so can be expected to go. The caller does
 * not wait for that.
 *
 * A peer that has come into use since it was listed stays in the table. Its owner lists it again
 * when it is next idle.
 */
static bool rds_peers_evict(struct rds_net *rn, kuid_t user)
{
	struct rds_peer *peer, *next;

	lockdep_assert_held(&rn->peers_lock);
	list_for_each_entry_safe(peer, next, &rn->idle_peers, idle_node) {
		bool unused = rds_peer_is_unused(peer);

		if (!rds_quota_may_evict(peer, user))
			continue;
		list_del_init(&peer->idle_node);
		rds_channel_post(&peer->first, RDS_EVENT_EVICT);
		if (unused)
			return true;
	}
	return false;
}

static struct rds_peer *rds_peer_add(struct rds_net *rn, const struct rds_peer_id *id,
				     const struct rds_transport *transport, kuid_t user)
{
	struct rds_peer *peer;
	bool has_room;

	has_room = rds_quota_has_room(rn, user);
	if (!has_room)
		has_room = rds_peers_evict(rn, user);
	if (!has_room) {
		pr_warn_ratelimited("rds: network namespace %u has no more peers for user %d; see 'rds-ctl peer'\n",
				    rn->net->ns.inum, from_kuid(&init_user_ns, user));
		return NULL;
	}

	peer = rds_peer_alloc(rn, id);
	if (!peer)
		return NULL;
	peer->transport = transport;
	if (!rds_tombstone_restore(peer))
		goto free;
	if (!rds_quota_join(peer, user))
		goto free;
	if (rhashtable_insert_fast(&rn->peer_index, &peer->index_node, rds_peer_params))
		goto leave_quota;

	rds_tombstone_remove(peer);
	list_add_tail(&peer->net_node, &rn->peers);
	peer->serial = ++rn->last_peer;
	rds_watch_new_peer(peer);
	list_add_rcu(&peer->laddr_node, &peer->laddr->peers);
	rn->nr_peers++;
	/* Run the owner, so that it frees the peer again if the caller never queues a message. */
	rds_channel_post(&peer->first, RDS_EVENT_WANTED);
	return peer;

leave_quota:
	rds_quota_leave(peer);
free:
	rds_peer_release(peer);
	rds_peer_free(peer);
	return NULL;
}

/* Finds a peer, or creates one and charges it to @user. @transport is the transport of the type in
 * @id, or NULL if the caller has only the fallback transport. May sleep.
 *
 * Returns the peer with a reference, or NULL if there is no memory or no room in the user's quota.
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
		rds_quota_note_user(peer, user);
	if (peer && transport)
		WRITE_ONCE(peer->transport, transport);
	mutex_unlock(&rn->peers_lock);
	return peer;
}

/* Gives its own transport to a peer that was created without one. A peer that has left the table is
 * being stopped, and is not changed.
 */
void rds_peer_adopt_transport(struct rds_peer *peer, const struct rds_transport *transport)
{
	mutex_lock(&peer->rn->peers_lock);
	if (peer->quota)
		WRITE_ONCE(peer->transport, transport);
	mutex_unlock(&peer->rn->peers_lock);
}

static void rds_peer_unlist(struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;

	lockdep_assert_held(&rn->peers_lock);
	rhashtable_remove_fast(&rn->peer_index, &peer->index_node, rds_peer_params);
	list_del(&peer->net_node);
	list_del_rcu(&peer->laddr_node);
	list_del_init(&peer->idle_node);
	rds_quota_leave(peer);
	rn->nr_peers--;
}

/* Frees an idle peer if the table holds its only reference. Only the owner of channel 0 calls this.
 * Returns true if the peer has been freed, in which case the owner must not touch it again.
 */
bool rds_peer_forget(struct rds_peer *peer)
{
	struct rds_net *rn = peer->rn;
	struct rds_channel *channel;

	mutex_lock(&rn->peers_lock);
	if (!refcount_dec_if_one(&peer->refs))
		goto keep;
	if (!rds_tombstone_save(peer)) {
		/* Without a tombstone the peer has to stay, but others may have failed to get a
		 * reference meanwhile. A sender looks again under the mutex. The owner of another
		 * channel needs an event to make it run again.
		 */
		refcount_set(&peer->refs, 1);
		rds_peer_post(peer, RDS_EVENT_DRAINED);
		goto keep;
	}
	rds_peer_unlist(peer);
	rds_peer_release(peer);
	mutex_unlock(&rn->peers_lock);

	/* The namespace may be freed from here on. The other channels' owners can still run, but
	 * they cannot get a reference to the peer, and so return without touching the namespace.
	 */
	cancel_delayed_work(&peer->first.owner);
	rds_for_any_channel(channel, peer)
		if (channel->index)
			cancel_delayed_work_sync(&channel->owner);
	rds_peer_free(peer);
	return true;

keep:
	mutex_unlock(&rn->peers_lock);
	return false;
}

static bool rds_peer_matches(const struct rds_peer *peer, const struct rds_peer_filter *filter)
{
	return (!filter->local || ipv6_addr_equal(&peer->id.local.ip, filter->local)) &&
	       (!filter->remote || ipv6_addr_equal(&peer->id.remote.ip, filter->remote)) &&
	       (!filter->tos || peer->id.tos == *filter->tos) &&
	       (!filter->transport || peer->transport == filter->transport);
}

/**
 * rds_peers_reset() - drop the links of some of a namespace's peers
 * @net: the namespace
 * @filter: selects the peers
 * @cause: the RDS_CAUSE_* value to record for the links
 *
 * The owners close the links after this has returned, and dial again if they need to. No message is
 * lost. Links that only test routes are left alone.
 *
 * Context: May sleep. Takes the namespace's peers_lock.
 * Return: true if any peer matched, whether or not it had a link.
 */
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

/**
 * rds_peers_stop() - remove a transport from a namespace
 * @net: the namespace
 * @transport: the transport that is leaving
 *
 * This ends the lingering of the transport's closed sockets, closes all of its links, and removes
 * its peers and their tombstones. To other hosts that is a restart. If @transport is the fallback,
 * the RDMA peers that have never had their own transport are removed too.
 *
 * The transport must already have made its last call to rds_link_offer(), rds_link_join() and
 * rds_peer_request_dial() for @net, and no open socket there may use it. Its kick operation can
 * still be running on return, until an RCU grace period has passed.
 *
 * Context: May sleep. Waits for the channels' owners, so the caller must hold no lock that the
 * transport's operations take.
 */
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
		const struct rds_transport *used = peer->transport;

		if (!used)
			used = fallback;
		if (used != transport)
			continue;
		rds_peer_unlist(peer);
		list_add(&peer->net_node, &stopping);
		/* The extra reference keeps the owner from freeing it in rds_peer_forget(). */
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
	INIT_LIST_HEAD(&rn->quotas);
	spin_lock_init(&rn->fallback_lock);
	mutex_init(&rn->added_lock);
	spin_lock_init(&rn->dial_slots_lock);
	INIT_LIST_HEAD(&rn->common_dial_slots.waiting);
	spin_lock_init(&rn->laddrs_lock);
	hash_init(rn->laddrs);
	rds_watch_net_init(rn);

	err = rds_tombstones_net_init(rn);
	if (err)
		return err;
	err = rhashtable_init(&rn->peer_index, &rds_peer_params);
	if (err)
		rds_tombstones_net_exit(rn);
	return err;
}

/* The transports have already left the namespace, and have stopped their peers. */
void rds_peers_net_exit(struct rds_net *rn)
{
	rds_watch_net_exit(rn);
	rhashtable_destroy(&rn->peer_index);
	rds_tombstones_net_exit(rn);
}
