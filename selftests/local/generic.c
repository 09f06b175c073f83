// SPDX-License-Identifier: GPL-2.0
/* The calls that any datagram socket has. Each does what it does on UDP, or is refused. */
#include <fcntl.h>
#include <linux/errqueue.h>
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <time.h>

#include "lib/local.h"
#include "lib/report.h"

#define UDP_HEADER 8

static void needs_ours(void)
{
	skip_if_stock(this_side(), "accepts and ignores these, or refuses them");
}

static bool module_sees_options(void)
{
	struct utsname kernel;

	must(uname(&kernel));
	return strncmp(kernel.release, "6.1.", 4);
}

/* selftests/manual/run checks that rds(7) says the same of each. */
static const struct { int option; int error; } generic_options[] = {
#define WORKS(option) { option, 0 }
#define REFUSED(option) { option, ENOPROTOOPT }
	WORKS(SO_SNDBUF), WORKS(SO_RCVBUF), WORKS(SO_SNDBUFFORCE), WORKS(SO_RCVBUFFORCE),
	WORKS(SO_BINDTOIFINDEX), WORKS(SO_LOCK_FILTER), WORKS(SO_TIMESTAMP), WORKS(SO_TIMESTAMPNS),
	WORKS(SO_TIMESTAMPING), WORKS(SO_SELECT_ERR_QUEUE), WORKS(SO_ZEROCOPY), WORKS(SO_BUSY_POLL),
	WORKS(SO_REUSEADDR), WORKS(SO_BUF_LOCK), WORKS(SO_DEBUG), WORKS(SO_KEEPALIVE),
	WORKS(SO_OOBINLINE), WORKS(SO_RCVLOWAT),
	REFUSED(SO_BROADCAST), REFUSED(SO_DONTROUTE), REFUSED(SO_MARK), REFUSED(SO_NO_CHECK),
	REFUSED(SO_PRIORITY), REFUSED(SO_REUSEPORT), REFUSED(SO_RXQ_OVFL), REFUSED(SO_INCOMING_CPU),
	REFUSED(SO_MAX_PACING_RATE), REFUSED(SO_PEEK_OFF), REFUSED(SO_TXTIME),
};

static bool is_listed_as_working(int option)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_options); i++)
		if (generic_options[i].option == option)
			return !generic_options[i].error;
	return false;
}

/* The options that take no int fail on their length, and have cases of their own. */
TEST_F(host, an_option_that_would_be_ignored_is_refused)
{
	if (!module_sees_options())
		skip("this kernel does not show a module the options of SOL_SOCKET");
	for (int option = 0; option < 128; option++) {
		int fd = sock_unbound(), error = error_of(set_option(fd, SOL_SOCKET, option, 1));
		bool is_new_stamp = option >= SO_TIMESTAMP_NEW && option <= SO_TIMESTAMPING_NEW;
		bool is_old_stamp = option == SO_TIMESTAMP_OLD || option == SO_TIMESTAMPNS_OLD ||
				    option == SO_TIMESTAMPING_OLD;

		if (!error && !is_new_stamp && !is_old_stamp && !is_listed_as_working(option))
			fail("option %d is accepted, but is not in the table", option);
		close(fd);
	}
	for (size_t i = 0; i < ARRAY_SIZE(generic_options); i++) {
		EXPECT_ERRNO(generic_options[i].error,
			     set_option(sock_unbound(), SOL_SOCKET, generic_options[i].option, 1))
			TH_LOG("for option %d", generic_options[i].option);
	}
	EXPECT_ERRNO(0, set_option(self->a.fd, SOL_SOCKET, SO_PRIORITY, 0));
}

