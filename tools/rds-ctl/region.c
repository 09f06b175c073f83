// SPDX-License-Identifier: GPL-2.0
#include "netns.h"
#include "objects.h"
#include "words.h"

#define UNLESS_CLASSIC .needs = RDS_A_REGION_ID

static const struct column columns[] = {
	{ "address", RDS_A_REGION_ADDRESS, .kind = &kind_address, .sorts = true },
	{ "port", RDS_A_REGION_PORT, .kind = &kind_number, .sorts = true },
	{ "zone", RDS_A_REGION_ZONE, .kind = &kind_name },
	{ "owner", RDS_A_REGION_OWNER, .kind = &kind_user },
	{ "bytes", RDS_A_REGION_BYTES, .kind = &kind_size },
	{ "windows", RDS_A_REGION_WINDOWS, .kind = &kind_number },
	{ "classic", RDS_A_REGION_ID, .kind = &kind_absent },
	{ "id", RDS_A_REGION_ID, .kind = &kind_number, UNLESS_CLASSIC },
	{ "handle", RDS_A_REGION_HANDLE, .kind = &kind_number, UNLESS_CLASSIC, .sorts = true },
	{ "access", RDS_A_REGION_ACCESS, .kind = &kind_access, UNLESS_CLASSIC },
	{ "pid", RDS_A_REGION_PID, .kind = &kind_number, UNLESS_CLASSIC },
	{}
};

struct table region_command(void)
{
	const char *zone = NULL;
	struct records regions;

	if (words_left() && !word_is("show"))
		word_unexpected("show");
	while (words_left()) {
		if (!word_is_once("zone", zone))
			word_unexpected("zone");
		zone = word_zone("zone");
	}

	regions = netns_dump(RDS_CMD_REGION_GET, "regions");
	keep_zone(&regions, RDS_A_REGION_ZONE, zone);
	return (struct table){ .columns = columns, .rows = regions };
}
