// SPDX-License-Identifier: GPL-2.0
/* The receiving host of lib/host.h, and its stubs. Under STRESS_BENIGN, the host:
 *
 * - cuts a TCP stream into segments at random;
 * - has sockets refuse TCP's messages for a while;
 * - fails allocations that have a fallback;
 * - receives in softirq, until the receiver hands over to the worker;
 * - fills new memory with ones instead of zeroes, which exposes a byte that is delivered without
 *   having been received.
 *
 * None of that may change the outcome of an input.
 */
#include "counters.h"
#include "ib/link.h"
#include "ib/pool.h"
#include "lib/host.h"
#include "lib/peer.h"
#include "settings.h"
#include "tcp/link.h"

/* The host acts as if it had sent messages up to this sequence number. */
#define LAST_SENT	1000
/* After this weight of replies the link sends no more, which keeps an input quick. */
#define SEND_BUDGET	SZ_4M

struct rds_settings rds_settings = { .ping_enable = 1 };

static struct host {
	struct lone_peer lone;
	struct rds_transport transport;
	struct rds_channel *channel;
	struct rds_link *link;
	struct outcome outcome;
	enum stress stress;
	u32 rng;
	bool retry_due;
	int error;		/* the error that ended the link */
	u32 weight_sent;
	u64 ack;
} host;

static bool is_tcp(void)
{
	return host.transport.type == RDS_TRANS_TCP;
}

static bool heap_refuses(bool has_fallback)
{
	if (host.stress < (has_fallback ? STRESS_BENIGN : STRESS_NO_MEMORY))
		return false;
	return !random_below(&host.rng, 4);
}

/* Nothing may be passed up from a failed link, except from a base stream that ran out of memory. */
static void check_link_is_live(void)
{
	assert(host.link->locked.open && !rds_channel_tests_routes(host.channel));
	assert(!host.link->shared.failed ||
	       (is_tcp() && !host.link->extended && host.stress == STRESS_NO_MEMORY));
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
	if (host.stress < (is_tcp() ? STRESS_BENIGN : STRESS_NO_MEMORY))
		return true;
	return random_below(&host.rng, 4);
}

/* Odd ports have no socket. */
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery)
{
	u8 flags = RDS_BASE_FLAGS | (host.link->extended ? RDS_FLAG_RECEIPT : 0);
	bool found = !(msg->header.dport & 1);

	check_link_is_live();
	assert(msg->header.dport > RDS_PORT_CTL_PING && !(msg->header.flags & ~flags));
	delivery->room = msg->header.sport * SZ_1K;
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

bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port,
		    const struct rds_peer *asker)
{
	digest_add_u64(&host.outcome.effects, port);
	return port % 2;
}

int rds_port_watch_take(struct rds_peer *peer, struct rds_message *msg)
{
	check_link_is_live();
	assert(!host.link->rx.delivery.nowait && !msg->nr_chunks);
	consume(&host.outcome.effects, msg);
	return 0;
}

/* Even keys are good. */
int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data)
{
	u64 fields[] = { op->opcode, op->key, op->addr, op->len, op->value, op->mask,
			 op->compare, op->compare_mask };

	check_link_is_live();
	assert(host.link->extended && !host.link->rx.delivery.nowait);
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
	assert(!is_tcp() && !rds_operation_is_atomic(op) && !(op->key & 1));
	return !(op->key & 2);
}

void rds_sock_ports_cleared(struct rds_net *rn, u64 mask)
{
	digest_add_u64(&host.outcome.effects, mask);
}

void rds_channel_resume_flows(struct rds_channel *channel, u64 cleared_ports)
{
	lockdep_assert_held(&channel->lock);
	digest_add_u64(&host.outcome.effects, ~cleared_ports);
}

void rds_link_open(struct rds_link *link, const struct rds_greeting *theirs)
{
	assert(!link->rx.delivery.nowait);
	/* Only a new generation opens a link for a second time. */
	assert(!link->locked.open || (!theirs && host.lone.peer.restarts));
	assert(link->extended == !!theirs && (theirs || !link->joins));
	assert(!host.channel->index || theirs->incarnation == KNOWN_INCARNATION);
	digest_add_u64(&host.outcome.effects, host.lone.peer.restarts);
	link->locked.open = true;
}

struct rds_channel *rds_flow_queue(struct rds_flow *flow, struct rds_message *pong)
{
	check_link_is_live();
	assert(!pong->header.len && !pong->header.sport && pong->header.dport);
	consume(&host.outcome.effects, pong);
	return host.channel;
}

static void check_reply(const struct rds_header *reply)
{
	assert(host.link->extended && !(reply->flags & ~RDS_REPLY_FLAGS));
	assert(!reply->len || !(reply->flags & (RDS_REPLY_TRANSFER_REFUSED | RDS_REPLY_DUPLICATE)));
	assert(!(reply->flags & RDS_REPLY_DUPLICATE) || reply->flags == RDS_REPLY_DUPLICATE);
}

