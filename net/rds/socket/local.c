// SPDX-License-Identifier: GPL-2.0
/* Sending to this host. It all happens inside sendmsg(): the message goes
 * straight to the other socket, and the CPU runs its operations.
 */
#include <linux/sched/mm.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"
#include "socket/sock.h"
#include "trace.h"

/* A worker tells the sockets of a cgroup that it is full. A sender on this host need never let
 * that run, and so has the socket look for itself.
 */
bool rds_local_is_congested(struct rds_net *rn, const struct rds_endpoint *port)
{
	struct rds_sock *rs = rds_sock_lookup(rn, port);
	bool congested;

	if (!rs)
		return false;
	if (rs->cgroup.memcg && !READ_ONCE(rs->inbox.congested))
		rds_inbox_review(rs);
	congested = READ_ONCE(rs->inbox.congested);
	sock_put(&rs->sk);
	return congested;
}

/* A copy of @msg that is charged to @reader, if there is one; or NULL. */
static struct rds_message *rds_local_copy(struct rds_message *msg, const struct rds_sock *reader)
{
	u32 len = msg->header.len;
	struct rds_message *copy;

	copy = reader ? rds_cgroup_alloc_message(reader, len) : rds_message_alloc(len, GFP_KERNEL);
	if (copy)
		rds_message_copy(copy, msg);
	return copy;
}

/* Makes *@msg fit to lie unread at @to. The reader must hold neither the sender's own pages,
 * nor memory that the sender's cgroup pays for.
 */
int rds_local_adopt(struct rds_sock *rs, const struct rds_endpoint *to, struct rds_message **msg)
{
	struct rds_sock *reader = rds_sock_lookup(rs->rn, to);
	struct rds_message *copy = *msg;

	if ((*msg)->borrowed || (reader && reader->cgroup.memcg != rs->cgroup.memcg))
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

/* Consumes @transfer, if there is one. It runs only if all is @well so far. Returns
 * whether all still is.
 */
static bool rds_local_operate(struct rds_sock *rs, const struct rds_endpoint *to,
			      const struct rds_message *msg, struct rds_transfer *transfer,
			      bool well)
{
	struct iov_iter data;

	if (!transfer)
		return well;
	transfer->status = !well ? RDS_RDMA_DROPPED :
			   rds_sock_operate(rs->rn, &to->addr, msg, &transfer->op,
					    rds_transfer_iter(transfer, &data));
	well = transfer->status == RDS_RDMA_SUCCESS;
	rds_outbox_report(rs, transfer);
	rds_transfer_free(transfer);
	return well;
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
	rds_count(rs->rn, send_queued);
	rds_inbox_deliver_local(rs->rn, &rs->name.addr, pong);
}

/* Returns false if the port has no socket. */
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

/* Consumes @msg, and returns the status for a @receipt, which may be NULL. */
static int rds_local_deliver(struct rds_sock *rs, const struct rds_endpoint *to,
			     struct rds_message *msg, const struct rds_report *receipt)
{
	bool found = !msg->knock || rds_sock_is_at(rs->rn, &to->addr, to->port, NULL);

	if (msg->silent)
		rds_message_put(msg);
	else
		found = rds_local_dispatch(rs, to, msg);
	return !found && receipt && receipt->of_port ? RDS_RDMA_NO_PORT : RDS_RDMA_SUCCESS;
}

/* The commit point of a send. Consumes @msg, which has no borrowed page, and @extras. */
void rds_local_send(struct rds_sock *rs, const struct rds_endpoint *to,
		    struct rds_message *msg, const struct rds_extras *extras)
{
	int status = RDS_RDMA_DROPPED;
	bool well;

	msg->zone = rs->zone;
	well = rds_local_operate(rs, to, msg, extras->transfer, true);
	well = rds_local_operate(rs, to, msg, extras->atomic, well);
	rds_count(rs->rn, send_queued);
	trace_rds_message_queue(&rs->name.addr, &to->addr, &msg->header);
	if (well) {
		status = rds_local_deliver(rs, to, msg, extras->receipt);
	} else {
		trace_rds_message_drop(&rs->name.addr, &to->addr, &msg->header, RDS_DROP_FAILED);
		rds_message_put(msg);
	}

	if (extras->receipt) {
		extras->receipt->status = status;
		rds_outbox_tell(rs, &rs->outbox.statuses, extras->receipt);
	}
	if (extras->zerocopy)
		rds_zerocopy_settle(extras->zerocopy);
}

/* The send was committed long ago, so this waits for memory rather than fail. */
void rds_sock_deliver_moved(struct rds_message *msg)
{
	struct rds_endpoint to = { .addr = msg->peer->id.remote, .port = msg->header.dport };
	struct rds_sock *rs = rds_sk(msg->sender);
	struct rds_sock *reader = rds_sock_lookup(rs->rn, &to);
	struct rds_message *copy;
	int status;

	while (!(copy = rds_local_copy(msg, reader)))
		memalloc_retry_wait(GFP_KERNEL);
	if (reader)
		sock_put(&reader->sk);

	copy->silent = msg->silent;
	copy->knock = msg->knock;
	status = rds_local_deliver(rs, &to, copy, msg->receipt);
	if (msg->receipt)
		msg->receipt->status = status;
}
