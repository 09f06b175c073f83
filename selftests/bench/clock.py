# SPDX-License-Identifier: GPL-2.0
"""Reads the guests' busy time. On guests that count instructions, a nanosecond is one of them."""

from vm.pair import Pair

# The unit of /proc/stat, which has the only account of idle time that every kernel shows.
TICK_NS = 10**7


def busy_time(pair: Pair) -> int:
    """The sum for both guests, in nanoseconds, with interrupts. It is accurate to a tick."""
    pair.require("read its clock",
                 "awk '/^now at/ { print $3; nextfile } /^cpu / { print $5 + $6; nextfile }' "
                 "/proc/timer_list /proc/stat", pair.guests)
    return sum(int(now) - int(idle) * TICK_NS
               for now, idle in (guest.output for guest in pair.guests))
