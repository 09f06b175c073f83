// SPDX-License-Identifier: MIT
/* Receiving: one recvmmsg() fills the inbox, and all that it gave becomes events at once. */
#include <linux/time_types.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <time.h>

#include "internal.h"

/*
 * This is the room for one receive's control messages. The kernel returns only as many statuses as
 * fit. The control messages that come with a message are lost if they do not fit, but together they
 * take under 300 bytes.
 */
#define CONTROL_ROOM	512
/* One slot can give a message, and an event for each control message of the shortest kind. */
#define EVENTS_PER_SLOT	(1 + CONTROL_ROOM / CMSG_LEN(sizeof(uint64_t)))
#define CACHE_LINE	64

#define NSEC_PER_USEC	UINT64_C(1000)
#define NSEC_PER_MSEC	UINT64_C(1000000)
#define USEC_PER_SEC	UINT64_C(1000000)
#define NSEC_PER_SEC	UINT64_C(1000000000)

/* A slot has the memory that one header of recvmmsg() points to. */
struct slot {
	union rds_address from;
	struct iovec iov;
	char control[CONTROL_ROOM];	/* aligned by the iovec before it */
};

struct rds_inbox {
	int fd;
	unsigned int batch;
	unsigned int count;	/* of @events */
	unsigned int taken;
	struct rds_event *events;
	struct mmsghdr *headers;
	struct slot *slots;
	char *buffers;
	size_t message_size;

	/*
	 * After rds_inbox_coalesce(), @buffers is a single buffer, and one receive can fill it with
	 * a run of several messages.
	 */
	char *aligned;		/* holds a copy of a run's message that is not aligned */
	size_t run_left;	/* bytes of the run that follow the latest event */
	size_t run_step;
	char *run_next;
};

/* Prepares a header for the next receive, since the kernel overwrites its two lengths. */
static void reset_header(struct rds_inbox *inbox, unsigned int i)
{
	struct slot *slot = &inbox->slots[i];

	inbox->headers[i].msg_hdr = (struct msghdr){
		.msg_name = &slot->from,
		.msg_namelen = sizeof(slot->from),
		.msg_iov = &slot->iov,
		.msg_iovlen = 1,
		.msg_control = slot->control,
		.msg_controllen = sizeof(slot->control),
	};
}

static bool allocate_slots(struct rds_inbox *inbox, size_t message_size)
{
	size_t stride = roundup(message_size ?: 1, CACHE_LINE);

	inbox->events = calloc(inbox->batch * EVENTS_PER_SLOT, sizeof(*inbox->events));
	inbox->headers = calloc(inbox->batch, sizeof(*inbox->headers));
	inbox->slots = calloc(inbox->batch, sizeof(*inbox->slots));
	inbox->buffers = stride < message_size ? NULL : calloc(inbox->batch, stride);
	if (!inbox->events || !inbox->headers || !inbox->slots || !inbox->buffers)
		return false;
	for (unsigned int i = 0; i < inbox->batch; i++) {
		inbox->slots[i].iov.iov_base = inbox->buffers + i * stride;
		inbox->slots[i].iov.iov_len = MAX(message_size, RDS_MAX_KINDS);
		reset_header(inbox, i);
	}
	return true;
}

/* Refuses other kinds of socket. At its end of file, one would make the inbox spin for ever. */
static int require_rds(int fd)
{
	socklen_t size = sizeof(int);
	int family;

	if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size))
		return -1;
	return family == AF_RDS ? 0 : fail_with(ENOTSOCK);
}

struct rds_inbox *rds_inbox_new(int fd, size_t message_size, unsigned int batch)
{
	struct rds_inbox *inbox;

	if (require_rds(fd))
		return NULL;
	inbox = calloc(1, sizeof(*inbox));
	if (!inbox)
		return NULL;
	inbox->fd = fd;
	inbox->message_size = message_size;
	/* recvmmsg() takes at most UIO_MAXIOV messages. */
	inbox->batch = MIN(batch ?: 1, UIO_MAXIOV);
	if (allocate_slots(inbox, message_size))
		return inbox;
	rds_inbox_free(inbox);
	errno = ENOMEM;
	return NULL;
}

