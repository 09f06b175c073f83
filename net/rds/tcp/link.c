// SPDX-License-Identifier: GPL-2.0
/* Opening, polling and closing a link's stream.
 *
 * Only the host with the lower address opens a stream that carries RDS. The higher host asks for
 * one with a dial request: a stream on which it sends nothing, and which the lower host closes.
 * Joins are the exception. Only the extended protocol has them, and either host may open one.
 *
 * A link's life:
 *
 * 1. The channel's owner dials the stream, or accepts one from the accept queue (tcp/listen.c).
 * 2. Each end sends a first frame: an opening if it offers the extended protocol, and otherwise its
 *    congestion map.
 * 3. The other end's first frame arrives. It says which protocol the link speaks, and proves that
 *    the other end has adopted the stream and has not just accepted it in order to close it. No
 *    message is sent before this.
 * 4. Data is read in TCP's own receive path, through sk_data_ready. Whatever may sleep is left to
 *    the link's worker, rds_tcp_poll(), which the socket's wait queue also schedules.
 * 5. After any error, the channel's owner closes the link.
 *
 * A base peer forgets a message as soon as our TCP has acknowledged it. So closing first resets the
 * stream, which stops TCP from acknowledging more, and then reads all that had arrived.
 */
#include <net/busy_poll.h>

#include "tcp/link.h"

/* The other end answers a dial request by closing the stream, so a reset is not a failure. */
static void rds_tcp_poll_dial_request(struct rds_tcp_link *link)
{
	int err = READ_ONCE(link->sock->sk->sk_err);

	if (err && err != ECONNRESET && err != EPIPE)
		rds_link_fail(&link->core, rds_cause_of(-err));
}

static void rds_tcp_poll(struct work_struct *work)
{
	struct rds_tcp_link *link = container_of(work, struct rds_tcp_link, poll);
	struct rds_link *core = &link->core;
	bool ended;

	if (rds_tcp_stream_is_dialing(link->sock))
		return;
	if (link->requests_dial) {
		rds_tcp_poll_dial_request(link);
		return;
	}
	/* Send our first frame before reading the other end's, which may clear core->extended. */
	if (!link->sender.started) {
		rds_link_answered(core);
		rds_tcp_send_polled(link);
	}

	/* Test for the end before reading, so that nothing can arrive between the two unread. */
	ended = rds_tcp_stream_has_ended(link->sock);
	rds_tcp_recv(link);
	if (ended) {
		int err = READ_ONCE(link->sock->sk->sk_err);

		rds_link_fail(core, rds_cause_of(err ? -err : -EPIPE));
		return;
	}
	rds_tcp_stock_poll(link);

	/* An extended link drains at once, since the next greeting says what has arrived. */
	if (rds_link_is_draining(core) && rds_link_is_established(core) && core->extended)
		rds_link_fail(core, RDS_CAUSE_REPLACED);
	else
		rds_tcp_send_polled(link);
}

static int rds_tcp_link_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	struct rds_tcp_link *link = container_of(wait, struct rds_tcp_link, wait);

	if (key_to_poll(key) & EPOLLOUT)
		rds_link_count(&link->core, tcp_write_space_calls);
	queue_work(rds_tcp_wq, &link->poll);
	return 0;
}

/* TCP calls this with the socket locked, mostly in softirq. */
static void rds_tcp_link_data_ready(struct sock *sk)
{
	struct rds_tcp_link *link = sk->sk_user_data;

	rds_link_count(&link->core, tcp_data_ready_calls);
	WRITE_ONCE(link->acked, rds_tcp_stream_acked(link->sock));
#ifdef CONFIG_NET_RX_BUSY_POLL
	WRITE_ONCE(link->napi_id, READ_ONCE(sk->sk_napi_id));
#endif
	if (!rds_tcp_recv_nowait(link) || rds_tcp_send_is_due(link))
		queue_work(rds_tcp_wq, &link->poll);
	else if (link->core.extended)
		rds_tcp_tick_soon(link);
}

