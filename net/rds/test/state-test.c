// SPDX-License-Identifier: GPL-2.0
/* Tests every cell of the owner's table of states and events. A real channel is brought to the
 * state and given the event. cells[] lists the state that must follow, and the calls that the owner
 * must make to its transport, as recorder.c names them.
 */
#include <kunit/test.h>

#include "test/recorder.h"

/* This is not a real state. It means that the peer has been freed. */
#define RDS_CHANNEL_GONE	RDS_CHANNEL_NR_STATES

/* The conditions of a cell. By default, the channel is channel 0 and needs a link. Its peer has the
 * lower address, has never had a link, and is referenced by the test. Its transport is like TCP,
 * and offers are of the extended protocol.
 */
enum condition {
	RDMA		= BIT(0),	/* requests can cross, and links do not drain */
	HIGHER		= BIT(1),
	BASE		= BIT(2),
	NO_NEED		= BIT(3),
	KNOWN		= BIT(4),	/* the peer has had a link */
	UNUSED		= BIT(5),	/* only the table refers to the peer */
	REDIAL		= BIT(6),
	DRAINS		= BIT(7),	/* the link is draining from the start */
	OFFER_WAITS	= BIT(8),
	NO_MEMORY	= BIT(9),	/* creating the next link fails */
	START_FAILS	= BIT(10),	/* the next dial, accept or advance fails */
	LONG_GONE	= BIT(11),	/* the link was lost a minute ago */
	BACKLOG		= BIT(12),
	SECOND		= BIT(13),	/* the channel is channel 1, whose links are joins */
	ORPHANED	= BIT(14),	/* channel 0 has met the base protocol */
	/* These three happen just before the event. */
	NEW_PORT	= BIT(15),	/* each host gets a second port */
	PORT_DOWN	= BIT(16),	/* our first port goes down */
	OTHER_ROUTE	= BIT(17),	/* the offer comes between the second ports */
	FAILOVER	= NEW_PORT | PORT_DOWN,
};

