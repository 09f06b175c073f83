# SPDX-License-Identifier: GPL-2.0
"""Two guests on two cables.

      guest a                          guest b
    192.0.2.1    rxe0          rxe0    192.0.2.2
    2001:db8::1  eth0 -------- eth0    2001:db8::2
    198.18.0.1   lo              lo    198.18.0.2
                 eth1 -------- eth1

The second cable is down, and has no address or RDMA device, until a test calls lib/cable.c.
"""

import re
import select
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import Failure, qemu
from .guest import COMPLAINT, Guest
from .stage import BUILD, Stage, locked

IPV4 = {"a": "192.0.2.1", "b": "192.0.2.2"}
IPV6 = {"a": "2001:db8::1", "b": "2001:db8::2"}
# Sockets on these addresses always use TCP, which serves programs that cannot choose a transport.
TCP_ONLY = {"a": "198.18.0.1", "b": "198.18.0.2"}
# The addresses of the second cable, when a test puts it in the subnet of the first.
SECOND_IPV4 = {"a": "192.0.2.101", "b": "192.0.2.102"}
# The adapters that Soft-RoCE can imitate. Each has a profile in rxe/profile.c.
ADAPTERS = ("mlx5", "irdma", "bnxt_re", "qedr")
SETUP_SECONDS = 90
RESULTS_KEPT = 30
WHERE = re.compile(r"RIP: ")

# A function that is called with each line of a job's output.
Watcher = Callable[[Guest, str], None]


@dataclass(frozen=True)
class Setup:
    modules: tuple[str, str] = ("ours", "ours")
    rdma_parameters: str = ""
    count_instructions: bool = False
    # With one CPU, a race shows only where a task sleeps or is preempted.
    cpus: int = 2
    terminal: bool = False
    # Whether the KUnit cases run when the modules are first loaded, on the checking kernel.
    kunit: bool = True
    # Whether booted() loads the modules. If not, its caller does.
    load: bool = True
    # Guest b always has IPv6.
    ipv6_in_a: bool = True
    # Which of ADAPTERS Soft-RoCE imitates, if any. This needs the checking kernel.
    adapter: str = ""
    # Whether all of the imitated adapter's DMA uses bounce buffers, as in a confidential VM.
    bounce: bool = False

    @property
    def device(self) -> str:
        """Describes the imitated adapter, if there is one, as a suffix for progress messages."""
        return f", as {self.adapter}{' with bounce buffers' * self.bounce}" if self.adapter else ""

    @property
    def swiotlb(self) -> str:
        """The value of the checking kernel's swiotlb= option. Its number counts slots of 2 KiB."""
        if self.adapter:
            return "131072,force" if self.bounce else "noforce"
        return qemu.KUNIT_SWIOTLB


def quoted(guest: Guest, lines: Sequence[str]) -> str:
    return "".join(f"\n    {guest.side}| {line}" for line in lines)


def headline(console: Sequence[str]) -> str:
    """Returns the first line of a kernel report, and the line that names the failing function.

    They go into the run's summary, because some logs keep nothing else.
    """
    firsts = (next((line for line in console if pattern.search(line)), None)
              for pattern in (COMPLAINT, WHERE))
    return "".join(f"; {line.partition('] ')[2]}" for line in firsts if line)


def describe(setup: Setup, slow: int) -> dict[str, str]:
    """Returns the jobs' environment variables that apply to real hosts as well as to guests."""
    return {"RDS_A_MODULES": setup.modules[0], "RDS_B_MODULES": setup.modules[1],
            "RDS_RDMA_PARAMS": setup.rdma_parameters, "RDS_SLOW": str(slow)}