void rds_inbox_free(struct rds_inbox *inbox)
{
	if (!inbox)
		return;
	free(inbox->events);
	free(inbox->headers);
	free(inbox->slots);
	free(inbox->buffers);
	free(inbox->aligned);
	free(inbox);
}

int rds_inbox_coalesce(struct rds_inbox *inbox)
{
	int on = 1;

	if (inbox->aligned)
		return 0;
	inbox->aligned = malloc(inbox->message_size ?: 1);
	if (!inbox->aligned)
		return -1;
	if (set_option(inbox->fd, RDS_GRO, &on)) {
		free(inbox->aligned);
		inbox->aligned = NULL;
		return -1;
	}
	inbox->slots->iov.iov_len = MAX(inbox->batch * inbox->message_size, RDS_MAX_KINDS);
	inbox->batch = 1;
	return 0;
}

static struct rds_event *append(struct rds_inbox *inbox, enum rds_event_type type)
{
	struct rds_event *event = &inbox->events[inbox->count++];

	event->type = type;
	return event;
}

/*
 * Copies the data of a control message, unless that is too short. Longer data is accepted, since a
 * 64-bit kernel may have padded the struct, or a newer kernel may have added to it.
 */
static bool read_data(const struct cmsghdr *cmsg, void *data, size_t size)
{
	if (cmsg->cmsg_len < CMSG_LEN(size))
		return false;
	memcpy(data, CMSG_DATA(cmsg), size);
	return true;
}

/*
 * Statuses come with a payload, @kinds, that has one byte for each. This consumes the next byte, if
 * there is one.
 */
static void take_status(struct rds_inbox *inbox, const struct cmsghdr *cmsg,
			struct rds_message_event *kinds)
{
	struct rds_rdma_notify notify;
	const uint8_t *kind = kinds->data;

	if (read_data(cmsg, &notify, sizeof(notify)))
		append(inbox, RDS_EVENT_COMPLETION)->completion = (struct rds_completion_event){
			.token = notify.user_token,
			.status = notify.status,
			.kind = kinds->full_length ? *kind : RDS_KIND_OTHER,
		};
	if (kinds->full_length) {
		kinds->data = (void *)(kind + 1);
		kinds->full_length--;
	}
}

static void take_cleared(struct rds_inbox *inbox, const struct cmsghdr *cmsg)
{
	uint64_t ports;

	if (read_data(cmsg, &ports, sizeof(ports)))
		append(inbox, RDS_EVENT_PORTS_CLEAR)->clear.ports = ports;
}

static void take_peer(struct rds_inbox *inbox, const struct cmsghdr *cmsg)
{
	struct rds_cmsg_peer_event data;
	struct rds_peer_event *peer;

	if (!read_data(cmsg, &data, sizeof(data)))
		return;
	peer = &append(inbox, RDS_EVENT_PEER)->peer;
	*peer = (struct rds_peer_event){
		.host.v6.sin6_family = AF_INET6,
		.host.v6.sin6_addr = data.addr,
		.host.v6.sin6_scope_id = data.scope_id,
		.tos = data.tos,
		.up = data.state == RDS_PEER_STATE_UP,
		.restarted = data.flags & RDS_PEER_RESTARTED,
		.extended = data.flags & RDS_PEER_EXTENDED,
	};
	unmap_ipv4(&peer->host);
}

static void take_port(struct rds_inbox *inbox, const struct cmsghdr *cmsg)
{
	struct rds_cmsg_port_event data;
	struct rds_port_event *port;

	if (!read_data(cmsg, &data, sizeof(data)))
		return;
	port = &append(inbox, RDS_EVENT_PORT)->port;
	*port = (struct rds_port_event){
		.port.v6.sin6_family = AF_INET6,
		.port.v6.sin6_addr = data.addr,
		.port.v6.sin6_scope_id = data.scope_id,
		.port.v6.sin6_port = data.port,
		.state = data.state,
		.socket_gone = data.flags & RDS_PORT_SOCKET_GONE,
		.unread_ms = data.unread_ms,
	};
	unmap_ipv4(&port->port);
}

