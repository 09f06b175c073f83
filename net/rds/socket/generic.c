// SPDX-License-Identifier: GPL-2.0
/* The options of SOL_SOCKET, and shutdown(). The kernel would accept any of those options for any
 * socket, so those that would have an effect on UDP, and none here, are refused.
 */
#include "settings.h"
#include "socket/sock.h"

/* The kernel's usual default suits protocols that grow their buffers, or wait for no ack.
 * Here it would leave a stream's sender and its receiver taking turns.
 */
void rds_sock_size_buffers(struct sock *sk)
{
	sk->sk_sndbuf = max(sk->sk_sndbuf, READ_ONCE(rds_settings.wmem_default));
	sk->sk_rcvbuf = max(sk->sk_rcvbuf, READ_ONCE(rds_settings.rmem_default));
}

/* The host's limit is often below our default, and asking for more must never give less. */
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
	int number;

	return len >= sizeof(number) && !copy_from_sockptr(&number, value, sizeof(number)) &&
	       !number;
}

int rds_set_generic_option(struct socket *sock, int option, sockptr_t value, unsigned int len)
{
	switch (option) {
	case SO_SNDBUF:
	case SO_RCVBUF:
		return rds_set_buffer(sock->sk, option, value, len);
	/* These work. */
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
	/* Servers set this to get their port back at once, which they always do. */
	case SO_REUSEADDR:
	/* These do nothing on UDP either. */
	case SO_BUF_LOCK:
	case SO_DEBUG:
	case SO_KEEPALIVE:
	case SO_OOBINLINE:
	case SO_RCVLOWAT:
		break;
	/* Asking for the default asks for nothing. */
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

/* As on UDP, this tells no other host, and messages go on arriving and leaving. */
int rds_shutdown(struct socket *sock, int how)
{
	struct sock *sk = sock->sk;

	if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
		return -EINVAL;
	lock_sock(sk);
	WRITE_ONCE(sk->sk_shutdown, sk->sk_shutdown | (how != SHUT_WR ? RCV_SHUTDOWN : 0) |
				    (how != SHUT_RD ? SEND_SHUTDOWN : 0));
	release_sock(sk);
	sk->sk_state_change(sk);
	wake_up_interruptible_all(&rds_sk(sk)->rn->port_cleared);
	return 0;
}