static void send_replies(u32 budget)
{
	while (host.weight_sent < budget && rds_link_has_replies(host.link)) {
		struct rds_message *reply = rds_link_next_reply(host.link);

		check_reply(&reply->header);
		host.weight_sent += RDS_WEIGHT(reply->header.len);
		consume(&host.outcome.replies, reply);
	}
}

int rds_link_acked(struct rds_link *link, u64 ack)
{
	/* A base frame is read again from its start when the worker takes over. */
	if (ack != host.ack)
		digest_add_u64(&host.outcome.effects, ack);
	host.ack = ack;
	return ack > LAST_SENT ? -EPROTO : 0;
}

/* Replies go out just before an ack is read, so that it has some to cover. */
int rds_link_take_ack(struct rds_link *link, const struct rds_ack *ack)
{
	send_replies(SEND_BUDGET);
	rds_link_forget_replies(link, ack->replied);
	digest_add_u64(&host.outcome.effects, host.channel->replies_weight);
	digest_add_u64(&host.outcome.effects, ack->window);
	return rds_link_acked(link, ack->seq);
}

int rds_link_take_reply(struct rds_link *link, struct rds_message *reply)
{
	check_link_is_live();
	assert(!link->rx.delivery.nowait);
	consume(&host.outcome.effects, reply);
	return 0;
}

int rds_cause_of(int err)
{
	host.error = err;
	return RDS_CAUSE_UNKNOWN;
}

void rds_link_fail(struct rds_link *link, int cause)
{
	link->shared.failed = true;
}

int rds_tcp_link_established(struct rds_tcp_link *link, bool extended)
{
	assert(!link->core.rx.established && (link->core.extended || !extended));
	rds_link_agree_protocol(&link->core, extended);
	return rds_link_established(&link->core, &(struct rds_link_props) {});
}

void rds_tcp_stock_take_ctl_ping(struct rds_tcp_link *link, const struct rds_header *header,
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

int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain,
		       bool may_sleep)
{
	assert(chain && !chain->next);
	return 0;
}

void rds_sock_end_delivery(struct rds_delivery *delivery) {}
void rds_link_catch_up(struct rds_link *link) {}
void rds_link_post(struct rds_link *link, enum rds_channel_event event) {}
void rds_channel_post(struct rds_channel *channel, enum rds_channel_event event) {}
void rds_watch_new_link(struct rds_peer *peer, bool restarted) {}
void rds_channel_kick(struct rds_channel *channel) {}
void rds_link_take_goodbye(struct rds_link *link) {}
void rds_ib_send_start(struct rds_ib_link *link) {}
void rds_ib_tick_soon(struct rds_ib_link *link) {}

static void open_channel(unsigned int index)
{
	static struct rds_channel other;
	struct rds_peer *peer = &host.lone.peer;

	host.channel = index ? &other : &peer->first;
	*host.channel = (struct rds_channel) { .peer = peer, .index = index };
	INIT_LIST_HEAD(&host.channel->replies_sent);
	INIT_LIST_HEAD(&host.channel->replies_unsent);
	if (index)
		peer->remote_incarnation = KNOWN_INCARNATION;
}

static void open_host(struct rds_link *link, u8 type, const struct link_setup *setup,
		      enum stress stress)
{
	u8 up = RDS_ADDRESS_RDMA | RDS_ADDRESS_TCP | RDS_ADDRESS_CARRIER;
	struct rds_addresses local = { 3, {
		make_address(0, 1, up),
		make_address(0, 11, up),
		make_address(1, 1, up | RDS_ADDRESS_ADDED),
	} };
	struct rds_address remote = make_address(0, 2, 0);

	heap = (struct heap) { stress == STRESS_NONE ? 0 : 0xff, heap_refuses };
	host = (struct host) {
		.transport = { .type = type, .allows = adapter_allows },
		.link = link,
		.stress = stress,
		.rng = setup->rng,
	};
	lone_peer_init(&host.lone, type, &local, &remote.ip);
	link->joins = setup->flags & LINK_JOINS;
	open_channel(link->joins ? setup->channel % RDS_NR_CHANNELS : 0);
	link->channel = host.channel;
	link->rn = &host.lone.rn;
	link->counters = &host.lone.counters;
	link->transport = &host.transport;
	link->id = &host.lone.peer.id;
	link->route = rds_primary_route(link->id);
	link->rx.room = RDS_INITIAL_WINDOW;
	link->extended = setup_is_extended(setup);
}

static void close_map(enum rds_map_kind kind)
{
	static const __le64 clear[RDS_MAP_WORDS];
	struct rds_port_map *map = &host.channel->maps[kind];

	assert(map->any == (map->words && memcmp(map->words, clear, sizeof(clear))));
	assert(!map->any || kind == RDS_MAP_CONGESTED || host.link->extended);
	assert(!map->any || !rds_channel_tests_routes(host.channel));
	if (map->any)
		digest_add(&host.outcome.maps[kind], map->words, RDS_MAP_BYTES);
	kfree(map->words);
}

