/* SPDX-License-Identifier: GPL-2.0 */
/* The queue pair on which a domain's keys are registered and invalidated. */
#ifndef RDS_IB_CONTROL_H
#define RDS_IB_CONTROL_H

#include <linux/semaphore.h>
#include <rdma/ib_verbs.h>

#include "addr.h"

struct rds_ib_control {
	struct semaphore slots;		/* of the send queue */
	struct rw_semaphore lock;	/* read to use the rest, write to change it */
	struct ib_cq *cq;
	struct ib_qp *qp;		/* NULL until needed, and after a failure */
	unsigned long generation;	/* tells one @qp from the next */
};

void rds_ib_control_init(struct rds_ib_control *control);
void rds_ib_control_exit(struct rds_ib_control *control);
int rds_ib_control_open(struct rds_ib_control *control, struct ib_pd *pd,
			const struct rds_addr *addr);
int rds_ib_control_run(struct rds_ib_control *control, struct ib_send_wr *wr);

#endif
