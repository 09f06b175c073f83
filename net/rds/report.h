/* SPDX-License-Identifier: GPL-2.0 */
/* What a sender will be told about an operation, a message or its pages. */
#ifndef RDS_REPORT_H
#define RDS_REPORT_H

#include <linux/rds_ext.h>
#include <linux/slab.h>

/* Allocated by the sendmsg() that asks for it, so that telling cannot fail. It
 * belongs to what it is about until @status is known, and then to the socket.
 */
struct rds_report {
	struct list_head node;
	u64 token;
	int status;		/* RDS_RDMA_SUCCESS and so on */
	u8 kind;		/* RDS_KIND_* */
	bool only_failure;
	bool of_port;		/* a receipt that can say RDS_RDMA_NO_PORT */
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
