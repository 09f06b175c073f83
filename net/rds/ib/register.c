// SPDX-License-Identifier: GPL-2.0
/* Choosing the queue pair on which a key is registered.
 *
 * Normally that is one of the domain's control queue pairs. But we do not know whether every
 * adapter's firmware accepts a queue pair that is connected to itself. So if a control queue pair
 * cannot be created, stalls, or fails twice in a row, the domain falls back to any of its links
 * that is up. A registration then waits behind that link's traffic, and fails if there is no link.
 *
 * A registration is never chained ahead of the message that carries its cookie. The cookie must
 * work for any peer as soon as the call returns, whereas a message may wait for a link, or leave
 * through another adapter. So the caller always waits for the completion.
 */
#include <linux/delay.h>

#include "ib/device.h"
#include "ib/link.h"
#include "ib/register.h"

/* After a fallback, the control queue pair is tried again this soon if no link can be used. */
#define RDS_IB_CONTROL_RETRY_DELAY	HZ
/* After this long, it is tried again even if a link can be used. */
#define RDS_IB_FALLBACK_TIME		(600 * HZ)

/* Posts @wr on the first link that can take it, and returns that link. Returns -ENOTCONN if no link
 * is up, or -EBUSY if none has room.
 */
static struct rds_ib_link *rds_ib_post_on_link(struct rds_ib_domain *domain, struct ib_send_wr *wr,
					       struct rds_ib_request *request)
{
	struct rds_ib_link *link, *result = ERR_PTR(-ENOTCONN);

	mutex_lock(&domain->lock);
	list_for_each_entry(link, &domain->links, domain_node) {
		int err = rds_ib_send_request(link, wr, request);

		if (!err) {
			result = link;
			break;
		}
		if (err != -ENOTCONN)
			result = ERR_PTR(err);
	}
	mutex_unlock(&domain->lock);
	return result;
}

/* The adapter may use the MR until the request is done. So after a timeout or a fatal signal, the
 * only way to stop waiting is to fail the link.
 */
static int rds_ib_wait_on_link(struct rds_ib_domain *domain, struct rds_ib_link *link,
			       struct rds_ib_request *request)
{
	if (wait_for_completion_timeout(&request->done, RDS_IB_KEY_KILLABLE_AFTER))
		return request->err;
	if (wait_for_completion_killable_timeout(&request->done, RDS_IB_KEY_TIMEOUT) > 0)
		return request->err;

	/* We hold no reference to @link. But a link finishes its requests before it leaves the
	 * domain, so under this lock an unfinished request means that the link still exists.
	 */
	mutex_lock(&domain->lock);
	if (!completion_done(&request->done))
		rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	mutex_unlock(&domain->lock);
	wait_for_completion(&request->done);
	return request->err;
}

/* Returns the request's result, or -EAGAIN if no link could take it and nothing was posted. */
static int rds_ib_register_on_link(struct rds_ib_domain *domain, struct ib_send_wr *wr)
{
	unsigned long deadline = jiffies + RDS_IB_KEY_KILLABLE_AFTER;
	struct rds_ib_request request;
	struct rds_ib_link *link;

	init_completion(&request.done);
	link = rds_ib_post_on_link(domain, wr, &request);
	while (link == ERR_PTR(-EBUSY) && time_before(jiffies, deadline)) {
		usleep_range(100, 200);
		link = rds_ib_post_on_link(domain, wr, &request);
	}
	if (IS_ERR(link))
		return -EAGAIN;
	return rds_ib_wait_on_link(domain, link, &request);
}

/* Tests whether the domain has fallen back to links, because of a failure in the last @time
 * jiffies.
 */
static bool rds_ib_control_failed_within(const struct rds_ib_domain *domain, unsigned long time)
{
	return atomic_read(&domain->control_fallback) &&
	       jiffies - READ_ONCE(domain->control_failed_at) < time;
}

static void rds_ib_fall_back(struct rds_ib_domain *domain, const char *what, int err)
{
	WRITE_ONCE(domain->control_failed_at, jiffies);
	if (!atomic_xchg(&domain->control_fallback, 1))
		ibdev_warn(domain->ib,
			   "RDS's control queue pair %s: error %d. Keys are registered on links instead\n",
			   what, err);
}

static int rds_ib_register_on_control(struct rds_ib_domain *domain,
				      struct rds_ib_control *control, struct ib_send_wr *wr)
{
	int err = rds_ib_control_run(control, wr);

	switch (err) {
	case 0:
		atomic_set(&control->has_failed, 0);
		if (atomic_read(&domain->control_fallback))
			atomic_set(&domain->control_fallback, 0);
		return 0;
	case -EINTR:
		return err;
	case -ETIMEDOUT:
		rds_ib_fall_back(domain, "has stalled", err);
		return -EIO;
	case -EIO:
		/* A single failure may only mean that the port was down for a moment. */
		if (atomic_xchg(&control->has_failed, 1))
			rds_ib_fall_back(domain, "keeps failing", err);
		return err;
	default:
		return -EIO;
	}
}

/**
 * rds_ib_register() - run a fast registration, and wait for it
 * @domain: the domain of the MR
 * @control: the control queue pair of the key's shard
 * @addr: the local address that the key is for, which selects the port of a new queue pair
 * @wr: the work request
 *
 * Whatever the result, the adapter is done with @wr on return.
 *
 * Context: May sleep. The caller holds the domain's removal_sem for reading.
 * Return: 0 on success; -EIO if the registration may or may not have run, which is worth another
 * attempt with a new MR; -EAGAIN if it needs a link and none can take it; -EINTR if the caller was
 * killed; -ENODEV if @addr is not on the domain's adapter; or -ENOMEM.
 */
int rds_ib_register(struct rds_ib_domain *domain, struct rds_ib_control *control,
		    const struct rds_addr *addr, struct ib_send_wr *wr)
{
	struct rdma_cm_id *id;
	int err;

	lockdep_assert_held(&domain->removal_sem);
	if (rds_ib_control_failed_within(domain, RDS_IB_FALLBACK_TIME)) {
		err = rds_ib_register_on_link(domain, wr);
		if (err != -EAGAIN)
			return err;
		if (rds_ib_control_failed_within(domain, RDS_IB_CONTROL_RETRY_DELAY))
			return -EAGAIN;
	}
	if (rds_ib_control_is_ready(control))
		return rds_ib_register_on_control(domain, control, wr);

	id = rds_ib_bind_id(domain->net, addr);
	if (IS_ERR(id))
		return PTR_ERR(id);
	if (id->device == domain->ib)
		err = rds_ib_control_open(control, domain->pd, id);
	else
		err = -ENODEV;
	rdma_destroy_id(id);
	if (!err)
		return rds_ib_register_on_control(domain, control, wr);
	if (err == -ENODEV)
		return err;

	/* A lack of memory may be temporary, so use a link for this registration only. */
	if (err == -ENOMEM) {
		err = rds_ib_register_on_link(domain, wr);
		return err == -EAGAIN ? -ENOMEM : err;
	}
	rds_ib_fall_back(domain, "cannot be made", err);
	return rds_ib_register_on_link(domain, wr);
}
