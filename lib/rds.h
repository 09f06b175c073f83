/* SPDX-License-Identifier: MIT */
/*
 * librds offers plain calls for RDS sockets. See librds(3).
 *
 * A socket is an ordinary descriptor, so poll(), epoll, setsockopt() and close() work on it. Unless
 * its comment says otherwise, a call returns 0, or -1 with errno set. Calls marked [ext] fail with
 * ENOPROTOOPT on modules that lack the feature. The "stock" modules, which come with the kernel,
 * lack all of those.
 *
 * Zero each struct before filling it in, since 0 is every member's default. A call fails with
 * EINVAL if a reserved member or an unknown flag is set.
 */
#ifndef LIBRDS_H
#define LIBRDS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

/* This must follow <netinet/in.h>, or it would define struct in6_addr again. */
#include <linux/rds_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Addresses */

/* An address and a port. The library never returns an IPv4 address in its IPv6-mapped form. */
union rds_address {
	struct sockaddr_in6 v6;
	struct sockaddr_in v4;
	struct sockaddr any;
};

/* This many bytes hold any host as text, with its scope and the NUL. */
#define RDS_HOST_TEXT_SIZE 64

/*
 * Looks up @host, which is a name or an address as text. If a name has several addresses, one of
 * @family is preferred, and AF_UNSPEC prefers IPv4. On a failure, this returns the code of
 * getaddrinfo(), which is negative, and sets errno: to ENXIO if the name is unknown.
 */
int rds_resolve(const char *host, uint16_t port, int family, union rds_address *address);
/* Finds this host's address on the route to @remote, with port 0. It sends nothing. */
int rds_source_for(const union rds_address *remote, union rds_address *local);
int rds_local_address(int fd, union rds_address *address);
socklen_t rds_address_size(const union rds_address *address);
uint16_t rds_address_port(const union rds_address *address);
/* Compares two addresses, and ignores their ports and scopes. */
bool rds_same_host(const union rds_address *a, const union rds_address *b);
/* Writes the host in numeric form. Returns @text, or NULL with errno set. */
const char *rds_host_text(const union rds_address *address, char *text, size_t size);

/* Sockets */

enum rds_via {
	RDS_VIA_ANY,		/* the local address decides */
	RDS_VIA_RDMA,
	RDS_VIA_TCP,
	RDS_VIA_LOOPBACK,	/* cannot be chosen: bind to a loopback address to get it */
};

/* A buffer size of 0 keeps the default. rds(7) has the upper limits. */
struct rds_options {
	enum rds_via transport;
	int flags;		/* 0 or SOCK_NONBLOCK */
	int send_buffer;	/* SO_SNDBUF */
	int receive_buffer;	/* SO_RCVBUF */
	uint8_t tos;
	uint8_t reserved[31];
};

/*
 * Both calls return a bound socket, which is closed on exec. The address must be one of this
 * host's, and not a wildcard. Port 0 takes a free port. @options may be NULL.
 */
int rds_open(const char *host, uint16_t port, const struct rds_options *options);
int rds_open_address(const union rds_address *local, const struct rds_options *options);

/* These are the steps of rds_open(), for a caller that must know which one failed. */
int rds_socket(int flags);
int rds_set_transport(int fd, enum rds_via transport);
int rds_bind(int fd, const union rds_address *local);
int rds_set_tos(int fd, uint8_t tos);

/* Returns the socket's transport as an enum rds_via, or -1. */
int rds_get_transport(int fd);
/* [ext] Reads the limits. @size is sizeof(*limits). Members that the kernel lacks are set to 0. */
int rds_get_limits(int fd, struct rds_limits *limits, size_t size);
/* Turns RDS_EVENT_PORTS_CLEAR on or off. */
int rds_watch_ports(int fd, bool on);
/* [ext] Turns RDS_EVENT_PEER on or off. */
int rds_watch_peers(int fd, bool on);
/* [ext] Starts RDS_EVENT_PORT for one port. The first event gives the port's present state. */
int rds_subscribe(int fd, const union rds_address *port);
/* [ext] Ends those events. */
int rds_unsubscribe(int fd, const union rds_address *port);
/*
 * [ext] Sets how long a host must be silent before peer and port events report it as down. The time
 * is at least 100 ms, or 0 for the default.
 */
