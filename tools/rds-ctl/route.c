// SPDX-License-Identifier: GPL-2.0
/* The addresses that were added, and the routes of each peer. They share one table, in which an
 * added address is a row that names no peer.
 */
#include <stdlib.h>

#include "netlink/kernel.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

static void format_state(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", field->attr ? route_state_name(field->attr).text : "added");
}

static const struct kind kind_route_state = { .format = format_state };

#define JSON .only = ONLY_JSON

static const struct column columns[] = {
	{ "address", IF_ANY(RDS_A_PEER_ADDRESS), .kind = &kind_address, .sorts = true },
	{ "local", RDS_A_PEER_LOCAL, &kind_address, .sorts = true },
	{ "interface", IF_ANY(RDS_A_PEER_SCOPE), .kind = &kind_interface, JSON, .sorts = true },
	{ "tos", IF_ANY(RDS_A_PEER_TOS), .kind = &kind_number, .sorts = true },
	{ "transport", IF_ANY(RDS_A_PEER_TRANSPORT), .kind = &kind_transport, .heading = "via",
	  .sorts = true },
	{ "route_local", IF_ANY(RDS_A_PEER_ROUTE_LOCAL), .kind = &kind_address, .heading = "from" },
	{ "route_remote", IF_ANY(RDS_A_PEER_ROUTE_REMOTE), .kind = &kind_address, .heading = "to" },
	{ "route_transport", IF_ANY(RDS_A_PEER_ROUTE_TRANSPORT), .kind = &kind_transport,
	  .heading = "over" },
	{ "state", RDS_A_PEER_ROUTE_STATE, .kind = &kind_route_state },
	{ "channels", IF_ANY(RDS_A_PEER_CHANNELS), .kind = &kind_number },
	{ "failure", IF_ANY(RDS_A_PEER_FAILURE), .kind = &kind_cause, JSON },
	{}
};

static void add_notes(const struct nlmsghdr *route)
{
	const struct nlattr *failure = record_find(route, RDS_A_PEER_FAILURE);

	note_interface(route, RDS_A_PEER_SCOPE);
	if (failure)
		note("last failure: %s", cause_name(failure).text);
}

/* No column sorts the routes of one peer, so they keep the kernel's order: the best first. */
static struct table show_routes(void)
{
	struct nlmsghdr *pattern = kernel_request(RDS_CMD_ROUTE_GET);
	struct records rows, added;

	peer_take_choice(pattern, "route show");
	rows = netns_dump(RDS_CMD_ROUTE_GET, "routes");
	added = netns_dump(RDS_CMD_ADDRESS_GET, "added addresses");
	for (size_t i = 0; i < added.count; i++) {
		records_add(&rows, added.each[i]);
		free(added.each[i]);
	}
	free(added.each);
	records_keep_like(&rows, pattern);
	return (struct table){ columns, rows, add_notes };
}

static struct table change_address(uint8_t command, const char *what, const char *action)
{
	struct nlmsghdr *request = kernel_request(command);
	const char *address;

	if (!words_left())
		misuse("%s needs an address of this host", what);
	address = word_text(what);
	host_put(request, RDS_A_PEER_LOCAL, what, address);
	words_end();
	kernel_change(request, action, address);
	return (struct table){};
}

struct table route_command(void)
{
	if (!words_left() || word_is("show"))
		return show_routes();
	if (word_is("add"))
		return change_address(RDS_CMD_ADDRESS_ADD, "route add", "add address");
	if (word_is("del"))
		return change_address(RDS_CMD_ADDRESS_DEL, "route del", "delete address");
	word_unexpected("add, del or show");
}
