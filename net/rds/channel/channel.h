/* SPDX-License-Identifier: GPL-2.0 */
/* A channel is one reliable, ordered stream of messages in each direction between this host and a
 * peer. It outlives its links, and has at most one at a time.
 *
 * Exactly-once delivery depends on that limit. A channel closes its old link before the greeting on
 * the new one says what has been received, so nothing can arrive after the greeting has declared it
 * missing.
 *
 * The files of this directory, by job:
 *
 *   connecting  owner.c (start here), state.c, event.c, attempt.c, link.c, greeting.c, goodbye.c
 *   sending     queue.c, flow.c, transmit.c, pace.c, congestion.c
 *   receiving   receive.c, records.c
 *   operations  operation.c and outcome.c for ours; serve.c and replies.c for the other end's
 *   recovery    replay.c, retain.c, failover.c
 *   scaling     spread.c
 *
 * Comments name three contexts. The "owner" is the channel's work item. The "receiver" and a
 * "sender" are the transport's contexts for one link, which transport/link.h describes.
 *
 * The "weight" of a message or a reply is RDS_WEIGHT() of its length, the unit of flow control.
 */
#ifndef RDS_CHANNEL_CHANNEL_H
#define RDS_CHANNEL_CHANNEL_H

#include <linux/completion.h>
#include <linux/workqueue.h>

#include "channel/flow.h"
#include "netns.h"
#include "peer/history.h"
#include "peer/upcall.h"
#include "registry.h"
#include "trace.h"

/* channel/owner.c has a diagram. rds_channel_rest_after() relies on the order of the first three.
 */
enum rds_channel_state {
	RDS_CHANNEL_IDLE,	/* there is no link, and none is needed */
	RDS_CHANNEL_RESTING,	/* a link is needed, but the next attempt has to wait */
	RDS_CHANNEL_DIALING,	/* we are connecting to the other end */
	RDS_CHANNEL_ACCEPTING,	/* we are answering the other end's connection */
	RDS_CHANNEL_UP,		/* the link carries messages */
	RDS_CHANNEL_DRAINING,	/* the link finishes its work before it is replaced */
	RDS_CHANNEL_CLOSING,	/* one end has sent a goodbye on the link */
	RDS_CHANNEL_STOPPED,	/* the peer is being destroyed; this state is final */
	RDS_CHANNEL_NR_STATES
};

/* When several events are pending, the owner handles them in this order. */
enum rds_channel_event {
	RDS_EVENT_STOP,		/* the transport or the namespace is being removed */
	RDS_EVENT_FAILED,	/* the link has failed */
	RDS_EVENT_RESET,	/* rds_channel_reset() asks for the link to be dropped */
	RDS_EVENT_OFFERED,	/* the other end has dialled, and its link waits to be accepted */
	RDS_EVENT_PROGRESS,	/* the link is ready for the next step of dialling */
	RDS_EVENT_ESTABLISHED,	/* the link is ready to carry messages */
	RDS_EVENT_GOODBYE,	/* a goodbye has arrived on the link */
	RDS_EVENT_ROUTES,	/* the peer's routes may have changed */
	RDS_EVENT_DIAL_REQUEST,	/* the other end, or another channel, asks us to dial */
	RDS_EVENT_WANTED,	/* there is something to send, and no link has been kicked */
	RDS_EVENT_DIAL_SLOT,	/* the peer has been granted a dial slot */
	RDS_EVENT_CROWDED,	/* several flows have kept the channel busy */
	RDS_EVENT_DRAINED,	/* a flow is ready to move to another channel */
	RDS_EVENT_EVICT,	/* the namespace has too many peers */
	RDS_EVENT_DEADLINE,	/* the channel's deadline has passed; this is never posted */
	RDS_NR_EVENTS
};

/* The kinds of message that a link of the base protocol may be unable to send. */
#define RDS_DECLINES_EXTENSIONS	BIT(0)	/* atomics and port probes */
#define RDS_DECLINES_TRANSFERS	BIT(1)

/**
 * struct rds_port_map - our copy of the other end's map of congested ports or of full ports
 * @words: one bit for each port. It is allocated when a port is first set, and freed with the
 *     channel. Senders read it without a lock.
 * @used: the entries of @words that are not zero, so that an update need not scan them all
 * @any: at least one port is set
 */
struct rds_port_map {
	__le64 *words;
	DECLARE_BITMAP(used, RDS_MAP_WORDS);
	bool any;
};

/**
 * struct rds_demand - how busy a channel has been in the current period; see channel/spread.c
 * @since: when the period began, in jiffies
 * @sends: the sends in this period
 * @crowded: those of @sends that found the channel crowded
 */
