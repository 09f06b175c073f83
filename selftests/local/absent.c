// SPDX-License-Identifier: GPL-2.0
/* Hosts that are not there, and links, cost nothing once nobody has a message for them. */
#include <arpa/inet.h>

#include "lib/linger.h"
#include "lib/local.h"

/* Routed to b, which forwards nothing, so no packet leaves the two namespaces. */
#define NOWHERE "198.19.0.0"
#define ABSENT_HOSTS 1000

TEST_F(apart, a_thousand_absent_hosts_hold_up_no_one_and_go_with_their_socket)
{
	struct sock caller = sock_open(addr_at(self->a.name, 0));
	unsigned int count = scaled(ABSENT_HOSTS);

	skip_if_stock(this_side(), "keeps them for ever");
	run("ip route add " NOWHERE "/16 via %s", inet_ntoa(self->a.to.v4.sin_addr));
	for (unsigned int i = 1; i <= count; i++) {
		caller.to = addr_parse(NOWHERE, 4000);
		caller.to.v4.sin_addr.s_addr |= htonl(i);
		say(&caller, "anyone?");
	}
	say(&self->a, "still here");
	hear(&self->b, "still here");
	EXPECT_EQ(count + 1, info_count(RDS_INFO_CONNECTIONS));

	sock_abort(&caller);
	/* A dial that is under way runs its course first, which may take 10 s. */
	wait_until(info_count(RDS_INFO_CONNECTIONS) <= count);
	wait_until(info_count(RDS_INFO_CONNECTIONS) == 1);
	say(&self->b, "so am I");
	hear(&self->a, "so am I");
}

FIXTURE(impatient)
{
	struct cable cable;
	struct sock a;
	struct sock b;
};

/* The setting comes first, since only the initial namespace has it. */
FIXTURE_SETUP(impatient)
{
	local_begin(_metadata);
	skip_if_stock(this_side(), "keeps its links for ever");
	sysctl_set("/proc/sys/net/rds/link_idle_ms", 100);
	self->cable = open_apart(IPV4, &self->a, &self->b);
}

FIXTURE_TEARDOWN(impatient)
{
}

TEST_F(impatient, an_idle_link_goes_and_is_not_counted_as_a_reset)
{
	expect_no_trace(&self->a, &self->b);
	wait_until(!info_count(RDS_INFO_TCP_SOCKETS));
	EXPECT_EQ(0, counter("conn_reset"));
	netns_enter(self->cable.high.netns);
	wait_until(!info_count(RDS_INFO_TCP_SOCKETS));
	EXPECT_EQ(0, counter("conn_reset"));
	expect_no_trace(&self->b, &self->a);
}

TEST_HARNESS_MAIN
