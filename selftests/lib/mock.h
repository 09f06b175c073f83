/* SPDX-License-Identifier: GPL-2.0 */
/* One end of an RDMA link, run from user space in place of a peer's modules. */
#ifndef LIB_MOCK_H
#define LIB_MOCK_H

#include "frame.h"

/* A whole window of frames must fit, since only the last of them may be solicited. */
#define MOCK_RECEIVES 128

struct mock {
	struct rdma_cm_id *id;
	struct ibv_mr *memory;

	/* The private data of the other end's request, accept or reject. */
	struct frame *theirs;
};

/* Dials the host that @sock sends to. Returns false if that rejects it. */
bool mock_dial(struct mock *mock, const struct sock *sock,
	       struct handshake request);

/* The RDS port of this host must be free. Other lanes are turned away. */
struct rdma_cm_id *mock_listen(const struct sock *sock);
void mock_answer(struct mock *mock, struct rdma_cm_id *listener,
		 const struct sock *sock);

void mock_send(struct mock *mock, const struct frame *frame);
struct frame *mock_receive(struct mock *mock);

/* Returns a cookie with which the other end's adapter can write to that page. */
uint64_t mock_export(struct mock *mock, void *page);

void mock_hang_up(struct mock *mock);
void mock_wait_dropped(struct mock *mock);

#endif
