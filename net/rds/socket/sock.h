/* SPDX-License-Identifier: GPL-2.0 */
/* A PF_RDS socket, and the functions that the files of socket/ share. */
#ifndef RDS_SOCKET_SOCK_H
#define RDS_SOCKET_SOCK_H

#include <linux/rds_ext.h>
#include <linux/rds_netlink.h>
#include <linux/rhashtable-types.h>
#include <net/sock.h>

#include "memory/window.h"
#include "message.h"
#include "netns.h"
#include "peer/laddr.h"
#include "peer/watch.h"
#include "registry.h"
#include "report.h"
#include "settings.h"
#include "socket/cgroup.h"
#include "socket/recycle.h"
#include "socket/sndbuf.h"

/* Cancel and close wait this long for a link to finish with a message, and then reset the link.
 * A working link needs only a round trip.
 */
#define RDS_CANCEL_TIMEOUT	HZ
/* Resetting an extended link only makes the other sockets pause, so the wait can be shorter. */
#define RDS_CANCEL_TIMEOUT_EXTENDED	(HZ / 10)

/* Reports that wait for recvmsg(), oldest first. @count may be read without the socket's lock. */
struct rds_reports {
	struct list_head list;
	unsigned int count;
};

/**
 * struct rds_outbox - what a socket has sent to other hosts, and the reports on its sends
 * @messages: the messages that have not completed; oldest first, until the socket lingers
 * @count: how many such messages there are, including any that a cancel has taken off the list
 * @tokens: the messages that have a token, by token; see socket/token.c
 * @deadlines: the messages that have a deadline, soonest first; see socket/deadline.c
 * @expiry: cancels the messages whose deadline has passed
 * @operations: the transfers and atomics that have not completed, oldest first
 * @last_operation: the serial number of the newest operation, which a fence waits for
 * @statuses: unread reports on operations, messages and revoked keys
 * @zerocopy_reports: unread reports that a zero-copy buffer may be reused
 * @zerocopy_pending: zero-copy sends whose message has completed, but which have no report yet
 * @zerocopy_completed: how many sends have ever joined @zerocopy_pending
 * @zerocopy_reported: how many sends have ever left @zerocopy_pending
 * @zerocopy_incomplete: how many zero-copy messages have not completed
 * @released: where cancel, close and fences wait for messages and operations to complete
 *
 * The outbox is under the socket's lock. It stays in use after close while the socket lingers.
 */
struct rds_outbox {
	struct list_head messages;
	unsigned int count;
	struct rb_root tokens;
	struct rb_root_cached deadlines;
	struct delayed_work expiry;
	struct list_head operations;
	u64 last_operation;
	struct rds_reports statuses;
	struct rds_reports zerocopy_reports;
	struct list_head zerocopy_pending;
	u64 zerocopy_completed;
	u64 zerocopy_reported;
	atomic_t zerocopy_incomplete;
	wait_queue_head_t released;
};

/**
 * struct rds_inbox - a socket's unread messages
 * @messages: the messages, oldest first
 * @count: how many there are
 * @payload: the bytes of their payloads
 * @memory: the bytes of kernel memory that they take
 * @congested: the port is marked congested, which stops new sends to it
 * @full: the port is marked full, so extended peers also hold back what they have queued
 * @short_of_memory: the socket's memory cgroup has no room, which congests the port
 * @latest_peer: the peer that sent the latest message; recorded only with SO_BUSY_POLL
 * @latest_channel: the index of the channel that brought that message
 *
 * The inbox is changed under the socket's lock. socket/inbox.c says when the marks are set.
 */
struct rds_inbox {
	struct list_head messages;
	unsigned int count;
	size_t payload;
	size_t memory;
	bool congested;
	bool full;
	bool short_of_memory;
	struct rds_peer_id latest_peer;
	unsigned int latest_channel;
};

