/* SPDX-License-Identifier: GPL-2.0 */
/* The option block, in which the active side dictates the run. */
#ifndef STRESS_BLOCK_H
#define STRESS_BLOCK_H

void block_send(void);
void block_receive(void);

#endif
