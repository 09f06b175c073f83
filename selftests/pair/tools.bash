# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of rds-ping and rds-stress share. Each defines a function
# case_NAME for each case, lists them in ROUNDS, and calls run_cases. The cases
# of a round run at once, since most of their time is spent waiting.
#
# The variables are for those files.
# shellcheck disable=SC2034
set -u

SKIP=4
TIMEOUT=$((20 * RDS_SLOW))

if [ "$RDS_SIDE" = a ]; then
	OWN4=$RDS_A4 PEER4=$RDS_B4 PEER6=$RDS_B6 PEER_TCP=$RDS_B_TCP OWN_MODULES=$RDS_A_MODULES
else
	OWN4=$RDS_B4 PEER4=$RDS_A4 PEER6=$RDS_A6 PEER_TCP=$RDS_A_TCP OWN_MODULES=$RDS_B_MODULES
fi

any_stock() {
	[ "$RDS_A_MODULES" = stock ] || [ "$RDS_B_MODULES" = stock ]
}

# Each case runs in a subshell and a folder of its own. These two end it.

fail() {
	echo "# $*"
	sed 's/^/#   /' out err
	# An endless run would hold up the other host for good.
	jobs -pr | xargs -r kill -KILL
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

# Sets $matches to the number of lines of the file $1 that match $2, and fails if
# there is none. Under emulation, starting grep would take a tenth of a second.
search() {
	local line
	matches=0
	while IFS= read -r line || [ -n "$line" ]; do
		[[ ! $line =~ $2 ]] || matches=$((matches + 1))
	done <"$1"
	[ "$matches" -gt 0 ]
}

has() {
	search "$1" "$2" || fail "$1 lacks /$2/"
}

lines() {
	search out "$2"
	[ "$matches" -eq "$1" ] || fail "not $1 lines of /$2/"
}

# Stdout is exactly one JSON value, and each condition holds for it.
json() {
	local all
	printf -v all ' and (%s)' "$@"
	jq -es "length == 1 and (.[0] | true $all)" out >/dev/null ||
		fail "the JSON fails one of: $*"
}

await_output() {
	local deadline=$((SECONDS + TIMEOUT))
	until search out "$1"; do
		[ $SECONDS -lt $deadline ] || fail "/$1/ never came"
		sleep 0.3
	done
}

run_case() {
	local number=$1 name=$2
	cd "$name" || return
	: >out 2>err
	("case_$name")
	case $? in
	0) echo "ok $number $name" ;;
	"$SKIP") echo "ok $number $name # SKIP $(<reason)" ;;
	*) echo "not ok $number $name" && return 1 ;;
	esac
}

# The arguments are the names of the cases. Advances $number.
run_round() {
	local name job jobs=() status=0
	mkdir "$@"
	for name; do
		number=$((number + 1))
		run_case "$number" "$name" >"$name/verdict" &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do
		wait "$job" || status=1
	done
	cat "${@/%//verdict}"
	return $status
}

run_cases() {
	local all round number=0 status=0
	if [ $# -gt 0 ]; then
		[[ $1 == -t && " ${ROUNDS[*]} " == *" ${2-} "* ]] || {
			echo "usage: $0 [-t CASE], with one of: ${ROUNDS[*]}" >&2
			return 2
		}
		ROUNDS=("$2")
	fi
	folder=$(mktemp -d) && cd "$folder" || return
	trap 'rm -r "$folder"' EXIT

	read -ra all <<<"${ROUNDS[*]}"
	echo "TAP version 13"
	echo "1..${#all[@]}"
	for round in "${ROUNDS[@]}"; do
		# shellcheck disable=SC2086
		run_round $round || status=1
	done
	return $status
}
