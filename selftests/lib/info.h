/* SPDX-License-Identifier: GPL-2.0 */
/* What the RDS_INFO options say about the caller's namespace. */
#ifndef LIB_INFO_H
#define LIB_INFO_H

#include "sock.h"

/* Returns how many records there are. They last until the next call. */
size_t info_read(int option, size_t record_size, const void **records);
size_t info_count(int option);

/* Whether one of the records is exactly this one. */
bool info_lists(int option, const void *record, size_t size);

/* Older stock lacks it, which is how a case tells the two apart. */
#define COUNTER_OF_7_3 "mprds_catchup_tx0_retries"

bool has_counter(const char *name);
uint64_t counter(const char *name);

/* The record of the connection that this socket's messages take, or NULL. */
const struct rds6_info_connection *connection_info(const struct sock *sock);

#endif
