// SPDX-License-Identifier: GPL-2.0
/* A call of host a's that a signal interrupts, or that fails, can be made again as it was. */
#include "lib/full.h"
#include "lib/interrupt.h"
#include "lib/pair.h"
#include "lib/window.h"

#define SIZE (64 * KIB)
#define BATCH 3
#define UNTOUCHED 0x5555555555555555

/* The child is asleep in its call before each of the signals, and after them. */
static void interrupt_twice(pid_t child)
{
	for (int i = 0; i < 2; i++) {
		child_wait_asleep(child);
		interrupt(child);
	}
	child_wait_asleep(child);
}

/* A child runs @call, which meets a full send buffer and signals, and must then succeed. */
static void restart_sender(const struct sock *sock, void (*call)(const struct sock *sock))
{
	pid_t child;

	send_buffer_fill(sock, SIZE);
	catch_interrupts(SA_RESTART);
	child = child_start();
	if (!child) {
		call(sock);
		_exit(0);
	}
	interrupt_twice(child);
	send_buffer_free(sock);
	if (child_result(child))
		fail("the restarted call failed");
}

struct message {
	struct iovec pieces[2];
	union addr name;
};

static struct msghdr header_of(struct message *message, char *data)
{
	message->pieces[0] = (struct iovec){ data, 5 };
	message->pieces[1] = (struct iovec){ data + 5, SIZE - 5 };
	return (struct msghdr){
		.msg_name = &message->name,
		.msg_namelen = sizeof(message->name.v4),
		.msg_iov = message->pieces,
		.msg_iovlen = ARRAY_SIZE(message->pieces),
	};
}

static void send_one(const struct sock *sock)
{
	struct message message = { .name = sock->to };
	struct msghdr msg = header_of(&message, pattern_pages(SIZE, 0));

	if (must(sendmsg(sock->fd, &msg, 0)) != SIZE)
		fail("sendmsg gave the wrong length");
}

TEST_F(linked, a_restarted_sendmsg_sends_its_message_whole_and_once)
{
	if (on(A))
		restart_sender(&self->sock, send_one);
	else
		receive_numbered(&self->sock, 0, SIZE);
	greet(&self->sock);
}

static void send_batch(const struct sock *sock)
{
	struct message messages[BATCH];
	struct mmsghdr batch[BATCH];

	for (int i = 0; i < BATCH; i++) {
		messages[i].name = sock->to;
		batch[i].msg_hdr = header_of(&messages[i], pattern_pages(SIZE, i));
	}
	if (must(sendmmsg(sock->fd, batch, BATCH, 0)) != BATCH)
		fail("sendmmsg sent only a part");
	for (int i = 0; i < BATCH; i++)
		if (batch[i].msg_len != SIZE)
			fail("message %d has the length %u", i, batch[i].msg_len);
}

TEST_F(linked, a_restarted_sendmmsg_sends_each_message_whole_and_once)
{
	if (on(A))
		restart_sender(&self->sock, send_batch);
	for (int i = 0; on(B) && i < BATCH; i++)
		receive_numbered(&self->sock, i, SIZE);
	greet(&self->sock);
}

static void receive_one(const struct sock *sock)
{
	struct message message = {};
	char *data = pages(SIZE);
	struct msghdr msg = header_of(&message, data);

	if (must(recvmsg(sock->fd, &msg, 0)) != SIZE || !has_pattern(data, SIZE, 3) ||
	    !addr_equal(message.name, sock->to))
		fail("recvmsg gave the wrong message");
}

TEST_F(linked, a_restarted_recvmsg_gets_its_message_whole)
{
	pid_t child;

	if (on(B)) {
		meet();
		send_numbered(&self->sock, 3, SIZE);
		return;
	}
	catch_interrupts(SA_RESTART);
	child = child_start();
	if (!child) {
		receive_one(&self->sock);
		_exit(0);
	}
	interrupt_twice(child);
	meet();
	EXPECT_EQ(0, child_result(child));
}

/* The control message that offers a page. The cookie's variable is shared with children. */
static struct {
	struct control control;
	char *memory;
	uint64_t *cookie;
} offer;

static void offer_begin(void)
{
	offer.memory = shared_pages(PAGE);
	offer.cookie = (uint64_t *)shared_pages(sizeof(*offer.cookie));
	*offer.cookie = UNTOUCHED;
}

