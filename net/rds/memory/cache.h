/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's cache of pins, through which its regions and operations pin memory. Every function
 * here may sleep, except rds_pin_put_nowait().
 */
#ifndef RDS_MEMORY_CACHE_H
#define RDS_MEMORY_CACHE_H

#include "memory/pin.h"

struct rds_net;
struct rds_pin_cache;
struct rds_user;

/* Flags for rds_pin_get(). */
#define RDS_PIN_WRITABLE	BIT(0)	/* the pages must be pinned for writing */
#define RDS_PIN_EXACT		BIT(1)	/* the pin must hold no page outside the range */

struct rds_pin_cache *rds_pin_cache_create(struct rds_net *rn, struct rds_user *user);
void rds_pin_cache_flush(struct rds_pin_cache *cache);
void rds_pin_cache_close(struct rds_pin_cache *cache);

struct rds_pin *rds_pin_get(struct rds_pin_cache *cache, const struct rds_iovec *range,
			    unsigned int flags, struct rds_span *span);
void rds_pin_put(struct rds_pin *pin);
bool rds_pin_put_nowait(struct rds_pin *pin);

#endif
