// SPDX-License-Identifier: GPL-2.0
/* The transports that are loaded, and which of them serves an address. */
#include <linux/capability.h>
#include <linux/kmod.h>
#include <linux/module.h>

#include "channel/link.h"

/* Its sockets reach only this host, which takes no link. */
static const struct rds_transport rds_loopback = {
	.name = "loopback",
	.type = RDS_TRANS_LOOPBACK,
};

/* By type, which is also the order of preference. */
static const struct rds_transport *rds_transports[RDS_TRANS_COUNT];
static DEFINE_MUTEX(rds_transports_lock);

static void rds_transport_set(unsigned int type,
			      const struct rds_transport *transport)
{
	mutex_lock(&rds_transports_lock);
	WRITE_ONCE(rds_transports[type], transport);
	mutex_unlock(&rds_transports_lock);
	rds_addresses_changed(NULL);
}

void rds_transport_register(const struct rds_transport *transport)
{
	rds_transport_set(transport->type, transport);
}
EXPORT_SYMBOL_GPL(rds_transport_register);

void rds_transport_unregister(const struct rds_transport *transport)
{
	rds_transport_set(transport->type, NULL);
}
EXPORT_SYMBOL_GPL(rds_transport_unregister);

const struct rds_transport *rds_transport_get(unsigned int type)
{
	const struct rds_transport *transport;

	mutex_lock(&rds_transports_lock);
	transport = rds_transports[type];
	if (transport && !try_module_get(transport->owner))
		transport = NULL;
	mutex_unlock(&rds_transports_lock);
	return transport;
}

/* Like rds_transport_get(), but loads the module for an administrator. */
const struct rds_transport *rds_transport_load(unsigned int type)
{
	const struct rds_transport *transport = rds_transport_get(type);

	if (transport || type == RDS_TRANS_GAP || !capable(CAP_NET_ADMIN))
		return transport;
	request_module("rds_%s", type == RDS_TRANS_IB ? "rdma" : "tcp");
	return rds_transport_get(type);
}

bool rds_transport_is_loaded(unsigned int type)
{
	return READ_ONCE(rds_transports[type]);
}

/* A reference would make an unload fail now and then, so this holds it up instead. */
bool rds_transport_serves(unsigned int type, struct net *net, const struct rds_addr *addr)
{
	bool serves;

	mutex_lock(&rds_transports_lock);
	serves = rds_transports[type] && !rds_transports[type]->check_address(net, addr);
	mutex_unlock(&rds_transports_lock);
	return serves;
}

void rds_transport_put(const struct rds_transport *transport)
{
	module_put(transport->owner);
}

int rds_transport_attach(const struct rds_transport *transport, struct net *net)
{
	return transport->attach ? transport->attach(net) : 0;
}

void rds_transport_detach(const struct rds_transport *transport, struct net *net)
{
	if (transport->detach)
		transport->detach(net);
}

/* The best transport for a local address, with a reference. Lack of memory is an error, and
 * no reason to settle for a lesser one.
 */
const struct rds_transport *rds_transport_choose(struct net *net,
						 const struct rds_addr *addr)
{
	unsigned int type;

	if (rds_addr_is_loopback(addr))
		return &rds_loopback;

	for (type = 0; type < RDS_TRANS_COUNT; type++) {
		const struct rds_transport *transport = rds_transport_get(type);
		int err;

		if (!transport)
			continue;
		err = transport->check_address(net, addr);
		if (!err)
			return transport;
		rds_transport_put(transport);
		if (err != -EADDRNOTAVAIL)
			return ERR_PTR(err);
	}
	return ERR_PTR(-EADDRNOTAVAIL);
}
