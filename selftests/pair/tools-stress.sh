#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rds-stress as a user runs it. Host a is active and b passive, and the runs
# themselves keep the two in step.
#
# The cases are called by name.
# shellcheck disable=SC2317
# shellcheck source=tools.bash
. "${0%/*}/tools.bash"

# A reset would fail the transfers of other cases, so it comes first and alone.
ROUNDS=(
	reset
	"rdma use_once get_mr ipv6_tos link_local"
	"unfenced unfenced_windows"
	"full_buffers async tcp tcp_ipv6 tcp_transfers windows"
)
# Stock at one end would add nothing to these. The last two change a sysctl.
any_stock || ROUNDS+=(
	"columns csv interrupt killed_peer memlock small_memlock usage set_up_errors"
	"cached_regions tcp_async one_host_loopback one_host_other"
	"windows_tcp windows_loopback windows_region"
	unsupported
	allowance
)
ROW='^[ 0-9]{4}( [ 0-9]{6}){2}( [ 0-9]{7}\.[0-9]{2}){3}( +[0-9]+\.[0-9]{2}){2} +-?[0-9]+\.[0-9]{2}'

# Ports of its own keep one case's messages from another.
port() {
	echo $((21000 + 20 * number))
}

# Starts this host's side of a run. The arguments are the active side's; both
# sides get the words in $both, and run under the command in $wrapper.
start_stress() {
	local side=(--accept-timeout "$TIMEOUT")
	[ "$RDS_SIDE" = b ] || side=(--quick --connect-retries "$TIMEOUT" -s "$RDS_B4" "$@")
	# shellcheck disable=SC2086
	start ${wrapper-} rds-stress -p "$(port)" --timeout "$TIMEOUT" ${both-} "${side[@]}"
}

# A short run. Check it with clean() or verified().
json_run() {
	both="--json ${both-}" start_stress -v -T "$RDS_SLOW" "$@"
	ends_with 0
}

# Every request is accounted for and checked, and the conditions hold.
clean() {
	json '.ok and .error == null and .extended_peer' \
		'.mismatches + .losses + .failed_transfers == 0' \
		'.total | .requests_sent > 0 and .requests_sent == .acks_received' \
		'.total | .requests_received > 0 and .requests_received == .acks_sent' \
		'.total.message_bytes_verified > 0' "$@"
}

# So is every byte of every transfer, of $1 bytes each.
verified() {
	clean '.total | [.rdma_reads, .rdma_writes, .peer_rdma_reads, .peer_rdma_writes] | min > 0' \
		".total | .rdma_read_bytes == .rdma_reads * $1" \
		".total | .rdma_bytes_verified == (.rdma_reads + .peer_rdma_writes) * $1" "${@:2}"
}

refused_run() {
	start_stress "${@:2}"
	ends_with 1
	has err "$1"
}

case_usage() {
	expect 0 rds-stress --help
	has out '--rdma-use-get-mr'
	expect 2 rds-stress -h
	expect 2 rds-stress --no-such-flag
	has err '^Usage: rds-stress'
	expect 1 rds-stress -s "$PEER6" -a 95
	has err 'must hold the header'
	expect 1 rds-stress -s "$PEER4" -D 0x100k -I 5
	has err 'at most 1M'
	local name
	for name in --rdma-segments --rdma-buffers; do
		expect 1 rds-stress -s "$PEER4" -D 0x100k $name 5
		has err 'at most 1M'
	done
	expect 1 rds-stress -s 127.0.0.1 -p 65530 -t 3
	has err 'twice -t'
	expect 1 rds-stress -s "$PEER4" --rdma-cache-mrs 1 --json
	json '.ok == false' '.error | test("needs --rdma-use-get-mr 1")'
	expect 1 rds-stress -s "$PEER4" --windows
	has err 'windows needs -D'
}

case_set_up_errors() {
	expect 1 rds-stress -s "$OWN4" -p "$(port)"
	has err 'start .rds-stress -p [0-9]+. there first'
	if [ "$OWN_MODULES" = stock ]; then
		expect 1 unshare -n rds-stress --transport rdma
		has err 'only in the initial network namespace'
	fi
}

