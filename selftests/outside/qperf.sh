#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# qperf's RDS tests, from guest a to its server in guest b, on each transport.
# shellcheck source=lib/cases.bash
. "${0%/*}/lib/cases.bash"

FEWEST_MESSAGES=10
RDS_TCP_PORT=:16385
declare -A ADDRESSES=([rdma]=$RDS_B4 [tcp]=$RDS_B_TCP)

rdma_packets() {
	cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts
}

tcp_packets() {
	ss -Htni dst "$RDS_B_TCP" "( sport $RDS_TCP_PORT or dport $RDS_TCP_PORT )" |
		awk -v RS=' ' -F: '$1 == "data_segs_out" { sum += $2 } END { print sum + 0 }'
}

figure() {
	awk -v name="$1" '$1 == name { found = $3 } END { print found + 0 }' out
}

serve() {
	qperf >out 2>&1 &
	hear end >/dev/null
	kill $! || fail "the server has died"
}

# qperf's client sometimes dials a port that its server has named, but does not
# yet listen on. That is plain TCP, before either has sent anything by RDS.
client() {
	for _ in {1..10}; do
		qperf -ws "$TIMEOUT" -to "$TIMEOUT" -uu -e 9 -vvs -t "$RDS_SLOW" "$@" >out 2>&1 &&
			return
		grep -q 'connect failed: Connection refused' out || break
	done
	fail "qperf $* failed"
}

# Runs the test $2 over the transport $1, with messages of $3 bytes. The
# arguments that follow are the prefixes of the counts of what arrived.
measure() {
	local transport=$1 test=$2 size=$3 end messages before
	local address=${ADDRESSES[$transport]}

	if [ "$RDS_SIDE" = b ]; then
		serve
		return
	fi
	# A first connection could take all of the test's time.
	succeeds rds-ping -c 1 -W "$TIMEOUT" "$address"
	before=$("${transport}_packets")
	client "$address" -m "$size" "$test"
	(($("${transport}_packets") - before >= FEWEST_MESSAGES)) || fail "it did not use $transport"
	for end in "${@:4}"; do
		messages=$(figure "${end}_msgs")
		((messages >= FEWEST_MESSAGES)) || fail "${end}_msgs is only $messages"
		(($(figure "${end}_bytes") == messages * size)) || fail "a message was not $size bytes"
	done
}

case_rds_lat_over_rdma() { measure rdma rds_lat 64 loc_recv rem_recv; }
case_rds_bw_over_rdma() { measure rdma rds_bw 8192 recv; }
case_rds_lat_over_tcp() { measure tcp rds_lat 64 loc_recv rem_recv; }
case_rds_bw_over_tcp() { measure tcp rds_bw 8192 recv; }

run_cases "$@" -- rds_{lat,bw}_over_rdma rds_{lat,bw}_over_tcp