static const struct cell {
	enum rds_channel_state state;
	enum rds_channel_event event;
	enum rds_channel_state next;
	const char *calls;
	unsigned int given;
} cells[] = {
#define CELL(state, event, next, ...) \
	{ RDS_CHANNEL_##state, RDS_EVENT_##event, RDS_CHANNEL_##next, __VA_ARGS__ }
	/* A cell that is not listed must change nothing. */
	CELL(IDLE,	STOP,		STOPPED,	""),
	CELL(IDLE,	OFFERED,	ACCEPTING,	"accept"),
	CELL(IDLE,	OFFERED,	RESTING,	"accept close", START_FAILS),
	CELL(IDLE,	OFFERED,	ACCEPTING,	"accept", RDMA | SECOND),
	CELL(IDLE,	ROUTES,		IDLE,		"", RDMA | FAILOVER),
	CELL(IDLE,	DIAL_REQUEST,	DIALING,	"create dial"),
	CELL(IDLE,	DIAL_REQUEST,	DIALING,	"create dial", NO_NEED),
	CELL(IDLE,	WANTED,		DIALING,	"create dial"),
	CELL(IDLE,	WANTED,		IDLE,		"", NO_NEED),
	CELL(IDLE,	WANTED,		RESTING,	"create", NO_MEMORY),
	CELL(IDLE,	WANTED,		RESTING,	"create dial close", START_FAILS),
	CELL(IDLE,	WANTED,		DIALING,	"create dial", RDMA | SECOND),
	CELL(IDLE,	WANTED,		RESTING,	"", SECOND),
	CELL(IDLE,	WANTED,		IDLE,		"", RDMA | SECOND | ORPHANED),
	CELL(IDLE,	EVICT,		DIALING,	"create dial"),
	CELL(IDLE,	EVICT,		IDLE,		"", NO_NEED | KNOWN),
	CELL(IDLE,	EVICT,		GONE,		"", NO_NEED | KNOWN | UNUSED),
	CELL(IDLE,	DEADLINE,	DIALING,	"create dial"),
	CELL(IDLE,	DEADLINE,	IDLE,		"", NO_NEED),
	CELL(IDLE,	DEADLINE,	GONE,		"", NO_NEED | UNUSED),

	CELL(RESTING,	STOP,		STOPPED,	""),
	CELL(RESTING,	OFFERED,	ACCEPTING,	"accept"),
	CELL(RESTING,	ROUTES,		RESTING,	"", RDMA | FAILOVER),
	CELL(RESTING,	DIAL_REQUEST,	DIALING,	"create dial"),
	CELL(RESTING,	DIAL_SLOT,	DIALING,	"create dial"),
	CELL(RESTING,	DRAINED,	RESTING,	""),
	CELL(RESTING,	DEADLINE,	DIALING,	"create dial"),
	CELL(RESTING,	DEADLINE,	IDLE,		"", NO_NEED),
	CELL(RESTING,	DEADLINE,	IDLE,		"", LONG_GONE),

	CELL(DIALING,	STOP,		STOPPED,	"close"),
	CELL(DIALING,	FAILED,		RESTING,	"close"),
	CELL(DIALING,	FAILED,		IDLE,		"close", NO_NEED),
	CELL(DIALING,	RESET,		RESTING,	"close"),
	CELL(DIALING,	OFFERED,	ACCEPTING,	"close accept"),
	CELL(DIALING,	OFFERED,	DIALING,	"refuse", RDMA),
	CELL(DIALING,	OFFERED,	ACCEPTING,	"close accept", RDMA | HIGHER),
	CELL(DIALING,	OFFERED,	ACCEPTING,	"close accept", RDMA | BASE),
	CELL(DIALING,	OFFERED,	DIALING,	"refuse", RDMA | SECOND),
	CELL(DIALING,	OFFERED,	ACCEPTING,	"close accept", RDMA | SECOND | HIGHER),
	CELL(DIALING,	OFFERED,	ACCEPTING,	"close accept", RDMA | OTHER_ROUTE),
	CELL(DIALING,	PROGRESS,	DIALING,	"advance"),
	CELL(DIALING,	PROGRESS,	RESTING,	"advance close", START_FAILS),
	CELL(DIALING,	ESTABLISHED,	UP,		""),
	CELL(DIALING,	ROUTES,		DIALING,	"idle kick", RDMA | NEW_PORT),
	CELL(DIALING,	ROUTES,		DIALING,	"", RDMA | PORT_DOWN),
	CELL(DIALING,	ROUTES,		RESTING,	"close", RDMA | FAILOVER),
	CELL(DIALING,	DIAL_REQUEST,	DIALING,	""),
	CELL(DIALING,	DRAINED,	DIALING,	""),
	CELL(DIALING,	DEADLINE,	RESTING,	"close"),

	CELL(ACCEPTING,	STOP,		STOPPED,	"close"),
	CELL(ACCEPTING,	FAILED,		RESTING,	"close"),
	CELL(ACCEPTING,	RESET,		RESTING,	"close"),
	CELL(ACCEPTING,	OFFERED,	DRAINING,	"kick"),
	CELL(ACCEPTING,	OFFERED,	ACCEPTING,	"close accept", RDMA),
	CELL(ACCEPTING,	ESTABLISHED,	UP,		""),
	CELL(ACCEPTING,	ESTABLISHED,	DRAINING,	"kick", DRAINS),
	CELL(ACCEPTING,	ROUTES,		ACCEPTING,	"idle kick", RDMA | NEW_PORT),
	CELL(ACCEPTING,	ROUTES,		ACCEPTING,	"", RDMA | PORT_DOWN),
	CELL(ACCEPTING,	ROUTES,		RESTING,	"close", RDMA | FAILOVER),
	CELL(ACCEPTING,	DIAL_REQUEST,	ACCEPTING,	""),
	CELL(ACCEPTING,	DRAINED,	ACCEPTING,	""),
	CELL(ACCEPTING,	DEADLINE,	RESTING,	"close"),

	CELL(UP,	STOP,		STOPPED,	"close"),
	CELL(UP,	FAILED,		RESTING,	"close"),
	CELL(UP,	FAILED,		IDLE,		"close", NO_NEED | KNOWN),
	CELL(UP,	FAILED,		RESTING,	"close", NO_NEED | KNOWN | REDIAL),
	CELL(UP,	RESET,		RESTING,	"close"),
	CELL(UP,	OFFERED,	DRAINING,	"kick"),
	CELL(UP,	OFFERED,	ACCEPTING,	"close accept", RDMA),
	CELL(UP,	OFFERED,	ACCEPTING,	"close accept", SECOND),
	CELL(UP,	GOODBYE,	CLOSING,	""),
	CELL(UP,	ROUTES,		UP,		"idle kick", RDMA | NEW_PORT),
	CELL(UP,	ROUTES,		UP,		"", RDMA | PORT_DOWN),
	CELL(UP,	ROUTES,		RESTING,	"close", RDMA | FAILOVER),
	CELL(UP,	DIAL_REQUEST,	UP,		"check"),
	CELL(UP,	DIAL_REQUEST,	UP,		"idle kick", RDMA),
	CELL(UP,	WANTED,		UP,		""),
	CELL(UP,	WANTED,		UP,		"idle kick", BACKLOG),
	CELL(UP,	CROWDED,	UP,		""),
	CELL(UP,	DRAINED,	UP,		""),
	CELL(UP,	DEADLINE,	UP,		""),
	CELL(UP,	DEADLINE,	CLOSING,	"idle kick", NO_NEED),

	CELL(DRAINING,	STOP,		STOPPED,	"close"),
	CELL(DRAINING,	STOP,		STOPPED,	"refuse close", OFFER_WAITS),
	CELL(DRAINING,	FAILED,		RESTING,	"close"),
	CELL(DRAINING,	FAILED,		ACCEPTING,	"close accept", OFFER_WAITS),
	CELL(DRAINING,	RESET,		RESTING,	"close"),
	CELL(DRAINING,	DIAL_REQUEST,	DRAINING,	""),
	CELL(DRAINING,	DRAINED,	DRAINING,	""),
	CELL(DRAINING,	DEADLINE,	RESTING,	"close"),
	CELL(DRAINING,	DEADLINE,	ACCEPTING,	"close accept", OFFER_WAITS | NO_NEED),

	CELL(CLOSING,	STOP,		STOPPED,	"close"),
	CELL(CLOSING,	FAILED,		RESTING,	"close"),
	CELL(CLOSING,	FAILED,		IDLE,		"close", NO_NEED | KNOWN),
	CELL(CLOSING,	RESET,		RESTING,	"close"),
	CELL(CLOSING,	OFFERED,	ACCEPTING,	"close accept"),
	CELL(CLOSING,	ROUTES,		CLOSING,	"idle kick", RDMA | NEW_PORT),
	CELL(CLOSING,	ROUTES,		CLOSING,	"", RDMA | PORT_DOWN),
	CELL(CLOSING,	ROUTES,		RESTING,	"close", RDMA | FAILOVER),
	CELL(CLOSING,	DIAL_REQUEST,	CLOSING,	""),
	CELL(CLOSING,	DRAINED,	CLOSING,	""),
	CELL(CLOSING,	DEADLINE,	RESTING,	"close"),
};

static struct rds_test_recorder rig;

/* Posts @event and runs the owner. In a state with no deadline, RDS_EVENT_DEADLINE is just a run.
 */
static void give_event(enum rds_channel_event event, unsigned int given)
{
	struct rds_link *link = rds_test_link(rig.channel);
	bool of_link = event == RDS_EVENT_FAILED || event == RDS_EVENT_PROGRESS ||
		       event == RDS_EVENT_ESTABLISHED || event == RDS_EVENT_GOODBYE;

	if (link && event == RDS_EVENT_ESTABLISHED) {
		link->props.redial = given & REDIAL;
		link->shared.draining |= !!(given & DRAINS);
	}
	if (event == RDS_EVENT_OFFERED && (given & (SECOND | OTHER_ROUTE)))
		rds_test_recorder_join(!!(given & OTHER_ROUTE));
	else if (event == RDS_EVENT_OFFERED)
		rds_test_recorder_offer(!(given & BASE));
	else if (link && of_link)
		rds_link_post(link, event);
	else if (event != RDS_EVENT_DEADLINE)
		rds_channel_post(rig.channel, event);
	rds_test_run_owner(rig.channel, event == RDS_EVENT_DEADLINE);
}

static enum rds_channel_event event_towards(enum rds_channel_state goal, unsigned int given)
{
	if (goal == RDS_CHANNEL_STOPPED)
		return RDS_EVENT_STOP;
	if (goal == RDS_CHANNEL_ACCEPTING)
		return RDS_EVENT_OFFERED;
	/* On TCP, channel 1 does not dial while channel 0 is down. */
	if ((given & (SECOND | RDMA)) == SECOND && rig.channel->state != RDS_CHANNEL_ACCEPTING)
		return RDS_EVENT_OFFERED;
	if (rig.channel->state == RDS_CHANNEL_IDLE)
		return RDS_EVENT_WANTED;
	if (rig.channel->state == RDS_CHANNEL_RESTING)
		return RDS_EVENT_DEADLINE;
	if (rig.channel->state == RDS_CHANNEL_UP && goal == RDS_CHANNEL_CLOSING)
		return RDS_EVENT_GOODBYE;
	return goal == RDS_CHANNEL_RESTING ? RDS_EVENT_FAILED : RDS_EVENT_ESTABLISHED;
}

/* Brings the channel to the state @goal. A deadline that passes in real time can carry it further,
 * so each event is chosen from the state that the channel is actually in.
 */
static bool reach(enum rds_channel_state goal, unsigned int given)
{
	unsigned int tries;

	if (given & SECOND) {
		struct rds_channel *second = rds_test_channel(rig.peer, 1);

		if (!second)
			return false;
		rig.channel = second;
		rig.peer->extended = !(given & ORPHANED);
	}
	/* A congested remote port makes the channel need a link. Unlike other needs, it takes no
	 * socket, and failed attempts do not use it up.
	 */
	rig.channel->maps[RDS_MAP_CONGESTED].any = true;
	rig.channel->link_lost = jiffies + RDS_TEST_NEVER;
	for (tries = 0; tries < 100 && rig.channel->state != goal; tries++)
		give_event(event_towards(goal, given),
			   (given & (REDIAL | SECOND)) |
			   (goal == RDS_CHANNEL_DRAINING ? DRAINS : 0));

	rig.channel->maps[RDS_MAP_CONGESTED].any = !(given & NO_NEED);
	rig.peer->ever_connected = given & KNOWN;
	if (given & LONG_GONE)
		rig.channel->link_lost = jiffies - 60 * HZ;
	if (given & OFFER_WAITS)
		rds_test_recorder_offer(!(given & BASE));
	return rig.channel->state == goal;
}

static void tear_down(void)
{
	/* A peer that is gone may have left a tombstone, which the next must not find. */
	if (!rig.peer) {
		rds_peers_stop(&init_net, &rig.transport);
		return;
	}
	rds_test_stop_peer(rig.peer);
}

static void change_ports(unsigned int given)
{
	unsigned int nr_ports = given & (NEW_PORT | OTHER_ROUTE) ? 2 : 1;
	bool lower = !(given & HIGHER);
	struct rds_addresses addresses = rds_test_addresses(!lower, nr_ports, 0);

	rds_peer_set_remote_addresses(rig.peer, &addresses);
	clear_bit(RDS_EVENT_ROUTES, &rig.channel->events);
	addresses = rds_test_addresses(lower, nr_ports, !!(given & PORT_DOWN));
	atomic_inc(&rig.peer->rn->address_changes);
	rds_test_set_addresses(rig.peer->laddr, &addresses);
}

/* Returns the state that the event led to. Sets rig.peer to NULL if the peer was freed. */
static enum rds_channel_state watch_event(const struct cell *cell)
{
	rig.no_memory = cell->given & NO_MEMORY;
	rig.start_fails = cell->given & START_FAILS;
	if (cell->given & (NEW_PORT | PORT_DOWN | OTHER_ROUTE))
		change_ports(cell->given);
	rig.channel->backlog = !!(cell->given & BACKLOG);
	rds_test_recorder_clear();

	if (cell->given & UNUSED)
		rds_peer_put(rig.peer);
	give_event(cell->event, cell->given);
	if (cell->given & UNUSED)
		rig.peer = rds_peer_find(rds_net(&init_net), &rig.id);
	if (!rig.peer)
		return RDS_CHANNEL_GONE;
	return rig.overrun ? rig.overrun_in : rig.channel->state;
}

static bool must_have_deadline(const struct rds_channel *channel)
{
	if (channel->state == RDS_CHANNEL_IDLE)
		return !channel->index && !channel->peer->ever_connected;
	return channel->state != RDS_CHANNEL_STOPPED;
}

static void check_peer(struct kunit *test, const struct cell *cell, bool unlisted, const char *name)
{
	unsigned long postponed = rig.since + RDS_TEST_NEVER;
	struct rds_channel *channel = rig.channel;

	KUNIT_EXPECT_EQ_MSG(test, !!channel->deadline, must_have_deadline(channel), "%s", name);
	if (unlisted && channel->deadline)
		KUNIT_EXPECT_TRUE_MSG(test, time_after_eq(channel->deadline, postponed),
				      "%s: the deadline has moved", name);
	if (!rig.overrun && !(cell->given & REDIAL))
		KUNIT_EXPECT_EQ_MSG(test, !!channel->attempts_owed,
				    !unlisted && cell->event == RDS_EVENT_DIAL_REQUEST, "%s", name);
	if (cell->event == RDS_EVENT_ROUTES && (cell->given & PORT_DOWN))
		KUNIT_EXPECT_TRUE_MSG(test, rig.peer->routes && rig.peer->routes->list[0].down_here,
				      "%s", name);
}

static void try_cell(struct kunit *test, const struct cell *cell, bool unlisted)
{
	u8 type = cell->given & RDMA ? RDS_TRANS_IB : RDS_TRANS_TCP;
	char name[48];

	snprintf(name, sizeof(name), "state %d, event %d, given %#x", cell->state, cell->event,
		 cell->given);
	KUNIT_ASSERT_TRUE(test, rds_test_recorder_init(&rig, type, !(cell->given & HIGHER)));
	KUNIT_EXPECT_TRUE_MSG(test, reach(cell->state, cell->given), "%s", name);
	KUNIT_EXPECT_EQ_MSG(test, watch_event(cell), cell->next, "%s", name);
	KUNIT_EXPECT_STREQ_MSG(test, &rig.calls[0], cell->calls, "%s", name);
	if (rig.peer)
		check_peer(test, cell, unlisted, name);
	tear_down();
	KUNIT_EXPECT_EQ_MSG(test, rig.nr_links, 0, "%s", name);
}

static void a_listed_event_has_its_effect(struct kunit *test)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cells); i++)
		try_cell(test, &cells[i], false);
}

