// SPDX-License-Identifier: GPL-2.0
/* Routes and channels over netlink: listing them, and managing the extra local addresses that are
 * offered to peers for further routes.
 */
#include "admin/netlink.h"
#include "peer/peer.h"

/* Where a dump of routes or channels resumes. */
struct rds_dump_position {
	u64 serial;		/* the peer's serial number */
	unsigned int index;	/* the index of that peer's next route or channel */
};

/* Fills in the message for one route or channel. Returns 0, -EMSGSIZE if it does not fit, or
 * -ENOENT if @peer has none at @index.
 */
typedef int (*rds_peer_describer)(struct sk_buff *skb, struct rds_peer *peer, unsigned int index);

/* Dumps the routes or channels of every peer, by calling @describe for each index below @count. */
static int rds_dump_per_peer(struct sk_buff *skb, struct netlink_callback *cb, unsigned int count,
			     rds_peer_describer describe)
{
	struct rds_dump_position *position = (void *)cb->ctx;
	struct rds_net *rn = rds_dump_net(cb);
	struct rds_peer *peer;
	int err;

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (peer->serial < position->serial)
			continue;
		if (peer->serial > position->serial)
			*position = (struct rds_dump_position) { .serial = peer->serial };

		for (; position->index < count; position->index++) {
			void *header = rds_dump_begin(skb, cb);

			if (!header)
				goto unlock;
			err = rds_dump_end(skb, header, describe(skb, peer, position->index));
			if (err == -EMSGSIZE)
				goto unlock;
		}
	}
unlock:
	mutex_unlock(&rn->peers_lock);
	return skb->len;
}

/* Counts the peer's channels that are up on @route. */
static u8 rds_peer_channels_on(struct rds_peer *peer, const struct rds_route_id *route)
{
	struct rds_channel *channel;
	u8 count = 0;

	lockdep_assert_held(&peer->lock);
	rds_for_each_channel(channel, peer)
		count += channel->history.state == RDS_LINK_UP &&
			 rds_route_id_equal(&channel->history.route, route);
	return count;
}

/* A peer without a table of routes has only its primary route, whose last failure is the peer's. */
static int rds_route_describe(struct sk_buff *skb, struct rds_peer *peer, unsigned int index)
{
	struct rds_route route = { .id = rds_primary_route(&peer->id) };
	u8 channels, state = RDS_ROUTE_USABLE;
	bool exists;

	spin_lock_bh(&peer->lock);
	exists = index < (peer->routes ? peer->routes->count : 1);
	if (exists && peer->routes)
		route = peer->routes->list[index];
	else
		route.failure = peer->history.failure;
	if (rds_route_is_down(peer, &route))
		state = RDS_ROUTE_DOWN;
	else if (route.failure)
		state = RDS_ROUTE_FAILED;
	channels = rds_peer_channels_on(peer, &route.id);
	spin_unlock_bh(&peer->lock);
	if (!exists)
		return -ENOENT;

	if (rds_peer_put_id(skb, &peer->id) ||
	    rds_peer_put_route(skb, &route.id) ||
	    nla_put_u8(skb, RDS_A_PEER_ROUTE_STATE, state) ||
	    nla_put_u8(skb, RDS_A_PEER_CHANNELS, channels))
		return -EMSGSIZE;
	if (state == RDS_ROUTE_FAILED && nla_put_u8(skb, RDS_A_PEER_FAILURE, route.failure))
		return -EMSGSIZE;
	return 0;
}

int rds_route_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rds_dump_per_peer(skb, cb, RDS_MAX_ROUTES, rds_route_describe);
}

/* Tests whether the channel has an open link on which transfers can be posted to the adapter. */
static bool rds_channel_is_direct(struct rds_channel *channel)
{
	struct rds_link *link;
	bool direct;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	direct = link && READ_ONCE(link->locked.open) && READ_ONCE(link->locked.direct);
	rcu_read_unlock();
	return direct;
}

static int rds_channel_describe(struct sk_buff *skb, struct rds_peer *peer, unsigned int index)
{
	struct rds_channel *channel = rds_peer_channel(peer, index);
	u64 state_at;
	u8 state;

	if (!channel)
		return -ENOENT;
	spin_lock_bh(&peer->lock);
	state = channel->history.state;
	state_at = channel->history.state_at;
	spin_unlock_bh(&peer->lock);

	if (rds_peer_put_id(skb, &peer->id) ||
	    nla_put_u8(skb, RDS_A_PEER_CHANNEL, index) ||
	    nla_put_u8(skb, RDS_A_PEER_STATE, state) ||
	    rds_peer_put_age(skb, RDS_A_PEER_STATE_AGE, state_at) ||
	    rds_channel_put_route(skb, channel))
		return -EMSGSIZE;
	if (rds_channel_is_direct(channel) && nla_put_flag(skb, RDS_A_PEER_DIRECT))
		return -EMSGSIZE;
	return rds_peer_put_traffic(skb, peer, channel);
}

int rds_channel_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rds_dump_per_peer(skb, cb, RDS_MAX_CHANNELS, rds_channel_describe);
}

int rds_address_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct net *net = genl_info_net(info);
	struct rds_addr addr = {};
	int err;

	if (GENL_REQ_ATTR_CHECK(info, RDS_A_PEER_LOCAL))
		return -EINVAL;
	addr.ip = nla_get_in6_addr(info->attrs[RDS_A_PEER_LOCAL]);
	if (!rds_addr_is_routable(&addr))
		return rds_refuse(info->extack, -EINVAL,
				  "a route needs a unicast address, not loopback or link-local");
	if (!rds_addr_is_local(net, &addr))
		return rds_refuse(info->extack, -EADDRNOTAVAIL, "that is no address of this host");

	err = rds_address_add(rds_net(net), &addr.ip);
	if (err == -EEXIST)
		return rds_refuse(info->extack, err, "that address has been added already");
	if (err)
		return rds_refuse(info->extack, err, "4 addresses of that family are the most");
	return 0;
}

int rds_address_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	if (GENL_REQ_ATTR_CHECK(info, RDS_A_PEER_LOCAL))
		return -EINVAL;
	if (rds_address_del(rds_net(genl_info_net(info)), nla_data(info->attrs[RDS_A_PEER_LOCAL])))
		return rds_refuse(info->extack, -ENOENT, "that address has not been added");
	return 0;
}

int rds_address_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_dump_net(cb);
	unsigned int *index = (void *)cb->ctx;

	mutex_lock(&rn->added_lock);
	for (; *index < rn->nr_added; (*index)++) {
		void *header = rds_dump_begin(skb, cb);
		int err;

		if (!header)
			break;
		err = nla_put_in6_addr(skb, RDS_A_PEER_LOCAL, &rn->added[*index]);
		if (rds_dump_end(skb, header, err))
			break;
	}
	mutex_unlock(&rn->added_lock);
	return skb->len;
}
