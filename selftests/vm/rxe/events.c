// SPDX-License-Identifier: GPL-2.0
/* Delivers completion events and asynchronous events from a hard interrupt.
 *
 * Soft-RoCE calls its users' handlers from work items. An adapter may call them from a hard
 * interrupt, where lockdep allows far less. So each object here has an irq_work, and destroying the
 * object waits for that work.
 */
#include "profile.h"

static void profile_deliver_events(struct irq_work *irq)
{
	struct profile_events *events = container_of(irq, struct profile_events, irq);
	unsigned long pending = xchg(&events->pending, 0);
	struct ib_event event = events->event;
	unsigned int type;

	/* Numerical order delivers a queue pair's error before IB_EVENT_QP_LAST_WQE_REACHED. */
	for_each_set_bit(type, &pending, BITS_PER_LONG) {
		event.event = type;
		if (events->handler)
			events->handler(&event, events->context);
	}
}

void profile_raise(struct profile_events *events, enum ib_event_type type)
{
	set_bit(type, &events->pending);
	irq_work_queue(&events->irq);
}

static void profile_deliver_completion(struct irq_work *irq)
{
	struct ib_cq *ibcq = &container_of(irq, struct profile_cq, irq)->rxe.ibcq;

	ibcq->comp_handler(ibcq, ibcq->cq_context);
}

void profile_notify_cq(struct rxe_cq *cq)
{
	if (profile)
		irq_work_queue(&to_profile_cq(&cq->ibcq)->irq);
	else
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void profile_cq_event(struct ib_event *event, void *context)
{
	profile_raise(&to_profile_cq(event->element.cq)->events, event->event);
}

int profile_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		      struct uverbs_attr_bundle *attrs)
{
	struct profile_cq *cq = to_profile_cq(ibcq);

	cq->irq = IRQ_WORK_INIT(profile_deliver_completion);
	cq->events = (struct profile_events) {
		.irq = IRQ_WORK_INIT(profile_deliver_events),
		.event = { .device = ibcq->device, .element.cq = ibcq },
		.handler = ibcq->event_handler,
		.context = ibcq->cq_context,
	};
	ibcq->event_handler = profile_cq_event;
	return soft_ops->create_cq(ibcq, attr, attrs);
}

int profile_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct profile_cq *cq = to_profile_cq(ibcq);

	irq_work_sync(&cq->irq);
	irq_work_sync(&cq->events.irq);
	return soft_ops->destroy_cq(ibcq, udata);
}

static void profile_srq_event(struct ib_event *event, void *context)
{
	profile_raise(&to_profile_srq(event->element.srq)->events, event->event);
}

int profile_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	int err;

	if (profile->srq == PROFILE_SRQ_REFUSED)
		return -EOPNOTSUPP;
	err = soft_ops->create_srq(ibsrq, init, udata);
	if (err)
		return err;

	to_profile_srq(ibsrq)->events = (struct profile_events) {
		.irq = IRQ_WORK_INIT(profile_deliver_events),
		.event = { .device = ibsrq->device, .element.srq = ibsrq },
		.handler = ibsrq->event_handler,
		.context = ibsrq->srq_context,
	};
	ibsrq->event_handler = profile_srq_event;
	return 0;
}

int profile_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	irq_work_sync(&to_profile_srq(ibsrq)->events.irq);
	return soft_ops->destroy_srq(ibsrq, udata);
}

static void profile_qp_event(struct ib_event *event, void *context)
{
	struct profile_qp *qp = to_profile_qp(event->element.qp);

	/* Delay this event until Soft-RoCE has sent its NAK. The handler would close the link, and
	 * the NAK would then never be sent.
	 */
	if (event->event == IB_EVENT_QP_ACCESS_ERR) {
		qp->access_error_due = true;
		return;
	}
	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED) {
		profile_flush_shared_receive(&qp->rxe);
		if (!profile->reports_last_wqe)
			return;
	}
	profile_raise(&qp->events, event->event);
}

void profile_divert_qp_events(struct profile_qp *qp)
{
	struct ib_qp *ibqp = &qp->rxe.ibqp;

	qp->events = (struct profile_events) {
		.irq = IRQ_WORK_INIT(profile_deliver_events),
		.event = { .device = ibqp->device, .element.qp = ibqp },
		.handler = ibqp->event_handler,
		.context = ibqp->qp_context,
	};
	ibqp->event_handler = profile_qp_event;
}
