// SPDX-License-Identifier: GPL-2.0
/* Peers over netlink: listing them, announcing their changes, and resetting their links. */
#include "admin/netlink.h"
#include "peer/congestion.h"

/* What was under the peer's lock. */
struct rds_peer_view {
	struct rds_journal journal;
	unsigned int queued;
};

static void rds_peer_look(struct rds_peer *peer, struct rds_peer_view *view)
{
	spin_lock(&peer->lock);
	/* The receiver counts without the lock, and a stale count is harmless. */
	view->journal = data_race(peer->journal);
	view->queued = peer->nr_messages + peer->nr_pongs + peer->nr_unowned;
	spin_unlock(&peer->lock);
}

static int rds_peer_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_PEER_PAD);
}

static int rds_peer_put_age(struct sk_buff *skb, int type, u64 then)
{
	return rds_peer_put_u64(skb, type, jiffies64_to_msecs(get_jiffies_64() - then));
}

static int rds_peer_put_id(struct sk_buff *skb, const struct rds_peer_id *id)
{
	u32 scope = id->remote.scope ?: id->local.scope;

	return nla_put_in6_addr(skb, RDS_A_PEER_ADDRESS, &id->remote.ip) ?:
	       nla_put_in6_addr(skb, RDS_A_PEER_LOCAL, &id->local.ip) ?:
	       (scope ? nla_put_u32(skb, RDS_A_PEER_SCOPE, scope) : 0) ?:
	       nla_put_u8(skb, RDS_A_PEER_TOS, id->tos) ?:
	       nla_put_u8(skb, RDS_A_PEER_TRANSPORT, id->transport);
}

static int rds_peer_put_state(struct sk_buff *skb, const struct rds_journal *journal)
{
	u8 protocol = journal->extended ? RDS_PROTOCOL_EXTENDED : RDS_PROTOCOL_BASE;

	return nla_put_u8(skb, RDS_A_PEER_STATE, journal->state) ?:
	       rds_peer_put_age(skb, RDS_A_PEER_STATE_AGE, journal->state_at) ?:
	       (journal->has_protocol ? nla_put_u8(skb, RDS_A_PEER_PROTOCOL, protocol) : 0) ?:
	       (journal->failure ? nla_put_u8(skb, RDS_A_PEER_FAILURE, journal->failure) : 0);
}

static int rds_peer_put_traffic(struct sk_buff *skb, const struct rds_peer_view *view)
{
	const struct rds_journal *journal = &view->journal;

	return nla_put_u32(skb, RDS_A_PEER_UNSENT, view->queued - journal->unacked) ?:
	       nla_put_u32(skb, RDS_A_PEER_UNACKED, journal->unacked) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_TX_MESSAGES, journal->sent.messages) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_TX_BYTES, journal->sent.bytes) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RX_MESSAGES, journal->received.messages) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RX_BYTES, journal->received.bytes) ?:
	       rds_peer_put_u64(skb, RDS_A_PEER_RESENT, journal->resent);
}

static int rds_peer_put_resets(struct sk_buff *skb, const struct rds_journal *journal)
{
	int err = rds_peer_put_u64(skb, RDS_A_PEER_RESETS, journal->resets);

	if (err || !journal->resets)
		return err;
	return nla_put_u8(skb, RDS_A_PEER_RESET_CAUSE, journal->reset_cause) ?:
	       rds_peer_put_age(skb, RDS_A_PEER_RESET_AGE, journal->reset_at);
}

/* A token is often a pointer, so it is not for everyone. */
static int rds_peer_put_refusals(struct sk_buff *skb, const struct rds_journal *journal,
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
	struct rds_peer_view view;

	rds_peer_look(peer, &view);
	return rds_peer_put_id(skb, &peer->id) ?:
	       rds_peer_put_state(skb, &view.journal) ?:
	       nla_put_u32(skb, RDS_A_PEER_CONGESTED, rds_peer_count_congested(peer)) ?:
	       rds_peer_put_traffic(skb, &view) ?:
	       rds_peer_put_resets(skb, &view.journal) ?:
	       rds_peer_put_refusals(skb, &view.journal, with_token);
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
