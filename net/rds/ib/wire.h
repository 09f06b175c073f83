/* SPDX-License-Identifier: GPL-2.0 */
/* The formats that only RDMA has: the header of a base frame, and the connection handshake. */
#ifndef RDS_IB_WIRE_H
#define RDS_IB_WIRE_H

#include "transport.h"

#define RDS_BASE_FRAGMENT	4096

#define RDS_RDMA_PORT_V4	18634
#define RDS_RDMA_PORT_V6	16385

#define RDS_VERSION_3_1		0x0301
#define RDS_VERSION_4_0		0x0400
#define RDS_VERSION_4_1		0x0401
#define RDS_VERSION_JOIN	0xff00		/* Every other RDS rejects this version. */
#define RDS_MINORS_KNOWN	0x0003

/* The private data of a connect request and of its accept starts with the sender's and the
 * receiver's address, of 4 or 16 bytes each. This struct follows them.
 *
 * @channel and @token are 0 except in a join. Stock reads @token as an ack, but it rejects a join.
 * @credits is always 0, because we do not use stock's credit flow control.
 */
struct rds_wire_handshake {
	__be16 version;
	__be16 minors;
	u8 tos;
	u8 channel;
	u8 reserved[2];
	__be64 token;
	__be32 credits;
	__be32 features;
} __packed;

#define RDS_HANDSHAKE_MAX	(2 * sizeof(struct in6_addr) + \
				 sizeof(struct rds_wire_handshake))

void rds_wire_put_base(struct rds_wire_base *wire, const struct rds_header *header, u64 ack);
int rds_wire_get_base(const void *frame, u32 size, struct rds_header *header, u64 *ack);

u32 rds_wire_put_handshake(void *to, bool v4,
			   const struct rds_handshake *handshake);
int rds_wire_get_handshake(const void *from, u32 size, bool v4,
			   struct rds_handshake *handshake);
u16 rds_wire_agree_version(const struct rds_handshake *request);

#endif
