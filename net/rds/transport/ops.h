/* SPDX-License-Identifier: GPL-2.0 */
/* The operations by which the core calls a transport. transport/link.h has the calls in the other
 * direction, and shows how the two fit together.
 */
#ifndef RDS_TRANSPORT_OPS_H
#define RDS_TRANSPORT_OPS_H

#include <linux/rds.h>

#include "addr.h"

struct rds_fabric_ops;
struct rds_key_ops;
struct rds_link;
struct rds_operation;

/**
 * union rds_link_info - the description of a link in the RDS_INFO_* records
 * @tcp: for a link of the TCP transport
 * @ib: for a link of the RDMA transport
 */
union rds_link_info {
	struct rds6_info_tcp_socket tcp;
	struct rds6_info_rdma_connection ib;
};

/**
 * struct rds_transport - a transport's properties and operations
 * @name: the name that users see
 * @type: its RDS_TRANS_* value. Only one transport of each type can be registered.
 * @can_drain: its links test rds_link_is_draining() when they are kicked. If the other end offers a
 *	new link, the core then drains the old one instead of closing it at once, unless the old one
 *	is a join.
 * @owner: its module. An open, bound socket holds a reference, but a peer or a link does not, so
 *	the module must call rds_peers_stop() for each namespace before it goes.
 * @keys: the operations on its adapters' keys, or NULL if only the CPU serves its keys
 * @fabric: the operations on its domains and receive queues, or NULL if it has no adapters
 *
 * An operation is required unless it is marked as optional.
 *
 * A channel's owner makes the calls from @create to @close, except @peer_greeted, so for one link
 * they never overlap. They run in a work item with no lock held, and may sleep. They must not wait
 * for the network or an application, because the removal of a device waits for the owner. Only
 * @close may, and for no more than about a second.
 *
 * If @dial, @accept or @advance returns an error, the core records rds_cause_of() that error and
 * calls @close. These operations therefore need not undo what they have built so far.
 */
struct rds_transport {
	const char *name;
	u8 type;
	bool can_drain;
	struct module *owner;
	const struct rds_key_ops *keys;
	const struct rds_fabric_ops *fabric;

	/**
	 * @check_address: Test whether the transport serves the local address @addr in @net. The
	 * core asks when a socket is bound, and when it scans the addresses to offer to peers.
	 *
	 * Context: May sleep. The lock of the list of transports may be held.
	 * Return: 0 if it does, -EADDRNOTAVAIL if it does not, or -ENOMEM.
	 */
	int (*check_address)(struct net *net, const struct rds_addr *addr);

	/**
	 * @attach: Optional. Prepare for a socket in @net that is being bound to the transport, for
	 * example by starting to listen.
	 *
	 * Context: May sleep. The socket is locked.
	 * Return: 0, or a negative errno with which the bind fails.
	 */
	int (*attach)(struct net *net);

	/**
	 * @detach: Optional. Undo one successful @attach. The bind has failed, or the socket has
	 * been closed and has finished lingering.
	 *
	 * Context: May sleep.
	 */
	void (*detach)(struct net *net);

	/**
	 * @create: Allocate a link for @dial, with its struct rds_link zeroed. The core owns the
	 * link from then on, and ends it with @close and @free.
	 *
	 * Context: The channel's owner.
	 * Return: the link, or NULL if there is no memory.
	 */
	struct rds_link *(*create)(void);

	/**
	 * @dial: Start to connect a link from @create, between the addresses of its route. The
	 * transport reports the result later, with rds_link_established() or rds_link_fail(). The
	 * core closes the link if that takes too long.
	 *
	 * Context: The channel's owner.
	 * Return: 0 if the attempt is under way, or a negative errno.
	 */
	int (*dial)(struct rds_link *link);

	/**
	 * @accept: Accept a link that the transport has passed to rds_link_offer() or
	 * rds_link_join(). The result is reported as for @dial. If the core refuses the link, it
	 * calls @close instead.
	 *
	 * Context: The channel's owner.
	 * Return: 0 if the attempt is under way, or a negative errno.
	 */
	int (*accept)(struct rds_link *link);

	/**
	 * @advance: Take the next step of a dial, after the transport has asked for this call with
	 * rds_link_progress(). Optional for a transport that never asks.
	 *
	 * Context: The channel's owner.
	 * Return: 0 if the attempt goes on, or a negative errno.
	 */
	int (*advance)(struct rds_link *link);

	/**
	 * @check: Optional. Find out whether a link that seems to be up is still alive, typically
	 * by sending something on it. The core asks when a dial request suggests that the other end
	 * has lost the link. Without this operation, the core sends an update on an extended link.
	 *
	 * Context: The channel's owner.
	 */
	void (*check)(struct rds_link *link);

	/**
	 * @peer_greeted: Optional. Note that the other end's greeting has arrived on a link of
	 * channel 0. The peer therefore speaks the extended protocol, and whatever
	 * rds_link_peer_priv() holds about a stock peer is out of date.
	 *
	 * Context: The link's receiver, from inside rds_link_greeted().
	 */
	void (*peer_greeted)(struct rds_link *link);

	/**
	 * @close: End a link in any state, including an offer that was never accepted. The owner
	 * is the link's receiver during this call, so the transport may still pass up what has
	 * arrived. On return it must make no more calls to the core for this link, and must have
	 * released all of the link's messages and transfers.
	 *
	 * Context: The channel's owner, once for each link.
	 */
	void (*close)(struct rds_link *link);

	/**
	 * @free: Free a closed link. RCU readers may still be using it, so its memory must stay
	 * valid for a grace period.
	 *
	 * Context: Whoever drops the last reference, which is the owner or a caller of @transmit.
	 */
	void (*free)(struct rds_link *link);

	/**
	 * @kick: Send what is due, or arrange for it to be sent: messages, replies, updates or an
	 * ack. If @push is true, nothing may be held back to be batched with later messages.
	 *
	 * Context: Process or softirq, under rcu_read_lock(), so it must not sleep. Calls may be
	 * concurrent, and the link may not be established yet, or may already be closed.
	 */
	void (*kick)(struct rds_link *link, bool push);

	/**
	 * @transmit: Optional. Do the work of @kick in a process that has just queued a message,
	 * which saves waking a worker. Without this operation, the core calls @kick.
	 *
	 * Context: May sleep. The caller holds a reference to the link, and no lock. As for @kick,
	 * the link may be in any state.
	 */
	void (*transmit)(struct rds_link *link, bool push);

	/**
	 * @busy_poll: Optional. Receive what has arrived without waiting for the interrupt, for a
	 * socket that is busy polling.
	 *
	 * Context: Process, under rcu_read_lock(). The link may be in any state.
	 */
	void (*busy_poll)(struct rds_link *link);

	/**
	 * @allows: Test whether the link's adapter would run the transfer @op if the other end
	 * posted it. The core asks after the CPU has run a carried transfer, so that its reply can
	 * warn the other end against posting one that would break the link. Required if the
	 * transport ever sets &rds_link_props.allows_posting.
	 *
	 * Context: The link's receiver.
	 * Return: true if the adapter would run it.
	 */
	bool (*allows)(struct rds_link *link, const struct rds_operation *op);

	/**
	 * @describe: Fill in the transport's member of @info, which starts as zeroes. The core adds
	 * the addresses.
	 *
	 * Context: Process, under rcu_read_lock(). The link has been established, but may have been
	 * closed since.
	 */
	void (*describe)(struct rds_link *link, union rds_link_info *info);
};

void rds_transport_register(const struct rds_transport *transport);
void rds_transport_unregister(const struct rds_transport *transport);

#endif
