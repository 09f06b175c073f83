// SPDX-License-Identifier: GPL-2.0
/* Peers over netlink: listing them, announcing their changes, and resetting their links. */
#include "admin/netlink.h"
#include "peer/peer.h"

/* The traffic of one or more channels. @congested is their maximum, and the rest are sums. */
struct rds_traffic_view {
	unsigned int unsent;
	unsigned int unacked;
	unsigned int congested;
	struct rds_traffic sent;
	struct rds_traffic received;
	u64 resent;
};

static void rds_traffic_view_add(struct rds_traffic_view *view, struct rds_channel *channel)
{
	const struct rds_channel_history *history = &channel->history;

	spin_lock_bh(&channel->lock);
	view->unsent += channel->nr_messages + channel->nr_pongs + channel->nr_unowned -
			channel->nr_unacked;
	view->unacked += channel->nr_unacked;
	view->sent.messages += history->sent.messages;
	view->sent.bytes += history->sent.bytes;
	view->resent += history->resent;
	spin_unlock_bh(&channel->lock);

	view->received.messages += READ_ONCE(history->received.messages);
	view->received.bytes += READ_ONCE(history->received.bytes);
	view->congested = max(view->congested, rds_channel_count_congested(channel));
}

static int rds_peer_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_PEER_PAD);
}

/* Adds the milliseconds that have passed since @then, which is in jiffies. */
int rds_peer_put_age(struct sk_buff *skb, int type, u64 then)
{
	return rds_peer_put_u64(skb, type, jiffies64_to_msecs(get_jiffies_64() - then));
}

int rds_peer_put_id(struct sk_buff *skb, const struct rds_peer_id *id)
{
	u32 scope = id->remote.scope ?: id->local.scope;

	if (nla_put_in6_addr(skb, RDS_A_PEER_ADDRESS, &id->remote.ip) ||
	    nla_put_in6_addr(skb, RDS_A_PEER_LOCAL, &id->local.ip))
		return -EMSGSIZE;
	if (scope && nla_put_u32(skb, RDS_A_PEER_SCOPE, scope))
		return -EMSGSIZE;
	if (nla_put_u8(skb, RDS_A_PEER_TOS, id->tos) ||
	    nla_put_u8(skb, RDS_A_PEER_TRANSPORT, id->transport))
		return -EMSGSIZE;
	return 0;
}

int rds_peer_put_route(struct sk_buff *skb, const struct rds_route_id *route)
{
	if (nla_put_in6_addr(skb, RDS_A_PEER_ROUTE_LOCAL, &route->local.ip) ||
	    nla_put_in6_addr(skb, RDS_A_PEER_ROUTE_REMOTE, &route->remote.ip) ||
	    nla_put_u8(skb, RDS_A_PEER_ROUTE_TRANSPORT, route->transport))
		return -EMSGSIZE;
	return 0;
}

/* Adds the route of the channel's latest link, if it has ever had a link. */
int rds_channel_put_route(struct sk_buff *skb, struct rds_channel *channel)
{
	int err = 0;

	spin_lock_bh(&channel->peer->lock);
	if (channel->history.has_route)
		err = rds_peer_put_route(skb, &channel->history.route);
	spin_unlock_bh(&channel->peer->lock);
	return err;
}

/* Adds the traffic of the channel @only, or of all the peer's channels if @only is NULL. */
int rds_peer_put_traffic(struct sk_buff *skb, struct rds_peer *peer, struct rds_channel *only)
{
	struct rds_traffic_view view = {};
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer)
		if (!only || channel == only)
			rds_traffic_view_add(&view, channel);

	if (nla_put_u32(skb, RDS_A_PEER_CONGESTED, view.congested) ||
	    nla_put_u32(skb, RDS_A_PEER_UNSENT, view.unsent) ||
	    nla_put_u32(skb, RDS_A_PEER_UNACKED, view.unacked) ||
	    rds_peer_put_u64(skb, RDS_A_PEER_TX_MESSAGES, view.sent.messages) ||
	    rds_peer_put_u64(skb, RDS_A_PEER_TX_BYTES, view.sent.bytes) ||
	    rds_peer_put_u64(skb, RDS_A_PEER_RX_MESSAGES, view.received.messages) ||
	    rds_peer_put_u64(skb, RDS_A_PEER_RX_BYTES, view.received.bytes) ||
	    rds_peer_put_u64(skb, RDS_A_PEER_RESENT, view.resent))
		return -EMSGSIZE;
	return 0;
}

static int rds_peer_put_state(struct sk_buff *skb, const struct rds_peer_history *history,
			      bool extended)
{
	u8 protocol = extended ? RDS_PROTOCOL_EXTENDED : RDS_PROTOCOL_BASE;

	if (nla_put_u8(skb, RDS_A_PEER_STATE, history->state) ||
	    rds_peer_put_age(skb, RDS_A_PEER_STATE_AGE, history->state_at))
		return -EMSGSIZE;
	if (history->has_protocol && nla_put_u8(skb, RDS_A_PEER_PROTOCOL, protocol))
		return -EMSGSIZE;
	if (history->failure && nla_put_u8(skb, RDS_A_PEER_FAILURE, history->failure))
		return -EMSGSIZE;
	return 0;
}

