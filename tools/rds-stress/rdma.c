// SPDX-License-Identifier: GPL-2.0
/*
 * The requester registers a buffer and offers its cookie in a request. The
 * responder attaches the read or write to its ack. The ack tells the requester
 * that the transfer is over, and a status tells the responder. Whoever received
 * the data checks it at that moment.
 */
#include <byteswap.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/pattern.h"
#include "explain.h"
#include "task.h"

/* Plain messages come first, so that the connection is up for the rest. */
#define LAST_PLAIN_SEQUENCE 10

void rdma_init(struct task *task)
{
	size_t size = buffers_size();
	uint8_t *next;

	if (!options.segment_size)
		return;
	task->segments = allocate(options.segments, sizeof(*task->segments));
	task->offered = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (task->offered == MAP_FAILED)
		die("no memory for the RDMA buffers: lower -t, -d or -D");

	next = task->offered + options.alignment;
	for (unsigned int i = 0; i < options.tasks; i++) {
		for (unsigned int slot = 0; slot < options.depth; slot++) {
			task->pairs[i].requests[slot].buffer = next;
			task->pairs[i].responses[slot].buffer = next + size;
			next += buffer_stride();
		}
	}
}

/*
 * Dies if the run needs transfers and the transport has none. The test is to free cookie 0, which
 * harms nothing and succeeds only where transfers work.
 */
void rdma_require(void)
{
	int fd;

	if (!options.segment_size)
		return;
	fd = socket_open_bound(&options.local, options.transport, 0);
	if (rds_unregister(fd, 0, 0))
		explain_rdma_error(EOPNOTSUPP);
	close(fd);
}

static struct pattern pattern_of(const struct rdma_offer *offer)
{
	uint64_t seed = be64toh(offer->pattern);

	if (shared->extended_peer)
		return pattern_extended(seed, transfer_size());
	return pattern_classic(seed, options.segment_size);
}

static void fill(const struct rdma_offer *offer, uint8_t *buffer)
{
	struct pattern pattern = pattern_of(offer);

	pattern_fill(&pattern, buffer);
}

static const char *op_name(const struct rdma_offer *offer)
{
	return offer->op == OP_READ ? "read" : "write";
}

static uint32_t request_sequence(const struct rdma_offer *offer)
{
	return be64toh(offer->pattern) >> 32;
}

static void verify(struct task *task, const struct rdma_offer *offer,
		   const uint8_t *buffer)
{
	struct pattern pattern = pattern_of(offer);
	size_t good = pattern_match(&pattern, buffer);

	/* A classic peer writes in its own byte order, which may be the other. */
	if (good < sizeof(pattern.first) && !shared->extended_peer) {
		pattern.first = bswap_64(pattern.first);
		good = MAX(good, pattern_match(&pattern, buffer));
	}
	if (good < pattern.size)
		task_fail(task, MISMATCHES,
			  "mismatch: the RDMA %s for request %u is wrong at byte %zu of segment %zu",
			  op_name(offer), request_sequence(offer),
			  good % options.segment_size,
			  good / options.segment_size);
	count(task, RDMA_BYTES_VERIFIED, good);
}

static enum rdma_op next_op(const struct task *task, const struct pair *pair)
{
	if (options.rdma_mode != MODE_ALTERNATE)
		return options.rdma_mode == MODE_READ ? OP_READ : OP_WRITE;
	return (task->number + pair->offers_sent) % 2 ? OP_WRITE : OP_READ;
}

static struct rds_registration registration_for(const struct request *request)
{
	return (struct rds_registration){
		.memory = request->buffer,
		.length = transfer_size(),
		.flags = request_is_one_use(request) ? RDS_RDMA_USE_ONCE : 0,
	};
}

static void attach_map(struct request *request, struct ancillary *ancillary)
{
	ancillary->registration = registration_for(request);
	ancillary->extras.registration = &ancillary->registration;
}

static void get_mr(struct task *task, struct request *request)
{
	struct rds_registration registration = registration_for(request);

	if (!rds_register(task->fd, &registration)) {
		request->cookie = registration.cookie;
		return;
	}
	if (errno == EOPNOTSUPP)
		die("this rds module refuses RDS_GET_MR: run without --rdma-use-get-mr");
	explain_rdma_error(errno);
	die("cannot register memory: %m");
}

/* A key that was made by a socket option survives a failed send, and is used for the next try. */
static void attach_cookie(struct task *task, struct request *request,
			  struct ancillary *ancillary)
{
	if (!request->cookie && options.windows)
		window_bind(task, request);
	else if (!request->cookie)
		get_mr(task, request);
	request->offer.cookie = htobe64(request->cookie);
	ancillary->extras.cookie = request->cookie;
}

/* The requester prepares the offer for the pair's next request. */
void rdma_offer(struct task *task, struct pair *pair, struct request *request,
		struct ancillary *ancillary)
{
	uint64_t sequence = pair_next_sequence(pair);

	request->offer = (struct rdma_offer){};
	if (sequence <= LAST_PLAIN_SEQUENCE)
		return;

	request->offer = (struct rdma_offer){
		.op = next_op(task, pair),
		.buffer = htobe64((uintptr_t)request->buffer),
		.pattern = htobe64(sequence << 32 | task->pid),
		.segment_size = htonl(options.segment_size),
		.segments = htonl(options.segments),
	};
	if (options.verify && request->offer.op == OP_READ)
		fill(&request->offer, request->buffer);
	else if (options.verify)
		memset(request->buffer, 0, transfer_size());

