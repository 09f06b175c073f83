// SPDX-License-Identifier: GPL-2.0
/* recvmsg(). Each call yields one kind of thing, the first there is of: statuses, cleared ports,
 * news of a peer, news of a port, a datagram. All but the last come as control messages with no
 * name, and with no payload unless the call asks for their kinds. Zero-copy completions ride along
 * with a datagram; they come by themselves only to a call that does not wait.
 *
 * A call that fails consumes nothing, and leaves its msghdr fit to be used again.
 */
#include <linux/compat.h>
#include <net/busy_poll.h>
#include <net/compat.h>

#include "counters.h"
#include "socket/sock.h"
#include "trace.h"

/* Two structs of the interface are laid out differently for some 32-bit programs. */
struct rds_compat_notify {
	compat_u64 user_token;
	s32 status;
};

struct rds_compat_rx_trace {
	struct rds_rx_trace_so asked;
	compat_u64 rx_trace[RDS_MSG_RX_DGRAM_TRACE_MAX];
};

static bool rds_recv_is_compat(const struct msghdr *mh)
{
	return mh->msg_flags & MSG_CMSG_COMPAT;
}

/* How many control messages of @size bytes there is still room for. */
static size_t rds_recv_room_for(const struct msghdr *mh, size_t size)
{
	return mh->msg_controllen / (rds_recv_is_compat(mh) ?
				     sizeof(struct compat_cmsghdr) + size : CMSG_SPACE(size));
}

/* Returns the length of what it has given, or an errno. io_uring takes a length of 0 for the end
 * of a stream, which is one reason to ask.
 */
static int rds_recv_kinds(struct msghdr *mh, const u8 *kinds, size_t count, int flags)
{
	size_t len = min(count, iov_iter_count(&mh->msg_iter));

	static_assert(RDS_MSG_KINDS == MSG_EOR);
	if (!(flags & RDS_MSG_KINDS))
		return 0;
	if (len < count)
		mh->msg_flags |= MSG_TRUNC;
	return copy_to_iter(kinds, len, &mh->msg_iter) == len ? len : -EFAULT;
}

/* Gives a control message that comes by itself. Returns like rds_recv_kinds(). */
static int rds_recv_alone(struct msghdr *mh, int type, void *data, size_t size, int flags)
{
	int err = put_cmsg(mh, SOL_RDS, type, size, data);

	return err ? err : rds_recv_kinds(mh, &(u8) { RDS_KIND_OTHER }, 1, flags);
}

/* A caller with no room still uses one up, or it would never get past it.
 *
 * Here and below, inlining would have a hardened kernel zero the array for every datagram.
 */
static noinline int rds_recv_statuses(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_rdma_notify reports[RDS_MAX_KINDS];
	size_t size = rds_recv_is_compat(mh) ? sizeof(struct rds_compat_notify) :
					       sizeof(*reports);
	size_t room = clamp_t(size_t, rds_recv_room_for(mh, size), 1, ARRAY_SIZE(reports));
	u8 kinds[RDS_MAX_KINDS];
	unsigned int i, count;
	int ret = 0;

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

static noinline int rds_recv_some_returns(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_rdma_notify reports[RDS_MAX_ZCOOKIES];
	struct rds_zcopy_cookies done = {};
	int ret = -EAGAIN;
	unsigned int i;

	mutex_lock(&rs->report_lock);
	done.num = rds_outbox_peek_reports(rs, &rs->outbox.returns, reports, NULL,
					   ARRAY_SIZE(reports));
	for (i = 0; i < done.num; i++)
		done.cookies[i] = reports[i].user_token;
	if (done.num)
		ret = rds_recv_alone(mh, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done), flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_outbox_consume_reports(rs, &rs->outbox.returns, done.num);
	mutex_unlock(&rs->report_lock);
	return ret;
}

/* Unlike statuses, these wait for a call that has room. */
static int rds_recv_returns(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	if (!READ_ONCE(rs->outbox.returns.count) || !sock_flag(&rs->sk, SOCK_ZEROCOPY) ||
	    !mh->msg_control_user || !rds_recv_room_for(mh, sizeof(struct rds_zcopy_cookies)))
		return -EAGAIN;
	return rds_recv_some_returns(rs, mh, flags);
}

static int rds_recv_cleared(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	u64 cleared = rds_congestion_take_cleared(rs, flags & MSG_PEEK);
	int ret;

	if (!cleared)
		return -EAGAIN;
	ret = rds_recv_alone(mh, RDS_CMSG_CONG_UPDATE, &cleared, sizeof(cleared), flags);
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
		ret = rds_recv_alone(mh, RDS_CMSG_PEER_EVENT, &event, sizeof(event), flags);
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
		ret = rds_recv_alone(mh, RDS_CMSG_PORT_EVENT, &event, sizeof(event), flags);
	if (ret >= 0 && !(flags & MSG_PEEK))
		rds_port_monitor_consume(rs, &event);
	mutex_unlock(&rs->report_lock);
	return ret;
}

/* An interval is 0 if it was not timed: it began before tracing did, or took no time. */
static u64 rds_recv_interval(const struct rds_message *msg, u64 now, unsigned int position)
{
	u64 moments[] = { msg->sighted, msg->begun, msg->queued, now };
	u64 start = moments[position], end = moments[position + 1];

	return start && end ? end - start : 0;
}

static int rds_recv_trace(struct msghdr *mh, const struct rds_message *msg, u32 setting)
{
	struct rds_compat_rx_trace compat;
	struct rds_cmsg_rx_trace trace;
	u64 now = ktime_get_ns();
	unsigned int i;

	memset(&trace, 0, sizeof(trace));
	memset(&compat, 0, sizeof(compat));
	memcpy(&compat.asked, &setting, sizeof(setting));
	trace.rx_traces = compat.asked.rx_traces;
	for (i = 0; i < trace.rx_traces; i++) {
		trace.rx_trace_pos[i] = compat.asked.rx_trace_pos[i];
		trace.rx_trace[i] = rds_recv_interval(msg, now, trace.rx_trace_pos[i]);
		compat.rx_trace[i] = trace.rx_trace[i];
	}
	if (rds_recv_is_compat(mh))
		return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(compat), &compat);
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(trace), &trace);
}

