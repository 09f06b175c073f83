/* SPDX-License-Identifier: GPL-2.0 */
/* The event counters of a namespace. The COUNTERS section of rds-info(1) says what each counts. */
#ifndef RDS_COUNTERS_H
#define RDS_COUNTERS_H

#include <linux/percpu.h>

struct net;

/* Each CPU has a copy, and readers add them up. Every member must be a u64. Programs see the
 * counters under these names.
 */
struct rds_counters {
	u64 conn_reset;
	u64 recv_drop_bad_checksum;
	u64 recv_drop_old_seq;
	u64 recv_drop_no_sock;
	u64 recv_drop_dead_sock;
	u64 recv_delivered;
	u64 recv_queued;
	u64 recv_ack_required;
	u64 recv_rdma_bytes;
	u64 recv_ping;
	u64 send_queue_full;
	u64 send_ack_required;
	u64 send_queued;
	u64 send_rdma;
	u64 send_rdma_bytes;
	u64 send_pong;
	u64 copy_to_user;
	u64 copy_from_user;
	u64 cong_update_queued;
	u64 cong_update_received;
	u64 cong_send_error;
	u64 cong_send_blocked;
	u64 recv_bytes_added_to_sock;
	u64 recv_bytes_freed_fromsock;
	u64 ib_connect_raced;
	u64 ib_evt_handler_call;
	u64 ib_tx_cq_event;
	u64 ib_tx_sg_mapping_failure;
	u64 ib_rx_cq_event;
	u64 ib_ack_sent;
	u64 ib_ack_received;
	u64 ib_atomic_cswp;
	u64 ib_atomic_fadd;
	u64 tcp_data_ready_calls;
	u64 tcp_write_space_calls;
	u64 tcp_sndbuf_full;
	u64 link_up_base;
	u64 link_up_extended;
	u64 recv_drop_bad_frame;
	u64 recv_refused;
	u64 send_frames;
	u64 send_packed;
	u64 send_resent;
	u64 send_drop_restart;
	u64 send_drop_unsupported;
	u64 ib_tx_inline;
	u64 ib_tx_chained;
	u64 ib_srq_limit_event;
	u64 ib_srq_replaced;
	u64 pin_cache_hit;
	u64 pin_cache_miss;
	u64 ib_zone_refused;
	u64 send_drop_bad_key;
	u64 peer_event_drop;
	u64 send_drop_linger;
	u64 send_carried;
	u64 send_held;
	u64 route_moves;
	u64 join_refused;
};

struct rds_counters __percpu *rds_net_counters(const struct net *net);

#define rds_counters_add(counters, name, n)	this_cpu_add((*(counters)).name, n)
#define rds_counters_inc(counters, name)	rds_counters_add(counters, name, 1)

#endif
