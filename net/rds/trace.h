/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints for messages, ports and keys; channel/state_trace.h has those for links.
 * docs/tracing.md says when each fires.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds

#ifndef RDS_TRACE_TYPES
#define RDS_TRACE_TYPES

#include <linux/rds_ext.h>

#include "addr.h"
#include "operation.h"
#include "wire.h"

/* Why a message was dropped. */
enum rds_drop {
	/* The receiving host drops a message for these reasons. */
	RDS_DROP_NO_SOCKET,	/* no socket is bound to its port */
	RDS_DROP_CLOSED,	/* its socket closed without reading it */
	RDS_DROP_FILTERED,	/* its socket's filter rejected it */
	RDS_DROP_DUPLICATE,	/* it had already arrived */
	RDS_DROP_OVERRUN,	/* its socket is far over its limit; see socket/inbox.c */
	RDS_DROP_REFUSED,	/* we refused an operation that it carried */
	/* The sending host drops a message for these reasons. */
	RDS_DROP_FAILED,	/* its operation failed */
	RDS_DROP_RESTART,	/* the peer restarted, or its address moved to this host */
	RDS_DROP_DOUBT,		/* a link broke, and its operation or receipt is in doubt */
};

#endif

#if !defined(RDS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RDS_TRACE_H

#include <linux/tracepoint.h>

#include "trace_names.h"

#define RDS_DROP_NAMES(X)			\
	X(RDS_DROP_NO_SOCKET, "no-socket")	\
	X(RDS_DROP_CLOSED, "closed")		\
	X(RDS_DROP_FILTERED, "filtered")	\
	X(RDS_DROP_DUPLICATE, "duplicate")	\
	X(RDS_DROP_OVERRUN, "overrun")		\
	X(RDS_DROP_REFUSED, "refused")		\
	X(RDS_DROP_FAILED, "failed")		\
	X(RDS_DROP_RESTART, "restart")		\
	X(RDS_DROP_DOUBT, "doubt")

#define RDS_OPCODE_NAMES(X) \
	X(RDS_OP_READ, "read") X(RDS_OP_WRITE, "write") X(RDS_OP_ADD, "add") X(RDS_OP_SWAP, "swap")

RDS_DROP_NAMES(RDS_DEFINE_NAME)
RDS_OPCODE_NAMES(RDS_DEFINE_NAME)

#define rds_show_status(status) __print_symbolic(status,	\
	{ RDS_RDMA_SUCCESS,		"success" },		\
	{ RDS_RDMA_REMOTE_ERROR,	"remote-error" },	\
	{ RDS_RDMA_CANCELED,		"canceled" },		\
	{ RDS_RDMA_DROPPED,		"dropped" },		\
	{ RDS_RDMA_OTHER_ERROR,		"other-error" },	\
	{ RDS_RDMA_TIMED_OUT,		"timed-out" },		\
	{ RDS_RDMA_UNSUPPORTED,		"unsupported" })

#define rds_show_flags(flags) __print_flags(flags, "|",	\
	{ RDS_FLAG_ACK_WANTED,	"ack" },		\
	{ RDS_FLAG_RESENT,	"resent" },		\
	{ RDS_FLAG_RECEIPT,	"receipt" },		\
	{ RDS_FLAG_FINISHED,	"finished" },		\
	{ RDS_FLAG_SILENT,	"silent" })

/* All events about a message start with the same fields, so it can be followed between hosts. */
#define RDS_TRACE_MESSAGE_FIELDS			\
	__array(u8, from, sizeof(struct in6_addr))	\
	__array(u8, to, sizeof(struct in6_addr))	\
	__field(u64, seq)				\
	__field(u32, len)				\
	__field(u16, sport)				\
	__field(u16, dport)

#define RDS_TRACE_MESSAGE_ASSIGN do {					\
	memcpy(__entry->from, &from->ip, sizeof(__entry->from));	\
	memcpy(__entry->to, &to->ip, sizeof(__entry->to));		\
	__entry->seq = header->seq;					\
	__entry->len = header->len;					\
	__entry->sport = header->sport;					\
	__entry->dport = header->dport;					\
} while (0)

#define RDS_TRACE_MESSAGE_FORMAT "from=%pI6c sport=%u to=%pI6c dport=%u seq=%llu len=%u"
#define RDS_TRACE_MESSAGE_VALUES \
	__entry->from, __entry->sport, __entry->to, __entry->dport, __entry->seq, __entry->len

DECLARE_EVENT_CLASS(rds_message,
	TP_PROTO(const struct rds_addr *from, const struct rds_addr *to,
		 const struct rds_header *header),
	TP_ARGS(from, to, header),
	TP_STRUCT__entry(
		RDS_TRACE_MESSAGE_FIELDS
		__field(u8, flags)
	),
	TP_fast_assign(
		RDS_TRACE_MESSAGE_ASSIGN;
		__entry->flags = header->flags;
	),
	TP_printk(RDS_TRACE_MESSAGE_FORMAT " flags=%s", RDS_TRACE_MESSAGE_VALUES,
		  rds_show_flags(__entry->flags))
);

