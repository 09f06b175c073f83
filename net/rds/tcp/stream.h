/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel TCP sockets, set up for this transport. No function here waits for the network. */
#ifndef RDS_TCP_STREAM_H
#define RDS_TCP_STREAM_H

#include <net/tcp.h>

#include "tcp/wire.h"

struct socket *rds_tcp_stream_listen(struct net *net);
struct socket *rds_tcp_stream_accept(struct socket *listener, struct rds_peer_id *id);
struct socket *rds_tcp_stream_dial(struct net *net, const struct rds_addr *from,
				   const struct rds_addr *to, unsigned int lane);
void rds_tcp_stream_abort(struct socket *sock);
void rds_tcp_stream_close(struct socket *sock);

static inline bool rds_tcp_stream_is_dialing(struct socket *sock)
{
	return (1 << inet_sk_state_load(sock->sk)) & (TCPF_SYN_SENT | TCPF_SYN_RECV);
}

/* Once a stream has ended nothing more arrives, but what has arrived can still be read. */
static inline bool rds_tcp_stream_has_ended(struct socket *sock)
{
	return !((1 << inet_sk_state_load(sock->sk)) &
		 (TCPF_SYN_SENT | TCPF_SYN_RECV | TCPF_ESTABLISHED));
}

/* Return the position up to which the other end's TCP has acknowledged what we have written. */
static inline u32 rds_tcp_stream_acked(struct socket *sock)
{
	return READ_ONCE(tcp_sk(sock->sk)->snd_una);
}

/* Return the position that the incoming direction has reached, whether or not we have read it. */
static inline u32 rds_tcp_stream_received(struct socket *sock)
{
	return READ_ONCE(tcp_sk(sock->sk)->rcv_nxt);
}

static inline bool rds_tcp_stream_has_unacked(struct socket *sock)
{
	return rds_tcp_stream_acked(sock) != READ_ONCE(tcp_sk(sock->sk)->write_seq);
}

/* Test whether the other end is alive but has stopped reading. With no packet in flight, a window
 * below one segment counts as closed, since TCP may wait for more before it sends.
 */
static inline bool rds_tcp_stream_window_is_closed(struct socket *sock)
{
	const struct tcp_sock *tp = tcp_sk(sock->sk);
	u32 usable = READ_ONCE(tp->packets_out) ? 1 : READ_ONCE(tp->mss_cache);

	if (READ_ONCE(tp->snd_wnd) >= usable)
		return false;
	/* A host that has left two window probes unanswered may be dead. */
	return READ_ONCE(inet_csk(sock->sk)->icsk_probes_out) < 2;
}

#endif
