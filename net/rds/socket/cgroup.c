// SPDX-License-Identifier: GPL-2.0
/* Unread messages are charged to the memory cgroup of the process that opened their socket.
 *
 * The charge must neither fail nor wait. The message cannot be dropped, and refusing it would hold
 * up a link that other cgroups use too. So the charge is forced if need be, and back-pressure on
 * the senders keeps the cgroup from its limit.
 *
 * Usage alone does not show when to apply back-pressure, because reclaimable page cache keeps most
 * cgroups near their limit. So there are two levels, each tested against the cgroup's own limit and
 * those of its ancestors:
 *
 * Tight: the unread messages take more than 1/64 of the limit, and more than half as much as is
 * free. This congests only the ports that hold unread messages. The rest of the usage may be mere
 * cache, and a few sockets that are never read must not stop all the others.
 *
 * Full: the unread messages take more than half the limit; or there are some, and reclaim is
 * failing; or the cgroup is tight and many sockets hold them. This congests all the cgroup's ports.
 * Even one with nothing unread is included, because each could receive a whole send buffer before
 * its sender learned of the congestion.
 *
 * The windows that we give extended peers shrink as the cgroup fills. A port that either level
 * congests is marked full too, so those peers also hold back what they have already queued.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "socket/sock.h"

/* How often a full cgroup is checked, in case its limit or its other usage has changed. */
#define RDS_CGROUP_RECHECK	(HZ / 10)

/* A tight cgroup is full if at least this many of its sockets hold unread messages. */
#define RDS_CGROUP_MANY_HOLDERS	8

/* The first may reclaim, but never kills. With __GFP_HIGH, the second may exceed the limit. */
#define RDS_GFP_RECLAIMING	(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)
#define RDS_GFP_FORCED		(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_HIGH | __GFP_NOMEMALLOC | \
				 __GFP_NOWARN)

/**
 * struct rds_cgroup - the open sockets of one memory cgroup, in all namespaces
 * @node: in rds_cgroups; under rds_cgroups_lock
 * @nr_sockets: how many sockets there are; under rds_cgroups_lock
 * @memcg: the cgroup, to which each of the sockets holds a reference
 * @unread: the pages of their unread messages, counted only while the cgroup has a limit
 * @holders: how many sockets contribute to @unread
 * @full: set by whichever socket finds the cgroup full, and cleared only by @recheck
 * @recheck: runs while @full is set, and updates the ports' marks when @full changes
 * @lock: taken before a socket's lock
 * @sockets: the sockets
 * @announced: every socket has updated its marks since @full was set
 *
 * The group is freed when its last socket is closed.
 */
struct rds_cgroup {
	struct list_head node;
	unsigned int nr_sockets;
	struct mem_cgroup *memcg;
	atomic_long_t unread;
	atomic_t holders;
	bool full;
	struct delayed_work recheck;

	struct mutex lock;		/* covers @sockets and @announced */
	struct list_head sockets;
	bool announced;
};

static DEFINE_MUTEX(rds_cgroups_lock);
static LIST_HEAD(rds_cgroups);

/* The cgroup's own limit, in pages. Limits are inherited, so callers check every ancestor too. */
static unsigned long rds_memcg_limit(struct mem_cgroup *memcg)
{
	return min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high));
}

static bool rds_memcg_has_limit(struct mem_cgroup *memcg)
{
	for (; memcg; memcg = parent_mem_cgroup(memcg))
		if (rds_memcg_limit(memcg) < PAGE_COUNTER_MAX)
			return true;
	return false;
}

/* How many more pages of unread messages fit before the cgroup is tight; 0 if it already is. */
static unsigned long rds_memcg_room(struct mem_cgroup *memcg, unsigned long unread)
{
	unsigned long room = PAGE_COUNTER_MAX;

	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long limit = rds_memcg_limit(memcg);
		long below_threshold = limit / 64 - unread;
		long spare = limit - page_counter_read(&memcg->memory) - 2 * unread;

		/* A new page takes three from @spare: one as usage, and two as unread. */
		room = min_t(unsigned long, room, max3(below_threshold, spare / 3, 0L));
	}
	return room;
}

