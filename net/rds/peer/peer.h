/* SPDX-License-Identifier: GPL-2.0 */
/* A peer is what delivery to and from one remote address needs to remember from
 * one link to the next.
 */
#ifndef RDS_PEER_PEER_H
#define RDS_PEER_PEER_H

#include <linux/completion.h>
#include <linux/workqueue.h>

#include "peer/journal.h"
#include "peer/link.h"
#include "peer/watch.h"
#include "trace.h"

#define RDS_MAX_PEERS	16384	/* in a namespace; see peer/share.c for one user's part */
/* The user of the peers that other hosts ask for. */
#define RDS_REMOTE_USER	INVALID_UID

enum rds_peer_state {
	RDS_PEER_IDLE,		/* no link, and no need of one */
	RDS_PEER_RESTING,	/* between two attempts */
	RDS_PEER_DIALING,
	RDS_PEER_ACCEPTING,
	RDS_PEER_UP,
	RDS_PEER_YIELDING,	/* the link is finishing, and the next one waits */
	RDS_PEER_CLOSING,	/* one end has said goodbye on the link */
	RDS_PEER_STOPPED,
	RDS_PEER_NR_STATES
};

/* When several are pending, the owner takes them in this order. */
enum rds_peer_event {
	RDS_EVENT_STOP,		/* the transport or the namespace is going */
	RDS_EVENT_FAILED,	/* of the link */
	RDS_EVENT_RESET,	/* drop the link */
	RDS_EVENT_OFFERED,	/* the other end has dialled */
	RDS_EVENT_PROGRESS,	/* of the link */
	RDS_EVENT_ESTABLISHED,	/* of the link */
	RDS_EVENT_GOODBYE,	/* the other end has said it, on the link */
	RDS_EVENT_CALLED,	/* the other end asks us to dial */
	RDS_EVENT_WANTED,	/* something was queued while there was no link */
	RDS_EVENT_TURN,		/* its turn to dial has come */
	RDS_EVENT_EVICT,	/* the namespace has too many peers */
	RDS_EVENT_DEADLINE,
	RDS_NR_EVENTS
};

enum rds_turn {
	RDS_TURN_NONE,
	RDS_TURN_AWAITED,
	RDS_TURN_GRANTED,
	RDS_TURN_USED,		/* for an attempt */
};

/* The namespace's table holds a reference, as does each link and each caller
 * that has looked the peer up. Queued messages hold none: a peer leaves the
 * table only when its owner finds it unused, or when it is stopped.
 *
 * Lock order: @moved_lock or a transport's send lock, then @lock.
 * No socket's lock is ever held together with it.
 */
struct rds_peer {
	/* Never change. */
	struct rds_peer_id id;
	struct rds_net *rn;
	const struct rds_transport *transport;
	struct rds_home *home;
	u64 incarnation;

	refcount_t refs;
	struct rhash_head index_node;	/* the nodes are under rn->peers_lock */
	struct list_head net_node;
	struct list_head home_node;
	struct list_head idle_node;
	u64 serial;			/* rises along the namespace's list */
	struct rcu_head rcu;
	struct rds_watch watch;
	struct rds_journal journal;

	/* See peer/share.c. */
	struct rds_share *share;	/* these two are NULL once it has left the table */
	struct rds_turns *turns;
	enum rds_turn turn;
	struct list_head turn_node;

	/* See peer/moved.c. */
	struct mutex moved_lock;
	int remote_as_of;		/* a generation of the routes, in which it was not local */

	/* Only the owner writes these; anyone may add to @events. */
	struct delayed_work owner;
	unsigned long events;
	int reset_cause;		/* goes with RDS_EVENT_RESET */
	enum rds_peer_state state;
	unsigned long deadline;		/* in jiffies; 0 if there is none */
	unsigned long link_lost;	/* when the last one that was established ended */
	unsigned long moved_at;		/* when its address was found to be local, or 0 */
	unsigned long attempted;	/* when the last attempt began */
	unsigned int attempts;		/* since a link last got anything done */
	unsigned int timeouts;		/* of attempts, since a link came up */
	unsigned int attempts_owed;	/* to make even with nothing to send */
	bool several_streams;		/* until a link comes up to stay */
	struct rds_link __rcu *link;
	struct completion stopped;

	spinlock_t lock;		/* covers this group */
	struct list_head offers;	/* links that wait for the owner */
	unsigned int nr_offers;
	struct list_head unsent;	/* in order of number */
	struct list_head unacked;	/* sent on this link; numbered below @unsent */
	size_t backlog;			/* about the bytes that @unsent will take */
	unsigned int nr_messages;	/* on both queues, from sockets */
	unsigned int nr_pongs;
	unsigned int nr_unowned;	/* twins (peer/kept.c), and heartbeats */
	u64 next_seq;
	u32 declines;			/* RDS_RUNS_*: what the open link cannot carry */
	u64 refused_at;			/* in jiffies; 0 unless recent */
	u64 last_suspect;		/* a number; see peer/inquiry.c for both */
	bool progressed;		/* this link has got something done */

	/* Only the receiver of the current link writes these; in between, the owner. */
	bool ever_connected;
	bool greeting_sent;		/* the other end may have heard our incarnation */
	u64 expected;			/* a resent number below it is a duplicate */
	u64 settled;			/* or below this, a new start; a sender's too */
	u64 remote_incarnation;		/* 0 if unknown */
	struct rds_stock_peer stock;
	u64 delivered;			/* the last number from @remote_incarnation */
	u64 missed;			/* see peer/receipt.c */
	__le64 *remote_map;		/* NULL until a port is first congested */
	DECLARE_BITMAP(remote_words, RDS_MAP_WORDS);	/* its non-zero words */
	bool remote_congested;		/* there are any */
};

