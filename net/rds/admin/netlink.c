// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family: its commands and their policies, and the framing of dumps and
 * notifications. <linux/rds_netlink.h> describes the commands.
 */
#include <linux/module.h>

#include "admin/admin.h"
#include "admin/netlink.h"

/* A notification has room for every attribute of a peer, as if each were as long as an address. */
#define RDS_NOTIFY_SIZE		(__RDS_A_PEER_END * nla_total_size(sizeof(struct in6_addr)))
#define RDS_NAME_POLICY(size)	{ .type = NLA_NUL_STRING, .len = (size) - 1 }

const struct nla_policy rds_prefix_policy[RDS_A_PEER_PREFIX + 1] = {
	[RDS_A_PEER_ADDRESS]	= NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_A_PEER_PREFIX]	= NLA_POLICY_MAX(NLA_U8, 128),
};

static const struct nla_policy rds_zone_policy[] = {
	[RDS_A_ZONE_NAME]	= RDS_NAME_POLICY(RDS_ZONE_NAME_SIZE),
	[RDS_A_ZONE_TOS]	= NLA_POLICY_MIN(NLA_U8, 1),
	[RDS_A_ZONE_OWNER]	= { .type = NLA_U32 },
	[RDS_A_ZONE_BUDGET]	= { .type = NLA_U64 },
	[RDS_A_ZONE_PEER]	= NLA_POLICY_NESTED(rds_prefix_policy),
};

static const struct nla_policy rds_srq_policy[] = {
	[RDS_A_SRQ_DEVICE]	= RDS_NAME_POLICY(RDS_DEVICE_NAME_SIZE),
	[RDS_A_SRQ_ZONE]	= RDS_NAME_POLICY(RDS_ZONE_NAME_SIZE),
	[RDS_A_SRQ_DEPTH]	= { .type = NLA_U32 },
	[RDS_A_SRQ_LIMIT]	= { .type = NLA_U32 },
};

static const struct nla_policy rds_reset_policy[] = {
	[RDS_A_PEER_ADDRESS]	= NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_A_PEER_LOCAL]	= NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_A_PEER_TOS]	= { .type = NLA_U8 },
};

static const struct nla_policy rds_address_policy[] = {
	[RDS_A_PEER_LOCAL]	= NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
};

/* Anyone may dump. Zones and receive queues take an adapter's resources, so changing them needs
 * CAP_NET_ADMIN on the host. The other changes need it only over the network namespace.
 */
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
	}, {
		.cmd = RDS_CMD_PEER_RESET,
		.doit = rds_peer_reset_doit,
		.policy = rds_reset_policy,
		.maxattr = RDS_A_PEER_TOS,
		.flags = GENL_UNS_ADMIN_PERM,
	}, {
		.cmd = RDS_CMD_ADDRESS_ADD,
		.doit = rds_address_add_doit,
		.policy = rds_address_policy,
		.maxattr = RDS_A_PEER_LOCAL,
		.flags = GENL_UNS_ADMIN_PERM,
	}, {
		.cmd = RDS_CMD_ADDRESS_DEL,
		.doit = rds_address_del_doit,
		.policy = rds_address_policy,
		.maxattr = RDS_A_PEER_LOCAL,
		.flags = GENL_UNS_ADMIN_PERM,
	},
	{ .cmd = RDS_CMD_ZONE_GET, .dumpit = rds_zone_dumpit },
	{ .cmd = RDS_CMD_SRQ_GET, .dumpit = rds_srq_dumpit },
	{ .cmd = RDS_CMD_REGION_GET, .dumpit = rds_region_dumpit },
	{ .cmd = RDS_CMD_SOCKET_GET, .dumpit = rds_socket_dumpit },
	{ .cmd = RDS_CMD_PEER_GET, .dumpit = rds_peer_dumpit },
	{ .cmd = RDS_CMD_ADDRESS_GET, .dumpit = rds_address_dumpit },
	{ .cmd = RDS_CMD_ROUTE_GET, .dumpit = rds_route_dumpit },
	{ .cmd = RDS_CMD_CHANNEL_GET, .dumpit = rds_channel_dumpit },
};

#define RDS_PEERS_GROUP	0

static const struct genl_multicast_group rds_groups[] = {
	[RDS_PEERS_GROUP] = { .name = RDS_GENL_PEERS },
};

/* Deleting a zone waits for its links to close. With parallel_ops, commands run without the global
 * generic netlink mutex, so that this wait does not hold up other families.
 */
static struct genl_family rds_genl_family __ro_after_init = {
	.name = RDS_GENL_NAME,
	.version = RDS_GENL_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = rds_commands,
	.n_ops = ARRAY_SIZE(rds_commands),
	.mcgrps = rds_groups,
	.n_mcgrps = ARRAY_SIZE(rds_groups),
};

/* Starts one message of a dump. Returns NULL if there is no room. */
void *rds_dump_begin(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);

	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &rds_genl_family,
			   NLM_F_MULTI, request->cmd);
}

/* Ends a message of a dump, or removes it if filling it failed with @err. Returns @err. */
int rds_dump_end(struct sk_buff *skb, void *header, int err)
{
	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

bool rds_notify_has_listeners(struct net *net)
{
	return genl_has_listeners(&rds_genl_family, net, RDS_PEERS_GROUP);
}

/* Starts a notification for the multicast group. Returns NULL if there is no memory. */
struct sk_buff *rds_notify_begin(u8 command)
{
	struct sk_buff *skb = genlmsg_new(RDS_NOTIFY_SIZE, GFP_KERNEL);

	if (skb)
		genlmsg_put(skb, 0, 0, &rds_genl_family, 0, command);
	return skb;
}

/* Sends and consumes a notification. If building it failed with @err, @skb may be NULL, and the
 * listeners get ENOBUFS instead, so that they know that they have missed one.
 */
void rds_notify_end(struct net *net, struct sk_buff *skb, int err)
{
	if (err) {
		nlmsg_free(skb);
		genl_set_err(&rds_genl_family, net, 0, RDS_PEERS_GROUP, -ENOBUFS);
		return;
	}
	nlmsg_end(skb, nlmsg_hdr(skb));
	genlmsg_multicast_netns(&rds_genl_family, net, skb, 0, RDS_PEERS_GROUP, GFP_KERNEL);
}

int __init rds_netlink_init(void)
{
	return genl_register_family(&rds_genl_family);
}

void rds_netlink_exit(void)
{
	genl_unregister_family(&rds_genl_family);
}
