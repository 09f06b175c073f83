# SPDX-License-Identifier: GPL-2.0
"""Checks what the DKMS packages do and print, for kernels that they can and cannot build for.

The packages are installed in clean Debian roots, the RPM by Debian's rpm. Most kernels are
stand-ins with little but a Makefile, so that the real DKMS runs but nothing is compiled.
"""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from vm.stage import fetch, release

from .files import DEBS, RPMS, make, only
from .root import DEBIAN_12, DEBIAN_13, MIRROR, Root, clean_root
from .tally import Tally, expect

WARNING = re.compile(r"^\*\*\* WARNING: rds-linux is NOT in use for Linux (\S+):\n"
                     r"\*\*\* (.*)\.\n\*\*\* .* \(stock\) RDS", re.M)
# A stand-in kernel's Makefile. It copies a ready-made module instead of compiling, and like Kbuild
# it makes rds_rdma only if the kernel has the RDMA connection manager.
WORKS = """include .config
modules:
\tfor name in rds rds_tcp $(if $(CONFIG_INFINIBAND_ADDR_TRANS),rds_rdma); do \\
\t\tcp /srv/any.ko $(M)/$$name.ko; done
"""
FAILS = "modules:\n\tfalse\n"


@dataclass(frozen=True)
class Kernel:
    release: str
    makefile: str = WORKS
    config: str = "CONFIG_INFINIBAND_ADDR_TRANS=y\n"
    built_in: str = ""
    # The reason that the package's warning must give, or "" if it must not warn.
    reason: str = ""
    modules: tuple[str, ...] = ()

    def add(self, root: Root) -> None:
        folder = f"usr/lib/modules/{self.release}"
        for name in ("kernel/.empty", "modules.order", "modules.dep"):
            root.write(f"{folder}/{name}", "")
        root.write(f"{folder}/modules.builtin", self.built_in)
        if self.makefile:
            root.write(f"{folder}/build/include/.empty", "")
            root.write(f"{folder}/build/Makefile", self.makefile)
            root.write(f"{folder}/build/.config", self.config)

    def installed(self, root: Root) -> tuple[str, ...]:
        files = root.path.glob(f"usr/lib/modules/{self.release}/updates/dkms/*")
        return tuple(sorted(file.name.partition(".")[0] for file in files))


ALL = ("rds", "rds_rdma", "rds_tcp")
BROKEN = Kernel("7.4.0-broken", FAILS, reason="the build failed")
KERNELS = (Kernel("6.0.9-old", reason="it is older than Linux 6.1"),
           Kernel("6.1.0-first", modules=ALL),
           Kernel("6.18.0-bare", makefile="", reason="its headers are not installed"),
           Kernel("7.3.0-no-rdma", config="", modules=("rds", "rds_tcp")),
           Kernel("7.3.0-built-in", built_in="kernel/net/rds/rds.ko\n", modules=ALL,
                  reason="it has RDS built in"),
           Kernel("10.0.0-future", modules=ALL))


@dataclass(frozen=True)
class Format:
    """One package format: where its file is built, and the commands that act on it."""

    name: str
    folder: Path
    pattern: str
    install: str
    remove: str
    new_kernel: str


DEB = Format("deb", DEBS, "rds-linux-dkms_*.deb", "dpkg -i /srv/package", "dpkg -r rds-linux-dkms",
             "run-parts --exit-on-error --arg={} /etc/kernel/postinst.d")
RPM = Format("rpm", RPMS, "rds-linux-dkms-*.rpm", "rpm -U --force --nodeps /srv/package",
             "rpm -e rds-linux-dkms",
             "run-parts --exit-on-error --regex='install$' --arg=add --arg={} "
             "/usr/lib/kernel/install.d")


def expect_outcome(root: Root, output: str, *kernels: Kernel) -> None:
    expect("the warnings", dict(WARNING.findall(output)),
           {kernel.release: kernel.reason for kernel in kernels if kernel.reason})
    for kernel in kernels:
        expect(f"the modules for {kernel.release}", kernel.installed(root), kernel.modules)


