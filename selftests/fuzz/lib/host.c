// SPDX-License-Identifier: GPL-2.0
/* Rough weather cuts a stream anywhere, has TCP's sockets refuse messages for a while,
 * fails the allocations that have a fallback, and changes what new memory holds. So a
 * byte that is delivered without having been received changes the outcome too.
 */
#include "counters.h"
#include "ib/link.h"
#include "ib/pool.h"
#include "lib/host.h"
#include "peer/congestion.h"
#include "settings.h"
#include "tcp/link.h"

/* As if we had sent messages up to this number. */
#define LAST_SENT	1000

struct rds_settings rds_settings = { .ping_enable = 1 };

static struct host {
	struct rds_counters counters;
	struct rds_net net;
	struct rds_transport transport;
	struct rds_peer peer;
	struct rds_link *link;
	struct outcome outcome;
	enum weather weather;
	u32 dice;
	bool retry_due;
} host;

static bool is_tcp(void)
{
	return host.transport.type == RDS_TRANS_TCP;
}

static bool heap_refuses(bool has_fallback)
{
	return host.weather >= (has_fallback ? ROUGH : STARVED) && !roll(&host.dice, 4);
}

/* Only a base stream is read on after a failure, and only if that was for want of memory. */
static void check_link_is_live(void)
{
	assert(host.link->open);
	assert(!host.link->failed || (is_tcp() && !host.link->extended && host.weather == STARVED));
}

void digest_add_header(u64 *digest, const struct rds_header *header)
{
	u64 fields[] = { header->seq, header->cookie, header->used_key, header->len,
			 header->sport, header->dport, header->flags };

	digest_add(digest, fields, sizeof(fields));
}

static void consume(u64 *digest, struct rds_message *msg)
{
	assert(msg->header.len <= RDS_MAX_PAYLOAD);
	digest_add_header(digest, &msg->header);
	for (u32 at = 0, step; at < msg->header.len; at += step) {
		void *span;

		step = msg->header.len - at;
		span = rds_message_span(msg, at, &step);
		digest_add(digest, span, step);
	}
	rds_message_put(msg);
}

struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery)
{
	return rds_message_alloc(header->len, GFP_KERNEL);
}

bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery)
{
	assert(msg->header.len <= RDS_MAX_PAYLOAD);
	return host.weather < (is_tcp() ? ROUGH : STARVED) || roll(&host.dice, 4);
}

/* Odd ports have no socket. */
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery)
{
	u8 flags = RDS_BASE_FLAGS | (host.link->extended ? RDS_FLAG_RECEIPT : 0);
	bool found = !(msg->header.dport & 1);

	check_link_is_live();
	assert(msg->header.dport > RDS_PORT_PROBE && !(msg->header.flags & ~flags));
	consume(&host.outcome.messages, msg);
	return found;
}

static void operate_on(void *piece, size_t size, unsigned int direction)
{
	if (direction == ITER_SOURCE)
		digest_add(&host.outcome.effects, piece, size);
	else
		memset(piece, 'r', size);
}

/* Even keys are good. */
bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port)
{
	digest_add_number(&host.outcome.effects, port);
	return port % 2;
}

int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data)
{
	u64 fields[] = { op->opcode, op->key, op->addr, op->len, op->value, op->mask,
			 op->compare, op->compare_mask };

	check_link_is_live();
	assert(host.link->extended && (is_tcp() || rds_operation_is_atomic(op)));
	assert(data ? data->count == op->len : op->opcode == RDS_OP_READ);
	digest_add(&host.outcome.effects, fields, sizeof(fields));
	if (op->key & 1)
		return RDS_RDMA_REMOTE_ERROR;
	if (data && data->kvec)
		operate_on(data->kvec->iov_base, data->count, data->direction);
	for (size_t i = 0; data && data->bvec && i < data->nr_pieces; i++)
		operate_on(page_address(data->bvec[i].bv_page), data->bvec[i].bv_len,
			   data->direction);
	return RDS_RDMA_SUCCESS;
}

static bool adapter_allows(struct rds_link *link, const struct rds_operation *op)
{
	check_link_is_live();
	assert(!is_tcp() && !rds_operation_is_atomic(op));
	return !(op->key & 1);
}

void rds_sock_ports_cleared(struct rds_net *rn, u64 mask)
{
	digest_add_number(&host.outcome.effects, mask);
}

void rds_peer_open(struct rds_peer *peer, struct rds_link *link,
		   const struct rds_greeting *theirs, bool restarted)
{
	/* Only a new generation opens a link for a second time. */
	assert(link->open == (restarted && !theirs) && link->extended == !!theirs);
	digest_add_number(&host.outcome.effects, restarted);
	link->open = true;
}

void rds_peer_queue(struct rds_peer *peer, struct rds_message *pong)
{
	check_link_is_live();
	assert(!pong->header.len && !pong->header.sport && pong->header.dport);
	consume(&host.outcome.effects, pong);
}

int rds_link_acked(struct rds_link *link, u64 ack)
{
	digest_add_number(&host.outcome.effects, ack);
	return ack > LAST_SENT ? -EPROTO : 0;
}

int rds_link_take_reply(struct rds_link *link, struct rds_message *reply)
{
	check_link_is_live();
	consume(&host.outcome.effects, reply);
	return 0;
}

int rds_cause_of(int err)
{
	return RDS_CAUSE_UNKNOWN;
}

