#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The RDS cases of CPython's test_socket. They use 127.0.0.1, so guest b has no part.
# shellcheck source=lib/cases.bash
. "${0%/*}/lib/cases.bash"

CASES=8

# They skip, and so succeed, where there is no RDS.
case_test_socket() {
	[ "$RDS_SIDE" = a ] || return 0
	succeeds /usr/bin/python3 -m unittest -v -k '*RDS*' test.test_socket
	has "^Ran $CASES tests"
	has '^OK$'
}

run_cases "$@" -- test_socket
