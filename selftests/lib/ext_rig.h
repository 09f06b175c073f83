/* SPDX-License-Identifier: GPL-2.0 */
/* Fixtures like those of rig.h and tcp_rig.h, with a mock that speaks the extended protocol. */
#ifndef LIB_EXT_RIG_H
#define LIB_EXT_RIG_H

#include "ext_mock.h"
#include "rig.h"
#include "tcp_rig.h"

SHARED_FIXTURES_BEGIN

#define EXT_RIG_FIXTURE(name)							\
	FIXTURE(name)								\
	{									\
		struct sock sock;						\
		struct mock rdma;						\
		struct tcp_mock tcp;						\
		struct ext_mock mock;						\
	};									\
	FIXTURE_VARIANT(name) { int transport; enum side lower; };		\
	FIXTURE_TEARDOWN(name) { pair_end(_metadata); }				\
	FIXTURE_SETUP(name)							\
	{									\
		pair_begin(_metadata);						\
		skip_if_stock(A, "has only the base protocol");			\
		if (variant->transport == RDS_TRANS_TCP) {			\
			tcp_rig_open(&self->sock, &self->tcp, variant->lower);	\
			self->mock = ext_mock_on_tcp(&self->tcp, &self->sock);	\
		} else {							\
			self->sock = rig_open();				\
			self->mock = ext_mock_on_rdma(&self->rdma, &self->sock); \
		}								\
	}

/* The fixture "ext" runs on each transport, with the mock as the end that dials. */
EXT_RIG_FIXTURE(ext)
FIXTURE_VARIANT_ADD(ext, rdma) { RDS_TRANS_IB, A };
FIXTURE_VARIANT_ADD(ext, tcp) { RDS_TRANS_TCP, B };

EXT_RIG_FIXTURE(ext_rdma)
FIXTURE_VARIANT_ADD(ext_rdma, rdma) { RDS_TRANS_IB, A };

/* These two fixtures use TCP. A variant's name says whether a's address is lower or higher. */
EXT_RIG_FIXTURE(ext_accepting)
FIXTURE_VARIANT_ADD(ext_accepting, higher) { RDS_TRANS_TCP, B };

EXT_RIG_FIXTURE(ext_either)
FIXTURE_VARIANT_ADD(ext_either, lower) { RDS_TRANS_TCP, A };
FIXTURE_VARIANT_ADD(ext_either, higher) { RDS_TRANS_TCP, B };

static inline void ext_link_up(struct ext_mock *mock)
{
	if (on(B))
		ext_mock_link(mock);
	meet();
}

/* Sends a message each way on the mock's link. The mock acknowledges host a's message. */
static inline void ext_exchange(struct ext_mock *mock)
{
	if (on(A)) {
		say(mock->sock, "hello");
		hear(mock->sock, "hello to you");
	} else {
		ext_mock_ack(mock, ext_mock_hear(mock, "hello").sequence);
		ext_mock_say(mock, "hello to you");
	}
	meet();
}

/* Host b passes @records to @send. Host a must then drop the link and count a bad frame. */
static inline void ext_expect_drop(struct ext_mock *mock, const struct frame *records,
				   void (*send)(struct ext_mock *mock, const struct frame *records))
{
	uint64_t before = on(A) ? counter(BAD_FRAME) : 0;

	meet();
	if (on(B)) {
		send(mock, records);
		ext_mock_wait_dropped(mock);
	} else {
		wait_until(counter(BAD_FRAME) > before);
	}
	meet();
}

/* Prints the name of a step, so that the log shows in which step a case failed. */
static inline void announce(const char *step)
{
	ksft_print_msg("%s\n", step);
	fflush(stdout);
}

SHARED_FIXTURES_END

#endif
