/* SPDX-License-Identifier: GPL-2.0 */
/* The interface through which a window gets a key from an adapter. memory/ is the caller and knows
 * nothing of adapters. A transport that has adapters implements struct rds_key_ops.
 */
#ifndef RDS_TRANSPORT_KEY_H
#define RDS_TRANSPORT_KEY_H

#include "addr.h"
#include "transport/memory.h"

/* A cookie is what a remote host needs to reach a window. Its low half is the key. Its high half
 * is the base: the address by which remote hosts refer to the window's first byte.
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

/**
 * struct rds_key_spec - the key that a caller asks for
 * @net: the network namespace of @addr
 * @addr: a local address. The key is made on the adapter that has this address.
 * @zone: the zone in whose protection domain the key works, or NULL for the default zone
 * @span: the pinned bytes that the key opens
 * @access: the rights that the key grants, as RDS_ACCESS_* flags
 *
 * The struct is needed only during the call to bind. The caller keeps the pages of @span pinned
 * until it has revoked the key.
 */
struct rds_key_spec {
	struct net *net;
	const struct rds_addr *addr;
	const struct rds_zone *zone;
	struct rds_span span;
	u32 access;
};

/**
 * enum rds_side - whose view of a window a sync brings up to date
 * @RDS_FOR_CPU: the CPU is to see what the adapter has written
 * @RDS_FOR_DEVICE: the adapter is to see what the CPU has written
 *
 * The two views differ only where DMA is not coherent, or goes through bounce buffers.
 */
enum rds_side {
	RDS_FOR_CPU,
	RDS_FOR_DEVICE,
};

/**
 * struct rds_key - an adapter's key, as the core sees it
 * @ops: the operations of the transport that made the key
 * @cookie: the key and its base address; see rds_cookie()
 * @cpu_is_current: revoking the key must not sync its memory for the CPU. With bounce buffers,
 *	that sync would overwrite whatever has been stored there since the application was given
 *	the data. It is false when bind returns, and from then on only the core writes it. No lock
 *	covers it, so use READ_ONCE() and WRITE_ONCE().
 *
 * The transport embeds this in an object of its own, and sets @ops and @cookie, which are fixed
 * until the key is revoked. One window owns the key from bind to revoke. If the adapter is removed
 * in between, the key stops working, but the struct stays valid and must still be revoked.
 */
struct rds_key {
	const struct rds_key_ops *ops;
	u64 cookie;
	bool cpu_is_current;
};

/**
 * struct rds_key_ops - how the core makes, syncs and revokes an adapter's keys
 *
 * Calls for different keys may run concurrently. The transport does its own locking against the
 * removal of an adapter.
 */
struct rds_key_ops {
	/**
	 * @bind: Map the memory for DMA, and register a key for exactly the bytes and rights in
	 * the spec. The key works, for any peer, as soon as the call returns. The caller owns it,
	 * and gives it back through @revoke.
	 *
	 * Context: Process context. May sleep.
	 *
	 * Return: The key, or an ERR_PTR(): -ENODEV if no adapter has the address, -EMSGSIZE if the
	 * span is too long for the adapter, -EAGAIN if the adapter cannot provide a key at present,
	 * -EBUSY if the pages cannot be mapped, -EINTR if the caller was killed, or -ENOMEM.
	 */
	struct rds_key *(*bind)(const struct rds_key_spec *spec);

	/**
	 * @max_len: Find the longest span for which the adapter that has a local address can make
	 * a key, however the span is aligned.
	 *
	 * Context: Process context. May sleep.
	 *
	 * Return: The length in bytes, 0 if no adapter has the address, or -ENOMEM.
	 */
	s64 (*max_len)(struct net *net, const struct rds_addr *addr);

	/**
	 * @revoke: Invalidate a key, unmap its memory and free it. The memory is first synced for
	 * the CPU, unless &rds_key.cpu_is_current is set. On return, no access through the key is
	 * running and none can start, so the caller may unpin the pages. This cannot fail: if the
	 * adapter will not give the key up, the transport keeps the pages from being reused.
	 *
	 * Context: Process context. May sleep. The caller may hold &rds_window_set.reap_lock, and
	 * ensures that no @sync of this key is running or will follow.
	 */
	void (*revoke)(struct rds_key *key);

	/**
	 * @sync: Bring one side's view of a range up to date. The offset counts from the key's
	 * first byte, and the range must lie inside the key's span. No byte outside the range is
	 * touched. It does nothing once the adapter has been removed.
	 *
	 * Context: Process context, with &rds_window.use held. Does not sleep. Several syncs of one
	 * key may be called concurrently.
	 */
	void (*sync)(struct rds_key *key, size_t offset, size_t len, enum rds_side side);
};

#endif
