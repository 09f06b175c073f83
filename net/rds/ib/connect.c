// SPDX-License-Identifier: GPL-2.0
/* Dialling and accepting links through rdma_cm.
 *
 * The rdma_cm handler only records an event and wakes the channel's owner, which takes the next
 * step. To dial:
 *
 * 1. rds_ib_dial() creates an id and resolves the address, which selects the adapter.
 * 2. rds_ib_advance() joins the adapter's domain and resolves the route.
 * 3. rds_ib_advance() runs again, builds the queue pair and sends the connect request.
 * 4. RDMA_CM_EVENT_ESTABLISHED brings the accept, which says what protocol the link speaks.
 *
 * To accept:
 *
 * 1. rds_ib_request_event() checks the connect request, and offers the core a new link.
 * 2. If the owner wants the link, rds_ib_accept() builds the queue pair and sends the accept.
 * 3. RDMA_CM_EVENT_ESTABLISHED or the first frame shows that the accept has arrived.
 *
 * Any other event fails the link, and the owner then closes it.
 *
 * We reject a request by destroying its id, which sends a rejection whose private data is all
 * zeroes. That matters because a stock peer reads the first four bytes as an integer, and never
 * dials again if it is above 1.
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
/* The dialling end chooses the ack timeout, and must not be able to keep a released key open for
 * hours by choosing a long one.
 */
#define RDS_IB_MAX_REPEAT_TIME	(60UL * HZ)
/* If the other end has no receive buffer posted, retry without limit (7), every 0.32 ms. */
#define RDS_IB_RNR_RETRIES	7
#define RDS_IB_RNR_TIMER	IB_RNR_TIMER_000_32
/* The most RDMA READs that may be outstanding in each direction. */
#define RDS_IB_MAX_READS	16

static bool rds_ib_is_v4(const struct rds_ib_link *link)
{
	return rds_addr_is_v4(&link->core.id->local);
}

