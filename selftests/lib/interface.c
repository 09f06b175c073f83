// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses and routes are saved as the netlink messages in which the kernel lists them. The same
 * messages are sent back to remove and to restore them.
 *
 * Soft-RoCE may not survive these faults (see docs/testing.md), so its device is replaced. That is
 * done while the fault still lasts, so that links return because the fault ends, and not because a
 * new device appears.
 */
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "case.h"
#include "host.h"
#include "interface.h"

#include <linux/rtnetlink.h>

struct listing {
	int len;
	char messages[32 * KIB];
};

#define for_each_message(header, listing, left)					\
	for (header = (void *)(listing)->messages, left = (listing)->len;	\
	     NLMSG_OK(header, left); header = NLMSG_NEXT(header, left))

/* This is in shared memory, because another process may have to undo the fault. */
static struct {
	struct listing addresses;
	struct listing routes;
} *saved;

static void __attribute__((constructor)) make_room(void)
{
	saved = mmap(NULL, sizeof(*saved), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (saved == MAP_FAILED)
		fail("mmap: %m");
}

static int our_index(void)
{
	int index = if_nametoindex(getenv("RDS_IFACE") ?: "");

	if (!index)
		fail("RDS_IFACE names no interface");
	return index;
}

static int ask(const struct nlmsghdr *request)
{
	int fd = must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));

	must(send(fd, request, request->nlmsg_len, 0));
	return fd;
}

/* Sends a request, and fails on any error but @harmless, which means there was nothing to do. */
static void change(struct nlmsghdr *request, int type, int flags, int harmless)
{
	struct {
		struct nlmsghdr header;
		int error;
	} answer;
	int fd;

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	fd = ask(request);
	must(recv(fd, &answer, sizeof(answer), 0));
	close(fd);
	if (answer.error && answer.error != -harmless)
		fail("netlink request %d: %s", type, strerror(-answer.error));
}

static void change_all(struct listing *listing, int type, int flags, int harmless)
{
	struct nlmsghdr *header;
	int left;

	for_each_message(header, listing, left)
		change(header, type, flags, harmless);
}

static void append(struct listing *listing, const struct nlmsghdr *header)
{
	if (listing->len + NLMSG_ALIGN(header->nlmsg_len) > sizeof(listing->messages))
		fail("the interface has too many addresses or routes");
	memcpy(listing->messages + listing->len, header, header->nlmsg_len);
	listing->len += NLMSG_ALIGN(header->nlmsg_len);
}

/* Saves the wanted messages from one part of a dump. Returns false after the last part. */
static bool save_part(int fd, struct listing *listing, bool (*wanted)(struct nlmsghdr *header))
{
	struct nlmsghdr *header;
	struct listing part;
	int left;

	part.len = must(recv(fd, part.messages, sizeof(part.messages), 0));
	for_each_message(header, &part, left) {
		if (header->nlmsg_type == NLMSG_ERROR)
			fail("the kernel refused to list addresses or routes");
		if (header->nlmsg_type == NLMSG_DONE)
			return false;
		if (wanted(header))
			append(listing, header);
	}
	return true;
}

static void save(struct listing *listing, int type, bool (*wanted)(struct nlmsghdr *header))
{
	struct {
		struct nlmsghdr header;
		struct rtgenmsg any_family;
	} request = { .header = { sizeof(request), type, NLM_F_REQUEST | NLM_F_DUMP } };
	int fd = ask(&request.header);

	listing->len = 0;
	while (save_part(fd, listing, wanted))
		;
	close(fd);
}

static bool is_our_address(struct nlmsghdr *header)
{
	const struct ifaddrmsg *address = NLMSG_DATA(header);

	return (int)address->ifa_index == our_index() && address->ifa_scope != RT_SCOPE_LINK;
}

/* The kernel's own routes need not be saved, because they come back with the addresses. */
static bool is_our_route(struct nlmsghdr *header)
{
	struct rtmsg *route = NLMSG_DATA(header);
	int left = RTM_PAYLOAD(header);

	for (struct rtattr *at = RTM_RTA(route); RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == RTA_OIF && *(int *)RTA_DATA(at) == our_index())
			return route->rtm_protocol != RTPROT_KERNEL;
	return false;
}

static void set_up(bool up)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.link.ifi_index = our_index(),
		.link.ifi_flags = up ? IFF_UP : 0,
		.link.ifi_change = IFF_UP,
	};

	change(&request.header, RTM_SETLINK, 0, 0);
}

static void restore(const char *name, long value)
{
	set_up(true);
	change_all(&saved->addresses, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, EEXIST);
	change_all(&saved->routes, RTM_NEWROUTE, NLM_F_CREATE, EEXIST);
}

static void replace_device(const char *name, long is_down)
{
	if (!device_is_soft())
		return;
	/* A packet left in a stopped interface's ring would block the device's removal. */
	set_up(true);
	device_remove();
	set_up(!is_down);
	device_return();
}

static void prepare_return(bool goes_down)
{
	save(&saved->addresses, RTM_GETADDR, is_our_address);
	save(&saved->routes, RTM_GETROUTE, is_our_route);
	undo_later(restore, NULL, 0);
	undo_later(replace_device, NULL, goes_down);
}

/* EADDRNOTAVAIL is harmless: removing an IPv4 address also removes the others in its subnet. */
void interface_lose_addresses(void)
{
	prepare_return(false);
	change_all(&saved->addresses, RTM_DELADDR, 0, EADDRNOTAVAIL);
}

void interface_go_down(void)
{
	prepare_return(true);
	set_up(false);
}

void interface_return(void)
{
	undo_now(replace_device);
	undo_now(restore);
}
