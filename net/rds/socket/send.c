// SPDX-License-Identifier: GPL-2.0
/* sendmsg(): check, build the message, wait for leave to send it, commit.
 * The order of the checks is part of the interface.
 */
#include "admin/counters.h"
#include "peer/peer.h"
#include "socket/control.h"
#include "socket/sock.h"

/* The last three are what write(), sendmmsg() and careful programs add. */
#define RDS_SEND_FLAGS	(MSG_DONTWAIT | MSG_ZEROCOPY | MSG_CMSG_COMPAT | \
			 MSG_EOR | MSG_BATCH | MSG_NOSIGNAL)

/* One call. It owns what it points to; committing takes @msg and @transfer. */
struct rds_send {
	struct rds_sock *rs;
	struct rds_endpoint to;
	struct rds_message *msg;
	struct rds_transfer *transfer;
	struct rds_peer *peer;		/* NULL if @to is on this host */
	u32 mapped_key;			/* registered by this call, or 0 */
	long timeout;
};

static int rds_send_address(struct rds_send *send, struct msghdr *mh)
{
	struct rds_sock *rs = send->rs;

	if (!mh->msg_namelen)
		send->to = rds_sock_default_destination(rs);
	else if (rds_name_parse_unicast(mh->msg_name, mh->msg_namelen, &send->to))
		return -EINVAL;

	if (!rds_sock_is_bound(rs) || ipv6_addr_any(&send->to.addr.ip))
		return -ENOTCONN;
	if (rds_addr_is_v4(&rs->name.addr) != rds_addr_is_v4(&send->to.addr))
		return -EOPNOTSUPP;
	return rds_addr_scopes_differ(&rs->name.addr, &send->to.addr) ? -EINVAL : 0;
}

static int rds_send_check(struct rds_sock *rs, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	if (len > RDS_MAX_PAYLOAD || len > rds_sock_send_limit(rs))
		return -EMSGSIZE;
	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS) &&
	    control->transfer.remote_vec.bytes > RDS_MAX_PAYLOAD)
		return -EMSGSIZE;
	if (mh->msg_flags & MSG_ZEROCOPY)
		return sock_flag(&rs->sk, SOCK_ZEROCOPY) ? -EOPNOTSUPP : -EINVAL;
	if (control->invalid)
		return -EINVAL;
	return control->types & RDS_CONTROL_ATOMICS ? -EOPNOTSUPP : 0;
}

static int rds_send_pin(struct rds_send *send, const struct rds_control *control)
{
	struct rds_transfer *transfer;

	if (!rds_control_has(control, RDS_CMSG_RDMA_ARGS))
		return 0;
	transfer = rds_transfer_create(&control->transfer);
	if (IS_ERR(transfer))
		return PTR_ERR(transfer);
	transfer->report_failure |= READ_ONCE(send->rs->recverr);
	send->transfer = transfer;
	return 0;
}

static int rds_send_copy_payload(struct rds_send *send, struct msghdr *mh,
				 size_t len)
{
	send->msg = rds_message_alloc(len, GFP_KERNEL_ACCOUNT);
	if (!send->msg)
		return -ENOMEM;
	send->msg->header.sport = send->rs->name.port;
	send->msg->header.dport = send->to.port;
	return rds_message_from_user(send->msg, &mh->msg_iter);
}

static void rds_send_put_peer(struct rds_send *send)
{
	if (send->peer)
		rds_peer_put(send->peer);
	send->peer = NULL;
}

/* A working link settles it, since asking whether an address is ours costs more.
 * Without one, a peer's address may have moved here.
 */
static int rds_send_route(struct rds_send *send)
{
	struct rds_sock *rs = send->rs;
	struct rds_peer_id id = {
		.local = rs->name.addr,
		.remote = send->to.addr,
		.tos = READ_ONCE(rs->tos),
		.transport = rs->transport->type,
	};

	if (!READ_ONCE(rs->has_sent))
		WRITE_ONCE(rs->has_sent, true);
	if (rds_addr_equal(&id.local, &id.remote))
		return 0;
	send->peer = rds_peer_find(rs->rn, &id);
	if (send->peer && READ_ONCE(send->peer->state) == RDS_PEER_UP)
		return 0;
	if (rds_is_local(rs->rn->net, &id.remote)) {
		rds_send_put_peer(send);
		return 0;
	}
	if (id.transport == RDS_TRANS_LOOPBACK)
		return -ENETUNREACH;

	if (!send->peer)
		send->peer = rds_peer_obtain(rs->rn, &id, rs->transport);
	return send->peer ? 0 : -ENOMEM;
}