TEST_F(host, asking_for_a_larger_buffer_never_gives_a_smaller_one)
{
	char *data = pages(MIB);

	needs_ours();
	sysctl_set("/proc/sys/net/core/wmem_max", 212992);
	sysctl_set("/proc/sys/net/core/rmem_max", 212992);
	self->a = sock_open(rdma_addr(AF_INET));
	self->a.to = self->b.name;
	must(set_option(self->a.fd, SOL_SOCKET, SO_SNDBUF, 64 * KIB));
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, 64 * KIB + 1, 0));
	must(set_option(self->a.fd, SOL_SOCKET, SO_SNDBUF, 4 * MIB));
	must(set_option(self->b.fd, SOL_SOCKET, SO_RCVBUF, 16 * MIB));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(MIB, send_bytes(&self->a, data, MIB, MSG_DONTWAIT));
	if (!module_sees_options())
		return;
	EXPECT_EQ(8 * MIB, get_option(self->a.fd, SOL_SOCKET, SO_SNDBUF));
	EXPECT_EQ(4 * MIB, get_option(self->b.fd, SOL_SOCKET, SO_RCVBUF));
	must(set_option(self->a.fd, SOL_SOCKET, SO_SNDBUF, MIB));
	EXPECT_EQ(2 * MIB, get_option(self->a.fd, SOL_SOCKET, SO_SNDBUF));
}

static void attach(const struct sock *sock, struct sock_filter *code, unsigned short length)
{
	struct sock_fprog program = { length, code };

	must(setsockopt(sock->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

/* The first byte of the payload is how much of the packet to keep, in hundreds. */
TEST_F(anywhere, a_filter_drops_and_cuts_messages)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, UDP_HEADER),
		BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 1000),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	static const struct { int keep; size_t sent, received; } cases[] = {
		{ 1, 900, 900 }, { 1, 2000, 1000 - UDP_HEADER }, { 9, 40000, 9000 - UDP_HEADER },
		{ 255, 40000, 40000 }, { 66, MIB, MIB },
	};
	char *data = pages(MIB), *got = pages(MIB);

	attach(&self->b, code, ARRAY_SIZE(code));
	pattern_fill(data, MIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		*data = 0;
		must(send_bytes(&self->a, data, cases[i].sent, 0));
		*data = cases[i].keep;
		must(send_bytes(&self->a, data, cases[i].sent, 0));
		ASSERT_EQ(cases[i].received, receive(&self->b, got, MIB, MSG_TRUNC).len);
		EXPECT_EQ(0, memcmp(data, got, cases[i].received));
	}
	must(set_option(self->b.fd, SOL_SOCKET, SO_DETACH_FILTER, 0));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(apart, a_filter_sees_the_ports_and_the_addresses)
{
	struct sock other = sock_open(addr_at(self->a.name, 0));
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + 12),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(self->a.name.v4.sin_addr.s_addr), 0, 3),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, addr_port(self->a.name), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};

	needs_ours();
	attach(&self->b, code, ARRAY_SIZE(code));
	other.to = self->b.name;
	delivery_of(&other, "from another port");
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, a_socket_that_is_bound_to_a_device_talks_only_to_its_addresses)
{
	needs_ours();
	bind_to_device(&self->b, "lo");
	EXPECT_EQ(RDS_RDMA_NO_PORT, delivery_of(&self->a, "through another interface"));
	EXPECT_EQ(RDS_RDMA_NO_PORT, probe_of(&self->a));
	EXPECT_ERRNO(ENETUNREACH, send_bytes(&self->b, "x", 1, 0));
	bind_to_device(&self->b, getenv("RDS_IFACE"));
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

static uint64_t real_ns(void)
{
	struct timespec now;

	must(clock_gettime(CLOCK_REALTIME, &now));
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Copies out the control message of that level and type, which must be among those of the call. */
static void receive_control(const struct sock *sock, int flags, int level, int type, void *data,
			    size_t size)
{
	uint64_t control[64];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };

	must(recvmsg(sock->fd, &msg, flags));
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(&msg); cmsg; cmsg = CMSG_NXTHDR(&msg, cmsg)) {
		if (cmsg->cmsg_level == level && cmsg->cmsg_type == type) {
			memcpy(data, CMSG_DATA(cmsg), size);
			return;
		}
	}
	fail("no control message %d of level %d came", type, level);
}

