/* SPDX-License-Identifier: GPL-2.0 */
/* As much of the kernel as the fuzzed files need, for one thread. The compiler reads this ahead of
 * each file, and the kernel headers that the file includes are empty. When a fuzzed file starts to
 * use something new from the kernel, add it to this folder.
 */
#ifndef FUZZ_SHIM_KERNEL_H
#define FUZZ_SHIM_KERNEL_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <linux/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;
#define ktime_t			s64
#define gfp_t			unsigned int
#define atomic_t		int
#define atomic64_t		s64
#define refcount_t		int
#define spinlock_t		int
#define seqlock_t		int
#define kuid_t			int

#define __packed		__attribute__((packed))
#define __percpu
#define __rcu
#define __releases(...)
#define EXPORT_SYMBOL_GPL(...)
#define __acquires(...)

#define U8_MAX			UINT8_MAX
#define U32_MAX			UINT32_MAX
#define U64_MAX			UINT64_MAX
#define BITS_PER_BYTE		8
#define SZ_1K			1024
#define SZ_2K			(2 * SZ_1K)
#define SZ_4K			(4 * SZ_1K)
#define SZ_16K			(16 * SZ_1K)
#define SZ_32K			(32 * SZ_1K)
#define SZ_64K			(64 * SZ_1K)
#define SZ_256K			(256 * SZ_1K)
#define SZ_1M			(SZ_1K * SZ_1K)
#define SZ_4M			(4 * SZ_1M)
#define SZ_256M			(256 * SZ_1M)

#undef static_assert
#define static_assert(claim)	_Static_assert(claim, #claim)
#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define sizeof_field(type, ...)	sizeof(((type *)0)->__VA_ARGS__)
#define offsetofend(type, m)	(offsetof(type, m) + sizeof_field(type, m))
#define container_of(p, type, m) ((type *)((char *)(p) - offsetof(type, m)))
#define DECLARE_FLEX_ARRAY(type, name)	type name[0]
#define ERR_PTR(err)		((void *)(long)(err))
#define PTR_ERR(pointer)	((long)(pointer))
#define IS_ERR(pointer)		((unsigned long)(pointer) >= -4095UL)
#define min			MIN
#define min_t(type, a, b)	MIN((type)(a), (type)(b))
#define max			MAX
#define max_t(type, a, b)	MAX((type)(a), (type)(b))
#define lower_32_bits(n)	((u32)(n))
#define upper_32_bits(n)	((u32)((n) >> 32))
#define ilog2(n)		(63 - __builtin_clzll(n))

/* Stands for a function that is compiled in, but that no input should reach. */
#define not_shimmed(...)	(abort(), 0)

#define cpu_to_be16		htobe16
#define cpu_to_be32		htobe32
#define cpu_to_be64		htobe64
#define be16_to_cpu		be16toh
#define be32_to_cpu		be32toh
#define be64_to_cpu		be64toh
#define le64_to_cpu		le64toh

#define load_as(type, from)	(*(type *)memcpy(&(type){ 0 }, from, sizeof(type)))
#define store_as(type, n, to)	memcpy(to, &(type){ n }, sizeof(type))
#define get_unaligned(from)	load_as(typeof(*(from)), from)
#define get_unaligned_be16(p)	be16toh(load_as(u16, p))
#define get_unaligned_be32(p)	be32toh(load_as(u32, p))
#define get_unaligned_be64(p)	be64toh(load_as(u64, p))
#define put_unaligned_be16(n, p) store_as(u16, htobe16(n), p)
#define put_unaligned_be32(n, p) store_as(u32, htobe32(n), p)
#define put_unaligned_be64(n, p) store_as(u64, htobe64(n), p)

