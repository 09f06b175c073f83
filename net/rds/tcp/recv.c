// SPDX-License-Identifier: GPL-2.0
/* Reading a stream, in either protocol.
 *
 * A stream is a series of heads, each of which may be followed by payload, and TCP may cut it
 * anywhere. A head is a base header, or the leading part of a record. The receiver gathers a head
 * until it has the bytes that it wants, and then calls its current parser. The parser either asks
 * for more bytes and names the next parser, or passes the head to the core:
 *
 *   parse_first --+--> parse_opening --+--> parse_type <--> parse_record    extended protocol
 *                 |                    |
 *                 +--------------------+--> parse_header, repeatedly        base protocol
 *
 * A large payload is copied only once, from TCP's skbs into its message.
 *
 * Reading normally runs in TCP's receive path, where it must not sleep. A step that would have to
 * sleep, or whose message cannot be taken just now, returns -EAGAIN. The head then stays where it
 * is, and the link's worker parses it again later. The rest of the data stays in TCP, whose window
 * stops the sender.
 *
 * Any other error ends the link, since there is no way to find the next head after a bad one.
 */
#include "tcp/link.h"

static_assert(sizeof_field(struct rds_tcp_receiver, inline_head) >= RDS_RECORD_HEAD_MAX);
static_assert(sizeof_field(struct rds_tcp_receiver, inline_head) >= sizeof(struct rds_wire_base));

static int rds_tcp_parse_header(struct rds_tcp_link *link);
static int rds_tcp_parse_type(struct rds_tcp_link *link);

void rds_tcp_recv_free_head(struct rds_tcp_link *link)
{
	if (link->receiver.head != link->receiver.inline_head)
		kvfree(link->receiver.head);
	link->receiver.head = link->receiver.inline_head;
}

/* Finish with the present head, and expect the next one after @payload bytes. */
static void rds_tcp_next_head(struct rds_tcp_link *link, u32 payload)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	bool extended = link->core.extended;

	rds_tcp_recv_free_head(link);
	rds_link_header_done(&link->core);
	receiver->payload_left = payload;
	WRITE_ONCE(receiver->have, 0);
	if (extended) {
		receiver->want = sizeof(struct rds_wire_record);
		receiver->parse = rds_tcp_parse_type;
	} else {
		receiver->want = sizeof(struct rds_wire_base);
		receiver->parse = rds_tcp_parse_header;
	}
}

/* Go on gathering the present head until it has @want bytes in all, and then call @parse. */
static int rds_tcp_extend_head(struct rds_tcp_link *link, u32 want,
			       int (*parse)(struct rds_tcp_link *link))
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	if (want > sizeof(receiver->inline_head)) {
		u8 *head;

		if (rds_link_is_nowait(&link->core))
			return -EAGAIN;
		head = kvmalloc(want, GFP_KERNEL);
		if (!head)
			return -EAGAIN;
		memcpy(head, receiver->inline_head, receiver->have);
		receiver->head = head;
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
	if (rds_header_is_ctl(&header)) {
		if (rds_link_is_nowait(&link->core))
			return -EAGAIN;
		rds_tcp_stock_take_ctl_ping(link, &header, rds_wire_get_generation(wire));
	}
	err = rds_link_begin(&link->core, &header);
	if (err)
		return err;
	rds_tcp_next_head(link, header.len);
	/* An empty message is already complete. */
	if (!header.len)
		return rds_link_filled(&link->core, 0);
	return 0;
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
	/* The dialler greets before its stream is accepted, and may have had another link since, so
	 * its greeting may be stale. It sends a record only after it has read our opening, so the
	 * first record proves that the greeting still holds.
	 */
	if (!rds_link_is_greeted(&link->core)) {
		err = rds_link_greeted(&link->core, &receiver->greeting);
		if (err)
			return err;
	}
	to_come = length - receiver->have;
	err = rds_link_take_record(&link->core, &record, record.size - to_come);
	if (err)
		return err;
	rds_tcp_next_head(link, to_come);
	return 0;
}

/* A record's type and size say how many of its bytes make up its head. */
static int rds_tcp_parse_type(struct rds_tcp_link *link)
{
	u32 want = rds_wire_record_lead((void *)link->receiver.head);

	return rds_tcp_extend_head(link, want, rds_tcp_parse_record);
}

