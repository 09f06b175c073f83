# SPDX-License-Identifier: GPL-2.0
"""Which programs a run leaves out for their time, when none is asked for by name.

A brief run gives every program to the main kernel or to the checking kernel, which is made from
the same source. The other kernels get what can differ between kernels.
"""

from .pair import Setup
from .stage import KERNELS, Stage

MAIN_KERNEL = KERNELS[0]
NOT_WHEN_CHECKING = ("outside/kernel", "local32/", "pair/tools-ctl", "pair/tools-qualify")
# These test programs more than the modules, and starting a program is slow on the checking kernel.
USER_SPACE = ("local/library", "outside/", "pair/examples", "pair/library", "pair/runbook",
              "pair/tools-")
# These wait out outages and time-outs. They find most on the checking kernel, which runs them.
FAULTS = ("pair/adapter", "pair/chaos", "pair/dead", "pair/first_contact", "pair/idle",
          "pair/moved", "pair/outage", "pair/overload", "pair/race", "pair/restart", "pair/share",
          "pair/srq", "pair/storm", "pair/wire_tcp_loss")
# What every peer must get right.
WITH_STOCK = ("pair/atomic", "pair/congestion", "pair/key", "pair/link", "pair/message",
              "pair/stock_tcp", "pair/tools-ping", "pair/tools-qualify", "pair/transfer",
              "pair/window", "pair/zerocopy")
# Stock's TCP transport is what changes from one kernel to the next.
WITH_OLDER_STOCK = ("pair/stock_tcp",)
# These reach what compat.h adapts, or lean on a part of the kernel that has changed.
ON_OTHER_KERNELS = ("local/cache", "local/namespace", "local/pool", "local/region",
                    "local/settings", "local/socket", "local/transfer", "local/zerocopy",
                    "pair/cgroup", "pair/key", "pair/message", "pair/transfer", "pair/uring",
                    "pair/zerocopy")
# What an adapter's habits can change.
ON_ADAPTERS = ("pair/container", "pair/failure", "pair/hardware", "pair/key", "pair/message",
               "pair/transfer", "pair/window")
BRIEFLY_ON = {"mlx5": ("pair/container", "pair/key"), "irdma": ("pair/failure", "pair/hardware"),
              "bnxt_re": ("pair/hardware", "pair/transfer"), "qedr": ("pair/hardware",)}
# In a brief run, this one has bounce buffers.
BOUNCING = "bnxt_re"
# The others look into live windows without a sync.
WITH_BOUNCE_BUFFERS = ("pair/hardware", "pair/message", "pair/transfer")
# It gets a boot of its own, in which guest a has IPv6 off.
WITHOUT_IPV6 = "pair/no_ipv6"


def is_run(program: str, stage: Stage, setup: Setup, brief: bool) -> bool:
    stock = "stock" in setup.modules
    if setup.bounce and program not in WITH_BOUNCE_BUFFERS:
        return False
    if setup.adapter:
        return program in (BRIEFLY_ON[setup.adapter] if brief else ON_ADAPTERS)
    if program == WITHOUT_IPV6:
        return not stock and (stage.kernel == MAIN_KERNEL or not brief)
    if stage.checking:
        return not program.startswith(NOT_WHEN_CHECKING + (USER_SPACE if brief else ()))
    if not brief:
        return True
    if stage.kernel != MAIN_KERNEL:
        return program in (WITH_OLDER_STOCK if stock else ON_OTHER_KERNELS)
    if stock:
        return program in WITH_STOCK
    return program not in FAULTS and not program.startswith("local32/")
