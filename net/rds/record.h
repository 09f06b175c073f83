/* SPDX-License-Identifier: GPL-2.0 */
/* The extended protocol, which docs/wire.md specifies.
 *
 * On RDMA, a frame is the body of an ack and then any number of records. On TCP, the stream is an
 * opening, which a base peer discards, and then nothing but records.
 *
 * Each struct rds_wire_* is a layout on the wire. The other structs hold the same things in host
 * byte order, after they have been checked. The functions that convert them keep no state, and may
 * be called in any context.
 */
#ifndef RDS_RECORD_H
#define RDS_RECORD_H

#include "operation.h"
#include "wire.h"

#define RDS_MIN_FRAME_LIMIT	SZ_16K	/* the lowest that a greeting may announce */

/* The channels for messages are followed by two that only test routes. The lower host uses the
 * first of those, and the higher host the second.
 */
#define RDS_MAX_CHANNELS	16
#define RDS_NR_CHANNELS		(RDS_MAX_CHANNELS + 2)

/* A message from port 1 to port 1 may hold a list of these entries; see peer/port_watch.c. In an
 * answer, @unread_ms is how long the port's oldest unread message has waited, and @instance is a
 * random number that its socket got at bind, or 0 if it has no socket.
 */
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

static inline bool rds_header_is_port_watch(const struct rds_header *header)
{
	return header->sport == RDS_PORT_CTL_PING && header->dport == RDS_PORT_CTL_PING &&
	       header->len && header->len <= RDS_MAX_PORT_ENTRIES * sizeof(struct rds_wire_port) &&
	       !(header->len % sizeof(struct rds_wire_port));
}

/* Flow control counts a message or a reply by its weight. That is its length plus an allowance for
 * its overhead in memory, without which empty messages would be unlimited.
 */
#define RDS_WEIGHT(len)		(256 + (len))
/* A message may start only while the unacknowledged ones weigh less than the window. */
#define RDS_INITIAL_WINDOW	SZ_256K
#define RDS_MIN_WINDOW		SZ_64K
/* A message that needs a reply is held while the replies that are due weigh this much. */
#define RDS_REPLY_WINDOW	SZ_4M

/* This starts every RDMA frame, and is the body of an ack record on TCP. */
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
	RDS_RECORD_OPTIONAL = 128,	/* unknown types from here up are skipped */
};

/* Every record starts with this. */
struct rds_wire_record {
	u8 type;
	u8 flags;
	__be16 size;	/* of the body, which is the rest of the record */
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

/* The two port maps of a local address. A congestion record has one of these as its flags. */
enum rds_map_kind {
	RDS_MAP_CONGESTED,	/* new sends to these ports are refused */
	RDS_MAP_FULL,		/* messages already queued for these ports are held back too */
	RDS_NR_MAPS
};

/* This is followed by the cookie and the used key, each if flagged, and the payload's start. */
struct rds_wire_message {
	__be64 seq;
	__be32 len;
	__be16 sport;
	__be16 dport;
} __packed;

/* This is followed by an atomic's operands, or by the start of a WRITE's data. */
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

/* This is followed by the start of a READ's data, of which there are @len bytes in all. */
struct rds_wire_reply {
	__be64 seq;
	__be64 old_value;
	__be32 len;
} __packed;

/* This is followed by options, each of which is a type byte, a size byte and a value. */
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

/* A congestion record holds a whole map, so that updates merge and none can be missed. Only the
 * words that are not zero are sent, each as one of these.
 */
struct rds_wire_map_word {
	__be16 index;
	__le64 ports;
} __packed;

#define RDS_MAX_ADDRESSES	8

#define RDS_ADDRESS_RDMA	0x01	/* the address has an RDMA port, which is up */
#define RDS_ADDRESS_TCP		0x02	/* the address accepts TCP */
#define RDS_ADDRESS_ADDED	0x04	/* an administrator added the address */

struct rds_wire_address {
	u8 ip[16];
	u8 prefix_len;
	u8 flags;
} __packed;

/**
 * struct rds_greeting - the first record on a link, which says what its sender has received
 * @incarnation: the sender's incarnation, which is never 0
 * @your_incarnation: the receiver's incarnation as the sender last saw it on this channel, or 0
 * @delivered: the last sequence number that the sender received from that incarnation, or 0
 * @last_reply: the sequence number of the newest reply that it has saved for that incarnation, or 0
 * @epoch: how often @your_incarnation has changed
 * @frame_limit: the largest frame that the sender can receive; 0 leaves the option out
 * @token: the token that a join to the sender must show, or 0 if it takes no joins
 * @channels: how many channels the sender would use
 * @direct: the sender's end of the link is on the adapter with its keys, so transfers may be posted
 */
struct rds_greeting {
	u64 incarnation;
	u64 your_incarnation;
	u64 delivered;
	u64 last_reply;
	u32 epoch;
	u32 frame_limit;
	u64 token;
	u8 channels;
	bool direct;
};

/**
 * struct rds_ack - what a receiver has got on this link, and how much more it can take
 * @seq: the sequence number of the last message received
 * @replied: the sequence number of the last reply received
 * @window: the most that the unacknowledged messages may weigh from now on
 */
struct rds_ack {
	u64 seq;
	u64 replied;
	u32 window;
};

/* The addresses that a host offers to one peer. The first is the one on the primary route. */
struct rds_addresses {
	unsigned int count;
	struct rds_address {
		struct in6_addr ip;
		u8 prefix_len;
		u8 flags;
	} list[RDS_MAX_ADDRESSES];
};

/**
 * struct rds_record - a record that has been parsed and checked
 * @type: its type, which says which member of the union is valid, if any
 * @data: the rest of its body, still in the caller's buffer: a part of a payload, the words of a
 *	map, or a list of addresses
 * @size: the size of that rest
 * @header: for a message; or for a reply, whose old value is then in @header.cookie
 * @operation: for an operation
 * @greeting: for a greeting
 * @ack: for an ack
 * @map: for a congestion record, which map it holds
 */
struct rds_record {
	enum rds_record_type type;
	const void *data;
	u32 size;
	union {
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
/* The most bytes that come before the payload, in any record that can have one. */
#define RDS_RECORD_HEAD_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_operation) + \
						sizeof(struct rds_wire_operands))

/* Return how many bytes of a message record come before its payload. */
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

u32 rds_wire_put_message(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_more(void *to, u32 payload);
u32 rds_wire_put_operation(void *to, const struct rds_operation *op, u32 payload);
u32 rds_wire_put_reply(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_ack(void *to, const struct rds_ack *ack);
u32 rds_wire_put_goodbye(void *to);
u32 rds_wire_put_greeting(void *to, const struct rds_greeting *greeting);
u32 rds_wire_put_congestion(void *to, enum rds_map_kind kind, const __le64 *map);
u32 rds_wire_put_addresses(void *to, const struct rds_addresses *addresses);

u32 rds_wire_record_lead(const struct rds_wire_record *wire);
int rds_wire_get_record(const void *from, u32 size, struct rds_record *record);
void rds_wire_get_addresses(const struct rds_record *record, struct rds_addresses *addresses);

#endif
