/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fixtures in which host a runs RDS normally, and the case on host b acts as its TCP peer through a
 * mock, from an unused address. Host b unloads rds_tcp to free the RDS port for the mock.
 */
#ifndef LIB_TCP_RIG_H
#define LIB_TCP_RIG_H

#include "pair.h"
#include "tcp_mock.h"

SHARED_FIXTURES_BEGIN

#define MOCK_PORT 4000

static inline void tcp_rig_open(struct sock *sock, struct tcp_mock *mock,
				enum side lower)
{
	struct sock addresses;

	if (is_stock(B) && !is_stock(A))
		skip("b's modules play no part");
	if (on(B))
		tcp_module_unload_until_exit();
	addresses = spare_addresses(lower);
	*sock = on(A) ? sock_like(&addresses) : addresses;
	if (on(A)) {
		set_receive_limit(sock, 4 * MIB);
	} else {
		sock->name = addr_at(sock->name, MOCK_PORT);
		mock->listener = tcp_listen(sock);
	}
	sock->to = addr_at(sock->to, swap(addr_port(sock->name)));
	mock->sock = sock;
	mock->lower = lower == B;
}

#define TCP_RIG_FIXTURE(name)						\
	FIXTURE(name) { struct sock sock; struct tcp_mock mock; };	\
	FIXTURE_VARIANT(name) { enum side lower; };			\
	FIXTURE_TEARDOWN(name) { pair_end(_metadata); }			\
	FIXTURE_SETUP(name)						\
	{								\
		pair_begin(_metadata);					\
		tcp_rig_open(&self->sock, &self->mock, variant->lower);	\
	}

/* A variant's name says whether host a has the lower or the higher address. */
TCP_RIG_FIXTURE(either)
FIXTURE_VARIANT_ADD(either, lower) { A };
FIXTURE_VARIANT_ADD(either, higher) { B };

TCP_RIG_FIXTURE(dialling)
FIXTURE_VARIANT_ADD(dialling, lower) { A };

TCP_RIG_FIXTURE(accepting)
FIXTURE_VARIANT_ADD(accepting, higher) { B };

/* Brings the link up, and tells host a that its peer speaks the base protocol with one lane. */
static inline void base_link_up(struct tcp_mock *mock)
{
	if (on(B)) {
		tcp_mock_adopt(mock);
		tcp_mock_ctl_ping(mock, 1);
	}
	meet();
}

/* Host b sends @frame. Host a must then close the stream and count a bad frame. */
static inline void expect_stream_drop(struct tcp_mock *mock,
				      const struct frame *frame)
{
	uint64_t before = on(A) ? counter(BAD_FRAME) : 0;

	meet();
	if (on(B)) {
		tcp_write(mock->fd, frame->bytes, frame->len);
		tcp_wait_closed(mock->fd);
	} else {
		wait_until(counter(BAD_FRAME) > before);
	}
	meet();
}

SHARED_FIXTURES_END

#endif
