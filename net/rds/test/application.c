// SPDX-License-Identifier: GPL-2.0
/* The simulator's applications, which send, cancel and read on real sockets. They pass everything
 * that they send and receive to promise.c.
 */
#include "test/sim.h"

static_assert(sizeof(struct rds_sim_memory) <= PAGE_SIZE);

static int bind_window(struct rds_sim_host *host, unsigned int socket, enum rds_sim_key key)
{
	size_t len = sizeof(host->memory->windows[socket]);
	struct rds_window_spec spec = {
		.key = { .span = { &host->page, socket * len, len }, .access = RDS_ACCESS_ALL },
		.region = &host->region,
	};

	return rds_window_bind(&rds_sim_sock(host, socket)->windows, &spec,
			       &host->sockets[socket].cookies[key]);
}

/* The transport is not registered, so that no other socket can get it. It is marked as the socket's
 * own choice, or the peer might fall back to the namespace's real TCP.
 */
static int open_socket(struct rds_sim_host *host, unsigned int socket)
{
	struct socket **sock = &host->sockets[socket].sock;
	union rds_sockaddr name;
	int len = rds_addr_to_sockaddr(&host->id.local, rds_sim_port(socket), &name);
	int err = sock_create_kern(&init_net, PF_RDS, SOCK_SEQPACKET, 0, sock);

	if (err)
		return err;
	rds_sim_sock(host, socket)->transport = &host->transport;
	rds_sim_sock(host, socket)->chose_transport = true;
	err = kernel_bind(*sock, (struct sockaddr_unsized *)&name, len);
	if (err)
		return err;
	err = bind_window(host, socket, RDS_SIM_GOOD_KEY);
	if (err)
		return err;
	return bind_window(host, socket, RDS_SIM_CPU_KEY);
}

/* Follow with rds_sim_close_sockets(), even if it fails. */
int rds_sim_open_sockets(struct rds_sim_host *host)
{
	unsigned int i;
	int err = 0;

	kref_init(&host->region.refs);
	host->page = alloc_page(GFP_KERNEL);
	if (!host->page)
		return -ENOMEM;
	host->memory = page_address(host->page);
	for (i = 0; i < RDS_SIM_SOCKETS && !err; i++)
		err = open_socket(host, i);
	return err;
}

void rds_sim_close_sockets(struct rds_sim_host *host)
{
	unsigned int i;

	if (host->congested)
		rds_sim_flip_congestion(host);
	for (i = 0; i < RDS_SIM_SOCKETS && host->sockets[i].sock; i++) {
		rds_sim_set_full(host, i, false);
		sock_release(host->sockets[i].sock);
	}
	if (host->page)
		put_page(host->page);
}

/* Sends through sendmsg(). Each message asks for a status, which shows when and how it completed.
 */
static void send_plain(struct rds_sim_host *host, const struct rds_sim_send *send,
		       unsigned int index)
{
	struct {
		struct cmsghdr head;
		struct rds_asend_args args;
	} control = {
		.head = { CMSG_LEN(sizeof(control.args)), SOL_RDS, RDS_CMSG_ASYNC_SEND },
		.args.user_token = RDS_SIM_TOKEN(index, RDS_SIM_OF_MESSAGE),
		.args.flags = RDS_SEND_NOTIFY_ME,
	};
	union rds_sockaddr to;
	struct msghdr mh = {
		.msg_name = &to,
		.msg_namelen = rds_addr_to_sockaddr(&host->id.remote, rds_sim_port(send->to), &to),
		.msg_control = &control,
		.msg_controllen = sizeof(control),
		.msg_flags = MSG_DONTWAIT,
	};
	u8 payload[RDS_SIM_MAX_LEN];
	struct kvec vec = { payload, rds_sim_make_payload(payload, index) };
	int sent = kernel_sendmsg(host->sockets[send->from].sock, &mh, &vec, 1, vec.iov_len);

	rds_sim_check_message(host, index, sent == vec.iov_len, "was not accepted");
}

