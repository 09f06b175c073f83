/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel TCP sockets, as this transport wants them. None of these waits. */
#ifndef RDS_TCP_STREAM_H
#define RDS_TCP_STREAM_H

#include <net/tcp.h>

#include "channel/link.h"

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

/* No more will arrive than is there to be read. */
static inline bool rds_tcp_stream_has_ended(struct socket *sock)
{
	return !((1 << inet_sk_state_load(sock->sk)) &
		 (TCPF_SYN_SENT | TCPF_SYN_RECV | TCPF_ESTABLISHED));
}

/* The position in what we have written that the other end's TCP has got up to. */
static inline u32 rds_tcp_stream_acked(struct socket *sock)
{
	return READ_ONCE(tcp_sk(sock->sk)->snd_una);
}

static inline u32 rds_tcp_stream_received(struct socket *sock)
{
	return READ_ONCE(tcp_sk(sock->sk)->rcv_nxt);
}

static inline bool rds_tcp_stream_has_unacked(struct socket *sock)
{
	return rds_tcp_stream_acked(sock) != READ_ONCE(tcp_sk(sock->sk)->write_seq);
}

/* The other end is there, but has stopped reading. */
static inline bool rds_tcp_stream_is_held_back(struct socket *sock)
{
	const struct tcp_sock *tp = tcp_sk(sock->sk);
	u32 least = READ_ONCE(tp->packets_out) ? 1 : READ_ONCE(tp->mss_cache);

	/* The second counts the window probes that have gone unanswered. */
	return READ_ONCE(tp->snd_wnd) < least && READ_ONCE(inet_csk(sock->sk)->icsk_probes_out) < 2;
}

#endif
