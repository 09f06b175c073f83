// SPDX-License-Identifier: GPL-2.0
/* Compile tests that find out what the target kernel has. Its version number does not say, because
 * distributions backport.
 *
 * Kbuild compiles this file once for each FEATURE_X, and defines RDS_HAVE_X for compat.h if that
 * succeeds. The tests are in the order of the kernel's changes, each with its release if known.
 */

/* 6.2, and later point releases of 6.1. */
#ifdef FEATURE_TIMER_DELETE_SYNC
#include <linux/timer.h>
void *feature = timer_delete_sync;
#endif

/* 6.2 */
#ifdef FEATURE_SOCK_CUSTOM_SOCKOPT
#include <linux/net.h>
int feature = SOCK_CUSTOM_SOCKOPT;
#endif

/* 6.5 removed sendpage. An earlier kernel may define MSG_SPLICE_PAGES, but its TCP ignores it. */
#ifdef FEATURE_SENDPAGE
#include <linux/net.h>
void *feature = kernel_sendpage;
#endif

/* 6.6 */
#ifdef FEATURE_SIZED_SYSCTL_TABLES
#include <linux/sysctl.h>
void *feature = register_sysctl_sz;
#endif

/* 6.10 */
#ifdef FEATURE_UBUF_INFO_OPS
#include <linux/skbuff.h>
struct ubuf_info_ops feature;
#endif

/* 6.11 */
#ifdef FEATURE_CONST_SYSCTL_HANDLERS
#include <linux/sysctl.h>
int (*feature)(const struct ctl_table *, int, void *, size_t *, loff_t *) = proc_dointvec;
#endif

/* 6.12 */
#ifdef FEATURE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#endif

/* 6.17 */
#ifdef FEATURE_WQ_PERCPU
#include <linux/workqueue.h>
int feature = WQ_PERCPU;
#endif

/* 6.17 */
#ifdef FEATURE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
void *feature = &system_dfl_wq;
#endif

/* 6.19. Some stable kernels have the type without using it. */
#ifdef FEATURE_SOCKADDR_UNSIZED
#include <linux/net.h>
int (*feature)(struct socket *, struct sockaddr_unsized *, int) = kernel_bind;
#endif

#ifdef FEATURE_RDMA_RESTRICT_NODE_TYPE
#include <rdma/rdma_cm.h>
void *feature = rdma_restrict_node_type;
#endif
