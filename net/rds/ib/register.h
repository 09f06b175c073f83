/* SPDX-License-Identifier: GPL-2.0 */
/* Registering a key, on a control queue pair or on a link. */
#ifndef RDS_IB_REGISTER_H
#define RDS_IB_REGISTER_H

#include "ib/domain.h"

int rds_ib_register(struct rds_ib_domain *domain, struct rds_ib_control *control,
		    const struct rds_addr *addr, struct ib_send_wr *wr);

#endif
