// SPDX-License-Identifier: GPL-2.0
/* RDS_INFO_COUNTERS lists stock's counters, under stock's names and in stock's order, and then our
 * own. Some of stock's count events that cannot happen here. They are listed all the same, as 0.
 */
#include "admin/snapshot.h"
#include "counters.h"

struct rds_counter {
	const char *name;
	int offset;	/* the offset in struct rds_counters, or -1 if the counter is always 0 */
};

#define RDS_COUNTED(name)	{ #name, offsetof(struct rds_counters, name) }
#define RDS_UNUSED(name)	{ #name, -1 }

static const struct rds_counter rds_core_counters[] = {
	RDS_COUNTED(conn_reset),
	RDS_COUNTED(recv_drop_bad_checksum),
	RDS_COUNTED(recv_drop_old_seq),
	RDS_COUNTED(recv_drop_no_sock),
	RDS_COUNTED(recv_drop_dead_sock),
	RDS_UNUSED(recv_deliver_raced),
	RDS_COUNTED(recv_delivered),
	RDS_COUNTED(recv_queued),
	RDS_UNUSED(recv_immediate_retry),
	RDS_UNUSED(recv_delayed_retry),
	RDS_COUNTED(recv_ack_required),
	RDS_COUNTED(recv_rdma_bytes),
	RDS_COUNTED(recv_ping),
	RDS_UNUSED(send_queue_empty),
	RDS_COUNTED(send_queue_full),
	RDS_UNUSED(send_lock_contention),
	RDS_UNUSED(send_lock_queue_raced),
	RDS_UNUSED(send_immediate_retry),
	RDS_UNUSED(send_delayed_retry),
	RDS_UNUSED(send_drop_acked),
	RDS_COUNTED(send_ack_required),
	RDS_COUNTED(send_queued),
	RDS_COUNTED(send_rdma),
	RDS_COUNTED(send_rdma_bytes),
	RDS_COUNTED(send_pong),
	RDS_UNUSED(page_remainder_hit),
	RDS_UNUSED(page_remainder_miss),
	RDS_COUNTED(copy_to_user),
	RDS_COUNTED(copy_from_user),
	RDS_COUNTED(cong_update_queued),
	RDS_COUNTED(cong_update_received),
	RDS_COUNTED(cong_send_error),
	RDS_COUNTED(cong_send_blocked),
	RDS_COUNTED(recv_bytes_added_to_sock),
	RDS_COUNTED(recv_bytes_freed_fromsock),
	RDS_UNUSED(send_stuck_rm),
	RDS_UNUSED(mprds_catchup_tx0_retries),
	{}
};

static const struct rds_counter rds_ib_counters[] = {
	RDS_COUNTED(ib_connect_raced),
	RDS_UNUSED(ib_listen_closed_stale),
	RDS_COUNTED(ib_evt_handler_call),
	RDS_UNUSED(ib_tasklet_call),
	RDS_COUNTED(ib_tx_cq_event),
	RDS_UNUSED(ib_tx_ring_full),
	RDS_UNUSED(ib_tx_throttle),
	RDS_COUNTED(ib_tx_sg_mapping_failure),
	RDS_UNUSED(ib_tx_stalled),
	RDS_UNUSED(ib_tx_credit_updates),
	RDS_COUNTED(ib_rx_cq_event),
	RDS_UNUSED(ib_rx_ring_empty),
	RDS_UNUSED(ib_rx_refill_from_cq),
	RDS_UNUSED(ib_rx_refill_from_thread),
	RDS_UNUSED(ib_rx_alloc_limit),
	RDS_UNUSED(ib_rx_total_frags),
	RDS_UNUSED(ib_rx_total_incs),
	RDS_UNUSED(ib_rx_credit_updates),
	RDS_COUNTED(ib_ack_sent),
	RDS_UNUSED(ib_ack_send_failure),
	RDS_UNUSED(ib_ack_send_delayed),
	RDS_UNUSED(ib_ack_send_piggybacked),
	RDS_COUNTED(ib_ack_received),
	RDS_UNUSED(ib_rdma_mr_8k_alloc),
	RDS_UNUSED(ib_rdma_mr_8k_free),
	RDS_UNUSED(ib_rdma_mr_8k_used),
	RDS_UNUSED(ib_rdma_mr_8k_pool_flush),
	RDS_UNUSED(ib_rdma_mr_8k_pool_wait),
	RDS_UNUSED(ib_rdma_mr_8k_pool_depleted),
	RDS_UNUSED(ib_rdma_mr_1m_alloc),
	RDS_UNUSED(ib_rdma_mr_1m_free),
	RDS_UNUSED(ib_rdma_mr_1m_used),
	RDS_UNUSED(ib_rdma_mr_1m_pool_flush),
	RDS_UNUSED(ib_rdma_mr_1m_pool_wait),
	RDS_UNUSED(ib_rdma_mr_1m_pool_depleted),
	RDS_UNUSED(ib_rdma_mr_8k_reused),
	RDS_UNUSED(ib_rdma_mr_1m_reused),
	RDS_COUNTED(ib_atomic_cswp),
	RDS_COUNTED(ib_atomic_fadd),
	{}
};

