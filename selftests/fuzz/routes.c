// SPDX-License-Identifier: GPL-2.0
/* Two hosts announce arbitrary addresses to each other, and each builds its routes. If each host
 * accepts all of the other's addresses, the two lists of routes must mirror each other. lib/peer.c
 * has the checks on a single list.
 */
#include "lib/peer.h"

struct planned_host {
	u8 in_zone;	/* bit 0 */
	u8 count;
	struct rds_wire_address list[RDS_MAX_ADDRESSES];
} __packed;

struct plan {
	u8 tcp;		/* bit 0 */
	struct planned_host hosts[2];
} __packed;

static struct rds_addresses addresses_of(const struct planned_host *host)
{
	struct rds_addresses addresses = { 1 + host->count % RDS_MAX_ADDRESSES };

	for (u32 i = 0; i < addresses.count; i++) {
		memcpy(&addresses.list[i].ip, host->list[i].ip, sizeof(host->list[i].ip));
		addresses.list[i].prefix_len = host->list[i].prefix_len % 129;
		addresses.list[i].flags = host->list[i].flags;
	}
	return addresses;
}

static void announce_addresses(struct rds_peer *from, struct rds_peer *to)
{
	u8 wire[RDS_RECORD_SIZE(RDS_MAX_ADDRESSES * sizeof(struct rds_wire_address))];
	struct rds_addresses addresses;
	struct rds_record record;
	u32 size;

	rds_peer_local_addresses(from, &addresses);
	for (u32 i = 0; i < addresses.count; i++) {
		u8 flags = addresses.list[i].flags;

		assert(!(flags & RDS_ADDRESS_CARRIER));
		assert(!(flags & RDS_ADDRESS_TCP) || !test_bit(from->id.tos, from->rn->zone_lanes));
	}
	size = rds_wire_put_addresses(wire, &addresses);
	assert(rds_wire_get_record(wire, size, &record) == size);
	rds_wire_get_addresses(&record, &addresses);
	assert(!rds_peer_set_remote_addresses(to, &addresses));
	check_routes(to);

	/* Repeating the list must not count as a change. */
	assert(!rds_peer_set_remote_addresses(to, &addresses) && to->remote_changes == 1);
}

/* Whether a host with @others has no reason to leave out any of @addresses. */
static bool are_acceptable(const struct rds_addresses *addresses,
			   const struct rds_addresses *others)
{
	u8 prefix_len = max(addresses->list[0].prefix_len, others->list[0].prefix_len);
	struct rds_addr first = { addresses->list[0].ip };

	for (u32 i = 1; i < addresses->count; i++) {
		struct rds_addr addr = { addresses->list[i].ip };

		if (rds_addr_is_link_local(&first) || !rds_addr_is_routable(&addr) ||
		    rds_addr_is_v4(&addr) != rds_addr_is_v4(&first) ||
		    has_address(others, &addr.ip))
			return false;
		if (!(addresses->list[i].flags & RDS_ADDRESS_ADDED) &&
		    !ipv6_prefix_equal(&addr.ip, &first.ip, prefix_len))
			return false;
	}
	return !has_address(others, &first.ip);
}

static void check_mirrored(const struct rds_routes *a, const struct rds_routes *b)
{
	assert(a->count == b->count && a->nr_best == b->nr_best);
	for (u32 i = 0; i < a->count; i++) {
		const struct rds_route *ours = &a->list[i], *theirs = &b->list[i];

		assert(rds_addr_equal(&ours->id.local, &theirs->id.remote));
		assert(rds_addr_equal(&ours->id.remote, &theirs->id.local));
		assert(ours->id.transport == theirs->id.transport);
		assert(ours->down_here == theirs->down_there);
		assert(ours->down_there == theirs->down_here);
	}
}

/* Returns the number of routes, or 0 if the two ends need not agree on them. */
static u32 run_plan(const struct plan *plan)
{
	struct rds_addresses lists[] = { addresses_of(plan->hosts), addresses_of(plan->hosts + 1) };
	static struct lone_peer ends[2];
	u32 count = 0;

	for (int i = 0; i < 2; i++) {
		lone_peer_init(&ends[i], plan->tcp & 1 ? RDS_TRANS_TCP : RDS_TRANS_IB, &lists[i],
			       &lists[!i].list[0].ip);
		if (plan->hosts[i].in_zone & 1)
			set_bit(ends[i].peer.id.tos, ends[i].rn.zone_lanes);
	}
	announce_addresses(&ends[0].peer, &ends[1].peer);
	announce_addresses(&ends[1].peer, &ends[0].peer);
	if (are_acceptable(&lists[0], &lists[1]) && are_acceptable(&lists[1], &lists[0])) {
		check_mirrored(ends[0].peer.routes, ends[1].peer.routes);
		count = ends[0].peer.routes->count;
	}
	rds_peer_forget_routes(&ends[0].peer);
	rds_peer_forget_routes(&ends[1].peer);
	assert(!heap.nr_blocks);
	return count;
}

void fuzz(const u8 *data, u32 size)
{
	if (size >= sizeof(struct plan))
		run_plan((const void *)data);
}

/* Each host has @ports addresses in one subnet, and then @added in a subnet each. */
static void add_plan(bool tcp, bool v6, u32 ports, u32 added, u32 nr_routes)
{
	u8 up = RDS_ADDRESS_RDMA | RDS_ADDRESS_TCP | RDS_ADDRESS_CARRIER;
	struct plan plan = { tcp };

	for (int host = 0; host < 2; host++) {
		plan.hosts[host].count = ports + added - 1;
		for (u32 i = 0; i < RDS_MAX_ADDRESSES; i++) {
			struct rds_address address = make_address(i < ports ? 0 : i,
								  10 * i + host + 1, up);
			struct rds_wire_address *wire = &plan.hosts[host].list[i];

			address.ip.s6_addr[0] = v6 ? 0xfd : 0;
			memcpy(wire->ip, &address.ip, sizeof(wire->ip));
			wire->prefix_len = address.prefix_len;
			wire->flags = address.flags | (i < ports ? 0 : RDS_ADDRESS_ADDED);
		}
	}
	assert(run_plan(&plan) == nr_routes);
	add_seed(&plan, sizeof(plan));
}

void make_seeds(void)
{
	for (int v6 = 0; v6 <= 1; v6++) {
		add_plan(false, v6, 1, 0, 2);
		add_plan(false, v6, 2, 1, 7);
		add_plan(false, v6, 4, 4, RDS_MAX_ROUTES);
		add_plan(true, v6, 2, 1, 2);
		add_plan(true, v6, 4, 4, RDS_MAX_ROUTES);
	}
}
