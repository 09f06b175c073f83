// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <unistd.h>

#include "info.h"

static char buffer[64 * KIB];

/* Returns the size of a record. */
static size_t fetch(int option, socklen_t *len)
{
	int fd = must(socket(PF_RDS, SOCK_SEQPACKET, 0));
	size_t size;

	*len = sizeof(buffer);
	size = must(getsockopt(fd, SOL_RDS, option, buffer, len));
	close(fd);
	if (!size || *len % size)
		fail("option %d gave %u bytes in records of %zu", option, *len,
		     size);
	return size;
}

size_t info_read(int option, size_t record_size, const void **records)
{
	socklen_t len;
	size_t size = fetch(option, &len);

	if (size != record_size)
		fail("option %d has records of %zu bytes", option, size);
	*records = buffer;
	return len / size;
}

size_t info_count(int option)
{
	socklen_t len;
	size_t size = fetch(option, &len);

	return len / size;
}

bool info_lists(int option, const void *record, size_t size)
{
	const void *records;
	size_t count = info_read(option, size, &records);

	for (size_t i = 0; i < count; i++)
		if (!memcmp(records + i * size, record, size))
			return true;
	return false;
}

static const struct rds_info_counter *find_counter(const char *name)
{
	const struct rds_info_counter *counters;
	size_t count = info_read(RDS_INFO_COUNTERS, sizeof(*counters),
				 (const void **)&counters);

	for (size_t i = 0; i < count; i++)
		if (!strcmp((const char *)counters[i].name, name))
			return &counters[i];
	return NULL;
}

bool has_counter(const char *name)
{
	return find_counter(name);
}

uint64_t counter(const char *name)
{
	const struct rds_info_counter *found = find_counter(name);

	if (!found)
		fail("nothing is counted as %s", name);
	return found->value;
}

static bool is_named(const uint8_t *name, int transport)
{
	return !strcmp((const char *)name,
		       transport == RDS_TRANS_IB ? "infiniband" : "tcp");
}

static const struct rds_info_connection *find_ipv4(const struct sock *sock)
{
	const struct rds_info_connection *lanes;
	size_t count = info_read(RDS_INFO_CONNECTIONS, sizeof(*lanes),
				 (const void **)&lanes);

	for (size_t i = 0; i < count; i++)
		if (lanes[i].laddr == sock->name.v4.sin_addr.s_addr &&
		    lanes[i].faddr == sock->to.v4.sin_addr.s_addr &&
		    lanes[i].tos == sock->tos &&
		    is_named(lanes[i].transport, sock->transport))
			return &lanes[i];
	return NULL;
}

static const struct rds6_info_connection *find_ipv6(const struct sock *sock)
{
	const struct rds6_info_connection *all;
	size_t count = info_read(RDS6_INFO_CONNECTIONS, sizeof(*all),
				 (const void **)&all);

	for (size_t i = 0; i < count; i++)
		if (addr_is(sock->name, all[i].laddr) &&
		    addr_is(sock->to, all[i].faddr) &&
		    is_named(all[i].transport, sock->transport))
			return &all[i];
	return NULL;
}

/* IPv4 uses its own option, because only that one reports the TOS and so tells lanes apart. */
const struct rds6_info_connection *connection_info(const struct sock *sock)
{
	static struct rds6_info_connection widened;
	const struct rds_info_connection *lane;

	if (sock->name.any.sa_family == AF_INET6)
		return find_ipv6(sock);
	lane = find_ipv4(sock);
	if (!lane)
		return NULL;
	widened = (struct rds6_info_connection){
		.next_tx_seq = lane->next_tx_seq,
		.next_rx_seq = lane->next_rx_seq,
		.laddr = addr_as_ipv6(sock->name),
		.faddr = addr_as_ipv6(sock->to),
		.flags = lane->flags,
	};
	memcpy(widened.transport, lane->transport, sizeof(widened.transport));
	return &widened;
}
