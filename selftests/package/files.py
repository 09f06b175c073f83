# SPDX-License-Identifier: GPL-2.0
"""Checks the files of `make deb`, `make rpm` and `make install`. This needs no root or guest."""

import os
import tempfile
from pathlib import Path

from vm import Failure
from vm.stage import BUILD, TOP

from .links import expect_no_dead_link
from .tally import Tally, expect, output_of

DEBS = BUILD / "deb"
RPMS = BUILD / "rpm"
PREFIX = "/opt/elsewhere"
MANUAL = ("README.md", "CHANGELOG.md", "COPYING*", "docs/*", "man/*", "examples/**/*.[ch]",
          "examples/*.py")
# The Debian packages have this text in their copyright files instead.
LIBRARY_LICENCE = "share/licenses/librds/COPYING.MIT"


def make(*arguments: str) -> None:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    output_of("make", f"-j{os.cpu_count()}", "-C", TOP, *arguments, env=environment)


def placed(pattern: str, folder: str, suffix: str = "") -> set[str]:
    return {f"{folder}/{path.name}{suffix}" for path in TOP.glob(pattern)}


def wanted(lib: str, docs: str, man_suffix: str) -> dict[str, set[str]]:
    """Returns the files that each package must have, relative to the installation prefix."""
    def pages(section: str) -> set[str]:
        return placed(f"man/*.{section}", f"share/man/man{section}", man_suffix)

    manual = {f"{docs}/{path.relative_to(TOP)}" for pattern in MANUAL for path in TOP.glob(pattern)}
    return {
        "rds-linux-tools": placed("tools/rds-*", "bin") | pages("1") | pages("7") | pages("8")
        | placed("tools/completion/*", "share/bash-completion/completions")
        | {"share/rds-linux/rds.lua"} | manual
        | placed("Documentation/netlink/specs/*", "share/rds-linux"),
        "librds1": {f"{lib}/librds.so.1", f"{lib}/librds.so.1.0.0"},
        "librds-dev": {"include/rds.h", f"{lib}/librds.a", f"{lib}/librds.so",
                       f"{lib}/pkgconfig/librds.pc"}
        | placed("include/uapi/linux/*.h", "include/linux") | pages("3"),
    }


def version() -> str:
    return output_of("dpkg-parsechangelog", "-l", TOP / "debian/changelog", "-SVersion").strip()


def for_dkms() -> set[str]:
    """Returns the files under /usr that both the Debian and the RPM package for DKMS must have."""
    source = {"dkms.conf"} | {f"{folder}/{name}" for folder in ("net", "include")
                              for name in files_in(TOP / folder)}
    return {"lib/rds-linux/dkms-install", "share/dkms/modules_to_force_install/rds-linux.force",
            *(f"src/rds-linux-{version()}/{name}" for name in source)}


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise Failure(f"{len(found)} files are called {pattern}")
    return found[0]


