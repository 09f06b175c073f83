// SPDX-License-Identifier: GPL-2.0
/* A namespace's listener and its accept queue.
 *
 * Anyone can connect to the RDS port, and a new stream from a peer replaces that peer's link. So
 * that a health check or a port scan disturbs nothing, an accepted stream waits in the accept queue
 * until its first bytes show what it is:
 *
 *   from a lower address    Once its first header has arrived, it is offered to the core as a join
 *                           or as the peer's new link.
 *   from a higher address   It is a dial request, and is closed at once. But if its source port is
 *                           one that joins use, it first gets a short time to open as a join.
 *
 * The spare streams that tcp/stock.c has us dial also wait here, until the peer sends on them.
 *
 * A stream that stays silent is closed at its deadline. If the core cannot take a stream yet, the
 * stream stays in the queue, and TCP holds its sender back. When the queue is over its limit, the
 * oldest streams of both kinds are closed.
 *
 * One work item for each namespace does all this, under the queue's lock.
 */
#include "tcp/link.h"

#define RDS_TCP_MAX_PENDING	256
#define RDS_TCP_ACCEPT_BATCH	32
/* How often to check deadlines, and to try again after running out of memory or of peers. */
#define RDS_TCP_ACCEPTQ_TICK	(HZ / 10)
/* A join's opening follows TCP's handshake at once, so this need not allow for the round trip. */
#define RDS_TCP_JOIN_TIMEOUT	(HZ / 2)

static void rds_tcp_acceptq_wake(struct rds_tcp_acceptq *acceptq)
{
	mod_delayed_work(rds_tcp_wq, &acceptq->work, 0);
}

static int rds_tcp_listener_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	rds_tcp_acceptq_wake(container_of(wait, struct rds_tcp_acceptq, wait));
	return 0;
}

static int rds_tcp_pending_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	struct rds_tcp_link *link = container_of(wait, struct rds_tcp_link, wait);

	rds_tcp_acceptq_wake(&rds_tcp_net(sock_net(link->sock->sk))->acceptq);
	return 0;
}

static void rds_tcp_acceptq_insert(struct rds_tcp_acceptq *acceptq, struct rds_tcp_link *link,
				   struct list_head *after)
{
	lockdep_assert_held(&acceptq->lock);
	list_add(&link->accept_node, after);
	acceptq->nr_pending++;
	rds_tcp_link_watch(link, rds_tcp_pending_wake);
}

/* Make a link that owns @sock, and queue it. Without memory, close @sock and return NULL. */
static struct rds_tcp_link *rds_tcp_acceptq_add(struct rds_tcp_acceptq *acceptq,
						struct socket *sock, const struct rds_peer_id *id)
{
	struct rds_link *core = rds_tcp_link_create();
	struct rds_tcp_link *link;

	if (!core) {
		rds_tcp_stream_close(sock);
		return NULL;
	}
	link = rds_tcp_link(core);
	link->sock = sock;
	link->id = *id;
	link->deadline = jiffies + RDS_TCP_ACCEPT_TIMEOUT;
	rds_tcp_acceptq_insert(acceptq, link, acceptq->pending.prev);
	return link;
}

static void rds_tcp_acceptq_remove(struct rds_tcp_acceptq *acceptq, struct rds_tcp_link *link)
{
	lockdep_assert_held(&acceptq->lock);
	rds_tcp_link_unwatch(link);
	list_del(&link->accept_node);
	acceptq->nr_pending--;
}

static void rds_tcp_pending_free(struct rds_tcp_link *link)
{
	rds_tcp_stream_close(link->sock);
	rds_tcp_link_free(&link->core);
}

static bool rds_tcp_stream_may_join(struct socket *sock)
{
	return ntohs(inet_sk(sock->sk)->inet_dport) % RDS_TCP_LANES == RDS_TCP_JOIN_LANE;
}

/* Peek at the start of a stream. If it is a join, fill in @handshake; otherwise clear
 * @handshake->join.
 *
 * Returns 0 if the stream starts like RDS, -EPROTO if it does not, -EAGAIN if too little has
 * arrived to say, or -ECONNRESET if it has ended with too little.
 */
static int rds_tcp_pending_check(struct rds_tcp_link *link, struct rds_handshake *handshake)
{
	struct {
		struct rds_wire_base header;
		u8 payload[sizeof(__be32) + sizeof(struct rds_wire_join)];
	} start;
	int incomplete = rds_tcp_stream_has_ended(link->sock) ? -ECONNRESET : -EAGAIN;
	struct kvec vec = { &start, sizeof(start) };
	struct rds_header header;
	struct msghdr mh = {};
	int err, size;

	handshake->join = false;
	size = kernel_recvmsg(link->sock, &mh, &vec, 1, sizeof(start), MSG_PEEK | MSG_DONTWAIT);
	if (size < (int)sizeof(start.header))
		return incomplete;
	err = rds_wire_get_stream(&start.header, &header);
	if (err)
		return err;
	if (!rds_header_may_be_opening(&header) || header.len < sizeof(start.payload))
		return 0;
	/* Only a stream from a join's port is worth waiting for until it shows a join's fields. */
	if (size < sizeof(start))
		return rds_tcp_stream_may_join(link->sock) ? incomplete : 0;
	rds_wire_get_join(start.payload, sizeof(start.payload), handshake);
	return 0;
}

