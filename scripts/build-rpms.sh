#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   build-rpms.sh OUT
#
# Builds the RPM packages in OUT, with a source package that an RPM distribution can rebuild.
set -euo pipefail

top=$(dirname "$(dirname "$(realpath "$0")")")
out=$(realpath -m "$1")
spec=$top/rpm/rds-linux.spec
name=$(rpmspec --query --srpm --queryformat '%{NAME}-%{VERSION}' "$spec")

mkdir -p "$out"
exec 9<"$out"
flock 9

rm -rf "$out/work" "$out"/*.rpm
mkdir -p "$out/work/SOURCES"
tar -czf "$out/work/SOURCES/$name.tar.gz" -C "$top" --transform "s|^|$name/|S" \
	CHANGELOG.md COPYING COPYING.MIT Documentation Makefile README.md \
	docs examples include lib man net rpm scripts tools

# What was given to the make above us is not meant for the packages.
unset MAKEFLAGS MAKELEVEL
# On Debian, rpm does not know what is installed.
if ! rpmbuild -ba --nodeps --define "_topdir $out/work" "$spec" >"$out/log" 2>&1; then
	cat "$out/log" >&2
	exit 1
fi
mv "$out"/work/RPMS/*/*.rpm "$out"/work/SRPMS/*.rpm "$out"
rm -r "$out/work"
