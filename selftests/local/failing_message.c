// SPDX-License-Identifier: GPL-2.0
/* Injects faults into the calls that open and close sockets, and that send and receive messages. */
#include <sys/ioctl.h>

#include "lib/fault_send.h"
#include "lib/zerocopy.h"

#include <linux/ipv6.h>

/* Opening and closing */

static struct sock spare;

static long make_socket(void)
{
	spare.fd = socket(PF_RDS, SOCK_SEQPACKET, 0);
	return spare.fd;
}

static void expect_no_new_socket(void)
{
	size_t here = addr_equal(addr_at(a.name, 0), addr_at(b.name, 0)) ? 2 : 1;

	/* One more is the socket that asks. */
	CHECK(info_count(RDS6_INFO_SOCKETS) == here + 1);
}

static void expect_spare_bound(void)
{
	spare.to = b.name;
	CHECK(get_option(spare.fd, SOL_RDS, SO_RDS_TRANSPORT) == a.transport);
	expect_no_trace(&spare, &b);
	sock_close(&spare);
}

/* Only TCP has to be asked for. Elsewhere, a failure must not change the choice. */
static void preset_spare(void)
{
	if (a.transport == RDS_TRANS_TCP)
		must(set_option(spare.fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP));
}

static long make_bind(void)
{
	return bind_to(spare.fd, addr_at(a.name, 0));
}

static void expect_socket(void)
{
	preset_spare();
	must(make_bind());
	expect_spare_bound();
}

static void prepare_bind(void)
{
	spare.fd = sock_unbound();
	preset_spare();
}

static void expect_spare_unbound(void)
{
	spare.to = b.name;
	CHECK(error_of(send_bytes(&spare, "", 0, 0)) == ENOTCONN);
}

static void prepare_connect(void)
{
	prepare_bind();
	must(make_bind());
}

static long make_connect(void)
{
	return connect_to(spare.fd, b.name);
}

static void expect_unconnected(void)
{
	CHECK(error_of(send(spare.fd, "", 0, 0)) == ENOTCONN);
}

static void expect_connected(void)
{
	must(send(spare.fd, "connected", 9, 0));
	hear(&b, "connected");
	sock_close(&spare);
}

static void prepare_close(void)
{
	prepare_connect();
	spare.name = name_of(spare.fd);
	spare.to = spare.name;
	spare.transport = a.transport;
	region_get(&spare, memory, SPAN, 0);
	window_over(&spare, pool_add(&spare, memory, SPAN, RDS_ACCESS_ALL), 0, SPAN);
	say(&spare, "unread");
}

static long make_close(void)
{
	return close(spare.fd);
}

static void expect_port_free(void)
{
	spare = sock_like(&spare);
	CHECK(has_nothing(&spare));
	sock_close(&spare);
}

