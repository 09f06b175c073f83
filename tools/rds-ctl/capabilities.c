// SPDX-License-Identifier: GPL-2.0
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_netlink.h>
#include <stdalign.h>
#include <string.h>

#include "netlink/record.h"
#include "capabilities.h"

#define REPLY_SIZE 32768

/* These are the kernel's IB_QPT_GSI and IB_QPS_ERR, which it sends but has in no public header. */
#define QP_TYPE_MANAGEMENT	1
#define QP_STATE_ERROR		6

struct device {
	const char *name;
	bool found;
	uint32_t index;
	uint64_t flags;
};

struct management {
	unsigned int port;
	bool in_error;
};

/* A failure is not fatal. It ends the dump, and the answer stays unknown. */
static void dump(int command, const struct device *of, mnl_cb_t take, void *data)
{
	static alignas(NLMSG_ALIGNTO) char buffer[REPLY_SIZE];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct mnl_socket *sock = mnl_socket_open(NETLINK_RDMA);
	ssize_t size;

	if (!sock)
		return;
	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	if (of)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, of->index);
	size = mnl_socket_sendto(sock, request, request->nlmsg_len);
	while (size > 0) {
		size = mnl_socket_recvfrom(sock, buffer, sizeof(buffer));
		if (size > 0 && mnl_cb_run(buffer, size, 0, 0, take, data) != MNL_CB_OK)
			break;
	}
	mnl_socket_close(sock);
}

static const struct nlattr *message_find(const struct nlmsghdr *message, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, 0)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

static int take_device(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *name = message_find(message, RDMA_NLDEV_ATTR_DEV_NAME);
	const struct nlattr *flags = message_find(message, RDMA_NLDEV_ATTR_CAP_FLAGS);
	struct device *device = data;

	if (!name || !flags || strcmp(mnl_attr_get_str(name), device->name))
		return MNL_CB_OK;
	device->found = true;
	device->index = attr_number(message_find(message, RDMA_NLDEV_ATTR_DEV_INDEX));
	device->flags = attr_number(flags);
	return MNL_CB_STOP;
}

static struct device find_device(const char *name)
{
	struct device device = { .name = name };

	dump(RDMA_NLDEV_CMD_GET, NULL, take_device, &device);
	return device;
}

bool device_lacks_fast_registration(const char *name)
{
	struct device device = find_device(name);

	return device.found && !(device.flags & IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS);
}

static int take_queue_pairs(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *qp, *table = message_find(message, RDMA_NLDEV_ATTR_RES_QP);
	struct management *management = data;

	if (!table)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(qp, table) {
		if (attr_number(nest_find(qp, RDMA_NLDEV_ATTR_RES_TYPE)) != QP_TYPE_MANAGEMENT ||
		    attr_number(nest_find(qp, RDMA_NLDEV_ATTR_PORT_INDEX)) != management->port)
			continue;
		management->in_error =
			attr_number(nest_find(qp, RDMA_NLDEV_ATTR_RES_STATE)) == QP_STATE_ERROR;
		return MNL_CB_STOP;
	}
	return MNL_CB_OK;
}

bool management_qp_is_in_error(const char *name, unsigned int port)
{
	struct management management = { .port = port };
	struct device device = find_device(name);

	if (device.found)
		dump(RDMA_NLDEV_CMD_RES_QP_GET, &device, take_queue_pairs, &management);
	return management.in_error;
}
