// SPDX-License-Identifier: GPL-2.0
/* A namespace's listener, and the streams that have yet to show what they are.
 *
 * A stream from a higher address is a call, and is closed at once. One from a lower
 * address waits here until its first header has arrived; only then is it offered to
 * its peer, where it replaces the link. So a health check or a port scan disturbs
 * nothing. One that stays silent is closed after a while, or to make room.
 *
 * A join can come from either address. From a higher one it is told from a call by its port, so
 * that few calls have to wait here.
 */
#include "counters.h"
#include "tcp/link.h"

#define RDS_TCP_MAX_VISITORS	256
#define RDS_TCP_ACCEPT_BATCH	32
/* For deadlines, and to try again after running out of memory or of peers. */
#define RDS_TCP_LOBBY_TICK	(HZ / 10)
/* A join's opening follows TCP's handshake at once, however long the round trip. */
#define RDS_TCP_JOIN_TIME	(HZ / 2)

static void rds_tcp_lobby_wake(struct rds_tcp_lobby *lobby)
{
	mod_delayed_work(rds_tcp_wq, &lobby->work, 0);
}

static int rds_tcp_listener_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	rds_tcp_lobby_wake(container_of(wait, struct rds_tcp_lobby, wait));
	return 0;
}

static int rds_tcp_visitor_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	struct rds_tcp_link *link = container_of(wait, struct rds_tcp_link, wait);

	rds_tcp_lobby_wake(&rds_tcp_net(sock_net(link->sock->sk))->lobby);
	return 0;
}

static void rds_tcp_lobby_insert(struct rds_tcp_lobby *lobby, struct rds_tcp_link *link,
				 struct list_head *after)
{
	lockdep_assert_held(&lobby->lock);
	list_add(&link->lobby_node, after);
	lobby->nr_visitors++;
	rds_tcp_link_watch(link, rds_tcp_visitor_wake);
}

/* Takes over @sock. Returns NULL, having closed it, if there is no memory. */
static struct rds_tcp_link *rds_tcp_lobby_add(struct rds_tcp_lobby *lobby, struct socket *sock,
					      const struct rds_peer_id *id)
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
	link->deadline = jiffies + RDS_TCP_LOBBY_TIME;
	rds_tcp_lobby_insert(lobby, link, lobby->visitors.prev);
	return link;
}

static void rds_tcp_lobby_remove(struct rds_tcp_lobby *lobby, struct rds_tcp_link *link)
{
	lockdep_assert_held(&lobby->lock);
	rds_tcp_link_unwatch(link);
	list_del(&link->lobby_node);
	lobby->nr_visitors--;
}

static void rds_tcp_visitor_free(struct rds_tcp_link *link)
{
	rds_tcp_stream_close(link->sock);
	rds_tcp_link_free(&link->core);
}

static bool rds_tcp_stream_may_join(struct socket *sock)
{
	return ntohs(inet_sk(sock->sk)->inet_dport) % RDS_TCP_LANES == RDS_TCP_JOIN_LANE;
}

/* Returns 0 if the stream starts like RDS, and -EAGAIN if it is too early to say. Sets
 * @handshake->join if it is a join.
 */
static int rds_tcp_visitor_check(struct rds_tcp_link *link, struct rds_handshake *handshake)
{
	struct {
		struct rds_wire_base header;
		u8 payload[sizeof(__be32) + sizeof(struct rds_wire_join)];
	} start;
	int too_early = rds_tcp_stream_has_ended(link->sock) ? -ECONNRESET : -EAGAIN;
	struct kvec vec = { &start, sizeof(start) };
	struct rds_header header;
	struct msghdr mh = {};
	int err, size;

	handshake->join = false;
	size = kernel_recvmsg(link->sock, &mh, &vec, 1, sizeof(start), MSG_PEEK | MSG_DONTWAIT);
	if (size < (int)sizeof(start.header))
		return too_early;
	err = rds_wire_get_stream(&start.header, &header);
	if (err || !rds_header_may_open(&header) || header.len < sizeof(start.payload))
		return err;
	if (size < sizeof(start))
		return rds_tcp_stream_may_join(link->sock) ? too_early : 0;
	rds_wire_get_join(start.payload, sizeof(start.payload), handshake);
	return 0;
}

