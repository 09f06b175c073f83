/* SPDX-License-Identifier: GPL-2.0 */
/* The calls by which an application opens its memory to remote hosts. */
#ifndef RDS_SOCKET_MEMORY_H
#define RDS_SOCKET_MEMORY_H

#include "socket/sock.h"

/**
 * struct rds_binding - a call in progress that makes a key, revokes one, or does both
 * @cookie: the new key's cookie, or 0 if none has been made
 * @old_cookie: the cookie of the key to revoke, or 0
 * @cookie_out: where @cookie was stored for the application, or NULL
 * @overwritten: the earlier value of *@cookie_out, which an undo restores
 * @report: queued once the old key is revoked; NULL if the call waits for that instead
 *
 * A binding belongs to the calling task, and starts out zeroed. Until rds_binding_commit(), the new
 * key is live and the old one is untouched, so the call can still fail and rds_binding_undo() it.
 */
struct rds_binding {
	u64 cookie;
	u64 old_cookie;
	u64 __user *cookie_out;
	u64 overwritten;
	struct rds_report *report;
};

/* region.c */
int rds_sock_begin_registration(struct rds_sock *rs);
struct rds_region *rds_sock_make_region(struct rds_sock *rs, const struct rds_region_spec *spec);
int rds_sock_add_region(struct rds_sock *rs, const struct rds_region_add_args *args);
int rds_sock_free_region(struct rds_sock *rs, const struct rds_region_free_args *args);
int rds_sock_share_region(struct rds_sock *rs, const struct rds_region_share_args *args);

/* window.c */
int rds_sock_open_window(struct rds_sock *rs, struct rds_window_spec *spec, u64 cookie_addr,
			 struct rds_binding *binding);
int rds_binding_begin(struct rds_binding *binding, struct rds_sock *rs,
		      const struct rds_window_args *args, bool in_message, long *timeout);
void rds_binding_commit(struct rds_binding *binding, struct rds_sock *rs);
void rds_binding_undo(struct rds_binding *binding, struct rds_sock *rs);
int rds_sock_bind_window(struct rds_sock *rs, const struct rds_window_args *args);
int rds_sock_sync(struct rds_sock *rs, const struct rds_sync_args *args);
void rds_sock_report_revoked(struct rds_window_set *set, struct rds_report *report);

/* cookie.c */
int rds_cookie_get(struct rds_sock *rs, const struct rds_get_mr_args *args,
		   struct rds_binding *binding);
int rds_cookie_free(struct rds_sock *rs, const struct rds_free_mr_args *args);
bool rds_cookie_used(struct rds_sock *rs, const struct rds_message *msg);

#endif
