/* SPDX-License-Identifier: GPL-2.0 */
/* What an administrator can ask of a transport that has adapters. */
#ifndef RDS_FABRIC_H
#define RDS_FABRIC_H

#include <linux/netlink.h>

#include "memory/zone.h"

#define RDS_DEVICE_NAME_SIZE	64
#define RDS_ANY_VECTOR		(-1)

/* Gives @err, with @text for the administrator. */
#define rds_refuse(extack, err, text) ({	\
	NL_SET_ERR_MSG(extack, text);		\
	err;					\
})

/* The members are those of RDS_A_SRQ_*. */
struct rds_srq_info {
	char device[RDS_DEVICE_NAME_SIZE];
	char zone[RDS_ZONE_NAME_SIZE];	/* empty for the default zone */
	u32 links;
	u32 size;			/* 0 if there is no shared queue */
	u32 depth;
	u32 limit;
	u32 buffers;
	u32 posted;
	u32 closed;
	u64 events;
	bool retired;
	int vector;			/* or RDS_ANY_VECTOR */
};

struct rds_srq_change {
	const char *device;
	const struct rds_zone *zone;
	s64 depth;			/* each is negative if it is to stay */
	s64 limit;
};

/* These may sleep. A zone is added before any socket enters it, and deleted after the last
 * has left; when that returns, the transport has forgotten it. A namespace that goes takes its
 * zones along, with no call.
 */
struct rds_fabric_ops {
	int (*add_zone)(struct net *net, const struct rds_zone *zone);
	void (*del_zone)(struct net *net, const struct rds_zone *zone);
	/* Returns false if there are no more than @index. */
	bool (*describe_srq)(struct net *net, unsigned int index, struct rds_srq_info *info);
	int (*change_srq)(struct net *net, const struct rds_srq_change *change,
			  struct netlink_ext_ack *extack);
};

#endif
