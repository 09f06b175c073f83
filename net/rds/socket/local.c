// SPDX-License-Identifier: GPL-2.0
/* Sending to a socket on this host.
 *
 * No peer, channel or link is involved, and everything happens inside sendmsg(). The CPU runs the
 * message's operations, the message goes straight into the destination's inbox, and the sender's
 * reports are queued before the call returns.
 */
#include <linux/sched/mm.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"
#include "socket/sock.h"
#include "trace.h"

/* Returns true if @port, which is on this host, is congested.
 *
 * When a cgroup fills up, a work item marks its sockets as congested. But a sender on this host
 * might keep the CPU and never let that work run, so this has the socket check its cgroup directly.
 */
bool rds_local_is_congested(struct rds_net *rn, const struct rds_endpoint *port)
{
	struct rds_sock *rs = rds_sock_lookup(rn, port);
	bool congested;

	if (!rs)
		return false;
	if (rs->cgroup.memcg && !READ_ONCE(rs->inbox.congested))
		rds_inbox_recheck(rs);
	congested = READ_ONCE(rs->inbox.congested);
	sock_put(&rs->sk);
	return congested;
}

/* Returns a copy of @msg, or NULL if there is no memory. The copy is charged to the cgroup of
 * @reader, unless that is NULL.
 */
static struct rds_message *rds_local_copy(struct rds_message *msg, const struct rds_sock *reader)
{
	u32 len = msg->header.len;
	struct rds_message *copy;

	if (reader)
		copy = rds_cgroup_alloc_message(reader, len);
	else
		copy = rds_message_alloc(len, GFP_KERNEL);
	if (copy)
		rds_message_copy(copy, msg);
	return copy;
}

/* Replaces *@msg with a copy if the socket at @to may not hold the original. A message can stay
 * unread for any length of time, so it must not keep the sender's own pages, or memory that is
 * charged to a cgroup other than the reader's.
 *
 * Returns 0, or -ENOMEM with *@msg unchanged.
 */
int rds_local_copy_if_needed(struct rds_sock *rs, const struct rds_endpoint *to,
			     struct rds_message **msg)
{
	struct rds_sock *reader = rds_sock_lookup(rs->rn, to);
	struct rds_message *copy = *msg;

	if ((*msg)->has_user_pages || (reader && reader->cgroup.memcg != rs->cgroup.memcg))
		copy = rds_local_copy(*msg, reader);
	if (reader)
		sock_put(&reader->sk);
	if (!copy)
		return -ENOMEM;
	if (copy != *msg)
		rds_message_put(*msg);
	*msg = copy;
	return 0;
}

/* Runs, reports and frees @transfer, which may be NULL. If @ok is false, an earlier operation of
 * the message has failed, and this one is reported as dropped without being run.
 *
 * Returns true if all of the message's operations so far have succeeded.
 */
static bool rds_local_operate(struct rds_sock *rs, const struct rds_endpoint *to,
			      const struct rds_message *msg, struct rds_transfer *transfer, bool ok)
{
	struct iov_iter data;

	if (!transfer)
		return ok;

	if (ok)
		transfer->status = rds_sock_operate(rs->rn, &to->addr, msg, &transfer->op,
						    rds_transfer_iter(transfer, &data));
	else
		transfer->status = RDS_RDMA_DROPPED;
	ok = transfer->status == RDS_RDMA_SUCCESS;

	rds_outbox_report(rs, transfer);
	rds_transfer_free(transfer);
	return ok;
}

/* Answers a ping that @rs has sent to this host. The send has been committed and cannot fail, so if
 * there is no memory the ping simply goes unanswered.
 */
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
	rds_count(rs->rn, send_queued);
	rds_inbox_deliver_local(rs->rn, &rs->name.addr, pong);
}

/* Consumes @msg, by answering it or queuing it. Returns false if its port has no socket. */
static bool rds_local_dispatch(struct rds_sock *rs, const struct rds_endpoint *to,
			       struct rds_message *msg)
{
	if (to->port == RDS_PORT_PING) {
		rds_message_put(msg);
		rds_local_ping(rs, &to->addr);
		return true;
	}
	msg->source = rs->name.addr;
	msg->tos = rs->tos;
	return rds_inbox_deliver_local(rs->rn, &to->addr, msg);
}

/* Consumes @msg, and returns the status for its @receipt, which may be NULL. */
static int rds_local_deliver(struct rds_sock *rs, const struct rds_endpoint *to,
			     struct rds_message *msg, const struct rds_report *receipt)
{
	bool found = true;

	if (msg->port_probe)
		found = rds_sock_is_at(rs->rn, &to->addr, to->port, NULL);

	if (msg->silent)
		rds_message_put(msg);
	else
		found = rds_local_dispatch(rs, to, msg);

	if (!found && receipt && receipt->reports_no_port)
		return RDS_RDMA_NO_PORT;
	return RDS_RDMA_SUCCESS;
}

/**
 * rds_local_send() - commit a send to this host
 * @rs: the sending socket
 * @to: the destination
 * @msg: the message, which has been through rds_local_copy_if_needed(); consumed
 * @extras: the message's operations, receipt and zero-copy state; all are consumed
 *
 * The message is delivered only if its operations succeed. Failures show only in the reports.
 *
 * Context: Process context, with no socket's lock held. May sleep.
 */
void rds_local_send(struct rds_sock *rs, const struct rds_endpoint *to,
		    struct rds_message *msg, const struct rds_extras *extras)
{
	int status = RDS_RDMA_DROPPED;
	bool ok;

	msg->zone = rs->zone;
	ok = rds_local_operate(rs, to, msg, extras->transfer, true);
	ok = rds_local_operate(rs, to, msg, extras->atomic, ok);
	rds_count(rs->rn, send_queued);
	trace_rds_message_queue(&rs->name.addr, &to->addr, &msg->header);
	if (ok) {
		status = rds_local_deliver(rs, to, msg, extras->receipt);
	} else {
		trace_rds_message_drop(&rs->name.addr, &to->addr, &msg->header, RDS_DROP_FAILED);
		rds_message_put(msg);
	}

	if (extras->receipt) {
		extras->receipt->status = status;
		rds_outbox_add_report(rs, &rs->outbox.statuses, extras->receipt);
	}
	if (extras->zerocopy)
		rds_zerocopy_complete(extras->zerocopy);
}

/**
 * rds_sock_deliver_moved() - deliver a queued message whose destination has moved to this host
 * @msg: an outgoing message that has a sender and no operations, and has left its channel
 *
 * This delivers a copy, and sets the status of the message's receipt. The caller still owns @msg,
 * and passes it to rds_sock_complete() next.
 *
 * Context: Process context. May sleep: the send succeeded long ago, so this waits for memory rather
 * than fail.
 */
void rds_sock_deliver_moved(struct rds_message *msg)
{
	struct rds_endpoint to = { .addr = msg->peer->id.remote, .port = msg->header.dport };
	struct rds_sock *rs = rds_sk(msg->sender);
	struct rds_sock *reader = rds_sock_lookup(rs->rn, &to);
	struct rds_message *copy;
	int status;

	for (;;) {
		copy = rds_local_copy(msg, reader);
		if (copy)
			break;
		memalloc_retry_wait(GFP_KERNEL);
	}
	if (reader)
		sock_put(&reader->sk);

	copy->silent = msg->silent;
	copy->port_probe = msg->port_probe;
	status = rds_local_deliver(rs, &to, copy, msg->receipt);
	if (msg->receipt)
		msg->receipt->status = status;
}