/**
 * struct rds_refusals - the congested ports that have stopped a socket's sends
 * @node: in rn->refused while @awaited is not 0
 * @awaited: the ports that refused a non-blocking send, and have not cleared since
 * @cleared: with @monitor on, the awaited ports that have cleared and are yet to be reported
 * @retry_hint: with @monitor off, an awaited port has cleared, and poll() is to say so
 * @monitor: RDS_CONG_MONITOR is on
 * @blockers: a ring of the last few ports that refused or blocked a send, for rds-ctl to list
 * @nr_blockers: how many entries have ever been written to @blockers
 *
 * The masks have one bit for each port modulo 64. @node and @awaited are under rn->refused_lock.
 * The rest is written under the socket's lock, except that @retry_hint is cleared without it.
 */
struct rds_refusals {
	struct list_head node;
	u64 awaited;
	u64 cleared;
	bool retry_hint;
	bool monitor;
	struct rds_endpoint blockers[RDS_MAX_AWAITED];
	unsigned int nr_blockers;
};

/**
 * struct rds_monitor - a socket's RDS_PEER_MONITOR state
 * @on: the option is on; under lock_sock()
 * @watcher: registered while @on is set; added and removed under lock_sock()
 * @down_ms: RDS_PEER_DOWN_MS, which port watches use too; under rn->peers_lock
 * @unread: the unread peer events, oldest first
 * @index: the same events, by the peer's address
 * @count: how many events there are
 *
 * The last three members are changed under the socket's lock.
 */
struct rds_monitor {
	bool on;
	struct rds_watcher watcher;
	unsigned int down_ms;
	struct list_head unread;
	struct rb_root index;
	unsigned int count;
};

/**
 * struct rds_port_monitor - a socket's RDS_PORT_WATCH state
 * @lock: taken before rn->peers_lock
 * @ports: the watched ports
 * @count: how many there are
 * @move_check: follows watched addresses that move to or from this host
 * @unread: the ports that have an unread event, oldest first; under the socket's lock
 */
struct rds_port_monitor {
	struct mutex lock;		/* covers @ports and @count */
	struct list_head ports;
	unsigned int count;
	struct delayed_work move_check;
	struct list_head unread;
};

/**
 * struct rds_linger - the state of a closed socket that still has messages to deliver
 * @new_node: in rn->newly_lingering, until the socket is moved to rn->lingering
 * @node: in rn->lingering; under rn->linger_lock
 * @deadline: when the remaining messages are canceled, in jiffies
 * @charge: the bytes charged to the socket's user for lingering; under the socket's lock
 */
struct rds_linger {
	struct llist_node new_node;
	struct list_head node;
	unsigned long deadline;
	unsigned long charge;
};

/* A PF_RDS socket.
 *
 * Lifetime: the file holds a reference. So does each outgoing message, each zero-copy send, each
 * delivery in progress, and rn->lingering while the socket lingers. Look-ups by port run under RCU,
 * so the socket is freed a grace period after its last reference is dropped.
 *
 * Locking: lock_sock() covers binding and choosing a lane, so only the first send takes it, and no
 * delivery does. @lock, "the socket's lock", covers the queues and disables softirqs. It nests
 * inside the socket's mutexes and rn->refused_lock.
 */
struct rds_sock {
	struct sock sk;
	struct rds_net *rn;

	/* The socket holds the user who opened it, and is charged to that user and cgroup. */
	struct rds_user *user;
	struct list_head user_node;
	struct rds_cgroup_member cgroup;

	/* rn->sockets is in rising order of @serial, so that a netlink dump can resume. */
	struct list_head net_node;
	u64 serial;

	/* Setting @laddr binds the socket, and this group never changes afterwards. @instance is
	 * random, and lets a port watch tell this socket from an earlier one on the same port.
	 */
	struct rds_laddr *laddr;
	struct rds_endpoint name;
	u64 instance;
	struct rhash_head port_node;
	const struct rds_transport *transport;
	bool chose_transport;		/* SO_RDS_TRANSPORT set @transport, and not bind() */

	/* @tos and @zone are set under lock_sock() and rn->zones_lock. Their first use, such as a
	 * send or a registration, sets @lane_fixed, and they never change afterwards.
	 */
	u8 tos;
	struct rds_zone *zone;
	bool lane_fixed;

