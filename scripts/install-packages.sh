#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   install-packages.sh PURPOSE...     the keys of the table below
#
# Installs the Debian packages that these purposes still lack. None of them has
# a hook that writes to /boot; the guests' kernels and busybox are only
# unpacked, by selftests/vm/kernel.sh.
set -euo pipefail

declare -A packages=(
	[guests]="gcc gcc-12 make libc6-dev libelf-dev pahole debian-archive-keyring
		  xz-utils kmod patch python3 iproute2 procps jq
		  qemu-system-x86 ibverbs-providers libibverbs-dev librdmacm-dev libmnl-dev"
	[tests]="gcc-i686-linux-gnu libc6-dev-i386-cross g++ pkgconf liburing-dev
		 qperf tcpdump psmisc iputils-ping python3-yaml"
	[debug]="bc bison flex libssl-dev perl"
	[bench]="g++ pkgconf liburing-dev qperf"
	[lint]="git lua-check mypy perl shellcheck sparse"
	[fuzz]="clang libclang-rt-dev llvm make"
	[manual]="bash-completion mandoc python3-jsonschema python3-yaml"
	[wireshark]="tshark"
	[deb]="build-essential debhelper libmnl-dev"
	[rpm]="gcc make libc6-dev libmnl-dev rpm"
	[install]="lintian pkgconf python3"
	[arm64]="gcc-aarch64-linux-gnu"
	[packages]="debootstrap debian-archive-keyring git"
)

installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		sh -c "$1"
	elif ! command -v sudo >/dev/null || ! sudo sh -c "$1"; then
		printf 'Run this as root, and then try again:\n\n\t%s\n\n' "$1" >&2
		exit 1
	fi
}

if ! command -v apt-get >/dev/null; then
	echo "The guests are made from Debian's packages, and this host has no apt." >&2
	exit 1
fi

install_missing() {
	local install="apt-get install -q -y --no-install-recommends --no-remove --no-upgrade"
	local package missing=()

	for package; do
		installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "installing ${missing[*]}"
	as_root "apt-get update -q && DEBIAN_FRONTEND=noninteractive $install ${missing[*]}"
}

wanted=()
for purpose; do
	# shellcheck disable=SC2206 # The table's values are lists of words.
	wanted+=(${packages[$purpose]})
	# This package's name has the version of the release's Python.
	if [ "$purpose" = tests ]; then
		install_missing python3
		wanted+=("lib$(py3versions -d)-testsuite")
	fi
done
install_missing "${wanted[@]}"
