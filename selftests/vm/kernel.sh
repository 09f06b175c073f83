#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Provides the kernels that the guests boot. Debian's packages are unpacked into
# a cache, never installed, so the host's kernel and /boot stay as they are.
#
#   kernel.sh 6.1|6.12|debug   print a folder with vmlinuz, build/ and, for
#                              Debian's kernels, root/lib/modules/
#   kernel.sh arm64 6.1|6.12   print a folder with build/ for that kernel on arm64
#   kernel.sh prepared FILE [MAKE ARGUMENT...]
#                              print a folder with build/ for a 6.12 that has only the
#                              options in FILE; modules compile there, but it has no image
#   kernel.sh source           print the folder of the 6.12 source
#   kernel.sh busybox          print a folder with a static bin/busybox
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
cache=${RDS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rds}

say() { echo "kernel: $*" >&2; }

# Prints the direct dependencies of package $1 whose names start with $2.
depends() {
	apt-cache depends "$1" | awk -v want="^$2" '/Depends:/ && $2 ~ want { print $2 }'
}

# Unpacks the packages $2... into the folder $1.
unpack() {
	local root=$1 deb
	shift
	mkdir -p "$root/debs"
	(cd "$root/debs" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" >&2)
	for deb in "$root"/debs/*.deb; do
		dpkg -x "$deb" "$root"
	done
	rm -r "$root/debs"
}

# Runs $2... to fill the folder $1, unless an earlier run has finished that.
cached() {
	local dir=$1
	shift
	mkdir -p "$cache"
	(
		flock 9
		[ ! -e "$dir/.complete" ] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		"$@" "$dir"
		touch "$dir/.complete"
	) 9>"$dir.lock"
	echo "$dir"
}

fetch_debian() {
	local release=$1 dir=$2 root=$2/root
	local headers=linux-headers-$release
	local -a support

	say "fetching Debian's $release"
	mapfile -t support < <(depends "$headers" 'linux-(headers|kbuild)')
	unpack "$root" "linux-image-$release" "$headers" "${support[@]}"
	if [ -d "$root/usr/lib/modules" ]; then
		mkdir -p "$root/lib"
		ln -sfn ../usr/lib/modules "$root/lib/modules"
	fi
	/sbin/depmod -b "$root" "$release"
	# The headers expect to be installed under /usr/src.
	sed -i "s| /usr/src/| $root/usr/src/|" "$root/usr/src/$headers/Makefile"
	ln -s "root/usr/src/$headers" "$dir/build"
	ln -s "root/boot/vmlinuz-$release" "$dir/vmlinuz"
}

# Point releases come and go, so follow the metapackage $1.
debian_kernel() {
	local image
	image=$(depends "$1" linux-image)
	if [ -z "$image" ]; then
		say "apt knows no $1; this needs Debian 12 with its security updates"
		exit 1
	fi
	cached "$cache/${image#linux-image-}" fetch_debian "${image#linux-image-}"
}

# Only one package differs from those in the folder $1, whose build tools run on this host.
fetch_arm64() {
	local native=$1 dir=$2 root=$2/root headers=linux-headers-${2##*/}

	say "fetching Debian's $headers"
	# With package lists of its own, the host's apt need not know of arm64.
	mkdir -p "$dir/lists/partial"
	cat >"$dir/apt.conf" <<-END
		APT::Architecture "arm64";
		APT::Architectures { "arm64"; };
		APT::Sandbox::User "$(id -un)";
		Dir::State::Lists "$dir/lists";
		Dir::Cache "$dir/lists";
	END
	APT_CONFIG=$dir/apt.conf apt-get update -qq >&2
	APT_CONFIG=$dir/apt.conf unpack "$root" "$headers"
	rm -r "$dir/lists" "$dir/apt.conf"
	mkdir -p "$root/usr/lib"
	ln -s "$native"/root/usr/src/linux-headers-*-common "$root/usr/src"
	ln -s "$native"/root/usr/lib/linux-kbuild-* "$root/usr/lib"
	sed -i "s| /usr/src/| $root/usr/src/|" "$root/usr/src/$headers/Makefile"
	ln -s "root/usr/src/$headers" "$dir/build"
}

arm64_headers() {
	local native

	native=$("$0" "$1")
	cached "${native%-amd64}-arm64" fetch_arm64 "$native"
}

fetch_source() {
	local dir=$1

	say "fetching the 6.12 source"
	unpack "$dir/package" linux-source-6.12
	# This project is written without sight of the kernel's own RDS.
	tar -xf "$dir/package/usr/src/linux-source-6.12.tar.xz" -C "$dir" \
		--strip-components=1 --exclude='*/net/rds/*.[ch]' --exclude='*/drivers/gpu/*.[ch]'
	rm -r "$dir/package"
}

source_version() {
	apt-cache policy linux-source-6.12 | awk '$1 == "Candidate:" { print $2 }' | tr '~' -
}

kernel_source() {
	cached "$cache/source-$(source_version)" fetch_source
}

build_debug() {
	local source=$1 dir=$2
	local -a make=(make -C "$source" O="$dir/build")

	say "building the checking kernel, once; this takes a quarter of an hour on two cores"
	unset MAKEFLAGS MAKELEVEL
	"${make[@]}" -s KCONFIG_ALLCONFIG="$here/debug.config" allnoconfig >&2
	"${make[@]}" -j"$(nproc)" bzImage modules |
		awk 'NR % 200 == 0 { print "kernel: " NR " files built"; fflush() }' >&2
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
}

options_digest() {
	grep ^CONFIG "$1" | sort | sha256sum | cut -c1-8
}

debug_kernel() {
	local source options

	source=$(kernel_source)
	options=$(options_digest "$here/debug.config")
	cached "$cache/debug-$(source_version)-$options" build_debug "$source"
}

# The arguments between the first two and the folder are for make.
prepare() {
	local source=$1 config=$2 dir=${!#}
	local -a make=(make -s -j"$(nproc)" -C "$source" O="$dir/build" "${@:3:$#-3}")

	say "preparing ${config##*/}"
	unset MAKEFLAGS MAKELEVEL
	"${make[@]}" KCONFIG_ALLCONFIG="$config" allnoconfig >&2
	"${make[@]}" modules_prepare >&2
}

prepared_kernel() {
	local config source options

	config=$(realpath -e "$1")
	shift
	source=$(kernel_source)
	options=$(options_digest "$config")
	cached "$cache/prepared-$(source_version)-$options" prepare "$source" "$config" "$@"
}

# Installing this package would make Debian rebuild the initramfs in /boot.
fetch_busybox() {
	unpack "$1" busybox-static
}

case ${1-} in
6.1) debian_kernel linux-image-amd64 ;;
6.12) debian_kernel linux-image-6.12-amd64 ;;
debug) debug_kernel ;;
arm64) arm64_headers "${2-}" ;;
prepared) prepared_kernel "${@:2}" ;;
source) kernel_source ;;
busybox) cached "$cache/busybox" fetch_busybox ;;
*)
	echo "usage: $0 6.1|6.12|debug|source|busybox, or $0 arm64 6.1|6.12," \
		"or $0 prepared FILE [MAKE ARGUMENT...]" >&2
	exit 2
	;;
esac
