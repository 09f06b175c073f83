/* SPDX-License-Identifier: GPL-2.0 */
/* A mock peer on RDMA: one end of a link, run with user-space verbs instead of by modules. */
#ifndef LIB_MOCK_H
#define LIB_MOCK_H

#include "frame.h"

/*
 * The mock needs receive buffers for a whole flow-control window of frames, because it may not be
 * woken until the last of them.
 */
#define MOCK_RECEIVES 128

struct mock {
	struct rdma_cm_id *id;
	struct ibv_mr *memory;

	/* The private data of the other end's request, accept or reject. */
	struct frame *theirs;
};

/* Dials the host that @sock sends to. Returns false if that host rejects the request. */
bool mock_dial(struct mock *mock, const struct sock *sock,
	       struct handshake request);

/*
 * Listens on this host's RDS port, which must be free. mock_answer() then accepts a request for the
 * lane of @sock, and rejects those for other lanes.
 */
struct rdma_cm_id *mock_listen(const struct sock *sock);
void mock_answer(struct mock *mock, struct rdma_cm_id *listener,
		 const struct sock *sock);

void mock_send(struct mock *mock, const struct frame *frame);
struct frame *mock_receive(struct mock *mock);

/* Returns a cookie with which the other end's adapter can write to @page. */
uint64_t mock_export(struct mock *mock, void *page);

void mock_hang_up(struct mock *mock);
void mock_wait_dropped(struct mock *mock);

#endif
