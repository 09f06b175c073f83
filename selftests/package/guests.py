# SPDX-License-Identifier: GPL-2.0
"""Boots two guests from a Debian root, and has the cases that run in them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vm import Failure, stage, tools
from vm.guest import Guest
from vm.pair import IPV4, Pair, Setup, booted
from vm.stage import release

from .instructions import readme
from .root import Root
from .tally import Tally, expect

STRESS = "-T 5 -t 2 -d 4 -D 32K -v"
MODULES = ("rds", "rds_rdma", "rds_tcp")
TRANSPORTS = MODULES[1:]
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
# The package leaves stock's files in place.
STOCK = "/lib/modules/$(uname -r)/kernel/net/rds"
BLOCK_LIST = "/run/modprobe.d/hardening.conf"

Case = Callable[[Pair], None]


@dataclass(frozen=True)
class RootStage(stage.Stage):
    """A stage whose kernel, modules and programs all come from one Debian root."""

    system: Path = Path()

    @property
    def root(self) -> Path:
        return self.system

    @property
    def image(self) -> Path:
        return self.system / f"boot/vmlinuz-{release(self.kernel)}"

    @property
    def debian_modules(self) -> Path:
        return self.system / "usr/lib/modules"


@contextmanager
def guests_of(root: Root, kernel: str) -> Iterator[Pair]:
    stage.BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="stage-", dir=stage.BUILD) as folder:
        files = RootStage(kernel, stage.fetch(kernel), Path(folder), system=root.path)
        shutil.copytree(stage.HERE / "inside", files.folder / "inside")
        stage.pack_initramfs(files)
        with booted(files, Setup(load=False)) as pair:
            for guest in pair.guests:
                guest.environment["PATH"] = "/usr/local/bin:/usr/sbin:/usr/bin"
            yield pair


def run_cases(tally: Tally, name: str, root: Root, kernel: str, cases: list[Case]) -> None:
    """Runs `cases` in one boot. Each starts with no RDS module loaded."""
    try:
        with guests_of(root, kernel) as pair:
            for case in cases:
                tally.case(f"{name}/{kernel}:{case.__name__}", case, pair)
                pair.unload(pair.guests)
                shell(pair, f"rm -f {BLOCK_LIST}")
    except Failure as failure:
        tally.fail(f"{name}/{kernel}", failure)


def shell(pair: Pair, script: str, guest: Guest | None = None) -> str:
    """Runs commands that must all succeed, by default in guest a, and returns their output."""
    guest = guest or pair.a
    pair.require(f"run {script.strip()}", f"set -e\n{script}", [guest])
    return "\n".join(guest.output)


def refused(pair: Pair, command: str, why: str) -> None:
    pair.run(command, [pair.a], tools.TOOL_SECONDS)
    if not (pair.a.status and why in "\n".join(pair.a.output)):
        raise Failure(f"{command} should fail with '{why}': {pair.a.status}, {pair.a.output}")


def expect_loaded(pair: Pair, kind: str, *names: str, guest: Guest | None = None) -> None:
    """Checks that exactly the modules `names` are loaded, and are "ours" or "stock" as in `kind`.

    Ours are recognised by the taint flag O, which only out-of-tree modules have.
    """
    lines = shell(pair, "grep ^rds /proc/modules || true", guest).splitlines()
    found = {line.split()[0]: "ours" if "O" in line.partition("(")[2] else "stock"
             for line in lines}
    expect("the loaded modules", found, dict.fromkeys(names, kind))


def expect_none_loaded(pair: Pair) -> None:
    expect_loaded(pair, "")


def load_as_the_readme_says(pair: Pair, kind: str, guest: Guest) -> None:
    """Runs the README's commands in `guest`. They end with a ping, which the other must answer."""
    other = IPV4["b" if guest is pair.a else "a"]
    shell(pair, readme("modprobe").replace("OTHER_HOST", other), guest)
    expect_loaded(pair, kind, *MODULES, guest=guest)


def insert_stock(pair: Pair, *names: str, guest: Guest | None = None) -> None:
    shell(pair, "\n".join(f"insmod {STOCK}/{name}.ko*" for name in names), guest)
    expect_loaded(pair, "stock", *names, guest=guest)


def ping_both_transports(pair: Pair) -> None:
    for transport, address in tools.SERVER.items():
        expect(f"replies over {transport}", tools.ping(pair, 3, address)["received"], 3)


def verified_stress(pair: Pair) -> None:
    tools.start_passive_stress(pair)
    report = tools.active_stress(pair, STRESS)
    total = report["total"]
    expect("mismatches and losses", (report["mismatches"], report["losses"]), (0, 0))
    for counter in ("rdma_reads", "rdma_writes"):
        expect(f"some {counter}", total[counter] + total[f"peer_{counter}"] > 0, True)
    expect("some RDMA data verified", total["rdma_bytes_verified"] > 0, True)