#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#define atomic_read(p)		(*(p))
#define atomic_set(p, value)	(*(p) = (value))
#define atomic_xchg(p, value)	__atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define atomic_dec(p)		(--*(p))
#define atomic_long_sub(n, p)	(*(p) -= (n))
#define atomic_long_add_return(n, p) (*(p) += (n))
#define atomic_set_release	atomic_set
#define atomic64_read		atomic_read
#define atomic64_set		atomic_set
#define smp_load_acquire	atomic_read
#define smp_store_release	atomic_set
#define refcount_read		atomic_read
#define refcount_set		atomic_set
#define refcount_inc(p)		(++*(p))
#define refcount_dec_and_test(p) (!atomic_dec(p))
#define this_cpu_add(x, n)	((x) += (n))
#define spin_lock(lock)		assert(!atomic_xchg(lock, 1))
#define spin_unlock(lock)	assert(atomic_xchg(lock, 0))
#define spin_lock_bh		spin_lock
#define spin_unlock_bh		spin_unlock
#define lockdep_assert_held(lock) assert(*(lock))
#define smp_mb__before_atomic()	/* there is one thread */
#define smp_acquire__after_ctrl_dep()
#define ktime_get_ns()		1
#define jiffies			1

/* No tracepoint is on. */
#define RDS_TRACE_H
#define trace_rds_message_drop(...)

struct completion {};

#define complete(done)	((void)(done))

#define atomic_long_t	long

struct delayed_work {};
struct hlist_head {};
struct hlist_node {};
struct irq_poll {};
struct irq_work {};
struct llist_head {};
struct mutex {};	/* none is taken */
struct rcu_head {};
struct rhash_head {};
struct rhashtable {};
struct rhltable {};
struct work_struct {};
#define wait_queue_entry_t	int
#define wait_queue_head_t	int
#define wait_queue_func_t	int
#define DECLARE_HASHTABLE(name, ...)	int name

#define swap(...)			abort()
#define rcu_read_lock()			abort()
#define rcu_read_unlock()		abort()
#define rcu_dereference(p)		(p)
#define refcount_inc_not_zero		not_shimmed
#define bitmap_weight			not_shimmed
#define hash_add(...)			abort()
#define hash_del(...)			abort()
#define hash_for_each_possible(...)	for (abort();;)
#define list_for_each_entry_rcu(...)	for (abort();;)

struct list_head {
	struct list_head *next, *prev;
};

#define list_empty(list)		((list)->next == (list))
#define list_first_entry(list, type, m)	container_of((list)->next, type, m)
#define list_last_entry(list, type, m)	container_of((list)->prev, type, m)
#define list_first_entry_or_null(list, type, m) \
	(list_empty(list) ? NULL : list_first_entry(list, type, m))
#define list_for_each_entry_safe(entry, later, list, m) \
	for (entry = list_first_entry(list, typeof(*entry), m); \
	     &entry->m != (list) && (later = list_first_entry(&entry->m, typeof(*entry), m)); \
	     entry = later)

static inline void list_join(struct list_head *first, struct list_head *second)
{
	first->next = second;
	second->prev = first;
}

#define INIT_LIST_HEAD(list)	list_join(list, list)
#define list_del(node)		list_join((node)->prev, (node)->next)

static inline void list_add_tail(struct list_head *node, struct list_head *list)
{
	list_join(list->prev, node);
	list_join(node, list);
}

static inline void list_move_tail(struct list_head *node, struct list_head *list)
{
	list_del(node);
	list_add_tail(node, list);
}

static inline void list_splice_tail_init(struct list_head *from, struct list_head *to)
{
	while (!list_empty(from))
		list_move_tail(from->next, to);
}

/* Bitmaps are bytes here, which makes them little-endian too. */
#define DECLARE_BITMAP(name, bits)	u8 name[(bits) / 8]
#define test_bit_le(bit, map)		isset((const u8 *)(map), bit)
#define set_bit_le(bit, map)		setbit((u8 *)(map), bit)
#define clear_bit_le(bit, map)		clrbit((u8 *)(map), bit)
#define test_bit			test_bit_le
#define set_bit				set_bit_le
#define test_and_clear_bit		not_shimmed
#define __set_bit			set_bit_le
#define bitmap_copy(to, from, bits)	memcpy(to, from, (bits) / 8)
#define for_each_andnot_bit(bit, in, not_in, bits) \
	for ((bit) = 0; ((bit) = next_andnot_bit(in, not_in, bit, bits)) < (bits); (bit)++)

u32 next_andnot_bit(const u8 *in, const u8 *not_in, u32 bit, u32 bits);
bool bitmap_empty(const u8 *map, u32 bits);

#include "memory.h"
#include "network.h"

#endif
