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

TEST_F(on_tcp, pages_can_be_reused_once_their_cookie_is_back)
{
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

TEST_F(on_tcp, zero_copy_messages_survive_a_reset)
{
	struct sock sock = pair_open_spare(A);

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

TEST_F(on_tcp, a_cookie_stays_out_until_its_message_is_acknowledged)
{
	const struct sock *sock = &self->sock;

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
