// SPDX-License-Identifier: GPL-2.0
#include <rdma/rdma_verbs.h>
#include <string.h>

#include "memory.h"
#include "mock.h"

#define PORT_IPV4 18634
#define PORT_IPV6 16385
#define TOS_OFFSET_IPV4 12
#define REJECTED_BY_CONSUMER 28
#define UNLIMITED 7

static void wait_readable(int fd, const char *what)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	if (!must(poll(&watch, 1, timeout_ms())))
		fail("the mock waited in vain for %s", what);
}

static struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (!channel)
		fail("rdma_create_event_channel: %m");
	return channel;
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(new_channel(), &id, NULL, RDMA_PS_TCP));
	return id;
}

/* Acknowledging an event frees its private data, so that is copied to @mock->theirs. */
static struct rdma_cm_event next_event(struct mock *mock, struct rdma_cm_id *id,
				       enum rdma_cm_event_type hoped_for)
{
	struct rdma_cm_event *event, copy;

	wait_readable(id->channel->fd, rdma_event_str(hoped_for));
	must(rdma_get_cm_event(id->channel, &event));
	copy = *event;
	if (copy.param.conn.private_data_len) {
		mock->theirs = frame_new();
		frame_add(mock->theirs, copy.param.conn.private_data,
			  copy.param.conn.private_data_len);
	}
	must(rdma_ack_cm_event(event));
	return copy;
}

static void expect_event(struct mock *mock, enum rdma_cm_event_type type)
{
	struct rdma_cm_event event = next_event(mock, mock->id, type);

	if (event.event != type)
		fail("the mock got %s instead of %s",
		     rdma_event_str(event.event), rdma_event_str(type));
}

static void post_receive(struct mock *mock, void *buffer)
{
	must(rdma_post_recv(mock->id, buffer, buffer, FRAME_MAX, mock->memory));
}

