// SPDX-License-Identifier: GPL-2.0
/*
 * Host a loses its adapter, its addresses or its port for a while. Meanwhile both hosts
 * hold windows, and keep messages and transfers going over RDMA and over TCP. Neither
 * does anything to get its links back.
 */
#include <inttypes.h>

#include "lib/ctl.h"
#include "lib/interface.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/recovery.h"
#include "lib/window.h"

#define BATCH 10
#define BLOCK (20 * KIB)

/* Like a load, but through windows, which are bound anew at the end. */
struct lease {
	struct stream stream;
	struct sock mover;
	uint64_t pool;		/* or 0, on stock */
	uint64_t window;
	uint64_t theirs;	/* or 0, without transfers */
	char *written;
	char *fetched;
	uint64_t rounds;
};

static void lease_rebind(struct lease *lease)
{
	struct rds_window_args args = window_of(lease->pool, PAGE, BLOCK, RDS_ACCESS_ALL);

	args.old_cookie = lease->window;
	if (lease->pool)
		lease->window = window_bind(&lease->mover, args);
	if (!is_stock(B))
		lease->theirs = swap(lease->window);
}

static struct lease lease_begin(const struct sock *sock)
{
	struct lease lease = {
		.stream = stream_on(sock, 8 * KIB),
		.mover = pair_open_beside(sock),
		.written = pages(BLOCK),
		.fetched = pages(BLOCK),
	};

	if (!is_stock(this_side())) {
		lease.pool = pool_add(&lease.mover, pages(2 * BLOCK), 2 * BLOCK, RDS_ACCESS_ALL);
		region_get(&lease.mover, pages(PAGE), PAGE, 0);
	}
	lease_rebind(&lease);
	set_send_limit(sock, MIB);
	stream_send(&lease.stream, BATCH);
	return lease;
}

static void write_and_read_back(struct lease *lease)
{
	int status;

	if (!lease->theirs)
		return;
	pattern_fill(lease->written, BLOCK, ++lease->rounds);
	status = reach(&lease->mover, WRITE, lease->theirs, 0, lease->written, BLOCK) ?:
		 reach(&lease->mover, READ, lease->theirs, 0, lease->fetched, BLOCK);
	if (status)
		fail("a transfer of round %" PRIu64 " has status %d", lease->rounds, status);
	if (!has_pattern(lease->fetched, BLOCK, lease->rounds))
		fail("the block of round %" PRIu64 " came back wrong", lease->rounds);
}

static void lease_round(struct lease *lease)
{
	stream_send(&lease->stream, BATCH);
	write_and_read_back(lease);
	stream_receive(&lease->stream, BATCH);
}

static void expect_transfers(struct lease *lease)
{
	write_and_read_back(lease);
	meet();
}

/* The old cookie works even if the adapter that made it has gone, and so does a new one. */
static void lease_end(struct lease *lease)
{
	stream_receive(&lease->stream, BATCH);
	greet(lease->stream.sock);
	expect_transfers(lease);
	lease_rebind(lease);
	expect_transfers(lease);
	sock_close(&lease->mover);
}

/* Two links, of different families, so that a reset is for only one of them. */
struct links {
	struct sock rdma;
	struct sock tcp;
};

static struct links links_open(int rdma_family)
{
	struct links links = { .rdma = pair_link(RDS_TRANS_IB, rdma_family) };

	/* Stock can lose and repeat messages when a stream is replaced unawares. */
	if (!is_stock(B))
		links.tcp = pair_link(RDS_TRANS_TCP, rdma_family == AF_INET ? AF_INET6 : AF_INET);
	return links;
}

static pid_t start_fault(const struct links *links, void (*fault)(const struct links *links))
{
	pid_t child = child_start();

	if (!child) {
		if (on(A))
			fault(links);
		_exit(0);
	}
	return child;
}

static void endure(int rdma_family, void (*fault)(const struct links *links))
{
	bool with_tcp = !is_stock(B), over = false;
	struct links links = links_open(rdma_family);
	long pinned = pinned_pages();
	struct lease lease = lease_begin(&links.rdma);
	struct load load = with_tcp ? load_begin(&links.tcp) : (struct load){};
	pid_t child;

	expect_transfers(&lease);
	child = start_fault(&links, fault);
	do {
		if (with_tcp)
			load_round(&load);
		lease_round(&lease);
		over = over || child_has_finished(child);
	} while (!(swap(over) && over));

	lease_end(&lease);
	if (with_tcp)
		load_end(&load);
	load_release(&load);
	expect_all_returned(pinned);
}

