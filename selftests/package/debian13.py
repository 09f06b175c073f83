# SPDX-License-Identifier: GPL-2.0
"""Runs `make demo` and `make test` in a clean Debian 13, with the host's cache of kernels."""

import os
import shlex
import shutil

from vm import qemu
from vm.stage import BUILD, locked

from .root import CHECKOUT, DEBIAN_13, Root, cache, clean_root
from .tally import Tally


def make(root: Root, *arguments: str) -> None:
    command = shlex.join(["env", f"RDS_CACHE={cache()}", "make", *arguments])
    # The harness in the root locks its own copy of QEMU, so take the host's lock for it.
    with locked(qemu.program(), "# waiting for another pair of guests to end"):
        output = root.run(command, CHECKOUT, shared=cache())
    print(f"# {output.splitlines()[-1]}")


def keep_logs(root: Root) -> None:
    """Copies the guests' logs out of the root before it is deleted, to help explain a failure."""
    logs = root.path / CHECKOUT.lstrip("/") / "build/results"
    kept = BUILD / "debian13"
    shutil.rmtree(kept, ignore_errors=True)
    if logs.exists():
        shutil.copytree(logs, kept, symlinks=True)
        print(f"# logs in {kept.relative_to(BUILD.parent)}")


def demo_and_test(tally: Tally) -> None:
    with clean_root(DEBIAN_13) as root:
        root.clone()
        root.run("apt-get install make")
        if tally.case("debian13:make_demo", make, root, "demo"):
            tally.case("debian13:make_test", make, root, "test", f"T={os.environ.get('T', '')}")
        keep_logs(root)
