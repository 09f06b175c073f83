// SPDX-License-Identifier: GPL-2.0
/* Lets a test decide when a channel's owner runs. An owner is "held" by disabling its work item, so
 * that events accumulate and its timer is never armed. For one run the work item is enabled, and it
 * disables itself again as it starts.
 *
 * Real time can still interfere in one way: a deadline that a run has just set can pass before the
 * same run ends. A short backoff often does, and any other deadline can if the machine pauses.
 * Tests allow for that.
 */
#include "test/owner.h"

/* 198.51.100.1, which is reserved for documentation. Nothing is ever sent to it. */
#define RDS_TEST_ADDRESS	0xc6336401
#define RDS_TEST_PREFIX		(96 + 24)

static work_func_t real_owners[2];	/* the work functions of channel 0 and of the others */
static DECLARE_COMPLETION(owner_ran);

static void own_once(struct work_struct *work)
{
	struct rds_channel *channel = container_of(work, struct rds_channel, owner.work);

	disable_delayed_work(&channel->owner);
	real_owners[!!channel->index](work);
	complete(&owner_ran);
}

/* Binds the case's thread to its CPU. Owners then run on that CPU too, which saves waking another
 * one; that is slow under emulation.
 */
void rds_test_stay_on_cpu(void)
{
	set_cpus_allowed_ptr(current, cpumask_of(raw_smp_processor_id()));
}

struct rds_addr rds_test_address(bool lower, unsigned int port)
{
	struct rds_addr addr = {};

	rds_addr_set_v4(&addr, htonl(RDS_TEST_ADDRESS + 2 * port + !lower));
	return addr;
}

/* Returns the list that a host announces to its peer. @down has a bit for each port that is down.
 */
struct rds_addresses rds_test_addresses(bool lower, unsigned int nr_ports, unsigned long down)
{
	struct rds_addresses addresses = { .count = nr_ports };
	unsigned int port;

	for (port = 0; port < nr_ports; port++) {
		addresses.list[port].ip = rds_test_address(lower, port).ip;
		addresses.list[port].prefix_len = RDS_TEST_PREFIX;
		addresses.list[port].flags = down & BIT(port) ? 0 : RDS_ADDRESS_RDMA;
	}
	return addresses;
}

/* Installs @addresses as if a scan had found them. They last until the namespace's addresses change
 * again.
 */
void rds_test_set_addresses(struct rds_laddr *laddr, const struct rds_addresses *addresses)
{
	mutex_lock(&laddr->scan_lock);
	spin_lock_bh(&laddr->lock);
	laddr->addresses = *addresses;
	WRITE_ONCE(laddr->version, laddr->version + 1);
	spin_unlock_bh(&laddr->lock);
	laddr->scanned = atomic_read(&laddr->rn->address_changes);
	mutex_unlock(&laddr->scan_lock);
}

/* The two values of @lower give the two ends of one link. */
struct rds_peer_id rds_test_peer_id(bool lower, u8 transport)
{
	return (struct rds_peer_id) {
		.local = rds_test_address(lower, 0),
		.remote = rds_test_address(!lower, 0),
		.transport = transport,
	};
}

static void hold_owner(struct rds_channel *channel)
{
	disable_delayed_work_sync(&channel->owner);
	real_owners[!!channel->index] = channel->owner.work.func;
	channel->owner.work.func = own_once;
}

/* Returns a new, idle peer with a reference and a held owner, or NULL. It must be the only peer of
 * @transport.
 */
struct rds_peer *rds_test_peer(const struct rds_peer_id *id,
			       const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(&init_net), id, transport, GLOBAL_ROOT_UID);

	if (!peer)
		return NULL;
	hold_owner(&peer->first);
	/* Holding the owner may have canceled its first run. */
	if (peer->first.events)
		rds_test_run_owner(&peer->first, false);
	return peer;
}

/* Returns the channel with its owner held, or NULL. A channel that the peer creates by itself is
 * not held, so a test must ask for each one before the peer can need it.
 */
struct rds_channel *rds_test_channel(struct rds_peer *peer, unsigned int index)
{
	struct rds_channel *channel = rds_peer_obtain_channel(peer, index);

	if (channel && channel->owner.work.func != own_once)
		hold_owner(channel);
	return channel;
}

/* Runs the owner once, and waits for it. It handles all pending events. Its deadline passes if
 * @overdue is set, and is postponed otherwise.
 */
void rds_test_run_owner(struct rds_channel *channel, bool overdue)
{
	if (channel->deadline)
		channel->deadline = (overdue ? jiffies - HZ : jiffies + RDS_TEST_NEVER) | 1;
	enable_delayed_work(&channel->owner);
	schedule_delayed_work(&channel->owner, 0);
	wait_for_completion(&owner_ran);
}

/* Releases the held owners, stops the peer in the usual way, and drops the reference. */
void rds_test_stop_peer(struct rds_peer *peer)
{
	struct rds_channel *channel;

	/* Released owners run concurrently, and a test's transport has no locks. So the links of
	 * the other channels are closed first, one at a time.
	 */
	rds_for_any_channel(channel, peer) {
		if (channel->index && (rds_test_link(channel) || channel->nr_offers)) {
			rds_channel_post(channel, RDS_EVENT_STOP);
			rds_test_run_owner(channel, false);
		}
	}
	rds_for_any_channel(channel, peer) {
		if (channel->owner.work.func != own_once)
			continue;
		flush_work(&channel->owner.work);
		channel->owner.work.func = real_owners[!!channel->index];
		set_bit(RDS_EVENT_STOP, &channel->events);
		enable_delayed_work(&channel->owner);
	}
	rds_peers_stop(&init_net, peer->transport);
	rds_peer_put(peer);
}
