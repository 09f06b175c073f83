// SPDX-License-Identifier: GPL-2.0
/* The steps of sendmsg() that build the message, and what goes with it. Whatever they
 * make is in struct rds_send at once, where rds_send_undo() finds it.
 */
#include "counters.h"
#include "socket/send.h"

static int rds_send_keep(struct rds_transfer **place, struct rds_transfer *created)
{
	if (IS_ERR(created))
		return PTR_ERR(created);
	*place = created;
	return 0;
}

static int rds_send_create_operations(struct rds_send *send, const struct rds_control *control)
{
	bool recverr = READ_ONCE(send->rs->recverr);
	int err = 0;

	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS))
		err = rds_send_keep(&send->extras.transfer,
				    rds_transfer_create(&control->transfer, recverr));
	if (!err && (control->types & RDS_CONTROL_ATOMICS))
		err = rds_send_keep(&send->extras.atomic,
				    rds_transfer_create_atomic(control->atomic_type,
							       &control->atomic, recverr));
	return err;
}

static int rds_send_charge_operations(struct rds_send *send)
{
	struct rds_transfer *transfer = send->extras.transfer, *atomic = send->extras.atomic;
	unsigned long limit = rds_pin_limit();
	unsigned long pages = 0;
	int err;

	if (limit == RDS_NO_PIN_LIMIT)
		return 0;
	if (transfer)
		pages += transfer->local.nr_pages;
	if (atomic)
		pages += atomic->local.nr_pages;
	err = rds_allowance_charge(send->rs, pages, limit, &send->timeout);
	if (err)
		return err;

	if (transfer)
		transfer->payer = send->rs->user;
	if (atomic)
		atomic->payer = send->rs->user;
	return 0;
}

/* Makes the operations, if there are any, pays for their pages, and pins those. */
int rds_send_pin(struct rds_send *send, const struct rds_control *control)
{
	struct rds_extras *extras = &send->extras;
	int err;

	err = rds_send_create_operations(send, control);
	if (err || (!extras->transfer && !extras->atomic))
		return err;
	err = rds_send_charge_operations(send);
	if (!err && extras->transfer)
		err = rds_transfer_pin(extras->transfer, send->rs->pins);
	if (!err && extras->atomic)
		err = rds_transfer_pin(extras->atomic, send->rs->pins);
	return err;
}

static struct rds_message *rds_send_alloc(struct rds_send *send, size_t len)
{
	struct rds_message *msg = rds_recycler_take(&send->rs->sent, len);

	return msg ? msg : rds_message_alloc(len, GFP_KERNEL_ACCOUNT);
}

static int rds_send_copy(struct rds_send *send, struct iov_iter *from, size_t len)
{
	size_t done;
	int err;

	send->msg = rds_send_alloc(send, send->segment_size);
	if (!send->msg)
		return -ENOMEM;
	rds_count_add(send->rs->rn, copy_from_user, len);
	err = rds_message_fill(send->msg, from);

	for (done = send->segment_size; done < len && !err; done += send->segment_size) {
		struct rds_message *segment;

		segment = rds_send_alloc(send, min_t(size_t, send->segment_size, len - done));
		if (!segment)
			return -ENOMEM;
		segment->header.sport = send->rs->name.port;
		segment->header.dport = send->to.port;
		list_add_tail(&segment->node, &send->segments);
		err = rds_message_fill(segment, from);
	}
	return err;
}