/* Hand a join to the core. One that is refused is closed, and is not tried again. */
static void rds_tcp_acceptq_join(struct rds_tcp_net *tn, struct rds_tcp_link *link,
				 const struct rds_handshake *join)
{
	struct rds_route_id route = rds_primary_route(&link->id);

	rds_tcp_acceptq_remove(&tn->acceptq, link);
	if (rds_link_join(&link->core, tn->net, join, &route, &rds_tcp_transport))
		rds_tcp_pending_free(link);
}

/* A peer's streams must be read in order, so none is offered while an older one is deferred. */
static bool rds_tcp_pending_is_behind(struct rds_tcp_acceptq *acceptq, struct rds_tcp_link *link)
{
	struct rds_tcp_link *older = link;

	list_for_each_entry_continue_reverse(older, &acceptq->pending, accept_node)
		if (older->deferred && !memcmp(&older->id, &link->id, sizeof(link->id)))
			return true;
	return false;
}

/* Offer @link to the core. Returns 0 if the core has taken it, or -EAGAIN if it is still queued, in
 * the same place.
 */
static int rds_tcp_acceptq_offer(struct rds_tcp_net *tn, struct rds_tcp_link *link)
{
	struct list_head *place = link->accept_node.prev;
	int err;

	link->deferred = true;
	if (rds_tcp_pending_is_behind(&tn->acceptq, link))
		return -EAGAIN;
	rds_tcp_acceptq_remove(&tn->acceptq, link);
	/* Offer it as extended. The receiver corrects that when it parses the first frame. */
	err = rds_link_offer(&link->core, tn->net, &link->id, &rds_tcp_transport, true);
	if (err) {
		rds_tcp_acceptq_insert(&tn->acceptq, link, place);
		return -EAGAIN;
	}
	return 0;
}

/* A spare stream has stayed silent, so stock 7.3 may be holding it for lack of a free lane. That
 * host then accepts no stream from anyone until one of its lanes goes down, even if we close the
 * spare. So reset our link to it.
 */
static void rds_tcp_acceptq_free_lane(struct rds_tcp_net *tn, struct rds_tcp_link *spare)
{
	struct rds_peer_filter filter = {
		.local = &spare->id.local.ip,
		.remote = &spare->id.remote.ip,
		.transport = &rds_tcp_transport,
	};

	rds_peers_reset(tn->net, &filter, RDS_CAUSE_REPLACED);
}

/* Decide whether @link goes to the core, is closed, or waits longer. */
static void rds_tcp_acceptq_process(struct rds_tcp_net *tn, struct rds_tcp_link *link)
{
	bool over_limit = tn->acceptq.nr_pending > RDS_TCP_MAX_PENDING;
	struct rds_handshake handshake;
	int err;

	err = rds_tcp_pending_check(link, &handshake);
	if (err == -EAGAIN && (over_limit || time_is_before_eq_jiffies(link->deadline))) {
		/* Reset the stream, and only then look again. If data has just arrived, TCP has
		 * acknowledged it and a base peer will not resend it, so it must still be read.
		 */
		rds_tcp_stream_abort(link->sock);
		err = rds_tcp_pending_check(link, &handshake);
		/* The only draining links in this queue are spare streams. */
		if (err && rds_link_is_draining(&link->core))
			rds_tcp_acceptq_free_lane(tn, link);
	}
	if (handshake.join && !rds_link_is_draining(&link->core)) {
		rds_tcp_acceptq_join(tn, link, &handshake);
		return;
	}
	if (link->may_request_dial && err != -EAGAIN) {
		rds_peer_request_dial(tn->net, &link->id, &rds_tcp_transport);
		err = -ECONNRESET;
	}
	if (!err)
		err = rds_tcp_acceptq_offer(tn, link);
	if (!err || (err == -EAGAIN && !over_limit))
		return;

	if (err == -EPROTO)
		rds_counters_inc(rds_net_counters(tn->net), recv_drop_bad_frame);
	rds_tcp_acceptq_remove(&tn->acceptq, link);
	rds_tcp_pending_free(link);
}

/* Accept one stream. Returns -EAGAIN if none is waiting. */
static int rds_tcp_acceptq_accept(struct rds_tcp_net *tn)
{
	struct rds_tcp_link *link;
	struct rds_peer_id id;
	struct socket *sock;

	if (!tn->acceptq.open)
		return -EAGAIN;
	sock = rds_tcp_stream_accept(tn->acceptq.listener, &id);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	/* Messages for this host never use a stream, so one from this host is not RDS. */
	if (rds_addr_is_local(tn->net, &id.remote)) {
		rds_tcp_stream_close(sock);
	} else if (rds_peer_id_is_lower(&id) && !rds_tcp_stream_may_join(sock)) {
		rds_tcp_stream_close(sock);
		rds_peer_request_dial(tn->net, &id, &rds_tcp_transport);
	} else {
		link = rds_tcp_acceptq_add(&tn->acceptq, sock, &id);
		if (link && rds_peer_id_is_lower(&id)) {
			link->may_request_dial = true;
			link->deadline = jiffies + RDS_TCP_JOIN_TIMEOUT;
		}
	}
	return 0;
}

