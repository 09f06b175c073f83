// SPDX-License-Identifier: GPL-2.0
/* RDMA sockets in network namespaces other than the first. */
#include <signal.h>
#include <sys/wait.h>

#include "lib/container.h"
#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/load.h"
#include "lib/netns.h"
#include "lib/pair.h"

FIXTURE(inside)
{
	struct container container;
	struct sock sock;
};

FIXTURE_VARIANT(inside)
{
	enum container_kind kind;
};

FIXTURE_VARIANT_ADD(inside, own_device) { OWN_DEVICE };
FIXTURE_VARIANT_ADD(inside, exclusive_device) { EXCLUSIVE_DEVICE };
FIXTURE_VARIANT_ADD(inside, hosts_device) { HOSTS_DEVICE };

FIXTURE_SETUP(inside)
{
	pair_begin(_metadata);
	/* Links are counted, and a load could open more. Only this namespace has the setting. */
	if (!is_stock(this_side()))
		sysctl_set("/proc/sys/net/rds/max_channels", 1);
	self->container = container_new(variant->kind);
	self->sock = pair_open_beside(&self->container.addresses);
	greet(&self->sock);
}

FIXTURE_TEARDOWN(inside)
{
	pair_end(_metadata);
}

TEST_F(inside, messages_and_transfers_work_and_count_here)
{
	struct load load = load_begin(&self->sock);

	for (int i = 0; i < 4; i++)
		load_round(&load);
	load_end(&load);
	EXPECT_NE(0, counter("ib_rx_cq_event"));
	EXPECT_EQ(1, info_count(RDS_INFO_IB_CONNECTIONS));
}

/* Host b never stops sending, and a's process is killed with a live key and messages queued. */
TEST_F(inside, deleting_it_under_traffic_finishes)
{
	struct export export = export_page(&self->sock, RDS_ACCESS_WRITE);
	struct transfer write = transfer_of(WRITE, export.cookie, pages(PAGE), PAGE);
	pid_t sender = child_start();

	while (!sender) {
		if (on(B))
			transfer_start(&self->sock, write);
		else
			say(&self->sock, "more");
		sleep_ms(5);
	}
	hear(&self->sock, on(A) ? "done" : "more");
	meet();
	if (on(A)) {
		sock_close(&self->sock);
		must(kill(sender, SIGKILL));
		container_delete(&self->container);
	}
	meet();
	if (on(B)) {
		must(kill(sender, SIGKILL));
		must(waitpid(sender, NULL, 0));
		must(cancel_sent(&self->sock));
	}
}

FIXTURE(beside)
{
	struct sock host;
};

FIXTURE_SETUP(beside)
{
	pair_begin(_metadata);
	self->host = pair_link(RDS_TRANS_IB, AF_INET);
}

FIXTURE_TEARDOWN(beside)
{
	pair_end(_metadata);
}

TEST_F(beside, a_key_is_no_use_from_another_namespace_on_its_adapter)
{
	struct container container = container_new(HOSTS_DEVICE);
	struct sock sock = pair_open_beside(&container.addresses);
	struct export hosts, containers;

	greet(&sock);
	hosts = export_page(&self->host, RDS_ACCESS_ALL);
	containers = export_page(&sock, RDS_ACCESS_ALL);
	expect_no_access(&sock, hosts, RDS_ACCESS_WRITE);
	expect_no_access(&self->host, containers, RDS_ACCESS_READ);
	expect_access(&sock, containers, RDS_ACCESS_WRITE);
	expect_access(&self->host, hosts, RDS_ACCESS_READ);
}

TEST_F(beside, zones_and_receive_queues_are_each_namespaces_own)
{
	long users = read_number("/sys/module/rds_rdma/refcnt");
	struct container container;
	struct sock sock;

	skip_if_any_stock("has no zones");
	/* The host's zone would admit no link of the container's. */
	zone_add("tenant", ZONE_LANE, "owner 0 peer 198.51.100.1");
	container = container_new(OWN_DEVICE);
	EXPECT_EQ(0, ctl("zone show").count);
	ctl("zone add tenant tos %d owner 0", ZONE_LANE);
	sock = pair_open_beside(&container.addresses);
	sock_set_tos(&sock, ZONE_LANE);
	greet(&sock);
	expect_access(&sock, export_page(&sock, RDS_ACCESS_ALL), RDS_ACCESS_WRITE);
	EXPECT_EQ(1, member(only_object(ctl("srq show dev extra zone tenant")), "links"));
	netns_enter(container.host);
	EXPECT_EQ(0, member(only_object(ctl("srq show dev extra zone tenant")), "links"));
	EXPECT_EQ(0, member(only_object(ctl("zone show")), "sockets"));

	/* The container's zone goes with it, and lets go of the module. */
	meet();
	sock_close(&sock);
	container_delete(&container);
	wait_until(read_number("/sys/module/rds_rdma/refcnt") == users + 1);
}

/* Without a socket the namespace does not listen, and to the other host that is an outage. */
TEST_F(beside, a_message_waits_for_the_containers_next_socket)
{
	struct container container = container_new(OWN_DEVICE);
	struct sock sock = pair_open_beside(&container.addresses);

	greet(&sock);
	if (on(A))
		sock_close(&sock);
	wait_until(!link_is_up(&sock));
	if (on(B))
		say(&sock, "while you were out");
	meet();
	if (on(A)) {
		sock = sock_like(&sock);
		hear(&sock, "while you were out");
	}
	greet(&sock);
}

/* Its last socket is closed at once, and the container is still needed to deliver. */
TEST_F(beside, the_last_sockets_messages_outlast_an_outage)
{
	struct container container = container_new(OWN_DEVICE);
	struct sock sock = pair_open_beside(&container.addresses);

	if (on(B))
		run("tc qdisc add dev tunnel ingress && tc filter add dev tunnel ingress matchall action drop");
	meet();
	if (on(A)) {
		say(&sock, "goodbye");
		sock_close(&sock);
		sleep_ms(2000);
	}
	meet();
	if (on(B)) {
		run("tc filter del dev tunnel ingress");
		hear(&sock, "goodbye");
	}
	meet();
}

TEST_HARNESS_MAIN
