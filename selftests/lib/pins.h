/* SPDX-License-Identifier: GPL-2.0 */
/* What pinned memory costs its user, and the cache that keeps it pinned. */
#ifndef LIB_PINS_H
#define LIB_PINS_H

#include "sock.h"

#define PIN_CACHE_KIB "/proc/sys/net/rds/pin_cache_kib"
#define MAX_REGION_MIB "/proc/sys/net/rds/max_region_mib"
#define MAX_USER_KEYS "/proc/sys/net/rds/max_user_keys"
#define MAX_USER_PIN_KIB "/proc/sys/net/rds/max_user_pin_kib"

void limit_locked_memory(size_t bytes);

/* Without capabilities, until it acts as root again. */
void act_as(uid_t user);

/* Makes the caller a user who may lock ALLOWANCE pages. */
#define ALLOWANCE 32
void become_limited(void);

/* How many of those pages that user can still add as a region. */
int allowance_left(void);

/* The most pages, up to 1 MiB, that one more classic registration on @sock can have. */
int pages_registrable(const struct sock *sock);

/* For the rest of the case, so that RLIMIT_MEMLOCK alone limits classic registrations too. */
void pin_allowance_off(void);

/* For the rest of the case, so that a pin ends with its last use. Stock has no cache. */
void pin_cache_off(void);
void pin_cache_drop(const struct sock *sock);

/* An unused entry lasts this long at least: 2 s, less a few ticks of the kernel's clock. */
#define PIN_CACHE_LEAST_MS 1900

struct lookups {
	uint64_t hits;
	uint64_t misses;
};

struct lookups pin_cache_lookups(void);
struct lookups pin_cache_since(struct lookups before);

#endif
