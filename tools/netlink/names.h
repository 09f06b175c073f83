/* SPDX-License-Identifier: GPL-2.0 */
/* The names of attributes' values. A value that is newer than this program is shown as a number. */
#ifndef RDS_NETLINK_NAMES_H
#define RDS_NETLINK_NAMES_H

#include "record.h"

struct short_text {
	char text[32];
};

struct short_text link_state_name(const struct nlattr *attr);
struct short_text route_state_name(const struct nlattr *attr);
struct short_text protocol_name(const struct nlattr *attr);
struct short_text cause_name(const struct nlattr *attr);
const char *transport_name(const struct nlattr *attr);

#endif
