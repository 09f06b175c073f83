/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* What these modules accept and report beyond <linux/rds.h>. */
#ifndef _UAPI_LINUX_RDS_EXT_H
#define _UAPI_LINUX_RDS_EXT_H

#include <linux/rds.h>

/* A status: the peer cannot run this operation. Its message was not sent. */
#define RDS_RDMA_UNSUPPORTED	64
/* A status, only for RDS_CMSG_SEND_REPORT: no socket was bound to the port. */
#define RDS_RDMA_NO_PORT	65
/* A status: the message was cancelled at its RDS_CMSG_DEADLINE. */
#define RDS_RDMA_TIMED_OUT	66

/* Regions and windows; see rds-rdma(7). Each socket option takes exactly its struct,
 * which is the same for 32-bit programs. Addresses are pointers, cast to integers.
 */
#define RDS_REGION_ADD		64	/* struct rds_region_add_args */
#define RDS_REGION_FREE		65	/* struct rds_region_free_args */
#define RDS_REGION_SHARE	66	/* struct rds_region_share_args */
#define RDS_WINDOW_BIND		67	/* struct rds_window_args */
#define RDS_SYNC		68	/* struct rds_sync_args */

/* A control message: RDS_WINDOW_BIND, and the message carries the new cookie. */
#define RDS_CMSG_WINDOW_BIND	64

/* What remote hosts may do through a window. */
#define RDS_ACCESS_READ		0x10000
#define RDS_ACCESS_WRITE	0x20000
#define RDS_ACCESS_ATOMIC	0x40000
#define RDS_ACCESS_ALL		(RDS_ACCESS_READ | RDS_ACCESS_WRITE | RDS_ACCESS_ATOMIC)

struct rds_region_add_args {
	__u64 addr;
	__u64 length;
	__u64 handle_addr;	/* points to a __u64, which gets the region's handle */
	__u64 flags;		/* RDS_ACCESS_*: the most that a window may grant */
};

struct rds_region_free_args {
	__u64 handle;
	__u64 flags;		/* 0 */
};

struct rds_region_share_args {
	__s32 fd;		/* the RDS socket that has the region */
	__u32 reserved;		/* 0 */
	__u64 handle;		/* that socket's handle for the region */
	__u64 handle_addr;	/* points to a __u64, which gets this socket's own handle */
	__u64 flags;		/* 0 */
};

/* @flags: RDS_ACCESS_*, and RDS_RDMA_USE_ONCE, _INVALIDATE, _FENCE and _NOTIFY_ME. */
struct rds_window_args {
	__u64 old_cookie;	/* the cookie of a window to revoke, or 0 */
	__u64 region;		/* the handle of the new window's region */
	__u64 offset;
	__u64 length;		/* with 0, the call only revokes */
	__u64 cookie_addr;	/* points to a __u64, which gets the new cookie */
	__u64 flags;
	__u64 user_token;	/* for the status that RDS_RDMA_NOTIFY_ME asks for */
};

#define RDS_SYNC_FOR_CPU	0x80000
#define RDS_SYNC_FOR_DEVICE	0x100000
#define RDS_SYNC_MAX_RANGES	1024

struct rds_sync_range {
	__u64 cookie;
	__u64 offset;		/* from the first byte of its window */
	__u64 length;
};

struct rds_sync_args {
	__u64 ranges_addr;	/* points to an array of struct rds_sync_range */
	__u64 nr_ranges;
	__u64 flags;		/* one of RDS_SYNC_FOR_* */
};

/* A control message: the message gets exactly one RDS_CMSG_RDMA_STATUS. */
#define RDS_CMSG_SEND_REPORT	65

/* A port probe only asks whether the port has a socket, and delivers nothing. The message must be
 * empty, and have no other control message. With a stock peer the status is RDS_RDMA_UNSUPPORTED.
 */
#define RDS_REPORT_PROBE	0x10000

struct rds_send_report_args {
	__u64 user_token;
	__u64 flags;		/* 0 or RDS_REPORT_PROBE */
};

/* Cancels the messages whose report, transfer or atomic has this token. */
#define RDS_CANCEL_TOKEN	69	/* struct rds_cancel_token_args */

struct rds_cancel_token_args {
	__u64 user_token;	/* not 0 */
	__u64 flags;		/* 0 */
};

/* For getsockopt(), which fills in as much of the struct as both the program and the kernel know,
 * and returns that length.
 */
#define RDS_LIMITS		70	/* struct rds_limits */

#define RDS_HAS_WINDOWS		0x01	/* regions, windows and RDS_SYNC */
#define RDS_HAS_SEND_REPORT	0x02
#define RDS_HAS_CANCEL_TOKEN	0x04
#define RDS_HAS_PEER_MONITOR	0x08
#define RDS_HAS_SEGMENTS	0x10	/* RDS_SEGMENT and RDS_GRO */
#define RDS_HAS_PORT_WATCH	0x20
#define RDS_HAS_DEADLINES	0x40	/* also RDS_CANCEL_HOST and RDS_PEER_DOWN_MS */
#define RDS_HAS_KINDS		0x80	/* RDS_MSG_KINDS */

