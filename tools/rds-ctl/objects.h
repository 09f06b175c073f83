/* SPDX-License-Identifier: GPL-2.0 */
/* The commands. Each parses all the words after its object before it asks the kernel anything. */
#ifndef RDS_CTL_OBJECTS_H
#define RDS_CTL_OBJECTS_H

#include "kinds.h"
#include "table.h"

struct table socket_command(void);
struct table peer_command(void);
struct table route_command(void);
struct table channel_command(void);
struct table zone_command(void);
struct table srq_command(void);
struct table region_command(void);

/* These print as they go, and return the exit status. */
int check_command(bool json);
int qualify_command(bool json);
int monitor_command(bool json);

/* Puts the remaining words, which choose peers, into @choice. */
const char *peer_take_choice(struct nlmsghdr *choice, const char *what);
void peer_print_members(const struct nlmsghdr *peer);
void peer_print_change(const struct nlmsghdr *peer);

const char *word_zone(const char *what);
void keep_zone(struct records *rows, int type, const char *name);

#endif
