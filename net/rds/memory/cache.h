/* SPDX-License-Identifier: GPL-2.0 */
/* Where pins come from: a socket's cache of them. Every call here may sleep. */
#ifndef RDS_MEMORY_CACHE_H
#define RDS_MEMORY_CACHE_H

#include "memory/pin.h"

struct rds_net;
struct rds_pin_cache;
struct rds_user;

#define RDS_PIN_WRITABLE	BIT(0)
#define RDS_PIN_EXACT		BIT(1)	/* with no page beyond the range */

struct rds_pin_cache *rds_pin_cache_create(struct rds_net *rn, struct rds_user *user);
void rds_pin_cache_flush(struct rds_pin_cache *cache);
void rds_pin_cache_close(struct rds_pin_cache *cache);

struct rds_pin *rds_pin_get(struct rds_pin_cache *cache, const struct rds_iovec *range,
			    unsigned int flags, struct rds_span *span);
void rds_pin_put(struct rds_pin *pin);
bool rds_pin_put_nowait(struct rds_pin *pin);

#endif
