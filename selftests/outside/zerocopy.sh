#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The kernel's msg_zerocopy sends from guest a over TCP. Its own receiver asks
# for SO_REUSEPORT, which an RDS socket does not have, so b runs lib/sink.
# shellcheck source=lib/cases.bash
. "${0%/*}/lib/cases.bash"

PORT=8000
SIZE=8192
WMEM=/proc/sys/net/rds/wmem_default
TOTALS='^tx=([0-9]+) \([0-9]+ MB\) txc=([0-9]+) '

send() {
	hear bound >/dev/null || fail "nothing listens"
	succeeds rds-ping -c 1 -W "$TIMEOUT" "$RDS_B_TCP"
	# It waits only half a second for its last completions, so it must not queue megabytes.
	local usual
	usual=$(<$WMEM)
	echo 524288 >$WMEM
	"$LIB/msg_zerocopy" -4 -t 1 -p $PORT -s $SIZE -S "$RDS_A_TCP" -D "$RDS_B_TCP" -z rds &>out
	local status=$?
	echo "$usual" >$WMEM
	((status == 0)) || fail "it ended with status $status"
	[[ $(grep ^tx= out) =~ $TOTALS ]] || fail "there are no totals"
	local sent=${BASH_REMATCH[1]} completed=${BASH_REMATCH[2]}

	((sent > 0 && completed == sent)) || fail "$completed of $sent sends completed"
	tell sent "$sent"
}

receive() {
	local received

	hear sent | "$LIB/sink" "$RDS_B_TCP" $PORT $SIZE 2>out | {
		read -r _ && tell bound
		read -r received
		[[ $received && $received == "$(hear sent)" ]] || fail "received ${received:-nothing}"
	}
}

case_every_send_completes_and_arrives() {
	if [ "$RDS_SIDE" = a ]; then send; else receive; fi
}

run_cases "$@" -- every_send_completes_and_arrives
