#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rds-ping as a user runs it. Both hosts ping each other.
#
# The cases are called by name.
# shellcheck disable=SC2317
# shellcheck source=tools.bash
. "${0%/*}/tools.bash"

ROUNDS=("lines json tcp_preset tcp_by_address")
# Hosts with different modules would add nothing to these.
[ "$RDS_A_MODULES" != "$RDS_B_MODULES" ] ||
	ROUNDS+=("usage set_up_errors no_rdma_device interrupt silent_peer")

case_usage() {
	expect 0 rds-ping --help
	has out '^Usage: rds-ping'
	expect 1 rds-ping -h
	expect 1 rds-ping
	expect 1 rds-ping -i 5parsecs "$PEER4"
	has err '-i takes a time'
	expect 1 rds-ping -Q 256 "$PEER4"
	has err '-Q takes a number from 0 to 255'
	expect 1 rds-ping --transport udp "$PEER4"
	has err '--transport takes rdma or tcp'
}

case_set_up_errors() {
	expect 1 rds-ping fe80::1
	has err 'add its interface'
	expect 1 rds-ping -I "$OWN4" "$PEER6"
	has err 'both be IPv4'
	expect 1 rds-ping -I "$PEER4" "$OWN4"
	has err "$PEER4 is not an address of this host"
	expect 1 rds-ping -I "$PEER4" --transport tcp "$OWN4"
	has err "$PEER4 is not an address of this host"
}

case_no_rdma_device() {
	expect 1 rds-ping --transport rdma "$PEER_TCP"
	has err 'no RDMA device has the address .* use --transport tcp'
	expect 1 unshare -n rds-ping --transport rdma -I "$OWN4" "$PEER4"
	if [ "$OWN_MODULES" = stock ]; then
		has err 'only in the initial network namespace: .* --transport tcp'
	else
		has err "no RDMA device has the address $OWN4"
	fi
}

case_lines() {
	expect 0 rds-ping -c 10 -i 10ms -n 3 -W "$TIMEOUT" "$PEER4"
	lines 10 '^'
	lines 10 '^ [ 0-9]{2}[0-9]: [0-9]+ usec$'
	has out '^  10: '
	has err '10 sent, 10 received, 0 lost'
}

case_json() {
	expect 0 rds-ping -c 5 -i 1000us -Q 3 -W "$TIMEOUT" --strict --json "$PEER6"
	json ".ok and .remote == \"$PEER6\" and .tos == 3" '.transport == "rdma"' \
		'.sent == 5 and .received == 5 and .lost == 0' \
		'.rtt_us | .samples == 5 and 0 < .min and .min <= .p50 and .p50 <= .max'
}

ping_over_tcp() {
	expect 0 rds-ping -c 3 -i 1ms -W "$TIMEOUT" --strict --json "$@"
	json '.transport == "tcp" and .received == 3'
}

case_tcp_preset() {
	ping_over_tcp --transport tcp -I :: "$PEER6"
}

case_tcp_by_address() {
	ping_over_tcp "$PEER_TCP"
}

case_interrupt() {
	start rds-ping -i 0.1 -W "$TIMEOUT" "$PEER4"
	await_output '^   2: '
	kill -INT "$job"
	ends_with 0
	has err "sent, $(grep -c usec out) received"
	has err 'p50 [0-9.]+, p90'
}

# More probes than sockets, which the classic program never gets through.
case_silent_peer() {
	[[ $OWN4 == 192.0.2.* ]] || skip "no address is known to be unused on this network"
	expect 1 rds-ping -c 20 -i 1ms -W 0.1 --json 192.0.2.254
	json '.sent == 20 and .lost == 20 and .errors == 0' '.error | test("no reply")'
	expect 0 rds-info --json -st
	json '[.send_queue[], .retransmit_queue[]] | all(.remote_addr != "192.0.2.254")'
}

run_cases "$@"
