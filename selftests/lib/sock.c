// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kselftest.h"
#include "memory.h"
#include "sock.h"

#define STATUS_PADDING (sizeof(struct rds_rdma_notify) - 12)

int sock_unbound(void)
{
	int fd = must(socket(PF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));

	set_timeout(fd, SO_RCVTIMEO, timeout_ms());
	set_timeout(fd, SO_SNDTIMEO, timeout_ms());
	return fd;
}

int bind_to(int fd, union addr addr)
{
	return bind(fd, &addr.any, addr_len(addr));
}

int connect_to(int fd, union addr addr)
{
	return connect(fd, &addr.any, addr_len(addr));
}

union addr name_of(int fd)
{
	union addr name = { .v6 = {} };
	socklen_t len = sizeof(name);

	must(getsockname(fd, &name.any, &len));
	if (len != addr_len(name))
		fail("a name of family %d has %u bytes", name.any.sa_family,
		     len);
	return name;
}

struct sock sock_open_on(int transport, union addr addr)
{
	struct sock sock = { .fd = sock_unbound() };

	if (transport == RDS_TRANS_IB || transport == RDS_TRANS_TCP)
		must(set_option(sock.fd, SOL_RDS, SO_RDS_TRANSPORT, transport));
	must(bind_to(sock.fd, addr));
	sock.name = name_of(sock.fd);
	sock.transport = get_option(sock.fd, SOL_RDS, SO_RDS_TRANSPORT);
	return sock;
}

struct sock sock_open(union addr addr)
{
	return sock_open_on(RDS_TRANS_NONE, addr);
}

struct sock sock_like(const struct sock *sock)
{
	struct sock like = sock_open_on(sock->transport, sock->name);

	like.to = sock->to;
	return like;
}

void sock_set_tos(struct sock *sock, int tos)
{
	rds_tos_t value = tos;

	must(ioctl(sock->fd, SIOCRDSSETTOS, &value));
	sock->tos = tos;
}

void sock_close(struct sock *sock)
{
	must(close(sock->fd));
	sock->fd = -1;
}

struct sock sock_toward(const struct sock *sock, int port)
{
	struct sock same = *sock;

	same.to = addr_at(sock->to, port);
	return same;
}

int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

int get_option(int fd, int level, int option)
{
	int value;
	socklen_t len = sizeof(value);

	must(getsockopt(fd, level, option, &value, &len));
	if (len != sizeof(value))
		fail("option %d has %u bytes", option, len);
	return value;
}

int set_raw(int fd, int option, const void *value, socklen_t len)
{
	return setsockopt(fd, SOL_RDS, option, value, len);
}

int get_raw(int fd, int option, void *value, socklen_t len)
{
	return getsockopt(fd, SOL_RDS, option, value, &len);
}

void set_timeout(int fd, int option, unsigned int ms)
{
	struct timeval timeout = { ms / 1000, ms % 1000 * 1000 };

	must(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof(timeout)));
}

void set_blocking(const struct sock *sock, bool blocking)
{
	must(fcntl(sock->fd, F_SETFL, blocking ? 0 : O_NONBLOCK));
}

/* The FORCE options let root exceed wmem_max and rmem_max. */
void set_send_limit(const struct sock *sock, int bytes)
{
	must(set_option(sock->fd, SOL_SOCKET, SO_SNDBUFFORCE, bytes));
}

void set_receive_limit(const struct sock *sock, int bytes)
{
	must(set_option(sock->fd, SOL_SOCKET, SO_RCVBUFFORCE, bytes));
}

void bind_to_device(const struct sock *sock, const char *name)
{
	must(setsockopt(sock->fd, SOL_SOCKET, SO_BINDTODEVICE, name, strlen(name)));
}

int cancel_sent(const struct sock *sock)
{
	return setsockopt(sock->fd, SOL_RDS, RDS_CANCEL_SENT_TO, &sock->to,
			  addr_len(sock->to));
}

