// SPDX-License-Identifier: GPL-2.0
/* Holding a peer's owner still. Its work item is disabled, so events only gather and its
 * timer is never armed. For one run it is enabled, and it disables itself as that starts.
 *
 * The real clock is left with one way in: a deadline that a run has just set can pass before
 * the same run ends. A rest often does, and any other if the machine pauses. Tests allow for it.
 */
#include "test/owner.h"

/* 198.51.100.1, which is reserved for documentation. Nothing is ever sent to it. */
#define RDS_TEST_ADDRESS	0xc6336401

static work_func_t real_owner;
static DECLARE_COMPLETION(owner_ran);

static void own_once(struct work_struct *work)
{
	disable_delayed_work(to_delayed_work(work));
	real_owner(work);
	complete(&owner_ran);
}

/* For a case's own thread. Owners run on its CPU, since waking another is slow under emulation. */
void rds_test_stay_on_cpu(void)
{
	set_cpus_allowed_ptr(current, cpumask_of(raw_smp_processor_id()));
}

/* The two values of @lower give the two ends of one link. */
struct rds_peer_id rds_test_peer_id(bool lower, u8 transport)
{
	struct rds_peer_id id = { .transport = transport };

	rds_addr_set_v4(&id.local, htonl(RDS_TEST_ADDRESS + !lower));
	rds_addr_set_v4(&id.remote, htonl(RDS_TEST_ADDRESS + lower));
	return id;
}

/* A new, idle peer with a reference, or NULL. It must be the only one of @transport. */
struct rds_peer *rds_test_peer(const struct rds_peer_id *id,
			       const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(&init_net), id, transport, GLOBAL_ROOT_UID);

	if (!peer)
		return NULL;
	disable_delayed_work_sync(&peer->owner);
	real_owner = peer->owner.work.func;
	peer->owner.work.func = own_once;
	/* Its first run may have been canceled. */
	if (peer->events)
		rds_test_run_owner(peer, false);
	return peer;
}

/* The owner deals with all that is pending, and with its deadline if that is to be @overdue. */
void rds_test_run_owner(struct rds_peer *peer, bool overdue)
{
	if (peer->deadline)
		peer->deadline = (overdue ? jiffies - HZ : jiffies + RDS_TEST_NEVER) | 1;
	enable_delayed_work(&peer->owner);
	schedule_delayed_work(&peer->owner, 0);
	wait_for_completion(&owner_ran);
}

/* Lets the owner go, to be stopped as any other is. Drops the reference. */
void rds_test_stop_peer(struct rds_peer *peer)
{
	flush_work(&peer->owner.work);
	peer->owner.work.func = real_owner;
	enable_delayed_work(&peer->owner);
	rds_peers_stop(&init_net, peer->transport);
	rds_peer_put(peer);
}
