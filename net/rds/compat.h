/* SPDX-License-Identifier: GPL-2.0 */
/* The code is written for the newest kernel in a full configuration. This gives older and
 * smaller ones the same spellings, and Kbuild includes it in every file. The RDS_HAVE_* names
 * come from probes.c.
 */
#ifndef RDS_COMPAT_H
#define RDS_COMPAT_H

#include <linux/bvec.h>
#include <linux/dma-mapping.h>
#include <linux/net.h>
#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "probes.h"

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "RDS needs Linux 6.1 or later"
#endif

#ifdef RDS_HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef RDS_HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

#ifndef RDS_HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

/* Whether a socket can ask to be given the options of SOL_SOCKET. */
#ifdef RDS_HAVE_SOCK_CUSTOM_SOCKOPT
#define RDS_SEES_SOL_SOCKET		true
#define rds_ask_for_sol_socket(sock)	set_bit(SOCK_CUSTOM_SOCKOPT, &(sock)->flags)
#else
#define RDS_SEES_SOL_SOCKET		false
#define rds_ask_for_sol_socket(sock)	do { } while (0)
#endif

#ifndef RDS_HAVE_WQ_PERCPU
#define WQ_PERCPU		0
#endif

#ifndef RDS_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq		system_unbound_wq
#endif

#ifdef RDS_HAVE_RDMA_RESTRICT_NODE_TYPE
#define RDS_CAN_RESTRICT_NODE_TYPE		true
#else
#define RDS_CAN_RESTRICT_NODE_TYPE		false
#define rdma_restrict_node_type(id, type)	do { } while (0)
#endif

#ifndef DMA_ATTR_DEBUGGING_IGNORE_CACHELINES
#define DMA_ATTR_DEBUGGING_IGNORE_CACHELINES	0
#endif

/* The flags are optional, and GFP_KERNEL by default. */
#ifndef kzalloc_obj
#define rds_second(first, second, ...)	second
#define rds_gfp(...)			rds_second(, ##__VA_ARGS__, GFP_KERNEL)
#define kmalloc_obj(obj, ...)		kmalloc(sizeof(obj), rds_gfp(__VA_ARGS__))
#define kzalloc_obj(obj, ...)		kzalloc(sizeof(obj), rds_gfp(__VA_ARGS__))
#define kzalloc_objs(obj, n, ...)	kcalloc(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#define kvmalloc_objs(obj, n, ...)	kvmalloc_array(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#define kvzalloc_objs(obj, n, ...)	kvcalloc(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#endif

/* Older kernels need an empty last entry, which newer ones refuse. */
#ifdef RDS_HAVE_SIZED_SYSCTL_TABLES
#define RDS_SYSCTL_END
#define RDS_SYSCTL_ENDS 0
#else
#define RDS_SYSCTL_END {}
#define RDS_SYSCTL_ENDS 1
#endif

#ifdef RDS_HAVE_CONST_SYSCTL_HANDLERS
#define rds_ctl_table	const struct ctl_table
#else
#define rds_ctl_table	struct ctl_table
#endif

/* Whether a long-term pin for reading gives a private mapping its own page first. No header
 * shows that. A backport goes unnoticed, which is safe: the pin is then taken for writing.
 */
#define RDS_READ_PIN_UNSHARES	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

/* Whether Soft-RoCE works outside the initial namespace. No header shows that either. */
#define RDS_SOFT_ROCE_HAS_NETNS	(LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0))

/* @function drops one reference to @ubuf. */
#ifndef RDS_HAVE_UBUF_INFO_OPS
#define rds_ubuf_set_callback(ubuf, function)	((ubuf)->callback = (function))
#else
#define rds_ubuf_set_callback(ubuf, function) do {			\
	static const struct ubuf_info_ops ops = { .complete = (function) };	\
									\
	(ubuf)->ops = &ops;						\
} while (0)
#endif

/* Before this, Soft-RoCE sends what is fenced behind a READ that it has wrongly called complete;
 * see rds_ib_sendq_needs_witness(). Its requester and its completer were then two tasks.
 */
#define RDS_SOFT_ROCE_FENCES_READS	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0))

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
 */
static inline int rds_splice_pages(struct socket *sock, const struct bio_vec *pieces,
				   unsigned int count, size_t size, int flags)
{
#ifdef RDS_HAVE_SENDPAGE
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
