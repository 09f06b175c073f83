// SPDX-License-Identifier: GPL-2.0
/* The simulator's transport, and what can go wrong under it. It behaves as RDMA does: either
 * end dials, a link sends only once kicked, and only a link that waits notices a dead one.
 * Records travel as structs, since their encoding is tested elsewhere.
 */
#include "peer/congestion.h"
#include "test/sim.h"

struct sim_link {
	struct rds_link core;
	struct rds_sim_host *host;
	struct list_head node;
	struct rcu_head rcu;
	unsigned int connection;	/* 0 until its request has gone */
	unsigned int remote_life;
	bool cut;			/* it hears nothing more, and will not hang up */
	bool kicked;
	bool greeting_due;
	struct rds_greeting greeting;
	struct rds_greeting early;	/* the other end's, if it came with the request */
	struct rds_parcel parcel;
	u32 framed;			/* of its payload */
};

static struct sim_link *sim_link(struct rds_link *core)
{
	return core ? container_of(core, struct sim_link, core) : NULL;
}

static struct sim_link *current_link(struct rds_sim_host *host)
{
	return sim_link(rds_test_link(host->peer));
}

/* Returns NULL unless a frame of @connection would be heard. */
static struct sim_link *listening_link(struct rds_sim_host *host, unsigned int connection)
{
	struct sim_link *link;

	list_for_each_entry(link, &host->links, node)
		if (link->connection == connection && !link->cut)
			return link;
	return NULL;
}

static bool greets_early(const struct rds_sim_host *host)
{
	return host->sim->protocol == RDS_SIM_EARLY_GREETING;
}

/* A full wire loses it. */
static void send_handshake(struct rds_sim_host *from, enum rds_sim_kind kind,
			   unsigned int connection, bool extended)
{
	struct rds_sim_frame frame = {
		.kind = kind,
		.connection = connection,
		.life = from->life,
		.extended = extended,
	};

	if (kind == RDS_SIM_REQUEST && greets_early(from))
		rds_link_greeting(&(struct rds_link) { .peer = from->peer },
				  &frame.record.greeting);
	kfifo_put(&from->other->wire, frame);
}

/* Returns whether frames can flow. */
static bool establish(struct sim_link *link)
{
	if (!link->core.established && !link->core.failed) {
		rds_link_greeting(&link->core, &link->greeting);
		rds_link_established(&link->core);
		link->greeting_due = link->core.extended;
	}
	link->kicked = true;
	return link->core.established;
}

/* What the core calls */

static int sim_check_address(struct net *net, const struct rds_addr *addr)
{
	return 0;
}

static struct rds_link *sim_create(void)
{
	struct sim_link *link = kzalloc_obj(*link);

	return link ? &link->core : NULL;
}

/* The request leaves by a move of its own, so that a schedule decides whether two cross. */
static int sim_dial(struct rds_link *core)
{
	struct sim_link *link = sim_link(core);

	link->host = container_of(core->peer->transport, struct rds_sim_host, transport);
	list_add(&link->node, &link->host->links);
	return 0;
}

static int sim_accept(struct rds_link *core)
{
	struct sim_link *link = sim_link(core);

	send_handshake(link->host, RDS_SIM_ACCEPT, link->connection, core->extended);
	if (greets_early(link->host) && establish(link))
		rds_link_greeted(core, &link->early);
	return 0;
}

static void sim_close(struct rds_link *core)
{
	struct sim_link *link = sim_link(core);

	if (link->connection && !link->cut)
		send_handshake(link->host, RDS_SIM_HANGUP, link->connection, false);
	if (link->parcel.msg)
		rds_message_put(link->parcel.msg);
	list_del(&link->node);
}

static void sim_free(struct rds_link *core)
{
	struct sim_link *link = sim_link(core);

	kfree_rcu(link, rcu);
}

static void sim_kick(struct rds_link *core, bool push)
{
	sim_link(core)->kicked = true;
}

static void sim_describe(struct rds_link *core, union rds_link_info *info)
{
}

