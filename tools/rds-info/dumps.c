// SPDX-License-Identifier: GPL-2.0
#include "common/address.h"
#include "netlink/kernel.h"
#include "netlink/names.h"
#include "netlink/route.h"
#include "dumps.h"
#include "metrics.h"

/* A figure is a metric that takes its value from an attribute. */
struct figure {
	int type;
	struct metric metric;
};

#define FIGURE(attribute, suffix, text, ...) \
	{ RDS_A_##attribute, { .name = (suffix), .help = (text), __VA_ARGS__ } }

static const struct figure peer_figures[] = {
	FIGURE(PEER_STATE_AGE, "peer_state_age_seconds", "How long it has been in its state.",
	       .in_milliseconds = true),
	FIGURE(PEER_UNSENT, "peer_unsent_messages", "Messages that wait to be transmitted."),
	FIGURE(PEER_UNACKED, "peer_unacked_messages", "Messages that wait for their ack."),
	FIGURE(PEER_CONGESTED, "peer_congested_ports", "Ports of the peer that are congested."),
	FIGURE(PEER_TX_MESSAGES, "peer_sent_messages_total", "Messages sent, each counted once."),
	FIGURE(PEER_TX_BYTES, "peer_sent_bytes_total", "Payload sent."),
	FIGURE(PEER_RX_MESSAGES, "peer_received_messages_total", "Messages received."),
	FIGURE(PEER_RX_BYTES, "peer_received_bytes_total", "Payload received."),
	FIGURE(PEER_RESENT, "peer_resent_messages_total", "Messages sent again."),
	FIGURE(PEER_RESETS, "peer_resets_total", "Links that were up and ended."),
	FIGURE(PEER_REFUSALS, "peer_refusals_total", "Transfers and atomics whose key it refused."),
	FIGURE(PEER_CHANNELS, "peer_channels", "Channels that have a link."),
	FIGURE(PEER_MOVES, "peer_moves_total", "Times that a channel came up on another route."),
	{}
};

static const struct figure channel_figures[] = {
	FIGURE(PEER_UNSENT, "channel_unsent_messages", "Messages that wait to be transmitted."),
	FIGURE(PEER_UNACKED, "channel_unacked_messages", "Messages that wait for their ack."),
	FIGURE(PEER_TX_BYTES, "channel_sent_bytes_total", "Payload sent."),
	FIGURE(PEER_RX_BYTES, "channel_received_bytes_total", "Payload received."),
	{}
};

static const struct figure socket_figures[] = {
	FIGURE(SOCKET_SEND_MESSAGES, "socket_send_messages", "Messages not yet acknowledged."),
	FIGURE(SOCKET_SEND_BYTES, "socket_send_bytes", "Payload not yet acknowledged."),
	FIGURE(SOCKET_SEND_LIMIT, "socket_send_limit_bytes", "The most it may queue for one host."),
	FIGURE(SOCKET_RECV_MESSAGES, "socket_receive_messages", "Messages not yet read."),
	FIGURE(SOCKET_RECV_BYTES, "socket_receive_bytes", "Payload not yet read."),
	FIGURE(SOCKET_RECV_LIMIT, "socket_receive_limit_bytes", "Above this it is congested."),
	{}
};

static const struct figure summed_figures[] = {
	FIGURE(SOCKET_PINNED, "sockets_pinned_bytes", "Pinned memory, summed over the sockets."),
	FIGURE(SOCKET_KEYS, "sockets_keys", "Live keys, summed over the sockets."),
	{}
};

static const struct metric peer_up = {
	.name = "peer_up", .help = "Whether there is a link."
};

static const struct metric peer_connecting = {
	.name = "peer_connecting", .help = "Whether a link is needed, and there is none."
};

static const struct metric peer_extended = {
	.name = "peer_extended", .help = "Whether its latest link had the extended protocol."
};

static const struct metric peer_rerouted = {
	.name = "peer_rerouted", .help = "Whether it is up on a route other than its primary."
};

static const struct metric peer_move_age = {
	.name = "peer_move_age_seconds", .help = "The time since its last move, with the cause.",
	.in_milliseconds = true
};

static const struct metric route_usable = {
	.name = "route_usable", .help = "Whether it works, or is not known not to."
};

static const struct metric route_failed = {
	.name = "route_failed", .help = "Whether its last link or attempt failed."
};

static const struct metric route_channels = {
	.name = "route_channels", .help = "Channels that have a link on it."
};

static const struct metric added_addresses = {
	.name = "added_addresses", .help = "Addresses that rds-ctl route add has added."
};

static const struct metric channel_up = {
	.name = "channel_up", .help = "Whether it has a link."
};

static const struct metric channel_direct = {
	.name = "channel_direct", .help = "Whether it has a link on which adapters run transfers."
};

static const struct metric socket_congested = {
	.name = "socket_congested", .help = "Whether senders to it are being stopped."
};

static const struct metric socket_waiting = {
	.name = "socket_waiting", .help = "Whether a port that has stopped it is still congested."
};

static const struct metric sockets_congested = {
	.name = "sockets_congested", .help = "Sockets whose senders are being stopped."
};

static const struct metric sockets_waiting = {
	.name = "sockets_waiting", .help = "Sockets that a congested port has stopped."
};

static void label_address(struct labels *labels, const char *name, struct in6_addr mapped,
			  uint32_t scope)
{
	union rds_address address = { .v6 = { .sin6_family = AF_INET6, .sin6_addr = mapped } };
	const struct in6_addr *ip = &mapped;

	if (IN6_IS_ADDR_LINKLOCAL(ip))
		address.v6.sin6_scope_id = scope;
	if (IN6_IS_ADDR_V4MAPPED(ip))
		address.v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_addr.s_addr = ip->s6_addr32[3],
		};
	labels_add(labels, name, address_name(&address));
}