/* Shortens @message to the first message of its run, and notes where the others are. */
static void take_run(struct rds_inbox *inbox, const struct cmsghdr *cmsg,
		     struct rds_message_event *message)
{
	uint32_t size;

	if (!read_data(cmsg, &size, sizeof(size)))
		return;
	inbox->run_step = size;
	inbox->run_left = message->full_length - size;
	inbox->run_next = (char *)message->data + size;
	message->full_length = size;
}

static void take_rds(struct rds_inbox *inbox, const struct cmsghdr *cmsg,
		     struct rds_message_event *message)
{
	if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST)
		read_data(cmsg, &message->cookie, sizeof(message->cookie));
	else if (cmsg->cmsg_type == RDS_CMSG_GRO)
		take_run(inbox, cmsg, message);
	else if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS)
		take_status(inbox, cmsg, message);
	else if (cmsg->cmsg_type == RDS_CMSG_CONG_UPDATE)
		take_cleared(inbox, cmsg);
	else if (cmsg->cmsg_type == RDS_CMSG_PEER_EVENT)
		take_peer(inbox, cmsg);
	else if (cmsg->cmsg_type == RDS_CMSG_PORT_EVENT)
		take_port(inbox, cmsg);
}

/*
 * The program's time_t, and not the library's, decides whether a time stamp has the old or the new
 * form, so both are read. SO_TIMESTAMPING's data begins like that of SO_TIMESTAMPNS.
 */
static void take_timestamp(const struct cmsghdr *cmsg, struct rds_message_event *message)
{
	struct __kernel_old_timespec old_ns;
	struct __kernel_sock_timeval new;
	struct __kernel_timespec new_ns;
	struct __kernel_old_timeval old;
	int type = cmsg->cmsg_type;

	if (type == SO_TIMESTAMP_NEW && read_data(cmsg, &new, sizeof(new)))
		message->time_ns = (new.tv_sec * USEC_PER_SEC + new.tv_usec) * NSEC_PER_USEC;
	else if (type == SO_TIMESTAMP_OLD && read_data(cmsg, &old, sizeof(old)))
		message->time_ns = (old.tv_sec * USEC_PER_SEC + old.tv_usec) * NSEC_PER_USEC;
	else if ((type == SO_TIMESTAMPNS_NEW || type == SO_TIMESTAMPING_NEW) &&
		 read_data(cmsg, &new_ns, sizeof(new_ns)))
		message->time_ns = new_ns.tv_sec * NSEC_PER_SEC + new_ns.tv_nsec;
	else if ((type == SO_TIMESTAMPNS_OLD || type == SO_TIMESTAMPING_OLD) &&
		 read_data(cmsg, &old_ns, sizeof(old_ns)))
		message->time_ns = old_ns.tv_sec * NSEC_PER_SEC + old_ns.tv_nsec;
}

static void decode(struct rds_inbox *inbox, struct mmsghdr *header)
{
	struct msghdr *msg = &header->msg_hdr;
	struct rds_message_event message = {
		.data = msg->msg_iov->iov_base,
		.full_length = header->msg_len,
	};

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg)) {
		if (cmsg->cmsg_level == SOL_RDS)
			take_rds(inbox, cmsg, &message);
		else if (cmsg->cmsg_level == SOL_SOCKET)
			take_timestamp(cmsg, &message);
	}
	/* Only a message has a sender. The length does not tell, since a message may be empty. */
	if (!msg->msg_namelen)
		return;
	memcpy(&message.from, msg->msg_name, MIN(msg->msg_namelen, sizeof(message.from)));
	unmap_ipv4(&message.from);
	message.length = MIN(message.full_length, inbox->message_size);
	append(inbox, RDS_EVENT_MESSAGE)->message = message;
}

