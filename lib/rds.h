/* SPDX-License-Identifier: MIT */
/*
 * librds: plain calls for RDS sockets. See librds(3).
 *
 * A socket is an ordinary descriptor, for poll(), epoll, setsockopt() and close().
 * Unless it says otherwise, a call returns 0, or -1 with errno set. Those marked
 * [ext] fail with ENOPROTOOPT on modules that lack the feature, as the stock ones do.
 *
 * Zero each struct before filling it in: 0 is every member's default, and a
 * reserved member or unknown flag that is set gives EINVAL.
 */
#ifndef LIBRDS_H
#define LIBRDS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

/* After <netinet/in.h>, so that it does not define struct in6_addr again. */
#include <linux/rds_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Addresses */

/* The library never yields IPv4 in mapped form. */
union rds_address {
	struct sockaddr_in6 v6;
	struct sockaddr_in v4;
	struct sockaddr any;
};

/* Room for any host as text, with its scope and the NUL. */
#define RDS_HOST_TEXT_SIZE 64

/*
 * @host is a name, or an address as text. Of a name's addresses, one of @family is
 * preferred; AF_UNSPEC means IPv4. A failure sets errno, to ENXIO for an unknown
 * name, and returns the code of getaddrinfo(), which is negative.
 */
int rds_resolve(const char *host, uint16_t port, int family, union rds_address *address);
/* This host's address on the route to @remote, with port 0. Sends nothing. */
int rds_source_for(const union rds_address *remote, union rds_address *local);
int rds_local_address(int fd, union rds_address *address);
socklen_t rds_address_size(const union rds_address *address);
uint16_t rds_address_port(const union rds_address *address);
/* Ignores ports and scopes. */
bool rds_same_host(const union rds_address *a, const union rds_address *b);
/* Writes the host in numeric form. Returns @text, or NULL with errno set. */
const char *rds_host_text(const union rds_address *address, char *text, size_t size);

/* Sockets */

enum rds_via {
	RDS_VIA_ANY,		/* the address decides */
	RDS_VIA_RDMA,
	RDS_VIA_TCP,
	RDS_VIA_LOOPBACK,	/* only reported: bind to a loopback address to get it */
};

/* A buffer size of 0 keeps the default. rds(7) has the upper limits. */
struct rds_options {
	enum rds_via transport;
	int flags;		/* SOCK_NONBLOCK */
	int send_buffer;	/* SO_SNDBUF */
	int receive_buffer;	/* SO_RCVBUF */
	uint8_t tos;
	uint8_t reserved[31];
};

/*
 * Both return a bound socket, which is closed on exec. The address must be one of this
 * host's, not a wildcard. Port 0 takes a free one. @options may be NULL.
 */
int rds_open(const char *host, uint16_t port, const struct rds_options *options);
int rds_open_address(const union rds_address *local, const struct rds_options *options);

/* The steps of those, for a caller that must know which one failed. */
int rds_socket(int flags);
int rds_set_transport(int fd, enum rds_via transport);
int rds_bind(int fd, const union rds_address *local);
int rds_set_tos(int fd, uint8_t tos);

/* Returns an enum rds_via, or -1. */
int rds_get_transport(int fd);
/* [ext] @size is sizeof(*limits). What the kernel does not know of is 0. */
int rds_get_limits(int fd, struct rds_limits *limits, size_t size);
/* Turn RDS_EVENT_PORTS_CLEAR and [ext] RDS_EVENT_PEER on or off. */
int rds_watch_ports(int fd, bool on);
int rds_watch_peers(int fd, bool on);
/* [ext] Start and end RDS_EVENT_PORT for one port. The first event gives its present state. */
int rds_subscribe(int fd, const union rds_address *port);
int rds_unsubscribe(int fd, const union rds_address *port);
/* [ext] The silence after which those events call a host down: from 100, or 0 for the default. */
int rds_set_down_time(int fd, unsigned int milliseconds);

/* Memory */

