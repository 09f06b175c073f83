/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the RDS_INFO_* socket options, which describe the caller's namespace. */
#ifndef LIB_INFO_H
#define LIB_INFO_H

#include "sock.h"

/* Returns the number of records. *@records is valid until the next call. */
size_t info_read(int option, size_t record_size, const void **records);
size_t info_count(int option);

/* Returns whether @option lists a record that equals @record. */
bool info_lists(int option, const void *record, size_t size);

/* Stock has this counter on Linux 7.3 but not on older kernels, so cases use it to tell which. */
#define COUNTER_OF_7_3 "mprds_catchup_tx0_retries"

bool has_counter(const char *name);
uint64_t counter(const char *name);

/* Returns the record of the connection that carries the messages of @sock, or NULL. */
const struct rds6_info_connection *connection_info(const struct sock *sock);

#endif