def load_and_ping(pair: Pair, kind: str) -> None:
    shell(pair, "modprobe rds_rdma", pair.b)
    expect_loaded(pair, kind, "rds", "rds_rdma", guest=pair.b)
    shell(pair, "modprobe rds_tcp", pair.b)
    load_as_the_readme_says(pair, kind, pair.a)
    ping_both_transports(pair)


def modprobe_loads_ours_and_the_main_job_runs(pair: Pair) -> None:
    load_and_ping(pair, "ours")
    verified_stress(pair)


def stock_is_back(pair: Pair) -> None:
    load_and_ping(pair, "stock")


def hosts_leave_stock_one_at_a_time(pair: Pair) -> None:
    for guest in pair.guests:
        insert_stock(pair, *MODULES, guest=guest)
    ping_both_transports(pair)
    for guest in pair.guests:
        load_as_the_readme_says(pair, "ours", guest)
        ping_both_transports(pair)


def our_transports_refuse_stocks_rds(pair: Pair) -> None:
    insert_stock(pair, "rds")
    for name in TRANSPORTS:
        refused(pair, f"modprobe {name}", "Unknown symbol in module")
    expect_loaded(pair, "stock", "rds")


def stocks_transports_refuse_our_rds(pair: Pair) -> None:
    shell(pair, "modprobe rds")
    for name in TRANSPORTS:
        refused(pair, f"insmod {STOCK}/{name}.ko*", "Unknown symbol in module")
    expect_loaded(pair, "ours", "rds")


def a_users_socket_loads_nothing(pair: Pair) -> None:
    expect("socket", shell(pair, f"{NOBODY} probe socket"), "EAFNOSUPPORT")
    refused(pair, "modprobe net-pf-21", "not found")
    expect_none_loaded(pair)


def a_user_loads_no_transport(pair: Pair) -> None:
    shell(pair, "modprobe rds")
    expect("bind", shell(pair, f"{NOBODY} probe bind $RDS_A4"), "EADDRNOTAVAIL")
    # Any user has every capability in a user namespace of their own, so try that too.
    for command in ("probe rdma", "probe tcp", "unshare --map-root-user --net probe tcp"):
        outcome = shell(pair, f"{NOBODY} {command}")
        expect_loaded(pair, "ours", "rds")
        expect(command, outcome, "ENOPROTOOPT")


def root_loads_a_transport_by_choosing_it(pair: Pair) -> None:
    """Also shows that a_user_loads_no_transport does not pass merely because modprobe is broken."""
    expect("choosing", shell(pair, "modprobe rds; probe rdma; probe tcp"), "done\ndone")
    expect_loaded(pair, "ours", *MODULES)


def block(pair: Pair, line: str) -> None:
    shell(pair, f"mkdir -p {Path(BLOCK_LIST).parent}; echo '{line}' >{BLOCK_LIST}")


def install_lines_block_until_ignored(pair: Pair) -> None:
    block(pair, "install rds /bin/true")
    shell(pair, "modprobe rds")
    refused(pair, "modprobe rds_rdma", "Unknown symbol in module")
    block(pair, "install rds /bin/false")
    for name in MODULES:
        refused(pair, f"modprobe {name}", "install command")
    expect_none_loaded(pair)
    shell(pair, "modprobe --ignore-install rds; modprobe -a rds_rdma rds_tcp")
    expect_loaded(pair, "ours", *MODULES)


def blacklist_and_alias_lines_spare_the_transports(pair: Pair) -> None:
    block(pair, "blacklist rds\nalias net-pf-21 off")
    shell(pair, "modprobe -b rds")
    expect_none_loaded(pair)
    shell(pair, "modprobe -b -a rds_rdma rds_tcp")
    expect_loaded(pair, "ours", *MODULES)
    expect("a user's bind", shell(pair, f"{NOBODY} probe bind $RDS_A4"), "done")


def an_unknown_signer_is_refused(pair: Pair) -> None:
    """This case must come last, because signature enforcement cannot be turned off again."""
    for name in MODULES:
        expect(f"{name}'s signer", shell(pair, f"modinfo -F signer {name}"),
               "DKMS module signing key")
    shell(pair, "echo 1 >/sys/module/module/parameters/sig_enforce")
    refused(pair, "modprobe rds_rdma", "Key was rejected by service")
    expect_none_loaded(pair)


WITH_THE_PACKAGES: list[Case] = [
    a_users_socket_loads_nothing,
    modprobe_loads_ours_and_the_main_job_runs,
    hosts_leave_stock_one_at_a_time,
    our_transports_refuse_stocks_rds,
    stocks_transports_refuse_our_rds,
    a_user_loads_no_transport,
    root_loads_a_transport_by_choosing_it,
    install_lines_block_until_ignored,
    blacklist_and_alias_lines_spare_the_transports,
    an_unknown_signer_is_refused,
]
