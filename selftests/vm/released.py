# SPDX-License-Identifier: GPL-2.0
"""Builds the modules of the last release from this clone's history, for a guest to load."""

import shutil
import subprocess
from pathlib import Path

from . import Failure
from .stage import BUILD, TOP, Stage, locked, snapshot

COMMIT = "077379b522e55b4572958a416c407000af986817"
# The released modules do not compile for any later kernel.
KERNELS = ("6.12", "6.1")


def archive() -> bytes:
    if not shutil.which("git"):
        raise Failure("the released modules are built from this clone's history, which needs git")
    result = subprocess.run(["git", "-C", TOP, "archive", COMMIT, "net", "include", "scripts"],
                            capture_output=True)
    if result.returncode:
        raise Failure(f"the released modules are built from commit {COMMIT[:7]}, which is not in "
                      "this clone; if that is shallow, `git fetch --unshallow` brings it. "
                      f"git said: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout


def unpacked_source(folder: Path) -> Path:
    """Returns the release's source. It is unpacked only once, so that later builds are quick."""
    source, partial = folder / "source", folder / "partial"
    with locked(folder, f"waiting for the source in {folder}"):
        if not source.exists():
            partial.mkdir(exist_ok=True)
            subprocess.run(["tar", "-x", "-C", partial], input=archive(), check=True)
            partial.rename(source)
    return source


def add_to(stage: Stage) -> None:
    """Builds the released modules, and puts them where the guests see /stage/released."""
    folder = BUILD / "released" / COMMIT[:7]
    folder.mkdir(parents=True, exist_ok=True)
    build = unpacked_source(folder) / "scripts/build-modules.sh"
    if subprocess.run([build, stage.kernel_folder / "build", folder / stage.kernel]).returncode:
        raise Failure(f"could not build the released modules for Linux {stage.kernel}")
    snapshot(folder / stage.kernel, stage.folder / "released", inside="net/rds")