int rds_set_down_time(int fd, unsigned int milliseconds);

/* Memory */

/*
 * A classic registration pins up to 1 MiB, and makes one key that grants every right. The other
 * side reaches the memory by the key's cookie.
 */
struct rds_registration {
	void *memory;
	size_t length;
	uint64_t flags;		/* RDS_RDMA_USE_ONCE, RDS_RDMA_INVALIDATE */
	uint64_t cookie;	/* the result */
	uint64_t reserved[2];
};

/* Stock modules may refuse this call with EOPNOTSUPP, but accept a registration in rds_send(). */
int rds_register(int fd, struct rds_registration *registration);
/*
 * Revokes a key, which no longer works when the call returns. On stock modules that holds only with
 * RDS_RDMA_INVALIDATE in @flags.
 */
int rds_unregister(int fd, uint64_t cookie, uint64_t flags);

/*
 * [ext] Pins memory as a region, and stores its handle in @region. @access has the RDS_ACCESS_*
 * rights that a window over the region may grant.
 */
int rds_region_add(int fd, void *memory, size_t length, uint64_t access, uint64_t *region);
/* [ext] Gives @fd a handle of its own to a region of the socket @owner_fd. */
int rds_region_share(int fd, int owner_fd, uint64_t owner_region, uint64_t *region);
int rds_region_free(int fd, uint64_t region);

/* A window is a key for a range of a region. */
struct rds_window {
	uint64_t region;
	uint64_t offset;
	uint64_t length;	/* with 0, the call only revokes @old_cookie */
	uint64_t flags;		/* RDS_ACCESS_*; RDS_RDMA_USE_ONCE, _INVALIDATE, _FENCE */
	uint64_t old_cookie;	/* a key to revoke, which makes this a rebind */
	uint64_t token;		/* if set, a completion says when the old key is revoked */
	uint64_t cookie;	/* the result */
	uint64_t reserved[2];
};

/* [ext] Makes a key for the window, and stores its cookie in @window. */
int rds_window_bind(int fd, struct rds_window *window);
/* [ext] Revokes a window's key. When the call returns, the window's memory may be reused. */
int rds_window_unbind(int fd, uint64_t cookie);
/* [ext] @direction is RDS_SYNC_FOR_CPU or RDS_SYNC_FOR_DEVICE. */
int rds_sync(int fd, const struct rds_sync_range *ranges, size_t count, uint64_t direction);

/* Sending */

enum rds_op {
	RDS_OP_READ = 1,	/* from the other side's memory */
	RDS_OP_WRITE,
	RDS_OP_FETCH_ADD,
	RDS_OP_COMPARE_SWAP,
	RDS_OP_MASKED_FETCH_ADD,
	RDS_OP_MASKED_COMPARE_SWAP,
};

/*
 * An RDMA READ or WRITE. The kernel uses the local memory until the transfer completes, but needs
 * this struct and @segments only during the call.
 */
struct rds_transfer {
	enum rds_op op;		/* RDS_OP_READ or RDS_OP_WRITE */
	uint32_t flags;		/* RDS_RDMA_FENCE, RDS_RDMA_SILENT */
	uint64_t cookie;	/* of a key that the other side has made */
	uint64_t offset;	/* from the first byte of its window */
	void *local;
	size_t length;
	const struct rds_iovec *segments;	/* in place of @local and @length */
	size_t nr_segments;
	uint64_t token;		/* if set, one completion follows */
	uint64_t reserved[2];
};

