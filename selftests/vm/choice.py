# SPDX-License-Identifier: GPL-2.0
"""Chooses the programs for a boot, when none is asked for by name.

A brief run saves time by giving a program to the main kernel or to the checking kernel, which is
made from the same source. The other kernels get only what can differ between kernels.
"""

from .pair import Setup
from .stage import KERNELS, Stage

MAIN_KERNEL = KERNELS[0]
NOT_WHEN_CHECKING = ("outside/kernel", "local32/", "pair/tools-ctl", "pair/tools-qualify")
# These wait out outages and time-outs. They find most on the checking kernel, which runs them.
FAULTS = ("pair/chaos", "pair/dead", "pair/first_contact", "pair/idle", "pair/moved",
          "pair/outage", "pair/race", "pair/restart", "pair/srq", "pair/wire_tcp_loss")
# These take too long for any brief run. pair/chaos replaces adapters, cuts routes and loses
# packets too.
SLOW = ("local/setup", "pair/adapter", "pair/bond", "pair/failover_tcp", "pair/overload",
        "pair/quota", "pair/route", "pair/route_delay", "pair/route_flap", "pair/storm",
        "pair/tools-classic", "pair/tools-qualify", "pair/tools-route")
# A brief run of the checking kernel has these. They need its fault injection or Soft-iWARP, or they
# test lifetimes and locking.
WHEN_CHECKING = (*FAULTS, "kunit", "local/cache", "local/failing_info", "local/failing_memory",
                 "local/failing_message", "local/generic", "local/linger", "local/pool",
                 "local/random_caller", "local/region", "local/stale", "local/transfer",
                 "local/watch", "local/window", "local/window_race", "pair/bystander",
                 "pair/fabric", "pair/failure", "pair/message", "pair/replay", "pair/reset",
                 "pair/watch")
# The basics, which a brief run also tries against stock.
WITH_STOCK = ("pair/atomic", "pair/congestion", "pair/key", "pair/link", "pair/message",
              "pair/tools-ping", "pair/transfer", "pair/window", "pair/zerocopy")
RARELY_CHANGED = ("local32/", "outside/kernel")
# These go first, since stock 7.3 can crash when it is unloaded after RDMA traffic.
RELOAD_STOCK = ("pair/changeover", "pair/stock_tcp")
# These open streams by hand. Stock 7.3 holds one that it has no lane for, and accepts no more.
BLOCK_NEWEST_STOCK = ("pair/health", "pair/wire_tcp")
# Stock's TCP changed after 6.12, in what it does with the streams that the lower address opens.
# The program tries both orders of the addresses, so it needs only one order of the modules.
STOCK_TCP = ("ours", "stock", "pair/stock_tcp")
# These reach what compat.h adapts, or lean on a part of the kernel that has changed.
ON_OTHER_KERNELS = ("local/cache", "local/generic", "local/namespace", "local/pool",
                    "local/region", "local/settings", "local/socket", "local/transfer",
                    "local/zerocopy", "pair/cgroup", "pair/key", "pair/message", "pair/transfer",
                    "pair/uring", "pair/zerocopy")
# The programs whose results an adapter's quirks can change.
ON_ADAPTERS = ("pair/container", "pair/failure", "pair/hardware", "pair/key", "pair/message",
               "pair/transfer", "pair/window")
BRIEFLY_ON = {"mlx5": ("pair/container",), "irdma": ("pair/failure", "pair/hardware"),
              "bnxt_re": ("pair/hardware", "pair/transfer"), "qedr": ("pair/hardware",)}
# In a brief run, this adapter has bounce buffers.
BOUNCING = "bnxt_re"
# The other programs read live windows without a sync, which fails with bounce buffers.
WITH_BOUNCE_BUFFERS = ("pair/hardware", "pair/message", "pair/transfer")
# This program gets a boot of its own, in which guest a has IPv6 off.
WITHOUT_IPV6 = "pair/no_ipv6"
# Only this program knows the released modules. The others would take them for the current ones.
WITH_RELEASED = "pair/released"


def is_run(program: str, stage: Stage, setup: Setup, brief: bool) -> bool:
    stock = "stock" in setup.modules
    if "released" in setup.modules or program == WITH_RELEASED:
        return "released" in setup.modules and program == WITH_RELEASED
    if brief and program in SLOW:
        return False
    if setup.bounce and program not in WITH_BOUNCE_BUFFERS:
        return False
    if setup.adapter:
        return program in (BRIEFLY_ON[setup.adapter] if brief else ON_ADAPTERS)
    if program == WITHOUT_IPV6:
        return not stock and (stage.kernel == MAIN_KERNEL or not brief)
    if stage.checking:
        return program in WHEN_CHECKING if brief else not program.startswith(NOT_WHEN_CHECKING)
    if stock and stage.kernel in (MAIN_KERNEL, "rt") and program.startswith(BLOCK_NEWEST_STOCK):
        return False
    if not brief:
        return True
    if (*setup.modules, program) == STOCK_TCP:
        return stage.kernel in (MAIN_KERNEL, "6.12")
    if stage.kernel != MAIN_KERNEL:
        return not stock and program in ON_OTHER_KERNELS
    if stock:
        return program in WITH_STOCK
    return program not in FAULTS and not program.startswith(RARELY_CHANGED)
