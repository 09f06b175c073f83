# SPDX-License-Identifier: GPL-2.0
"""Replaces the host's files with a case's own, by bind mounts in a private mount namespace."""

import tempfile
from pathlib import Path

from .cases import undo
from .ctl import libc, same

CLONE_NEWNS, MS_BIND, MS_PRIVATE_TREE, MNT_DETACH = 0x20000, 0x1000, 0x44000, 2


def go_private() -> None:
    same("the result of unshare", libc.unshare(CLONE_NEWNS), 0)
    same("the result of going private", libc.mount(None, b"/", None, MS_PRIVATE_TREE, None), 0)


def new_folder() -> Path:
    folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    return folder


def fill(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n", errors="surrogateescape")
    return folder


def cover(target: str, source: Path) -> None:
    same(f"the result of covering {target}",
         libc.mount(bytes(source), target.encode(), None, MS_BIND, None), 0)
    undo.callback(libc.umount2, target.encode(), MNT_DETACH)


def cover_file(target: str, text: str) -> None:
    cover(target, fill(new_folder(), {"file": text}) / "file")


def configure(files: dict[str, str]) -> None:
    """Makes `files` the contents of /run/modprobe.d, where modprobe looks for settings."""
    cover("/run", fill(new_folder(), {f"modprobe.d/{name}": text for name, text in files.items()}))
