// SPDX-License-Identifier: GPL-2.0
/*
 * A process on b, in a memory cgroup, has many sockets that it does not read. What they hold is
 * charged to it, and a full cgroup stops the senders instead of killing it.
 */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/pair.h"

#define MOUNT "/tmp/rds-cgroups"
#define LIMITED MOUNT "/rds-test"
/* The limit is on the parent, as it is for the containers of a pod. */
#define INNER LIMITED "/inner"

#define WORKERS_CPUS "/sys/devices/virtual/workqueue/cpumask"

#define LIMIT (32 * MIB)
#define SOCKETS 100
#define MESSAGE_LEN (32 * KIB)
#define RECEIVE_LIMIT (2 * MIB)
/* With this little, nearly all that the sender has had accepted has arrived. */
#define SEND_LIMIT (256 * KIB)

/* The reader's ports, and what the sender has had accepted. On b it is shared with the reader. */
struct tally {
	unsigned int ports[SOCKETS];
	unsigned int accepted[SOCKETS];
	enum { STARTING, BOUND, READING, DRAINED, ENDING } step;
};

static void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs(text, file) < 0 || fclose(file))
		fail("writing %s to %s: %m", text, path);
}

static long memory_event(const char *name)
{
	FILE *file = fopen(LIMITED "/memory.events", "r");
	char key[32];
	long value;

	while (file && fscanf(file, "%31s %ld", key, &value) == 2) {
		if (!strcmp(key, name)) {
			fclose(file);
			return value;
		}
	}
	fail("memory.events has no %s", name);
}

static void unmount(const char *path, long value)
{
	must(umount(path));
	must(rmdir(path));
}

/* The reader of a case that failed may still be on its way out. */
static void remove_cgroup(const char *path, long value)
{
	wait_until(!rmdir(path) || errno == ENOENT);
}

static void add_cgroup(const char *path)
{
	must(mkdir(path, 0700));
	undo_later(remove_cgroup, path, 0);
}

static void make_cgroups(void)
{
	must(mkdir(MOUNT, 0700));
	if (mount("cgroup2", MOUNT, "cgroup2", 0, NULL)) {
		rmdir(MOUNT);
		skip("this kernel has no cgroup2");
	}
	undo_later(unmount, MOUNT, 0);
	write_text(MOUNT "/cgroup.subtree_control", "+memory");
	add_cgroup(LIMITED);
	write_number(LIMITED "/memory.max", LIMIT);
	if (!access(LIMITED "/memory.swap.max", F_OK))
		write_number(LIMITED "/memory.swap.max", 0);
	write_text(LIMITED "/cgroup.subtree_control", "+memory");
	add_cgroup(INNER);
}

static void wait_for_step(const volatile struct tally *tally, unsigned int step)
{
	while (tally->step < step)
		sleep_ms(10 * slowness());
}

/* No two messages are alike. */
static uint64_t number_of(int socket, unsigned int message)
{
	return (uint64_t)socket << 32 | message;
}

/* It waits for no one socket, since a sender holds messages back until others have been read. */
static void read_all(const struct sock *socks, const struct tally *tally)
{
	unsigned int got[SOCKETS] = {};

	while (memcmp(got, tally->accepted, sizeof(got))) {
		for (int i = 0; i < SOCKETS; i++)
			while (got[i] < tally->accepted[i] && !has_nothing(&socks[i]))
				receive_numbered(&socks[i], number_of(i, got[i]++), MESSAGE_LEN);
		sleep_ms(10);
	}
	for (int i = 0; i < SOCKETS; i++)
		if (!has_nothing(&socks[i]))
			fail("socket %d has more than was accepted", i);
}

/* Like any program, it needs a few new pages when it starts to read. */
static void be_the_reader(const struct sock *like, struct tally *tally, size_t anonymous)
{
	struct sock socks[SOCKETS];

	write_number(INNER "/cgroup.procs", getpid());
	memset(pages(anonymous + 1), 1, anonymous);
	for (int i = 0; i < SOCKETS; i++) {
		socks[i] = sock_open_on(like->transport, addr_at(like->name, 0));
		tally->ports[i] = addr_port(socks[i].name);
		socks[i].to = like->to;
		set_receive_limit(&socks[i], RECEIVE_LIMIT);
	}
	tally->step = BOUND;
	wait_for_step(tally, READING);
	read_all(socks, tally);
	tally->step = DRAINED;
	for (int i = 0; i < SOCKETS; i++)
		hear(&socks[i], "open again");
	_exit(0);
}

