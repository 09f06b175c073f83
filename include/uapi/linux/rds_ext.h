/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* What these modules accept and report beyond <linux/rds.h>. */
#ifndef _UAPI_LINUX_RDS_EXT_H
#define _UAPI_LINUX_RDS_EXT_H

#include <linux/rds.h>

/* A status: the peer cannot run this operation. Its message was not sent. */
#define RDS_RDMA_UNSUPPORTED	64

/* The rest is the dialect of Oracle's kernels and tools. */

/* Socket options. The first shares its number with SO_RDS_TRANSPORT, and is told
 * from it by its length.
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
