/* SPDX-License-Identifier: GPL-2.0 */
/* One RDS_INFO_* array while it is being filled, and the functions that fill one. */
#ifndef RDS_ADMIN_SNAPSHOT_H
#define RDS_ADMIN_SNAPSHOT_H

#include "netns.h"
#include "transport.h"

struct rds_peer;

/* @needed counts on past @room, so that a snapshot with no room measures. */
struct rds_snapshot {
	struct rds_net *rn;
	void *records;
	size_t record_size;
	size_t room;
	size_t needed;
	bool v6;	/* the RDS6_ form, which lists both families */
};

static inline void rds_snapshot_add(struct rds_snapshot *snap, const void *record)
{
	if (snap->needed + snap->record_size <= snap->room)
		memcpy(snap->records + snap->needed, record, snap->record_size);
	snap->needed += snap->record_size;
}

/* Adds the form that was asked for, if that form can show @addr. */
static inline void rds_snapshot_add_either(struct rds_snapshot *snap, const struct rds_addr *addr,
					   const void *v4, const void *v6)
{
	if (snap->v6 || rds_addr_is_v4(addr))
		rds_snapshot_add(snap, snap->v6 ? v6 : v4);
}

/* counters.c */
void rds_info_counters(struct rds_snapshot *snap);

/* links.c */
void rds_snapshot_peers(struct rds_snapshot *snap,
			void (*add)(struct rds_snapshot *snap, struct rds_peer *peer));
void rds_info_peers(struct rds_snapshot *snap);
void rds_info_streams(struct rds_snapshot *snap);
void rds_info_qps(struct rds_snapshot *snap);

/* queues.c */
void rds_info_sockets(struct rds_snapshot *snap);
void rds_info_unread(struct rds_snapshot *snap);
void rds_info_unsent(struct rds_snapshot *snap);
void rds_info_unacked(struct rds_snapshot *snap);

#endif