static void offer_region(const struct sock *sock)
{
	struct rds_get_mr_args args = region_args(offer.memory, PAGE, 0, offer.cookie);

	control_add(&offer.control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

static struct rds_window_args offered_window(const struct sock *sock)
{
	struct rds_window_args args;

	skip_if_stock(A, "has no windows");
	args = window_of(pool_add(sock, offer.memory, PAGE, RDS_ACCESS_WRITE), 0, PAGE,
			 RDS_ACCESS_WRITE);
	args.cookie_addr = (uintptr_t)offer.cookie;
	return args;
}

static void offer_window(const struct sock *sock)
{
	struct rds_window_args args = offered_window(sock);

	control_add(&offer.control, RDS_CMSG_WINDOW_BIND, &args, sizeof(args));
}

/* The old cookie is in another variable than the one that is to get the new. */
static void offer_rebind(const struct sock *sock)
{
	struct rds_window_args args = offered_window(sock);

	args.old_cookie = window_bind(sock, args);
	control_add(&offer.control, RDS_CMSG_WINDOW_BIND, &args, sizeof(args));
}

static int try_offer(const struct sock *sock, int flags)
{
	return error_of(send_with(sock, "offer", 5, &offer.control, flags));
}

static void send_offer(const struct sock *sock)
{
	if (try_offer(sock, 0))
		fail("sending the offer: %m");
}

static void expect_untouched(int wanted, int error)
{
	if (error != wanted)
		fail("the send gave error %d, not %d", error, wanted);
	if (*offer.cookie != UNTOUCHED)
		fail("a send that gave error %d left %#llx at cookie_addr", error,
		     (unsigned long long)*offer.cookie);
}

static void fail_on_a_congested_port(const struct sock *sock)
{
	struct sock slow = sock_open_on(sock->transport, addr_at(sock->name, 0)), near = *sock;

	near.to = slow.name;
	set_receive_limit(&slow, SIZE / 2);
	send_numbered(&near, 0, SIZE);
	expect_untouched(ENOBUFS, try_offer(&near, MSG_DONTWAIT));
}

static void fail_on_a_full_buffer(const struct sock *sock)
{
	pid_t child;

	send_buffer_fill(sock, SIZE);
	expect_untouched(EAGAIN, try_offer(sock, MSG_DONTWAIT));
	set_timeout(sock->fd, SO_SNDTIMEO, 10);
	expect_untouched(ETIMEDOUT, try_offer(sock, 0));
	set_timeout(sock->fd, SO_SNDTIMEO, timeout_ms());

	catch_interrupts(0);
	child = child_start();
	if (!child)
		_exit(try_offer(sock, 0));
	child_wait_asleep(child);
	interrupt(child);
	expect_untouched(EINTR, child_result(child));
	send_buffer_free(sock);
}

/* After every way to fail, the same arguments succeed. Host b then writes through the cookie. */
static void check_offer(const struct sock *sock, void (*prepare)(const struct sock *sock))
{
	if (on(A)) {
		offer_begin();
		prepare(sock);
		fail_on_a_full_buffer(sock);
		fail_on_a_congested_port(sock);
		restart_sender(sock, send_offer);
		tell(*offer.cookie);
		hear(sock, "done");
		if (!has_pattern(offer.memory, PAGE, 7))
			fail("the cookie does not lead to the memory that was offered");
	} else {
		uint64_t cookie = hear(sock, "offer").cookie;

		if (cookie != learn())
			fail("the cookie that came is not the one that was stored");
		if (transfer_run(sock, transfer_of(WRITE, cookie, pattern_pages(PAGE, 7), PAGE)))
			fail("the cookie does not work");
	}
	greet(sock);
}

TEST_F(exporting, a_failed_send_with_a_registration_leaves_the_cookies_variable)
{
	check_offer(&self->sock, offer_region);
}

TEST_F(exporting, a_failed_send_with_a_window_bind_leaves_the_cookies_variable)
{
	check_offer(&self->sock, offer_window);
}

TEST_F(exporting, a_failed_send_with_a_rebind_leaves_the_cookies_variable)
{
	check_offer(&self->sock, offer_rebind);
}

TEST_HARNESS_MAIN
