// SPDX-License-Identifier: GPL-2.0
/* A transport that carries nothing, and records the calls that its one peer's owners make. */
#include "test/recorder.h"

struct fake_link {
	struct rds_link core;
	struct rcu_head rcu;
	bool only_offered;
};

/* This is global, because a transport's create operation has no argument. */
static struct rds_test_recorder *rec;

static struct fake_link *fake_link(struct rds_link *core)
{
	return container_of(core, struct fake_link, core);
}

static void note_call(const char *name)
{
	if (rec->overrun)
		return;
	if (rec->calls[0])
		strlcat(rec->calls, " ", sizeof(rec->calls));
	strlcat(rec->calls, name, sizeof(rec->calls));
}

/* Notices that a deadline has passed in real time. The owner's first reaction to that is to create
 * or close a link, so only those two operations need to check.
 */
static void notice_overrun(void)
{
	unsigned long deadline = rec->channel->deadline;

	if (rec->overrun || !deadline || !time_in_range(deadline, rec->since, jiffies))
		return;
	rec->overrun = true;
	rec->overrun_in = rec->channel->state;
}

static bool happens_once(bool *planned)
{
	bool happens = *planned;

	*planned = false;
	return happens;
}

static struct rds_link *alloc_link(void)
{
	struct fake_link *link = kzalloc_obj(*link);

	if (!link)
		return NULL;
	rec->nr_links++;
	return &link->core;
}

static struct rds_link *fake_create(void)
{
	notice_overrun();
	note_call("create");
	return happens_once(&rec->no_memory) ? NULL : alloc_link();
}

static int fake_start(const char *name)
{
	note_call(name);
	return happens_once(&rec->start_fails) ? -EHOSTUNREACH : 0;
}

static int fake_dial(struct rds_link *link)
{
	return fake_start("dial");
}

static int fake_accept(struct rds_link *link)
{
	fake_link(link)->only_offered = false;
	return fake_start("accept");
}

static int fake_advance(struct rds_link *link)
{
	return fake_start("advance");
}

static void fake_check(struct rds_link *link)
{
	note_call("check");
}

static void fake_close(struct rds_link *link)
{
	notice_overrun();
	note_call(fake_link(link)->only_offered ? "refuse" : "close");
}

static void fake_free(struct rds_link *core)
{
	struct fake_link *link = fake_link(core);

	rec->nr_links--;
	kfree_rcu(link, rcu);
}

static void fake_kick(struct rds_link *link, bool push)
{
	note_call(link->shared.draining ? "kick" : "idle kick");
}

static const struct rds_transport fake_transport = {
	.name = "fake",
	.create = fake_create,
	.dial = fake_dial,
	.accept = fake_accept,
	.advance = fake_advance,
	.check = fake_check,
	.close = fake_close,
	.free = fake_free,
	.kick = fake_kick,
};

/* Returns false if there is no memory for the peer. */
bool rds_test_recorder_init(struct rds_test_recorder *recorder, u8 type, bool lower)
{
	rec = recorder;
	*rec = (struct rds_test_recorder) {
		.transport = fake_transport,
		.id = rds_test_peer_id(lower, type),
	};
	rec->transport.type = type;
	rec->transport.can_drain = type == RDS_TRANS_TCP;
	if (type != RDS_TRANS_TCP)
		rec->transport.check = NULL;
	rec->peer = rds_test_peer(&rec->id, &rec->transport);
	rec->channel = rec->peer ? &rec->peer->first : NULL;
	return rec->peer;
}

void rds_test_recorder_clear(void)
{
	rec->since = jiffies;
	rec->calls[0] = '\0';
	rec->overrun = false;
}

void rds_test_recorder_offer(bool extended)
{
	struct rds_link *link = alloc_link();

	if (!link)
		return;
	fake_link(link)->only_offered = true;
	if (rds_link_offer(link, &init_net, &rec->id, &rec->transport, extended))
		fake_free(link);
}

/* Offers a join for the channel under test, between the two hosts' ports with the index @port. */
void rds_test_recorder_join(unsigned int port)
{
	bool lower = rds_peer_id_is_lower(&rec->id);
	struct rds_route_id route = {
		.local = rds_test_address(lower, port),
		.remote = rds_test_address(!lower, port),
		.transport = rec->id.transport,
	};
	struct rds_handshake join = {
		.source = rec->id.remote.ip,
		.destination = rec->id.local.ip,
		.transport = rec->id.transport,
		.channel = rec->channel->index,
		.token = rec->peer->token,
	};
	struct rds_link *link = alloc_link();

	if (!link)
		return;
	fake_link(link)->only_offered = true;
	if (rds_link_join(link, &init_net, &join, &route, &rec->transport))
		fake_free(link);
}