/* An atomic acts on one aligned 64-bit word. An operand that @op does not use must be 0. */
struct rds_atomic {
	enum rds_op op;
	uint32_t flags;		/* RDS_RDMA_SILENT */
	uint64_t cookie;
	uint64_t offset;
	uint64_t value;		/* to add, or to swap in */
	uint64_t compare;
	uint64_t value_mask;	/* masked forms: the bits with no carry, or those to swap */
	uint64_t compare_mask;
	uint64_t token;		/* if set, one completion follows */
	uint64_t *old;		/* required: receives the old value; aligned to 8 bytes */
	uint64_t reserved[2];
};

/*
 * This flag asks for a completion that reports only the ack, as in Oracle's RDS, even if the token
 * is 0. Stock modules refuse it with EINVAL.
 */
#define RDS_REPORT_ACK_ONLY 0x1

/*
 * The extras of a message. A message either offers this side's memory, by one of @cookie,
 * @registration and @window, or uses the other side's, by @transfer and @atomic. It cannot do both.
 *
 * RDS_REPORT_PROBE makes the message a port probe: nothing is delivered, and the completion only
 * tells whether the port has a socket. A probe needs @report, and takes no payload and no other
 * extra but a deadline.
 */
struct rds_extras {
	uint64_t cookie;			/* offers a key that exists */
	struct rds_registration *registration;	/* makes a key, and offers it */
	struct rds_window *window;		/* [ext] binds a window, and offers it */
	const struct rds_transfer *transfer;	/* runs before the message arrives */
	const struct rds_atomic *atomic;	/* runs after the transfer, before the message */
	uint64_t report;	/* [ext] if set, a completion with this token gives the outcome */
	uint64_t flags;		/* RDS_REPORT_ACK_ONLY; or [ext] RDS_REPORT_PROBE */
	uint64_t deadline_ms;	/* [ext] if set, the time until it ends as RDS_RDMA_TIMED_OUT */
	uint64_t reserved[3];
};

/*
 * Queues one whole message. @extras may be NULL, and so may @to on a connected socket.
 * @flags is 0 or MSG_DONTWAIT. A call that fails makes no key and no completion.
 *
 * After EAGAIN, wait for POLLOUT. After ENOBUFS, wait for RDS_EVENT_PORTS_CLEAR, but turn
 * on rds_watch_ports() before the send: a port that clears while it is off gives no event.
 */
int rds_send(int fd, const union rds_address *to, const void *data, size_t length,
	     const struct rds_extras *extras, int flags);

/* The arguments of one rds_send(). */
struct rds_outgoing {
	const union rds_address *to;
	const void *data;
	size_t length;
	const struct rds_extras *extras;
};

/*
 * Queues the messages in order, many in each system call, and stops at the first that fails.
 * Returns how many it has queued, or -1 if the very first failed. After a short count, call it
 * again with the rest.
 */
int rds_send_batch(int fd, const struct rds_outgoing *messages, int count, int flags);

/*
 * [ext] Cuts @data into messages of @size bytes, of which the last may be shorter, and queues all
 * of them or none. There may be up to RDS_MAX_SEGMENTS messages, and @length may not exceed the
 * limit for a single message.
 */
int rds_send_segments(int fd, const union rds_address *to, const void *data, size_t length,
		      size_t size, int flags);

/*
 * [ext] Cancels the messages whose report, transfer or atomic has @token. Success means that they
 * will not arrive, EALREADY that they still may, and ENOENT that none was outstanding. Completions
 * that were asked for still come.
 *
 * Each of the calls that cancel can block, even on a non-blocking socket, until the kernel has
 * finished with the local memory. If a link holds that memory for over a second, the kernel breaks
 * the link.
 */
int rds_cancel(int fd, uint64_t token);
/* Cancels all that is queued for @to. [ext] If @to is NULL, it cancels for every destination. */
int rds_cancel_to(int fd, const union rds_address *to);
/* [ext] Cancels all that is queued for any port of @host, such as that of a peer event. */
int rds_cancel_host(int fd, const union rds_address *host);

/* Receiving */

/* More types may be added, so ignore an event whose type you do not know. */
enum rds_event_type {
	RDS_EVENT_MESSAGE = 1,
	RDS_EVENT_COMPLETION,
	RDS_EVENT_PORTS_CLEAR,
	RDS_EVENT_PEER,
	RDS_EVENT_PORT,
};

