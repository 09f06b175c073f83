/* SPDX-License-Identifier: GPL-2.0 */
/* The header that starts every request and ack. It is big-endian. */
#ifndef STRESS_HEADER_H
#define STRESS_HEADER_H

#include <assert.h>
#include <linux/types.h>

#include "options.h"

#define __packed __attribute__((packed))

#define HEADER_SIZE_V4	63
#define HEADER_SIZE_V6	96

enum message_type { TYPE_REQUEST = 1, TYPE_ACK = 2 };

/* What the responder does to the requester's buffer. */
enum rdma_op { OP_NONE, OP_READ, OP_WRITE };

/* This is all zeroes without RDMA. An ack echoes it, with the cookie filled in. */
struct rdma_offer {
	__u8 op;
	__be64 buffer;		/* the requester's pointer */
	__be64 offset;
	__be64 pattern;
	__be64 cookie;
	__be32 segment_size;
	__be32 segments;
} __packed;

struct header {
	__be32 sequence;	/* requests and acks share one counter */
	__be32 source;
	__be32 destination;
	__be16 source_port;
	__be16 destination_port;
	__be16 slot;
	__u8 type;
	struct rdma_offer offer;
	__u8 retry;
	__u8 reserved[2];

	/* The rest is sent only over IPv6, where the two IPv4 addresses are unused. */
	__u8 pad;
	__u8 source6[16];
	__u8 destination6[16];
} __packed;

static_assert(offsetof(struct header, offer) == 19, "wire format");
static_assert(offsetof(struct header, pad) == HEADER_SIZE_V4, "wire format");
static_assert(sizeof(struct header) == HEADER_SIZE_V6, "wire format");

static inline size_t header_size(void)
{
	return address_is_v6(&options.local) ? HEADER_SIZE_V6 : HEADER_SIZE_V4;
}

static inline size_t message_size(enum message_type type)
{
	return type == TYPE_REQUEST ? options.request_size : options.ack_size;
}

void header_set_path(struct header *header, const union rds_address *from,
		     const union rds_address *to);
bool header_has_path(const struct header *header, const union rds_address *from,
		     const union rds_address *to);
void header_trace(const char *verb, const struct header *header);

#endif