static uint64_t stamp_of(const struct sock *sock, int flags, int type)
{
	struct timespec stamp;

	receive_control(sock, flags, SOL_SOCKET, type, &stamp, sizeof(stamp));
	return stamp.tv_sec * 1000000000ULL + stamp.tv_nsec;
}

TEST_F(anywhere, arrivals_are_stamped_in_nanoseconds)
{
	static const int options[][2] = {
		{ SO_TIMESTAMPNS, 1 },
		{ SO_TIMESTAMPING, SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		uint64_t before = real_ns(), stamp;

		must(set_option(self->b.fd, SOL_SOCKET, options[i][0], options[i][1]));
		say(&self->a, "when?");
		stamp = stamp_of(&self->b, 0, options[i][0]);
		EXPECT_LE(before, stamp);
		EXPECT_LE(stamp, real_ns());
		must(set_option(self->b.fd, SOL_SOCKET, options[i][0], 0));
	}
}

TEST_F(anywhere, sends_are_stamped_on_the_error_queue)
{
	int flags = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_TX_SOFTWARE |
		    SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_ID;
	uint64_t before = real_ns();

	needs_ours();
	must(set_option(self->a.fd, SOL_SOCKET, SO_TIMESTAMPING, flags));
	for (unsigned int id = 0; id < 2; id++) {
		struct sock_extended_err about;

		expect_no_trace(&self->a, &self->b);
		wait_ready(&self->a, POLLERR);
		receive_control(&self->a, MSG_ERRQUEUE, SOL_RDS, RDS_CMSG_TX_TIMESTAMP, &about,
				sizeof(about));
		EXPECT_EQ(SO_EE_ORIGIN_TIMESTAMPING, about.ee_origin);
		EXPECT_EQ(SCM_TSTAMP_SCHED, about.ee_info);
		EXPECT_EQ(id, about.ee_data);
		EXPECT_LE(before, stamp_of(&self->a, MSG_ERRQUEUE, SO_TIMESTAMPING));
		EXPECT_FALSE(is_ready(&self->a, POLLERR));
	}
	say(&self->a, "its stamps are left for close");
}

static int next_length(const struct sock *sock)
{
	int length;

	must(ioctl(sock->fd, FIONREAD, &length));
	return length;
}

TEST_F(host, fionread_gives_the_length_of_the_next_message)
{
	EXPECT_EQ(0, next_length(&self->b));
	say(&self->a, "five!");
	say(&self->a, "two");
	EXPECT_EQ(5, next_length(&self->b));
	hear(&self->b, "five!");
	EXPECT_EQ(3, next_length(&self->b));
}

static void expect_signal(const sigset_t *set, int code)
{
	struct timespec timeout = { .tv_sec = timeout_ms() / 1000 };
	siginfo_t info;

	do
		must(sigtimedwait(set, &info, &timeout));
	while (info.si_code != code);
}

static void ask_for_signals(const struct sock *sock, sigset_t *set)
{
	sigemptyset(set);
	sigaddset(set, SIGRTMIN);
	must(sigprocmask(SIG_BLOCK, set, NULL));
	must(fcntl(sock->fd, F_SETOWN, getpid()));
	must(fcntl(sock->fd, F_SETSIG, SIGRTMIN));
	must(fcntl(sock->fd, F_SETFL, must(fcntl(sock->fd, F_GETFL)) | O_ASYNC));
}

TEST_F(anywhere, o_async_signals_a_message)
{
	sigset_t set;

	needs_ours();
	ask_for_signals(&self->b, &set);
	say(&self->a, "look");
	expect_signal(&set, POLL_IN);
}

TEST_F(stranded, o_async_signals_room)
{
	sigset_t set;

	needs_ours();
	ask_for_signals(&self->a, &set);
	set_send_limit(&self->a, 8 * KIB);
	send_until_refused(&self->a, KIB);
	must(cancel_sent(&self->a));
	expect_signal(&set, POLL_OUT);
}

TEST_F(anywhere, msg_more_joins_sends_into_one_message)
{
	struct sock elsewhere = sock_toward(&self->a, unused_port(&self->a));
	char *data = pages(MIB), *got = pages(MIB);

	needs_ours();
	pattern_fill(data, MIB, 2);
	EXPECT_EQ(3, send_bytes(&self->a, data, 3, MSG_MORE));
	EXPECT_EQ(70000, send_bytes(&elsewhere, data + 3, 70000, MSG_MORE));
	EXPECT_TRUE(has_nothing(&self->b));
	EXPECT_EQ(MIB - 70003, send_bytes(&elsewhere, data + 70003, MIB - 70003, 0));
	ASSERT_EQ(MIB, receive(&self->b, got, MIB, MSG_TRUNC).len);
	EXPECT_EQ(0, memcmp(data, got, MIB));

	must(send_bytes(&self->a, "with a ", 7, MSG_MORE));
	EXPECT_EQ(RDS_RDMA_SUCCESS, delivery_of(&self->a, "report"));
	hear(&self->b, "with a report");
	must(send_bytes(&self->a, "left for close", 14, MSG_MORE));
}

TEST_F(host, a_begun_message_survives_only_errors_that_may_be_retried)
{
	struct control report = {};
	char *data = pages(MIB);
	unsigned int count;

	needs_ours();
	must(send_bytes(&self->a, "too long", 8, MSG_MORE));
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, MIB, 0));
	expect_no_trace(&self->a, &self->b);
	must(send_bytes(&self->a, "a bad flag", 10, MSG_MORE));
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "", 0, MSG_OOB));
	expect_no_trace(&self->a, &self->b);
	control_add_delivery(&report, 1);
	must(send_bytes(&self->a, "too early", 9, MSG_MORE));
	EXPECT_ERRNO(EINVAL, send_with(&self->a, "", 0, &report, MSG_MORE));
	expect_no_trace(&self->a, &self->b);

	set_receive_limit(&self->b, 8 * KIB);
	count = send_until_refused(&self->a, KIB);
	must(send_bytes(&self->a, "once ", 5, MSG_MORE));
	EXPECT_ERRNO(ENOBUFS, send_bytes(&self->a, "only", 4, MSG_DONTWAIT));
	discard(&self->b, count);
	say(&self->a, "only");
	hear(&self->b, "once only");
}

