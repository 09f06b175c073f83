// SPDX-License-Identifier: GPL-2.0
/* The simulator's transport, and its faults. It behaves as RDMA does: either end may dial, a link
 * transmits only after a kick, and a link notices that the other end is dead only while it waits
 * for an answer. A connection starts with a request, an accept and a ready frame.
 *
 * frames.c handles the data that a link carries, and rdma.c its posted transfers.
 */
#include "test/network.h"

/* Returns the link of @host that receives the frames of @connection, or NULL. */
static struct rds_sim_link *listening_link(struct rds_sim_host *host, unsigned int connection)
{
	struct rds_sim_link *link;

	list_for_each_entry(link, &host->links, node)
		if (link->connection == connection && !link->rx_closed)
			return link;
	return NULL;
}

static void cut_link(struct rds_sim_link *link)
{
	if (!link)
		return;
	link->rx_closed = true;
	link->cut = true;
}

static bool greets_early(const struct rds_sim_host *host)
{
	return host->sim->protocol == RDS_SIM_EARLY_GREETING;
}

/* Uses the link's own channel and not the current move's, because a peer that stops closes the
 * links of all its channels.
 */
static struct rds_sim_channel *other_end(struct rds_sim_link *link)
{
	unsigned int index = link->core.channel->index;

	if (index >= RDS_MAX_CHANNELS)
		index -= RDS_NR_CHANNELS - RDS_SIM_CHANNELS;
	return &link->host->other->channels[index];
}

/* Puts @frame on the wire to the other host. If the wire is full, the frame is lost. */
void rds_sim_put_frame(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	frame->connection = link->connection;
	frame->route = rds_sim_route_index(link->host, &link->core.route);
	frame->boot = link->host->boot;
	if (!kfifo_in(&other_end(link)->wire, frame, 1) && frame->kind >= RDS_SIM_DATA)
		cut_link(listening_link(link->host->other, link->connection));
}

static void send_handshake(struct rds_sim_link *link, enum rds_sim_kind kind)
{
	struct rds_sim_frame frame = { .kind = kind, .extended = link->core.extended };

	rds_sim_put_frame(link, &frame);
}

/* Only the adapter under a host's first port has its keys, so only links on that port allow posted
 * transfers. Links that greet early stand for TCP, which has no adapter.
 */
static void make_greeting(struct rds_sim_link *link, struct rds_greeting *greeting)
{
	struct rds_sim_host *host = link->host;

	rds_link_greeting(&link->core, greeting);
	greeting->direct = !greets_early(host) &&
			   rds_addr_equal(&link->core.route.local, &host->id.local);
	greeting->channels = host->sim->features & RDS_SIM_SPREADING ? 2 : 1;
}

/* Tells the core that the link is established, the first time. Returns whether it is. */
bool rds_sim_establish(struct rds_sim_link *link)
{
	if (!link->core.rx.established && !link->core.shared.failed) {
		struct rds_link_props props = {};

		make_greeting(link, &link->greeting);
		props.allows_posting = link->greeting.direct;
		rds_link_established(&link->core, &props);
		link->greeting_due = link->core.extended;
	}
	link->kicked = true;
	return link->core.rx.established;
}

/* Fails the link, which receives nothing more. */
void rds_sim_fail(struct rds_sim_link *link, int cause)
{
	link->rx_closed = true;
	rds_link_fail(&link->core, cause);
}

/* The transport's operations */

static int sim_check_address(struct net *net, const struct rds_addr *addr)
{
	return 0;
}

static struct rds_link *sim_create(void)
{
	struct rds_sim_link *link = kzalloc_obj(*link);

	return link ? &link->core : NULL;
}

/* Sending the request is a separate move, so that a schedule decides whether two requests cross. */
static int sim_dial(struct rds_link *core)
{
	struct rds_sim_link *link = rds_sim_link(core);

	link->host = container_of(core->transport, struct rds_sim_host, transport);
	list_add(&link->node, &link->host->links);
	return 0;
}

static int sim_accept(struct rds_link *core)
{
	struct rds_sim_link *link = rds_sim_link(core);

	send_handshake(link, RDS_SIM_ACCEPT);
	if (greets_early(link->host))
		rds_sim_establish(link);
	return 0;
}

static void sim_close(struct rds_link *core)
{
	struct rds_sim_link *link = rds_sim_link(core);

	if (link->connection && !link->cut)
		send_handshake(link, RDS_SIM_HANGUP);
	if (link->out.msg)
		rds_message_put(link->out.msg);
	if (link->reply)
		rds_message_put(link->reply);
	rds_sim_flush_posted(link);
	list_del(&link->node);
}

