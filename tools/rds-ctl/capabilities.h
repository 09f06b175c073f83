/* SPDX-License-Identifier: GPL-2.0 */
/* What an RDMA device can do, which only the netlink of the RDMA core tells. */
#ifndef RDS_CTL_CAPABILITIES_H
#define RDS_CTL_CAPABILITIES_H

#include <stdbool.h>

/* False if the kernel does not say. */
bool device_lacks_fast_registration(const char *device);
/* That queue pair carries every request for a connection. If it cannot be seen, this says no. */
bool management_qp_is_in_error(const char *device, unsigned int port);

#endif