static void rds_tcp_acceptq_work(struct work_struct *work)
{
	struct rds_tcp_net *tn = container_of(work, struct rds_tcp_net, acceptq.work.work);
	struct rds_tcp_acceptq *acceptq = &tn->acceptq;
	struct rds_tcp_link *link, *next;
	int i, err = 0;

	mutex_lock(&acceptq->lock);
	for (i = 0; i < RDS_TCP_ACCEPT_BATCH && !err; i++)
		err = rds_tcp_acceptq_accept(tn);
	list_for_each_entry_safe(link, next, &acceptq->pending, accept_node)
		rds_tcp_acceptq_process(tn, link);

	/* After a full batch, more streams may be waiting on the listener. */
	if (!err)
		queue_delayed_work(rds_tcp_wq, &acceptq->work, 0);
	else if (err != -EAGAIN || acceptq->nr_pending)
		queue_delayed_work(rds_tcp_wq, &acceptq->work, RDS_TCP_ACCEPTQ_TICK);
	mutex_unlock(&acceptq->lock);
}

/* Dial a spare stream for each lane below @count; tcp/stock.c says why. A spare that the peer sends
 * on is offered to the core like an accepted stream, but drains from the start. One that is silent
 * for @timeout jiffies is closed.
 */
void rds_tcp_acceptq_dial_spares(struct net *net, const struct rds_peer_id *id,
				 unsigned int count, unsigned long timeout)
{
	struct rds_tcp_acceptq *acceptq = &rds_tcp_net(net)->acceptq;
	unsigned int lane;

	mutex_lock(&acceptq->lock);
	for (lane = 0; lane < count && acceptq->open; lane++) {
		struct socket *sock = rds_tcp_stream_dial(net, &id->local, &id->remote, lane);
		struct rds_tcp_link *link;

		if (IS_ERR(sock))
			break;
		link = rds_tcp_acceptq_add(acceptq, sock, id);
		if (!link)
			break;
		rds_link_drain(&link->core);
		link->deadline = jiffies + timeout;
		rds_tcp_acceptq_wake(acceptq);
	}
	mutex_unlock(&acceptq->lock);
}

/* Test whether any stream to or from the peer @id is in the accept queue. */
bool rds_tcp_acceptq_has(struct net *net, const struct rds_peer_id *id)
{
	struct rds_tcp_acceptq *acceptq = &rds_tcp_net(net)->acceptq;
	struct rds_tcp_link *link;
	bool found = false;

	mutex_lock(&acceptq->lock);
	list_for_each_entry(link, &acceptq->pending, accept_node)
		found |= !memcmp(&link->id, id, sizeof(*id));
	mutex_unlock(&acceptq->lock);
	return found;
}

/* Start listening. After a failure the queue stays closed, but may still be used as if empty. */
int rds_tcp_acceptq_open(struct rds_tcp_net *tn)
{
	struct rds_tcp_acceptq *acceptq = &tn->acceptq;
	struct socket *listener;

	mutex_init(&acceptq->lock);
	INIT_LIST_HEAD(&acceptq->pending);
	INIT_DELAYED_WORK(&acceptq->work, rds_tcp_acceptq_work);
	listener = rds_tcp_stream_listen(tn->net);
	if (IS_ERR(listener))
		return PTR_ERR(listener);

	acceptq->listener = listener;
	acceptq->open = true;
	/* Use the wait queue, since accepted sockets would inherit the listener's callbacks. */
	init_waitqueue_func_entry(&acceptq->wait, rds_tcp_listener_wake);
	add_wait_queue(sk_sleep(listener->sk), &acceptq->wait);
	rds_tcp_acceptq_wake(acceptq);
	return 0;
}

void rds_tcp_acceptq_close(struct rds_tcp_net *tn)
{
	struct rds_tcp_acceptq *acceptq = &tn->acceptq;
	struct rds_tcp_link *link, *next;

	if (!acceptq->listener)
		return;
	remove_wait_queue(sk_sleep(acceptq->listener->sk), &acceptq->wait);

	mutex_lock(&acceptq->lock);
	acceptq->open = false;
	list_for_each_entry_safe(link, next, &acceptq->pending, accept_node) {
		rds_tcp_acceptq_remove(acceptq, link);
		rds_tcp_pending_free(link);
	}
	mutex_unlock(&acceptq->lock);

	cancel_delayed_work_sync(&acceptq->work);
	sock_release(acceptq->listener);
}