static void sim_free(struct rds_link *core)
{
	struct rds_sim_link *link = rds_sim_link(core);

	kfree_rcu(link, rcu);
}

static void sim_kick(struct rds_link *core, bool push)
{
	rds_sim_link(core)->kicked = true;
}

static void sim_describe(struct rds_link *core, union rds_link_info *info)
{
}

/* Each host has its own copy of the transport, so that its peer can be stopped alone. */
void rds_sim_plug_in(struct rds_sim_host *host)
{
	/* No key operation is called, since application.c binds windows without an adapter. */
	static const struct rds_key_ops keys;
	unsigned int i;

	host->transport = (struct rds_transport) {
		.name = "simulated",
		.type = RDS_TRANS_IB,
		.keys = &keys,
		.check_address = sim_check_address,
		.create = sim_create,
		.dial = sim_dial,
		.accept = sim_accept,
		.close = sim_close,
		.free = sim_free,
		.kick = sim_kick,
		.allows = rds_sim_allows,
		.describe = sim_describe,
	};
	INIT_LIST_HEAD(&host->links);
	for (i = 0; i < RDS_SIM_CHANNELS; i++)
		INIT_KFIFO(host->channels[i].wire);
}

/* Cuts all of the host's links, so that closing them sends no hangup. */
void rds_sim_unplug(struct rds_sim_host *host)
{
	struct rds_sim_link *link;
	unsigned int i;

	list_for_each_entry(link, &host->links, node)
		cut_link(link);
	for (i = 0; i < RDS_SIM_CHANNELS; i++)
		host->other->channels[i].lost_request.connection = 0;
}

/* The owner */

/* The order in which routes failed decides which is dialled next. The clock is too coarse to show
 * that order, so a new failure gets the step as its time.
 */
static void stamp_failures(struct rds_sim_host *host)
{
	struct rds_routes *routes = host->peer->routes;
	unsigned int i;

	for (i = 0; routes && i < routes->count; i++)
		routes->list[i].failed_at = min_t(u64, routes->list[i].failed_at,
						  host->sim->step + 1);
}

/* The backoff in RDS_CHANNEL_RESTING is random, and may be over before the owner returns. To keep
 * schedules repeatable, every backoff is ended at once.
 */
static void run_owner(struct rds_sim_host *host, bool overdue)
{
	struct rds_channel *channel = rds_sim_channel(host)->core;

	if (host->address_changes != atomic_read(&host->peer->rn->address_changes))
		rds_sim_set_addresses(host);
	rds_test_run_owner(channel, overdue);
	if (channel->state == RDS_CHANNEL_RESTING)
		rds_test_run_owner(channel, true);
	stamp_failures(host);
}

bool rds_sim_run_owner(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (!rds_sim_channel(host)->core->events && !(link && link->core.shared.events))
		return false;
	run_owner(host, false);
	return true;
}

/* Whether the link waits for an answer that can never come. */
static bool would_time_out(struct rds_sim_link *link)
{
	return link->core.rx.established && !link->core.shared.failed &&
	       (link->announced || rds_link_is_waiting(&link->core)) &&
	       (link->rx_closed || !listening_link(link->host->other, link->connection));
}

static bool has_near_deadline(struct rds_channel *channel)
{
	if (channel->state == RDS_CHANNEL_UP)
		return rds_link_is_our_test(rds_test_link(channel));
	return channel->deadline && channel->state != RDS_CHANNEL_IDLE;
}

/* Lets time pass until the adapter gives up, or until the owner's deadline. For a link that is up,
 * only the deadline of a route test counts.
 */
bool rds_sim_time_out(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (link && would_time_out(link))
		rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	else if (has_near_deadline(rds_sim_channel(host)->core))
		run_owner(host, true);
	else
		return false;
	return true;
}

/* Lets two periods of the idle timer pass, after which an unused link is found idle. */
bool rds_sim_idle(struct rds_sim_host *host)
{
	unsigned int periods;

	for (periods = 0; periods < 2 && rds_channel_is_up(rds_sim_channel(host)->core); periods++)
		run_owner(host, true);
	return periods;
}

/* Dialling */

static struct rds_sim_frame new_request(struct rds_sim *sim)
{
	struct rds_sim_frame frame = { .kind = RDS_SIM_REQUEST };

	frame.connection = ++sim->nr_connections;
	if (sim->protocol == RDS_SIM_ALTERNATING)
		frame.extended = frame.connection % 2;
	else
		frame.extended = sim->protocol != RDS_SIM_BASE;
	return frame;
}

