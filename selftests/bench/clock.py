# SPDX-License-Identifier: GPL-2.0
"""The time for which guests were busy. If they count instructions, those are its unit."""

from vm.pair import Pair

# In /proc/stat, which has the only account of idle time that every kernel shows.
TICK_NS = 10**7


def busy_time(pair: Pair) -> int:
    """In nanoseconds, of both together, interrupts included. It is right to a tick."""
    pair.require("read its clock",
                 "awk '/^now at/ { print $3; nextfile } /^cpu / { print $5 + $6; nextfile }' "
                 "/proc/timer_list /proc/stat", pair.guests)
    return sum(int(now) - int(idle) * TICK_NS
               for now, idle in (guest.output for guest in pair.guests))
