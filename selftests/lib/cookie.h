/* SPDX-License-Identifier: GPL-2.0 */
/* Registered memory, and transfers to and from it. */
#ifndef LIB_COOKIE_H
#define LIB_COOKIE_H

#include "sock.h"

#define WRITE RDS_RDMA_READWRITE
#define READ 0

struct rds_get_mr_args region_args(void *start, size_t len, uint64_t flags,
				   uint64_t *cookie);
int region_try(const struct sock *sock, void *start, size_t len);
uint64_t region_get(const struct sock *sock, void *start, size_t len,
		    uint64_t flags);
int region_free(const struct sock *sock, uint64_t cookie, uint64_t flags);

/*
 * region_map() registers memory and sends its cookie in one message, and cookie_send() sends an
 * existing cookie. The receiver calls cookie_receive() in both cases.
 */
uint64_t region_map(const struct sock *sock, void *start, size_t len,
		    uint64_t flags);
ssize_t region_try_map(const struct sock *sock, void *start, size_t len);
ssize_t cookie_send(const struct sock *sock, uint64_t cookie);
uint64_t cookie_receive(const struct sock *sock);

/*
 * Calls region_map() on @owner and cookie_receive() on @user, two sockets of one process. Unlike
 * region_get(), this works on stock.
 */
uint64_t share(const struct sock *owner, const struct sock *user, void *start,
	       size_t len, uint64_t flags);

/*
 * Registers memory and gives its cookie to the other host, which calls import_cookie(). Except on
 * stock, the cookie travels outside RDS. The other host's modules then know nothing of the key, and
 * only the owner's adapter can say whether it is valid.
 */
uint64_t export_memory(const struct sock *sock, void *start, size_t len, uint64_t flags);
uint64_t import_cookie(const struct sock *sock);

/* The local memory is @segments if that is set, and otherwise @local. @len is its total size. */
struct transfer {
	uint64_t cookie;
	uint64_t offset;
	void *local;
	size_t len;
	const struct rds_iovec *segments;
	size_t nr_segments;
	uint64_t flags;
	uint64_t token;
	const char *text;
};

/* Describes a transfer without starting it. Its message has the text "done". */
struct transfer transfer_of(uint64_t flags, uint64_t cookie, void *local,
			    size_t len);
void control_add_transfer(struct control *control, struct transfer transfer);
ssize_t transfer_start(const struct sock *sock, struct transfer transfer);

uint64_t new_token(void);

/* Receives the status for @token and returns it. Fails if anything else comes first. */
int transfer_status(const struct sock *sock, uint64_t token);

/* Runs the transfer with RDS_RDMA_NOTIFY_ME, and returns its status. */
int transfer_run(const struct sock *sock, struct transfer transfer);
bool is_refusal(int status);

/* A vector of unaligned pieces of one buffer, in reverse order and with gaps between them. */
struct scatter {
	struct rds_iovec segments[1024];
	size_t count;
	size_t len;
};

struct scatter *scatter_new(size_t count, size_t max_len);
struct transfer transfer_scattered(uint64_t flags, uint64_t cookie,
				   const struct scatter *scatter);
void scatter_fill(const struct scatter *scatter, uint64_t seed);

/* Also checks that the bytes next to each piece are untouched. */
bool scatter_has_pattern(const struct scatter *scatter, uint64_t seed);

#endif