static const struct rds_counter rds_tcp_counters[] = {
	RDS_COUNTED(tcp_data_ready_calls),
	RDS_COUNTED(tcp_write_space_calls),
	RDS_COUNTED(tcp_sndbuf_full),
	RDS_UNUSED(tcp_connect_raced),
	RDS_UNUSED(tcp_listen_closed_stale),
	{}
};

static const struct rds_counter rds_own_counters[] = {
	RDS_COUNTED(link_up_base),
	RDS_COUNTED(link_up_extended),
	RDS_COUNTED(recv_drop_bad_frame),
	RDS_COUNTED(recv_refused),
	RDS_COUNTED(send_frames),
	RDS_COUNTED(send_packed),
	RDS_COUNTED(send_resent),
	RDS_COUNTED(send_drop_restart),
	RDS_COUNTED(send_drop_unsupported),
	RDS_COUNTED(ib_tx_inline),
	RDS_COUNTED(ib_tx_chained),
	RDS_COUNTED(ib_srq_limit_event),
	RDS_COUNTED(ib_srq_replaced),
	RDS_COUNTED(pin_cache_hit),
	RDS_COUNTED(pin_cache_miss),
	RDS_COUNTED(ib_zone_refused),
	RDS_COUNTED(send_drop_bad_key),
	RDS_COUNTED(peer_event_drop),
	RDS_COUNTED(send_drop_linger),
	RDS_COUNTED(send_carried),
	RDS_COUNTED(send_held),
	RDS_COUNTED(route_moves),
	RDS_COUNTED(join_refused),
	{}
};

static u64 rds_counter_sum(const struct rds_net *rn, const struct rds_counter *counter)
{
	u64 sum = 0;
	int cpu;

	if (counter->offset < 0)
		return 0;
	for_each_possible_cpu(cpu)
		sum += *(u64 *)((void *)per_cpu_ptr(rn->counters, cpu) + counter->offset);
	return sum;
}

static void rds_info_add_counters(struct rds_snapshot *snap, const struct rds_counter *counter)
{
	for (; counter->name; counter++) {
		struct rds_info_counter record = {
			.value = rds_counter_sum(snap->rn, counter),
		};

		strscpy(record.name, counter->name, sizeof(record.name));
		rds_snapshot_add(snap, &record);
	}
}

void rds_info_counters(struct rds_snapshot *snap)
{
	rds_info_add_counters(snap, rds_core_counters);
	if (rds_transport_is_loaded(RDS_TRANS_IB))
		rds_info_add_counters(snap, rds_ib_counters);
	if (rds_transport_is_loaded(RDS_TRANS_TCP))
		rds_info_add_counters(snap, rds_tcp_counters);
	rds_info_add_counters(snap, rds_own_counters);
}
