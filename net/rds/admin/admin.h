/* SPDX-License-Identifier: GPL-2.0 */
/* The set-up and teardown functions of admin/, which main.c calls. */
#ifndef RDS_ADMIN_ADMIN_H
#define RDS_ADMIN_ADMIN_H

struct rds_net;

int rds_sysctl_init(void);
void rds_sysctl_exit(void);

int rds_netlink_init(void);
void rds_netlink_exit(void);

void rds_zones_net_exit(struct rds_net *rn);

#endif
