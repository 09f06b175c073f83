// SPDX-License-Identifier: GPL-2.0
/* Listing registered memory over netlink. Each socket has one message for all its classic regions
 * together, and one for each handle. Anyone may ask, so neither a key nor a memory address is
 * shown.
 */
#include "admin/netlink.h"
#include "socket/sock.h"

/* Where a dump resumes: at the socket with this @serial, and at the first handle whose id is at
 * least @handle. Ids start at 1, so 0 stands for the socket's classic regions.
 */
struct rds_region_cursor {
	u64 serial;
	u64 handle;
};

static int rds_region_put_common(struct sk_buff *skb, struct netlink_callback *cb,
				 struct rds_sock *rs, kuid_t owner, u64 bytes, u32 windows)
{
	const struct rds_zone *zone = READ_ONCE(rs->zone);

	if (nla_put_in6_addr(skb, RDS_A_REGION_ADDRESS, &rs->name.addr.ip) ||
	    nla_put_u16(skb, RDS_A_REGION_PORT, rs->name.port))
		return -EMSGSIZE;
	if (zone && nla_put_string(skb, RDS_A_REGION_ZONE, zone->name))
		return -EMSGSIZE;
	if (rds_dump_put_user(skb, cb, RDS_A_REGION_OWNER, owner) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_BYTES, bytes, RDS_A_REGION_PAD) ||
	    nla_put_u32(skb, RDS_A_REGION_WINDOWS, windows))
		return -EMSGSIZE;
	return 0;
}

static int rds_region_dump_classic(struct sk_buff *skb, struct netlink_callback *cb,
				   struct rds_sock *rs)
{
	unsigned int windows;
	void *header;
	u64 bytes;
	int err;

	spin_lock_bh(&rs->windows.lock);
	windows = rs->windows.nr_classic;
	bytes = rs->windows.classic_bytes;
	spin_unlock_bh(&rs->windows.lock);
	if (!windows)
		return 0;

	header = rds_dump_begin(skb, cb);
	if (!header)
		return -EMSGSIZE;
	err = rds_region_put_common(skb, cb, rs, READ_ONCE(rs->sk.sk_uid), bytes, windows);
	return rds_dump_end(skb, header, err);
}

static int rds_region_describe(struct sk_buff *skb, struct netlink_callback *cb,
			       struct rds_sock *rs, const struct rds_handle *handle)
{
	const struct rds_region *region = handle->region;
	pid_t pid = 0;

	if (rds_region_put_common(skb, cb, rs, region->owner, region->span.len,
				  atomic_read(&handle->windows)) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_ID, region->id, RDS_A_REGION_PAD) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_HANDLE, handle->id, RDS_A_REGION_PAD) ||
	    nla_put_u32(skb, RDS_A_REGION_ACCESS, region->access))
		return -EMSGSIZE;

	/* A region can outlive the process that added it. */
	if (pid_has_task(region->pid, PIDTYPE_TGID))
		pid = pid_vnr(region->pid);
	if (nla_put_u32(skb, RDS_A_REGION_PID, pid))
		return -EMSGSIZE;
	return 0;
}

static int rds_region_dump_handle(struct sk_buff *skb, struct netlink_callback *cb,
				  struct rds_sock *rs, const struct rds_handle *handle)
{
	void *header = rds_dump_begin(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return rds_dump_end(skb, header, rds_region_describe(skb, cb, rs, handle));
}

/* Dumps a socket's regions from the handle *@next on, and advances *@next as it goes. */
static int rds_region_dump_socket(struct sk_buff *skb, struct netlink_callback *cb,
				  struct rds_sock *rs, u64 *next)
{
	struct rds_handle *handle;
	int err = 0;

	if (!*next) {
		err = rds_region_dump_classic(skb, cb, rs);
		if (err)
			return err;
	}

	spin_lock(&rs->handles.lock);
	while ((handle = rds_handle_find_from(&rs->handles, *next))) {
		err = rds_region_dump_handle(skb, cb, rs, handle);
		if (err) {
			/* The next buffer starts with the handle that did not fit. */
			*next = handle->id;
			break;
		}
		*next = handle->id + 1;
	}
	spin_unlock(&rs->handles.lock);
	return err;
}

int rds_region_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_region_cursor *cursor = (void *)cb->ctx;
	struct rds_net *rn = rds_dump_net(cb);
	struct rds_sock *rs;

	static_assert(sizeof(*cursor) <= sizeof(cb->ctx));
	mutex_lock(&rn->sockets_lock);
	list_for_each_entry(rs, &rn->sockets, net_node) {
		if (rs->serial < cursor->serial || !rds_sock_is_bound(rs))
			continue;
		if (rs->serial > cursor->serial)
			*cursor = (struct rds_region_cursor) { .serial = rs->serial };
		if (rds_region_dump_socket(skb, cb, rs, &cursor->handle))
			break;
		*cursor = (struct rds_region_cursor) { .serial = rs->serial + 1 };
	}
	mutex_unlock(&rn->sockets_lock);
	return skb->len;
}
