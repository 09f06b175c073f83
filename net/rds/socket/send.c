// SPDX-License-Identifier: GPL-2.0
/* sendmsg(): check, build the message, wait for leave to send it, commit.
 * The order of the checks is part of the interface.
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/send.h"

/* The last three are what write(), sendmmsg() and careful programs add. */
#define RDS_SEND_FLAGS	(MSG_DONTWAIT | MSG_MORE | MSG_ZEROCOPY | MSG_CMSG_COMPAT | \
			 MSG_EOR | MSG_BATCH | MSG_NOSIGNAL)

static int rds_send_check_destination(struct rds_sock *rs, const struct rds_addr *to)
{
	if (!rds_sock_is_bound(rs) || ipv6_addr_any(&to->ip))
		return -ENOTCONN;
	if (rds_addr_is_v4(&rs->name.addr) != rds_addr_is_v4(to))
		return -EOPNOTSUPP;
	return rds_addr_scopes_differ(&rs->name.addr, to) ? -EINVAL : 0;
}

int rds_send_address(struct rds_sock *rs, const struct msghdr *mh, struct rds_endpoint *to)
{
	if (!mh->msg_namelen)
		*to = rds_sock_default_destination(rs);
	else if (rds_name_parse_unicast(mh->msg_name, mh->msg_namelen, to))
		return -EINVAL;
	return rds_send_check_destination(rs, &to->addr);
}

/* It takes the option, the flag, a cookie and a payload; or neither flag nor cookie. */
static int rds_send_check_zerocopy(struct rds_sock *rs, struct msghdr *mh, size_t len,
				   const struct rds_control *control)
{
	bool has_cookie = rds_control_has(control, RDS_CMSG_ZCOPY_COOKIE);

	if (!(mh->msg_flags & MSG_ZEROCOPY))
		return has_cookie ? -EINVAL : 0;
	if (!sock_flag(&rs->sk, SOCK_ZEROCOPY))
		return -EINVAL;
	if (rs->transport->type == RDS_TRANS_LOOPBACK)
		return -EOPNOTSUPP;
	return has_cookie && len ? 0 : -EINVAL;
}

static int rds_send_check_knock(size_t len, const struct rds_control *control)
{
	if (!rds_control_is_knock(control))
		return 0;
	if (len || (control->types & ~BIT(RDS_CONTROL_DEADLINE)) != BIT(RDS_CONTROL_REPORT))
		return -EINVAL;
	return 0;
}

static int rds_send_check(struct rds_sock *rs, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	if (len > RDS_MAX_PAYLOAD || len > rds_sock_send_limit(rs))
		return -EMSGSIZE;
	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS) &&
	    control->transfer.remote_vec.bytes > RDS_MAX_PAYLOAD)
		return -EMSGSIZE;
	return rds_send_check_zerocopy(rs, mh, len, control) ?:
	       rds_send_check_knock(len, control) ?:
	       (control->invalid ? -EINVAL : 0);
}

/* A control message is about one message, so a send that is cut can have none but its size. */
static int rds_send_size_segments(struct rds_send *send, size_t len,
				  const struct rds_control *control)
{
	u32 size = READ_ONCE(send->rs->segment_size);

	if (rds_control_has(control, RDS_CMSG_SEGMENT))
		size = control->segment_size;
	send->segment_size = len;
	if (!size || len <= size)
		return 0;
	if ((control->types & ~BIT(RDS_CONTROL_SEGMENT)) ||
	    DIV_ROUND_UP(len, size) > RDS_MAX_SEGMENTS)
		return -EINVAL;
	send->segment_size = size;
	return 0;
}

static void rds_send_put_peer(struct rds_send *send)
{
	if (send->peer)
		rds_peer_put(send->peer);
	send->peer = NULL;
}

