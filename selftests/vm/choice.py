# SPDX-License-Identifier: GPL-2.0
"""Chooses the test programs for a boot, when the command line names none.

A brief run (--brief) saves time by running most programs on only one of two kernels: the main
kernel, or the checking kernel, which is the same source built with debug.config. The other kernels
run only the programs whose results can depend on the kernel's version.
"""

from .pair import Setup
from .stage import KERNELS, Stage

MAIN_KERNEL = KERNELS[0]
NOT_WHEN_CHECKING = ("outside/kernel", "local32/", "pair/tools-ctl", "pair/tools-qualify")
# These programs wait for outages and time-outs. A brief run leaves them to the checking kernel,
# where they find the most bugs.
FAULTS = ("pair/chaos", "pair/dead", "pair/first_contact", "pair/idle", "pair/moved",
          "pair/outage", "pair/race", "pair/restart", "pair/srq", "pair/wire_tcp_loss")
# These programs take too long for any brief run. pair/chaos covers some of the same faults: it also
# replaces adapters, cuts routes and loses packets.
SLOW = ("local/setup", "pair/adapter", "pair/bond", "pair/failover_tcp", "pair/overload",
        "pair/quota", "pair/route", "pair/route_delay", "pair/route_flap", "pair/storm",
        "pair/tools-classic", "pair/tools-qualify", "pair/tools-route")
# A brief run gives these programs to the checking kernel, because they need its fault injection or
# Soft-iWARP, or because they test lifetimes and locking.
WHEN_CHECKING = (*FAULTS, "kunit", "local/cache", "local/failing_info", "local/failing_memory",
                 "local/failing_message", "local/generic", "local/linger", "local/pool",
                 "local/random_caller", "local/region", "local/stale", "local/transfer",
                 "local/watch", "local/window", "local/window_race", "pair/bystander",
                 "pair/fabric", "pair/failure", "pair/message", "pair/replay", "pair/reset",
                 "pair/watch")
# A brief run also tries these basic programs against stock.
WITH_STOCK = ("pair/atomic", "pair/congestion", "pair/key", "pair/link", "pair/message",
              "pair/tools-ping", "pair/transfer", "pair/window", "pair/zerocopy")
RARELY_CHANGED = ("local32/", "outside/kernel")
# These programs unload stock. They run first, because the stock modules of Linux 7.3 can crash when
# they are unloaded after RDMA traffic.
RELOAD_STOCK = ("pair/changeover", "pair/stock_tcp")
# These programs open their own TCP connections to the RDS port. If stock on Linux 7.3 has no lane
# for such a connection, it keeps the connection and accepts no further ones.
BLOCK_NEWEST_STOCK = ("pair/health", "pair/wire_tcp")
# A brief run tries this program on both 6.12 and the main kernel, because stock changed after 6.12
# in how it treats TCP connections from the lower address. The program tries both orders of the
# addresses, so one order of the modules is enough.
STOCK_TCP = ("ours", "stock", "pair/stock_tcp")
# These programs exercise code that compat.h adapts, or a part of the kernel that has changed
# between the supported versions.
ON_OTHER_KERNELS = ("local/cache", "local/generic", "local/namespace", "local/pool",
                    "local/region", "local/settings", "local/socket", "local/transfer",
                    "local/zerocopy", "pair/cgroup", "pair/key", "pair/message", "pair/transfer",
                    "pair/uring", "pair/zerocopy")
# An adapter's quirks can change the results of these programs.
ON_ADAPTERS = ("pair/container", "pair/failure", "pair/hardware", "pair/key", "pair/message",
               "pair/transfer", "pair/window")
BRIEFLY_ON = {"mlx5": ("pair/container",), "irdma": ("pair/failure", "pair/hardware"),
              "bnxt_re": ("pair/hardware", "pair/transfer"), "qedr": ("pair/hardware",)}
# In a brief run, this adapter has bounce buffers.
BOUNCING = "bnxt_re"
# Only these programs run with bounce buffers. The others read the memory of an open window without
# syncing it first, and so would see stale data.
WITH_BOUNCE_BUFFERS = ("pair/hardware", "pair/message", "pair/transfer")
# This program gets a boot of its own, in which guest a has IPv6 off.
WITHOUT_IPV6 = "pair/no_ipv6"
# Only this program runs against the last release. The others would expect the released modules to
# behave like the current ones.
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
