// SPDX-License-Identifier: GPL-2.0
/* A user on a sends to thousands of hosts that are not there. Everyone else is still served. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/identity.h"
#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/subnet.h"

#define QUOTA 8192
#define ABSENT_HOSTS 8300
#define AT_A_TIME 64
#define PORT 4000

#define TRACING "/sys/kernel/tracing"
#define INSTANCE TRACING "/instances/rds-quota"

/* Host a has the middle one, since who dials a TCP stream goes by address. */
enum place { LOWER_DIALLER, OF_ROOT, OF_USER, OF_A, HIGHER_DIALLER, LATECOMER };

FIXTURE(flood)
{
	struct sock old;	/* on a link that was there before */
	struct sock flooder;
	size_t peers_before;
};

FIXTURE_VARIANT(flood)
{
	int transport;
};

FIXTURE_VARIANT_ADD(flood, rdma) { RDS_TRANS_IB };
FIXTURE_VARIANT_ADD(flood, tcp) { RDS_TRANS_TCP };

static union addr at(enum place where, int port)
{
	return addr_at(subnet_addr(AF_INET, where), port);
}

/* There are too many for info_count(), but a call without room tells what it would take. */
static size_t count_peers(void)
{
	int fd = sock_unbound();
	socklen_t len = 0;

	if (getsockopt(fd, SOL_RDS, RDS_INFO_CONNECTIONS, NULL, &len) < 0 && errno != ENOSPC)
		fail("asking for the connections: %m");
	close(fd);
	return len / sizeof(struct rds_info_connection);
}

static struct sock open_as(uid_t user, int transport, union addr addr)
{
	struct sock sock;

	act_as(user);
	sock = subnet_open(transport, addr);
	act_as(ROOT);
	return sock;
}

FIXTURE_SETUP(flood)
{
	pair_begin(_metadata);
	skip_if_any_stock("has no limit on its peers, and keeps them for ever");
	self->old = pair_link(variant->transport, AF_INET);
	subnet_begin();
	if (on(B))
		return;
	subnet_take(at(OF_A, 0));
	self->peers_before = count_peers();
	self->flooder = open_as(ONE_USER, variant->transport, at(OF_A, 0));
	set_send_limit(&self->flooder, 16 * MIB);
	set_linger(&self->flooder, 0);
}

FIXTURE_TEARDOWN(flood)
{
	pair_end(_metadata);
}

/* Returns how many of the sends were accepted. */
static unsigned int flood(struct sock flooder, unsigned int hosts)
{
	unsigned int accepted = 0;

	act_as(ONE_USER);
	for (unsigned int i = 1; i <= hosts; i++) {
		flooder.to = subnet_absent(i, PORT);
		if (send_bytes(&flooder, "?", 1, MSG_DONTWAIT) == 1)
			accepted++;
		else if (errno != ENOMEM)
			fail("sending to absent host %u: %m", i);
	}
	act_as(ROOT);
	return accepted;
}

/* The peers that wait for a dial slot must go as well as those that have one. */
static void end_flood(struct sock *flooder, size_t peers_left)
{
	if (on(B))
		return;
	sock_close(flooder);
	wait_until(count_peers() <= peers_left);
}

/* Host b takes a new address. That user on a, and b, then have a word, begun by @first. */
static void expect_new_link(int transport, uid_t user, enum place where, enum side first)
{
	union addr of[] = { [A] = at(OF_A, PORT + where), [B] = at(where, PORT) };
	struct sock sock;

	if (on(B))
		subnet_take(of[B]);
	sock = open_as(user, transport, of[this_side()]);
	sock.to = of[other_side()];
	meet();
	act_as(user);
	if (on(first)) {
		say(&sock, "can you hear me?");
		hear(&sock, "I can");
	} else {
		hear(&sock, "can you hear me?");
		say(&sock, "I can");
	}
	act_as(ROOT);
	meet();
}

TEST_F(flood, a_user_is_refused_beyond_a_quota_and_shuts_no_one_out)
{
	uint64_t link = on(B) ? link_identity(&self->old) : 0;

	if (on(A)) {
		unsigned int accepted = flood(self->flooder, ABSENT_HOSTS);

		EXPECT_LE(accepted, QUOTA);
		EXPECT_GE(accepted, QUOTA - self->peers_before);
	}
	meet();
	expect_new_link(variant->transport, ROOT, OF_ROOT, A);
	expect_new_link(variant->transport, OTHER_USER, OF_USER, A);
	expect_new_link(variant->transport, ROOT, LOWER_DIALLER, B);
	expect_new_link(variant->transport, ROOT, HIGHER_DIALLER, B);
	greet(&self->old);
	if (on(B))
		EXPECT_EQ(link, link_identity(&self->old));
	end_flood(&self->flooder, self->peers_before + 4);
}

static void stop_tracing(const char *name, long value)
{
	rmdir(INSTANCE);
}

/* Every attempt that fails ends a link. */
static void start_counting_attempts(void)
{
	if (access(TRACING "/instances", F_OK) && mount("tracefs", TRACING, "tracefs", 0, NULL))
		skip("this kernel has no tracefs");
	must(mkdir(INSTANCE, 0700));
	undo_later(stop_tracing, NULL, 0);
	write_number(INSTANCE "/events/rds/rds_link_end/enable", 1);
}

static unsigned long count_attempts(void)
{
	FILE *trace = fopen(INSTANCE "/trace", "r");
	unsigned long written;
	char line[256];

	while (trace && fgets(line, sizeof(line), trace)) {
		if (sscanf(line, "# entries-in-buffer/entries-written: %*u/%lu", &written) == 1) {
			fclose(trace);
			return written;
		}
	}
	fail("the trace does not say how many events it has had");
}

/* Each of the peers that are being dialled has its turn for a second at least. */
static void expect_paced_dialling(const struct sock *flooder)
{
	unsigned int hosts = scaled(3000);
	unsigned long attempts;
	uint64_t since, took;

	if (flood(*flooder, hosts) != hosts)
		fail("a user was refused within the quota");
	since = now_ms();
	start_counting_attempts();
	sleep_ms(2000);
	wait_until((attempts = count_attempts()));
	took = now_ms() - since;
	if (attempts > AT_A_TIME * (took / 1000 + 2))
		fail("%lu attempts in %u ms", attempts, (unsigned int)took);
}

/* Host b's new address is the first that the user names, so all the others get ahead of it. */
TEST_F(flood, dialling_is_paced_but_not_for_another_user)
{
	if (on(A)) {
		self->flooder.to = at(LATECOMER, PORT + 1);
		act_as(ONE_USER);
		say(&self->flooder, "too early");
		expect_paced_dialling(&self->flooder);
	}
	meet();
	expect_new_link(variant->transport, OTHER_USER, LATECOMER, A);
	end_flood(&self->flooder, self->peers_before + 1);
}

static void remove_route(const char *name, long value)
{
	run("ip route del unreachable " SUBNET_ABSENT);
}

TEST_F(flood, attempts_that_fail_at_once_are_paced_too)
{
	if (on(B))
		return;
	run("ip route add unreachable " SUBNET_ABSENT);
	undo_later(remove_route, NULL, 0);
	expect_paced_dialling(&self->flooder);
	end_flood(&self->flooder, self->peers_before);
}

TEST_HARNESS_MAIN
