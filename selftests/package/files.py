# SPDX-License-Identifier: GPL-2.0
"""What `make deb` and `make install` put where. This needs no root and no guest."""

import os
import tempfile
from pathlib import Path

from vm import Failure
from vm.stage import BUILD, TOP

from .tally import Tally, expect, output_of

DEBS = BUILD / "deb"
PREFIX = "/opt/elsewhere"


def make(*arguments: str) -> None:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    output_of("make", f"-j{os.cpu_count()}", "-C", TOP, *arguments, env=environment)


def placed(pattern: str, folder: str, suffix: str = "") -> set[str]:
    return {f"{folder}/{path.name}{suffix}" for path in TOP.glob(pattern)}


def wanted(lib: str, docs: str, man_suffix: str) -> dict[str, set[str]]:
    """By package, the files under the prefix."""
    def pages(section: str) -> set[str]:
        return placed(f"man/*.{section}", f"share/man/man{section}", man_suffix)

    return {
        "rds-linux-tools": placed("tools/rds-*", "bin") | pages("1") | pages("7") | pages("8")
        | placed("tools/completion/*", "share/bash-completion/completions")
        | placed("tools/wireshark/rds.lua", "share/rds-linux") | placed("docs/*", docs),
        "librds1": {f"{lib}/librds.so.1", f"{lib}/librds.so.1.0.0"},
        "librds-dev": {"include/rds.h", f"{lib}/librds.a", f"{lib}/librds.so",
                       f"{lib}/pkgconfig/librds.pc"}
        | placed("include/uapi/linux/*.h", "include/linux") | pages("3"),
    }


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def only(pattern: str) -> Path:
    found = list(DEBS.glob(pattern))
    if len(found) != 1:
        raise Failure(f"{len(found)} files are called {pattern}")
    return found[0]


def expect_in_package(package: str, files: set[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output_of("dpkg-deb", "--extract", only(f"{package}_*.deb"), folder)
        expect(f"missing from {package}", sorted(files - files_in(Path(folder, "usr"))), [])


def lintian_is_content() -> None:
    output_of("lintian", "--fail-on", "error,warning", only("*.changes"))


def the_packages_have_their_files() -> None:
    lib = "lib/" + output_of("dpkg-architecture", "-qDEB_HOST_MULTIARCH").strip()
    for package, files in wanted(lib, "share/doc/rds-linux-tools", ".gz").items():
        expect_in_package(package, files)
    version = output_of("dpkg-deb", "--field", only("rds-linux-dkms_*.deb"), "Version").strip()
    source = {"dkms.conf"} | {f"{folder}/{name}" for folder in ("net", "include")
                              for name in files_in(TOP / folder)}
    expect_in_package("rds-linux-dkms", {f"src/rds-linux-{version}/{name}" for name in source})


def install_honours_destdir_and_prefix(destdir: Path) -> None:
    make("install", f"DESTDIR={destdir}", f"PREFIX={PREFIX}")
    files = {f"{PREFIX[1:]}/{name}"
             for names in wanted("lib", "share/doc/rds-linux", "").values() for name in names}
    expect("files that are missing or extra", sorted(files ^ files_in(destdir)), [])
    flags = output_of("pkg-config", "--cflags", "--libs", "librds",
                      env={"PKG_CONFIG_LIBDIR": f"{destdir}{PREFIX}/lib/pkgconfig"})
    expect("the flags", flags.split(), [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lrds"])
    output_of(f"{destdir}{PREFIX}/bin/rds-ping", "--help")


def uninstall_takes_only_its_own(destdir: Path) -> None:
    others = {f"{PREFIX[1:]}/{folder}/other" for folder in ("bin", "lib", "share/doc/rds-linux")}
    for name in others:
        (destdir / name).touch()
    make("uninstall", f"DESTDIR={destdir}", f"PREFIX={PREFIX}")
    expect("files left", files_in(destdir), others)


def check_files(tally: Tally) -> None:
    if tally.case("install:the_packages_build", make, "deb"):
        for case in (lintian_is_content, the_packages_have_their_files):
            tally.case(f"install:{case.__name__}", case)
    with tempfile.TemporaryDirectory(prefix="with space ") as folder:
        for step in (install_honours_destdir_and_prefix, uninstall_takes_only_its_own):
            if not tally.case(f"install:{step.__name__}", step, Path(folder)):
                break
