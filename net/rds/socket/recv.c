// SPDX-License-Identifier: GPL-2.0
/* recvmsg(). Each call returns one kind of thing, the first of these that is waiting:
 *
 * 1. statuses of operations, messages and revoked keys;
 * 2. the mask of congested ports that have cleared;
 * 3. an event about a peer;
 * 4. an event about a watched port;
 * 5. a datagram, or with RDS_GRO several from one sender.
 *
 * The first four are notifications. They come as control messages with no sender's name, and with
 * no payload unless the call has RDS_MSG_KINDS. Zero-copy completions are added to a datagram's
 * control messages. They come by themselves only to a non-blocking call.
 *
 * A call that fails consumes nothing, and leaves its msghdr fit to be used again. Each helper that
 * looks for one kind of thing returns -EAGAIN if there is none.
 */
#include <linux/compat.h>
#include <net/busy_poll.h>
#include <net/compat.h>

#include "counters.h"
#include "socket/sock.h"
#include "trace.h"

/* Some 32-bit ABIs align a u64 to 4 bytes, which changes the layout of these two structs. */
struct rds_compat_notify {
	compat_u64 user_token;
	s32 status;
};

struct rds_compat_rx_trace {
	struct rds_rx_trace_so request;
	compat_u64 rx_trace[RDS_MSG_RX_DGRAM_TRACE_MAX];
};

static bool rds_recv_is_compat(const struct msghdr *mh)
{
	return mh->msg_flags & MSG_CMSG_COMPAT;
}

/* How many control messages of @size bytes there is still room for. */
static size_t rds_recv_room_for(const struct msghdr *mh, size_t size)
{
	if (rds_recv_is_compat(mh))
		return mh->msg_controllen / (sizeof(struct compat_cmsghdr) + size);
	return mh->msg_controllen / CMSG_SPACE(size);
}

/* With RDS_MSG_KINDS, writes a payload of one byte for each notification. Returns the payload's
 * length, or -EFAULT. A multishot receive of io_uring needs the flag, because it takes a length of
 * 0 for the end of the stream.
 */
static int rds_recv_kinds(struct msghdr *mh, const u8 *kinds, size_t count, int flags)
{
	size_t len = min(count, iov_iter_count(&mh->msg_iter));

	static_assert(RDS_MSG_KINDS == MSG_EOR);
	if (!(flags & RDS_MSG_KINDS))
		return 0;
	if (len < count)
		mh->msg_flags |= MSG_TRUNC;
	if (copy_to_iter(kinds, len, &mh->msg_iter) != len)
		return -EFAULT;
	return len;
}

/* Writes one control message that is not a status. Returns like rds_recv_kinds(). */
static int rds_recv_notification(struct msghdr *mh, int type, void *data, size_t size, int flags)
{
	u8 kind = RDS_KIND_OTHER;
	int err;

	err = put_cmsg(mh, SOL_RDS, type, size, data);
	if (err)
		return err;
	return rds_recv_kinds(mh, &kind, 1, flags);
}

/* A call with no room for control messages still consumes one status. Otherwise its caller could
 * never reach the datagrams behind the statuses.
 *
 * This function and the next are noinline because a hardened kernel zeroes their arrays on entry.
 * Inlined, they would cost that for every datagram.
 */
static noinline int rds_recv_statuses(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_rdma_notify reports[RDS_MAX_KINDS];
	size_t room, size = sizeof(*reports);
	u8 kinds[RDS_MAX_KINDS];
	unsigned int i, count;
	int ret = 0;

	if (rds_recv_is_compat(mh))
		size = sizeof(struct rds_compat_notify);
	room = clamp_t(size_t, rds_recv_room_for(mh, size), 1, ARRAY_SIZE(reports));

	mutex_lock(&rs->report_lock);
	count = rds_outbox_peek_reports(rs, &rs->outbox.statuses, reports, kinds, room);
	for (i = 0; i < count && !ret; i++)
		ret = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_STATUS, size, &reports[i]);
	if (!ret)
		ret = rds_recv_kinds(mh, kinds, count, flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_outbox_consume_reports(rs, &rs->outbox.statuses, count);
	mutex_unlock(&rs->report_lock);
	return count ? ret : -EAGAIN;
}

static noinline int rds_recv_zerocopy_cookies(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_rdma_notify reports[RDS_MAX_ZCOOKIES];
	struct rds_zcopy_cookies done = {};
	int ret = -EAGAIN;
	unsigned int i;

	mutex_lock(&rs->report_lock);
	done.num = rds_outbox_peek_reports(rs, &rs->outbox.zerocopy_reports, reports, NULL,
					   ARRAY_SIZE(reports));
	for (i = 0; i < done.num; i++)
		done.cookies[i] = reports[i].user_token;
	if (done.num)
		ret = rds_recv_notification(mh, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done),
					    flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_outbox_consume_reports(rs, &rs->outbox.zerocopy_reports, done.num);
	mutex_unlock(&rs->report_lock);
	return ret;
}

