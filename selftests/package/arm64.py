# SPDX-License-Identifier: GPL-2.0
"""Cross-compiles the modules for arm64."""

import shutil

from vm.stage import BUILD, TOP, fetch

from .root import KERNELS
from .tally import NICE, Tally, expect, output_of

EM_AARCH64 = 183


def compiles_in_silence(kernel: str) -> None:
    out = BUILD / "arm64" / kernel
    # Start from nothing, because a file that is not compiled again shows no warnings.
    shutil.rmtree(out, ignore_errors=True)
    output = output_of(*NICE, TOP / "scripts/build-modules.sh", fetch("arm64", kernel) / "build",
                       out, "W=1", "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-")
    expect("the build's output", output, "")
    machines = [int.from_bytes(module.read_bytes()[18:20], "little")
                for module in out.glob("net/rds/*.ko")]
    expect("the modules' ELF machines", machines, [EM_AARCH64] * 3)


def cross_compile(tally: Tally) -> None:
    for kernel in KERNELS:
        tally.case(f"arm64/{kernel}:no_warning", compiles_in_silence, kernel)