void rds_link_fail(struct rds_link *link, int cause)
{
	link->failed = true;
}

void rds_tcp_link_established(struct rds_tcp_link *link, bool extended)
{
	assert(!link->core.established && (link->core.extended || !extended));
	link->core.extended = extended;
	rds_link_established(&link->core);
}

void rds_tcp_stock_take_probe(struct rds_tcp_link *link, const struct rds_header *header,
			      u32 generation)
{
	assert(!link->core.extended);
	assert(!rds_link_take_generation(&link->core, generation) == !generation);
}

void rds_tcp_tick_soon(struct rds_tcp_link *link)
{
	host.retry_due = true;
}

void rds_ib_send_set_limit(struct rds_ib_link *link, u32 frame_limit)
{
	assert(frame_limit >= RDS_MIN_FRAME_LIMIT);
}

int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain)
{
	assert(chain && !chain->next);
	return 0;
}

void rds_sock_end_delivery(struct rds_delivery *delivery) {}
void rds_link_post(struct rds_link *link, enum rds_peer_event event) {}
void rds_watch_new_link(struct rds_peer *peer, bool restarted) {}
void rds_peer_kick(struct rds_peer *peer) {}
void rds_link_take_goodbye(struct rds_link *link) {}
void rds_ib_send_start(struct rds_ib_link *link) {}
void rds_ib_tick_soon(struct rds_ib_link *link) {}

static void open_host(struct rds_link *link, u8 type, const struct link_setup *setup,
		      enum weather weather)
{
	heap = (struct heap) { weather == CALM ? 0 : 0xff, heap_refuses };
	host = (struct host) {
		.net.counters = &host.counters,
		.transport.type = type,
		.transport.runs = RDS_RUNS_ATOMICS,
		.transport.allows = adapter_allows,
		.peer = { .rn = &host.net, .transport = &host.transport },
		.link = link,
		.weather = weather,
		.dice = setup->dice,
	};
	host.transport.runs |= is_tcp() ? RDS_RUNS_TRANSFERS : RDS_RUNS_INQUIRIES;
	link->peer = &host.peer;
	link->rn = &host.net;
	link->id = &host.peer.id;
	link->extended = setup->extended & 1;
	INIT_LIST_HEAD(&link->replies);
}

static void close_map(struct rds_peer *peer)
{
	static const __le64 clear[RDS_MAP_WORDS];
	bool congested = peer->remote_map && memcmp(peer->remote_map, clear, sizeof(clear));

	assert(peer->remote_congested == congested);
	if (congested)
		digest_add(&host.outcome.map, peer->remote_map, RDS_MAP_BYTES);
	kfree(peer->remote_map);
}

static struct outcome close_host(void)
{
	struct rds_link *link = host.link;
	u64 nr_bad = host.counters.recv_drop_bad_frame + host.counters.recv_drop_bad_checksum;

	assert(nr_bad == link->failed || (host.weather == STARVED && !nr_bad));
	assert(link->replies_queued <= RDS_REPLY_WINDOW + RDS_MAX_PAYLOAD + SZ_1K);
	while (rds_link_has_replies(link))
		consume(&host.outcome.effects, rds_link_next_reply(link));
	if (link->partial)
		rds_message_put(link->partial);
	rds_link_stop_serving(link);
	close_map(&host.peer);
	assert(!heap.nr_blocks);

	host.outcome.ack = link->received;
	host.outcome.failed = link->failed;
	return host.outcome;
}

static void receive_segment(struct rds_tcp_link *link, const u8 *data, u32 size)
{
	struct sk_buff *skb = &link->sock->sk->sk_receive_queue;

	*skb = (struct sk_buff) { data, size };
	do {
		host.retry_due = false;
		rds_tcp_recv(link);
	} while (host.retry_due);
	assert(skb->taken == size || link->core.failed);
}

struct outcome receive_stream(const u8 *data, u32 size, enum weather weather)
{
	struct rds_tcp_link link = { .sock = &(struct socket) { &(struct sock) {} } };

	open_host(&link.core, RDS_TRANS_TCP, (const void *)data, weather);
	rds_tcp_recv_init(&link);
	for (u32 at = sizeof(struct link_setup), step; at < size; at += step) {
		step = weather == CALM ? size - at : roll_size(&host.dice, size - at);
		receive_segment(&link, data + at, step);
	}
	rds_tcp_recv_free_head(&link);
	return close_host();
}

static void receive_frame(struct rds_ib_link *link, const u8 *data, u32 size)
{
	struct rds_ib_buffer buffer = { .data = exact_copy(data, size) };
	struct ib_wc wc = { &buffer.cqe, IB_WC_SUCCESS, IB_WC_RECV, size };

	rds_ib_recv_done(&(struct ib_cq) { link }, &wc);
	rds_ib_recv_end_batch(link);
	free(buffer.data);
}

struct outcome receive_frames(const u8 *data, u32 size, enum weather weather)
{
	struct rds_ib_link link = { .pool = &(struct rds_ib_pool) { .pd = &(struct ib_pd) {} } };

	open_host(&link.core, RDS_TRANS_IB, (const void *)data, weather);
	rds_link_established(&link.core);
	for (u32 at = sizeof(struct link_setup), step; at + sizeof(__be16) <= size; at += step) {
		step = get_unaligned_be16(data + at);
		at += sizeof(__be16);
		step = min(step, size - at);
		receive_frame(&link, data + at, step);
	}
	return close_host();
}
