#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rds-ping and rds-stress as a user runs them. Both hosts ping each other. In a
# stress run a is active and b passive, and the run itself keeps them in step.
#
# The cases are called by name.
# shellcheck disable=SC2317
set -u

CASES=(
	ping_lines ping_json stress_rdma stress_use_once stress_get_mr stress_ipv6_tos
	stress_link_local stress_full_buffers stress_async stress_reset
)
# Hosts with different modules would add nothing to these.
[ "$RDS_A_MODULES" != "$RDS_B_MODULES" ] || CASES+=(
	usage bad_values set_up_errors ping_interrupt ping_silent_peer
	stress_columns stress_csv stress_interrupt stress_killed_peer stress_memlock
)
SKIP=4
PATIENCE=$((20 * RDS_SLOW))
ROW='^[ 0-9]{4}( [ 0-9]{6}){2}( [ 0-9]{7}\.[0-9]{2}){3}( +[0-9]+\.[0-9]{2}){2} +-?[0-9]+\.[0-9]{2}'

if [ "$RDS_SIDE" = a ]; then
	OWN4=$RDS_A4 PEER4=$RDS_B4 PEER6=$RDS_B6 OWN_MODULES=$RDS_A_MODULES
else
	OWN4=$RDS_B4 PEER4=$RDS_A4 PEER6=$RDS_A6 OWN_MODULES=$RDS_B_MODULES
fi

# Each case runs in a subshell, which these end.

fail() {
	echo "# $*"
	sed 's/^/#   /' out err
	exit 1
}

skip() {
	echo "$*" >reason
	exit $SKIP
}

# Commands leave their output in the files "out" and "err".

start() {
	: >out
	"$@" >out 2>err &
	job=$!
}

ends_with() {
	wait "$job" 2>/dev/null
	local status=$?
	[ $status -eq "$1" ] || fail "exit status $status, not $1"
}

expect() {
	start "${@:2}"
	ends_with "$1"
}

has() {
	grep -Eq -- "$2" "$1" || fail "$1 lacks /$2/"
}

lines() {
	[ "$(grep -Ec -- "$2" out)" -eq "$1" ] || fail "not $1 lines of /$2/"
}

# Stdout is exactly one JSON value, and each condition holds for it.
json() {
	local all
	printf -v all ' and (%s)' "$@"
	jq -es "length == 1 and (.[0] | true $all)" out >/dev/null ||
		fail "the JSON fails one of: $*"
}

await_output() {
	local deadline=$((SECONDS + PATIENCE))
	until grep -Eq -- "$1" out; do
		[ $SECONDS -lt $deadline ] || fail "/$1/ never came"
		sleep 0.1
	done
}

# Starts this host's side of a run. The arguments are the active side's; both
# sides get the words in $both, and run under the command in $wrapper.
start_stress() {
	local side=(--accept-timeout "$PATIENCE")
	[ "$RDS_SIDE" = b ] || side=(--quick --connect-retries "$PATIENCE" -s "$RDS_B4" "$@")
	# shellcheck disable=SC2086
	start ${wrapper-} rds-stress -p "$port" --timeout "$PATIENCE" ${both-} "${side[@]}"
}

# A run of one second, after which every request must be accounted for.
clean_run() {
	both=--json start_stress -T 1 "$@"
	ends_with 0
	json '.ok and .error == null and .extended_peer' \
		'.mismatches + .losses + .failed_transfers == 0' \
		'.total | .requests_sent > 0 and .requests_sent == .acks_received' \
		'.total | .requests_received > 0 and .requests_received == .acks_sent'
}

# A run in which every byte of every transfer, of $1 x $2 bytes, is checked.
rdma_run() {
	clean_run -v -D "$1" -I "$2" "${@:3}" -T "$RDS_SLOW"
	json '.total | [.rdma_reads, .rdma_writes, .peer_rdma_reads, .peer_rdma_writes] | min > 0' \
		".total | .rdma_read_bytes == .rdma_reads * $1 * $2" \
		".total | .rdma_bytes_verified == (.rdma_reads + .peer_rdma_writes) * $1 * $2"
}

refused_run() {
	start_stress "${@:2}"
	ends_with 1
	has err "$1"
}

any_stock() {
	[ "$RDS_A_MODULES" = stock ] || [ "$RDS_B_MODULES" = stock ]
}

