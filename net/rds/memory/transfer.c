// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "memory/key.h"
#include "memory/transfer.h"

static int rds_transfer_check(const struct rds_iovec *segments,
			      const struct rds_rdma_args *args)
{
	u64 i, total = 0;

	for (i = 0; i < args->nr_local; i++) {
		if (!rds_range_is_sane(&segments[i]))
			return -EINVAL;
		total += segments[i].bytes;
	}
	return total > args->remote_vec.bytes ? -EINVAL : 0;
}

static int rds_transfer_pin(struct rds_transfer *transfer,
			    const struct rds_rdma_args *args)
{
	struct rds_iovec *segments;
	int err;

	if (!args->nr_local)
		return -EINVAL;
	if (args->nr_local > UIO_MAXIOV)
		return -EMSGSIZE;
	segments = vmemdup_user(u64_to_user_ptr(args->local_vec_addr),
				args->nr_local * sizeof(*segments));
	if (IS_ERR(segments))
		return PTR_ERR(segments);

	err = rds_transfer_check(segments, args);
	if (!err)
		err = rds_pin_user(&transfer->local, segments, args->nr_local,
				   !transfer->write);
	kvfree(segments);
	return err;
}

/* The caller has limited @args->remote_vec.bytes, which limits what is pinned. */
struct rds_transfer *rds_transfer_create(const struct rds_rdma_args *args)
{
	struct rds_transfer *transfer;
	int err;

	transfer = kzalloc(sizeof(*transfer), GFP_KERNEL_ACCOUNT);
	if (!transfer)
		return ERR_PTR(-ENOMEM);

	/* An address that wraps must not come round into the window. */
	if (check_add_overflow((u64)rds_cookie_base(args->cookie),
			       args->remote_vec.addr, &transfer->remote_addr) ||
	    transfer->remote_addr > S64_MAX)
		transfer->remote_addr = S64_MAX;
	transfer->key = rds_cookie_key(args->cookie);
	transfer->write = args->flags & RDS_RDMA_READWRITE;
	transfer->fence = !transfer->write && (args->flags & RDS_RDMA_FENCE);
	transfer->report_success = args->flags & RDS_RDMA_NOTIFY_ME;
	transfer->report_failure = transfer->report_success;
	transfer->token = args->user_token;

	err = rds_transfer_pin(transfer, args);
	if (err) {
		kfree(transfer);
		return ERR_PTR(err);
	}
	return transfer;
}

/* Sleeps, unless the pages were unpinned before. */
void rds_transfer_free(struct rds_transfer *transfer)
{
	rds_unpin(&transfer->local);
	kfree(transfer);
}

/* Runs the transfer with the CPU. The caller has checked that it fits. */
void rds_transfer_copy(const struct rds_transfer *transfer,
		       const struct rds_pin *remote, size_t offset)
{
	struct iov_iter iter;
	unsigned int i;

	iov_iter_bvec(&iter, transfer->write ? ITER_DEST : ITER_SOURCE,
		      remote->runs, remote->nr_runs, remote->len);
	iov_iter_advance(&iter, offset);

	for (i = 0; i < transfer->local.nr_runs; i++) {
		const struct bio_vec *run = &transfer->local.runs[i];

		if (transfer->write)
			copy_page_to_iter(run->bv_page, run->bv_offset,
					  run->bv_len, &iter);
		else
			copy_page_from_iter(run->bv_page, run->bv_offset,
					    run->bv_len, &iter);
	}
}
