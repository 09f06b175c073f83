// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "common/util.h"
#include "header.h"

void header_set_path(struct header *header, const union rds_address *from,
		     const union rds_address *to)
{
	header->source_port = from->v4.sin_port;
	header->destination_port = to->v4.sin_port;
	if (address_is_v6(from)) {
		memcpy(header->source6, &from->v6.sin6_addr,
		       sizeof(header->source6));
		memcpy(header->destination6, &to->v6.sin6_addr,
		       sizeof(header->destination6));
	} else {
		header->source = from->v4.sin_addr.s_addr;
		header->destination = to->v4.sin_addr.s_addr;
	}
}

bool header_has_path(const struct header *header, const union rds_address *from,
		     const union rds_address *to)
{
	if (header->source_port != from->v4.sin_port ||
	    header->destination_port != to->v4.sin_port)
		return false;
	if (address_is_v6(from))
		return !memcmp(header->source6, &from->v6.sin6_addr,
			       sizeof(header->source6)) &&
		       !memcmp(header->destination6, &to->v6.sin6_addr,
			       sizeof(header->destination6));
	return header->source == from->v4.sin_addr.s_addr &&
	       header->destination == to->v4.sin_addr.s_addr;
}

void header_trace(const char *verb, const struct header *header)
{
	notice("%s %s %u, port %u to %u, slot %u, RDMA op %u, cookie %#" PRIx64,
	       verb, header->type == TYPE_ACK ? "ack" : "request",
	       ntohl(header->sequence), ntohs(header->source_port),
	       ntohs(header->destination_port), ntohs(header->slot),
	       header->offer.op, be64toh(header->offer.cookie));
}
