// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "common/address.h"
#include "netlink/kernel.h"
#include "dumps.h"
#include "metrics.h"

/* A metric whose value is an attribute's. */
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

static void label_address(struct labels *labels, const char *name, const struct nlattr *attr,
			  uint32_t scope)
{
	union rds_address address = { .v6.sin6_family = AF_INET6 };
	struct in6_addr *ip = &address.v6.sin6_addr;

	if (attr && mnl_attr_get_payload_len(attr) == sizeof(*ip))
		memcpy(ip, mnl_attr_get_payload(attr), sizeof(*ip));
	if (IN6_IS_ADDR_LINKLOCAL(ip))
		address.v6.sin6_scope_id = scope;
	if (IN6_IS_ADDR_V4MAPPED(ip))
		address.v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_addr.s_addr = ip->s6_addr32[3],
		};
	labels_add(labels, name, address_name(&address));
}

/* Set and not added, since a dump may repeat a record if the table changes under it. */
static void set_figures(const struct figure *figure, const struct nlmsghdr *record,
			const struct labels *labels)
{
	for (; figure->type; figure++)
		metric_set(&figure->metric, labels, record_number(record, figure->type));
}

static void collect_peer(const struct nlmsghdr *record)
{
	bool on_tcp = record_number(record, RDS_A_PEER_TRANSPORT) == RDS_TRANS_TCP;
	const struct nlattr *protocol = record_find(record, RDS_A_PEER_PROTOCOL);
	uint32_t scope = record_number(record, RDS_A_PEER_SCOPE);
	uint64_t state = record_number(record, RDS_A_PEER_STATE);
	struct labels labels = {};

	label_address(&labels, "local", record_find(record, RDS_A_PEER_LOCAL), scope);
	label_address(&labels, "remote", record_find(record, RDS_A_PEER_ADDRESS), scope);
	labels_add(&labels, "transport", rds_transport_name(on_tcp ? RDS_VIA_TCP : RDS_VIA_RDMA));
	labels_add_number(&labels, "tos", record_number(record, RDS_A_PEER_TOS));

	metric_set(&peer_up, &labels, state == RDS_LINK_UP);
	metric_set(&peer_connecting, &labels, state == RDS_LINK_CONNECTING);
	if (protocol)
		metric_set(&peer_extended, &labels, attr_number(protocol) == RDS_PROTOCOL_EXTENDED);
	set_figures(peer_figures, record, &labels);
}

/* Clients come and go on ports of chance, so a socket with nothing to tell gets no series. */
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

	label_address(&labels, "local", record_find(record, RDS_A_SOCKET_ADDRESS),
		      record_number(record, RDS_A_SOCKET_SCOPE));
	labels_add_number(&labels, "port", record_number(record, RDS_A_SOCKET_PORT));
	metric_set(&socket_congested, &labels, congested);
	metric_set(&socket_waiting, &labels, waiting);
	set_figures(socket_figures, record, &labels);
}

/* The caller's own socket is always in the dump, so the sums are there even when they are 0. */
void dumps_collect(void)
{
	struct records peers = kernel_dump(RDS_CMD_PEER_GET, "the peers");
	struct records sockets = kernel_dump(RDS_CMD_SOCKET_GET, "the sockets");

	for (size_t i = 0; i < peers.count; i++)
		collect_peer(peers.each[i]);
	for (size_t i = 0; i < sockets.count; i++)
		collect_socket(sockets.each[i]);
}
