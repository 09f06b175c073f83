// SPDX-License-Identifier: GPL-2.0
/*
 * Each host keeps good transfers in flight, while other sockets on the same peer do what
 * breaks its link. None of those transfers fails, and every byte is right.
 */
#include <inttypes.h>
#include <signal.h>

#include "lib/export.h"
#include "lib/pair.h"

#define IN_FLIGHT 8
#define BLOCK (16 * KIB)
#define FAULTS scaled(5)

/* A child writes blocks to the other host and reads them back, until its parent stops it. */
struct bystander {
	struct sock sock;
	uint64_t cookie;
	pid_t child;
	volatile uint64_t verified;
	volatile bool stop;
};

/* One block, which always has one transfer in flight. Its token is its place. */
struct slot {
	char *local;
	uint64_t seed;
	uint64_t direction;
};

static void move(const struct bystander *bystander, struct slot *slots, uint64_t place,
		 uint64_t direction)
{
	struct slot *slot = &slots[place];
	struct transfer transfer = transfer_of(direction | RDS_RDMA_SILENT | RDS_RDMA_NOTIFY_ME,
					       bystander->cookie, slot->local, BLOCK);

	slot->direction = direction;
	if (direction == WRITE) {
		slot->seed += IN_FLIGHT;
		pattern_fill(slot->local, BLOCK, slot->seed);
	} else {
		memset(slot->local, 0, BLOCK);
	}
	transfer.offset = place * BLOCK;
	transfer.token = place;
	transfer.text = "";
	must(transfer_start(&bystander->sock, transfer));
}

/* Returns the token of the next status. */
static uint64_t await_success(const struct sock *sock)
{
	struct received got = receive(sock, NULL, 0, 0);

	if (!got.has_status || got.status.user_token >= IN_FLIGHT)
		fail("a good transfer was not reported");
	if (got.status.status != RDS_RDMA_SUCCESS)
		fail("a good transfer has status %d", got.status.status);
	return got.status.user_token;
}

static void keep_in_flight(struct bystander *bystander)
{
	struct slot slots[IN_FLIGHT];

	for (int place = 0; place < IN_FLIGHT; place++) {
		slots[place] = (struct slot){ .local = pages(BLOCK), .seed = place };
		move(bystander, slots, place, WRITE);
	}
	for (int busy = IN_FLIGHT; busy;) {
		uint64_t place = await_success(&bystander->sock);

		if (slots[place].direction == WRITE) {
			move(bystander, slots, place, READ);
			continue;
		}
		if (!has_pattern(slots[place].local, BLOCK, slots[place].seed))
			fail("block %" PRIu64 " came back wrong", slots[place].seed);
		bystander->verified++;
		if (bystander->stop)
			busy--;
		else
			move(bystander, slots, place, WRITE);
	}
}

static struct bystander *bystander_start(const struct sock *sock)
{
	struct bystander *bystander = (void *)shared_pages(sizeof(*bystander));
	size_t len = IN_FLIGHT * BLOCK;
	pid_t child;

	bystander->sock = pair_open_beside(sock);
	bystander->cookie = swap(region_get(&bystander->sock, shared_pages(len), len, 0));
	child = child_start();
	if (!child) {
		keep_in_flight(bystander);
		_exit(0);
	}
	bystander->child = child;
	return bystander;
}

static void await_progress(const struct bystander *bystander)
{
	uint64_t goal = bystander->verified + IN_FLIGHT;

	wait_until(child_has_finished(bystander->child) || bystander->verified >= goal);
	meet();
}

static void expect_no_harm(const struct sock *sock, unsigned int times,
			   void (*fault)(const struct sock *sock))
{
	struct bystander *bystander = bystander_start(sock);

	await_progress(bystander);
	while (times--) {
		fault(sock);
		meet();
		await_progress(bystander);
	}
	bystander->stop = true;
	wait_until(child_has_finished(bystander->child));
	meet();
}

