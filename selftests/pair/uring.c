// SPDX-License-Identifier: GPL-2.0
/*
 * Host a sends and receives through io_uring, and b through the usual calls. io_uring tries a
 * request without waiting, and after EAGAIN it tries again with the same struct msghdr. So
 * every request here meets a full send buffer or an empty receive queue first.
 */
#include <liburing.h>

#include "lib/full.h"
#include "lib/pair.h"
#include "lib/window.h"
#include "lib/zerocopy.h"

#define COUNT 16
#define LARGE (64 * KIB)
/* Of each buffer: a multishot RECVMSG puts a header and the sender before the payload. */
#define ROOM (LARGE + PAGE)
#define GROUP 1

enum order { ANY_ORDER, LINKED };

struct request {
	char *data;
	size_t len;
	struct iovec pieces[3];
	union addr name;
	struct control control;
	struct msghdr msg;
};

typedef void prepare_fn(struct io_uring_sqe *sqe, int fd, struct request *request);

static struct io_uring ring;
static struct request requests[COUNT];
static char *buffers;

/* The modules keep a small payload in the message, and a large one in pages. */
static size_t length_of(uint64_t number)
{
	return number % 4 == 1 ? 100 + number : LARGE;
}

static void succeed(int result, const char *what)
{
	if (result < 0)
		fail("%s: %s", what, strerror(-result));
}

static void ring_open(const struct sock *sock)
{
	int result = io_uring_queue_init(2 * COUNT, &ring, 0);

	if (result == -EPERM)
		skip("io_uring is turned off");
	succeed(result, "making a ring");
	buffers = pages(COUNT * ROOM);
	must(connect_to(sock->fd, sock->to));
}

static void register_buffers(void)
{
	struct iovec all = { buffers, COUNT * ROOM };

	succeed(io_uring_register_buffers(&ring, &all, 1), "registering the buffers");
}

static struct request *request_new(const struct sock *sock, unsigned int number, size_t len)
{
	struct request *request = &requests[number];
	char *data = buffers + number * ROOM;

	*request = (struct request){
		.data = data,
		.len = len,
		.pieces = { { data, 3 }, { data + 3, 50 }, { data + 53, len - 53 } },
		.name = sock->to,
		.msg = {
			.msg_name = &request->name,
			.msg_namelen = addr_len(sock->to),
			.msg_iov = request->pieces,
			.msg_iovlen = ARRAY_SIZE(request->pieces),
		},
	};
	return request;
}

static struct request *request_numbered(const struct sock *sock, unsigned int number)
{
	struct request *request = request_new(sock, number, length_of(number));

	pattern_fill(request->data, request->len, number);
	return request;
}

static void queue(const struct sock *sock, prepare_fn *prepare, unsigned int number, bool link)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	prepare(sqe, sock->fd, &requests[number]);
	sqe->user_data = number;
	if (link)
		sqe->flags |= IOSQE_IO_LINK;
}

static void submit(void)
{
	succeed(io_uring_submit(&ring), "submitting");
}

static void submit_to_wait(void)
{
	struct io_uring_cqe *cqe;

	submit();
	if (!io_uring_peek_cqe(&ring, &cqe))
		fail("request %llu did not wait, but gave %d", cqe->user_data, cqe->res);
}

struct completion {
	uint64_t number;
	int result;
	unsigned int flags;
};

static struct completion complete(void)
{
	struct __kernel_timespec timeout = { .tv_sec = timeout_ms() / 1000 };
	struct completion done;
	struct io_uring_cqe *cqe;

	succeed(io_uring_wait_cqe_timeout(&ring, &cqe, &timeout), "waiting for a completion");
	done = (struct completion){ cqe->user_data, cqe->res, cqe->flags };
	io_uring_cqe_seen(&ring, cqe);
	return done;
}

static void complete_sends(unsigned int count)
{
	while (count--) {
		struct completion done = complete();

		if (done.result != (int)length_of(done.number))
			fail("sending %zu bytes gave %d", length_of(done.number), done.result);
	}
}

