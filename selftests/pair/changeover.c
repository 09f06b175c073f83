// SPDX-License-Identifier: GPL-2.0
/*
 * A rolling upgrade over TCP. One host keeps the stock modules and goes on
 * sending, while the other changes from stock to ours and back. Stock spreads
 * its sockets over eight streams to stock, and is never told of the change.
 */
#include "lib/pair.h"
#include "lib/tcp_mock.h"

#define CHUNK (4 * KIB)

/* Enough ports to hash to nearly every stream. */
#define SENDERS 24

/* The changing host has the one service; the other has the senders. */
struct cluster {
	bool changing;
	struct sock service;
	struct sock senders[SENDERS];
	int ports[SENDERS];
	uint64_t sent;		/* by each sender */
	uint64_t received[SENDERS];
};

static void open_senders(struct cluster *cluster)
{
	for (int i = 0; i < SENDERS; i++) {
		struct sock *sender = &cluster->senders[i];

		if (cluster->changing) {
			cluster->ports[i] = learn();
			continue;
		}
		*sender = sock_open_on(RDS_TRANS_TCP,
				       addr_at(cluster->service.name, 0));
		sender->to = cluster->service.to;
		tell(addr_port(sender->name));
	}
}

/* Stock can lose what it sends while the streams are being opened. */
static void open_all_streams(const struct cluster *cluster)
{
	if (!cluster->changing)
		say(&cluster->senders[0], "");
	else
		hear(&cluster->service, "");
	wait_until(count_streams(&cluster->service) == LANES);
	meet();
}

static void each_sends(struct cluster *cluster)
{
	for (int i = 0; !cluster->changing && i < SENDERS; i++) {
		set_send_limit(&cluster->senders[i], 4 * CHUNK);
		send_numbered(&cluster->senders[i], cluster->sent, CHUNK);
	}
	cluster->sent++;
	meet();
}

static void receive_from_any(struct cluster *cluster)
{
	struct received next = receive(&cluster->service, NULL, 0, MSG_PEEK);
	struct sock from = cluster->service;

	if (next.len < 0)
		fail("waiting for the rest of the messages: %m");
	from.to = next.from;
	for (int i = 0; i < SENDERS; i++)
		if (cluster->ports[i] == addr_port(next.from))
			receive_numbered(&from, cluster->received[i]++, CHUNK);
}

/* Every message arrives once and in order, and every send buffer empties. */
static void expect_all_through(struct cluster *cluster)
{
	for (int i = 0; i < SENDERS; i++) {
		if (cluster->changing) {
			while (cluster->received[i] < cluster->sent)
				receive_from_any(cluster);
		} else {
			set_send_limit(&cluster->senders[i], CHUNK);
			wait_ready(&cluster->senders[i], POLLOUT);
		}
	}
	meet();
	if (!has_nothing(&cluster->service))
		fail("a message came twice");
}

/* The outage keeps messages from arriving before the service is bound again. */
static void change_to(struct cluster *cluster, const char *kind)
{
	if (cluster->changing)
		outage_begin(RDS_TRANS_TCP);
	meet();
	each_sends(cluster);
	if (cluster->changing) {
		sock_close(&cluster->service);
		modules_switch(kind);
		cluster->service = sock_like(&cluster->service);
		set_receive_limit(&cluster->service, 4 * MIB);
	}
	meet();
	each_sends(cluster);
	if (cluster->changing)
		outage_end();
	expect_all_through(cluster);
}

static struct sock no_socket_yet(int transport, int family)
{
	if (is_stock(A) == is_stock(B))
		skip("needs stock at one end");
	return (struct sock){ .fd = -1 };
}

PAIR_FIXTURE(mixed, no_socket_yet)
FIXTURE_VARIANT_ADD(mixed, tcp) { RDS_TRANS_TCP, AF_INET };

/* Plays stock 6.12, whose source ports name no lanes, until the outage of its upgrade begins. */
static void play_older_stock(const struct sock *sock)
{
	struct tcp_mock lanes[LANES];

	for (int i = 0; i < LANES; i++) {
		lanes[i] = (struct tcp_mock){ .sock = sock, .lower = true };
		lanes[i].wants_all_lanes = true;
		tcp_mock_adopt(&lanes[i]);
		/* The other end's own control ping may come behind its first control pong. */
		for (int pings = 0; !i && pings < 2; pings++)
			tcp_mock_ctl_ping(&lanes[0], LANES);
	}
	meet();
	outage_begin(RDS_TRANS_TCP);
	for (int i = 0; i < LANES; i++)
		tcp_abort(lanes[i].fd);
}

TEST_F(mixed, no_sender_is_stranded_by_an_upgrade_from_older_stock)
{
	struct cluster cluster = { .changing = !is_stock(this_side()) };

	/* The first switch leaves a change to undo, which must not come after the outage's. */
	if (cluster.changing)
		modules_switch("ours");
	cluster.service = pair_open_spare(is_stock(A) ? B : A);
	open_senders(&cluster);
	if (cluster.changing) {
		sock_close(&cluster.service);
		module_unload("rds_tcp");
		play_older_stock(&cluster.service);
		modules_switch("ours");
		cluster.service = sock_like(&cluster.service);
		set_receive_limit(&cluster.service, 4 * MIB);
	} else {
		wait_until(count_streams(&cluster.service) == LANES);
		meet();
	}
	meet();
	each_sends(&cluster);
	if (cluster.changing)
		outage_end();
	expect_all_through(&cluster);
}

/* Unloading stock 7.3 takes some 5 s for each stream. */
TEST_F_TIMEOUT(mixed, no_sender_is_stranded_by_an_upgrade_or_by_going_back, 120)
{
	struct cluster cluster = { .changing = !is_stock(this_side()) };

	if (cluster.changing)
		modules_switch("stock");
	cluster.service = pair_open_spare(A);
	open_senders(&cluster);
	open_all_streams(&cluster);
	each_sends(&cluster);
	expect_all_through(&cluster);

	change_to(&cluster, "ours");
	each_sends(&cluster);
	expect_all_through(&cluster);
	greet(&cluster.service);

	/* An unconfirmed greeting must not reach the next modules. */
	must(cancel_sent(&cluster.service));
	change_to(&cluster, "stock");
}

TEST_HARNESS_MAIN
