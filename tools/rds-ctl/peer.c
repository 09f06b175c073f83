// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>

#include "netlink/kernel.h"
#include "netlink/route.h"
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
	{ "state", RDS_A_PEER_STATE, .kind = &kind_link_state },
	{ "state_age_ms", RDS_A_PEER_STATE_AGE, &kind_age, .heading = "age" },
	{ "protocol", IF_ANY(RDS_A_PEER_PROTOCOL), .kind = &kind_protocol },
	{ "unsent", RDS_A_PEER_UNSENT, .kind = &kind_number },
	{ "unacked", RDS_A_PEER_UNACKED, .kind = &kind_number },
	{ "congested_ports", RDS_A_PEER_CONGESTED, &kind_number, JSON },
	{ "tx_messages", RDS_A_PEER_TX_MESSAGES, &kind_number, JSON },
	{ "tx_bytes", RDS_A_PEER_TX_BYTES, &kind_size, .heading = "tx" },
	{ "rx_messages", RDS_A_PEER_RX_MESSAGES, &kind_number, JSON },
	{ "rx_bytes", RDS_A_PEER_RX_BYTES, &kind_size, .heading = "rx" },
	{ "resent", RDS_A_PEER_RESENT, .kind = &kind_number },
	{ "resets", RDS_A_PEER_RESETS, .kind = &kind_number },
	{ "reset_cause", IF_ANY(RDS_A_PEER_RESET_CAUSE), .kind = &kind_cause, JSON },
	{ "reset_age_ms", IF_ANY(RDS_A_PEER_RESET_AGE), .kind = &kind_age, JSON },
	{ "failure", IF_ANY(RDS_A_PEER_FAILURE), .kind = &kind_cause, JSON },
	{ "refusals", RDS_A_PEER_REFUSALS, &kind_number, JSON },
	{ "refused_age_ms", IF_ANY(RDS_A_PEER_REFUSED_AGE), .kind = &kind_age, JSON },
	{ "refused_port", IF_ANY(RDS_A_PEER_REFUSED_PORT), .kind = &kind_number, JSON },
	{ "refused_token", IF_ANY(RDS_A_PEER_REFUSED_TOKEN), .kind = &kind_token, JSON },
	{ "channels", RDS_A_PEER_CHANNELS, &kind_number, JSON },
	{ "moves", RDS_A_PEER_MOVES, &kind_number, JSON },
	{ "move_cause", IF_ANY(RDS_A_PEER_MOVE_CAUSE), .kind = &kind_cause, JSON },
	{ "move_age_ms", IF_ANY(RDS_A_PEER_MOVE_AGE), .kind = &kind_age, JSON },
	{ "route_local", IF_ANY(RDS_A_PEER_ROUTE_LOCAL), .kind = &kind_address, JSON },
	{ "route_remote", IF_ANY(RDS_A_PEER_ROUTE_REMOTE), .kind = &kind_address, JSON },
	{ "route_transport", IF_ANY(RDS_A_PEER_ROUTE_TRANSPORT), .kind = &kind_transport, JSON },
	{}
};

static void note_causes(const struct nlmsghdr *peer)
{
	const struct nlattr *reset = record_find(peer, RDS_A_PEER_RESET_CAUSE);
	const struct nlattr *failure = record_find(peer, RDS_A_PEER_FAILURE);

	if (reset)
		note("last reset %s ago: %s",
		     age_format(record_number(peer, RDS_A_PEER_RESET_AGE)).text,
		     cause_name(reset).text);
	if (failure)
		note("last attempt failed: %s", cause_name(failure).text);
}

static void note_refusals(const struct nlmsghdr *peer)
{
	const struct nlattr *age = record_find(peer, RDS_A_PEER_REFUSED_AGE);
	const struct nlattr *token = record_find(peer, RDS_A_PEER_REFUSED_TOKEN);

	if (!age)
		return;
	note("keys refused: %" PRIu64 ", the last %s ago, from port %" PRIu64 " here",
	     record_number(peer, RDS_A_PEER_REFUSALS), age_format(attr_number(age)).text,
	     record_number(peer, RDS_A_PEER_REFUSED_PORT));
	if (token)
		printf(", with token %" PRIu64, attr_number(token));
}

