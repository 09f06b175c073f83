/* SPDX-License-Identifier: GPL-2.0 */
/* The memory cgroup that pays for a socket's unread messages. */
#ifndef RDS_SOCKET_CGROUP_H
#define RDS_SOCKET_CGROUP_H

#include "message.h"

struct mem_cgroup;
struct rds_cgroup;
struct rds_sock;

/**
 * struct rds_cgroup_member - a socket's membership of a memory cgroup
 * @memcg: the cgroup, which is held until the socket is freed
 * @group: the state that the cgroup's sockets share; valid only until the socket is closed
 * @node: in the group's list of sockets; under the group's lock
 * @counted: the socket's part of the group's unread pages; under the socket's lock
 *
 * All members are zero for a socket in the root cgroup, which has no limit.
 */
struct rds_cgroup_member {
	struct mem_cgroup *memcg;
	struct rds_cgroup *group;
	struct list_head node;
	size_t counted;
};

#ifdef CONFIG_MEMCG
int rds_cgroup_join(struct rds_sock *rs);
void rds_cgroup_leave(struct rds_sock *rs);
size_t rds_cgroup_update(struct rds_sock *rs);
struct rds_message *rds_cgroup_alloc_message(const struct rds_sock *rs, u32 len);
struct rds_message *rds_cgroup_alloc_message_nowait(const struct rds_sock *rs, u32 len);
#else
static inline int rds_cgroup_join(struct rds_sock *rs)
{
	return 0;
}

static inline void rds_cgroup_leave(struct rds_sock *rs)
{
}

static inline size_t rds_cgroup_update(struct rds_sock *rs)
{
	return SIZE_MAX;
}

static inline struct rds_message *rds_cgroup_alloc_message(const struct rds_sock *rs, u32 len)
{
	return rds_message_alloc(len, GFP_KERNEL);
}

static inline struct rds_message *rds_cgroup_alloc_message_nowait(const struct rds_sock *rs,
								  u32 len)
{
	return rds_message_alloc(len, GFP_NOWAIT | __GFP_NOWARN);
}
#endif

#endif