static void close_replies(void)
{
	assert(host.channel->replies_weight <= 3 * RDS_REPLY_WINDOW);
	send_replies(U32_MAX);
	rds_channel_drop_replies(host.channel);
	assert(!host.channel->replies_weight);
}

static void close_routes(struct rds_peer *peer)
{
	if (!peer->routes)
		return;
	check_routes(peer);
	for (u32 i = 0; i < peer->routes->count; i++) {
		const struct rds_route *route = &peer->routes->list[i];

		digest_add(&host.outcome.routes, &route->id, sizeof(route->id));
		digest_add_u64(&host.outcome.routes, route->down_there);
	}
	rds_peer_forget_routes(peer);
}

/* A link ends for a bad frame, which is counted; for a refused join; or for want of memory. */
static void check_failure(void)
{
	const struct rds_counters *counters = &host.lone.counters;

	assert(counters->recv_drop_bad_frame == (host.error == -EPROTO));
	assert(counters->recv_drop_bad_checksum == (host.error == -EBADMSG));
	if (host.error == -ECONNREFUSED)
		assert(host.link->joins && !host.link->locked.open);
	else if (host.error == -ECONNRESET)
		assert(host.channel->index && !host.link->locked.open);
	else if (host.error != -EPROTO && host.error != -EBADMSG)
		assert(!host.link->shared.failed || host.stress == STRESS_NO_MEMORY);
	assert(!host.error || host.link->shared.failed);
}

static struct outcome close_host(void)
{
	struct rds_link *link = host.link;
	struct rds_ack ack = rds_link_make_ack(link);

	check_failure();
	close_replies();
	if (link->rx.partial)
		rds_message_put(link->rx.partial);
	rds_link_clear_request(link);
	close_map(RDS_MAP_CONGESTED);
	close_map(RDS_MAP_FULL);
	close_routes(&host.lone.peer);
	assert(!heap.nr_blocks);

	assert(ack.window >= RDS_MIN_WINDOW && ack.seq == host.channel->delivered);
	digest_add_u64(&host.outcome.effects, ack.window);
	host.outcome.ack = ack.seq;
	host.outcome.failed = link->shared.failed;
	return host.outcome;
}

static void receive_segment(struct rds_tcp_link *link, const u8 *data, u32 size)
{
	struct sk_buff *skb = &link->sock->sk->sk_receive_queue;

	*skb = (struct sk_buff) { data, size };
	host.retry_due = host.stress == STRESS_NONE || !rds_tcp_recv_nowait(link);
	while (host.retry_due) {
		host.retry_due = false;
		rds_tcp_recv(link);
	}
	assert(skb->taken == size || link->core.shared.failed);
}

struct outcome receive_stream(const u8 *data, u32 size, enum stress stress)
{
	struct rds_tcp_link link = { .sock = &(struct socket) { &(struct sock) {} } };

	open_host(&link.core, RDS_TRANS_TCP, (const void *)data, stress);
	link.dialed = ((const struct link_setup *)data)->flags & LINK_DIALED;
	rds_tcp_recv_init(&link);
	for (u32 at = sizeof(struct link_setup), step; at < size; at += step) {
		step = stress == STRESS_NONE ? size - at : random_size(&host.rng, size - at);
		receive_segment(&link, data + at, step);
	}
	rds_tcp_recv_free_head(&link);
	return close_host();
}

static void receive_frame(struct rds_ib_link *link, const u8 *data, u32 size)
{
	struct rds_ib_buffer buffer = { .data = exact_copy(data, size) };
	struct ib_wc wc = { &buffer.cqe, IB_WC_SUCCESS, IB_WC_RECV, size };

	link->core.rx.delivery.nowait = host.stress != STRESS_NONE &&
					!rds_link_needs_worker(&link->core);
	rds_ib_recv_done(&(struct ib_cq) { link }, &wc);
	link->core.rx.delivery.nowait = false;
	if (link->poller.unfinished) {
		link->poller.unfinished = false;
		rds_ib_recv_done(&(struct ib_cq) { link }, &wc);
	}
	rds_ib_recv_end_batch(link);
	free(buffer.data);
}

struct outcome receive_frames(const u8 *data, u32 size, enum stress stress)
{
	struct rds_ib_link link = { .pool = &(struct rds_ib_pool) { .pd = &(struct ib_pd) {} } };
	struct rds_link_props props = { .allows_posting = true };

	open_host(&link.core, RDS_TRANS_IB, (const void *)data, stress);
	assert(!rds_link_established(&link.core, &props));
	for (u32 at = sizeof(struct link_setup), step; at + sizeof(__be16) <= size; at += step) {
		step = get_unaligned_be16(data + at);
		at += sizeof(__be16);
		step = min(step, size - at);
		receive_frame(&link, data + at, step);
	}
	return close_host();
}
