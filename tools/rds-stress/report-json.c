// SPDX-License-Identifier: GPL-2.0
/* The object that --json prints. The JSON section of rds-stress(1) describes its members. */
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/wait.h"
#include "options.h"
#include "peer.h"
#include "report.h"

static void put_parameters(void)
{
	json_open("parameters");
	for_each_setting() {
		char key[32];

		if (!setting->wire_size)
			continue;
		snprintf(key, sizeof(key), "%s", setting->name);
		for (char *dash = key; (dash = strchr(dash, '-'));)
			*dash = '_';
		json_count(key, *setting_value(setting));
	}
	json_close();
}

static void put_traffic(const char *key, const struct sample *sample,
			bool as_rates)
{
	const uint64_t *n = sample->counters;
	const struct {
		const char *key;
		uint64_t amount;
	} members[] = {
		{ "requests_sent", n[REQUESTS_SENT] },
		{ "requests_received", n[REQUESTS_RECEIVED] },
		{ "acks_sent", n[ACKS_SENT] },
		{ "acks_received", n[ACKS_RECEIVED] },
		{ "async_statuses", n[ASYNC_STATUSES] },
		{ "bytes_sent", sample_bytes_sent(sample) },
		{ "bytes_received", sample_bytes_received(sample) },
		{ "rdma_reads", n[RDMA_READS] },
		{ "rdma_writes", n[RDMA_WRITES] },
		{ "rdma_read_bytes", n[RDMA_READS] * transfer_size() },
		{ "rdma_write_bytes", n[RDMA_WRITES] * transfer_size() },
		{ "peer_rdma_reads", n[PEER_RDMA_READS] },
		{ "peer_rdma_writes", n[PEER_RDMA_WRITES] },
		{ "peer_rdma_read_bytes",
		  n[PEER_RDMA_READS] * transfer_size() },
		{ "peer_rdma_write_bytes",
		  n[PEER_RDMA_WRITES] * transfer_size() },
		{ "message_bytes_verified", n[MESSAGE_BYTES_VERIFIED] },
		{ "rdma_bytes_verified", n[RDMA_BYTES_VERIFIED] },
	};

	json_open(key);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		if (as_rates)
			json_real(members[i].key,
				  sample_per_second(sample, members[i].amount));
		else
			json_count(members[i].key, members[i].amount);
	}
	json_close();
}

void report_json(const struct result *result)
{
	struct rates rates = sample_rates(&result->measured);

	json_open_result(result->error);
	json_string("role", is_active_side() ? "active" : "passive");
	json_string("local", address_name(&options.local));
	json_string("remote", address_name(&options.remote));
	json_string("transport", options.bound_transport);
	json_bool("extended_peer", peer.extended);
	json_bool("windows", options.windows);
	put_parameters();
	json_real("seconds", (double)result->measured.time / SEC);
	put_traffic("total", &result->total, false);
	put_traffic("measured", &result->measured, false);
	put_traffic("per_second", &result->measured, true);
	latency_print_json(&result->latency);
	json_real("send_us", rates.send_usec);
	json_real("cpu_percent", rates.cpu_percent);
	json_count("mismatches", result->total.counters[MISMATCHES]);
	json_count("losses", result->total.counters[LOSSES]);
	json_count("failed_transfers",
		   result->total.counters[FAILED_TRANSFERS]);
	json_close();
}