	/* These options are read and written without a lock. */
	bool recverr;
	bool gro;
	u32 segment_size;
	u32 trace;			/* a struct rds_rx_trace_so, or 0 if tracing is off */

	/* @lock covers this group, except where a member's struct names another lock. */
	spinlock_t lock;
	bool closed;
	struct rds_endpoint destination;	/* set by connect(); all zero before that */
	struct rds_outbox outbox;
	struct rds_sndbuf sndbuf;
	struct rds_inbox inbox;
	struct rds_refusals refusals;
	struct rds_monitor monitor;
	struct rds_port_monitor port_monitor;

	/* @cork_lock covers @cork, the message that sends with MSG_MORE are building. */
	struct mutex cork_lock;
	struct rds_cork *cork;

	/* A reader holds this from peeking at reports or events until it has consumed them. */
	struct mutex report_lock;
	/* A cancel takes messages off the outbox, where a concurrent one would miss them. */
	struct mutex cancel_lock;

	/* This waits on @user->unpinned for room to pin pages, and is under that queue's lock. */
	wait_queue_entry_t allowance_wait;

	struct rds_recycler sent;
	struct rds_recycler received;
	struct rds_pin_cache *pins;
	struct rds_handle_set handles;
	struct rds_window_set windows;
	struct rds_linger linger;
};

/* What a send attaches to its message. Each member may be NULL. */
struct rds_extras {
	struct rds_transfer *transfer;
	struct rds_transfer *atomic;
	struct rds_report *receipt;
	struct ubuf_info *zerocopy;
};

static inline struct rds_sock *rds_sk(struct sock *sk)
{
	return container_of(sk, struct rds_sock, sk);
}

static inline bool rds_sock_is_bound(const struct rds_sock *rs)
{
	/* Pairs with the release in rds_bind_to(). */
	return smp_load_acquire(&rs->laddr);
}

/* Whether recvmsg() has something to return. Zero-copy reports do not count, because they never
 * end a blocking call. Needs no lock.
 */
static inline bool rds_sock_is_readable(const struct rds_sock *rs)
{
	return !list_empty(&rs->inbox.messages) || READ_ONCE(rs->outbox.statuses.count) ||
	       READ_ONCE(rs->refusals.cleared) || READ_ONCE(rs->monitor.count) ||
	       !list_empty(&rs->port_monitor.unread);
}

static inline bool rds_sock_is_shut(const struct rds_sock *rs, u8 direction)
{
	return READ_ONCE(rs->sk.sk_shutdown) & direction;
}

static inline bool rds_sock_has_filter(const struct rds_sock *rs)
{
	return rcu_access_pointer(rs->sk.sk_filter);
}

static inline bool rds_sock_stamps_arrivals(const struct rds_sock *rs)
{
	return sock_flag(&rs->sk, SOCK_RCVTSTAMP) ||
	       (READ_ONCE(rs->sk.sk_tsflags) & SOF_TIMESTAMPING_RX_SOFTWARE);
}

/* Whether the socket's messages and keys may use the other transport. The lane must be fixed. */
static inline bool rds_sock_may_fall_back(const struct rds_sock *rs)
{
	return !rs->chose_transport && !READ_ONCE(rs->zone);
}

/* Whether peers could still reach this bound socket if the adapter of its address went away. */
static inline bool rds_sock_has_spare_route(const struct rds_sock *rs)
{
	return READ_ONCE(rs->laddr->has_spare_fabric) ||
	       (READ_ONCE(rs->laddr->has_spare_fallback) && rds_sock_may_fall_back(rs));
}

/* The socket must be bound, and its lane fixed. */
static inline struct rds_peer_id rds_sock_peer_id(const struct rds_sock *rs,
						  const struct rds_addr *remote)
{
	return (struct rds_peer_id) {
		.local = rs->name.addr,
		.remote = *remote,
		.tos = rs->tos,
		.transport = rs->transport->type,
	};
}

/* Converts sk_sndbuf or sk_rcvbuf, which is twice what the application asked for, to a limit on
 * payload. Older kernels do not pass us SO_SNDBUF and SO_RCVBUF, and cut a large request to the
 * host's limit, which may be below our default. Asking for more must not give less, so there a
 * size at exactly the host's limit counts as at least the default.
 */
