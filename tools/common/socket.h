/* SPDX-License-Identifier: GPL-2.0 */
/* Opening RDS sockets. A failure is fatal, and names its cause and cure. */
#ifndef TOOLS_SOCKET_H
#define TOOLS_SOCKET_H

#include <sys/socket.h>

#include "common/address.h"

/* After <netinet/in.h>, so that it does not define struct in6_addr again. */
#include <linux/rds.h>

int rds_socket(void);
int rds_socket_bound(const union address *local, uint8_t tos);

#endif
