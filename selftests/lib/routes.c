// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <unistd.h>

#include "link.h"
#include "routes.h"

#include <linux/genetlink.h>

/* This is more than the routes or the channels that a peer can have. */
#define MAX_REPORTS 128

/* The reports about one socket's peer. */
struct dump {
	const struct sock *sock;
	size_t count;
	struct peer_report reports[MAX_REPORTS];
};

struct request {
	struct nlmsghdr header;
	struct genlmsghdr genl;
	struct nlattr attribute;
	char value[sizeof(struct in6_addr)];
};

static struct request request_of(int family, int command, int flags)
{
	return (struct request){
		.header = { NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST | flags },
		.genl = { command, RDS_GENL_VERSION },
	};
}

static void set_attribute(struct request *request, int type, const void *value, size_t size)
{
	request->attribute = (struct nlattr){ NLA_HDRLEN + size, type };
	memcpy(request->value, value, size);
	request->header.nlmsg_len += NLA_ALIGN(request->attribute.nla_len);
}

/* Copies the attribute @type to @value. Returns false, with @value unchanged, if it is absent. */
static bool get_attribute(const struct nlmsghdr *message, int type, void *value, size_t size)
{
	size_t at = NLMSG_LENGTH(GENL_HDRLEN);

	while (at + NLA_HDRLEN <= message->nlmsg_len) {
		const struct nlattr *attribute = (const void *)message + at;

		if ((attribute->nla_type & NLA_TYPE_MASK) == type) {
			if (attribute->nla_len != NLA_HDRLEN + size)
				fail("attribute %d has the length %u", type, attribute->nla_len);
			memcpy(value, attribute + 1, size);
			return true;
		}
		at += NLA_ALIGN(attribute->nla_len);
	}
	return false;
}

#define GET(message, name, field) get_attribute(message, RDS_A_PEER_##name, &(field), sizeof(field))

/* Sends @request, and passes each answer to @take until the end of the dump or the ack. */
static void transact(const struct request *request,
		     void (*take)(const struct nlmsghdr *message, void *context), void *context)
{
	int fd = must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC));
	uint32_t buffer[32 * KIB / sizeof(uint32_t)];
	struct nlmsghdr *message = NULL;
	int left = 0, error;

	must(send(fd, request, request->header.nlmsg_len, 0));
	for (;; message = NLMSG_NEXT(message, left)) {
		if (left <= 0) {
			left = must(recv(fd, buffer, sizeof(buffer), 0));
			message = (void *)buffer;
		}
		if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
			break;
		if (take)
			take(message, context);
	}
	close(fd);
	memcpy(&error, NLMSG_DATA(message), sizeof(error));
	if (error < 0)
		fail("generic netlink command %d: %s", request->genl.cmd, strerror(-error));
}

static void take_family(const struct nlmsghdr *message, void *id)
{
	get_attribute(message, CTRL_ATTR_FAMILY_ID, id, sizeof(uint16_t));
}

