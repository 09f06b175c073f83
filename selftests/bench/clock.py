# SPDX-License-Identifier: GPL-2.0
"""Reads the guests' busy time. Under QEMU's -icount, each nanosecond is one instruction."""

from vm.pair import Pair

# The unit of /proc/stat, which is the only source of idle time that every kernel has.
TICK_NS = 10**7


def busy_time(pair: Pair) -> int:
    """Returns both guests' total busy time in nanoseconds, interrupts included, to a tick."""
    pair.require("read its clock",
                 "awk '/^now at/ { print $3; nextfile } /^cpu / { print $5 + $6; nextfile }' "
                 "/proc/timer_list /proc/stat", pair.guests)
    return sum(int(now) - int(idle) * TICK_NS
               for now, idle in (guest.output for guest in pair.guests))
