#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# librds as `make install` leaves it. selftests/Makefile has installed it in lib/,
# built lib/caller.cc against that with pkg-config, and listed the functions that
# the compiler found in <rds.h>.
#
# The cases are called by name, which shellcheck cannot follow.
# shellcheck disable=SC2317
set -u

here=$(dirname "$0")/lib
libdir=$here/prefix/lib
CASES=(a_cxx_program_runs_with_the_shared_library a_cxx_program_runs_with_the_static_library
       the_shared_library_exports_the_headers_functions_versioned
       the_static_library_defines_no_other_name)

a_cxx_program_runs_with_the_shared_library() {
	[[ $(readelf -d "$here/caller-shared") == *'[librds.so.1]'* ]] &&
		[ "$(LD_LIBRARY_PATH=$libdir "$here/caller-shared")" = hello ]
}

a_cxx_program_runs_with_the_static_library() {
	[[ $(readelf -d "$here/caller-static") != *librds* ]] &&
		[ "$("$here/caller-static")" = hello ]
}

# Standard input is the header's functions, in any order.
is_the_interface() {
	[ -s "$here/functions" ] && diff <(sort "$here/functions") <(sort)
}

# The versions themselves are listed as symbols too.
the_shared_library_exports_the_headers_functions_versioned() {
	nm -Dj --defined-only "$libdir/librds.so.1" |
		sed -E '/^LIBRDS_/d; s/@@LIBRDS_[0-9.]+$//; t; s/$/ has no version/' |
		is_the_interface
}

the_static_library_defines_no_other_name() {
	nm -gj --defined-only "$libdir/librds.a" | is_the_interface
}

if (($#)); then
	if [[ $1 != -t || " ${CASES[*]} " != *" ${2-} "* ]]; then
		echo "usage: $0 [-t CASE], with one of: ${CASES[*]}" >&2
		exit 2
	fi
	CASES=("$2")
fi

echo "TAP version 13"
echo "1..${#CASES[@]}"
number=0 status=0
for name in "${CASES[@]}"; do
	number=$((number + 1))
	if output=$("$name" 2>&1); then
		echo "ok $number $name"
	else
		echo "# ${output//$'\n'/$'\n# '}"
		echo "not ok $number $name"
		status=1
	fi
done
exit $status
