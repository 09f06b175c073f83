// SPDX-License-Identifier: GPL-2.0
/*
 * A monitor on one host checks the other's RDS port, from the very address that
 * RDS uses. The link between them must not suffer for it.
 */
#include "lib/pair.h"
#include "lib/tcp.h"

#define CHECKS 4

static void connect_and_close(const struct sock *sock)
{
	for (int i = 0; i < CHECKS; i++) {
		close(tcp_dial(sock));
		tcp_abort(tcp_dial(sock));
	}
}

/* Less than a header, and then more. The listener may have hung up already. */
static void connect_and_send_junk(const struct sock *sock)
{
	static const char request[] =
		"GET /health HTTP/1.1\r\nHost: example.org\r\nAccept: */*\r\n\r\n";
	int brief = tcp_dial(sock), wordy = tcp_dial(sock);

	send(brief, request, 8, MSG_NOSIGNAL);
	close(brief);
	send(wordy, request, strlen(request), MSG_NOSIGNAL);
	tcp_wait_closed(wordy);
}

static void connect_and_stay_silent(const struct sock *sock)
{
	for (int i = 0; i < CHECKS; i++)
		tcp_dial(sock);
	sleep_ms(100 * slowness());
}

static void expect_no_harm(const struct sock *sock,
			   void (*check)(const struct sock *sock))
{
	uint64_t link = link_identity(sock);

	if (is_stock(A) && is_stock(B))
		skip("stock may take a check for one of its eight streams");
	traffic_during(sock, A, check);
	traffic_during(sock, B, check);
	wait_until(link_identity(sock) == link);
}

TEST_F(on_tcp, a_check_that_closes_at_once_disturbs_nothing)
{
	expect_no_harm(&self->sock, connect_and_close);
}

static void connect_to_own_port(const struct sock *sock)
{
	struct sock own = *sock;

	own.to = own.name;
	tcp_wait_closed(tcp_dial(&own));
}

TEST_F(on_tcp, a_check_from_the_same_host_is_hung_up_on)
{
	skip_if_any_stock("may take it for a peer");
	expect_no_harm(&self->sock, connect_to_own_port);
}

TEST_F(on_tcp, a_check_that_sends_junk_disturbs_nothing)
{
	expect_no_harm(&self->sock, connect_and_send_junk);
}

TEST_F(on_tcp, a_check_that_stays_silent_disturbs_nothing)
{
	expect_no_harm(&self->sock, connect_and_stay_silent);
}

TEST_F(on_tcp, a_silent_check_does_not_keep_a_link_from_coming_up)
{
	struct sock sock = pair_open_spare(A);

	skip_if_stock(B, "takes the check for its peer");
	tcp_dial(&sock);
	meet();
	greet(&sock);
}

TEST_HARNESS_MAIN
