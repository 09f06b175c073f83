# SPDX-License-Identifier: GPL-2.0
"""Makes roots: folders that hold a clean Debian system. Commands run in one through `enter`."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vm import Failure
from vm.stage import TOP, fetch, locked, release

from .tally import NICE, output_of

HERE = Path(__file__).resolve().parent
DEBIAN_12 = "bookworm"
DEBIAN_13 = "trixie"
# The root of Debian 12 has these kernels installed.
KERNELS = ("6.1", "6.12")
# The default is the same as in selftests/vm/archive.bash.
MIRROR = os.environ.get("RDS_MIRROR", "http://deb.debian.org")
CHECKOUT = "/srv/rds"
# The packages that the guests' own scripts need. None of them is a compiler.
BASICS = "kmod iproute2"

FILES = {
    "etc/apt/apt.conf.d/unattended":
        'APT::Get::Assume-Yes "true";\nAPT::Install-Recommends "false";\n'
        'Acquire::Languages "none";\nDpkg::Use-Pty "false";\n',
    "etc/dpkg/dpkg.cfg.d/unattended": "force-unsafe-io\n",
    # The guests boot with the harness's initramfs.
    "etc/initramfs-tools/update-initramfs.conf": "update_initramfs=no\n",
}
SCRIPTS = {
    "usr/sbin/policy-rc.d": "exit 101",
    "usr/local/bin/sudo": 'exec "$@"',
    # The manual's commands and DKMS call `uname -r`, but the host's kernel is not in this root.
    "usr/local/bin/uname": '[ "$*" = -r ] && [ "$RELEASE" ] && exec echo "$RELEASE"\n'
                           'exec /bin/uname "$@"',
}


@dataclass(frozen=True)
class Root:
    path: Path
    suite: str

    def run(self, script: str, folder: str = "/", kernel: str = KERNELS[0],
            shared: Path | None = None) -> str:
        """Runs shell commands, which must succeed, as if on `kernel`.

        They see the host's folder `shared` at the same path, and can write to it.
        """
        environment = {name: value for name, value in os.environ.items()
                       if name.lower().endswith("_proxy") or name == "RDS_MIRROR"}
        environment |= {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                        "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive",
                        "RELEASE": release(kernel)}
        share = ("--share", str(shared)) if shared else ()
        return output_of(*NICE, HERE / "enter", *share, self.path, "/bin/bash", "-ec",
                         f"cd {folder}\n{script}", env=environment)

    def write(self, name: str, text: str, mode: int = 0o644) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def clone(self) -> None:
        """Clones the last commit into the root's folder CHECKOUT."""
        output_of("git", "clone", "--quiet", TOP.as_uri(), f"{self.path}{CHECKOUT}")

    def use_hosts_network(self) -> None:
        """Gives the root the mirror, and the host's current proxies and name servers."""
        self.write("etc/apt/sources.list",
                   f"deb {MIRROR}/debian {self.suite} main\n"
                   f"deb {MIRROR}/debian-security {self.suite}-security main\n")
        self.write("etc/apt/apt.conf.d/host",
                   output_of("apt-config", "dump", "Acquire::http", "Acquire::https"))
        for name in ("etc/resolv.conf", "etc/hosts"):
            self.write(name, Path("/", name).read_text())


def cache() -> Path:
    return fetch(KERNELS[0]).parent


def require_root() -> None:
    if os.geteuid():
        raise Failure("debootstrap and chroot need root: run this with sudo")


def bootstrap(root: Root, packages: str) -> None:
    print(f"# making a root of Debian {root.suite}, once; this takes a few minutes")
    # The first stage only unpacks. The second runs the packages' scripts, so it runs in the root.
    output_of(*NICE, "/usr/sbin/debootstrap", "--foreign", "--variant=minbase",
              "--include=ca-certificates", root.suite, root.path, f"{MIRROR}/debian")
    # With container=lxc, debootstrap does not try to make device nodes.
    root.run("container=lxc /debootstrap/debootstrap --second-stage")
    for name, text in FILES.items():
        root.write(name, text)
    for name, text in SCRIPTS.items():
        root.write(name, f"#!/bin/sh\n{text}\n", 0o755)
    root.use_hosts_network()
    root.run("apt-get update\n"
             f"INITRD=No apt-get install -o Dpkg::Options::=--force-confold {packages}\n"
             "apt-get clean")


def pristine(suite: str) -> Path:
    """Returns the cached root for `suite`. A new one is made if its packages or files change."""
    kernels = KERNELS if suite == DEBIAN_12 else ()
    packages = " ".join([BASICS, *(f"linux-image-{release(kernel)}" for kernel in kernels)])
    recipe = repr((suite, packages, FILES, SCRIPTS))
    folder = cache() / f"root-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    with locked(folder, "# waiting for another run to make the Debian root"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder / "root", ignore_errors=True)
            bootstrap(Root(folder / "root", suite), packages)
            (folder / ".complete").touch()
    return folder / "root"


@contextmanager
def clean_root(suite: str = DEBIAN_12) -> Iterator[Root]:
    """Yields a temporary copy of the cached root, which the caller may change."""
    require_root()
    original = pristine(suite)
    with tempfile.TemporaryDirectory(prefix="copy-", dir=original.parent) as folder:
        root = Root(Path(folder, "root"), suite)
        output_of("cp", "-a", "--reflink=auto", original, root.path)
        root.use_hosts_network()
        root.run("apt-get update")
        yield root
