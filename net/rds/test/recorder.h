/* SPDX-License-Identifier: GPL-2.0 */
/* A peer on a transport that only takes notes. There is one at a time. */
#ifndef RDS_TEST_RECORDER_H
#define RDS_TEST_RECORDER_H

#include "test/owner.h"

struct rds_test_recorder {
	struct rds_transport transport;
	struct rds_peer_id id;
	struct rds_peer *peer;
	struct rds_channel *channel;	/* the one that is watched; at first channel 0 */
	int nr_links;			/* not yet freed */
	bool no_memory;			/* for the next create */
	bool start_fails;		/* the next dial, accept or advance */

	/* The calls by name, with "refuse" for the closing of an offer that was not accepted.
	 * A deadline that was set meanwhile may really pass. The notes then end there.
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
