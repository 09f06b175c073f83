// SPDX-License-Identifier: GPL-2.0
/* sendmsg(): check, build the message, wait for leave to send it, commit.
 * The order of the checks is part of the interface.
 */
#include "admin/counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/control.h"
#include "socket/sock.h"

/* The last three are what write(), sendmmsg() and careful programs add. */
#define RDS_SEND_FLAGS	(MSG_DONTWAIT | MSG_ZEROCOPY | MSG_CMSG_COMPAT | \
			 MSG_EOR | MSG_BATCH | MSG_NOSIGNAL)

/* One call. It owns what it points to; committing takes @msg and @extras. */
struct rds_send {
	struct rds_sock *rs;
	struct rds_endpoint to;
	struct rds_message *msg;
	struct rds_extras extras;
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

/* It takes the option, the flag, a cookie and a payload; or neither flag nor cookie. */
static int rds_send_check_zerocopy(struct rds_sock *rs, struct msghdr *mh, size_t len,
				   const struct rds_control *control)
{
	bool has_cookie = rds_control_has(control, RDS_CMSG_ZCOPY_COOKIE);

	if (!(mh->msg_flags & MSG_ZEROCOPY))
		return has_cookie ? -EINVAL : 0;
	if (!sock_flag(&rs->sk, SOCK_ZEROCOPY))
		return -EINVAL;
	if (rs->transport->type != RDS_TRANS_TCP)
		return -EOPNOTSUPP;
	return has_cookie && len ? 0 : -EINVAL;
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
	       (control->invalid ? -EINVAL : 0);
}

static int rds_send_keep(struct rds_transfer **place, struct rds_transfer *created)
{
	if (IS_ERR(created))
		return PTR_ERR(created);
	*place = created;
	return 0;
}

static int rds_send_pin(struct rds_send *send, const struct rds_control *control)
{
	bool recverr = READ_ONCE(send->rs->recverr);
	int err = 0;

	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS))
		err = rds_send_keep(&send->extras.transfer,
				    rds_transfer_create(&control->transfer, recverr));
	if (!err && (control->types & RDS_CONTROL_ATOMICS))
		err = rds_send_keep(&send->extras.atomic,
				    rds_transfer_create_atomic(control->atomic_type,
							       &control->atomic, recverr));
	return err;
}

static int rds_send_copy(struct rds_send *send, struct iov_iter *from, size_t len)
{
	send->msg = rds_message_alloc(len, GFP_KERNEL_ACCOUNT);
	if (!send->msg)
		return -ENOMEM;
	rds_count_add(send->rs->rn, copy_from_user, len);
	return rds_message_fill(send->msg, from);
}