/* @op->addr is an offset in the cell of the two sockets. */
static struct rds_transfer *make_operation(struct rds_sim_host *host,
					   const struct rds_sim_send *send,
					   struct rds_operation *op, void *buffer, u64 token)
{
	const u64 *cookies = host->other->sockets[send->to].cookies;
	struct kunit *test = host->sim->test;
	struct rds_transfer *transfer;
	u64 cookie;

	/* The two keys differ and are not 0, so their XOR matches neither. */
	if (send->key == RDS_SIM_BAD_KEY)
		cookie = cookies[RDS_SIM_GOOD_KEY] ^ cookies[RDS_SIM_CPU_KEY];
	else
		cookie = cookies[send->key];
	op->key = rds_cookie_key(cookie);
	op->addr += rds_cookie_base(cookie) + send->from * sizeof(struct rds_sim_cell);

	transfer = rds_test_transfer(test, op, buffer);
	transfer->report = rds_test_report(test, token);
	return transfer;
}

static struct rds_transfer *make_transfer(struct rds_sim_host *host,
					  const struct rds_sim_send *send, unsigned int index)
{
	struct rds_sim_cell *buffer = &host->memory->buffers[index].transfer;
	struct rds_operation op = { .opcode = RDS_OP_READ, .len = sizeof(*buffer) };

	if (send->transfer == RDS_SIM_WRITE) {
		op.opcode = RDS_OP_WRITE;
		op.len = sizeof(buffer->written);
	}
	/* A WRITE sends this value. A READ cannot find it remotely, so it marks an unfilled buffer.
	 */
	memset(buffer, index + 1, sizeof(*buffer));
	return make_operation(host, send, &op, buffer, RDS_SIM_TOKEN(index, RDS_SIM_OF_TRANSFER));
}

static struct rds_transfer *make_atomic(struct rds_sim_host *host, const struct rds_sim_send *send,
					unsigned int index)
{
	u64 *old_value = &host->memory->buffers[index].old_value;
	struct rds_operation op = {
		.opcode = RDS_OP_ADD,
		.addr = offsetof(struct rds_sim_cell, added),
		.len = sizeof(*old_value),
		.value = BIT_ULL(index),
	};

	*old_value = U64_MAX;
	return make_operation(host, send, &op, old_value, RDS_SIM_TOKEN(index, RDS_SIM_OF_ATOMIC));
}

/* Builds the message by hand and queues it, which skips the checks of sendmsg(). */
static void send_composed(struct rds_sim_host *host, const struct rds_sim_send *send,
			  unsigned int index)
{
	struct kunit *test = host->sim->test;
	u8 payload[RDS_SIM_MAX_LEN];
	size_t len = send->silent ? 0 : rds_sim_make_payload(payload, index);
	struct rds_message *msg = rds_test_message(test, len);

	memcpy(msg->bytes, payload, len);
	msg->header.dport = rds_sim_port(send->to);
	msg->silent = send->silent;
	msg->receipt = rds_test_report(test, RDS_SIM_TOKEN(index, RDS_SIM_OF_MESSAGE));
	msg->receipt->reports_no_port = send->receipt;
	if (send->transfer)
		msg->transfer = make_transfer(host, send, index);
	if (send->unreported)
		msg->transfer->unreported_read = true;
	if (send->atomic)
		msg->atomic = make_atomic(host, send, index);
	rds_test_send(test, host->sockets[send->from].sock, host->peer, msg);
}

/* Logs and sends a message. A send to a congested port bypasses sendmsg(), and stands for one that
 * passed the congestion check just before the map arrived.
 */
bool rds_sim_submit(struct rds_sim_host *host, const struct rds_sim_send *send)
{
	unsigned int index;

	if (host->nr_sent == RDS_SIM_MESSAGES)
		return false;
	index = rds_sim_note_sent(host, send);
	if (rds_sim_has_operation(send) || send->receipt ||
	    rds_peer_is_congested(host->peer, rds_sim_port(send->to)))
		send_composed(host, send, index);
	else
		send_plain(host, send, index);
	return true;
}

