/* SPDX-License-Identifier: GPL-2.0 */
/* The extended protocol; docs/wire.md is the prose version. On RDMA a frame is an
 * ack and any number of records. On TCP the stream is nothing but records, after
 * an opening that a base peer discards.
 *
 * Like those of wire.h, these functions keep no state.
 */
#ifndef RDS_RECORD_H
#define RDS_RECORD_H

#include "operation.h"
#include "wire.h"

#define RDS_MIN_FRAME_LIMIT	SZ_16K	/* the least a greeting may announce */

/* Two more channels follow those for messages. On them the lower and the higher address test
 * routes.
 */
#define RDS_MAX_CHANNELS	16
#define RDS_NR_CHANNELS		(RDS_MAX_CHANNELS + 2)

/* The payload of a message between the two ports 1 is a list of these; see peer/port_watch.c. */
struct rds_wire_port {
	u8 type;
	u8 zero;
	__be16 port;
	__be32 unread_ms;
	__be64 instance;
} __packed;

enum rds_port_entry_type {
	RDS_PORT_QUERY = 1,
	RDS_PORT_ANSWER = 2,
	RDS_PORT_CHANGED = 3,
};

#define RDS_MAX_PORT_ENTRIES	128

static inline bool rds_header_is_about_ports(const struct rds_header *header)
{
	return header->sport == RDS_PORT_PROBE && header->dport == RDS_PORT_PROBE && header->len &&
	       header->len <= RDS_MAX_PORT_ENTRIES * sizeof(struct rds_wire_port) &&
	       !(header->len % sizeof(struct rds_wire_port));
}

/* A message starts only while those that are unacknowledged weigh less than the window. */
#define RDS_INITIAL_WINDOW	SZ_256K
#define RDS_MIN_WINDOW		SZ_64K
/* Nothing that gets a reply is sent while the replies that are due weigh this much. */
#define RDS_REPLY_WINDOW	SZ_4M
/* The constant stands for memory, or empty messages would be free. */
#define RDS_WEIGHT(len)		(256 + (len))

/* The head of an RDMA frame, and the body of an ack record. */
struct rds_wire_ack {
	__be64 seq;
	__be64 replied;
	__be32 window;
} __packed;

enum rds_record_type {
	RDS_RECORD_GREETING = 1,
	RDS_RECORD_MESSAGE = 2,
	RDS_RECORD_MORE = 3,		/* continues the last payload */
	RDS_RECORD_CONGESTION = 4,	/* a map's non-zero words, in order */
	RDS_RECORD_ACK = 5,
	RDS_RECORD_OPERATION = 6,	/* belongs to the next message */
	RDS_RECORD_REPLY = 7,
	RDS_RECORD_ADDRESSES = 8,
	RDS_RECORD_GOODBYE = 9,		/* no more messages come on this link: close it */
	RDS_RECORD_OPTIONAL = 128,	/* from here up, skipped if unknown */
};

struct rds_wire_record {
	u8 type;
	u8 flags;
	__be16 size;	/* of what follows in this record */
} __packed;

/* Record flags of a message, beside those of wire.h. */
#define RDS_FLAG_HAS_COOKIE	0x08
#define RDS_FLAG_HAS_KEY	0x10

/* Record flags of a reply. */
#define RDS_REPLY_TRANSFER_REFUSED	0x01
#define RDS_REPLY_ATOMIC_REFUSED	0x02
#define RDS_REPLY_NO_PORT		0x04
#define RDS_REPLY_DUPLICATE		0x08
#define RDS_REPLY_CPU_ONLY		0x10	/* the link's adapter does not have that key */
#define RDS_REPLY_FLAGS			0x1f

/* The two maps of an address. The value is the flags of a congestion record. */
enum rds_map_kind {
	RDS_MAP_CONGESTED,	/* new sends to these ports are refused */
	RDS_MAP_FULL,		/* what is queued for these is held back too */
	RDS_NR_MAPS
};

/* Then the cookie and the used key, if flagged, and the payload's start. */
struct rds_wire_message {
	__be64 seq;
	__be32 len;
	__be16 sport;
	__be16 dport;
} __packed;

/* Then an atomic's operands, or the start of what a WRITE writes. */
struct rds_wire_operation {
	u8 opcode;
	__be32 key;
	__be64 addr;
	__be32 len;
} __packed;

struct rds_wire_operands {
	__be64 value;
	__be64 mask;
	__be64 compare;
	__be64 compare_mask;
} __packed;

/* Then the start of what was read. */
struct rds_wire_reply {
	__be64 seq;
	__be64 old_value;
	__be32 len;
} __packed;

/* Then options, each a type byte, a size byte and a value. */
struct rds_wire_greeting {
	__be64 incarnation;
	__be64 your_incarnation;
	__be64 delivered;
	__be64 last_reply;
	__be32 epoch;
} __packed;

enum rds_greeting_option {
	RDS_GREETING_FRAME_LIMIT = 1,
	RDS_GREETING_TOKEN = 2,
	RDS_GREETING_CHANNELS = 3,
	RDS_GREETING_DIRECT = 4,
};

struct rds_wire_map_word {
	__be16 index;
	__le64 ports;
} __packed;

