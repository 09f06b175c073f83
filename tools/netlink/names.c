// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <rds.h>
#include <stdio.h>

#include "common/util.h"
#include "names.h"

/* SO_RDS_TRANSPORT reads as this on a loopback address. <linux/rds.h> has no name for it. */
#define TRANS_LOOPBACK 3

static struct short_text look_up(const char * const *names, size_t count,
				 const struct nlattr *attr)
{
	uint64_t value = attr_number(attr);
	struct short_text name;

	if (value < count && names[value])
		snprintf(name.text, sizeof(name.text), "%s", names[value]);
	else
		snprintf(name.text, sizeof(name.text), "%" PRIu64, value);
	return name;
}

struct short_text link_state_name(const struct nlattr *attr)
{
	static const char * const names[] = {
		[RDS_LINK_IDLE] = "idle",
		[RDS_LINK_CONNECTING] = "connecting",
		[RDS_LINK_UP] = "up",
	};

	return look_up(names, ARRAY_SIZE(names), attr);
}

struct short_text route_state_name(const struct nlattr *attr)
{
	static const char * const names[] = {
		[RDS_ROUTE_USABLE] = "usable",
		[RDS_ROUTE_FAILED] = "failed",
		[RDS_ROUTE_DOWN] = "down",
	};

	return look_up(names, ARRAY_SIZE(names), attr);
}

struct short_text protocol_name(const struct nlattr *attr)
{
	static const char * const names[] = {
		[RDS_PROTOCOL_BASE] = "base",
		[RDS_PROTOCOL_EXTENDED] = "extended",
	};

	return look_up(names, ARRAY_SIZE(names), attr);
}

struct short_text cause_name(const struct nlattr *attr)
{
	static const char * const names[] = {
		[RDS_CAUSE_FAULT] = "fault",
		[RDS_CAUSE_HANGUP] = "hangup",
		[RDS_CAUSE_SILENCE] = "silence",
		[RDS_CAUSE_REJECTED] = "rejected",
		[RDS_CAUSE_UNREACHABLE] = "unreachable",
		[RDS_CAUSE_REPLACED] = "replaced",
		[RDS_CAUSE_ADMIN] = "admin",
		[RDS_CAUSE_CANCEL] = "cancel",
		[RDS_CAUSE_PROTOCOL] = "protocol",
		[RDS_CAUSE_BAD_KEY] = "bad-key",
		[RDS_CAUSE_PEER_BAD_KEY] = "peer-bad-key",
		[RDS_CAUSE_REMOVED] = "removed",
		[RDS_CAUSE_IDLE] = "idle",
		[RDS_CAUSE_PORT_DOWN] = "port-down",
		[RDS_CAUSE_BETTER_ROUTE] = "better-route",
	};

	return look_up(names, ARRAY_SIZE(names), attr);
}

const char *transport_name(const struct nlattr *attr)
{
	static const enum rds_via vias[] = {
		[RDS_TRANS_IB] = RDS_VIA_RDMA,
		[RDS_TRANS_TCP] = RDS_VIA_TCP,
		[TRANS_LOOPBACK] = RDS_VIA_LOOPBACK,
	};
	uint64_t type = attr_number(attr);

	return rds_transport_name(type < ARRAY_SIZE(vias) ? vias[type] : 0);
}
