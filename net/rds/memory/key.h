/* SPDX-License-Identifier: GPL-2.0 */
/* How a window gets a key from an adapter, without knowing of adapters. */
#ifndef RDS_MEMORY_KEY_H
#define RDS_MEMORY_KEY_H

#include "addr.h"
#include "memory/pin.h"

/* A cookie is what a peer needs to reach a window: its key in the low half, and
 * in the high half the remote address of its first byte.
 */
static inline u64 rds_cookie(u32 key, u32 base)
{
	return (u64)base << 32 | key;
}

static inline u32 rds_cookie_key(u64 cookie)
{
	return lower_32_bits(cookie);
}

static inline u32 rds_cookie_base(u64 cookie)
{
	return upper_32_bits(cookie);
}

struct rds_zone;

struct rds_key_spec {
	struct net *net;
	const struct rds_addr *addr;	/* the key is for the adapter under it */
	const struct rds_zone *zone;
	struct rds_span span;
	u32 access;			/* RDS_ACCESS_* */
};

/* Whose view of the memory a sync brings up to date. */
enum rds_side { RDS_FOR_CPU, RDS_FOR_DEVICE };

/* Embedded in the transport's own object. It outlives its adapter, harmlessly. */
struct rds_key {
	const struct rds_key_ops *ops;
	u64 cookie;
	/* The application has been given the data, and may have written there since. With
	 * bounce buffers, a last sync for the CPU would undo that.
	 */
	bool cpu_is_current;
};

struct rds_key_ops {
	/* A live key for exactly those bytes and rights. May sleep. */
	struct rds_key *(*bind)(const struct rds_key_spec *spec);
	/* The most bytes that a key for that address can have at any alignment: 0 with no
	 * adapter under it, or -ENOMEM. May sleep.
	 */
	s64 (*longest)(struct net *net, const struct rds_addr *addr);
	/* Frees the key. On return no access through it is running or will run. */
	void (*revoke)(struct rds_key *key);
	/* For exactly those of its bytes. Does not sleep. */
	void (*sync)(struct rds_key *key, size_t offset, size_t len, enum rds_side side);
};

#endif
