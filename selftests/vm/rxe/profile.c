// SPDX-License-Identifier: GPL-2.0
/* The profiles of the adapters, and the registration of a device that imitates one of them.
 *
 * The profiles come from reading drivers/infiniband/hw/, whose files the comments name. No adapter
 * was measured, so where a driver asks its firmware for a limit, the number here is an assumption.
 *
 * Under every profile, the device has the imitated driver's ID and uses the DMA API. Its events
 * come from hard interrupts, a SEND can overtake the response to a READ, and an invalidation waits
 * for accesses in progress. User space cannot open the device, because libibverbs would mistake it
 * for the real adapter.
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/sizes.h>

#include "profile.h"

static const struct profile profiles[] = {
	{
		/* mlx5/main.c takes all but max_sge from the firmware. */
		.name = "mlx5",
		.driver_id = RDMA_DRIVER_MLX5,
		.max_sge = 30,
		.max_inline = 512,
		.max_mr_pages = 65536,
		.page_size_cap = ~(u64)(SZ_4K - 1),
		.max_rd_atom = 16,
		.max_init_rd_atom = 16,
		.ack_delay = 16,
		/* The firmware chooses the index, so assume that it reuses one. */
		.reuses_mr_index = true,
		.reports_last_wqe = true,	/* mlx5/qp.c */
	}, {
		/* The E810: irdma/verbs.c, user.h, main.h and icrdma_hw.[ch]. */
		.name = "irdma",
		.driver_id = RDMA_DRIVER_IRDMA,
		.max_sge = 13,
		.max_inline = 101,
		.max_mr_pages = 262144,
		.page_size_cap = SZ_4K | SZ_2M | SZ_1G,
		.max_rd_atom = 127,
		.max_init_rd_atom = 255,
		.srq = PROFILE_SRQ_ABSENT,
		/* pble.c may give a longer page list two levels, but verbs.c registers only one. */
		.safe_mr_pages = 512,
		/* hw.c flushes the queue with the error, and uk.c blames the ring's tail. */
		.blames_oldest = true,
		/* verbs.c cleans the CQ's ring, but not utils.c's list of flush completions. */
		.keeps_stale_cqes = true,
	}, {
		/* bnxt_re/ib_verbs.c, bnxt_re.h, qplib_sp.h, qplib_fp.h and qplib_res.h. */
		.name = "bnxt_re",
		.driver_id = RDMA_DRIVER_BNXT_RE,
		.max_sge = 6,
		.max_inline = 96,
		.max_mr_pages = 512,
		.page_size_cap = 0x7ffff000,
		.max_rd_atom = 126,
		.max_init_rd_atom = 126,
		.ack_delay = 16,
		/* This quirk is borrowed from vmw_pvrdma/pvrdma_srq.c, which has no profile. */
		.srq = PROFILE_SRQ_REFUSED,
		/* The firmware chooses the index, so assume that it reuses one. */
		.reuses_mr_index = true,
		/* ib_verbs.c copies the data to a place where qplib_fp.c does not look. */
		.loses_inline_data = true,
	}, {
		/* qedr/verbs.c, and qed_rdma.[ch] of its Ethernet driver. */
		.name = "qedr",
		.driver_id = RDMA_DRIVER_QEDR,
		.max_sge = 4,
		.max_inline = 256,
		.max_mr_pages = 16383,
		.page_size_cap = 0xfffff000,
		.max_rd_atom = 32,
		.max_init_rd_atom = 32,
		.ack_delay = 15,
		/* verbs.c gives a longer page list a directory, and then overwrites it. */
		.safe_mr_pages = 8192,
		.reuses_mr_index = true,	/* qed_rdma.c takes the lowest free index */
		.keeps_stale_cqes = true,	/* verbs.c never cleans a CQ */
	},
};

const struct profile *profile;
const struct ib_device_ops *soft_ops;

