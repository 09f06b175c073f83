// SPDX-License-Identifier: GPL-2.0
/* Running the operations that the other end's messages carry, and answering its inquiries.
 *
 * Operations run when the whole message has arrived and has passed the test for
 * duplicates, just before it is delivered. One that is refused costs its message,
 * and the atomic behind it, but not the link. Each that is tried gets a reply.
 * Replies belong to the link, and go ahead of the messages that are queued.
 */
#include "peer/peer.h"

#define RDS_VERDICTS_WEIGHT	RDS_REPLY_WEIGHT(sizeof(u64))
/* The window, the message that was let in while it was not quite full, and an inquiry. */
#define RDS_REPLIES_MAX	(RDS_REPLY_WINDOW + RDS_REPLY_WEIGHT(RDS_MAX_PAYLOAD) + \
			 RDS_REPLY_WEIGHT(sizeof(u64)) + RDS_RECEIPT_WEIGHT + RDS_VERDICTS_WEIGHT)

static int rds_link_take_written(struct rds_link *link, struct rds_message *written)
{
	link->request.written = written;
	return 0;
}

/* Notes @op for the next message. A WRITE's data is the payload that follows. */
int rds_link_take_operation(struct rds_link *link, const struct rds_operation *op)
{
	u32 kind = rds_operation_is_atomic(op) ? RDS_RUNS_ATOMICS : RDS_RUNS_TRANSFERS;
	struct rds_request *request = &link->request;
	int err = 0;

	if (link->partial || !(link->peer->transport->runs & kind))
		return -EPROTO;
	/* Only an atomic may come second, and nothing after one. */
	if (request->count && (kind != RDS_RUNS_ATOMICS ||
			       rds_operation_is_atomic(&request->ops[request->count - 1])))
		return -EPROTO;

	if (op->opcode == RDS_OP_WRITE)
		err = rds_link_expect(link, &(struct rds_header) { .len = op->len },
				      rds_link_take_written);
	if (!err)
		request->ops[request->count++] = *op;
	return err;
}

static void rds_request_clear(struct rds_request *request)
{
	if (request->written)
		rds_message_put(request->written);
	request->written = NULL;
	request->count = 0;
}

static int rds_link_operate(struct rds_link *link, const struct rds_message *msg,
			    const struct rds_operation *op, struct iov_iter *data)
{
	return rds_sock_operate(link->rn, &link->id->local, msg, op, data);
}

/* A READ is checked first, or a wrong key would cost as much memory as a right one. */
static struct rds_message *rds_link_make_reply(struct rds_link *link,
					       const struct rds_message *msg,
					       const struct rds_operation *op, bool repeat)
{
	bool refused = repeat ||
		       (op->opcode == RDS_OP_READ && rds_link_operate(link, msg, op, NULL));
	struct rds_message *reply;

	reply = rds_message_alloc(refused ? 0 : rds_operation_yield(op), GFP_KERNEL);
	if (!reply)
		return NULL;
	reply->header.seq = msg->header.seq;
	reply->header.flags = (rds_operation_is_atomic(op) ? RDS_REPLY_TO_ATOMIC : 0) |
			      (refused ? RDS_REPLY_REFUSED : 0);
	return reply;
}

/* All that can fail comes before anything runs, so the next link can try again. */
static int rds_link_make_replies(struct rds_link *link, const struct rds_message *msg,
				 bool repeat, struct rds_message **replies)
{
	const struct rds_request *request = &link->request;
	u32 weight = READ_ONCE(link->replies_queued);
	unsigned int i;

	for (i = 0; i < request->count; i++) {
		weight += RDS_REPLY_WEIGHT(rds_operation_yield(&request->ops[i]));
		if (weight > RDS_REPLIES_MAX)
			return -EPROTO;
		replies[i] = rds_link_make_reply(link, msg, &request->ops[i], repeat);
		if (!replies[i])
			return -ENOMEM;
	}
	return 0;
}

