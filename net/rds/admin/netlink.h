/* SPDX-License-Identifier: GPL-2.0 */
/* The generic netlink family, and the handlers of its commands.
 *
 * The rds_*_put_*() functions of admin/ add attributes to a message, and return 0 or -EMSGSIZE. A
 * dump fills one buffer in each call, and holds no lock between calls. It keeps its position in the
 * netlink callback, and starts the next buffer with the object that did not fit.
 */
#ifndef RDS_ADMIN_NETLINK_H
#define RDS_ADMIN_NETLINK_H

#include <linux/rds_netlink.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "memory/zone.h"
#include "netns.h"
#include "registry.h"

/* netlink.c */
extern const struct nla_policy rds_prefix_policy[RDS_A_PEER_PREFIX + 1];
void *rds_dump_begin(struct sk_buff *skb, struct netlink_callback *cb);
int rds_dump_end(struct sk_buff *skb, void *header, int err);
bool rds_notify_has_listeners(struct net *net);
struct sk_buff *rds_notify_begin(u8 command);
void rds_notify_end(struct net *net, struct sk_buff *skb, int err);

static inline struct rds_net *rds_dump_net(struct netlink_callback *cb)
{
	return rds_net(sock_net(cb->skb->sk));
}

/* Adds a user id, as it appears in the user namespace of the socket that asked for the dump. */
static inline int rds_dump_put_user(struct sk_buff *skb, struct netlink_callback *cb, int type,
				    kuid_t user)
{
	return nla_put_u32(skb, type, from_kuid_munged(sk_user_ns(NETLINK_CB(cb->skb).sk), user));
}

/* zones.c */
int rds_zone_add_doit(struct sk_buff *skb, struct genl_info *info);
int rds_zone_del_doit(struct sk_buff *skb, struct genl_info *info);
int rds_zone_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

/* srq.c */
int rds_srq_set_doit(struct sk_buff *skb, struct genl_info *info);
int rds_srq_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

/* regions.c */
int rds_region_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

/* sockets.c */
int rds_socket_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

/* peers.c */
int rds_peer_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_peer_reset_doit(struct sk_buff *skb, struct genl_info *info);
int rds_peer_put_id(struct sk_buff *skb, const struct rds_peer_id *id);
int rds_peer_put_age(struct sk_buff *skb, int type, u64 then);
int rds_peer_put_route(struct sk_buff *skb, const struct rds_route_id *route);
int rds_peer_put_traffic(struct sk_buff *skb, struct rds_peer *peer, struct rds_channel *only);
int rds_channel_put_route(struct sk_buff *skb, struct rds_channel *channel);

/* routes.c */
int rds_route_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_channel_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_address_add_doit(struct sk_buff *skb, struct genl_info *info);
int rds_address_del_doit(struct sk_buff *skb, struct genl_info *info);
int rds_address_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

#endif