struct rds_message_event {
	union rds_address from;
	void *data;		/* in the inbox, aligned for any type */
	size_t length;		/* of @data */
	size_t full_length;	/* as sent: more than @length if it did not fit */
	uint64_t cookie;	/* the cookie that came with the message, or 0 */
	uint64_t time_ns;	/* arrival time since the epoch, or 0 if time stamps are off */
};

struct rds_completion_event {
	uint64_t token;
	int status;		/* RDS_RDMA_SUCCESS, or another RDS_RDMA_* status */
	int kind;		/* RDS_KIND_*: what has ended. Stock gives only RDS_KIND_OTHER */
};

struct rds_clear_event {
	uint64_t ports;		/* try again where RDS_CONG_MONITOR_MASK(port) is set */
};

struct rds_peer_event {
	union rds_address host;	/* with port 0 */
	uint8_t tos;
	bool up;
	bool restarted;		/* it has restarted since the last event about it */
	bool extended;		/* it speaks the extended protocol */
};

struct rds_port_event {
	union rds_address port;
	int state;		/* RDS_PORT_STATE_* */
	bool socket_gone;	/* a socket on the port has closed since the port's last event */
	uint32_t unread_ms;	/* how long its oldest unread message had waited, or 0 */
};

/* Only the library allocates events, so later versions may add members. */
struct rds_event {
	enum rds_event_type type;
	union {
		struct rds_message_event message;
		struct rds_completion_event completion;
		struct rds_clear_event clear;
		struct rds_peer_event peer;
		struct rds_port_event port;
	};
};

/*
 * One system call can return several events. An inbox holds them for one socket and one thread,
 * with room for @batch messages (at least 1) of @message_size bytes.
 *
 * rds_inbox_new() returns NULL with errno set if it fails. rds_inbox_free() drops the events that
 * are left, and leaves @fd open.
 */
struct rds_inbox *rds_inbox_new(int fd, size_t message_size, unsigned int batch);
void rds_inbox_free(struct rds_inbox *inbox);
/*
 * [ext] Makes a stream of small messages cheaper to receive, and changes none of the events. It
 * turns on RDS_GRO for the socket, so call it for every inbox of that socket.
 */
int rds_inbox_coalesce(struct rds_inbox *inbox);

/*
 * Returns the next event, or NULL with errno set. The event and its data stay valid until the next
 * call. @flags is 0 or MSG_DONTWAIT. EAGAIN means that there is no event, and ESHUTDOWN that
 * shutdown() has ended the wait.
 *
 * poll() and epoll cannot see the events that an inbox holds. Before sleeping in them, take events
 * until EAGAIN. Unless the wait is edge-triggered, it is enough to go on until rds_inbox_pending()
 * is false, which needs no system call.
 */
const struct rds_event *rds_next_event(struct rds_inbox *inbox, int flags);
bool rds_inbox_pending(const struct rds_inbox *inbox);
/*
 * This is like rds_next_event(), but waits for at most @timeout_ms, and then fails with ETIMEDOUT.
 * A negative timeout waits for ever. It waits on a non-blocking socket too.
 */
const struct rds_event *rds_wait_event(struct rds_inbox *inbox, int timeout_ms);
/*
 * Waits for one event as rds_wait_event() does, and adds those that came with it, up to @room in
 * all. Returns how many it has stored in @events, or -1. They stay valid until the next call on the
 * inbox.
 */
int rds_wait_events(struct rds_inbox *inbox, const struct rds_event **events, int room,
		    int timeout_ms);

/* Text. The strings are constant. */

/* Describes the status of a completion. */
const char *rds_strstatus(int status);
/* Describes an errno from these calls: by what it means in RDS, or else as strerror() does. */
const char *rds_strerror(int error);
/* Returns "any", "rdma", "tcp" or "loopback" for an enum rds_via, and NULL for another number. */
const char *rds_transport_name(int transport);

#ifdef __cplusplus
}
#endif

#endif
