// SPDX-License-Identifier: GPL-2.0
/* The simulator's judge, which holds RDS to its promise:
 *
 * - A message arrives intact, at most once, and after all earlier ones between the same two sockets
 *   that do.
 * - While it may have arrived at one life of its receiver, it is transmitted to no other.
 * - It is settled once, and so is each of its operations. They fail only for a bad key, a cancel
 *   or a restart; or if the other host has freed its peer with their reply unacknowledged.
 * - A full port holds up no message for another.
 * - When the network works and nothing is left to do, all are settled and no port is congested.
 *
 * effect.c judges what the operations have done.
 */
#include "test/sim.h"

static void print_fates(struct rds_sim_host *host)
{
	unsigned int i;

	for (i = 0; i < host->nr_sent; i++) {
		const struct rds_sim_fate *fate = &host->fates[i];
		const struct rds_sim_send *send = &fate->send;

		kunit_info(host->sim->test,
			   "host %td, %u: %u to %u, transfer %d atomic %d key %d silent %d unreported %d; life %u delivered %d canceled %d; statuses %d %d %d\n",
			   host - host->sim->hosts, i, send->from, send->to, send->transfer,
			   send->atomic, send->key, send->silent, send->unreported, fate->sent_to,
			   fate->delivered, fate->canceled, fate->status[RDS_SIM_OF_MESSAGE],
			   fate->status[RDS_SIM_OF_TRANSFER], fate->status[RDS_SIM_OF_ATOMIC]);
	}
}

/* Only the first failure is reported, since the others follow from it. */
bool rds_sim_check(struct rds_sim *sim, bool holds, const char *format, ...)
{
	va_list args;
	struct va_format what = { format, &args };

	if (holds || sim->failed)
		return holds;
	sim->failed = true;
	va_start(args, format);
	KUNIT_FAIL(sim->test, "%s, step %u: %pV", sim->schedule, sim->step, &what);
	va_end(args);
	print_fates(&sim->hosts[0]);
	print_fates(&sim->hosts[1]);
	return false;
}

bool rds_sim_check_message(struct rds_sim_host *sender, unsigned int number, bool holds,
			   const char *or_else)
{
	return rds_sim_check(sender->sim, holds, "message %u of host %td %s", number,
			     sender - sender->sim->hosts, or_else);
}

/* A payload starts with its number, and takes one to three frames. Returns its length. */
size_t rds_sim_make_payload(u8 *payload, unsigned int number)
{
	size_t i, len = 1 + (11 + 13 * number) % RDS_SIM_MAX_LEN;

	for (i = 0; i < len; i++)
		payload[i] = number + 37 * i;
	return len;
}

void rds_sim_clear_fates(struct rds_sim_host *host)
{
	host->nr_sent = 0;
	memset(host->next_to_arrive, 0, sizeof(host->next_to_arrive));
	memset(host->memory->windows, 0, sizeof(host->memory->windows));
}

/* Returns the message's number. */
unsigned int rds_sim_note_sent(struct rds_sim_host *host, const struct rds_sim_send *send)
{
	host->fates[host->nr_sent] = (struct rds_sim_fate) {
		.send = *send,
		.restarts = host->peer->restarts,
		.status = {
			[RDS_SIM_OF_MESSAGE] = RDS_SIM_PENDING,
			[RDS_SIM_OF_TRANSFER] = send->transfer ? RDS_SIM_PENDING : RDS_RDMA_SUCCESS,
			[RDS_SIM_OF_ATOMIC] = send->atomic ? RDS_SIM_PENDING : RDS_RDMA_SUCCESS,
		},
	};
	return host->nr_sent++;
}

static bool is_settled(const struct rds_sim_fate *fate)
{
	unsigned int part;

	for (part = 0; part < RDS_SIM_PARTS; part++)
		if (fate->status[part] == RDS_SIM_PENDING)
			return false;
	return true;
}

void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int life)
{
	unsigned int number = (u32)msg->receipt->token / RDS_SIM_PARTS;
	struct rds_sim_fate *fate = &host->fates[number];

	rds_sim_check_message(host, number, fate->status[RDS_SIM_OF_MESSAGE] == RDS_SIM_PENDING,
			      "was transmitted after it was settled");
	rds_sim_check_message(host, number,
			      !fate->sent_to || fate->sent_to == life || fate->returned,
			      "was replayed after a restart");
	fate->sent_to = life;
	fate->channel = host->sim->channel;
	fate->returned = false;
}

/* That @life of the other host has greeted on the present channel. */
void rds_sim_note_greeted(struct rds_sim_host *host, unsigned int life)
{
	struct rds_sim_fate *fate;

	for (fate = host->fates; fate < host->fates + host->nr_sent; fate++)
		if (fate->sent_to == life && fate->channel == host->sim->channel)
			fate->returned = !fate->delivered;
}

/* The other host has freed a peer that had saved replies. */
void rds_sim_note_replies_forgotten(struct rds_sim_host *host)
{
	struct rds_sim_fate *fate;

	for (fate = host->fates; fate < host->fates + host->nr_sent; fate++)
		if (fate->sent_to && (rds_sim_has_operation(&fate->send) || fate->send.receipt))
			fate->reply_forgotten = true;
}

/* An operation is dropped even unsent, since its key is of the life that has ended. */
static bool met_restart(const struct rds_sim_host *host, const struct rds_sim_fate *fate)
{
	if (fate->sent_to && fate->sent_to != host->other->life)
		return true;
	return rds_sim_has_operation(&fate->send) && host->other->life > 1 &&
	       fate->restarts != host->peer->restarts;
}

