// SPDX-License-Identifier: GPL-2.0
/* Listing sockets over netlink: their queues and pinned memory, and what their senders wait for. */
#include "admin/netlink.h"
#include "socket/sock.h"

static int rds_socket_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_SOCKET_PAD);
}

static int rds_socket_put_address(struct sk_buff *skb, const struct rds_addr *addr)
{
	if (nla_put_in6_addr(skb, RDS_A_SOCKET_ADDRESS, &addr->ip))
		return -EMSGSIZE;
	if (addr->scope && nla_put_u32(skb, RDS_A_SOCKET_SCOPE, addr->scope))
		return -EMSGSIZE;
	return 0;
}

static int rds_socket_put_endpoint(struct sk_buff *skb, const struct rds_endpoint *name)
{
	if (rds_socket_put_address(skb, &name->addr))
		return -EMSGSIZE;
	return nla_put_u16(skb, RDS_A_SOCKET_PORT, name->port);
}

static int rds_socket_put_name(struct sk_buff *skb, const struct rds_sock *rs)
{
	const struct rds_zone *zone = READ_ONCE(rs->zone);

	if (rds_socket_put_endpoint(skb, &rs->name) ||
	    nla_put_u8(skb, RDS_A_SOCKET_TRANSPORT, rs->transport->type) ||
	    nla_put_u8(skb, RDS_A_SOCKET_TOS, READ_ONCE(rs->tos)))
		return -EMSGSIZE;
	if (zone && nla_put_string(skb, RDS_A_SOCKET_ZONE, zone->name))
		return -EMSGSIZE;
	return 0;
}

static int rds_socket_put_awaited_port(struct sk_buff *skb, const struct rds_endpoint *port)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_A_SOCKET_AWAITED);

	if (!nest || rds_socket_put_endpoint(skb, port))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

/* Adds the congested ports that the socket is waiting to send to. */
static int rds_socket_put_awaited_ports(struct sk_buff *skb, struct rds_sock *rs)
{
	struct rds_endpoint ports[RDS_MAX_AWAITED];
	unsigned int i, count = rds_congestion_list_blockers(rs, ports);

	for (i = 0; i < count; i++)
		if (rds_socket_put_awaited_port(skb, &ports[i]))
			return -EMSGSIZE;
	return 0;
}

/* Adds the remote hosts for which the send buffer is full. The caller holds the socket's lock. */
static int rds_socket_put_full_hosts(struct sk_buff *skb, struct rds_sock *rs)
{
	const struct rds_destination *full[RDS_MAX_AWAITED];
	unsigned int i, count = rds_sndbuf_list_full(rs, full, ARRAY_SIZE(full));

	for (i = 0; i < count; i++) {
		struct nlattr *nest = nla_nest_start(skb, RDS_A_SOCKET_FULL_HOST);

		if (!nest || rds_socket_put_address(skb, &full[i]->addr) ||
		    rds_socket_put_u64(skb, RDS_A_SOCKET_SEND_BYTES, full[i]->usage.payload))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	if (count && nla_put_flag(skb, RDS_A_SOCKET_FULL))
		return -EMSGSIZE;
	return 0;
}

static int rds_socket_put_queues(struct sk_buff *skb, struct rds_sock *rs)
{
	int err = -EMSGSIZE;

	spin_lock_bh(&rs->lock);
	if (nla_put_u32(skb, RDS_A_SOCKET_SEND_MESSAGES, rs->outbox.count) ||
	    rds_socket_put_u64(skb, RDS_A_SOCKET_SEND_BYTES, rs->sndbuf.total.payload) ||
	    rds_socket_put_u64(skb, RDS_A_SOCKET_SEND_LIMIT, rds_sock_send_limit(rs)) ||
	    nla_put_u32(skb, RDS_A_SOCKET_RECV_MESSAGES, rs->inbox.count) ||
	    rds_socket_put_u64(skb, RDS_A_SOCKET_RECV_BYTES, rs->inbox.payload) ||
	    rds_socket_put_u64(skb, RDS_A_SOCKET_RECV_LIMIT, rds_sock_receive_limit(rs)) ||
	    nla_put_u32(skb, RDS_A_SOCKET_STATUSES, rs->outbox.statuses.count))
		goto unlock;
	if (rs->inbox.congested && nla_put_flag(skb, RDS_A_SOCKET_CONGESTED))
		goto unlock;
	if (rs->inbox.count && rds_socket_put_u64(skb, RDS_A_SOCKET_RECV_AGE, rds_inbox_age_ms(rs)))
		goto unlock;
	err = rds_socket_put_full_hosts(skb, rs);
unlock:
	spin_unlock_bh(&rs->lock);
	return err;
}

/* The pinned bytes are those of pending operations, shareable regions and live classic windows. */
static int rds_socket_put_memory(struct sk_buff *skb, struct rds_sock *rs)
{
	u64 pinned = PFN_PHYS(READ_ONCE(rs->sndbuf.total.pinned)) + READ_ONCE(rs->handles.bytes);
	u32 keys;

	spin_lock_bh(&rs->windows.lock);
	pinned += rs->windows.classic_bytes;
	keys = rs->windows.nr_classic + rs->windows.nr_bound;
	spin_unlock_bh(&rs->windows.lock);

	if (rds_socket_put_u64(skb, RDS_A_SOCKET_PINNED, pinned) ||
	    nla_put_u32(skb, RDS_A_SOCKET_KEYS, keys))
		return -EMSGSIZE;
	return 0;
}

static int rds_socket_describe(struct sk_buff *skb, struct netlink_callback *cb,
			       struct rds_sock *rs)
{
	if (rds_socket_put_u64(skb, RDS_A_SOCKET_INODE, sock_i_ino(&rs->sk)) ||
	    rds_dump_put_user(skb, cb, RDS_A_SOCKET_OWNER, READ_ONCE(rs->sk.sk_uid)) ||
	    rds_socket_put_queues(skb, rs) ||
	    rds_socket_put_memory(skb, rs))
		return -EMSGSIZE;
	if (rds_sock_is_bound(rs)) {
		if (rds_socket_put_name(skb, rs) || rds_socket_put_awaited_ports(skb, rs))
			return -EMSGSIZE;
	}
	return 0;
}

static int rds_socket_dump(struct sk_buff *skb, struct netlink_callback *cb, struct rds_sock *rs)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_socket_describe(skb, cb, rs));
}

/* Serial numbers rise along the list of sockets, so the dump resumes in the right place even if
 * sockets have come or gone since the last call.
 */
int rds_socket_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_dump_net(cb);
	u64 *last_serial = (void *)cb->ctx;
	struct rds_sock *rs;

	mutex_lock(&rn->sockets_lock);
	list_for_each_entry(rs, &rn->sockets, net_node) {
		if (rs->serial <= *last_serial)
			continue;
		if (rds_socket_dump(skb, cb, rs))
			break;
		*last_serial = rs->serial;
	}
	mutex_unlock(&rn->sockets_lock);
	return skb->len;
}
