// SPDX-License-Identifier: GPL-2.0
/* sendmsg().
 *
 * A send that fails must leave nothing behind, and a message that has been queued cannot be taken
 * back without the receiver noticing. So everything that can fail comes before the commit:
 *
 * 1. Check the destination, the control messages and the length.
 * 2. Pin the memory of any operations, and copy the payload (socket/compose.c).
 * 3. Find or create the peer, unless the destination is on this host.
 * 4. Attach a cookie, and allocate the receipt and time stamps that the caller asked for.
 * 5. Wait while the destination port is congested (socket/congestion.c).
 * 6. Wait for room in the send buffer, and charge the message to it (socket/outbox.c).
 * 7. Commit: queue the message on its flow and start transmitting, or deliver it directly to a
 *    socket on this host (socket/local.c).
 *
 * If a step fails, rds_send_undo() releases what the earlier ones have built. The order of the
 * checks is part of the interface, because it decides which error a call with two faults gets.
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/send.h"

/* MSG_EOR, MSG_BATCH and MSG_NOSIGNAL have no effect. They are accepted because write() adds the
 * first, sendmmsg() adds the second, and many programs pass the third to every send.
 */
#define RDS_SEND_FLAGS	(MSG_DONTWAIT | MSG_MORE | MSG_ZEROCOPY | MSG_CMSG_COMPAT | \
			 MSG_EOR | MSG_BATCH | MSG_NOSIGNAL)

static int rds_send_check_destination(struct rds_sock *rs, const struct rds_addr *to)
{
	if (!rds_sock_is_bound(rs) || ipv6_addr_any(&to->ip))
		return -ENOTCONN;
	if (rds_addr_is_v4(&rs->name.addr) != rds_addr_is_v4(to))
		return -EOPNOTSUPP;
	if (rds_addr_scopes_differ(&rs->name.addr, to))
		return -EINVAL;
	return 0;
}

/* Stores the call's destination in @to, and checks that the socket can send there. */
int rds_send_address(struct rds_sock *rs, const struct msghdr *mh, struct rds_endpoint *to)
{
	if (!mh->msg_namelen)
		*to = rds_sock_default_destination(rs);
	else if (rds_name_parse_unicast(mh->msg_name, mh->msg_namelen, to))
		return -EINVAL;
	return rds_send_check_destination(rs, &to->addr);
}

/* A zero-copy send needs SO_ZEROCOPY, MSG_ZEROCOPY, a completion cookie and a payload. Any other
 * send must have neither the flag nor the cookie.
 */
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
	if (!has_cookie || !len)
		return -EINVAL;
	return 0;
}

/* A port probe has no payload, and no control message but its report and perhaps a deadline. */
static int rds_send_check_port_probe(size_t len, const struct rds_control *control)
{
	if (!rds_control_is_port_probe(control))
		return 0;
	if (len || (control->types & ~BIT(RDS_CONTROL_DEADLINE)) != BIT(RDS_CONTROL_REPORT))
		return -EINVAL;
	return 0;
}

static int rds_send_check(struct rds_sock *rs, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	int err;

	if (len > RDS_MAX_PAYLOAD || len > rds_sock_send_limit(rs))
		return -EMSGSIZE;
	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS) &&
	    control->transfer.remote_vec.bytes > RDS_MAX_PAYLOAD)
		return -EMSGSIZE;

	err = rds_send_check_zerocopy(rs, mh, len, control);
	if (err)
		return err;
	err = rds_send_check_port_probe(len, control);
	if (err)
		return err;
	if (control->invalid)
		return -EINVAL;
	return 0;
}

/* Decides whether the payload is split into segments, and sets @send->segment_size. A control
 * message describes a single message, so a send that is split may have none but RDS_CMSG_SEGMENT.
 */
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

/* Sets @send->peer, or leaves it NULL if the message is to be delivered on this host. The caller
 * must put the peer even after an error.
 */
