// SPDX-License-Identifier: GPL-2.0
/* A link's stream: opening it, polling it, and closing it.
 *
 * Only the lower address opens a stream that carries RDS. The higher one asks for
 * that by a call: a stream on which nothing is sent, and which the other end closes.
 * Either end may open a join, which only the extended protocol has.
 *
 * Each end starts with a frame of its own: our opening, or a congestion map. No
 * message goes until the other end's has arrived. That says which protocol it speaks,
 * and proves that it has adopted the stream rather than accepted it to close it.
 *
 * A base peer forgets a message as soon as our TCP has acknowledged it. So a stream
 * is always read to its end before it is closed.
 */
#include <net/busy_poll.h>

#include "counters.h"
#include "tcp/link.h"

/* Nothing can pass what TCP has been given. The rest waits in its flows, which take turns. A base
 * link has no such limit, since TCP would then not tell it of every ack.
 */
#define RDS_TCP_MAX_UNSENT	SZ_128K

/* A call has been heard if the other end closed the stream, by whichever means. */
static void rds_tcp_poll_call(struct rds_tcp_link *link)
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
	if (link->calling) {
		rds_tcp_poll_call(link);
		return;
	}
	/* The first frame offers what the other end's may then take back. */
	if (!link->sender.started) {
		rds_link_answered(core);
		rds_tcp_send_polled(link);
	}

	ended = rds_tcp_stream_has_ended(link->sock);
	rds_tcp_recv(link);
	if (!ended)
		rds_tcp_stock_poll(link);
	if (ended)
		rds_link_fail(core, rds_cause_of(-READ_ONCE(link->sock->sk->sk_err) ?: -EPIPE));
	/* An extended link has nothing to finish before it yields. */
	else if (READ_ONCE(core->yielding) && core->established && core->extended)
		rds_link_fail(core, RDS_CAUSE_REPLACED);
	else
		rds_tcp_send_polled(link);
}

static int rds_tcp_link_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	struct rds_tcp_link *link = container_of(wait, struct rds_tcp_link, wait);

	if (key_to_poll(key) & EPOLLOUT)
		rds_count(link->core.rn, tcp_write_space_calls);
	queue_work(rds_tcp_wq, &link->poll);
	return 0;
}

/* TCP calls this with the socket locked, mostly in softirq. */
static void rds_tcp_link_data_ready(struct sock *sk)
{
	struct rds_tcp_link *link = sk->sk_user_data;

	rds_count(link->core.rn, tcp_data_ready_calls);
	WRITE_ONCE(link->acked, rds_tcp_stream_acked(link->sock));
#ifdef CONFIG_NET_RX_BUSY_POLL
	WRITE_ONCE(link->napi_id, READ_ONCE(sk->sk_napi_id));
#endif
	if (!rds_tcp_recv_nowait(link) || rds_tcp_send_is_due(link))
		queue_work(rds_tcp_wq, &link->poll);
	else if (link->core.extended)
		rds_tcp_tick_soon(link);
}

void rds_tcp_busy_poll(struct rds_link *core)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	unsigned int napi_id = READ_ONCE(rds_tcp_link(core)->napi_id);

	if (napi_id >= MIN_NAPI_ID)
		napi_busy_loop(napi_id, NULL, NULL, false, BUSY_POLL_BUDGET);
#endif
}

static void rds_tcp_link_set_data_ready(struct rds_tcp_link *link, bool ours)
{
	struct sock *sk = link->sock->sk;

	lock_sock(sk);
	if (ours)
		link->usual_data_ready = sk->sk_data_ready;
	sk->sk_user_data = ours ? link : NULL;
	WRITE_ONCE(sk->sk_data_ready, ours ? rds_tcp_link_data_ready : link->usual_data_ready);
	release_sock(sk);
}

/* Has the link polled, unless it is yet to start or has been closed. */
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

void rds_tcp_tick_soon(struct rds_tcp_link *link)
{
	if (!delayed_work_pending(&link->tick))
		queue_delayed_work(rds_tcp_wq, &link->tick, RDS_TCP_TICK);
}

/* Polling also lets a receiver that had to stop try again. */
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

void rds_tcp_link_watch(struct rds_tcp_link *link, wait_queue_func_t wake)
{
	init_waitqueue_func_entry(&link->wait, wake);
	add_wait_queue(sk_sleep(link->sock->sk), &link->wait);
	/* Pairs with the barrier before TCP looks for a sleeper. */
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
	rds_tcp_link_set_data_ready(link, true);
	rds_tcp_link_set_polled(link, true);
	rds_tcp_kick(&link->core, false);
}

int rds_tcp_link_dial(struct rds_link *core)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	struct socket *sock;

	sock = rds_tcp_stream_dial(core->rn->net, &core->route.local, &core->route.remote,
				   core->joins ? RDS_TCP_JOIN_LANE : rds_tcp_stock_lane(link));
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	link->sock = sock;
	link->dialed = true;
	link->calling = !core->joins && !rds_peer_id_is_lower(core->id);
	rds_tcp_link_start(link);
	return 0;
}

int rds_tcp_link_accept(struct rds_link *core)
{
	rds_tcp_link_start(rds_tcp_link(core));
	return 0;
}

/* That by which its packets arrive. TCP learns none from those that wait in its backlog, and then
 * the one by which they leave must do.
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

/* By the receiver, on the other end's first frame. A base peer at the higher address
 * calls only when it sends, so not for what it had queued when a link broke.
 */
int rds_tcp_link_established(struct rds_tcp_link *link, bool extended)
{
	struct rds_link *core = &link->core;

	core->extended = extended;
	core->ifindex = rds_tcp_interface(link->sock->sk);
	core->redial = !extended && rds_peer_id_is_lower(core->id);
	if (extended) {
		core->delivery.last_chance = false;
		WRITE_ONCE(tcp_sk(link->sock->sk)->notsent_lowat, RDS_TCP_MAX_UNSENT);
	}
	if (!extended && !core->joins)
		rds_tcp_stock_established(link);
	return rds_link_established(core);
}

/* A call means that the other end has lost the link, unless it was a health check or
 * has crossed our dial. Sending anything finds out. But a base peer may also have taken
 * our stream for one of its others, and be calling for the one that it sends on.
 */
void rds_tcp_link_doubt(struct rds_link *core)
{
	if (!core->extended)
		atomic_set(&rds_tcp_link(core)->stock.called, 1);
	rds_link_raise(core, RDS_UPDATE_CONGESTED);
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

void rds_tcp_link_close(struct rds_link *core)
{
	struct rds_tcp_link *link = rds_tcp_link(core);
	bool reads = link->polled && !link->calling;

	if (!link->sock)
		return;
	if (link->polled)
		rds_tcp_link_set_data_ready(link, false);
	rds_tcp_link_set_polled(link, false);
	rds_tcp_link_unwatch(link);
	cancel_work_sync(&link->poll);
	rds_tcp_send_destroy(link);

	rds_tcp_stream_abort(link->sock);
	if (reads) {
		core->delivery.last_chance = !core->extended || !core->established;
		rds_tcp_recv(link);
	}
	rds_tcp_recv_free_head(link);
	cancel_delayed_work_sync(&link->tick);
	sock_release(link->sock);
}
