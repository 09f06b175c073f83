/* SPDX-License-Identifier: GPL-2.0 */
/* The kinds of value that columns have. */
#ifndef RDS_CTL_KINDS_H
#define RDS_CTL_KINDS_H

#include "netlink/names.h"
#include "column.h"

extern const struct kind kind_name, kind_address, kind_interface, kind_user, kind_transport;
extern const struct kind kind_number, kind_age, kind_link_state, kind_protocol, kind_cause;
/* A size that is absent means that there is no limit. */
extern const struct kind kind_size;
/* A token is a string in JSON, since many parsers round numbers to 53 bits. */
extern const struct kind kind_token;
/* The first is true if the attribute is there, and the second if it is not. */
extern const struct kind kind_present, kind_absent;
extern const struct kind kind_access, kind_networks;

struct short_text age_format(uint64_t ms);
void note_interface(const struct nlmsghdr *record, int scope_type);

#endif
