// SPDX-License-Identifier: GPL-2.0
/* Delivery reports, cancelling by token, peer events and limits, as one host sees them. */
#include <sys/ioctl.h>

#include "lib/atomic.h"
#include "lib/local.h"
#include "lib/report.h"
#include "lib/window.h"

#define PEER_DOWN_MS "/proc/sys/net/rds/peer_down_ms"

static void skip_on_stock(void)
{
	skip_if_stock(this_side(), "has none of these additions");
}

TEST_F(anywhere, a_report_tells_a_socket_from_a_closed_one)
{
	skip_on_stock();
	EXPECT_EQ(RDS_RDMA_SUCCESS, delivery_of(&self->a, "there"));
	hear(&self->b, "there");
	sock_close(&self->b);
	EXPECT_EQ(RDS_RDMA_NO_PORT, delivery_of(&self->a, "gone"));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(anywhere, a_probe_finds_a_socket_and_gives_it_nothing)
{
	struct rds_send_report_args args = { .flags = RDS_REPORT_PROBE };

	skip_on_stock();
	EXPECT_EQ(RDS_RDMA_SUCCESS, probe_of(&self->a));
	EXPECT_ERRNO(EINVAL,
		     send_control(&self->a, "x", RDS_CMSG_SEND_REPORT, &args, sizeof(args)));
	EXPECT_TRUE(has_nothing(&self->b));
	sock_close(&self->b);
	EXPECT_EQ(RDS_RDMA_NO_PORT, probe_of(&self->a));
}

TEST_F(host, a_malformed_report_sends_nothing)
{
	struct rds_send_report_args args[2] = { { .user_token = 1 } };
	struct control twice = {}, both = {};

	skip_on_stock();
	EXPECT_ERRNO(EINVAL, send_control(&self->a, "", RDS_CMSG_SEND_REPORT, args, 8));
	EXPECT_ERRNO(EINVAL, send_control(&self->a, "", RDS_CMSG_SEND_REPORT, args, 24));
	args->flags = RDS_SEND_NOTIFY_ME;
	EXPECT_ERRNO(EINVAL, send_control(&self->a, "", RDS_CMSG_SEND_REPORT, args, sizeof(*args)));
	control_add_delivery(&twice, 1);
	control_add_delivery(&twice, 2);
	EXPECT_ERRNO(EINVAL, send_with(&self->a, "", 0, &twice, 0));
	control_add_delivery(&both, 1);
	control_add_report(&both, 2);
	EXPECT_ERRNO(EINVAL, send_with(&self->a, "", 0, &both, 0));
	EXPECT_TRUE(has_nothing(&self->a));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, a_cancel_needs_a_bound_socket_and_a_token)
{
	struct rds_cancel_token_args args[2] = { { .user_token = 1 } };

	skip_on_stock();
	EXPECT_ERRNO(ENOTCONN, set_raw(self->unbound, RDS_CANCEL_TOKEN, args, sizeof(*args)));
	EXPECT_ERRNO(EINVAL, set_raw(self->a.fd, RDS_CANCEL_TOKEN, args, sizeof(args)));
	EXPECT_ERRNO(EINVAL, cancel_token(&self->a, 0));
	EXPECT_ERRNO(ENOENT, cancel_token(&self->a, 1));
	args->flags = 1;
	EXPECT_ERRNO(EINVAL, set_raw(self->a.fd, RDS_CANCEL_TOKEN, args, sizeof(*args)));
}

TEST_F(stranded, a_cancel_takes_all_with_its_token_and_frees_their_space)
{
	skip_on_stock();
	set_send_limit(&self->a, 4 * KIB);
	send_tracked(&self->a, "kept", 1);
	send_tracked(&self->a, "one", 2);
	send_tracked(&self->a, "two", 2);
	send_until_refused(&self->a, 1);
	must(cancel_token(&self->a, 2));
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
	EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->a, 2));
	EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->a, 2));
	EXPECT_TRUE(has_nothing(&self->a));
}

static void send_with_tokens(const struct sock *sock, const uint64_t tokens[3])
{
	struct transfer put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, 1, "!", 1);
	struct atomic add = atomic_add(1, words(1), 1);
	struct control control = {};

	put.token = tokens[0];
	add.args.flags = RDS_RDMA_NOTIFY_ME;
	add.args.user_token = tokens[1];
	control_add_transfer(&control, put);
	control_add_atomic(&control, add);
	control_add_delivery(&control, tokens[2]);
	must(send_with(sock, "x", 1, &control, 0));
}

/* Each of the three may be missing, or the same as another. */
TEST_F(stranded, any_token_of_a_message_cancels_it_once)
{
	skip_on_stock();
	for (unsigned int mix = 0; mix < 4 * 4 * 4; mix++) {
		uint64_t tokens[3] = { mix % 4, mix / 4 % 4, mix / 16 };

		for (int chosen = 0; chosen < 3; chosen++) {
			if (!tokens[chosen])
				continue;
			send_with_tokens(&self->a, tokens);
			must(cancel_token(&self->a, tokens[chosen]));
			for (int i = 0; i < 3; i++)
				ASSERT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->a, tokens[i]));
			for (uint64_t token = 1; token < 4; token++)
				EXPECT_ERRNO(ENOENT, cancel_token(&self->a, token));
		}
	}
}

