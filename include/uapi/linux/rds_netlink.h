/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The generic netlink family that rds-ctl uses.
 *
 * Each *_GET is a dump that takes no attributes and that anyone may ask for. The other
 * commands need CAP_NET_ADMIN. Each network namespace has its own objects. No message ever
 * holds a key.
 */
#ifndef _UAPI_LINUX_RDS_NETLINK_H
#define _UAPI_LINUX_RDS_NETLINK_H

#define RDS_GENL_NAME		"rds"
#define RDS_GENL_VERSION	1
#define RDS_GENL_PEERS		"peers"	/* the multicast group; anyone may join */

/* The comments name each command's attributes. Those in brackets are optional. */
enum {
	RDS_CMD_ZONE_ADD = 1,	/* NAME, TOS, OWNER, [BUDGET], [PEER...] */
	RDS_CMD_ZONE_DEL,	/* NAME */
	RDS_CMD_ZONE_GET,
	RDS_CMD_SRQ_SET,	/* DEVICE, [ZONE], and DEPTH or LIMIT or both */
	RDS_CMD_SRQ_GET,
	RDS_CMD_REGION_GET,
	RDS_CMD_SOCKET_GET,
	RDS_CMD_PEER_GET,
	RDS_CMD_PEER_RESET,	/* ADDRESS, [LOCAL], [TOS] */
	RDS_CMD_PEER_CHANGED,	/* sent to RDS_GENL_PEERS when a peer's STATE or MOVES changes */
	RDS_CMD_ADDRESS_ADD,	/* RDS_A_PEER_LOCAL: offer that address to peers, for more routes */
	RDS_CMD_ADDRESS_DEL,	/* RDS_A_PEER_LOCAL: stop offering that address */
	RDS_CMD_ADDRESS_GET,	/* one message for each added address, in RDS_A_PEER_LOCAL */
	RDS_CMD_ROUTE_GET,
	RDS_CMD_CHANNEL_GET,
};

#define RDS_ZONE_NAME_SIZE	16	/* with its NUL */
#define RDS_ZONE_MAX_PEERS	64
#define RDS_MAX_ADDED_ADDRESSES	4	/* in a namespace, of each family */

/* An address is always 16 bytes, with IPv4 v4-mapped. An *_AGE is a u64, in milliseconds.
 * *_PAD is only for alignment.
 */
enum {
	RDS_A_ZONE_PAD = 1,
	RDS_A_ZONE_NAME,	/* string: letters, digits, '-' and '_'; not "default" */
	RDS_A_ZONE_TOS,		/* u8, above 0 */
	RDS_A_ZONE_OWNER,	/* u32, a user id */
	RDS_A_ZONE_BUDGET,	/* u64, bytes, rounded down to pages; absent: no limit */
	RDS_A_ZONE_PEER,	/* nest of RDS_A_PEER_ADDRESS and _PREFIX, repeated; absent: any */
	RDS_A_ZONE_PINNED,	/* u64, the bytes of the pages that its regions hold */
	RDS_A_ZONE_SOCKETS,	/* u32 */
	__RDS_A_ZONE_END
};

/* RDS_CMD_PEER_GET gives one message for each peer. The totals run from when this host first dealt
 * with the peer, and include pings, heartbeats and silent transfers. ROUTE_LOCAL to ROUTE_TRANSPORT
 * describe the latest link of its channel 0, and are absent if that channel has had no link.
 *
 * RDS_CMD_ROUTE_GET gives one message for each route of each peer, the best first. It has the
 * peer's ADDRESS, LOCAL, SCOPE, TOS and TRANSPORT; ROUTE_LOCAL to ROUTE_STATE; CHANNELS; and
 * FAILURE if its state is RDS_ROUTE_FAILED.
 *
 * RDS_CMD_CHANNEL_GET gives one message for each channel. It has the same five attributes of the
 * peer; CHANNEL; ROUTE_LOCAL to ROUTE_TRANSPORT for its latest link; DIRECT; and the channel's own
 * STATE, STATE_AGE, and UNSENT to RESENT.
 */
