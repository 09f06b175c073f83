// SPDX-License-Identifier: GPL-2.0
/* Sending requests and acks. Nothing is counted until rds_send() succeeds. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/pattern.h"
#include "common/wait.h"
#include "explain.h"
#include "task.h"

void send_init(struct task *task)
{
	size_t size = MAX(options.request_size, options.ack_size);
	uint8_t *message = allocate(1, MAX(size, sizeof(struct header)));

	pattern_fill_payload(message + header_size(), size - header_size());
	task->outgoing = (struct header *)message;
}

static bool wants_status(const struct header *header)
{
	return options.async &&
	       (header->type == TYPE_REQUEST || !header->offer.op);
}

static noreturn void explain(const struct task *task, const struct pair *pair,
			     int error)
{
	if (error == EINVAL && wants_status(task->outgoing))
		die("this rds module refuses asynchronous sends, as the stock one does: run without --async");
	if (task->outgoing->offer.op)
		explain_rdma_error(error);
	if (error == EMSGSIZE)
		die("a message is larger than the send buffer: raise the sysctl net.core.wmem_max");
	die("cannot send to %s port %u: %s", address_name(&pair->address),
	    pair_port(pair), strerror(error));
}

static void note_refusal(struct task *task, struct pair *pair, int error)
{
	if (error == EAGAIN)
		task->obstacle = OBSTACLE_BUFFER_FULL;
	else if (error == ENOBUFS && options.cong_monitor)
		pair->congested = true;
	else if (error == ENOBUFS || error == EINTR)
		task->obstacle = OBSTACLE_NO_WAKEUP;
	else
		explain(task, pair, error);
}

static void write_header(struct task *task, const struct pair *pair,
			 enum message_type type, unsigned int slot,
			 const struct rdma_offer *offer)
{
	struct header *header = task->outgoing;

	header->sequence = htonl(pair_next_sequence(pair));
	header_set_path(header, &task->address, &pair->address);
	header->slot = htons(slot);
	header->type = type;
	header->offer = *offer;
}

/* Sends task->outgoing. Returns false if it has to be tried again later. */
static bool transmit(struct task *task, struct pair *pair, struct rds_extras *extras)
{
	/* The status will have token 0, which no transfer uses. */
	if (wants_status(task->outgoing))
		extras->flags = RDS_REPORT_ACK_ONLY;
	if (rds_send(task->fd, &pair->address, task->outgoing, message_size(task->outgoing->type),
		     extras, MSG_DONTWAIT)) {
		note_refusal(task, pair, errno);
		return false;
	}
	task->statuses_due += wants_status(task->outgoing);
	if (options.trace)
		header_trace("sent", task->outgoing);
	return true;
}

/*
 * When a transfer fails, its ack is not delivered. If more messages followed the first transfer,
 * the peer could report that gap before we have read the status that explains it.
 */
static bool awaits_first_status(const struct pair *pair)
{
	return pair->transfers_in_flight && !pair->transfers_work;
}

static bool send_ack(struct task *task, struct pair *pair)
{
	unsigned int slot = pair->acks_sent % options.depth;
	struct response *response = &pair->responses[slot];
	struct ancillary ancillary;

	/* The slot's buffer belongs to the kernel until the status comes. */
	if (response->in_flight.op || awaits_first_status(pair))
		return false;

	ancillary.extras = (struct rds_extras){};
	if (response->asked.op)
		rdma_transfer(task, pair, slot, &ancillary);
	write_header(task, pair, TYPE_ACK, slot, &response->asked);
	if (!transmit(task, pair, &ancillary.extras))
		return false;

	if (response->asked.op) {
		response->in_flight = response->asked;
		pair->transfers_in_flight++;
	}
	pair->acks_sent++;
	count(task, ACKS_SENT, 1);
	return true;
}

/* One clock reading both ends this request's send time and starts the next. */
static bool send_request(struct task *task, struct pair *pair)
{
	unsigned int slot = pair->requests_sent % options.depth;
	struct request *request = &pair->requests[slot];
	struct ancillary ancillary;

	ancillary.extras = (struct rds_extras){};
	if (options.segment_size)
		rdma_offer(task, pair, request, &ancillary);
	write_header(task, pair, TYPE_REQUEST, slot, &request->offer);
	if (!transmit(task, pair, &ancillary.extras))
		return false;

	rdma_offer_sent(request, &ancillary);
	request->sent_at = task->now;
	task->now = clock_now();
	pair->offers_sent += request->offer.op != OP_NONE;
	pair->requests_sent++;
	count(task, REQUESTS_SENT, 1);
	count(task, SEND_TIME, task->now - request->sent_at);
	return true;
}

static bool may_request(const struct task *task, const struct pair *pair)
{
	return task->phase == PHASE_RUN && !awaits_first_status(pair) &&
	       (is_active_side() || !options.one_way) &&
	       pair_unanswered(pair) < options.depth;
}

/* Acks go first. If an ack must wait, the pair's requests wait too. */
static void send_to_pair(struct task *task, struct pair *pair)
{
	while (pair->acks_sent < pair->requests_received) {
		if (!send_ack(task, pair))
			return;
	}
	if (may_request(task, pair))
		task->now = clock_now();
	while (may_request(task, pair)) {
		if (!send_request(task, pair))
			return;
	}
}

/* Returns whether anything was sent, and sets task->obstacle. */
bool send_all_due(struct task *task)
{
	bool sent = false;

	task->obstacle = OBSTACLE_NONE;
	if (task->phase == PHASE_LINGER)
		return false;

	for (unsigned int i = 0; i < options.tasks; i++) {
		struct pair *pair = &task->pairs[task->first_pair];
		uint32_t before = pair_next_sequence(pair);
		bool served;

		if (!pair->congested)
			send_to_pair(task, pair);
		served = pair_next_sequence(pair) != before;
		sent |= served;
		/* A pair that found the buffer full keeps its turn. */
		if (served || task->obstacle != OBSTACLE_BUFFER_FULL)
			task->first_pair = (task->first_pair + 1) %
					   options.tasks;
		if (task->obstacle == OBSTACLE_BUFFER_FULL)
			break;
	}
	return sent;
}
