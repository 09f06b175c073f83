// SPDX-License-Identifier: MIT
/* Sending a message with its control messages, and cancelling it. */
#include <sys/param.h>

#include "internal.h"

/* This has room for every extra at once, though the kernel refuses most combinations. */
#define CONTROL_ROOM	(CMSG_SPACE(sizeof(rds_rdma_cookie_t)) +	\
			 CMSG_SPACE(sizeof(struct rds_get_mr_args)) +	\
			 CMSG_SPACE(sizeof(struct rds_window_args)) +	\
			 CMSG_SPACE(sizeof(struct rds_rdma_args)) +	\
			 CMSG_SPACE(sizeof(struct rds_atomic_args)) +	\
			 CMSG_SPACE(sizeof(struct rds_send_report_args)) +	\
			 CMSG_SPACE(sizeof(uint32_t)))
/* One sendmmsg() takes this many messages. Their control messages use 16 KiB of the stack. */
#define BATCH		32

/* The control messages, and what they point to. */
struct control {
	struct rds_iovec whole;
	uint64_t new_cookie;
	size_t size;
	char data[CONTROL_ROOM];	/* aligned by the size_t before it */
};

static void add(struct control *control, int type, const void *data, size_t size)
{
	struct cmsghdr head = {
		.cmsg_len = CMSG_LEN(size),
		.cmsg_level = SOL_RDS,
		.cmsg_type = type,
	};

	memcpy(control->data + control->size, &head, sizeof(head));
	memcpy(control->data + control->size + CMSG_LEN(0), data, size);
	control->size += CMSG_SPACE(size);
}