static void open_and_close(void)
{
	static const struct call calls[] = {
		/* The socket layer says ENFILE when it has no memory for an inode. */
		{ "socket", NULL, make_socket, expect_no_new_socket, expect_socket,
		  .error = ENFILE },
		{ "connect", prepare_connect, make_connect, expect_unconnected,
		  .expect_all = expect_connected },
		/* It cannot fail, and with nothing left to send it has no need of memory. */
		{ "close", prepare_close, make_close, NULL, expect_port_free,
		  .may_need_nothing = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		sweep(calls[i]);
}

static void bind_address(void)
{
	struct call call = { "bind", prepare_bind, make_bind, .expect_all = expect_spare_bound };

	call.expect_nothing = expect_spare_unbound;
	try_each_fault(call);
}

/* Sending */

static void compose_small(void)
{
	compose(SMALL);
}

static void compose_large(void)
{
	compose(LARGE);
}

static void compose_zerocopy(void)
{
	uint32_t number = seed;

	compose(SPAN);
	message.flags = MSG_ZEROCOPY;
	control_add(&message.control, RDS_CMSG_ZCOPY_COOKIE, &number, sizeof(number));
}

static void expect_completion_and_message(void)
{
	zerocopy_wait(&a, seed, 1);
	expect_message();
}

static struct cable cable;

/* A new address is a new peer, and much quicker to make than a namespace. */
static void compose_for_new_peer(void)
{
	struct in6_ifreq request = { .ifr6_prefixlen = 64, .ifr6_ifindex = cable.high.ifindex };
	int fd;

	netns_enter(cable.high.netns);
	cable.high.addr.v6.sin6_addr.s6_addr[8]++;
	request.ifr6_addr = cable.high.addr.v6.sin6_addr;
	fd = must(socket(AF_INET6, SOCK_DGRAM, 0));
	must(ioctl(fd, SIOCSIFADDR, &request));
	/* It is tentative for a moment. */
	wait_until(!bind_to(fd, cable.high.addr));
	close(fd);
	cable_open_ends(&cable, &a, &b);
	compose(SMALL);
}

static void expect_key_in_message(void)
{
	CHECK(take_message() == cookie);
	expect_new_key();
}

static void compose_dest(void)
{
	compose(SMALL);
	cookie = region_get(&a, memory, SPAN, 0);
	control_add(&message.control, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
}

/* The report is allocated last, so that there is a key to take back. */
static void compose_map(void)
{
	struct rds_get_mr_args args = region_args(memory, SPAN, 0, &cookie);

	compose_reported();
	control_add(&message.control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

static void expect_mapped(void)
{
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_key_in_message();
}

static void send_messages(void)
{
	try_each_fault(sending("small", compose_small, expect_message));
	try_each_fault(sending("large", compose_large, expect_message));
	try_each_fault(sending("ASYNC_SEND", compose_reported, expect_status_and_message));
	sweep(sending("RDMA_DEST", compose_dest, expect_key_in_message));
	sweep(keyed(sending("RDMA_MAP", compose_map, expect_mapped)));
	if (a.transport != RDS_TRANS_TCP)
		return;
	zerocopy_enable(&a);
	sweep(sending("zero-copy", compose_zerocopy, expect_completion_and_message));
}

/* Receiving */

/* The cookie of a buffer that @b has registered. */
static uint64_t exported;

static struct {
	long len;
	struct cmsghdr header;
	char data[128];
} taken;

/* Asks for no name: the socket layer copies that, when RDS has let go of the message. */
static long make_receive(void)
{
	struct iovec halves[] = { { inbox, SMALL / 2 }, { inbox + SMALL / 2, LARGE } };
	struct msghdr msg = {
		.msg_iov = halves,
		.msg_iovlen = ARRAY_SIZE(halves),
		.msg_control = &taken.header,
		.msg_controllen = CMSG_SPACE(sizeof(taken.data)),
	};

	memset(&taken, 0, sizeof(taken));
	taken.len = recvmsg(a.fd, &msg, MSG_DONTWAIT | message.flags);
	return taken.len;
}

static void deliver_large(void)
{
	compose(LARGE);
	deliver();
}

static void deliver_for_peeking(void)
{
	deliver_large();
	message.flags = MSG_PEEK;
}

static void deliver_cookie(void)
{
	compose(SMALL);
	control_add(&message.control, RDS_CMSG_RDMA_DEST, &exported, sizeof(exported));
	deliver();
}

static void deliver_status(void)
{
	compose_reported();
	must(make_send());
	take_message();
	wait_ready(&a, POLLIN);
}

static void deliver_completion(void)
{
	compose_zerocopy();
	must(make_send());
	take_message();
	message.flags = 0;
	wait_ready(&a, POLLIN);
}

static void expect_still_readable(void)
{
	CHECK(is_ready(&a, POLLIN));
}

static void expect_payload(void)
{
	CHECK(taken.len == (long)message.len && has_pattern(inbox, message.len, seed));
	if (message.flags & MSG_PEEK)
		discard(&a, 1);
	CHECK(!is_ready(&a, POLLIN));
}

static void expect_control(int type, const void *start, size_t len)
{
	CHECK(taken.header.cmsg_type == type && !memcmp(taken.data, start, len));
	CHECK(!is_ready(&a, POLLIN));
}

static void expect_cookie(void)
{
	expect_payload();
	expect_control(RDS_CMSG_RDMA_DEST, &exported, sizeof(exported));
}

static void expect_status(void)
{
	expect_control(RDS_CMSG_RDMA_STATUS, &seed, sizeof(seed));
}

static void expect_completion(void)
{
	uint32_t one_cookie[] = { 1, seed };

	expect_control(RDS_CMSG_ZCOPY_COMPLETION, one_cookie, sizeof(one_cookie));
}

static struct call receiving(const char *name, void (*prepare)(void), void (*expect_all)(void))
{
	return (struct call){ name, prepare, make_receive, expect_still_readable,
			      .expect_all = expect_all };
}

static void receive_messages(void)
{
	exported = region_get(&b, remote, SPAN, 0);
	try_each_fault(receiving("small", deliver_small, expect_payload));
	try_each_fault(receiving("large", deliver_large, expect_payload));
	try_each_fault(receiving("peek", deliver_for_peeking, expect_payload));
	try_each_fault(receiving("cookie", deliver_cookie, expect_cookie));
	try_each_fault(receiving("status", deliver_status, expect_status));
	if (a.transport != RDS_TRANS_TCP)
		return;
	zerocopy_enable(&a);
	try_each_fault(receiving("completion", deliver_completion, expect_completion));
}

TEST_F(faulty, sockets_and_messages)
{
	open_and_close();
	send_messages();
	receive_messages();
	bind_address();
}

TEST_F(once, the_first_message_to_a_host)
{
	cable = open_apart(IPV6, &a, &b);
	try_each_fault(sending("first", compose_for_new_peer, expect_message));
}

TEST_F(once, zerocopy_within_a_host)
{
	open_two(RDS_TRANS_TCP, AF_INET, &a, &b);
	zerocopy_enable(&a);
	sweep(sending("zero-copy", compose_zerocopy, expect_completion_and_message));
}

TEST_HARNESS_MAIN