/* Unlike statuses, zero-copy completions stay queued until a call has room for them. */
static int rds_recv_zerocopy(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	if (!READ_ONCE(rs->outbox.zerocopy_reports.count) || !sock_flag(&rs->sk, SOCK_ZEROCOPY))
		return -EAGAIN;
	if (!mh->msg_control_user || !rds_recv_room_for(mh, sizeof(struct rds_zcopy_cookies)))
		return -EAGAIN;
	return rds_recv_zerocopy_cookies(rs, mh, flags);
}

static int rds_recv_cleared(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	u64 cleared = rds_congestion_take_cleared(rs, flags & MSG_PEEK);
	int ret;

	if (!cleared)
		return -EAGAIN;
	ret = rds_recv_notification(mh, RDS_CMSG_CONG_UPDATE, &cleared, sizeof(cleared), flags);
	if (ret < 0)
		rds_congestion_put_back(rs, cleared);
	return ret;
}

static int rds_recv_peer_event(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_cmsg_peer_event event;
	int ret = -EAGAIN;

	mutex_lock(&rs->report_lock);
	if (rds_monitor_peek(rs, &event))
		ret = rds_recv_notification(mh, RDS_CMSG_PEER_EVENT, &event, sizeof(event), flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_monitor_consume(rs, &event);
	mutex_unlock(&rs->report_lock);
	return ret;
}

static int rds_recv_port_event(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_cmsg_port_event event;
	int ret = -EAGAIN;

	mutex_lock(&rs->report_lock);
	if (rds_port_monitor_peek(rs, &event))
		ret = rds_recv_notification(mh, RDS_CMSG_PORT_EVENT, &event, sizeof(event), flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_port_monitor_consume(rs, &event);
	mutex_unlock(&rs->report_lock);
	return ret;
}

/* Returns the nanoseconds that @msg spent in one stage of its reception. That is 0 if the stage was
 * not timed, because it began before tracing was turned on or because it took no time.
 */
static u64 rds_recv_interval(const struct rds_message *msg, u64 now, unsigned int position)
{
	u64 times[] = { msg->first_byte_at, msg->begun, msg->queued, now };
	u64 start = times[position], end = times[position + 1];

	return start && end ? end - start : 0;
}

/* Adds RDS_CMSG_RXPATH_LATENCY, with the intervals that the socket's @setting asks for. */
static int rds_recv_trace(struct msghdr *mh, const struct rds_message *msg, u32 setting)
{
	struct rds_compat_rx_trace compat;
	struct rds_cmsg_rx_trace trace;
	u64 now = ktime_get_ns();
	unsigned int i;

	memset(&trace, 0, sizeof(trace));
	memset(&compat, 0, sizeof(compat));
	memcpy(&compat.request, &setting, sizeof(setting));
	trace.rx_traces = compat.request.rx_traces;
	for (i = 0; i < trace.rx_traces; i++) {
		trace.rx_trace_pos[i] = compat.request.rx_trace_pos[i];
		trace.rx_trace[i] = rds_recv_interval(msg, now, trace.rx_trace_pos[i]);
		compat.rx_trace[i] = trace.rx_trace[i];
	}
	if (rds_recv_is_compat(mh))
		return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(compat), &compat);
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(trace), &trace);
}

/* Gives the application the sender's name, and the control messages that belong to @msg. */
static int rds_recv_describe(struct rds_sock *rs, struct msghdr *mh,
			     struct rds_message *msg)
{
	u32 trace = READ_ONCE(rs->trace);
	int err;

	if (mh->msg_name)
		mh->msg_namelen = rds_addr_to_sockaddr(&msg->source, msg->header.sport,
						       mh->msg_name);
	if (msg->header.cookie) {
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST,
			       sizeof(msg->header.cookie), &msg->header.cookie);
		if (err)
			return err;
	}
	if (msg->stamp) {
		err = rds_stamp_put(rs, mh, msg->stamp);
		if (err)
			return err;
	}
	if (trace)
		return rds_recv_trace(mh, msg, trace);
	return 0;
}

/* Copies up to @room bytes of @msg to the application, with its name and control messages. */
static int rds_recv_copy(struct rds_sock *rs, struct msghdr *mh, struct rds_message *msg,
			 size_t room)
{
	int err;

	/* The message released a single-use key, and the application will take it to mean that the
	 * memory may be reused. So the key is revoked first, unless it has a grace time.
	 */
	if (msg->released_key)
		rds_windows_reap(&rs->windows);
	err = rds_message_to_iter(msg, &mh->msg_iter, min_t(size_t, msg->header.len, room));
	if (err)
		return err;
	return rds_recv_describe(rs, mh, msg);
}

/* Returns the result of a call that found @len bytes and had @room, and flags any truncation. */
static int rds_recv_length(struct rds_sock *rs, struct msghdr *mh, size_t len, size_t room,
			   int flags)
{
	rds_count_add(rs->rn, copy_to_user, min(len, room));
	if (len <= room)
		return len;
	mh->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? len : room;
}

