# SPDX-License-Identifier: GPL-2.0
"""Two real hosts in place of the guests. Each has this checkout, built, at the same path."""

import os
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vm import Failure
from vm.guest import Guest
from vm.pair import Pair, Setup, describe, new_results_folder
from vm.stage import BUILD, HERE

ADDRESSES = ("RDS_A4", "RDS_B4", "RDS_A_TCP", "RDS_B_TCP")


class Host(Guest):
    """It has no console, and each job is a call of ssh."""

    def __init__(self, destination: str, side: str, results: Path, environment: dict[str, str]):
        # Every process of a job inherits this, and no other process has it.
        self.mark = secrets.token_hex(8)
        super().__init__(side, "", results,
                         environment | {"RDS_SIDE": side, "RDS_MARK": self.mark})
        self.ssh = ["ssh", destination, "bash"]
        self.console.touch()

    def __str__(self) -> str:
        return f"{self.ssh[1]} ({self.modules})"

    def launch(self, script: Path) -> None:
        with script.open() as text:
            subprocess.Popen(["sh", "-c", '"$@"; echo "@@done job $?"', "sh", *self.ssh],
                             stdin=text, stdout=self.far_end.fileno(), stderr=subprocess.STDOUT)

    def request(self, line: str) -> None:
        if line == "sweep":
            subprocess.run(self.ssh, text=True, stderr=subprocess.DEVNULL, input=(
                f"grep -lzx RDS_MARK={self.mark} /proc/*/environ | cut -d/ -f3 | xargs -r kill"))

    def last_words(self) -> list[str]:
        return self.output[-200:]


def environment_of(setup: Setup) -> dict[str, str]:
    if missing := [name for name in ADDRESSES if name not in os.environ]:
        raise Failure(f"set {', '.join(missing)}, as in docs/testing.md")
    return describe(setup, 1) | {name: os.environ[name] for name in ADDRESSES} | {
        "PATH": f"{BUILD}/bin:/usr/sbin:/usr/bin", "RDS_INSIDE": f"{HERE}/inside",
        "RDS_SELFTESTS": f"{BUILD}/selftests", "RDS_RESULTS": str(BUILD)}


@contextmanager
def reached(destinations: Sequence[str], setup: Setup) -> Iterator[Pair]:
    """The hosts are left with no RDS modules loaded."""
    results = new_results_folder("hosts")
    pair = Pair([Host(destination, side, results, environment_of(setup))
                 for side, destination in zip("ab", destinations)], results)
    pair.require("load rdma_cm", "modprobe rdma_cm && uname -r", pair.guests)
    for host in pair.guests:
        host.environment["RDS_MODULE_DIR"] = f"{BUILD}/modules/{host.output[-1]}/net/rds"
    try:
        pair.switch_to(setup.modules)
        yield pair
    finally:
        pair.sweep()
    pair.unload(pair.guests)
