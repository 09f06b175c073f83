/* SPDX-License-Identifier: GPL-2.0 */
/* A PF_RDS socket, and what the files of socket/ offer each other. */
#ifndef RDS_SOCKET_SOCK_H
#define RDS_SOCKET_SOCK_H

#include <linux/rds_ext.h>
#include <linux/rds_netlink.h>
#include <linux/rhashtable-types.h>
#include <net/sock.h>

#include "memory/window.h"
#include "message.h"
#include "netns.h"
#include "peer/home.h"
#include "peer/watch.h"
#include "report.h"
#include "settings.h"
#include "socket/cgroup.h"
#include "socket/recycle.h"
#include "socket/sndbuf.h"
#include "transport.h"

/* How long cancel and close wait for what a working link does within a round trip. */
#define RDS_CANCEL_PATIENCE	HZ
/* Breaking an extended link only makes the other sockets pause, so that need not wait long. */
#define RDS_CANCEL_PATIENCE_EXTENDED	(HZ / 10)

/* Reports that wait for recvmsg(), oldest first. */
struct rds_reports {
	struct list_head list;
	unsigned int count;
};

/* Messages for other hosts that have not been acknowledged, and their reports. */
struct rds_outbox {
	struct list_head messages;	/* oldest first */
	unsigned int count;
	struct rb_root tokens;		/* see socket/token.c */
	struct rb_root_cached deadlines;	/* see socket/deadline.c */
	struct delayed_work expiry;
	struct list_head operations;	/* until they have ended; oldest first */
	u64 last_operation;		/* its number */
	struct rds_reports statuses;
	struct rds_reports returns;	/* of pages lent by zero-copy sends */
	struct list_head lent;		/* such sends that are settled, but not yet reported */
	u64 zerocopy_settled;		/* how many have ever joined that list, and left it */
	u64 zerocopy_reported;
	atomic_t zerocopy_unsettled;
	wait_queue_head_t released;	/* for cancel, close and fences */
};

struct rds_inbox {
	struct list_head messages;
	unsigned int count;
	size_t payload;
	size_t memory;
	bool congested;
	bool full;
	bool short_of_memory;		/* its cgroup is */
	struct rds_peer_id latest_peer;	/* these two are only for SO_BUSY_POLL */
	unsigned int latest_channel;
};

/* The congested ports that a socket has met, and what it is owed; masks are by port modulo 64. */
struct rds_refusals {
	struct list_head node;		/* these two are under rn->refused_lock */
	u64 awaited;
	u64 cleared;			/* to report, with the monitor on */
	bool news;			/* for poll(), with it off */
	bool monitor;
	/* For operators: the last few ports that stopped it, waiting or not. */
	struct rds_endpoint obstacles[RDS_MAX_AWAITED];
	unsigned int nr_obstacles;	/* ever */
};

/* The first two are under lock_sock(), and the unread news under the socket's lock. */
struct rds_monitor {
	bool on;
	struct rds_watcher watcher;
	unsigned int down_ms;		/* RDS_PEER_DOWN_MS; under rn->peers_lock */
	struct list_head news;		/* oldest first */
	struct rb_root index;		/* the same, by address */
	unsigned int count;
};

/* @lock comes before rn->peers_lock. @unread is under the socket's lock. */
struct rds_port_monitor {
	struct mutex lock;		/* covers the next two */
	struct list_head ports;
	unsigned int count;
	struct delayed_work move_check;
	struct list_head unread;	/* the ports that have an event, oldest first */
};

/* For a closed socket that still has messages to deliver. */
struct rds_linger {
	struct llist_node new_node;
	struct list_head node;		/* under rn->linger_lock */
	unsigned long deadline;		/* in jiffies */
	unsigned long charge;		/* bytes, to its user; under the socket's lock */
};

/* The file holds a reference, and so does each outgoing message, each delivery in
 * progress and rn->lingering. Look-ups by port run under RCU.
 *
 * lock_sock() covers binding and choosing a lane. It is never held while
 * sending or delivering. @lock nests inside the mutexes and rn->refused_lock.
 */
struct rds_sock {
	struct sock sk;
	struct rds_net *rn;
	struct rds_user *user;		/* held; whoever opened it, and pays for it */
	struct list_head user_node;
	struct rds_cgroup_member cgroup;
	struct list_head net_node;
	u64 serial;			/* rises along that list */

	/* Fixed from the moment that @home is set, which is what binds it. */
	struct rds_home *home;
	struct rds_endpoint name;
	u64 instance;			/* see peer/port_watch.c */
	struct rhash_head port_node;
	const struct rds_transport *transport;
	bool chose_transport;		/* with SO_RDS_TRANSPORT */

	/* Set under lock_sock() and rn->zones_lock, until its first send or registration. */
	u8 tos;
	struct rds_zone *zone;
	bool lane_fixed;

	bool recverr;
	bool gro;
	u32 segment_size;
	u32 trace;			/* a struct rds_rx_trace_so, or 0 */

