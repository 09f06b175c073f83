// SPDX-License-Identifier: GPL-2.0
/* Chooses the queue pair on which a key is registered.
 *
 * That is a control queue pair of its domain. But no adapter's firmware is known to accept one
 * that is connected to itself. So where it cannot be made, stalls, or fails twice in a row, any
 * link of the domain serves instead. A registration then waits behind that link's traffic.
 */
#include <linux/delay.h>

#include "ib/device.h"
#include "ib/link.h"
#include "ib/register.h"

/* Since the control queue pair last failed: until it is tried again at all, and until it is
 * tried again although there is a link.
 */
#define RDS_IB_CONTROL_REST	HZ
#define RDS_IB_FALLBACK_TIME	(600 * HZ)

/* Returns the link that took @wr; or -ENOTCONN if none is up, or -EBUSY if none has room. */
static struct rds_ib_link *rds_ib_post_on_link(struct rds_ib_domain *domain, struct ib_send_wr *wr,
					       struct rds_ib_request *request)
{
	struct rds_ib_link *link, *result = ERR_PTR(-ENOTCONN);

	mutex_lock(&domain->lock);
	list_for_each_entry(link, &domain->links, domain_node) {
		int err = rds_ib_send_request(link, wr, request);

		if (err != -ENOTCONN)
			result = err ? ERR_PTR(err) : link;
		if (!err)
			break;
	}
	mutex_unlock(&domain->lock);
	return result;
}

/* The adapter may use the MR until the request is done, so the only way out is to end the link. */
static int rds_ib_await_link(struct rds_ib_domain *domain, struct rds_ib_link *link,
			     struct rds_ib_request *request)
{
	if (wait_for_completion_timeout(&request->done, RDS_IB_KEY_PATIENCE) ||
	    wait_for_completion_killable_timeout(&request->done, RDS_IB_KEY_TIMEOUT) > 0)
		return request->err;

	/* A link finishes its requests before it leaves the domain. */
	mutex_lock(&domain->lock);
	if (!completion_done(&request->done))
		rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	mutex_unlock(&domain->lock);
	wait_for_completion(&request->done);
	return request->err;
}

/* Returns -EAGAIN, and has posted nothing, if no link can take it. */
static int rds_ib_register_on_link(struct rds_ib_domain *domain, struct ib_send_wr *wr)
{
	unsigned long deadline = jiffies + RDS_IB_KEY_PATIENCE;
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
	return rds_ib_await_link(domain, link, &request);
}

static bool rds_ib_control_failed_within(const struct rds_ib_domain *domain, unsigned long time)
{
	return atomic_read(&domain->controls_unfit) &&
	       jiffies - READ_ONCE(domain->control_failed_at) < time;
}

static void rds_ib_fall_back(struct rds_ib_domain *domain, const char *what, int err)
{
	WRITE_ONCE(domain->control_failed_at, jiffies);
	if (!atomic_xchg(&domain->controls_unfit, 1))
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
		if (atomic_read(&domain->controls_unfit))
			atomic_set(&domain->controls_unfit, 0);
		return 0;
	case -EINTR:
		return err;
	case -ETIMEDOUT:
		rds_ib_fall_back(domain, "has stalled", err);
		return -EIO;
	case -EIO:
		/* One failure may only mean that its port was down for a moment. */
		if (atomic_xchg(&control->has_failed, 1))
			rds_ib_fall_back(domain, "keeps failing", err);
		return err;
	default:
		return -EIO;
	}
}

/**
 * rds_ib_register() - run a registration, and wait for it
 * @domain: whose @presence the caller holds
 * @control: one of its control queue pairs
 * @addr: the local address that the key is for
 * @wr: the work request
 *
 * Return: 0; -EIO if it may or may not have run, which is worth another try with a new MR;
 * -EAGAIN if it needs a link and there is none; -EINTR if the caller was killed; -ENODEV or
 * -ENOMEM. In each case the adapter is done with @wr.
 */
int rds_ib_register(struct rds_ib_domain *domain, struct rds_ib_control *control,
		    const struct rds_addr *addr, struct ib_send_wr *wr)
{
	struct rdma_cm_id *id;
	int err;

	lockdep_assert_held(&domain->presence);
	if (rds_ib_control_failed_within(domain, RDS_IB_FALLBACK_TIME)) {
		err = rds_ib_register_on_link(domain, wr);
		if (err != -EAGAIN || rds_ib_control_failed_within(domain, RDS_IB_CONTROL_REST))
			return err;
	}
	if (rds_ib_control_is_ready(control))
		return rds_ib_register_on_control(domain, control, wr);

	id = rds_ib_bind_id(domain->net, addr);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = id->device == domain->ib ? rds_ib_control_open(control, domain->pd, id) :
					 -ENODEV;
	rdma_destroy_id(id);
	if (!err)
		return rds_ib_register_on_control(domain, control, wr);
	if (err == -ENODEV)
		return err;

	/* Lack of memory may be the host's, and over by the next call. */
	if (err == -ENOMEM) {
		err = rds_ib_register_on_link(domain, wr);
		return err == -EAGAIN ? -ENOMEM : err;
	}
	rds_ib_fall_back(domain, "cannot be made", err);
	return rds_ib_register_on_link(domain, wr);
}
