# SPDX-License-Identifier: GPL-2.0
"""Builds what the guests need, and copies it to a temporary folder, the stage.

The guests use the copy, so that a rebuild during a run does not change their files.
"""

import fcntl
import lzma
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import Failure

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
BUILD = TOP / "build"

# The first kernel is the main one. "debug" is the checking kernel, built from the same source.
KERNELS = ("7.3", "6.12", "6.1", "debug", "6.18", "rt")
PARTS = ("modules", "lib", "tools", "examples", "selftests", "local32")
# A guest must load these modules before it can mount the host's files.
EARLY_MODULES = ("virtio_pci", "9pnet_virtio", "9p")


@dataclass(frozen=True)
class Stage:
    """One kernel and the files for its guests, which see `folder` as /stage."""

    kernel: str
    kernel_folder: Path
    folder: Path
    # Whether the modules are built with gcov.
    coverage: bool = False

    @property
    def build_name(self) -> str:
        return "coverage" if self.coverage else self.kernel

    @property
    def counts(self) -> Path:
        """The folder for gcov's counts, which are kept in subfolders by boot and by guest."""
        return self.folder / "counts"

    @property
    def checking(self) -> bool:
        return self.kernel == "debug"

    @property
    def has_own_rxe(self) -> bool:
        """Whether the guests load the patched Soft-RoCE, which needs the kernel's source."""
        return self.kernel in (KERNELS[0], "debug", "rt")

    @property
    def image(self) -> Path:
        return self.kernel_folder / "vmlinuz"

    @property
    def root(self) -> Path:
        """The root of the file system whose programs the guests run."""
        return Path("/")

    @property
    def initramfs(self) -> Path:
        return self.folder / "initramfs"

    @property
    def debian_modules(self) -> Path:
        """The folder that the guests mount as /lib/modules. It is empty for the checking kernel."""
        if self.checking:
            return self.folder / "empty"
        return self.kernel_folder / "root/lib/modules"


@contextmanager
def locked(path: Path, waiting: str) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(waiting)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def fetch(*what: str) -> Path:
    result = subprocess.run([HERE / "kernel.sh", *what], stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise Failure(f"kernel.sh {' '.join(what)} failed")
    return Path(result.stdout.strip())


def release(kernel: str) -> str:
    """Returns what `uname -r` prints on `kernel`."""
    return (fetch(kernel) / "build/include/generated/utsrelease.h").read_text().split('"')[1]


def make(*arguments: str) -> None:
    # If make started this run, do not pass its options and variables on.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    command = ["make", "-s", f"-j{os.cpu_count()}", "-C", str(TOP), *arguments]
    if subprocess.run(command, env=environment).returncode:
        raise Failure(f"make {arguments[0]} failed")


def build(stage: Stage, parts: Collection[str]) -> None:
    if "modules" in parts:
        kunit = ["CONFIG_RDS_KUNIT_TEST=y"] if stage.checking else []
        gcov = ["GCOV_PROFILE=y"] if stage.coverage else []
        make("modules", f"KDIR={stage.kernel_folder}/build", f"NAME={stage.build_name}",
             *kunit, *gcov)
    for part in PARTS:
        if part in parts and part != "modules":
            make(part)


def build_ahead(kernel: str) -> None:
    """Fetches a kernel and builds its modules at idle priority, while guests run another kernel.

    Call this in a thread of its own. staged() later waits for the build, or repeats it if it
    failed.
    """
    # On Linux this affects only the calling thread and its children.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    build(Stage(kernel, fetch(kernel), BUILD), ["modules"])


def build_rxe(stage: Stage) -> None:
    """Builds the patched Soft-RoCE. The checking kernel has no other, so this is never skipped."""
    command = [HERE / "rxe/build.sh", stage.kernel_folder / "build", BUILD / "rxe" / stage.kernel]
    if subprocess.run(command).returncode:
        raise Failure("could not build Soft-RoCE with the adapters' profiles")


def snapshot(output: Path, target: Path, inside: str = ".") -> None:
    """Copies the products in a build's output folder, under the lock that the build takes."""
    target.mkdir()
    if (output / inside).is_dir():
        with locked(output, f"waiting for the build in {output}"):
            shutil.copytree(output / inside, target, dirs_exist_ok=True,
                            ignore=shutil.ignore_patterns(".*", "*.[cdho]"))


def early_modules(stage: Stage) -> list[Path]:
    """Returns the files of EARLY_MODULES and their dependencies, in the order for loading."""
    order: list[Path] = []
    for index in stage.debian_modules.glob("*/modules.dep"):
        for line in index.read_text().splitlines():
            module, _, needs = line.partition(":")
            if module.rpartition("/")[2].partition(".")[0] in EARLY_MODULES:
                order += [index.parent / name for name in reversed([module, *needs.split()])]
    return list(dict.fromkeys(order))


def pack_initramfs(stage: Stage) -> None:
    busybox = fetch("busybox") / "bin/busybox"
    root = stage.folder / "root"
    (root / "early").mkdir(parents=True)
    shutil.copy(busybox, root)
    shutil.copy(HERE / "inside/init", root)
    for number, module in enumerate(early_modules(stage)):
        code = module.read_bytes()
        code = lzma.decompress(code) if module.suffix == ".xz" else code
        (root / f"early/{number:02}.ko").write_bytes(code)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    with stage.initramfs.open("wb") as archive:
        subprocess.run([busybox, "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=root,
                       stdout=archive, stderr=subprocess.DEVNULL, check=True)


@contextmanager
def staged(kernel: str, parts: Collection[str], coverage: bool = False) -> Iterator[Stage]:
    """Builds `parts`, and yields a stage. The other parts are used as they were last built."""
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="stage-", dir=BUILD) as name:
        stage = Stage(kernel, fetch(kernel), Path(name), coverage)
        build(stage, parts)
        # Tests that give up root still run programs from here.
        stage.folder.chmod(0o755)
        (stage.folder / "empty").mkdir()
        stage.counts.mkdir()
        shutil.copytree(HERE / "inside", stage.folder / "inside")
        snapshot(BUILD / "modules" / stage.build_name, stage.folder / "modules", inside="net/rds")
        if stage.has_own_rxe:
            build_rxe(stage)
            snapshot(BUILD / "rxe" / kernel, stage.folder / "rxe")
        for folder in ("lib", "bin", "examples"):
            snapshot(BUILD / folder, stage.folder / folder)
        snapshot(BUILD / "selftests", stage.folder / "selftests")
        snapshot(BUILD / "local32", stage.folder / "selftests/local32", inside="local")
        pack_initramfs(stage)
        yield stage
