// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "cookie.h"
#include "host.h"
#include "memory.h"
#include "partner.h"

static const char offer[] = "here is a cookie";

struct rds_get_mr_args region_args(void *start, size_t len, uint64_t flags,
				   uint64_t *cookie)
{
	return (struct rds_get_mr_args){
		.vec = { (uintptr_t)start, len },
		.cookie_addr = (uintptr_t)cookie,
		.flags = flags,
	};
}

static int get_mr(const struct sock *sock, struct rds_get_mr_args args)
{
	return setsockopt(sock->fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args));
}

int region_try(const struct sock *sock, void *start, size_t len)
{
	return get_mr(sock, region_args(start, len, 0, NULL));
}

uint64_t region_get(const struct sock *sock, void *start, size_t len,
		    uint64_t flags)
{
	uint64_t cookie = 0;

	must(get_mr(sock, region_args(start, len, flags, &cookie)));
	if (!cookie)
		fail("RDS_GET_MR stored no cookie");
	return cookie;
}

int region_free(const struct sock *sock, uint64_t cookie, uint64_t flags)
{
	struct rds_free_mr_args args = { cookie, flags };

	return setsockopt(sock->fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

/* Stock returns EAGAIN until the link is up. Our modules must never return it. */
static bool try_offer(const struct sock *sock, const struct control *control)
{
	if (send_with(sock, offer, strlen(offer), control, 0) >= 0)
		return true;
	if (errno != EAGAIN || !is_stock(this_side()))
		fail("sending RDS_CMSG_RDMA_MAP: %m");
	return false;
}

uint64_t region_map(const struct sock *sock, void *start, size_t len,
		    uint64_t flags)
{
	uint64_t cookie = 0;
	struct rds_get_mr_args args = region_args(start, len, flags, &cookie);
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	wait_until(try_offer(sock, &control));
	return cookie;
}

ssize_t region_try_map(const struct sock *sock, void *start, size_t len)
{
	struct rds_get_mr_args args = region_args(start, len, 0, NULL);

	return send_control(sock, offer, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

ssize_t cookie_send(const struct sock *sock, uint64_t cookie)
{
	return send_control(sock, offer, RDS_CMSG_RDMA_DEST, &cookie,
			    sizeof(cookie));
}

uint64_t cookie_receive(const struct sock *sock)
{
	uint64_t cookie = hear(sock, offer).cookie;

	if (!cookie)
		fail("the message came without its cookie");
	return cookie;
}

uint64_t share(const struct sock *owner, const struct sock *user, void *start,
	       size_t len, uint64_t flags)
{
	uint64_t cookie = region_map(owner, start, len, flags);

	if (cookie_receive(user) != cookie)
		fail("the cookie that came is not the one that was stored");
	return cookie;
}

uint64_t export_memory(const struct sock *sock, void *start, size_t len, uint64_t flags)
{
	uint64_t cookie;

	if (is_stock(this_side()))
		return region_map(sock, start, len, flags);
	cookie = region_get(sock, start, len, flags);
	tell(cookie);
	return cookie;
}

uint64_t import_cookie(const struct sock *sock)
{
	return is_stock(other_side()) ? cookie_receive(sock) : learn();
}

struct transfer transfer_of(uint64_t flags, uint64_t cookie, void *local,
			    size_t len)
{
	return (struct transfer){
		.cookie = cookie,
		.local = local,
		.len = len,
		.flags = flags,
		.text = "done",
	};
}

void control_add_transfer(struct control *control, struct transfer transfer)
{
	struct rds_rdma_args args = {
		.cookie = transfer.cookie,
		.remote_vec = { transfer.offset, transfer.len },
		.local_vec_addr =
			(uintptr_t)(transfer.segments ?: &control->whole),
		.nr_local = transfer.segments ? transfer.nr_segments : 1,
		.flags = transfer.flags,
		.user_token = transfer.token,
	};

	control->whole.addr = (uintptr_t)transfer.local;
	control->whole.bytes = transfer.len;
	control_add(control, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

ssize_t transfer_start(const struct sock *sock, struct transfer transfer)
{
	struct control control = {};

	control_add_transfer(&control, transfer);
	return send_with(sock, transfer.text, strlen(transfer.text), &control,
			 0);
}

int transfer_status(const struct sock *sock, uint64_t token)
{
	struct received got = receive(sock, NULL, 0, 0);

	if (got.len < 0)
		fail("waiting for status %" PRIu64 ": %m", token);
	if (!got.has_status || got.from_len)
		fail("expected status %" PRIu64 ", got a message", token);
	if (got.status.user_token != token)
		fail("expected status %" PRIu64 ", got the value %d for %llu",
		     token, got.status.status, got.status.user_token);
	return got.status.status;
}

uint64_t new_token(void)
{
	/* Set the top bit, so that a token that is truncated on its way back is noticed. */
	static uint64_t tokens = 1ULL << 63;

	return ++tokens;
}

int transfer_run(const struct sock *sock, struct transfer transfer)
{
	transfer.flags |= RDS_RDMA_NOTIFY_ME;
	transfer.token = new_token();
	must(transfer_start(sock, transfer));
	return transfer_status(sock, transfer.token);
}

/* A refusal breaks the link, and stock sometimes reports only that, as RDS_RDMA_DROPPED. */
bool is_refusal(int status)
{
	return status == RDS_RDMA_REMOTE_ERROR ||
	       (status == RDS_RDMA_DROPPED && is_stock(this_side()));
}

struct scatter *scatter_new(size_t count, size_t max_len)
{
	struct scatter *scatter = (void *)pages(sizeof(*scatter));
	size_t stride = max_len + 3;
	char *buffer = pages(count * stride);

	scatter->count = count;
	for (size_t i = 0; i < count; i++) {
		struct rds_iovec *segment = &scatter->segments[i];

		segment->addr =
			(uintptr_t)buffer + (count - 1 - i) * stride + 1;
		segment->bytes = 1 + i * 2654435761 % max_len;
		scatter->len += segment->bytes;
	}
	return scatter;
}

struct transfer transfer_scattered(uint64_t flags, uint64_t cookie,
				   const struct scatter *scatter)
{
	struct transfer transfer;

	transfer = transfer_of(flags, cookie, NULL, scatter->len);
	transfer.segments = scatter->segments;
	transfer.nr_segments = scatter->count;
	return transfer;
}

void scatter_fill(const struct scatter *scatter, uint64_t seed)
{
	const char *next = pattern_pages(scatter->len, seed);

	for (size_t i = 0; i < scatter->count; i++) {
		const struct rds_iovec *segment = &scatter->segments[i];

		memcpy((void *)(uintptr_t)segment->addr, next, segment->bytes);
		next += segment->bytes;
	}
}

bool scatter_has_pattern(const struct scatter *scatter, uint64_t seed)
{
	const char *next = pattern_pages(scatter->len, seed);

	for (size_t i = 0; i < scatter->count; i++) {
		const char *piece =
			(void *)(uintptr_t)scatter->segments[i].addr;
		size_t len = scatter->segments[i].bytes;

		if (memcmp(piece, next, len) || piece[-1] || piece[len])
			return false;
		next += len;
	}
	return true;
}