static int profile_set(const char *name, const struct kernel_param *param)
{
	for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
		if (sysfs_streq(name, profiles[i].name)) {
			profile = &profiles[i];
			return 0;
		}
	}
	return -EINVAL;
}

static int profile_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", profile ? profile->name : "");
}

static const struct kernel_param_ops profile_param_ops = { .set = profile_set, .get = profile_get };
module_param_cb(profile, &profile_param_ops, NULL, 0444);
MODULE_PARM_DESC(profile, "The adapter to imitate: mlx5, irdma, bnxt_re or qedr (default: none)");

enum rdma_driver_id profile_driver_id(void)
{
	return profile ? profile->driver_id : RDMA_DRIVER_RXE;
}

static void profile_set_limits(struct rxe_dev *rxe)
{
	struct ib_device_attr *attr = &rxe->attr;

	rxe->max_inline_data = profile->max_inline;
	attr->max_send_sge = profile->max_sge;
	attr->max_recv_sge = profile->max_sge;
	attr->max_sge_rd = profile->max_sge;
	attr->max_srq_sge = min(attr->max_srq_sge, profile->max_sge);
	attr->max_fast_reg_page_list_len = profile->max_mr_pages;
	attr->page_size_cap = profile->page_size_cap;
	attr->max_qp_rd_atom = profile->max_rd_atom;
	attr->max_qp_init_rd_atom = profile->max_init_rd_atom;
	attr->local_ca_ack_delay = profile->ack_delay;
	if (profile->srq == PROFILE_SRQ_ABSENT)
		attr->max_srq = 0;
}

static void profile_wrap_verbs(struct ib_device *ib)
{
	ib->ops.driver_id = profile->driver_id;
	ib->ops.alloc_ucontext = NULL;
	ib->ops.size_ib_cq = sizeof(struct profile_cq);
	ib->ops.create_cq = profile_create_cq;
	ib->ops.poll_cq = profile_poll_cq;
	ib->ops.destroy_cq = profile_destroy_cq;
	ib->ops.size_ib_srq = sizeof(struct profile_srq);
	ib->ops.create_srq = profile->srq == PROFILE_SRQ_ABSENT ? NULL : profile_create_srq;
	ib->ops.destroy_srq = profile_destroy_srq;
	ib->ops.post_send = profile_post_send;
	ib->ops.destroy_qp = profile_destroy_qp;
	ib->ops.alloc_mr = profile_alloc_mr;
	ib->ops.map_mr_sg = profile_map_mr_sg;
}

/* The kernel patches its receive path when the first socket asks for time stamps, and when the last
 * stops. Under QEMU 7.2, another CPU can then hit a stale breakpoint, which kills the guest. So
 * time stamps are turned on for good, before the other CPUs start.
 */
static void keep_timestamps_on(void)
{
	static bool is_on;

	if (!is_on && num_possible_cpus() > 1)
		net_enable_timestamp();
	is_on = true;
}

int profile_register_device(struct rxe_dev *rxe, const char *name, const struct ib_device_ops *ops)
{
	static struct device_dma_parameters dma_parms = { .max_segment_size = UINT_MAX };
	struct ib_device *ib = &rxe->ib_dev;
	int err;

	keep_timestamps_on();
	/* The module parameters in qp.c need these verbs wrapped even without a profile. */
	soft_ops = ops;
	ib->ops.size_ib_qp = sizeof(struct profile_qp);
	ib->ops.create_qp = profile_create_qp;
	ib->ops.modify_qp = profile_modify_qp;
	if (!profile)
		return ib_register_device(ib, name, NULL);

	profile_set_limits(rxe);
	profile_wrap_verbs(ib);
	/* The device is on no bus, so it serves as its own DMA device, through dma-direct. */
	ib->dev.dma_parms = &dma_parms;
	err = dma_coerce_mask_and_coherent(&ib->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	return ib_register_device(ib, name, &ib->dev);
}
