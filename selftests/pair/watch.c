// SPDX-License-Identifier: GPL-2.0
/* What a socket on a learns of b and of its ports, and what it can shut out. */
#include <linux/filter.h>

#include "lib/export.h"
#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/report.h"

#define OPEN RDS_PORT_STATE_OPEN
#define GONE RDS_PORT_SOCKET_GONE

static struct sock watch_from_a(int transport, int family)
{
	struct sock sock = link_of_ours(transport, family);

	if (on(A)) {
		must(set_option(sock.fd, SOL_RDS, RDS_PEER_DOWN_MS, RDS_MAX_PEER_DOWN_MS));
		must(watch_port(&sock, true));
		expect_port(&sock, OPEN, 0);
	}
	meet();
	return sock;
}

PAIR_FIXTURE(watching, watch_from_a)
FIXTURE_VARIANT_ADD(watching, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(watching, tcp_ipv6) { RDS_TRANS_TCP, AF_INET6 };

TEST_F(watching, a_port_is_followed_as_it_closes_and_opens)
{
	for (int round = 0; round < 2; round++) {
		if (on(B))
			sock_close(&self->sock);
		else
			expect_port(&self->sock, RDS_PORT_STATE_CLOSED, GONE);
		meet();
		if (on(B))
			self->sock = sock_like(&self->sock);
		else
			expect_port(&self->sock, OPEN, 0);
		meet();
	}
}

/* The port may or may not be seen closed in between. */
static void expect_new_socket(const struct sock *sock)
{
	struct rds_cmsg_port_event event = port_event(sock);

	if (!(event.flags & GONE))
		fail("the first event has state %d, and no flag", event.state);
	if (event.state != OPEN)
		expect_port(sock, OPEN, 0);
}

TEST_F(watching, a_server_that_is_back_at_once_was_still_gone)
{
	if (on(B)) {
		sock_close(&self->sock);
		self->sock = sock_like(&self->sock);
	} else {
		expect_new_socket(&self->sock);
	}
}

TEST_F(watching, so_was_one_whose_host_has_restarted)
{
	restart(B, &self->sock, "");
	if (on(A))
		expect_new_socket(&self->sock);
}

TEST_F(watching, a_reconnect_gives_no_event_and_the_watch_goes_on)
{
	break_link(&self->sock);
	greet(&self->sock);
	meet();
	if (on(B))
		sock_close(&self->sock);
	else
		expect_port(&self->sock, RDS_PORT_STATE_CLOSED, GONE);
}

TEST_F(linked, a_host_that_cannot_report_ports_is_told_apart)
{
	skip_if_stock(A, "cannot watch a port");
	if (on(B))
		return;
	must(watch_port(&self->sock, true));
	expect_port(&self->sock, is_stock(B) ? RDS_PORT_STATE_UNKNOWN : OPEN, 0);
}

/* The patient socket would be told in the same round if both had one verdict. */
TEST_F(extended, each_socket_has_its_own_time_to_down)
{
	struct sock hasty = self->sock, patient = pair_open_beside(&self->sock);

	if (on(B))
		return;
	must(set_option(patient.fd, SOL_RDS, RDS_PEER_DOWN_MS, RDS_MAX_PEER_DOWN_MS));
	monitor_peers(&patient, true);
	expect_peer(&patient, RDS_PEER_STATE_UP, RDS_PEER_EXTENDED);
	must(watch_port(&hasty, true));
	expect_port(&hasty, OPEN, 0);
	sysctl_set("/proc/sys/net/rds/peer_down_ms", RDS_MAX_PEER_DOWN_MS);

	outage_begin(variant->transport);
	must(set_option(hasty.fd, SOL_RDS, RDS_PEER_DOWN_MS, RDS_MIN_PEER_DOWN_MS));
	expect_port(&hasty, RDS_PORT_STATE_HOST_DOWN, 0);
	EXPECT_TRUE(has_no_event(&patient));
	must(set_option(hasty.fd, SOL_RDS, RDS_PEER_DOWN_MS, RDS_MAX_PEER_DOWN_MS));
	outage_end();
	expect_port(&hasty, OPEN, 0);
	EXPECT_TRUE(has_no_event(&patient));
}

/* The READ is posted or carried by then, so its memory has to be got back from the link. */
TEST_F(extended, a_transfer_to_a_silent_host_ends_at_its_deadline)
{
	struct sock *sock = &self->sock;
	uint64_t cookie = swap(region_get(sock, pages(PAGE), PAGE, 0));
	struct rds_iovec local = { (uintptr_t)pages(PAGE), PAGE };
	struct rds_rdma_args read = {
		.cookie = cookie,
		.remote_vec.bytes = PAGE,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
		.user_token = 7,
	};
	struct control control = {};

	if (on(A)) {
		outage_begin(variant->transport);
		control_add(&control, RDS_CMSG_RDMA_ARGS, &read, sizeof(read));
		control_add(&control, RDS_CMSG_DEADLINE, &(uint32_t){ 100 }, sizeof(uint32_t));
		must(send_with(sock, "", 0, &control, 0));
		EXPECT_EQ(RDS_RDMA_TIMED_OUT, transfer_status(sock, 7));
		outage_end();
	}
	meet();
	greet(sock);
}

TEST_F(extended, a_socket_that_is_bound_to_a_device_talks_only_through_it)
{
	struct sock *sock = &self->sock;

	if (on(A)) {
		bind_to_device(sock, "lo");
		EXPECT_ERRNO(ENETUNREACH, send_bytes(sock, "x", 1, 0));
	}
	meet();
	if (on(B))
		EXPECT_EQ(RDS_RDMA_NO_PORT, delivery_of(sock, "through another interface"));
	meet();
	bind_to_device(sock, getenv("RDS_IFACE"));
	meet();
	greet(sock);
}

/* A large message arrives in parts, of which softirq would take the later ones. */
TEST_F(extended, a_filter_sees_a_message_of_any_size)
{
	struct sock_filter drop_odd[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
	};
	struct sock_fprog program = { ARRAY_SIZE(drop_odd), drop_odd };

	must(setsockopt(self->sock.fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
	meet();
	for (size_t len = 8; len < 60000; len *= 3) {
		if (on(A)) {
			send_numbered(&self->sock, len, len + 1);
			send_numbered(&self->sock, len, len);
		} else {
			receive_numbered(&self->sock, len, len);
		}
	}
}

/* The second socket's message is behind the first's, and makes the link. */
TEST_F(fresh, nor_does_its_message_go_when_the_first_link_turns_out_to_use_another)
{
	struct sock bound = pair_open_beside(&self->sock);

	skip_if_stock(A, "ignores the option");
	if (on(A)) {
		bind_to_device(&bound, "lo");
		set_linger(&bound, 0);
		say(&bound, "must wait");
	}
	meet();
	greet(&self->sock);
	greet(&self->sock);
	EXPECT_TRUE(has_nothing(&bound));
}

TEST_HARNESS_MAIN