static inline size_t rds_buffer_limit(int stored, u32 host_limit, int by_default)
{
	if (!RDS_SEES_SOL_SOCKET && stored / 2 == host_limit)
		return max(stored, by_default) / 2;
	return stored / 2;
}

static inline size_t rds_sock_send_limit(const struct rds_sock *rs)
{
	return rds_buffer_limit(READ_ONCE(rs->sk.sk_sndbuf), sysctl_wmem_max,
				rds_settings.wmem_default);
}

static inline size_t rds_sock_receive_limit(const struct rds_sock *rs)
{
	return rds_buffer_limit(READ_ONCE(rs->sk.sk_rcvbuf), sysctl_rmem_max,
				rds_settings.rmem_default);
}

/* Applications size their buffers by payload. The kernel memory that the messages take has a limit
 * too, which is set so that only a great many tiny messages reach it.
 */
static inline size_t rds_memory_limit(size_t payload_limit)
{
	return min_t(u64, 8ULL * payload_limit + SZ_2M, SIZE_MAX / 2);
}

/* Converts the result of wait_event_interruptible_timeout() to 0 or an errno. */
static inline int rds_wait_result(long left)
{
	if (left > 0)
		return 0;
	if (!left)
		return -ETIMEDOUT;
	return left;
}

/* Sleeps until @condition holds, for at most *@timeout jiffies, and on success leaves the time
 * that remains there. Evaluates to 0, -ETIMEDOUT or -ERESTARTSYS.
 */
#define rds_wait_event(queue, condition, timeout) ({			\
	long *left__ = (timeout);					\
									\
	*left__ = wait_event_interruptible_timeout(queue, condition, *left__); \
	rds_wait_result(*left__);					\
})

/* Like rds_wait_event(), but shutdown() for sending ends the wait with -EPIPE. */
#define rds_wait_to_send(rs, queue, condition, timeout) ({		\
	const struct rds_sock *rs__ = (rs);				\
	int err__ = rds_wait_event(queue, rds_sock_is_shut(rs__, SEND_SHUTDOWN) || (condition), \
				   timeout);				\
									\
	rds_sock_is_shut(rs__, SEND_SHUTDOWN) ? -EPIPE : err__;		\
})

/* sock.c */
int rds_family_init(void);
void rds_family_exit(void);
int rds_sockets_net_init(struct rds_net *rn);
void rds_sockets_net_exit(struct rds_net *rn);
void rds_sock_wake(struct rds_sock *rs, __poll_t events);

/* name.c */
int rds_name_parse(const void *name, int len, struct rds_endpoint *endpoint);
int rds_name_parse_unicast(const void *name, int len,
			   struct rds_endpoint *endpoint);
struct rds_endpoint rds_sock_name(struct rds_sock *rs);
struct rds_endpoint rds_sock_default_destination(struct rds_sock *rs);
int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags);
int rds_getname(struct socket *sock, struct sockaddr *name, int peer);

/* bind.c */
int rds_ports_init(struct rds_net *rn);
int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
void rds_unbind(struct rds_sock *rs);
void rds_sock_leave_transport(struct rds_sock *rs);
struct rds_sock *rds_sock_lookup(struct rds_net *rn,
				 const struct rds_endpoint *name);
struct rds_sock *rds_sock_lookup_for(struct rds_net *rn, const struct rds_addr *addr, u16 port,
				     const struct rds_peer *peer);

/* generic.c */
void rds_sock_size_buffers(struct sock *sk);
int rds_set_generic_option(struct socket *sock, int option, sockptr_t value, unsigned int len);
int rds_shutdown(struct socket *sock, int how);

/* filter.c */
bool rds_sock_accepts_from(const struct rds_sock *rs, const struct rds_peer *peer);
bool rds_sock_may_reach(const struct rds_sock *rs, const struct rds_peer *peer,
			const struct rds_addr *host);
bool rds_filter_passes(struct rds_sock *rs, struct rds_message *msg);

