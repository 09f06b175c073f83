// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "host.h"
#include "words.h"

#define IPV4_BITS	32
#define IPV6_BITS	128
#define MAPPING_BITS	(IPV6_BITS - IPV4_BITS)

/*
 * Returns the number of bits in an address of that family. Host names are refused, since a zone
 * must not depend on DNS.
 */
static unsigned int parse_address(const char *what, const char *text, struct in6_addr *address)
{
	*address = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	if (inet_pton(AF_INET, text, &address->s6_addr32[3]) == 1)
		return IPV4_BITS;
	if (inet_pton(AF_INET6, text, address) == 1)
		return IPV6_BITS;
	misuse("%s takes an IPv4 or IPv6 address, not '%s'", what, text);
}

void host_put(struct nlmsghdr *request, int type, const char *what, const char *text)
{
	struct in6_addr address;

	parse_address(what, text, &address);
	mnl_attr_put(request, type, sizeof(address), &address);
}

void network_put(struct nlmsghdr *request, const char *text)
{
	const char *slash = strchrnul(text, '/');
	struct in6_addr address;
	unsigned int bits = parse_address("peer", strndupa(text, slash - text), &address);
	uint64_t prefix = bits;
	struct nlattr *nest;

	if (*slash && !try_decimal(slash + 1, bits, &prefix))
		misuse("the prefix of '%s' must be from 0 to %u", text, bits);
	nest = mnl_attr_nest_start(request, RDS_A_ZONE_PEER);
	mnl_attr_put(request, RDS_A_PEER_ADDRESS, sizeof(address), &address);
	mnl_attr_put_u8(request, RDS_A_PEER_PREFIX, IPV6_BITS - bits + prefix);
	mnl_attr_nest_end(request, nest);
}

static struct host_text format(const struct nlattr *attr, unsigned int prefix)
{
	const struct in6_addr *address = mnl_attr_get_payload(attr);
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(address) && prefix >= MAPPING_BITS;
	struct host_text host;

	if (ipv4)
		inet_ntop(AF_INET, &address->s6_addr32[3], host.text, sizeof(host.text));
	else
		inet_ntop(AF_INET6, address, host.text, sizeof(host.text));
	if (prefix < IPV6_BITS)
		sprintf(strchr(host.text, '\0'), "/%u", ipv4 ? prefix - MAPPING_BITS : prefix);
	return host;
}

struct host_text network_format(const struct nlattr *nest)
{
	return format(nest_find(nest, RDS_A_PEER_ADDRESS),
		      attr_number(nest_find(nest, RDS_A_PEER_PREFIX)));
}

struct host_text host_format(const struct nlattr *address)
{
	return format(address, IPV6_BITS);
}
