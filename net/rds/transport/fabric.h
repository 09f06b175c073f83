/* SPDX-License-Identifier: GPL-2.0 */
/* The interface through which admin/ manages the zones and shared receive queues (SRQs) of a
 * transport that has adapters.
 */
#ifndef RDS_TRANSPORT_FABRIC_H
#define RDS_TRANSPORT_FABRIC_H

#include <linux/netlink.h>

#include "transport/zone.h"

struct netlink_ext_ack;

#define RDS_DEVICE_NAME_SIZE	64
#define RDS_ANY_VECTOR		(-1)

/* Sets @text as the netlink error message for the administrator, and evaluates to @err. */
#define rds_refuse(extack, err, text) ({	\
	NL_SET_ERR_MSG(extack, text);		\
	err;					\
})

/**
 * struct rds_srq_info - a snapshot of one shared receive queue, for the RDS_A_SRQ_* attributes
 * @device: the adapter's name
 * @zone: the zone's name; empty for the default zone
 * @links: the number of links that receive into the queue
 * @size: the most buffers that the adapter's queue can take. It is 0 in the entry for a domain that
 *	has no shared queue. Then @links counts the domain's links, and the rest is unused.
 * @depth: the most buffers that the queue may grow to
 * @limit: the queue grows when fewer buffers than this are left; 0 if it never does
 * @buffers: the number of buffers that the queue has
 * @posted: how many of those have been given to the adapter and have not yet come back
 * @closed: the number of links that have left the queue, each of which may have taken a buffer
 * @events: the number of times that the queue has fallen below @limit
 * @retired: new links get another queue
 * @vector: the interrupt vector of the queue's links, or RDS_ANY_VECTOR for the common queue
 */
struct rds_srq_info {
	char device[RDS_DEVICE_NAME_SIZE];
	char zone[RDS_ZONE_NAME_SIZE];
	u32 links;
	u32 size;
	u32 depth;
	u32 limit;
	u32 buffers;
	u32 posted;
	u32 closed;
	u64 events;
	bool retired;
	int vector;
};

/**
 * struct rds_srq_change - new settings for the shared receive queues of one zone on one adapter
 * @device: the adapter's name
 * @zone: the zone, or NULL for the default zone
 * @depth: the new &rds_srq_info.depth, or a negative value to leave it as it is
 * @limit: the new &rds_srq_info.limit, or a negative value to leave it as it is
 *
 * The struct and the name are valid only during the call to change_srq.
 */
struct rds_srq_change {
	const char *device;
	const struct rds_zone *zone;
	s64 depth;
	s64 limit;
};

/**
 * struct rds_fabric_ops - what an administrator can ask of a transport that has adapters
 *
 * Every operation is required, and acts on one network namespace. The caller holds a reference to
 * the transport.
 */
struct rds_fabric_ops {
	/**
	 * @add_zone: Give a new zone a protection domain on each of the namespace's adapters, and
	 * on any that appear later. No socket has entered the zone yet. The transport may keep the
	 * pointer, without a reference, until @del_zone or until the namespace exits.
	 *
	 * Context: Process context, with &rds_net.zones_lock held. May sleep.
	 *
	 * Return: 0, or a negative errno if a domain could not be made. Then nothing has changed.
	 */
	int (*add_zone)(struct net *net, const struct rds_zone *zone);

	/**
	 * @del_zone: Close a zone's links and destroy its domains. The last socket has left the
	 * zone. On return the transport no longer uses the zone, and the caller frees it. This is
	 * not called when a namespace exits: the transport drops the namespace's zones by itself.
	 *
	 * Context: Process context, with &rds_net.zones_lock held. Sleeps until the links close.
	 */
	void (*del_zone)(struct net *net, const struct rds_zone *zone);

	/**
	 * @describe_srq: Fill in the entry with the given index, counting from 0. There is an entry
	 * for each shared receive queue, and one for each domain that has none. Queues can come and
	 * go between calls, so a listing may miss or repeat an entry.
	 *
	 * Context: Process context. May sleep. The caller need not hold a lock.
	 *
	 * Return: true, or false if the index is past the last entry.
	 */
	bool (*describe_srq)(struct net *net, unsigned int index, struct rds_srq_info *info);

	/**
	 * @change_srq: Set the depth and limit of one domain's shared receive queues. An adapter
	 * cannot enlarge a queue, so a depth above the queue's size replaces it with a new one.
	 *
	 * Context: Process context. May sleep. The caller holds &rds_net.zones_lock, which keeps
	 * the zone from being deleted.
	 *
	 * Return: 0, or an error with a message in the extack: -ENODEV if RDS uses no such adapter,
	 * -EOPNOTSUPP if the adapter has no shared receive queues, -ERANGE for a bad depth or
	 * limit, or -ENOMEM if a new queue cannot be made. After an error the settings are
	 * unchanged.
	 */
	int (*change_srq)(struct net *net, const struct rds_srq_change *change,
			  struct netlink_ext_ack *extack);
};

#endif
