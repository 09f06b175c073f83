// SPDX-License-Identifier: GPL-2.0
/* Host b dies with congested ports, and so never says that they have cleared. */
#include "lib/interrupt.h"
#include "lib/pair.h"

#define FORGOTTEN_MS 15000

static void congest_b(const struct sock *sock)
{
	if (on(B))
		set_receive_limit(sock, 8 * KIB);
	greet(sock);
	if (on(B))
		return;
	must(send_bytes(sock, pages(16 * KIB), 16 * KIB, 0));
	wait_until(error_of(send_bytes(sock, "", 0, MSG_DONTWAIT)) == ENOBUFS);
	/* A message that still waited for its ack would be a reason to dial. */
	must(cancel_sent(sock));
}

static bool is_idle(const struct sock *sock)
{
	return strstr(peer_of(sock), "\"state\": \"idle\"");
}

FIXTURE(dying)
{
};

FIXTURE_SETUP(dying)
{
	pair_begin(_metadata);
}

FIXTURE_TEARDOWN(dying)
{
	pair_end(_metadata);
}

enum { ON_RDMA, ON_TCP, TRANSPORTS };

/*
 * The wait is long, so one case serves both transports. Each has a peer that nothing waits
 * for, and one with a sender that is blocked.
 */
TEST_F(dying, its_congested_ports_are_forgotten)
{
	struct sock quiet[TRANSPORTS], awaited[TRANSPORTS];
	pid_t senders[TRANSPORTS];
	uint64_t since;

	skip_if_any_stock("dials for ever");
	skip_unless_reloadable(B);
	quiet[ON_RDMA] = pair_open_lane(AF_INET, fresh_lane());
	quiet[ON_TCP] = pair_open_spare(A);
	awaited[ON_RDMA] = pair_open(RDS_TRANS_IB, AF_INET);
	awaited[ON_TCP] = pair_open(RDS_TRANS_TCP, AF_INET);
	for (int i = 0; i < TRANSPORTS; i++) {
		congest_b(&quiet[i]);
		congest_b(&awaited[i]);
	}

	if (on(B)) {
		meet();
		for (int i = 0; i < TRANSPORTS; i++) {
			sock_close(&quiet[i]);
			sock_close(&awaited[i]);
		}
		modules_unload();
		meet();
		return;
	}

	/* The outages hide b's last packets, so a has to find out by itself. */
	outage_begin(RDS_TRANS_IB);
	outage_begin(RDS_TRANS_TCP);
	meet();
	meet();
	since = now_ms();
	outage_end();
	outage_end();
	for (int i = 0; i < TRANSPORTS; i++) {
		set_timeout(awaited[i].fd, SO_SNDTIMEO, 0);
		senders[i] = start_sender(&awaited[i], "at last");
	}

	while (now_ms() - since < FORGOTTEN_MS - 2000) {
		for (int i = 0; i < TRANSPORTS; i++)
			child_wait_asleep(senders[i]);
		sleep_ms(100);
	}
	for (int i = 0; i < TRANSPORTS; i++) {
		wait_until(is_idle(&quiet[i]));
		EXPECT_EQ(0, child_result(senders[i]));
		EXPECT_FALSE(is_idle(&awaited[i]));
		must(cancel_sent(&awaited[i]));
	}
}

TEST_HARNESS_MAIN