TEST_F(host, shutdown_for_reading_ends_a_wait_but_loses_nothing)
{
	pid_t reader;

	needs_ours();
	EXPECT_ERRNO(EINVAL, shutdown(self->b.fd, 3));
	reader = child_start();
	if (!reader)
		_exit(receive(&self->b, NULL, 0, 0).len != 0);
	child_wait_asleep(reader);
	must(shutdown(self->b.fd, SHUT_RD));
	EXPECT_EQ(0, child_result(reader));
	EXPECT_TRUE(is_ready(&self->b, POLLRDHUP));
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

static void expect_shutdown_to_end_a_send(const struct sock *sock)
{
	pid_t sender;

	send_until_refused(sock, KIB);
	set_blocking(sock, true);
	sender = child_start();
	if (!sender)
		_exit(error_of(send_bytes(sock, "x", 1, 0)));
	child_wait_asleep(sender);
	must(shutdown(sock->fd, SHUT_WR));
	if (child_result(sender) != EPIPE || error_of(send_bytes(sock, "x", 1, 0)) != EPIPE)
		fail("a send did not fail with EPIPE");
}

TEST_F(host, shutdown_for_writing_ends_a_wait_for_a_port)
{
	needs_ours();
	set_receive_limit(&self->b, 8 * KIB);
	expect_shutdown_to_end_a_send(&self->a);
}

TEST_F(stranded, shutdown_for_writing_ends_a_wait_for_room)
{
	needs_ours();
	set_send_limit(&self->a, 8 * KIB);
	expect_shutdown_to_end_a_send(&self->a);
}

TEST_HARNESS_MAIN