static int rds_send_find_peer(struct rds_send *send)
{
	struct rds_sock *rs = send->rs;
	struct rds_peer_id id;

	rds_lane_fix(rs);
	id = rds_sock_peer_id(rs, &send->to.addr);
	if (rds_addr_equal(&id.local, &id.remote))
		return 0;

	/* If the peer's address has moved to this host, older messages may still be queued for it.
	 * The new message is delivered directly only if it would not overtake them.
	 */
	send->peer = rds_peer_find(rs->rn, &id);
	if (send->peer && rds_peer_has_moved_here(send->peer)) {
		if (rds_peer_flush_moved(send->peer, send->to.port))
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

	/* rds_peer_obtain() creates a missing peer, but two kinds of existing peer need it too.
	 * One that has never connected may be waiting for another user's dial slots, and must
	 * learn that this user wants it. One that the remote host created over TCP does not have
	 * this socket's transport yet.
	 */
	rds_send_put_peer(send);
	send->peer = rds_peer_obtain(rs->rn, &id, rs->transport, rs->user->uid);
	if (!send->peer)
		return -ENOMEM;
	return 0;
}

/* Finds the peer, and checks that SO_BINDTODEVICE lets the socket reach the destination. */
static int rds_send_route(struct rds_send *send)
{
	int err;

	err = rds_send_find_peer(send);
	if (err)
		return err;
	if (!rds_sock_may_reach(send->rs, send->peer, &send->to.addr))
		return -ENETUNREACH;
	return 0;
}

/**
 * rds_sock_obtain_peer() - find or create the peer that a send would use
 * @rs: the socket
 * @to: the destination
 * @peer: receives the peer, with a reference; or NULL on error, or if @to is on this host
 *
 * Like a send, this fixes the socket's lane.
 *
 * Context: Process context. May sleep, and may take lock_sock().
 * Return: 0, or the error that a send to @to would get for its destination.
 */
int rds_sock_obtain_peer(struct rds_sock *rs, const struct rds_endpoint *to,
			 struct rds_peer **peer)
{
	struct rds_send send = { .rs = rs, .to = *to };
	int err;

	err = rds_send_check_destination(rs, &to->addr);
	if (!err)
		err = rds_send_route(&send);
	if (err)
		rds_send_put_peer(&send);
	*peer = send.peer;
	return err;
}

/* Starts dialling @to after a registration has failed with -EAGAIN.
 *
 * Some adapters can register keys only on a link, and refuse until there is one. On stock the
 * refused call starts the connection, so a program may simply retry until the call succeeds.
 */
void rds_sock_request_link(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_peer *peer;
	int err;

	if (!rs->transport->keys)
		return;
	err = rds_sock_obtain_peer(rs, to, &peer);
	if (err || !peer)
		return;

	if (READ_ONCE(peer->first.state) == RDS_CHANNEL_IDLE)
		rds_channel_post(&peer->first, RDS_EVENT_DIAL_REQUEST);
	rds_peer_put(peer);
}

static void rds_send_count(struct rds_sock *rs, const struct rds_operation *op)
{
	bool has_keys = rs->transport->keys;

	if (!rds_operation_is_atomic(op))
		rds_count(rs->rn, send_rdma);
	if (op->opcode == RDS_OP_READ)
		rds_count_add(rs->rn, recv_rdma_bytes, op->len);
	if (op->opcode == RDS_OP_WRITE)
		rds_count_add(rs->rn, send_rdma_bytes, op->len);
	if (op->opcode == RDS_OP_ADD && has_keys)
		rds_count(rs->rn, ib_atomic_fadd);
	if (op->opcode == RDS_OP_SWAP && has_keys)
		rds_count(rs->rn, ib_atomic_cswp);
}

static void rds_send_count_operations(struct rds_send *send)
{
	if (send->extras.transfer)
		rds_send_count(send->rs, &send->extras.transfer->op);
	if (send->extras.atomic)
		rds_send_count(send->rs, &send->extras.atomic->op);
}

/* Replaces each segment that a socket on this host may not hold with a copy. Even after an error,
 * every segment is back on @send->segments, where rds_send_undo() finds it.
 */
static int rds_send_prepare_local_segments(struct rds_send *send)
{
	LIST_HEAD(prepared);
	int err = 0;

	while (!err && !list_empty(&send->segments)) {
		struct rds_message *segment;

		segment = list_first_entry(&send->segments, struct rds_message, node);
		list_del(&segment->node);
		err = rds_local_copy_if_needed(send->rs, &send->to, &segment);
		list_add_tail(&segment->node, &prepared);
	}
	list_splice(&prepared, &send->segments);
	return err;
}

static int rds_send_commit_local(struct rds_send *send)
{
	struct rds_message *segment, *next;
	int err;

	err = rds_outbox_admit_local(send->rs, &send->to.addr, &send->timeout);
	if (err)
		return err;
	err = rds_local_copy_if_needed(send->rs, &send->to, &send->msg);
	if (err)
		return err;
	err = rds_send_prepare_local_segments(send);
	if (err)
		return err;

	/* Nothing can fail from here on. */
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

/* Returns true if the peer is known not to support the message's operations, and the sender has
 * asked for no report that would say so. Failing the call is then the only way to tell it.
 */
static bool rds_send_would_drop_silently(const struct rds_send *send)
{
	const struct rds_message *msg = send->msg;

	return rds_channel_declines(&send->peer->first, msg) && !msg->receipt &&
	       !(msg->transfer && msg->transfer->report) && !(msg->atomic && msg->atomic->report);
}

/* Queues @send->msg and the segments that follow it. Cancels are locked out meanwhile, because one
 * that withdrew only some of the segments could leave a gap ahead of the others.
 */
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

/* Queuing gives away the sender's reference, and the message may complete at once. So starting its
 * deadline afterwards takes a reference of its own.
 */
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
	if (rds_send_would_drop_silently(send))
		return -EOPNOTSUPP;

	err = rds_tokens_create(msg);
	if (err)
		return err;
	if (rds_control_has(control, RDS_CMSG_DEADLINE)) {
		err = rds_deadline_create(msg);
		if (err)
			return err;
	}
	err = rds_outbox_add(send->rs, msg, &send->timeout);
	if (err)
		return err;

	/* Nothing can fail from here on. */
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

/* Steps 2 to 4: builds the message and everything that goes with it, and finds its peer. */
static int rds_send_build(struct rds_send *send, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	int err;

	err = rds_send_size_segments(send, len, control);
	if (err)
		return err;
	err = rds_send_pin(send, control);
	if (err)
		return err;
	err = rds_send_take_payload(send, mh, len, control);
	if (err)
		return err;
	err = rds_send_route(send);
	if (err)
		return err;
	err = rds_send_attach(send, control);
	if (err)
		return err;
	err = rds_send_ask_receipt(send, control);
	if (err)
		return err;
	return rds_send_ask_stamps(send, control);
}

/**
 * rds_send_message() - send one message, or one batch of segments
 * @rs: the sending socket
 * @mh: the destination, flags, control messages and payload; its iterator is not advanced
 * @len: the length of the payload
 *
 * Context: Process context, with none of the socket's locks held. May sleep.
 * Return: 0 if all @len bytes have been queued or delivered, or a negative errno if none have.
 */
int rds_send_message(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	struct rds_send send = {
		.rs = rs,
		.segments = LIST_HEAD_INIT(send.segments),
		.timeout = sock_sndtimeo(&rs->sk, mh->msg_flags & MSG_DONTWAIT),
	};
	struct rds_control control;
	int err;

	err = rds_send_address(rs, mh, &send.to);
	if (err)
		goto undo;
	err = rds_control_parse(mh, &control);
	if (err)
		goto undo;
	err = rds_send_check(rs, mh, len, &control);
	if (err)
		goto undo;

	err = rds_send_build(&send, mh, len, &control);
	if (err)
		goto undo;
	err = rds_congestion_wait(rs, send.peer, &send.to, &send.timeout);
	if (err)
		goto undo;

	if (send.peer)
		err = rds_send_commit_remote(&send, &control);
	else
		err = rds_send_commit_local(&send);
	if (err)
		goto undo;
	rds_binding_commit(&send.binding, rs);
	rds_send_put_peer(&send);
	return 0;

undo:
	rds_send_undo(&send);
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

	rds_congestion_clear_hint(rs);
	if ((mh->msg_flags & MSG_MORE) || READ_ONCE(rs->cork))
		err = rds_cork_sendmsg(rs, mh, len);
	else
		err = rds_send_message(rs, mh, len);
	if (err)
		return err;
	iov_iter_advance(&mh->msg_iter, len);
	return len;
}
