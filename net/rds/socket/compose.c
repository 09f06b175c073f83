// SPDX-License-Identifier: GPL-2.0
/* The steps of sendmsg() that build the message, its operations, its cookie and its receipt.
 *
 * Each step stores what it allocates in struct rds_send at once. So no step unwinds after an
 * error: the caller runs rds_send_undo(), which frees whatever is there.
 */
#include "counters.h"
#include "socket/send.h"

static int rds_send_create_operations(struct rds_send *send, const struct rds_control *control)
{
	bool recverr = READ_ONCE(send->rs->recverr);
	struct rds_transfer *transfer, *atomic;

	if (rds_control_has(control, RDS_CMSG_RDMA_ARGS)) {
		transfer = rds_transfer_create(&control->transfer, recverr);
		if (IS_ERR(transfer))
			return PTR_ERR(transfer);
		send->extras.transfer = transfer;
	}
	if (control->types & RDS_CONTROL_ATOMICS) {
		atomic = rds_transfer_create_atomic(control->atomic_type, &control->atomic,
						    recverr);
		if (IS_ERR(atomic))
			return PTR_ERR(atomic);
		send->extras.atomic = atomic;
	}
	return 0;
}

/* Charges the pages of the transfer and the atomic to the user's allowance. They are charged in one
 * call, because otherwise the second could wait for ever for pages that the first one holds.
 */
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

/* Creates the operations, if the call has any, and charges and pins their local memory. */
int rds_send_pin(struct rds_send *send, const struct rds_control *control)
{
	struct rds_extras *extras = &send->extras;
	int err;

	err = rds_send_create_operations(send, control);
	if (err)
		return err;
	if (!extras->transfer && !extras->atomic)
		return 0;

	err = rds_send_charge_operations(send);
	if (err)
		return err;
	if (extras->transfer) {
		err = rds_transfer_pin(extras->transfer, send->rs->pins);
		if (err)
			return err;
	}
	if (extras->atomic)
		return rds_transfer_pin(extras->atomic, send->rs->pins);
	return 0;
}

static struct rds_message *rds_send_alloc(struct rds_send *send, size_t len)
{
	struct rds_message *msg = rds_recycler_take(&send->rs->sent, len);

	if (msg)
		return msg;
	return rds_message_alloc(len, GFP_KERNEL_ACCOUNT);
}

/* Copies the first segment of the payload into @send->msg, and the rest into @send->segments. */
static int rds_send_copy(struct rds_send *send, struct iov_iter *from, size_t len)
{
	size_t done;
	int err;

	send->msg = rds_send_alloc(send, send->segment_size);
	if (!send->msg)
		return -ENOMEM;
	rds_count_add(send->rs->rn, copy_from_user, len);
	err = rds_message_fill(send->msg, from);
	if (err)
		return err;

	for (done = send->segment_size; done < len; done += send->segment_size) {
		struct rds_message *segment;

		segment = rds_send_alloc(send, min_t(size_t, send->segment_size, len - done));
		if (!segment)
			return -ENOMEM;
		segment->header.sport = send->rs->name.port;
		segment->header.dport = send->to.port;
		list_add_tail(&segment->node, &send->segments);
		err = rds_message_fill(segment, from);
		if (err)
			return err;
	}
	return 0;
}

/* Builds a message that refers to the application's pages instead of copying them. */
static int rds_send_zerocopy(struct rds_send *send, struct iov_iter *from, size_t len, u32 cookie)
{
	struct rds_message *msg;

	send->extras.zerocopy = rds_zerocopy_begin(send->rs, from, len, cookie);
	if (!send->extras.zerocopy)
		return -ENOMEM;
	msg = rds_message_alloc_zerocopy(from, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	send->msg = msg;
	return 0;
}

int rds_send_take_payload(struct rds_send *send, struct msghdr *mh, size_t len,
			  const struct rds_control *control)
{
	/* Use a copy of the iterator. If the call fails later, io_uring retries with @mh's. */
	struct iov_iter from = mh->msg_iter;
	int err;

	if (mh->msg_flags & MSG_ZEROCOPY)
		err = rds_send_zerocopy(send, &from, len, control->zerocopy_cookie);
	else
		err = rds_send_copy(send, &from, len);
	if (err)
		return err;
	send->msg->header.sport = send->rs->name.port;
	send->msg->header.dport = send->to.port;
	return 0;
}

/* A message is silent, and is not delivered to a socket, if it is empty and all of its operations
 * ask for that.
 *
 * On every transport a message arrives after its transfer's data. RDS_FLAG_FINISHED tells the
 * key's owner so, and the owner can then revoke a single-use key without a grace time.
 */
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

/* Checks a cookie that the application passes on, and syncs its window for the adapter. As on
 * stock, only the key has to be live: the cookie's address need not be the window's.
 */
static int rds_send_check_cookie(struct rds_sock *rs, u64 cookie)
{
	if (rds_window_sync(&rs->windows, cookie, RDS_FOR_DEVICE))
		return 0;
	if (!rds_window_is_live(&rs->windows, rds_cookie_key(cookie)))
		return -EINVAL;
	return 0;
}

/* Fills in the message's header for its operations, or for the cookie that it carries. The cookie
 * is either an existing one, or belongs to a key that this call registers.
 */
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

/* Allocates the report on the message itself, if the caller wants one. RDS_CMSG_SEND_REPORT also
 * asks whether the port had a socket, whereas RDS_CMSG_ASYNC_SEND asks only for the ack.
 */
int rds_send_ask_receipt(struct rds_send *send, const struct rds_control *control)
{
	bool is_send_report = rds_control_has(control, RDS_CMSG_SEND_REPORT);
	struct rds_report *receipt;
	u64 token;

	if (is_send_report)
		token = control->report.user_token;
	else if (rds_control_has(control, RDS_CMSG_ASYNC_SEND) &&
		 (control->async.flags & RDS_SEND_NOTIFY_ME))
		token = control->async.user_token;
	else
		return 0;

	receipt = rds_report_alloc(token, RDS_KIND_MESSAGE);
	if (!receipt)
		return -ENOMEM;
	receipt->reports_no_port = is_send_report;
	send->extras.receipt = receipt;
	send->msg->port_probe = rds_control_is_port_probe(control);
	send->msg->silent |= send->msg->port_probe;
	return 0;
}

/* Frees everything that a failed send has built. The caller still has to put the peer. */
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
