#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The kernel's own RDS selftest, from its source package: 50,000 messages over
# TCP between two namespaces. Guest b has no part.
# shellcheck source=lib/cases.bash
. "${0%/*}/lib/cases.bash"

MESSAGES=50000
SELFTEST=/host$(<"$LIB/kselftest-folder")/net/rds/test.py

# The selftest looks for tcpdump in /usr/sbin, and Debian has it in /usr/bin.
with_tcpdump_in_sbin() {
	# shellcheck disable=SC2016
	unshare --mount bash -ec '
		cd "$(mktemp -d)"
		mkdir sbin real-sbin
		mount --bind /usr/sbin real-sbin
		ln -s "$PWD"/real-sbin/* /usr/bin/tcpdump sbin
		mount --bind sbin /usr/sbin
		exec "$@"' - "$@"
}

selftest() {
	[ "$RDS_SIDE" = a ] || return 0
	succeeds with_tcpdump_in_sbin /usr/bin/python3 -B "$SELFTEST" -d "$(mktemp -d)" "$@"
	has "^done $MESSAGES $MESSAGES\$"
	has '^Success$'
}

case_clean_network() { selftest; }

# Per cent of the packets.
case_loss_corruption_and_duplication() { selftest -l 1 -c 1 -u 1; }

run_cases "$@" -- clean_network loss_corruption_and_duplication
