/* SPDX-License-Identifier: GPL-2.0 */
/* Application memory that the core has pinned, in the forms in which a transport is given it.
 * A transport only reads these structs. memory/ builds and frees them.
 */
#ifndef RDS_TRANSPORT_MEMORY_H
#define RDS_TRANSPORT_MEMORY_H

#include <linux/bvec.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "operation.h"

/* The DMA API's default limit on a segment's length, for a device that has not set its own. */
#define RDS_SEGMENT_MAX	SZ_64K

/**
 * struct rds_span - a range of bytes in pinned pages
 * @pages: the pages that the range touches, in order
 * @offset: where the range starts in the first page; less than PAGE_SIZE
 * @len: the length of the range in bytes
 *
 * A span holds no reference. @pages points into the array of a struct rds_pin, so the span is valid
 * only while that pin is held.
 */
struct rds_span {
	struct page **pages;
	unsigned int offset;
	size_t len;
};

static inline unsigned long rds_span_pages(const struct rds_span *span)
{
	return PFN_UP(span->offset + span->len);
}

/* Tests whether a range lies inside @span. No value of @offset or @len can overflow the test. */
static inline bool rds_span_holds(const struct rds_span *span, u64 offset, u64 len)
{
	return offset <= span->len && len <= span->len - offset;
}

/* Returns the @len bytes at @offset in @span. The caller has checked that they lie inside it. */
static inline struct rds_span rds_span_part(const struct rds_span *span, size_t offset, size_t len)
{
	offset += span->offset;
	return (struct rds_span) { span->pages + PFN_DOWN(offset), offset_in_page(offset), len };
}

/* Removes from @span the bytes that lie in its first page, and returns them. */
static inline struct rds_span rds_span_take_page(struct rds_span *span)
{
	struct rds_span first = *span;

	first.len = min_t(size_t, span->len, PAGE_SIZE - span->offset);
	*span = rds_span_part(span, first.len, span->len - first.len);
	return first;
}

/**
 * struct rds_scatter - the local memory of an operation, made of any number of pinned ranges
 * @runs: exactly the bytes of the ranges, in order. Each run is physically contiguous, and a run
 *	is extended by further pages only up to RDS_SEGMENT_MAX.
 * @nr_runs: the number of entries in @runs; 0 until the ranges are pinned
 * @nr_pages: the pages that the ranges touch, counted once for each range. This is what the
 *	operation is charged for, and an upper bound on @nr_runs.
 * @len: the total length in bytes
 * @pins: one pin for each range
 * @nr_pins: the number of entries in @pins that are held
 * @ranges: the user addresses and lengths that the application gave
 * @nr_ranges: the number of entries in @ranges
 *
 * A scatter is part of a struct rds_transfer, and has no lock. It is filled in before its message
 * is queued, and does not change again until the operation has finished with the memory. @runs,
 * @pins and @ranges share one allocation, which rds_scatter_unpin() frees.
 */
struct rds_scatter {
	struct bio_vec *runs;
	unsigned int nr_runs;
	unsigned int nr_pages;
	size_t len;
	struct rds_pin **pins;
	unsigned int nr_pins;
	struct rds_iovec *ranges;
	unsigned int nr_ranges;
};

/**
 * struct rds_transfer - a READ, WRITE or atomic, as its sender holds it
 * @op: what is to be done to the remote window
 * @local: the source of a WRITE, the destination of a READ, or where an atomic's old value goes
 * @payer: the user whose allowance the pages of @local are charged to, or NULL if they are not
 *	charged. The sending socket holds the reference.
 * @fence: this is a READ with RDS_RDMA_FENCE, so later WRITEs from its buffer must wait for it
 * @unreported_read: this is a READ without RDS_RDMA_NOTIFY_ME, so its success is not reported
 * @carried: the operation travels with its message and is run by the remote CPU, instead of being
 *	posted to the adapter. The channel decides this each time it starts the operation.
 * @copying: a link is copying a carried WRITE's data out of @local, so no reply may complete the
 *	operation yet. The link clears this with a release store, without the channel's lock.
 * @finished: the operation has ended, and @status is final
 * @flow_node: links the operation into its flow's list of running ones; otherwise empty
 * @token: the application's name for the operation
 * @report: allocated in advance, so that reporting cannot fail. NULL if no report is wanted.
 * @status: RDS_RDMA_SUCCESS, or another RDS_RDMA_* status
 * @destination: the socket's send buffer account for the remote host, which @local is charged to
 * @sender_node: links the operation into its socket's list of operations, which a fence waits on
 * @fence_seq: rises along that list, so that a fence can tell the operations that came before it
 *
 * The message owns the transfer until the operation has finished. The socket then takes it over,
 * reports it and frees it.
 *
 * While the message is queued, the channel's lock covers @carried, @finished, @flow_node and
 * @status. The socket's lock covers @destination, @sender_node and @fence_seq, which are used only
 * if the message is for another host.
 */
struct rds_transfer {
	struct rds_operation op;
	struct rds_scatter local;
	struct rds_user *payer;
	bool fence;
	bool unreported_read;
	bool carried;
	bool copying;
	bool finished;
	struct list_head flow_node;
	u64 token;
	struct rds_report *report;
	int status;

	struct rds_destination *destination;
	struct list_head sender_node;
	u64 fence_seq;
};

static inline bool rds_transfer_writes(const struct rds_transfer *transfer)
{
	return transfer->op.opcode == RDS_OP_WRITE;
}

#endif