/* MSG_TRUNC gives the true length of a message that is too long. Stock ignores RDS_MSG_KINDS. */
static int refill(struct rds_inbox *inbox, int flags)
{
	int got = recvmmsg(inbox->fd, inbox->headers, inbox->batch,
			   flags | MSG_TRUNC | MSG_WAITFORONE | RDS_MSG_KINDS, NULL);
	const struct msghdr *first = &inbox->headers->msg_hdr;
	bool is_shut = got == 1 && !first->msg_namelen && !first->msg_controllen;

	inbox->count = 0;
	inbox->taken = 0;
	for (int i = 0; i < got; i++) {
		decode(inbox, &inbox->headers[i]);
		reset_header(inbox, i);
	}
	if (is_shut)
		return fail_with(ESHUTDOWN);
	return got < 0 ? -1 : 0;
}

bool rds_inbox_pending(const struct rds_inbox *inbox)
{
	return inbox->taken < inbox->count || inbox->run_left;
}

/* Returns the next message of a run, in the event that held the previous one. */
static const struct rds_event *next_of_run(struct rds_inbox *inbox)
{
	struct rds_event *event = &inbox->events[inbox->count - 1];
	struct rds_message_event *message = &event->message;

	message->full_length = MIN(inbox->run_step, inbox->run_left);
	message->length = MIN(message->full_length, inbox->message_size);
	message->data = inbox->run_next;
	if ((uintptr_t)message->data % _Alignof(max_align_t))
		message->data = memcpy(inbox->aligned, message->data, message->length);
	inbox->run_next += message->full_length;
	inbox->run_left -= message->full_length;
	return event;
}

const struct rds_event *rds_next_event(struct rds_inbox *inbox, int flags)
{
	if (flags & ~MSG_DONTWAIT) {
		errno = EINVAL;
		return NULL;
	}
	if (inbox->taken == inbox->count && inbox->run_left)
		return next_of_run(inbox);
	/* A receive may return only control messages that make no event. */
	while (inbox->taken == inbox->count) {
		if (refill(inbox, flags))
			return NULL;
	}
	return &inbox->events[inbox->taken++];
}

static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* Sleeps until the socket may have an event. @deadline counts only if @is_timed. */
static int await_input(int fd, bool is_timed, uint64_t deadline)
{
	struct pollfd input = { .fd = fd, .events = POLLIN | POLLRDHUP };
	uint64_t now = monotonic_ns(), left = deadline - now;
	struct timespec timeout = { left / NSEC_PER_SEC, left % NSEC_PER_SEC };

	if (is_timed && now >= deadline)
		return fail_with(ETIMEDOUT);
	if (ppoll(&input, 1, is_timed ? &timeout : NULL, NULL) < 0)
		return -1;
	if (input.revents & POLLRDHUP)
		return fail_with(ESHUTDOWN);
	/* Nothing here clears POLLERR, so waiting again would spin. */
	return input.revents == POLLERR ? fail_with(EIO) : 0;
}

const struct rds_event *rds_wait_event(struct rds_inbox *inbox, int timeout_ms)
{
	const struct rds_event *event = rds_next_event(inbox, MSG_DONTWAIT);
	uint64_t deadline;

	if (event)
		return event;
	deadline = monotonic_ns() + timeout_ms * NSEC_PER_MSEC;
	while (!event && errno == EAGAIN && !await_input(inbox->fd, timeout_ms >= 0, deadline))
		event = rds_next_event(inbox, MSG_DONTWAIT);
	return event;
}

/* The messages of a run share one event, and so come one at a time. */
int rds_wait_events(struct rds_inbox *inbox, const struct rds_event **events, int room,
		    int timeout_ms)
{
	int count = 1;

	if (room < 1)
		return fail_with(EINVAL);
	events[0] = rds_wait_event(inbox, timeout_ms);
	if (!events[0])
		return -1;
	while (count < room && inbox->taken < inbox->count)
		events[count++] = &inbox->events[inbox->taken++];
	return count;
}