/* A peer that has only ever had one channel, on its primary route, gets no note. */
static void note_channels(const struct nlmsghdr *peer)
{
	const struct nlattr *cause = record_find(peer, RDS_A_PEER_MOVE_CAUSE);
	uint64_t channels = record_number(peer, RDS_A_PEER_CHANNELS);

	if (record_is_rerouted(peer))
		note("route: from %s to %s over %s",
		     host_format(record_find(peer, RDS_A_PEER_ROUTE_LOCAL)).text,
		     host_format(record_find(peer, RDS_A_PEER_ROUTE_REMOTE)).text,
		     transport_name(record_find(peer, RDS_A_PEER_ROUTE_TRANSPORT)));
	if (channels > 1)
		note("channels: %" PRIu64, channels);
	if (cause)
		note("moves: %" PRIu64 ", the last %s ago: %s",
		     record_number(peer, RDS_A_PEER_MOVES),
		     age_format(record_number(peer, RDS_A_PEER_MOVE_AGE)).text,
		     cause_name(cause).text);
}

static void add_notes(const struct nlmsghdr *peer)
{
	uint64_t congested = record_number(peer, RDS_A_PEER_CONGESTED);

	note_interface(peer, RDS_A_PEER_SCOPE);
	if (congested)
		note("congested ports: %" PRIu64, congested);
	note_causes(peer);
	note_refusals(peer);
	note_channels(peer);
}

void peer_print_members(const struct nlmsghdr *peer)
{
	table_print_members(columns, peer);
}

/* The line starts with the words that choose this peer on a command line. */
void peer_print_change(const struct nlmsghdr *peer)
{
	const struct nlattr *state = record_find(peer, RDS_A_PEER_STATE);

	printf("%s local %s tos %" PRIu64 ": %s",
	       host_format(record_find(peer, RDS_A_PEER_ADDRESS)).text,
	       host_format(record_find(peer, RDS_A_PEER_LOCAL)).text,
	       record_number(peer, RDS_A_PEER_TOS), link_state_name(state).text);
	notes_start_with("; ");
	note_interface(peer, RDS_A_PEER_SCOPE);
	if (attr_number(state) == RDS_LINK_UP) {
		note("%s", protocol_name(record_find(peer, RDS_A_PEER_PROTOCOL)).text);
	} else {
		note_causes(peer);
		if (record_number(peer, RDS_A_PEER_RESET_CAUSE) == RDS_CAUSE_BAD_KEY)
			note_refusals(peer);
	}
	note_channels(peer);
}

/* Returns the peer's address as it was given, or NULL. */
const char *peer_take_choice(struct nlmsghdr *choice, const char *what)
{
	const char *address = NULL;

	while (words_left()) {
		if (word_is_once("local", record_find(choice, RDS_A_PEER_LOCAL))) {
			host_put(choice, RDS_A_PEER_LOCAL, "local", word_text("local"));
		} else if (word_is_once("tos", record_find(choice, RDS_A_PEER_TOS))) {
			mnl_attr_put_u8(choice, RDS_A_PEER_TOS, word_number("tos", 0, UINT8_MAX));
		} else if (!address) {
			address = word_text(what);
			host_put(choice, RDS_A_PEER_ADDRESS, what, address);
		} else {
			word_unexpected("local or tos");
		}
	}
	return address;
}

static struct table show_peers(void)
{
	struct nlmsghdr *pattern = kernel_request(RDS_CMD_PEER_GET);
	struct records peers;

	peer_take_choice(pattern, "peer show");
	peers = netns_dump(RDS_CMD_PEER_GET, "peers");
	records_keep_like(&peers, pattern);
	return (struct table){ columns, peers, add_notes };
}

static struct table reset_peers(void)
{
	struct nlmsghdr *request = kernel_request(RDS_CMD_PEER_RESET);
	const char *address = peer_take_choice(request, "peer reset");

	if (!address)
		misuse("peer reset needs the peer's address");
	kernel_change(request, "reset peer", address);
	return (struct table){};
}

struct table peer_command(void)
{
	if (!words_left() || word_is("show"))
		return show_peers();
	if (word_is("reset"))
		return reset_peers();
	word_unexpected("reset or show");
}