struct rds_demand {
	unsigned long since;
	unsigned int sends;
	unsigned int crowded;
};

/**
 * struct rds_channel - one reliable, ordered stream of messages to and from a peer
 * @peer: the peer that the channel belongs to
 * @index: its index in the peer. Those from RDS_MAX_CHANNELS up only test routes.
 * @rcu: for freeing a channel other than channel 0, which is embedded in its peer
 * @owner: the work item that runs the state machine
 * @events: the pending enum rds_channel_event, as bits
 * @reset_cause: the RDS_CAUSE_* that goes with RDS_EVENT_RESET
 * @state: the state; others may read it with READ_ONCE()
 * @deadline: when RDS_EVENT_DEADLINE is due, in jiffies, or 0 for never
 * @link_lost: when the last established link ended, in jiffies
 * @moved_at: when the peer's address was found to have become local, in jiffies, or 0
 * @attempted: when the latest attempt to connect began, in jiffies
 * @attempts: the attempts since a link last made progress, which set the backoff
 * @timeouts: the attempts that have timed out since a link last came up
 * @attempts_owed: how many more attempts to make even if there is nothing to send
 * @several_streams: a stock peer is using several TCP streams at once. This is cleared when a link
 *     comes up that is not to be drained.
 * @join_failed: the latest link ended without a greeting while the peer counted as a base peer
 * @remote_changes: the peer's member of that name, as it was when the latest attempt began
 * @link: the current link, or NULL. Others read it under RCU.
 * @stopped: completed when the channel reaches RDS_CHANNEL_STOPPED
 * @history: statistics for operators, with locking rules of their own
 * @lock: protects the three groups of members that follow it
 * @stopping: the channel is stopping, and refuses further offers
 * @offers: the links that the other end has dialled, until the owner accepts or refuses them
 * @nr_offers: the length of @offers
 * @progressed: something has been acknowledged or completed, so the owner is to reset @attempts
 * @awaits_own_transport: the link is on the fallback transport, and a flow that may not use it is
 *     waiting
 * @declines: the RDS_DECLINES_* of the open link; 0 if it is extended or if none is open
 * @flows: the flows that have messages
 * @nr_flows: those of @flows that belong to sockets
 * @ready: the flows that have a message to send, in round-robin order
 * @own: the flow for messages that no socket waits for
 * @unacked: the messages sent on the current link and not yet retired, by sequence number
 * @in_doubt: the messages that an earlier link left unacknowledged, by sequence number. All come
 *     after those in @unacked.
 * @backlog: the approximate bytes that could be sent now, from @in_doubt and the @ready flows
 * @in_flight: the weight of @unacked
 * @load: the approximate bytes of the messages that are queued in flows or are in @unacked
 * @nr_messages: the sockets' messages, in any state
 * @nr_pongs: the answers to pings, in any state
 * @nr_unowned: the other messages of @own, such as heartbeats and clones (channel/retain.c)
 * @nr_unsequenced: the messages of all three kinds that have no sequence number yet
 * @nr_unacked: the length of @unacked
 * @streaming: messages may wait to share a frame; see rds_channel_note_demand()
 * @next_seq: the sequence number for the next new message
 * @remote_epoch: the other end's epoch on the last link that opened, or 0 if that was a base link
 * @restarts: the peer's count of restarts, as it was when this channel last acted on one
 * @demand: decides when to spread the flows over more channels
 * @replies_sent: our replies that have gone out on the current link, oldest first
 * @replies_unsent: our replies that have yet to go out on it, oldest first
 * @replies_weight: the weight of both lists of replies
 * @replies_parked: the weight charged to the namespace while there is no link. It is not under
 *     @lock, but follows the rule of the last group.
 * @remote_incarnation: the incarnation of the other end, or 0 if it is unknown or a base peer
 * @epoch: how many times @remote_incarnation has changed
 * @delivered: the last sequence number received in this epoch, which our greeting reports
 * @expected: a resent message with a sequence number below this is a duplicate
 * @resend_floor: a base peer no longer has its messages below this sequence number, so a lower one
 *     shows that it has restarted. rds_link_confirmed() also writes it, as a sender.
 * @maps: the other end's congested and full ports. The full ports change only under @lock.
 *
 * A channel is created when it is first needed, and lasts as long as its peer.
 *
 * Lock order: a transport's send lock or the peer's moved_lock; then @lock, the lower @index first
 * if two are needed; then the peer's lock. A socket's lock is never held together with @lock.
 */