/* table.c */
int rds_peers_net_init(struct rds_net *rn);
void rds_peers_net_exit(struct rds_net *rn);
struct rds_peer *rds_peer_find(struct rds_net *rn, const struct rds_peer_id *id);
struct rds_peer *rds_peer_obtain(struct rds_net *rn, const struct rds_peer_id *id,
				 const struct rds_transport *transport, kuid_t user);
void rds_peer_put(struct rds_peer *peer);
void rds_peer_note_idle(struct rds_peer *peer);
bool rds_peer_forget(struct rds_peer *peer);

/* share.c */
bool rds_share_may_evict(const struct rds_peer *peer, kuid_t user);
bool rds_share_has_room(struct rds_net *rn, kuid_t user);
bool rds_share_join(struct rds_peer *peer, kuid_t user);
void rds_share_leave(struct rds_peer *peer);
void rds_share_note_user(struct rds_peer *peer, kuid_t user);
bool rds_peer_take_turn(struct rds_peer *peer);
void rds_peer_end_turn(struct rds_peer *peer);
bool rds_peer_turn_is_wanted(struct rds_peer *peer);

/* tombstone.c */
int rds_tombstones_net_init(struct rds_net *rn);
void rds_tombstones_net_exit(struct rds_net *rn);
bool rds_tombstone_save(const struct rds_peer *peer);
void rds_tombstone_restore(struct rds_peer *peer);
void rds_tombstone_remove(const struct rds_peer *peer);
void rds_tombstones_clear(struct rds_net *rn, u8 type);

/* goodbye.c */
bool rds_link_can_say_goodbye(const struct rds_link *link);
bool rds_link_close_if_idle(struct rds_link *link);
void rds_link_close_if_drained(struct rds_link *link);
void rds_link_take_goodbye(struct rds_link *link);

/* moved.c */
bool rds_peer_has_moved_here(struct rds_peer *peer);
bool rds_peer_make_way(struct rds_peer *peer, u16 port);
bool rds_peer_follow_move(struct rds_peer *peer);

/* state.c */
int rds_peer_owners_init(void);
void rds_peer_owners_exit(void);
void rds_peer_init_owner(struct rds_peer *peer);
void rds_peer_await_stop(struct rds_peer *peer);
void rds_peer_post(struct rds_peer *peer, enum rds_peer_event event);
void rds_link_post(struct rds_link *link, enum rds_peer_event event);

/* link.c */
void rds_link_attach(struct rds_link *link, struct rds_peer *peer);
void rds_link_put(struct rds_link *link);
struct rds_link *rds_peer_take_offer(struct rds_peer *peer);
void rds_link_blame(struct rds_link *link, int cause);
void rds_peer_reset(struct rds_peer *peer, int cause);
void rds_peer_kick(struct rds_peer *peer);
void rds_peer_transmit(struct rds_peer *peer, bool push);

/* queue.c */
unsigned int *rds_peer_tally(struct rds_peer *peer, const struct rds_message *msg);
bool rds_peer_declines(const struct rds_peer *peer, const struct rds_message *msg);
void rds_peer_queue(struct rds_peer *peer, struct rds_message *msg);
void rds_peer_retire(struct rds_peer *peer, struct rds_message *msg, int status,
		     struct list_head *retired);
void rds_peer_drop(struct rds_peer *peer, struct rds_message *msg, enum rds_drop reason,
		   struct list_head *retired);
void rds_peer_unlock_and_settle(struct rds_peer *peer, struct list_head *retired)
	__releases(&peer->lock);
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired);
bool rds_peer_cancel(struct rds_peer *peer, struct rds_message *msg,
		     struct list_head *withdrawn);
void rds_peer_drop_stale(struct rds_peer *peer, struct list_head *retired);
void rds_peer_open(struct rds_peer *peer, struct rds_link *link,
		   const struct rds_greeting *theirs, bool restarted);
void rds_peer_rewind(struct rds_peer *peer, struct rds_link *link);
void rds_peer_purge(struct rds_peer *peer);

/* outcome.c */
u32 rds_message_needs(const struct rds_message *msg);
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_parcel *parcel);
int rds_link_take_reply(struct rds_link *link, struct rds_message *reply);
void rds_link_cut_operations(struct rds_link *link, struct rds_message *msg,
			     struct list_head *retired);

/* inquiry.c */
void rds_peer_grow_wary(struct rds_peer *peer);
void rds_peer_stay_wary(struct rds_peer *peer);
bool rds_link_detains(const struct rds_link *link, const struct rds_message *msg);
int rds_link_take_verdicts(struct rds_link *link, const struct rds_message *reply);

/* receipt.c */
void rds_link_ask_receipt(struct rds_link *link, struct rds_message *msg,
			  struct rds_header *header);
int rds_link_take_receipt(struct rds_link *link, const struct rds_header *reply);
void rds_message_infer_receipt(struct rds_message *msg, u64 missed);

/* kept.c */
void rds_link_restore_kept(struct rds_link *link);

/* receive.c */
int rds_link_expect(struct rds_link *link, const struct rds_header *header,
		    int (*take)(struct rds_link *link, struct rds_message *whole));

/* serve.c */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op);
int rds_link_serve(struct rds_link *link, const struct rds_message *msg, bool repeat);
int rds_link_answer_inquiry(struct rds_link *link, const struct rds_record *inquiry);
struct rds_message *rds_link_make_receipt(struct rds_link *link, u64 seq);
void rds_link_queue_reply(struct rds_link *link, struct rds_message *reply);
void rds_link_stop_serving(struct rds_link *link);

#endif
