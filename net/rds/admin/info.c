// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_* socket options, which return a namespace's state as arrays of fixed-size records.
 * Records are gathered under locks, so the array is built in a kernel buffer and copied out later.
 */
#include <linux/rds.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "admin/snapshot.h"
#include "socket/sock.h"

static_assert(sizeof(struct rds_info_counter) == 40);

static const struct rds_info_kind {
	int option;
	size_t record_size;
	void (*take)(struct rds_snapshot *snap);
} rds_info_kinds[] = {
	{ RDS_INFO_COUNTERS, sizeof(struct rds_info_counter), rds_info_counters },
	{ RDS_INFO_CONNECTIONS, sizeof(struct rds_info_connection), rds_info_peers },
	{ RDS_INFO_SEND_MESSAGES, sizeof(struct rds_info_message), rds_info_unsent },
	{ RDS_INFO_RETRANS_MESSAGES, sizeof(struct rds_info_message), rds_info_unacked },
	{ RDS_INFO_RECV_MESSAGES, sizeof(struct rds_info_message), rds_info_unread },
	{ RDS_INFO_SOCKETS, sizeof(struct rds_info_socket), rds_info_sockets },
	{ RDS_INFO_TCP_SOCKETS, sizeof(struct rds_info_tcp_socket), rds_info_streams },
	{ RDS_INFO_IB_CONNECTIONS, sizeof(struct rds_info_rdma_connection), rds_info_qps },
	{ RDS6_INFO_CONNECTIONS, sizeof(struct rds6_info_connection), rds_info_peers },
	{ RDS6_INFO_SEND_MESSAGES, sizeof(struct rds6_info_message), rds_info_unsent },
	{ RDS6_INFO_RETRANS_MESSAGES, sizeof(struct rds6_info_message), rds_info_unacked },
	{ RDS6_INFO_RECV_MESSAGES, sizeof(struct rds6_info_message), rds_info_unread },
	{ RDS6_INFO_SOCKETS, sizeof(struct rds6_info_socket), rds_info_sockets },
	{ RDS6_INFO_TCP_SOCKETS, sizeof(struct rds6_info_tcp_socket), rds_info_streams },
	{ RDS6_INFO_IB_CONNECTIONS, sizeof(struct rds6_info_rdma_connection), rds_info_qps },
};

/* A transport's records exist only while its module is loaded. */
static bool rds_info_exists(const struct rds_info_kind *kind)
{
	if (kind->take == rds_info_streams)
		return rds_transport_is_loaded(RDS_TRANS_TCP);
	if (kind->take == rds_info_qps)
		return rds_transport_is_loaded(RDS_TRANS_IB);
	return true;
}

/* Fills @snap, and returns -ENOSPC if that needs more than @limit bytes. The caller can offer a
 * huge buffer, so the first pass only measures, and the allocation follows what the records need.
 * It has half as much again to spare. If the records outgrow even that, the loop goes round again.
 */
static int rds_snapshot_take(const struct rds_info_kind *kind, struct rds_snapshot *snap,
			     size_t limit)
{
	for (;;) {
		snap->needed = 0;
		kind->take(snap);
		if (snap->needed <= snap->room)
			return 0;
		if (snap->needed > limit)
			return -ENOSPC;

		kvfree(snap->records);
		snap->room = min(limit, snap->needed + snap->needed / 2);
		snap->records = kvzalloc(snap->room, GFP_KERNEL_ACCOUNT);
		if (!snap->records)
			return -ENOMEM;
	}
}

static int rds_info_copy(struct rds_net *rn, const struct rds_info_kind *kind,
			 char __user *to, int room, int __user *used)
{
	struct rds_snapshot snap = {
		.rn = rn,
		.record_size = kind->record_size,
		.v6 = kind->option >= RDS6_INFO_CONNECTIONS,
	};
	int err;

	err = rds_snapshot_take(kind, &snap, room);
	if (err == -ENOSPC)
		goto put_size;
	if (err)
		goto free_records;
	if (copy_to_user(to, snap.records, snap.needed)) {
		err = -EAGAIN;
		goto free_records;
	}

put_size:
	if (put_user(snap.needed, used))
		err = -EFAULT;
free_records:
	kvfree(snap.records);
	if (err)
		return err;
	return kind->record_size;
}

/**
 * rds_info_get() - handle getsockopt() for an RDS_INFO_* or RDS6_INFO_* option
 * @rn: the socket's namespace
 * @option: the option
 * @to: the user's buffer
 * @room: the size of that buffer
 * @used: set to the size of the whole array, on success and with -ENOSPC
 *
 * Context: Process context. May sleep.
 * Return: The size of one record, where any other option would return 0. Otherwise -ENOSPC if the
 * buffer is too small, -EAGAIN if it cannot be written, -EFAULT if @used cannot, -EINVAL for a bad
 * @room, -ENOPROTOOPT if the option is unknown or its transport is not loaded, or -ENOMEM.
 */
int rds_info_get(struct rds_net *rn, int option, char __user *to, int room,
		 int __user *used)
{
	unsigned long start = (unsigned long)to;
	unsigned int i;

	if (room < 0 || room > INT_MAX - PAGE_SIZE + 1 || start + room < start)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(rds_info_kinds); i++)
		if (rds_info_kinds[i].option == option && rds_info_exists(&rds_info_kinds[i]))
			return rds_info_copy(rn, &rds_info_kinds[i], to, room, used);
	return -ENOPROTOOPT;
}