enum {
	RDS_A_PEER_ADDRESS = 1,
	RDS_A_PEER_PREFIX,	/* u8, 0 to 128: how many of the bits must match; only in a zone */
	RDS_A_PEER_PAD,
	RDS_A_PEER_LOCAL,	/* this host's address */
	RDS_A_PEER_SCOPE,	/* u32, an interface; only with link-local addresses */
	RDS_A_PEER_TOS,		/* u8 */
	RDS_A_PEER_TRANSPORT,	/* u8, RDS_TRANS_* */
	RDS_A_PEER_STATE,	/* u8, RDS_LINK_* */
	RDS_A_PEER_STATE_AGE,
	RDS_A_PEER_PROTOCOL,	/* u8, RDS_PROTOCOL_* of its latest link; absent if it had none */
	RDS_A_PEER_UNSENT,	/* u32, messages */
	RDS_A_PEER_UNACKED,	/* u32, messages */
	RDS_A_PEER_CONGESTED,	/* u32, how many of its ports are congested */
	RDS_A_PEER_TX_MESSAGES,	/* u64, each counted once */
	RDS_A_PEER_TX_BYTES,	/* u64, of their payloads */
	RDS_A_PEER_RX_MESSAGES,	/* u64 */
	RDS_A_PEER_RX_BYTES,	/* u64 */
	RDS_A_PEER_RESENT,	/* u64, messages */
	RDS_A_PEER_RESETS,	/* u64, links that were up and ended */
	RDS_A_PEER_RESET_CAUSE,	/* u8, RDS_CAUSE_* of the last reset; absent if none */
	RDS_A_PEER_RESET_AGE,	/* of the last reset; absent if none */
	RDS_A_PEER_FAILURE,	/* u8, RDS_CAUSE_* of the last attempt; absent once a link is up */
	RDS_A_PEER_REFUSALS,	/* u64, our transfers and atomics whose key it refused */
	RDS_A_PEER_REFUSED_AGE,	/* of the last refusal; absent with the next two if none */
	RDS_A_PEER_REFUSED_PORT,	/* u16, of the local socket that sent that operation */
	RDS_A_PEER_REFUSED_TOKEN,	/* u64; only in a dump, and only for CAP_NET_ADMIN */
	RDS_A_PEER_CHANNELS,	/* u8, how many channels have a link that is up */
	RDS_A_PEER_MOVES,	/* u64, times that a channel came up on another route than before */
	RDS_A_PEER_MOVE_CAUSE,	/* u8, RDS_CAUSE_* of the last move; absent if none */
	RDS_A_PEER_MOVE_AGE,	/* of the last move; absent if none */
	RDS_A_PEER_ROUTE_LOCAL,	/* the address that links leave from */
	RDS_A_PEER_ROUTE_REMOTE,
	RDS_A_PEER_ROUTE_TRANSPORT,	/* u8, RDS_TRANS_* */
	RDS_A_PEER_ROUTE_STATE,	/* u8, RDS_ROUTE_* */
	RDS_A_PEER_CHANNEL,	/* u8, 0 to 15 */
	RDS_A_PEER_DIRECT,	/* flag: its link is up, and adapters run its transfers */
	__RDS_A_PEER_END
};

enum {
	RDS_ROUTE_USABLE,	/* the route works, or is not known to have failed */
	RDS_ROUTE_FAILED,	/* a link or an attempt failed, and no link has lasted since */
	RDS_ROUTE_DOWN,		/* a port at either end is down, or an adapter or module is gone */
};

enum {
	RDS_LINK_IDLE,		/* there is no link, and no need of one */
	RDS_LINK_CONNECTING,	/* a link is wanted; this lasts over any number of attempts */
	RDS_LINK_UP,
};

enum {
	RDS_PROTOCOL_BASE,
	RDS_PROTOCOL_EXTENDED,
};

/* Why a link ended, or never came up. More may be added. */
enum {
	RDS_CAUSE_FAULT = 1,	/* an error on this host, such as lack of memory */
	RDS_CAUSE_HANGUP,	/* the other end closed it */
	RDS_CAUSE_SILENCE,	/* the other end did not answer in time */
	RDS_CAUSE_REJECTED,	/* the other host answered, and refused the link */
	RDS_CAUSE_UNREACHABLE,	/* there is no route or neighbour */
	RDS_CAUSE_REPLACED,	/* the other end dialled anew */
	RDS_CAUSE_ADMIN,	/* a reset was asked for, or a zone or a setting changed */
	RDS_CAUSE_CANCEL,	/* a local socket needed back memory that the link was using */
	RDS_CAUSE_PROTOCOL,	/* the other end broke the rules of the wire */
	RDS_CAUSE_BAD_KEY,	/* the other adapter refused our transfer */
	RDS_CAUSE_PEER_BAD_KEY,	/* our adapter refused a transfer; Soft-RoCE does not report it */
	RDS_CAUSE_REMOVED,	/* the adapter, address, zone or module went away */
	RDS_CAUSE_IDLE,		/* the link was unused; only traced, and not counted as a reset */
	RDS_CAUSE_PORT_DOWN,	/* a port of its route went down, or the route was deleted */
	RDS_CAUSE_BETTER_ROUTE,	/* its channel returned to a better route; not a reset */
};

/* RDS_CMD_SRQ_GET gives one message for each shared receive queue. An adapter that has no queue in
 * a zone gets a message without SIZE and the attributes that follow it.
 */
