// SPDX-License-Identifier: GPL-2.0
/*
 * Two of our hosts agree on the fast path, and nobody else is made to take
 * it. The counters say which way the messages went; nothing here is timed.
 */
#include <sys/resource.h>

#include "lib/pair.h"

#define BURST 400

/* How far our counters moved while a sent a burst of messages to b. */
struct cost {
	uint64_t frames;
	uint64_t packed;
	uint64_t inlined;
	uint64_t chained;
	uint64_t completions;
};

static struct cost cost_since(struct cost before)
{
	if (is_stock(this_side()))
		return before;
	return (struct cost){
		.frames = counter("send_frames") - before.frames,
		.packed = counter("send_packed") - before.packed,
		.inlined = counter("ib_tx_inline") - before.inlined,
		.chained = counter("ib_tx_chained") - before.chained,
		.completions = counter("ib_tx_cq_event") - before.completions,
	};
}

static struct cost burst(const struct sock *sock, unsigned int count,
			 size_t len)
{
	struct cost before = cost_since((struct cost){});

	set_send_limit(sock, MIB);
	meet();
	for (unsigned int i = 0; i < count; i++) {
		if (on(A))
			send_numbered(sock, i, len);
		else
			receive_numbered(sock, i, len);
	}
	meet();
	return cost_since(before);
}

static void expect_link_of_kind(const struct sock *sock, const char *kind)
{
	bool counted = !is_stock(this_side());
	uint64_t before = counted ? counter(kind) : 0;

	meet();
	greet(sock);
	if (counted && counter(kind) == before)
		fail("the new link did not count as %s", kind);
}

static void turn_extensions_off(enum side side)
{
	if (on(side))
		sysctl_set("/proc/sys/net/rds/extensions", 0);
}

static void expect_base_protocol(const struct sock *sock)
{
	struct cost small, large;

	expect_link_of_kind(sock, "link_up_base");
	/* A stream has no frames of its own to count. */
	if (over_tcp(sock))
		return;
	small = burst(sock, scaled(BURST), 64);
	large = burst(sock, 1, 256 * KIB);
	if (on(B) || is_stock(A))
		return;
	if (small.packed || small.frames < scaled(BURST))
		fail("small messages shared frames");
	if (large.frames < 256 / 4)
		fail("frames were larger than 4 KiB");
}

TEST_F(fresh, only_two_of_ours_agree_on_extensions)
{
	if (is_stock(A) && is_stock(B))
		skip("stock has no counters that tell");
	if (is_stock(A) || is_stock(B))
		expect_base_protocol(&self->sock);
	else
		expect_link_of_kind(&self->sock, "link_up_extended");
}

TEST_F(fresh, the_dialling_host_can_turn_extensions_off)
{
	skip_if_any_stock("never has them on");
	turn_extensions_off(A);
	expect_base_protocol(&self->sock);
}

TEST_F(fresh, the_accepting_host_can_turn_extensions_off)
{
	skip_if_any_stock("never has them on");
	turn_extensions_off(B);
	expect_base_protocol(&self->sock);
}

TEST_F(fresh, messages_survive_a_change_of_protocol)
{
	struct stream stream = stream_on(&self->sock, 10 * KIB);

	skip_if_any_stock("has only one protocol");
	set_send_limit(&self->sock, MIB);
	for (int extensions = 0; extensions < 2; extensions++) {
		greet(&self->sock);
		sysctl_set("/proc/sys/net/rds/extensions", extensions);
		stream_send(&stream, 30);
		break_link(&self->sock);
		stream_receive(&stream, 30);
	}
	greet(&self->sock);
}

TEST_F(on_rdma, small_messages_share_frames)
{
	struct cost cost;

	skip_if_any_stock("has no packed frames");
	cost = burst(&self->sock, BURST, 64);
	if (on(A)) {
		EXPECT_GT(cost.packed, 0);
		EXPECT_LT(cost.frames, BURST);
	}
}

TEST_F(on_rdma, a_large_message_takes_large_frames)
{
	struct cost cost;

	skip_if_any_stock("has no large frames");
	cost = burst(&self->sock, 1, 512 * KIB);
	if (on(A))
		EXPECT_LT(cost.frames, 512 / 16);
}

TEST_F(on_rdma, a_small_message_is_sent_inline)
{
	struct cost cost;

	skip_if_stock(A, "sends nothing inline");
	cost = burst(&self->sock, 1, 64);
	if (on(A))
		EXPECT_GT(cost.inlined, 0);
}

TEST_F(on_rdma, requests_are_chained_and_few_are_signalled)
{
	struct cost cost;

	skip_if_stock(A, "does not count its requests");
	cost = burst(&self->sock, 1, 512 * KIB);
	if (on(A)) {
		EXPECT_GT(cost.chained, 0);
		EXPECT_LT(cost.completions, cost.frames);
	}
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	must(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

TEST_F(linked, a_reader_that_polls_does_not_sleep)
{
	const struct sock *sock = &self->sock;
	char text[8] = {};
	long sleeps;

	skip_if_stock(A, "ignores SO_BUSY_POLL");
	must(set_option(sock->fd, SOL_SOCKET, SO_BUSY_POLL, on(A) ? 30 * 1000 * 1000 : 0));
	greet(sock);
	meet();
	if (on(B)) {
		sleep_ms(200);
		say(sock, "late");
		return;
	}
	sleeps = sleeps_so_far();
	EXPECT_EQ(4, recv(sock->fd, text, sizeof(text), 0));
	EXPECT_EQ(sleeps, sleeps_so_far());
}

/* One socket's stream shares frames, but several that each wait for their answer do not. */
TEST_F(extended, requests_of_different_sockets_do_not_wait_to_be_batched)
{
	struct sock socks[8];
	uint64_t packed;

	for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
		socks[i] = pair_open_beside(&self->sock);
	packed = counter("send_packed");
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; on(A) && i < ARRAY_SIZE(socks); i++)
			say(&socks[i], "request");
		meet();
		for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
			hear(&socks[i], on(A) ? "answer" : "request");
			if (on(B))
				say(&socks[i], "answer");
		}
	}
	/* Two can still meet at the send lock. */
	EXPECT_LT(counter("send_packed") - packed, 40);
}

TEST_HARNESS_MAIN