/* Leaves @send->peer NULL for a message that is to be delivered on this host. */
static int rds_send_find_peer(struct rds_send *send)
{
	struct rds_sock *rs = send->rs;
	struct rds_peer_id id;

	rds_lane_fix(rs);
	id = rds_sock_peer_id(rs, &send->to.addr);
	if (rds_addr_equal(&id.local, &id.remote))
		return 0;
	send->peer = rds_peer_find(rs->rn, &id);
	if (send->peer && rds_peer_has_moved_here(send->peer)) {
		if (rds_peer_make_way(send->peer, send->to.port))
			rds_send_put_peer(send);
		return 0;
	}
	if (!send->peer && rds_addr_is_local(rs->rn->net, &id.remote))
		return 0;
	if (rds_addr_is_loopback(&id.local))
		return -ENETUNREACH;
	if (rs->zone && !rds_zone_admits(rs->zone, &id.remote.ip))
		return -EACCES;
	if (send->peer && READ_ONCE(send->peer->ever_connected) && READ_ONCE(send->peer->transport))
		return 0;

	/* A peer that has yet to answer may be waiting for its turn among another user's. One that
	 * the other host has made over TCP does not know of this transport yet.
	 */
	rds_send_put_peer(send);
	send->peer = rds_peer_obtain(rs->rn, &id, rs->transport, rs->user->uid);
	return send->peer ? 0 : -ENOMEM;
}

static int rds_send_route(struct rds_send *send)
{
	int err = rds_send_find_peer(send);

	if (!err && !rds_sock_may_reach(send->rs, send->peer, &send->to.addr))
		return -ENETUNREACH;
	return err;
}

/* Gives the peer that a message for @to would go to, held; or NULL if that is on this host. */
int rds_sock_obtain_peer(struct rds_sock *rs, const struct rds_endpoint *to,
			 struct rds_peer **peer)
{
	struct rds_send send = { .rs = rs, .to = *to };
	int err = rds_send_check_destination(rs, &to->addr);

	if (!err)
		err = rds_send_route(&send);
	if (err)
		rds_send_put_peer(&send);
	*peer = send.peer;
	return err;
}

/* An adapter may be able to register keys only on a link, and then refuses with -EAGAIN until
 * there is one. As with stock, a program may rely on the refused call to start it.
 */
void rds_sock_request_link(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_peer *peer;

	if (!rs->transport->keys || rds_sock_obtain_peer(rs, to, &peer) || !peer)
		return;
	if (READ_ONCE(peer->first.state) == RDS_CHANNEL_IDLE)
		rds_channel_post(&peer->first, RDS_EVENT_CALLED);
	rds_peer_put(peer);
}

static void rds_send_count(struct rds_sock *rs, const struct rds_operation *op)
{
	bool on_rdma = rs->transport->type == RDS_TRANS_IB;

	if (!rds_operation_is_atomic(op))
		rds_count(rs->rn, send_rdma);
	if (op->opcode == RDS_OP_READ)
		rds_count_add(rs->rn, recv_rdma_bytes, op->len);
	if (op->opcode == RDS_OP_WRITE)
		rds_count_add(rs->rn, send_rdma_bytes, op->len);
	if (op->opcode == RDS_OP_ADD && on_rdma)
		rds_count(rs->rn, ib_atomic_fadd);
	if (op->opcode == RDS_OP_SWAP && on_rdma)
		rds_count(rs->rn, ib_atomic_cswp);
}

static void rds_send_count_operations(struct rds_send *send)
{
	if (send->extras.transfer)
		rds_send_count(send->rs, &send->extras.transfer->op);
	if (send->extras.atomic)
		rds_send_count(send->rs, &send->extras.atomic->op);
}

static int rds_send_adopt_segments(struct rds_send *send)
{
	LIST_HEAD(adopted);
	int err = 0;

	while (!err && !list_empty(&send->segments)) {
		struct rds_message *segment;

		segment = list_first_entry(&send->segments, struct rds_message, node);
		list_del(&segment->node);
		err = rds_local_adopt(send->rs, &send->to, &segment);
		list_add_tail(&segment->node, &adopted);
	}
	list_splice(&adopted, &send->segments);
	return err;
}

static int rds_send_commit_local(struct rds_send *send)
{
	struct rds_message *segment, *next;
	int err = rds_outbox_admit_local(send->rs, &send->to.addr, &send->timeout) ?:
		  rds_local_adopt(send->rs, &send->to, &send->msg) ?:
		  rds_send_adopt_segments(send);

	if (err)
		return err;
	rds_send_count_operations(send);
	if (send->stamp_request) {
		rds_stamp_queued(send->stamp_request);
		rds_sock_stamp_sent(send->stamp_request);
	}
	rds_local_send(send->rs, &send->to, send->msg, &send->extras);
	list_for_each_entry_safe(segment, next, &send->segments, node)
		rds_local_send(send->rs, &send->to, segment, &send->extras);
	return 0;
}