/* A bad key is refused for the first operation, and what is behind that is dropped. */
static int status_by_key(const struct rds_sim_send *send, enum rds_sim_part part)
{
	if (send->key != RDS_SIM_BAD_KEY)
		return RDS_RDMA_SUCCESS;
	if (part == (send->transfer ? RDS_SIM_OF_TRANSFER : RDS_SIM_OF_ATOMIC))
		return RDS_RDMA_REMOTE_ERROR;
	return RDS_RDMA_DROPPED;
}

static bool may_end_with(const struct rds_sim_host *host, const struct rds_sim_fate *fate,
			 enum rds_sim_part part, int status)
{
	if (status == status_by_key(&fate->send, part))
		return true;
	if (status == RDS_RDMA_DROPPED)
		return met_restart(host, fate) || fate->reply_forgotten;
	return status == RDS_RDMA_CANCELED && fate->canceled;
}

void rds_sim_note_status(struct rds_sim_host *host, u64 token, int status)
{
	static const char *const names[] = { "", "'s transfer", "'s atomic" };
	unsigned int number = (u32)token / RDS_SIM_PARTS, part = (u32)token % RDS_SIM_PARTS;
	struct rds_sim_fate *fate = &host->fates[number];

	rds_sim_check_message(host, number, fate->status[part] == RDS_SIM_PENDING,
			      "was settled twice");
	fate->status[part] = status;
	rds_sim_check(host->sim, may_end_with(host, fate, part, status),
		      "message %u%s of host %td got status %d for no reason", number, names[part],
		      host - host->sim->hosts, status);
	if (part == RDS_SIM_OF_MESSAGE && status == RDS_RDMA_SUCCESS)
		rds_sim_check_message(host, number, fate->delivered || fate->send.silent,
				      "succeeded, but has not arrived");
}

/* Whether an unreported READ of that message, or of an earlier one, is yet to fill its buffer. */
static bool overtakes_read(const struct rds_sim_host *sender, unsigned int number)
{
	const struct rds_sim_send *send = &sender->fates[number].send;
	unsigned int i;

	for (i = 0; i <= number; i++) {
		const struct rds_sim_fate *fate = &sender->fates[i];

		if (fate->send.unreported && fate->send.from == send->from &&
		    fate->send.to == send->to && fate->send.key != RDS_SIM_BAD_KEY &&
		    !fate->canceled && !fate->reply_forgotten &&
		    fate->status[RDS_SIM_OF_TRANSFER] == RDS_SIM_PENDING &&
		    !memchr_inv(&sender->memory->buffers[i].transfer, i + 1,
				sizeof(struct rds_sim_cell)))
			return true;
	}
	return false;
}

/* At the other host's socket @to. */
void rds_sim_note_arrived(struct rds_sim_host *sender, unsigned int to, const u8 *payload,
			  size_t len)
{
	unsigned int number = payload[0], *next;
	struct rds_sim_fate *fate;
	u8 sent[RDS_SIM_MAX_LEN];

	if (!rds_sim_check_message(sender, number, number < sender->nr_sent &&
				   len == rds_sim_make_payload(sent, number) &&
				   !memcmp(payload, sent, len), "arrived damaged"))
		return;
	fate = &sender->fates[number];
	rds_sim_check_message(sender, number, fate->send.to == to, "arrived at another socket");
	rds_sim_check_message(sender, number, fate->send.key != RDS_SIM_BAD_KEY,
			      "arrived in spite of its key");
	rds_sim_check_message(sender, number, !fate->delivered, "arrived twice");
	fate->delivered = true;
	rds_sim_check_message(sender, number, !overtakes_read(sender, number), "overtook a READ");

	next = &sender->next_to_arrive[fate->send.from][to];
	rds_sim_check_message(sender, number, number >= *next, "was overtaken");
	*next = number + 1;
}

/* Whether a message for a port that is not full is yet to be settled. */
bool rds_sim_waits_for_open_port(const struct rds_sim_host *host)
{
	const struct rds_sim_fate *fate;

	for (fate = host->fates; fate < host->fates + host->nr_sent; fate++)
		if (!is_settled(fate) && !host->other->sockets[fate->send.to].full)
			return true;
	return false;
}

static bool counts_nothing(const struct rds_channel *channel)
{
	return !channel->nr_messages && !channel->nr_flows && !channel->nr_unnumbered &&
	       !channel->nr_unacked && !channel->backlog && !channel->in_flight && !channel->load;
}

void rds_sim_check_finished(struct rds_sim_host *host)
{
	struct rds_channel *channel;
	unsigned int i;

	for (i = 0; i < host->nr_sent; i++)
		rds_sim_check_message(host, i, is_settled(&host->fates[i]), "hangs");
	for (i = 0; i < RDS_SIM_SOCKETS; i++) {
		const struct rds_send_usage *total = &rds_sim_sock(host, i)->sndbuf.total;

		rds_sim_check(host->sim, !total->payload && !total->memory && !total->pinned,
			      "a socket still counts a settled message");
	}
	rds_for_each_channel(channel, host->peer) {
		rds_sim_check(host->sim, counts_nothing(channel),
			      "a channel still counts a settled message");
		rds_sim_check(host->sim, !rds_channel_knows_congestion(channel),
			      "a port that has cleared still seems congested or full");
	}
	rds_sim_check_effects(host);
}
