#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The kernel's own RDS selftest, from its source package: 50,000 messages over
# TCP between two namespaces. It needs one guest, so each makes a run of its own.
# shellcheck source=lib/cases.bash
. "${0%/*}/lib/cases.bash"

MESSAGES=50000
SELFTEST=/host$(<"$LIB/kselftest-folder")/net/rds/test.py

# The selftest looks for tcpdump in /usr/sbin, and Debian has it in /usr/bin.
# It also leaves its namespaces behind, which end with these mounts.
with_its_own_mounts() {
	# shellcheck disable=SC2016
	unshare --mount bash -ec '
		cd "$(mktemp -d)"
		mkdir sbin real-sbin
		mount --bind /usr/sbin real-sbin
		ln -s "$PWD"/real-sbin/* /usr/bin/tcpdump sbin
		mount --bind sbin /usr/sbin
		mount --mkdir -t tmpfs tmpfs /run/netns
		exec "$@"' - "$@"
}

case_clean_in_a_and_faulty_in_b() {
	local -a faults=()

	# Loss, corruption and duplication, in per cent of the packets.
	[ "$RDS_SIDE" = a ] || faults=(-l 1 -c 1 -u 1)
	succeeds with_its_own_mounts /usr/bin/python3 -B "$SELFTEST" -d "$(mktemp -d)" "${faults[@]}"
	has "^# done $MESSAGES $MESSAGES\$"
	has '^# Success$'
}

run_cases "$@" -- clean_in_a_and_faulty_in_b