/* Usage passes memory.max, or goes well past memory.high, only if reclaim has failed. */
static bool rds_memcg_is_exhausted(struct mem_cgroup *memcg)
{
	unsigned long usage = page_counter_read(&memcg->memory);
	unsigned long high = READ_ONCE(memcg->memory.high);

	return usage > READ_ONCE(memcg->memory.max) || usage > high + high / 8;
}

/* Whether the cgroup would be full with @unread pages of unread messages. */
static bool rds_cgroup_is_full(struct rds_cgroup *group, unsigned long unread)
{
	struct mem_cgroup *memcg = group->memcg;

	if (atomic_read(&group->holders) >= RDS_CGROUP_MANY_HOLDERS &&
	    !rds_memcg_room(memcg, unread))
		return true;
	for (; memcg; memcg = parent_mem_cgroup(memcg))
		if (unread > rds_memcg_limit(memcg) / 2 ||
		    (unread && rds_memcg_is_exhausted(memcg)))
			return true;
	return false;
}

/* Whether a charge that may sleep would hold up the link. Above memory.high such a charge is
 * throttled, and above memory.max it reclaims in vain.
 */
static bool rds_memcg_would_stall(struct mem_cgroup *memcg, unsigned long pages)
{
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long usage;

		if (rds_memcg_limit(memcg) == PAGE_COUNTER_MAX)
			continue;
		usage = page_counter_read(&memcg->memory);
		if (usage + pages > READ_ONCE(memcg->memory.high) ||
		    usage > READ_ONCE(memcg->memory.max))
			return true;
	}
	return false;
}

/**
 * rds_cgroup_alloc_message() - allocate a message at the cost of its reader's cgroup
 * @rs: the socket that will read the message
 * @len: the length of the payload
 *
 * Context: Process context. May sleep.
 * Return: the message, or NULL if the whole host is out of memory. The cgroup's limit never causes
 * a failure.
 */
struct rds_message *rds_cgroup_alloc_message(const struct rds_sock *rs, u32 len)
{
	struct mem_cgroup *old_memcg, *memcg = rs->cgroup.memcg;
	struct rds_message *msg = NULL;

	if (!memcg)
		return rds_message_alloc(len, GFP_KERNEL);

	old_memcg = set_active_memcg(memcg);
	if (!rds_memcg_would_stall(memcg, PFN_UP(len) + 1))
		msg = rds_message_alloc(len, RDS_GFP_RECLAIMING);
	if (!msg)
		msg = rds_message_alloc(len, RDS_GFP_FORCED);
	set_active_memcg(old_memcg);
	if (msg)
		return msg;

	/* A forced allocation cannot wait for the host to reclaim memory. An uncharged one can. */
	return rds_message_alloc(len, GFP_KERNEL);
}

/* Like rds_cgroup_alloc_message(), but for softirq. It returns NULL rather than reclaim or force
 * the charge, and the link's worker then tries again.
 */
struct rds_message *rds_cgroup_alloc_message_nowait(const struct rds_sock *rs, u32 len)
{
	struct mem_cgroup *old_memcg, *memcg = rs->cgroup.memcg;
	struct rds_message *msg;

