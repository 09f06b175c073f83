/* SPDX-License-Identifier: GPL-2.0 */
/* A channel is one ordered stream of messages each way between this host and a peer. It lasts
 * from one link to the next, and has at most one at a time.
 *
 * Delivery exactly once rests on that. A channel closes its link before it tells the other end,
 * in the greeting on the next, what it has received.
 */
#ifndef RDS_CHANNEL_CHANNEL_H
#define RDS_CHANNEL_CHANNEL_H

#include <linux/completion.h>
#include <linux/workqueue.h>

#include "channel/flow.h"
#include "channel/link.h"
#include "peer/journal.h"
#include "trace.h"

enum rds_channel_state {
	RDS_CHANNEL_IDLE,	/* no link, and no need of one */
	RDS_CHANNEL_RESTING,	/* between two attempts */
	RDS_CHANNEL_DIALING,
	RDS_CHANNEL_ACCEPTING,
	RDS_CHANNEL_UP,
	RDS_CHANNEL_YIELDING,	/* the link is finishing, and the next one waits */
	RDS_CHANNEL_CLOSING,	/* one end has said goodbye on the link */
	RDS_CHANNEL_STOPPED,
	RDS_CHANNEL_NR_STATES
};

/* When several are pending, the owner takes them in this order. */
enum rds_channel_event {
	RDS_EVENT_STOP,		/* the transport or the namespace is going */
	RDS_EVENT_FAILED,	/* of the link */
	RDS_EVENT_RESET,	/* drop the link */
	RDS_EVENT_OFFERED,	/* the other end has dialled */
	RDS_EVENT_PROGRESS,	/* of the link */
	RDS_EVENT_ESTABLISHED,	/* of the link */
	RDS_EVENT_GOODBYE,	/* the other end has said it, on the link */
	RDS_EVENT_ROUTES,	/* the peer's routes may have changed */
	RDS_EVENT_CALLED,	/* the other end, or another channel, asks us to dial */
	RDS_EVENT_WANTED,	/* there is something to send, and nobody has kicked a link */
	RDS_EVENT_TURN,		/* its turn to dial has come */
	RDS_EVENT_CROWDED,	/* several flows have kept it busy */
	RDS_EVENT_DRAINED,	/* a flow is ready to move to another channel */
	RDS_EVENT_EVICT,	/* the namespace has too many peers */
	RDS_EVENT_DEADLINE,
	RDS_NR_EVENTS
};

/* What a link of the base protocol cannot do. */
#define RDS_DECLINES_EXTENSIONS	BIT(0)	/* atomics and port probes */
#define RDS_DECLINES_TRANSFERS	BIT(1)

/* Our copy of one of the other end's maps. */
struct rds_port_map {
	__le64 *words;			/* NULL until a port is first set */
	DECLARE_BITMAP(used, RDS_MAP_WORDS);	/* the words that are not zero */
	bool any;
};

/* How the sends of the present period have found the channel; see channel/spread.c. */
struct rds_demand {
	unsigned long since;
	unsigned int sends;
	unsigned int crowded;
};

/* It lasts as long as its peer.
 *
 * Lock order: a transport's send lock or the peer's @moved_lock; then @lock, that of the lower
 * index first; then the peer's lock. No socket's lock is ever held together with it.
 */
struct rds_channel {
	struct rds_peer *peer;
	unsigned int index;
	struct rcu_head rcu;

	/* Only the owner writes these; anyone may add to @events. */
	struct delayed_work owner;
	unsigned long events;
	int reset_cause;		/* goes with RDS_EVENT_RESET */
	enum rds_channel_state state;
	unsigned long deadline;		/* in jiffies; 0 if there is none */
	unsigned long link_lost;	/* when the last one that was established ended */
	unsigned long moved_at;		/* when the peer's address was found to be local, or 0 */
	unsigned long attempted;	/* when the last attempt began */
	unsigned int attempts;		/* since a link last got anything done */
	unsigned int timeouts;		/* of attempts, since a link came up */
	unsigned int attempts_owed;	/* to make even with nothing to send */
	bool several_streams;		/* until a link comes up to stay */
	bool join_failed;		/* since channel 0 has had a base link */
	int remote_changes;		/* the peer's count, when the last attempt began */
	struct rds_link __rcu *link;
	struct completion stopped;

	struct rds_channel_journal journal;

	spinlock_t lock;		/* covers the next three groups */
	bool stopping;			/* it takes no more offers */
	struct list_head offers;	/* links that wait for the owner */
	unsigned int nr_offers;
	bool progressed;		/* this link has got something done */
	bool awaits_own_transport;	/* a flow may not use this link */
	u8 declines;			/* RDS_DECLINES_* of the open link */

