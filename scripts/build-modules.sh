#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   build-modules.sh KDIR OUT [MAKE ARGUMENT...]
#
# Builds the modules in OUT/net/rds. Kbuild writes beside the sources, so each
# kernel gets a tree of links to them, and the builds for several can coexist.
set -euo pipefail

top=$(dirname "$(dirname "$(realpath "$0")")")
kdir=$1
out=$(realpath -m "$2")
shift 2

if [ ! -e "$kdir/Makefile" ]; then
	cat >&2 <<-END
		There are no kernel headers in $kdir.
		For the running kernel: apt-get install linux-headers-$(uname -r)
		For another: make modules KDIR=<its kbuild folder>
	END
	exit 1
fi

mkdir -p "$out"
exec 9<"$out"
flock 9

find "$out" -type l -delete
for folder in net include; do
	[ ! -d "$top/$folder" ] || cp -rs "$top/$folder" "$out"
done
unset MAKEFLAGS MAKELEVEL
make -s -j"$(nproc)" -C "$kdir" M="$out/net/rds" "$@" modules 2>&1 |
	sed -u -e '/^Skipping BTF generation/d' \
		-e '/^warning: pahole version differs/,+2d' -e "s|$out/||g" >&2