#define RDS_MAX_ADDRESSES	8

#define RDS_ADDRESS_RDMA	0x01	/* it has an RDMA port, which is up */
#define RDS_ADDRESS_TCP		0x02
#define RDS_ADDRESS_ADDED	0x04	/* by an administrator */

struct rds_wire_address {
	u8 ip[16];
	u8 prefix_len;
	u8 flags;
} __packed;

/* What opens a TCP stream poses as a congestion map of the wrong length. After that header come
 * the magic number, for a join this struct, and a greeting.
 */
#define RDS_OPENING_MAGIC	(RDS_FEATURES_MAGIC | RDS_FEATURE_EXTENDED)
#define RDS_JOIN_MAGIC		(RDS_OPENING_MAGIC | RDS_FEATURE_JOIN)
#define RDS_OPENING_MAX		256	/* of what follows the header */

struct rds_wire_join {
	u8 source[16];
	u8 destination[16];
	u8 tos;
	u8 transport;
	u8 channel;
	u8 zero;
	__be64 token;
} __packed;

struct rds_greeting {
	u64 incarnation;	/* of the greeting's sender; never 0 */
	u64 your_incarnation;	/* the one that it last met on this channel, or 0 */
	u64 delivered;		/* the last number that it had from that one */
	u64 last_reply;		/* the newest that it has saved for that one, or 0 */
	u32 epoch;		/* how often @your_incarnation has changed */
	u32 frame_limit;	/* the largest frame that it can receive; 0 if it has none */
	u64 token;		/* for joins, or 0 */
	u8 channels;		/* how many it would use */
	bool direct;		/* its end of the link is on the adapter that has its keys */
};

struct rds_ack {
	u64 seq;
	u64 replied;		/* the number of the last reply received on this link */
	u32 window;
};

/* A host's addresses for one peer. The first is the peer's own. */
struct rds_addresses {
	unsigned int count;
	struct rds_address {
		struct in6_addr ip;
		u8 prefix_len;
		u8 flags;
	} list[RDS_MAX_ADDRESSES];
};

/* @data is the record's part of a payload, the words of a map, or the addresses. */
struct rds_record {
	enum rds_record_type type;
	const void *data;
	u32 size;
	union {
		/* A reply has its number, length and flags here, and the old value as cookie. */
		struct rds_header header;
		struct rds_operation operation;
		struct rds_greeting greeting;
		struct rds_ack ack;
		enum rds_map_kind map;
	};
};

#define RDS_RECORD_SIZE(body)	(sizeof(struct rds_wire_record) + (body))
#define RDS_MESSAGE_HEAD_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_message) + 12)
#define RDS_REPLY_HEAD		RDS_RECORD_SIZE(sizeof(struct rds_wire_reply))
#define RDS_GREETING_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_greeting) + 21)
#define RDS_CONGESTION_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_map_word) * RDS_MAP_WORDS)
/* The most that comes before the payload in any record that has one. */
#define RDS_RECORD_HEAD_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_operation) + \
						sizeof(struct rds_wire_operands))

/* The bytes of a message record that come before its payload. */
static inline u32 rds_wire_message_head(const struct rds_header *header)
{
	return RDS_RECORD_SIZE(sizeof(struct rds_wire_message)) +
	       (header->cookie ? sizeof(__be64) : 0) +
	       (header->used_key ? sizeof(__be32) : 0);
}

static inline void rds_wire_fill_ack(struct rds_wire_ack *wire, const struct rds_ack *ack)
{
	wire->seq = cpu_to_be64(ack->seq);
	wire->replied = cpu_to_be64(ack->replied);
	wire->window = cpu_to_be32(ack->window);
}

static inline struct rds_ack rds_wire_read_ack(const struct rds_wire_ack *wire)
{
	return (struct rds_ack) {
		.seq = be64_to_cpu(wire->seq),
		.replied = be64_to_cpu(wire->replied),
		.window = be32_to_cpu(wire->window),
	};
}

/* Each returns the size of what it wrote. @payload bytes are to follow that. */
u32 rds_wire_put_message(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_more(void *to, u32 payload);
u32 rds_wire_put_operation(void *to, const struct rds_operation *op, u32 payload);
u32 rds_wire_put_reply(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_ack(void *to, const struct rds_ack *ack);
u32 rds_wire_put_goodbye(void *to);
u32 rds_wire_put_greeting(void *to, const struct rds_greeting *greeting);
u32 rds_wire_put_congestion(void *to, enum rds_map_kind kind, const __le64 *map);
u32 rds_wire_put_addresses(void *to, const struct rds_addresses *addresses);
u32 rds_wire_put_opening(void *to, const struct rds_handshake *join,
			 const struct rds_greeting *greeting);

u32 rds_wire_record_lead(const struct rds_wire_record *wire);
int rds_wire_get_record(const void *from, u32 size, struct rds_record *record);
void rds_wire_get_addresses(const struct rds_record *record, struct rds_addresses *addresses);
bool rds_header_may_open(const struct rds_header *header);
bool rds_wire_get_join(const void *payload, u32 size, struct rds_handshake *join);
int rds_wire_get_opening(const void *payload, u32 size, bool join, struct rds_greeting *greeting);

#endif
