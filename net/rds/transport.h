/* SPDX-License-Identifier: GPL-2.0 */
/* What the core asks of a transport. channel/link.h has the calls the other way. */
#ifndef RDS_TRANSPORT_H
#define RDS_TRANSPORT_H

#include <linux/rds.h>

#include "addr.h"

struct rds_fabric_ops;
struct rds_key_ops;
struct rds_link;
struct rds_operation;

/* What SO_RDS_TRANSPORT reads on a socket bound to a loopback address. */
#define RDS_TRANS_LOOPBACK	3

/* What the RDS_INFO_* records say of a link that is up. */
union rds_link_info {
	struct rds6_info_tcp_socket tcp;
	struct rds6_info_rdma_connection ib;
};

/* A channel's owner makes the calls from @create to @close, so for one link they never
 * overlap. They may sleep but never wait for the network. A bound socket holds a
 * reference to @owner.
 */
struct rds_transport {
	const char *name;
	u8 type;
	bool yields;			/* a link heeds its @yielding when kicked */
	struct module *owner;
	const struct rds_key_ops *keys;	/* NULL: only the CPU serves its keys */
	const struct rds_fabric_ops *fabric;	/* NULL: it has no adapters */

	/* 0 if it serves that local address; else -EADDRNOTAVAIL, or -ENOMEM. */
	int (*check_address)(struct net *net, const struct rds_addr *addr);
	/* Optional. A socket in @net is being bound to it, and later has finished lingering. */
	int (*attach)(struct net *net);
	void (*detach)(struct net *net);

	/* A link that is yet to be dialled, or NULL. */
	struct rds_link *(*create)(void);
	int (*dial)(struct rds_link *link);
	int (*accept)(struct rds_link *link);
	/* Takes the step that rds_link_progress() asked for. */
	int (*advance)(struct rds_link *link);
	/* Optional. The other end has asked for a link, though this one seems to be up. */
	void (*doubt)(struct rds_link *link);
	/* Ends a link in any state. Afterwards no call comes up from it, and it
	 * has let go of its messages and transfers.
	 */
	void (*close)(struct rds_link *link);
	/* Frees a closed link, once RCU readers are done with it. */
	void (*free)(struct rds_link *link);

	/* There is something to send. Runs under RCU, perhaps on a closed link.
	 * With @push, nothing is to be held back in the hope of company.
	 */
	void (*kick)(struct rds_link *link, bool push);
	/* Optional. The same, for a caller that holds no lock and can sleep. */
	void (*transmit)(struct rds_link *link, bool push);
	/* Optional. Receives what has arrived, ahead of the interrupt. Runs like @kick. */
	void (*busy_poll)(struct rds_link *link);
	/* With @keys, by the receiver: would the link's adapter run that transfer? */
	bool (*allows)(struct rds_link *link, const struct rds_operation *op);
	/* Fills in all but the addresses. Runs like @kick. */
	void (*describe)(struct rds_link *link, union rds_link_info *info);
};

void rds_transport_register(const struct rds_transport *transport);
void rds_transport_unregister(const struct rds_transport *transport);
const struct rds_transport *rds_transport_get(unsigned int type);
const struct rds_transport *rds_transport_load(unsigned int type);
int rds_transport_attach(const struct rds_transport *transport, struct net *net);
void rds_transport_detach(const struct rds_transport *transport, struct net *net);
bool rds_transport_is_loaded(unsigned int type);
bool rds_transport_serves(unsigned int type, struct net *net, const struct rds_addr *addr);
const struct rds_transport *rds_transport_choose(struct net *net,
						 const struct rds_addr *addr);
void rds_transport_put(const struct rds_transport *transport);

#endif
