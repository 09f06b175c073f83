#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   build-debs.sh OUT
#
# Builds the Debian packages in OUT. dpkg-buildpackage cleans its tree, and
# writes into it and beside it, so it gets a copy.
set -euo pipefail

top=$(dirname "$(dirname "$(realpath "$0")")")
out=$(realpath -m "$1")

mkdir -p "$out"
exec 9<"$out"
flock 9

rm -rf "$out/source"
rm -f "$out"/*.{deb,dsc,tar.xz,buildinfo,changes}
mkdir "$out/source"
cd "$top"
cp -r CHANGELOG.md COPYING COPYING.MIT Documentation Makefile README.md \
	debian docs examples include lib man net scripts tools "$out/source"

cd "$out/source"
# What was given to the make above us is not meant for the packages.
unset MAKEFLAGS MAKELEVEL
if ! DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS-}" dpkg-buildpackage --no-sign \
	>"$out/log" 2>&1; then
	cat "$out/log" >&2
	exit 1
fi
cd "$out"
rm -r source
