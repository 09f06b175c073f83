// SPDX-License-Identifier: GPL-2.0
/* Running the operations that the other end's messages carry.
 *
 * The operations arrive just ahead of their message, and wait in the link's request. They run when
 * the whole message has arrived and is known not to be a duplicate, just before it is delivered. If
 * one is refused, the message and any atomic still to run are dropped, but the link is unharmed.
 *
 * All of this runs in the link's receiver, and may sleep.
 */
#include "channel/channel.h"

static int rds_link_take_written(struct rds_link *link, struct rds_message *written)
{
	link->rx.written = written;
	return 0;
}

/* Saves @op for the next message. A WRITE's data follows as a payload, and is buffered. */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op)
{
	struct rds_request *request = &link->rx.request;
	int err;

	if (link->rx.partial)
		return -EPROTO;
	/* The only valid pair of operations is a transfer followed by an atomic. */
	if (request->count && (!rds_operation_is_atomic(op) ||
			       rds_operation_is_atomic(&request->ops[request->count - 1])))
		return -EPROTO;

	if (op->opcode == RDS_OP_WRITE) {
		struct rds_header header = { .len = op->len };

		err = rds_link_expect(link, &header, rds_link_take_written);
		if (err)
			return err;
	}
	request->ops[request->count++] = *op;
	return 0;
}

void rds_link_clear_request(struct rds_link *link)
{
	if (link->rx.written)
		rds_message_put(link->rx.written);
	link->rx.written = NULL;
	link->rx.request.count = 0;
}

/* Runs @op, or if @data is NULL only checks that it is allowed. Returns true on success. */
static bool rds_link_operate(struct rds_link *link, const struct rds_message *msg,
			     const struct rds_operation *op, struct iov_iter *data)
{
	return rds_sock_operate(link->rn, &link->id->local, msg, op, data) == RDS_RDMA_SUCCESS;
}

static bool rds_link_run_transfer(struct rds_link *link, const struct rds_message *msg,
				  const struct rds_operation *op, struct rds_message *reply)
{
	struct rds_payload payload;
	struct iov_iter *data;

	if (op->opcode == RDS_OP_WRITE)
		data = rds_message_iter(link->rx.written, ITER_SOURCE, &payload);
	else
		data = rds_message_iter(reply, ITER_DEST, &payload);

	/* A READ that failed its check in rds_link_reply_length() has no room in the reply. */
	if (iov_iter_count(data) != op->len || !rds_link_operate(link, msg, op, data)) {
		reply->header.flags |= RDS_REPLY_TRANSFER_REFUSED;
		reply->header.len = 0;
		return false;
	}
	/* Warn the sender if our adapter would refuse this key, since posting it would break the
	 * link.
	 */
	if (link->props.allows_posting && !link->transport->allows(link, op))
		reply->header.flags |= RDS_REPLY_CPU_ONLY;
	return true;
}

static void rds_link_run_atomic(struct rds_link *link, const struct rds_message *msg,
				const struct rds_operation *op, struct rds_message *reply)
{
	struct kvec old_value = { &reply->header.cookie, sizeof(reply->header.cookie) };
	struct iov_iter data;

	iov_iter_kvec(&data, ITER_DEST, &old_value, 1, old_value.iov_len);
	if (!rds_link_operate(link, msg, op, &data))
		reply->header.flags |= RDS_REPLY_ATOMIC_REFUSED;
}

/* Returns the length of the data in the reply. A READ's key is checked before the reply is
 * allocated, so that a host without a valid key cannot make us allocate that much.
 */
static u32 rds_link_reply_length(struct rds_link *link, const struct rds_message *msg)
{
	const struct rds_operation *first = &link->rx.request.ops[0];

	if (!link->rx.request.count || first->opcode != RDS_OP_READ)
		return 0;
	return rds_link_operate(link, msg, first, NULL) ? first->len : 0;
}

/* Runs the operations that came with @msg, unless it is a @duplicate. Returns the reply, for the
 * caller to finish and save, or an ERR_PTR(). Every error comes before anything has run, so the
 * next link can safely bring the message again.
 */
struct rds_message *rds_link_serve(struct rds_link *link, struct rds_message *msg, bool duplicate)
{
	u32 len = duplicate ? 0 : rds_link_reply_length(link, msg);
	struct rds_message *reply;
	unsigned int i;

	if (!rds_channel_has_reply_room(link->channel, len))
		return ERR_PTR(-EPROTO);
	reply = rds_message_alloc(len, GFP_KERNEL);
	if (!reply)
		return ERR_PTR(-ENOMEM);
	reply->header.seq = msg->header.seq;
	reply->header.flags = duplicate ? RDS_REPLY_DUPLICATE : 0;

	for (i = 0; i < link->rx.request.count && !duplicate; i++) {
		const struct rds_operation *op = &link->rx.request.ops[i];

		if (rds_operation_is_atomic(op)) {
			rds_link_run_atomic(link, msg, op, reply);
			break;
		}
		if (!rds_link_run_transfer(link, msg, op, reply))
			break;
	}
	rds_link_clear_request(link);
	return reply;
}
