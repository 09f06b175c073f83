/* SPDX-License-Identifier: GPL-2.0 */
/* --reset: has the kernel drop and remake its connection to one peer. */
#ifndef STRESS_RESET_H
#define STRESS_RESET_H

void reset_connection(void);

#endif
