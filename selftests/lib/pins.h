/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for testing the limits on a user's pinned memory, and the pin cache. */
#ifndef LIB_PINS_H
#define LIB_PINS_H

#include "identity.h"
#include "sock.h"

#define PIN_CACHE_KIB "/proc/sys/net/rds/pin_cache_kib"
#define MAX_REGION_MIB "/proc/sys/net/rds/max_region_mib"
#define MAX_USER_KEYS "/proc/sys/net/rds/max_user_keys"
#define MAX_USER_PIN_KIB "/proc/sys/net/rds/max_user_pin_kib"

void limit_locked_memory(size_t bytes);

/* Makes the caller a user who may lock ALLOWANCE pages. */
#define ALLOWANCE 32
void become_limited(void);

/* Returns how many of those ALLOWANCE pages that user can still pin as a region. */
int allowance_left(void);

/* Returns the size in pages, up to 1 MiB, of the largest RDS_GET_MR that would succeed on @sock. */
int pages_registrable(const struct sock *sock);

/*
 * Sets max_user_pin_kib to 0 for the rest of the case, so that only RLIMIT_MEMLOCK limits
 * RDS_GET_MR.
 */
void pin_allowance_off(void);

/*
 * Turns the pin cache off for the rest of the case, so that pages are unpinned after their last
 * use. This does nothing on stock, which has no cache.
 */
void pin_cache_off(void);
void pin_cache_drop(const struct sock *sock);

/* An unused entry stays in the cache at least this long: 2 s, less a few clock ticks. */
#define PIN_CACHE_LEAST_MS 1900

struct lookups {
	uint64_t hits;
	uint64_t misses;
};

struct lookups pin_cache_lookups(void);
struct lookups pin_cache_since(struct lookups before);

#endif
