// SPDX-License-Identifier: GPL-2.0
/* Logs every message of the simulator, and checks the guarantees that RDS gives:
 *
 * - A message arrives intact, at most once, and in order with the others between the same two
 *   sockets.
 * - If it may have arrived at one incarnation of its receiver, it is transmitted to no other.
 * - It completes once, and so does each of its operations. They fail only for a bad key, a cancel
 *   or a restart, or if the other host has freed its peer with their reply unacknowledged.
 * - A full port holds up no message for another port.
 * - When the network works and nothing is left to do, all messages are complete and no port is
 *   congested.
 *
 * effect.c checks what the operations have done to memory.
 */
#include "test/sim.h"

static void print_log(struct rds_sim_host *host)
{
	unsigned int i;

	for (i = 0; i < host->nr_sent; i++) {
		const struct rds_sim_log_entry *entry = &host->log[i];
		const struct rds_sim_send *send = &entry->send;

		kunit_info(host->sim->test,
			   "host %td, %u: %u to %u, transfer %d atomic %d key %d silent %d unreported %d; boot %u delivered %d canceled %d; statuses %d %d %d\n",
			   host - host->sim->hosts, i, send->from, send->to, send->transfer,
			   send->atomic, send->key, send->silent, send->unreported, entry->sent_to,
			   entry->delivered, entry->canceled, entry->status[RDS_SIM_OF_MESSAGE],
			   entry->status[RDS_SIM_OF_TRANSFER], entry->status[RDS_SIM_OF_ATOMIC]);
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
	print_log(&sim->hosts[0]);
	print_log(&sim->hosts[1]);
	return false;
}

bool rds_sim_check_message(struct rds_sim_host *sender, unsigned int index, bool holds,
			   const char *complaint)
{
	return rds_sim_check(sender->sim, holds, "message %u of host %td %s", index,
			     sender - sender->sim->hosts, complaint);
}

/* A payload starts with its message's index, and takes one to three frames. Returns its length. */
size_t rds_sim_make_payload(u8 *payload, unsigned int index)
{
	size_t i, len = 1 + (11 + 13 * index) % RDS_SIM_MAX_LEN;

	for (i = 0; i < len; i++)
		payload[i] = index + 37 * i;
	return len;
}

void rds_sim_clear_log(struct rds_sim_host *host)
{
	host->nr_sent = 0;
	memset(host->next_to_arrive, 0, sizeof(host->next_to_arrive));
	memset(host->memory->windows, 0, sizeof(host->memory->windows));
}

/* Logs a new message, and returns its index. */
unsigned int rds_sim_note_sent(struct rds_sim_host *host, const struct rds_sim_send *send)
{
	host->log[host->nr_sent] = (struct rds_sim_log_entry) {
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

static bool is_complete(const struct rds_sim_log_entry *entry)
{
	unsigned int part;

	for (part = 0; part < RDS_SIM_PARTS; part++)
		if (entry->status[part] == RDS_SIM_PENDING)
			return false;
	return true;
}

void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int boot)
{
	unsigned int index = (u32)msg->receipt->token / RDS_SIM_PARTS;
	struct rds_sim_log_entry *entry = &host->log[index];

	rds_sim_check_message(host, index, entry->status[RDS_SIM_OF_MESSAGE] == RDS_SIM_PENDING,
			      "was transmitted after it was completed");
	rds_sim_check_message(host, index,
			      !entry->sent_to || entry->sent_to == boot || entry->returned,
			      "was replayed after a restart");
	entry->sent_to = boot;
	entry->channel = host->sim->channel;
	entry->returned = false;
}

/* The other host has greeted on the current channel, with the boot count @boot. A message that it
 * has not received is free to go to a later incarnation.
 */
void rds_sim_note_greeted(struct rds_sim_host *host, unsigned int boot)
{
	struct rds_sim_log_entry *entry;

	for (entry = host->log; entry < host->log + host->nr_sent; entry++)
		if (entry->sent_to == boot && entry->channel == host->sim->channel)
			entry->returned = !entry->delivered;
}

/* The other host has freed a peer that had saved replies. */
void rds_sim_note_replies_forgotten(struct rds_sim_host *host)
{
	struct rds_sim_log_entry *entry;

	for (entry = host->log; entry < host->log + host->nr_sent; entry++)
		if (entry->sent_to && (rds_sim_has_operation(&entry->send) || entry->send.receipt))
			entry->reply_forgotten = true;
}

/* Whether a restart of the receiver explains a dropped message. An operation is dropped even if it
 * was never transmitted, because its key belongs to the old incarnation.
 */
static bool met_restart(const struct rds_sim_host *host, const struct rds_sim_log_entry *entry)
{
	if (entry->sent_to && entry->sent_to != host->other->boot)
		return true;
	return rds_sim_has_operation(&entry->send) && host->other->boot > 1 &&
	       entry->restarts != host->peer->restarts;
}

/* With a bad key, the first operation gets a remote error, and the other parts are dropped. */
static int status_by_key(const struct rds_sim_send *send, enum rds_sim_part part)
{
	if (send->key != RDS_SIM_BAD_KEY)
		return RDS_RDMA_SUCCESS;
	if (part == (send->transfer ? RDS_SIM_OF_TRANSFER : RDS_SIM_OF_ATOMIC))
		return RDS_RDMA_REMOTE_ERROR;
	return RDS_RDMA_DROPPED;
}

static bool may_end_with(const struct rds_sim_host *host, const struct rds_sim_log_entry *entry,
			 enum rds_sim_part part, int status)
{
	if (status == status_by_key(&entry->send, part))
		return true;
	if (status == RDS_RDMA_DROPPED)
		return met_restart(host, entry) || entry->reply_forgotten;
	return status == RDS_RDMA_CANCELED && entry->canceled;
}

void rds_sim_note_status(struct rds_sim_host *host, u64 token, int status)
{
	static const char *const names[] = { "", "'s transfer", "'s atomic" };
	unsigned int index = (u32)token / RDS_SIM_PARTS, part = (u32)token % RDS_SIM_PARTS;
	struct rds_sim_log_entry *entry = &host->log[index];

	rds_sim_check_message(host, index, entry->status[part] == RDS_SIM_PENDING,
			      "was completed twice");
	entry->status[part] = status;
	rds_sim_check(host->sim, may_end_with(host, entry, part, status),
		      "message %u%s of host %td got status %d for no reason", index, names[part],
		      host - host->sim->hosts, status);
	if (part == RDS_SIM_OF_MESSAGE && status == RDS_RDMA_SUCCESS)
		rds_sim_check_message(host, index, entry->delivered || entry->send.silent,
				      "succeeded, but has not arrived");
}

/* Whether an unreported READ of this message, or of an earlier one, is yet to fill its buffer. */
static bool overtakes_read(const struct rds_sim_host *sender, unsigned int index)
{
	const struct rds_sim_send *send = &sender->log[index].send;
	unsigned int i;

	for (i = 0; i <= index; i++) {
		const struct rds_sim_log_entry *entry = &sender->log[i];

		if (entry->send.unreported && entry->send.from == send->from &&
		    entry->send.to == send->to && entry->send.key != RDS_SIM_BAD_KEY &&
		    !entry->canceled && !entry->reply_forgotten &&
		    entry->status[RDS_SIM_OF_TRANSFER] == RDS_SIM_PENDING &&
		    !memchr_inv(&sender->memory->buffers[i].transfer, i + 1,
				sizeof(struct rds_sim_cell)))
			return true;
	}
	return false;
}

/* Checks a message of @sender that the other host has read from its socket @to. */
void rds_sim_note_arrived(struct rds_sim_host *sender, unsigned int to, const u8 *payload,
			  size_t len)
{
	unsigned int index = payload[0], *next;
	struct rds_sim_log_entry *entry;
	u8 sent[RDS_SIM_MAX_LEN];

	if (!rds_sim_check_message(sender, index, index < sender->nr_sent &&
				   len == rds_sim_make_payload(sent, index) &&
				   !memcmp(payload, sent, len), "arrived damaged"))
		return;
	entry = &sender->log[index];
	rds_sim_check_message(sender, index, entry->send.to == to, "arrived at another socket");
	rds_sim_check_message(sender, index, entry->send.key != RDS_SIM_BAD_KEY,
			      "arrived in spite of its key");
	rds_sim_check_message(sender, index, !entry->delivered, "arrived twice");
	entry->delivered = true;
	rds_sim_check_message(sender, index, !overtakes_read(sender, index), "overtook a READ");

	next = &sender->next_to_arrive[entry->send.from][to];
	rds_sim_check_message(sender, index, index >= *next, "was overtaken");
	*next = index + 1;
}

/* Whether a message for a port that is not full is still incomplete. */
bool rds_sim_waits_for_open_port(const struct rds_sim_host *host)
{
	const struct rds_sim_log_entry *entry;

	for (entry = host->log; entry < host->log + host->nr_sent; entry++)
		if (!is_complete(entry) && !host->other->sockets[entry->send.to].full)
			return true;
	return false;
}

static bool counts_nothing(const struct rds_channel *channel)
{
	return !channel->nr_messages && !channel->nr_flows && !channel->nr_unsequenced &&
	       !channel->nr_unacked && !channel->backlog && !channel->in_flight && !channel->load;
}

void rds_sim_check_finished(struct rds_sim_host *host)
{
	struct rds_channel *channel;
	unsigned int i;

	for (i = 0; i < host->nr_sent; i++)
		rds_sim_check_message(host, i, is_complete(&host->log[i]), "hangs");
	for (i = 0; i < RDS_SIM_SOCKETS; i++) {
		const struct rds_send_usage *total = &rds_sim_sock(host, i)->sndbuf.total;

		rds_sim_check(host->sim, !total->payload && !total->memory && !total->pinned,
			      "a socket still counts a completed message");
	}
	rds_for_each_channel(channel, host->peer) {
		rds_sim_check(host->sim, counts_nothing(channel),
			      "a channel still counts a completed message");
		rds_sim_check(host->sim, !rds_channel_knows_congestion(channel),
			      "a port that has cleared still seems congested or full");
	}
	rds_sim_check_effects(host);
}
