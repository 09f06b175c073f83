// SPDX-License-Identifier: GPL-2.0
/* The options of level SOL_SOCKET, and shutdown().
 *
 * The kernel would accept any of those options on any socket, even one that ignores it. So that a
 * program is not misled, an option that has an effect on UDP but would have none here is refused.
 * Old kernels do not pass these options to a module at all; see RDS_SEES_SOL_SOCKET.
 */
#include "settings.h"
#include "socket/sock.h"

/* Gives a new socket our default buffer sizes, unless the host's are larger. The kernel's usual
 * default suits protocols that grow their buffers, or that wait for no ack. With buffers that
 * small, the sender and the receiver of a stream would take turns instead of running together.
 */
void rds_sock_size_buffers(struct sock *sk)
{
	sk->sk_sndbuf = max(sk->sk_sndbuf, READ_ONCE(rds_settings.wmem_default));
	sk->sk_rcvbuf = max(sk->sk_rcvbuf, READ_ONCE(rds_settings.rmem_default));
}

/* Returns the size to store for SO_SNDBUF or SO_RCVBUF, which as usual is twice what was @asked.
 *
 * The host's limit is often below our default. If that limit applied alone, a program that asked
 * for a larger buffer would get a smaller one. So the default and the @present size are allowed
 * too.
 */
static int rds_buffer_size(u32 asked, int present, int by_default, u32 host_limit)
{
	u64 most = max_t(u64, max(present, by_default), 2ULL * host_limit);

	return min_t(u64, min(2ULL * asked, most), INT_MAX - 1);
}

static int rds_set_buffer(struct sock *sk, int option, sockptr_t value, unsigned int len)
{
	int size;
	u32 asked;

	if (len < sizeof(asked))
		return -EINVAL;
	if (copy_from_sockptr(&asked, value, sizeof(asked)))
		return -EFAULT;

	lock_sock(sk);
	if (option == SO_SNDBUF) {
		size = rds_buffer_size(asked, sk->sk_sndbuf, READ_ONCE(rds_settings.wmem_default),
				       READ_ONCE(sysctl_wmem_max));
		WRITE_ONCE(sk->sk_sndbuf, max_t(int, size, SOCK_MIN_SNDBUF));
		sk->sk_userlocks |= SOCK_SNDBUF_LOCK;
		sk->sk_write_space(sk);
	} else {
		size = rds_buffer_size(asked, sk->sk_rcvbuf, READ_ONCE(rds_settings.rmem_default),
				       READ_ONCE(sysctl_rmem_max));
		WRITE_ONCE(sk->sk_rcvbuf, max_t(int, size, SOCK_MIN_RCVBUF));
		sk->sk_userlocks |= SOCK_RCVBUF_LOCK;
	}
	release_sock(sk);
	return 0;
}

static bool rds_option_is_zero(sockptr_t value, unsigned int len)
{
	int val;

	if (len < sizeof(val))
		return false;
	if (copy_from_sockptr(&val, value, sizeof(val)))
		return false;
	return !val;
}

int rds_set_generic_option(struct socket *sock, int option, sockptr_t value, unsigned int len)
{
	switch (option) {
	case SO_SNDBUF:
	case SO_RCVBUF:
		return rds_set_buffer(sock->sk, option, value, len);
	/* These options have their usual effect. */
	case SO_SNDBUFFORCE:
	case SO_RCVBUFFORCE:
	case SO_SNDTIMEO_OLD:
	case SO_SNDTIMEO_NEW:
	case SO_RCVTIMEO_OLD:
	case SO_RCVTIMEO_NEW:
	case SO_LINGER:
	case SO_BINDTODEVICE:
	case SO_BINDTOIFINDEX:
	case SO_ATTACH_FILTER:
	case SO_ATTACH_BPF:
	case SO_DETACH_FILTER:
	case SO_LOCK_FILTER:
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
	case SO_TIMESTAMPNS_OLD:
	case SO_TIMESTAMPNS_NEW:
	case SO_TIMESTAMPING_OLD:
	case SO_TIMESTAMPING_NEW:
	case SO_SELECT_ERR_QUEUE:
	case SO_ZEROCOPY:
	case SO_BUSY_POLL:
	/* Servers set this option to rebind their port at once, which RDS always allows. */
	case SO_REUSEADDR:
	/* These options have no effect, but they have none on UDP either. */
	case SO_BUF_LOCK:
	case SO_DEBUG:
	case SO_KEEPALIVE:
	case SO_OOBINLINE:
	case SO_RCVLOWAT:
		break;
	/* These options are not supported, but setting one to its default of 0 is harmless. */
	case SO_BROADCAST:
	case SO_DONTROUTE:
	case SO_MARK:
	case SO_NO_CHECK:
	case SO_PRIORITY:
	case SO_REUSEPORT:
	case SO_RXQ_OVFL:
		if (rds_option_is_zero(value, len))
			break;
		fallthrough;
	default:
		return -ENOPROTOOPT;
	}
	return sock_setsockopt(sock, SOL_SOCKET, option, value, len);
}

/* As on UDP, shutdown() affects only this socket's calls. No other host is told, queued messages
 * are still sent, and new ones still arrive.
 */
int rds_shutdown(struct socket *sock, int how)
{
	struct sock *sk = sock->sk;
	u8 directions;

	switch (how) {
	case SHUT_RD:
		directions = RCV_SHUTDOWN;
		break;
	case SHUT_WR:
		directions = SEND_SHUTDOWN;
		break;
	case SHUT_RDWR:
		directions = RCV_SHUTDOWN | SEND_SHUTDOWN;
		break;
	default:
		return -EINVAL;
	}

	lock_sock(sk);
	WRITE_ONCE(sk->sk_shutdown, sk->sk_shutdown | directions);
	release_sock(sk);

	sk->sk_state_change(sk);
	/* A send that waits for a congested port sleeps on the namespace's queue. */
	wake_up_interruptible_all(&rds_sk(sk)->rn->port_cleared);
	return 0;
}
