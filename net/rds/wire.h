/* SPDX-License-Identifier: GPL-2.0 */
/* The base protocol, and what the two protocols have in common. docs/wire.md specifies both.
 *
 * A link speaks the extended protocol of record.h if both ends offered it when connecting.
 * Otherwise it speaks the base protocol, which every RDS knows. The functions here only turn bytes
 * into structs and back, and keep no state.
 */
#ifndef RDS_WIRE_H
#define RDS_WIRE_H

#include <linux/in6.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define RDS_MAX_PAYLOAD		SZ_1M

/* No socket has these ports. Port 0 answers pings. Port 1 sends the kernel's own messages, such as
 * control pings and heartbeats, and discards any message that is not meant for the kernel.
 */
#define RDS_PORT_PING		0
#define RDS_PORT_CTL_PING	1

/* A map has one bit for each port. Port P is bit P % 8 of byte P / 8. */
#define RDS_MAP_BYTES		8192
#define RDS_MAP_WORDS		(RDS_MAP_BYTES / 8)

#define RDS_FLAG_MAP		0x01	/* base: with no other flag, the payload is a map */
#define RDS_FLAG_ACK_WANTED	0x02	/* acknowledge at once */
#define RDS_FLAG_RESENT		0x04	/* the message may be a duplicate */
#define RDS_FLAG_RECEIPT	0x20	/* extended: reply whether the message found a socket */
#define RDS_FLAG_FINISHED	0x40	/* the transfer on the used key is over */
#define RDS_FLAG_SILENT		0x80	/* extended: acknowledge, but do not deliver */
#define RDS_BASE_FLAGS		(RDS_FLAG_ACK_WANTED | RDS_FLAG_RESENT | RDS_FLAG_FINISHED)

/**
 * struct rds_header - what either protocol says about a message, in host byte order
 * @seq: the sequence number
 * @cookie: a cookie that the sender offers to the receiver, or 0
 * @used_key: the key of the transfer that went ahead of the message, or 0
 * @len: the length of the whole payload
 * @sport: the source port
 * @dport: the destination port
 * @flags: RDS_FLAG_* values
 */
struct rds_header {
	u64 seq;
	u64 cookie;
	u32 used_key;
	u32 len;
	u16 sport;
	u16 dport;
	u8 flags;
};

/* A port probe asks whether its port has a socket. The message must also have no operation, which
 * the header does not show.
 */
static inline bool rds_header_is_port_probe(const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_SILENT) && (header->flags & RDS_FLAG_RECEIPT) &&
	       !header->len && !header->used_key;
}

/* The header of the base protocol. On RDMA a frame is this header and one fragment of the payload.
 * On TCP it is this header and the whole payload.
 */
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

/* The types of option in a base header. Each type byte is followed by a value of fixed size. */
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

/* In the base protocol a cookie travels key first, that is, low half first. */
static inline u64 rds_swap_halves(u64 cookie)
{
	return cookie << 32 | cookie >> 32;
}

/* Write the fields of a base header that are the same on every transport, and zero the rest. */
static inline void rds_wire_put_header(struct rds_wire_base *wire, const struct rds_header *header)
{
	*wire = (struct rds_wire_base) {
		.seq = cpu_to_be64(header->seq),
		.len = cpu_to_be32(header->len),
		.sport = cpu_to_be16(header->sport),
		.dport = cpu_to_be16(header->dport),
		.flags = header->flags,
	};
}

void rds_wire_get_header(const struct rds_wire_base *wire, struct rds_header *header);
const u8 *rds_wire_find_option(const struct rds_wire_base *wire, u8 wanted);

/* A control ping is a ping from port 1, and a control pong is its answer; see tcp/confirm.c. */
static inline bool rds_header_is_ctl_ping(const struct rds_header *header)
{
	return header->sport == RDS_PORT_CTL_PING && header->dport == RDS_PORT_PING;
}

static inline bool rds_header_is_ctl_pong(const struct rds_header *header)
{
	return header->sport == RDS_PORT_PING && header->dport == RDS_PORT_CTL_PING;
}

static inline bool rds_header_is_ctl(const struct rds_header *header)
{
	return rds_header_is_ctl_ping(header) || rds_header_is_ctl_pong(header);
}

/* Each end offers the extended protocol with a word of features, on either transport. */
#define RDS_FEATURES_MAGIC	0x52445800	/* "RDX", then eight feature bits */
#define RDS_FEATURES_MASK	0xff
#define RDS_FEATURE_EXTENDED	0x02		/* 0x01 was an earlier protocol's */
#define RDS_FEATURE_JOIN	0x04

/**
 * struct rds_handshake - what one end says when it connects, in host byte order
 * @source: the sender's address, v4-mapped for IPv4
 * @destination: the receiver's address
 * @version: on RDMA, the major and the minor version of the base protocol
 * @minors: on RDMA, a bit for each minor version that the sender knows
 * @tos: the lane
 * @extended: the sender offers the extended protocol
 * @join: the link is a join; only joins use the members that follow
 * @transport: the type of the peer's own transport, which may not be that of the link
 * @channel: the index of the channel that the link is for
 * @token: the token from the receiver's greeting
 *
 * The addresses are those that identify the peer, even in a join that takes another route.
 */
struct rds_handshake {
	struct in6_addr source;
	struct in6_addr destination;
	u16 version;
	u16 minors;
	u8 tos;
	bool extended;
	bool join;
	u8 transport;
	u8 channel;
	u64 token;
};

/* Return the InfiniBand service level for a lane. */
static inline u8 rds_service_level(u8 tos)
{
	return tos & 0xf;
}

#endif
