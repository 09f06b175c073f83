// SPDX-License-Identifier: GPL-2.0
/*
 * An ordinary ping goes first, because this host's kernel gives two answers to a port probe from
 * what it remembers: that the port is congested, and that the host is a stock one. The ping shows
 * that the host is still there. On a new link it also waits for the congestion map, which comes
 * before its answer.
 */
#include <errno.h>

#include "common/socket.h"
#include "common/util.h"
#include "common/wait.h"
#include "probe.h"

struct exchange {
	int fd;
	struct rds_inbox *inbox;
	const union rds_address *port;
	uint64_t deadline;
	uint64_t round_trip;
};

/* Anyone may send to this socket's port. */
static bool is_answer(const struct exchange *exchange, const struct rds_event *event)
{
	return event->type != RDS_EVENT_MESSAGE ||
	       (rds_same_host(&event->message.from, exchange->port) &&
		!rds_address_port(&event->message.from));
}

/* Returns NULL if no answer comes in time. */
static const struct rds_event *await_answer(struct exchange *exchange, enum rds_event_type type,
					    uint64_t sent_at)
{
	for (;;) {
		const struct rds_event *event = rds_next_event(exchange->inbox, MSG_DONTWAIT);

		if (event && event->type == type && is_answer(exchange, event)) {
			exchange->round_trip = clock_now() - sent_at;
			return event;
		}
		if (!event && errno != EAGAIN)
			die("cannot receive: %s", rds_strerror(errno));
		if (interrupts_seen() || clock_now() >= exchange->deadline)
			return NULL;
		if (!event)
			wait_for(exchange->fd, POLLIN, exchange->deadline);
	}
}

static noreturn void explain_send_error(const struct exchange *exchange)
{
	int error = errno;

	die("cannot send to %s: %s", address_name(exchange->port), rds_strerror(error));
}

static bool host_answers(struct exchange *exchange)
{
	union rds_address host = address_at_port(exchange->port, 0);
	uint64_t sent_at = clock_now();

	if (rds_send(exchange->fd, &host, NULL, 0, NULL, MSG_DONTWAIT))
		explain_send_error(exchange);
	return await_answer(exchange, RDS_EVENT_MESSAGE, sent_at);
}

/* Returns false if the port is congested. */
static bool send_probe(const struct exchange *exchange)
{
	struct rds_extras extras = { .report = 1, .flags = RDS_REPORT_PROBE };

	if (!rds_send(exchange->fd, exchange->port, NULL, 0, &extras, MSG_DONTWAIT))
		return true;
	if (errno != ENOBUFS)
		explain_send_error(exchange);
	return false;
}

static enum port_state state_of(int status)
{
	if (status == RDS_RDMA_SUCCESS)
		return PORT_LISTENING;
	if (status == RDS_RDMA_NO_PORT)
		return PORT_CLOSED;
	if (status != RDS_RDMA_UNSUPPORTED)
		die("the probe failed: %s", rds_strstatus(status));
	return PORT_UNKNOWN;
}

static struct finding ask(struct exchange *exchange)
{
	struct finding finding = { .state = PORT_CONGESTED, .round_trip = exchange->round_trip };
	const struct rds_event *answer;

	/* A probe is dropped if the host restarts under it. */
	do {
		uint64_t sent_at = clock_now();

		if (!send_probe(exchange))
			return finding;
		answer = await_answer(exchange, RDS_EVENT_COMPLETION, sent_at);
	} while (answer && answer->completion.status == RDS_RDMA_DROPPED &&
		 clock_now() < exchange->deadline);

	if (!answer || answer->completion.status == RDS_RDMA_DROPPED)
		return (struct finding){ .state = PORT_HOST_DOWN };
	finding.state = state_of(answer->completion.status);
	if (finding.state != PORT_UNKNOWN)
		finding.round_trip = exchange->round_trip;
	return finding;
}

/* The first event of a subscription says how long the port's oldest message has waited. */
static void ask_if_stuck(struct exchange *exchange, struct finding *finding)
{
	const struct rds_event *answer;

	if (rds_subscribe(exchange->fd, exchange->port))
		die("cannot watch the port: %s", rds_strerror(errno));
	answer = await_answer(exchange, RDS_EVENT_PORT, clock_now());
	if (answer && answer->port.unread_ms >= STUCK_MS) {
		finding->state = PORT_STUCK;
		finding->unread_ms = answer->port.unread_ms;
	}
}

struct finding probe_port(int fd, const union rds_address *port, uint64_t deadline)
{
	struct exchange exchange = {
		.fd = fd,
		.inbox = rds_inbox_new(fd, 0, 1),
		.port = port,
		.deadline = deadline,
	};
	struct finding finding = { .state = PORT_HOST_DOWN };

	if (!exchange.inbox)
		die("cannot make an inbox: %m");
	if (host_answers(&exchange))
		finding = ask(&exchange);
	else
		finding.was_congested = !send_probe(&exchange);
	if (finding.state == PORT_LISTENING)
		ask_if_stuck(&exchange, &finding);
	rds_inbox_free(exchange.inbox);
	return finding;
}
