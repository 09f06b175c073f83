/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Opening RDS sockets. A failure is fatal, and names its cause and cure.
 * Closing one cancels the messages that it still has queued.
 */
#ifndef TOOLS_SOCKET_H
#define TOOLS_SOCKET_H

#include "common/address.h"

#define NO_MODULE	"the rds module is not loaded"
#define NO_MODULE_CURE	NO_MODULE ": run `modprobe rds_rdma` or `modprobe rds_tcp`"

/* A socket is called stuck when a message has lain unread on it for this long. */
#define STUCK_MS	5000

enum rds_via transport_parse(const char *name);
const char *socket_transport_name(int fd);
bool socket_has_extensions(int fd);
int socket_open(enum rds_via transport);
int socket_open_bound(const union rds_address *local, enum rds_via transport, uint8_t tos);

#endif