/* The ID is looked up each time, because it changes when the modules are reloaded. */
static int family_id(void)
{
	struct request request = request_of(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	uint16_t id = 0;

	set_attribute(&request, CTRL_ATTR_FAMILY_NAME, RDS_GENL_NAME, sizeof(RDS_GENL_NAME));
	transact(&request, take_family, &id);
	return id;
}

static bool is_about(const struct nlmsghdr *message, const struct sock *sock)
{
	struct in6_addr local, remote;
	uint8_t tos, transport;

	if (!GET(message, LOCAL, local) || !GET(message, ADDRESS, remote) ||
	    !GET(message, TOS, tos) || !GET(message, TRANSPORT, transport))
		fail("a message of the dump names no peer");
	return addr_is(sock->name, local) && addr_is(sock->to, remote) && tos == sock->tos &&
	       (transport == RDS_TRANS_TCP) == (sock->transport == RDS_TRANS_TCP);
}

static void take_report(const struct nlmsghdr *message, void *context)
{
	struct peer_report report = {};
	struct dump *dump = context;

	if (!is_about(message, dump->sock))
		return;
	GET(message, ROUTE_LOCAL, report.route.local);
	GET(message, ROUTE_REMOTE, report.route.remote);
	GET(message, ROUTE_TRANSPORT, report.route.transport);
	GET(message, ROUTE_STATE, report.route_state);
	GET(message, STATE, report.state);
	GET(message, CHANNEL, report.channel);
	GET(message, CHANNELS, report.channels);
	GET(message, MOVE_CAUSE, report.move_cause);
	GET(message, MOVES, report.moves);
	GET(message, RESETS, report.resets);
	GET(message, TX_MESSAGES, report.tx_messages);
	report.has_protocol = GET(message, PROTOCOL, report.protocol);
	report.direct = get_attribute(message, RDS_A_PEER_DIRECT, &report.direct, 0);
	if (dump->count == MAX_REPORTS)
		fail("the dump has too many messages about one peer");
	dump->reports[dump->count++] = report;
}

/* The result is valid until the next call. */
static const struct dump *dump_of(const struct sock *sock, int command)
{
	struct request request = request_of(family_id(), command, NLM_F_DUMP);
	static struct dump dump;

	dump.sock = sock;
	dump.count = 0;
	transact(&request, take_report, &dump);
	return &dump;
}

static struct route route_between(union addr local, union addr remote, int transport)
{
	return (struct route){ addr_as_ipv6(local), addr_as_ipv6(remote), transport };
}

struct route own_route(const struct sock *sock, int transport)
{
	return route_between(sock->name, sock->to, transport);
}

struct route first_cable_route(int transport)
{
	return route_between(host_addr(this_side(), AF_INET), host_addr(other_side(), AF_INET),
			     transport);
}

static bool route_equal(const struct route *one, const struct route *other)
{
	return IN6_ARE_ADDR_EQUAL(&one->local, &other->local) &&
	       IN6_ARE_ADDR_EQUAL(&one->remote, &other->remote) &&
	       one->transport == other->transport;
}

struct peer_report peer_report(const struct sock *sock)
{
	const struct dump *dump = dump_of(sock, RDS_CMD_PEER_GET);

	if (dump->count != 1)
		fail("the socket's peer is listed %zu times", dump->count);
	return dump->reports[0];
}

struct peer_report channel_report(const struct sock *sock, unsigned int channel)
{
	const struct dump *dump = dump_of(sock, RDS_CMD_CHANNEL_GET);

	for (size_t i = 0; i < dump->count; i++)
		if (dump->reports[i].channel == channel)
			return dump->reports[i];
	return (struct peer_report){};
}

bool channel_is_on(const struct sock *sock, unsigned int channel, struct route route)
{
	struct peer_report report = channel_report(sock, channel);

	return report.state == RDS_LINK_UP && route_equal(&report.route, &route);
}

int route_state(const struct sock *sock, struct route route)
{
	const struct dump *dump = dump_of(sock, RDS_CMD_ROUTE_GET);

	for (size_t i = 0; i < dump->count; i++)
		if (route_equal(&dump->reports[i].route, &route))
			return dump->reports[i].route_state;
	return NO_SUCH_ROUTE;
}

static void change_address(int command)
{
	struct in6_addr address = addr_as_ipv6(host_addr(this_side(), AF_INET));
	struct request request = request_of(family_id(), command, NLM_F_ACK);

	set_attribute(&request, RDS_A_PEER_LOCAL, &address, sizeof(address));
	transact(&request, NULL, NULL);
}

void first_cable_offer(void)
{
	change_address(RDS_CMD_ADDRESS_ADD);
}

void first_cable_withdraw(void)
{
	change_address(RDS_CMD_ADDRESS_DEL);
}

struct sock single_channel_on_cable(enum cable_subnet subnet, int transport)
{
	struct sock sock;

	skip_if_any_stock("has only one route");
	cable_begin(subnet);
	sysctl_set(MAX_CHANNELS, 1);
	sock = cable_open(transport);
	greet(&sock);
	return sock;
}
