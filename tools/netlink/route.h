/* SPDX-License-Identifier: GPL-2.0 */
/* What follows from the route in the record of a peer or a channel. */
#ifndef RDS_NETLINK_ROUTE_H
#define RDS_NETLINK_ROUTE_H

#include "record.h"

/* Returns whether the peer or channel is up, and on a route other than the primary. */
static inline bool record_is_rerouted(const struct nlmsghdr *record)
{
	if (record_number(record, RDS_A_PEER_STATE) != RDS_LINK_UP ||
	    !record_find(record, RDS_A_PEER_ROUTE_LOCAL))
		return false;
	return !record_values_match(record, RDS_A_PEER_ROUTE_LOCAL, RDS_A_PEER_LOCAL) ||
	       !record_values_match(record, RDS_A_PEER_ROUTE_REMOTE, RDS_A_PEER_ADDRESS) ||
	       !record_values_match(record, RDS_A_PEER_ROUTE_TRANSPORT, RDS_A_PEER_TRANSPORT);
}

#endif
