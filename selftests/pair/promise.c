// SPDX-License-Identifier: GPL-2.0
/*
 * Once a has released a key, its buffer is its own again, whatever b is doing.
 * Every case tries each way to release one.
 */
#include <signal.h>

#include "lib/ctl.h"
#include "lib/export.h"
#include "lib/pair.h"

#define LEN (16 * KIB)

/* What b writes, and what a puts in the buffer once it has it back. */
#define LATE 0x11
#define SECRET 0xee

static const struct way {
	const char *name;
	bool classic;
	enum { UNBIND, UNBIND_NOTIFY, REBIND, FREE, INVALIDATE, CLOSE, EXIT } release;
} ways[] = {
	{ "an unbind", false, UNBIND },
	{ "an unbind with a status", false, UNBIND_NOTIFY },
	{ "a rebind", false, REBIND },
	{ "closing on a window", false, CLOSE },
	{ "dying with a window", false, EXIT },
	{ "RDS_FREE_MR", true, FREE },
	{ "RDS_FREE_MR with RDS_RDMA_INVALIDATE", true, INVALIDATE },
	{ "closing on a classic key", true, CLOSE },
	{ "dying with a classic key", true, EXIT },
};

/* A request of a's, on a socket of its own, for b to fill or fetch a buffer. */
struct request {
	const struct way *way;
	struct sock sock;
	struct export export;
	uint64_t handle;
	pid_t child;
};

static uint64_t send_cookie(struct request *request)
{
	const struct sock *sock = &request->sock;
	uint64_t cookie;

	if (request->way->classic)
		return region_map(sock, request->export.start, LEN, 0);
	request->handle = pool_add(sock, request->export.start, LEN, RDS_ACCESS_ALL);
	cookie = window_bind(sock, window_of(request->handle, 0, LEN, RDS_ACCESS_ALL));
	must(cookie_send(sock, cookie));
	return cookie;
}

/* The child ends up as the only holder of this socket, and holds no other. */
static uint64_t send_cookie_from_child(struct request *request)
{
	volatile uint64_t *cookie = (void *)shared_pages(PAGE);
	int fd = request->sock.fd;

	request->child = child_start();
	if (!request->child) {
		must(close_range(STDERR_FILENO + 1, fd - 1, 0));
		must(close_range(fd + 1, ~0U, 0));
		*cookie = send_cookie(request);
		pause();
	}
	sock_close(&request->sock);
	wait_until(*cookie);
	return *cookie;
}

/* Host b is also told the cookie behind RDS's back, since the message may be held up. */
static struct request request_on(struct sock sock, const struct way *way)
{
	struct request request = { .way = way, .sock = sock, .export.start = shared_pages(LEN) };
	uint64_t cookie = 0;

	if (on(A))
		cookie = way->release == EXIT ? send_cookie_from_child(&request) :
						send_cookie(&request);
	request.export = export_of(cookie, request.export.start, LEN);
	return request;
}

static void unbind_and_await_status(const struct sock *sock, uint64_t cookie)
{
	struct rds_window_args args = { .old_cookie = cookie, .flags = RDS_RDMA_NOTIFY_ME };
	struct received got;

	must(window_try(sock, args, NULL));
	do {
		got = receive(sock, NULL, 0, 0);
		must(got.len);
	} while (!got.has_status);
}

/* The new window is over the same buffer, and must not revive the old key. */
static void rebind(const struct request *request)
{
	struct rds_window_args args = window_of(request->handle, 0, LEN, RDS_ACCESS_ALL);

	args.old_cookie = request->export.cookie;
	window_bind(&request->sock, args);
}

static void release(struct request *request)
{
	switch (request->way->release) {
	case UNBIND:
		must(window_unbind(&request->sock, request->export.cookie));
		break;
	case UNBIND_NOTIFY:
		unbind_and_await_status(&request->sock, request->export.cookie);
		break;
	case REBIND:
		rebind(request);
		break;
	case FREE:
		must(region_free(&request->sock, request->export.cookie, 0));
		break;
	case INVALIDATE:
		must(region_free(&request->sock, request->export.cookie, RDS_RDMA_INVALIDATE));
		break;
	case CLOSE:
		sock_close(&request->sock);
		break;
	case EXIT:
		/* Not child_result(), whose pauses would give a late write time. */
		must(kill(request->child, SIGKILL));
		must(waitpid(request->child, NULL, 0));
	}
}

static void reuse(struct request *request)
{
	release(request);
	memset(request->export.start, SECRET, LEN);
}

static void expect_untouched(const struct request *request)
{
	for (size_t i = 0; on(A) && i < LEN; i++)
		if ((uint8_t)request->export.start[i] != SECRET)
			fail("byte %zu changed after %s", i, request->way->name);
}

static char *late_data(void)
{
	return memset(pages(LEN), LATE, LEN);
}

/* From @sock, so that the statuses do not mix with the request. */
static void start_answer(struct sock sock, const struct request *request)
{
	sock.to = request->sock.to;
	must(transfer_start(&sock, transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, request->export.cookie,
					       late_data(), LEN)));
}

static void time_out(struct request *requests, size_t count)
{
	char answer;

	set_timeout(requests->sock.fd, SO_RCVTIMEO, 20);
	if (error_of(recv(requests->sock.fd, &answer, 1, 0)) != ETIMEDOUT)
		fail("the request did not time out");
	for (size_t i = 0; i < count; i++)
		reuse(&requests[i]);
}

