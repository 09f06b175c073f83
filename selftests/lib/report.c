// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cookie.h"
#include "report.h"

int unused_port(const struct sock *sock)
{
	struct sock passing = sock_open_on(sock->transport, addr_at(sock->name, 0));

	sock_close(&passing);
	return addr_port(passing.name);
}

void control_add_delivery(struct control *control, uint64_t token)
{
	struct rds_send_report_args args = { .user_token = token };

	control_add(control, RDS_CMSG_SEND_REPORT, &args, sizeof(args));
}

void send_tracked(const struct sock *sock, const char *text, uint64_t token)
{
	struct control control = {};

	control_add_delivery(&control, token);
	must(send_with(sock, text, strlen(text), &control, 0));
}

int delivery_of(const struct sock *sock, const char *text)
{
	uint64_t token = new_token();

	send_tracked(sock, text, token);
	return transfer_status(sock, token);
}

int probe_of(const struct sock *sock)
{
	struct rds_send_report_args args = { new_token(), RDS_REPORT_PROBE };

	must(send_control(sock, "", RDS_CMSG_SEND_REPORT, &args, sizeof(args)));
	return transfer_status(sock, args.user_token);
}

int cancel_token(const struct sock *sock, uint64_t token)
{
	struct rds_cancel_token_args args = { .user_token = token };

	return set_raw(sock->fd, RDS_CANCEL_TOKEN, &args, sizeof(args));
}

void monitor_peers(const struct sock *sock, bool on)
{
	must(set_option(sock->fd, SOL_RDS, RDS_PEER_MONITOR, on));
}

static bool is_about(const struct rds_cmsg_peer_event *event, const union addr *addr)
{
	struct in6_addr mapped = { .s6_addr16[5] = 0xffff };

	if (addr->any.sa_family == AF_INET6)
		return IN6_ARE_ADDR_EQUAL(&event->addr, &addr->v6.sin6_addr) &&
		       event->scope_id == addr->v6.sin6_scope_id;
	mapped.s6_addr32[3] = addr->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&event->addr, &mapped) && !event->scope_id;
}

struct rds_cmsg_peer_event peer_event(const struct sock *sock)
{
	struct received got;

	do {
		got = receive(sock, NULL, 0, MSG_TRUNC);
		if (got.len < 0)
			fail("waiting for a peer event: %m");
		if (!got.has_peer || got.len || got.from_len)
			fail("something else came instead of a peer event");
	} while (!is_about(&got.peer, &sock->to));
	return got.peer;
}

void expect_peer(const struct sock *sock, int state, int flags)
{
	struct rds_cmsg_peer_event event = peer_event(sock);

	if (event.state != state || event.flags != flags || event.tos != sock->tos)
		fail("a peer on TOS %d has state %d and flags %#x, not %d and %#x", event.tos,
		     event.state, event.flags, state, flags);
}

bool has_no_event(const struct sock *sock)
{
	for (;;) {
		struct received got = receive(sock, NULL, 0, MSG_DONTWAIT);

		if (got.len < 0)
			return errno == EAGAIN;
		if (!got.has_peer || is_about(&got.peer, &sock->to))
			return false;
	}
}

ssize_t send_with_deadline(const struct sock *sock, const char *text, uint64_t token, uint32_t ms)
{
	struct control control = {};

	control_add_delivery(&control, token);
	control_add(&control, RDS_CMSG_DEADLINE, &ms, sizeof(ms));
	return send_with(sock, text, strlen(text), &control, 0);
}

int watch_port(const struct sock *sock, bool on)
{
	return set_raw(sock->fd, on ? RDS_PORT_WATCH : RDS_PORT_UNWATCH, &sock->to,
		       sizeof(sock->to));
}

struct rds_cmsg_port_event port_event(const struct sock *sock)
{
	struct received got = receive(sock, NULL, 0, MSG_TRUNC);

	if (got.len < 0)
		fail("waiting for a port event: %m");
	if (!got.has_port || got.len || got.from_len)
		fail("something else came instead of a port event");
	return got.port;
}

void expect_port(const struct sock *sock, int state, int flags)
{
	struct rds_cmsg_port_event event = port_event(sock);
	struct in6_addr host = addr_as_ipv6(sock->to);

	if (!IN6_ARE_ADDR_EQUAL(&event.addr, &host) || ntohs(event.port) != addr_port(sock->to))
		fail("the event is about another port");
	if (event.state != state || event.flags != flags)
		fail("the port has state %d and flags %#x, not %d and %#x", event.state,
		     event.flags, state, flags);
}