/* Each host has a copy, so that one can be stopped alone. */
void rds_sim_plug_in(struct rds_sim_host *host)
{
	host->transport = (struct rds_transport) {
		.name = "simulated",
		.type = RDS_TRANS_IB,
		.check_address = sim_check_address,
		.create = sim_create,
		.dial = sim_dial,
		.accept = sim_accept,
		.close = sim_close,
		.free = sim_free,
		.kick = sim_kick,
		.describe = sim_describe,
	};
	INIT_LIST_HEAD(&host->links);
	INIT_KFIFO(host->wire);
}

/* The other end will not be told that these links have gone. */
void rds_sim_unplug(struct rds_sim_host *host)
{
	struct sim_link *link;

	list_for_each_entry(link, &host->links, node)
		link->cut = true;
}

/* The owner */

/* A rest is random and may end by itself, so all are cut short, to keep schedules repeatable. */
static void run_owner(struct rds_peer *peer, bool overdue)
{
	rds_test_run_owner(peer, overdue);
	if (peer->state == RDS_PEER_RESTING)
		rds_test_run_owner(peer, true);
}

bool rds_sim_run_owner(struct rds_sim_host *host)
{
	struct sim_link *link = current_link(host);

	if (!host->peer->events && !(link && link->core.events))
		return false;
	run_owner(host->peer, false);
	return true;
}

static bool waits_in_vain(struct sim_link *link)
{
	return link->core.established && !link->core.failed && rds_link_is_waiting(&link->core) &&
	       (link->cut || !listening_link(link->host->other, link->connection));
}

/* Time passes, until the adapter or the owner gives up. */
bool rds_sim_time_out(struct rds_sim_host *host)
{
	struct sim_link *link = current_link(host);

	if (link && waits_in_vain(link))
		rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	else if (host->peer->deadline && host->peer->state != RDS_PEER_IDLE &&
		 host->peer->state != RDS_PEER_UP)
		run_owner(host->peer, true);
	else
		return false;
	return true;
}

/* So much time passes that a link with nothing to do is found idle. */
bool rds_sim_idle(struct rds_sim_host *host)
{
	unsigned int periods;

	for (periods = 0; periods < 2 && host->peer->state == RDS_PEER_UP; periods++)
		run_owner(host->peer, true);
	return periods;
}

/* Sending */

/* Returns the number of the new connection. */
static unsigned int send_request(struct rds_sim_host *host)
{
	struct rds_sim *sim = host->sim;
	unsigned int connection = ++sim->nr_connections;

	send_handshake(host, RDS_SIM_REQUEST, connection,
		       sim->protocol == RDS_SIM_ALTERNATING ? connection % 2 :
							      sim->protocol != RDS_SIM_BASE);
	return connection;
}

bool rds_sim_request(struct rds_sim_host *host)
{
	struct sim_link *link = current_link(host);

	if (!link || link->connection)
		return false;
	link->connection = send_request(host);
	return true;
}

static bool pack_greeting(struct sim_link *link, struct rds_sim_frame *frame)
{
	if (!link->greeting_due)
		return false;
	link->greeting_due = false;
	frame->record.type = RDS_RECORD_GREETING;
	frame->record.greeting = link->greeting;
	return true;
}

static bool pack_goodbye(struct sim_link *link, struct rds_sim_frame *frame)
{
	if (!rds_flag_lower(&link->core.goodbye_due))
		return false;
	frame->record.type = RDS_RECORD_GOODBYE;
	return true;
}

static bool pack_piece(struct sim_link *link, struct rds_sim_frame *frame)
{
	struct rds_parcel *parcel = &link->parcel;
	struct rds_record *record = &frame->record;

	if (!parcel->msg) {
		if (!rds_link_backlog(&link->core) || !rds_link_next(&link->core, U32_MAX, parcel))
			return false;
		rds_sim_note_transmitted(link->host, parcel->msg, link->remote_life);
		link->framed = 0;
	}
	record->type = link->framed ? RDS_RECORD_MORE : RDS_RECORD_MESSAGE;
	record->header = parcel->header;
	record->size = min_t(u32, parcel->header.len - link->framed, RDS_SIM_PIECE);
	memcpy(frame->payload, parcel->msg->bytes + link->framed, record->size);

	link->framed += record->size;
	if (link->framed == parcel->header.len) {
		rds_message_put(parcel->msg);
		parcel->msg = NULL;
	}
	return true;
}

