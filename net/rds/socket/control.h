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
	u32 segment_size;
	u32 deadline_ms;
	u32 tsflags;		/* these two are for SO_TIMESTAMPING */
	bool has_tsflags;
	struct rds_asend_args async;
	struct rds_send_report_args report;
};

/* Our own types count from 64. To fit in a word and a table, they take the places after
 * the others. Place 0 is no type's.
 */
#define RDS_CONTROL_WINDOW	16
#define RDS_CONTROL_REPORT	17
#define RDS_CONTROL_SEGMENT	18
#define RDS_CONTROL_DEADLINE	19

static inline unsigned int rds_control_place(int type)
{
	if (type == RDS_CMSG_WINDOW_BIND)
		return RDS_CONTROL_WINDOW;
	if (type == RDS_CMSG_SEND_REPORT)
		return RDS_CONTROL_REPORT;
	if (type == RDS_CMSG_SEGMENT)
		return RDS_CONTROL_SEGMENT;
	if (type == RDS_CMSG_DEADLINE)
		return RDS_CONTROL_DEADLINE;
	return type > 0 && type < RDS_CONTROL_WINDOW ? type : 0;
}

#define RDS_CONTROL_ATOMICS \
	(BIT(RDS_CMSG_ATOMIC_FADD) | BIT(RDS_CMSG_MASKED_ATOMIC_FADD) | \
	 BIT(RDS_CMSG_ATOMIC_CSWP) | BIT(RDS_CMSG_MASKED_ATOMIC_CSWP))

static inline bool rds_control_has(const struct rds_control *control, int type)
{
	return control->types & BIT(rds_control_place(type));
}

int rds_control_parse(struct msghdr *mh, struct rds_control *control);

static inline bool rds_control_is_knock(const struct rds_control *control)
{
	return rds_control_has(control, RDS_CMSG_SEND_REPORT) &&
	       (control->report.flags & RDS_REPORT_PROBE);
}

#endif
