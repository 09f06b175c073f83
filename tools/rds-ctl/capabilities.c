// SPDX-License-Identifier: GPL-2.0
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_netlink.h>
#include <stdalign.h>
#include <string.h>

#include "netlink/record.h"
#include "capabilities.h"

#define REPLY_SIZE 32768

struct query {
	const char *device;
	uint64_t flags;
};

static int take_device(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *attr, *name = NULL, *flags = NULL;
	struct query *query = data;

	mnl_attr_for_each(attr, message, 0) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_NAME)
			name = attr;
		else if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_CAP_FLAGS)
			flags = attr;
	}
	if (!name || !flags || strcmp(mnl_attr_get_str(name), query->device))
		return MNL_CB_OK;
	query->flags = attr_number(flags);
	return MNL_CB_STOP;
}

bool device_lacks_fast_registration(const char *device)
{
	static alignas(NLMSG_ALIGNTO) char buffer[REPLY_SIZE];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct mnl_socket *sock = mnl_socket_open(NETLINK_RDMA);
	struct query query = { device, UINT64_MAX };
	ssize_t size;

	if (!sock)
		return false;
	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET);
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	size = mnl_socket_sendto(sock, request, request->nlmsg_len);
	while (size > 0) {
		size = mnl_socket_recvfrom(sock, buffer, sizeof(buffer));
		if (size > 0 && mnl_cb_run(buffer, size, 0, 0, take_device, &query) != MNL_CB_OK)
			break;
	}
	mnl_socket_close(sock);
	return !(query.flags & IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS);
}
