/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A task is one process with one RDS socket, which talks to every task of the other side. task.c
 * has its loop, send.c and receive.c have the messages, rdma.c has the transfers that go with them,
 * and window.c makes their keys under --windows.
 */
#ifndef STRESS_TASK_H
#define STRESS_TASK_H

#include "shared.h"
#include "common/socket.h"
#include "header.h"

/* The ancillary data of one message: @extras, and the struct that @extras may point to. */
struct ancillary {
	struct rds_extras extras;
	union {
		struct rds_registration registration;
		struct rds_window window;
		struct rds_transfer transfer;
	};
};

/* A request of ours, from sending it until its ack. */
struct request {
	uint64_t sent_at;
	struct rdma_offer offer;
	rds_rdma_cookie_t cookie;	/* 0 unless @buffer is registered */
	uint8_t *buffer;
};

/*
 * A request from the peer. The slot's next request can arrive before the status of its last
 * transfer, so the two offers are kept apart.
 */
struct response {
	struct rdma_offer asked;	/* from the request's arrival until our ack */
	struct rdma_offer in_flight;	/* from our ack until the status */
	uint8_t *buffer;
};

/* The traffic with one remote task. A count of requests or acks, modulo the depth, gives a slot. */
struct pair {
	union rds_address address;
	uint64_t requests_sent;
	uint64_t acks_received;
	uint64_t requests_received;
	uint64_t acks_sent;
	uint64_t offers_sent;
	unsigned int transfers_in_flight;
	uint64_t heard_at;
	bool transfers_work;	/* the first transfer has had its status */
	bool congested;
	struct request *requests;
	struct response *responses;
};

/* What stopped the last round of sending, and so what to wait for. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_BUFFER_FULL,	/* POLLOUT will end it */
	OBSTACLE_NO_WAKEUP,	/* nothing will say when it has ended */
};

struct task {
	unsigned int number;
	pid_t pid;
	int fd;
	union rds_address address;
	struct task_record *record;
	struct pair *pairs;
	unsigned int first_pair;	/* rotates, so that no pair starves */
	uint64_t statuses_due;		/* statuses of --async sends that are still to come */
	enum phase phase;
	enum obstacle obstacle;
	uint64_t now;			/* a recent time, since reading the clock is costly */
	struct header *outgoing;	/* the payload pattern follows it */
	struct rds_inbox *inbox;
	struct rds_iovec *segments;
	uint8_t *offered;		/* the buffers of all requests */
	uint64_t region;		/* the region over @offered, or 0 */
};

/* Returns the size of the buffers for one task's requests. Its responses take as much again. */
static inline size_t buffers_size(void)
{
	return buffer_stride() * options.tasks * options.depth;
}

/* Each counter has one writer, so it needs no atomic addition. */
static inline void count(struct task *task, enum counter which, uint64_t amount)
{
	_Atomic uint64_t *counter = &task->record->counters[which];
	uint64_t old = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, old + amount, memory_order_relaxed);
}

/* Counts a fault and ends the task, and with it the run. */
#define task_fail(task, counter, ...) \
	(count(task, counter, 1), die(__VA_ARGS__))

static inline unsigned int pair_port(const struct pair *pair)
{
	return rds_address_port(&pair->address);
}

static inline uint64_t pair_unanswered(const struct pair *pair)
{
	return pair->requests_sent - pair->acks_received;
}

static inline uint32_t pair_next_sequence(const struct pair *pair)
{
	return pair->requests_sent + pair->acks_sent;
}

/*
 * Returns whether the request's key is made with RDS_RDMA_USE_ONCE.
 *
 * A stock peer's unfenced read can still be running when its ack arrives. If we then released the
 * key by a call, the read would fail. A key that the ack itself uses up stays valid until the read
 * has ended.
 */
static inline bool request_is_one_use(const struct request *request)
{
	return options.use_once ||
	       (request->offer.op == OP_READ && !options.use_fence && !options.cache_mrs);
}

void task_main(unsigned int number, int start_pipe);

void send_init(struct task *task);
bool send_all_due(struct task *task);

void receive_init(struct task *task);
void receive_batch(struct task *task, bool may_sleep);

void rdma_require(void);
void rdma_init(struct task *task);
void rdma_offer(struct task *task, struct pair *pair, struct request *request,
		struct ancillary *ancillary);
void rdma_offer_sent(struct request *request, const struct ancillary *ancillary);
void rdma_offer_answered(struct task *task, struct request *request,
			 const struct rdma_offer *echo);
void rdma_accept(struct task *task, struct response *response,
		 const struct rdma_offer *offer, rds_rdma_cookie_t cookie);
void rdma_transfer(struct task *task, struct pair *pair, unsigned int slot,
		   struct ancillary *ancillary);
void rdma_transfer_ended(struct task *task,
			 const struct rds_completion_event *status);

void window_require(int fd);
void window_attach(struct task *task, struct request *request, struct ancillary *ancillary);
void window_bind(struct task *task, struct request *request);
void window_unbind(struct task *task, const struct request *request);

#endif