/* The classic way: pin up to 1 MiB, and make one key with every right. */
struct rds_registration {
	void *memory;
	size_t length;
	uint64_t flags;		/* RDS_RDMA_USE_ONCE, RDS_RDMA_INVALIDATE */
	uint64_t cookie;	/* the result */
	uint64_t reserved[2];
};

/* Stock modules may refuse this with EOPNOTSUPP; they accept it in rds_send(). */
int rds_register(int fd, struct rds_registration *registration);
/* The key is dead on return. On stock modules that takes RDS_RDMA_INVALIDATE in @flags. */
int rds_unregister(int fd, uint64_t cookie, uint64_t flags);

/* [ext] @access is RDS_ACCESS_*: the most that a window may grant. */
int rds_region_add(int fd, void *memory, size_t length, uint64_t access, uint64_t *region);
/* [ext] Gives @fd a handle of its own to a region of the socket @owner_fd. */
int rds_region_share(int fd, int owner_fd, uint64_t owner_region, uint64_t *region);
int rds_region_free(int fd, uint64_t region);

struct rds_window {
	uint64_t region;
	uint64_t offset;
	uint64_t length;	/* 0 only revokes @old_cookie */
	uint64_t flags;		/* RDS_ACCESS_*; RDS_RDMA_USE_ONCE, _INVALIDATE, _FENCE */
	uint64_t old_cookie;	/* a key to revoke, which makes this a rebind */
	uint64_t token;		/* if set, a completion says when the old key is dead */
	uint64_t cookie;	/* the result */
	uint64_t reserved[2];
};

/* [ext] */
int rds_window_bind(int fd, struct rds_window *window);
/* [ext] On return the key is dead, and its memory may be reused. */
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

/* The local memory is the kernel's until the completion; the structs only during the call. */
struct rds_transfer {
	enum rds_op op;		/* RDS_OP_READ or RDS_OP_WRITE */
	uint32_t flags;		/* RDS_RDMA_FENCE, RDS_RDMA_SILENT */
	uint64_t cookie;	/* the other side's */
	uint64_t offset;	/* from the first byte of its window */
	void *local;
	size_t length;
	const struct rds_iovec *segments;	/* in place of @local and @length */
	size_t nr_segments;
	uint64_t token;		/* if set, one completion follows */
	uint64_t reserved[2];
};

/* Acts on one aligned 64-bit word. An operand that @op does not use must be 0. */
struct rds_atomic {
	enum rds_op op;
	uint32_t flags;		/* RDS_RDMA_SILENT */
	uint64_t cookie;
	uint64_t offset;
	uint64_t value;		/* to add, or to swap in */
	uint64_t compare;
	uint64_t value_mask;	/* masked forms: the bits that carry nothing, or are swapped */
	uint64_t compare_mask;
	uint64_t token;		/* if set, one completion follows */
	uint64_t *old;		/* required: gets the word as it was; aligned to 8 bytes */
	uint64_t reserved[2];
};

/* Report only the ack, in Oracle's dialect, even for token 0. Stock says EINVAL. */
#define RDS_REPORT_ACK_ONLY 0x1

/*
 * What goes with a message. It offers memory, by one of the first three members, or
 * uses the other side's, by the next two; never both.
 *
 * With RDS_REPORT_PROBE nothing is delivered, and @report only tells whether the port has
 * a socket. A probe needs @report, and takes no payload and no other extra but a deadline.
 */
