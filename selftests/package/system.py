# SPDX-License-Identifier: GPL-2.0
"""Follows the manual in clean Debian roots: with the packages, and from source."""

import os
import shutil
import tempfile
from pathlib import Path

from vm.stage import release

from . import guests
from .instructions import install_page, readme
from .root import CHECKOUT, HERE, KERNELS, Root, clean_root
from .tally import Tally, expect


def build_packages(debs: Path) -> None:
    with clean_root() as root:
        root.clone()
        root.run(readme("make deb"), CHECKOUT)
        for deb in Path(f"{root.path}{CHECKOUT}/build/deb").glob("*.deb"):
            shutil.copy(deb, debs)


def expect_modules_in(root: Root, kernel: str, folder: str) -> None:
    files = root.run(f"modinfo -k {release(kernel)} -n {' '.join(guests.MODULES)}").split()
    expect("where modprobe finds the modules", [os.path.dirname(file) for file in files],
           [f"/lib/modules/{release(kernel)}/{folder}"] * len(guests.MODULES))


def install_packages(root: Root, debs: Path) -> None:
    shutil.copytree(debs, f"{root.path}{CHECKOUT}/build/deb")
    root.run(readme(".deb"), CHECKOUT)
    expect_modules_in(root, KERNELS[0], "updates/dkms")


def add_headers(root: Root, kernel: str) -> None:
    expect_modules_in(root, kernel, "kernel/net/rds")
    root.run(f"apt-get install linux-headers-{release(kernel)}")
    expect_modules_in(root, kernel, "updates/dkms")


def build_probe(root: Root) -> None:
    shutil.copy(HERE / "probe.c", root.path / "tmp")
    root.run("apt-get install gcc pkgconf\n"
             "cc -D_GNU_SOURCE -Wall -Werror -o /usr/local/bin/probe /tmp/probe.c "
             "$(pkg-config --cflags --libs librds)\n"
             "ldd /usr/local/bin/probe | grep 'librds.so.1 => /'")


def remove_modules(root: Root) -> None:
    root.run(install_page("apt-get remove"))
    for kernel in KERNELS:
        expect_modules_in(root, kernel, "kernel/net/rds")


def purge(root: Root) -> None:
    root.run("apt-get purge 'rds-linux-*' 'librds*'")
    left = root.run("find /etc /usr /var/lib/dkms -name 'rds-*' -o -name 'librds*' "
                    "-o -name 'rds*.ko*' ! -path '*/kernel/net/rds/*'")
    expect("files left", left, "")


def try_packages(tally: Tally, root: Root) -> None:
    tally.case("debian:dkms_builds_for_another_kernel", add_headers, root, KERNELS[1])
    tally.case("debian:a_program_builds_with_the_library", build_probe, root)
    for kernel in KERNELS:
        guests.run_cases(tally, "debian", root, kernel, guests.WITH_THE_PACKAGES)
    if tally.case("debian:the_modules_are_removed", remove_modules, root):
        for kernel in KERNELS:
            guests.run_cases(tally, "debian", root, kernel, [guests.stock_is_back])
    tally.case("debian:a_purge_leaves_nothing", purge, root)


def with_packages(tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        debs = Path(folder)
        debs.chmod(0o755)
        if not tally.case("debian:a_clone_builds_the_packages", build_packages, debs):
            return
        with clean_root() as root:
            if tally.case("debian:they_install_with_no_checkout", install_packages, root, debs):
                try_packages(tally, root)


def install_source(root: Root) -> None:
    root.clone()
    root.run(install_page("make install "), CHECKOUT)
    expect_modules_in(root, KERNELS[0], "updates")


def uninstall_source(root: Root) -> None:
    root.run(install_page("make uninstall"), CHECKOUT)
    expect_modules_in(root, KERNELS[0], "kernel/net/rds")
    expect("files left", root.run("find /usr/local -name '*rds*'"), "")


def from_source(tally: Tally) -> None:
    with clean_root() as root:
        if tally.case("source:a_clone_builds_and_installs", install_source, root):
            tally.case("source:a_program_builds_with_the_library", build_probe, root)
            guests.run_cases(tally, "source", root, KERNELS[0],
                             [guests.modprobe_loads_ours_and_the_main_job_runs])
            tally.case("source:it_uninstalls", uninstall_source, root)
