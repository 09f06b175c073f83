/* SPDX-License-Identifier: GPL-2.0 */
/* A peer is this host's relation with one remote address: who is there, by which routes it can
 * be reached, and the channels that carry messages to and from it.
 */
#ifndef RDS_PEER_PEER_H
#define RDS_PEER_PEER_H

#include "channel/channel.h"
#include "peer/home.h"
#include "peer/route.h"
#include "peer/watch.h"

#define RDS_MAX_PEERS	16384	/* in a namespace; see peer/share.c for one user's part */
/* The user of the peers that other hosts ask for. */
#define RDS_REMOTE_USER	INVALID_UID

enum rds_turn {
	RDS_TURN_NONE,
	RDS_TURN_AWAITED,
	RDS_TURN_GRANTED,
	RDS_TURN_USED,		/* for an attempt */
};

/* The namespace's table holds a reference, as does each link, each socket's flow and each caller
 * that has looked the peer up. It leaves the table when the owner of channel 0 finds no other
 * reference, or when it is stopped.
 *
 * @lock is off the path of messages. It nests inside a channel's, and a home's inside it.
 */
struct rds_peer {
	/* Never change. */
	struct rds_peer_id id;
	struct rds_net *rn;
	struct rds_home *home;
	u64 incarnation;
	u64 token;			/* that the other end must show in a join */

	refcount_t refs;
	struct rhash_head index_node;	/* this group is under rn->peers_lock */
	struct list_head net_node;
	struct list_head home_node;
	struct list_head idle_node;
	u64 serial;			/* rises along the namespace's list */
	/* That of @id. It is NULL while an RDMA peer has met no RDMA on this host. */
	const struct rds_transport *transport;
	struct rcu_head rcu;
	struct rds_watch watch;

	/* See peer/share.c. */
	struct rds_share *share;	/* these two are NULL once it has left the table */
	struct rds_turns *turns;
	enum rds_turn turn;
	struct list_head turn_node;

	/* See peer/moved.c. */
	struct mutex moved_lock;
	int remote_as_of;		/* a generation of the routes, in which it was not local */

	/* The receiver of any link may set these. */
	bool ever_connected;
	bool greeting_sent;		/* the other end may have heard our incarnation */
	bool met_on_rdma;		/* in the other end's present life */
	int ifindex;			/* of the latest link between its own addresses, or 0 */
	u64 refused_at;			/* a transfer, in jiffies; 0 if none was */

	/* Only the receiver of channel 0 writes these. */
	u32 restarts;			/* of the other end */
	struct rds_stock_peer stock;

	spinlock_t lock;		/* covers this group; some of it is also read without */
	bool stopping;			/* it gets no more channels */
	bool extended;			/* the latest link of channel 0 was */
	u64 remote_incarnation;		/* these two are from the last greeting there, or 0 */
	u64 remote_token;
	unsigned int remote_channels;	/* how many the other end would use */
	unsigned int nr_up;		/* of its channels for messages */
	struct rds_routes *routes;	/* NULL if only the primary one is known */
	int remote_changes;		/* counts the changes to the other end's addresses */
	struct rds_peer_journal journal;
	struct rds_channel *channels[RDS_NR_CHANNELS];	/* each is NULL until first needed */
	unsigned int nr_channels;	/* the highest index for messages that is set, plus one */

	struct rds_channel first;
};

static inline bool rds_peer_is_in_zone(const struct rds_peer *peer)
{
	return test_bit(peer->id.tos, peer->rn->zone_lanes);
}

/* Returns NULL if it has not been needed yet. */
static inline struct rds_channel *rds_peer_channel(const struct rds_peer *peer, unsigned int index)
{
	/* Pairs with the release in rds_peer_obtain_channel(). */
	return smp_load_acquire(&peer->channels[index]);
}

/* Returns the first channel from *@index on, or NULL. Only with @any may it test routes. */
static inline struct rds_channel *rds_peer_next_channel(const struct rds_peer *peer,
							unsigned int *index, bool any)
{
	unsigned int end = any ? RDS_NR_CHANNELS : READ_ONCE(peer->nr_channels);
	struct rds_channel *channel = NULL;

	while (!channel && *index < end)
		channel = rds_peer_channel(peer, (*index)++);
	return channel;
}

#define rds_for_each_channel(channel, peer) \
	for (unsigned int i__ = 0; (channel = rds_peer_next_channel(peer, &i__, false));)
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
bool rds_peer_meet(struct rds_peer *peer, const struct rds_greeting *theirs);
void rds_peer_meet_base(struct rds_peer *peer);
unsigned int rds_peer_channels_wanted(struct rds_peer *peer);
bool rds_peer_is_congested(struct rds_peer *peer, u16 port);

/* fallback.c */
const struct rds_transport *rds_peer_get_transport(struct rds_peer *peer, unsigned int type);
void rds_peer_put_transport(struct rds_peer *peer, const struct rds_transport *transport);
bool rds_peer_may_fall_back(const struct rds_peer *peer);
void rds_peer_consult_tcp(struct rds_peer *peer);
void rds_peer_ask_tcp(struct rds_peer *peer);
void rds_peers_withdraw_fallback(struct rds_net *rn, const struct rds_transport *transport);

/* share.c */
bool rds_share_may_evict(const struct rds_peer *peer, kuid_t user);
bool rds_share_has_room(struct rds_net *rn, kuid_t user);
bool rds_share_join(struct rds_peer *peer, kuid_t user);
void rds_share_leave(struct rds_peer *peer);
void rds_share_note_user(struct rds_peer *peer, kuid_t user);
bool rds_share_can_spare(struct rds_peer *peer, kuid_t *user);
bool rds_peer_take_turn(struct rds_peer *peer);
void rds_peer_end_turn(struct rds_peer *peer);
bool rds_peer_turn_is_wanted(struct rds_peer *peer);

/* tombstone.c */
int rds_tombstones_net_init(struct rds_net *rn);
void rds_tombstones_net_exit(struct rds_net *rn);
bool rds_tombstone_save(const struct rds_peer *peer);
bool rds_tombstone_restore(struct rds_peer *peer);
void rds_tombstone_remove(const struct rds_peer *peer);
void rds_tombstones_clear(struct rds_net *rn, u8 type);

/* moved.c */
bool rds_peer_has_moved_here(struct rds_peer *peer);
bool rds_peer_make_way(struct rds_peer *peer, u16 port);
bool rds_channel_follow_move(struct rds_channel *channel);

#endif