/* Sizes are in bytes, and hold at any alignment. */
struct rds_limits {
	__u64 features;		/* RDS_HAS_* */
	__u64 max_message;
	__u64 max_transfer;
	__u64 max_region;
	__u64 max_window;
};

/* While this option, an int, is on, recvmsg() also returns RDS_CMSG_PEER_EVENT. */
#define RDS_PEER_MONITOR	71
#define RDS_CMSG_PEER_EVENT	66

#define RDS_PEER_STATE_DOWN	0
#define RDS_PEER_STATE_UP	1

#define RDS_PEER_RESTARTED	0x01	/* the peer has restarted since the last event about it */
#define RDS_PEER_EXTENDED	0x02	/* its latest link spoke the extended protocol */

struct rds_cmsg_peer_event {
	struct in6_addr addr;	/* IPv4 is mapped */
	__u32 scope_id;
	__u8 tos;
	__u8 state;		/* RDS_PEER_STATE_* */
	__u16 flags;
};

/* A send is cut into messages of this size, of which the last may be shorter. 0 turns that off. */
#define RDS_SEGMENT		72	/* int */
#define RDS_CMSG_SEGMENT	67	/* __u32; overrides the option */
/* While this option, an int, is on, one receive can return several messages from one sender. */
#define RDS_GRO			73
#define RDS_CMSG_GRO		68	/* __u32: the size of each but the last */
#define RDS_MAX_SEGMENTS	128

/* While a socket watches a port, recvmsg() also returns RDS_CMSG_PORT_EVENT. */
#define RDS_PORT_WATCH		74	/* a socket address */
#define RDS_PORT_UNWATCH	75	/* a socket address */
#define RDS_CMSG_PORT_EVENT	69
#define RDS_MAX_PORT_WATCHES	4096	/* for each socket */

#define RDS_PORT_STATE_CLOSED		0
#define RDS_PORT_STATE_OPEN		1
#define RDS_PORT_STATE_HOST_DOWN	2
#define RDS_PORT_STATE_UNKNOWN		3	/* the host is up, but cannot report ports */

#define RDS_PORT_SOCKET_GONE	0x01	/* the port's socket has closed since the last event */

struct rds_cmsg_port_event {
	struct in6_addr addr;	/* IPv4 is mapped */
	__u32 scope_id;
	__be16 port;
	__u8 state;		/* RDS_PORT_STATE_* */
	__u8 flags;
	__u32 unread_ms;	/* how long its oldest unread message had waited, or 0 */
};

/* How long a host must be silent before this socket reports it down. 0 selects the default. */
#define RDS_PEER_DOWN_MS	76	/* int */
#define RDS_MIN_PEER_DOWN_MS	100
#define RDS_MAX_PEER_DOWN_MS	600000

/* RDS_CANCEL_SENT_TO for every port of a host. */
#define RDS_CANCEL_HOST		77	/* a socket address */

/* The message is cancelled if it has not completed after this many milliseconds. */
#define RDS_CMSG_DEADLINE	70	/* __u32, not 0 */

/* This comes with each time stamp of SO_TIMESTAMPING that is read with MSG_ERRQUEUE. */
#define RDS_CMSG_TX_TIMESTAMP	71	/* struct sock_extended_err */

/* A flag of recvmsg(), with the value of MSG_EOR. A call that would return only control messages
 * then also returns one byte of payload for each of them, an RDS_KIND_* that says what it is about.
 */
#define RDS_MSG_KINDS		0x80
#define RDS_MAX_KINDS		32	/* bytes, from one call */

#define RDS_KIND_OTHER		0	/* not a status; see the control message's type */
#define RDS_KIND_MESSAGE	1	/* a delivery report */
#define RDS_KIND_READ		2
#define RDS_KIND_WRITE		3
#define RDS_KIND_ATOMIC		4
#define RDS_KIND_REVOKE		5	/* a key has been revoked */

/* The rest is for compatibility with programs that were written for Oracle's kernels. */

/* Socket options. RDS_CONN_RESET has the same number as SO_RDS_TRANSPORT, and the length of the
 * value tells them apart.
 */
#define RDS_CONN_RESET		8	/* struct rds_reset */
#define SO_RDS_TRANSPORT_UEK	9	/* the same as SO_RDS_TRANSPORT */
#define RDS6_CONN_RESET		11	/* struct rds6_reset */

struct rds_reset {
	__u8 tos;
	__u8 padding[3];
	__be32 src;		/* this host's address */
	__be32 dst;
};

struct rds6_reset {
	__u8 tos;
	__u8 padding[3];
	struct in6_addr src;
	struct in6_addr dst;
};

/* A control message. With the flag, the message itself gets an RDS_CMSG_RDMA_STATUS. */
#define RDS_CMSG_ASYNC_SEND	10
#define RDS_SEND_NOTIFY_ME	0x100

struct rds_asend_args {
	__u64 user_token;
	__u64 flags;		/* unknown bits are ignored */
};

/* Accepted for RDS_CMSG_ATOMIC_FADD and _CSWP in place of struct rds_atomic_args. */
struct rds_short_atomic_args {
	rds_rdma_cookie_t cookie;
	__u64 local_addr;
	__u64 remote_addr;
	__u64 swap_add;
	__u64 compare;
	__u64 flags;
	__u64 user_token;
};

#endif
