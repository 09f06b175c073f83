// SPDX-License-Identifier: GPL-2.0
/* MSG_MORE, as UDP has it: the sends up to the next one without that flag make one message, for the
 * destination of the first. Only the last may have control messages.
 */
#include "socket/send.h"

/* The beginning of a message. The socket's pointer to it is under its @cork_lock. The last send
 * takes it from there, so that no other send waits for that lock while it waits for room.
 */
struct rds_cork {
	union rds_sockaddr name;
	int name_len;
	size_t len;
	size_t room;
	u8 bytes[];
};

/* Makes room in *@place for @more bytes, and copies them from @mh without counting them yet. */
static int rds_cork_fill(struct rds_sock *rs, struct rds_cork **place, struct msghdr *mh,
			 size_t more)
{
	struct iov_iter from = mh->msg_iter;
	struct rds_cork *cork = *place;
	size_t len = cork->len + more;

	if (len > RDS_MAX_PAYLOAD || len > rds_sock_send_limit(rs))
		return -EMSGSIZE;
	if (len > cork->room) {
		size_t room = min_t(size_t, 2 * len, RDS_MAX_PAYLOAD);

		cork = kvmalloc(struct_size(cork, bytes, room), GFP_KERNEL_ACCOUNT);
		if (!cork)
			return -ENOMEM;
		memcpy(cork, *place, sizeof(*cork));
		memcpy(cork->bytes, (*place)->bytes, cork->len);
		cork->room = room;
		kvfree(*place);
		WRITE_ONCE(*place, cork);
	}
	return copy_from_iter(cork->bytes + cork->len, more, &from) == more ? 0 : -EFAULT;
}

static int rds_cork_begin(struct rds_sock *rs, struct msghdr *mh)
{
	struct rds_endpoint to;
	struct rds_cork *cork;
	int err;

	err = rds_send_address(rs, mh, &to);
	if (err)
		return err;
	cork = kzalloc_obj(*cork, GFP_KERNEL_ACCOUNT);
	if (!cork)
		return -ENOMEM;
	cork->name_len = rds_addr_to_sockaddr(&to.addr, to.port, &cork->name);
	WRITE_ONCE(rs->cork, cork);
	return 0;
}

/* After any other error the rest will not come, and the next message must not be joined to this. */
static bool rds_cork_may_retry(int err)
{
	return err == -EAGAIN || err == -ENOBUFS || err == -ETIMEDOUT || err == -ENOMEM ||
	       err == -ERESTARTSYS || err == -EINTR;
}

static int rds_cork_append(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	bool is_first = !rs->cork;
	int err = 0;

	lockdep_assert_held(&rs->cork_lock);
	if (mh->msg_controllen || (mh->msg_flags & MSG_ZEROCOPY))
		err = -EINVAL;
	if (!err && is_first)
		err = rds_cork_begin(rs, mh);
	if (!err)
		err = rds_cork_fill(rs, &rs->cork, mh, len);
	if (!err) {
		rs->cork->len += len;
	} else if (is_first || !rds_cork_may_retry(err)) {
		kvfree(rs->cork);
		WRITE_ONCE(rs->cork, NULL);
	}
	return err;
}

static int rds_cork_send(struct rds_sock *rs, struct rds_cork **cork, struct msghdr *mh, size_t len)
{
	struct msghdr whole = *mh;
	struct kvec payload;
	int err;

	if (mh->msg_flags & MSG_ZEROCOPY)
		return -EINVAL;
	err = rds_cork_fill(rs, cork, mh, len);
	if (err)
		return err;
	payload = (struct kvec) { (*cork)->bytes, (*cork)->len + len };
	whole.msg_name = &(*cork)->name;
	whole.msg_namelen = (*cork)->name_len;
	iov_iter_kvec(&whole.msg_iter, ITER_SOURCE, &payload, 1, payload.iov_len);
	return rds_send_message(rs, &whole, payload.iov_len);
}

static int rds_cork_finish(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	struct rds_cork *cork;
	int err;

	mutex_lock(&rs->cork_lock);
	cork = rs->cork;
	WRITE_ONCE(rs->cork, NULL);
	mutex_unlock(&rs->cork_lock);
	if (!cork)
		return rds_send_message(rs, mh, len);

	err = rds_cork_send(rs, &cork, mh, len);
	mutex_lock(&rs->cork_lock);
	if (rds_cork_may_retry(err) && !rs->cork)
		WRITE_ONCE(rs->cork, cork);
	else
		kvfree(cork);
	mutex_unlock(&rs->cork_lock);
	return err;
}

void rds_cork_discard(struct rds_sock *rs)
{
	mutex_lock(&rs->cork_lock);
	kvfree(rs->cork);
	WRITE_ONCE(rs->cork, NULL);
	mutex_unlock(&rs->cork_lock);
}

/* For a send that has MSG_MORE, or follows one that had. Returns 0 if it has taken all of @len. */
int rds_cork_sendmsg(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	int err;

	if (!(mh->msg_flags & MSG_MORE))
		return rds_cork_finish(rs, mh, len);
	mutex_lock(&rs->cork_lock);
	err = rds_cork_append(rs, mh, len);
	mutex_unlock(&rs->cork_lock);
	return err;
}
