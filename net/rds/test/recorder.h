/* SPDX-License-Identifier: GPL-2.0 */
/* A peer on a transport that only records the calls to it. Only one can exist at a time. */
#ifndef RDS_TEST_RECORDER_H
#define RDS_TEST_RECORDER_H

#include "test/owner.h"

struct rds_test_recorder {
	struct rds_transport transport;
	struct rds_peer_id id;
	struct rds_peer *peer;
	struct rds_channel *channel;	/* the channel under test; at first channel 0 */
	int nr_links;			/* links that are not yet freed */
	bool no_memory;			/* makes the next create fail */
	bool start_fails;		/* makes the next dial, accept or advance fail */

	/* The names of the calls since the time @since. Closing an offer that was not accepted is
	 * recorded as "refuse". If a new deadline passes in real time (see owner.c), recording
	 * stops, @overrun is set, and @overrun_in has the channel's state at that point.
	 */
	char calls[64];
	unsigned long since;		/* in jiffies */
	bool overrun;
	enum rds_channel_state overrun_in;
};

bool rds_test_recorder_init(struct rds_test_recorder *recorder, u8 type, bool lower);
void rds_test_recorder_clear(void);
void rds_test_recorder_offer(bool extended);
void rds_test_recorder_join(unsigned int port);

#endif
