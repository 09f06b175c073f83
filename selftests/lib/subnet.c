// SPDX-License-Identifier: GPL-2.0
/* This uses netlink instead of ip(8), so that a case can act immediately after a change. */
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "partner.h"
#include "subnet.h"

#include <linux/rtnetlink.h>

#define PER_CASE 8
#define FIRST_ABSENT 0x8000
#define IS_IPV6 0x10000

static unsigned int first;

void subnet_begin(void)
{
	uint64_t theirs = swap(getpid());

	first = (1 + (on(A) ? (uint64_t)getpid() : theirs) % 4000) * PER_CASE;
}

/* An address is encoded as a number, so that it can be passed to undo_later(). */
static union addr addr_of(long code)
{
	union addr addr = addr_parse(code & IS_IPV6 ? "2001:db8:2::" : "198.19.0.0", 0);

	if (code & IS_IPV6)
		addr.v6.sin6_addr.s6_addr16[7] = htons(code);
	else
		addr.v4.sin_addr.s_addr |= htonl(code);
	return addr;
}

static long code_of(union addr addr)
{
	return ntohs(addr_as_ipv6(addr).s6_addr16[7]) |
	       (addr.any.sa_family == AF_INET6 ? IS_IPV6 : 0);
}

union addr subnet_addr(int family, int number)
{
	return addr_of((first + number) | (family == AF_INET6 ? IS_IPV6 : 0));
}

union addr subnet_absent(unsigned int number, int port)
{
	return addr_at(addr_of(FIRST_ABSENT + number), port);
}

/* Returns an errno, or 0. */
static int change(int type, union addr addr)
{
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg place;
		struct rtattr local;
		struct in6_addr bytes;
	} request = {
		.header = { .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK },
		.place = {
			.ifa_family = addr.any.sa_family,
			.ifa_prefixlen = addr.any.sa_family == AF_INET ? 16 : 64,
			.ifa_flags = IFA_F_NODAD,
			.ifa_index = if_nametoindex(getenv("RDS_IFACE") ?: ""),
		},
		.local.rta_type = IFA_LOCAL,
	};
	struct {
		struct nlmsghdr header;
		int error;
	} answer;
	int fd = must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));

	if (type == RTM_NEWADDR)
		request.header.nlmsg_flags |= NLM_F_CREATE | NLM_F_EXCL;
	request.local.rta_len = RTA_LENGTH(addr_put(addr, &request.bytes));
	request.header.nlmsg_len = NLMSG_LENGTH(sizeof(request.place) + request.local.rta_len);
	must(send(fd, &request, request.header.nlmsg_len, 0));
	must(recv(fd, &answer, sizeof(answer), 0));
	close(fd);
	return -answer.error;
}

static void give_up_if_held(const char *name, long code)
{
	int error = change(RTM_DELADDR, addr_of(code));

	if (error && error != EADDRNOTAVAIL)
		fail("deleting an address: %s", strerror(error));
}

void subnet_take(union addr addr)
{
	int error = change(RTM_NEWADDR, addr);

	if (error)
		fail("adding an address: %s", strerror(error));
	undo_later(give_up_if_held, NULL, code_of(addr));
}

void subnet_give_up(union addr addr)
{
	int error = change(RTM_DELADDR, addr);

	if (error)
		fail("deleting an address: %s", strerror(error));
}

struct sock subnet_open(int transport, union addr addr)
{
	struct sock sock = { .fd = sock_unbound(), .transport = transport };

	must(set_option(sock.fd, SOL_RDS, SO_RDS_TRANSPORT, transport));
	wait_until(!bind_to(sock.fd, addr));
	sock.name = name_of(sock.fd);
	return sock;
}