/* Puts one frame on the wire. */
bool rds_sim_transmit(struct rds_sim_host *host)
{
	struct rds_sim_frame frame = { .kind = RDS_SIM_DATA, .record.type = RDS_RECORD_OPTIONAL };
	struct sim_link *link = current_link(host);

	if (!link || !link->kicked || !link->core.established || kfifo_is_full(&host->other->wire))
		return false;
	frame.has_map = rds_flag_lower(&link->core.map_due);
	link->kicked = pack_greeting(link, &frame) || pack_piece(link, &frame) ||
		       pack_goodbye(link, &frame) || frame.has_map ||
		       rds_link_owes_ack(&link->core);
	if (!link->kicked)
		return false;

	frame.connection = link->connection;
	frame.ack = rds_link_take_ack(&link->core);
	frame.map.ports = link->core.local_map[0];
	kfifo_put(&host->other->wire, frame);
	return true;
}

/* Receiving */

static void take_request(struct rds_sim_host *host, const struct rds_sim_frame *frame)
{
	struct sim_link *link = sim_link(sim_create());

	if (!link)
		return;
	link->host = host;
	link->connection = frame->connection;
	link->remote_life = frame->life;
	link->early = frame->record.greeting;
	link->core.extended = frame->extended;
	if (rds_link_offer(&link->core, &init_net, &host->id, &host->transport))
		kfree(link);
	else
		list_add(&link->node, &host->links);
}

static void take_accept(struct sim_link *link, const struct rds_sim_frame *frame)
{
	link->remote_life = frame->life;
	link->core.extended = frame->extended;
	send_handshake(link->host, RDS_SIM_READY, link->connection, false);
	establish(link);
	if (greets_early(link->host))
		link->greeting_due = false;
}

static int take_record(struct rds_link *core, struct rds_sim_frame *frame)
{
	struct rds_record *record = &frame->record;

	record->data = frame->payload;
	if (record->type != RDS_RECORD_GREETING)
		return rds_link_take_record(core, record, record->size);
	rds_link_greeted(core, &record->greeting);
	return 0;
}

/* A link that has failed still receives until it is closed. */
static void take_data(struct sim_link *link, struct rds_sim_frame *frame)
{
	struct rds_link *core = &link->core;
	int err;

	if (!establish(link))
		return;
	err = rds_link_acked(core, frame->ack) ?: take_record(core, frame) ?:
	      (frame->has_map ? rds_peer_set_map_words(core->peer, &frame->map, 1) : 0);
	rds_link_end_batch(core);
	rds_sim_check(link->host->sim, !err, "a good frame was refused with %d", err);
}

/* Takes one frame off the wire. */
bool rds_sim_receive(struct rds_sim_host *host)
{
	struct rds_sim_frame frame;
	struct sim_link *link;

	if (host->stalled || !kfifo_get(&host->wire, &frame))
		return false;
	link = listening_link(host, frame.connection);
	if (frame.kind == RDS_SIM_REQUEST)
		take_request(host, &frame);
	else if (link && frame.kind == RDS_SIM_ACCEPT)
		take_accept(link, &frame);
	else if (link && frame.kind == RDS_SIM_READY)
		establish(link);
	else if (link && frame.kind == RDS_SIM_HANGUP)
		rds_link_fail(&link->core, RDS_CAUSE_HANGUP);
	else if (link)
		take_data(link, &frame);
	return true;
}

/* Faults */

bool rds_sim_break(struct rds_sim_host *host)
{
	struct sim_link *link = current_link(host);

	if (!link || link->core.failed)
		return false;
	rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	return true;
}

bool rds_sim_break_silently(struct rds_sim_host *host)
{
	if (!rds_sim_break(host))
		return false;
	current_link(host)->cut = true;
	return true;
}

/* The next frame for @host is lost, and so is all that follows it on its connection. */
bool rds_sim_lose_frame(struct rds_sim_host *host)
{
	struct rds_sim_frame frame;
	struct sim_link *link;

	if (!kfifo_get(&host->wire, &frame))
		return false;
	link = listening_link(host, frame.connection);
	if (link)
		link->cut = true;
	return true;
}

/* The request of an attempt that @host gave up long ago turns up after all. */
bool rds_sim_stray_request(struct rds_sim_host *host)
{
	send_request(host);
	return true;
}
