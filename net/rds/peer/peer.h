/* SPDX-License-Identifier: GPL-2.0 */
/* A peer is this host's state for one remote address on one lane: which incarnation of the other
 * host is there, the routes by which it can be reached, and the channels that carry messages to and
 * from it.
 */
#ifndef RDS_PEER_PEER_H
#define RDS_PEER_PEER_H

#include "channel/channel.h"
#include "peer/laddr.h"
#include "peer/route.h"
#include "peer/watch.h"

/* The most peers in a namespace. peer/quota.c limits how many of them one user can have. */
#define RDS_MAX_PEERS	16384
/* The user who is charged for the peers that other hosts create by connecting. */
#define RDS_REMOTE_USER	INVALID_UID

/* A peer that has never connected needs a dial slot for each attempt; see peer/quota.c. */
enum rds_dial_slot {
	RDS_DIAL_SLOT_NONE,		/* the peer neither has a slot nor waits for one */
	RDS_DIAL_SLOT_AWAITED,		/* the peer is in the queue for a slot */
	RDS_DIAL_SLOT_GRANTED,		/* the peer has a slot, and has not dialled with it yet */
	RDS_DIAL_SLOT_USED,		/* the peer has a slot, and has begun its attempt */
};

/**
 * struct rds_peer - this host's state for one remote host
 * @id: the peer's addresses, lane and transport type
 * @rn: the namespace
 * @laddr: the local address, to which the peer holds a reference
 * @incarnation: our incarnation, as this peer's greetings announce it. It is never 0.
 * @token: the secret that the other end must show in a join. It is never 0.
 * @refs: the reference count
 * @index_node: the peer's entry in rn->peer_index
 * @net_node: its entry in rn->peers
 * @laddr_node: its entry in the list of @laddr
 * @idle_node: its entry in rn->idle_peers while it is a candidate for eviction
 * @serial: a number that rises along rn->peers, so that a dump can resume
 * @transport: the transport of the type in @id. It is NULL for an RDMA peer that the other host
 *	created over TCP, until a socket or a link brings the RDMA transport.
 * @rcu: for freeing the peer after a grace period
 * @watch: the watches on the peer and its ports
 * @quota: the quota that the peer is charged to, or NULL once it has left the table
 * @dial_slots: the pool from which it takes dial slots, or NULL once it has left the table
 * @dial_slot: whether it has a dial slot
 * @dial_slot_node: its entry in the pool's queue while it waits for a slot
 * @moved_lock: keeps messages in order when the remote address has moved here; see peer/moved.c
 * @remote_genid: the generation of the IPv4 routing table in which the remote address was last
 *	found not to be local
 * @ever_connected: a link has been established
 * @greeting_sent: the other end may know @incarnation, so the peer has to leave a tombstone
 * @seen_on_fabric: the other host's present incarnation has had an RDMA link with this peer
 * @ifindex: the interface of the latest link between the peer's own addresses, or 0
 * @refused_at: when the other end last refused a transfer or warned that its adapter would, in
 *	jiffies, or 0 if it never has
 * @restarts: how often the other host has been found to have restarted
 * @state: what a transport can ask about the peer
 * @lock: protects the members from @stopping to @nr_channels. Some are also read without it.
 * @stopping: the peer is being stopped, and gets no more channels
 * @extended: the latest link of channel 0 spoke the extended protocol
 * @remote_incarnation: the incarnation in the last greeting on channel 0, or 0
 * @remote_token: the token in that greeting, which our joins must show, or 0
 * @remote_channels: how many channels the other end is willing to use
 * @nr_up: how many of the channels that carry messages are up
 * @routes: the routes, or NULL if only the primary one is known
 * @remote_changes: counts the changes to the other end's addresses
 * @history: what operators can see
 * @channels: the channels that carry messages, followed by the two that test routes, one for each
 *	end. Each is NULL until it is first needed, and then lasts as long as the peer.
 * @nr_channels: one more than the highest index of any channel that carries messages
 * @first: channel 0, which always exists
 *
 * The namespace's table holds a reference. So does each link, each socket's flow, and each caller
 * that has looked the peer up. The peer leaves the table when the owner of channel 0 finds that it
 * is idle and has no other reference, or when it is stopped. Lookups use RCU.
 *
 * @lock is not taken on the path of a message. It nests inside a channel's lock, and the lock of
 * @laddr nests inside it.
 */
struct rds_peer {
	/* These never change once the peer is in the table. */
	struct rds_peer_id id;
	struct rds_net *rn;
	struct rds_laddr *laddr;
	u64 incarnation;
	u64 token;

	refcount_t refs;

	/* These are written under rn->peers_lock. */
	struct rhash_head index_node;
	struct list_head net_node;
	struct list_head laddr_node;
	struct list_head idle_node;
	u64 serial;
	const struct rds_transport *transport;
	struct rds_quota *quota;

	struct rds_watch watch;		/* peer/watch.h has its locking */
	struct rcu_head rcu;

	/* rn->dial_slots_lock protects these. */
	struct rds_dial_slots *dial_slots;
	enum rds_dial_slot dial_slot;
	struct list_head dial_slot_node;

	struct mutex moved_lock;	/* is taken before any channel's lock */
	int remote_genid;

	/* Any link's receiver may set these without a lock, and its sender @greeting_sent. */
	bool ever_connected;
	bool greeting_sent;
	bool seen_on_fabric;
	int ifindex;
	u64 refused_at;