	if (!memcg)
		return rds_message_alloc(len, GFP_NOWAIT | __GFP_NOWARN);
	/* In softirq the active cgroup is per CPU, so a task that preempted us could inherit it. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) || rds_memcg_would_stall(memcg, PFN_UP(len) + 1))
		return NULL;

	old_memcg = set_active_memcg(memcg);
	msg = rds_message_alloc(len, GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN);
	set_active_memcg(old_memcg);
	return msg;
}

/* A cgroup stays full until twice its unread messages would fit, so that its ports do not flap. */
static bool rds_cgroup_has_drained(struct rds_cgroup *group)
{
	return !rds_cgroup_is_full(group, 2 * atomic_long_read(&group->unread));
}

static void rds_cgroup_recheck(struct work_struct *work)
{
	struct rds_cgroup *group = container_of(work, struct rds_cgroup, recheck.work);
	struct rds_sock *rs;
	bool drained;

	if (!READ_ONCE(group->full))
		return;
	mutex_lock(&group->lock);
	drained = rds_cgroup_has_drained(group);
	if (drained)
		WRITE_ONCE(group->full, false);
	else
		queue_delayed_work(system_dfl_wq, &group->recheck, RDS_CGROUP_RECHECK);

	if (drained || !group->announced) {
		list_for_each_entry(rs, &group->sockets, cgroup.node) {
			rds_inbox_recheck(rs);
			cond_resched();
		}
	}
	group->announced = !drained;
	mutex_unlock(&group->lock);
}

/* Adds @change to the unread pages. The caller holds a socket's lock, so updating the other sockets
 * is left to the work item.
 */
static void rds_cgroup_count(struct rds_cgroup *group, long change)
{
	unsigned long unread = atomic_long_add_return(change, &group->unread);

	if (READ_ONCE(group->full)) {
		if (change < 0 && rds_cgroup_has_drained(group))
			mod_delayed_work(system_dfl_wq, &group->recheck, 0);
	} else if (change > 0 && rds_cgroup_is_full(group, unread)) {
		WRITE_ONCE(group->full, true);
		mod_delayed_work(system_dfl_wq, &group->recheck, 0);
	}
}

/**
 * rds_cgroup_update() - account for a change in a socket's inbox
 * @rs: the socket
 *
 * Context: The caller holds the socket's lock.
 * Return: how many more bytes the cgroup has room for, or SIZE_MAX if no limit applies. 0 means
 * that the socket's port must be congested.
 */
size_t rds_cgroup_update(struct rds_sock *rs)
{
	struct rds_cgroup_member *member = &rs->cgroup;
	size_t pages = rs->closed ? 0 : PFN_DOWN(rs->inbox.memory);
	bool limited = rds_memcg_has_limit(member->memcg);
	unsigned long room;

	lockdep_assert_held(&rs->lock);
	if (!limited)
		pages = 0;
	if (pages != member->counted) {
		atomic_add(!!pages - !!member->counted, &member->group->holders);
		rds_cgroup_count(member->group, pages - member->counted);
		member->counted = pages;
	}
	if (!member->memcg || rs->closed)
		return SIZE_MAX;
	if (READ_ONCE(member->group->full))
		return 0;
	if (!limited)
		return SIZE_MAX;
	room = rds_memcg_room(member->memcg, atomic_long_read(&member->group->unread));
	/* A tight cgroup does not congest a port that holds less than a page. */
	if (!room && !pages)
		return 1;
	return size_mul(room, PAGE_SIZE);
}

static struct rds_cgroup *rds_cgroup_find_or_create(struct mem_cgroup *memcg)
{
	struct rds_cgroup *group;

	lockdep_assert_held(&rds_cgroups_lock);
	list_for_each_entry(group, &rds_cgroups, node)
		if (group->memcg == memcg)
			return group;

	group = kzalloc_obj(*group);
	if (!group)
		return NULL;
	group->memcg = memcg;
	INIT_DELAYED_WORK(&group->recheck, rds_cgroup_recheck);
	mutex_init(&group->lock);
	INIT_LIST_HEAD(&group->sockets);
	list_add(&group->node, &rds_cgroups);
	return group;
}

/* Puts a new socket in the calling process's cgroup. Returns 0 or -ENOMEM. */
int rds_cgroup_join(struct rds_sock *rs)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(current->mm);
	struct rds_cgroup *group;

	if (!memcg || !parent_mem_cgroup(memcg)) {
		mem_cgroup_put(memcg);
		return 0;
	}
	mutex_lock(&rds_cgroups_lock);
	group = rds_cgroup_find_or_create(memcg);
	if (group)
		group->nr_sockets++;
	mutex_unlock(&rds_cgroups_lock);
	if (!group) {
		mem_cgroup_put(memcg);
		return -ENOMEM;
	}

	rs->cgroup.memcg = memcg;
	rs->cgroup.group = group;
	mutex_lock(&group->lock);
	list_add(&rs->cgroup.node, &group->sockets);
	mutex_unlock(&group->lock);
	return 0;
}

/* The socket must be closed and its inbox empty, so that it will not use the group again. */
void rds_cgroup_leave(struct rds_sock *rs)
{
	struct rds_cgroup *group = rs->cgroup.group;
	bool last;

	if (!group)
		return;
	mutex_lock(&group->lock);
	list_del(&rs->cgroup.node);
	mutex_unlock(&group->lock);

	mutex_lock(&rds_cgroups_lock);
	last = !--group->nr_sockets;
	if (last)
		list_del(&group->node);
	mutex_unlock(&rds_cgroups_lock);

	if (last) {
		cancel_delayed_work_sync(&group->recheck);
		kfree(group);
	}
}