static int rds_ib_parse_accept(struct rds_ib_link *link, const struct rdma_conn_param *param)
{
	struct rds_handshake accept;

	if (rds_wire_get_handshake(param->private_data, param->private_data_len,
				   rds_ib_is_v4(link), &accept))
		return -EPROTO;
	/* A major version of 0 stands for the newest. */
	if (accept.version >> 8 && accept.version < RDS_VERSION_3_1)
		return -EPROTO;
	rds_link_agree_protocol(&link->core, accept.extended);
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
	int err = 0;

	switch (event->event) {
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		link->route_resolved = true;
		fallthrough;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rds_link_answered(&link->core);
		rds_link_progress(&link->core);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (link->dialed)
			err = rds_ib_parse_accept(link, &event->param.conn);
		if (err)
			rds_link_fail(&link->core, RDS_CAUSE_PROTOCOL);
		else
			rds_ib_link_connected(link);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		WRITE_ONCE(link->disconnected, true);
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

/* Parses and checks a connect request, and replaces its version with the one to accept it with.
 *
 * The request must come from another host. Unless it is a join, the addresses in its private data
 * must also be the ones that it travelled between.
 */
static int rds_ib_parse_request(struct rdma_cm_id *id, const struct rdma_conn_param *param,
				struct rds_handshake *request, struct rds_route_id *route)
{
	const struct rdma_addr *ends = &id->route.addr;
	bool v4 = ends->src_addr.ss_family == AF_INET;

	if (rds_wire_get_handshake(param->private_data, param->private_data_len, v4, request))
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

/* Tests whether @interface is on an InfiniBand port of @ib. An adapter's ports share its keys. */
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

/* Refuses a request that has arrived on the wrong adapter.
 *
 * If two interfaces share a subnet, each by default answers ARP for the other's address, and IPoIB
 * then accepts a request on either. But the keys of an address are registered on the adapter under
 * that address. On a link through another adapter they would open nothing, or the wrong memory.
 *
 * To recover, we send an ARP request from the right interface, which corrects the other host's
 * neighbour entry, and then dial that host ourselves.
 */
static int rds_ib_check_interface(struct rdma_cm_id *id, const struct rds_peer_id *peer)
{
	const struct rdma_addr *ends = &id->route.addr;
	struct rdma_dev_addr expected = {
		.net = ends->dev_addr.net,
		.bound_dev_if = peer->local.scope,
	};
	struct net_device *dev;

	if (rdma_translate_ip((const struct sockaddr *)&ends->src_addr, &expected))
		return -EADDRNOTAVAIL;
	if (expected.bound_dev_if == ends->dev_addr.bound_dev_if ||
	    rds_ib_has_interface(id->device, &expected))
		return 0;

	dev = dev_get_by_index(expected.net, expected.bound_dev_if);
	if (!dev)
		return -EADDRNOTAVAIL;
	ibdev_warn_ratelimited(id->device,
			       "RDS refused %pISc, which asked here for an address of %s. Set arp_ignore=1 and arp_announce=2\n",
			       &ends->dst_addr, dev->name);
	if (rds_addr_is_v4(&peer->local))
		arp_send(ARPOP_REQUEST, ETH_P_ARP, rds_addr_v4(&peer->remote), dev,
			 rds_addr_v4(&peer->local), NULL, dev->dev_addr, NULL);
	dev_put(dev);
	rds_peer_request_dial(expected.net, peer, &rds_ib_transport);
	return -EHOSTUNREACH;
}

/* Handles a connect request. On success @id belongs to a new link, and the link to the core. */
static int rds_ib_request_event(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct net *net = id->route.addr.dev_addr.net;
	struct rds_handshake request;
	struct rds_route_id route;
	struct rds_ib_link *link;
	struct rds_peer_id peer;
	struct rds_link *core;
	int err;

	err = rds_ib_parse_request(id, param, &request, &route);
	if (err)
		return err;
	peer = (struct rds_peer_id) {
		.local = { request.destination, route.local.scope },
		.remote = { request.source, route.remote.scope },
		.tos = request.tos,
		.transport = RDS_TRANS_IB,
	};
	err = rds_ib_admit_request(id, &peer);
	if (err)
		return err;
	if (!request.join) {
		err = rds_ib_check_interface(id, &peer);
		if (err)
			return err;
	}

	core = rds_ib_link_create();
	if (!core)
		return -ENOMEM;

	link = rds_ib_link(core);
	link->id = id;
	link->version = request.version;
	link->initiator_depth = param->initiator_depth;
	link->responder_resources = param->responder_resources;
	link->retry_count = param->retry_count;
	id->context = link;

	if (request.join)
		err = rds_link_join(core, net, &request, &route, &rds_ib_transport);
	else
		err = rds_link_offer(core, net, &peer, &rds_ib_transport, request.extended);
	if (err)
		rds_ib_link_free(core);
	return err;
}

/**
 * rds_ib_cm_event() - the rdma_cm event handler of listeners and links
 * @id: an id whose context is its link, or NULL for a listener or a new request
 * @event: the event
 *
 * Context: Process context, under the id's handler mutex.
 * Return: -ECONNREFUSED for a connect request that is refused, which makes rdma_cm destroy @id;
 * otherwise 0. The real error is not returned, because rdma_cm sends no rejection for -ENOMEM.
 */
int rds_ib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rds_ib_request_event(id, &event->param.conn) ? -ECONNREFUSED : 0;
	if (id->context)
		rds_ib_link_event(id->context, event);
	return 0;
}

/* Returns the jiffies for which the other end may keep retransmitting a READ request.
 *
 * Its ack timeout is 4.096 us << n. The connection manager derives n from the sum of the path's
 * round trip and our adapter's ack delay. Both are powers of two, and the sum is rounded up.
 */
static unsigned long rds_ib_repeat_time(const struct rds_ib_link *link)
{
	unsigned int round_trip = link->id->route.path_rec->packet_life_time + 1;
	unsigned int ack_delay = link->id->device->attrs.local_ca_ack_delay;
	u64 timeout_ns = 4096ULL << min(max(round_trip, ack_delay) + 1, 31U);

	return min(nsecs_to_jiffies((link->retry_count + 1) * timeout_ns), RDS_IB_MAX_REPEAT_TIME);
}

/* Builds the link, and calls @send to transmit our connect request or our accept. */
static int rds_ib_send_handshake(struct rds_ib_link *link,
				 int (*send)(struct rdma_cm_id *id, struct rdma_conn_param *param))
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

	link->props.carries_reads = rds_ib_is_soft_roce(link->id->device) &&
				    !RDS_SOFT_ROCE_FENCES_READS;
	link->props.repeat_time = rds_ib_repeat_time(link);
	rdma_set_min_rnr_timer(link->id, RDS_IB_RNR_TIMER);
	err = rds_ib_link_build(link);
	if (err)
		return err;

	/* Where DMA needs syncing, the data of a silent WRITE would stay in a bounce buffer, and a
	 * later sync could overwrite the application's own stores. So the other end is asked to
	 * carry all its transfers, for our CPU to run.
	 */
	link->props.needs_sync = rds_ib_sendq_needs_sync(&link->sender.queue);
	if (link->props.needs_sync)
		link->props.allows_posting = false;

	rdma_lock_handler(link->id);
	err = send(link->id, &param);
	rdma_unlock_handler(link->id);
	return err;
}

/* Returns 0 if the link is on the adapter that has the keys of the peer's local address, -EXDEV if
 * it is on another, or the error from looking up the address. The lookup may bind an rdma_cm id, so
 * this must not be called from an rdma_cm handler.
 */
static int rds_ib_check_adapter(struct rds_ib_link *link)
{
	struct rds_ib_domain *domain;
	bool same;

	domain = rds_ib_domain_get_by_addr(link->core.net, &link->core.id->local, NULL);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	same = domain->ib == link->id->device;
	rds_ib_domain_put(domain);
	return same ? 0 : -EXDEV;
}

/**
 * rds_ib_accept() - accept the connect request that a link was created for
 * @core: the link
 *
 * The link can be on another adapter than its keys even though the request came to the right
 * interface, for example on a bond with no active slave. The extended protocol can tell the other
 * end not to post transfers on such a link. The base protocol cannot, so a base link is refused.
 *
 * Context: The channel's owner. May sleep.
 * Return: 0 if the accept has been sent, or a negative errno, after which the owner closes the
 * link.
 */
int rds_ib_accept(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);
	int err;

	err = rds_ib_check_adapter(link);
	link->props.allows_posting = !err;
	if (err == -EXDEV && !core->extended) {
		ibdev_warn_ratelimited(link->id->device,
				       "RDS refused a link to %pISc, whose keys are on another adapter\n",
				       &link->id->route.addr.src_addr);
		return -EHOSTUNREACH;
	}
	/* A join may be on another route, so it needs no adapter under the primary address. */
	if (err && err != -EXDEV && !core->joins)
		return err;

	rdma_set_ack_timeout(link->id, RDS_IB_ACK_TIMEOUT);
	err = rds_ib_link_join_domain(link);
	if (err)
		return err;
	return rds_ib_send_handshake(link, rdma_accept);
}

