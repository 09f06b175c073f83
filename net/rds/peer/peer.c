// SPDX-License-Identifier: GPL-2.0
/* One peer: its channels, and what holds for all of them. */
#include <linux/random.h>
#include <linux/slab.h>

#include "peer/peer.h"
#include "settings.h"

/* With two references, one of them for the table. */
struct rds_peer *rds_peer_alloc(struct rds_net *rn, const struct rds_peer_id *id)
{
	struct rds_peer *peer = kzalloc_obj(*peer);

	if (!peer)
		return NULL;
	peer->home = rds_home_get(rn, &id->local);
	if (!peer->home) {
		kfree(peer);
		return NULL;
	}
	peer->id = *id;
	peer->rn = rn;
	peer->incarnation = get_random_u64() ?: 1;
	peer->token = get_random_u64() ?: 1;
	peer->journal.state_at = get_jiffies_64();
	peer->remote_as_of = rt_genid_ipv4(rn->net) - 1;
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

/* Lets go of all that it has in its namespace. Nobody uses the peer any more. */
void rds_peer_release(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		rds_channel_destroy(channel);
	kfree(peer->routes);
	rds_home_put(peer->home);
}

/* After that, and when no owner of its channels runs any more, unless that is the caller. */
void rds_peer_free(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		if (channel->index)
			kfree_rcu(channel, rcu);
	kfree_rcu(peer, rcu);
}

/* Returns NULL if there is no memory, or if the peer is being stopped. */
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
		/* Whoever finds it must see it initialised. */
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

/* To all its channels. The caller holds a reference, or rn->peers_lock. */
void rds_peer_post(struct rds_peer *peer, enum rds_channel_event event)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		rds_channel_post(channel, event);
}

void rds_peer_begin_stop(struct rds_peer *peer)
{
	spin_lock_bh(&peer->lock);
	peer->stopping = true;
	spin_unlock_bh(&peer->lock);
	rds_peer_post(peer, RDS_EVENT_STOP);
}

/* Flushing an owner would not do: any other event takes it off its queue and puts it back, behind
 * the flush. And owners post events to each other until they have all stopped.
 */
void rds_peer_await_stop(struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_any_channel(channel, peer)
		wait_for_completion(&channel->stopped);
	rds_for_any_channel(channel, peer)
		cancel_delayed_work_sync(&channel->owner);
}

/* Channel 0 has been greeted. Returns whether the other host has restarted. */
bool rds_peer_meet(struct rds_peer *peer, const struct rds_greeting *theirs)
{
	struct rds_channel *channel;
	bool restarted;

	spin_lock_bh(&peer->lock);
	restarted = peer->remote_incarnation && peer->remote_incarnation != theirs->incarnation;
	/* Only stock has a generation, so the other host has changed its modules. */
	if (peer->stock.generation)
		restarted = true;
	WRITE_ONCE(peer->restarts, peer->restarts + restarted);
	WRITE_ONCE(peer->extended, true);
	/* Another channel that finds the new incarnation must also find the restart. */
	smp_store_release(&peer->remote_incarnation, theirs->incarnation);
	WRITE_ONCE(peer->remote_token, theirs->token);
	WRITE_ONCE(peer->remote_channels, theirs->token ? theirs->channels : 1);
	peer->journal.has_protocol = true;
	spin_unlock_bh(&peer->lock);

	peer->stock.generation = 0;
	peer->stock.lacks_generation = false;
	peer->stock.lanes_settled = true;
	if (!restarted)
		return false;

	WRITE_ONCE(peer->met_on_rdma, false);
	rds_peer_forget_routes(peer);
	rds_for_any_channel(channel, peer)
		if (channel->index)
			rds_channel_reset(channel, RDS_CAUSE_REPLACED);
	return true;
}

/* Channel 0 has a link of the base protocol, which knows no other channel or route. */
void rds_peer_meet_base(struct rds_peer *peer)
{
	spin_lock_bh(&peer->lock);
	WRITE_ONCE(peer->extended, false);
	WRITE_ONCE(peer->remote_channels, 1);
	peer->journal.has_protocol = true;
	spin_unlock_bh(&peer->lock);

	if (peer->id.transport == RDS_TRANS_IB)
		WRITE_ONCE(peer->met_on_rdma, true);
	rds_peer_forget_routes(peer);
}

/* A channel gains something only if it has a CPU or a port to itself. */
unsigned int rds_peer_channels_wanted(struct rds_peer *peer)
{
	unsigned int useful = max(num_online_cpus(), READ_ONCE(peer->home->addresses.count));

	return min_t(unsigned int, useful, READ_ONCE(rds_settings.max_channels));
}

/* The channels hear of a change one after another, and any of them is to be believed. */
bool rds_peer_is_congested(struct rds_peer *peer, u16 port)
{
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer)
		if (rds_channel_has_port(channel, RDS_MAP_CONGESTED, port))
			return true;
	return false;
}
