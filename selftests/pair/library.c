// SPDX-License-Identifier: GPL-2.0
/* librds: the peer events that need another host. Host a watches, and b reloads its module. */
#include "lib/library.h"
#include "lib/pair.h"

static struct rds_peer_event next_about_b(const struct end *end)
{
	struct rds_peer_event peer;

	do {
		peer = next_event(end, RDS_EVENT_PEER)->peer;
	} while (!rds_same_host(&peer.host, &end->to));
	return peer;
}

TEST_F(on_tcp, a_peer_is_seen_up_then_down_then_restarted)
{
	struct end end = end_of(&self->sock);
	struct rds_peer_event peer;

	skip_if_any_stock("does not watch peers, or say that it has restarted");
	skip_unless_reloadable(B);
	if (on(A)) {
		sysctl_set("/proc/sys/net/rds/peer_down_ms", 1000 * slowness());
		must(rds_watch_peers(end.fd, true));
		peer = next_about_b(&end);
		EXPECT_TRUE(peer.up && peer.extended && !peer.restarted);
		outage_begin(RDS_TRANS_TCP);
		peer = next_about_b(&end);
		EXPECT_FALSE(peer.up || peer.restarted);
	}
	meet();
	restart(B, &self->sock, "");
	if (on(A)) {
		outage_end();
		peer = next_about_b(&end);
		EXPECT_TRUE(peer.up && peer.restarted);
	}
}

TEST_HARNESS_MAIN
