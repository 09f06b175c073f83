# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Functions that unpack packages of any Debian release, whatever release the host runs. They give
# apt package lists of its own, and install nothing.

# Points apt, in this shell, at the release $1 for the architecture $2. Its package lists go to the
# folder $3.
use_release() {
	local release=$1 arch=$2 folder=$3 mirror=${RDS_MIRROR:-http://deb.debian.org}
	local key="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

	mkdir -p "$folder/lists/partial"
	cat >"$folder/sources.list" <<-END
		deb $key $mirror/debian $release main
		deb $key $mirror/debian-security $release-security main
	END
	[ "$release" != trixie ] || cat >>"$folder/sources.list" <<-END
		deb $key $mirror/debian trixie-backports main
		deb-src $key $mirror/debian trixie-backports main
	END
	cat >"$folder/apt.conf" <<-END
		Dir::Etc::SourceList "$folder/sources.list";
		Dir::Etc::SourceParts "/dev/null";
		Dir::State::Lists "$folder/lists";
		Dir::State::Status "/dev/null";
		Dir::Cache "$folder";
		APT::Architecture "$arch";
		APT::Architectures { "$arch"; };
		APT::Sandbox::User "$(id -un)";
	END
	export APT_CONFIG=$folder/apt.conf
	apt-get update -qq --error-on=any >&2
}

# Prints the direct dependencies of package $1 whose names start with $2.
depends() {
	apt-cache depends "$1" | awk -v want="^$2" '/Depends:/ && $2 ~ want { print $2 }'
}

# Prints the package with the highest version in its name, of those that match $1.
newest() {
	apt-cache pkgnames | grep -Ex "$1" | sort -V | tail -1 | grep . ||
		{ echo "Debian has no package like $1" >&2 && false; }
}

# Unpacks the packages $2... into the folder $1.
unpack() {
	local root=$1
	shift
	mkdir -p "$root/debs"
	(cd "$root/debs" && apt-get download -qq "$@" >&2)
	printf '%s\0' "$root"/debs/*.deb | xargs -0 -P "$(nproc)" -I{} dpkg -x {} "$root"
	rm -r "$root/debs"
}

# Makes the programs in the folders $2... use the newer libraries that are unpacked in $1. Each
# program is replaced by a script that starts it through the dynamic loader in $1.
use_own_libraries() {
	local libraries=$1/usr/lib/x86_64-linux-gnu program
	shift
	find "$@" -type f -executable ! -name '*.so*' | while read -r program; do
		[ "$(head -c 4 "$program")" = $'\177ELF' ] || continue
		mv "$program" "$program.elf"
		cat >"$program" <<-END
			#!/bin/sh
			exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \\
				--argv0 "\$0" "$program.elf" "\$@"
		END
		chmod +x "$program"
	done
}
