/* SPDX-License-Identifier: GPL-2.0 */
/* Driver quirks: what an adapter's attributes do not say, or say wrongly. All of this comes from
 * reading the drivers' source. No other file looks at a driver's id.
 */
#ifndef RDS_IB_DRIVER_H
#define RDS_IB_DRIVER_H

#include <rdma/ib_verbs.h>

/* Returns the page size for MRs: the host's, or else the next smaller one that the adapter
 * supports. Returns 0 if the adapter has only larger pages.
 */
static inline u32 rds_ib_mr_page_size(const struct ib_device *ib)
{
	u32 sizes = ib->attrs.page_size_cap & GENMASK(PAGE_SHIFT, 0);

	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

/* Returns the most host pages that one MR can cover. */
static inline u32 rds_ib_mr_max_pages(const struct ib_device *ib)
{
	u32 entries = ib->attrs.max_fast_reg_page_list_len;

	/* irdma may store a longer list in two levels, but always posts it as if it had one. */
	if (ib->ops.driver_id == RDMA_DRIVER_IRDMA)
		entries = min(entries, 512U);
	/* qedr's directory of page lists has room for no more than this. */
	if (ib->ops.driver_id == RDMA_DRIVER_QEDR)
		entries = min(entries, 8192U);
	return entries / (PAGE_SIZE / rds_ib_mr_page_size(ib));
}

/* Tests whether all access through a key has ended once its local invalidation completes.
 *
 * That is not so where the CPU moves the data, because the driver checks the key first and copies
 * afterwards. Soft-RoCE checks each packet, so one more packet can land in a page that has been
 * unpinned. hfi1 checks only the first packet, so the rest of a transfer can. hns cannot invalidate
 * at all.
 */
static inline bool rds_ib_can_invalidate(struct ib_device *ib)
{
	return !ib_uses_virt_dma(ib) && ib->ops.driver_id != RDMA_DRIVER_HNS;
}

/* bnxt_re may grant room for inline data, but does not send inline data for kernel users. */
static inline bool rds_ib_can_inline(const struct ib_device *ib)
{
	return ib->ops.driver_id != RDMA_DRIVER_BNXT_RE;
}

/* Tests whether an error from the other end is reported on the work request that caused it. irdma
 * flushes the queue, and reports the error on the oldest request that it has not yet retired.
 */
static inline bool rds_ib_reports_failed_wr(const struct ib_device *ib)
{
	return ib->ops.driver_id != RDMA_DRIVER_IRDMA;
}

/* Soft-RoCE's bugs are described where they are worked around. */
static inline bool rds_ib_is_soft_roce(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_RXE;
}

/* Tests whether @net can use the adapter. An older Soft-RoCE has GIDs in any namespace, but sends
 * and receives only in the initial one.
 */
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
