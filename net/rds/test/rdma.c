// SPDX-License-Identifier: GPL-2.0
/* The simulator's adapters. A posted transfer takes four moves: it is sent, the other adapter runs
 * and answers it, the answer arrives, and the core is told. Its message is another frame. So a link
 * can break with a WRITE landed and its message lost, or with the message acknowledged and the
 * completion lost.
 */
#include "test/network.h"

/* Returns the memory that @op addresses, or NULL if the adapter does not have its key. */
static void *translate(struct rds_sim_host *host, const struct rds_operation *op)
{
	unsigned int i;

	for (i = 0; i < RDS_SIM_SOCKETS; i++) {
		u64 cookie = host->sockets[i].cookies[RDS_SIM_GOOD_KEY];
		u8 *window = (u8 *)host->memory->windows[i];

		if (op->key == rds_cookie_key(cookie))
			return window + (op->addr - rds_cookie_base(cookie));
	}
	return NULL;
}

bool rds_sim_allows(struct rds_link *core, const struct rds_operation *op)
{
	return translate(rds_sim_link(core)->host, op);
}

/* Fills @frame with the transfer of the link's outgoing message. */
void rds_sim_post(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	const struct rds_transfer *transfer = link->out.transfer;

	frame->kind = RDS_SIM_TRANSFER;
	frame->record.operation = transfer->op;
	if (rds_transfer_writes(transfer))
		memcpy_from_bvec((char *)frame->payload, transfer->local.runs);
	else
		link->fenced = true;
	link->posted[link->nr_posted++] = rds_message_get(link->out.msg);
	link->out.transfer = NULL;
}

void rds_sim_take_transfer(struct rds_sim_link *link, const struct rds_sim_frame *frame)
{
	const struct rds_operation *op = &frame->record.operation;
	struct rds_sim_frame answer = { .kind = RDS_SIM_ANSWER };
	void *bytes = translate(link->host, op);

	rds_sim_check(link->host->sim, link->core.props.allows_posting,
		      "a transfer was posted to an adapter that has no keys");
	if (!bytes) {
		answer.kind = RDS_SIM_REFUSAL;
		rds_sim_fail(link, RDS_CAUSE_BAD_KEY);
	} else if (op->opcode == RDS_OP_WRITE) {
		memcpy(bytes, frame->payload, op->len);
	} else {
		memcpy(answer.payload, bytes, op->len);
	}
	rds_sim_put_frame(link, &answer);
}

void rds_sim_take_answer(struct rds_sim_link *link, const struct rds_sim_frame *frame)
{
	struct rds_transfer *transfer = link->posted[link->nr_answered]->transfer;

	if (frame->kind == RDS_SIM_REFUSAL) {
		rds_link_refused(&link->core);
		rds_sim_fail(link, RDS_CAUSE_BAD_KEY);
		return;
	}
	link->nr_answered++;
	if (rds_transfer_writes(transfer))
		return;
	memcpy_to_bvec(transfer->local.runs, (const char *)frame->payload);
	link->fenced = false;
}

/* Reports the oldest transfer that has been answered. */
bool rds_sim_complete(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);
	struct rds_message *msg;

	if (!link || link->nr_completed == link->nr_answered)
		return false;
	msg = link->posted[link->nr_completed++];
	rds_link_transfer_done(&link->core, msg, RDS_RDMA_SUCCESS);
	rds_message_put(msg);
	link->kicked = true;
	return true;
}

void rds_sim_flush_posted(struct rds_sim_link *link)
{
	while (link->nr_completed < link->nr_posted)
		rds_message_put(link->posted[link->nr_completed++]);
}

/* After a refusal, a peer carries its transfers for a while. This move ends that time. */
bool rds_sim_expire_refusal(struct rds_sim_host *host)
{
	if (!host->peer->refused_at)
		return false;
	host->peer->refused_at = 0;
	return true;
}
