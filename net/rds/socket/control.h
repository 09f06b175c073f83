/* SPDX-License-Identifier: GPL-2.0 */
/* The parsed form of the control messages of one sendmsg() call. */
#ifndef RDS_SOCKET_CONTROL_H
#define RDS_SOCKET_CONTROL_H

#include <linux/bits.h>
#include <linux/rds_ext.h>
#include <linux/socket.h>

/**
 * struct rds_control - the control messages of one sendmsg() call
 * @types: has BIT(rds_control_index(type)) set for each SOL_RDS type that is present
 * @invalid: a control message is unknown or malformed, or conflicts with another
 * @transfer: the data of RDS_CMSG_RDMA_ARGS
 * @atomic: the data of any of the four atomic types, in its long form
 * @atomic_type: which of those four types it was
 * @map: the data of RDS_CMSG_RDMA_MAP
 * @window: the data of RDS_CMSG_WINDOW_BIND
 * @cookie: the data of RDS_CMSG_RDMA_DEST
 * @zerocopy_cookie: the data of RDS_CMSG_ZCOPY_COOKIE
 * @segment_size: the data of RDS_CMSG_SEGMENT
 * @deadline_ms: the data of RDS_CMSG_DEADLINE
 * @tsflags: the data of SO_TIMESTAMPING, which is at level SOL_SOCKET
 * @has_tsflags: @tsflags is present
 * @async: the data of RDS_CMSG_ASYNC_SEND
 * @report: the data of RDS_CMSG_SEND_REPORT
 *
 * The struct is private to the sending task. rds_control_parse() does not zero it, so a member that
 * holds data is uninitialized unless @types or @has_tsflags says that it is present.
 */
struct rds_control {
	unsigned int types;
	bool invalid;
	struct rds_rdma_args transfer;
	struct rds_atomic_args atomic;
	int atomic_type;
	struct rds_get_mr_args map;
	struct rds_window_args window;
	u64 cookie;
	u32 zerocopy_cookie;
	u32 segment_size;
	u32 deadline_ms;
	u32 tsflags;
	bool has_tsflags;
	struct rds_asend_args async;
	struct rds_send_report_args report;
};

/* Each type of control message has a small index, for use in bit masks and in the table of rules.
 * A type below 16 is its own index. Our additions are numbered from 64, so they are mapped to the
 * indexes below. Any other type gets index 0, which no rule accepts.
 */
#define RDS_CONTROL_WINDOW	16
#define RDS_CONTROL_REPORT	17
#define RDS_CONTROL_SEGMENT	18
#define RDS_CONTROL_DEADLINE	19

static inline unsigned int rds_control_index(int type)
{
	if (type == RDS_CMSG_WINDOW_BIND)
		return RDS_CONTROL_WINDOW;
	if (type == RDS_CMSG_SEND_REPORT)
		return RDS_CONTROL_REPORT;
	if (type == RDS_CMSG_SEGMENT)
		return RDS_CONTROL_SEGMENT;
	if (type == RDS_CMSG_DEADLINE)
		return RDS_CONTROL_DEADLINE;
	if (type > 0 && type < RDS_CONTROL_WINDOW)
		return type;
	return 0;
}

#define RDS_CONTROL_ATOMICS \
	(BIT(RDS_CMSG_ATOMIC_FADD) | BIT(RDS_CMSG_MASKED_ATOMIC_FADD) | \
	 BIT(RDS_CMSG_ATOMIC_CSWP) | BIT(RDS_CMSG_MASKED_ATOMIC_CSWP))

static inline bool rds_control_has(const struct rds_control *control, int type)
{
	return control->types & BIT(rds_control_index(type));
}

int rds_control_parse(struct msghdr *mh, struct rds_control *control);

static inline bool rds_control_is_port_probe(const struct rds_control *control)
{
	return rds_control_has(control, RDS_CMSG_SEND_REPORT) &&
	       (control->report.flags & RDS_REPORT_PROBE);
}

#endif