/* The peer is known not to run its operations, and no status would say so. */
static bool rds_send_would_vanish(const struct rds_send *send)
{
	const struct rds_message *msg = send->msg;

	return rds_channel_declines(&send->peer->first, msg) && !msg->receipt &&
	       !(msg->transfer && msg->transfer->report) && !(msg->atomic && msg->atomic->report);
}

/* A cancel that found only some of them queued could leave a gap ahead of the others. */
static struct rds_channel *rds_send_queue_segments(struct rds_send *send)
{
	struct rds_channel *channel;

	list_add(&send->msg->node, &send->segments);
	mutex_lock(&send->rs->cancel_lock);
	rds_outbox_add_segments(send->rs, &send->segments);
	channel = rds_flow_queue_list(send->msg->flow, &send->segments);
	mutex_unlock(&send->rs->cancel_lock);
	return channel;
}

static struct rds_channel *rds_send_queue_with_deadline(struct rds_send *send, u32 ms)
{
	struct rds_message *msg = rds_message_get(send->msg);
	struct rds_channel *channel = rds_flow_queue(msg->flow, msg);

	rds_deadline_start(send->rs, msg, ms);
	rds_message_put(msg);
	return channel;
}

static int rds_send_commit_remote(struct rds_send *send, const struct rds_control *control)
{
	struct rds_message *msg = send->msg;
	struct rds_channel *channel;
	int err;

	msg->outgoing = true;
	msg->peer = send->peer;
	msg->transfer = send->extras.transfer;
	msg->atomic = send->extras.atomic;
	msg->receipt = send->extras.receipt;
	msg->zerocopy = send->extras.zerocopy;
	if (rds_send_would_vanish(send))
		return -EOPNOTSUPP;
	err = rds_tokens_create(msg);
	if (!err && rds_control_has(control, RDS_CMSG_DEADLINE))
		err = rds_deadline_create(msg);
	if (err)
		return err;
	err = rds_outbox_add(send->rs, msg, &send->timeout);
	if (err)
		return err;

	rds_send_count_operations(send);
	msg->stamp_request = send->stamp_request;
	if (msg->stamp_request)
		rds_stamp_queued(msg->stamp_request);
	if (msg->deadline)
		channel = rds_send_queue_with_deadline(send, control->deadline_ms);
	else if (list_empty(&send->segments))
		channel = rds_flow_queue(msg->flow, msg);
	else
		channel = rds_send_queue_segments(send);
	rds_channel_transmit(channel, false);
	return 0;
}

/* Returns 0 if it has queued all @len bytes of @mh, and leaves the iterator as it is. */
int rds_send_message(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	struct rds_send send = {
		.rs = rs,
		.segments = LIST_HEAD_INIT(send.segments),
		.timeout = sock_sndtimeo(&rs->sk, mh->msg_flags & MSG_DONTWAIT),
	};
	struct rds_control control;
	int err;

	err = rds_send_address(rs, mh, &send.to) ?:
	      rds_control_parse(mh, &control) ?:
	      rds_send_check(rs, mh, len, &control) ?:
	      rds_send_size_segments(&send, len, &control) ?:
	      rds_send_pin(&send, &control) ?:
	      rds_send_take_payload(&send, mh, len, &control) ?:
	      rds_send_route(&send) ?:
	      rds_send_attach(&send, &control) ?:
	      rds_send_ask_receipt(&send, &control) ?:
	      rds_send_ask_stamps(&send, &control) ?:
	      rds_congestion_wait(rs, send.peer, &send.to, &send.timeout) ?:
	      (send.peer ? rds_send_commit_remote(&send, &control) : rds_send_commit_local(&send));
	if (err)
		rds_send_undo(&send);
	else
		rds_binding_commit(&send.binding, rs);
	rds_send_put_peer(&send);
	return err;
}

int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	int err;

	if (mh->msg_flags & ~RDS_SEND_FLAGS) {
		rds_cork_discard(rs);
		return -EOPNOTSUPP;
	}
	if (rds_sock_is_shut(rs, SEND_SHUTDOWN))
		return -EPIPE;

	rds_congestion_heeded(rs);
	if ((mh->msg_flags & MSG_MORE) || READ_ONCE(rs->cork))
		err = rds_cork_sendmsg(rs, mh, len);
	else
		err = rds_send_message(rs, mh, len);
	if (err)
		return err;
	iov_iter_advance(&mh->msg_iter, len);
	return len;
}