/* Returns false if the port is congested. */
static bool offer(const struct sock *sender, struct tally *tally, int socket)
{
	static char data[MESSAGE_LEN];
	struct sock port = sock_toward(sender, tally->ports[socket]);

	pattern_fill(data, sizeof(data), number_of(socket, tally->accepted[socket]));
	while (send_bytes(&port, data, sizeof(data), MSG_DONTWAIT) < 0) {
		if (errno == ENOBUFS)
			return false;
		if (errno != EAGAIN)
			fail("sending to socket %d: %m", socket);
		wait_ready(sender, POLLOUT);
	}
	tally->accepted[socket]++;
	return true;
}

/* Goes round the ports until all of them refuse, or more is accepted than could be allowed. */
static void fill_all(const struct sock *sender, struct tally *tally)
{
	size_t total = 0, before;

	do {
		before = total;
		for (int i = 0; i < SOCKETS; i++)
			if (offer(sender, tally, i))
				total += MESSAGE_LEN;
	} while (total > before && total <= LIMIT);
}

/* Far more is accepted than the cgroup has room for, before the sender can hear of that. */
static void fill_at_once(const struct sock *sender, struct tally *tally)
{
	set_send_limit(sender, 4 * MIB);
	fill_all(sender, tally);
}

/* With one CPU to share, no worker runs on that host until the sender has finished. */
static void fill_without_yielding(const struct sock *sender, struct tally *tally)
{
	struct sched_param highest = { .sched_priority = 99 }, usual = {};
	cpu_set_t first, all;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	must(sched_getaffinity(0, sizeof(all), &all));
	must(sched_setaffinity(0, sizeof(first), &first));
	sysctl_set(WORKERS_CPUS, 1);
	must(sched_setscheduler(0, SCHED_FIFO, &highest));
	fill_all(sender, tally);
	must(sched_setscheduler(0, SCHED_OTHER, &usual));
	must(sched_setaffinity(0, sizeof(all), &all));
}

/* The cgroup must stop the first port before its own buffer does, and leave the next ones open. */
static void fill_one(const struct sock *sender, struct tally *tally)
{
	while (offer(sender, tally, 0))
		;
	if (tally->accepted[0] * MESSAGE_LEN >= RECEIVE_LIMIT)
		fail("only the port's own buffer stopped it");
	for (int i = 1; i < 4; i++) {
		ping(sender);
		if (!offer(sender, tally, i))
			fail("socket %d has nothing unread, but is congested", i);
	}
}

FIXTURE(cgroup)
{
	struct sock sock;
};

FIXTURE_VARIANT(cgroup)
{
	int transport;
	enum side sender;
};

FIXTURE_VARIANT_ADD(cgroup, rdma) { RDS_TRANS_IB, A };
FIXTURE_VARIANT_ADD(cgroup, tcp) { RDS_TRANS_TCP, A };
FIXTURE_VARIANT_ADD(cgroup, same_host) { RDS_TRANS_TCP, B };

FIXTURE_SETUP(cgroup)
{
	pair_begin(_metadata);
	skip_if_stock(B, "charges no one for unread messages");
	self->sock = pair_link(variant->transport, AF_INET);
	if (on(B))
		make_cgroups();
}

FIXTURE_TEARDOWN(cgroup)
{
	pair_end(_metadata);
}

/* A socket of the sending side, and one outside the cgroup on b that it is aimed at. */
static void open_ends(const struct sock *sock, enum side side, struct sock *from, struct sock *to)
{
	*from = pair_open_beside(sock);
	*to = *from;
	if (on(B) && side == B) {
		*from = sock_open_on(sock->transport, addr_at(sock->name, 0));
		from->to = to->name;
		to->to = from->name;
	}
}