/* An adapter's refusal breaks the link, and the CPU's does not. */
static void expect_resets_by_refusal(const struct sock *sock)
{
	uint64_t resets = peer_resets(sock);

	if (over_tcp(sock) ? resets : !resets)
		fail("the refusals cost %" PRIu64 " links", resets);
}

/* The child is left as the only holder of the socket. */
static pid_t start_owner(struct sock *sock, uint64_t *cookie)
{
	_Atomic uint64_t *shared = (void *)shared_pages(sizeof(*shared));
	pid_t child = child_start();

	if (!child) {
		*shared = region_get(sock, pages(BLOCK), BLOCK, 0);
		pause();
	}
	sock_close(sock);
	wait_until((*cookie = *shared));
	return child;
}

static void kill_an_owner(const struct sock *beside)
{
	struct sock sock = pair_open_beside(beside);
	uint64_t cookie = 0;
	pid_t owner = on(A) ? start_owner(&sock, &cookie) : 0;
	struct export export = export_of(cookie, NULL, BLOCK);

	if (on(B)) {
		transfer_until_refused(&sock, export, WRITE, pages(BLOCK));
		sock_close(&sock);
		return;
	}
	learn();
	must(kill(owner, SIGKILL));
	if (child_result(owner) != 128 + SIGKILL)
		fail("the owner failed before it was killed");
}

TEST_F(first_link, the_owner_of_a_key_that_is_in_use_is_killed)
{
	expect_no_harm(&self->sock, FAULTS, kill_an_owner);
	expect_resets_by_refusal(&self->sock);
}

static void use_stale_keys(const struct sock *sock)
{
	char *page = pages(PAGE);
	uint64_t cookie = region_get(sock, page, PAGE, 0), stale;

	must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	stale = swap(cookie);
	EXPECT_REFUSAL(transfer_run(sock, transfer_of(WRITE, stale, page, PAGE)));
	EXPECT_REFUSAL(transfer_run(sock, transfer_of(READ, stale, page, PAGE)));
}

TEST_F(first_link, both_hosts_use_stale_keys)
{
	expect_no_harm(&self->sock, scaled(3), use_stale_keys);
	expect_resets_by_refusal(&self->sock);
}

#define PIECE (256 * KIB)
#define PIECES (4 * MIB / PIECE)

/* Returns how many were cancelled before they had succeeded. */
static unsigned int start_and_cancel(const struct sock *sock, uint64_t cookie)
{
	struct transfer put = transfer_of(WRITE | RDS_RDMA_SILENT | RDS_RDMA_NOTIFY_ME, cookie,
					  pattern_pages(PIECE, 1), PIECE);
	unsigned int cancelled = 0;

	put.text = "";
	for (size_t i = 0; i < PIECES; i++)
		must(transfer_start(sock, put));
	must(cancel_sent(sock));
	for (size_t i = 0; i < PIECES; i++) {
		int status = transfer_status(sock, 0);

		if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_CANCELED)
			fail("a cancelled transfer has status %d", status);
		cancelled += status == RDS_RDMA_CANCELED;
	}
	return cancelled;
}

static void cancel_transfers(const struct sock *sock)
{
	start_and_cancel(sock, swap(region_get(sock, pages(PIECE), PIECE, 0)));
}

TEST_F(first_link, both_hosts_cancel_4_mib_of_transfers)
{
	expect_no_harm(&self->sock, scaled(2), cancel_transfers);
}

/* Host b hears no answer, so what its cancel finds on the link costs that link. */
static void cancel_unanswered_transfers(const struct sock *sock)
{
	uint64_t cookie = swap(region_get(sock, pages(PIECE), PIECE, 0));

	if (on(A))
		return;
	outage_begin(sock->transport);
	if (start_and_cancel(sock, cookie) != PIECES)
		fail("a transfer succeeded without an answer");
	outage_end();
	/* This is quicker than waiting out an attempt that met the outage. */
	must(reset_link(sock));
}

TEST_F(first_link, transfers_are_cancelled_during_an_outage)
{
	expect_no_harm(&self->sock, 1, cancel_unanswered_transfers);
}

TEST_HARNESS_MAIN
