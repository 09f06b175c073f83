// SPDX-License-Identifier: GPL-2.0
/* Receiving and checking requests, acks and the kernel's notifications. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/wait.h"
#include "pattern.h"
#include "task.h"

#define MAX_BATCH	64
/* Larger batches of large messages would only spill out of the CPU's cache. */
#define BATCH_BYTES	(256 << 10)

struct envelope {
	union address from;
	struct iovec iov;
	struct cmsgs cmsgs;
};

struct inbox {
	unsigned int size;
	struct mmsghdr messages[MAX_BATCH];
	struct envelope envelopes[MAX_BATCH];
};

/* The kernel overwrites the two lengths. */
static void arm(struct inbox *inbox, unsigned int i)
{
	struct envelope *envelope = &inbox->envelopes[i];

	inbox->messages[i].msg_hdr = (struct msghdr){
		.msg_name = &envelope->from,
		.msg_namelen = sizeof(envelope->from),
		.msg_iov = &envelope->iov,
		.msg_iovlen = 1,
		.msg_control = envelope->cmsgs.data,
		.msg_controllen = sizeof(envelope->cmsgs.data),
	};
}

void receive_init(struct task *task)
{
	size_t size = MAX(options.request_size, options.ack_size);
	uint64_t in_flight = (uint64_t)options.tasks * options.depth *
			     (options.one_way ? 1 : 2);
	struct inbox *inbox = allocate(1, sizeof(*inbox));

	inbox->size = MIN(MIN(in_flight, MAX_BATCH), howmany(BATCH_BYTES, size));
	for (unsigned int i = 0; i < inbox->size; i++) {
		struct iovec *iov = &inbox->envelopes[i].iov;

		iov->iov_base = allocate(1, MAX(size, sizeof(struct header)));
		iov->iov_len = size;
		arm(inbox, i);
	}
	task->inbox = inbox;
}

static void release_congested(struct task *task, uint64_t ports)
{
	for (unsigned int i = 0; i < options.tasks; i++) {
		struct pair *pair = &task->pairs[i];

		if (ports & RDS_CONG_MONITOR_MASK(pair_port(pair)))
			pair->congested = false;
	}
}

static void take_status(struct task *task, const struct rds_rdma_notify *status)
{
	if (status->user_token) {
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

/* Acts on notifications, and returns the cookie that came, or 0. */
static rds_rdma_cookie_t take_cmsgs(struct task *task, struct msghdr *msg)
{
	rds_rdma_cookie_t cookie = 0;
	struct rds_rdma_notify status;
	struct cmsghdr *cmsg;
	uint64_t ports;

	for (cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg)) {
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		switch (cmsg->cmsg_type) {
		case RDS_CMSG_RDMA_DEST:
			memcpy(&cookie, CMSG_DATA(cmsg), sizeof(cookie));
			break;
		case RDS_CMSG_RDMA_STATUS:
			memcpy(&status, CMSG_DATA(cmsg), sizeof(status));
			take_status(task, &status);
			break;
		case RDS_CMSG_CONG_UPDATE:
			memcpy(&ports, CMSG_DATA(cmsg), sizeof(ports));
			release_congested(task, ports);
			break;
		}
	}
	return cookie;
}

static struct pair *find_pair(struct task *task, const union address *from)
{
	unsigned int number = address_port(from) - pair_port(&task->pairs[0]);

	if (number >= options.tasks ||
	    !address_same_host(from, &options.remote))
		task_fail(task, MISMATCHES,
			  "a message came from %s port %u, which is not in this run: choose another -p",
			  address_name(from), address_port(from));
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

/* @earlier messages of this type have come, and @limit may have by now. */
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
	if (board->measuring)
		latency_record(&task->record->latency, round_trip);
	if (options.outlier_usec && round_trip > options.outlier_usec * USEC)
		notice("outlier: %" PRIu64 " us from port %u to port %u and back",
		       round_trip / USEC, address_port(&task->address),
		       pair_port(pair));
}

static void take_message(struct task *task, struct mmsghdr *message)
{
	struct msghdr *msg = &message->msg_hdr;
	const struct header *header = msg->msg_iov->iov_base;
	rds_rdma_cookie_t cookie = take_cmsgs(task, msg);
	struct pair *pair;

	/* A notification has no sender. */
	if (!msg->msg_namelen)
		return;

	pair = find_pair(task, msg->msg_name);
	pair->heard_at = task->now;
	check_shape(task, pair, header, message->msg_len);
	if (options.trace)
		header_trace("received", header);
	if (!check_sequence(task, pair, header))
		return;
	if (options.verify)
		check_payload(task, pair, header);

	if (header->type == TYPE_REQUEST)
		take_request(task, pair, header, cookie);
	else
		take_ack(task, pair, header);
}

/* MSG_TRUNC gives the true length of a message that is too long. */
void receive_batch(struct task *task, bool may_sleep)
{
	int flags = MSG_TRUNC | (may_sleep ? MSG_WAITFORONE : MSG_DONTWAIT);
	struct inbox *inbox = task->inbox;
	int got = recvmmsg(task->fd, inbox->messages, inbox->size, flags, NULL);

	if (got < 0 && errno != EAGAIN && errno != ETIMEDOUT && errno != EINTR)
		die("cannot receive: %m");
	task->now = clock_now();
	for (int i = 0; i < got; i++) {
		take_message(task, &inbox->messages[i]);
		arm(inbox, i);
	}
}
