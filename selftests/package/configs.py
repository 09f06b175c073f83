# SPDX-License-Identifier: GPL-2.0
"""Compiles the modules for kernels that are configured unlike Debian's.

Finding undefined symbols normally needs the kernel's Module.symvers, but only a whole build of the
kernel gives that, which takes too long. Instead, we ask Kbuild which files it would compile, and
how. The files that may export a symbol that the modules use are run through the preprocessor, which
shows what they really export in that configuration.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from vm.stage import BUILD, TOP, fetch

from .tally import NICE, Tally, expect, expect_options, output_of

# Matches the warnings that modpost prints only because Module.symvers is missing.
NO_SYMVERS = re.compile(r"^WARNING: (\S*Module\.symvers is missing.*(\n +.*)*"
                        r"|modpost: (.* undefined!|suppressed \d+ unresolved symbol .*))\n", re.M)
COMPILATION = re.compile(r"; (\S*gcc) -Wp,-MMD,\S+ ([^;]*) -c -o \S+ (/\S+\.[cS])\b")
EXPORT = re.compile(r"\bEXPORT_\w+\(([^,)]+)")
PART = re.compile(r'^# *include "(\S+\.c)"', re.M)
EXPORTED = re.compile(r"__export_symbol_(\w+)")
# The symbols of static calls and tracepoints have these prefixes, which the source leaves out.
PREFIX = re.compile(r"^__(SC[KT]__(tp_func_)?|tracepoint_)")


@dataclass(frozen=True)
class Config:
    name: str
    modules: tuple[str, ...] = ("rds", "rds_rdma", "rds_tcp")
    arch: str = "x86"
    tools: str = ""

    @property
    def file(self) -> Path:
        return Path(__file__).with_name("kernels") / f"{self.name}.config"

    @property
    def for_make(self) -> tuple[str, str]:
        return f"ARCH={self.arch}", f"CROSS_COMPILE={self.tools}"

    @property
    def out(self) -> Path:
        return BUILD / "configs" / self.name

    def kernel(self) -> Path:
        return fetch("prepared", str(self.file), *self.for_make) / "build"

    def built(self) -> list[Path]:
        return sorted(self.out.glob("net/rds/*.ko"))


CONFIGS = (Config("bare", modules=("rds", "rds_tcp")), Config("rdma"),
           Config("64k-pages", arch="arm64", tools="aarch64-linux-gnu-"))


def compiles_in_silence(config: Config) -> None:
    expect_options(config.file, config.kernel())
    # Start from nothing, because a file that is not compiled again shows no warnings.
    shutil.rmtree(config.out, ignore_errors=True)
    output = output_of(*NICE, TOP / "scripts/build-modules.sh", config.kernel(), config.out,
                       "W=1", "KBUILD_MODPOST_WARN=1", *config.for_make)
    expect("the build's output", NO_SYMVERS.sub("", output), "")
    expect("the modules", tuple(module.stem for module in config.built()), config.modules)


def may_export(source: Path, names: Collection[str], includers: tuple[Path, ...] = ()) -> bool:
    # A file may include itself.
    if source.resolve() in includers:
        return False
    # A generated file does not exist yet.
    text = source.read_text(errors="replace") if source.exists() else ""
    return (any(name in names or "##" in name for name in EXPORT.findall(text))
            or any(may_export(source.parent / part, names, (*includers, source.resolve()))
                   for part in PART.findall(text)))


def kernel_exports(config: Config, symbols: Collection[str]) -> set[str]:
    """Returns symbols that this kernel would export, including all such among `symbols`."""
    in_kernel = (*NICE, "env", "-C", str(config.kernel()), "-u", "MAKEFLAGS", "-u", "MAKELEVEL")
    plan = output_of(*in_kernel, "make", "--dry-run", *config.for_make, ".")
    names = {PREFIX.sub("", symbol) for symbol in symbols}
    commands = [(*in_kernel, compiler, *shlex.split(options), "-E", source)
                for compiler, options, source in COMPILATION.findall(plan)
                if may_export(Path(source), names)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda command: EXPORTED.findall(output_of(*command)), commands)
        return {symbol for some in found for symbol in some}


def uses_only_what_is_exported(config: Config) -> None:
    table = output_of(f"{config.tools}nm", *config.built())
    ours = set(re.findall(r" __ksymtab_(\w+)$", table, re.M))
    needed = set(re.findall(r" U (\S+)$", table, re.M)) - ours
    expect("whether the modules use the kernel", "sock_register" in needed, True)
    expect("undefined symbols", sorted(needed - kernel_exports(config, needed)), [])


def compile_all(tally: Tally) -> None:
    for config in CONFIGS:
        if tally.case(f"configs/{config.name}:no_warning", compiles_in_silence, config):
            tally.case(f"configs/{config.name}:no_undefined_symbol", uses_only_what_is_exported,
                       config)
