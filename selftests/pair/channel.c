// SPDX-License-Identifier: GPL-2.0
/*
 * Several sockets of host a stream to as many of host b, so that the peer needs a second channel.
 * Each stream is numbered and checked by a process of its own, which keeps the link backlogged.
 */
#include <stdatomic.h>

#include "lib/cable.h"
#include "lib/ctl.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

#define STREAMS 4
#define MAX_LEN (64 * KIB)
#define UNKNOWN UINT64_MAX

/* Shared between the case and a stream's process. */
struct progress {
	_Atomic uint64_t next;	/* the number of the next message to send or to receive */
	_Atomic uint64_t end;	/* the process ends when it has come this far */
};

struct streams {
	struct sock socks[STREAMS];
	pid_t children[STREAMS];
	struct progress *progress;
};

static void send_stream(const struct sock *sock, struct progress *progress)
{
	struct stream stream = stream_on(sock, MAX_LEN);

	while (stream.sent < progress->end) {
		stream_send(&stream, 1);
		progress->next = stream.sent;
	}
}

/* A message starts with its number. */
static uint64_t first_number_after_gap(const struct sock *sock, uint64_t at_least)
{
	uint64_t number;

	must(recv(sock->fd, &number, sizeof(number), MSG_PEEK));
	if (number < at_least)
		fail("a message from before the restart was delivered again");
	return number;
}

static void receive_stream(const struct sock *sock, struct progress *progress, bool after_gap)
{
	struct stream stream = stream_on(sock, MAX_LEN);

	stream.received = after_gap ? first_number_after_gap(sock, progress->next) : 0;
	while (stream.received < progress->end) {
		if (has_nothing(sock)) {
			sleep_ms(5);
			continue;
		}
		stream_receive(&stream, 1);
		progress->next = stream.received;
	}
}

static void start_processes(struct streams *streams, bool after_gap)
{
	for (int i = 0; i < STREAMS; i++) {
		pid_t child;

		streams->progress[i].end = UNKNOWN;
		child = child_start();
		streams->children[i] = child;
		if (child)
			continue;
		if (on(A))
			send_stream(&streams->socks[i], &streams->progress[i]);
		else
			receive_stream(&streams->socks[i], &streams->progress[i], after_gap);
		_exit(0);
	}
}

static void stop_process(struct streams *streams, int i, uint64_t end)
{
	streams->progress[i].end = end;
	if (child_result(streams->children[i]))
		fail("stream %d has failed", i);
}

static struct streams streams_begin(const struct sock *sock)
{
	struct streams streams = { .progress = (void *)shared_pages(PAGE) };

	for (int i = 0; i < STREAMS; i++) {
		streams.socks[i] = pair_open_beside(sock);
		set_send_limit(&streams.socks[i], 4 * MAX_LEN);
	}
	start_processes(&streams, false);
	return streams;
}

/* Host b gets @count more messages of each. */
static void streams_advance(const struct streams *streams, unsigned int count)
{
	uint64_t goals[STREAMS];

	for (int i = 0; i < STREAMS; i++)
		goals[i] = streams->progress[i].next + count;
	for (int i = 0; i < STREAMS && on(B); i++)
		wait_until(streams->progress[i].next >= goals[i]);
	meet();
}

/* Host b gets all that was sent, and no more. */
static void streams_end(struct streams *streams)
{
	for (int i = 0; i < STREAMS; i++) {
		stop_process(streams, i, on(A) ? 0 : learn());
		if (on(A))
			tell(streams->progress[i].next);
	}
	meet();
	for (int i = 0; i < STREAMS; i++)
		if (!has_nothing(&streams->socks[i]))
			fail("stream %d has a message too many", i);
}

/* Only host a sends much. */
static bool second_channel_is_used(const struct sock *sock, struct route route)
{
	return channel_is_on(sock, 1, route) && peer_report(sock).channels >= 2 &&
	       (on(B) || channel_report(sock, 1).tx_messages >= 10);
}

static struct sock link_on_cable(enum cable_subnet subnet, int transport)
{
	struct sock sock;

	skip_if_any_stock("has only one channel");
	cable_begin(subnet);
	sock = cable_open(transport);
	greet(&sock);
	return sock;
}

static struct sock link_with_one_port(int transport, int family)
{
	return link_on_cable(OTHER_SUBNET, transport);
}

