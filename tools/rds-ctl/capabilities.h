/* SPDX-License-Identifier: GPL-2.0 */
/* What an RDMA device can do, which only the netlink of the RDMA core tells. */
#ifndef RDS_CTL_CAPABILITIES_H
#define RDS_CTL_CAPABILITIES_H

#include <stdbool.h>

/* Returns false if the kernel does not say. */
bool device_lacks_fast_registration(const char *device);
/* The management queue pair carries every connect request. Returns false if it cannot be seen. */
bool management_qp_is_in_error(const char *device, unsigned int port);

#endif