	if (options.use_get_mr)
		attach_cookie(task, request, ancillary);
	else if (options.windows)
		window_attach(task, request, ancillary);
	else
		attach_map(request, ancillary);
}

/* The requester has sent the request, and notes the key if rds_send() made one. */
void rdma_offer_sent(struct request *request, const struct ancillary *ancillary)
{
	if (ancillary->extras.registration)
		request->cookie = ancillary->registration.cookie;
	else if (ancillary->extras.window)
		request->cookie = ancillary->window.cookie;
}

static void revoke_key(struct task *task, const struct request *request)
{
	if (options.windows)
		window_unbind(task, request);
	else
		rds_unregister(task->fd, request->cookie, 0);
}

static void release_region(struct task *task, struct request *request)
{
	if (options.cache_mrs)
		return;
	if (!request_is_one_use(request))
		revoke_key(task, request);
	request->cookie = 0;
}

/* The requester has received the ack, so it releases the key and checks the data. */
void rdma_offer_answered(struct task *task, struct request *request,
			 const struct rdma_offer *echo)
{
	struct rdma_offer *offer = &request->offer;

	if (!echo->cookie)
		task_fail(task, FAILED_TRANSFERS,
			  "the peer answered request %u without its RDMA %s: the cookie did not reach it",
			  request_sequence(offer), op_name(offer));
	offer->cookie = htobe64(request->cookie);
	if (memcmp(echo, offer, sizeof(*offer)))
		task_fail(task, MISMATCHES,
			  "mismatch: the ack of request %u does not echo its RDMA fields",
			  request_sequence(offer));

	release_region(task, request);
	if (options.verify && offer->op == OP_WRITE)
		verify(task, offer, request->buffer);
	count(task, offer->op == OP_READ ? PEER_RDMA_READS : PEER_RDMA_WRITES,
	      1);
}

/* The responder notes what a request asks for. @cookie came in a control message, or is 0. */
void rdma_accept(struct task *task, struct response *response,
		 const struct rdma_offer *offer, rds_rdma_cookie_t cookie)
{
	if (!cookie && !offer->cookie) {
		response->asked = (struct rdma_offer){};
		return;
	}
	if ((offer->op != OP_READ && offer->op != OP_WRITE) ||
	    !options.segment_size ||
	    ntohl(offer->segment_size) != options.segment_size ||
	    ntohl(offer->segments) != options.segments)
		task_fail(task, MISMATCHES,
			  "mismatch: a request asks for RDMA operation %u on %u segments of %u bytes, against the options",
			  offer->op, ntohl(offer->segments),
			  ntohl(offer->segment_size));

	response->asked = *offer;
	if (cookie)
		response->asked.cookie = htobe64(cookie);
}

/* The responder attaches the slot's transfer to its ack. Tokens count from 1. */
void rdma_transfer(struct task *task, struct pair *pair, unsigned int slot,
		   struct ancillary *ancillary)
{
	struct response *response = &pair->responses[slot];
	const struct rdma_offer *offer = &response->asked;
	uint64_t pair_number = pair - task->pairs;

	ancillary->transfer = (struct rds_transfer){
		.op = offer->op == OP_WRITE ? RDS_OP_WRITE : RDS_OP_READ,
		.flags = offer->op != OP_WRITE && options.use_fence ? RDS_RDMA_FENCE : 0,
		.cookie = be64toh(offer->cookie),
		.offset = be64toh(offer->offset),
		.segments = task->segments,
		.nr_segments = options.segments,
		.token = 1 + pair_number * options.depth + slot,
	};
	for (size_t i = 0; i < options.segments; i++) {
		task->segments[i].addr = (uintptr_t)response->buffer +
					 i * options.segment_size;
		task->segments[i].bytes = options.segment_size;
	}
	if (options.verify && offer->op == OP_WRITE)
		fill(offer, response->buffer);
	ancillary->extras.transfer = &ancillary->transfer;
}

static void conclude(struct task *task, const struct response *response,
		     int status)
{
	const struct rdma_offer *offer = &response->in_flight;

	if (status != RDS_RDMA_SUCCESS)
		task_fail(task, FAILED_TRANSFERS,
			  "the RDMA %s for request %u failed: %s (status %d)",
			  op_name(offer), request_sequence(offer),
			  status_meaning(status), status);
	/* On stock without the fence, the requester may refill a buffer being read. */
	if (options.verify && options.use_fence && offer->op == OP_READ)
		verify(task, offer, response->buffer);
	count(task, offer->op == OP_READ ? RDMA_READS : RDMA_WRITES, 1);
}

/* The responder has received the status of a transfer, which frees the slot's buffer. */
void rdma_transfer_ended(struct task *task,
			 const struct rds_completion_event *status)
{
	uint64_t pair_number = (status->token - 1) / options.depth;
	unsigned int slot = (status->token - 1) % options.depth;
	struct response *response;

	if (pair_number >= options.tasks ||
	    !task->pairs[pair_number].responses[slot].in_flight.op)
		task_fail(task, MISMATCHES,
			  "mismatch: a status came for token %" PRIu64 ", which has no transfer",
			  status->token);

	response = &task->pairs[pair_number].responses[slot];
	/* A classic peer exits without waiting for the transfers in flight. */
	if (status->status == RDS_RDMA_SUCCESS || task->phase != PHASE_LINGER)
		conclude(task, response, status->status);
	response->in_flight.op = OP_NONE;
	task->pairs[pair_number].transfers_in_flight--;
	task->pairs[pair_number].transfers_work = true;
}
