// SPDX-License-Identifier: GPL-2.0
/* Finds out what the target kernel has. Distributions backport, so its version does not tell.
 *
 * Kbuild compiles this file once for each PROBE_X, and defines RDS_HAVE_X for compat.h if that
 * works. They stand in the order of the changes, with the release where that is known.
 */

/* 6.2, and later point releases of 6.1. */
#ifdef PROBE_TIMER_DELETE_SYNC
#include <linux/timer.h>
void *probe = timer_delete_sync;
#endif

/* 6.2 */
#ifdef PROBE_SOCK_CUSTOM_SOCKOPT
#include <linux/net.h>
int probe = SOCK_CUSTOM_SOCKOPT;
#endif

/* 6.5 removed it. Until then TCP defines MSG_SPLICE_PAGES, perhaps, but ignores it. */
#ifdef PROBE_SENDPAGE
#include <linux/net.h>
void *probe = kernel_sendpage;
#endif

/* 6.6 */
#ifdef PROBE_SIZED_SYSCTL_TABLES
#include <linux/sysctl.h>
void *probe = register_sysctl_sz;
#endif

/* 6.10 */
#ifdef PROBE_UBUF_INFO_OPS
#include <linux/skbuff.h>
struct ubuf_info_ops probe;
#endif

/* 6.11 */
#ifdef PROBE_CONST_SYSCTL_HANDLERS
#include <linux/sysctl.h>
int (*probe)(const struct ctl_table *, int, void *, size_t *, loff_t *) = proc_dointvec;
#endif

/* 6.12 */
#ifdef PROBE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#endif

/* 6.17 */
#ifdef PROBE_WQ_PERCPU
#include <linux/workqueue.h>
int probe = WQ_PERCPU;
#endif

/* 6.17 */
#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
void *probe = &system_dfl_wq;
#endif

/* 6.19. Some stable kernels have the type without using it. */
#ifdef PROBE_SOCKADDR_UNSIZED
#include <linux/net.h>
int (*probe)(struct socket *, struct sockaddr_unsized *, int) = kernel_bind;
#endif

#ifdef PROBE_RDMA_RESTRICT_NODE_TYPE
#include <rdma/rdma_cm.h>
void *probe = rdma_restrict_node_type;
#endif
