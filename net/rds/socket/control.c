// SPDX-License-Identifier: GPL-2.0
/* Parsing of sendmsg()'s control messages into struct rds_control. The list is read once, before
 * the send changes any state. A table gives each type's size, and the types that it excludes.
 */
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/net_tstamp.h>
#include <linux/nospec.h>
#include <linux/string.h>

#include "socket/control.h"

#define RDS_CONTROL_COOKIES	(BIT(RDS_CMSG_RDMA_DEST) | BIT(RDS_CMSG_RDMA_MAP) | \
				 BIT(RDS_CONTROL_WINDOW))
#define RDS_CONTROL_OFFERS	(RDS_CONTROL_COOKIES | BIT(RDS_CMSG_ZCOPY_COOKIE))
#define RDS_CONTROL_RECEIPTS	(BIT(RDS_CMSG_ASYNC_SEND) | BIT(RDS_CONTROL_REPORT))
#define RDS_CONTROL_TRANSFER	BIT(RDS_CMSG_RDMA_ARGS)
#define RDS_CONTROL_OPERATIONS	(RDS_CONTROL_TRANSFER | RDS_CONTROL_ATOMICS)

#define RDS_AT(member)	offsetof(struct rds_control, member)

/**
 * struct rds_control_rule - how to parse one type of control message
 * @offset: where in struct rds_control its data is stored
 * @size: the minimum length of its data, or 0 if the type cannot be sent
 * @excludes: the bits of the types that must not have come earlier in the same call
 * @exact: data that is longer than @size is refused, and not truncated
 */
struct rds_control_rule {
	size_t offset;
	size_t size;
	unsigned int excludes;
	bool exact;
};

/* A message may carry a cookie or have operations, but not both. A zero-copy message may not have
 * operations either.
 */
static const struct rds_control_rule rds_control_rules[] = {
	[RDS_CONTROL_WINDOW] = {
		RDS_AT(window), sizeof(struct rds_window_args),
		RDS_CONTROL_COOKIES | RDS_CONTROL_OPERATIONS, true,
	},
	[RDS_CMSG_RDMA_ARGS] = {
		RDS_AT(transfer), sizeof(struct rds_rdma_args),
		RDS_CONTROL_TRANSFER | RDS_CONTROL_OFFERS,
	},
	[RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP] = {
		RDS_AT(atomic), sizeof(struct rds_atomic_args),
		RDS_CONTROL_ATOMICS | RDS_CONTROL_OFFERS,
	},
	[RDS_CMSG_RDMA_DEST] = {
		RDS_AT(cookie), sizeof(rds_rdma_cookie_t),
		RDS_CONTROL_COOKIES | RDS_CONTROL_OPERATIONS,
	},
	[RDS_CMSG_RDMA_MAP] = {
		RDS_AT(map), sizeof(struct rds_get_mr_args),
		RDS_CONTROL_COOKIES | RDS_CONTROL_OPERATIONS,
	},
	[RDS_CMSG_ZCOPY_COOKIE] = {
		RDS_AT(zerocopy_cookie), sizeof(u32), RDS_CONTROL_OPERATIONS,
	},
	[RDS_CMSG_ASYNC_SEND] = {
		RDS_AT(async), sizeof(struct rds_asend_args), RDS_CONTROL_RECEIPTS,
	},
	[RDS_CONTROL_REPORT] = {
		RDS_AT(report), sizeof(struct rds_send_report_args), RDS_CONTROL_RECEIPTS, true,
	},
	[RDS_CONTROL_SEGMENT] = {
		RDS_AT(segment_size), sizeof(u32), BIT(RDS_CONTROL_SEGMENT), true,
	},
	[RDS_CONTROL_DEADLINE] = {
		RDS_AT(deadline_ms), sizeof(u32), BIT(RDS_CONTROL_DEADLINE), true,
	},
};

/* The two unmasked atomics also accept struct rds_short_atomic_args, told apart by its length. */
static bool rds_control_is_short_atomic(const struct cmsghdr *cmsg)
{
	return (cmsg->cmsg_type == RDS_CMSG_ATOMIC_FADD ||
		cmsg->cmsg_type == RDS_CMSG_ATOMIC_CSWP) &&
	       cmsg->cmsg_len == CMSG_LEN(sizeof(struct rds_short_atomic_args));
}

