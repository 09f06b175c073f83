/* SPDX-License-Identifier: GPL-2.0 */
/* The type of service on which the tests run. It has a link of its own, which they break. */
#ifndef QUALIFY_LANE_H
#define QUALIFY_LANE_H

#include <stdbool.h>
#include <stdint.h>

/* The low four bits of a TOS other than 0 are its service level. */
#define SERVICE_LEVELS 16

/* Both hosts call these two at the same point, with no socket of their own open. */
uint8_t lane_choose(void);
bool lane_is_shared(void);
/*
 * Both hosts call this too, after a test has used the lane. It returns false if either of them has
 * no link with the extended protocol.
 */
bool lane_is_extended(void);

void lane_reset(void);
/* Returns how many of the lane's links to the peer have ended so far. */
uint64_t lane_count_resets(void);
/* Returns how often the lane's channels have changed their route so far. */
uint64_t lane_count_moves(void);
/* Returns whether the peer has a second route on the transport that is being tested. */
bool lane_has_other_route(void);

#endif