/* A first frame that turns out not to be an opening is a congestion map of the wrong length. The
 * base protocol ignores such a map, and the link goes on in that protocol.
 */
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
	if (err)
		return err;
	/* The greeting of an accepted stream has to wait; see rds_tcp_parse_record(). */
	if (extended && link->dialed) {
		err = rds_link_greeted(&link->core, &receiver->greeting);
		if (err)
			return err;
	}
	rds_tcp_next_head(link, 0);
	return 0;
}

static int rds_tcp_parse_first(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	struct rds_header header;
	int err;

	err = rds_wire_get_stream((void *)receiver->head, &header);
	if (err)
		return err;
	if (link->core.extended && rds_header_may_be_opening(&header))
		return rds_tcp_extend_head(link, receiver->have + header.len,
					   rds_tcp_parse_opening);
	/* The head stays, and is parsed again as an ordinary base header. */
	receiver->parse = rds_tcp_parse_header;
	return rds_tcp_link_established(link, false);
}

void rds_tcp_recv_init(struct rds_tcp_link *link)
{
	link->receiver.head = link->receiver.inline_head;
	link->receiver.want = sizeof(struct rds_wire_base);
	link->receiver.parse = rds_tcp_parse_first;
}

static void rds_tcp_parse(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;

	while (!receiver->error && receiver->have == receiver->want)
		receiver->error = receiver->parse(link);
}

/* Copy @size bytes from @offset in @skb. Every skb_copy_bits() first searches the skb's fragments,
 * which is slow for many small messages. So small copies are served from one read-ahead copy.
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
	receiver->error = rds_tcp_copy(receiver, skb, offset, to, size);
	if (!receiver->error)
		receiver->error = rds_link_filled(&link->core, size);
	return size;
}

/* tcp_read_sock() calls this for each skb, until @desc->count is 0. Returns the bytes consumed. */
static int rds_tcp_gather(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
			  size_t size)
{
	struct rds_tcp_link *link = desc->arg.data;
	struct rds_tcp_receiver *receiver = &link->receiver;
	u32 taken = 0;

	receiver->ahead_end = 0;
	while (taken < size && !receiver->error) {
		if (receiver->payload_left)
			taken += rds_tcp_gather_payload(link, skb, offset + taken, size - taken);
		else
			taken += rds_tcp_gather_head(link, skb, offset + taken, size - taken);

		/* There was no memory for a congestion map or for a pong. Fail the link, so that
		 * the next one brings the map again. But go on reading, because a base peer would
		 * not resend the messages that follow.
		 */
		if (receiver->error == -ENOMEM && !link->core.extended) {
			receiver->error = 0;
			rds_link_fail(&link->core, RDS_CAUSE_FAULT);
		}
	}
	desc->count = !receiver->error;
	return taken;
}

/* Read all that TCP has queued. The caller has the socket locked, so no more can be added. */
static void rds_tcp_read(struct rds_tcp_link *link)
{
	struct rds_tcp_receiver *receiver = &link->receiver;
	read_descriptor_t desc = { .arg.data = link, .count = 1 };
	struct sock *sk = link->sock->sk;

	/* A whole head may be left over from an earlier -EAGAIN. */
	rds_tcp_parse(link);
	if (!receiver->error && !skb_queue_empty_lockless(&sk->sk_receive_queue)) {
		tcp_read_sock(sk, &desc, rds_tcp_gather);
		/* tcp_read_sock() would stop at urgent data for ever. No RDS sends any. */
		if (tcp_sk(sk)->urg_data)
			receiver->error = -EPROTO;
	}
	rds_link_end_batch(&link->core);

	WRITE_ONCE(receiver->missing, rds_link_missing(&link->core));
	if (receiver->have)
		rds_link_header_begun(&link->core);
	if (receiver->error == -EPROTO)
		rds_link_count(&link->core, recv_drop_bad_frame);
	if (receiver->error && receiver->error != -EAGAIN)
		rds_link_fail(&link->core, rds_cause_of(receiver->error));
}

/* Read without sleeping, with the socket locked by the caller. Returns false if something is left
 * that the link's worker must do, with rds_tcp_recv().
 */
bool rds_tcp_recv_nowait(struct rds_tcp_link *link)
{
	struct rds_link *core = &link->core;

	if (link->receiver.error || rds_link_needs_worker(core) ||
	    rds_tcp_stock_holds_messages(&link->stock))
		return false;
	rds_link_begin_nowait(core);
	rds_tcp_read(link);
	rds_link_end_nowait(core);
	return !link->receiver.error && !rds_link_needs_worker(core);
}

/* Read in process context. If a message still cannot be taken, try again at the next tick. */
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
