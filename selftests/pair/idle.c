// SPDX-License-Identifier: GPL-2.0
/* A link that carries nothing is closed, and no program can tell. */
#include "lib/ctl.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/report.h"

#define LINK_IDLE_MS "/proc/sys/net/rds/link_idle_ms"
#define PERIOD_MS 100

/* A link reads the setting when it comes up, so these cases need new ones. */
static void be_impatient(void)
{
	sysctl_set(LINK_IDLE_MS, PERIOD_MS);
}

static void wait_closed(const struct sock *sock)
{
	wait_until(!link_is_up(sock));
	if (over_tcp(sock))
		wait_until(!count_streams(sock));
	meet();
}

static void expect_unnoticed_close(const struct sock *sock, enum side closer)
{
	char *memory = pages(PAGE);
	uint64_t cookie;

	skip_if_any_stock("keeps its links");
	if (on(closer))
		be_impatient();
	cookie = swap(region_get(sock, memory, PAGE, 0));
	greet(sock);
	wait_closed(sock);

	/* Each end in turn is the one that needs the link again. */
	for (enum side side = A; side <= B; side++) {
		if (on(side))
			reach_fill(sock, cookie, PAGE, 7);
		meet();
		if (!on(side) && !has_pattern(memory, PAGE, 7))
			fail("the write through the old cookie did not land");
		wait_closed(sock);
	}

	monitor_peers(sock, true);
	expect_peer(sock, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	monitor_peers(sock, false);
	greet(sock);
	if (peer_resets(sock) || member(peer_of(sock), "resent"))
		fail("closing an idle link has counted as a reset, or repeated a message");
}

TEST_F(fresh, the_lower_address_closes_an_idle_link)
{
	expect_unnoticed_close(&self->sock, A);
}

TEST_F(fresh, the_higher_address_closes_an_idle_link)
{
	expect_unnoticed_close(&self->sock, B);
}

/*
 * The pauses sweep the time in which a link is closed, and each host keeps its own, so that
 * messages and transfers meet the goodbye in either direction, and goodbyes cross.
 */
TEST_F(fresh, traffic_around_the_close_loses_and_repeats_nothing)
{
	const struct sock *sock = &self->sock;
	struct stream stream = stream_on(sock, 8 * KIB);
	struct sock mover = pair_open_beside(sock);
	uint64_t cookie, links;

	skip_if_any_stock("keeps its links");
	be_impatient();
	cookie = swap(region_get(&mover, pages(4 * PAGE), 4 * PAGE, 0));
	links = counter("link_up_extended");
	for (unsigned int round = 0; round < asked_for("RDS_ROUNDS", 24); round++) {
		stream_send(&stream, 2);
		reach_fill(&mover, cookie, 4 * PAGE, round);
		ASSERT_TRUE(reach_finds(&mover, cookie, 4 * PAGE, round));
		stream_receive(&stream, 2);
		meet();
		sleep_ms(PERIOD_MS + round * (on(A) ? 37 : 53) % (3 * PERIOD_MS / 2));
	}
	meet();
	wait_closed(sock);
	greet(sock);
	EXPECT_GT(counter("link_up_extended"), links + 2);
	EXPECT_EQ(0, peer_resets(sock));
}

TEST_F(fresh, a_watched_peer_stays_up)
{
	const struct sock *sock = &self->sock;

	skip_if_any_stock("keeps its links");
	be_impatient();
	greet(sock);
	monitor_peers(sock, true);
	expect_peer(sock, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	sleep_ms(10 * PERIOD_MS);
	EXPECT_TRUE(has_no_event(sock));
	EXPECT_EQ(0, peer_resets(sock));
}

/* The base protocol has no goodbye. Between two of our hosts, b is made to speak it. */
TEST_F(fresh, a_link_to_a_base_peer_stays)
{
	const struct sock *sock = &self->sock;
	bool ours = !is_stock(this_side());
	uint64_t links = 0;

	if (is_stock(A) && is_stock(B))
		skip("stock has no such setting");
	if (ours)
		be_impatient();
	if (on(B) && !is_stock(A) && ours)
		sysctl_set("/proc/sys/net/rds/extensions", 0);
	greet(sock);
	if (ours) {
		wait_until(link_is_up(sock));
		links = link_identity(sock);
		sleep_ms(6 * PERIOD_MS);
		EXPECT_TRUE(link_is_up(sock));
		EXPECT_EQ(links, link_identity(sock));
	}
}

TEST_HARNESS_MAIN