static void rds_control_store_short_atomic(struct rds_control *control, struct cmsghdr *cmsg)
{
	struct rds_short_atomic_args args;

	memcpy(&args, CMSG_DATA(cmsg), sizeof(args));
	control->atomic = (struct rds_atomic_args) {
		.cookie = args.cookie,
		.local_addr = args.local_addr,
		.remote_addr = args.remote_addr,
		.cswp = { .compare = args.compare, .swap = args.swap_add },
		.flags = args.flags,
		.user_token = args.user_token,
	};
	if (cmsg->cmsg_type == RDS_CMSG_ATOMIC_FADD)
		control->atomic.fadd.add = args.swap_add;
}

/* Stores a control message of level SOL_RDS. Returns false if it is invalid. */
static bool rds_control_store(struct rds_control *control, struct cmsghdr *cmsg)
{
	unsigned int index = rds_control_index(cmsg->cmsg_type);
	const struct rds_control_rule *rule;

	rule = &rds_control_rules[array_index_nospec(index, ARRAY_SIZE(rds_control_rules))];
	if (!rule->size || (control->types & rule->excludes) ||
	    (rule->exact && cmsg->cmsg_len != CMSG_LEN(rule->size)))
		return false;

	if (cmsg->cmsg_len >= CMSG_LEN(rule->size))
		memcpy((void *)control + rule->offset, CMSG_DATA(cmsg), rule->size);
	else if (rds_control_is_short_atomic(cmsg))
		rds_control_store_short_atomic(control, cmsg);
	else
		return false;

	control->types |= BIT(index);
	if (BIT(index) & RDS_CONTROL_ATOMICS)
		control->atomic_type = cmsg->cmsg_type;
	if (index == RDS_CONTROL_DEADLINE)
		return control->deadline_ms != 0;
	if (index == RDS_CONTROL_REPORT)
		return !(control->report.flags & ~RDS_REPORT_PROBE);
	return true;
}

/* Stores a control message of level SOL_SOCKET. Returns false if it is malformed, or if it would
 * have an effect on UDP that RDS cannot provide. All other types are ignored.
 */
static bool rds_control_store_generic(struct rds_control *control, struct cmsghdr *cmsg)
{
	switch (cmsg->cmsg_type) {
	case SO_TIMESTAMPING_OLD:
	case SO_TIMESTAMPING_NEW:
		if (cmsg->cmsg_len != CMSG_LEN(sizeof(control->tsflags)))
			return false;
		memcpy(&control->tsflags, CMSG_DATA(cmsg), sizeof(control->tsflags));
		control->has_tsflags = true;
		return !(control->tsflags & ~SOF_TIMESTAMPING_TX_RECORD_MASK);
	case SO_MARK:
	case SO_PRIORITY:
	case SCM_TXTIME:
		return false;
	default:
		return true;
	}
}

/**
 * rds_control_parse() - parse the control messages of a sendmsg() call
 * @mh: the call's message header
 * @control: receives the result
 *
 * Most faults only set @control->invalid. The caller checks that flag later, because other errors
 * of sendmsg(), such as -EMSGSIZE, take precedence over them.
 *
 * Return: 0, or -EINVAL if the list is malformed or RDS_CMSG_RDMA_ARGS is too short.
 */
int rds_control_parse(struct msghdr *mh, struct rds_control *control)
{
	struct cmsghdr *cmsg;

	control->types = 0;
	control->invalid = false;
	control->has_tsflags = false;
	for_each_cmsghdr(cmsg, mh) {
		if (!CMSG_OK(mh, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_SOCKET && !rds_control_store_generic(control, cmsg))
			control->invalid = true;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_ARGS &&
		    cmsg->cmsg_len < CMSG_LEN(sizeof(control->transfer)))
			return -EINVAL;
		if (!rds_control_store(control, cmsg))
			control->invalid = true;
	}
	return 0;
}