static void expect_all_in_vain(const struct sock *sock, const struct request *requests,
			       size_t count)
{
	for (size_t i = 0; on(B) && i < count; i++) {
		int status = transfer_status(sock, 0);

		if (!is_refusal(status))
			fail("a late answer has status %d", status);
	}
	greet(sock);
	for (size_t i = 0; i < count; i++)
		expect_untouched(&requests[i]);
}

static void expect_all_refused(const struct sock *sock, const struct request *requests,
			       size_t count)
{
	meet();
	for (size_t i = 0; on(B) && i < count; i++) {
		start_answer(*sock, &requests[i]);
		if (transfer_status(sock, 0) != RDS_RDMA_REMOTE_ERROR)
			fail("a write was not refused after %s", requests[i].way->name);
	}
	greet(sock);
	for (size_t i = 0; i < count; i++)
		expect_untouched(&requests[i]);
}

/* Host a hears nothing: no ack, and not the answers, which b's side keeps repeating. */
static void answer_into_outage(const struct sock *sock, struct request *requests, size_t count,
			       bool link_down)
{
	if (on(A))
		outage_begin(sock->transport);
	if (on(A) && link_down)
		break_link_here(sock);
	for (size_t i = 0; i < count; i++)
		requests[i] = request_on(pair_open_beside(sock), &ways[i]);
	for (size_t i = 0; on(B) && i < count; i++)
		start_answer(*sock, &requests[i]);
	meet();
	if (on(A)) {
		time_out(requests, count);
		outage_end();
	}
	expect_all_in_vain(sock, requests, count);
}

TEST_F(exporting, a_write_that_is_on_its_way_never_lands)
{
	struct request requests[ARRAY_SIZE(ways)];

	skip_if_stock(A, "lets it land");
	/* Stock drops all transfers behind the first that is refused. */
	answer_into_outage(&self->sock, requests, is_stock(B) ? 1 : ARRAY_SIZE(ways), false);
	if (!is_stock(B))
		expect_all_refused(&self->sock, requests, ARRAY_SIZE(ways));
}

TEST_F(on_tcp, a_write_that_waits_for_a_link_never_lands)
{
	struct request requests[ARRAY_SIZE(ways)];

	skip_unless_transfers(variant->transport);
	answer_into_outage(&self->sock, requests, ARRAY_SIZE(ways), true);
}

/*
 * Host b allows no link on the requests' lane, so they stay queued for as long as we
 * like, while its writes come by another.
 */
TEST_F(on_rdma, no_write_lands_while_the_request_waits_for_a_link)
{
	struct request requests[ARRAY_SIZE(ways)];
	int lane;

	skip_if_any_stock("has no zones with which to keep a link down");
	lane = fresh_lane();
	if (on(B))
		zone_add("shut", lane, "owner 0 peer 127.0.0.1");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		requests[i] = request_on(pair_open_lane(AF_INET, on(A) ? lane : 0), &ways[i]);
	if (on(A))
		time_out(requests, ARRAY_SIZE(ways));
	expect_all_refused(&self->sock, requests, ARRAY_SIZE(ways));
	if (on(B)) {
		EXPECT_TRUE(has_nothing(&requests->sock));
		ctl("zone del shut");
		EXPECT_EQ(requests->export.cookie, cookie_receive(&requests->sock));
	}
}

/* What the cases above guard against. The request is lost, so it stays unacknowledged. */
TEST_F(on_rdma, on_stock_the_late_write_lands)
{
	static const struct way invalidate = { "RDS_FREE_MR", true, INVALIDATE };
	struct request request;

	if (!is_stock(A))
		skip("only stock lets it land");
	if (on(B))
		outage_begin(variant->transport);
	request = request_on(pair_open_beside(&self->sock), &invalidate);
	if (on(A))
		time_out(&request, 1);
	meet();
	if (on(B))
		start_answer(self->sock, &request);
	else
		wait_until(request.export.start[0] == LATE);
	meet();
	if (on(B)) {
		outage_end();
		transfer_status(&self->sock, 0);
	}
}

static void race(const struct sock *sock, const struct way *way, uint64_t direction)
{
	long pinned = pinned_pages();
	struct request request = request_on(pair_open_beside(sock), way);
	char *local = late_data();

	if (on(A)) {
		learn();
		reuse(&request);
		if (request.sock.fd < 0 && pinned_pages() > pinned)
			fail("pages are still pinned after %s", way->name);
	} else {
		cookie_receive(&request.sock);
		transfer_until_refused(&request.sock, request.export, direction, local);
		if (memchr(local, SECRET, LEN))
			fail("the buffer was read after %s", way->name);
	}
	greet(sock);
	expect_untouched(&request);
	if (request.sock.fd >= 0)
		sock_close(&request.sock);
}

TEST_F(extended, no_write_lands_after_a_release_that_it_races_with)
{
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		race(&self->sock, &ways[i], WRITE);
}

TEST_F(extended, no_read_sees_what_follows_a_release_that_it_races_with)
{
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		race(&self->sock, &ways[i], READ);
}

TEST_HARNESS_MAIN
