// SPDX-License-Identifier: GPL-2.0
/*
 * This file uses system calls, because starting ip(8) under emulation takes longer than most cases.
 *
 * The two ends of a cable use no ARP and have the same MAC address. So they need no time to find
 * each other, and changing the MAC address of one end cuts the cable.
 */
#include <fcntl.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host.h"
#include "netns.h"

#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

enum mac { MAC_JOINED = 1, MAC_APART };

int netns_new(void)
{
	enter_new_namespace();
	return must(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
}

void netns_enter(int netns)
{
	must(setns(netns, CLONE_NEWNET));
}

bool interface_exists(int ifindex)
{
	char name[IFNAMSIZ];

	return if_indextoname(ifindex, name);
}

struct veth_request {
	struct nlmsghdr header;
	struct ifinfomsg low;
	struct rtattr link_info;
	struct rtattr kind;
	char kind_name[8];
	struct rtattr data;
	struct rtattr peer;
	struct ifinfomsg high;
	struct rtattr netns;
	int high_netns;
};

/* The length of a nested attribute that runs from @member to the end of the request. */
#define REST_FROM(member) \
	(sizeof(struct veth_request) - offsetof(struct veth_request, member))

static void add_veth(const struct cable *cable)
{
	struct veth_request request = {
		.header = { sizeof(request), RTM_NEWLINK,
			    NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
		.low.ifi_index = cable->low.ifindex,
		.link_info = { REST_FROM(link_info), IFLA_LINKINFO },
		.kind = { RTA_LENGTH(sizeof(request.kind_name)), IFLA_INFO_KIND },
		.kind_name = "veth",
		.data = { REST_FROM(data), IFLA_INFO_DATA },
		.peer = { REST_FROM(peer), VETH_INFO_PEER },
		.high.ifi_index = cable->high.ifindex,
		.netns = { REST_FROM(netns), IFLA_NET_NS_FD },
		.high_netns = cable->high.netns,
	};
	struct {
		struct nlmsghdr header;
		int error;
	} answer;
	int fd;

	netns_enter(cable->low.netns);
	fd = must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	must(send(fd, &request, sizeof(request), 0));
	must(recv(fd, &answer, sizeof(answer), 0));
	if (answer.error)
		fail("adding a veth pair: %s", strerror(-answer.error));
	close(fd);
}

static void configure(const struct cable_end *end, unsigned long command,
		      struct ifreq request)
{
	int fd;

	netns_enter(end->netns);
	fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	if (!if_indextoname(end->ifindex, request.ifr_name))
		fail("there is no interface %d", end->ifindex);
	must(ioctl(fd, command, &request));
	close(fd);
}

static void set_mac(const struct cable_end *end, enum mac mac)
{
	struct sockaddr address = { ARPHRD_ETHER, { 2, 0, 0, 0, 0, mac } };

	configure(end, SIOCSIFHWADDR, (struct ifreq){ .ifr_hwaddr = address });
}

static void bring_up(const struct cable_end *end)
{
	set_mac(end, MAC_JOINED);
	configure(end, SIOCSIFFLAGS,
		  (struct ifreq){ .ifr_flags = IFF_UP | IFF_NOARP });
}

static void add_ipv6(const struct cable_end *end)
{
	struct in6_ifreq request = { end->addr.v6.sin6_addr, 64, end->ifindex };
	int fd;

	netns_enter(end->netns);
	fd = must(socket(AF_INET6, SOCK_DGRAM, 0));
	must(ioctl(fd, SIOCSIFADDR, &request));
	/* A new address is tentative for a moment. */
	wait_until(!bind_to(fd, end->addr));
	close(fd);
}

static void add_address(const struct cable_end *end)
{
	struct sockaddr mask = addr_parse("255.255.255.252", 0).any;

	if (end->addr.any.sa_family == AF_INET6)
		return add_ipv6(end);
	configure(end, SIOCSIFADDR, (struct ifreq){ .ifr_addr = end->addr.any });
	configure(end, SIOCSIFNETMASK, (struct ifreq){ .ifr_netmask = mask });
}

/*
 * The addresses depend on the pid, so that each case has its own. Stock keeps one congestion map
 * for an address across all namespaces, and it keeps the namespaces of earlier cases alive.
 */
static struct cable_end end_in(int netns, enum addr_kind kind, int number)
{
	static const char * const networks[] = {
		[IPV4] = "198.18.0.0",
		[IPV6] = "2001:db8:1::",
		[LINK_LOCAL] = "fe80::",
	};
	struct cable_end end = { netns, 100 + number,
				 addr_parse(networks[kind], 0) };
	uint32_t host = htonl(getpid() % 4096 * 16 + number);

	if (kind == IPV4)
		end.addr.v4.sin_addr.s_addr |= host;
	else
		end.addr.v6.sin6_addr.s6_addr32[3] = host;
	if (kind == LINK_LOCAL)
		end.addr.v6.sin6_scope_id = end.ifindex;
	return end;
}

static void lay(const struct cable *cable)
{
	add_veth(cable);
	bring_up(&cable->high);
	bring_up(&cable->low);
	add_address(&cable->high);
	add_address(&cable->low);
}

struct cable cable_between(int low_netns, int high_netns, enum addr_kind kind)
{
	static int subnet;
	struct cable cable = {
		.low = end_in(low_netns, kind, subnet + 1),
		.high = end_in(high_netns, kind, subnet + 2),
	};

	subnet += 4;
	lay(&cable);
	return cable;
}

struct cable cable_clone(struct cable cable)
{
	cable.low.netns = netns_new();
	cable.high.netns = netns_new();
	lay(&cable);
	return cable;
}

/* A link-local destination needs the scope ID of the socket that sends to it. */
static union addr seen_from(const struct sock *sock, union addr addr)
{
	if (addr.any.sa_family == AF_INET6)
		addr.v6.sin6_scope_id = sock->name.v6.sin6_scope_id;
	return addr;
}

void cable_open_ends(const struct cable *cable, struct sock *low, struct sock *high)
{
	netns_enter(cable->high.netns);
	*high = sock_open(cable->high.addr);
	netns_enter(cable->low.netns);
	*low = sock_open(cable->low.addr);
	low->to = seen_from(low, high->name);
	high->to = seen_from(high, low->name);
}

void cable_cut(const struct cable *cable)
{
	set_mac(&cable->low, MAC_APART);
}

void cable_mend(const struct cable *cable)
{
	set_mac(&cable->low, MAC_JOINED);
}
