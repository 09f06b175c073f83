// SPDX-License-Identifier: GPL-2.0
/* Unread messages are charged to the memory cgroup of whoever opened their socket.
 *
 * A charge must not fail or wait. The message cannot be dropped, and refusing it would hold up
 * a link that other cgroups use too. So a charge is forced if need be, and the cgroup is kept
 * from its limit by back-pressure: while it is full, all its ports are congested. That includes
 * the ports with nothing unread, since each could take a sender's whole buffer before that
 * sender heard of it. The windows of our own peers shrink as the cgroup fills, and those peers
 * then hold back what they have queued as well.
 *
 * Page cache keeps most cgroups near their limit, and gives way when pressed. So usage alone
 * says little, and a cgroup is called tight if its unread messages are large beside what is free.
 * That congests only the ports that hold them, since a few sockets that are never read must not
 * stop all the others while the memory may be mere cache. If many do, the cgroup is full.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "socket/sock.h"

/* How soon a full cgroup is looked at again, in case its limit or its other usage has changed. */
#define RDS_CGROUP_RECHECK	(HZ / 10)

#define RDS_CGROUP_MANY		8

#define RDS_GFP_RECLAIMING	(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)
#define RDS_GFP_FORCED		(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_HIGH | __GFP_NOMEMALLOC | \
				 __GFP_NOWARN)

/* The open sockets of one cgroup, in all namespaces. It goes with the last of them.
 * Lock order: @lock, then a socket's.
 */
struct rds_cgroup {
	struct list_head node;		/* these two are under rds_cgroups_lock */
	unsigned int nr_sockets;
	struct mem_cgroup *memcg;	/* its sockets hold it */
	atomic_long_t unread;		/* pages; counted only while there is a limit */
	atomic_t holders;		/* the sockets that have any of those */
	bool full;			/* set by any socket, and cleared by @review */
	struct delayed_work review;

	struct mutex lock;		/* covers these two */
	struct list_head sockets;
	bool announced;			/* every socket has seen that it is full */
};

static DEFINE_MUTEX(rds_cgroups_lock);
static LIST_HEAD(rds_cgroups);

/* In pages. Limits are inherited, so the callers look at every ancestor too. */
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

/* The further pages of unread messages that it can take. With none it is tight. */
static unsigned long rds_memcg_room(struct mem_cgroup *memcg, unsigned long unread)
{
	unsigned long room = PAGE_COUNTER_MAX;

	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long limit = rds_memcg_limit(memcg);
		long until_noticed = limit / 64 - unread;
		long spare = limit - page_counter_read(&memcg->memory) - 2 * unread;

		/* A new page counts three times there: in the usage, and twice as unread. */
		room = min_t(unsigned long, room, max3(until_noticed, spare / 3, 0L));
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

static bool rds_cgroup_is_full(struct rds_cgroup *group, unsigned long unread)
{
	struct mem_cgroup *memcg = group->memcg;

	if (atomic_read(&group->holders) >= RDS_CGROUP_MANY && !rds_memcg_room(memcg, unread))
		return true;
	for (; memcg; memcg = parent_mem_cgroup(memcg))
		if (unread > rds_memcg_limit(memcg) / 2 ||
		    (unread && rds_memcg_is_exhausted(memcg)))
			return true;
	return false;
}

/* A charge that may sleep is throttled above memory.high, and reclaims in vain above the max. */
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

/* A message for @rs to read. Only lack of memory on the whole host fails this. */
struct rds_message *rds_cgroup_alloc_message(const struct rds_sock *rs, u32 len)
{
	struct mem_cgroup *usual, *memcg = rs->cgroup.memcg;
	struct rds_message *msg = NULL;

	if (!memcg)
		return rds_message_alloc(len, GFP_KERNEL);

	usual = set_active_memcg(memcg);
	if (!rds_memcg_would_stall(memcg, PFN_UP(len) + 1))
		msg = rds_message_alloc(len, RDS_GFP_RECLAIMING);
	if (!msg)
		msg = rds_message_alloc(len, RDS_GFP_FORCED);
	set_active_memcg(usual);

	/* A forced charge cannot wait for the host's own reclaim, as this can. */
	return msg ?: rds_message_alloc(len, GFP_KERNEL);
}

/* The same in softirq. It fails wherever the other would have reclaimed or forced its charge. */
struct rds_message *rds_cgroup_alloc_message_nowait(const struct rds_sock *rs, u32 len)
{
	struct mem_cgroup *usual, *memcg = rs->cgroup.memcg;
	struct rds_message *msg;

	if (!memcg)
		return rds_message_alloc(len, GFP_NOWAIT | __GFP_NOWARN);
	/* In softirq the active cgroup is the CPU's, and so must not be left to a preempter. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) || rds_memcg_would_stall(memcg, PFN_UP(len) + 1))
		return NULL;

	usual = set_active_memcg(memcg);
	msg = rds_message_alloc(len, GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN);
	set_active_memcg(usual);
	return msg;
}

/* A full cgroup stays so until twice as much would fit, so that its ports do not flutter. */
static bool rds_cgroup_has_drained(struct rds_cgroup *group)
{
	return !rds_cgroup_is_full(group, 2 * atomic_long_read(&group->unread));
}

static void rds_cgroup_review(struct work_struct *work)
{
	struct rds_cgroup *group = container_of(work, struct rds_cgroup, review.work);
	struct rds_sock *rs;
	bool drained;

	if (!READ_ONCE(group->full))
		return;
	mutex_lock(&group->lock);
	drained = rds_cgroup_has_drained(group);
	if (drained)
		WRITE_ONCE(group->full, false);
	else
		queue_delayed_work(system_dfl_wq, &group->review, RDS_CGROUP_RECHECK);

	if (drained || !group->announced) {
		list_for_each_entry(rs, &group->sockets, cgroup.node) {
			rds_inbox_review(rs);
			cond_resched();
		}
	}
	group->announced = !drained;
	mutex_unlock(&group->lock);
}

static void rds_cgroup_count(struct rds_cgroup *group, long change)
{
	unsigned long unread = atomic_long_add_return(change, &group->unread);

	if (READ_ONCE(group->full)) {
		if (change < 0 && rds_cgroup_has_drained(group))
			mod_delayed_work(system_dfl_wq, &group->review, 0);
	} else if (change > 0 && rds_cgroup_is_full(group, unread)) {
		WRITE_ONCE(group->full, true);
		mod_delayed_work(system_dfl_wq, &group->review, 0);
	}
}

/* The inbox of @rs may have changed. Returns the further bytes that its cgroup has room for, and 0
 * only if that makes its port congested.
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
	if (!room && !pages)
		return 1;
	return size_mul(room, PAGE_SIZE);
}

static struct rds_cgroup *rds_cgroup_obtain(struct mem_cgroup *memcg)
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
	INIT_DELAYED_WORK(&group->review, rds_cgroup_review);
	mutex_init(&group->lock);
	INIT_LIST_HEAD(&group->sockets);
	list_add(&group->node, &rds_cgroups);
	return group;
}

/* Puts a new socket in the caller's cgroup. */
int rds_cgroup_join(struct rds_sock *rs)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(current->mm);
	struct rds_cgroup *group;

	if (!memcg || !parent_mem_cgroup(memcg)) {
		mem_cgroup_put(memcg);
		return 0;
	}
	mutex_lock(&rds_cgroups_lock);
	group = rds_cgroup_obtain(memcg);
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

/* The socket is closed and its inbox emptied, so it will not use its group again. */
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
		cancel_delayed_work_sync(&group->review);
		kfree(group);
	}
}
