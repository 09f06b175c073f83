#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   stage.sh DESTDIR VERSION HOOK...
#
# Lays out the DKMS package, for Debian and for RPM. Each HOOK is a path at which the
# distribution runs a program when a kernel is installed.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
destdir=$1
version=$2
shift 2
source=$destdir/usr/src/rds-linux-$version

# Installs the file $2 as $3 with the mode $1, and fills in the version.
place() {
	sed "s/@VERSION@/$version/" "$here/$2" | install -D -m "$1" /dev/stdin "$3"
}

place 644 dkms.conf "$source/dkms.conf"
cp -r "$here/../../net" "$here/../../include" "$source"
place 755 dkms-install "$destdir/usr/lib/rds-linux/dkms-install"
for hook; do
	place 755 kernel-hook "$destdir$hook"
done

# Our rds has the version of the kernel's own, and DKMS installs only what it takes to be newer.
echo rds-linux_version-override |
	install -D -m 644 /dev/stdin "$destdir/usr/share/dkms/modules_to_force_install/rds-linux.force"