static int rds_recv_describe(struct rds_sock *rs, struct msghdr *mh,
			     struct rds_message *msg)
{
	u32 trace = READ_ONCE(rs->trace);
	int err = 0;

	if (mh->msg_name)
		mh->msg_namelen = rds_addr_to_sockaddr(&msg->source, msg->header.sport,
						       mh->msg_name);
	if (msg->header.cookie)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST,
			       sizeof(msg->header.cookie), &msg->header.cookie);
	if (!err && msg->stamp)
		err = rds_stamp_put(rs, mh, msg->stamp);
	if (!err && trace)
		err = rds_recv_trace(mh, msg, trace);
	return err;
}

/* Copies what fits in @room of @msg, and its control messages. */
static int rds_recv_copy(struct rds_sock *rs, struct msghdr *mh, struct rds_message *msg,
			 size_t room)
{
	/* Reading this tells the application that the memory is its own again. */
	if (msg->ends_window)
		rds_windows_reap(&rs->windows);
	return rds_message_to_iter(msg, &mh->msg_iter, min_t(size_t, msg->header.len, room)) ?:
	       rds_recv_describe(rs, mh, msg);
}

/* What the call returns for @len bytes. */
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
	if (!err && rds_recv_returns(rs, mh, MSG_PEEK) == -EFAULT)
		err = -EFAULT;
	if (err)
		return err;
	rds_count(rs->rn, recv_delivered);
	return rds_recv_length(rs, mh, len, room, flags);
}

/* The size comes first among the control messages, since there may be room for no other. */
static int rds_recv_copy_run(struct rds_sock *rs, struct msghdr *mh, struct list_head *run,
			     size_t room)
{
	struct rds_message *msg = list_first_entry(run, struct rds_message, node);
	int err = 0;

	if (!list_is_singular(run))
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_GRO, sizeof(msg->header.len),
			       &msg->header.len);
	if (!err)
		err = rds_recv_copy(rs, mh, msg, room);
	list_for_each_entry_continue(msg, run, node)
		if (!err)
			err = rds_message_to_iter(msg, &mh->msg_iter, msg->header.len);
	if (!err && rds_recv_returns(rs, mh, 0) == -EFAULT)
		err = -EFAULT;
	return err;
}

/* Each message has times of its own. And a call must be able to learn their size. */
static bool rds_recv_may_join(struct rds_sock *rs, const struct msghdr *mh)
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

	len = rds_inbox_take(rs, rds_recv_may_join(rs, mh) ? room : 0, &run);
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

	rds_congestion_heeded(rs);
	if (sk_can_busy_loop(&rs->sk) && !rds_sock_is_readable(rs))
		rds_busy_poll(rs, timeout);
	/* Another reader may take what we saw; then look again. */
	for (;;) {
		int ret;

		if (rds_sock_is_readable(rs)) {
			ret = rds_recv_next(rs, mh, len, flags);
			if (ret != -EAGAIN)
				return ret;
			continue;
		}
		if (!timeout)
			return rds_recv_returns(rs, mh, flags);
		if (rds_sock_is_shut(rs, RCV_SHUTDOWN))
			return 0;
		ret = rds_wait_event(*sk_sleep(&rs->sk),
				     rds_sock_is_readable(rs) || rds_sock_is_shut(rs, RCV_SHUTDOWN),
				     &timeout);
		if (ret)
			return ret;
	}
}
