// SPDX-License-Identifier: GPL-2.0
/* Listing and setting the RDMA transport's shared receive queues. */
#include "admin/netlink.h"
#include "registry.h"

/* An attribute that is absent becomes -1, which leaves the setting as it is. */
static s64 rds_srq_setting(const struct nlattr *attr)
{
	return attr ? (s64)nla_get_u32(attr) : -1;
}

static int rds_srq_parse(struct rds_srq_change *change, struct rds_net *rn, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs;

	if (!attrs[RDS_A_SRQ_DEVICE] || (!attrs[RDS_A_SRQ_DEPTH] && !attrs[RDS_A_SRQ_LIMIT]))
		return rds_refuse(info->extack, -EINVAL,
				  "a device is needed, and a depth or a limit");
	change->device = nla_data(attrs[RDS_A_SRQ_DEVICE]);
	change->depth = rds_srq_setting(attrs[RDS_A_SRQ_DEPTH]);
	change->limit = rds_srq_setting(attrs[RDS_A_SRQ_LIMIT]);
	if (!attrs[RDS_A_SRQ_ZONE])
		return 0;
	change->zone = rds_zone_named(rn, nla_data(attrs[RDS_A_SRQ_ZONE]));
	if (!change->zone)
		return rds_refuse(info->extack, -ENOENT, "there is no such zone");
	return 0;
}

static int rds_srq_change(struct net *net, const struct rds_srq_change *change,
			  struct netlink_ext_ack *extack)
{
	const struct rds_transport *transport = rds_transport_get_fabric();
	int err;

	if (!transport)
		return rds_refuse(extack, -ENODEV, "rds_rdma is not loaded");
	err = transport->fabric->change_srq(net, change, extack);
	rds_transport_put(transport);
	return err;
}

int rds_srq_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct rds_net *rn = rds_net(genl_info_net(info));
	struct rds_srq_change change = {};
	int err;

	mutex_lock(&rn->zones_lock);
	err = rds_srq_parse(&change, rn, info);
	if (!err)
		err = rds_srq_change(rn->net, &change, info->extack);
	mutex_unlock(&rn->zones_lock);
	return err;
}

static int rds_srq_put_queue(struct sk_buff *skb, const struct rds_srq_info *srq)
{
	if (nla_put_u32(skb, RDS_A_SRQ_SIZE, srq->size) ||
	    nla_put_u32(skb, RDS_A_SRQ_DEPTH, srq->depth) ||
	    nla_put_u32(skb, RDS_A_SRQ_LIMIT, srq->limit) ||
	    nla_put_u32(skb, RDS_A_SRQ_BUFFERS, srq->buffers) ||
	    nla_put_u32(skb, RDS_A_SRQ_POSTED, srq->posted) ||
	    nla_put_u32(skb, RDS_A_SRQ_CLOSED, srq->closed) ||
	    nla_put_u64_64bit(skb, RDS_A_SRQ_EVENTS, srq->events, RDS_A_SRQ_PAD))
		return -EMSGSIZE;
	if (srq->vector >= 0 && nla_put_u32(skb, RDS_A_SRQ_VECTOR, srq->vector))
		return -EMSGSIZE;
	if (srq->retired && nla_put_flag(skb, RDS_A_SRQ_RETIRED))
		return -EMSGSIZE;
	return 0;
}

static int rds_srq_describe(struct sk_buff *skb, const struct rds_srq_info *srq)
{
	if (nla_put_string(skb, RDS_A_SRQ_DEVICE, srq->device))
		return -EMSGSIZE;
	if (*srq->zone && nla_put_string(skb, RDS_A_SRQ_ZONE, srq->zone))
		return -EMSGSIZE;
	if (nla_put_u32(skb, RDS_A_SRQ_LINKS, srq->links))
		return -EMSGSIZE;
	if (srq->size && rds_srq_put_queue(skb, srq))
		return -EMSGSIZE;
	return 0;
}

static int rds_srq_dump(struct sk_buff *skb, struct netlink_callback *cb,
			const struct rds_srq_info *srq)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_srq_describe(skb, srq));
}

int rds_srq_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct rds_transport *transport = rds_transport_get_fabric();
	struct net *net = rds_dump_net(cb)->net;
	long *index = &cb->args[0];
	struct rds_srq_info srq;

	if (!transport)
		return 0;
	while (transport->fabric->describe_srq(net, *index, &srq)) {
		if (rds_srq_dump(skb, cb, &srq))
			break;
		++*index;
	}
	rds_transport_put(transport);
	return skb->len;
}