/* timestamp.c */
int rds_stamp_put(struct rds_sock *rs, struct msghdr *mh, ktime_t stamp);

/* send.c and recv.c */
void rds_sock_request_link(struct rds_sock *rs, const struct rds_endpoint *to);
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t len, int flags);

/* outbox.c */
bool rds_outbox_has_status_room(const struct rds_sock *rs);
bool rds_outbox_poll(struct rds_sock *rs);
int rds_outbox_admit_local(struct rds_sock *rs, const struct rds_addr *to, long *timeout);
int rds_outbox_add(struct rds_sock *rs, struct rds_message *msg, long *timeout);
void rds_outbox_add_segments(struct rds_sock *rs, struct list_head *segments);
int rds_outbox_unacked(struct rds_sock *rs);
int rds_outbox_fence(struct rds_sock *rs, long *timeout);
void rds_outbox_report(struct rds_sock *rs, struct rds_transfer *transfer);
bool rds_outbox_is_empty(struct rds_sock *rs, const struct list_head *list);
bool rds_outbox_add_report_locked(struct rds_sock *rs, struct rds_reports *queue,
				  struct rds_report *report);
void rds_outbox_add_report(struct rds_sock *rs, struct rds_reports *queue,
			   struct rds_report *report);
unsigned int rds_outbox_peek_reports(struct rds_sock *rs, struct rds_reports *queue,
				     struct rds_rdma_notify *reports, u8 *kinds, unsigned int room);
void rds_outbox_consume_reports(struct rds_sock *rs, struct rds_reports *queue, unsigned int count);
void rds_outbox_drop_reports(struct rds_sock *rs);

/* token.c */
int rds_tokens_create(struct rds_message *msg);
void rds_tokens_insert(struct rds_sock *rs, struct rds_message *msg);
void rds_tokens_remove(struct rds_sock *rs, struct rds_message *msg);
void rds_tokens_collect(struct rds_sock *rs, u64 value, struct list_head *chosen);

/* deadline.c */
int rds_deadline_create(struct rds_message *msg);
void rds_deadline_start(struct rds_sock *rs, struct rds_message *msg, u32 ms);
void rds_deadline_remove(struct rds_sock *rs, struct rds_deadline *deadline);
void rds_deadlines_init(struct rds_sock *rs);
void rds_deadlines_exit(struct rds_sock *rs);

/* allowance.c */
void rds_allowance_init(struct rds_sock *rs);
void rds_allowance_exit(struct rds_sock *rs);
bool rds_allowance_is_awaited(const struct rds_sock *rs);
int rds_allowance_charge(struct rds_sock *rs, unsigned long pages, unsigned long limit,
			 long *timeout);
bool rds_allowance_reclaim(struct rds_user *user);

/* zerocopy.c */
struct ubuf_info *rds_zerocopy_begin(struct rds_sock *rs, const struct iov_iter *from, size_t len,
				     u32 cookie);
void rds_zerocopy_abort(struct ubuf_info *ubuf);
void rds_zerocopy_complete(struct ubuf_info *ubuf);
void rds_zerocopy_wait(struct rds_sock *rs);
void rds_zerocopy_net_init(struct rds_net *rn);
void rds_zerocopy_net_exit(struct rds_net *rn);

/* cancel.c */
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *to);
void rds_outbox_cancel_host(struct rds_sock *rs, const struct rds_addr *host);
void rds_outbox_expire(struct rds_sock *rs, struct list_head *messages);
int rds_outbox_cancel_token(struct rds_sock *rs, u64 token);
void rds_outbox_push(struct rds_sock *rs);
void rds_outbox_keep_plain(struct rds_sock *rs);

/* linger.c */
void rds_linger_uncharge(struct rds_sock *rs);
void rds_linger_close(struct rds_sock *rs);
void rds_linger_net_init(struct rds_net *rn);
void rds_linger_net_exit(struct rds_net *rn);

/* inbox.c */
bool rds_inbox_deliver_local(struct rds_net *rn, const struct rds_addr *to,
			     struct rds_message *msg);
