// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "netlink/kernel.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

static const struct column columns[] = {
	{ "name", RDS_A_ZONE_NAME, .kind = &kind_name, .sorts = true },
	{ "tos", RDS_A_ZONE_TOS, .kind = &kind_number },
	{ "owner", RDS_A_ZONE_OWNER, .kind = &kind_user },
	{ "budget", RDS_A_ZONE_BUDGET, .kind = &kind_size },
	{ "pinned", RDS_A_ZONE_PINNED, .kind = &kind_size },
	{ "sockets", RDS_A_ZONE_SOCKETS, .kind = &kind_number },
	{ "peers", RDS_A_ZONE_PEER, .kind = &kind_networks },
	{}
};

/* Takes the name of a zone, which may be the default zone. */
const char *word_zone(const char *what)
{
	const char *name = word_name(what, RDS_ZONE_NAME_SIZE);

	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '-' && *c != '_')
			misuse("a zone's name has only letters, digits, '-' and '_', unlike '%s'",
			       name);
	return name;
}

static const char *word_own_zone(const char *what)
{
	const char *name = word_zone(what);

	if (!strcmp(name, DEFAULT_ZONE))
		misuse("'%s' stands for the lanes that are in no zone, and %s does not take it",
		       name, what);
	return name;
}

/* Without a name, this returns all the zones. */
static struct records find_zones(const char *name)
{
	struct records zones = netns_dump(RDS_CMD_ZONE_GET, "zones");

	if (name && !records_keep(&zones, RDS_A_ZONE_NAME, name))
		die("there is no zone '%s': see `rds-ctl zone`", name);
	return zones;
}

/*
 * Keeps the rows of the zone @name, if one is given. An unknown name is an error, or a mistyped one
 * would look like an idle zone.
 */
void keep_zone(struct records *rows, int type, const char *name)
{
	if (name && !records_keep(rows, type, name) && strcmp(name, DEFAULT_ZONE))
		find_zones(name);
}

static void put_settings(struct nlmsghdr *request)
{
	unsigned int peers = 0;

	while (words_left()) {
		if (word_is_once("tos", record_find(request, RDS_A_ZONE_TOS)))
			mnl_attr_put_u8(request, RDS_A_ZONE_TOS, word_number("tos", 1, UINT8_MAX));
		else if (word_is_once("owner", record_find(request, RDS_A_ZONE_OWNER)))
			mnl_attr_put_u32(request, RDS_A_ZONE_OWNER, word_user("owner"));
		else if (word_is_once("budget", record_find(request, RDS_A_ZONE_BUDGET)))
			mnl_attr_put_u64(request, RDS_A_ZONE_BUDGET, word_size("budget"));
		else if (!word_is("peer"))
			word_unexpected("tos, owner, budget or peer");
		else if (++peers > RDS_ZONE_MAX_PEERS)
			misuse("a zone has at most %d peers, so join some by a prefix",
			       RDS_ZONE_MAX_PEERS);
		else
			network_put(request, word_text("peer"));
	}
}

static struct table add_zone(void)
{
	struct nlmsghdr *request = kernel_request(RDS_CMD_ZONE_ADD);
	const char *name = word_own_zone("zone add");

	mnl_attr_put_strz(request, RDS_A_ZONE_NAME, name);
	put_settings(request);
	if (!record_find(request, RDS_A_ZONE_TOS) || !record_find(request, RDS_A_ZONE_OWNER))
		misuse("zone add needs both tos and owner");
	kernel_change(request, "add zone", name);
	return (struct table){};
}

static struct table del_zone(void)
{
	struct nlmsghdr *request = kernel_request(RDS_CMD_ZONE_DEL);
	const char *name = word_own_zone("zone del");

	words_end();
	mnl_attr_put_strz(request, RDS_A_ZONE_NAME, name);
	kernel_change(request, "delete zone", name);
	return (struct table){};
}

static struct table show_zones(void)
{
	const char *name = words_left() ? word_own_zone("zone show") : NULL;

	words_end();
	return (struct table){ .columns = columns, .rows = find_zones(name) };
}

struct table zone_command(void)
{
	if (!words_left() || word_is("show"))
		return show_zones();
	if (word_is("add"))
		return add_zone();
	if (word_is("del"))
		return del_zone();
	word_unexpected("add, del or show");
}
