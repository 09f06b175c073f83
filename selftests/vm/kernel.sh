#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Provides the kernels that the guests boot. Debian's packages are unpacked into
# a cache, never installed, so the host's kernel and /boot stay as they are. The
# newest point release is fetched once; delete its folder to get a later one.
#
#   kernel.sh 6.1|6.12|6.18|7.3|rt
#                              print a folder with vmlinuz, build/ and root/lib/modules/;
#                              rt is 7.3 with PREEMPT_RT
#   kernel.sh debug            the same for the checking kernel, without root/
#   kernel.sh arm64 6.1|6.12   print a folder with build/ for that kernel on arm64
#   kernel.sh prepared FILE [MAKE ARGUMENT...]
#                              print a folder with build/ for a 7.3 that has only the
#                              options in FILE; modules compile there, but it has no image
#   kernel.sh source           print the folder of the 7.3 source
#   kernel.sh busybox          print a folder with a static bin/busybox
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
cache=${RDS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rds}
# shellcheck source=archive.bash
. "$here/archive.bash"
unset MAKEFLAGS MAKELEVEL

main_series=7.3
# This project is written without sight of the kernel's own RDS.
unwanted=(--exclude='*/net/rds/*.[ch]' --exclude='*/drivers/gpu/*.[ch]')

say() { echo "kernel: $*" >&2; }

# Runs $2... to fill the cache's folder $1, unless an earlier run has finished that.
cached() {
	local dir=$cache/$1
	shift
	mkdir -p "$cache"
	(
		flock 9
		[ ! -e "$dir/.complete" ] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		"$@" "$dir"
		rm -rf "$dir/apt"
		touch "$dir/.complete"
	) 9>"$dir.lock"
	echo "$dir"
}

# Prints the newest of Debian's kernel releases in the series $1, of the flavour $2.
newest_release() {
	local image

	image=$(newest "linux-image-${1/./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9.]+)-$2")
	echo "${image#linux-image-}"
}

unpack_image() {
	local release=$1 dir=$2 root=$2/root image
	local -a parts

	say "fetching Debian's $release"
	mapfile -t parts < <(depends "linux-image-$release" "linux-(base|binary|modules)-[0-9]")
	unpack "$root" "linux-image-$release" "${parts[@]}"
	if [ -d "$root/usr/lib/modules" ]; then
		mkdir -p "$root/lib"
		ln -sfn ../usr/lib/modules "$root/lib/modules"
	fi
	/sbin/depmod -b "$root" "$release"
	image=root/boot/vmlinuz-$release
	[ -f "$dir/$image" ] || image=root/lib/modules/$release/vmlinuz
	ln -s "$image" "$dir/vmlinuz"
}

# The headers expect to be installed under /usr/src. With their vmlinux, Kbuild would make BTF.
adopt_headers() {
	local release=$1 dir=$2

	ln -s "root/usr/src/linux-headers-$release" "$dir/build"
	sed -i "s|\([ =]\)/usr/src/|\1$dir/root/usr/src/|" "$dir/build/Makefile"
	rm -f "$dir/build/vmlinux"
}

unpack_headers() {
	local release=$1 dir=$2
	local -a support

	mapfile -t support < <(depends "linux-headers-$release" 'linux-(headers|kbuild)')
	unpack "$dir/root" "linux-headers-$release" "${support[@]}"
	adopt_headers "$release" "$dir"
}

fetch_debian12() {
	local series=$1 dir=$2 release

	use_release bookworm amd64 "$dir/apt"
	release=$(newest_release "$series" amd64)
	unpack_image "$release" "$dir"
	unpack_headers "$release" "$dir"
}

# Debian 13's compiler, made to run on Debian 12 as well.
fetch_compiler() {
	local dir=$1

	use_release trixie amd64 "$dir/apt"
	unpack "$dir" {gcc,cpp}-14-x86-64-linux-gnu libgcc-14-dev libc6 libelf1t64 libssl3t64 \
		libisl23 libmpc3 libmpfr6 libgmp10
	use_own_libraries "$dir" "$dir/usr/bin" "$dir/usr/libexec"
}

fetch_debian13() {
	local series=$1 flavour=$2 dir=$3 release compiler

	compiler=$(cached gcc-14 fetch_compiler)
	use_release trixie amd64 "$dir/apt"
	release=$(newest_release "$series" "$flavour")
	unpack_image "$release" "$dir"
	unpack_headers "$release" "$dir"
	use_own_libraries "$compiler" "$dir"/root/usr/lib/linux-kbuild-*
	echo "CC = $compiler/usr/bin/x86_64-linux-gnu-gcc-14" >>"$dir/build/.kernelvariables"
}