/* Sends the request of a link that the owner has dialled. */
bool rds_sim_request(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);
	struct rds_sim_frame frame;

	if (!link || link->connection)
		return false;
	frame = new_request(host->sim);
	link->connection = frame.connection;
	rds_link_handshake(&link->core, &frame.handshake);
	frame.handshake.join = link->core.joins;
	if (greets_early(host))
		make_greeting(link, &frame.record.greeting);
	rds_sim_put_frame(link, &frame);
	return true;
}

/* Receiving */

static void take_request(struct rds_sim_host *host, struct rds_sim_frame *frame)
{
	struct rds_route_id route = rds_sim_route_id(host, frame->route);
	struct rds_sim_link *link = rds_sim_link(sim_create());
	int err;

	if (!link)
		return;
	link->host = host;
	link->connection = frame->connection;
	link->remote_boot = frame->boot;
	link->early = frame->record.greeting;
	if (frame->handshake.join)
		err = rds_link_join(&link->core, &init_net, &frame->handshake, &route,
				    &host->transport);
	else
		err = rds_link_offer(&link->core, &init_net, &host->id, &host->transport,
				     frame->extended);
	if (!err) {
		list_add(&link->node, &host->links);
		return;
	}
	kfree(link);
	frame->kind = RDS_SIM_HANGUP;
	kfifo_in(&rds_sim_channel(host->other)->wire, frame, 1);
}

static void take_accept(struct rds_sim_link *link, const struct rds_sim_frame *frame)
{
	link->core.extended = frame->extended;
	send_handshake(link, RDS_SIM_READY);
	rds_sim_establish(link);
	if (greets_early(link->host))
		link->greeting_due = false;
}

static void take_frame(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	link->remote_boot = frame->boot;
	switch (frame->kind) {
	case RDS_SIM_ACCEPT:
		take_accept(link, frame);
		break;
	case RDS_SIM_READY:
		rds_sim_establish(link);
		break;
	case RDS_SIM_HANGUP:
		rds_link_fail(&link->core, RDS_CAUSE_HANGUP);
		break;
	case RDS_SIM_DATA:
		rds_sim_take_data(link, frame);
		break;
	case RDS_SIM_TRANSFER:
		rds_sim_take_transfer(link, frame);
		break;
	default:
		rds_sim_take_answer(link, frame);
	}
}

/* A connection has no gaps, so its later frames are lost too. */
static void lose_frame(struct rds_sim_host *host, const struct rds_sim_frame *frame)
{
	if (frame->kind == RDS_SIM_REQUEST && frame->boot == host->other->boot)
		rds_sim_channel(host)->lost_request = *frame;
	cut_link(listening_link(host, frame->connection));
}

/* Takes one frame off the wire. */
bool rds_sim_receive(struct rds_sim_host *host)
{
	struct rds_sim_channel *channel = rds_sim_channel(host);
	struct rds_sim_frame frame;
	struct rds_sim_link *link;

	if (channel->stalled || !kfifo_get(&channel->wire, &frame))
		return false;
	link = listening_link(host, frame.connection);
	if (!rds_sim_route_works(host->sim, frame.route))
		lose_frame(host, &frame);
	else if (frame.kind == RDS_SIM_REQUEST)
		take_request(host, &frame);
	else if (link)
		take_frame(link, &frame);
	return true;
}

/* Faults */

/* The link fails at @host. The other end gets a hangup when the owner closes the link. */
bool rds_sim_break(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (!link || link->core.shared.failed)
		return false;
	rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	return true;
}

bool rds_sim_break_silently(struct rds_sim_host *host)
{
	if (!rds_sim_break(host))
		return false;
	cut_link(rds_sim_current_link(host));
	return true;
}

/* The next frame for @host is lost. */
bool rds_sim_lose_frame(struct rds_sim_host *host)
{
	struct rds_sim_frame frame;

	if (!kfifo_get(&rds_sim_channel(host)->wire, &frame))
		return false;
	lose_frame(host, &frame);
	return true;
}

/* Delivers, very late, the request of an attempt that @host has given up. If no request has been
 * lost, one is made up, unless it would need a join's token or an early greeting.
 */
bool rds_sim_stray_request(struct rds_sim_host *host)
{
	struct rds_sim_channel *to = rds_sim_channel(host->other);
	struct rds_sim_frame frame = to->lost_request;

	if (!frame.connection && (host->sim->channel || greets_early(host)))
		return false;
	if (!frame.connection)
		frame = new_request(host->sim);
	to->lost_request.connection = 0;
	frame.boot = host->boot;
	kfifo_in(&to->wire, &frame, 1);
	return true;
}
