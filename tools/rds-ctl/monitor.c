// SPDX-License-Identifier: GPL-2.0
/* Prints the kernel's events about peers as they come.
 *
 * A netlink socket that overflows says so once, and then drops all that comes until it has
 * been emptied. So the gap is after what is queued, and may hide the module's departure.
 */
#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/json.h"
#include "common/wait.h"
#include "netlink/kernel.h"
#include "objects.h"
#include "words.h"

/* When a switch fails, thousands of peers change at once. */
#define QUEUE_BYTES	(8 << 20)
#define EVENT_SIZE	8192

struct monitor {
	struct mnl_socket *sock;
	bool json;
	bool overflowed;
	/* Some netlink family has been removed, and it may be that of RDS. */
	bool family_removed;
};

/* An event starts with the time, as in RFC 3339 and with milliseconds. */
static void begin_event(const struct monitor *monitor, const char *event)
{
	char date[32], zone[8], stamp[64];
	struct timespec now;
	struct tm local;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	strftime(date, sizeof(date), "%FT%T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	snprintf(stamp, sizeof(stamp), "%s.%03d%.3s:%.2s", date, (int)(now.tv_nsec / MSEC), zone,
		 zone + 3);
	if (!monitor->json) {
		printf("%s ", stamp);
		return;
	}
	json_open(NULL);
	json_string("time", stamp);
	json_string("event", event);
}

static void end_event(const struct monitor *monitor)
{
	if (monitor->json)
		json_close();
	else
		putchar('\n');
	flush_or_die();
}

static void announce(const struct monitor *monitor, const char *event, const char *meaning)
{
	begin_event(monitor, event);
	if (!monitor->json)
		printf("%s: %s", event, meaning);
	end_event(monitor);
}

static void take_message(struct monitor *monitor, const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);

	if (message->nlmsg_type == GENL_ID_CTRL) {
		monitor->family_removed |= header->cmd == CTRL_CMD_DELFAMILY;
		return;
	}
	/* Once the module has gone, its group's number may be given to another family. */
	if (message->nlmsg_type != kernel_family() || header->cmd != RDS_CMD_PEER_CHANGED)
		return;
	begin_event(monitor, "peer");
	if (monitor->json)
		peer_print_members(message);
	else
		peer_print_change(message);
	end_event(monitor);
}

/* Returns false if nothing is queued. */
static bool receive(struct monitor *monitor)
{
	alignas(NLMSG_ALIGNTO) char buffer[EVENT_SIZE];
	const struct nlmsghdr *message = (const void *)buffer;
	int left = recv(mnl_socket_get_fd(monitor->sock), buffer, sizeof(buffer), MSG_DONTWAIT);

	if (left < 0 && errno == EAGAIN)
		return false;
	if (left < 0 && errno != ENOBUFS)
		die("cannot read from netlink: %m");
	monitor->overflowed |= left < 0;
	for (; mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
		take_message(monitor, message);
	return true;
}

/* Returns false if the module has gone. */
static bool catch_up(struct monitor *monitor)
{
	while (receive(monitor) && !interrupts_seen())
		;
	if (monitor->overflowed)
		announce(monitor, "lost", "events came faster than they were read; see `rds-ctl peer`");
	if ((monitor->overflowed || monitor->family_removed) && kernel_has_gone()) {
		announce(monitor, "unloaded", "the rds module has gone");
		return false;
	}
	monitor->overflowed = false;
	monitor->family_removed = false;
	return true;
}

static void join(struct mnl_socket *sock, uint32_t group)
{
	if (mnl_socket_setsockopt(sock, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		die("cannot listen for events: %m");
}

static struct mnl_socket *subscribe(void)
{
	struct mnl_socket *sock = kernel_open();
	int fd = mnl_socket_get_fd(sock), bytes = QUEUE_BYTES;

	/* Without CAP_NET_ADMIN, the buffer is limited to net.core.rmem_max. */
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes));
	/*
	 * Join the controller's group first, so that no unload is missed. That group has the same
	 * number as the controller.
	 */
	join(sock, GENL_ID_CTRL);
	join(sock, kernel_group(RDS_GENL_PEERS));
	return sock;
}

int monitor_command(bool json)
{
	struct monitor monitor = { .json = json };

	words_end();
	interrupts_catch();
	monitor.sock = subscribe();
	announce(&monitor, "started", "listening for changes of peers");
	/* The wait has a deadline, in case a signal lands just before it. */
	while (catch_up(&monitor) && !interrupts_seen())
		wait_for(mnl_socket_get_fd(monitor.sock), POLLIN, deadline_after(SEC));
	return EXIT_SUCCESS;
}
