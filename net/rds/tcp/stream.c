// SPDX-License-Identifier: GPL-2.0
/* Making and closing the kernel TCP sockets that links use. */
#include <net/ip.h>

#include "tcp/netns.h"
#include "tcp/stream.h"

#define RDS_TCP_KEEPALIVE_S	5
#define RDS_TCP_KEEPALIVES	5
#define RDS_TCP_PORT_TRIES	16

static void rds_tcp_stream_size_buffers(struct sock *sk)
{
	struct rds_tcp_net *tn = rds_tcp_net(sock_net(sk));
	int sndbuf = READ_ONCE(tn->sndbuf);
	int rcvbuf = READ_ONCE(tn->rcvbuf);

	lock_sock(sk);
	if (sndbuf) {
		sk->sk_userlocks |= SOCK_SNDBUF_LOCK;
		WRITE_ONCE(sk->sk_sndbuf, sndbuf);
	}
	if (rcvbuf) {
		sk->sk_userlocks |= SOCK_RCVBUF_LOCK;
		WRITE_ONCE(sk->sk_rcvbuf, rcvbuf);
	}
	release_sock(sk);
}

static void rds_tcp_stream_tune(struct sock *sk)
{
	tcp_sock_set_nodelay(sk);
	tcp_sock_set_keepidle(sk, RDS_TCP_KEEPALIVE_S);
	tcp_sock_set_keepintvl(sk, RDS_TCP_KEEPALIVE_S);
	tcp_sock_set_keepcnt(sk, RDS_TCP_KEEPALIVES);
	sock_set_keepalive(sk);
	rds_tcp_stream_size_buffers(sk);
}

static struct socket *rds_tcp_stream_bind(struct net *net, const struct rds_addr *addr, u16 port)
{
	union rds_sockaddr name;
	int err, len = rds_addr_to_sockaddr(addr, port, &name);
	struct socket *sock;

	err = sock_create_kern(net, name.any.sa_family, SOCK_STREAM, IPPROTO_TCP, &sock);
	if (err)
		return ERR_PTR(err);
	/* The listener serves both families, whatever the namespace's default. */
	sock->sk->sk_ipv6only = false;
	if (port == RDS_TCP_PORT)
		sock_set_reuseaddr(sock->sk);

	err = kernel_bind(sock, (struct sockaddr_unsized *)&name, len);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}
	return sock;
}

struct socket *rds_tcp_stream_listen(struct net *net)
{
	struct rds_addr any = {};
	struct socket *sock;
	int err;

	sock = rds_tcp_stream_bind(net, &any, RDS_TCP_PORT);
	if (sock == ERR_PTR(-EAFNOSUPPORT)) {
		rds_addr_set_v4(&any, htonl(INADDR_ANY));
		sock = rds_tcp_stream_bind(net, &any, RDS_TCP_PORT);
	}
	if (IS_ERR(sock))
		return sock;

	err = kernel_listen(sock, SOMAXCONN);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}
	return sock;
}

/* Get a stream's addresses. Unlike kernel_getpeername(), this works after a reset too. */
static void rds_tcp_stream_identify(struct sock *sk, struct rds_peer_id *id)
{
	*id = (struct rds_peer_id) { .transport = RDS_TRANS_TCP };
	rds_addr_set_v4(&id->local, inet_sk(sk)->inet_saddr);
	rds_addr_set_v4(&id->remote, sk->sk_daddr);
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6) {
		/* On an accepted socket, mcast_oif is the interface by which the SYN arrived. */
		u32 scope = sk->sk_bound_dev_if ?: inet6_sk(sk)->mcast_oif;

		rds_addr_set_v6(&id->local, &inet6_sk(sk)->saddr, scope);
		rds_addr_set_v6(&id->remote, &sk->sk_v6_daddr, scope);
	}
#endif
}

/* Accept a stream, and put its addresses in @id. Returns ERR_PTR(-EAGAIN) if none is waiting. */
struct socket *rds_tcp_stream_accept(struct socket *listener, struct rds_peer_id *id)
{
	struct socket *sock;
	int err = kernel_accept(listener, &sock, O_NONBLOCK);

	if (err)
		return ERR_PTR(err);
	rds_tcp_stream_identify(sock->sk, id);
	rds_tcp_stream_tune(sock->sk);
	return sock;
}

/* Make a socket whose ephemeral port, modulo RDS_TCP_LANES, is @lane. If such ports are hard to
 * find, any port is better than none.
 */
static struct socket *rds_tcp_stream_bind_lane(struct net *net, const struct rds_addr *addr,
					       unsigned int lane)
{
	int low, high, tries;

	inet_get_local_port_range(net, &low, &high);
	for (tries = 0; tries < RDS_TCP_PORT_TRIES; tries++) {
		int port = low + get_random_u32_below(high - low + 1);
		struct socket *sock;

		port = round_down(port, RDS_TCP_LANES) + lane;
		if (port < low || port > high || inet_is_local_reserved_port(net, port))
			continue;
		sock = rds_tcp_stream_bind(net, addr, port);
		if (sock != ERR_PTR(-EADDRINUSE))
			return sock;
	}
	return rds_tcp_stream_bind(net, addr, 0);
}

/* Start to connect, from a port that names @lane. The handshake goes on in the background. */
struct socket *rds_tcp_stream_dial(struct net *net, const struct rds_addr *from,
				   const struct rds_addr *to, unsigned int lane)
{
	struct socket *sock = rds_tcp_stream_bind_lane(net, from, lane);
	union rds_sockaddr name;
	int err, len;

	if (IS_ERR(sock))
		return sock;
	rds_tcp_stream_tune(sock->sk);

	len = rds_addr_to_sockaddr(to, RDS_TCP_PORT, &name);
	err = kernel_connect(sock, (struct sockaddr_unsized *)&name, len, O_NONBLOCK);
	if (err && err != -EINPROGRESS) {
		rds_tcp_stream_close(sock);
		return ERR_PTR(err);
	}
	return sock;
}

/* Reset the stream. TCP then acknowledges nothing more, and releases the pages that it was to send.
 * What it has received can still be read.
 */
void rds_tcp_stream_abort(struct socket *sock)
{
	if (inet_sk_state_load(sock->sk) != TCP_CLOSE)
		tcp_abort(sock->sk, ECONNABORTED);
}

/* A stream is always closed with a reset, because one that lingered could outlive its namespace. */
void rds_tcp_stream_close(struct socket *sock)
{
	rds_tcp_stream_abort(sock);
	sock_release(sock);
}
