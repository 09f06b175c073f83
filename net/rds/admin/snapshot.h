/* SPDX-License-Identifier: GPL-2.0 */
/* The buffer in which an RDS_INFO_* array is built, and the functions that fill it. Each
 * rds_info_*() function adds the records of one kind, and may sleep.
 */
#ifndef RDS_ADMIN_SNAPSHOT_H
#define RDS_ADMIN_SNAPSHOT_H

#include "netns.h"
#include "registry.h"

struct rds_peer;

/**
 * struct rds_snapshot - an RDS_INFO_* array that is being filled
 * @rn: the namespace to describe
 * @records: the buffer, or NULL if @room is 0
 * @record_size: the size of one record
 * @room: the size of @records in bytes
 * @needed: the bytes of all the records added so far, including those that did not fit. So a pass
 *	with no room measures the array.
 * @v6: the caller wants the RDS6_INFO_* form, which lists both address families
 *
 * A snapshot is private to one call of getsockopt(). Adding a record does not sleep or fault, so it
 * can be done under a spinlock.
 */
struct rds_snapshot {
	struct rds_net *rn;
	void *records;
	size_t record_size;
	size_t room;
	size_t needed;
	bool v6;
};

static inline void rds_snapshot_add(struct rds_snapshot *snap, const void *record)
{
	if (snap->needed + snap->record_size <= snap->room)
		memcpy(snap->records + snap->needed, record, snap->record_size);
	snap->needed += snap->record_size;
}

/* Adds whichever form of a record was asked for. The IPv4 form is left out if @addr is IPv6. */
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
