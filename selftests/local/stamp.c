// SPDX-License-Identifier: GPL-2.0
/* When a message came: time stamps, and the latency of the receive path. */
#include "lib/local.h"

#define ROOM 256
#define NS_PER_MS 1000000ULL

enum {
	HEADER = RDS_MSG_RX_HDR_TO_DGRAM_START,
	ASSEMBLY = RDS_MSG_RX_DGRAM_REASSEMBLE,
	QUEUE = RDS_MSG_RX_DGRAM_DELIVERED,
};

static int64_t wall_clock_us(void)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return now.tv_sec * 1000000LL + now.tv_usec;
}

static int64_t stamp_us(const struct received *got)
{
	if (got->controls[0] == SO_TIMESTAMP_NEW)
		return got->new_stamp.tv_sec * 1000000 + got->new_stamp.tv_usec;
	return got->stamp.tv_sec * 1000000LL + got->stamp.tv_usec;
}

static void queue_message(const struct sock *from, const struct sock *to)
{
	say(from, "");
	wait_until(!has_nothing(to));
}

static struct received take(const struct sock *sock, int flags)
{
	struct received got = receive_with_room(sock, NULL, 0, flags, ROOM);

	must(got.len);
	return got;
}

static int set_trace(const struct sock *sock, struct rds_rx_trace_so trace)
{
	return set_raw(sock->fd, SO_RDS_MSG_RXPATH_LATENCY, &trace,
		       sizeof(trace));
}

static int trace_one(const struct sock *sock, int position)
{
	return set_trace(sock, (struct rds_rx_trace_so){ 1, { position } });
}

TEST_F(anywhere, messages_are_stamped_as_they_are_queued)
{
	for (int i = 0; i < 4; i++) {
		int level = i % 2 ? SOL_RDS : SOL_SOCKET;
		int option = i / 2 ? SO_TIMESTAMP_NEW : SO_TIMESTAMP_OLD;
		int64_t before = wall_clock_us(), queued;
		struct received got;

		must(set_option(self->b.fd, level, option, 1));
		queue_message(&self->a, &self->b);
		queued = wall_clock_us();
		got = take(&self->b, 0);
		EXPECT_EQ(option, got.controls[0]);
		EXPECT_GE(stamp_us(&got), before);
		EXPECT_LE(stamp_us(&got), queued);

		must(set_option(self->b.fd, level, option, 0));
		say(&self->a, "");
		EXPECT_EQ(0, take(&self->b, 0).controls[0]);
	}
}

TEST_F(host, a_message_that_was_already_queued_has_no_stamp)
{
	queue_message(&self->a, &self->b);
	must(set_option(self->b.fd, SOL_SOCKET, SO_TIMESTAMP, 1));
	EXPECT_EQ(0, take(&self->b, 0).controls[0]);
}

TEST_F(host, bad_values_of_these_options_are_faults)
{
	int fd = self->b.fd, latency = SO_RDS_MSG_RXPATH_LATENCY;
	const char *zeros = pages(8);

	EXPECT_ERRNO(EFAULT, set_raw(fd, SO_TIMESTAMP_OLD, zeros, 8));
	EXPECT_ERRNO(EFAULT, set_raw(fd, SO_TIMESTAMP_NEW, zeros, 3));
	EXPECT_ERRNO(EFAULT, set_raw(fd, latency, zeros, 3));
	EXPECT_ERRNO(EFAULT, set_raw(fd, latency, zeros, 5));
	EXPECT_ERRNO(EFAULT, set_raw(fd, latency, bad_pointer(), 4));
	EXPECT_ERRNO(EFAULT, set_trace(&self->b, (struct rds_rx_trace_so){ 4, {} }));
	EXPECT_ERRNO(EFAULT, trace_one(&self->b, QUEUE + 1));
	EXPECT_ERRNO(0, set_trace(&self->b,
				  (struct rds_rx_trace_so){ 1, { QUEUE, 99 } }));
}

TEST_F(host, no_position_or_a_bad_one_turns_the_trace_off)
{
	must(trace_one(&self->b, QUEUE));
	must(set_trace(&self->b, (struct rds_rx_trace_so){}));
	say(&self->a, "");
	EXPECT_EQ(0, take(&self->b, 0).controls[0]);

	must(trace_one(&self->b, QUEUE));
	EXPECT_ERRNO(EFAULT, trace_one(&self->b, QUEUE + 1));
	say(&self->a, "");
	EXPECT_EQ(0, take(&self->b, 0).controls[0]);
}

TEST_F(anywhere, the_trace_echoes_its_positions_and_times_the_queue)
{
	struct rds_rx_trace_so twice = { 2, { QUEUE, QUEUE } };
	struct rds_cmsg_rx_trace trace;
	uint64_t since = now_ms();

	must(set_trace(&self->b, twice));
	queue_message(&self->a, &self->b);
	sleep_ms(2);
	trace = take(&self->b, 0).trace;
	EXPECT_EQ(0, memcmp(&twice, &trace, sizeof(twice)));
	EXPECT_GE(trace.rx_trace[0], NS_PER_MS);
	EXPECT_LE(trace.rx_trace[0], (now_ms() + 1 - since) * NS_PER_MS);
	EXPECT_EQ(trace.rx_trace[0], trace.rx_trace[1]);
	EXPECT_EQ(0, trace.rx_trace[2]);
}

TEST_F(anywhere, every_position_is_an_interval)
{
	struct rds_rx_trace_so all = { 3, { QUEUE, HEADER, ASSEMBLY } };
	struct rds_cmsg_rx_trace trace;
	uint64_t since = now_ms();

	must(set_trace(&self->b, all));
	send_numbered(&self->a, 1, 64 * KIB);
	trace = take(&self->b, 0).trace;
	EXPECT_EQ(0, memcmp(&all, &trace, sizeof(all)));
	for (int i = 0; i < all.rx_traces; i++) {
		EXPECT_LE(trace.rx_trace[i], (now_ms() + 1 - since) * NS_PER_MS)
			TH_LOG("for position %d", all.rx_trace_pos[i]);
	}
}

TEST_F(host, cookie_stamp_and_trace_come_in_that_order_also_to_a_peek)
{
	static const int order[] = { RDS_CMSG_RDMA_DEST, SO_TIMESTAMP_OLD,
				     RDS_CMSG_RXPATH_LATENCY, 0 };
	struct received peeked, got;

	must(set_option(self->b.fd, SOL_SOCKET, SO_TIMESTAMP_OLD, 1));
	must(trace_one(&self->b, QUEUE));
	region_map(&self->a, pages(PAGE), PAGE, 0);
	peeked = take(&self->b, MSG_PEEK);
	got = take(&self->b, 0);
	EXPECT_EQ(0, memcmp(order, peeked.controls, sizeof(order)));
	EXPECT_EQ(0, memcmp(order, got.controls, sizeof(order)));
	EXPECT_EQ(peeked.cookie, got.cookie);
	EXPECT_EQ(0, memcmp(&peeked.stamp, &got.stamp, sizeof(got.stamp)));
}

TEST_F(host, control_data_that_does_not_fit_is_flagged)
{
	struct msghdr no_room = {};

	must(set_option(self->b.fd, SOL_SOCKET, SO_TIMESTAMP, 1));
	say(&self->a, "");
	EXPECT_EQ(0, recvmsg(self->b.fd, &no_room, 0));
	EXPECT_EQ(MSG_CTRUNC, no_room.msg_flags);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_HARNESS_MAIN