static int rds_peer_put_moves(struct sk_buff *skb, const struct rds_peer_history *history)
{
	if (rds_peer_put_u64(skb, RDS_A_PEER_MOVES, history->moves))
		return -EMSGSIZE;
	if (!history->moves)
		return 0;

	if (nla_put_u8(skb, RDS_A_PEER_MOVE_CAUSE, history->move_cause) ||
	    rds_peer_put_age(skb, RDS_A_PEER_MOVE_AGE, history->move_at))
		return -EMSGSIZE;
	return 0;
}

static int rds_peer_put_resets(struct sk_buff *skb, const struct rds_peer_history *history)
{
	if (rds_peer_put_u64(skb, RDS_A_PEER_RESETS, history->resets))
		return -EMSGSIZE;
	if (!history->resets)
		return 0;

	if (nla_put_u8(skb, RDS_A_PEER_RESET_CAUSE, history->reset_cause) ||
	    rds_peer_put_age(skb, RDS_A_PEER_RESET_AGE, history->reset_at))
		return -EMSGSIZE;
	return 0;
}

/* An application's token is often a pointer, so only an administrator is shown it. */
static int rds_peer_put_refusals(struct sk_buff *skb, const struct rds_peer_history *history,
				 bool with_token)
{
	if (rds_peer_put_u64(skb, RDS_A_PEER_REFUSALS, history->refusals))
		return -EMSGSIZE;
	if (!history->refusals)
		return 0;

	if (rds_peer_put_age(skb, RDS_A_PEER_REFUSED_AGE, history->refusal_at) ||
	    nla_put_u16(skb, RDS_A_PEER_REFUSED_PORT, history->refused_port))
		return -EMSGSIZE;
	if (with_token && rds_peer_put_u64(skb, RDS_A_PEER_REFUSED_TOKEN, history->refused_token))
		return -EMSGSIZE;
	return 0;
}

static int rds_peer_describe(struct sk_buff *skb, struct rds_peer *peer, bool with_token)
{
	struct rds_peer_history history;
	unsigned int nr_up;
	bool extended;

	spin_lock_bh(&peer->lock);
	history = peer->history;
	extended = peer->extended;
	nr_up = peer->nr_up;
	spin_unlock_bh(&peer->lock);

	if (rds_peer_put_id(skb, &peer->id) ||
	    rds_peer_put_state(skb, &history, extended) ||
	    rds_peer_put_traffic(skb, peer, NULL) ||
	    rds_peer_put_resets(skb, &history) ||
	    rds_peer_put_refusals(skb, &history, with_token) ||
	    nla_put_u8(skb, RDS_A_PEER_CHANNELS, nr_up) ||
	    rds_peer_put_moves(skb, &history) ||
	    rds_channel_put_route(skb, &peer->first))
		return -EMSGSIZE;
	return 0;
}

static int rds_peer_dump(struct sk_buff *skb, struct netlink_callback *cb, struct rds_peer *peer,
			 bool with_token)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_peer_describe(skb, peer, with_token));
}

/* Serial numbers rise along the list of peers, so the dump resumes in the right place even if peers
 * have come or gone since the last call.
 */
int rds_peer_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	bool with_token = netlink_net_capable(cb->skb, CAP_NET_ADMIN);
	struct rds_net *rn = rds_dump_net(cb);
	u64 *last_serial = (void *)cb->ctx;
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node) {
		if (peer->serial <= *last_serial)
			continue;
		if (rds_peer_dump(skb, cb, peer, with_token))
			break;
		*last_serial = peer->serial;
	}
	mutex_unlock(&rn->peers_lock);
	return skb->len;
}

/**
 * rds_admin_peer_changed() - notify netlink listeners that a peer's state or route has changed
 * @peer: the peer
 *
 * Anyone may listen, so the notification never includes an application's token.
 *
 * Context: Process context. May sleep. Takes the peer's lock and those of its channels.
 */
void rds_admin_peer_changed(struct rds_peer *peer)
{
	struct net *net = peer->rn->net;
	struct sk_buff *skb;
	int err = -ENOMEM;

	if (!rds_notify_has_listeners(net))
		return;
	skb = rds_notify_begin(RDS_CMD_PEER_CHANGED);
	if (skb)
		err = rds_peer_describe(skb, peer, false);
	rds_notify_end(net, skb, err);
}

int rds_peer_reset_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs;
	struct rds_peer_filter filter = {};

	if (GENL_REQ_ATTR_CHECK(info, RDS_A_PEER_ADDRESS))
		return -EINVAL;
	filter.remote = nla_data(attrs[RDS_A_PEER_ADDRESS]);
	if (attrs[RDS_A_PEER_LOCAL])
		filter.local = nla_data(attrs[RDS_A_PEER_LOCAL]);
	if (attrs[RDS_A_PEER_TOS])
		filter.tos = nla_data(attrs[RDS_A_PEER_TOS]);
	if (!rds_peers_reset(genl_info_net(info), &filter, RDS_CAUSE_ADMIN))
		return rds_refuse(info->extack, -ENOENT, "there is no such peer");
	return 0;
}
