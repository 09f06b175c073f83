// SPDX-License-Identifier: GPL-2.0
/* One peer: its allocation, its set of channels, how it is stopped, and what it learns about the
 * other host from channel 0. peer/table.c decides when peers come and go.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "peer/peer.h"
#include "settings.h"

/* Returns a peer with two references, one for the table and one for the caller, or NULL. */
struct rds_peer *rds_peer_alloc(struct rds_net *rn, const struct rds_peer_id *id)
{
	struct rds_peer *peer = kzalloc_obj(*peer);

	if (!peer)
		return NULL;
	peer->laddr = rds_laddr_get(rn, &id->local);
	if (!peer->laddr) {
		kfree(peer);
		return NULL;
	}
	peer->id = *id;
	peer->rn = rn;
	peer->incarnation = get_random_u64() ?: 1;
	peer->token = get_random_u64() ?: 1;
	peer->history.state_at = get_jiffies_64();
	/* An old generation makes the first send check whether the remote address is local. */
	peer->remote_genid = rt_genid_ipv4(rn->net) - 1;
	mutex_init(&peer->moved_lock);
	spin_lock_init(&peer->lock);
	INIT_LIST_HEAD(&peer->idle_node);
	INIT_LIST_HEAD(&peer->watch.own_watchers);
	INIT_LIST_HEAD(&peer->watch.ports);
	refcount_set(&peer->refs, 2);

	rds_channel_init(&peer->first, peer, 0);
	peer->channels[0] = &peer->first;
	peer->nr_channels = 1;
	return peer;
}

/* The first half of destroying a peer that has no references left. It releases everything that
 * belongs to the namespace, so the namespace must still exist.
 */
void rds_peer_release(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		rds_channel_destroy(channel);
	kfree(peer->routes);
	rds_laddr_put(peer->laddr);
}

/* The second half of destroying a peer, which does not touch the namespace. No owner of the peer's
 * channels may still be running, unless it is the caller.
 */
void rds_peer_free(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		if (channel->index)
			kfree_rcu(channel, rcu);
	kfree_rcu(peer, rcu);
}

/* Returns the channel with that @index, and creates it if necessary. May sleep. Returns NULL if
 * there is no memory, or if the channel is new and the peer is being stopped.
 */
struct rds_channel *rds_peer_obtain_channel(struct rds_peer *peer, unsigned int index)
{
	struct rds_channel *fresh, *channel = rds_peer_channel(peer, index);

	if (channel)
		return channel;
	fresh = kzalloc_obj(*fresh);
	if (!fresh)
		return NULL;
	rds_channel_init(fresh, peer, index);

	spin_lock_bh(&peer->lock);
	if (!peer->channels[index] && !peer->stopping) {
		/* Pairs with the acquire in rds_peer_channel(), which takes no lock. */
		smp_store_release(&peer->channels[index], fresh);
		if (index < RDS_MAX_CHANNELS)
			WRITE_ONCE(peer->nr_channels, max(peer->nr_channels, index + 1));
	}
	channel = peer->channels[index];
	spin_unlock_bh(&peer->lock);

	if (channel != fresh)
		kfree(fresh);
	return channel;
}

/* Posts @event to all the peer's channels. The caller holds a reference, or rn->peers_lock. */
void rds_peer_post(struct rds_peer *peer, enum rds_channel_event event)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		rds_channel_post(channel, event);
}

/* Asks every channel to close its link for good. Follow with rds_peer_await_stop(). */
void rds_peer_begin_stop(struct rds_peer *peer)
{
	spin_lock_bh(&peer->lock);
	peer->stopping = true;
	spin_unlock_bh(&peer->lock);
	rds_peer_post(peer, RDS_EVENT_STOP);
}

/* Waits until all channels have stopped and none of their owners is running.
 *
 * Flushing an owner's work item would not be enough, because any other event takes the item off its
 * queue and puts it back behind the flush. The work items are cancelled only in a second pass,
 * because owners post events to each other until they have all stopped.
 */
void rds_peer_await_stop(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		wait_for_completion(&channel->stopped);
	rds_for_any_channel(channel, peer)
		cancel_delayed_work_sync(&channel->owner);
}

/* Records the greeting that channel 0 has received. Only that channel's receiver calls this.
 *
 * Returns true if the other host has restarted. Its routes are then forgotten, and the links of the
 * other channels are reset, because they were with its previous incarnation.
 */
bool rds_peer_take_greeting(struct rds_peer *peer, const struct rds_greeting *theirs)
{
	struct rds_channel *channel;
	bool restarted;

	spin_lock_bh(&peer->lock);
	restarted = peer->remote_incarnation && peer->remote_incarnation != theirs->incarnation;
	/* Only stock has a generation, so the other host has replaced stock with our modules. */
	if (peer->state.generation)
		restarted = true;
	WRITE_ONCE(peer->restarts, peer->restarts + restarted);
	WRITE_ONCE(peer->extended, true);
	/* Another channel that finds the new incarnation must also find the restart. */
	smp_store_release(&peer->remote_incarnation, theirs->incarnation);
	WRITE_ONCE(peer->remote_token, theirs->token);
	WRITE_ONCE(peer->remote_channels, theirs->token ? theirs->channels : 1);
	peer->history.has_protocol = true;
	spin_unlock_bh(&peer->lock);

	peer->state.generation = 0;
	if (!restarted)
		return false;

	WRITE_ONCE(peer->seen_on_fabric, false);
	rds_peer_forget_routes(peer);
	rds_for_any_channel(channel, peer)
		if (channel->index)
			rds_channel_reset(channel, RDS_CAUSE_REPLACED);
	return true;
}

/* Records that channel 0 has a link of the base protocol, which has no other channels or routes. */
void rds_peer_use_base_protocol(struct rds_peer *peer)
{
	spin_lock_bh(&peer->lock);
	WRITE_ONCE(peer->extended, false);
	WRITE_ONCE(peer->remote_channels, 1);
	peer->history.has_protocol = true;
	spin_unlock_bh(&peer->lock);

	if (rds_trans_is_fabric(peer->id.transport))
		WRITE_ONCE(peer->seen_on_fabric, true);
	rds_peer_forget_routes(peer);
}

/* Returns how many channels this host is willing to use for @peer. A further channel helps only if
 * it has a CPU or an adapter port to itself.
 */
unsigned int rds_peer_channels_wanted(struct rds_peer *peer)
{
	unsigned int useful = max(num_online_cpus(), READ_ONCE(peer->laddr->addresses.count));

	return min_t(unsigned int, useful, READ_ONCE(rds_settings.max_channels));
}

/* Tests whether @port is congested on the other host. Each channel has its own copy of the map, and
 * an update reaches them at different times, so the port is congested if any copy says so.
 */
bool rds_peer_is_congested(struct rds_peer *peer, u16 port)
{
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer)
		if (rds_channel_has_port(channel, RDS_MAP_CONGESTED, port))
			return true;
	return false;
}