bool rds_sim_send(struct rds_sim_host *host)
{
	return rds_sim_submit(host, &(struct rds_sim_send) {});
}

static bool link_has_operation(struct rds_sock *rs)
{
	struct rds_message *msg;

	list_for_each_entry(msg, &rs->outbox.messages, sender_node)
		if (msg->state == RDS_MESSAGE_SENT && rds_message_has_operation(msg))
			return true;
	return false;
}

/* The first half of a cancel. The real one would go on to wait for the link to finish with the
 * operations, and would deadlock, because the link moves only in this thread.
 */
static void begin_cancel(struct rds_sock *rs)
{
	struct rds_message *msg;
	LIST_HEAD(withdrawn);

	list_for_each_entry_reverse(msg, &rs->outbox.messages, sender_node) {
		struct rds_channel *channel = rds_flow_lock(msg->flow);

		rds_message_cancel(msg, channel, &withdrawn);
		spin_unlock_bh(&channel->lock);
		rds_channel_post(channel, RDS_EVENT_WANTED);
	}
	rds_sock_complete(&withdrawn);
}

bool rds_sim_cancel_socket(struct rds_sim_host *host, unsigned int socket)
{
	struct rds_sock *rs = rds_sim_sock(host, socket);
	struct rds_message *msg;

	if (list_empty(&rs->outbox.messages))
		return false;
	list_for_each_entry(msg, &rs->outbox.messages, sender_node)
		host->log[(u32)msg->receipt->token / RDS_SIM_PARTS].canceled = true;
	if (link_has_operation(rs))
		begin_cancel(rs);
	else
		rds_outbox_cancel(rs, NULL);
	return true;
}

bool rds_sim_cancel(struct rds_sim_host *host)
{
	bool canceled = false;
	unsigned int i;

	for (i = 0; i < RDS_SIM_SOCKETS; i++)
		canceled |= rds_sim_cancel_socket(host, i);
	return canceled;
}

bool rds_sim_flip_congestion(struct rds_sim_host *host)
{
	struct rds_laddr *laddr = rds_sim_sock(host, 0)->laddr;

	host->congested = !host->congested;
	rds_laddr_mark(laddr, RDS_MAP_CONGESTED, RDS_SIM_BUSY_PORT, host->congested);
	rds_laddr_announce(laddr, RDS_MAP_CONGESTED);
	return true;
}

/* Fills or drains a port by faking its count of unread bytes, so that the messages that do arrive
 * can still be read and checked.
 */
void rds_sim_set_full(struct rds_sim_host *host, unsigned int socket, bool full)
{
	struct rds_sock *rs = rds_sim_sock(host, socket);
	size_t fake_bytes = 2 * rds_sock_receive_limit(rs) + SZ_1M;

	if (host->sockets[socket].full == full)
		return;
	host->sockets[socket].full = full;
	rs->inbox.payload += full ? fake_bytes : -fake_bytes;
	rds_inbox_recheck(rs);
	rds_sim_check(host->sim, rs->inbox.full == full, "a port did not fill or drain");
}

static bool read_message(struct rds_sim_host *host, unsigned int socket)
{
	u8 payload[RDS_SIM_MAX_LEN + 1] = {};
	struct kvec vec = { payload, sizeof(payload) };
	struct msghdr mh = {};
	int len;

	len = kernel_recvmsg(host->sockets[socket].sock, &mh, &vec, 1, vec.iov_len, MSG_DONTWAIT);
	if (len < 0)
		return false;
	rds_sim_note_arrived(host->other, socket, payload, len);
	return true;
}

/* Reads all statuses and messages. It follows every move, so that a failure names the right step.
 */
void rds_sim_read(struct rds_sim_host *host)
{
	struct rds_rdma_notify report;
	unsigned int i;

	for (i = 0; i < RDS_SIM_SOCKETS; i++) {
		while (rds_test_take_status(host->sockets[i].sock, &report))
			rds_sim_note_status(host, report.user_token, report.status);
		while (rds_sim_sock(host, i)->inbox.count && read_message(host, i))
			;
	}
}