u32 rds_inbox_age_ms(struct rds_sock *rs);
int rds_inbox_next_length(struct rds_sock *rs);
struct rds_message *rds_inbox_peek(struct rds_sock *rs);
size_t rds_inbox_take(struct rds_sock *rs, size_t room, struct list_head *run);
void rds_inbox_put_back(struct rds_sock *rs, struct list_head *taken);
void rds_inbox_recycle(struct rds_sock *rs, struct rds_message *msg);
void rds_inbox_recheck(struct rds_sock *rs);
void rds_inbox_close(struct rds_sock *rs);

/* busy_poll.c */
#ifdef CONFIG_NET_RX_BUSY_POLL
void rds_busy_poll_note(struct rds_sock *rs, const struct rds_channel *channel);
void rds_busy_poll(struct rds_sock *rs, bool wait);
#else
static inline void rds_busy_poll_note(struct rds_sock *rs, const struct rds_channel *channel)
{
}

static inline void rds_busy_poll(struct rds_sock *rs, bool wait)
{
}
#endif

/* congestion.c */
int rds_congestion_wait(struct rds_sock *rs, struct rds_peer *peer,
			const struct rds_endpoint *to, long *timeout);
void rds_congestion_monitor(struct rds_sock *rs, bool on);
u64 rds_congestion_take_cleared(struct rds_sock *rs, bool peek);
void rds_congestion_put_back(struct rds_sock *rs, u64 cleared);
void rds_congestion_forget(struct rds_sock *rs);
unsigned int rds_congestion_list_blockers(struct rds_sock *rs,
					  struct rds_endpoint ports[RDS_MAX_AWAITED]);

/* poll() has reported the hint that a port has cleared, or the application is acting on it. */
static inline void rds_congestion_clear_hint(struct rds_sock *rs)
{
	if (READ_ONCE(rs->refusals.retry_hint))
		WRITE_ONCE(rs->refusals.retry_hint, false);
}

/* monitor.c */
void rds_monitor_set(struct rds_sock *rs, bool on);
bool rds_monitor_peek(struct rds_sock *rs, struct rds_cmsg_peer_event *event);
void rds_monitor_consume(struct rds_sock *rs, const struct rds_cmsg_peer_event *event);
void rds_monitor_set_down_ms(struct rds_sock *rs, unsigned int down_ms);

/* port_monitor.c */
void rds_port_monitor_init(struct rds_port_monitor *monitor);
int rds_port_monitor_add(struct rds_sock *rs, const struct rds_endpoint *name);
int rds_port_monitor_remove(struct rds_sock *rs, const struct rds_endpoint *name);
void rds_port_monitor_close(struct rds_sock *rs);
bool rds_port_monitor_peek(struct rds_sock *rs, struct rds_cmsg_port_event *event);
void rds_port_monitor_consume(struct rds_sock *rs, const struct rds_cmsg_port_event *event);

/* limits.c */
int rds_limits_get(struct rds_sock *rs, char __user *value, int room, int __user *len);

/* local.c */
bool rds_local_is_congested(struct rds_net *rn, const struct rds_endpoint *port);
int rds_local_copy_if_needed(struct rds_sock *rs, const struct rds_endpoint *to,
			     struct rds_message **msg);
void rds_local_send(struct rds_sock *rs, const struct rds_endpoint *to,
		    struct rds_message *msg, const struct rds_extras *extras);

/* lane.c */
int rds_lane_choose(struct rds_sock *rs, u8 tos);
void rds_lane_fix(struct rds_sock *rs);
void rds_lane_leave(struct rds_sock *rs);
bool rds_lane_has_sockets(struct rds_net *rn, u8 tos);

/* options.c */
int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value,
		   unsigned int len);
int rds_getsockopt(struct socket *sock, int level, int option,
		   char __user *value, int __user *len);
int rds_ioctl(struct socket *sock, unsigned int command, unsigned long arg);

/* admin/info.c answers the RDS_INFO_* options. This is the only call from socket/ up to admin/. */
int rds_info_get(struct rds_net *rn, int option, char __user *to, int room, int __user *used);

#endif
