// SPDX-License-Identifier: GPL-2.0
/* Dialling and accepting through the RDMA connection manager.
 *
 * A request is refused by destroying its id, which sends a rejection with nothing
 * but zeroes. That matters: a base peer reads a number from the first four bytes,
 * and never dials again if it is above 1.
 */
#include <net/arp.h>
#include <rdma/ib_cache.h>

#include "ib/device.h"
#include "ib/driver.h"
#include "ib/link.h"

#define RDS_IB_RESOLVE_MS	5000
/* 4.096 us << 17 is 0.54 s, so with 6 retries a silent peer ends a link in about 4 s. */
#define RDS_IB_ACK_TIMEOUT	17
#define RDS_IB_MAX_RETRIES	7U
/* The other end names its own time-out, and must not keep a key open for hours by that. */
#define RDS_IB_MAX_REPEAT_TIME	(60UL * HZ)
/* A peer with no buffer ready is waited for, for ever, and asked again soon. */
#define RDS_IB_RNR_RETRIES	7
#define RDS_IB_RNR_TIMER	IB_RNR_TIMER_000_32
#define RDS_IB_MAX_READS	16	/* in flight, each way */

static bool rds_ib_is_v4(const struct rds_ib_link *link)
{
	return rds_addr_is_v4(&link->core.id->local);
}

static int rds_ib_take_accept(struct rds_ib_link *link,
			      const struct rdma_conn_param *param)
{
	struct rds_handshake accept;

	if (rds_wire_get_handshake(param->private_data, param->private_data_len,
				   rds_ib_is_v4(link), &accept))
		return -EPROTO;
	/* A peer that leaves the version out means the newest. */
	if (accept.version >> 8 && accept.version < RDS_VERSION_3_1)
		return -EPROTO;
	link->core.extended &= accept.extended;
	return 0;
}

static int rds_ib_event_cause(enum rdma_cm_event_type event)
{
	switch (event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return RDS_CAUSE_UNREACHABLE;
	case RDMA_CM_EVENT_UNREACHABLE:
		return RDS_CAUSE_SILENCE;
	case RDMA_CM_EVENT_REJECTED:
		return RDS_CAUSE_REJECTED;
	case RDMA_CM_EVENT_DISCONNECTED:
		return RDS_CAUSE_HANGUP;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return RDS_CAUSE_REMOVED;
	default:
		return RDS_CAUSE_FAULT;
	}
}

static void rds_ib_link_event(struct rds_ib_link *link, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		link->route_known = true;
		fallthrough;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rds_link_answered(&link->core);
		rds_link_progress(&link->core);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (link->dialed && rds_ib_take_accept(link, &event->param.conn))
			rds_link_fail(&link->core, RDS_CAUSE_PROTOCOL);
		else
			rds_ib_link_connected(link);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		WRITE_ONCE(link->hung_up, true);
		fallthrough;
	default:
		rds_link_fail(&link->core, rds_ib_event_cause(event->event));
	}
}

static void rds_ib_name_to_addr(const struct sockaddr_storage *from, int ifindex,
				struct rds_addr *addr)
{
	const union rds_sockaddr *name = (const union rds_sockaddr *)from;

	if (name->any.sa_family == AF_INET)
		rds_addr_set_v4(addr, name->v4.sin_addr.s_addr);
	else
		rds_addr_set_v6(addr, &name->v6.sin6_addr, ifindex);
}

/* A request must come from another host, and unless it is a join, name the very addresses that it
 * was sent between. Its version becomes the one to answer with.
 */
static int rds_ib_read_request(struct rdma_cm_id *id, const struct rdma_conn_param *param,
			       struct rds_handshake *request, struct rds_route_id *route)
{
	const struct rdma_addr *ends = &id->route.addr;
	bool v4 = ends->src_addr.ss_family == AF_INET;

	if (rds_wire_get_handshake(param->private_data, param->private_data_len,
				   v4, request))
		return -EPROTO;

	route->transport = RDS_TRANS_IB;
	rds_ib_name_to_addr(&ends->src_addr, ends->dev_addr.bound_dev_if, &route->local);
	rds_ib_name_to_addr(&ends->dst_addr, ends->dev_addr.bound_dev_if, &route->remote);
	if (rds_addr_is_v4(&route->local) != v4 || rds_addr_is_v4(&route->remote) != v4 ||
	    rds_addr_is_local(ends->dev_addr.net, &route->remote) || rds_ib_is_in_vrf(id))
		return -EADDRNOTAVAIL;
	if (!request->join && (!ipv6_addr_equal(&request->destination, &route->local.ip) ||
			       !ipv6_addr_equal(&request->source, &route->remote.ip)))
		return -EADDRNOTAVAIL;
	request->version = rds_wire_agree_version(request);
	return request->version ? 0 : -EPROTONOSUPPORT;
}

/* Whether @interface is on another InfiniBand port of the same adapter, which has the same keys. */
static bool rds_ib_has_interface(struct ib_device *ib, struct rdma_dev_addr *interface)
{
	const struct ib_gid_attr *entry;
	union ib_gid gid;

	if (interface->dev_type != ARPHRD_INFINIBAND)
		return false;
	rdma_addr_get_sgid(interface, &gid);
	entry = rdma_find_gid(ib, &gid, IB_GID_TYPE_IB, NULL);
	if (IS_ERR(entry))
		return false;
	rdma_put_gid_attr(entry);
	return true;
}