	spinlock_t lock;		/* covers this group */
	bool closed;
	struct rds_endpoint destination;	/* zeroes until connected */
	struct rds_outbox outbox;
	struct rds_sndbuf sndbuf;
	struct rds_inbox inbox;
	struct rds_refusals refusals;
	struct rds_monitor monitor;
	struct rds_port_monitor port_monitor;

	struct mutex cork_lock;		/* see socket/cork.c */
	struct rds_cork *cork;
	struct mutex report_lock;	/* from peeking at reports or news until consuming them */
	struct mutex cancel_lock;	/* or one cancel would hide messages from another */
	wait_queue_entry_t allowance_wait;	/* under the lock of @user->unpinned */
	struct rds_recycler sent;
	struct rds_recycler received;
	struct rds_pin_cache *pins;
	struct rds_handle_set handles;
	struct rds_window_set windows;
	struct rds_linger linger;
};

/* What a send attaches to its message. Each may be NULL. */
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
	return smp_load_acquire(&rs->home);
}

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

/* Whether the socket's messages and keys may cross to the other transport. Its lane is fixed. */
static inline bool rds_sock_is_flexible(const struct rds_sock *rs)
{
	return !rs->chose_transport && !READ_ONCE(rs->zone);
}

/* Whether peers may reach the bound socket even if the adapter under its address has gone. */
static inline bool rds_sock_has_spare_route(const struct rds_sock *rs)
{
	return READ_ONCE(rs->home->has_spare_rdma) ||
	       (READ_ONCE(rs->home->has_spare_tcp) && rds_sock_is_flexible(rs));
}

/* The socket is bound, and its lane is fixed. */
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

/* The kernel stores twice what the application asked for. Where we do not see that request, a
 * size at the host's limit may have been cut to it, and so counts as no less than our default.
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

/* Applications size their buffers by payload. The memory that it really takes
 * has a limit too, set so that only masses of tiny messages reach it.
 */
static inline size_t rds_memory_limit(size_t payload_limit)
{
	return min_t(u64, 8ULL * payload_limit + SZ_2M, SIZE_MAX / 2);
}

/* Sleeps until @condition holds, within *@timeout. Gives 0 or an errno. */
#define rds_wait_event(queue, condition, timeout) ({			\
	long *left__ = (timeout);					\
									\
	*left__ = wait_event_interruptible_timeout(queue, condition, *left__); \
	*left__ > 0 ? 0 : (int)*left__ ?: -ETIMEDOUT;			\
})

/* The same for a send, which shutdown() ends. */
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
bool rds_sock_hears(const struct rds_sock *rs, const struct rds_peer *peer);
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
bool rds_outbox_takes_status(const struct rds_sock *rs);
bool rds_outbox_poll(struct rds_sock *rs);
int rds_outbox_admit_local(struct rds_sock *rs, const struct rds_addr *to, long *timeout);
int rds_outbox_add(struct rds_sock *rs, struct rds_message *msg, long *timeout);
void rds_outbox_add_segments(struct rds_sock *rs, struct list_head *segments);
int rds_outbox_unacked(struct rds_sock *rs);
int rds_outbox_fence(struct rds_sock *rs, long *timeout);
void rds_outbox_report(struct rds_sock *rs, struct rds_transfer *transfer);
bool rds_outbox_is_empty(struct rds_sock *rs, const struct list_head *list);
bool rds_outbox_tell_locked(struct rds_sock *rs, struct rds_reports *queue,
			    struct rds_report *report);
void rds_outbox_tell(struct rds_sock *rs, struct rds_reports *queue,
		     struct rds_report *report);
unsigned int rds_outbox_peek_reports(struct rds_sock *rs, struct rds_reports *queue,
				     struct rds_rdma_notify *reports, u8 *kinds, unsigned int room);
void rds_outbox_consume_reports(struct rds_sock *rs, struct rds_reports *queue, unsigned int count);
void rds_outbox_drop_reports(struct rds_sock *rs);

/* token.c */
int rds_tokens_create(struct rds_message *msg);
void rds_tokens_insert(struct rds_sock *rs, struct rds_message *msg);
void rds_tokens_remove(struct rds_sock *rs, struct rds_message *msg);
void rds_tokens_choose(struct rds_sock *rs, u64 value, struct list_head *chosen);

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
void rds_zerocopy_settle(struct ubuf_info *ubuf);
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
void rds_inbox_review(struct rds_sock *rs);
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
unsigned int rds_congestion_list_obstacles(struct rds_sock *rs,
					   struct rds_endpoint ports[RDS_MAX_AWAITED]);

/* The application is acting on the news that a port has cleared, if there was any. */
static inline void rds_congestion_heeded(struct rds_sock *rs)
{
	if (READ_ONCE(rs->refusals.news))
		WRITE_ONCE(rs->refusals.news, false);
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
int rds_local_adopt(struct rds_sock *rs, const struct rds_endpoint *to, struct rds_message **msg);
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

/* The one call up from sockets: admin/info.c answers the RDS_INFO_* options. */
int rds_info_get(struct rds_net *rn, int option, char __user *to, int room, int __user *used);

#endif
