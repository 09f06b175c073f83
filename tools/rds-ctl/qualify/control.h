/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The TCP connection that keeps the two hosts in step. It is not RDS, so that both can still
 * report when RDS fails. Every failure here is fatal.
 */
#ifndef QUALIFY_CONTROL_H
#define QUALIFY_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A test dies with this reason if the other host has ended it first. */
#define CONTROL_ENDED "the other host has ended the test"

void control_open(void);
void control_set_timeout(uint64_t timeout);

void control_put(uint64_t value);
uint64_t control_get(void);
/* Both hosts call these at the same point, so each is also a barrier. */
uint64_t control_swap(uint64_t value);
uint64_t control_least(uint64_t value);
/* Returns the other host's text, to be freed. It has only printable ASCII and newlines. */
char *control_swap_text(const char *text);
void control_swap_string(const char *ours, char *theirs, size_t size);

/* Ends a test, and brings the hosts back in step if it failed half-way. */
void control_end_test(void);
/*
 * Returns whether the other host has left the run, or has called control_end_test() and sent
 * nothing else that is unread.
 */
bool control_peer_has_ended(void);
/* Tells the other host at once that this one is leaving the run. */
void control_leave(void);
bool control_peer_has_left(void);

#endif
