/* SPDX-License-Identifier: GPL-2.0 */
/* Adapters, and finding the adapter of a local address. */
#ifndef RDS_IB_DEVICE_H
#define RDS_IB_DEVICE_H

#include "ib/domain.h"

int rds_ib_devices_init(void);
void rds_ib_devices_exit(void);

struct rds_ib_domain *rds_ib_domain_get_by_addr(struct net *net, const struct rds_addr *addr,
						const struct rds_zone *zone);
struct rdma_cm_id *rds_ib_bind_id(struct net *net, const struct rds_addr *addr);
bool rds_ib_is_in_vrf(const struct rdma_cm_id *id);
int rds_ib_check_address(struct net *net, const struct rds_addr *addr);

#endif
