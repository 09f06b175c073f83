// SPDX-License-Identifier: GPL-2.0
/* The family's commands and what each accepts. <linux/rds_netlink.h> describes them. */
#include <linux/module.h>

#include "admin/admin.h"
#include "admin/netlink.h"

#define RDS_NAME_POLICY(size)	{ .type = NLA_NUL_STRING, .len = (size) - 1 }

const struct nla_policy rds_peer_policy[__RDS_A_PEER_END] = {
	[RDS_A_PEER_ADDRESS]	= NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_A_PEER_PREFIX]	= NLA_POLICY_MAX(NLA_U8, 128),
};

static const struct nla_policy rds_zone_policy[] = {
	[RDS_A_ZONE_NAME]	= RDS_NAME_POLICY(RDS_ZONE_NAME_SIZE),
	[RDS_A_ZONE_TOS]	= NLA_POLICY_MIN(NLA_U8, 1),
	[RDS_A_ZONE_OWNER]	= { .type = NLA_U32 },
	[RDS_A_ZONE_BUDGET]	= { .type = NLA_U64 },
	[RDS_A_ZONE_PEER]	= NLA_POLICY_NESTED(rds_peer_policy),
};

static const struct nla_policy rds_srq_policy[] = {
	[RDS_A_SRQ_DEVICE]	= RDS_NAME_POLICY(RDS_DEVICE_NAME_SIZE),
	[RDS_A_SRQ_ZONE]	= RDS_NAME_POLICY(RDS_ZONE_NAME_SIZE),
	[RDS_A_SRQ_DEPTH]	= { .type = NLA_U32 },
	[RDS_A_SRQ_LIMIT]	= { .type = NLA_U32 },
};

static const struct genl_ops rds_commands[] = {
	{
		.cmd = RDS_CMD_ZONE_ADD,
		.doit = rds_zone_add_doit,
		.policy = rds_zone_policy,
		.maxattr = RDS_A_ZONE_PEER,
		.flags = GENL_ADMIN_PERM,
	}, {
		.cmd = RDS_CMD_ZONE_DEL,
		.doit = rds_zone_del_doit,
		.policy = rds_zone_policy,
		.maxattr = RDS_A_ZONE_NAME,
		.flags = GENL_ADMIN_PERM,
	}, {
		.cmd = RDS_CMD_SRQ_SET,
		.doit = rds_srq_set_doit,
		.policy = rds_srq_policy,
		.maxattr = RDS_A_SRQ_LIMIT,
		.flags = GENL_ADMIN_PERM,
	},
	{ .cmd = RDS_CMD_ZONE_GET, .dumpit = rds_zone_dumpit },
	{ .cmd = RDS_CMD_SRQ_GET, .dumpit = rds_srq_dumpit },
	{ .cmd = RDS_CMD_REGION_GET, .dumpit = rds_region_dumpit },
};

/* Deleting a zone waits for its links, which must not hold up other families. */
static struct genl_family rds_genl_family __ro_after_init = {
	.name = RDS_GENL_NAME,
	.version = RDS_GENL_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = rds_commands,
	.n_ops = ARRAY_SIZE(rds_commands),
};

int rds_netlink_check_namespace(struct genl_info *info)
{
	if (net_eq(genl_info_net(info), &init_net))
		return 0;
	return rds_refuse(info->extack, -EOPNOTSUPP,
			  "RDMA works only in the initial network namespace");
}

/* Starts one message of a dump. Returns NULL if there is no room. */
void *rds_dump_begin(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);

	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &rds_genl_family,
			   NLM_F_MULTI, request->cmd);
}

/* Ends it; or takes it back if filling it gave @err, which is passed on. */
int rds_dump_end(struct sk_buff *skb, void *header, int err)
{
	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

int __init rds_netlink_init(void)
{
	return genl_register_family(&rds_genl_family);
}

void rds_netlink_exit(void)
{
	genl_unregister_family(&rds_genl_family);
}