/* Takes @link out of the lobby, for good. */
static void rds_tcp_lobby_join(struct rds_tcp_net *tn, struct rds_tcp_link *link,
			       const struct rds_handshake *join)
{
	struct rds_route_id route = rds_primary_route(&link->id);

	rds_tcp_lobby_remove(&tn->lobby, link);
	if (rds_link_join(&link->core, tn->net, join, &route, &rds_tcp_transport))
		rds_tcp_visitor_free(link);
}

static bool rds_tcp_visitor_is_behind(struct rds_tcp_lobby *lobby, struct rds_tcp_link *link)
{
	struct rds_tcp_link *older = link;

	list_for_each_entry_continue_reverse(older, &lobby->visitors, lobby_node)
		if (older->put_off && !memcmp(&older->id, &link->id, sizeof(link->id)))
			return true;
	return false;
}

/* If its peer cannot have it yet it keeps its place, and TCP holds the sender back. */
static int rds_tcp_lobby_offer(struct rds_tcp_net *tn, struct rds_tcp_link *link)
{
	struct list_head *place = link->lobby_node.prev;

	link->put_off = true;
	if (rds_tcp_visitor_is_behind(&tn->lobby, link))
		return -EAGAIN;
	rds_tcp_lobby_remove(&tn->lobby, link);
	/* Its first frame will say whether the other end agrees. */
	link->core.extended = true;
	if (!rds_link_offer(&link->core, tn->net, &link->id, &rds_tcp_transport))
		return 0;
	rds_tcp_lobby_insert(&tn->lobby, link, place);
	return -EAGAIN;
}

/* Stock 7.3 may be holding this silent spare for want of a lane. Then it accepts no stream
 * from any host until a lane goes down, even if the spare is closed.
 */
static void rds_tcp_lobby_free_lane(struct rds_tcp_net *tn, struct rds_tcp_link *spare)
{
	struct rds_peer_filter filter = {
		.local = &spare->id.local.ip,
		.remote = &spare->id.remote.ip,
		.transport = &rds_tcp_transport,
	};

	rds_peers_reset(tn->net, &filter, RDS_CAUSE_REPLACED);
}

/* A silent stream that has to go is stopped first, and looked at afterwards: if anything
 * has arrived by then, its peer must still read it.
 */
static void rds_tcp_lobby_judge(struct rds_tcp_net *tn, struct rds_tcp_link *link)
{
	bool crowded = tn->lobby.nr_visitors > RDS_TCP_MAX_VISITORS;
	struct rds_handshake handshake;
	int err = rds_tcp_visitor_check(link, &handshake);

	if (err == -EAGAIN && (crowded || time_is_before_eq_jiffies(link->deadline))) {
		rds_tcp_stream_abort(link->sock);
		err = rds_tcp_visitor_check(link, &handshake);
		if (err && link->core.yielding)
			rds_tcp_lobby_free_lane(tn, link);
	}
	if (handshake.join && !link->core.yielding) {
		rds_tcp_lobby_join(tn, link, &handshake);
		return;
	}
	if (link->may_be_call && err != -EAGAIN) {
		rds_peer_call_back(tn->net, &link->id, &rds_tcp_transport);
		err = -ECONNRESET;
	}
	err = err ?: rds_tcp_lobby_offer(tn, link);
	if (!err || (err == -EAGAIN && !crowded))
		return;

	if (err == -EPROTO)
		rds_count(rds_net(tn->net), recv_drop_bad_frame);
	rds_tcp_lobby_remove(&tn->lobby, link);
	rds_tcp_visitor_free(link);
}

static int rds_tcp_lobby_accept(struct rds_tcp_net *tn)
{
	struct rds_tcp_link *link;
	struct rds_peer_id id;
	struct socket *sock;

	if (!tn->lobby.open)
		return -EAGAIN;
	sock = rds_tcp_stream_accept(tn->lobby.listener, &id);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	/* Messages for this host never take a stream. */
	if (rds_addr_is_local(tn->net, &id.remote)) {
		rds_tcp_stream_close(sock);
	} else if (rds_peer_id_is_lower(&id) && !rds_tcp_stream_may_join(sock)) {
		rds_tcp_stream_close(sock);
		rds_peer_call_back(tn->net, &id, &rds_tcp_transport);
	} else {
		link = rds_tcp_lobby_add(&tn->lobby, sock, &id);
		if (link && rds_peer_id_is_lower(&id)) {
			link->may_be_call = true;
			link->deadline = jiffies + RDS_TCP_JOIN_TIME;
		}
	}
	return 0;
}

