// SPDX-License-Identifier: GPL-2.0
/* Sending to this host. It all happens inside sendmsg(): the message goes
 * straight to the other socket, and the CPU runs the transfer.
 */
#include <net/addrconf.h>
#include <net/route.h>

#include "admin/counters.h"
#include "admin/sysctl.h"
#include "socket/sock.h"

static bool rds_is_local_v6(struct net *net, const struct rds_addr *addr)
{
	struct net_device *dev;
	bool local;

	if (!IS_ENABLED(CONFIG_IPV6))
		return false;
	rcu_read_lock();
	dev = addr->scope ? dev_get_by_index_rcu(net, addr->scope) : NULL;
	local = (dev || !addr->scope) && ipv6_chk_addr(net, &addr->ip, dev, 0);
	rcu_read_unlock();
	return local;
}

bool rds_is_local(struct net *net, const struct rds_addr *addr)
{
	if (rds_addr_is_loopback(addr))
		return true;
	if (rds_addr_is_v4(addr))
		return inet_addr_type(net, rds_addr_v4(addr)) == RTN_LOCAL;
	return rds_is_local_v6(net, addr);
}

bool rds_local_is_congested(struct rds_net *rn, const struct rds_endpoint *port)
{
	struct rds_sock *rs = rds_sock_lookup(rn, port);
	bool congested = rs && READ_ONCE(rs->inbox.congested);

	if (rs)
		sock_put(&rs->sk);
	return congested;
}

/* Only a key of the destination socket works here, not any key of the host. */
static int rds_local_transfer(struct rds_net *rn, const struct rds_endpoint *to,
			      const struct rds_transfer *transfer)
{
	struct rds_sock *owner = rds_sock_lookup(rn, to);
	int status;

	if (!owner)
		return RDS_RDMA_REMOTE_ERROR;
	status = rds_window_access(&owner->windows, transfer);
	sock_put(&owner->sk);
	return status;
}

/* The send has been committed, so lack of memory only means no answer. */
static void rds_local_ping(struct rds_sock *rs, const struct rds_addr *pinged)
{
	struct rds_message *pong;

	rds_count(rs->rn, recv_ping);
	if (!READ_ONCE(rds_settings.ping_enable) || READ_ONCE(rs->inbox.congested))
		return;

	pong = rds_message_alloc(0, GFP_KERNEL_ACCOUNT);
	if (!pong)
		return;
	pong->header.dport = rs->name.port;
	pong->source = *pinged;
	rds_count(rs->rn, send_pong);
	rds_inbox_deliver_local(rs->rn, &rs->name.addr, pong);
}

/* The commit point of a send. Consumes @msg, and @transfer if there is one. */
void rds_local_send(struct rds_sock *rs, const struct rds_endpoint *to,
		    struct rds_message *msg, struct rds_transfer *transfer)
{
	bool travels = !msg->silent;

	rds_count(rs->rn, send_queued);
	if (transfer) {
		transfer->status = rds_local_transfer(rs->rn, to, transfer);
		travels &= transfer->status == RDS_RDMA_SUCCESS;
		msg->header.flags |= RDS_FLAG_FINISHED;
		rds_outbox_report(rs, transfer);
	}
	if (travels && to->port != RDS_PORT_PING) {
		msg->source = rs->name.addr;
		rds_inbox_deliver_local(rs->rn, &to->addr, msg);
		return;
	}
	rds_message_put(msg);
	if (travels)
		rds_local_ping(rs, &to->addr);
}
