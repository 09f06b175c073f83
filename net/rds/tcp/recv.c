// SPDX-License-Identifier: GPL-2.0
/* Reading a stream, in either protocol. Large payloads are copied once, from TCP's buffers
 * to their messages.
 *
 * What is wrong ends the link, since there is no way to find the next head. What
 * cannot be taken just now is left with TCP, which then stops the other end.
 */
#include "counters.h"
#include "tcp/link.h"

static_assert(sizeof_field(struct rds_tcp_receiver, usual) >= RDS_RECORD_HEAD_MAX);
static_assert(sizeof_field(struct rds_tcp_receiver, usual) >= sizeof(struct rds_wire_base));

static int rds_tcp_parse_header(struct rds_tcp_link *link);
static int rds_tcp_parse_type(struct rds_tcp_link *link);

void rds_tcp_recv_free_head(struct rds_tcp_link *link)
{
	if (link->receiver.head != link->receiver.usual)
		kvfree(link->receiver.head);
	link->receiver.head = link->receiver.usual;
}

/* The head is done with. After @payload bytes comes the next. */
static void rds_tcp_next_head(struct rds_tcp_link *link, u32 payload)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	bool extended = link->core.extended;

	rds_tcp_recv_free_head(link);
	link->core.sighted = 0;
	receiver->payload_left = payload;
	WRITE_ONCE(receiver->have, 0);
	receiver->want = extended ? sizeof(struct rds_wire_record) : sizeof(struct rds_wire_base);
	receiver->parse = extended ? rds_tcp_parse_type : rds_tcp_parse_header;
}

/* The head turns out to have @want bytes in all, for @parse to read. */
static int rds_tcp_extend_head(struct rds_tcp_link *link, u32 want,
			       int (*parse)(struct rds_tcp_link *link))
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	if (want > sizeof(receiver->usual)) {
		u8 *head = link->core.delivery.nowait ? NULL : kvmalloc(want, GFP_KERNEL);

		if (!head)
			return -EAGAIN;
		receiver->head = memcpy(head, receiver->usual, receiver->have);
	}
	receiver->want = want;
	receiver->parse = parse;
	return 0;
}

static int rds_tcp_parse_header(struct rds_tcp_link *link)
{
	const struct rds_wire_base *wire = (void *)link->receiver.head;
	struct rds_header header;
	int err;

	err = rds_wire_get_stream(wire, &header);
	if (err)
		return err;
	if (rds_header_is_probe_or_answer(&header)) {
		if (link->core.delivery.nowait)
			return -EAGAIN;
		rds_tcp_stock_take_probe(link, &header, rds_wire_get_generation(wire));
	}
	err = rds_link_begin(&link->core, &header);
	if (err)
		return err;
	rds_tcp_next_head(link, header.len);
	return header.len ? 0 : rds_link_filled(&link->core, 0);
}

static int rds_tcp_parse_record(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	struct rds_record record;
	int err, length;
	u32 to_come;

	length = rds_wire_get_record(receiver->head, U32_MAX, &record);
	if (length < 0)
		return length;
	/* The dialler greets before it is accepted, and may have had a whole other link since. It
	 * sends a record only after our opening, which shows that it has not.
	 */
	if (!link->core.greeted) {
		err = rds_link_greeted(&link->core, &receiver->greeting);
		if (err)
			return err;
	}
	to_come = length - receiver->have;
	err = rds_link_take_record(&link->core, &record, record.size - to_come);
	if (!err)
		rds_tcp_next_head(link, to_come);
	return err;
}

static int rds_tcp_parse_type(struct rds_tcp_link *link)
{
	return rds_tcp_extend_head(link, rds_wire_record_lead((void *)link->receiver.head),
				   rds_tcp_parse_record);
}

/* If it is no opening it is still a map of the wrong length, which says nothing. */
static int rds_tcp_parse_opening(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	u32 skip = sizeof(struct rds_wire_base);
	bool extended;
	int err;

	err = rds_wire_get_opening(receiver->head + skip, receiver->have - skip,
				   link->core.joins && !link->dialed, &receiver->greeting);
	if (err && err != -ENOMSG)
		return err;
	extended = !err;

	err = rds_tcp_link_established(link, extended);
	if (!err && extended && link->dialed)
		err = rds_link_greeted(&link->core, &receiver->greeting);
	if (!err)
		rds_tcp_next_head(link, 0);
	return err;
}

static int rds_tcp_parse_first(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	struct rds_header header;
	int err;

	err = rds_wire_get_stream((void *)receiver->head, &header);
	if (err)
		return err;
	if (link->core.extended && rds_header_may_open(&header))
		return rds_tcp_extend_head(link, receiver->have + header.len,
					   rds_tcp_parse_opening);
	receiver->parse = rds_tcp_parse_header;
	return rds_tcp_link_established(link, false);
}

