// SPDX-License-Identifier: GPL-2.0
/* The simulator's transport, and what can go wrong under it. It behaves as RDMA does: either
 * end dials, a link sends only once kicked, and only a link that waits notices a dead one.
 * frames.c has what a link carries, and rdma.c what its adapter does.
 */
#include "test/network.h"

/* Returns NULL unless a frame of @connection would be heard. */
static struct rds_sim_link *listening_link(struct rds_sim_host *host, unsigned int connection)
{
	struct rds_sim_link *link;

	list_for_each_entry(link, &host->links, node)
		if (link->connection == connection && !link->deaf)
			return link;
	return NULL;
}

static void cut_link(struct rds_sim_link *link)
{
	if (!link)
		return;
	link->deaf = true;
	link->cut = true;
}

static bool greets_early(const struct rds_sim_host *host)
{
	return host->sim->protocol == RDS_SIM_EARLY_GREETING;
}

/* The links that a peer closes as it stops are not those of the present move's channel. */
static struct rds_sim_channel *other_end(struct rds_sim_link *link)
{
	unsigned int index = link->core.channel->index;

	if (index >= RDS_MAX_CHANNELS)
		index -= RDS_NR_CHANNELS - RDS_SIM_CHANNELS;
	return &link->host->other->channels[index];
}

/* A full wire loses it. */
void rds_sim_put_frame(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	frame->connection = link->connection;
	frame->route = rds_sim_route_number(link->host, &link->core.route);
	frame->life = link->host->life;
	if (!kfifo_in(&other_end(link)->wire, frame, 1) && frame->kind >= RDS_SIM_DATA)
		cut_link(listening_link(link->host->other, link->connection));
}

static void send_handshake(struct rds_sim_link *link, enum rds_sim_kind kind)
{
	struct rds_sim_frame frame = { .kind = kind, .extended = link->core.extended };

	rds_sim_put_frame(link, &frame);
}

/* TCP has no adapter, and the keys are those of the adapter under a host's first port. */
static void make_greeting(struct rds_sim_link *link, struct rds_greeting *greeting)
{
	struct rds_sim_host *host = link->host;

	link->core.allows_posting = !greets_early(host) &&
				    rds_addr_equal(&link->core.route.local, &host->id.local);
	rds_link_greeting(&link->core, greeting);
	greeting->channels = host->sim->features & RDS_SIM_SPREADING ? 2 : 1;
}

/* Returns whether frames can flow. */
bool rds_sim_establish(struct rds_sim_link *link)
{
	if (!link->core.established && !link->core.failed) {
		make_greeting(link, &link->greeting);
		rds_link_established(&link->core);
		link->greeting_due = link->core.extended;
	}
	link->kicked = true;
	return link->core.established;
}

/* For an error after which a link passes up nothing more. */
void rds_sim_fail(struct rds_sim_link *link, int cause)
{
	link->deaf = true;
	rds_link_fail(&link->core, cause);
}

/* What the core calls */

static int sim_check_address(struct net *net, const struct rds_addr *addr)
{
	return 0;
}

static struct rds_link *sim_create(void)
{
	struct rds_sim_link *link = kzalloc_obj(*link);

	return link ? &link->core : NULL;
}

/* The request leaves by a move of its own, so that a schedule decides whether two cross. */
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
	if (link->parcel.msg)
		rds_message_put(link->parcel.msg);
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

/* Each host has a copy, so that one can be stopped alone. */
void rds_sim_plug_in(struct rds_sim_host *host)
{
	/* It only has to exist, since application.c binds its windows without an adapter. */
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

/* The other end will not be told that these links have gone. */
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

/* The order of failures decides which route is dialled, and the clock is too coarse for that. */
static void date_failures(struct rds_sim_host *host)
{
	struct rds_routes *routes = host->peer->routes;
	unsigned int i;

	for (i = 0; routes && i < routes->count; i++)
		routes->list[i].failed_at = min_t(u64, routes->list[i].failed_at,
						  host->sim->step + 1);
}

/* A rest is random and may end by itself, so all are cut short, to keep schedules repeatable. */
static void run_owner(struct rds_sim_host *host, bool overdue)
{
	struct rds_channel *channel = rds_sim_channel(host)->core;

	if (host->addresses_as_of != atomic_read(&host->peer->rn->address_changes))
		rds_sim_set_addresses(host);
	rds_test_run_owner(channel, overdue);
	if (channel->state == RDS_CHANNEL_RESTING)
		rds_test_run_owner(channel, true);
	date_failures(host);
}

bool rds_sim_run_owner(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (!rds_sim_channel(host)->core->events && !(link && link->core.events))
		return false;
	run_owner(host, false);
	return true;
}

static bool waits_in_vain(struct rds_sim_link *link)
{
	return link->core.established && !link->core.failed &&
	       (link->announced || rds_link_is_waiting(&link->core)) &&
	       (link->deaf || !listening_link(link->host->other, link->connection));
}

static bool has_near_deadline(struct rds_channel *channel)
{
	if (channel->state == RDS_CHANNEL_UP)
		return rds_link_is_our_test(rds_test_link(channel));
	return channel->deadline && channel->state != RDS_CHANNEL_IDLE;
}

/* Time passes, until the adapter or the owner gives up, or the test of a route has lasted. */
bool rds_sim_time_out(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (link && waits_in_vain(link))
		rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	else if (has_near_deadline(rds_sim_channel(host)->core))
		run_owner(host, true);
	else
		return false;
	return true;
}

/* So much time passes that a link with nothing to do is found idle. */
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
	unsigned int connection = ++sim->nr_connections;

	return (struct rds_sim_frame) {
		.kind = RDS_SIM_REQUEST,
		.connection = connection,
		.extended = sim->protocol == RDS_SIM_ALTERNATING ? connection % 2 :
								   sim->protocol != RDS_SIM_BASE,
	};
}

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
	link->remote_life = frame->life;
	link->early = frame->record.greeting;
	link->core.extended = frame->extended;
	if (frame->handshake.join)
		err = rds_link_join(&link->core, &init_net, &frame->handshake, &route,
				    &host->transport);
	else
		err = rds_link_offer(&link->core, &init_net, &host->id, &host->transport);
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
	link->remote_life = frame->life;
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

/* All that follows it on its connection is lost too. */
static void lose_frame(struct rds_sim_host *host, const struct rds_sim_frame *frame)
{
	if (frame->kind == RDS_SIM_REQUEST && frame->life == host->other->life)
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

bool rds_sim_break(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (!link || link->core.failed)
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

/* The request of an attempt that @host gave up long ago turns up after all. One that shows no token
 * and brings no greeting is like any other, and so need not have been seen to be lost.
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
	frame.life = host->life;
	kfifo_in(&to->wire, &frame, 1);
	return true;
}