struct rds_channel {
	struct rds_peer *peer;
	unsigned int index;
	struct rcu_head rcu;

	/* Only the owner writes these, except that anyone may set @events and @reset_cause. */
	struct delayed_work owner;
	unsigned long events;
	int reset_cause;
	enum rds_channel_state state;
	unsigned long deadline;
	unsigned long link_lost;
	unsigned long moved_at;
	unsigned long attempted;
	unsigned int attempts;
	unsigned int timeouts;
	unsigned int attempts_owed;
	bool several_streams;
	bool join_failed;
	int remote_changes;
	struct rds_link __rcu *link;
	struct completion stopped;

	struct rds_channel_history history;

	spinlock_t lock;		/* protects the next three groups */
	bool stopping;
	struct list_head offers;
	unsigned int nr_offers;
	bool progressed;
	bool awaits_own_transport;
	u8 declines;

	/* Outgoing messages. channel/flow.c shows how they move between the lists. */
	struct list_head flows;
	unsigned int nr_flows;
	struct list_head ready;
	struct rds_flow own;
	struct list_head unacked;
	struct list_head in_doubt;
	size_t backlog;
	size_t in_flight;
	size_t load;
	unsigned int nr_messages;
	unsigned int nr_pongs;
	unsigned int nr_unowned;
	unsigned int nr_unsequenced;
	unsigned int nr_unacked;
	bool streaming;
	u64 next_seq;
	u32 remote_epoch;
	u32 restarts;
	struct rds_demand demand;

	/* Our replies, which are saved until the other end acknowledges them. */
	struct list_head replies_sent;
	struct list_head replies_unsent;
	u32 replies_weight;
	u32 replies_parked;

	/* Only the receiver of the current link writes these, or between links the owner. */
	u64 remote_incarnation;
	u32 epoch;
	u64 delivered;
	u64 expected;
	u64 resend_floor;
	struct rds_port_map maps[RDS_NR_MAPS];
};

/* A channel that tests routes carries no messages. See channel/failover.c. */
static inline bool rds_channel_tests_routes(const struct rds_channel *channel)
{
	return channel->index >= RDS_MAX_CHANNELS;
}

/* An extra channel is one that carries messages, other than channel 0. */
static inline bool rds_channel_is_extra(const struct rds_channel *channel)
{
	return channel->index && !rds_channel_tests_routes(channel);
}

static inline bool rds_channel_is_up(const struct rds_channel *channel)
{
	return READ_ONCE(channel->state) == RDS_CHANNEL_UP;
}

/* Whether a remote port is congested or full. We need a link to learn that it has cleared. */
static inline bool rds_channel_knows_congestion(const struct rds_channel *channel)
{
	return READ_ONCE(channel->maps[RDS_MAP_CONGESTED].any) ||
	       READ_ONCE(channel->maps[RDS_MAP_FULL].any);
}

/* owner.c */
void rds_channel_init(struct rds_channel *channel, struct rds_peer *peer, unsigned int index);
void rds_channel_destroy(struct rds_channel *channel);

/* event.c */
int rds_channel_owners_init(void);
void rds_channel_owners_exit(void);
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
void rds_link_note_route_failure(struct rds_link *link, int cause);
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
void rds_link_set_cause(struct rds_link *link, int cause);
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
void rds_channel_unlock_and_complete(struct rds_channel *channel, struct list_head *retired)
	__releases(&channel->lock);
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired);
bool rds_message_cancel(struct rds_message *msg, struct rds_channel *channel,
			struct list_head *withdrawn);

/* pace.c */
u32 rds_link_stream_window(const struct rds_link *link);
bool rds_flow_needs_ack(struct rds_flow *flow, const struct rds_header *header);
bool rds_link_must_pace(struct rds_link *link, const struct rds_message *msg);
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
bool rds_message_is_pending(const struct rds_message *msg);
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_outgoing *out);
void rds_message_stop_operations(struct rds_message *msg);
void rds_message_finish_operation(struct rds_message *msg, struct rds_transfer *transfer,
				  int status);

/* outcome.c */
void rds_message_lose_reply(struct rds_message *msg);
int rds_link_take_reply(struct rds_link *link, struct rds_message *reply);

/* retain.c */
void rds_link_restore_retained(struct rds_link *link);

/* receive.c */
int rds_link_expect(struct rds_link *link, const struct rds_header *header,
		    int (*take)(struct rds_link *link, struct rds_message *whole));

/* serve.c */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op);
struct rds_message *rds_link_serve(struct rds_link *link, struct rds_message *msg, bool duplicate);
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
