// SPDX-License-Identifier: GPL-2.0
/* The simulated hosts' RDMA ports, and the routes between them. A route's index is the lower host's
 * port times RDS_TEST_PORTS, plus the higher host's port. The primary route is 0.
 */
#include "test/sim.h"

static unsigned int port_on_route(const struct rds_sim_host *host, unsigned int route)
{
	return rds_sim_is_lower(host) ? route / RDS_TEST_PORTS : route % RDS_TEST_PORTS;
}

/* Returns the addresses of @route, with those of @host as the local ones. */
struct rds_route_id rds_sim_route_id(const struct rds_sim_host *host, unsigned int route)
{
	bool lower = rds_sim_is_lower(host);

	return (struct rds_route_id) {
		.local = rds_test_address(lower, port_on_route(host, route)),
		.remote = rds_test_address(!lower, port_on_route(host->other, route)),
		.transport = RDS_TRANS_IB,
	};
}

unsigned int rds_sim_route_index(const struct rds_sim_host *host, const struct rds_route_id *id)
{
	unsigned int ours = !rds_addr_equal(&id->local, &host->id.local);
	unsigned int theirs = !rds_addr_equal(&id->remote, &host->id.remote);

	if (rds_sim_is_lower(host))
		return ours * RDS_TEST_PORTS + theirs;
	return theirs * RDS_TEST_PORTS + ours;
}

bool rds_sim_route_works(const struct rds_sim *sim, unsigned int route)
{
	const struct rds_sim_host *host;

	for (host = sim->hosts; host; host = rds_sim_next_host(host))
		if (host->ports_down & BIT(port_on_route(host, route)))
			return false;
	return !(sim->silent_routes & BIT(route));
}

/* Must follow any change of the namespace's addresses, or an owner scans the real interfaces. */
void rds_sim_set_addresses(struct rds_sim_host *host)
{
	unsigned int nr_ports = host->sim->nr_channels > 1 ? RDS_TEST_PORTS : 1;
	struct rds_laddr *laddr = rds_sim_sock(host, 0)->laddr;
	struct rds_addresses addresses;

	addresses = rds_test_addresses(rds_sim_is_lower(host), nr_ports, host->ports_down);
	rds_test_set_addresses(laddr, &addresses);
	host->address_changes = laddr->scanned;
}

/* @down has a bit for each port. Notifies the channels as peer/notifier.c would, but at once. */
void rds_sim_set_ports_down(struct rds_sim_host *host, unsigned long down)
{
	if (host->ports_down == down)
		return;
	host->ports_down = down;
	atomic_inc(&host->peer->rn->address_changes);
	rds_sim_set_addresses(host);
	if (host->peer->routes)
		rds_peer_post(host->peer, RDS_EVENT_ROUTES);
}

void rds_sim_repair_routes(struct rds_sim *sim)
{
	struct rds_sim_host *host;

	sim->silent_routes = 0;
	for (host = sim->hosts; host; host = rds_sim_next_host(host))
		rds_sim_set_ports_down(host, 0);
}