/* Where two interfaces share a subnet, each answers ARP for the other's address by default, and
 * IPoIB then takes a request on either. But the address's keys are on the adapter under it, and
 * on a link through another they would open nothing, or the wrong memory. So such a request is
 * refused. An ARP request from the right interface corrects the other host, and we dial it.
 */
static int rds_ib_check_interface(struct rdma_cm_id *id, const struct rds_peer_id *peer)
{
	const struct rdma_addr *ends = &id->route.addr;
	struct rdma_dev_addr right = {
		.net = ends->dev_addr.net,
		.bound_dev_if = peer->local.scope,
	};
	struct net_device *dev;

	if (rdma_translate_ip((const struct sockaddr *)&ends->src_addr, &right))
		return -EADDRNOTAVAIL;
	if (right.bound_dev_if == ends->dev_addr.bound_dev_if ||
	    rds_ib_has_interface(id->device, &right))
		return 0;

	dev = dev_get_by_index(right.net, right.bound_dev_if);
	if (!dev)
		return -EADDRNOTAVAIL;
	ibdev_warn_ratelimited(id->device,
			       "RDS refused %pISc, which asked here for an address of %s. Set arp_ignore=1 and arp_announce=2\n",
			       &ends->dst_addr, dev->name);
	if (rds_addr_is_v4(&peer->local))
		arp_send(ARPOP_REQUEST, ETH_P_ARP, rds_addr_v4(&peer->remote), dev,
			 rds_addr_v4(&peer->local), NULL, dev->dev_addr, NULL);
	dev_put(dev);
	rds_peer_call_back(right.net, peer, &rds_ib_transport);
	return -EHOSTUNREACH;
}

static int rds_ib_request_event(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct net *net = id->route.addr.dev_addr.net;
	struct rds_handshake request;
	struct rds_route_id route;
	struct rds_ib_link *link;
	struct rds_peer_id peer;
	struct rds_link *core;
	int err;

	err = rds_ib_read_request(id, param, &request, &route);
	if (err)
		return err;
	peer = (struct rds_peer_id) {
		.local = { request.destination, route.local.scope },
		.remote = { request.source, route.remote.scope },
		.tos = request.tos,
		.transport = RDS_TRANS_IB,
	};
	err = rds_ib_admit_request(id, &peer);
	if (!err && !request.join)
		err = rds_ib_check_interface(id, &peer);
	if (err)
		return err;
	core = rds_ib_link_create();
	if (!core)
		return -ENOMEM;

	link = rds_ib_link(core);
	link->id = id;
	link->version = request.version;
	link->initiator_depth = param->initiator_depth;
	link->responder_resources = param->responder_resources;
	link->retry_count = param->retry_count;
	core->extended = request.extended;
	id->context = link;

	if (request.join)
		err = rds_link_join(core, net, &request, &route, &rds_ib_transport);
	else
		err = rds_link_offer(core, net, &peer, &rds_ib_transport);
	if (err)
		rds_ib_link_free(core);
	return err;
}

/* Only a refused request returns an error, on which the caller destroys its id.
 * It must not be -ENOMEM, for which no rejection is sent.
 */
int rds_ib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rds_ib_request_event(id, &event->param.conn) ? -ECONNREFUSED : 0;
	if (id->context)
		rds_ib_link_event(id->context, event);
	return 0;
}

/* How long the other end may go on repeating a READ whose data it has not got.
 *
 * Its ack time-out is 4.096 us << n. The connection manager makes that the sum of a packet's
 * round trip and our adapter's delay in answering, both powers of two, and rounds it up.
 */
static unsigned long rds_ib_repeat_time(const struct rds_ib_link *link)
{
	unsigned int round_trip = link->id->route.path_rec->packet_life_time + 1;
	unsigned int ack_delay = link->id->device->attrs.local_ca_ack_delay;
	u64 timeout_ns = 4096ULL << min(max(round_trip, ack_delay) + 1, 31U);

	return min(nsecs_to_jiffies((link->retry_count + 1) * timeout_ns), RDS_IB_MAX_REPEAT_TIME);
}

/* Builds the link, and hands our half of the handshake to @send. */
static int rds_ib_shake_hands(struct rds_ib_link *link,
			      int (*send)(struct rdma_cm_id *id,
					  struct rdma_conn_param *param))
{
	const struct ib_device_attr *limits = &link->id->device->attrs;
	struct rds_handshake handshake;
	u8 data[RDS_HANDSHAKE_MAX];
	struct rdma_conn_param param = {
		.private_data = data,
		.initiator_depth = min_t(int, link->initiator_depth,
					 limits->max_qp_init_rd_atom),
		.responder_resources = min_t(int, link->responder_resources,
					     limits->max_qp_rd_atom),
		.retry_count = link->retry_count,
		.rnr_retry_count = RDS_IB_RNR_RETRIES,
	};
	int err;