	/* Only the receiver of channel 0 writes these. */
	u32 restarts;
	struct rds_peer_state state;

	spinlock_t lock;		/* protects the rest of this group */
	bool stopping;
	bool extended;
	u64 remote_incarnation;
	u64 remote_token;
	unsigned int remote_channels;
	unsigned int nr_up;
	struct rds_routes *routes;
	int remote_changes;
	struct rds_peer_history history;
	struct rds_channel *channels[RDS_NR_CHANNELS];
	unsigned int nr_channels;

	struct rds_channel first;
};

static inline bool rds_peer_is_in_zone(const struct rds_peer *peer)
{
	return test_bit(peer->id.tos, peer->rn->zone_lanes);
}

/* Returns the channel with that @index, or NULL if it has not been needed yet. */
static inline struct rds_channel *rds_peer_channel(const struct rds_peer *peer, unsigned int index)
{
	/* Pairs with the release in rds_peer_obtain_channel(). */
	return smp_load_acquire(&peer->channels[index]);
}

/* Returns the first channel at or after *@index and advances *@index past it, or returns NULL. The
 * channels that test routes are included only if @any is true.
 */
static inline struct rds_channel *rds_peer_next_channel(const struct rds_peer *peer,
							unsigned int *index, bool any)
{
	unsigned int end = any ? RDS_NR_CHANNELS : READ_ONCE(peer->nr_channels);
	struct rds_channel *channel = NULL;

	while (!channel && *index < end)
		channel = rds_peer_channel(peer, (*index)++);
	return channel;
}

/* Iterates over the channels that carry messages. */
#define rds_for_each_channel(channel, peer) \
	for (unsigned int i__ = 0; (channel = rds_peer_next_channel(peer, &i__, false));)

/* Iterates over all channels, including those that test routes. */
#define rds_for_any_channel(channel, peer) \
	for (unsigned int i__ = 0; (channel = rds_peer_next_channel(peer, &i__, true));)

/* table.c */
int rds_peers_net_init(struct rds_net *rn);
void rds_peers_net_exit(struct rds_net *rn);
struct rds_peer *rds_peer_find(struct rds_net *rn, const struct rds_peer_id *id);
struct rds_peer *rds_peer_obtain(struct rds_net *rn, const struct rds_peer_id *id,
				 const struct rds_transport *transport, kuid_t user);
void rds_peer_adopt_transport(struct rds_peer *peer, const struct rds_transport *transport);
void rds_peer_put(struct rds_peer *peer);
void rds_peer_note_idle(struct rds_peer *peer);
bool rds_peer_forget(struct rds_peer *peer);

/* peer.c */
struct rds_peer *rds_peer_alloc(struct rds_net *rn, const struct rds_peer_id *id);
void rds_peer_release(struct rds_peer *peer);
void rds_peer_free(struct rds_peer *peer);
struct rds_channel *rds_peer_obtain_channel(struct rds_peer *peer, unsigned int index);
void rds_peer_post(struct rds_peer *peer, enum rds_channel_event event);
void rds_peer_begin_stop(struct rds_peer *peer);
void rds_peer_await_stop(struct rds_peer *peer);
bool rds_peer_take_greeting(struct rds_peer *peer, const struct rds_greeting *theirs);
void rds_peer_use_base_protocol(struct rds_peer *peer);
unsigned int rds_peer_channels_wanted(struct rds_peer *peer);
bool rds_peer_is_congested(struct rds_peer *peer, u16 port);

/* fallback.c */
const struct rds_transport *rds_peer_get_transport(struct rds_peer *peer, unsigned int type);
void rds_peer_put_transport(struct rds_peer *peer, const struct rds_transport *transport);
bool rds_peer_may_fall_back(const struct rds_peer *peer);
void rds_peer_learn_fallback_routes(struct rds_peer *peer);
void rds_peer_dial_fallback(struct rds_peer *peer);
void rds_peers_withdraw_fallback(struct rds_net *rn, const struct rds_transport *transport);

/* quota.c */
bool rds_quota_may_evict(const struct rds_peer *peer, kuid_t user);
bool rds_quota_has_room(struct rds_net *rn, kuid_t user);
bool rds_quota_join(struct rds_peer *peer, kuid_t user);
void rds_quota_leave(struct rds_peer *peer);
void rds_quota_note_user(struct rds_peer *peer, kuid_t user);
bool rds_quota_has_headroom(struct rds_peer *peer, kuid_t *user);
bool rds_peer_get_dial_slot(struct rds_peer *peer);
void rds_peer_put_dial_slot(struct rds_peer *peer);
bool rds_peer_dial_slot_is_wanted(struct rds_peer *peer);

/* tombstone.c */
int rds_tombstones_net_init(struct rds_net *rn);
void rds_tombstones_net_exit(struct rds_net *rn);
bool rds_tombstone_save(const struct rds_peer *peer);
bool rds_tombstone_restore(struct rds_peer *peer);
void rds_tombstone_remove(const struct rds_peer *peer);
void rds_tombstones_clear(struct rds_net *rn, u8 type);

/* moved.c */
bool rds_peer_has_moved_here(struct rds_peer *peer);
bool rds_peer_flush_moved(struct rds_peer *peer, u16 port);
bool rds_channel_follow_move(struct rds_channel *channel);

#endif
