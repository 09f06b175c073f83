#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   build.sh KDIR OUT
#
# Builds OUT/rdma_rxe.ko for the main or the checking kernel. It is the kernel's own Soft-RoCE, with
# hooks.patch applied and the C files of this folder added.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
kdir=$1
out=$(realpath -m "$2")
source=$("$here/../kernel.sh" source)

mkdir -p "$out"
exec 9<"$out"
flock 9

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
cp "$source"/drivers/infiniband/sw/rxe/{Makefile,*.[ch]} "$here"/{Kbuild,*.[ch]} "$fresh"
if ! patch -s -p1 -d "$fresh" --no-backup-if-mismatch <"$here/hooks.patch"; then
	echo "$here/hooks.patch does not fit the Soft-RoCE of $source" >&2
	exit 1
fi

# Copy only the files that have changed, so that make does not compile the others again.
for file in "$fresh"/*; do
	cmp -s "$file" "$out/${file##*/}" || cp "$file" "$out"
done
unset MAKEFLAGS MAKELEVEL
make -s -j"$(nproc)" -C "$kdir" M="$out" modules 2>&1 | sed -e '/^Skipping BTF generation/d' \
	-e '/^warning: pahole version differs/,+2d' >&2
