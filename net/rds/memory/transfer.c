// SPDX-License-Identifier: GPL-2.0
/* Turning the control messages of sendmsg() into operations. The socket creates an operation,
 * charges its pages to the user, and only then pins them with rds_transfer_pin().
 */
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "memory/transfer.h"
#include "transport/key.h"

/* Each local segment must be sane, and together they must fit in the remote range. */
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

/* Copies the list of local segments from user memory, and sets up @transfer->local for them. */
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
	/* The address saturates, so that a huge offset cannot wrap around into the window. */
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

/* RDS_RDMA_NOTIFY_ME asks for a report of any outcome, and RDS_RECVERR for one of a failure. */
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

/**
 * rds_transfer_create() - make a READ or WRITE from an RDS_CMSG_RDMA_ARGS control message
 * @args: the control message. The caller has limited @args->remote_vec.bytes, which in turn limits
 *	how much will be pinned.
 * @recverr: the socket has RDS_RECVERR set
 *
 * Nothing is pinned yet. The caller owns the transfer, and frees it with rds_transfer_free().
 *
 * Context: Process context. May sleep.
 * Return: The transfer, or an ERR_PTR(): -EINVAL if there is no local segment, one is not sane, or
 * they exceed the remote range; -EMSGSIZE if there are too many; -EFAULT; or -ENOMEM.
 */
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

	err = rds_transfer_read_segments(transfer, args);
	if (err)
		goto free_transfer;
	err = rds_transfer_add_report(transfer, args->flags, args->user_token, recverr);
	if (err)
		goto free_transfer;
	transfer->op.len = transfer->local.len;
	return transfer;

free_transfer:
	rds_transfer_free(transfer);
	return ERR_PTR(err);
}

/* A plain atomic becomes the masked one, with masks that have no effect. Its arguments are at the
 * same place in the union as the masked one's.
 */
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

/**
 * rds_transfer_create_atomic() - make an atomic operation from a control message
 * @type: the control message's type, which is one of the four RDS_CMSG_*ATOMIC_* values
 * @args: the control message
 * @recverr: the socket has RDS_RECVERR set
 *
 * Nothing is pinned yet. The caller owns the transfer, and frees it with rds_transfer_free().
 *
 * Context: Process context. May sleep.
 * Return: The transfer, or an ERR_PTR(): -EFAULT if the address for the old value is misaligned or
 * not sane, or -ENOMEM.
 */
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

	err = rds_scatter_init(&transfer->local, &result, 1);
	if (err)
		goto free_transfer;
	err = rds_transfer_add_report(transfer, args->flags, args->user_token, recverr);
	if (err)
		goto free_transfer;
	transfer->op.len = transfer->local.len;
	return transfer;

free_transfer:
	rds_transfer_free(transfer);
	return ERR_PTR(err);
}

/* Pins the local memory, which the caller has charged for. Only a WRITE leaves it unmodified. */
int rds_transfer_pin(struct rds_transfer *transfer, struct rds_pin_cache *cache)
{
	return rds_scatter_pin(&transfer->local, cache, !rds_transfer_writes(transfer));
}

/* Sets up @iter over the local memory, as the source of a WRITE and otherwise as the destination.
 * Returns @iter.
 */
struct iov_iter *rds_transfer_iter(const struct rds_transfer *transfer,
				   struct iov_iter *iter)
{
	iov_iter_bvec(iter, rds_transfer_writes(transfer) ? ITER_SOURCE : ITER_DEST,
		      transfer->local.runs, transfer->local.nr_runs, transfer->local.len);
	return iter;
}

/* Unpins the local memory and uncharges it. May sleep. A second call does nothing. */
void rds_transfer_unpin(struct rds_transfer *transfer)
{
	rds_scatter_unpin(&transfer->local);
	if (transfer->payer)
		rds_user_uncharge_transfer(transfer->payer, transfer->local.nr_pages);
	transfer->payer = NULL;
}

/* Frees @transfer, and its report if that was not delivered. May sleep if it still holds pins. */
void rds_transfer_free(struct rds_transfer *transfer)
{
	rds_transfer_unpin(transfer);
	kfree(transfer->report);
	kfree(transfer);
}
