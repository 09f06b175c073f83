# SPDX-License-Identifier: GPL-2.0
"""The time for which guests were busy. If they count instructions, those are its unit."""

import re

from vm.pair import Pair

CLOCK = re.compile(r"(now at|idle_sleeptime|iowait_sleeptime)\D*(\d+) nsecs")


def busy_time(pair: Pair) -> int:
    """In nanoseconds, of both together, interrupts included."""
    pair.require("read its clock", "grep -E '^now at|_sleeptime' /proc/timer_list", pair.guests)
    readings = CLOCK.findall("\n".join(pair.a.output + pair.b.output))
    return sum(int(value) if name == "now at" else -int(value) for name, value in readings)
