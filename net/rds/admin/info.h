/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDS_ADMIN_INFO_H
#define RDS_ADMIN_INFO_H

#include "netns.h"

int rds_info_get(struct rds_net *rn, int option, char __user *to, int room,
		 int __user *used);

#endif
