// SPDX-License-Identifier: GPL-2.0
/* The transports that are loaded, and which of them serves an address. */
#include <linux/capability.h>
#include <linux/kmod.h>
#include <linux/module.h>

#include "registry.h"

/* The transport of sockets that are bound to a loopback address. They reach only this host, which
 * needs no link, so it has no operations.
 */
static const struct rds_transport rds_loopback = {
	.name = "loopback",
	.type = RDS_TRANS_LOOPBACK,
};

/* The loaded transports, indexed by type. A lower type is preferred. */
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

/**
 * rds_transport_register() - make a transport available to sockets and peers
 * @transport: the transport, which must be ready for calls in every namespace
 *
 * Context: May sleep.
 */
void rds_transport_register(const struct rds_transport *transport)
{
	rds_transport_set(transport->type, transport);
}
EXPORT_SYMBOL_GPL(rds_transport_register);

/**
 * rds_transport_unregister() - stop new users from finding a transport
 * @transport: the transport
 *
 * Peers go on using it until the caller has called rds_peers_stop() for each namespace.
 *
 * Context: May sleep.
 */
void rds_transport_unregister(const struct rds_transport *transport)
{
	rds_transport_set(transport->type, NULL);
}
EXPORT_SYMBOL_GPL(rds_transport_unregister);

/**
 * rds_transport_get() - get a transport, with a reference to its module
 * @type: an RDS_TRANS_* value below RDS_TRANS_COUNT
 *
 * Context: May sleep.
 * Return: the transport, for rds_transport_put(), or NULL if it is not loaded or is being unloaded.
 */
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

/**
 * rds_transport_get_fabric() - get the transport that has adapters
 *
 * Context: May sleep.
 * Return: the transport, for rds_transport_put(), or NULL if it is not loaded.
 */
const struct rds_transport *rds_transport_get_fabric(void)
{
	return rds_transport_get(RDS_TRANS_FABRIC);
}

/**
 * rds_transport_load() - get a transport, and load its module if necessary
 * @type: an RDS_TRANS_* value below RDS_TRANS_COUNT
 *
 * The module is loaded only if the caller has CAP_NET_ADMIN in the initial user namespace.
 *
 * Context: Process context. May sleep.
 * Return: the transport, for rds_transport_put(), or NULL.
 */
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

/* Test whether the transport of @type is loaded and serves the local address @addr. A reference to
 * the module would make an unload fail now and then, so hold the lock, which only delays it.
 */
bool rds_transport_serves(unsigned int type, struct net *net, const struct rds_addr *addr)
{
	bool serves = false;

	mutex_lock(&rds_transports_lock);
	if (rds_transports[type])
		serves = !rds_transports[type]->check_address(net, addr);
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

/**
 * rds_transport_choose() - get the best transport for a local address
 * @net: the namespace
 * @addr: the address that a socket is being bound to
 *
 * If a transport cannot check the address, for lack of memory for example, the search fails. A
 * passing shortage is no reason to bind the socket to a slower transport for its whole life.
 *
 * Context: May sleep.
 * Return: the transport, for rds_transport_put(); ERR_PTR(-EADDRNOTAVAIL) if none serves @addr; or
 * the ERR_PTR() of a transport's other error.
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
