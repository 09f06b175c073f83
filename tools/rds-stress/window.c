// SPDX-License-Identifier: GPL-2.0
/*
 * --windows: a task pins all the buffers that it offers as one region, and binds
 * a window for each request. The peer sees only a cookie, as it does otherwise.
 */
#include <errno.h>

#include "explain.h"
#include "task.h"

/* Dies if the module has no regions. No region has the handle 0, so this frees nothing. */
void window_require(int fd)
{
	if (rds_region_free(fd, 0) && errno == ENOPROTOOPT)
		die("this rds module has no regions and windows, like the stock one: replace it, or run this side without --windows");
}

static uint64_t region_rights(void)
{
	return (options.rdma_mode != MODE_WRITE ? RDS_ACCESS_READ : 0) |
	       (options.rdma_mode != MODE_READ ? RDS_ACCESS_WRITE : 0);
}

static void add_region(struct task *task)
{
	if (!rds_region_add(task->fd, task->offered, buffers_size(), region_rights(),
			    &task->region))
		return;
	if (errno == EMSGSIZE)
		die("a task's buffers are too large for a region: raise the sysctl net.rds.max_region_mib, or lower -t, -d or -D");
	explain_pin_limit(errno, true);
	explain_rdma_error(errno);
	die("cannot add a region: %m");
}

/*
 * The region is added at the first offer. So a side that makes no offer pins nothing, and the
 * control connection is there to tell the peer of a failure.
 */
static struct rds_window window_for(struct task *task, struct request *request)
{
	if (!task->region)
		add_region(task);
	return (struct rds_window){
		.region = task->region,
		.offset = request->buffer - task->offered,
		.length = transfer_size(),
		.flags = (request->offer.op == OP_READ ? RDS_ACCESS_READ : RDS_ACCESS_WRITE) |
			 (request_is_one_use(request) ? RDS_RDMA_USE_ONCE : 0),
	};
}

void window_attach(struct task *task, struct request *request, struct ancillary *ancillary)
{
	ancillary->window = window_for(task, request);
	ancillary->extras.window = &ancillary->window;
}

void window_bind(struct task *task, struct request *request)
{
	struct rds_window window = window_for(task, request);

	if (!rds_window_bind(task->fd, &window)) {
		request->cookie = window.cookie;
		return;
	}
	if (errno == EAGAIN)
		die("no key is left for another window: lower -t or -d");
	explain_rdma_error(errno);
	die("cannot bind a window: %m");
}

void window_unbind(struct task *task, const struct request *request)
{
	if (rds_window_unbind(task->fd, request->cookie))
		die("cannot unbind a window: %m");
}