void rds_tcp_recv_init(struct rds_tcp_link *link)
{
	link->receiver.head = link->receiver.usual;
	link->receiver.want = sizeof(struct rds_wire_base);
	link->receiver.parse = rds_tcp_parse_first;
}

static void rds_tcp_parse(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	while (!receiver->error && receiver->have == receiver->want)
		receiver->error = receiver->parse(link);
}

/* Each copy from a packet first searches its fragments, so small ones are served from one larger
 * copy.
 */
static int rds_tcp_copy(struct rds_tcp_receiver *receiver, const struct sk_buff *skb, u32 offset,
			void *to, u32 size)
{
	if (offset + size > receiver->ahead_end) {
		u32 ahead = min_t(u32, skb->len - offset, sizeof(receiver->ahead));
		int err;

		if (size > sizeof(receiver->ahead) / 4)
			return skb_copy_bits(skb, offset, to, size);
		err = skb_copy_bits(skb, offset, receiver->ahead, ahead);
		if (err)
			return err;
		receiver->ahead_start = offset;
		receiver->ahead_end = offset + ahead;
	}
	memcpy(to, receiver->ahead + (offset - receiver->ahead_start), size);
	return 0;
}

/* These two take up to @size bytes from @skb, and return how many they took. */
static u32 rds_tcp_gather_head(struct rds_tcp_link *link, const struct sk_buff *skb,
			       u32 offset, u32 size)
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	size = min(size, receiver->want - receiver->have);
	receiver->error = rds_tcp_copy(receiver, skb, offset, receiver->head + receiver->have,
				       size);
	WRITE_ONCE(receiver->have, receiver->have + size);
	rds_tcp_parse(link);
	return size;
}

static u32 rds_tcp_gather_payload(struct rds_tcp_link *link, const struct sk_buff *skb,
				  u32 offset, u32 size)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	void *to;

	size = min(size, receiver->payload_left);
	to = rds_link_room(&link->core, &size);
	receiver->payload_left -= size;
	receiver->error = rds_tcp_copy(receiver, skb, offset, to, size) ?:
			  rds_link_filled(&link->core, size);
	return size;
}

static int rds_tcp_gather(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
			  size_t size)
{
	struct rds_tcp_link *link = desc->arg.data;
	struct rds_tcp_receiver *receiver = &link->receiver;
	u32 taken = 0;

	receiver->ahead_end = 0;
	while (taken < size && !receiver->error) {
		taken += receiver->payload_left ?
			 rds_tcp_gather_payload(link, skb, offset + taken, size - taken) :
			 rds_tcp_gather_head(link, skb, offset + taken, size - taken);
		/* There was no memory for a map, which the next link brings again, or
		 * for a pong. A base peer would not resend the messages behind it.
		 */
		if (receiver->error == -ENOMEM && !link->core.extended) {
			receiver->error = 0;
			rds_link_fail(&link->core, RDS_CAUSE_FAULT);
		}
	}
	desc->count = !receiver->error;
	return taken;
}

/* Takes all that TCP has, which cannot grow while the caller has the socket locked. */
static void rds_tcp_read(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	read_descriptor_t desc = { .arg.data = link, .count = 1 };
	struct sock *sk = link->sock->sk;

	rds_tcp_parse(link);
	if (!receiver->error && !skb_queue_empty_lockless(&sk->sk_receive_queue)) {
		tcp_read_sock(sk, &desc, rds_tcp_gather);
		/* That never reads past urgent data, which no RDS sends. */
		if (tcp_sk(sk)->urg_data)
			receiver->error = -EPROTO;
	}
	rds_link_end_batch(&link->core);

	WRITE_ONCE(receiver->missing, rds_link_missing(&link->core));
	if (receiver->have && !link->core.sighted)
		link->core.sighted = ktime_get_ns();
	if (receiver->error == -EPROTO)
		rds_count(link->core.rn, recv_drop_bad_frame);
	if (receiver->error && receiver->error != -EAGAIN)
		rds_link_fail(&link->core, rds_cause_of(receiver->error));
}

/* The caller has the socket locked. Returns false if it has left something for rds_tcp_recv(). */
bool rds_tcp_recv_nowait(struct rds_tcp_link *link)
{
	struct rds_link *core = &link->core;

	if (link->receiver.error || rds_link_needs_worker(core) ||
	    rds_tcp_stock_holds_messages(&link->stock))
		return false;
	core->delivery.nowait = true;
	rds_tcp_read(link);
	core->delivery.nowait = false;
	return !link->receiver.error && !rds_link_needs_worker(core);
}

void rds_tcp_recv(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	lock_sock(link->sock->sk);
	rds_link_catch_up(&link->core);
	if (!receiver->error || receiver->error == -EAGAIN) {
		receiver->error = 0;
		rds_tcp_read(link);
	}
	if (receiver->error == -EAGAIN)
		rds_tcp_tick_soon(link);
	release_sock(link->sock->sk);
}
