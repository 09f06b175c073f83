// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "info.h"

size_t info_read(int option, size_t record_size, const void **records)
{
	static char buffer[32 * KIB];
	socklen_t len = sizeof(buffer);
	int fd = must(socket(PF_RDS, SOCK_SEQPACKET, 0));
	size_t size = must(getsockopt(fd, SOL_RDS, option, buffer, &len));

	close(fd);
	if (size != record_size || len % size)
		fail("option %d gave %u bytes in records of %zu", option, len,
		     size);
	*records = buffer;
	return len / size;
}

uint64_t counter(const char *name)
{
	const struct rds_info_counter *counters;
	size_t count = info_read(RDS_INFO_COUNTERS, sizeof(*counters),
				 (const void **)&counters);

	for (size_t i = 0; i < count; i++)
		if (!strcmp((const char *)counters[i].name, name))
			return counters[i].value;
	fail("nothing is counted as %s", name);
}

static size_t read_lanes(const struct rds_info_connection **lanes)
{
	return info_read(RDS_INFO_CONNECTIONS, sizeof(**lanes),
			 (const void **)lanes);
}

const struct rds_info_connection *lane_info(int tos)
{
	union addr there = host_addr(other_side(), AF_INET);
	const struct rds_info_connection *lanes;
	size_t count = read_lanes(&lanes);

	for (size_t i = 0; i < count; i++)
		if (lanes[i].faddr == there.v4.sin_addr.s_addr &&
		    lanes[i].tos == tos)
			return &lanes[i];
	return NULL;
}

bool lane_is_up(int tos)
{
	const struct rds_info_connection *lane = lane_info(tos);

	return lane && lane->flags & RDS_INFO_CONNECTION_FLAG_CONNECTED;
}

int next_unused_lane(int first)
{
	const struct rds_info_connection *lanes;
	size_t count = read_lanes(&lanes);
	bool used[256] = {};

	for (size_t i = 0; i < count; i++)
		used[lanes[i].tos] = true;
	for (int tos = first; tos < 256; tos++)
		if (!used[tos])
			return tos;
	fail("every lane has been used; reload the modules");
}