/* @seen has a bit for each message so far. Returns the number of this one. */
static uint64_t check_message(const char *data, ssize_t len, enum order order, uint32_t *seen)
{
	uint64_t number;

	memcpy(&number, data, sizeof(number));
	if (len < (ssize_t)sizeof(number) || number >= COUNT || len != (ssize_t)length_of(number) ||
	    !has_pattern(data, len, number))
		fail("a message of %zd bytes is none that was sent", len);
	if (*seen & 1U << number || (order == LINKED && *seen != (1U << number) - 1))
		fail("message %d came after the set %#x", (int)number, *seen);
	*seen |= 1U << number;
	return number;
}

static void receive_all(const struct sock *sock, enum order order)
{
	char *data = pages(ROOM);
	uint32_t seen = 0;

	for (int i = 0; i < COUNT; i++)
		check_message(data, must(recv(sock->fd, data, ROOM, 0)), order, &seen);
}

/* The limit is one large message, so the buffer is full again and again. */
static void send_all(const struct sock *sock, prepare_fn *prepare, enum order order)
{
	send_buffer_fill(sock, LARGE);
	for (int i = 0; i < COUNT; i++) {
		request_numbered(sock, i);
		queue(sock, prepare, i, order == LINKED && i < COUNT - 1);
	}
	submit_to_wait();
	send_buffer_free(sock);
	complete_sends(COUNT);
}

/* A greeting at the end shows that nothing went twice. */
static void check_sending(const struct sock *sock, prepare_fn *prepare)
{
	for (enum order order = ANY_ORDER; order <= LINKED; order++) {
		if (on(A))
			send_all(sock, prepare, order);
		else
			receive_all(sock, order);
	}
	greet(sock);
}

static struct sock link_with_ring(int transport, int family)
{
	struct sock sock = pair_link(transport, family);

	if (on(A))
		ring_open(&sock);
	return sock;
}

