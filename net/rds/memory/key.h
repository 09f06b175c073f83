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

/* Embedded in the transport's own object. It outlives its adapter, harmlessly. */
struct rds_key {
	const struct rds_key_ops *ops;
	u64 cookie;
};

struct rds_key_ops {
	/* A live key for exactly @pin, on the adapter under @addr. May sleep. */
	struct rds_key *(*bind)(const struct rds_addr *addr,
				const struct rds_pin *pin);
	/* Frees the key. On return no access through it is running or will run. */
	void (*revoke)(struct rds_key *key);
	/* Make each side's writes visible to the other. These do not sleep. */
	void (*sync_for_cpu)(struct rds_key *key);
	void (*sync_for_device)(struct rds_key *key);
	void (*sync_range_for_device)(struct rds_key *key, size_t offset, size_t len);
};

#endif