case_usage() {
	expect 0 rds-ping --help
	has out '^Usage: rds-ping'
	expect 1 rds-ping -h
	expect 1 rds-ping
	expect 0 rds-stress --help
	has out '--rdma-use-get-mr'
	expect 2 rds-stress -h
	expect 2 rds-stress --no-such-flag
	has err '^Usage: rds-stress'
}

case_bad_values() {
	expect 1 rds-ping -i 5parsecs "$PEER4"
	has err '-i takes a time'
	expect 1 rds-ping -Q 256 "$PEER4"
	has err '-Q takes a number from 0 to 255'
	expect 1 rds-stress -s "$PEER6" -a 95
	has err 'must hold the header'
	expect 1 rds-stress -s "$PEER4" -D 0x100k -I 5
	has err 'at most 1M'
	expect 1 rds-stress -s "$PEER4" --rdma-cache-mrs 1 --json
	json '.ok == false' '.error | test("needs --rdma-use-get-mr 1")'
}

case_set_up_errors() {
	expect 1 rds-ping fe80::1
	has err 'add its interface'
	expect 1 rds-ping -I "$OWN4" "$PEER6"
	has err 'both be IPv4'
	expect 1 rds-stress -s "$OWN4" -p "$port"
	has err 'start .rds-stress -p [0-9]+. there first'
	expect 1 unshare -n sh -c "ip link set lo up; ip address add $OWN4 dev lo
		rds-ping -c 1 -I $PEER4 $OWN4; rds-stress -D 1k -s $OWN4"
	has err "$PEER4 is not an address of this host"
	has err "no RDMA device .*$OWN4"
}

case_ping_lines() {
	expect 0 rds-ping -c 10 -i 10ms -n 3 -W "$PATIENCE" "$PEER4"
	lines 10 ''
	lines 10 '^ [ 0-9]{2}[0-9]: [0-9]+ usec$'
	has out '^  10: '
	has err '10 sent, 10 received, 0 lost'
}

case_ping_json() {
	expect 0 rds-ping -c 5 -i 1000us -Q 3 -W "$PATIENCE" --strict --json "$PEER6"
	json ".ok and .remote == \"$PEER6\" and .tos == 3" \
		'.sent == 5 and .received == 5 and .lost == 0' \
		'.rtt_us | .samples == 5 and 0 < .min and .min <= .p50 and .p50 <= .max'
}

case_ping_interrupt() {
	start rds-ping -i 0.05 -W "$PATIENCE" "$PEER4"
	await_output '^   2: '
	kill -INT "$job"
	ends_with 0
	has err "sent, $(grep -c usec out) received"
	has err 'p50 [0-9.]+, p90'
}

# More probes than sockets, which the classic program never gets through.
case_ping_silent_peer() {
	[[ $OWN4 == 192.0.2.* ]] || skip "no address is known to be unused on this network"
	expect 1 rds-ping -c 20 -i 1ms -W 0.1 --json 192.0.2.254
	json '.sent == 20 and .lost == 20 and .errors == 0' '.error | test("no reply")'
}

case_stress_columns() {
	start_stress -T 2 -v -c --show-histogram
	ends_with 0
	has out '^Starting up'
	has out '^tsks   tx/s   rx/s  tx\+rx K/s    mbi K/s    mbo K/s tx us/c   rtt us cpu %$'
	has out '^-{45}$'
	lines 1 "$ROW  \(average\)$"
	has err 'p99 [0-9]'
	if [ "$RDS_SIDE" = a ]; then
		lines 2 "$ROW$"
		lines 0 ' -1\.00'
		lines 16 '^\[ *[0-9]+ - +[0-9]+\] +[0-9]+$'
	else
		has out ' -1\.00  \(average\)$'
	fi
}

# As in the classic program, the heading is one name short.
case_stress_csv() {
	start_stress -T 1 -o -q 2k --show-perfdata
	ends_with 0
	has out '^::tasks,.*,recv_delivered,'
	[ "$RDS_SIDE" = a ] || return 0
	has out '^::1,2048,63,0,[1-9]'
	awk -F, '/^::/ { n[++rows] = NF } END { exit rows != 2 || n[2] != n[1] + 1 }' out ||
		fail "the row does not fit the heading"
}

