/* SPDX-License-Identifier: GPL-2.0 */
/* What an adapter's attributes do not say, or say wrongly. All of it comes from reading the
 * drivers, and no other file tests for one.
 */
#ifndef RDS_IB_DRIVER_H
#define RDS_IB_DRIVER_H

#include <rdma/ib_verbs.h>

/* An MR's pages are the host's, or else the next smaller that the adapter has. Returns 0 if it
 * has only larger ones.
 */
static inline u32 rds_ib_mr_page_size(const struct ib_device *ib)
{
	u32 sizes = ib->attrs.page_size_cap & GENMASK(PAGE_SHIFT, 0);

	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

/* The most pages of the host's that one MR can cover. */
static inline u32 rds_ib_mr_max_pages(const struct ib_device *ib)
{
	u32 entries = ib->attrs.max_fast_reg_page_list_len;

	/* A longer list may be stored in two levels, but is always posted as if it had one. */
	if (ib->ops.driver_id == RDMA_DRIVER_IRDMA)
		entries = min(entries, 512U);
	/* Its directory of page lists has room for no more. */
	if (ib->ops.driver_id == RDMA_DRIVER_QEDR)
		entries = min(entries, 8192U);
	return entries / (PAGE_SIZE / rds_ib_mr_page_size(ib));
}

/* Whether no byte moves through a key once its local invalidation has completed.
 *
 * Where the CPU moves the data, it checks the key before it copies: Soft-RoCE for each packet,
 * and hfi1 only for the first of a transfer. hns cannot invalidate at all.
 */
static inline bool rds_ib_can_invalidate(struct ib_device *ib)
{
	return !ib_uses_virt_dma(ib) && ib->ops.driver_id != RDMA_DRIVER_HNS;
}

/* bnxt_re may grant room for inline data, but does not send a kernel user's. */
static inline bool rds_ib_can_inline(const struct ib_device *ib)
{
	return ib->ops.driver_id != RDMA_DRIVER_BNXT_RE;
}

/* Whether an error from the other end is reported on the request that caused it. irdma flushes
 * the queue, and gives the error to the oldest request that it has not yet retired.
 */
static inline bool rds_ib_blames_exactly(const struct ib_device *ib)
{
	return ib->ops.driver_id != RDMA_DRIVER_IRDMA;
}

/* Its own faults are described where they are worked around. */
static inline bool rds_ib_is_soft_roce(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_RXE;
}

/* An older Soft-RoCE has GIDs in any namespace, but sends and receives only in the first. */
static inline bool rds_ib_works_in(const struct ib_device *ib, const struct net *net)
{
	return rdma_dev_access_netns(ib, net) &&
	       (RDS_SOFT_ROCE_HAS_NETNS || !rds_ib_is_soft_roce(ib) || net_eq(net, &init_net));
}

/* Soft-iWARP's listeners are sockets of the host's TCP. */
static inline bool rds_ib_is_soft_iwarp(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_SIW;
}

#endif
