// SPDX-License-Identifier: GPL-2.0
/* Scripts rely on the order, titles, headings and widths: they are the classic ones. */
#include <assert.h>
#include <stddef.h>

#include "common/socket.h"
#include "paths.h"
#include "sections.h"

#define FIELD(type, member) \
	{ offsetof(struct type, member), sizeof(((struct type *)0)->member) }
#define BOTH(type, member) \
	.fields = { FIELD(rds_info_##type, member), FIELD(rds6_info_##type, member) }
#define OPTIONS(name)		.options = { RDS_INFO_##name, RDS6_INFO_##name }
#define SHOWN(text, columns)	.heading = (text), .width = (columns)

#define IB(member)		BOTH(rdma_connection, member)
#define TCP(member)		BOTH(tcp_socket, member)
#define PATH(member)		.fields = { [FORM_IPV6] = FIELD(path, member) }

static_assert(sizeof(struct rds6_info_rdma_connection) <= RECORD_ROOM,
	      "the largest record");

static const struct column ib_columns[] = {
	{ "local_addr", KIND_ADDRESS, IB(src_addr), SHOWN("LocalAddr", 15) },
	{ "remote_addr", KIND_ADDRESS, IB(dst_addr), SHOWN("RemoteAddr", 15) },
	{ "tos", KIND_NUMBER, IB(tos), SHOWN("Tos", 4) },
	{ "sl", KIND_NUMBER, IB(sl), SHOWN("SL", 3) },
	{ "local_dev", KIND_GID, IB(src_gid), SHOWN("LocalDev", 32) },
	{ "remote_dev", KIND_GID, IB(dst_gid), SHOWN("RemoteDev", 32) },
	{ "send_wr", KIND_NUMBER, IB(max_send_wr), .verbose = true },
	{ "recv_wr", KIND_NUMBER, IB(max_recv_wr), .verbose = true },
	{ "send_sge", KIND_NUMBER, IB(max_send_sge), .verbose = true },
	{ "rdma_mr_max", KIND_NUMBER, IB(rdma_mr_max), .verbose = true },
	{ "rdma_mr_size", KIND_NUMBER, IB(rdma_mr_size), .verbose = true },
	{ "cache_allocs", KIND_NUMBER, IB(cache_allocs), .verbose = true },
	{}
};

static const struct column tcp_columns[] = {
	{ "local_addr", KIND_ADDRESS, TCP(local_addr), SHOWN("LocalAddr", 15) },
	{ "local_port", KIND_PORT, TCP(local_port), SHOWN("LPort", 5) },
	{ "remote_addr", KIND_ADDRESS, TCP(peer_addr), SHOWN("RemoteAddr", 15) },
	{ "remote_port", KIND_PORT, TCP(peer_port), SHOWN("RPort", 5) },
	{ "hdr_remain", KIND_NUMBER, TCP(hdr_rem), SHOWN("HdrRemain", 10) },
	{ "data_remain", KIND_NUMBER, TCP(data_rem), SHOWN("DataRemain", 10) },
	{ "sent_nxt", KIND_NUMBER, TCP(last_sent_nxt), SHOWN("SentNxt", 10) },
	{ "expect_una", KIND_NUMBER, TCP(last_expected_una), SHOWN("ExpectUna", 10) },
	{ "seen_una", KIND_NUMBER, TCP(last_seen_una), SHOWN("SeenUna", 10) },
	{}
};

static const struct column counter_columns[] = {
	{ "name", KIND_TEXT, { FIELD(rds_info_counter, name) }, SHOWN("CounterName", 25) },
	{ "value", KIND_NUMBER, { FIELD(rds_info_counter, value) }, SHOWN("Value", 16) },
	{}
};

static const struct column socket_columns[] = {
	{ "bound_addr", KIND_ADDRESS, BOTH(socket, bound_addr), SHOWN("BoundAddr", 15) },
	{ "bound_port", KIND_PORT, BOTH(socket, bound_port), SHOWN("BPort", 5) },
	{ "conn_addr", KIND_ADDRESS, BOTH(socket, connected_addr), SHOWN("ConnAddr", 15) },
	{ "conn_port", KIND_PORT, BOTH(socket, connected_port), SHOWN("CPort", 5) },
	{ "sndbuf", KIND_NUMBER, BOTH(socket, sndbuf), SHOWN("SndBuf", 10) },
	{ "rcvbuf", KIND_NUMBER, BOTH(socket, rcvbuf), SHOWN("RcvBuf", 10) },
	{ "inode", KIND_NUMBER, BOTH(socket, inum), SHOWN("Inode", 8) },
	{}
};

/* Only Oracle's kernels give the TOS in the IPv6 form, behind the other fields. */
#define CONNECTION_TOS \
	.fields = { FIELD(rds_info_connection, tos), { sizeof(struct rds6_info_connection), 1 } }

static const struct column connection_columns[] = {
	{ "local_addr", KIND_ADDRESS, BOTH(connection, laddr), SHOWN("LocalAddr", 15) },
	{ "remote_addr", KIND_ADDRESS, BOTH(connection, faddr), SHOWN("RemoteAddr", 15) },
	{ "tos", KIND_NUMBER, CONNECTION_TOS, SHOWN("Tos", 4) },
	{ "next_tx", KIND_NUMBER, BOTH(connection, next_tx_seq), SHOWN("NextTX", 16) },
	{ "next_rx", KIND_NUMBER, BOTH(connection, next_rx_seq), SHOWN("NextRX", 16) },
	{ "flags", KIND_FLAGS, BOTH(connection, flags), SHOWN("Flgs", 4) },
	{ "transport", KIND_TEXT, BOTH(connection, transport) },
	{}
};

static const struct column message_columns[] = {
	{ "local_addr", KIND_ADDRESS, BOTH(message, laddr), SHOWN("LocalAddr", 15) },
	{ "local_port", KIND_PORT, BOTH(message, lport), SHOWN("LPort", 5) },
	{ "remote_addr", KIND_ADDRESS, BOTH(message, faddr), SHOWN("RemoteAddr", 15) },
	{ "remote_port", KIND_PORT, BOTH(message, fport), SHOWN("RPort", 5) },
	{ "tos", KIND_NUMBER, BOTH(message, tos), SHOWN("Tos", 4) },
	{ "seq", KIND_NUMBER, BOTH(message, seq), SHOWN("Seq", 16) },
	{ "bytes", KIND_NUMBER, BOTH(message, len), SHOWN("Bytes", 10) },
	{}
};

static const struct column path_columns[] = {
	{ "local_addr", KIND_ADDRESS, PATH(local), SHOWN("LocalAddr", 15) },
	{ "remote_addr", KIND_ADDRESS, PATH(remote), SHOWN("RemoteAddr", 15) },
	{ "tos", KIND_NUMBER, PATH(tos), SHOWN("Tos", 4) },
	{ "transport", KIND_TEXT, PATH(transport), SHOWN("Via", 4) },
	{ "path", KIND_NUMBER, PATH(channel), SHOWN("Path", 4) },
	{ "state", KIND_TEXT, PATH(state), SHOWN("State", 10) },
	{ "route_local", KIND_ADDRESS, PATH(route_local), SHOWN("FromAddr", 15) },
	{ "route_remote", KIND_ADDRESS, PATH(route_remote), SHOWN("ToAddr", 15) },
	{ "route_transport", KIND_TEXT, PATH(route_transport), SHOWN("Over", 4) },
	{}
};

const struct section sections[SECTION_COUNT] = {
	{ 'I', "ib_connections", "RDS IB Connections", "rds_rdma",
	  OPTIONS(IB_CONNECTIONS), .columns = ib_columns },
	{ 'T', "tcp_connections", "TCP Connections", "rds_tcp",
	  OPTIONS(TCP_SOCKETS), .columns = tcp_columns },
	{ 'c', "counters", "Counters",
	  .options = { RDS_INFO_COUNTERS }, .columns = counter_columns },
	{ 'k', "sockets", "RDS Sockets",
	  OPTIONS(SOCKETS), .columns = socket_columns },
	{ 'n', "connections", "RDS Connections",
	  OPTIONS(CONNECTIONS), .ipv4_says_more = true, .columns = connection_columns },
	{ 'r', "receive_queue", "Receive Message Queue",
	  OPTIONS(RECV_MESSAGES), .columns = message_columns },
	{ 's', "send_queue", "Send Message Queue",
	  OPTIONS(SEND_MESSAGES), .columns = message_columns },
	{ 't', "retransmit_queue", "Retransmit Message Queue",
	  OPTIONS(RETRANS_MESSAGES), .columns = message_columns },
	{ 'p', "paths", "RDS Paths", .columns = path_columns, .only_if_chosen = true },
};

/* Returns NULL if no section has that letter. */
const struct section *section_find(int letter)
{
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (sections[i].letter == letter)
			return &sections[i];
	}
	return NULL;
}
