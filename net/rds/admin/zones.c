// SPDX-License-Identifier: GPL-2.0
/* Adding, deleting and listing zones. Each zone holds a reference to the RDMA transport, so that
 * reloading its module cannot silently remove the protection that a zone gives.
 */
#include <net/ipv6.h>

#include "admin/admin.h"
#include "admin/netlink.h"
#include "netns.h"
#include "registry.h"
#include "socket/sock.h"

#define RDS_NAME_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static int rds_zone_parse_peer(struct rds_zone *zone, const struct nlattr *nest,
			       struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[RDS_A_PEER_PREFIX + 1];
	struct rds_prefix *peer;
	struct in6_addr ip;
	int err;

	err = nla_parse_nested(attrs, RDS_A_PEER_PREFIX, nest, rds_prefix_policy, extack);
	if (err)
		return err;
	if (!attrs[RDS_A_PEER_ADDRESS] || !attrs[RDS_A_PEER_PREFIX])
		return rds_refuse(extack, -EINVAL, "a peer needs an address and a prefix length");
	if (zone->nr_peers == RDS_ZONE_MAX_PEERS)
		return rds_refuse(extack, -EINVAL,
				  "a zone has at most " __stringify(RDS_ZONE_MAX_PEERS) " peers");

	peer = &zone->peers[zone->nr_peers++];
	ip = nla_get_in6_addr(attrs[RDS_A_PEER_ADDRESS]);
	peer->len = nla_get_u8(attrs[RDS_A_PEER_PREFIX]);
	ipv6_addr_prefix(&peer->ip, &ip, peer->len);
	return 0;
}

/* RDS_A_ZONE_PEER can repeat, and @info->attrs has only the last, so this walks the message. */
static int rds_zone_parse_peers(struct rds_zone *zone, struct genl_info *info)
{
	const struct nlattr *attr;
	int left, err;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != RDS_A_ZONE_PEER)
			continue;
		err = rds_zone_parse_peer(zone, attr, info->extack);
		if (err)
			return err;
	}
	return 0;
}

static bool rds_zone_name_is_valid(const char *name)
{
	return *name && !name[strspn(name, RDS_NAME_CHARACTERS)] && strcmp(name, "default");
}

static int rds_zone_parse(struct rds_zone *zone, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs;

	if (!attrs[RDS_A_ZONE_NAME] || !attrs[RDS_A_ZONE_TOS] || !attrs[RDS_A_ZONE_OWNER])
		return rds_refuse(info->extack, -EINVAL, "a zone needs a name, a TOS and an owner");
	nla_strscpy(zone->name, attrs[RDS_A_ZONE_NAME], sizeof(zone->name));
	if (!rds_zone_name_is_valid(zone->name))
		return rds_refuse(info->extack, -EINVAL,
				  "a zone's name has letters, digits, - and _, and is not default");
	zone->owner = make_kuid(current_user_ns(), nla_get_u32(attrs[RDS_A_ZONE_OWNER]));
	if (!uid_valid(zone->owner))
		return rds_refuse(info->extack, -EINVAL, "the owner is not a valid user id");

	zone->tos = nla_get_u8(attrs[RDS_A_ZONE_TOS]);
	zone->budget = RDS_NO_BUDGET;
	if (attrs[RDS_A_ZONE_BUDGET])
		zone->budget = min_t(u64, nla_get_u64(attrs[RDS_A_ZONE_BUDGET]) >> PAGE_SHIFT,
				     LONG_MAX);
	return rds_zone_parse_peers(zone, info);
}

static int rds_zone_check_new(struct rds_net *rn, const struct rds_zone *zone,
			      struct netlink_ext_ack *extack)
{
	if (rds_zone_named(rn, zone->name))
		return rds_refuse(extack, -EEXIST, "a zone has that name already");
	if (rds_zone_on_lane(rn, zone->tos))
		return rds_refuse(extack, -EEXIST, "a zone has that TOS already");
	if (rds_lane_has_sockets(rn, zone->tos))
		return rds_refuse(extack, -EBUSY, "sockets are using that TOS");
	return 0;
}

static int rds_zone_install(struct rds_net *rn, struct rds_zone *zone,
			    struct netlink_ext_ack *extack)
{
	int err;

	zone->transport = rds_transport_get_fabric();
	if (!zone->transport)
		return rds_refuse(extack, -ENODEV, "rds_rdma is not loaded");
	err = zone->transport->fabric->add_zone(rn->net, zone);
	if (err) {
		rds_transport_put(zone->transport);
		return rds_refuse(extack, err, "an adapter has no room for another zone");
	}
	refcount_set(&zone->refs, 1);
	list_add_tail(&zone->node, &rn->zones);
	set_bit(zone->tos, rn->zone_lanes);

