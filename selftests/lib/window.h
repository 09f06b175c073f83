/* SPDX-License-Identifier: GPL-2.0 */
/* Adds and frees regions (the pool_*() functions), and binds windows over them. */
#ifndef LIB_WINDOW_H
#define LIB_WINDOW_H

#include "sock.h"

#include <linux/rds_ext.h>

int pool_try(const struct sock *sock, void *start, size_t len, uint64_t access, uint64_t *handle);
uint64_t pool_add(const struct sock *sock, void *start, size_t len, uint64_t access);
int pool_free(const struct sock *sock, uint64_t handle);
int pool_try_share(const struct sock *sock, int fd, uint64_t theirs, uint64_t *handle);

struct rds_window_args window_of(uint64_t handle, uint64_t offset, uint64_t len, uint64_t flags);

/* These set @args.cookie_addr themselves. */
int window_try(const struct sock *sock, struct rds_window_args args, uint64_t *cookie);
uint64_t window_bind(const struct sock *sock, struct rds_window_args args);
int window_unbind(const struct sock *sock, uint64_t cookie);

#endif
