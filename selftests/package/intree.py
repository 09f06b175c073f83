# SPDX-License-Identifier: GPL-2.0
"""Puts net/rds into a kernel's tree as the manual says, and compiles that folder there."""

import os
import re
import shutil
from pathlib import Path

from vm.stage import BUILD, TOP, fetch

from .instructions import install_page
from .tally import NICE, Tally, expect, expect_options, output_of

CONFIG = Path(__file__).with_name("kernels") / "built-in.config"
FOLDER = BUILD / "configs/built-in"
TREE = FOLDER / "linux"
OUT = FOLDER / "out"


def make(*arguments: str) -> str:
    return output_of(*NICE, "env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s",
                     f"-j{os.cpu_count()}", "-C", TREE, f"O={OUT}", *arguments)


def drop_in() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    # A tree of symbolic links is cheap to make, and deleting from it spares the cached source.
    output_of("cp", "-rs", fetch("source"), TREE)
    output_of("env", "-C", TOP, f"LINUX={TREE}", "sh", "-ec", install_page("$LINUX"))


def no_warning() -> None:
    drop_in()
    expect("Kconfig's output", make(f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig"), "")
    expect_options(CONFIG, OUT)
    make("prepare")
    expect("the build's output", make("net/rds/"), "")


def initcalls() -> list[tuple[str, ...]]:
    """Returns the init function and initcall level of each built-in part, in link order."""
    table = output_of("nm", OUT / "net/rds/built-in.a")
    return re.findall(r" __initcall__\w+?_\d+_\d+_(\w+?)(\ds?)$", table, re.M)


def links_and_starts_in_order() -> None:
    """Links the parts together, because names that separate modules may share would then clash."""
    output_of("ld", "-r", "--whole-archive", OUT / "net/rds/built-in.a", "-o", FOLDER / "rds.o")
    # The RDMA connection manager and IPv6 also start at level 6, but are linked before us.
    expect("the initcalls", initcalls(),
           [("rds_init", "6"), ("rds_ib_init", "6"), ("rds_tcp_init", "6")])


def a_transport_can_be_a_module() -> None:
    output_of(TREE / "scripts/config", "--file", OUT / ".config", "--module", "RDS_TCP")
    make("olddefconfig", "prepare")
    expect("the build's output", make("net/rds/"), "")
    expect("the modules", (OUT / "net/rds/modules.order").read_text(), "net/rds/rds_tcp.o\n")
    expect("the initcalls", initcalls(), [("rds_init", "6"), ("rds_ib_init", "6")])


def compile_in_tree(tally: Tally) -> None:
    for case in (no_warning, links_and_starts_in_order, a_transport_can_be_a_module):
        if not tally.case(f"configs/built-in:{case.__name__}", case):
            break
