/* SPDX-License-Identifier: GPL-2.0 */
/* Opening RDS sockets. A failure is fatal, and names its cause and cure. */
#ifndef TOOLS_SOCKET_H
#define TOOLS_SOCKET_H

#include <sys/socket.h>

#include "common/address.h"

/* After <netinet/in.h>, so that it does not define struct in6_addr again. */
#include <linux/rds_ext.h>

/* A transport is RDS_TRANS_IB, RDS_TRANS_TCP, or RDS_TRANS_NONE for any. */
int transport_parse(const char *name);
const char *transport_name(int transport);
int socket_transport(int fd);
int rds_socket(int transport);
int rds_socket_bound(const union address *local, int transport, uint8_t tos);

#endif