case_columns() {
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
case_csv() {
	start_stress -T 1 -o -q 2k --show-perfdata
	ends_with 0
	has out '^::tasks,.*,recv_delivered,'
	[ "$RDS_SIDE" = a ] || return 0
	has out '^::1,2048,63,0,[1-9]'
	awk -F, '/^::/ { n[++rows] = NF } END { exit rows != 2 || n[2] != n[1] + 1 }' out ||
		fail "the row does not fit the heading"
}

case_rdma() {
	json_run -D 4099 -I 3 --rdma-alignment 4093 -t 2 -d 2
	verified $((4099 * 3)) '.transport == "rdma"' \
		'.total | .message_bytes_verified == .requests_received * (1024 - 63)' \
		'.per_second.acks_received * .seconds / .measured.acks_received | . > 0.99 and . < 1.01' \
		'.rtt_us | [.min, .p50, .p90, .p99, .p999, .max] | . == sort and .[0] > 0'
}

case_use_once() {
	json_run -D 5 -I 7 --rdma-use-once 1 -d 4
	verified 35
}

# A stock side's reads may outlast their acks, and must not find their keys dead.
unfenced_run() {
	json_run -D 64k -d 4 --rdma-use-fence 0
	clean '.total | [.rdma_reads, .rdma_writes, .peer_rdma_reads, .peer_rdma_writes] | min > 0' \
		'.total | .rdma_bytes_verified == .peer_rdma_writes * 65536'
}

case_unfenced() {
	unfenced_run
}

case_unfenced_windows() {
	local both=--windows
	[ "$OWN_MODULES" = ours ] || both=''
	unfenced_run
}

case_get_mr() {
	if any_stock; then
		refused_run 'refuses RDS_GET_MR' -D 1k --rdma-use-get-mr 1
		return
	fi
	json_run -D 8k --rdma-use-get-mr 1 -d 4
	verified 8192
}

case_cached_regions() {
	json_run -D 8k --rdma-use-get-mr 1 --rdma-cache-mrs 1 -d 4
	verified 8192
}

# A stock side refuses the flag, and then serves the other's windows without it.
case_windows() {
	local both=--windows used=true
	if [ "$OWN_MODULES" = stock ]; then
		expect 1 rds-stress --windows -p "$(port)" --accept-timeout 1
		has err 'no regions and windows, .* without --windows'
		both='' used=false
	fi
	json_run -D 4099 -I 3 --rdma-alignment 4093 -d 4
	verified $((4099 * 3)) '.transport == "rdma"' ".windows == $used"
}

case_windows_tcp() {
	both=--windows json_run -s "$RDS_B_TCP" -D 20001 -d 4 --rdma-use-get-mr 1
	verified 20001 '.transport == "tcp"' .windows
}

case_windows_loopback() {
	one_host_run -s 127.0.0.1 --windows --rdma-use-once 1
	verified 20002 '.transport == "loopback"' .windows
}

# While a makes requests, the kernel sees one region, which can only be read.
case_windows_region() {
	local regions
	both=--windows start_stress -o -M 1 -D 5000 -d 4
	if [ "$RDS_SIDE" = a ]; then
		await_output "$ROW$"
		regions=$(rds-ctl --json region show) || fail "rds-ctl failed"
		kill -INT "$job"
	fi
	ends_with 0
	[ "$RDS_SIDE" = a ] || return 0
	echo "$regions" >out
	json "map(select(.port == $(port) + 1) | [.classic, .bytes, .access]) ==
		[[false, 4 * 8192, [\"read\"]]]"
}

case_ipv6_tos() {
	json_run -D 1000 -I 2 -s "$RDS_B6" -Q 3 -d 4
	verified 2000 ".remote == \"$PEER6\"" '.parameters | .tos == 3 and .ack_bytes == 96'
}

case_link_local() {
	local own="fe80::d5:$RDS_SIDE/64 dev $RDS_IFACE"
	ip -batch - <<<"address add $own nodad" || fail "cannot add $own"
	# shellcheck disable=SC2064
	trap "ip address del $own" EXIT
	json_run -r fe80::d5:a -s "fe80::d5:b%$RDS_IFACE"
	clean ".local == \"fe80::d5:$RDS_SIDE%$RDS_IFACE\""
}

# More in flight than the socket buffers hold, so that sends are refused.
case_full_buffers() {
	json_run -q 64k -a 32k -d 12
	clean
}

case_tcp() {
	both="--transport tcp" json_run -t 2 -d 4
	clean '.transport == "tcp"'
}

case_tcp_ipv6() {
	both="--transport tcp" json_run -s "$RDS_B6" -q 40k -d 2
	clean '.transport == "tcp"' ".remote == \"$PEER6\""
}

# Whichever side is stock says so, and the other learns of it.
case_tcp_transfers() {
	if ! any_stock; then
		json_run -s "$RDS_B_TCP" -D 20001 -I 2 -d 4
		verified 40002 '.transport == "tcp"'
	elif [ "$RDS_A_MODULES" = ours ]; then
		refused_run "$RDS_B_TCP has no transfers over tcp; stock" -s "$RDS_B_TCP" -D 8k
	elif [ "$RDS_SIDE" = a ]; then
		# It ends before it connects.
		refused_run "$RDS_A_TCP has no transfers over tcp; stock" -s "$RDS_B_TCP" -D 8k
	fi
}

# Only an ack with a transfer has no status of its own.
ALL_STATUSES='.total | .async_statuses == .requests_sent + .acks_sent - .rdma_reads - .rdma_writes'

case_async() {
	if any_stock; then
		refused_run 'run without --async' --async
		return
	fi
	json_run --async -D 4k -d 4
	verified 4096 "$ALL_STATUSES"
}

case_tcp_async() {
	json_run --async -s "$RDS_B_TCP" -d 4
	clean "$ALL_STATUSES" '.transport == "tcp"'
}

# Both sides on this host. The passive side's failure would be the active side's too.
one_host_run() {
	rds-stress -p "$(port)" --accept-timeout "$TIMEOUT" --timeout "$TIMEOUT" &>passive &
	RDS_SIDE=a json_run -D 10001 -I 2 -t 2 -d 2 "$@"
}

case_one_host_loopback() {
	local address=127.0.0.1
	[ "$RDS_SIDE" = a ] || address=::1
	one_host_run -s $address
	verified 20002 '.transport == "loopback"' "[.local, .remote] == [\"$address\", \"$address\"]"
}

case_one_host_other() {
	local address=127.0.0.2
	[ "$RDS_SIDE" = a ] || address=$OWN4
	one_host_run -s "$address" -r 0.0.0.0
	verified 20002 ".remote == \"$address\""
}

# Without the extensions, these modules are to each other as stock is to them.
# The link must be a new one, so it runs between two new namespaces.
case_unsupported() {
	local sysctl=/proc/sys/net/rds/extensions near=rds-stress-near far=rds-stress-far
	# shellcheck disable=SC2064
	trap "echo $(<$sysctl) >$sysctl; ip -batch - <<<$'netns del $near\nnetns del $far'" EXIT
	echo 0 >$sysctl
	ip -batch - <<-END || fail "cannot make the namespaces"
		netns add $near
		netns add $far
		link add cable netns $near up type veth peer name cable netns $far
	END
	ip -n $near address add 192.0.2.1/24 dev cable
	ip -n $far -batch - <<<$'address add 192.0.2.2/24 dev cable\nlink set cable up'
	ip netns exec $far rds-stress -p "$(port)" --accept-timeout "$TIMEOUT" &>passive &
	RDS_SIDE=a wrapper="ip netns exec $near" refused_run \
		'UNSUPPORTED, .* not stock, and net.rds.extensions=1' -s 192.0.2.2 -D 1k \
		--rdma-use-get-mr 1
	wait
}

case_interrupt() {
	start_stress -d 4
	await_output "$ROW$"
	[ "$RDS_SIDE" = b ] || kill -INT "$job"
	ends_with 0
	lines 1 "$ROW  \(average\)$"
	has err '^0 mismatches, 0 lost'
}

# The active side, whose death the classic program takes for a normal end.
case_killed_peer() {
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

# Prints a wrapper that gives a program a memlock limit of $1 KiB.
limited_to() {
	echo "setpriv --bounding-set -ipc_lock prlimit --memlock=$(($1 * 1024))"
}

# Only a registers memory, and b must learn why it failed. The second run needs a region.
case_memlock() {
	local kib flags=()
	for kib in 0 4; do
		wrapper=$(limited_to $kib) both="-p $(($(port) + kib))" refused_run \
			"memlock limit is $kib KiB; raise .ulimit -l" -o -D 8k "${flags[@]}"
		[ "$RDS_SIDE" = a ] || has err 'the peer failed'
		flags=(--windows)
	done
}

case_small_memlock() {
	wrapper=$(limited_to 4) json_run -D 8k
	verified 8192
}

case_allowance() {
	local sysctl=/proc/sys/net/rds/max_user_pin_kib
	# shellcheck disable=SC2064
	trap "echo $(<$sysctl) >$sysctl" EXIT
	echo 4 >$sysctl || fail "cannot set $sysctl"
	wrapper=$(limited_to 4) refused_run 'raise the sysctl net.rds.max_user_pin_kib' -o -D 8k
}

case_reset() {
	if [ "$OWN_MODULES" = stock ]; then
		expect 1 rds-stress --reset -s "$PEER4"
		has err 'cannot reset connections'
		return
	fi
	expect 0 rds-ping -c 1 -Q 3 -W "$TIMEOUT" "$PEER4"
	expect 0 rds-stress --reset -r "$OWN4" -s "$PEER4" -Q 3
	expect 0 rds-ping -c 1 -Q 3 -W "$TIMEOUT" "$PEER4"
}

run_cases "$@"
