/* SPDX-License-Identifier: GPL-2.0 */
/* Time, and waiting that a deadline or Ctrl-C ends. Times are nanoseconds. */
#ifndef TOOLS_WAIT_H
#define TOOLS_WAIT_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#define USEC	UINT64_C(1000)
#define MSEC	(1000 * USEC)
#define SEC	(1000 * MSEC)
#define NEVER	UINT64_MAX

uint64_t clock_now(void);
uint64_t deadline_after(uint64_t timeout);
void interrupts_catch(void);
unsigned int interrupts_seen(void);
bool wait_for_any(struct pollfd *fds, unsigned int count, uint64_t deadline);
bool wait_for(int fd, short events, uint64_t deadline);
void sleep_until(uint64_t deadline);

#endif