PAIR_FIXTURE(uring, link_with_ring)
FIXTURE_VARIANT_ADD(uring, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(uring, tcp) { RDS_TRANS_TCP, AF_INET };

static void by_send(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_send(sqe, fd, request->data, request->len, 0);
}

static void by_send_to(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	by_send(sqe, fd, request);
	io_uring_prep_send_set_addr(sqe, &request->name.any, addr_len(request->name));
}

static void by_sendmsg(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	request->msg.msg_control = request->control.bytes;
	request->msg.msg_controllen = request->control.len;
	io_uring_prep_sendmsg(sqe, fd, &request->msg, 0);
}

static void by_worker(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	by_sendmsg(sqe, fd, request);
	sqe->flags |= IOSQE_ASYNC;
}

static void by_write(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_write(sqe, fd, request->data, request->len, 0);
}

static void by_writev(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_writev(sqe, fd, request->pieces, ARRAY_SIZE(request->pieces), 0);
}

static void by_write_fixed(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_write_fixed(sqe, fd, request->data, request->len, 0, 0);
}

TEST_F(uring, send_waits_for_room)
{
	check_sending(&self->sock, by_send);
}

TEST_F(uring, send_with_an_address_waits_for_room)
{
	if (on(A))
		must(connect_to(self->sock.fd, addr_at(self->sock.to, 0)));
	check_sending(&self->sock, by_send_to);
}

TEST_F(uring, sendmsg_waits_for_room)
{
	check_sending(&self->sock, by_sendmsg);
}

TEST_F(uring, sendmsg_in_a_worker_waits_for_room)
{
	check_sending(&self->sock, by_worker);
}

TEST_F(uring, write_waits_for_room)
{
	check_sending(&self->sock, by_write);
}

TEST_F(uring, writev_waits_for_room)
{
	check_sending(&self->sock, by_writev);
}

TEST_F(uring, write_from_a_registered_buffer_waits_for_room)
{
	if (on(A))
		register_buffers();
	check_sending(&self->sock, by_write_fixed);
}

static void by_send_zc(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_send_zc(sqe, fd, request->data, request->len, 0, 0);
}

static void by_sendmsg_zc(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_sendmsg_zc(sqe, fd, &request->msg, 0);
}

TEST_F(uring, the_zero_copy_operations_are_refused_and_send_nothing)
{
	prepare_fn *operations[] = { by_send_zc, by_sendmsg_zc };

	for (size_t i = 0; on(A) && i < ARRAY_SIZE(operations); i++) {
		struct completion done;

		zerocopy_enable(&self->sock);
		request_numbered(&self->sock, 0);
		queue(&self->sock, operations[i], 0, false);
		submit();
		done = complete();
		EXPECT_EQ(-EOPNOTSUPP, done.result);
		if (done.flags & IORING_CQE_F_MORE)
			EXPECT_EQ(IORING_CQE_F_NOTIF, complete().flags);
	}
	greet(&self->sock);
}

static void by_msg_zerocopy(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	uint32_t cookie = request - requests;

	control_add(&request->control, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	by_sendmsg(sqe, fd, request);
	sqe->msg_flags = MSG_ZEROCOPY;
}

TEST_F(on_tcp, sendmsg_with_msg_zerocopy_waits_for_room)
{
	if (on(A)) {
		ring_open(&self->sock);
		zerocopy_enable(&self->sock);
		send_all(&self->sock, by_msg_zerocopy, LINKED);
		zerocopy_wait(&self->sock, 0, COUNT);
	} else {
		receive_all(&self->sock, LINKED);
	}
	greet(&self->sock);
}

/* Request 0 has its control messages. */
static void send_after_waiting(const struct sock *sock)
{
	send_buffer_fill(sock, LARGE);
	queue(sock, by_sendmsg, 0, false);
	submit_to_wait();
	send_buffer_free(sock);
	complete_sends(1);
}

/* Host a reads or writes a region of b's, which holds pattern 7 at the end either way. */
static void check_transfer(const struct sock *sock, uint64_t direction)
{
	char *memory = on(A) == (direction == WRITE) ? pattern_pages(LARGE, 7) : pages(LARGE);

	skip_unless_transfers(sock->transport);
	if (on(A)) {
		struct transfer transfer =
			transfer_of(direction, import_cookie(sock), memory, LARGE);

		transfer.flags |= RDS_RDMA_NOTIFY_ME | RDS_RDMA_FENCE;
		transfer.token = new_token();
		control_add_transfer(&request_numbered(sock, 0)->control, transfer);
		send_after_waiting(sock);
		if (transfer_status(sock, transfer.token) != RDS_RDMA_SUCCESS)
			fail("the transfer failed");
	} else {
		export_memory(sock, memory, LARGE, 0);
		receive_numbered(sock, 0, length_of(0));
	}
	if (!has_pattern(memory, LARGE, 7))
		fail("the transfer moved the wrong bytes");
	greet(sock);
}

TEST_F(uring, a_write_transfer_that_waits_runs_once_and_has_its_message)
{
	check_transfer(&self->sock, WRITE);
}

TEST_F(uring, a_read_transfer_that_waits_runs_once_and_has_its_message)
{
	check_transfer(&self->sock, READ);
}

/* Request 0 offers @memory. Host b writes to it through the cookie that it finds there. */
static void offer_after_waiting(const struct sock *sock, const char *memory, uint64_t *cookie)
{
	send_after_waiting(sock);
	tell(*cookie);
	hear(sock, "done");
	if (!has_pattern(memory, PAGE, 7))
		fail("the cookie does not lead to the memory that was offered");
}

static void take_offer(const struct sock *sock)
{
	char *data = pages(ROOM);
	struct received got = receive(sock, data, ROOM, 0);
	uint32_t seen = 0;

	check_message(data, got.len, LINKED, &seen);
	if (got.cookie != learn())
		fail("the cookie that came is not the one that was stored");
	if (transfer_run(sock, transfer_of(WRITE, got.cookie, pattern_pages(PAGE, 7), PAGE)))
		fail("the cookie does not work");
}

TEST_F(uring, a_registration_that_waits_stores_the_cookie_that_it_sends)
{
	char *memory = pages(PAGE);
	uint64_t cookie = 0;
	struct rds_get_mr_args args = region_args(memory, PAGE, 0, &cookie);

	skip_unless_transfers(variant->transport);
	if (on(B)) {
		take_offer(&self->sock);
		return;
	}
	control_add(&request_numbered(&self->sock, 0)->control, RDS_CMSG_RDMA_MAP, &args,
		    sizeof(args));
	offer_after_waiting(&self->sock, memory, &cookie);
}

TEST_F(uring, a_window_bind_that_waits_stores_the_cookie_that_it_sends)
{
	char *memory = pages(PAGE);
	struct rds_window_args args;
	uint64_t cookie = 0;

	skip_unless_transfers(variant->transport);
	skip_if_stock(A, "has no windows");
	if (on(B)) {
		take_offer(&self->sock);
		return;
	}
	args = window_of(pool_add(&self->sock, memory, PAGE, RDS_ACCESS_WRITE), 0, PAGE,
			 RDS_ACCESS_WRITE);
	args.cookie_addr = (uintptr_t)&cookie;
	control_add(&request_numbered(&self->sock, 0)->control, RDS_CMSG_WINDOW_BIND, &args,
		    sizeof(args));
	offer_after_waiting(&self->sock, memory, &cookie);
}

/* Only EAGAIN makes io_uring wait. The chain ends there, so the receiver sees no gap. */
TEST_F(uring, a_congested_port_fails_a_send_and_cancels_those_linked_to_it)
{
	struct sock near = self->sock, slow;

	if (on(B))
		return;
	slow = sock_open_on(near.transport, addr_at(near.name, 0));
	near.to = slow.name;
	slow.to = near.name;
	skip_if_stock(A, "congests a port of its own host only later");
	set_receive_limit(&slow, LARGE / 2);
	for (int i = 0; i < 3; i++) {
		request_numbered(&near, i);
		queue(&near, by_sendmsg, i, i < 2);
	}
	submit();
	complete_sends(1);
	EXPECT_EQ(-ENOBUFS, complete().result);
	EXPECT_EQ(-ECANCELED, complete().result);
	receive_numbered(&slow, 0, length_of(0));
	EXPECT_TRUE(has_nothing(&slow));
}

/* Host b sends only once a's requests are waiting. */
static void supply_all(const struct sock *sock)
{
	meet();
	for (int i = 0; i < COUNT; i++)
		send_numbered(sock, i, length_of(i));
}

/* A short read would end a chain, so each linked request asks for just its message's length. */
static void take_all(const struct sock *sock, prepare_fn *prepare, enum order order)
{
	uint32_t seen = 0;

	memset(buffers, 0xff, COUNT * ROOM);
	for (int i = 0; i < COUNT; i++) {
		request_new(sock, i, order == LINKED ? length_of(i) : ROOM);
		queue(sock, prepare, i, order == LINKED && i < COUNT - 1);
	}
	submit_to_wait();
	meet();
	for (int i = 0; i < COUNT; i++) {
		struct completion done = complete();
		struct request *request = &requests[done.number];

		check_message(request->data, done.result, order, &seen);
		if (!addr_equal(request->name, sock->to))
			fail("a message has the wrong sender");
	}
}

static void check_receiving(const struct sock *sock, prepare_fn *prepare)
{
	for (enum order order = ANY_ORDER; order <= LINKED; order++) {
		if (on(A))
			take_all(sock, prepare, order);
		else
			supply_all(sock);
	}
	greet(sock);
}

static void by_recv(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_recv(sqe, fd, request->data, request->len, 0);
}

static void by_recvmsg(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	memset(&request->name, 0, sizeof(request->name));
	io_uring_prep_recvmsg(sqe, fd, &request->msg, 0);
}

static void by_read(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_read(sqe, fd, request->data, request->len, 0);
}

static void by_readv(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_readv(sqe, fd, request->pieces, ARRAY_SIZE(request->pieces), 0);
}

static void by_read_fixed(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_read_fixed(sqe, fd, request->data, request->len, 0, 0);
}

TEST_F(uring, recv_waits_for_a_message)
{
	check_receiving(&self->sock, by_recv);
}

TEST_F(uring, recvmsg_waits_for_a_message)
{
	check_receiving(&self->sock, by_recvmsg);
}

TEST_F(uring, read_waits_for_a_message)
{
	check_receiving(&self->sock, by_read);
}

TEST_F(uring, readv_waits_for_a_message)
{
	check_receiving(&self->sock, by_readv);
}

TEST_F(uring, read_into_a_registered_buffer_waits_for_a_message)
{
	if (on(A))
		register_buffers();
	check_receiving(&self->sock, by_read_fixed);
}

static void by_recvmsg_with_control(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	request->msg.msg_control = request->control.bytes;
	request->msg.msg_controllen = sizeof(request->control.bytes);
	by_recvmsg(sqe, fd, request);
}

TEST_F(uring, recvmsg_that_waits_gets_its_control_message)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie;
	struct cmsghdr *cmsg;

	skip_unless_transfers(variant->transport);
	if (on(B)) {
		meet();
		tell(region_map(sock, pages(PAGE), PAGE, 0));
		return;
	}
	request_new(sock, 0, ROOM);
	queue(sock, by_recvmsg_with_control, 0, false);
	submit_to_wait();
	meet();
	cookie = learn();
	ASSERT_LT(0, complete().result);
	ASSERT_EQ(CMSG_SPACE(sizeof(cookie)), requests[0].msg.msg_controllen);
	cmsg = CMSG_FIRSTHDR(&requests[0].msg);
	EXPECT_EQ(RDS_CMSG_RDMA_DEST, cmsg->cmsg_type);
	EXPECT_EQ(0, memcmp(CMSG_DATA(cmsg), &cookie, sizeof(cookie)));
}

static void provide_buffers(void)
{
	struct io_uring_buf_ring *group = (void *)pages(PAGE);
	struct io_uring_buf_reg where = {
		.ring_addr = (uintptr_t)group,
		.ring_entries = COUNT,
		.bgid = GROUP,
	};

	succeed(io_uring_register_buf_ring(&ring, &where, 0), "providing buffers");
	for (int i = 0; i < COUNT; i++)
		io_uring_buf_ring_add(group, buffers + i * ROOM, ROOM, i, COUNT - 1, i);
	io_uring_buf_ring_advance(group, COUNT);
}

static void select_buffer(struct io_uring_sqe *sqe)
{
	sqe->flags |= IOSQE_BUFFER_SELECT;
	sqe->buf_group = GROUP;
}

static char *buffer_of(struct completion done)
{
	if (!(done.flags & IORING_CQE_F_BUFFER))
		fail("a receive gave %d and no buffer", done.result);
	return buffers + (done.flags >> IORING_CQE_BUFFER_SHIFT) * ROOM;
}

static void by_recv_provided(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_recv(sqe, fd, NULL, ROOM, 0);
	select_buffer(sqe);
}

static void by_recv_multishot(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	io_uring_prep_recv_multishot(sqe, fd, NULL, 0, 0);
	select_buffer(sqe);
}

static void by_recvmsg_multishot(struct io_uring_sqe *sqe, int fd, struct request *request)
{
	request->msg.msg_iovlen = 0;
	io_uring_prep_recvmsg_multishot(sqe, fd, &request->msg, 0);
	select_buffer(sqe);
}

TEST_F(uring, recv_into_provided_buffers_waits_for_a_message)
{
	uint32_t seen = 0;

	if (on(B)) {
		supply_all(&self->sock);
		return;
	}
	provide_buffers();
	for (int i = 0; i < COUNT; i++)
		queue(&self->sock, by_recv_provided, i, i < COUNT - 1);
	submit_to_wait();
	meet();
	for (int i = 0; i < COUNT; i++) {
		struct completion done = complete();

		check_message(buffer_of(done), done.result, LINKED, &seen);
	}
}

static void start_multishot(const struct sock *sock, prepare_fn *prepare)
{
	provide_buffers();
	request_new(sock, 0, ROOM);
	queue(sock, prepare, 0, false);
	submit_to_wait();
	meet();
}

TEST_F(uring, a_multishot_recv_gets_every_message_in_order)
{
	uint32_t seen = 0;

	if (on(B)) {
		supply_all(&self->sock);
		return;
	}
	start_multishot(&self->sock, by_recv_multishot);
	for (int i = 0; i < COUNT; i++) {
		struct completion done = complete();

		check_message(buffer_of(done), done.result, LINKED, &seen);
	}
}

TEST_F(uring, a_multishot_recvmsg_gets_every_message_in_order_with_its_sender)
{
	struct msghdr *msg = &requests[0].msg;
	uint32_t seen = 0;

	if (on(B)) {
		supply_all(&self->sock);
		return;
	}
	start_multishot(&self->sock, by_recvmsg_multishot);
	for (int i = 0; i < COUNT; i++) {
		struct completion done = complete();
		struct io_uring_recvmsg_out *out = (void *)buffer_of(done);
		union addr from = {};

		ASSERT_EQ(sizeof(from.v4), out->namelen);
		memcpy(&from, io_uring_recvmsg_name(out), out->namelen);
		EXPECT_TRUE(addr_equal(from, self->sock.to));
		EXPECT_EQ(0, out->flags);
		check_message(io_uring_recvmsg_payload(out, msg), out->payloadlen, LINKED, &seen);
	}
}

TEST_HARNESS_MAIN