static bool is_listed(const struct cell *cell)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cells); i++)
		if (cells[i].state == cell->state && cells[i].event == cell->event)
			return true;
	return false;
}

static void any_other_event_has_none(struct kunit *test)
{
	struct cell cell = { .calls = "" };

	for (cell.state = 0; cell.state < RDS_CHANNEL_NR_STATES; cell.state++) {
		cell.next = cell.state;
		for (cell.event = 0; cell.event < RDS_NR_EVENTS; cell.event++)
			if (!is_listed(&cell))
				try_cell(test, &cell, true);
	}
}

/* Brings channel 0 to @state. Returns channel 1, which the peer is allowed to use but has not. */
static struct rds_channel *reach_with_second(struct kunit *test, enum rds_channel_state state)
{
	struct rds_addresses addresses = rds_test_addresses(true, RDS_TEST_PORTS, 0);
	struct rds_channel *second;

	KUNIT_ASSERT_TRUE(test, rds_test_recorder_init(&rig, RDS_TRANS_TCP, true));
	KUNIT_EXPECT_TRUE(test, reach(state, 0));
	second = rds_test_channel(rig.peer, 1);
	if (!second)
		tear_down();
	KUNIT_ASSERT_NOT_NULL(test, second);

	/* With a port for each, two channels are wanted even on one CPU. */
	rds_test_set_addresses(rig.peer->laddr, &addresses);
	rig.peer->remote_channels = 2;
	return second;
}