int reset_link(const struct sock *sock)
{
	bool ipv4 = sock->name.any.sa_family == AF_INET;
	uint8_t request[36] = { sock->tos };
	size_t len = 4;

	len += addr_put(sock->name, request + len);
	len += addr_put(sock->to, request + len);
	return setsockopt(sock->fd, SOL_RDS,
			  ipv4 ? RDS_CONN_RESET : RDS6_CONN_RESET, request,
			  len);
}

static bool poll_for(const struct sock *sock, short event, int ms)
{
	struct pollfd watch = { .fd = sock->fd, .events = event };

	must(poll(&watch, 1, ms));
	if (watch.revents & ~event)
		fail("poll gave the events %#x", watch.revents);
	return watch.revents;
}

bool is_ready(const struct sock *sock, short event)
{
	return poll_for(sock, event, 0);
}

/*
 * This also checks the time, because poll() looks once more when it times out, which would hide a
 * lost wake-up.
 */
void wait_ready(const struct sock *sock, short event)
{
	uint64_t since = now_ms();

	if (!poll_for(sock, event, timeout_ms()) ||
	    now_ms() - since >= timeout_ms())
		fail("poll was not woken for event %#x", event);
}

void control_add(struct control *control, int type, const void *data,
		 size_t len)
{
	struct cmsghdr header = {
		.cmsg_len = CMSG_LEN(len),
		.cmsg_level = SOL_RDS,
		.cmsg_type = type,
	};
	char *end = control->bytes + control->len;

	if (control->len + CMSG_SPACE(len) > sizeof(control->bytes))
		fail("too much control data");
	memcpy(end, &header, sizeof(header));
	memcpy(end + CMSG_LEN(0), data, len);
	control->len += CMSG_SPACE(len);
}

ssize_t send_with(const struct sock *sock, const void *data, size_t len,
		  const struct control *control, int flags)
{
	struct iovec payload = { (void *)data, len };
	struct msghdr msg = {
		.msg_name = (void *)&sock->to,
		.msg_namelen = addr_len(sock->to),
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = (void *)control->bytes,
		.msg_controllen = control->len,
	};

	return sendmsg(sock->fd, &msg, flags);
}

ssize_t send_control(const struct sock *sock, const char *text, int type,
		     const void *data, size_t len)
{
	struct control control = {};

	control_add(&control, type, data, len);
	return send_with(sock, text, strlen(text), &control, 0);
}

ssize_t send_bytes(const struct sock *sock, const void *data, size_t len,
		   int flags)
{
	return sendto(sock->fd, data, len, flags, &sock->to.any,
		      addr_len(sock->to));
}

void control_add_report(struct control *control, uint64_t token)
{
	struct rds_asend_args args = { token, RDS_SEND_NOTIFY_ME };

	control_add(control, RDS_CMSG_ASYNC_SEND, &args, sizeof(args));
}

ssize_t send_reported(const struct sock *sock, const char *text, uint64_t token)
{
	struct control control = {};

	control_add_report(&control, token);
	return send_with(sock, text, strlen(text), &control, 0);
}

unsigned int send_until_refused(const struct sock *sock, size_t len)
{
	const void *data = pages(len + 1);
	unsigned int sent = 0;

	while (send_bytes(sock, data, len, MSG_DONTWAIT) >= 0)
		if (++sent == 100000)
			fail("%u messages of %zu bytes met no limit", sent,
			     len);
	return sent;
}

static void take(const struct cmsghdr *cmsg, void *value, size_t size)
{
	if (cmsg->cmsg_len != CMSG_LEN(size))
		fail("control message %d has length %zu", cmsg->cmsg_type,
		     cmsg->cmsg_len);
	memcpy(value, CMSG_DATA(cmsg), size);
}