static int rds_recv_peek(struct rds_sock *rs, struct msghdr *mh, size_t room, int flags)
{
	struct rds_message *msg = rds_inbox_peek(rs);
	u32 len;
	int err;

	if (!msg)
		return -EAGAIN;
	len = msg->header.len;
	err = rds_recv_copy(rs, mh, msg, room);
	rds_message_put(msg);
	if (err)
		return err;
	if (rds_recv_zerocopy(rs, mh, MSG_PEEK) == -EFAULT)
		return -EFAULT;
	rds_count(rs->rn, recv_delivered);
	return rds_recv_length(rs, mh, len, room, flags);
}

/* Copies the messages in @run to the application, as one datagram. */
static int rds_recv_copy_run(struct rds_sock *rs, struct msghdr *mh, struct list_head *run,
			     size_t room)
{
	struct rds_message *msg = list_first_entry(run, struct rds_message, node);
	int err;

	/* The segment size is the first control message, since there may be room for no other. */
	if (!list_is_singular(run)) {
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_GRO, sizeof(msg->header.len),
			       &msg->header.len);
		if (err)
			return err;
	}
	err = rds_recv_copy(rs, mh, msg, room);
	if (err)
		return err;
	list_for_each_entry_continue(msg, run, node) {
		err = rds_message_to_iter(msg, &mh->msg_iter, msg->header.len);
		if (err)
			return err;
	}

	/* This consumes the completions, so nothing that can fail may follow it. */
	if (rds_recv_zerocopy(rs, mh, 0) == -EFAULT)
		return -EFAULT;
	return 0;
}

/* RDS_GRO does not apply with time stamps or tracing, because each message has times of its own.
 * Nor does it apply to a call that has no room for the control message with the segment size.
 */
static bool rds_recv_may_coalesce(struct rds_sock *rs, const struct msghdr *mh)
{
	if (!READ_ONCE(rs->gro) || READ_ONCE(rs->trace) || rds_sock_stamps_arrivals(rs))
		return false;
	return mh->msg_control_user && rds_recv_room_for(mh, sizeof(u32));
}

static int rds_recv_datagrams(struct rds_sock *rs, struct msghdr *mh, size_t room, int flags)
{
	struct rds_message *msg, *next;
	LIST_HEAD(run);
	size_t len;
	int err;

	len = rds_inbox_take(rs, rds_recv_may_coalesce(rs, mh) ? room : 0, &run);
	if (list_empty(&run))
		return -EAGAIN;
	err = rds_recv_copy_run(rs, mh, &run, room);
	if (err) {
		rds_inbox_put_back(rs, &run);
		return err;
	}

	list_for_each_entry_safe(msg, next, &run, node) {
		trace_rds_message_read(&msg->source, &rs->name.addr, &msg->header);
		rds_count(rs->rn, recv_delivered);
		rds_inbox_recycle(rs, msg);
	}
	return rds_recv_length(rs, mh, len, room, flags);
}

static int rds_recv_next(struct rds_sock *rs, struct msghdr *mh, size_t room,
			 int flags)
{
	struct msghdr before = *mh;
	int ret;

	if (READ_ONCE(rs->outbox.statuses.count))
		ret = rds_recv_statuses(rs, mh, flags);
	else if (READ_ONCE(rs->refusals.cleared))
		ret = rds_recv_cleared(rs, mh, flags);
	else if (READ_ONCE(rs->monitor.count))
		ret = rds_recv_peer_event(rs, mh, flags);
	else if (!list_empty(&rs->port_monitor.unread))
		ret = rds_recv_port_event(rs, mh, flags);
	else if (flags & MSG_PEEK)
		ret = rds_recv_peek(rs, mh, room, flags);
	else
		ret = rds_recv_datagrams(rs, mh, room, flags);
	if (ret < 0)
		*mh = before;
	return ret;
}

int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t len, int flags)
{
	long timeout = sock_rcvtimeo(sock->sk, flags & MSG_DONTWAIT);
	struct rds_sock *rs = rds_sk(sock->sk);

	mh->msg_namelen = 0;
	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return sock_recv_errqueue(&rs->sk, mh, len, SOL_RDS, RDS_CMSG_TX_TIMESTAMP);

	rds_congestion_clear_hint(rs);
	if (sk_can_busy_loop(&rs->sk) && !rds_sock_is_readable(rs))
		rds_busy_poll(rs, timeout);
	/* Another reader may take what made the socket readable, so -EAGAIN means to look again. */
	for (;;) {
		int ret;

		if (rds_sock_is_readable(rs)) {
			ret = rds_recv_next(rs, mh, len, flags);
			if (ret != -EAGAIN)
				return ret;
			continue;
		}
		if (!timeout)
			return rds_recv_zerocopy(rs, mh, flags);
		if (rds_sock_is_shut(rs, RCV_SHUTDOWN))
			return 0;
		ret = rds_wait_event(*sk_sleep(&rs->sk),
				     rds_sock_is_readable(rs) || rds_sock_is_shut(rs, RCV_SHUTDOWN),
				     &timeout);
		if (ret)
			return ret;
	}
}