static void a_crowded_channel_requests_another(struct kunit *test)
{
	struct cell cell = { .event = RDS_EVENT_CROWDED };

	for (cell.state = 0; cell.state < RDS_CHANNEL_NR_STATES; cell.state++) {
		struct rds_channel *second = reach_with_second(test, cell.state);

		rig.channel->nr_flows = 2;
		give_event(cell.event, 0);
		KUNIT_EXPECT_EQ_MSG(test, (bool)test_bit(RDS_EVENT_DIAL_REQUEST, &second->events),
				    is_listed(&cell), "state %d", cell.state);
		tear_down();
	}
}

static void a_drained_flow_is_handed_over(struct kunit *test)
{
	struct sock *sender = kunit_kzalloc(test, sizeof(*sender), GFP_KERNEL);
	struct cell cell = { .event = RDS_EVENT_DRAINED };
	struct rds_flow flow;

	KUNIT_ASSERT_NOT_NULL(test, sender);
	for (cell.state = 0; cell.state < RDS_CHANNEL_NR_STATES; cell.state++) {
		struct rds_channel *second = reach_with_second(test, cell.state);

		rds_flow_init(&flow, rig.channel, sender, false);
		flow.next_channel = second;
		list_add(&flow.node, &rig.channel->flows);
		rig.channel->nr_flows = 1;
		give_event(cell.event, 0);
		KUNIT_EXPECT_PTR_EQ_MSG(test, flow.channel, is_listed(&cell) ? second : rig.channel,
					"state %d", cell.state);
		list_del(&flow.node);
		tear_down();
	}
}

