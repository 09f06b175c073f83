// SPDX-License-Identifier: GPL-2.0
/* The two options that can keep a message from the socket on its port: SO_BINDTODEVICE, and a
 * socket filter.
 */
#include <linux/filter.h>
#include <linux/ip.h>
#include <linux/sched/mm.h>
#include <linux/udp.h>

#include "peer/peer.h"
#include "socket/sock.h"

/* A filter sees no more than UDP could carry over IPv4. */
#define RDS_FILTER_MAX	(U16_MAX - sizeof(struct iphdr) - sizeof(struct udphdr))

/* Whether SO_BINDTODEVICE lets the socket take messages from @peer, which is NULL for this host.
 *
 * All of a peer's routes count as the interface of its primary route, as the members of a bond
 * would. Every socket of an address shares those routes, so otherwise a failover would lose
 * messages.
 */
bool rds_sock_accepts_from(const struct rds_sock *rs, const struct rds_peer *peer)
{
	int ifindex = READ_ONCE(rs->sk.sk_bound_dev_if);

	if (!ifindex)
		return true;
	if (peer)
		return ifindex == READ_ONCE(peer->ifindex);
	return rds_addr_is_on_interface(rs->rn->net, &rs->name.addr, ifindex);
}

/* Whether SO_BINDTODEVICE lets the socket send to @host, whose @peer is NULL if it is this host.
 * A peer's interface is unknown before its first link. The send is then allowed, and its flow
 * waits.
 */
bool rds_sock_may_reach(const struct rds_sock *rs, const struct rds_peer *peer,
			const struct rds_addr *host)
{
	int ifindex = READ_ONCE(rs->sk.sk_bound_dev_if);

	if (!ifindex)
		return true;
	if (peer)
		return !READ_ONCE(peer->ifindex) || ifindex == READ_ONCE(peer->ifindex);
	return rds_addr_is_on_interface(rs->rn->net, host, ifindex);
}

/* Adds an IP header for a UDP datagram of @len bytes, and leaves skb->data just past it. */
static void rds_filter_put_ip(struct sk_buff *skb, const struct rds_addr *from,
			      const struct rds_addr *to, u16 len)
{
	skb_reset_network_header(skb);
	if (rds_addr_is_v4(from)) {
		struct iphdr *ip = skb_put_zero(skb, sizeof(*ip));

		skb->protocol = htons(ETH_P_IP);
		ip->version = 4;
		ip->ihl = sizeof(*ip) / 4;
		ip->tot_len = htons(sizeof(*ip) + len);
		ip->protocol = IPPROTO_UDP;
		ip->saddr = rds_addr_v4(from);
		ip->daddr = rds_addr_v4(to);
	} else {
		struct ipv6hdr *ip = skb_put_zero(skb, sizeof(*ip));

		skb->protocol = htons(ETH_P_IPV6);
		ip->version = 6;
		ip->payload_len = htons(len);
		ip->nexthdr = IPPROTO_UDP;
		ip->saddr = from->ip;
		ip->daddr = to->ip;
	}
	skb_pull(skb, skb->len);
}

/* Presents the first @len bytes of @msg as a UDP datagram, so that a filter written for UDP works.
 * Those bytes are in at most 16 chunks, and every skb has room for that many fragments.
 */
static struct sk_buff *rds_filter_make_packet(const struct rds_sock *rs, struct rds_message *msg,
					      u32 len)
{
	u32 copied = msg->nr_chunks ? 0 : len;
	struct sk_buff *skb;
	struct udphdr *udp;
	unsigned int i;

	skb = alloc_skb(NET_SKB_PAD + sizeof(struct ipv6hdr) + sizeof(*udp) + copied, GFP_KERNEL);
	if (!skb)
		return NULL;
	/* A network header at offset 0 would count as absent. */
	skb_reserve(skb, NET_SKB_PAD);
	rds_filter_put_ip(skb, &msg->source, &rs->name.addr, sizeof(*udp) + len);
	skb_reset_transport_header(skb);
	udp = skb_put_zero(skb, sizeof(*udp));
	udp->source = htons(msg->header.sport);
	udp->dest = htons(msg->header.dport);
	udp->len = htons(sizeof(*udp) + len);
	skb_put_data(skb, msg->bytes, copied);

	for (i = 0, len -= copied; len; i++) {
		const struct bio_vec *chunk = &msg->chunks[i];
		u32 size = min(len, chunk->bv_len);

		get_page(chunk->bv_page);
		skb_add_rx_frag(skb, i, chunk->bv_page, chunk->bv_offset, size, size);
		len -= size;
	}
	return skb;
}

/* Runs the socket's filter, which may also shorten @msg. Returns false if the filter drops it.
 * Lack of memory must not lose the message, so this sleeps until it has an skb.
 */
bool rds_filter_passes(struct rds_sock *rs, struct rds_message *msg)
{
	u32 shown = min_t(u32, msg->header.len, RDS_FILTER_MAX);
	struct sk_buff *skb;
	bool passes;

	for (;;) {
		skb = rds_filter_make_packet(rs, msg, shown);
		if (skb)
			break;
		memalloc_retry_wait(GFP_KERNEL);
	}

	passes = !sk_filter(&rs->sk, skb);
	if (passes && skb->len < sizeof(struct udphdr) + shown) {
		msg->header.len = max_t(int, skb->len - sizeof(struct udphdr), 0);
		msg->trimmed = true;
	}
	consume_skb(skb);
	return passes;
}
