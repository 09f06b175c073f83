# SPDX-License-Identifier: GPL-2.0
"""A clean Debian 12 with both kernels, in a folder. Commands run in it through `enter`."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vm import Failure
from vm.stage import fetch, locked, release

from .tally import NICE, output_of

HERE = Path(__file__).resolve().parent
SUITE = "bookworm"
KERNELS = ("6.1", "6.12")
# What the guests' own scripts need. Nothing here compiles.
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
    # Instructions and DKMS ask which kernel is running, and the host's is not in this root.
    "usr/local/bin/uname": '[ "$*" = -r ] && [ "$RELEASE" ] && exec echo "$RELEASE"\n'
                           'exec /bin/uname "$@"',
}


@dataclass(frozen=True)
class Root:
    path: Path

    def run(self, script: str, folder: str = "/", kernel: str = KERNELS[0]) -> str:
        """Runs shell commands, which must succeed, as if on `kernel`."""
        environment = {name: value for name, value in os.environ.items()
                       if name.lower().endswith("_proxy")}
        environment |= {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                        "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive",
                        "RELEASE": release(kernel)}
        return output_of(*NICE, HERE / "enter", self.path, "/bin/bash", "-ec",
                         f"cd {folder}\n{script}", env=environment)

    def write(self, name: str, text: str, mode: int = 0o644) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def use_hosts_network(self) -> None:
        """The host's mirrors, proxies and name servers, as they are now."""
        self.write("etc/apt/sources.list",
                   "".join(f"deb {uri} {suite} main\n" for suite, uri in mirrors().items()))
        self.write("etc/apt/apt.conf.d/host",
                   output_of("apt-config", "dump", "Acquire::http", "Acquire::https"))
        for name in ("etc/resolv.conf", "etc/hosts"):
            self.write(name, Path("/", name).read_text())


def mirrors() -> dict[str, str]:
    """Debian's suites in the host's apt configuration, and where each comes from."""
    lines = output_of("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)",
                      "Origin: Debian", "Component: main").splitlines()
    found = {suite: uri for suite, uri in map(str.split, lines) if suite.startswith(SUITE)}
    if SUITE not in found:
        raise Failure(f"the host's apt has no source for Debian {SUITE}")
    return found


def bootstrap(root: Root) -> None:
    print("# making a Debian root, once; this takes a few minutes")
    # The first stage only unpacks. The second runs the packages' scripts, so it goes inside.
    output_of(*NICE, "/usr/sbin/debootstrap", "--foreign", "--variant=minbase",
              "--include=ca-certificates", SUITE, root.path, mirrors()[SUITE])
    # Told that it is in a container, it does not try to make devices.
    root.run("container=lxc /debootstrap/debootstrap --second-stage")
    for name, text in FILES.items():
        root.write(name, text)
    for name, text in SCRIPTS.items():
        root.write(name, f"#!/bin/sh\n{text}\n", 0o755)
    root.use_hosts_network()
    images = " ".join(f"linux-image-{release(kernel)}" for kernel in KERNELS)
    root.run("apt-get update\n"
             f"INITRD=No apt-get install -o Dpkg::Options::=--force-confold {BASICS} {images}\n"
             "apt-get clean")


def pristine() -> Path:
    """The cached root. A new kernel or a new recipe makes another."""
    recipe = repr((SUITE, BASICS, FILES, SCRIPTS, [release(kernel) for kernel in KERNELS]))
    folder = fetch(KERNELS[0]).parent / f"root-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    with locked(folder, "# waiting for another run to make the Debian root"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder / "root", ignore_errors=True)
            bootstrap(Root(folder / "root"))
            (folder / ".complete").touch()
    return folder / "root"


@contextmanager
def clean_root() -> Iterator[Root]:
    """A copy to spoil."""
    original = pristine()
    with tempfile.TemporaryDirectory(prefix="copy-", dir=original.parent) as folder:
        root = Root(Path(folder, "root"))
        output_of("cp", "-a", "--reflink=auto", original, root.path)
        root.use_hosts_network()
        root.run("apt-get update")
        yield root