/* @err is why accepting stopped, or 0 if it only paused. */
static void rds_tcp_lobby_plan(struct rds_tcp_lobby *lobby, int err)
{
	if (err != -EAGAIN || lobby->nr_visitors)
		queue_delayed_work(rds_tcp_wq, &lobby->work, err ? RDS_TCP_LOBBY_TICK : 0);
}

static void rds_tcp_lobby_serve(struct work_struct *work)
{
	struct rds_tcp_net *tn = container_of(work, struct rds_tcp_net, lobby.work.work);
	struct rds_tcp_lobby *lobby = &tn->lobby;
	struct rds_tcp_link *link, *next;
	int i, err = 0;

	mutex_lock(&lobby->lock);
	for (i = 0; i < RDS_TCP_ACCEPT_BATCH && !err; i++)
		err = rds_tcp_lobby_accept(tn);
	list_for_each_entry_safe(link, next, &lobby->visitors, lobby_node)
		rds_tcp_lobby_judge(tn, link);
	rds_tcp_lobby_plan(lobby, err);
	mutex_unlock(&lobby->lock);
}

/* Opens the lanes below @count; tcp/stock.c says why. Any that the other end sends on is
 * offered like an accepted stream, and yields. One that is silent for @patience is closed.
 */
void rds_tcp_lobby_dial_spares(struct net *net, const struct rds_peer_id *id,
			       unsigned int count, unsigned long patience)
{
	struct rds_tcp_lobby *lobby = &rds_tcp_net(net)->lobby;
	unsigned int lane;

	mutex_lock(&lobby->lock);
	for (lane = 0; lane < count && lobby->open; lane++) {
		struct socket *sock = rds_tcp_stream_dial(net, &id->local, &id->remote, lane);
		struct rds_tcp_link *link;

		link = IS_ERR(sock) ? NULL : rds_tcp_lobby_add(lobby, sock, id);
		if (!link)
			break;
		link->core.yielding = true;
		link->deadline = jiffies + patience;
		rds_tcp_lobby_wake(lobby);
	}
	mutex_unlock(&lobby->lock);
}

bool rds_tcp_lobby_has(struct net *net, const struct rds_peer_id *id)
{
	struct rds_tcp_lobby *lobby = &rds_tcp_net(net)->lobby;
	struct rds_tcp_link *link;
	bool found = false;

	mutex_lock(&lobby->lock);
	list_for_each_entry(link, &lobby->visitors, lobby_node)
		found |= !memcmp(&link->id, id, sizeof(*id));
	mutex_unlock(&lobby->lock);
	return found;
}

/* If this fails, the lobby stays shut and harmless. */
int rds_tcp_lobby_open(struct rds_tcp_net *tn)
{
	struct rds_tcp_lobby *lobby = &tn->lobby;
	struct socket *listener;

	mutex_init(&lobby->lock);
	INIT_LIST_HEAD(&lobby->visitors);
	INIT_DELAYED_WORK(&lobby->work, rds_tcp_lobby_serve);
	listener = rds_tcp_stream_listen(tn->net);
	if (IS_ERR(listener))
		return PTR_ERR(listener);

	lobby->listener = listener;
	lobby->open = true;
	init_waitqueue_func_entry(&lobby->wait, rds_tcp_listener_wake);
	add_wait_queue(sk_sleep(listener->sk), &lobby->wait);
	rds_tcp_lobby_wake(lobby);
	return 0;
}

void rds_tcp_lobby_close(struct rds_tcp_net *tn)
{
	struct rds_tcp_lobby *lobby = &tn->lobby;
	struct rds_tcp_link *link, *next;

	if (!lobby->listener)
		return;
	remove_wait_queue(sk_sleep(lobby->listener->sk), &lobby->wait);

	mutex_lock(&lobby->lock);
	lobby->open = false;
	list_for_each_entry_safe(link, next, &lobby->visitors, lobby_node) {
		rds_tcp_lobby_remove(lobby, link);
		rds_tcp_visitor_free(link);
	}
	mutex_unlock(&lobby->lock);

	cancel_delayed_work_sync(&lobby->work);
	sock_release(lobby->listener);
}