	/* What is going out. */
	struct list_head flows;		/* those with messages */
	unsigned int nr_flows;
	struct list_head ready;		/* those that may send, in the order of their turns */
	struct rds_flow own;
	struct list_head unacked;	/* sent on this link, in order of number */
	struct list_head in_doubt;	/* sent on an earlier link; numbered above @unacked */
	size_t backlog;			/* about the bytes of @in_doubt and the ready flows */
	size_t in_flight;		/* the weight of @unacked */
	size_t load;			/* about the bytes of all that is not held */
	unsigned int nr_messages;	/* in any state, from sockets */
	unsigned int nr_pongs;
	unsigned int nr_unowned;	/* twins (channel/kept.c), and heartbeats */
	unsigned int nr_unnumbered;	/* of all three */
	unsigned int nr_unacked;
	bool streaming;			/* see rds_channel_note_demand() */
	u64 next_seq;
	u32 remote_epoch;		/* of the last link, or 0 if that was a base one */
	u32 restarts;			/* of the peer's, those that it has acted on */
	struct rds_demand demand;

	/* Our replies, oldest first, until the other end has acknowledged them. */
	struct list_head replies_sent;
	struct list_head replies_unsent;
	u32 replies_weight;
	u32 replies_parked;		/* of that, what is counted in the namespace */

	/* Only the receiver of the current link writes these; in between, the owner. */
	u64 remote_incarnation;		/* 0 if unknown */
	u32 epoch;			/* how often that has changed */
	u64 delivered;			/* the last number in this epoch */
	u64 expected;			/* a resent number below it is a duplicate */
	u64 settled;			/* or below this, a new start; a sender's too */
	struct rds_port_map maps[RDS_NR_MAPS];	/* the full ports are also under @lock */
};

/* Such a channel carries no messages. See channel/failover.c. */
static inline bool rds_channel_tests_routes(const struct rds_channel *channel)
{
	return channel->index >= RDS_MAX_CHANNELS;
}

static inline bool rds_channel_is_extra(const struct rds_channel *channel)
{
	return channel->index && !rds_channel_tests_routes(channel);
}

static inline bool rds_channel_is_up(const struct rds_channel *channel)
{
	return READ_ONCE(channel->state) == RDS_CHANNEL_UP;
}

/* Only a link can bring the news that such a port has cleared. */
static inline bool rds_channel_knows_congestion(const struct rds_channel *channel)
{
	return READ_ONCE(channel->maps[RDS_MAP_CONGESTED].any) ||
	       READ_ONCE(channel->maps[RDS_MAP_FULL].any);
}

/* owner.c */
int rds_channel_owners_init(void);
void rds_channel_owners_exit(void);
void rds_channel_init(struct rds_channel *channel, struct rds_peer *peer, unsigned int index);
void rds_channel_destroy(struct rds_channel *channel);
void rds_channel_post(struct rds_channel *channel, enum rds_channel_event event);
void rds_link_post(struct rds_link *link, enum rds_channel_event event);

/* attempt.c */
struct rds_link *rds_channel_create_link(struct rds_channel *channel);
unsigned long rds_link_connect_time(struct rds_link *link, enum rds_channel_state state);
void rds_channel_count_attempt(struct rds_channel *channel);
unsigned long rds_link_extra_time(const struct rds_link *link);
unsigned long rds_channel_rest_time(struct rds_channel *channel);

/* failover.c */
int rds_channel_choose_route(struct rds_channel *channel, struct rds_route_id *route);
int rds_link_review_route(struct rds_link *link);
void rds_link_came_up(struct rds_link *link);
void rds_link_judge_route(struct rds_link *link, int cause);
bool rds_channel_has_route_to_test(struct rds_channel *channel);
bool rds_link_is_our_test(const struct rds_link *link);
unsigned long rds_link_test_time_left(struct rds_link *link);
void rds_link_pass_test(struct rds_link *link);

/* spread.c */
struct rds_channel *rds_channel_choose(struct rds_peer *peer, const struct rds_message *msg);
void rds_channel_note_demand(struct rds_channel *channel, const struct rds_flow *flow);
void rds_channel_spread(struct rds_channel *channel);
void rds_channel_move_drained(struct rds_channel *channel);
void rds_channel_evacuate(struct rds_channel *channel, bool for_good);

/* link.c */
void rds_link_attach(struct rds_link *link, struct rds_channel *channel,
		     const struct rds_transport *transport, const struct rds_route_id *route);
void rds_link_put(struct rds_link *link);
bool rds_channel_add_offer(struct rds_channel *channel, struct rds_link *link,
			   const struct rds_transport *transport, const struct rds_route_id *route);
struct rds_link *rds_channel_take_offer(struct rds_channel *channel);
void rds_link_blame(struct rds_link *link, int cause);
void rds_channel_reset(struct rds_channel *channel, int cause);
void rds_channel_kick(struct rds_channel *channel);
void rds_channel_transmit(struct rds_channel *channel, bool push);
bool rds_channel_announce(struct rds_channel *channel, enum rds_update update);