static void take_control(struct received *got, const struct cmsghdr *cmsg)
{
	int type = cmsg->cmsg_type;
	bool rds = cmsg->cmsg_level == SOL_RDS;

	if (cmsg->cmsg_level == SOL_SOCKET && type == SO_TIMESTAMP_OLD) {
		take(cmsg, &got->stamp, sizeof(got->stamp));
	} else if (cmsg->cmsg_level == SOL_SOCKET && type == SO_TIMESTAMP_NEW) {
		take(cmsg, &got->new_stamp, sizeof(got->new_stamp));
	} else if (rds && type == RDS_CMSG_RXPATH_LATENCY) {
		take(cmsg, &got->trace, sizeof(got->trace));
	} else if (rds && type == RDS_CMSG_ZCOPY_COMPLETION) {
		take(cmsg, &got->completed, sizeof(got->completed));
	} else if (rds && type == RDS_CMSG_RDMA_DEST) {
		take(cmsg, &got->cookie, sizeof(got->cookie));
	} else if (rds && type == RDS_CMSG_GRO) {
		take(cmsg, &got->segment_size, sizeof(got->segment_size));
	} else if (rds && type == RDS_CMSG_CONG_UPDATE) {
		take(cmsg, &got->released_ports, sizeof(got->released_ports));
	} else if (rds && type == RDS_CMSG_PEER_EVENT) {
		take(cmsg, &got->peer, sizeof(got->peer));
		got->has_peer = true;
	} else if (rds && type == RDS_CMSG_PORT_EVENT) {
		take(cmsg, &got->port, sizeof(got->port));
		got->has_port = true;
	} else if (rds && type == RDS_CMSG_RDMA_STATUS) {
		take(cmsg, &got->status, sizeof(got->status));
		got->has_status = true;
		if (!is_zero(&got->status.status + 1, STATUS_PADDING))
			fail("the padding of a status is not zero");
	} else {
		fail("unexpected control message %d of level %d", type,
		     cmsg->cmsg_level);
	}
}

struct received receive_with_room(const struct sock *sock, void *data,
				  size_t len, int flags, size_t control_len)
{
	uint64_t control[control_len / sizeof(uint64_t) + 1];
	struct received got = { .from.v6 = {} };
	struct iovec payload = { data, len };
	struct msghdr msg = {
		.msg_name = &got.from,
		.msg_namelen = sizeof(got.from),
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = control_len,
	};
	struct cmsghdr *cmsg;
	size_t count = 0;

	got.len = recvmsg(sock->fd, &msg, flags);
	if (got.len < 0)
		return got;
	got.flags = msg.msg_flags;
	got.from_len = msg.msg_namelen;
	for (cmsg = CMSG_FIRSTHDR(&msg); cmsg; cmsg = CMSG_NXTHDR(&msg, cmsg)) {
		take_control(&got, cmsg);
		if (count < ARRAY_SIZE(got.controls))
			got.controls[count++] = cmsg->cmsg_type;
	}
	return got;
}

struct received receive(const struct sock *sock, void *data, size_t len,
			int flags)
{
	size_t status = CMSG_SPACE(sizeof(struct rds_rdma_notify));

	return receive_with_room(sock, data, len, flags,
				 2 * status - sizeof(long));
}

void discard(const struct sock *sock, unsigned int messages)
{
	while (messages--)
		must(recv(sock->fd, NULL, 0, 0));
}

bool has_nothing(const struct sock *sock)
{
	return error_of(recv(sock->fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK)) ==
	       EAGAIN;
}

void say(const struct sock *sock, const char *text)
{
	if (send_bytes(sock, text, strlen(text), 0) != (ssize_t)strlen(text))
		fail("sending '%s': %m", text);
}

struct received hear(const struct sock *sock, const char *text)
{
	char heard[64] = "";
	struct received got = receive(sock, heard, sizeof(heard) - 1, 0);

	if (got.len < 0)
		fail("waiting for '%s': %m", text);
	if (!got.from_len)
		fail("expected '%s', got a notification (token %llu, status %d)",
		     text, got.status.user_token, got.status.status);
	if (got.len != (ssize_t)strlen(text) || strcmp(heard, text))
		fail("expected '%s', got %zd bytes: '%s'", text, got.len,
		     heard);
	return got;
}

void ping(const struct sock *sock)
{
	struct sock pinger = sock_toward(sock, 0);

	say(&pinger, "");
	if (!addr_equal(hear(sock, "").from, pinger.to))
		fail("the answer did not come from port 0 of that host");
}