/* The memory holds the receive buffers and then the one for sending. */
static void create_queues(struct mock *mock)
{
	size_t size = (MOCK_RECEIVES + 1) * FRAME_MAX;
	struct ibv_qp_init_attr queues = {
		.cap = {
			.max_send_wr = 2,
			.max_recv_wr = MOCK_RECEIVES,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	must(rdma_create_qp(mock->id, NULL, &queues));
	mock->memory = rdma_reg_msgs(mock->id, pages(size), size);
	if (!mock->memory)
		fail("rdma_reg_msgs: %m");
	for (int i = 0; i < MOCK_RECEIVES; i++)
		post_receive(mock, mock->memory->addr + i * FRAME_MAX);
}

static struct rdma_conn_param parameters(struct handshake handshake)
{
	const struct frame *private_data = handshake_encode(handshake);

	return (struct rdma_conn_param){
		.private_data = private_data->bytes,
		.private_data_len = private_data->len,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 3,
		.rnr_retry_count = UNLIMITED,
	};
}

static union addr rds_service(union addr host)
{
	return addr_at(host,
		       host.any.sa_family == AF_INET ? PORT_IPV4 : PORT_IPV6);
}

bool mock_dial(struct mock *mock, const struct sock *sock,
	       struct handshake request)
{
	union addr from = addr_at(sock->name, 0), to = rds_service(sock->to);
	struct rdma_conn_param offer = parameters(request);
	struct rdma_cm_event answer;

	mock->id = new_id();
	must(rdma_resolve_addr(mock->id, &from.any, &to.any, timeout_ms()));
	expect_event(mock, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(rdma_resolve_route(mock->id, timeout_ms()));
	expect_event(mock, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_queues(mock);
	must(rdma_connect(mock->id, &offer));

	answer = next_event(mock, mock->id, RDMA_CM_EVENT_ESTABLISHED);
	if (answer.event == RDMA_CM_EVENT_ESTABLISHED)
		return true;
	if (answer.event != RDMA_CM_EVENT_REJECTED ||
	    answer.status != REJECTED_BY_CONSUMER)
		fail("the mock's request got %s, status %d",
		     rdma_event_str(answer.event), answer.status);
	return false;
}

struct rdma_cm_id *mock_listen(const struct sock *sock)
{
	union addr service = rds_service(sock->name);
	struct rdma_cm_id *listener = new_id();

	must(rdma_bind_addr(listener, &service.any));
	must(rdma_listen(listener, 256));
	return listener;
}

void mock_answer(struct mock *mock, struct rdma_cm_id *listener,
		 const struct sock *sock)
{
	struct rdma_conn_param answer = parameters(handshake_of(sock));
	struct frame *request;

	for (;;) {
		mock->id = next_event(mock, listener,
				      RDMA_CM_EVENT_CONNECT_REQUEST).id;
		request = mock->theirs;
		if (request->bytes[TOS_OFFSET_IPV4] == sock->tos)
			break;
		rdma_reject(mock->id, NULL, 0);
		rdma_destroy_id(mock->id);
	}
	must(rdma_migrate_id(mock->id, new_channel()));
	create_queues(mock);
	must(rdma_accept(mock->id, &answer));
	expect_event(mock, RDMA_CM_EVENT_ESTABLISHED);
	mock->theirs = request;
}

/* The completion's status is ignored, because the case may expect the link to be dropped. */
void mock_send(struct mock *mock, const struct frame *frame)
{
	void *buffer = mock->memory->addr + MOCK_RECEIVES * FRAME_MAX;
	struct ibv_wc done;

	memcpy(buffer, frame->bytes, frame->len);
	must(rdma_post_send(mock->id, NULL, buffer, frame->len, mock->memory,
			    IBV_SEND_SOLICITED));
	wait_until(must(ibv_poll_cq(mock->id->send_cq, 1, &done)));
}

/* Like stock, the mock is woken only by a frame that is marked as solicited. */
static struct ibv_wc next_arrival(struct rdma_cm_id *id)
{
	struct ibv_cq *queue = id->recv_cq;
	struct ibv_wc arrival;
	void *context;

	for (;;) {
		if (ibv_req_notify_cq(queue, 1))
			fail("cannot arm the mock's completion queue");
		if (must(ibv_poll_cq(queue, 1, &arrival)))
			return arrival;
		wait_readable(id->recv_cq_channel->fd, "a solicited frame");
		must(ibv_get_cq_event(id->recv_cq_channel, &queue, &context));
		ibv_ack_cq_events(queue, 1);
	}
}

struct frame *mock_receive(struct mock *mock)
{
	struct ibv_wc arrival = next_arrival(mock->id);
	void *buffer = (void *)(uintptr_t)arrival.wr_id;
	struct frame *frame = frame_new();

	if (arrival.status)
		fail("the mock's receive ended with: %s",
		     ibv_wc_status_str(arrival.status));
	frame_add(frame, buffer, arrival.byte_len);
	post_receive(mock, buffer);
	return frame;
}

uint64_t mock_export(struct mock *mock, void *page)
{
	struct ibv_mr *region = ibv_reg_mr_iova(mock->id->pd, page, PAGE, PAGE,
						IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	if (!region)
		fail("ibv_reg_mr_iova: %m");
	return (uint64_t)PAGE << 32 | region->rkey;
}

void mock_hang_up(struct mock *mock)
{
	must(rdma_disconnect(mock->id));
}

/*
 * A frame can overtake the end of the handshake. If the other end drops the link at that point, the
 * event is a reject instead of a disconnect.
 */
void mock_wait_dropped(struct mock *mock)
{
	struct rdma_cm_event event = next_event(mock, mock->id, RDMA_CM_EVENT_DISCONNECTED);

	if (event.event != RDMA_CM_EVENT_DISCONNECTED && event.event != RDMA_CM_EVENT_REJECTED)
		fail("the mock got %s, and was not dropped", rdma_event_str(event.event));
	/* Answers the other end's request to disconnect. */
	rdma_disconnect(mock->id);
}
