// SPDX-License-Identifier: GPL-2.0
/* The tracepoints tell each step, in order, in the words that docs/tracing.md gives. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/pair.h"
#include "lib/report.h"

#define TRACING "/sys/kernel/tracing"
#define INSTANCE TRACING "/instances/rds-test"

static char trace[64 * KIB];
static const char *cursor;

static void stop_tracing(const char *name, long value)
{
	rmdir(INSTANCE);
}

static void start_tracing(void)
{
	if (access(TRACING "/instances", F_OK) && mount("tracefs", TRACING, "tracefs", 0, NULL))
		skip("this kernel has no tracefs");
	must(mkdir(INSTANCE, 0700));
	undo_later(stop_tracing, INSTANCE, 0);
	write_number(INSTANCE "/options/context-info", 0);
	write_number(INSTANCE "/events/rds/enable", 1);
	cursor = trace;
	meet();
}

/* Without its header the trace only grows, so the cursor stays where it was. */
static bool find_line(const char *text)
{
	int fd = must(open(INSTANCE "/trace", O_RDONLY));
	const char *found;
	size_t size = 0;
	ssize_t got;

	while ((got = must(read(fd, trace + size, sizeof(trace) - 1 - size))))
		size += got;
	close(fd);
	trace[size] = 0;
	found = strstr(cursor, text);
	if (found)
		cursor = found + 1;
	return found;
}

/* Waits for an event that has all of this text, and is later than the one before. */
static __attribute__((format(printf, 1, 2))) void expect_event(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (uint64_t since = now_ms(); !find_line(text);)
		wait_a_little(since, text);
}

/* @rest is what follows the sequence number, which nobody can foresee. */
static void expect_message(const char *event, union addr from, union addr to, const char *rest)
{
	char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];

	expect_event("%s: from=::ffff:%s sport=%u to=::ffff:%s dport=%u seq=", event,
		     addr_text(from, source), addr_port(from), addr_text(to, destination),
		     addr_port(to));
	if (!memmem(cursor, strcspn(cursor, "\n"), rest, strlen(rest)))
		fail("no \"%s\" in %.*s", rest, (int)strcspn(cursor, "\n"), cursor - 1);
}

TEST_F(extended, a_message_can_be_followed_to_its_reader_or_its_drop)
{
	const struct sock *sock = &self->sock;
	int port = unused_port(sock);
	struct sock nobody = sock_toward(sock, swap(port));

	start_tracing();
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_SUCCESS, delivery_of(sock, "hello"));
		EXPECT_EQ(RDS_RDMA_NO_PORT, delivery_of(&nobody, "lost"));
		expect_message("rds_message_queue", sock->name, sock->to, "len=5 flags=ack");
		expect_message("rds_message_transmit", sock->name, sock->to, "flags=ack|receipt");
		expect_message("rds_message_retire", sock->name, sock->to, "len=5 status=success");
		return;
	}
	hear(sock, "hello");
	expect_message("rds_message_deliver", sock->to, sock->name, "len=5");
	expect_message("rds_message_read", sock->to, sock->name, "len=5");
	cursor = trace;
	expect_message("rds_message_drop", sock->to, addr_at(sock->name, port),
		       "len=4 reason=no-socket");
}

/* One message can find the link's worker at its own business, so there are several. */
TEST_F(extended, a_plain_message_is_delivered_in_softirq)
{
	if (!over_tcp(&self->sock) && !system("uname -v | grep -q PREEMPT_RT"))
		skip("PREEMPT_RT polls adapters in a worker");
	start_tracing();
	run("echo 'common_flags & 0x10' >" INSTANCE "/events/rds/rds_message_deliver/filter");
	for (int i = 0; i < 10; i++)
		greet(&self->sock);
	expect_event("rds_message_deliver: ");
}

TEST_F(extended, a_reset_shows_its_cause_and_the_way_back)
{
	const char *transport = variant->transport == RDS_TRANS_TCP ? "tcp" : "rdma";

	start_tracing();
	if (on(A)) {
		must(reset_link(&self->sock));
		expect_event("tos=0 transport=%s established=1 cause=admin channel=0\n",
			     transport);
		expect_event("transport=%s old=up event=reset new=", transport);
	} else {
		expect_event("tos=0 transport=%s established=1 cause=hangup channel=0\n",
			     transport);
	}
	meet();
	greet(&self->sock);
	expect_event("event=established new=up channel=0\n");
}

TEST_F(extended, a_key_can_be_followed_from_its_making_to_a_refusal)
{
	const struct sock *sock = &self->sock;
	struct transfer transfer;
	uint64_t cookie;
	uint32_t key;

	start_tracing();
	cookie = on(B) ? export_memory(sock, pages(PAGE), 100, 0) : import_cookie(sock);
	key = cookie;
	if (on(B)) {
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
		expect_event("rds_key_bind: key=0x%08x len=100 access=read|write|atomic\n", key);
		expect_event("rds_key_release: key=0x%08x len=100", key);
		expect_event("rds_key_revoke: key=0x%08x len=100", key);
		meet();
		return;
	}
	meet();
	transfer = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, pages(PAGE), 100);
	transfer.token = 0x77;
	must(transfer_start(sock, transfer));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(sock, 0x77));
	expect_message("rds_message_drop", sock->name, sock->to, "reason=failed");
	expect_event("rds_key_use: key=0x%08x len=100 op=write port=%u token=0x77 status=%s\n",
		     key, addr_port(sock->name), "remote-error");
}

TEST_F(extended, a_port_shows_when_it_congests_and_clears)
{
	const struct sock *sock = &self->sock;

	start_tracing();
	if (on(B))
		set_receive_limit(sock, 8 * KIB);
	meet();
	if (on(A)) {
		must(send_bytes(sock, pages(16 * KIB), 16 * KIB, 0));
		return;
	}
	discard(sock, 1);
	expect_event("port=%u congested=1 unread=16384\n", addr_port(sock->name));
	expect_event("port=%u congested=0 unread=0\n", addr_port(sock->name));
}

TEST_HARNESS_MAIN
