#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: as-user COMMAND...
#
# Runs COMMAND the way that real programs run: as an ordinary user, in a memory cgroup with a limit.
set -euo pipefail

root=/run/rds-bench-cgroup
group=$root/rds-bench

if [ ! -d "$group" ]; then
	mkdir -p "$root"
	mountpoint -q "$root" || mount -t cgroup2 none "$root"
	echo +memory >"$root/cgroup.subtree_control"
	mkdir -p "$group"
	echo 1G >"$group/memory.max"
	# The guests have no udev to do this, and without it only root could use raw verbs.
	chmod a+rw /dev/infiniband/uverbs* /dev/infiniband/rdma_cm
fi
echo $$ >"$group/cgroup.procs"
exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
