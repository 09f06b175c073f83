/* SPDX-License-Identifier: GPL-2.0 */
/* What travels between two hosts; docs/wire.md is the prose version.
 *
 * A link speaks either the base protocol, as every RDS does, or the extended
 * one, if both ends offered it when connecting. The functions here only turn
 * bytes into checked structs and back. They keep no state.
 */
#ifndef RDS_WIRE_H
#define RDS_WIRE_H

#include <linux/in6.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define RDS_MAX_PAYLOAD		SZ_1M

#define RDS_PORT_PING		0
#define RDS_PORT_PROBE		1	/* takes messages and discards them */

/* Port P is congested if little-endian bit P of the map is set. */
#define RDS_MAP_BYTES		8192
#define RDS_MAP_WORDS		(RDS_MAP_BYTES / 8)

#define RDS_FLAG_MAP		0x01	/* base protocol, and only when alone */
#define RDS_FLAG_ACK_WANTED	0x02
#define RDS_FLAG_RESENT		0x04
#define RDS_FLAG_FINISHED	0x40	/* the transfer on @used_key is over */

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

/* The base protocol: every frame is this header and one fragment. */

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
};

void rds_wire_put_base(struct rds_wire_base *wire,
		       const struct rds_header *header, u64 ack);
int rds_wire_get_base(const void *frame, u32 size, struct rds_header *header,
		      u64 *ack);

/* The extended protocol: every frame is an ack and any number of records. */

#define RDS_MIN_FRAME_LIMIT	SZ_16K	/* the least a greeting may announce */

struct rds_wire_frame {
	__be64 ack;
} __packed;

enum rds_record_type {
	RDS_RECORD_GREETING = 1,
	RDS_RECORD_MESSAGE = 2,
	RDS_RECORD_MORE = 3,		/* continues the last message */
	RDS_RECORD_CONGESTION = 4,	/* the map's non-zero words, in order */
	RDS_RECORD_OPTIONAL = 128,	/* from here up, skipped if unknown */
};

struct rds_wire_record {
	u8 type;
	u8 flags;
	__be16 size;	/* of what follows in this record */
} __packed;

/* Record flags of a message, beside ACK_WANTED, RESENT and FINISHED. */
#define RDS_FLAG_HAS_COOKIE	0x08
#define RDS_FLAG_HAS_KEY	0x10

/* Then the cookie and the used key, if flagged, and the payload's start. */
struct rds_wire_message {
	__be64 seq;
	__be32 len;
	__be16 sport;
	__be16 dport;
} __packed;

struct rds_wire_greeting {
	__be64 incarnation;
	__be64 your_incarnation;
	__be64 delivered;
	__be32 frame_limit;
} __packed;

struct rds_wire_map_word {
	__be16 index;
	__le64 ports;
} __packed;

struct rds_greeting {
	u64 incarnation;	/* of the greeting's sender; never 0 */
	u64 your_incarnation;	/* the one it last met, or 0 */
	u64 delivered;		/* the last number it had from that one */
	u32 frame_limit;	/* the largest frame it can receive */
};

/* @data is the payload of MESSAGE and MORE, and the words of CONGESTION. */
struct rds_record {
	enum rds_record_type type;
	const void *data;
	u32 size;
	union {
		struct rds_header header;
		struct rds_greeting greeting;
	};
};

#define RDS_MESSAGE_HEAD_MAX	(sizeof(struct rds_wire_record) + \
				 sizeof(struct rds_wire_message) + 12)
#define RDS_GREETING_SIZE	(sizeof(struct rds_wire_record) + \
				 sizeof(struct rds_wire_greeting))
#define RDS_CONGESTION_MAX	(sizeof(struct rds_wire_record) + \
				 sizeof(struct rds_wire_map_word) * RDS_MAP_WORDS)

/* The bytes of a message record that come before its payload. */
static inline u32 rds_wire_message_head(const struct rds_header *header)
{
	return sizeof(struct rds_wire_record) + sizeof(struct rds_wire_message) +
	       (header->cookie ? sizeof(__be64) : 0) +
	       (header->used_key ? sizeof(__be32) : 0);
}

void rds_wire_put_message(void *to, const struct rds_header *header,
			  u32 payload);
void rds_wire_put_more(void *to, u32 payload);
void rds_wire_put_greeting(void *to, const struct rds_greeting *greeting);
u32 rds_wire_put_congestion(void *to, const __le64 *map);
int rds_wire_get_record(const void *from, u32 size, struct rds_record *record);

/* The private data of an RDMA connect request and of its accept: the two
 * addresses, of 4 or 16 bytes each, and then this.
 */

#define RDS_RDMA_PORT_V4	18634
#define RDS_RDMA_PORT_V6	16385

#define RDS_VERSION_3_1		0x0301
#define RDS_VERSION_4_0		0x0400
#define RDS_VERSION_4_1		0x0401
#define RDS_MINORS_KNOWN	0x0003

#define RDS_FEATURES_MAGIC	0x52445800	/* "RDX", then eight feature bits */
#define RDS_FEATURES_MASK	0xff
#define RDS_FEATURE_EXTENDED	0x01

struct rds_wire_handshake {
	__be16 version;
	__be16 minors;
	u8 tos;
	u8 reserved[3];
	__be64 ack;
	__be32 credits;
	__be32 features;
} __packed;

#define RDS_HANDSHAKE_MAX	(2 * sizeof(struct in6_addr) + \
				 sizeof(struct rds_wire_handshake))

struct rds_handshake {
	struct in6_addr source;		/* v4-mapped for IPv4 */
	struct in6_addr destination;
	u16 version;
	u16 minors;
	u8 tos;
	bool extended;
};

u32 rds_wire_put_handshake(void *to, bool v4,
			   const struct rds_handshake *handshake);
int rds_wire_get_handshake(const void *from, u32 size, bool v4,
			   struct rds_handshake *handshake);
u16 rds_wire_agree_version(const struct rds_handshake *request);

#endif