/**
 * rds_ib_dial() - start to dial a link, by resolving the remote address
 * @core: a new link
 *
 * Context: The channel's owner. May sleep, but does not wait for the network.
 * Return: 0 if an rdma_cm event will follow, -ENETDOWN if the namespace is not listening, or an
 * error from rdma_cm.
 */
int rds_ib_dial(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);
	struct net *net = core->net;
	union rds_sockaddr from, to;
	struct rdma_cm_id *id;
	int err;

	/* An id takes a reference to the namespace. Peers hold none, so it may already be dying. */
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
	/* On RoCE the path's packet lifetime comes from this, and so the other end's timeout. */
	rdma_set_ack_timeout(id, RDS_IB_ACK_TIMEOUT);

	rds_addr_to_sockaddr(&core->route.local, 0, &from);
	rds_addr_to_sockaddr(&core->route.remote, rds_ib_port(rds_ib_is_v4(link)), &to);

	/* rdma_cm warns if the adapter's removal is reported during this call. */
	rdma_lock_handler(id);
	err = rdma_resolve_addr(id, &from.any, &to.any, RDS_IB_RESOLVE_MS);
	rdma_unlock_handler(id);
	return err;
}

/* rdma_cm crashes if an id that is waiting for its route is destroyed just as rdma_cm handles the
 * removal of its adapter. Our ib_client is told of a removal first, and delays it until the links
 * of the adapter's domains have closed. So a link joins its domain before it resolves its route,
 * and leaves only after its id is destroyed.
 */
static int rds_ib_resolve_route(struct rds_ib_link *link)
{
	int err;

	/* Without a TOS, the host's default class applies, which is often the lossless one. */
	if (link->core.id->tos)
		rdma_set_service_type(link->id, link->core.id->tos);
	err = rds_ib_link_join_domain(link);
	if (err)
		return err;
	return rdma_resolve_route(link->id, RDS_IB_RESOLVE_MS);
}

/**
 * rds_ib_advance() - take the next step in dialling a link
 * @core: a link whose address or route has just been resolved
 *
 * Context: The channel's owner. May sleep, but does not wait for the network.
 * Return: 0 if an rdma_cm event will follow, or a negative errno.
 */
int rds_ib_advance(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);

	if (!link->route_resolved)
		return rds_ib_resolve_route(link);
	if (core->id->tos)
		link->id->route.path_rec->sl = rds_service_level(core->id->tos);

	/* The other end may post transfers only if the link is on the adapter with our keys. */
	if (rds_addr_equal(&core->route.local, &core->id->local))
		link->props.allows_posting = true;
	else
		link->props.allows_posting = !rds_ib_check_adapter(link);
	return rds_ib_send_handshake(link, rdma_connect_locked);
}
