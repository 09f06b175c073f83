/* SPDX-License-Identifier: GPL-2.0 */
/* Look-ups and permission checks for protection zones, which transport/zone.h defines. */
#ifndef RDS_MEMORY_ZONE_H
#define RDS_MEMORY_ZONE_H

#include "transport/zone.h"

struct rds_net;

struct rds_zone *rds_zone_on_lane(struct rds_net *rn, u8 tos);
struct rds_zone *rds_zone_named(struct rds_net *rn, const char *name);
int rds_zone_check_caller(const struct rds_zone *zone);

#endif
