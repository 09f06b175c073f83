/* SPDX-License-Identifier: GPL-2.0 */
/* What travels between two hosts; docs/wire.md is the prose version.
 *
 * A link speaks either the base protocol, as every RDS does, or the extended
 * one of record.h, if both ends offered it when connecting. The functions here
 * only turn bytes into checked structs and back. They keep no state.
 */
#ifndef RDS_WIRE_H
#define RDS_WIRE_H

#include <linux/in6.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define RDS_MAX_PAYLOAD		SZ_1M

#define RDS_PORT_PING		0
#define RDS_PORT_PROBE		1	/* the kernel's own; discards messages */

/* Port P is congested if little-endian bit P of the map is set. */
#define RDS_MAP_BYTES		8192
#define RDS_MAP_WORDS		(RDS_MAP_BYTES / 8)

#define RDS_FLAG_MAP		0x01	/* base protocol, and only when alone */
#define RDS_FLAG_ACK_WANTED	0x02
#define RDS_FLAG_RESENT		0x04
#define RDS_FLAG_RECEIPT	0x20	/* extended: reply whether it found a socket */
#define RDS_FLAG_FINISHED	0x40	/* the transfer on @used_key is over */
#define RDS_FLAG_SILENT		0x80	/* extended: not to be delivered */
#define RDS_BASE_FLAGS		(RDS_FLAG_ACK_WANTED | RDS_FLAG_RESENT | RDS_FLAG_FINISHED)

/* What either protocol says about a message. */
struct rds_header {
	u64 seq;
	u64 cookie;	/* offered to the receiver, or 0 */
	u32 used_key;	/* of the transfer that went ahead of it, or 0 */
	u32 len;
	u16 sport;
	u16 dport;
	u8 flags;
};

/* With no operation, such a message is a knock: is there a socket on its port? */
static inline bool rds_header_is_knock(const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_SILENT) && (header->flags & RDS_FLAG_RECEIPT) &&
	       !header->len && !header->used_key;
}

/* The base protocol. On RDMA a frame is this header and one fragment; on TCP it is
 * this header and the whole payload.
 */

#define RDS_TCP_PORT		16385
#define RDS_TCP_LANES		8	/* streams between two stock hosts */
#define RDS_BASE_FRAGMENT	4096

struct rds_wire_base {
	__be64 seq;
	__be64 ack;
	__be32 len;
	__be16 sport;
	__be16 dport;
	u8 flags;
	u8 credit;
	u8 padding[4];
	__sum16 checksum;
	u8 options[16];
} __packed;

enum rds_wire_option {
	RDS_OPTION_END = 0,
	RDS_OPTION_VERSION = 1,
	RDS_OPTION_USED_KEY = 2,
	RDS_OPTION_COOKIE = 3,
	RDS_OPTION_RDMA_BYTES = 4,
	RDS_OPTION_PATHS = 5,
	RDS_OPTION_GENERATION = 6,
	RDS_OPTION_PORT_LANES = 8,
};

void rds_wire_put_base(struct rds_wire_base *wire,
		       const struct rds_header *header, u64 ack);
int rds_wire_get_base(const void *frame, u32 size, struct rds_header *header,
		      u64 *ack);
void rds_wire_put_stream(struct rds_wire_base *wire, const struct rds_header *header);
int rds_wire_get_stream(const struct rds_wire_base *wire, struct rds_header *header);
void rds_wire_put_generation(struct rds_wire_base *wire, u32 generation);
u32 rds_wire_get_generation(const struct rds_wire_base *wire);

/* A probe is a ping from port 1, which every RDS over TCP answers. */
static inline bool rds_header_is_probe(const struct rds_header *header)
{
	return header->sport == RDS_PORT_PROBE && header->dport == RDS_PORT_PING;
}

static inline bool rds_header_answers_probe(const struct rds_header *header)
{
	return header->sport == RDS_PORT_PING && header->dport == RDS_PORT_PROBE;
}

static inline bool rds_header_is_probe_or_answer(const struct rds_header *header)
{
	return rds_header_is_probe(header) || rds_header_answers_probe(header);
}

/* The private data of an RDMA connect request and of its accept: the two
 * addresses, of 4 or 16 bytes each, and then this.
 */

#define RDS_RDMA_PORT_V4	18634
#define RDS_RDMA_PORT_V6	16385

#define RDS_VERSION_3_1		0x0301
#define RDS_VERSION_4_0		0x0400
#define RDS_VERSION_4_1		0x0401
#define RDS_VERSION_JOIN	0xff00		/* which every other RDS rejects */
#define RDS_MINORS_KNOWN	0x0003

#define RDS_FEATURES_MAGIC	0x52445800	/* "RDX", then eight feature bits */
#define RDS_FEATURES_MASK	0xff
#define RDS_FEATURE_EXTENDED	0x02		/* 0x01 was an earlier protocol's */
#define RDS_FEATURE_JOIN	0x04

struct rds_wire_handshake {
	__be16 version;
	__be16 minors;
	u8 tos;
	u8 channel;		/* 0 except in a join */
	u8 reserved[2];
	__be64 token;		/* the same, since stock reads it as an ack */
	__be32 credits;
	__be32 features;
} __packed;

#define RDS_HANDSHAKE_MAX	(2 * sizeof(struct in6_addr) + \
				 sizeof(struct rds_wire_handshake))

/* The addresses are those of the peer, also in a join that takes another route. */
struct rds_handshake {
	struct in6_addr source;		/* v4-mapped for IPv4 */
	struct in6_addr destination;
	u16 version;
	u16 minors;
	u8 tos;
	bool extended;
	bool join;
	u8 transport;			/* these three are a join's */
	u8 channel;
	u64 token;
};

static inline u8 rds_service_level(u8 tos)
{
	return tos & 0xf;
}

u32 rds_wire_put_handshake(void *to, bool v4,
			   const struct rds_handshake *handshake);
int rds_wire_get_handshake(const void *from, u32 size, bool v4,
			   struct rds_handshake *handshake);
u16 rds_wire_agree_version(const struct rds_handshake *request);

#endif
