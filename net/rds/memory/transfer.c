// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "memory/key.h"
#include "memory/transfer.h"

static int rds_transfer_check(const struct rds_iovec *segments,
			      const struct rds_rdma_args *args)
{
	u64 i, room = args->remote_vec.bytes;

	for (i = 0; i < args->nr_local; i++) {
		if (!rds_range_is_sane(&segments[i]) || segments[i].bytes > room)
			return -EINVAL;
		room -= segments[i].bytes;
	}
	return 0;
}

static int rds_transfer_read_segments(struct rds_transfer *transfer,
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
		err = rds_scatter_init(&transfer->local, segments, args->nr_local);
	kvfree(segments);
	return err;
}

static struct rds_transfer *rds_transfer_alloc(u64 cookie, u64 offset)
{
	struct rds_transfer *transfer = kzalloc_obj(*transfer, GFP_KERNEL_ACCOUNT);
	u64 addr;

	if (!transfer)
		return NULL;
	INIT_LIST_HEAD(&transfer->flow_node);
	/* An address that wraps must not come round into the window. */
	if (check_add_overflow((u64)rds_cookie_base(cookie), offset, &addr))
		addr = U64_MAX;
	transfer->op.addr = min_t(u64, addr, S64_MAX);
	transfer->op.key = rds_cookie_key(cookie);
	return transfer;
}

static u8 rds_transfer_kind(const struct rds_transfer *transfer)
{
	if (rds_operation_is_atomic(&transfer->op))
		return RDS_KIND_ATOMIC;
	return transfer->op.opcode == RDS_OP_READ ? RDS_KIND_READ : RDS_KIND_WRITE;
}

static int rds_transfer_add_report(struct rds_transfer *transfer, u64 flags, u64 token,
				   bool recverr)
{
	bool always = flags & RDS_RDMA_NOTIFY_ME;

	transfer->token = token;
	if (!always && !recverr)
		return 0;
	transfer->report = rds_report_alloc(token, rds_transfer_kind(transfer));
	if (!transfer->report)
		return -ENOMEM;
	transfer->report->only_failure = !always;
	return 0;
}

static struct rds_transfer *rds_transfer_finish(struct rds_transfer *transfer, int err)
{
	if (err) {
		rds_transfer_free(transfer);
		return ERR_PTR(err);
	}
	transfer->op.len = transfer->local.len;
	return transfer;
}

/* The caller has limited @args->remote_vec.bytes, which limits what is pinned. */
struct rds_transfer *rds_transfer_create(const struct rds_rdma_args *args, bool recverr)
{
	bool write = args->flags & RDS_RDMA_READWRITE;
	struct rds_transfer *transfer;
	int err;

	transfer = rds_transfer_alloc(args->cookie, args->remote_vec.addr);
	if (!transfer)
		return ERR_PTR(-ENOMEM);
	transfer->op.opcode = write ? RDS_OP_WRITE : RDS_OP_READ;
	transfer->fence = !write && (args->flags & RDS_RDMA_FENCE);
	transfer->unreported_read = !write && !(args->flags & RDS_RDMA_NOTIFY_ME);

	err = rds_transfer_read_segments(transfer, args) ?:
	      rds_transfer_add_report(transfer, args->flags, args->user_token, recverr);
	return rds_transfer_finish(transfer, err);
}

static void rds_operation_set_atomic(struct rds_operation *op, int type,
				     const struct rds_atomic_args *args)
{
	if (type == RDS_CMSG_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_FADD) {
		op->opcode = RDS_OP_ADD;
		op->value = args->m_fadd.add;
		op->mask = type == RDS_CMSG_ATOMIC_FADD ? 0 : args->m_fadd.nocarry_mask;
		return;
	}
	op->opcode = RDS_OP_SWAP;
	op->value = args->m_cswp.swap;
	op->compare = args->m_cswp.compare;
	op->mask = type == RDS_CMSG_ATOMIC_CSWP ? U64_MAX : args->m_cswp.swap_mask;
	op->compare_mask = type == RDS_CMSG_ATOMIC_CSWP ? U64_MAX : args->m_cswp.compare_mask;
}

/* @type is that of the control message. */
struct rds_transfer *rds_transfer_create_atomic(int type, const struct rds_atomic_args *args,
						bool recverr)
{
	struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rds_transfer *transfer;
	int err;

	if (!IS_ALIGNED(result.addr, sizeof(u64)) || !rds_range_is_sane(&result))
		return ERR_PTR(-EFAULT);
	transfer = rds_transfer_alloc(args->cookie, args->remote_addr);
	if (!transfer)
		return ERR_PTR(-ENOMEM);
	rds_operation_set_atomic(&transfer->op, type, args);

	err = rds_scatter_init(&transfer->local, &result, 1) ?:
	      rds_transfer_add_report(transfer, args->flags, args->user_token, recverr);
	return rds_transfer_finish(transfer, err);
}

/* Pins the memory at this end, which has been paid for. */
int rds_transfer_pin(struct rds_transfer *transfer, struct rds_pin_cache *cache)
{
	return rds_scatter_pin(&transfer->local, cache, !rds_transfer_writes(transfer));
}

/* Over the memory at this end, in the direction that the operation uses it. */
struct iov_iter *rds_transfer_iter(const struct rds_transfer *transfer,
				   struct iov_iter *iter)
{
	iov_iter_bvec(iter, rds_transfer_writes(transfer) ? ITER_SOURCE : ITER_DEST,
		      transfer->local.runs, transfer->local.nr_runs, transfer->local.len);
	return iter;
}

/* May sleep, and may be repeated. */
void rds_transfer_unpin(struct rds_transfer *transfer)
{
	rds_scatter_unpin(&transfer->local);
	if (transfer->payer)
		rds_user_uncharge_transfer(transfer->payer, transfer->local.nr_pages);
	transfer->payer = NULL;
}

/* May sleep. */
void rds_transfer_free(struct rds_transfer *transfer)
{
	rds_transfer_unpin(transfer);
	kfree(transfer->report);
	kfree(transfer);
}
