/* SPDX-License-Identifier: GPL-2.0 */
/* The whole interface between the core and a transport. This is the only header of the core that a
 * transport includes, which "scripts/lint.sh layers" checks.
 *
 * The core calls a transport through struct rds_transport (transport/ops.h), struct rds_key_ops
 * (transport/key.h) and struct rds_fabric_ops (transport/fabric.h). A transport calls the core
 * through the functions of transport/link.h, which is the place to start reading, and the inline
 * ones of transport/link_access.h. Both sides share the types for addresses, messages, counters and
 * wire formats.
 */
#ifndef RDS_TRANSPORT_H
#define RDS_TRANSPORT_H

#include "addr.h"
#include "counters.h"
#include "message.h"
#include "record.h"
#include "transport/fabric.h"
#include "transport/key.h"
#include "transport/link.h"
#include "transport/link_access.h"
#include "transport/memory.h"
#include "transport/ops.h"
#include "transport/zone.h"

#endif