static void rds_send_attach_transfer(struct rds_send *send, u64 flags)
{
	const struct rds_transfer *transfer = send->transfer;
	struct rds_message *msg = send->msg;

	msg->silent = (flags & RDS_RDMA_SILENT) && !msg->header.len;
	msg->header.used_key = transfer->key;
	if (transfer->write || transfer->fence)
		msg->header.flags |= RDS_FLAG_FINISHED;
}

static int rds_send_attach(struct rds_send *send, const struct rds_control *control)
{
	struct rds_header *header = &send->msg->header;
	int err = 0;

	if (send->transfer) {
		rds_send_attach_transfer(send, control->transfer.flags);
	} else if (rds_control_has(control, RDS_CMSG_RDMA_DEST)) {
		header->cookie = control->cookie;
		err = rds_window_offer(&send->rs->windows, rds_cookie_key(header->cookie));
	} else if (rds_control_has(control, RDS_CMSG_RDMA_MAP)) {
		err = rds_cookie_get(send->rs, &control->map, &header->cookie);
		if (!err)
			send->mapped_key = rds_cookie_key(header->cookie);
	}
	return err;
}

static int rds_send_commit_local(struct rds_send *send)
{
	int err = rds_outbox_wait(send->rs, &send->timeout);

	if (err)
		return err;
	rds_local_send(send->rs, &send->to, send->msg, send->transfer);
	send->msg = NULL;
	send->transfer = NULL;
	return 0;
}

static int rds_send_commit_remote(struct rds_send *send)
{
	struct rds_message *msg = send->msg;
	int err;

	msg->outgoing = true;
	msg->peer = send->peer;
	msg->transfer = send->transfer;
	err = rds_outbox_add(send->rs, msg, &send->timeout);
	if (err)
		return err;

	send->msg = NULL;
	send->transfer = NULL;
	rds_peer_send(send->peer, msg);
	return 0;
}

static int rds_send_commit(struct rds_send *send)
{
	size_t moved = send->transfer ? send->transfer->local.len : 0;
	bool write = moved && send->transfer->write;
	struct rds_net *rn = send->rs->rn;
	int err;

	err = send->peer ? rds_send_commit_remote(send) : rds_send_commit_local(send);
	if (err || !moved)
		return err;

	rds_count(rn, send_rdma);
	if (write)
		rds_count_add(rn, send_rdma_bytes, moved);
	else
		rds_count_add(rn, recv_rdma_bytes, moved);
	return 0;
}

static void rds_send_undo(struct rds_send *send)
{
	if (send->mapped_key)
		rds_window_release(&send->rs->windows, send->mapped_key, true);
	if (send->transfer)
		rds_transfer_free(send->transfer);
	if (send->msg)
		rds_message_put(send->msg);
}

int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len)
{
	struct rds_send send = {
		.rs = rds_sk(sock->sk),
		.timeout = sock_sndtimeo(sock->sk, mh->msg_flags & MSG_DONTWAIT),
	};
	struct rds_control control;
	int err;

	if (mh->msg_flags & ~RDS_SEND_FLAGS)
		return -EOPNOTSUPP;

	err = rds_send_address(&send, mh) ?:
	      rds_control_parse(mh, &control) ?:
	      rds_send_check(send.rs, mh, len, &control) ?:
	      rds_send_pin(&send, &control) ?:
	      rds_send_copy_payload(&send, mh, len) ?:
	      rds_send_route(&send) ?:
	      rds_send_attach(&send, &control) ?:
	      rds_congestion_wait(send.rs, send.peer, &send.to, &send.timeout) ?:
	      rds_send_commit(&send);
	if (err)
		rds_send_undo(&send);
	rds_send_put_peer(&send);
	return err ?: len;
}
