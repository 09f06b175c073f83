/* SPDX-License-Identifier: GPL-2.0 */
/*
 * In the fixture "rig", host a runs RDS normally, and the case on host b acts as its RDMA peer
 * through a mock. They use a lane that b's own modules have never used. On b, the socket serves
 * only to give the mock an address and a port.
 */
#ifndef LIB_RIG_H
#define LIB_RIG_H

#include "mock.h"
#include "pair.h"

SHARED_FIXTURES_BEGIN

static inline struct sock rig_open(void)
{
	if (has_profile())
		skip("an imitated adapter has no verbs for user space");
	return pair_open_lane(AF_INET, fresh_lane());
}

FIXTURE(rig)
{
	struct sock sock;
	struct mock mock;
};

FIXTURE_SETUP(rig)
{
	pair_begin(_metadata);
	self->sock = rig_open();
}

FIXTURE_TEARDOWN(rig)
{
	pair_end(_metadata);
}

/*
 * Host b sends @frame. Host a must then drop the link, increment the counter @reason and deliver
 * nothing, and its other links must still work.
 */
static inline void expect_drop(const struct sock *sock, struct mock *mock,
			       const struct frame *frame, const char *reason)
{
	struct sock usual = pair_open(RDS_TRANS_IB, AF_INET);
	uint64_t before = on(A) ? counter(reason) : 0;

	meet();
	if (on(B)) {
		mock_send(mock, frame);
		mock_wait_dropped(mock);
	} else {
		wait_until(counter(reason) > before);
	}
	greet(&usual);
	if (!has_nothing(sock))
		fail("a message was delivered");
}

SHARED_FIXTURES_END

#endif
