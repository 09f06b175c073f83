/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of `rds-ctl check`. None needs a privilege, and none may make a module load. */
#ifndef RDS_CTL_CHECK_H
#define RDS_CTL_CHECK_H

#include "common/address.h"
#include "finding.h"

enum origin {
	ORIGIN_NONE,
	ORIGIN_STOCK,
	ORIGIN_OURS,
};

enum origin module_loaded(const char *module);
void check_modules(void);
/* Reports, at @level, each setting that keeps @module from loading. */
void check_blocks(const char *module, enum level level);
enum rds_via try_binding(const union rds_address *address);
void check_network(void);
void check_peer(const union rds_address *local, const union rds_address *remote);

#endif
