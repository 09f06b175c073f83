/* SPDX-License-Identifier: GPL-2.0 */
/* What the two sides tell each other after the option block. */
#ifndef STRESS_PEER_H
#define STRESS_PEER_H

#include <stdbool.h>
#include <stdint.h>

/* Extended peers send each milestone as one byte, in this order. */
enum milestone {
	MILESTONE_NONE,
	MILESTONE_STOPPING,	/* makes no more requests */
	MILESTONE_DRAINED,	/* all its requests are answered */
	MILESTONE_PASSED,	/* all its checks are done and good */
};

struct peer {
	bool extended;		/* it is this program, not the classic one */
	bool quick;		/* both skip the start-up delays */
	bool gone;		/* a classic active side has ended the run */
	enum milestone reached;
};

extern struct peer peer;

void peer_exchange_go(void);
void peer_listen(uint64_t deadline);
void peer_tell(enum milestone milestone);
void peer_tell_failure(const char *reason);

#endif