/* Poll the device queue by which the stream's last packets arrived. */
void rds_tcp_busy_poll(struct rds_link *core)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	unsigned int napi_id = READ_ONCE(rds_tcp_link(core)->napi_id);

	if (napi_id >= MIN_NAPI_ID)
		napi_busy_loop(napi_id, NULL, NULL, false, BUSY_POLL_BUDGET);
#endif
}

static void rds_tcp_link_set_callback(struct rds_tcp_link *link)
{
	struct sock *sk = link->sock->sk;

	lock_sock(sk);
	link->saved_data_ready = sk->sk_data_ready;
	sk->sk_user_data = link;
	WRITE_ONCE(sk->sk_data_ready, rds_tcp_link_data_ready);
	release_sock(sk);
}

static void rds_tcp_link_restore_callback(struct rds_tcp_link *link)
{
	struct sock *sk = link->sock->sk;

	lock_sock(sk);
	sk->sk_user_data = NULL;
	WRITE_ONCE(sk->sk_data_ready, link->saved_data_ready);
	release_sock(sk);
}

/* Schedule the link's worker, unless the link has yet to start or has been closed. */
void rds_tcp_kick(struct rds_link *core, bool push)
{
	struct rds_tcp_link *link = rds_tcp_link(core);

	spin_lock_bh(&link->poll_lock);
	if (link->polled)
		queue_work(rds_tcp_wq, &link->poll);
	spin_unlock_bh(&link->poll_lock);
}

static void rds_tcp_link_set_polled(struct rds_tcp_link *link, bool polled)
{
	spin_lock_bh(&link->poll_lock);
	link->polled = polled;
	spin_unlock_bh(&link->poll_lock);
}

/* Arm the tick, unless it is armed. It is not periodic, so an idle link runs no timer. */
void rds_tcp_tick_soon(struct rds_tcp_link *link)
{
	if (!delayed_work_pending(&link->tick))
		queue_delayed_work(rds_tcp_wq, &link->tick, RDS_TCP_TICK);
}

/* The kick sends what has become due, and lets a receiver that stopped with -EAGAIN try again. */
static void rds_tcp_tick(struct work_struct *work)
{
	struct rds_tcp_link *link = container_of(work, struct rds_tcp_link, tick.work);

	rds_tcp_send_ticked(link);
	rds_tcp_kick(&link->core, false);
}

struct rds_link *rds_tcp_link_create(void)
{
	struct rds_tcp_link *link = kzalloc_obj(*link);

	if (!link)
		return NULL;
	INIT_WORK(&link->poll, rds_tcp_poll);
	INIT_DELAYED_WORK(&link->tick, rds_tcp_tick);
	spin_lock_init(&link->poll_lock);
	mutex_init(&link->sender.lock);
	rds_tcp_recv_init(link);
	return &link->core;
}

void rds_tcp_link_free(struct rds_link *core)
{
	struct rds_tcp_link *link = rds_tcp_link(core);

	kfree_rcu(link, rcu);
}

/* Have @wake called at every wake-up on the stream's socket, until rds_tcp_link_unwatch(). */
void rds_tcp_link_watch(struct rds_tcp_link *link, wait_queue_func_t wake)
{
	init_waitqueue_func_entry(&link->wait, wake);
	add_wait_queue(sk_sleep(link->sock->sk), &link->wait);
	/* Pairs with the barrier in skwq_has_sleeper(), which TCP calls before a wake-up. */
	smp_mb();
}

void rds_tcp_link_unwatch(struct rds_tcp_link *link)
{
	if (link->wait.func)
		remove_wait_queue(sk_sleep(link->sock->sk), &link->wait);
	link->wait.func = NULL;
}

static void rds_tcp_link_start(struct rds_tcp_link *link)
{
	struct inet_sock *inet = inet_sk(link->sock->sk);

	link->local_port = inet->inet_sport;
	link->remote_port = inet->inet_dport;
	rds_tcp_link_watch(link, rds_tcp_link_wake);
	rds_tcp_link_set_callback(link);
	rds_tcp_link_set_polled(link, true);
	rds_tcp_kick(&link->core, false);
}