/* goodbye.c */
bool rds_link_close_if_idle(struct rds_link *link);
void rds_link_close_if_drained(struct rds_link *link);
void rds_link_take_goodbye(struct rds_link *link);

/* flow.c */
typedef bool (*rds_message_visitor)(struct rds_channel *channel, struct rds_message *msg,
				    void *arg);

struct rds_channel *rds_flow_lock(struct rds_flow *flow) __acquires(&flow->channel->lock);
void rds_message_set_state(struct rds_message *msg, enum rds_message_state state);
void rds_message_requeue(struct rds_message *msg);
void rds_flow_stall(struct rds_flow *flow, bool stalled);
void rds_flow_release_held(struct rds_flow *flow);
void rds_flow_move(struct rds_flow *flow, struct rds_channel *to);
void rds_channel_resume_flows(struct rds_channel *channel, u64 cleared_ports);
bool rds_channel_visit_unsent(struct rds_channel *channel, rds_message_visitor visit, void *arg);

/* queue.c */
bool rds_channel_declines(const struct rds_channel *channel, const struct rds_message *msg);
bool rds_channel_retire_if_declined(struct rds_channel *channel, struct rds_message *msg,
				    void *retired);
struct rds_channel *rds_flow_queue_list(struct rds_flow *flow, struct list_head *messages);
struct rds_channel *rds_flow_queue(struct rds_flow *flow, struct rds_message *msg);
void rds_message_retire(struct rds_message *msg, int status, struct list_head *retired);
void rds_message_complete(struct rds_message *msg, struct list_head *retired);
void rds_message_drop(struct rds_message *msg, enum rds_drop reason, struct list_head *retired);
void rds_channel_unlock_and_settle(struct rds_channel *channel, struct list_head *retired)
	__releases(&channel->lock);
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired);
bool rds_message_cancel(struct rds_message *msg, struct rds_channel *channel,
			struct list_head *withdrawn);

/* pace.c */
u32 rds_link_stream_window(const struct rds_link *link);
bool rds_flow_needs_ack(struct rds_flow *flow, const struct rds_header *header);
bool rds_link_paces(struct rds_link *link, const struct rds_message *msg);
void rds_link_pace_sent(struct rds_link *link, const struct rds_flow *flow,
			const struct rds_header *header);
void rds_link_pace_acked(struct rds_link *link);

/* replay.c */
void rds_link_rewind(struct rds_link *link);
void rds_link_open(struct rds_link *link, const struct rds_greeting *theirs);
void rds_channel_drop_in_doubt(struct rds_channel *channel, struct list_head *retired);
bool rds_channel_drop_if_stale(struct rds_channel *channel, struct rds_message *msg,
			       void *retired);

/* operation.c */
bool rds_message_follows_its_read(const struct rds_message *msg);
bool rds_message_awaits_reply(const struct rds_message *msg);
bool rds_message_is_open(const struct rds_message *msg);
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_parcel *parcel);
void rds_message_stop_operations(struct rds_message *msg);
void rds_message_finish_operation(struct rds_message *msg, struct rds_transfer *transfer,
				  int status);

/* outcome.c */
void rds_message_lose_reply(struct rds_message *msg);
int rds_link_take_reply(struct rds_link *link, struct rds_message *reply);

/* kept.c */
void rds_link_restore_kept(struct rds_link *link);

/* receive.c */
int rds_link_expect(struct rds_link *link, const struct rds_header *header,
		    int (*take)(struct rds_link *link, struct rds_message *whole));

/* serve.c */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op);
struct rds_message *rds_link_serve(struct rds_link *link, struct rds_message *msg, bool repeat);
void rds_link_clear_request(struct rds_link *link);

/* replies.c */
bool rds_channel_has_reply_room(const struct rds_channel *channel, u32 len);
void rds_channel_save_reply(struct rds_channel *channel, struct rds_message *reply);
u64 rds_channel_last_reply(struct rds_channel *channel);
void rds_link_forget_replies(struct rds_link *link, u64 replied);
void rds_channel_park_replies(struct rds_channel *channel);
void rds_channel_unpark_replies(struct rds_channel *channel);
void rds_channel_drop_replies(struct rds_channel *channel);

/* congestion.c */
bool rds_channel_has_port(const struct rds_channel *channel, enum rds_map_kind kind, u16 port);
unsigned int rds_channel_count_congested(const struct rds_channel *channel);
void rds_channel_clear_map(struct rds_channel *channel, enum rds_map_kind kind);
int rds_channel_set_map(struct rds_channel *channel, struct rds_message *map);
int rds_channel_set_map_words(struct rds_channel *channel, enum rds_map_kind kind,
			      const struct rds_wire_map_word *words, unsigned int count);

#endif
