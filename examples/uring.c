// SPDX-License-Identifier: MIT
/*
 * uring ADDRESS PEER    greet `hello PEER` each time that it starts, from an io_uring event loop
 *
 * One multishot request takes all that the socket yields: messages, statuses and events. The last
 * two have no payload of their own, and io_uring ends such a request at a length of 0. With
 * RDS_MSG_KINDS they have one: a byte for each control message.
 */
#include <err.h>
#include <liburing.h>
#include <rds.h>
#include <stdio.h>
#include <string.h>

#define PORT		4000
#define DEADLINE_MS	5000
#define BUFFERS		8
#define BUFFER_SIZE	2048
#define GROUP		0

enum request { RECEIVE, PROVIDE };

static _Alignas(8) char buffers[BUFFERS][BUFFER_SIZE];
static union rds_address peer;
static struct io_uring ring;
static int fd;

/*
 * This only tells io_uring how to divide each buffer. With 32 bytes for the sender's address, the
 * control messages after it are aligned.
 */
static struct msghdr layout = { .msg_namelen = 32, .msg_controllen = 1024 };

static void provide(int first, int count)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	io_uring_prep_provide_buffers(sqe, buffers[first], BUFFER_SIZE, count, GROUP, first);
	io_uring_sqe_set_data64(sqe, PROVIDE);
}

static void start_receiving(void)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	io_uring_prep_recvmsg_multishot(sqe, fd, &layout, RDS_MSG_KINDS);
	sqe->flags |= IOSQE_BUFFER_SELECT;
	sqe->buf_group = GROUP;
	io_uring_sqe_set_data64(sqe, RECEIVE);
}

static void take_port_event(const struct rds_cmsg_port_event *event)
{
	static struct rds_extras extras = { .deadline_ms = DEADLINE_MS };

	if (event->flags & RDS_PORT_SOCKET_GONE)
		puts("the server has gone");
	if (event->state != RDS_PORT_STATE_OPEN) {
		puts("waiting for a server");
		return;
	}
	extras.report++;
	if (rds_send(fd, &peer, "hello from io_uring", 19, &extras, MSG_DONTWAIT))
		err(1, "send");
}

static void take(struct io_uring_recvmsg_out *out, int size)
{
	struct cmsghdr *cmsg = io_uring_recvmsg_cmsg_firsthdr(out, &layout);

	/* Only a message has a sender. Statuses and events have none. */
	if (out->namelen)
		printf("an answer of %u bytes\n",
		       io_uring_recvmsg_payload_length(out, size, &layout));

	for (; cmsg; cmsg = io_uring_recvmsg_cmsg_nexthdr(out, &layout, cmsg)) {
		const struct rds_rdma_notify *status = (void *)CMSG_DATA(cmsg);

		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS)
			printf("greeting %llu: %s\n", status->user_token,
			       rds_strstatus(status->status));
		if (cmsg->cmsg_type == RDS_CMSG_PORT_EVENT)
			take_port_event((void *)CMSG_DATA(cmsg));
	}
}

static void complete(const struct io_uring_cqe *cqe)
{
	int index = cqe->flags >> IORING_CQE_BUFFER_SHIFT;

	if (cqe->res < 0 && cqe->res != -ENOBUFS)
		errx(1, "io_uring: %s", strerror(-cqe->res));
	if (cqe->user_data != RECEIVE)
		return;
	if (cqe->res > 0) {
		take(io_uring_recvmsg_validate(buffers[index], cqe->res, &layout), cqe->res);
		provide(index, 1);
	}
	/* As on UDP, the request ends when the buffers run out, and at an empty message. */
	if (!(cqe->flags & IORING_CQE_F_MORE)) {
		puts("receiving again");
		start_receiving();
	}
}

int main(int argc, char **argv)
{
	struct io_uring_cqe *cqe;
	int error;

	if (argc != 3)
		errx(2, "usage: uring ADDRESS PEER");
	setlinebuf(stdout);
	fd = rds_open(argv[1], 0, NULL);
	if (fd < 0)
		err(1, "%s", argv[1]);
	if (rds_resolve(argv[2], PORT, AF_UNSPEC, &peer) || rds_subscribe(fd, &peer))
		err(1, "%s", argv[2]);
	error = io_uring_queue_init(2 * BUFFERS, &ring, 0);
	if (error)
		errx(1, "io_uring: %s", strerror(-error));

	provide(0, BUFFERS);
	start_receiving();
	for (;;) {
		io_uring_submit(&ring);
		if (io_uring_wait_cqe(&ring, &cqe))
			continue;
		complete(cqe);
		io_uring_cqe_seen(&ring, cqe);
	}
}
