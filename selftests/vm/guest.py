# SPDX-License-Identifier: GPL-2.0
"""One guest: its QEMU process, its console, and the serial line to its init (inside/init)."""

import re
import shlex
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from . import qemu
from .stage import Stage

# Matches the first line of a warning or a crash report from the kernel or its debugging checks.
COMPLAINT = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|UBSAN:|general protection fault|Kernel panic|Call Trace:"
    r"|INFO: task .* blocked|detected (expedited )?stall|unregister_netdevice: waiting")
JOB_END = re.compile(r"(.*)@@done (\S+) (\d+)")


class Guest:
    def __init__(self, side: str, modules: str, results: Path, environment: dict[str, str]):
        self.side = side
        self.modules = modules
        self.results = results
        self.environment = environment
        self.console = results / f"console-{side}.log"
        self.console_seen = 0
        self.control, self.far_end = socket.socketpair()
        self.unfinished_line = b""
        self.jobs = 0
        # The output and exit status of the latest job. The status is None while the job runs, and
        # during the boot.
        self.output: list[str] = []
        self.status: int | None = None

    def __str__(self) -> str:
        return f"guest {self.side} ({self.modules})"

    def fileno(self) -> int:
        return self.control.fileno()

    def power_on(self, stage: Stage, accelerator: list[str], cables: Sequence[socket.socket],
                 terminal: bool, cpus: int, ipv6: bool, swiotlb: str) -> None:
        """Starts QEMU. With `terminal`, the guest's /dev/ttyS2 is connected to our terminal."""
        command = [
            *qemu.machine(stage, accelerator, cpus, ipv6, swiotlb),
            "-initrd", str(stage.initramfs),
            *qemu.serial("console", f"file,path={qemu.escaped(self.console)}"),
            *qemu.serial("control", f"socket,fd={self.far_end.fileno()}"),
            *qemu.serial("terminal", "stdio,signal=off" if terminal else "null"),
            *qemu.share("host", stage.root),
            *qemu.share("modules", stage.debian_modules),
            *qemu.share("stage", stage.folder),
            *qemu.share("results", self.results, writable=True),
        ]
        for number, cable in enumerate(cables):
            command += qemu.network(number, cable.fileno(), self.side)
        passed = [*cables, self.far_end]
        self.console.touch()
        with (self.results / f"qemu-{self.side}.log").open("w") as log:
            self.process = subprocess.Popen(
                command, pass_fds=[end.fileno() for end in passed], stderr=log,
                stdin=None if terminal else subprocess.DEVNULL)
        for end in passed:
            end.close()

    def power_off(self) -> None:
        """Stops QEMU without a shutdown, since the guest has no disk to damage.

        SIGTERM comes before SIGKILL so that QEMU can restore the terminal.
        """
        self.process.terminate()
        try:
            self.process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.control.close()

    def request(self, line: str) -> None:
        # If the guest has died, receive() will report that.
        with suppress(ConnectionError):
            self.control.sendall(f"{line}\n".encode())

    def start(self, command: str) -> None:
        self.jobs += 1
        script = self.results / "jobs" / f"{self.side}{self.jobs}"
        variables = shlex.join(f"{key}={value}" for key, value in self.environment.items())
        script.write_text(f"export {variables}\n{command}\n")
        self.output, self.status = [], None
        self.launch(script)

    def launch(self, script: Path) -> None:
        self.request(f"job {script.name}")

    def receive(self) -> None:
        """Reads more of the job's output, or its exit status. Raises EOFError if QEMU has gone."""
        data = b""
        with suppress(ConnectionError):
            data = self.control.recv(65536)
        if not data:
            raise EOFError
        *lines, self.unfinished_line = (self.unfinished_line + data).split(b"\n")
        for line in (raw.decode(errors="replace") for raw in lines):
            if line == "@@ready":
                self.status = 0
            elif end := JOB_END.fullmatch(line):
                self.output += [end[1]] if end[1] else []
                self.status = int(end[3])
            else:
                self.output.append(line)

    def new_console_lines(self) -> list[str]:
        """Returns the lines that the console has shown since the last call."""
        text = self.console.read_bytes()[self.console_seen:]
        text = text[:text.rfind(b"\n") + 1]
        self.console_seen += len(text)
        return text.decode(errors="replace").splitlines()

    def last_words(self) -> list[str]:
        qemu_log = (self.results / f"qemu-{self.side}.log").read_text().splitlines()
        return self.output[-200:] + self.new_console_lines() + qemu_log
