// SPDX-License-Identifier: GPL-2.0
/* Peers over netlink: listing them, announcing their changes, and resetting their links. */
#include "admin/netlink.h"
#include "peer/peer.h"

/* The sums over some channels. */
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
	const struct rds_channel_journal *journal = &channel->journal;

	spin_lock_bh(&channel->lock);
	view->unsent += channel->nr_messages + channel->nr_pongs + channel->nr_unowned -
			channel->nr_unacked;
	view->unacked += channel->nr_unacked;
	view->sent.messages += journal->sent.messages;
	view->sent.bytes += journal->sent.bytes;
	view->resent += journal->resent;
	spin_unlock_bh(&channel->lock);

	view->received.messages += READ_ONCE(journal->received.messages);
	view->received.bytes += READ_ONCE(journal->received.bytes);
	view->congested = max(view->congested, rds_channel_count_congested(channel));
}

static int rds_peer_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_PEER_PAD);
}

int rds_peer_put_age(struct sk_buff *skb, int type, u64 then)
{
	return rds_peer_put_u64(skb, type, jiffies64_to_msecs(get_jiffies_64() - then));
}

int rds_peer_put_id(struct sk_buff *skb, const struct rds_peer_id *id)
{
	u32 scope = id->remote.scope ?: id->local.scope;

	return nla_put_in6_addr(skb, RDS_A_PEER_ADDRESS, &id->remote.ip) ?:
	       nla_put_in6_addr(skb, RDS_A_PEER_LOCAL, &id->local.ip) ?:
	       (scope ? nla_put_u32(skb, RDS_A_PEER_SCOPE, scope) : 0) ?:
	       nla_put_u8(skb, RDS_A_PEER_TOS, id->tos) ?:
	       nla_put_u8(skb, RDS_A_PEER_TRANSPORT, id->transport);
}

int rds_peer_put_route(struct sk_buff *skb, const struct rds_route_id *route)
{
	return nla_put_in6_addr(skb, RDS_A_PEER_ROUTE_LOCAL, &route->local.ip) ?:
	       nla_put_in6_addr(skb, RDS_A_PEER_ROUTE_REMOTE, &route->remote.ip) ?:
	       nla_put_u8(skb, RDS_A_PEER_ROUTE_TRANSPORT, route->transport);
}

/* That of the channel's latest link, if it has had one. */
int rds_channel_put_route(struct sk_buff *skb, struct rds_channel *channel)
{
	int err = 0;

	spin_lock_bh(&channel->peer->lock);
	if (channel->journal.has_route)
		err = rds_peer_put_route(skb, &channel->journal.route);
	spin_unlock_bh(&channel->peer->lock);
	return err;
}

/* Of one channel, or with NULL of all. */
int rds_peer_put_traffic(struct sk_buff *skb, struct rds_peer *peer, struct rds_channel *only)
{
	struct rds_traffic_view view = {};
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer)
		if (!only || channel == only)
			rds_traffic_view_add(&view, channel);

	return nla_put_u32(skb, RDS_A_PEER_CONGESTED, view.congested) ?:
	       nla_put_u32(skb, RDS_A_PEER_UNSENT, view.unsent) ?:
	       nla_put_u32(skb, RDS_A_PEER_UNACKED, view.unacked) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_TX_MESSAGES, view.sent.messages) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_TX_BYTES, view.sent.bytes) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RX_MESSAGES, view.received.messages) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RX_BYTES, view.received.bytes) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RESENT, view.resent);
}

static int rds_peer_put_state(struct sk_buff *skb, const struct rds_peer_journal *journal,
			      bool extended)
{
	u8 protocol = extended ? RDS_PROTOCOL_EXTENDED : RDS_PROTOCOL_BASE;

	return nla_put_u8(skb, RDS_A_PEER_STATE, journal->state) ?:
	       rds_peer_put_age(skb, RDS_A_PEER_STATE_AGE, journal->state_at) ?:
	       (journal->has_protocol ? nla_put_u8(skb, RDS_A_PEER_PROTOCOL, protocol) : 0) ?:
	       (journal->failure ? nla_put_u8(skb, RDS_A_PEER_FAILURE, journal->failure) : 0);
}

static int rds_peer_put_moves(struct sk_buff *skb, const struct rds_peer_journal *journal)
{
	int err = rds_peer_put_u64(skb, RDS_A_PEER_MOVES, journal->moves);

	if (err || !journal->moves)
		return err;
	return nla_put_u8(skb, RDS_A_PEER_MOVE_CAUSE, journal->move_cause) ?:
	       rds_peer_put_age(skb, RDS_A_PEER_MOVE_AGE, journal->move_at);
}

static int rds_peer_put_resets(struct sk_buff *skb, const struct rds_peer_journal *journal)
{
	int err = rds_peer_put_u64(skb, RDS_A_PEER_RESETS, journal->resets);

	if (err || !journal->resets)
		return err;
	return nla_put_u8(skb, RDS_A_PEER_RESET_CAUSE, journal->reset_cause) ?:
	       rds_peer_put_age(skb, RDS_A_PEER_RESET_AGE, journal->reset_at);
}

/* A token is often a pointer, so it is not for everyone. */
static int rds_peer_put_refusals(struct sk_buff *skb, const struct rds_peer_journal *journal,
				 bool with_token)
{
	int err = rds_peer_put_u64(skb, RDS_A_PEER_REFUSALS, journal->refusals);

	if (err || !journal->refusals)
		return err;
	err = rds_peer_put_age(skb, RDS_A_PEER_REFUSED_AGE, journal->refusal_at) ?:
	      nla_put_u16(skb, RDS_A_PEER_REFUSED_PORT, journal->refused_port);
	if (err || !with_token)
		return err;
	return rds_peer_put_u64(skb, RDS_A_PEER_REFUSED_TOKEN, journal->refused_token);
}

static int rds_peer_describe(struct sk_buff *skb, struct rds_peer *peer, bool with_token)
{
	struct rds_peer_journal journal;
	unsigned int nr_up;
	bool extended;

	spin_lock_bh(&peer->lock);
	journal = peer->journal;
	extended = peer->extended;
	nr_up = peer->nr_up;
	spin_unlock_bh(&peer->lock);

	return rds_peer_put_id(skb, &peer->id) ?:
	       rds_peer_put_state(skb, &journal, extended) ?:
	       rds_peer_put_traffic(skb, peer, NULL) ?:
	       rds_peer_put_resets(skb, &journal) ?:
	       rds_peer_put_refusals(skb, &journal, with_token) ?:
	       nla_put_u8(skb, RDS_A_PEER_CHANNELS, nr_up) ?:
	       rds_peer_put_moves(skb, &journal) ?:
	       rds_channel_put_route(skb, &peer->first);
}

static int rds_peer_dump(struct sk_buff *skb, struct netlink_callback *cb, struct rds_peer *peer,
			 bool with_token)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_peer_describe(skb, peer, with_token));
}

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

void rds_admin_peer_changed(struct rds_peer *peer)
{
	struct net *net = peer->rn->net;
	struct sk_buff *skb;

	if (!rds_notice_is_wanted(net))
		return;
	skb = rds_notice_begin(RDS_CMD_PEER_CHANGED);
	rds_notice_end(net, skb, skb ? rds_peer_describe(skb, peer, false) : -ENOMEM);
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