def installing_builds_or_warns(root: Root, kind: Format) -> None:
    for kernel in KERNELS:
        kernel.add(root)
    expect_outcome(root, root.run(kind.install), *KERNELS)


def an_upgrade_does_the_same(root: Root, kind: Format) -> None:
    expect_outcome(root, root.run(kind.install), *KERNELS)


def removal_needs_no_headers(root: Root, kind: Format) -> None:
    root.run(f"rm -rf /lib/modules/*/build\n{kind.remove}")
    expect("modules left", root.run("find /lib/modules/*-*/ -path '*/updates/*' -name 'rds*'"), "")


def a_new_kernel_builds_or_warns(root: Root, kind: Format) -> None:
    for kernel in KERNELS:
        shutil.rmtree(root.path / "usr/lib/modules" / kernel.release)
    root.run(kind.install)
    for kernel in (*KERNELS, BROKEN):
        kernel.add(root)
        # DKMS's own hook may fail for a kernel that our modules cannot be built for.
        tolerance = " || true" if kernel.reason else ""
        expect_outcome(root, root.run(kind.new_kernel.format(kernel.release) + tolerance), kernel)


def a_failed_build_warns_at_installation(root: Root, kind: Format) -> None:
    # Ignore the status, because package managers differ on whether a failed script is an error.
    expect_outcome(root, root.run(f"{kind.install} || true"), *KERNELS, BROKEN)


def try_format(tally: Tally, suite: str, kind: Format) -> None:
    with clean_root(suite) as root:
        # Remove the real kernels, so that DKMS builds only for the stand-ins. Remove the other
        # kernel hooks too, because there is no boot loader to update.
        root.run("apt-get install dkms rpm\n"
                 "rm -rf /lib/modules/*\n"
                 "find /etc/kernel/postinst.d -type f ! -name dkms -delete")
        shutil.copy(only(kind.folder, kind.pattern), root.path / "srv/package")
        modules = fetch("6.1") / "root/lib/modules" / release("6.1")
        shutil.copy(modules / "kernel/drivers/net/dummy.ko", root.path / "srv/any.ko")
        for case in (installing_builds_or_warns, an_upgrade_does_the_same, removal_needs_no_headers,
                     a_new_kernel_builds_or_warns, a_failed_build_warns_at_installation):
            if not tally.case(f"dkms/{suite}/{kind.name}:{case.__name__}", case, root, kind):
                break


def the_newest_kernel_gets_real_modules() -> None:
    newest = release("7.3")
    with clean_root(DEBIAN_13) as root:
        root.write("etc/apt/sources.list.d/backports.list",
                   f"deb {MIRROR}/debian {DEBIAN_13}-backports main\n")
        shutil.copy(only(DEB.folder, DEB.pattern), root.path / "srv/package")
        root.run("apt-get update\n"
                 f"apt-get install -t {DEBIAN_13}-backports dkms linux-headers-{newest}")
        expect("the warnings", WARNING.findall(root.run(DEB.install)), [])
        built_for = root.run(f"modinfo -F vermagic /lib/modules/{newest}/updates/dkms/*")
        expect("the kernels of the modules", [line.split()[0] for line in built_for.splitlines()],
               [newest] * len(ALL))


def install_everywhere(tally: Tally) -> None:
    if tally.case("dkms:the_packages_build", make, "deb", "rpm"):
        # Debian 13's rpm runs scriptlets in namespaces, which these roots are not allowed to make.
        for suite, kind in ((DEBIAN_12, DEB), (DEBIAN_13, DEB), (DEBIAN_12, RPM)):
            try_format(tally, suite, kind)
        tally.case("dkms:the_newest_kernel_gets_real_modules", the_newest_kernel_gets_real_modules)