static void an_answer_that_comes_too_late_is_no_reset(struct kunit *test)
{
	KUNIT_ASSERT_TRUE(test, rds_test_recorder_init(&rig, RDS_TRANS_TCP, true));
	if (reach(RDS_CHANNEL_DIALING, 0)) {
		rds_test_link(rig.channel)->rx.established = true;
		give_event(RDS_EVENT_DEADLINE, 0);
	}
	KUNIT_EXPECT_EQ(test, rig.peer->history.failure, RDS_CAUSE_SILENCE);
	KUNIT_EXPECT_EQ(test, rig.peer->history.resets, 0);
	tear_down();
}

static int state_init(struct kunit *test)
{
	rds_test_stay_on_cpu();
	return 0;
}

static struct kunit_case rds_state_cases[] = {
	KUNIT_CASE(a_listed_event_has_its_effect),
	KUNIT_CASE(any_other_event_has_none),
	KUNIT_CASE(a_crowded_channel_requests_another),
	KUNIT_CASE(a_drained_flow_is_handed_over),
	KUNIT_CASE(an_answer_that_comes_too_late_is_no_reset),
	{}
};

static struct kunit_suite rds_state_suite = {
	.name = "rds-state",
	.init = state_init,
	.test_cases = rds_state_cases,
};

kunit_test_suite(rds_state_suite);
