// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/address.h"
#include "common/snapshot.h"
#include "common/util.h"
#include "listing.h"
#include "paths.h"

/* This looks at the first column, which is the local address. */
static bool is_ipv6_entry(const struct section *section, const struct row *row)
{
	struct in6_addr local;

	memcpy(&local, row->record + section->columns->fields[FORM_IPV6].offset,
	       sizeof(local));
	return !IN6_IS_ADDR_V4MAPPED(&local) && !IN6_IS_ADDR_UNSPECIFIED(&local);
}

/* The caller has made room for the whole snapshot. */
static void add_rows(struct listing *listing, const struct snapshot *snapshot,
		     enum form form, bool only_ipv6)
{
	for (size_t i = 0; i < snapshot->count; i++) {
		struct row *row = &listing->rows[listing->count];

		row->form = form;
		row->size = snapshot->record_size;
		snapshot_get(snapshot, i, row->record, sizeof(row->record));
		if (!only_ipv6 || is_ipv6_entry(listing->section, row))
			listing->count++;
	}
}

/*
 * With IPv6, the rows come from the IPv6 form alone, unless the IPv4 form has more fields. That is
 * because the stock module leaves unbound sockets, and the addresses of queued messages, out of the
 * IPv4 form. A kernel without IPv6 has only the IPv4 form.
 */
static struct listing read_info(const struct section *section, int fd, bool with_ipv6)
{
	struct listing listing = { .section = section };
	struct snapshot ipv4 = {}, ipv6 = {};
	int option = section->options[FORM_IPV6];
	int error = option ? snapshot_take(&ipv6, fd, option) : ENOPROTOOPT;
	bool use_ipv4 = !with_ipv6 || section->ipv4_says_more || error;
	size_t ipv4_rows;

	if (with_ipv6 && error && error != ENOPROTOOPT)
		listing.error = error;
	else if (use_ipv4)
		listing.error = snapshot_take(&ipv4, fd, section->options[FORM_IPV4]);

	if (!listing.error) {
		listing.rows = allocate(ipv4.count + ipv6.count + 1, sizeof(struct row));
		add_rows(&listing, &ipv4, FORM_IPV4, false);
		ipv4_rows = listing.count;
		add_rows(&listing, &ipv6, FORM_IPV6, use_ipv4);
		listing.hidden = with_ipv6 ? 0 : listing.count - ipv4_rows;
		listing.count -= listing.hidden;
	}
	free(ipv4.records);
	free(ipv6.records);
	return listing;
}

struct listing listing_read(const struct section *section, int fd, bool with_ipv6)
{
	struct listing listing = { .section = section };

	if (section->options[FORM_IPV4])
		return read_info(section, fd, with_ipv6);
	paths_read(&listing, fd, with_ipv6);
	return listing;
}