struct rds_extras {
	uint64_t cookie;			/* of a key that exists */
	struct rds_registration *registration;	/* to make now */
	struct rds_window *window;		/* [ext] to bind now */
	const struct rds_transfer *transfer;	/* runs before the message arrives */
	const struct rds_atomic *atomic;	/* likewise, after the transfer */
	uint64_t report;	/* [ext] a token: one completion tells the message's fate */
	uint64_t flags;		/* RDS_REPORT_ACK_ONLY; or [ext] RDS_REPORT_PROBE */
	uint64_t deadline_ms;	/* [ext] if set, it ends as RDS_RDMA_TIMED_OUT after so long */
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
 * Returns how many it has queued, or -1 if that was the first; so call again with the rest.
 */
int rds_send_batch(int fd, const struct rds_outgoing *messages, int count, int flags);

/*
 * [ext] Queues @data as messages of @size bytes, of which the last may be shorter: all of them, or
 * none. There may be RDS_MAX_SEGMENTS, and together no more than one message could have.
 */
int rds_send_segments(int fd, const union rds_address *to, const void *data, size_t length,
		      size_t size, int flags);

/*
 * [ext] Cancels the messages whose report, transfer or atomic has @token. 0 means that
 * they will not arrive, EALREADY that they may, and ENOENT that none was outstanding.
 * Completions that were asked for still come.
 *
 * Any cancel can block, even on a non-blocking socket, until the kernel has done with the local
 * memory. A link that holds on to it for over a second is broken.
 */
int rds_cancel(int fd, uint64_t token);
/* Cancels all that is queued for @to, or [ext] with NULL, for anyone. */
int rds_cancel_to(int fd, const union rds_address *to);
/* [ext] Cancels all that is queued for any port of @host, such as that of a peer event. */
int rds_cancel_host(int fd, const union rds_address *host);

/* Receiving */

/* Ignore a type that you do not know. */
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
	uint64_t cookie;	/* or 0 */
	uint64_t time_ns;	/* of arrival, since the epoch, if time stamps are on; or 0 */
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
	bool restarted;		/* since the last event about it */
	bool extended;		/* it speaks the extended protocol */
};

struct rds_port_event {
	union rds_address port;
	int state;		/* RDS_PORT_STATE_* */
	bool socket_gone;	/* one that had the port has closed since the last event about it */
	uint32_t unread_ms;	/* how long its oldest unread message had waited, or 0 */
};

/* Only the library makes these, so they can grow. */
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
 * One system call can yield several events. An inbox holds them for one socket and
 * one thread, with room for @batch messages (at least 1) of @message_size bytes.
 * Returns NULL with errno set. Freeing it drops what it holds, and leaves @fd open.
 */
struct rds_inbox *rds_inbox_new(int fd, size_t message_size, unsigned int batch);
void rds_inbox_free(struct rds_inbox *inbox);
/*
 * [ext] Makes a stream of small messages cheaper to receive. The events stay the same, but this
 * turns on RDS_GRO, so every inbox of the socket needs this call.
 */
int rds_inbox_coalesce(struct rds_inbox *inbox);

/*
 * Returns the next event, which with its data lasts until this is called again; or
 * NULL with errno set. @flags is 0 or MSG_DONTWAIT; EAGAIN says that there is none, and
 * ESHUTDOWN that shutdown() has ended the wait.
 *
 * poll() and epoll cannot see into an inbox. Before sleeping in them, take events
 * until EAGAIN. Unless the wait is edge-triggered, it is enough to go on until
 * rds_inbox_pending() is false, which needs no system call.
 */
const struct rds_event *rds_next_event(struct rds_inbox *inbox, int flags);
bool rds_inbox_pending(const struct rds_inbox *inbox);
/*
 * The same, but it waits for at most @timeout_ms, or for ever if that is negative, and then fails
 * with ETIMEDOUT. It does so on a non-blocking socket too.
 */
const struct rds_event *rds_wait_event(struct rds_inbox *inbox, int timeout_ms);
/*
 * Waits in that way for one event, and adds those that came with it, up to @room in all. Returns
 * how many it has stored in @events, or -1. All last until the next call on the inbox.
 */
int rds_wait_events(struct rds_inbox *inbox, const struct rds_event **events, int room,
		    int timeout_ms);

/* Words, in constant strings */

/* For a completion's status. */
const char *rds_strstatus(int status);
/* For an errno of these calls: what it means in RDS, or else what strerror() says. */
const char *rds_strerror(int error);
/* "any", "rdma", "tcp" or "loopback"; NULL for another number. */
const char *rds_transport_name(int transport);

#ifdef __cplusplus
}
#endif

#endif
