// SPDX-License-Identifier: GPL-2.0
/* Running the operations that the other end's messages carry.
 *
 * They run when the whole message has arrived and has passed the test for duplicates, just before
 * it is delivered. One that is refused costs its message, and the atomic behind it, but not the
 * link.
 */
#include "channel/channel.h"

static int rds_link_take_written(struct rds_link *link, struct rds_message *written)
{
	link->written = written;
	return 0;
}

/* Notes @op for the next message. A WRITE's data is the payload that follows. */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op)
{
	struct rds_request *request = &link->request;
	int err = 0;

	if (link->partial)
		return -EPROTO;
	/* Only an atomic may come second, and nothing after one. */
	if (request->count && (!rds_operation_is_atomic(op) ||
			       rds_operation_is_atomic(&request->ops[request->count - 1])))
		return -EPROTO;

	if (op->opcode == RDS_OP_WRITE)
		err = rds_link_expect(link, &(struct rds_header) { .len = op->len },
				      rds_link_take_written);
	if (!err)
		request->ops[request->count++] = *op;
	return err;
}

void rds_link_clear_request(struct rds_link *link)
{
	if (link->written)
		rds_message_put(link->written);
	link->written = NULL;
	link->request.count = 0;
}

/* Runs @op, or with no @data only checks it. */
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
		data = rds_message_iter(link->written, ITER_SOURCE, &payload);
	else
		data = rds_message_iter(reply, ITER_DEST, &payload);

	if (iov_iter_count(data) != op->len || !rds_link_operate(link, msg, op, data)) {
		reply->header.flags |= RDS_REPLY_TRANSFER_REFUSED;
		reply->header.len = 0;
		return false;
	}
	/* The sender would break the link by posting a transfer with this key. */
	if (link->allows_posting && !link->transport->allows(link, op))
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

/* A READ is checked first, or a wrong key would cost as much memory as a right one. */
static u32 rds_link_reply_length(struct rds_link *link, const struct rds_message *msg)
{
	const struct rds_operation *first = &link->request.ops[0];

	if (!link->request.count || first->opcode != RDS_OP_READ)
		return 0;
	return rds_link_operate(link, msg, first, NULL) ? first->len : 0;
}

/* Runs the operations that came with @msg, unless it is a @repeat. Returns its reply, for the
 * caller to complete and save. All that can fail comes before anything runs, so after an error
 * the next link can try again.
 */
struct rds_message *rds_link_serve(struct rds_link *link, struct rds_message *msg, bool repeat)
{
	u32 len = repeat ? 0 : rds_link_reply_length(link, msg);
	struct rds_message *reply;
	unsigned int i;

	if (!rds_channel_has_reply_room(link->channel, len))
		return ERR_PTR(-EPROTO);
	reply = rds_message_alloc(len, GFP_KERNEL);
	if (!reply)
		return ERR_PTR(-ENOMEM);
	reply->header.seq = msg->header.seq;
	reply->header.flags = repeat ? RDS_REPLY_DUPLICATE : 0;

	for (i = 0; i < link->request.count && !repeat; i++) {
		const struct rds_operation *op = &link->request.ops[i];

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