static int add_registration(struct control *control, const struct rds_registration *registration)
{
	struct rds_get_mr_args args;

	if (registration_args(registration, &control->new_cookie, &args))
		return -1;
	add(control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	return 0;
}

static int add_window(struct control *control, const struct rds_window *window)
{
	struct rds_window_args args;

	if (window_args(window, &control->new_cookie, &args))
		return -1;
	add(control, RDS_CMSG_WINDOW_BIND, &args, sizeof(args));
	return 0;
}

static bool transfer_is_valid(const struct rds_transfer *transfer)
{
	if (uses_reserved(transfer) || transfer->flags & ~(RDS_RDMA_FENCE | RDS_RDMA_SILENT))
		return false;
	if (transfer->op != RDS_OP_READ && transfer->op != RDS_OP_WRITE)
		return false;
	return transfer->segments ? !transfer->local && !transfer->length : !transfer->nr_segments;
}

static int add_transfer(struct control *control, const struct rds_transfer *transfer)
{
	const struct rds_iovec *segments = transfer->segments ?: &control->whole;
	struct rds_rdma_args args = {
		.cookie = transfer->cookie,
		.remote_vec.addr = transfer->offset,
		.local_vec_addr = (uintptr_t)segments,
		.nr_local = transfer->segments ? transfer->nr_segments : 1,
		.flags = transfer->flags | notify_if(transfer->token) |
			 (transfer->op == RDS_OP_WRITE ? RDS_RDMA_READWRITE : 0),
		.user_token = transfer->token,
	};

	if (!transfer_is_valid(transfer))
		return fail_with(EINVAL);
	control->whole = (struct rds_iovec){ (uintptr_t)transfer->local, transfer->length };
	for (size_t i = 0; i < args.nr_local; i++)
		args.remote_vec.bytes += segments[i].bytes;
	add(control, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	return 0;
}

/*
 * An operand that the kernel would ignore is refused, since it shows that the caller expects
 * another operation.
 */
static bool atomic_is_valid(const struct rds_atomic *atomic)
{
	bool adds = atomic->op == RDS_OP_FETCH_ADD || atomic->op == RDS_OP_MASKED_FETCH_ADD;
	bool plain = atomic->op == RDS_OP_FETCH_ADD || atomic->op == RDS_OP_COMPARE_SWAP;

	if (uses_reserved(atomic) || atomic->flags & ~RDS_RDMA_SILENT || !atomic->old)
		return false;
	if (plain && (atomic->value_mask || atomic->compare_mask))
		return false;
	return !adds || (!atomic->compare && !atomic->compare_mask);
}

/*
 * Returns the type of the control message, or 0 for an unknown operation. The operands of a plain
 * form lie where the first operands of its masked form do.
 */
static int set_operands(struct rds_atomic_args *args, const struct rds_atomic *atomic)
{
	switch (atomic->op) {
	case RDS_OP_FETCH_ADD:
	case RDS_OP_MASKED_FETCH_ADD:
		args->m_fadd.add = atomic->value;
		args->m_fadd.nocarry_mask = atomic->value_mask;
		return atomic->op == RDS_OP_FETCH_ADD ? RDS_CMSG_ATOMIC_FADD :
							RDS_CMSG_MASKED_ATOMIC_FADD;
	case RDS_OP_COMPARE_SWAP:
	case RDS_OP_MASKED_COMPARE_SWAP:
		args->m_cswp.compare = atomic->compare;
		args->m_cswp.swap = atomic->value;
		args->m_cswp.compare_mask = atomic->compare_mask;
		args->m_cswp.swap_mask = atomic->value_mask;
		return atomic->op == RDS_OP_COMPARE_SWAP ? RDS_CMSG_ATOMIC_CSWP :
							   RDS_CMSG_MASKED_ATOMIC_CSWP;
	default:
		return 0;
	}
}

static int add_atomic(struct control *control, const struct rds_atomic *atomic)
{
	struct rds_atomic_args args = {
		.cookie = atomic->cookie,
		.local_addr = (uintptr_t)atomic->old,
		.remote_addr = atomic->offset,
		.m_cswp = {},
		.flags = atomic->flags | notify_if(atomic->token),
		.user_token = atomic->token,
	};
	int type = set_operands(&args, atomic);

	if (!type || !atomic_is_valid(atomic))
		return fail_with(EINVAL);
	add(control, type, &args, sizeof(args));
	return 0;
}

static bool wants_full_report(const struct rds_extras *extras)
{
	return extras->report && !(extras->flags & RDS_REPORT_ACK_ONLY);
}

static void add_report(struct control *control, const struct rds_extras *extras)
{
	struct rds_asend_args ack = { .user_token = extras->report, .flags = RDS_SEND_NOTIFY_ME };
	struct rds_send_report_args full = { .user_token = extras->report, .flags = extras->flags };

	if (wants_full_report(extras))
		add(control, RDS_CMSG_SEND_REPORT, &full, sizeof(full));
	else if (extras->flags & RDS_REPORT_ACK_ONLY)
		add(control, RDS_CMSG_ASYNC_SEND, &ack, sizeof(ack));
}

/* Bad combinations are refused here, so that the error is the same on every module. */
static bool extras_are_valid(const struct rds_extras *extras, size_t length)
{
	int roles = !!extras->cookie + !!extras->registration + !!extras->window +
		    (extras->transfer || extras->atomic);

	if (extras->deadline_ms > UINT32_MAX)
		return false;
	if (extras->flags == RDS_REPORT_PROBE)
		return !roles && !length && extras->report && !uses_reserved(extras);
	return roles <= 1 && !uses_reserved(extras) &&
	       !(extras->flags & ~(uint64_t)RDS_REPORT_ACK_ONLY);
}

static int pack(struct control *control, const struct rds_extras *extras)
{
	control->size = 0;
	control->new_cookie = 0;
	if (extras->cookie)
		add(control, RDS_CMSG_RDMA_DEST, &extras->cookie, sizeof(extras->cookie));
	if ((extras->registration && add_registration(control, extras->registration)) ||
	    (extras->window && add_window(control, extras->window)) ||
	    (extras->transfer && add_transfer(control, extras->transfer)) ||
	    (extras->atomic && add_atomic(control, extras->atomic)))
		return -1;
	add_report(control, extras);
	if (extras->deadline_ms)
		add(control, RDS_CMSG_DEADLINE, &(uint32_t){ extras->deadline_ms },
		    sizeof(uint32_t));
	return 0;
}

/*
 * Returns whether the module lacks a feature that @extras needs. An unknown control message gives
 * EINVAL, as a bad one does, so this tries a socket option that came with the same feature. Freeing
 * region 0 is harmless, since no region has that handle.
 */
static bool module_lacks(int fd, const struct rds_extras *extras)
{
	struct rds_limits limits;

	if (extras->window && rds_region_free(fd, 0) && errno == ENOPROTOOPT)
		return true;
	if (!wants_full_report(extras) && !extras->deadline_ms)
		return false;
	if (rds_get_limits(fd, &limits, sizeof(limits)))
		return errno == ENOPROTOOPT;
	return extras->deadline_ms && !(limits.features & RDS_HAS_DEADLINES);
}

/* Makes @msg, which points to @iov and @control. */
static int prepare(const struct rds_outgoing *message, struct msghdr *msg, struct iovec *iov,
		   struct control *control)
{
	*iov = (struct iovec){ .iov_base = (void *)message->data, .iov_len = message->length };
	*msg = (struct msghdr){
		.msg_name = (void *)message->to,
		.msg_namelen = message->to ? rds_address_size(message->to) : 0,
		.msg_iov = iov,
		.msg_iovlen = 1,
	};
	if (!message->extras)
		return 0;
	if (!extras_are_valid(message->extras, message->length))
		return fail_with(EINVAL);
	if (pack(control, message->extras))
		return -1;
	msg->msg_control = control->data;
	msg->msg_controllen = control->size;
	return 0;
}

static void hand_over_cookie(const struct rds_extras *extras, const struct control *control)
{
	if (extras && extras->registration)
		extras->registration->cookie = control->new_cookie;
	if (extras && extras->window)
		extras->window->cookie = control->new_cookie;
}

/* The kernel has refused a message. This turns EINVAL into ENOPROTOOPT if it lacks a feature. */
static int explain_refusal(int fd, const struct rds_extras *extras)
{
	if (errno != EINVAL || !extras)
		return -1;
	return fail_with(module_lacks(fd, extras) ? ENOPROTOOPT : EINVAL);
}

int rds_send(int fd, const union rds_address *to, const void *data, size_t length,
	     const struct rds_extras *extras, int flags)
{
	struct control control;
	struct msghdr msg;
	struct iovec iov;

	if (flags & ~MSG_DONTWAIT)
		return fail_with(EINVAL);
	if (prepare(&(struct rds_outgoing){ to, data, length, extras }, &msg, &iov, &control))
		return -1;
	if (sendmsg(fd, &msg, flags) < 0)
		return explain_refusal(fd, extras);
	hand_over_cookie(extras, &control);
	return 0;
}

/* @count is from 1 to BATCH. Returns like rds_send_batch(). */
static int send_some(int fd, const struct rds_outgoing *messages, int count, int flags)
{
	struct control controls[BATCH];
	struct mmsghdr headers[BATCH];
	struct iovec iovs[BATCH];
	int valid = 0, sent;

	while (valid < count &&
	       !prepare(&messages[valid], &headers[valid].msg_hdr, &iovs[valid], &controls[valid]))
		valid++;
	if (!valid)
		return -1;
	sent = sendmmsg(fd, headers, valid, flags);
	if (sent < 0)
		return explain_refusal(fd, messages->extras);
	for (int i = 0; i < sent; i++)
		hand_over_cookie(messages[i].extras, &controls[i]);
	return sent;
}

int rds_send_batch(int fd, const struct rds_outgoing *messages, int count, int flags)
{
	int done = 0, sent = BATCH;

	if (flags & ~MSG_DONTWAIT || count < 0)
		return fail_with(EINVAL);
	while (done < count && sent == BATCH) {
		sent = send_some(fd, messages + done, MIN(count - done, BATCH), flags);
		if (sent < 0)
			return done ? done : -1;
		done += sent;
	}
	return done;
}

int rds_send_segments(int fd, const union rds_address *to, const void *data, size_t length,
		      size_t size, int flags)
{
	struct iovec iov = { .iov_base = (void *)data, .iov_len = length };
	uint32_t segment_size = size;
	socklen_t option_size = sizeof(int);
	struct control control;
	struct msghdr msg = {
		.msg_name = (void *)to,
		.msg_namelen = to ? rds_address_size(to) : 0,
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control.data,
		.msg_controllen = CMSG_SPACE(sizeof(segment_size)),
	};
	int option;

	if (flags & ~MSG_DONTWAIT || !size || size != segment_size)
		return fail_with(EINVAL);
	control.size = 0;
	add(&control, RDS_CMSG_SEGMENT, &segment_size, sizeof(segment_size));
	if (sendmsg(fd, &msg, flags) >= 0)
		return 0;
	/* Modules that lack the control message lack the option too, which gives ENOPROTOOPT. */
	if (errno == EINVAL && !getsockopt(fd, SOL_RDS, RDS_SEGMENT, &option, &option_size))
		errno = EINVAL;
	return -1;
}

int rds_cancel(int fd, uint64_t token)
{
	struct rds_cancel_token_args args = { .user_token = token };

	return set_option(fd, RDS_CANCEL_TOKEN, &args);
}

int rds_cancel_to(int fd, const union rds_address *to)
{
	if (!setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, to, to ? rds_address_size(to) : 0))
		return 0;
	/* Stock modules take a missing address for one that is too short, and say EINVAL. */
	return !to && errno == EINVAL ? fail_with(ENOPROTOOPT) : -1;
}

int rds_cancel_host(int fd, const union rds_address *host)
{
	return setsockopt(fd, SOL_RDS, RDS_CANCEL_HOST, host, rds_address_size(host));
}