static int rds_send_borrow(struct rds_send *send, struct iov_iter *from, size_t len,
			   u32 cookie)
{
	struct rds_message *msg;

	send->extras.zerocopy = rds_zerocopy_begin(send->rs, from, len, cookie);
	if (!send->extras.zerocopy)
		return -ENOMEM;
	msg = rds_message_borrow(from, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	send->msg = msg;
	return 0;
}

int rds_send_take_payload(struct rds_send *send, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	/* The call may yet fail, and io_uring then repeats it with the same iterator. */
	struct iov_iter from = mh->msg_iter;
	int err;

	if (mh->msg_flags & MSG_ZEROCOPY)
		err = rds_send_borrow(send, &from, len, control->zerocopy_cookie);
	else
		err = rds_send_copy(send, &from, len);
	if (err)
		return err;
	send->msg->header.sport = send->rs->name.port;
	send->msg->header.dport = send->to.port;
	return 0;
}

/* On every transport the message follows the transfer's data, and tells the key's owner so. */
static void rds_send_attach_operations(struct rds_send *send, const struct rds_control *control)
{
	struct rds_extras *extras = &send->extras;

	send->msg->silent = !send->msg->header.len &&
			    (!extras->transfer || (control->transfer.flags & RDS_RDMA_SILENT)) &&
			    (!extras->atomic || (control->atomic.flags & RDS_RDMA_SILENT));
	if (!extras->transfer)
		return;
	send->msg->header.used_key = extras->transfer->op.key;
	send->msg->header.flags |= RDS_FLAG_FINISHED;
}

/* Stock asks only for a live key, and passes on any address with it. */
static int rds_send_check_cookie(struct rds_sock *rs, u64 cookie)
{
	if (rds_window_sync(&rs->windows, cookie, RDS_FOR_DEVICE))
		return 0;
	return rds_window_is_live(&rs->windows, rds_cookie_key(cookie)) ? 0 : -EINVAL;
}

int rds_send_attach(struct rds_send *send, const struct rds_control *control)
{
	struct rds_header *header = &send->msg->header;
	struct rds_sock *rs = send->rs;
	int err = 0;

	if (send->extras.transfer || send->extras.atomic) {
		rds_send_attach_operations(send, control);
		return 0;
	}
	if (rds_control_has(control, RDS_CMSG_RDMA_DEST)) {
		header->cookie = control->cookie;
		return rds_send_check_cookie(rs, header->cookie);
	}
	if (rds_control_has(control, RDS_CMSG_RDMA_MAP))
		err = rds_cookie_get(rs, &control->map, &send->binding);
	if (rds_control_has(control, RDS_CMSG_WINDOW_BIND))
		err = rds_binding_begin(&send->binding, rs, &control->window, true, &send->timeout);
	if (err == -EAGAIN)
		rds_sock_request_link(rs, &send->to);
	header->cookie = send->binding.cookie;
	return err;
}

int rds_send_ask_receipt(struct rds_send *send, const struct rds_control *control)
{
	bool of_port = rds_control_has(control, RDS_CMSG_SEND_REPORT);
	struct rds_report *receipt;

	if (!of_port && !(rds_control_has(control, RDS_CMSG_ASYNC_SEND) &&
			  (control->async.flags & RDS_SEND_NOTIFY_ME)))
		return 0;
	receipt = rds_report_alloc(of_port ? control->report.user_token :
					     control->async.user_token, RDS_KIND_MESSAGE);
	if (!receipt)
		return -ENOMEM;
	receipt->of_port = of_port;
	send->extras.receipt = receipt;
	send->msg->knock = rds_control_is_knock(control);
	send->msg->silent |= send->msg->knock;
	return 0;
}

void rds_send_undo(struct rds_send *send)
{
	struct rds_extras *extras = &send->extras;
	struct rds_message *segment, *next;

	list_for_each_entry_safe(segment, next, &send->segments, node)
		rds_message_put(segment);
	rds_binding_undo(&send->binding, send->rs);
	if (extras->transfer)
		rds_transfer_free(extras->transfer);
	if (extras->atomic)
		rds_transfer_free(extras->atomic);
	if (extras->zerocopy)
		rds_zerocopy_abort(extras->zerocopy);
	kfree(extras->receipt);
	consume_skb(send->stamp_request);
	if (send->msg)
		rds_message_put(send->msg);
}
