/* SPDX-License-Identifier: GPL-2.0 */
/* The control messages of one sendmsg(), read once. */
#ifndef RDS_SOCKET_CONTROL_H
#define RDS_SOCKET_CONTROL_H

#include <linux/bits.h>
#include <linux/rds_ext.h>
#include <linux/socket.h>

struct rds_control {
	unsigned int types;	/* BIT() of the place of each that is present */
	bool invalid;		/* one is unknown, short, or not to be combined */
	struct rds_rdma_args transfer;
	struct rds_atomic_args atomic;
	int atomic_type;
	struct rds_get_mr_args map;
	struct rds_window_args window;
	u64 cookie;
	u32 zerocopy_cookie;
	struct rds_asend_args async;
};

/* Our own type is 64. It takes a place that no other has, to fit in a word and a table. */
#define RDS_CONTROL_WINDOW	0

static inline unsigned int rds_control_place(int type)
{
	return type == RDS_CMSG_WINDOW_BIND ? RDS_CONTROL_WINDOW : type;
}

#define RDS_CONTROL_ATOMICS \
	(BIT(RDS_CMSG_ATOMIC_FADD) | BIT(RDS_CMSG_MASKED_ATOMIC_FADD) | \
	 BIT(RDS_CMSG_ATOMIC_CSWP) | BIT(RDS_CMSG_MASKED_ATOMIC_CSWP))

static inline bool rds_control_has(const struct rds_control *control, int type)
{
	return control->types & BIT(rds_control_place(type));
}

int rds_control_parse(struct msghdr *mh, struct rds_control *control);

#endif
