// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "kernel.h"

#define REQUEST_SIZE	4096
/* The most that the kernel puts into one part of a dump. */
#define REPLY_SIZE	32768

struct answer {
	bool complete;
	int error;
	/* This comes from the extended ack, and lasts until the next request. */
	const char *text;
	struct records records;
};

static struct mnl_socket *netlink;

static struct nlmsghdr *start_message(void *buffer, uint8_t command, uint8_t version)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	header->cmd = command;
	header->version = version;
	return message;
}

/* An ack and the end of a dump both start with an errno, and have attributes at @offset. */
static void take_verdict(struct answer *answer, const struct nlmsghdr *message, size_t offset)
{
	const struct nlattr *attr;

	answer->complete = true;
	answer->error = -*(const int *)mnl_nlmsg_get_payload(message);
	if (!(message->nlmsg_flags & NLM_F_ACK_TLVS))
		return;
	mnl_attr_for_each(attr, message, offset)
		if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG)
			answer->text = mnl_attr_get_str(attr);
}

/* This does not use mnl_cb_run(), which drops the error that ends a dump. */
static void receive(struct answer *answer)
{
	static alignas(NLMSG_ALIGNTO) char buffer[REPLY_SIZE];
	const struct nlmsghdr *message = (const void *)buffer;
	int left = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer));

	if (left < 0)
		die("cannot read from netlink: %m");
	for (; mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left)) {
		if (message->nlmsg_type == NLMSG_ERROR)
			take_verdict(answer, message, sizeof(struct nlmsgerr));
		else if (message->nlmsg_type == NLMSG_DONE)
			take_verdict(answer, message, sizeof(int));
		else
			records_add(&answer->records, message);
	}
}

static struct answer exchange(struct nlmsghdr *request, uint16_t type, uint16_t flags)
{
	struct answer answer = {};

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	if (mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0)
		die("cannot write to netlink: %m");
	while (!answer.complete)
		receive(&answer);
	return answer;
}

struct mnl_socket *kernel_open(void)
{
	struct mnl_socket *sock = mnl_socket_open(NETLINK_GENERIC);
	int on = 1;

	/* A capped ack does not repeat the request, so its attributes have a fixed place. */
	if (!sock || mnl_socket_bind(sock, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(sock, NETLINK_CAP_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(sock, NETLINK_EXT_ACK, &on, sizeof(on)))
		die("cannot open a netlink socket: %m");
	return sock;
}

void kernel_reconnect(void)
{
	if (netlink)
		mnl_socket_close(netlink);
	netlink = kernel_open();
}

/* Says why the family is missing. It opens no RDS socket, since that can load the stock module. */
static noreturn void explain_no_family(void)
{
	if (access("/sys/module/rds", F_OK))
		die("the rds module is not loaded: load the rds.ko and rds_rdma.ko that came with this program");
	die("the rds module that is loaded is the stock one, which has nothing to control: replace it with the one that came with this program");
}

/* Returns the family's description, to be freed; or NULL if there is no family. */
static struct nlmsghdr *look_up_family(void)
{
	alignas(NLMSG_ALIGNTO) char buffer[REQUEST_SIZE] = {};
	struct nlmsghdr *request = start_message(buffer, CTRL_CMD_GETFAMILY, 1), *found;
	struct answer answer;

	if (!netlink)
		netlink = kernel_open();
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDS_GENL_NAME);
	answer = exchange(request, GENL_ID_CTRL, NLM_F_ACK);
	if (answer.error == ENOENT)
		return NULL;
	if (!answer.records.count)
		die("cannot look up the netlink family of RDS: %s", strerror(answer.error));
	found = answer.records.each[0];
	free(answer.records.each);
	return found;
}

/* Returns the family's description, which is looked up only once. */
static const struct nlmsghdr *family(void)
{
	static const struct nlmsghdr *description;

	if (!description)
		description = look_up_family();
	if (!description)
		explain_no_family();
	return description;
}

uint16_t kernel_family(void)
{
	return record_number(family(), CTRL_ATTR_FAMILY_ID);
}

bool kernel_has_gone(void)
{
	struct nlmsghdr *now = look_up_family();
	bool gone = !now || record_number(now, CTRL_ATTR_FAMILY_ID) != kernel_family();

	free(now);
	return gone;
}

uint32_t kernel_group(const char *name)
{
	const struct nlattr *groups = record_find(family(), CTRL_ATTR_MCAST_GROUPS), *group;

	if (groups) {
		mnl_attr_for_each_nested(group, groups)
			if (!strcmp(attr_name(nest_find(group, CTRL_ATTR_MCAST_GRP_NAME)), name))
				return attr_number(nest_find(group, CTRL_ATTR_MCAST_GRP_ID));
	}
	die("cannot listen for events: the netlink family of RDS has no group '%s'", name);
}

static struct records ask(struct nlmsghdr *request, uint16_t flags, const char *action,
			  const char *name)
{
	struct answer answer = exchange(request, kernel_family(), flags);

	if (answer.error == EPERM && !answer.text)
		answer.text = "changes need CAP_NET_ADMIN, so run this as root";
	if (answer.error && answer.text)
		die("cannot %s %s: %s (%s)", action, name, answer.text, strerror(answer.error));
	if (answer.error)
		die("cannot %s %s: %s", action, name, strerror(answer.error));
	return answer.records;
}

struct nlmsghdr *kernel_request(uint8_t command)
{
	static alignas(NLMSG_ALIGNTO) char buffer[REQUEST_SIZE];

	return start_message(buffer, command, RDS_GENL_VERSION);
}

void kernel_change(struct nlmsghdr *request, const char *action, const char *name)
{
	ask(request, NLM_F_ACK, action, name);
}

struct records kernel_dump(uint8_t command, const char *what)
{
	alignas(NLMSG_ALIGNTO) char buffer[NLMSG_SPACE(GENL_HDRLEN)];

	return ask(start_message(buffer, command, RDS_GENL_VERSION), NLM_F_DUMP, "list", what);
}