/* A link that happens to be idle would notice nothing. Port 1 discards the message. */
static void lose_link(const struct sock *sock, void (*begin_fault)(void))
{
	struct sock to_nobody = sock_toward(sock, 1);
	uint64_t resets = counter("conn_reset");

	begin_fault();
	say(&to_nobody, "");
	wait_until(counter("conn_reset") > resets);
}

/* A stock peer offers no second route, on which a key without an adapter could be used. */
static void remove_device(const struct links *links)
{
	lose_link(&links->rdma, device_remove);
	if (is_stock(B) && error_of(region_try(&links->rdma, pages(PAGE), PAGE)) != ENODEV)
		fail("a registration without an adapter did not fail with ENODEV");
	device_return();
}

/* The stream would outlast so short a fault. After a reset it has to wait for its address. */
static void remove_addresses(const struct links *links)
{
	lose_link(&links->rdma, interface_lose_addresses);
	if (!is_stock(B))
		must(reset_link(&links->tcp));
	interface_return();
}

/* Soft-RoCE may not let go of the link before the port is back, so that is not waited for. */
static void take_port_down(const struct links *links)
{
	interface_go_down();
	sleep_ms(200);
	interface_return();
}

FIXTURE(loaded)
{
};

FIXTURE_SETUP(loaded)
{
	pair_begin(_metadata);
	skip_if_stock(A, "cannot give up its adapter while it holds a region");
}

FIXTURE_TEARDOWN(loaded)
{
	pair_end(_metadata);
}

TEST_F(loaded, the_device_is_removed_and_added)
{
	if (!device_is_soft())
		skip("only a Soft-RoCE device can be removed");
	endure(AF_INET, remove_device);
}

TEST_F(loaded, the_addresses_are_removed_and_added)
{
	endure(AF_INET, remove_addresses);
}

TEST_F(loaded, the_port_goes_down_and_up)
{
	endure(AF_INET6, take_port_down);
}

#define DIALS 48
#define REMOVALS 4

/*
 * Host b hears nothing, so these links never come up. The removal ends each attempt, and the
 * next is just under way when the connection manager comes to let go of the device.
 */
static void remove_device_amid_dials(const struct sock *sock)
{
	union addr nobody = addr_at(sock->to, 1);
	struct sock dialers[DIALS];

	sysctl_set("/proc/sys/net/rds/reconnect_max_delay_ms", 300);
	for (int i = 0; i < DIALS; i++) {
		dialers[i] = sock_open_on(RDS_TRANS_IB, addr_at(sock->name, 0));
		dialers[i].to = nobody;
		sock_set_tos(&dialers[i], UINT8_MAX - i);
		say(&dialers[i], "");
	}
	for (int i = 0; i < REMOVALS; i++) {
		sleep_ms(600);
		device_remove();
		device_return();
	}
	for (int i = 0; i < DIALS; i++)
		sock_close(&dialers[i]);
}

TEST_F(on_rdma, the_device_is_removed_while_many_links_are_dialled)
{
	skip_if_stock(A, "is not the subject");
	if (!device_is_soft())
		skip("only a Soft-RoCE device can be removed");
	if (on(B))
		outage_begin(RDS_TRANS_IB);
	meet();
	if (on(A))
		remove_device_amid_dials(&self->sock);
	meet();
	if (on(B))
		outage_end();
	greet(&self->sock);
	expect_service(&self->sock);
}

static void remove_second_device(const char *name, long value)
{
	run("ip link delete rds-second");
}

/* Deleting an interface takes its Soft-RoCE device with it. */
TEST_F(on_rdma, another_adapter_comes_and_goes_unnoticed)
{
	uint64_t link;

	skip_if_any_stock("is not the subject");
	if (!device_is_soft())
		skip("only a Soft-RoCE device can be added");
	run("ip link add rds-second type veth peer name rds-far-end");
	undo_later(remove_second_device, NULL, 0);
	run("rdma link add second type rxe netdev rds-second");
	only_object(ctl("srq show dev second"));
	break_link(&self->sock);
	expect_service(&self->sock);

	link = link_identity(&self->sock);
	meet();
	run("rdma link delete second");
	expect_service(&self->sock);
	EXPECT_EQ(link, link_identity(&self->sock));
}

TEST_HARNESS_MAIN