	/* Any links that the lane has already are in the default zone's domain. Replace them. */
	rds_peers_reset(rn->net, &(struct rds_peer_filter) { .tos = &zone->tos }, RDS_CAUSE_ADMIN);
	return 0;
}

int rds_zone_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct rds_zone *zone = kzalloc_obj(*zone);
	struct rds_net *rn = rds_net(genl_info_net(info));
	int err;

	if (!zone)
		return -ENOMEM;
	mutex_lock(&rn->zones_lock);
	err = rds_zone_parse(zone, info);
	if (err)
		goto unlock_and_free;
	err = rds_zone_check_new(rn, zone, info->extack);
	if (err)
		goto unlock_and_free;
	err = rds_zone_install(rn, zone, info->extack);
	if (err)
		goto unlock_and_free;
	mutex_unlock(&rn->zones_lock);
	return 0;

unlock_and_free:
	mutex_unlock(&rn->zones_lock);
	kfree(zone);
	return err;
}

static void rds_zone_free(struct rds_zone *zone)
{
	list_del(&zone->node);
	rds_transport_put(zone->transport);
	kfree(zone);
}

/* Frees the zones of a namespace that is exiting. The transport has already left the namespace and
 * destroyed their domains, so del_zone is not called.
 */
void rds_zones_net_exit(struct rds_net *rn)
{
	struct rds_zone *zone, *next;

	list_for_each_entry_safe(zone, next, &rn->zones, node)
		rds_zone_free(zone);
}

static int rds_zone_remove(struct rds_net *rn, struct rds_zone *zone,
			   struct netlink_ext_ack *extack)
{
	if (!zone)
		return rds_refuse(extack, -ENOENT, "there is no such zone");
	if (!refcount_dec_if_one(&zone->refs))
		return rds_refuse(extack, -EBUSY, "the zone still has sockets");

	zone->transport->fabric->del_zone(rn->net, zone);
	clear_bit(zone->tos, rn->zone_lanes);
	rds_zone_free(zone);
	return 0;
}

int rds_zone_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct rds_net *rn = rds_net(genl_info_net(info));
	struct nlattr *name = info->attrs[RDS_A_ZONE_NAME];
	int err;

	if (!name)
		return rds_refuse(info->extack, -EINVAL, "the zone's name is missing");
	mutex_lock(&rn->zones_lock);
	err = rds_zone_remove(rn, rds_zone_named(rn, nla_data(name)), info->extack);
	mutex_unlock(&rn->zones_lock);
	return err;
}

static int rds_zone_put_peer(struct sk_buff *skb, const struct rds_prefix *peer)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_A_ZONE_PEER);

	if (!nest || nla_put_in6_addr(skb, RDS_A_PEER_ADDRESS, &peer->ip) ||
	    nla_put_u8(skb, RDS_A_PEER_PREFIX, peer->len))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int rds_zone_put_pages(struct sk_buff *skb, int type, u64 pages)
{
	return nla_put_u64_64bit(skb, type, pages << PAGE_SHIFT, RDS_A_ZONE_PAD);
}

static int rds_zone_describe(struct sk_buff *skb, struct netlink_callback *cb,
			     const struct rds_zone *zone)
{
	unsigned int i;

	/* All the references but one, which is the list's, belong to sockets. */
	if (nla_put_string(skb, RDS_A_ZONE_NAME, zone->name) ||
	    nla_put_u8(skb, RDS_A_ZONE_TOS, zone->tos) ||
	    rds_dump_put_user(skb, cb, RDS_A_ZONE_OWNER, zone->owner) ||
	    rds_zone_put_pages(skb, RDS_A_ZONE_PINNED, atomic_long_read(&zone->pinned)) ||
	    nla_put_u32(skb, RDS_A_ZONE_SOCKETS, refcount_read(&zone->refs) - 1))
		return -EMSGSIZE;
	if (zone->budget != RDS_NO_BUDGET &&
	    rds_zone_put_pages(skb, RDS_A_ZONE_BUDGET, zone->budget))
		return -EMSGSIZE;
	for (i = 0; i < zone->nr_peers; i++)
		if (rds_zone_put_peer(skb, &zone->peers[i]))
			return -EMSGSIZE;
	return 0;
}

static int rds_zone_dump(struct sk_buff *skb, struct netlink_callback *cb,
			 const struct rds_zone *zone)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_zone_describe(skb, cb, zone));
}

/* Zones are dumped in order of TOS, so the next TOS is all that the dump needs to resume. */
int rds_zone_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_dump_net(cb);
	long *tos = &cb->args[0];

	mutex_lock(&rn->zones_lock);
	for (; *tos <= U8_MAX; ++*tos) {
		const struct rds_zone *zone = rds_zone_on_lane(rn, *tos);

		if (zone && rds_zone_dump(skb, cb, zone))
			break;
	}
	mutex_unlock(&rn->zones_lock);
	return skb->len;
}