case_stress_rdma() {
	rdma_run 4099 3 --rdma-alignment 4093 -t 2 -d 2
	json '.total | .message_bytes_verified == .requests_received * (1024 - 63)' \
		'.per_second.acks_received * .seconds / .measured.acks_received | . > 0.99 and . < 1.01' \
		'.rtt_us | [.min, .p50, .p90, .p99, .p999, .max] | . == sort and .[0] > 0'
}

case_stress_use_once() {
	rdma_run 5 7 --rdma-use-once 1 -d 4
}

case_stress_get_mr() {
	if any_stock; then
		refused_run 'refuses RDS_GET_MR' -D 1k --rdma-use-get-mr 1
		return
	fi
	rdma_run 8192 1 --rdma-use-get-mr 1 -d 4
	port=$((port + 10))
	rdma_run 8192 1 --rdma-use-get-mr 1 -d 4 --rdma-cache-mrs 1
}

case_stress_ipv6_tos() {
	rdma_run 1000 2 -s "$RDS_B6" -Q 3 -d 4
	json ".remote == \"$PEER6\"" '.parameters | .tos == 3 and .ack_bytes == 96'
}

case_stress_link_local() {
	local own="fe80::d5:$RDS_SIDE/64 dev $RDS_IFACE"
	ip -batch - <<<"address add $own nodad" || fail "cannot add $own"
	# shellcheck disable=SC2064
	trap "ip address del $own" EXIT
	clean_run -v -r fe80::d5:a -s "fe80::d5:b%$RDS_IFACE"
	json ".local == \"fe80::d5:$RDS_SIDE%$RDS_IFACE\""
}

# More in flight than the socket buffers hold, so that sends are refused.
case_stress_full_buffers() {
	clean_run -v -q 64k -a 32k -d 12
}

case_stress_interrupt() {
	start_stress -d 4
	await_output "$ROW$"
	[ "$RDS_SIDE" = b ] || kill -INT "$job"
	ends_with 0
	lines 1 "$ROW  \(average\)$"
	has err '^0 mismatches, 0 lost'
}

# The active side, whose death the classic program takes for a normal end.
case_stress_killed_peer() {
	start_stress
	await_output '^tsks'
	if [ "$RDS_SIDE" = a ]; then
		kill -KILL "$job"
		ends_with 137
	else
		ends_with 1
		has err 'closed the control connection before the end of the run'
	fi
}

# Only a registers memory, and b must learn why it failed.
case_stress_memlock() {
	local kib wrapper limits=(0)
	# The stock module heeds no other limit.
	any_stock || limits+=(4)
	for kib in "${limits[@]}"; do
		wrapper="setpriv --bounding-set -ipc_lock prlimit --memlock=$((kib * 1024))"
		port=$((port + kib))
		refused_run "memlock limit is $kib KiB; raise .ulimit -l" -o -D 8k
		[ "$RDS_SIDE" = a ] || has err 'the peer failed'
	done
}

case_stress_async() {
	refused_run 'run without --async' --async
}

case_stress_reset() {
	if [ "$OWN_MODULES" = stock ]; then
		expect 1 rds-stress --reset -s "$PEER4"
		has err 'cannot reset connections'
		return
	fi
	expect 0 rds-ping -c 1 -Q 3 -W "$PATIENCE" "$PEER4"
	expect 0 rds-stress --reset -r "$OWN4" -s "$PEER4" -Q 3
	expect 0 rds-ping -c 1 -Q 3 -W "$PATIENCE" "$PEER4"
}

run_case() {
	local number=$1 name=$2
	: >out 2>err
	("case_$name")
	case $? in
	0) echo "ok $number $name" ;;
	"$SKIP") echo "ok $number $name # SKIP $(<reason)" ;;
	*) echo "not ok $number $name" && return 1 ;;
	esac
}

main() {
	local name number=0 status=0
	if [ $# -gt 0 ]; then
		[[ $1 == -t && " ${CASES[*]} " == *" ${2-} "* ]] || {
			echo "usage: $0 [-t CASE], with one of: ${CASES[*]}" >&2
			return 2
		}
		CASES=("$2")
	fi
	folder=$(mktemp -d) && cd "$folder" || return
	trap 'rm -r "$folder"' EXIT

	echo "TAP version 13"
	echo "1..${#CASES[@]}"
	for name in "${CASES[@]}"; do
		# Ports of its own keep one case's late messages from the next.
		port=$((21000 + 20 * ++number))
		run_case $number "$name" || status=1
	done
	return $status
}

main "$@"