static void share_numbers(unsigned int numbers[SOCKETS], enum side from)
{
	for (int i = 0; i < SOCKETS; i++) {
		if (on(from))
			tell(numbers[i]);
		else
			numbers[i] = learn();
	}
}

static size_t unread_bytes(const struct tally *tally)
{
	size_t total = 0;

	for (int i = 0; i < SOCKETS; i++)
		total += tally->accepted[i] * MESSAGE_LEN;
	return total;
}

static void expect_charge(long idle, size_t unread, size_t held_back)
{
	long held = read_number(LIMITED "/memory.current") - idle;

	/* Each CPU takes its charges from the cgroup in batches, and keeps the rest for later. */
	if (held < (long)(unread - held_back - MIB))
		fail("%zu KiB are unread, but %ld KiB are charged", unread / KIB, held / (long)KIB);
	if (held + idle > (long)LIMIT)
		fail("the cgroup holds %ld KiB", (held + idle) / (long)KIB);
	if (unread < (LIMIT - idle) / 4)
		fail("the senders were stopped at %zu KiB", unread / KIB);
}

static bool has_reached(const struct tally *tally, unsigned int step, pid_t reader)
{
	if (memory_event("oom_kill"))
		fail("the reader was killed for lack of memory");
	return tally->step >= step || child_has_finished(reader);
}

static void expect_back_pressure(const struct sock *sock, enum side sender, size_t anonymous,
				 void (*fill)(const struct sock *sender, struct tally *tally))
{
	struct tally *tally = (struct tally *)shared_pages(sizeof(*tally));
	struct sock from, outside;
	pid_t reader = 0;
	long idle = 0;

	open_ends(sock, sender, &from, &outside);
	if (on(B)) {
		reader = child_start();
		if (!reader)
			be_the_reader(&outside, tally, anonymous);
		wait_until(has_reached(tally, BOUND, reader));
		idle = read_number(LIMITED "/memory.current");
	}
	share_numbers(tally->ports, B);
	if (on(sender)) {
		set_send_limit(&from, SEND_LIMIT);
		fill(&from, tally);
		say(&from, "not held up");
	}
	share_numbers(tally->accepted, sender);
	if (on(B)) {
		hear(&outside, "not held up");
		expect_charge(idle, unread_bytes(tally),
			      fill == fill_at_once ? unread_bytes(tally) : 0);
		tally->step = READING;
		wait_until(has_reached(tally, DRAINED, reader));
		wait_until(read_number(LIMITED "/memory.current") < idle + 2 * (long)MIB);
	}
	meet();
	for (int i = 0; i < SOCKETS && on(sender); i++) {
		struct sock port = sock_toward(&from, tally->ports[i]);

		say(&port, "open again");
	}
	if (on(B))
		wait_until(has_reached(tally, ENDING, reader));
}

TEST_F(cgroup, unread_messages_are_charged_and_stop_their_senders)
{
	expect_back_pressure(&self->sock, variant->sender, 0, fill_all);
}

TEST_F(cgroup, a_cgroup_that_is_mostly_full_already_does_so_too)
{
	expect_back_pressure(&self->sock, variant->sender, 24 * MIB, fill_all);
}

TEST_F(cgroup, a_cgroup_that_is_all_but_full_is_not_overrun)
{
	expect_back_pressure(&self->sock, variant->sender, 30 * MIB, fill_all);
}

TEST_F(cgroup, nor_is_it_by_a_large_send_buffer)
{
	skip_if_stock(A, "holds nothing back");
	expect_back_pressure(&self->sock, variant->sender, 30 * MIB, fill_at_once);
}

TEST_F(cgroup, nor_by_a_sender_that_keeps_the_cpu)
{
	expect_back_pressure(&self->sock, variant->sender, 30 * MIB, fill_without_yielding);
}

TEST_F(cgroup, one_socket_that_is_not_read_stops_no_other)
{
	expect_back_pressure(&self->sock, variant->sender, 28 * MIB, fill_one);
}

TEST_HARNESS_MAIN