enum {
	RDS_A_SRQ_PAD = 1,
	RDS_A_SRQ_DEVICE,	/* string */
	RDS_A_SRQ_ZONE,		/* string; absent for the default zone */
	RDS_A_SRQ_LINKS,	/* u32, the links that receive into the queue */
	RDS_A_SRQ_SIZE,		/* u32, the buffers that the adapter's queue can take */
	RDS_A_SRQ_DEPTH,	/* u32, the buffers that it may grow to */
	RDS_A_SRQ_LIMIT,	/* u32, it grows when fewer buffers are left; 0 for never */
	RDS_A_SRQ_BUFFERS,	/* u32, the buffers that it has now */
	RDS_A_SRQ_POSTED,	/* u32, how many of those are posted and have not completed */
	RDS_A_SRQ_CLOSED,	/* u32, links that have closed, and may each have lost a buffer */
	RDS_A_SRQ_EVENTS,	/* u64, times that it has fallen below its limit */
	RDS_A_SRQ_RETIRED,	/* flag: new links get another queue */
	RDS_A_SRQ_VECTOR,	/* u32, its links' interrupt vector; absent for the common queue */
	__RDS_A_SRQ_END
};

/* RDS_CMD_REGION_GET gives one message for each handle of each socket. All of a socket's classic
 * registrations, such as RDS_GET_MR's, get one more message together, without ID and the attributes
 * that follow it.
 */
enum {
	RDS_A_REGION_PAD = 1,
	RDS_A_REGION_ADDRESS,	/* of the socket */
	RDS_A_REGION_PORT,	/* u16 */
	RDS_A_REGION_ZONE,	/* string; absent for the default zone */
	RDS_A_REGION_OWNER,	/* u32, the user who added it; if classic, the socket's */
	RDS_A_REGION_BYTES,	/* u64 */
	RDS_A_REGION_WINDOWS,	/* u32, this socket's live windows on the region */
	RDS_A_REGION_ID,	/* u64, the same for all handles on one region */
	RDS_A_REGION_HANDLE,	/* u64 */
	RDS_A_REGION_ACCESS,	/* u32, RDS_ACCESS_* */
	RDS_A_REGION_PID,	/* u32, of the process that added it; 0 if that has gone */
	__RDS_A_REGION_END
};

#define RDS_MAX_AWAITED		8

/* RDS_CMD_SOCKET_GET gives one message for each socket. An unbound one lacks ADDRESS to ZONE. */
enum {
	RDS_A_SOCKET_PAD = 1,
	RDS_A_SOCKET_INODE,	/* u64, as in the links of /proc/PID/fd */
	RDS_A_SOCKET_OWNER,	/* u32, a user id */
	RDS_A_SOCKET_ADDRESS,
	RDS_A_SOCKET_SCOPE,	/* u32, an interface; only with a link-local address */
	RDS_A_SOCKET_PORT,	/* u16 */
	RDS_A_SOCKET_TRANSPORT,	/* u8, as SO_RDS_TRANSPORT reads */
	RDS_A_SOCKET_TOS,	/* u8 */
	RDS_A_SOCKET_ZONE,	/* string; absent for the default zone */
	RDS_A_SOCKET_SEND_MESSAGES,	/* u32, not yet acknowledged */
	RDS_A_SOCKET_SEND_BYTES,	/* u64, of their payloads */
	RDS_A_SOCKET_SEND_LIMIT,	/* u64, the most such bytes for any one host */
	RDS_A_SOCKET_RECV_MESSAGES,	/* u32, not yet read */
	RDS_A_SOCKET_RECV_BYTES,	/* u64 */
	RDS_A_SOCKET_RECV_LIMIT,	/* u64 */
	RDS_A_SOCKET_STATUSES,	/* u32, not yet read */
	RDS_A_SOCKET_CONGESTED,	/* flag: senders to it are being stopped */
	RDS_A_SOCKET_AWAITED,	/* nest of ADDRESS and PORT, for up to RDS_MAX_AWAITED ports that
				 * have stopped this socket and are congested now
				 */
	RDS_A_SOCKET_PINNED,	/* u64, bytes of its regions, registrations and running transfers */
	RDS_A_SOCKET_KEYS,	/* u32, its live keys */
	RDS_A_SOCKET_FULL,	/* flag: its send buffer has no room for some host */
	RDS_A_SOCKET_RECV_AGE,	/* u64, ms that its oldest unread message has waited, if any */
	RDS_A_SOCKET_FULL_HOST,	/* nest of ADDRESS and SEND_BYTES, for up to RDS_MAX_AWAITED hosts
				 * that hold the send buffer
				 */
	__RDS_A_SOCKET_END
};

#endif
