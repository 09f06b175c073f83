/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The generic netlink family that rds-ctl uses.
 *
 * Each *_GET is a dump that takes no attributes and that anyone may ask for. The other
 * commands need CAP_NET_ADMIN. Zones and receive queues exist only in the initial network
 * namespace. No message ever holds a key.
 */
#ifndef _UAPI_LINUX_RDS_NETLINK_H
#define _UAPI_LINUX_RDS_NETLINK_H

#define RDS_GENL_NAME		"rds"
#define RDS_GENL_VERSION	1

enum {
	RDS_CMD_ZONE_ADD = 1,	/* NAME, TOS and OWNER; perhaps BUDGET and PEERs */
	RDS_CMD_ZONE_DEL,	/* NAME */
	RDS_CMD_ZONE_GET,
	RDS_CMD_SRQ_SET,	/* DEVICE; perhaps ZONE; DEPTH, LIMIT or both */
	RDS_CMD_SRQ_GET,
	RDS_CMD_REGION_GET,
};

#define RDS_ZONE_NAME_SIZE	16	/* with its NUL */
#define RDS_ZONE_MAX_PEERS	64

/* An address is always 16 bytes, with IPv4 v4-mapped. *_PAD is only for alignment. */
enum {
	RDS_A_ZONE_PAD = 1,
	RDS_A_ZONE_NAME,	/* string: letters, digits, '-' and '_'; not "default" */
	RDS_A_ZONE_TOS,		/* u8, above 0 */
	RDS_A_ZONE_OWNER,	/* u32, a user id */
	RDS_A_ZONE_BUDGET,	/* u64, bytes, rounded down to pages; absent: no limit */
	RDS_A_ZONE_PEER,	/* nest of RDS_A_PEER_*, repeated; absent: any host */
	RDS_A_ZONE_PINNED,	/* u64, the bytes of the pages that its regions hold */
	RDS_A_ZONE_SOCKETS,	/* u32 */
	__RDS_A_ZONE_END
};

enum {
	RDS_A_PEER_ADDRESS = 1,
	RDS_A_PEER_PREFIX,	/* u8, 0 to 128: how many of the 128 bits must match */
	__RDS_A_PEER_END
};

/* One message for each queue. An adapter that has none in a zone gets one without SIZE
 * and all that follows it.
 */
enum {
	RDS_A_SRQ_PAD = 1,
	RDS_A_SRQ_DEVICE,	/* string */
	RDS_A_SRQ_ZONE,		/* string; absent for the default zone */
	RDS_A_SRQ_LINKS,	/* u32, that receive into it */
	RDS_A_SRQ_SIZE,		/* u32, the buffers that the adapter's queue can take */
	RDS_A_SRQ_DEPTH,	/* u32, the buffers that it may grow to */
	RDS_A_SRQ_LIMIT,	/* u32, it grows when fewer are left; 0: never */
	RDS_A_SRQ_BUFFERS,	/* u32, that it has */
	RDS_A_SRQ_POSTED,	/* u32, of those, given to the adapter and not yet seen back */
	RDS_A_SRQ_CLOSED,	/* u32, links that have left, each perhaps with a buffer */
	RDS_A_SRQ_EVENTS,	/* u64, times that it has fallen below its limit */
	RDS_A_SRQ_RETIRED,	/* flag: new links get another queue */
	__RDS_A_SRQ_END
};

/* One message for each handle of each socket. All of a socket's classic registrations
 * together get one more, without ID and all that follows it.
 */
enum {
	RDS_A_REGION_PAD = 1,
	RDS_A_REGION_ADDRESS,	/* of the socket */
	RDS_A_REGION_PORT,	/* u16 */
	RDS_A_REGION_ZONE,	/* string; absent for the default zone */
	RDS_A_REGION_OWNER,	/* u32, the user who added it; if classic, the socket's */
	RDS_A_REGION_BYTES,	/* u64 */
	RDS_A_REGION_WINDOWS,	/* u32, the live ones of this socket */
	RDS_A_REGION_ID,	/* u64, the same for all handles on one region */
	RDS_A_REGION_HANDLE,	/* u64 */
	RDS_A_REGION_ACCESS,	/* u32, RDS_ACCESS_* */
	RDS_A_REGION_PID,	/* u32, of the process that added it; 0 if that has gone */
	__RDS_A_REGION_END
};

#endif
