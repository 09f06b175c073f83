// SPDX-License-Identifier: GPL-2.0
/* SO_TIMESTAMP, SO_TIMESTAMPNS and SO_TIMESTAMPING. All time stamps are taken by software.
 *
 * A receive time stamp is stored in its message, and recvmsg() returns it as a control message.
 * A transmit time stamp goes on the socket's error queue, as for any protocol. The kernel's helpers
 * for that work on packets, so an empty skb, the "request", stands in for the message.
 */
#include <linux/errqueue.h>

#include "peer/upcall.h"
#include "socket/send.h"

static int rds_stamp_put_timeval(struct msghdr *mh, ktime_t stamp, bool is_new)
{
	struct __kernel_old_timeval old = ns_to_kernel_old_timeval(stamp);
	struct __kernel_sock_timeval new = { old.tv_sec, old.tv_usec };

	if (is_new)
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_NEW, sizeof(new), &new);
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old), &old);
}

/* SO_TIMESTAMPNS has one timespec. SO_TIMESTAMPING has three, of which the last two stay 0. */
static int rds_stamp_put_timespecs(struct msghdr *mh, ktime_t stamp, bool is_new, int type,
				   unsigned int count)
{
	struct timespec64 time = ktime_to_timespec64(stamp);
	struct __kernel_old_timespec old[3] = { { time.tv_sec, time.tv_nsec } };
	struct __kernel_timespec new[3] = { { time.tv_sec, time.tv_nsec } };

	if (is_new)
		return put_cmsg(mh, SOL_SOCKET, type, count * sizeof(*new), new);
	return put_cmsg(mh, SOL_SOCKET, type, count * sizeof(*old), old);
}

/* Adds the time stamp control messages that the socket asks for, for an arrival at @stamp. */
int rds_stamp_put(struct rds_sock *rs, struct msghdr *mh, ktime_t stamp)
{
	bool is_new = sock_flag(&rs->sk, SOCK_TSTAMP_NEW);
	int type, err = 0;

	if (sock_flag(&rs->sk, SOCK_RCVTSTAMP) && sock_flag(&rs->sk, SOCK_RCVTSTAMPNS)) {
		type = is_new ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMPNS_OLD;
		err = rds_stamp_put_timespecs(mh, stamp, is_new, type, 1);
	} else if (sock_flag(&rs->sk, SOCK_RCVTSTAMP)) {
		err = rds_stamp_put_timeval(mh, stamp, is_new);
	}
	if (err)
		return err;

	if (!(READ_ONCE(rs->sk.sk_tsflags) & SOF_TIMESTAMPING_SOFTWARE))
		return 0;
	type = is_new ? SO_TIMESTAMPING_NEW : SO_TIMESTAMPING_OLD;
	return rds_stamp_put_timespecs(mh, stamp, is_new, type, 3);
}

/* Allocates the request, if the send or its socket asks for a transmit time stamp. */
int rds_send_ask_stamps(struct rds_send *send, const struct rds_control *control)
{
	struct sock *sk = &send->rs->sk;
	u32 flags = control->has_tsflags ? control->tsflags : READ_ONCE(sk->sk_tsflags);
	struct sk_buff *request;

	if (!(flags & (SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_TX_SOFTWARE)))
		return 0;
	request = alloc_skb(0, GFP_KERNEL_ACCOUNT);
	if (!request)
		return -ENOMEM;
	/* The request needs no reference of its own, because its message holds the socket. */
	request->sk = sk;
	__sock_tx_timestamp(flags, &skb_shinfo(request)->tx_flags);
	send->stamp_request = request;
	return 0;
}

/* The send is being committed. Its id is assigned here, so that a failed send uses none up. */
void rds_stamp_queued(struct sk_buff *request)
{
	struct sock *sk = request->sk;

	if (READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_OPT_ID)
		skb_shinfo(request)->tskey = atomic_inc_return(&sk->sk_tskey) - 1;
	if (skb_shinfo(request)->tx_flags & SKBTX_SCHED_TSTAMP)
		__skb_tstamp_tx(request, NULL, NULL, sk, SCM_TSTAMP_SCHED);
}

/**
 * rds_sock_stamp_sent() - take the transmit time stamp of a message
 * @request: the request of a message that is being transmitted for the first time; consumed
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rds_sock_stamp_sent(struct sk_buff *request)
{
	if (skb_shinfo(request)->tx_flags & SKBTX_SW_TSTAMP)
		skb_tstamp_tx(request, NULL);
	consume_skb(request);
}