/* Runs @op, unless @reply refuses it already, and completes @reply. */
static void rds_link_run(struct rds_link *link, const struct rds_message *msg,
			 const struct rds_operation *op, struct rds_message *reply)
{
	struct rds_payload payload;
	struct iov_iter *data;

	if (reply->header.flags & RDS_REPLY_REFUSED)
		return;
	if (op->opcode == RDS_OP_WRITE)
		data = rds_message_iter(link->request.written, ITER_SOURCE, &payload);
	else
		data = rds_message_iter(reply, ITER_DEST, &payload);

	if (rds_link_operate(link, msg, op, data) != RDS_RDMA_SUCCESS) {
		reply->header.flags |= RDS_REPLY_REFUSED;
		reply->header.len = 0;
	} else if (rds_operation_is_atomic(op)) {
		put_unaligned_be64(get_unaligned((u64 *)reply->bytes), reply->bytes);
	}
}

/* Takes over the reference to @reply. The receiver kicks after its batch. */
void rds_link_queue_reply(struct rds_link *link, struct rds_message *reply)
{
	spin_lock(&link->peer->lock);
	list_add_tail(&reply->node, &link->replies);
	WRITE_ONCE(link->replies_queued,
		   link->replies_queued + RDS_REPLY_WEIGHT(reply->header.len));
	spin_unlock(&link->peer->lock);
}

/* Runs the operations that came with @msg, unless it is a @repeat. Returns -EACCES if
 * one was refused. After any other error, none has run.
 */
int rds_link_serve(struct rds_link *link, const struct rds_message *msg, bool repeat)
{
	struct rds_request *request = &link->request;
	struct rds_message *replies[ARRAY_SIZE(request->ops)] = {};
	int err = rds_link_make_replies(link, msg, repeat, replies);
	unsigned int i;

	for (i = 0; i < request->count && replies[i]; i++) {
		if (err) {
			rds_message_put(replies[i]);
			continue;
		}
		rds_link_run(link, msg, &request->ops[i], replies[i]);
		if (replies[i]->header.flags & RDS_REPLY_REFUSED)
			err = -EACCES;
		rds_link_queue_reply(link, replies[i]);
	}
	rds_request_clear(request);
	return err;
}

/* See peer/receipt.c. The caller completes it and queues it. */
struct rds_message *rds_link_make_receipt(struct rds_link *link, u64 seq)
{
	struct rds_message *receipt;

	if (READ_ONCE(link->replies_queued) > RDS_REPLIES_MAX - RDS_RECEIPT_WEIGHT)
		return ERR_PTR(-EPROTO);
	receipt = rds_message_alloc(0, GFP_KERNEL);
	if (!receipt)
		return ERR_PTR(-ENOMEM);
	receipt->header.seq = seq;
	receipt->header.flags = RDS_REPLY_TO_MESSAGE;
	return receipt;
}

/* See peer/inquiry.c. */
int rds_link_answer_inquiry(struct rds_link *link, const struct rds_record *inquiry)
{
	const struct rds_transport *transport = link->peer->transport;
	struct rds_message *reply;
	struct rds_operation op;
	unsigned int i;
	u64 bad = 0;

	if (!(transport->runs & RDS_RUNS_INQUIRIES) ||
	    READ_ONCE(link->replies_queued) > RDS_REPLIES_MAX - RDS_VERDICTS_WEIGHT)
		return -EPROTO;
	reply = rds_message_alloc(sizeof(bad), GFP_KERNEL);
	if (!reply)
		return -ENOMEM;

	for (i = 0; rds_wire_get_query(inquiry, i, &op); i++)
		if (!transport->allows(link, &op))
			bad |= BIT_ULL(i);
	reply->header.flags = RDS_REPLY_TO_INQUIRY;
	put_unaligned_be64(bad, reply->bytes);
	rds_link_queue_reply(link, reply);
	return 0;
}

/* The next reply to send, with its reference; or NULL. */
struct rds_message *rds_link_next_reply(struct rds_link *link)
{
	struct rds_message *reply;

	if (!rds_link_has_replies(link))
		return NULL;
	spin_lock(&link->peer->lock);
	reply = list_first_entry(&link->replies, struct rds_message, node);
	list_del(&reply->node);
	WRITE_ONCE(link->replies_queued,
		   link->replies_queued - RDS_REPLY_WEIGHT(reply->header.len));
	spin_unlock(&link->peer->lock);
	return reply;
}
EXPORT_SYMBOL_GPL(rds_link_next_reply);

/* @link is closed. */
void rds_link_stop_serving(struct rds_link *link)
{
	struct rds_message *reply;

	rds_request_clear(&link->request);
	while ((reply = rds_link_next_reply(link)))
		rds_message_put(reply);
}
