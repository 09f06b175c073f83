/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A task: one process with one RDS socket, which talks to every task of the
 * other side. task.c has its loop, send.c and receive.c the messages, rdma.c
 * the transfers that go with them, and window.c their keys under --windows.
 */
#ifndef STRESS_TASK_H
#define STRESS_TASK_H

#include "board.h"
#include "common/socket.h"
#include "header.h"

/* What goes with one message: @extras, and what they may point to. */
struct parcel {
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
 * A request of the peer's. The slot's next request can arrive before the status
 * of its last transfer, so the two offers are kept apart.
 */
struct response {
	struct rdma_offer asked;	/* from receiving it until our ack */
	struct rdma_offer moving;	/* from our ack until the status */
	uint8_t *buffer;
};

/* The conversation with one remote task. A count modulo depth is a slot. */
struct pair {
	union rds_address address;
	uint64_t requests_sent;
	uint64_t acks_received;
	uint64_t requests_received;
	uint64_t acks_sent;
	uint64_t offers_sent;
	unsigned int transfers_moving;
	uint64_t heard_at;
	bool transfers_work;	/* one has had its status */
	bool congested;
	struct request *requests;
	struct response *responses;
};

/* What stopped the last round of sending, and so what to wait for. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_BUFFER_FULL,	/* POLLOUT will end it */
	OBSTACLE_UNSIGNALLED,	/* nothing will say when it has ended */
};

struct task {
	unsigned int number;
	pid_t pid;
	int fd;
	union rds_address address;
	struct task_record *record;
	struct pair *pairs;
	unsigned int first_pair;	/* rotates, so that none starves */
	uint64_t statuses_due;		/* of --async sends */
	enum phase phase;
	enum obstacle obstacle;
	uint64_t now;			/* read sparingly: it costs */
	struct header *outgoing;	/* the payload pattern follows it */
	struct rds_inbox *inbox;
	struct rds_iovec *segments;
	uint8_t *offered;		/* the buffers of all requests */
	uint64_t region;		/* over those, or 0 */
};

/* The memory for one task's requests. Its responses take as much again. */
static inline size_t buffers_size(void)
{
	return buffer_stride() * options.tasks * options.depth;
}

/* With one writer there is no need for a locked addition. */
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

void task_main(unsigned int number, int gate);

void send_init(struct task *task);
bool send_all_due(struct task *task);

void receive_init(struct task *task);
void receive_batch(struct task *task, bool may_sleep);

void rdma_require(void);
void rdma_init(struct task *task);
bool rdma_is_one_use(const struct request *request);
void rdma_offer(struct task *task, struct pair *pair, struct request *request,
		struct parcel *parcel);
void rdma_offer_sent(struct request *request, const struct parcel *parcel);
void rdma_offer_answered(struct task *task, struct request *request,
			 const struct rdma_offer *echo);
void rdma_accept(struct task *task, struct response *response,
		 const struct rdma_offer *offer, rds_rdma_cookie_t cookie);
void rdma_transfer(struct task *task, struct pair *pair, unsigned int slot,
		   struct parcel *parcel);
void rdma_transfer_ended(struct task *task,
			 const struct rds_completion_event *status);
void rdma_explain_limit(int error, bool for_region);
void rdma_explain(int error);
const char *status_meaning(int status);

void window_require(int fd);
void window_attach(struct task *task, struct request *request, struct parcel *parcel);
void window_bind(struct task *task, struct request *request);
void window_unbind(struct task *task, const struct request *request);

#endif
