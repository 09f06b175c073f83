// SPDX-License-Identifier: GPL-2.0
#include "netlink/kernel.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

#define JSON .only = ONLY_JSON

static const struct column columns[] = {
	{ "address", RDS_A_PEER_ADDRESS, &kind_address, .sorts = true },
	{ "local", RDS_A_PEER_LOCAL, &kind_address, .sorts = true },
	{ "interface", IF_ANY(RDS_A_PEER_SCOPE), .kind = &kind_interface, JSON, .sorts = true },
	{ "tos", RDS_A_PEER_TOS, &kind_number, .sorts = true },
	{ "transport", RDS_A_PEER_TRANSPORT, &kind_transport, .heading = "via", .sorts = true },
	{ "channel", RDS_A_PEER_CHANNEL, &kind_number, .sorts = true },
	{ "state", RDS_A_PEER_STATE, .kind = &kind_link_state },
	{ "state_age_ms", RDS_A_PEER_STATE_AGE, &kind_age, .heading = "age" },
	{ "route_local", IF_ANY(RDS_A_PEER_ROUTE_LOCAL), .kind = &kind_address, .heading = "from" },
	{ "route_remote", IF_ANY(RDS_A_PEER_ROUTE_REMOTE), .kind = &kind_address, .heading = "to" },
	{ "route_transport", IF_ANY(RDS_A_PEER_ROUTE_TRANSPORT), .kind = &kind_transport,
	  .heading = "over" },
	{ "direct", RDS_A_PEER_DIRECT, .kind = &kind_present },
	{ "unsent", RDS_A_PEER_UNSENT, .kind = &kind_number },
	{ "unacked", RDS_A_PEER_UNACKED, .kind = &kind_number },
	{ "tx_messages", RDS_A_PEER_TX_MESSAGES, &kind_number, JSON },
	{ "tx_bytes", RDS_A_PEER_TX_BYTES, &kind_size, .heading = "tx" },
	{ "rx_messages", RDS_A_PEER_RX_MESSAGES, &kind_number, JSON },
	{ "rx_bytes", RDS_A_PEER_RX_BYTES, &kind_size, .heading = "rx" },
	{ "resent", RDS_A_PEER_RESENT, .kind = &kind_number },
	{}
};

static void add_notes(const struct nlmsghdr *channel)
{
	note_interface(channel, RDS_A_PEER_SCOPE);
}

struct table channel_command(void)
{
	struct nlmsghdr *pattern = kernel_request(RDS_CMD_CHANNEL_GET);
	struct records channels;

	if (words_left() && !word_is("show"))
		word_unexpected("show");
	peer_take_choice(pattern, "channel show");
	channels = netns_dump(RDS_CMD_CHANNEL_GET, "channels");
	records_keep_like(&channels, pattern);
	return (struct table){ columns, channels, add_notes };
}
