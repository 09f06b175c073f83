// SPDX-License-Identifier: GPL-2.0
/* Host a sends from its own pages, and learns when it has them back. */
#include "lib/pair.h"
#include "lib/zerocopy.h"

static const size_t sizes[] = { 1, 100, PAGE, PAGE + 1, 70 * KIB, MIB, 8 };

#define COUNT ARRAY_SIZE(sizes)

/* Message and cookie number i, from an address that is not aligned. */
static char *send_from_pages(const struct sock *sock, uint32_t i)
{
	char *data = pages(sizes[i] + 3) + 3;

	zerocopy_enable(sock);
	set_send_limit(sock, 2 * MIB);
	pattern_fill(data, sizes[i], i);
	must(zerocopy_send(sock, data, sizes[i], i, 0));
	return data;
}

static void receive_all(const struct sock *sock)
{
	for (size_t i = 0; i < COUNT; i++)
		receive_numbered(sock, i, sizes[i]);
}

static void skip_unless_zerocopy(int transport)
{
	if (transport == RDS_TRANS_IB)
		skip_if_stock(A, "has zero-copy only on TCP");
}

TEST_F(linked, pages_can_be_reused_once_their_cookie_is_back)
{
	skip_unless_zerocopy(variant->transport);
	if (on(B)) {
		receive_all(&self->sock);
		return;
	}
	for (size_t i = 0; i < COUNT; i++) {
		char *data = send_from_pages(&self->sock, i);

		zerocopy_wait(&self->sock, i, 1);
		memset(data, 0, sizes[i]);
	}
}

TEST_F(linked, a_message_may_have_many_small_pieces)
{
	uint32_t cookie = 1;
	struct iovec pieces[300];
	struct control control = {};
	size_t step = 37, len = ARRAY_SIZE(pieces) * step;
	char *whole = pattern_pages(len, 9), *scattered = pages(2 * len);
	struct msghdr mh = {
		.msg_name = &self->sock.to,
		.msg_namelen = sizeof(self->sock.to.v4),
		.msg_iov = pieces,
		.msg_iovlen = ARRAY_SIZE(pieces),
		.msg_control = control.bytes,
	};

	skip_if_stock(A, "takes only a few pieces");
	if (on(B)) {
		receive_numbered(&self->sock, 9, len);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
		pieces[i] = (struct iovec){
			memcpy(scattered + 2 * i * step, whole + i * step, step), step
		};
	control_add(&control, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	mh.msg_controllen = control.len;
	zerocopy_enable(&self->sock);
	must(sendmsg(self->sock.fd, &mh, MSG_ZEROCOPY));
	zerocopy_wait(&self->sock, cookie, 1);
}

TEST_F(fresh, zero_copy_messages_survive_a_reset)
{
	struct sock sock = self->sock;

	skip_unless_zerocopy(variant->transport);
	greet(&sock);
	for (size_t i = 0; on(A) && i < COUNT; i++)
		send_from_pages(&sock, i);
	meet();
	break_link(&sock);
	if (on(A))
		zerocopy_wait(&sock, 0, COUNT);
	else
		receive_all(&sock);
	greet(&sock);
}

TEST_F(linked, a_cookie_stays_out_until_its_message_is_acknowledged)
{
	const struct sock *sock = &self->sock;

	skip_unless_zerocopy(variant->transport);
	if (on(B)) {
		receive_numbered(sock, 2, sizes[2]);
		meet();
		return;
	}
	outage_begin(variant->transport);
	send_from_pages(sock, 2);
	meet();
	EXPECT_EQ(0, zerocopy_completions(sock).num);
	outage_end();
	zerocopy_wait(sock, 2, 1);
}

/* Nobody has b's address, so nothing is ever transmitted. */
static struct sock toward_nobody(void)
{
	struct sock sock = pair_open_spare(A);

	if (on(B))
		undo_latest();
	meet();
	return sock;
}

TEST_F(on_tcp, cancel_returns_the_cookies_and_close_the_pages)
{
	struct sock sock;
	long pinned = pinned_pages();

	skip_if_stock(A, "blocks a first send until the peer answers");
	sock = toward_nobody();
	if (on(B))
		return;
	for (size_t i = 0; i < COUNT; i++)
		send_from_pages(&sock, i);
	must(cancel_sent(&sock));
	zerocopy_wait(&sock, 0, COUNT);
	send_from_pages(&sock, 5);
	sock_close(&sock);
	wait_until(pinned_pages() <= pinned);
}

TEST_HARNESS_MAIN
