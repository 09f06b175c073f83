/* SPDX-License-Identifier: GPL-2.0 */
/* --prometheus: the state of RDS as metrics. */
#ifndef INFO_PROMETHEUS_H
#define INFO_PROMETHEUS_H

void prometheus_print(void);

#endif
