/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints for a channel's states, links and routes. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds

#if !defined(RDS_CHANNEL_STATE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RDS_CHANNEL_STATE_TRACE_H

#include <linux/tracepoint.h>

#include "peer/peer.h"

#define RDS_STATE_NAMES(X)				\
	X(RDS_CHANNEL_IDLE, "idle")			\
	X(RDS_CHANNEL_RESTING, "resting")		\
	X(RDS_CHANNEL_DIALING, "dialing")		\
	X(RDS_CHANNEL_ACCEPTING, "accepting")		\
	X(RDS_CHANNEL_UP, "up")				\
	X(RDS_CHANNEL_DRAINING, "draining")		\
	X(RDS_CHANNEL_CLOSING, "closing")		\
	X(RDS_CHANNEL_STOPPED, "stopped")

#define RDS_EVENT_NAMES(X)				\
	X(RDS_EVENT_STOP, "stop")			\
	X(RDS_EVENT_FAILED, "failed")			\
	X(RDS_EVENT_RESET, "reset")			\
	X(RDS_EVENT_OFFERED, "offered")			\
	X(RDS_EVENT_PROGRESS, "progress")		\
	X(RDS_EVENT_ESTABLISHED, "established")		\
	X(RDS_EVENT_GOODBYE, "goodbye")			\
	X(RDS_EVENT_ROUTES, "routes")			\
	X(RDS_EVENT_DIAL_REQUEST, "dial-request")	\
	X(RDS_EVENT_WANTED, "wanted")			\
	X(RDS_EVENT_DIAL_SLOT, "dial-slot")		\
	X(RDS_EVENT_CROWDED, "crowded")			\
	X(RDS_EVENT_DRAINED, "drained")			\
	X(RDS_EVENT_EVICT, "evict")			\
	X(RDS_EVENT_DEADLINE, "deadline")

#define RDS_CAUSE_NAMES(X)				\
	X(RDS_CAUSE_FAULT, "fault")			\
	X(RDS_CAUSE_HANGUP, "hangup")			\
	X(RDS_CAUSE_SILENCE, "silence")			\
	X(RDS_CAUSE_REJECTED, "rejected")		\
	X(RDS_CAUSE_UNREACHABLE, "unreachable")		\
	X(RDS_CAUSE_REPLACED, "replaced")		\
	X(RDS_CAUSE_ADMIN, "admin")			\
	X(RDS_CAUSE_CANCEL, "cancel")			\
	X(RDS_CAUSE_PROTOCOL, "protocol")		\
	X(RDS_CAUSE_BAD_KEY, "bad-key")			\
	X(RDS_CAUSE_PEER_BAD_KEY, "peer-bad-key")	\
	X(RDS_CAUSE_REMOVED, "removed")			\
	X(RDS_CAUSE_IDLE, "idle")			\
	X(RDS_CAUSE_PORT_DOWN, "port-down")		\
	X(RDS_CAUSE_BETTER_ROUTE, "better-route")

#include "trace_names.h"

RDS_STATE_NAMES(RDS_DEFINE_NAME)
RDS_EVENT_NAMES(RDS_DEFINE_NAME)
RDS_CAUSE_NAMES(RDS_DEFINE_NAME)

#define RDS_TRACE_PEER_FIELDS				\
	__array(u8, local, sizeof(struct in6_addr))	\
	__array(u8, remote, sizeof(struct in6_addr))	\
	__field(u8, tos)				\
	__field(u8, transport)				\
	__field(u8, channel)

#define RDS_TRACE_PEER_ASSIGN do {						\
	const struct rds_peer_id *id = &channel->peer->id;			\
										\
	memcpy(__entry->local, &id->local.ip, sizeof(__entry->local));		\
	memcpy(__entry->remote, &id->remote.ip, sizeof(__entry->remote));	\
	__entry->tos = id->tos;							\
	__entry->transport = id->transport;					\
	__entry->channel = channel->index;					\
} while (0)

#define rds_show_transport(type) \
	__print_symbolic(type, { RDS_TRANS_IB, "rdma" }, { RDS_TRANS_TCP, "tcp" })

#define RDS_TRACE_PEER_FORMAT "local=%pI6c remote=%pI6c tos=%u transport=%s"
#define RDS_TRACE_PEER_VALUES __entry->local, __entry->remote, __entry->tos, \
	rds_show_transport(__entry->transport)

TRACE_EVENT(rds_peer_state,
	TP_PROTO(const struct rds_channel *channel, enum rds_channel_event event,
		 enum rds_channel_state new),
	TP_ARGS(channel, event, new),
	TP_STRUCT__entry(
		RDS_TRACE_PEER_FIELDS
		__field(u8, old)
		__field(u8, event)
		__field(u8, new)
	),
	TP_fast_assign(
		RDS_TRACE_PEER_ASSIGN;
		__entry->old = channel->state;
		__entry->event = event;
		__entry->new = new;
	),
	TP_printk(RDS_TRACE_PEER_FORMAT " old=%s event=%s new=%s channel=%u", RDS_TRACE_PEER_VALUES,
		  rds_show(__entry->old, RDS_STATE_NAMES),
		  rds_show(__entry->event, RDS_EVENT_NAMES),
		  rds_show(__entry->new, RDS_STATE_NAMES), __entry->channel)
);

TRACE_EVENT(rds_link_end,
	TP_PROTO(const struct rds_channel *channel, bool established, int cause),
	TP_ARGS(channel, established, cause),
	TP_STRUCT__entry(
		RDS_TRACE_PEER_FIELDS
		__field(bool, established)
		__field(u8, cause)
	),
	TP_fast_assign(
		RDS_TRACE_PEER_ASSIGN;
		__entry->established = established;
		__entry->cause = cause;
	),
	TP_printk(RDS_TRACE_PEER_FORMAT " established=%d cause=%s channel=%u",
		  RDS_TRACE_PEER_VALUES, __entry->established,
		  rds_show(__entry->cause, RDS_CAUSE_NAMES), __entry->channel)
);

TRACE_EVENT(rds_channel_move,
	TP_PROTO(const struct rds_channel *channel, const struct rds_route_id *route, int cause),
	TP_ARGS(channel, route, cause),
	TP_STRUCT__entry(
		RDS_TRACE_PEER_FIELDS
		__array(u8, from, sizeof(struct in6_addr))
		__array(u8, to, sizeof(struct in6_addr))
		__field(u8, over)
		__field(u8, cause)
	),
	TP_fast_assign(
		RDS_TRACE_PEER_ASSIGN;
		memcpy(__entry->from, &route->local.ip, sizeof(__entry->from));
		memcpy(__entry->to, &route->remote.ip, sizeof(__entry->to));
		__entry->over = route->transport;
		__entry->cause = cause;
	),
	TP_printk(RDS_TRACE_PEER_FORMAT " channel=%u from=%pI6c to=%pI6c over=%s cause=%s",
		  RDS_TRACE_PEER_VALUES, __entry->channel, __entry->from, __entry->to,
		  rds_show_transport(__entry->over), rds_show(__entry->cause, RDS_CAUSE_NAMES))
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH channel
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE state_trace
#include <trace/define_trace.h>