# Debian keeps the images of older backports, but not their headers. So those are made
# from the source. They list no symbols: only loading a module shows that it lacks none.
fetch_without_headers() {
	local series=$1 dir=$2 release
	local -a make=(make -s -j"$(nproc)" -C "$dir/source" O="$dir/build")

	use_release trixie amd64 "$dir/apt"
	release=$(newest_release "$series" amd64)
	unpack_image "$release" "$dir"
	(cd "$dir/apt" && apt-get source -qq --download-only --only-source \
		"linux=$(apt-cache show "linux-image-$release" | sed -n 's/^Version: //p')" >&2)
	mkdir "$dir/source" "$dir/build"
	tar -xf "$dir"/apt/linux_*.orig.tar.xz -C "$dir/source" --strip-components=1 "${unwanted[@]}"
	cp "$dir/root/boot/config-$release" "$dir/build/.config"
	"${make[@]}" KERNELRELEASE="$release" olddefconfig modules_prepare >&2
	sed -i "1i export KERNELRELEASE = $release\nexport KBUILD_MODPOST_WARN = 1" "$dir/build/Makefile"
}

# Only one package differs from those of the native kernel, whose build tools run on this host.
fetch_arm64() {
	local series=$1 dir=$2 native release

	native=$("$0" "$series")
	release=$(basename "$native"/root/lib/modules/*-amd64 -amd64)-arm64
	say "fetching the headers of Debian's $release"
	use_release bookworm arm64 "$dir/apt"
	unpack "$dir/root" "linux-headers-$release"
	mkdir -p "$dir/root/usr/lib"
	ln -s "$native"/root/usr/src/linux-headers-*-common "$dir/root/usr/src"
	ln -s "$native"/root/usr/lib/linux-kbuild-* "$dir/root/usr/lib"
	adopt_headers "$release" "$dir"
}

fetch_source() {
	local dir=$1

	say "fetching the $main_series source"
	use_release trixie amd64 "$dir/apt"
	unpack "$dir/apt" "linux-source-$main_series"
	tar -xf "$dir/apt/usr/src/linux-source-$main_series.tar.xz" -C "$dir" \
		--strip-components=1 "${unwanted[@]}"
}

kernel_source() {
	cached "source-$main_series" fetch_source
}

# The arguments between the first and the folder are for make.
configure() {
	local config=$1 dir=${!#} source

	source=$(kernel_source)
	make -s -C "$source" O="$dir/build" "${@:2:$#-2}" KCONFIG_ALLCONFIG="$config" allnoconfig >&2
}

build_debug() {
	local dir=$1

	say "building the checking kernel, once; this takes a quarter of an hour on two cores"
	configure "$here/debug.config" "$dir"
	make -C "$dir/build" -j"$(nproc)" bzImage modules |
		awk 'NR % 200 == 0 { print "kernel: " NR " files built"; fflush() }' >&2
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
}

prepare() {
	say "preparing ${1##*/}"
	configure "$@"
	make -s -j"$(nproc)" -C "${!#}/build" "${@:2:$#-2}" modules_prepare >&2
}

options_digest() {
	grep ^CONFIG "$1" | sort | sha256sum | cut -c1-8
}

# Installing this package would make Debian rebuild the initramfs in /boot.
fetch_busybox() {
	use_release bookworm amd64 "$1/apt"
	unpack "$1" busybox-static
}

case ${1-} in
6.1 | 6.12) cached "$1" fetch_debian12 "$1" ;;
6.18) cached "$1" fetch_without_headers "$1" ;;
"$main_series") cached "$1" fetch_debian13 "$1" amd64 ;;
rt) cached "$main_series-rt" fetch_debian13 $main_series rt-amd64 ;;
debug) cached "debug-$main_series-$(options_digest "$here/debug.config")" build_debug ;;
arm64) cached "$2-arm64" fetch_arm64 "$2" ;;
prepared)
	cached "prepared-$main_series-$(options_digest "$2")" prepare "$(realpath -e "$2")" "${@:3}"
	;;
source) kernel_source ;;
busybox) cached busybox fetch_busybox ;;
*)
	echo "usage: $0 6.1|6.12|6.18|$main_series|rt|debug|source|busybox," \
		"or $0 arm64 6.1|6.12, or $0 prepared FILE [MAKE ARGUMENT...]" >&2
	exit 2
	;;
esac
