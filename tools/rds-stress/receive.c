// SPDX-License-Identifier: GPL-2.0
/* Receiving and checking requests, acks and the kernel's notifications. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/pattern.h"
#include "common/wait.h"
#include "explain.h"
#include "task.h"

#define MAX_BATCH	64
/* Larger batches of large messages would only spill out of the CPU's cache. */
#define BATCH_BYTES	(256 << 10)

void receive_init(struct task *task)
{
	size_t size = MAX(options.request_size, options.ack_size);
	uint64_t in_flight = (uint64_t)options.tasks * options.depth *
			     (options.one_way ? 1 : 2);
	unsigned int batch = MIN(MIN(in_flight, MAX_BATCH), howmany(BATCH_BYTES, size));

	task->inbox = rds_inbox_new(task->fd, MAX(size, sizeof(struct header)), batch);
	if (!task->inbox)
		die("cannot make an inbox: %m");
}

static void release_congested(struct task *task, uint64_t ports)
{
	for (unsigned int i = 0; i < options.tasks; i++) {
		struct pair *pair = &task->pairs[i];

		if (ports & RDS_CONG_MONITOR_MASK(pair_port(pair)))
			pair->congested = false;
	}
}

static void take_status(struct task *task, const struct rds_completion_event *status)
{
	if (status->token) {
		rdma_transfer_ended(task, status);
		return;
	}
	if (!task->statuses_due)
		task_fail(task, MISMATCHES,
			  "mismatch: a status came that no send had asked for");
	if (status->status && task->phase != PHASE_LINGER)
		task_fail(task, LOSSES,
			  "an asynchronous send failed: %s (status %d)",
			  status_meaning(status->status), status->status);
	task->statuses_due--;
	count(task, ASYNC_STATUSES, 1);
}

static struct pair *find_pair(struct task *task, const union rds_address *from)
{
	unsigned int number = rds_address_port(from) - pair_port(&task->pairs[0]);

	if (number >= options.tasks ||
	    !rds_same_host(from, &options.remote))
		task_fail(task, MISMATCHES,
			  "a message came from %s port %u, which is not in this run: choose another -p",
			  address_name(from), rds_address_port(from));
	return &task->pairs[number];
}

static void check_shape(struct task *task, const struct pair *pair,
			const struct header *header, size_t size)
{
	if (size < header_size() ||
	    (header->type != TYPE_REQUEST && header->type != TYPE_ACK) ||
	    size != message_size(header->type))
		task_fail(task, MISMATCHES,
			  "mismatch: a message from port %u has a wrong type or size (%zu bytes)",
			  pair_port(pair), size);
	if (!header_has_path(header, &pair->address, &task->address))
		task_fail(task, MISMATCHES,
			  "mismatch: a message from port %u has wrong addresses in its header",
			  pair_port(pair));
}

/* Returns false for a message that an --async peer has sent again. */
static bool check_sequence(struct task *task, const struct pair *pair,
			   const struct header *header)
{
	uint32_t expected = pair->requests_received + pair->acks_received;
	uint32_t sequence = ntohl(header->sequence);
	int32_t ahead = sequence - expected;

	if (!ahead)
		return true;
	if (ahead < 0 && header->retry)
		return false;
	count(task, ahead > 0 ? LOSSES : MISMATCHES, MAX(ahead, 1));
	die("%s: port %u sent sequence number %u where %u was due",
	    ahead > 0 ? "messages were lost" : "a message came twice",
	    pair_port(pair), sequence, expected);
}

static void check_payload(struct task *task, const struct pair *pair,
			  const struct header *header)
{
	const uint8_t *payload = (uint8_t *)header + header_size();
	const uint8_t *expected = (uint8_t *)task->outgoing + header_size();
	size_t size = message_size(header->type) - header_size();
	size_t good = pattern_common_length(payload, expected, size);

	if (good < size)
		task_fail(task, MISMATCHES,
			  "mismatch: byte %zu of message %u from port %u is 0x%02x, not 0x%02x",
			  header_size() + good, ntohl(header->sequence),
			  pair_port(pair), payload[good], expected[good]);
	count(task, MESSAGE_BYTES_VERIFIED, size);
}

/*
 * Returns the message's slot. @earlier messages of this type have come before it, and the peer may
 * have sent no more than @limit by now.
 */
static unsigned int check_slot(struct task *task, const struct header *header,
			       uint64_t earlier, uint64_t limit)
{
	unsigned int slot = ntohs(header->slot);

	if (earlier >= limit || slot != earlier % options.depth)
		task_fail(task, MISMATCHES,
			  "mismatch: message %u from port %u uses slot %u out of turn",
			  ntohl(header->sequence), ntohs(header->source_port),
			  slot);
	return slot;
}

static void take_request(struct task *task, struct pair *pair,
			 const struct header *header, rds_rdma_cookie_t cookie)
{
	unsigned int slot = check_slot(task, header, pair->requests_received,
				       pair->acks_sent + options.depth);

	rdma_accept(task, &pair->responses[slot], &header->offer, cookie);
	pair->requests_received++;
	count(task, REQUESTS_RECEIVED, 1);
}

static void take_ack(struct task *task, struct pair *pair,
		     const struct header *header)
{
	unsigned int slot = check_slot(task, header, pair->acks_received,
				       pair->requests_sent);
	struct request *request = &pair->requests[slot];
	uint64_t round_trip = task->now - request->sent_at;

	if (request->offer.op)
		rdma_offer_answered(task, request, &header->offer);
	pair->acks_received++;
	count(task, ACKS_RECEIVED, 1);
	count(task, ROUND_TRIP_TIME, round_trip);
	if (shared->measuring)
		latency_record(&task->record->latency, round_trip);
	if (options.outlier_usec && round_trip > options.outlier_usec * USEC)
		notice("outlier: %" PRIu64 " us from port %u to port %u and back",
		       round_trip / USEC, rds_address_port(&task->address),
		       pair_port(pair));
}

static void take_message(struct task *task, const struct rds_message_event *message)
{
	struct pair *pair = find_pair(task, &message->from);
	const struct header *header = message->data;

	pair->heard_at = task->now;
	check_shape(task, pair, header, message->full_length);
	if (options.trace)
		header_trace("received", header);
	if (!check_sequence(task, pair, header))
		return;
	if (options.verify)
		check_payload(task, pair, header);

	if (header->type == TYPE_REQUEST)
		take_request(task, pair, header, message->cookie);
	else
		take_ack(task, pair, header);
}

static void take_event(struct task *task, const struct rds_event *event)
{
	if (event->type == RDS_EVENT_MESSAGE)
		take_message(task, &event->message);
	else if (event->type == RDS_EVENT_COMPLETION)
		take_status(task, &event->completion);
	else if (event->type == RDS_EVENT_PORTS_CLEAR)
		release_congested(task, event->clear.ports);
}

/* Handles all the events that one system call returns. */
void receive_batch(struct task *task, bool may_sleep)
{
	const struct rds_event *event = rds_next_event(task->inbox, may_sleep ? 0 : MSG_DONTWAIT);

	if (!event && errno != EAGAIN && errno != ETIMEDOUT && errno != EINTR)
		die("cannot receive: %m");
	task->now = clock_now();
	if (event)
		take_event(task, event);
	while (rds_inbox_pending(task->inbox))
		take_event(task, rds_next_event(task->inbox, 0));
}