/* The values are set and not added, since a dump may repeat a record if its table changes. */
static void set_figures(const struct figure *figure, const struct nlmsghdr *record,
			const struct labels *labels)
{
	for (; figure->type; figure++)
		metric_set(&figure->metric, labels, record_number(record, figure->type));
}

static struct labels labels_of_peer(const struct nlmsghdr *record)
{
	uint32_t scope = record_number(record, RDS_A_PEER_SCOPE);
	struct labels labels = {};

	label_address(&labels, "local", record_address(record, RDS_A_PEER_LOCAL), scope);
	label_address(&labels, "remote", record_address(record, RDS_A_PEER_ADDRESS), scope);
	labels_add(&labels, "transport", transport_name(record_find(record, RDS_A_PEER_TRANSPORT)));
	labels_add_number(&labels, "tos", record_number(record, RDS_A_PEER_TOS));
	return labels;
}

static void collect_peer(const struct nlmsghdr *record)
{
	const struct nlattr *protocol = record_find(record, RDS_A_PEER_PROTOCOL);
	const struct nlattr *cause = record_find(record, RDS_A_PEER_MOVE_CAUSE);
	uint64_t state = record_number(record, RDS_A_PEER_STATE);
	struct labels labels = labels_of_peer(record);

	metric_set(&peer_up, &labels, state == RDS_LINK_UP);
	metric_set(&peer_connecting, &labels, state == RDS_LINK_CONNECTING);
	if (protocol)
		metric_set(&peer_extended, &labels, attr_number(protocol) == RDS_PROTOCOL_EXTENDED);
	metric_set(&peer_rerouted, &labels, record_is_rerouted(record));
	set_figures(peer_figures, record, &labels);
	if (!cause)
		return;
	labels_add(&labels, "cause", cause_name(cause).text);
	metric_set(&peer_move_age, &labels, record_number(record, RDS_A_PEER_MOVE_AGE));
}

static void collect_route(const struct nlmsghdr *record)
{
	uint64_t state = record_number(record, RDS_A_PEER_ROUTE_STATE);
	struct labels labels = labels_of_peer(record);

	label_address(&labels, "from", record_address(record, RDS_A_PEER_ROUTE_LOCAL), 0);
	label_address(&labels, "to", record_address(record, RDS_A_PEER_ROUTE_REMOTE), 0);
	labels_add(&labels, "over",
		   transport_name(record_find(record, RDS_A_PEER_ROUTE_TRANSPORT)));
	metric_set(&route_usable, &labels, state == RDS_ROUTE_USABLE);
	metric_set(&route_failed, &labels, state == RDS_ROUTE_FAILED);
	metric_set(&route_channels, &labels, record_number(record, RDS_A_PEER_CHANNELS));
}

/* A channel's route is not a label, or each change of route would start its counters anew. */
static void collect_channel(const struct nlmsghdr *record)
{
	struct labels labels = labels_of_peer(record);

	labels_add_number(&labels, "channel", record_number(record, RDS_A_PEER_CHANNEL));
	metric_set(&channel_up, &labels, record_number(record, RDS_A_PEER_STATE) == RDS_LINK_UP);
	metric_set(&channel_direct, &labels, !!record_find(record, RDS_A_PEER_DIRECT));
	set_figures(channel_figures, record, &labels);
}

/* Clients come and go on random ports, so a socket with nothing to report gets no series. */
static void collect_socket(const struct nlmsghdr *record)
{
	bool congested = record_find(record, RDS_A_SOCKET_CONGESTED);
	bool waiting = record_find(record, RDS_A_SOCKET_AWAITED);
	struct labels labels = {};

	metric_add(&sockets_congested, NULL, congested);
	metric_add(&sockets_waiting, NULL, waiting);
	for (const struct figure *figure = summed_figures; figure->type; figure++)
		metric_add(&figure->metric, NULL, record_number(record, figure->type));
	if (!congested && !waiting && !record_number(record, RDS_A_SOCKET_SEND_MESSAGES) &&
	    !record_number(record, RDS_A_SOCKET_RECV_MESSAGES))
		return;

	label_address(&labels, "local", record_address(record, RDS_A_SOCKET_ADDRESS),
		      record_number(record, RDS_A_SOCKET_SCOPE));
	labels_add_number(&labels, "port", record_number(record, RDS_A_SOCKET_PORT));
	metric_set(&socket_congested, &labels, congested);
	metric_set(&socket_waiting, &labels, waiting);
	set_figures(socket_figures, record, &labels);
}

static void collect_each(uint8_t command, const char *what,
			 void (*collect)(const struct nlmsghdr *record))
{
	struct records records = kernel_dump(command, what);

	for (size_t i = 0; i < records.count; i++)
		collect(records.each[i]);
}

/* The caller's own socket is always in the dump, so the sums are there even when they are 0. */
void dumps_collect(void)
{
	collect_each(RDS_CMD_PEER_GET, "the peers", collect_peer);
	collect_each(RDS_CMD_ROUTE_GET, "the routes", collect_route);
	collect_each(RDS_CMD_CHANNEL_GET, "the channels", collect_channel);
	collect_each(RDS_CMD_SOCKET_GET, "the sockets", collect_socket);
	metric_set(&added_addresses, NULL,
		   kernel_dump(RDS_CMD_ADDRESS_GET, "the added addresses").count);
}
