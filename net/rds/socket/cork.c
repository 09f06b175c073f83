// SPDX-License-Identifier: GPL-2.0
/* MSG_MORE, which works as on UDP. The sends up to and including the next one without that flag
 * form a single message. The first gives the destination, and only the last may have control
 * messages.
 *
 * The pieces are collected in a kernel buffer, the cork. The last send appends its own piece, and
 * passes the whole buffer to the ordinary send path.
 *
 * If a send fails with an error that the program may retry, the cork keeps the earlier pieces.
 * After any other error the rest of the message will not come, so the cork is discarded. Otherwise
 * the program's next message would be appended to it.
 */
#include "socket/send.h"

/**
 * struct rds_cork - the part of a message that has been sent with MSG_MORE so far
 * @name: the destination that the first send gave
 * @name_len: the length of @name
 * @len: the bytes that have been collected
 * @capacity: the allocated size of @bytes
 * @bytes: the payload
 *
 * The socket's cork_lock covers the socket's pointer to the cork, and the cork's contents. The last
 * send detaches the cork and drops the lock, so that it holds up no other send while it waits for
 * room in the send buffer. rds_sendmsg() tests the pointer without the lock.
 */
struct rds_cork {
	union rds_sockaddr name;
	int name_len;
	size_t len;
	size_t capacity;
	u8 bytes[];
};

/* Copies @more bytes from @mh to the end of *@corkp, which is reallocated if it is too small. The
 * cork's length is left unchanged, so that a send which fails later can be retried.
 */
static int rds_cork_fill(struct rds_sock *rs, struct rds_cork **corkp, struct msghdr *mh,
			 size_t more)
{
	struct iov_iter from = mh->msg_iter;
	struct rds_cork *cork = *corkp;
	size_t len = cork->len + more;

	if (len > RDS_MAX_PAYLOAD || len > rds_sock_send_limit(rs))
		return -EMSGSIZE;
	if (len > cork->capacity) {
		size_t capacity = min_t(size_t, 2 * len, RDS_MAX_PAYLOAD);

		cork = kvmalloc(struct_size(cork, bytes, capacity), GFP_KERNEL_ACCOUNT);
		if (!cork)
			return -ENOMEM;
		memcpy(cork, *corkp, sizeof(*cork));
		memcpy(cork->bytes, (*corkp)->bytes, cork->len);
		cork->capacity = capacity;
		kvfree(*corkp);
		WRITE_ONCE(*corkp, cork);
	}
	if (copy_from_iter(cork->bytes + cork->len, more, &from) != more)
		return -EFAULT;
	return 0;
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

static bool rds_cork_may_retry(int err)
{
	return err == -EAGAIN || err == -ENOBUFS || err == -ETIMEDOUT || err == -ENOMEM ||
	       err == -ERESTARTSYS || err == -EINTR;
}

/* Handles a send that has MSG_MORE. */
static int rds_cork_append(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	bool is_first = !rs->cork;
	int err;

	lockdep_assert_held(&rs->cork_lock);
	if (mh->msg_controllen || (mh->msg_flags & MSG_ZEROCOPY)) {
		err = -EINVAL;
		goto fail;
	}
	if (is_first) {
		err = rds_cork_begin(rs, mh);
		if (err)
			goto fail;
	}
	err = rds_cork_fill(rs, &rs->cork, mh, len);
	if (err)
		goto fail;
	rs->cork->len += len;
	return 0;

fail:
	if (is_first || !rds_cork_may_retry(err)) {
		kvfree(rs->cork);
		WRITE_ONCE(rs->cork, NULL);
	}
	return err;
}

/* Appends the last piece to a detached cork, and sends the whole as one message. */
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

/* Handles the send without MSG_MORE that ends a corked message. */
static int rds_cork_finish(struct rds_sock *rs, struct msghdr *mh, size_t len)
{
	struct rds_cork *cork;
	int err;

	mutex_lock(&rs->cork_lock);
	cork = rs->cork;
	WRITE_ONCE(rs->cork, NULL);
	mutex_unlock(&rs->cork_lock);

	/* Another thread may have finished or discarded the message since the caller looked. */
	if (!cork)
		return rds_send_message(rs, mh, len);

	err = rds_cork_send(rs, &cork, mh, len);

	/* Put the cork back for a retry, unless another thread has begun a new one. */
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

/* Handles a send that has MSG_MORE, or that follows one. Returns 0 if all @len bytes were taken. */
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
