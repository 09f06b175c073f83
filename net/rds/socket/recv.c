// SPDX-License-Identifier: GPL-2.0
/* recvmsg(). Each call yields one kind of thing, the first there is of: reports
 * on transfers, cleared ports, a datagram. The first two come as control
 * messages with no name and no payload.
 */
#include "admin/counters.h"
#include "socket/sock.h"

#define RDS_REPORTS_PER_CALL	32

/* A caller with no room still uses one up, or it would never get past it. */
static int rds_recv_reports(struct rds_sock *rs, struct msghdr *mh, bool peek)
{
	struct rds_rdma_notify reports[RDS_REPORTS_PER_CALL];
	size_t room = mh->msg_controllen / CMSG_SPACE(sizeof(*reports));
	unsigned int i, count;
	int err = 0;

	room = clamp_t(size_t, room, 1, ARRAY_SIZE(reports));
	count = rds_outbox_take_reports(rs, reports, room, peek);
	for (i = 0; i < count && !err; i++)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*reports),
			       &reports[i]);
	return count ? err : -EAGAIN;
}

static int rds_recv_cleared(struct rds_sock *rs, struct msghdr *mh, bool peek)
{
	u64 cleared = rds_congestion_take_cleared(rs, peek);

	if (!cleared)
		return -EAGAIN;
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(cleared), &cleared);
}

static int rds_recv_stamp(struct rds_sock *rs, struct msghdr *mh, ktime_t stamp)
{
	struct __kernel_old_timeval old = ns_to_kernel_old_timeval(stamp);
	struct __kernel_sock_timeval new = { old.tv_sec, old.tv_usec };

	if (sock_flag(&rs->sk, SOCK_TSTAMP_NEW))
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_NEW, sizeof(new), &new);
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old), &old);
}

static int rds_recv_describe(struct rds_sock *rs, struct msghdr *mh,
			     struct rds_message *msg)
{
	int err = 0;

	if (mh->msg_name)
		mh->msg_namelen = rds_addr_to_sockaddr(&msg->source, msg->header.sport,
						       mh->msg_name);
	if (msg->header.cookie)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST,
			       sizeof(msg->header.cookie), &msg->header.cookie);
	if (!err && msg->stamp && sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		err = rds_recv_stamp(rs, mh, msg->stamp);
	return err;
}

static int rds_recv_datagram(struct rds_sock *rs, struct msghdr *mh, size_t room,
			     int flags)
{
	struct rds_message *msg = rds_inbox_take(rs, flags & MSG_PEEK);
	u32 len;
	int err;

	if (!msg)
		return -EAGAIN;
	/* Reading this tells the application that the memory is its own again. */
	if (msg->ends_window)
		rds_windows_reap(&rs->windows);

	len = msg->header.len;
	err = rds_message_to_user(msg, &mh->msg_iter, min_t(size_t, len, room));
	if (err && !(flags & MSG_PEEK)) {
		rds_inbox_put_back(rs, msg);
		return err;
	}
	err = err ?: rds_recv_describe(rs, mh, msg);
	rds_message_put(msg);
	if (err)
		return err;

	rds_count(rs->rn, recv_delivered);
	if (len <= room)
		return len;
	mh->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? len : room;
}

static int rds_recv_next(struct rds_sock *rs, struct msghdr *mh, size_t room,
			 int flags)
{
	if (READ_ONCE(rs->outbox.nr_reports))
		return rds_recv_reports(rs, mh, flags & MSG_PEEK);
	if (READ_ONCE(rs->refusals.cleared))
		return rds_recv_cleared(rs, mh, flags & MSG_PEEK);
	return rds_recv_datagram(rs, mh, room, flags);
}

int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t len, int flags)
{
	long timeout = sock_rcvtimeo(sock->sk, flags & MSG_DONTWAIT);
	struct rds_sock *rs = rds_sk(sock->sk);

	mh->msg_namelen = 0;
	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;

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
			return -EAGAIN;
		ret = rds_wait_event(*sk_sleep(&rs->sk), rds_sock_is_readable(rs),
				     &timeout);
		if (ret)
			return ret;
	}
}