TEST_F(host, the_monitor_is_an_int_on_a_bound_socket_and_fixes_its_lane)
{
	uint64_t wide = 1;
	uint8_t tos = 3;

	skip_on_stock();
	EXPECT_ERRNO(ENOTCONN, set_option(self->unbound, SOL_RDS, RDS_PEER_MONITOR, 1));
	EXPECT_ERRNO(EINVAL, set_raw(self->a.fd, RDS_PEER_MONITOR, &wide, sizeof(wide)));
	EXPECT_EQ(0, get_option(self->a.fd, SOL_RDS, RDS_PEER_MONITOR));
	monitor_peers(&self->a, true);
	EXPECT_EQ(1, get_option(self->a.fd, SOL_RDS, RDS_PEER_MONITOR));
	EXPECT_ERRNO(EINVAL, ioctl(self->a.fd, SIOCRDSSETTOS, &tos));
}

TEST_F(cabled, a_new_peers_event_comes_after_statuses_and_before_its_message)
{
	skip_on_stock();
	monitor_peers(&self->a, true);
	EXPECT_TRUE(has_nothing(&self->a));
	say(&self->b, "hello");
	wait_ready(&self->a, POLLIN);
	EXPECT_TRUE(receive(&self->a, NULL, 0, MSG_PEEK).has_peer);
	send_tracked(&self->a, "", 1);
	wait_until(receive(&self->a, NULL, 0, MSG_PEEK).has_status);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 1));
	expect_peer(&self->a, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	hear(&self->a, "hello");
}

TEST_F(apart, turning_the_monitor_off_drops_its_events_and_on_tells_again)
{
	skip_on_stock();
	monitor_peers(&self->a, true);
	wait_ready(&self->a, POLLIN);
	monitor_peers(&self->a, false);
	EXPECT_TRUE(has_nothing(&self->a));
	monitor_peers(&self->a, true);
	monitor_peers(&self->a, true);
	expect_peer(&self->a, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, a_host_that_never_answered_is_down_and_its_message_waits)
{
	struct cable cable;

	skip_on_stock();
	EXPECT_EQ(3000, read_number(PEER_DOWN_MS));
	sysctl_set(PEER_DOWN_MS, 1000);
	cable = cable_between(netns_new(), netns_new(), IPV4);
	cable_open_ends(&cable, &self->a, &self->b);
	cable_cut(&cable);
	monitor_peers(&self->a, true);
	say(&self->a, "patient");
	expect_peer(&self->a, RDS_PEER_STATE_DOWN, 0);
	cable_mend(&cable);
	expect_peer(&self->a, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	hear(&self->b, "patient");
}

static struct rds_limits limits_of(const struct sock *sock)
{
	struct rds_limits limits;

	must(get_raw(sock->fd, RDS_LIMITS, &limits, sizeof(limits)));
	return limits;
}

TEST_F(local, a_message_may_be_as_long_as_the_limit_says_and_no_longer)
{
	char *data = pages(MIB + PAGE);

	skip_on_stock();
	set_receive_limit(&self->b, 4 * MIB);
	for (size_t limit = 8 * KIB; limit <= 2 * MIB; limit *= 256) {
		size_t most;

		set_send_limit(&self->a, limit);
		most = limits_of(&self->a).max_message;
		EXPECT_EQ(most, send_bytes(&self->a, data, most, 0));
		EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, most + 1, 0));
	}
	EXPECT_EQ(MIB, limits_of(&self->a).max_transfer);
}

TEST_F(local, a_region_and_a_window_may_be_as_long_as_the_limits_say)
{
	char *memory = pages(4 * MIB + PAGE);
	struct rds_limits limits;
	uint64_t region;

	skip_on_stock();
	sysctl_set("/proc/sys/net/rds/max_region_mib", 4);
	limits = limits_of(&self->a);
	EXPECT_EQ(4 * MIB, limits.max_region);
	region = pool_add(&self->a, memory + 1, limits.max_region, RDS_ACCESS_ALL);
	EXPECT_GE(limits.max_window, MIB);
	EXPECT_LE(limits.max_window, limits.max_region);
	window_bind(&self->a, window_of(region, 0, limits.max_window, RDS_ACCESS_ALL));
}

TEST_F(host, the_limits_fit_a_shorter_or_a_longer_struct)
{
	uint64_t words[8] = { [1] = 77, [5] = 77 };
	socklen_t len = sizeof(uint64_t);

	skip_on_stock();
	must(getsockopt(self->a.fd, SOL_RDS, RDS_LIMITS, words, &len));
	EXPECT_EQ(sizeof(uint64_t), len);
	EXPECT_EQ(RDS_HAS_WINDOWS | RDS_HAS_SEND_REPORT | RDS_HAS_CANCEL_TOKEN |
		  RDS_HAS_PEER_MONITOR | RDS_HAS_SEGMENTS | RDS_HAS_PORT_WATCH | RDS_HAS_DEADLINES |
		  RDS_HAS_KINDS, words[0]);
	EXPECT_EQ(77, words[1]);
	len = sizeof(words);
	must(getsockopt(self->a.fd, SOL_RDS, RDS_LIMITS, words, &len));
	EXPECT_EQ(sizeof(struct rds_limits), len);
	EXPECT_EQ(77, words[5]);
	EXPECT_ERRNO(EINVAL, get_raw(self->a.fd, RDS_LIMITS, words, 7));
	EXPECT_ERRNO(EFAULT, get_raw(self->a.fd, RDS_LIMITS, NULL, 8));
	EXPECT_ERRNO(ENOTCONN, get_raw(self->unbound, RDS_LIMITS, words, 8));
}

TEST_HARNESS_MAIN
