# SPDX-License-Identifier: GPL-2.0
"""Which programs a run leaves out for their time, when none is asked for by name."""

from .stage import KERNELS, Stage

NOT_WHEN_CHECKING = ("outside/kernel", "local32/", "pair/tools-ctl")
# These test programs more than the modules, and starting a program is slow on the checking kernel.
USER_SPACE = ("local/library", "outside/", "pair/examples", "pair/library", "pair/runbook",
              "pair/tools-")
# These wait out outages and time-outs. They find most on the checking kernel, which runs them.
FAULTS = ("pair/adapter", "pair/chaos", "pair/dead", "pair/first_contact", "pair/idle",
          "pair/moved", "pair/outage", "pair/overload", "pair/race", "pair/restart", "pair/share",
          "pair/srq", "pair/storm", "pair/wire_tcp_loss", "local32/absent")
# What every peer must get right, on every kernel.
BASICS = ("pair/atomic", "pair/congestion", "pair/key", "pair/link", "pair/message",
          "pair/tools-ping", "pair/transfer", "pair/window", "pair/zerocopy")
MAIN_KERNEL = KERNELS[0]
# It gets a boot of its own, in which guest a has IPv6 off.
WITHOUT_IPV6 = "pair/no_ipv6"


def is_run(program: str, stage: Stage, modules: tuple[str, str], brief: bool) -> bool:
    if program == WITHOUT_IPV6:
        return "stock" not in modules and (stage.kernel == MAIN_KERNEL or not brief)
    if stage.checking:
        return not program.startswith(NOT_WHEN_CHECKING + (USER_SPACE if brief else ()))
    if not brief:
        return True
    basic = program in BASICS or program.startswith("local/")
    if "stock" in modules:
        return basic and stage.kernel == MAIN_KERNEL
    return program not in FAULTS if stage.kernel == MAIN_KERNEL else basic
