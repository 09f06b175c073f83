/* SPDX-License-Identifier: GPL-2.0 */
/* Turns the kernel's errors and statuses into advice for the user. */
#ifndef STRESS_EXPLAIN_H
#define STRESS_EXPLAIN_H

#include <stdbool.h>

void explain_pin_limit(int error, bool for_region);
void explain_rdma_error(int error);
const char *status_meaning(int status);

#endif
