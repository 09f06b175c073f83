/* SPDX-License-Identifier: GPL-2.0 */
/* Gives Linux 6.1, and small configurations, the spellings of a full 6.12. No other file checks
 * the version.
 */
#ifndef RDS_COMPAT_H
#define RDS_COMPAT_H

#include <linux/bvec.h>
#include <linux/net.h>
#include <linux/skbuff.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#include <asm/unaligned.h>
#else
#include <linux/unaligned.h>
#endif

/* Older kernels need an empty last entry, which newer ones refuse. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
#define RDS_SYSCTL_END {}
#define RDS_SYSCTL_ENDS 1
#else
#define RDS_SYSCTL_END
#define RDS_SYSCTL_ENDS 0
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
#define rds_ctl_table	struct ctl_table
#else
#define rds_ctl_table	const struct ctl_table
#endif

/* Whether a long-term pin for reading gives a private mapping its own page first. */
#define RDS_READ_PIN_UNSHARES	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

/* @function drops one reference to @ubuf. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 10, 0)
#define rds_ubuf_set_callback(ubuf, function)	((ubuf)->callback = (function))
#else
#define rds_ubuf_set_callback(ubuf, function) do {			\
	static const struct ubuf_info_ops ops = { .complete = (function) };	\
									\
	(ubuf)->ops = &ops;						\
} while (0)
#endif

/* Without MMU notifiers nothing enters the pin cache. The kernel then has no interval trees
 * either, and no stubs for them.
 */
#ifndef CONFIG_MMU_NOTIFIER
#define mmu_interval_notifier_insert(...)	(-EOPNOTSUPP)
#define mmu_interval_notifier_remove(...)	do { } while (0)
#define mmu_interval_set_seq(...)		do { } while (0)
#define mmu_interval_read_begin(...)		0
#define mmu_interval_read_retry(...)		true
#define interval_tree_insert(...)		do { } while (0)
#define interval_tree_remove(...)		do { } while (0)
#define interval_tree_iter_first(...)		NULL
#define interval_tree_iter_next(...)		NULL
#endif

/* Offers TCP @size bytes in @count pieces, by reference and without waiting.
 * @flags is 0 or MSG_MORE. Returns how many bytes it took.
 * 6.1 defines MSG_SPLICE_PAGES, but ignores it.
 */
static inline int rds_splice_pages(struct socket *sock, const struct bio_vec *pieces,
				   unsigned int count, size_t size, int flags)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 5, 0)
	int more = count > 1 ? MSG_MORE | MSG_SENDPAGE_NOTLAST : flags;

	return kernel_sendpage(sock, pieces->bv_page, pieces->bv_offset, pieces->bv_len,
			       MSG_DONTWAIT | MSG_NOSIGNAL | more);
#else
	struct msghdr mh = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_SPLICE_PAGES | flags };

	iov_iter_bvec(&mh.msg_iter, ITER_SOURCE, pieces, count, size);
	return sock_sendmsg(sock, &mh);
#endif
}

#endif
