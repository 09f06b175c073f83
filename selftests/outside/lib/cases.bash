# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the programs in outside/ share. Each runs in both guests at once, defines
# a function case_NAME for each case, and ends with: run_cases "$@" -- NAME...
set -u

# The kernel's selftest ends processes by name, whoever started them.
if [ ! /proc/1/exe -ef /busybox ]; then
	echo "Bail out! This runs only in the guests of selftests/vm/run."
	exit 1
fi

SKIP=4
# shellcheck disable=SC2034
TIMEOUT=$((20 * RDS_SLOW)) LIB=$(realpath "${0%/*}/lib")
if [ "$RDS_SIDE" = a ]; then OTHER_SIDE=b; else OTHER_SIDE=a; fi

# Each case runs in a subshell, which these two end.

fail() {
	echo "# $*"
	tail -n 40 out | sed 's/^/#   /'
	exit 1
}

skip() {
	echo "$*" >reason
	exit $SKIP
}

# Runs a command that must succeed, with its output in the file "out".
succeeds() {
	"$@" >out 2>&1 || fail "$* ended with status $?"
}

has() {
	grep -Eq -- "$1" out || fail "the output lacks /$1/"
}

# The guests pass notes through the folder that both can write: tell TOPIC [TEXT].
tell() {
	echo "${2-}" >"$notes/draft-$RDS_SIDE"
	mv "$notes/draft-$RDS_SIDE" "$notes/$1-$RDS_SIDE"
}

# Prints the other guest's note on the topic $1. Fails if its case ends without one.
hear() {
	until [[ -e $notes/$1-$OTHER_SIDE || -e $notes/end-$OTHER_SIDE ]]; do
		sleep 0.1
	done
	cat "$notes/$1-$OTHER_SIDE" 2>/dev/null
}

run_case() {
	local number=$1 name=$2 status

	notes=/results/notes/${0##*/}/$name
	mkdir -p "$notes"
	: >out
	("case_$name")
	status=$?
	tell end
	hear end >/dev/null
	case $status in
	0) echo "ok $number $name" ;;
	"$SKIP") echo "ok $number $name # SKIP $(<reason)" ;;
	*) echo "not ok $number $name" && return 1 ;;
	esac
}

run_cases() {
	local name number=0 status=0

	if [ "$1" = -- ]; then
		shift
	elif [[ $1 == -t && " ${*:4} " == *" $2 "* ]]; then
		set -- "$2"
	else
		echo "usage: $0 [-t CASE]" >&2
		return 2
	fi
	cd "$(mktemp -d)" || return
	echo "TAP version 13"
	echo "1..$#"
	for name; do
		run_case $((++number)) "$name" || status=1
	done
	return $status
}
