// SPDX-License-Identifier: GPL-2.0
/*
 * Host a's shared receive queue, as its operator sees and sets it. Each case
 * has a zone, so that its queue is new and serves one link.
 */
#include <limits.h>

#include "lib/ctl.h"
#include "lib/pair.h"
#include "lib/report.h"

#define ZONE "queue"
#define DEPTH 768
#define LIMIT 16
#define STEP 64
#define FIRST_BUFFERS "/sys/module/rds_rdma/parameters/srq_buffers"

static uint64_t shown(const char *key)
{
	return member(srq_of(ZONE), key);
}

static void set_queue(unsigned int depth, unsigned int limit)
{
	if (on(A))
		ctl("srq set dev %s zone " ZONE " depth %u limit %u", device_name(), depth, limit);
}

static void add_zone(void)
{
	if (on(B))
		return;
	if (!member(ctl("srq show dev %s", device_name()).objects[0], "shared"))
		skip("the adapter has no shared queue");
	zone_add(ZONE, ZONE_LANE, "owner 0");
}

static struct sock open_in_zone(void)
{
	struct sock sock = pair_open_lane(AF_INET, ZONE_LANE);

	set_send_limit(&sock, MIB);
	greet(&sock);
	return sock;
}

static struct sock link_into_queue(int transport, int family)
{
	skip_if_any_stock("has no shared queue, and takes a second for each link that breaks");
	add_zone();
	return open_in_zone();
}

PAIR_FIXTURE(queue, link_into_queue)
FIXTURE_VARIANT_ADD(queue, rdma) { RDS_TRANS_IB, AF_INET };

static void send_to_a(struct stream *stream, unsigned int count)
{
	if (on(A))
		stream_receive(stream, count);
	else
		stream_send(stream, count);
}

/* Host b sends checked messages, @count at a time, until a finds that @condition holds. */
#define stream_until(stream, count, condition)					\
	wait_until((send_to_a(stream, count), as_a_finds(on(A) && (condition))))

/* In softirq, Soft-RoCE gets each buffer back before it wants the next. But a message with a
 * delivery report is left to a worker, and so its frames take several at once.
 */
static void send_to_worker_of_a(const struct sock *sock)
{
	static char data[200 * KIB];
	struct control report = {};

	if (on(A)) {
		receive_numbered(sock, 1, sizeof(data));
		return;
	}
	pattern_fill(data, sizeof(data), 1);
	control_add_delivery(&report, 1);
	must(send_with(sock, data, sizeof(data), &report, 0));
	if (transfer_status(sock, 1) != RDS_RDMA_SUCCESS)
		fail("a message was not delivered");
}

#define crowd_until(sock, condition)						\
	wait_until((send_to_worker_of_a(sock), as_a_finds(on(A) && (condition))))

static bool as_a_finds(bool found)
{
	return swap(found) || found;
}

/* The RDMA core's own count. A domain cannot go before the queues in it. */
static int protection_domains(void)
{
	char command[128];
	FILE *pipe;
	int count;

	snprintf(command, sizeof(command), "rdma resource show %s", device_name());
	pipe = popen(command, "r");
	if (!pipe || fscanf(pipe, "%*d: %*s pd %d", &count) != 1)
		fail("'%s' gave no count", command);
	pclose(pipe);
	return count;
}

TEST_F(on_rdma, a_queue_is_made_and_freed_with_its_zone)
{
	const char *queue;
	struct sock sock;
	int domains = 0;

	skip_if_any_stock("has no shared queue, and takes a second for each link that breaks");
	if (on(A))
		domains = protection_domains();
	add_zone();
	if (on(A)) {
		EXPECT_EQ(domains + 1, protection_domains());
		queue = srq_of(ZONE);
		EXPECT_GE(member(queue, "size"), DEPTH);
		EXPECT_EQ(DEPTH, member(queue, "depth"));
		EXPECT_EQ(LIMIT, member(queue, "limit"));
		EXPECT_EQ(read_number(FIRST_BUFFERS), member(queue, "buffers"));
		EXPECT_EQ(member(queue, "buffers"), member(queue, "posted"));
		EXPECT_EQ(0, member(queue, "events"));
	}
	sock = open_in_zone();
	if (on(B))
		return;
	EXPECT_EQ(1, shown("links"));
	sock_close(&sock);
	ctl("zone del " ZONE);
	EXPECT_EQ(0, ctl_try("srq show zone " ZONE).count);
	wait_until(protection_domains() == domains);
}

