/* SPDX-License-Identifier: GPL-2.0 */
/* The core's view of the transports: which are loaded, and what each type is like.
 *
 * Peers and routes name a transport by its type, an RDS_TRANS_* value that is fixed by the wire
 * format and the socket interface. They can do so while the transport's module is not loaded. So
 * the properties that they depend on are defined here by type, and not in struct rds_transport.
 */
#ifndef RDS_REGISTRY_H
#define RDS_REGISTRY_H

#include "transport.h"

/* What SO_RDS_TRANSPORT reads on a socket bound to a loopback address. */
#define RDS_TRANS_LOOPBACK	3

/* The type whose links run on adapters, and the type that its peers fall back on. */
#define RDS_TRANS_FABRIC	RDS_TRANS_IB
#define RDS_TRANS_FALLBACK	RDS_TRANS_TCP

/**
 * rds_trans_is_fabric() - test whether links of a type run on adapters
 * @type: an RDS_TRANS_* value, or any other number
 *
 * Such links have keys and zones, and either end may dial them. Their peers may also take routes
 * of the type RDS_TRANS_FALLBACK.
 *
 * Return: true if they do.
 */
static inline bool rds_trans_is_fabric(unsigned int type)
{
	return type == RDS_TRANS_FABRIC;
}

/**
 * rds_trans_is_stream() - test whether links of a type are streams of the host's IP stack
 * @type: an RDS_TRANS_* value, or any other number
 *
 * IP routing chooses the port of such a link. A stock peer accepts one before it can tell that it
 * is a join.
 *
 * Return: true if they are.
 */
static inline bool rds_trans_is_stream(unsigned int type)
{
	return type == RDS_TRANS_TCP;
}

/**
 * rds_trans_address_flag() - get the flag that announces a transport on the wire
 * @type: the type of a route
 *
 * Return: the RDS_ADDRESS_* flag of an address that can be one end of such a route.
 */
static inline u8 rds_trans_address_flag(unsigned int type)
{
	return type == RDS_TRANS_IB ? RDS_ADDRESS_RDMA : RDS_ADDRESS_TCP;
}

const struct rds_transport *rds_transport_get(unsigned int type);
const struct rds_transport *rds_transport_get_fabric(void);
const struct rds_transport *rds_transport_load(unsigned int type);
int rds_transport_attach(const struct rds_transport *transport, struct net *net);
void rds_transport_detach(const struct rds_transport *transport, struct net *net);
bool rds_transport_is_loaded(unsigned int type);
bool rds_transport_serves(unsigned int type, struct net *net, const struct rds_addr *addr);
const struct rds_transport *rds_transport_choose(struct net *net,
						 const struct rds_addr *addr);
void rds_transport_put(const struct rds_transport *transport);

#endif