#define RDS_MESSAGE_EVENT(name)							\
	DEFINE_EVENT(rds_message, name,						\
		TP_PROTO(const struct rds_addr *from, const struct rds_addr *to, \
			 const struct rds_header *header),			\
		TP_ARGS(from, to, header))

RDS_MESSAGE_EVENT(rds_message_queue);
RDS_MESSAGE_EVENT(rds_message_transmit);
RDS_MESSAGE_EVENT(rds_message_deliver);
RDS_MESSAGE_EVENT(rds_message_read);

TRACE_EVENT(rds_message_retire,
	TP_PROTO(const struct rds_addr *from, const struct rds_addr *to,
		 const struct rds_header *header, int status),
	TP_ARGS(from, to, header, status),
	TP_STRUCT__entry(
		RDS_TRACE_MESSAGE_FIELDS
		__field(int, status)
	),
	TP_fast_assign(
		RDS_TRACE_MESSAGE_ASSIGN;
		__entry->status = status;
	),
	TP_printk(RDS_TRACE_MESSAGE_FORMAT " status=%s", RDS_TRACE_MESSAGE_VALUES,
		  rds_show_status(__entry->status))
);

TRACE_EVENT(rds_message_drop,
	TP_PROTO(const struct rds_addr *from, const struct rds_addr *to,
		 const struct rds_header *header, enum rds_drop reason),
	TP_ARGS(from, to, header, reason),
	TP_STRUCT__entry(
		RDS_TRACE_MESSAGE_FIELDS
		__field(u8, reason)
	),
	TP_fast_assign(
		RDS_TRACE_MESSAGE_ASSIGN;
		__entry->reason = reason;
	),
	TP_printk(RDS_TRACE_MESSAGE_FORMAT " reason=%s", RDS_TRACE_MESSAGE_VALUES,
		  rds_show(__entry->reason, RDS_DROP_NAMES))
);

TRACE_EVENT(rds_port_congestion,
	TP_PROTO(const struct rds_endpoint *name, bool congested, size_t unread),
	TP_ARGS(name, congested, unread),
	TP_STRUCT__entry(
		__array(u8, address, sizeof(struct in6_addr))
		__field(size_t, unread)
		__field(u16, port)
		__field(bool, congested)
	),
	TP_fast_assign(
		memcpy(__entry->address, &name->addr.ip, sizeof(__entry->address));
		__entry->unread = unread;
		__entry->port = name->port;
		__entry->congested = congested;
	),
	TP_printk("address=%pI6c port=%u congested=%d unread=%zu", __entry->address,
		  __entry->port, __entry->congested, __entry->unread)
);

DECLARE_EVENT_CLASS(rds_key,
	TP_PROTO(u32 key, u64 len, u32 access),
	TP_ARGS(key, len, access),
	TP_STRUCT__entry(
		__field(u64, len)
		__field(u32, key)
		__field(u32, access)
	),
	TP_fast_assign(
		__entry->len = len;
		__entry->key = key;
		__entry->access = access;
	),
	TP_printk("key=0x%08x len=%llu access=%s", __entry->key, __entry->len,
		  __print_flags(__entry->access, "|", { RDS_ACCESS_READ, "read" },
				{ RDS_ACCESS_WRITE, "write" }, { RDS_ACCESS_ATOMIC, "atomic" }))
);

#define RDS_KEY_EVENT(name)					\
	DEFINE_EVENT(rds_key, name,				\
		TP_PROTO(u32 key, u64 len, u32 access),	\
		TP_ARGS(key, len, access))

RDS_KEY_EVENT(rds_key_bind);
RDS_KEY_EVENT(rds_key_release);
RDS_KEY_EVENT(rds_key_revoke);

TRACE_EVENT(rds_key_use,
	TP_PROTO(u16 port, const struct rds_operation *op, u64 token, int status),
	TP_ARGS(port, op, token, status),
	TP_STRUCT__entry(
		__field(u64, token)
		__field(u32, key)
		__field(u32, len)
		__field(int, status)
		__field(u16, port)
		__field(u8, opcode)
	),
	TP_fast_assign(
		__entry->token = token;
		__entry->key = op->key;
		__entry->len = op->len;
		__entry->status = status;
		__entry->port = port;
		__entry->opcode = op->opcode;
	),
	TP_printk("key=0x%08x len=%u op=%s port=%u token=0x%llx status=%s", __entry->key,
		  __entry->len, rds_show(__entry->opcode, RDS_OPCODE_NAMES), __entry->port,
		  __entry->token, rds_show_status(__entry->status))
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
