// SPDX-License-Identifier: GPL-2.0
/* Every cell of the owner's table: a real peer is brought to the state and given the event.
 * What it must then do is written here as the next state and the calls to its transport.
 */
#include <kunit/test.h>

#include "test/recorder.h"

/* Not a state: the peer has been forgotten. */
#define RDS_PEER_GONE	RDS_PEER_NR_STATES

/* Unless one of these says otherwise, the peer has the lower address, needs a link, has never
 * had one, and is held. Its transport is like TCP, and offers are of the extended protocol.
 */
enum circumstance {
	RDMA		= BIT(0),	/* requests can cross, and links do not yield */
	HIGHER		= BIT(1),
	BASE		= BIT(2),
	NO_NEED		= BIT(3),
	KNOWN		= BIT(4),	/* it has had a link */
	UNUSED		= BIT(5),	/* only the table holds it */
	REDIAL		= BIT(6),
	TO_EMPTY	= BIT(7),	/* the link is yielding from the start */
	OFFER_WAITS	= BIT(8),
	NO_MEMORY	= BIT(9),	/* for the next link */
	START_FAILS	= BIT(10),	/* the next dial, accept or advance */
	LONG_GONE	= BIT(11),	/* its need is a congested port, last heard of long ago */
};

static const struct cell {
	enum rds_peer_state state;
	enum rds_peer_event event;
	enum rds_peer_state next;
	const char *calls;
	unsigned int given;
} cells[] = {
#define CELL(state, event, next, ...) \
	{ RDS_PEER_##state, RDS_EVENT_##event, RDS_PEER_##next, __VA_ARGS__ }
	/* A cell that is not listed must change nothing. */
	CELL(IDLE,	STOP,		STOPPED,	""),
	CELL(IDLE,	OFFERED,	ACCEPTING,	"accept"),
	CELL(IDLE,	OFFERED,	RESTING,	"accept close", START_FAILS),
	CELL(IDLE,	CALLED,		DIALING,	"create dial"),
	CELL(IDLE,	CALLED,		DIALING,	"create dial", NO_NEED),
	CELL(IDLE,	WANTED,		DIALING,	"create dial"),
	CELL(IDLE,	WANTED,		IDLE,		"", NO_NEED),
	CELL(IDLE,	WANTED,		RESTING,	"create", NO_MEMORY),
	CELL(IDLE,	WANTED,		RESTING,	"create dial close", START_FAILS),
	CELL(IDLE,	EVICT,		DIALING,	"create dial"),
	CELL(IDLE,	EVICT,		IDLE,		"", NO_NEED | KNOWN),
	CELL(IDLE,	EVICT,		GONE,		"", NO_NEED | KNOWN | UNUSED),
	CELL(IDLE,	DEADLINE,	DIALING,	"create dial"),
	CELL(IDLE,	DEADLINE,	IDLE,		"", NO_NEED),
	CELL(IDLE,	DEADLINE,	GONE,		"", NO_NEED | UNUSED),

	CELL(RESTING,	STOP,		STOPPED,	""),
	CELL(RESTING,	OFFERED,	ACCEPTING,	"accept"),
	CELL(RESTING,	CALLED,		DIALING,	"create dial"),
	CELL(RESTING,	TURN,		DIALING,	"create dial"),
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
	CELL(DIALING,	PROGRESS,	DIALING,	"advance"),
	CELL(DIALING,	PROGRESS,	RESTING,	"advance close", START_FAILS),
	CELL(DIALING,	ESTABLISHED,	UP,		""),
	CELL(DIALING,	CALLED,		DIALING,	""),
	CELL(DIALING,	DEADLINE,	RESTING,	"close"),

	CELL(ACCEPTING,	STOP,		STOPPED,	"close"),
	CELL(ACCEPTING,	FAILED,		RESTING,	"close"),
	CELL(ACCEPTING,	RESET,		RESTING,	"close"),
	CELL(ACCEPTING,	OFFERED,	YIELDING,	"kick"),
	CELL(ACCEPTING,	OFFERED,	ACCEPTING,	"close accept", RDMA),
	CELL(ACCEPTING,	ESTABLISHED,	UP,		""),
	CELL(ACCEPTING,	ESTABLISHED,	YIELDING,	"kick", TO_EMPTY),
	CELL(ACCEPTING,	CALLED,		ACCEPTING,	""),
	CELL(ACCEPTING,	DEADLINE,	RESTING,	"close"),

	CELL(UP,	STOP,		STOPPED,	"close"),
	CELL(UP,	FAILED,		RESTING,	"close"),
	CELL(UP,	FAILED,		IDLE,		"close", NO_NEED | KNOWN),
	CELL(UP,	FAILED,		RESTING,	"close", NO_NEED | KNOWN | REDIAL),
	CELL(UP,	RESET,		RESTING,	"close"),
	CELL(UP,	OFFERED,	YIELDING,	"kick"),
	CELL(UP,	OFFERED,	ACCEPTING,	"close accept", RDMA),
	CELL(UP,	GOODBYE,	CLOSING,	""),
	CELL(UP,	CALLED,		UP,		"doubt"),
	CELL(UP,	DEADLINE,	UP,		""),
	CELL(UP,	DEADLINE,	CLOSING,	"idle kick", NO_NEED),

	CELL(YIELDING,	STOP,		STOPPED,	"close"),
	CELL(YIELDING,	STOP,		STOPPED,	"refuse close", OFFER_WAITS),
	CELL(YIELDING,	FAILED,		RESTING,	"close"),
	CELL(YIELDING,	FAILED,		ACCEPTING,	"close accept", OFFER_WAITS),
	CELL(YIELDING,	RESET,		RESTING,	"close"),
	CELL(YIELDING,	CALLED,		YIELDING,	""),
	CELL(YIELDING,	DEADLINE,	RESTING,	"close"),
	CELL(YIELDING,	DEADLINE,	ACCEPTING,	"close accept", OFFER_WAITS | NO_NEED),

	CELL(CLOSING,	STOP,		STOPPED,	"close"),
	CELL(CLOSING,	FAILED,		RESTING,	"close"),
	CELL(CLOSING,	FAILED,		IDLE,		"close", NO_NEED | KNOWN),
	CELL(CLOSING,	RESET,		RESTING,	"close"),
	CELL(CLOSING,	OFFERED,	ACCEPTING,	"close accept"),
	CELL(CLOSING,	CALLED,		CLOSING,	""),
	CELL(CLOSING,	DEADLINE,	RESTING,	"close"),
};

static struct rds_test_recorder rig;

/* A state that has no deadline is tried with none passing. */
static void give_event(enum rds_peer_event event, unsigned int given)
{
	struct rds_link *link = rds_test_link(rig.peer);
	bool of_link = event == RDS_EVENT_FAILED || event == RDS_EVENT_PROGRESS ||
		       event == RDS_EVENT_ESTABLISHED || event == RDS_EVENT_GOODBYE;

	if (link && event == RDS_EVENT_ESTABLISHED) {
		link->redial = given & REDIAL;
		link->yielding |= !!(given & TO_EMPTY);
	}
	if (event == RDS_EVENT_OFFERED)
		rds_test_recorder_offer(!(given & BASE));
	else if (link && of_link)
		rds_link_post(link, event);
	else if (event != RDS_EVENT_DEADLINE)
		rds_peer_post(rig.peer, event);
	rds_test_run_owner(rig.peer, event == RDS_EVENT_DEADLINE);
}

static enum rds_peer_event event_towards(enum rds_peer_state goal)
{
	if (goal == RDS_PEER_STOPPED)
		return RDS_EVENT_STOP;
	if (goal == RDS_PEER_ACCEPTING)
		return RDS_EVENT_OFFERED;
	if (rig.peer->state == RDS_PEER_IDLE)
		return RDS_EVENT_WANTED;
	if (rig.peer->state == RDS_PEER_RESTING)
		return RDS_EVENT_DEADLINE;
	if (rig.peer->state == RDS_PEER_UP && goal == RDS_PEER_CLOSING)
		return RDS_EVENT_GOODBYE;
	return goal == RDS_PEER_RESTING ? RDS_EVENT_FAILED : RDS_EVENT_ESTABLISHED;
}

/* A deadline can carry the peer past its goal, so this steers from wherever it is. */
static bool reach(enum rds_peer_state goal, unsigned int given)
{
	unsigned int tries;

	/* The one need that takes no socket, and that no number of attempts wears out. */
	rig.peer->remote_congested = true;
	rig.peer->link_lost = jiffies + RDS_TEST_NEVER;
	for (tries = 0; tries < 100 && rig.peer->state != goal; tries++)
		give_event(event_towards(goal),
			   (given & REDIAL) | (goal == RDS_PEER_YIELDING ? TO_EMPTY : 0));

	rig.peer->remote_congested = !(given & NO_NEED);
	rig.peer->ever_connected = given & KNOWN;
	if (given & LONG_GONE)
		rig.peer->link_lost = jiffies - 60 * HZ;
	if (given & OFFER_WAITS)
		rds_test_recorder_offer(!(given & BASE));
	return rig.peer->state == goal;
}

static void tear_down(void)
{
	struct rds_link *offer;

	/* A peer that is gone may have left a tombstone, which the next must not find. */
	if (!rig.peer) {
		rds_peers_stop(&init_net, &rig.transport);
		return;
	}
	/* No real transport makes an offer after a stop, so the owner leaves it. */
	while (rig.peer->state == RDS_PEER_STOPPED && (offer = rds_peer_take_offer(rig.peer)))
		rds_link_put(offer);
	rds_test_stop_peer(rig.peer);
}

/* Returns the state that the event led to. Leaves rig.peer NULL if that is gone. */
static enum rds_peer_state watch_event(const struct cell *cell)
{
	rig.no_memory = cell->given & NO_MEMORY;
	rig.start_fails = cell->given & START_FAILS;
	rds_test_recorder_clear();

	if (cell->given & UNUSED)
		rds_peer_put(rig.peer);
	give_event(cell->event, cell->given);
	if (cell->given & UNUSED)
		rig.peer = rds_peer_find(rds_net(&init_net), &rig.id);
	if (!rig.peer)
		return RDS_PEER_GONE;
	return rig.overrun ? rig.overrun_in : rig.peer->state;
}

static bool must_have_deadline(const struct rds_peer *peer)
{
	if (peer->state == RDS_PEER_IDLE)
		return !peer->ever_connected;
	return peer->state != RDS_PEER_STOPPED;
}

static void check_peer(struct kunit *test, const struct cell *cell, bool empty, const char *name)
{
	unsigned long put_off = rig.since + RDS_TEST_NEVER;
	struct rds_peer *peer = rig.peer;

	KUNIT_EXPECT_EQ_MSG(test, !!peer->deadline, must_have_deadline(peer), "%s", name);
	if (empty && peer->deadline)
		KUNIT_EXPECT_TRUE_MSG(test, time_after_eq(peer->deadline, put_off),
				      "%s: the deadline has moved", name);
	if (!rig.overrun && !(cell->given & REDIAL))
		KUNIT_EXPECT_EQ_MSG(test, !!peer->attempts_owed,
				    !empty && cell->event == RDS_EVENT_CALLED, "%s", name);
}

static void try_cell(struct kunit *test, const struct cell *cell, bool empty)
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
		check_peer(test, cell, empty, name);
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

	for (cell.state = 0; cell.state < RDS_PEER_NR_STATES; cell.state++) {
		cell.next = cell.state;
		for (cell.event = 0; cell.event < RDS_NR_EVENTS; cell.event++)
			if (!is_listed(&cell))
				try_cell(test, &cell, true);
	}
}

static void an_answer_that_comes_too_late_is_no_reset(struct kunit *test)
{
	KUNIT_ASSERT_TRUE(test, rds_test_recorder_init(&rig, RDS_TRANS_TCP, true));
	if (reach(RDS_PEER_DIALING, 0)) {
		rds_test_link(rig.peer)->established = true;
		give_event(RDS_EVENT_DEADLINE, 0);
	}
	KUNIT_EXPECT_EQ(test, rig.peer->journal.failure, RDS_CAUSE_SILENCE);
	KUNIT_EXPECT_EQ(test, rig.peer->journal.resets, 0);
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
	KUNIT_CASE(an_answer_that_comes_too_late_is_no_reset),
	{}
};

static struct kunit_suite rds_state_suite = {
	.name = "rds-state",
	.init = state_init,
	.test_cases = rds_state_cases,
};

kunit_test_suite(rds_state_suite);