static struct sock link_with_two_ports(int transport, int family)
{
	return link_on_cable(SAME_SUBNET, transport);
}

PAIR_FIXTURE(one_port, link_with_one_port)
FIXTURE_VARIANT_ADD(one_port, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(one_port, tcp) { RDS_TRANS_TCP, AF_INET };

PAIR_FIXTURE(two_ports, link_with_two_ports)
FIXTURE_VARIANT_ADD(two_ports, rdma) { RDS_TRANS_IB, AF_INET };

/* The streams' processes hold all the sockets, so they end first. Host a's go on sending. */
static void restart_b(struct streams *streams, struct sock *sock)
{
	for (int i = 0; i < STREAMS; i++)
		stop_process(streams, i, 0);
	for (int i = 0; i < STREAMS; i++)
		sock_close(&streams->socks[i]);
	sock_close(sock);
	modules_unload();
	modules_load("");
	*sock = sock_like(sock);
	for (int i = 0; i < STREAMS; i++)
		streams->socks[i] = sock_like(&streams->socks[i]);
	start_processes(streams, true);
}

/* What was under way at the restart is lost, but nothing later is, and nothing comes twice. */
TEST_F(one_port, streams_open_a_second_channel_and_again_after_a_restart)
{
	struct sock *sock = &self->sock;
	struct route primary = own_route(sock, sock->transport);
	struct streams streams;
	uint64_t since;

	EXPECT_EQ(1, peer_report(sock).channels);
	streams = streams_begin(sock);
	wait_until(second_channel_is_used(sock, primary));
	meet();
	streams_advance(&streams, 20);

	if (on(B))
		restart_b(&streams, sock);
	meet();
	streams_advance(&streams, 20);
	since = channel_report(sock, 1).tx_messages;
	wait_until(second_channel_is_used(sock, primary) &&
		   (on(B) || channel_report(sock, 1).tx_messages > since));
	meet();
	streams_advance(&streams, 20);
	streams_end(&streams);
	greet(sock);
}

TEST_F(two_ports, the_second_channel_takes_the_other_port_and_both_survive_a_failure)
{
	const struct sock *sock = &self->sock;
	struct route other = first_cable_route(RDS_TRANS_IB);
	struct workload work = workload_begin(sock);
	struct streams streams = streams_begin(sock);

	workload_until(&work, second_channel_is_used(sock, other));
	EXPECT_TRUE(channel_is_on(sock, 0, own_route(sock, RDS_TRANS_IB)));
	streams_advance(&streams, 20);

	workload_during(&work, on(B), cable_port_down);
	workload_until(&work, channel_is_on(sock, 0, other) && channel_is_on(sock, 1, other));
	streams_advance(&streams, 20);
	streams_end(&streams);
	workload_end(&work);
}

static unsigned int links_on_queues_of_vectors(void)
{
	struct listing queues = ctl("srq show");
	unsigned int links = 0;

	for (size_t i = 0; i < queues.count; i++)
		if (strstr(queues.objects[i], "\"vector\""))
			links += member(queues.objects[i], "links");
	return links;
}

TEST_F(two_ports, the_second_channel_receives_into_a_queue_of_its_vector)
{
	unsigned int before = links_on_queues_of_vectors();
	struct streams streams = streams_begin(&self->sock);

	wait_until(second_channel_is_used(&self->sock, first_cable_route(RDS_TRANS_IB)));
	EXPECT_GT(links_on_queues_of_vectors(), before);
	meet();
	streams_end(&streams);
}

/* The limit is the receiver's, so the sender has it from the greeting of the next link. */
TEST_F(two_ports, max_channels_of_1_at_one_end_prevents_a_second)
{
	const struct sock *sock = &self->sock;
	struct streams streams;

	if (on(B)) {
		sysctl_set(MAX_CHANNELS, 1);
		break_link_here(sock);
	}
	greet(sock);
	streams = streams_begin(sock);
	for (int i = 0; i < 6; i++) {
		sleep_ms(300);
		streams_advance(&streams, 5);
		ASSERT_EQ(1, peer_report(sock).channels);
	}
	streams_end(&streams);
	EXPECT_EQ(0, channel_report(sock, 1).tx_messages);
}

TEST_HARNESS_MAIN