	rds_link_handshake(&link->core, &handshake);
	handshake.version = link->version;
	handshake.minors = RDS_MINORS_KNOWN;
	handshake.join = link->core.joins && link->dialed;
	param.private_data_len = rds_wire_put_handshake(data, rds_ib_is_v4(link), &handshake);

	link->core.carries_reads = rds_ib_is_soft_roce(link->id->device) &&
				   !RDS_SOFT_ROCE_FENCES_READS;
	link->core.repeat_time = rds_ib_repeat_time(link);
	rdma_set_min_rnr_timer(link->id, RDS_IB_RNR_TIMER);
	err = rds_ib_link_build(link);
	if (err)
		return err;
	/* The CPU would not see what a silent WRITE has left in a bounce buffer, and fetching that
	 * could undo the application's own stores. So it runs all transfers itself.
	 */
	link->core.needs_sync = rds_ib_sendq_needs_sync(&link->sender.queue);
	if (link->core.needs_sync)
		link->core.allows_posting = false;

	rdma_lock_handler(link->id);
	err = send(link->id, &param);
	rdma_unlock_handler(link->id);
	return err;
}

/* Returns 0 if the link is on the adapter that has the keys of the peer's local address, and
 * -EXDEV if it is on another. This asks the connection manager, which its own handler may not.
 */
static int rds_ib_check_adapter(struct rds_ib_link *link)
{
	struct rds_ib_domain *domain;
	bool same;

	domain = rds_ib_domain_under(link->core.rn->net, &link->core.id->local, NULL);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	same = domain->ib == link->id->device;
	rds_ib_domain_put(domain);
	return same ? 0 : -EXDEV;
}

/* Even one interface can be over two adapters, as a bond is that has no active slave. Only the
 * extended protocol can tell the other end not to post transfers there.
 */
int rds_ib_accept(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);
	int err = rds_ib_check_adapter(link);

	core->allows_posting = !err;
	if (err == -EXDEV && !core->extended) {
		ibdev_warn_ratelimited(link->id->device,
				       "RDS refused a link to %pISc, whose keys are on another adapter\n",
				       &link->id->route.addr.src_addr);
		return -EHOSTUNREACH;
	}
	if (err && err != -EXDEV && !core->joins)
		return err;

	rdma_set_ack_timeout(link->id, RDS_IB_ACK_TIMEOUT);
	return rds_ib_link_join_domain(link) ?: rds_ib_shake_hands(link, rdma_accept);
}

int rds_ib_dial(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);
	struct net *net = core->rn->net;
	union rds_sockaddr from, to;
	struct rdma_cm_id *id;
	int err;

	/* An id holds the namespace, which its peers do not: it may be on its way out. */
	if (!READ_ONCE(rds_ib_net(net)->listening) || !maybe_get_net(net))
		return -ENETDOWN;
	id = rdma_create_id(net, rds_ib_cm_event, link, RDMA_PS_TCP, IB_QPT_RC);
	put_net(net);
	if (IS_ERR(id))
		return PTR_ERR(id);
	link->id = id;
	link->dialed = true;
	link->version = RDS_VERSION_3_1;
	link->initiator_depth = RDS_IB_MAX_READS;
	link->responder_resources = RDS_IB_MAX_READS;
	link->retry_count = min(rds_ib_retry_count, RDS_IB_MAX_RETRIES);
	rdma_restrict_node_type(id, RDMA_NODE_IB_CA);
	/* On RoCE the route is made from this, and so the other end's time-out follows it too. */
	rdma_set_ack_timeout(id, RDS_IB_ACK_TIMEOUT);

	rds_addr_to_sockaddr(&core->route.local, 0, &from);
	rds_addr_to_sockaddr(&core->route.remote, rds_ib_port(rds_ib_is_v4(link)), &to);

	/* The connection manager warns if the adapter's removal is reported in mid-call. */
	rdma_lock_handler(id);
	err = rdma_resolve_addr(id, &from.any, &to.any, RDS_IB_RESOLVE_MS);
	rdma_unlock_handler(id);
	return err;
}

/* If the connection manager finds an id waiting for its route when the adapter is removed, it
 * crashes should we destroy the id just then. But we hear of a removal first, and hold it up
 * until the links of the adapter's domains are gone. So a link joins one before it asks.
 */
static int rds_ib_ask_route(struct rds_ib_link *link)
{
	/* Without a TOS, the host's default class applies, which is often the lossless one. */
	if (link->core.id->tos)
		rdma_set_service_type(link->id, link->core.id->tos);
	return rds_ib_link_join_domain(link) ?: rdma_resolve_route(link->id, RDS_IB_RESOLVE_MS);
}

/* First the address is resolved, then the route, and then the request goes. */
int rds_ib_advance(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);

	if (!link->route_known)
		return rds_ib_ask_route(link);
	if (core->id->tos)
		link->id->route.path_rec->sl = rds_service_level(core->id->tos);
	core->allows_posting = rds_addr_equal(&core->route.local, &core->id->local) ||
			       !rds_ib_check_adapter(link);
	return rds_ib_shake_hands(link, rdma_connect_locked);
}
