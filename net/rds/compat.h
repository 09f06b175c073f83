/* SPDX-License-Identifier: GPL-2.0 */
/* The code is written for the newest kernel in a full configuration. This header gives older and
 * smaller kernels the same API, and Kbuild includes it in every file.
 *
 * The RDS_HAVE_* names come from the compile tests in features.c. Version numbers are compared only
 * for behaviour that no header shows.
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

#include "features.h"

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

/* RDS_SEES_SOL_SOCKET says whether a protocol can ask to handle SOL_SOCKET's options itself. */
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

/* As in newer kernels, the GFP flags are an optional last argument, and default to GFP_KERNEL. */
#ifndef kzalloc_obj
#define rds_second(first, second, ...)	second
#define rds_gfp(...)			rds_second(, ##__VA_ARGS__, GFP_KERNEL)
#define kmalloc_obj(obj, ...)		kmalloc(sizeof(obj), rds_gfp(__VA_ARGS__))
#define kzalloc_obj(obj, ...)		kzalloc(sizeof(obj), rds_gfp(__VA_ARGS__))
#define kzalloc_objs(obj, n, ...)	kcalloc(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#define kvmalloc_objs(obj, n, ...)	kvmalloc_array(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#define kvzalloc_objs(obj, n, ...)	kvcalloc(n, sizeof(obj), rds_gfp(__VA_ARGS__))
#endif

/* Older kernels need an empty entry at the end of a sysctl table, and newer ones refuse it. */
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

/* From 6.2, a long-term pin for reading first gives a private mapping its own copy of the page. A
 * backport goes unnoticed, which is safe, because the pin is then taken for writing.
 */
#define RDS_READ_PIN_UNSHARES	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

/* From 7.3, Soft-RoCE works outside the initial network namespace. */
#define RDS_SOFT_ROCE_HAS_NETNS	(LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0))

/* Set the completion callback of a zero-copy buffer. Each call of @function drops one reference. */
#ifndef RDS_HAVE_UBUF_INFO_OPS
#define rds_ubuf_set_callback(ubuf, function)	((ubuf)->callback = (function))
#else
#define rds_ubuf_set_callback(ubuf, function) do {			\
	static const struct ubuf_info_ops ops = { .complete = (function) };	\
									\
	(ubuf)->ops = &ops;						\
} while (0)
#endif

/* Before 6.10, Soft-RoCE's requester and completer are two tasks. It can then wrongly take a READ
 * for complete, and send the request that is fenced behind it; see rds_ib_sendq_defers_signal().
 */
#define RDS_SOFT_ROCE_FENCES_READS	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0))

/* Without MMU notifiers nothing enters the pin cache. Such a kernel may have no interval trees
 * either, and has no stubs for them.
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

/* Give TCP the @size bytes in @pieces, by reference and without waiting. @flags is 0 or MSG_MORE.
 * Returns how many bytes TCP took, or a negative errno. A kernel with sendpage takes only the first
 * piece in each call.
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