class Pair:
    """Two hosts, a and b, each of which runs one job at a time. A job is a shell command."""

    def __init__(self, guests: Sequence[Guest], results: Path, slow: int = 1):
        self.guests = guests
        self.a, self.b = guests
        self.results = results
        self.slow = slow

    def ours(self) -> list[Guest]:
        return [guest for guest in self.guests if guest.modules == "ours"]

    def wait(self, guests: Sequence[Guest], seconds: float, watch: Watcher | None = None) -> None:
        """Waits for the jobs of `guests` to end. Raises Failure if one hangs or a guest dies."""
        deadline = time.monotonic() + seconds
        while any(guest.status is None for guest in guests):
            for guest, line in self.listen(deadline, seconds):
                if watch:
                    watch(guest, line)

    def listen(self, deadline: float, seconds: float) -> Iterator[tuple[Guest, str]]:
        """Yields the next lines from either guest. `seconds` is only for reporting a time-out."""
        left = deadline - time.monotonic()
        if left <= 0:
            raise Failure(f"hung for {seconds:g} s{self.stacks()}")
        for guest in select.select(self.guests, [], [], left)[0]:
            yield from ((guest, line) for line in self.receive(guest))

    def receive(self, guest: Guest) -> list[str]:
        seen = len(guest.output)
        try:
            guest.receive()
        except EOFError:
            words = guest.last_words()
            raise Failure(f"{guest} died{headline(words)}{quoted(guest, words)}"
                          f"{self.complaints()}") from None
        return guest.output[seen:]

    def stacks(self) -> str:
        """Has both kernels print their blocked tasks, busy CPUs and user processes."""
        for guest in self.guests:
            guest.request("sysrq w")
            guest.request("sysrq l")
            guest.request("tasks")
        time.sleep(3 * self.slow)
        return "".join(quoted(guest, guest.last_words()) for guest in self.guests)

    def run(self, command: str, guests: Sequence[Guest], seconds: float,
            watch: Watcher | None = None) -> None:
        """Runs a shell command in `guests` at once; each then has its output and status."""
        for guest in guests:
            guest.start(command)
        self.wait(guests, seconds, watch)

    def require(self, what: str, command: str, guests: Sequence[Guest]) -> None:
        """Runs a set-up or clean-up command, and raises Failure unless it succeeds everywhere."""
        try:
            self.run(command, guests, SETUP_SECONDS * self.slow)
        except Failure as failure:
            raise Failure(f"could not {what}: {failure}") from None
        if failed := [guest for guest in guests if guest.status]:
            details = "".join(quoted(guest, guest.last_words()) for guest in failed)
            raise Failure(f"{failed[0]} could not {what}{details}")

    def sweep(self) -> None:
        """Kills every process that earlier jobs have left running in the guests."""
        for guest in self.guests:
            guest.request("sweep")

    def complaints(self) -> str:
        """Returns the new console lines of each guest with our modules whose kernel has warned."""
        lines = {guest: guest.new_console_lines() for guest in self.guests}
        return "".join(quoted(guest, lines[guest]) for guest in self.ours()
                       if any(map(COMPLAINT.search, lines[guest])))

    def check_consoles(self) -> None:
        if complaints := self.complaints():
            raise Failure(f"the kernel complained{complaints}")

    def unload(self, guests: Sequence[Guest]) -> None:
        self.sweep()
        self.require("unload the modules", '"$RDS_INSIDE/modules" unload', guests)
        self.check_consoles()

    def load(self, modules: tuple[str, str]) -> None:
        for guest, kind in zip(self.guests, modules):
            guest.modules = kind
            guest.environment |= {"RDS_A_MODULES": modules[0], "RDS_B_MODULES": modules[1]}
        self.require("load the modules", '"$RDS_INSIDE/modules" load', self.guests)
        self.check_consoles()

    def switch_to(self, modules: tuple[str, str]) -> None:
        if modules != (self.a.modules, self.b.modules):
            self.unload(self.guests)
            self.load(modules)

    def serve(self, command: str, port: int) -> None:
        """Starts a server in guest b, and returns when it listens on the TCP port `port`."""
        self.require(f"start {command}",
                     f'{command} >"$RDS_RESULTS/server.log" 2>&1 &\n'
                     f"until ss -Hltn sport = :{port} | grep -q .; do\n"
                     "kill -0 $! && sleep 0.05 || exit; done", [self.b])


