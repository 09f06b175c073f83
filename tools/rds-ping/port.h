/* SPDX-License-Identifier: GPL-2.0 */
/* --port: asking about one port of the destination. */
#ifndef PING_PORT_H
#define PING_PORT_H

#include "options.h"

/* Returns the exit status. */
int port_ping(const struct options *options);

#endif
