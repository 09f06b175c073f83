// SPDX-License-Identifier: GPL-2.0
/* Reading the counters. */
#include "admin/counters.h"

#define RDS_COUNTER(name) \
	[offsetof(struct rds_counters, name) / sizeof(u64)] = #name

static const char * const rds_counter_names[RDS_NR_COUNTERS] = {
	RDS_COUNTER(conn_reset),
	RDS_COUNTER(link_up_base),
	RDS_COUNTER(link_up_extended),
	RDS_COUNTER(recv_drop_bad_checksum),
	RDS_COUNTER(recv_drop_bad_frame),
	RDS_COUNTER(recv_drop_old_seq),
	RDS_COUNTER(recv_drop_no_sock),
	RDS_COUNTER(recv_refused),
	RDS_COUNTER(recv_queued),
	RDS_COUNTER(recv_delivered),
	RDS_COUNTER(recv_ping),
	RDS_COUNTER(recv_rdma_bytes),
	RDS_COUNTER(send_queued),
	RDS_COUNTER(send_queue_full),
	RDS_COUNTER(send_frames),
	RDS_COUNTER(send_packed),
	RDS_COUNTER(send_resent),
	RDS_COUNTER(send_drop_restart),
	RDS_COUNTER(send_pong),
	RDS_COUNTER(send_rdma),
	RDS_COUNTER(send_rdma_bytes),
	RDS_COUNTER(cong_update_queued),
	RDS_COUNTER(cong_update_received),
	RDS_COUNTER(cong_send_error),
	RDS_COUNTER(cong_send_blocked),
	RDS_COUNTER(ib_connect_raced),
	RDS_COUNTER(ib_tx_inline),
	RDS_COUNTER(ib_tx_chained),
	RDS_COUNTER(ib_tx_cq_event),
	RDS_COUNTER(ib_ack_sent),
	RDS_COUNTER(ib_srq_limit_event),
	RDS_COUNTER(ib_srq_replaced),
};

const char *rds_counter_name(unsigned int index)
{
	return rds_counter_names[index];
}

u64 rds_counter_sum(const struct rds_net *rn, unsigned int index)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += ((u64 *)per_cpu_ptr(rn->counters, cpu))[index];
	return sum;
}