static int rds_send_borrow(struct rds_send *send, struct iov_iter *from, size_t len,
			   u32 cookie)
{
	struct rds_report *loan = rds_report_alloc(cookie);
	struct rds_message *msg;

	send->extras.loan = loan;
	if (!loan || mm_account_pinned_pages(&loan->charge, len))
		return -ENOMEM;
	msg = rds_message_borrow(from, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	send->msg = msg;
	return 0;
}

static int rds_send_take_payload(struct rds_send *send, struct msghdr *mh, size_t len,
				 const struct rds_control *control)
{
	int err = mh->msg_flags & MSG_ZEROCOPY ?
		  rds_send_borrow(send, &mh->msg_iter, len, control->zerocopy_cookie) :
		  rds_send_copy(send, &mh->msg_iter, len);

	if (err)
		return err;
	send->msg->header.sport = send->rs->name.port;
	send->msg->header.dport = send->to.port;
	return 0;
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
	if (rds_addr_is_local(rs->rn->net, &id.remote)) {
		rds_send_put_peer(send);
		return 0;
	}
	if (rds_addr_is_loopback(&id.local))
		return -ENETUNREACH;

	if (!send->peer)
		send->peer = rds_peer_obtain(rs->rn, &id, rs->transport);
	return send->peer ? 0 : -ENOMEM;
}

static int rds_send_attach_transfer(struct rds_send *send)
{
	struct rds_transfer *transfer = send->extras.transfer;
	bool carried = send->peer && !send->rs->transport->keys;
	struct rds_message *msg = send->msg;

	/* The atomic travels in the message, and must not overtake a READ. */
	if (send->extras.atomic && !rds_transfer_writes(transfer))
		transfer->fence = true;
	msg->header.used_key = transfer->op.key;
	if (carried || transfer->fence || rds_transfer_writes(transfer))
		msg->header.flags |= RDS_FLAG_FINISHED;
	return carried ? rds_transfer_carry(transfer) : 0;
}

static int rds_send_attach_operations(struct rds_send *send, const struct rds_control *control)
{
	struct rds_extras *extras = &send->extras;

	send->msg->silent = !send->msg->header.len &&
			    (!extras->transfer || (control->transfer.flags & RDS_RDMA_SILENT)) &&
			    (!extras->atomic || (control->atomic.flags & RDS_RDMA_SILENT));
	return (extras->transfer ? rds_send_attach_transfer(send) : 0) ?:
	       (extras->atomic ? rds_transfer_carry(extras->atomic) : 0);
}

static int rds_send_attach(struct rds_send *send, const struct rds_control *control)
{
	struct rds_header *header = &send->msg->header;
	int err = 0;

	if (send->extras.transfer || send->extras.atomic) {
		err = rds_send_attach_operations(send, control);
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

static int rds_send_ask_receipt(struct rds_send *send, const struct rds_control *control)
{
	if (!rds_control_has(control, RDS_CMSG_ASYNC_SEND) ||
	    !(control->async.flags & RDS_SEND_NOTIFY_ME))
		return 0;
	send->extras.receipt = rds_report_alloc(control->async.user_token);
	return send->extras.receipt ? 0 : -ENOMEM;
}

/* A reader must not be able to hold on to the sender's pages. */
static int rds_send_end_loan(struct rds_send *send)
{
	struct rds_message *copy = rds_message_copy(send->msg, GFP_KERNEL_ACCOUNT);

	if (!copy)
		return -ENOMEM;
	rds_message_put(send->msg);
	send->msg = copy;
	return 0;
}

static int rds_send_commit_local(struct rds_send *send)
{
	int err = rds_outbox_wait(send->rs, &send->timeout) ?:
		  (send->extras.loan ? rds_send_end_loan(send) : 0);

	if (!err)
		rds_local_send(send->rs, &send->to, send->msg, &send->extras);
	return err;
}

static int rds_send_commit_remote(struct rds_send *send)
{
	struct rds_message *msg = send->msg;
	int err;

	msg->outgoing = true;
	msg->peer = send->peer;
	msg->transfer = send->extras.transfer;
	msg->atomic = send->extras.atomic;
	msg->receipt = send->extras.receipt;
	msg->loan = send->extras.loan;
	err = rds_outbox_add(send->rs, msg, &send->timeout);
	if (err)
		return err;

	rds_peer_queue(send->peer, msg);
	rds_peer_transmit(send->peer, false);
	return 0;
}

static void rds_send_count(struct rds_sock *rs, enum rds_opcode opcode, u32 len)
{
	if (opcode == RDS_OP_READ || opcode == RDS_OP_WRITE)
		rds_count(rs->rn, send_rdma);
	if (opcode == RDS_OP_READ)
		rds_count_add(rs->rn, recv_rdma_bytes, len);
	if (opcode == RDS_OP_WRITE)
		rds_count_add(rs->rn, send_rdma_bytes, len);
	if (opcode == RDS_OP_ADD && rs->transport->type == RDS_TRANS_IB)
		rds_count(rs->rn, ib_atomic_fadd);
	if (opcode == RDS_OP_SWAP && rs->transport->type == RDS_TRANS_IB)
		rds_count(rs->rn, ib_atomic_cswp);
}

static int rds_send_commit(struct rds_send *send)
{
	const struct rds_extras *extras = &send->extras;
	enum rds_opcode transfer = extras->transfer ? extras->transfer->op.opcode : RDS_NR_OPCODES;
	enum rds_opcode atomic = extras->atomic ? extras->atomic->op.opcode : RDS_NR_OPCODES;
	u32 len = extras->transfer ? extras->transfer->op.len : 0;
	int err;

	err = send->peer ? rds_send_commit_remote(send) : rds_send_commit_local(send);
	if (err)
		return err;
	rds_send_count(send->rs, transfer, len);
	rds_send_count(send->rs, atomic, 0);
	return 0;
}

static void rds_send_undo(struct rds_send *send)
{
	struct rds_extras *extras = &send->extras;

	if (send->mapped_key)
		rds_window_release(&send->rs->windows, send->mapped_key, true);
	if (extras->transfer)
		rds_transfer_free(extras->transfer);
	if (extras->atomic)
		rds_transfer_free(extras->atomic);
	if (extras->loan)
		mm_unaccount_pinned_pages(&extras->loan->charge);
	kfree(extras->loan);
	kfree(extras->receipt);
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

	rds_congestion_heeded(send.rs);
	err = rds_send_address(&send, mh) ?:
	      rds_control_parse(mh, &control) ?:
	      rds_send_check(send.rs, mh, len, &control) ?:
	      rds_send_pin(&send, &control) ?:
	      rds_send_take_payload(&send, mh, len, &control) ?:
	      rds_send_route(&send) ?:
	      rds_send_attach(&send, &control) ?:
	      rds_send_ask_receipt(&send, &control) ?:
	      rds_congestion_wait(send.rs, send.peer, &send.to, &send.timeout) ?:
	      rds_send_commit(&send);
	if (err)
		rds_send_undo(&send);
	rds_send_put_peer(&send);
	return err ?: len;
}
