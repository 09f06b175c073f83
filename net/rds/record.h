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

/* Bits of a greeting: what its sender will do for the other end. */
#define RDS_RUNS_ATOMICS	0x01
#define RDS_RUNS_TRANSFERS	0x02
#define RDS_RUNS_INQUIRIES	0x04
#define RDS_RUNS_RECEIPTS	0x08
#define RDS_RUNS_GOODBYE	0x10

/* Nothing that gets a reply is sent while the replies that are due weigh this much. */
#define RDS_REPLY_WINDOW	SZ_4M
#define RDS_REPLY_WEIGHT(len)	(256 + (len))
#define RDS_RECEIPT_WEIGHT	RDS_REPLY_WEIGHT(0)

struct rds_wire_frame {
	__be64 ack;
} __packed;

enum rds_record_type {
	RDS_RECORD_GREETING = 1,
	RDS_RECORD_MESSAGE = 2,
	RDS_RECORD_MORE = 3,		/* continues the last payload */
	RDS_RECORD_CONGESTION = 4,	/* the map's non-zero words, in order */
	RDS_RECORD_ACK = 5,
	RDS_RECORD_OPERATION = 6,	/* belongs to the next message */
	RDS_RECORD_REPLY = 7,		/* to an operation, an inquiry or a message */
	RDS_RECORD_INQUIRY = 8,		/* queries: would these transfers be allowed? */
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
#define RDS_REPLY_TO_ATOMIC	0x01
#define RDS_REPLY_REFUSED	0x02
#define RDS_REPLY_TO_INQUIRY	0x04	/* alone */
#define RDS_REPLY_TO_MESSAGE	0x08	/* a receipt: alone, refused, or with the next */
#define RDS_REPLY_NO_PORT	0x10

/* Then the cookie and the used key, if flagged, and the payload's start. */
struct rds_wire_message {
	__be64 seq;
	__be32 len;
	__be16 sport;
	__be16 dport;
} __packed;

/* Then an atomic's operands, or the start of what a WRITE writes. By itself, a query. */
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

/* Then the start of what was read, an atomic's old value, or a bit for each bad query. */
struct rds_wire_reply {
	__be64 seq;
	__be32 len;
} __packed;

struct rds_wire_greeting {
	__be64 incarnation;
	__be64 your_incarnation;
	__be64 delivered;
	__be32 frame_limit;
	__be32 runs;		/* each of these two is 0 if the record ends before it */
	__be64 missed;
} __packed;

struct rds_wire_map_word {
	__be16 index;
	__le64 ports;
} __packed;

/* What opens a TCP stream. It poses as a congestion map of the wrong length. */
#define RDS_OPENING_MAGIC	(RDS_FEATURES_MAGIC | RDS_FEATURE_EXTENDED)
#define RDS_OPENING_MAX		256	/* of what follows @header */

struct rds_wire_opening {
	struct rds_wire_base header;
	__be32 magic;
	struct rds_wire_record record;
	struct rds_wire_greeting greeting;
} __packed;

struct rds_greeting {
	u64 incarnation;	/* of the greeting's sender; never 0 */
	u64 your_incarnation;	/* the one it last met, or 0 */
	u64 delivered;		/* the last number it had from that one */
	u64 missed;		/* the last that wanted a receipt, and found no socket */
	u32 frame_limit;	/* the largest frame it can receive */
	u32 runs;
};

/* @data is the record's part of a payload, the words of CONGESTION, or the queries. */
struct rds_record {
	enum rds_record_type type;
	const void *data;
	u32 size;
	union {
		struct rds_header header;	/* a reply has number, length, flags */
		struct rds_operation operation;
		struct rds_greeting greeting;
		u64 ack;
	};
};

#define RDS_RECORD_SIZE(body)	(sizeof(struct rds_wire_record) + (body))
#define RDS_MESSAGE_HEAD_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_message) + 12)
#define RDS_REPLY_HEAD		RDS_RECORD_SIZE(sizeof(struct rds_wire_reply))
#define RDS_GREETING_SIZE	RDS_RECORD_SIZE(sizeof(struct rds_wire_greeting))
#define RDS_GOODBYE_SIZE	RDS_RECORD_SIZE(0)
#define RDS_CONGESTION_MAX	RDS_RECORD_SIZE(sizeof(struct rds_wire_map_word) * RDS_MAP_WORDS)
#define RDS_MAX_QUERIES		64
#define RDS_INQUIRY_MAX		RDS_RECORD_SIZE(sizeof(struct rds_wire_operation) * RDS_MAX_QUERIES)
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

/* Each returns the size of what it wrote. @payload bytes are to follow that. */
u32 rds_wire_put_message(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_more(void *to, u32 payload);
u32 rds_wire_put_operation(void *to, const struct rds_operation *op, u32 payload);
u32 rds_wire_put_reply(void *to, const struct rds_header *header, u32 payload);
u32 rds_wire_put_query(void *to, unsigned int index, const struct rds_operation *op);
u32 rds_wire_put_ack(void *to, u64 ack);
u32 rds_wire_put_goodbye(void *to);
u32 rds_wire_put_greeting(void *to, const struct rds_greeting *greeting);
u32 rds_wire_put_congestion(void *to, const __le64 *map);
void rds_wire_put_opening(struct rds_wire_opening *to, const struct rds_greeting *greeting);

u32 rds_wire_record_lead(const struct rds_wire_record *wire);
int rds_wire_get_record(const void *from, u32 size, struct rds_record *record);
bool rds_wire_get_query(const struct rds_record *inquiry, unsigned int index,
			struct rds_operation *op);
bool rds_header_may_open(const struct rds_header *header);
int rds_wire_get_opening(const void *payload, u32 size, struct rds_greeting *greeting);

#endif