def expect_in_package(package: str, files: set[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output_of("dpkg-deb", "--extract", only(DEBS, f"{package}_*.deb"), folder)
        expect(f"missing from {package}", sorted(files - files_in(Path(folder, "usr"))), [])


def lintian_is_content() -> None:
    output_of("lintian", "--fail-on", "error,warning", only(DEBS, "*.changes"))


def the_packages_have_their_files() -> None:
    lib = "lib/" + output_of("dpkg-architecture", "-qDEB_HOST_MULTIARCH").strip()
    for package, files in wanted(lib, "share/doc/rds-linux-tools", ".gz").items():
        expect_in_package(package, files)
    expect_in_package("rds-linux-dkms", for_dkms())


def the_packaged_manual_has_no_dead_link() -> None:
    with tempfile.TemporaryDirectory() as folder:
        output_of("dpkg-deb", "--extract", only(DEBS, "rds-linux-tools_*.deb"), folder)
        expect_no_dead_link(Path(folder))


def query(package: str, *options: str) -> str:
    """Runs `rpm --query` on a package's file, which must have the Debian package's version."""
    return output_of("rpm", "--query", *options, "--package",
                     only(RPMS, f"{package}-{version()}-*.rpm"))


def the_rpms_have_their_files() -> None:
    lib = output_of("rpm", "--eval", "%_lib").strip()
    files = wanted(lib, "share/doc/rds-linux-tools", "")
    files["rds-linux-dkms"] = for_dkms() | {"lib/kernel/install.d/39-rds-linux.install"}
    files["librds1"].add(LIBRARY_LICENCE)
    for package, names in files.items():
        rpm = {"librds1": "librds", "librds-dev": "librds-devel"}.get(package, package)
        # Whether man pages are compressed is up to the distribution's rpmbuild.
        listed = {line.removeprefix("/usr/").removesuffix(".gz")
                  for line in query(rpm, "--list").splitlines()}
        expect(f"missing from {rpm}", sorted(names - listed), [])
    expect("whether librds provides its soname", "librds.so.1(" in query("librds", "--provides"),
           True)


def the_rpms_have_their_scriptlets() -> None:
    """Checks only the scriptlets' text. The cases in dkms.py run them."""
    for tag, command in (("POSTTRANS", "/usr/lib/rds-linux/dkms-install"),
                         ("PREUN", f"dkms remove -m rds-linux -v {version()} --all")):
        script = query("rds-linux-dkms", "--queryformat", f"%{{{tag}}}")
        output_of("sh", "-n", "-c", script)
        expect(f"whether {tag} runs {command}", command in script, True)
    # ldconfig is the scriptlets' interpreter, so any text in them would become its argument.
    expect("the scriptlets of librds",
           query("librds", "--queryformat", "%{POSTINPROG} %{POSTIN} %{POSTUNPROG} %{POSTUN}"),
           "/sbin/ldconfig (none) /sbin/ldconfig (none)")


def the_rpms_manual_has_no_dead_link() -> None:
    with tempfile.TemporaryDirectory() as folder:
        output_of("sh", "-c", 'rpm2archive - <"$1" | tar -xzC "$2"', "sh",
                  only(RPMS, f"rds-linux-tools-{version()}-*.rpm"), folder)
        expect_no_dead_link(Path(folder))


def install_honours_destdir_and_prefix(destdir: Path) -> None:
    make("install", f"DESTDIR={destdir}", f"PREFIX={PREFIX}")
    files = {f"{PREFIX[1:]}/{name}"
             for names in wanted("lib", "share/doc/rds-linux", "").values() for name in names}
    files.add(f"{PREFIX[1:]}/{LIBRARY_LICENCE}")
    expect("files that are missing or extra", sorted(files ^ files_in(destdir)), [])
    flags = output_of("pkg-config", "--cflags", "--libs", "librds",
                      env={"PKG_CONFIG_LIBDIR": f"{destdir}{PREFIX}/lib/pkgconfig"})
    expect("the flags", flags.split(), [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lrds"])
    output_of(f"{destdir}{PREFIX}/bin/rds-ping", "--help")


def the_installed_manual_has_no_dead_link(destdir: Path) -> None:
    expect_no_dead_link(destdir)


def uninstall_takes_only_its_own(destdir: Path) -> None:
    others = {f"{PREFIX[1:]}/{folder}/other" for folder in ("bin", "lib", "share/doc/rds-linux")}
    for name in others:
        (destdir / name).touch()
    make("uninstall", f"DESTDIR={destdir}", f"PREFIX={PREFIX}")
    expect("files left", files_in(destdir), others)


def check_files(tally: Tally) -> None:
    if tally.case("install:the_packages_build", make, "deb"):
        for case in (lintian_is_content, the_packages_have_their_files,
                     the_packaged_manual_has_no_dead_link):
            tally.case(f"install:{case.__name__}", case)
    if tally.case("install:the_rpms_build", make, "rpm"):
        for case in (the_rpms_have_their_files, the_rpms_have_their_scriptlets,
                     the_rpms_manual_has_no_dead_link):
            tally.case(f"install:{case.__name__}", case)
    with tempfile.TemporaryDirectory(prefix="with space ") as folder:
        for step in (install_honours_destdir_and_prefix, the_installed_manual_has_no_dead_link,
                     uninstall_takes_only_its_own):
            if not tally.case(f"install:{step.__name__}", step, Path(folder)):
                break