/* With a limit above what it has, any frame finds the queue low. */
TEST_F(queue, the_limit_event_makes_it_grow_up_to_its_depth)
{
	struct stream stream = stream_on(&self->sock, KIB);
	unsigned int depth = on(A) ? shown("buffers") + STEP + 10 : 0;
	uint64_t events = 0;

	set_queue(depth, depth - 1);
	stream_until(&stream, 4, shown("buffers") >= depth);
	if (on(A)) {
		events = shown("events");
		EXPECT_GE(events, 2);
	}
	/* It is still told that this is too few. */
	crowd_until(&self->sock, shown("events") > events);
	if (on(A)) {
		EXPECT_EQ(depth, shown("buffers"));
		wait_until(shown("posted") == depth);
	}
}

static void change_often(const struct sock *sock)
{
	set_queue(2, 1);
	set_queue(200, 150);
	set_queue(1, 0);
	set_queue(DEPTH, LIMIT);
	set_queue(8, 4);
}

TEST_F(queue, depth_and_limit_change_under_traffic_on_the_same_link)
{
	struct stream stream = stream_on(&self->sock, KIB);
	const char *queue;

	traffic_during(&self->sock, A, change_often);
	stream.max_len = 100 * KIB;
	stream_until(&stream, 16, shown("buffers") <= 8);
	if (on(B))
		return;
	queue = srq_of(ZONE);
	EXPECT_EQ(8, member(queue, "depth"));
	EXPECT_EQ(4, member(queue, "limit"));
	EXPECT_EQ(0, member(queue, "closed"));
}

/* How often the adapter has told a sender to wait. */
static long times_not_ready(void)
{
	char path[PATH_MAX];

	if (!device_is_soft())
		skip("only the counters of Soft-RoCE are known");
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters/send_rnr_err",
		 device_name());
	return read_number(path);
}

TEST_F(on_rdma, a_starved_queue_makes_senders_wait_and_recovers)
{
	struct stream stream;
	struct sock sock;
	long waits;

	skip_if_any_stock("has no shared queue, and no delivery reports");
	add_zone();
	sock = open_in_zone();
	stream = stream_on(&sock, 100 * KIB);
	set_queue(1, 0);
	stream_until(&stream, 8, shown("buffers") == 1);
	waits = times_not_ready();
	crowd_until(&sock, times_not_ready() > waits);

	/* Room to grow is not enough: it takes a limit too. */
	set_queue(DEPTH, 0);
	meet();
	send_to_a(&stream, 4);
	if (on(A))
		EXPECT_EQ(1, shown("buffers"));
	set_queue(DEPTH, LIMIT);
	stream_until(&stream, 4, shown("buffers") > STEP);
	if (on(A))
		EXPECT_EQ(0, shown("closed"));
}

static void expect_old_and_new(uint64_t depth)
{
	struct listing queues = ctl("srq show dev %s zone " ZONE, device_name());
	const char *old, *new;

	if (queues.count != 2)
		fail("expected two queues, got %s", queues.text);
	old = queues.objects[member(queues.objects[1], "retired")];
	new = queues.objects[member(queues.objects[0], "retired")];
	if (old == new || member(old, "links") != 1 || member(new, "links") ||
	    member(new, "size") < depth || member(new, "depth") != depth)
		fail("these are not the old queue and the new: %s", queues.text);
}

TEST_F(queue, a_depth_above_its_size_makes_a_new_one_for_new_links)
{
	struct stream stream = stream_on(&self->sock, 40 * KIB);
	unsigned int depth = on(A) ? shown("size") + 1 : 0;

	set_queue(depth, LIMIT);
	meet();
	stream_exchange(&stream, 8);
	if (on(A))
		expect_old_and_new(depth);
	meet();
	stream_send(&stream, 8);
	break_link(&self->sock);
	stream_receive(&stream, 8);
	greet(&self->sock);
	if (on(B))
		return;
	wait_until(ctl("srq show dev %s zone " ZONE, device_name()).count == 1);
	EXPECT_EQ(1, shown("links"));
	EXPECT_EQ(depth, shown("depth"));
}

/* A link that dies in the middle of a frame can take the only buffer with it. */
TEST_F(queue, a_single_buffer_is_enough_however_links_die)
{
	struct stream stream = stream_on(&self->sock, 100 * KIB);

	set_queue(1, 0);
	stream_until(&stream, 8, shown("buffers") == 1);
	for (int link = 0; link < 6; link++) {
		send_to_a(&stream, on(A) ? 1 : 4);
		if (on(link % 2 ? B : A))
			break_link_here(&self->sock);
		send_to_a(&stream, on(A) ? 3 : 0);
		greet(&self->sock);
	}
	if (on(A)) {
		const char *queue = srq_of(ZONE);

		/* A link is not counted once mlx5 has said that it holds no buffer. */
		if (!profile_is("mlx5"))
			EXPECT_GE(member(queue, "closed"), 6);
		EXPECT_LE(member(queue, "buffers"), 1 + member(queue, "closed"));
	}
}

TEST_HARNESS_MAIN
