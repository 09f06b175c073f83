#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   as-user COMMAND...    run it as programs are run: by an ordinary user, under a memory limit
set -euo pipefail

root=/run/rds-bench-cgroup
group=$root/rds-bench

if [ ! -d "$group" ]; then
	mkdir -p "$root"
	mountpoint -q "$root" || mount -t cgroup2 none "$root"
	echo +memory >"$root/cgroup.subtree_control"
	mkdir -p "$group"
	echo 1G >"$group/memory.max"
	# Without udev, which does this elsewhere, only root could use raw verbs.
	chmod a+rw /dev/infiniband/uverbs* /dev/infiniband/rdma_cm
fi
echo $$ >"$group/cgroup.procs"
exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
