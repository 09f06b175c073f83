// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "socket/control.h"

#define RDS_CONTROL_COOKIES	(BIT(RDS_CMSG_RDMA_DEST) | BIT(RDS_CMSG_RDMA_MAP))
#define RDS_CONTROL_TRANSFER	BIT(RDS_CMSG_RDMA_ARGS)

#define RDS_ATOMIC_RULE \
	{ sizeof(struct rds_atomic_args), RDS_CONTROL_ATOMICS | RDS_CONTROL_COOKIES }

/* A message offers memory or uses somebody's, never both. */
static const struct rds_control_rule {
	size_t size;		/* the least; 0 if the type cannot be sent */
	unsigned int excludes;
} rds_control_rules[] = {
	[RDS_CMSG_RDMA_ARGS] = {
		sizeof(struct rds_rdma_args),
		RDS_CONTROL_TRANSFER | RDS_CONTROL_COOKIES,
	},
	[RDS_CMSG_RDMA_DEST] = { sizeof(rds_rdma_cookie_t), ~0U },
	[RDS_CMSG_RDMA_MAP] = { sizeof(struct rds_get_mr_args), ~0U },
	[RDS_CMSG_ATOMIC_FADD] = RDS_ATOMIC_RULE,
	[RDS_CMSG_ATOMIC_CSWP] = RDS_ATOMIC_RULE,
	[RDS_CMSG_MASKED_ATOMIC_FADD] = RDS_ATOMIC_RULE,
	[RDS_CMSG_MASKED_ATOMIC_CSWP] = RDS_ATOMIC_RULE,
};

static bool rds_control_allows(const struct rds_control *control,
			       const struct cmsghdr *cmsg)
{
	const struct rds_control_rule *rule;

	if ((unsigned int)cmsg->cmsg_type >= ARRAY_SIZE(rds_control_rules))
		return false;
	rule = &rds_control_rules[cmsg->cmsg_type];
	return rule->size && cmsg->cmsg_len >= CMSG_LEN(rule->size) &&
	       !(control->types & rule->excludes);
}

static void rds_control_store(struct rds_control *control, struct cmsghdr *cmsg)
{
	control->types |= BIT(cmsg->cmsg_type);
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_ARGS:
		memcpy(&control->transfer, CMSG_DATA(cmsg), sizeof(control->transfer));
		break;
	case RDS_CMSG_RDMA_DEST:
		memcpy(&control->cookie, CMSG_DATA(cmsg), sizeof(control->cookie));
		break;
	case RDS_CMSG_RDMA_MAP:
		memcpy(&control->map, CMSG_DATA(cmsg), sizeof(control->map));
		break;
	}
}

/* Fails only on a malformed list or a short transfer. Other faults set
 * @control->invalid, because sendmsg() has errors that come before them.
 */
int rds_control_parse(struct msghdr *mh, struct rds_control *control)
{
	struct cmsghdr *cmsg;

	control->types = 0;
	control->invalid = false;
	for_each_cmsghdr(cmsg, mh) {
		if (!CMSG_OK(mh, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_ARGS &&
		    cmsg->cmsg_len < CMSG_LEN(sizeof(control->transfer)))
			return -EINVAL;
		if (rds_control_allows(control, cmsg))
			rds_control_store(control, cmsg);
		else
			control->invalid = true;
	}
	return 0;
}
