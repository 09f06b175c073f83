/* SPDX-License-Identifier: GPL-2.0 */
/* A report tells a program that an operation, a message or a zero-copy send has completed. */
#ifndef RDS_REPORT_H
#define RDS_REPORT_H

#include <linux/rds_ext.h>
#include <linux/slab.h>

/**
 * struct rds_report - a completion that a program has asked for
 * @node: its place on the socket's queue of reports
 * @token: the program's own value, which it gets back
 * @status: the outcome, such as RDS_RDMA_SUCCESS
 * @kind: what has completed, as an RDS_KIND_* value
 * @only_failure: the report is discarded if the outcome is success
 * @reports_no_port: the report is for a message, and fails with RDS_RDMA_NO_PORT if the message
 *	finds no socket
 *
 * The call that asks for a report allocates it, so that completion cannot fail for lack of memory.
 * The report belongs to the thing that it is about until @status is known, and then to the socket.
 */
struct rds_report {
	struct list_head node;
	u64 token;
	int status;
	u8 kind;
	bool only_failure;
	bool reports_no_port;
};

static inline struct rds_report *rds_report_alloc(u64 token, u8 kind)
{
	struct rds_report *report = kzalloc_obj(*report, GFP_KERNEL_ACCOUNT);

	if (!report)
		return NULL;
	report->token = token;
	report->kind = kind;
	return report;
}

#endif