int rds_tcp_link_dial(struct rds_link *core)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	struct socket *sock;
	unsigned int lane;

	lane = core->joins ? RDS_TCP_JOIN_LANE : rds_tcp_stock_lane(link);
	sock = rds_tcp_stream_dial(core->net, &core->route.local, &core->route.remote, lane);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	link->sock = sock;
	link->dialed = true;
	link->requests_dial = !core->joins && !rds_peer_id_is_lower(core->id);
	rds_tcp_link_start(link);
	return 0;
}

int rds_tcp_link_accept(struct rds_link *core)
{
	rds_tcp_link_start(rds_tcp_link(core));
	return 0;
}

/* Return the index of the interface by which the stream's packets arrive. TCP does not record that
 * for packets that waited in the socket's backlog, and then the outgoing interface has to do.
 */
static int rds_tcp_interface(struct sock *sk)
{
	int ifindex = sk->sk_rx_dst_ifindex;
	struct dst_entry *route;

	rcu_read_lock();
	route = __sk_dst_get(sk);
	if (!ifindex && route)
		ifindex = READ_ONCE(route->dev)->ifindex;
	rcu_read_unlock();
	return ifindex;
}

/* The receiver calls this when the other end's first frame has shown which protocol it speaks.
 *
 * A base peer at the higher address sends a dial request only when one of its sockets sends, and
 * not for messages that were already queued when a link broke. So we redial without being asked.
 */
int rds_tcp_link_established(struct rds_tcp_link *link, bool extended)
{
	struct rds_link *core = &link->core;
	struct rds_link_props props = {
		.ifindex = rds_tcp_interface(link->sock->sk),
		.redial = !extended && rds_peer_id_is_lower(core->id),
	};

	rds_link_agree_protocol(core, extended);
	if (extended)
		rds_link_set_last_chance(core, false);
	if (!extended && !core->joins)
		rds_tcp_stock_established(link);
	return rds_link_established(core, &props);
}

/* The other end has sent a dial request although this link seems to be up. Usually it has lost the
 * link, but the request may also have been a health check of the port, or have crossed our dial.
 * Sending anything finds out, because a dead stream answers with a reset, so send the congestion
 * map.
 *
 * A base peer may also have given our stream to one of its other lanes, and be asking for the lane
 * that it sends on. tcp/stock.c deals with that.
 */
void rds_tcp_link_check(struct rds_link *core)
{
	if (!core->extended)
		atomic_set(&rds_tcp_link(core)->stock.dial_requested, 1);
	rds_link_schedule_update(core, RDS_UPDATE_CONGESTED);
	rds_tcp_kick(core, false);
}

void rds_tcp_link_describe(struct rds_link *core, union rds_link_info *info)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	const struct rds_tcp_receiver *receiver = &link->receiver;
	u32 header = sizeof(struct rds_wire_base);

	info->tcp.local_port = link->local_port;
	info->tcp.peer_port = link->remote_port;
	info->tcp.data_rem = READ_ONCE(receiver->missing);
	if (!info->tcp.data_rem)
		info->tcp.hdr_rem = header - min(header, READ_ONCE(receiver->have));
	info->tcp.last_sent_nxt = READ_ONCE(link->sender.message_start);
	info->tcp.last_expected_una = READ_ONCE(link->sender.message_end);
	info->tcp.last_seen_una = READ_ONCE(link->acked);
}

/* Stop the callbacks, the worker and the senders; reset the stream; and then deliver what TCP has
 * already received. Only an extended peer is sure to resend a message that we cannot take.
 */
void rds_tcp_link_close(struct rds_link *core)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	bool may_have_data = link->polled && !link->requests_dial;

	if (!link->sock)
		return;
	if (link->polled)
		rds_tcp_link_restore_callback(link);
	rds_tcp_link_set_polled(link, false);
	rds_tcp_link_unwatch(link);
	cancel_work_sync(&link->poll);
	rds_tcp_send_destroy(link);

	rds_tcp_stream_abort(link->sock);
	if (may_have_data) {
		rds_link_set_last_chance(core, !core->extended || !rds_link_is_established(core));
		rds_tcp_recv(link);
	}
	rds_tcp_recv_free_head(link);
	cancel_delayed_work_sync(&link->tick);
	sock_release(link->sock);
}