class VirtualPair(Pair):
    def __init__(self, stage: Stage, setup: Setup, results: Path):
        slow = 5 if stage.checking else 1
        environment = describe(setup, slow) | {
            "PATH": "/stage/bin:/usr/sbin:/usr/bin", "HOME": "/tmp",
            "RDS_A4": IPV4["a"], "RDS_B4": IPV4["b"], "RDS_A6": IPV6["a"], "RDS_B6": IPV6["b"],
            "RDS_A_TCP": TCP_ONLY["a"], "RDS_B_TCP": TCP_ONLY["b"], "RDS_IFACE": "eth0",
            "RDS_A_SECOND": SECOND_IPV4["a"], "RDS_B_SECOND": SECOND_IPV4["b"],
            "RDS_SECOND_IFACE": "eth1",
            "RDS_MODULE_DIR": "/stage/modules", "RDS_INSIDE": "/stage/inside",
            "RDS_SELFTESTS": "/stage/selftests", "RDS_RESULTS": "/results",
        }
        if not stage.checking:
            environment["RDS_SWITCH"] = "/stage/inside/modules switch"
        if setup.adapter:
            environment["RDS_ADAPTER"] = setup.adapter
        if setup.bounce:
            environment["RDS_BOUNCE"] = "1"
        if not setup.kunit:
            environment["RDS_NO_KUNIT"] = "1"
        super().__init__([Guest(side, modules, results, environment | {"RDS_SIDE": side})
                          for side, modules in zip("ab", setup.modules)], results, slow)
        self.stage = stage
        self.cpus = setup.cpus

    def prepare(self) -> None:
        self.wait(self.guests, SETUP_SECONDS)
        self.require("set up its network", "/stage/inside/network", self.guests)
        if self.cpus > 1:
            self.require("start its other CPUs",
                         "for cpu in /sys/devices/system/cpu/cpu[1-9]*; do echo 1 >$cpu/online; "
                         f"done; [ $(nproc) = {self.cpus} ]", self.guests)

    def finish(self) -> None:
        """Unloads our modules, and fails if the kernel has warned or memory has leaked."""
        self.unload(self.ours())
        if self.stage.coverage:
            self.require("save its counts", "/stage/inside/counts", self.ours())
            shutil.move(self.results / "counts", self.stage.counts / self.results.name)
        if self.stage.checking:
            self.require("show that nothing leaked", "/stage/inside/modules leaks", self.ours())
        self.check_consoles()


def new_results_folder(kernel: str) -> Path:
    """Makes the folder that the guests see as /results, and deletes all but the latest ones."""
    parent = BUILD / "results"
    parent.mkdir(parents=True, exist_ok=True)
    for old in sorted(parent.iterdir())[:-RESULTS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    prefix = time.strftime(f"%Y%m%d-%H%M%S-{kernel}-")
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    (folder / "jobs").mkdir()
    return folder


@contextmanager
def booted(stage: Stage, setup: Setup) -> Iterator[VirtualPair]:
    """Yields a pair with its modules loaded. If the block succeeds, finish() checks the guests."""
    with ExitStack() as stack:
        # Only one pair runs at a time, because pairs that compete for the CPUs miss their
        # deadlines. The lock is on QEMU's executable, which every user and every checkout on this
        # machine can open.
        stack.enter_context(locked(qemu.program(), "waiting for another pair of guests to end"))
        accelerator = qemu.COUNTING if setup.count_instructions else qemu.fastest(stage)
        pair = VirtualPair(stage, setup, new_results_folder(stage.kernel))
        print(f"booting Linux {stage.kernel} under {accelerator[1].upper()}: "
              f"a has {pair.a.modules}{'' if setup.ipv6_in_a else ' and no IPv6'}, "
              f"b has {pair.b.modules}{setup.device}; "
              f"logs in {pair.results.relative_to(BUILD.parent)}")
        for guest, *cables in zip(pair.guests, socket.socketpair(), socket.socketpair()):
            guest.power_on(stage, accelerator, cables, setup.terminal and guest is pair.a,
                           setup.cpus, setup.ipv6_in_a or guest is pair.b, setup.swiotlb)
            stack.callback(guest.power_off)
        pair.prepare()
        if setup.load:
            pair.load(setup.modules)
        yield pair
        pair.finish()
