#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs `rds-ctl qualify` on both hosts, for seconds in place of minutes."""

import json
import os
import re
import signal
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A6, A_TCP, B4, B6, B_TCP, IFACE, TIMEOUT, PEER_STOCK, STOCK, Row, Skip,
                       bound, cases_in, check, ping, run, undo)
from lib.ctl import fails, listed, same
from lib.duet import ON_A, Program, meet, new_folder, run_on_both, until

OWN, PEER = (A4, B4) if ON_A else (B4, A4)
PEER6, PEER_TCP = (B6, B_TCP) if ON_A else (A6, A_TCP)
ANY_STOCK = STOCK or PEER_STOCK
CHECKS = ("messages", "writes", "reads", "bad-key", "revoke", "resets")
TIMINGS = ("bind", "round-trip", "message-stream", "write-stream", "read-stream")
FILES = ("settings.txt", "counters-before.txt", "counters-after.txt", "kernel-log.txt")
# The lane that it takes if that is free.
FIRST_LANE = 16
# No other program has a link there, which would keep its protocol.
BASE_LANE = 229


class Qualify(Program):
    def __init__(self, peer: str, words: str):
        self.archive = new_folder() / "run.tar.gz"
        super().__init__("rds-ctl", "qualify", peer, "archive", self.archive, *words.split())

    def files(self) -> dict[str, str]:
        with tarfile.open(self.archive, "r:gz") as archive:
            return {member.name.removeprefix("rds-qualify/"): file.read().decode("ascii")
                    for member in archive if (file := archive.extractfile(member))}

    def finish(self, status: int, verdict: str) -> list[str]:
        """Returns the lines of the report."""
        self.await_output("verdict")
        self.ends_with(status)
        report = self.files()["report.txt"]
        check(f"the verdict is {verdict}", f"verdict  all: {verdict} (" in report, report)
        return [" ".join(line.split()) for line in report.splitlines()]

    def part(self) -> int:
        """The pid in its pidfd for the running test: -1 once that is reaped, and 0 with none."""
        for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with suppress(FileNotFoundError):
                if match := re.search(r"^Pid:\s+(\S+)", path.read_text(), re.MULTILINE):
                    return int(match[1])
        return 0

    def follow(self) -> None:
        """Each test gets the timeout that a whole case usually has."""
        for number in range(len(CHECKS + TIMINGS)):
            self.await_output(f"test {number + 1} of")


def has(lines: list[str], start: str, times: int = 1) -> None:
    check(f"{times} lines start with '{start}'",
          sum(line.startswith(start) for line in lines) == times, "\n".join(lines))


def need_our_modules() -> None:
    if ANY_STOCK:
        raise Skip("it needs our modules on both hosts")


def case_kernel_fault() -> None:
    """Host b logs an imitation of one. The next case shows that an old one does not count."""
    need_our_modules()
    fault = "DMAR: [fault reason 0x05] imitated by tools-qualify"
    if not ON_A:
        qualify = Qualify(PEER, "time 1")
        qualify.await_output("waiting up to")
        Path("/dev/kmsg").write_text(f"{fault}\n")
    meet()
    if ON_A:
        qualify = Qualify(PEER, "time 1")
    qualify.follow()
    lines = qualify.finish(1, "failed")
    has(lines, f"ok kernel {A4}: passed")
    has(lines, f"problem kernel {B4}: failed")
    has(lines, "problem verify", 0)
    log = qualify.files()[f"{'peer' if ON_A else 'local'}/kernel-log.txt"]
    check("the archive has the line", fault in log, log)


def case_pass_beside_other_traffic() -> None:
    """Only host b has a socket on the first lane, so host a must hear of it."""
    need_our_modules()
    others = [ping(bound(OWN, tos=tos), PEER) for tos in ((0,) if ON_A else (0, FIRST_LANE))]
    meet()

    def resets() -> list[int]:
        return [listed(f"peer show {PEER} tos {tos}")[0]["resets"] for tos in (0, FIRST_LANE)]

    before = resets()
    qualify = Qualify(PEER, "time 4")
    qualify.follow()
    lines = qualify.finish(0, "passed")
    for name in CHECKS:
        has(lines, f"ok verify {name}: passed", 2)
    for name in TIMINGS:
        has(lines, f"ok timing {name}: ", 2)
    same("the bad-key lines that count refusals",
         sum(bool(re.search(r"bad-key: .* [1-9]\d* WRITEs refused", line)) for line in lines), 2)
    has(lines, "ok kernel", 2)
    has(lines, f"warning adapter {OWN}: software")
    has(lines, f"ok lane tos: {2 * FIRST_LANE} (service level 0; ")
    same("the resets of the other lanes", resets(), before)
    check("its own lane was reset",
          listed(f"peer show {PEER} tos {2 * FIRST_LANE}")[0]["resets"], lines)
    for sock in others:
        ping(sock, PEER)

    same("the mode of the archive", oct(qualify.archive.stat().st_mode & 0o777), "0o600")
    files = qualify.files()
    same("the files", set(files),
         {"report.txt", *(f"{host}/{name}" for host in ("local", "peer") for name in FILES)})
    check("the report was printed", all(line in qualify.output()
                                        for line in files["report.txt"].splitlines()), files)
    for name, text in (("local/settings.txt", f"::ffff:{OWN}, RoCE v2, {IFACE}"),
                       ("peer/settings.txt", f"::ffff:{PEER}, RoCE v2"),
                       ("local/settings.txt", os.uname().release),
                       ("local/settings.txt", "/sys/module/rds_rdma/parameters/use_srq: "),
                       ("peer/counters-before.txt", "conn_reset: "),
                       ("local/counters-after.txt", "OVER  STATE"),
                       ("local/counters-after.txt", "OVER  DIRECT"),
                       ("peer/counters-after.txt", "hw_counters/sent_pkts: ")):
        check(f"{name} has '{text}'", text in files[name], files[name])


def case_base_protocol() -> None:
    """With host b's extensions off, a link that breaks may drop good transfers."""
    need_our_modules()
    if not ON_A:
        setting = Path("/proc/sys/net/rds/extensions")
        undo.callback(setting.write_text, setting.read_text())
        setting.write_text("0")
    qualify = Qualify(PEER, f"time 1 tos {BASE_LANE}")
    qualify.follow()
    lines = qualify.finish(1, "incomplete")
    has(lines, "ok verify writes: passed", 2)
    for name in ("bad-key", "revoke"):
        has(lines, f"warning verify {name}: skipped")
    has(lines, "it needs the extended protocol", 2)


def case_tcp() -> None:
    """TCP has one lane, which it takes only if that is free."""
    need_our_modules()
    if ON_A:
        bound(A_TCP)
    lines = Qualify(PEER_TCP, "time 1").finish(1, "incomplete")
    has(lines, f"warning adapter {PEER_TCP}: tcp")
    has(lines, "other sockets use TCP, which has only one lane: give `tos 0`")
    has(lines, "ok verify", 0)


def case_outage() -> None:
    """Host a drops all RoCE packets, and TCP must not stand in. Host b starts second, and sets
    the timeout of both."""
    need_our_modules()
    if ON_A:
        run(f"tc filter add dev {IFACE} ingress pref 77 protocol ipv6 u32 "
            "match ip6 protocol 17 0xff match ip6 dport 4791 0xffff action drop")
        undo.callback(run, f"tc filter del dev {IFACE} ingress pref 77")
        qualify = Qualify(PEER6, "time 1 --json")
        qualify.await_output("waiting up to 600 s")
    meet()
    if not ON_A:
        qualify = Qualify(PEER6, "time 1 wait 1 --json")
    lines = qualify.finish(1, "failed")
    check("it says why", any("no message came for 1 s" in line for line in lines), lines)
    has(lines, "ok verify", 0)
    has(lines, "warning verify writes: skipped")
    check("the hosts still swap their files", "peer/settings.txt" in qualify.files(), lines)
    # The progress, from stderr, is in the same file.
    rows: list[Row] = json.loads(re.sub(r"rds-ctl: .*\n", "", qualify.output()))
    same("the last row", [rows[-1][key] for key in ("level", "topic", "value")],
         ["problem", "verdict", "failed"])


def case_interrupt() -> None:
    """Both hosts end with an archive."""
    qualify = Qualify(PEER, f"time {10 * TIMEOUT}")
    qualify.await_output("test 1 of")
    meet()
    if ON_A:
        qualify.process.send_signal(signal.SIGINT)
    lines = qualify.finish(1, "incomplete")
    has(lines, "interrupted" if ON_A else "the other host has left")
    has(lines, "warning verify messages: incomplete")


def case_failure_and_then_no_peer() -> None:
    """Host a's part of a test is killed, and host b leaves before they have swapped outcomes."""
    qualify = Qualify(PEER, f"time {10 * TIMEOUT}")
    qualify.await_output("test 1 of")
    if not ON_A:
        qualify.process.send_signal(signal.SIGSTOP)
    meet()
    if ON_A:
        until("a part runs", qualify.part)
        pid = qualify.part()
        check("the part still runs", pid > 0, pid)
        os.kill(pid, signal.SIGKILL)
        until("its end is noted", lambda: not qualify.part())
    meet()
    if not ON_A:
        qualify.kill()
        return
    lines = qualify.finish(1, "failed")
    has(lines, "problem verify messages: failed")
    has(lines, f"on {OWN}: Killed")
    has(lines, "the other host has left")


def case_no_peer() -> None:
    """Host a listens and host b dials, on different ports."""
    qualify = Qualify(PEER, f"wait 1 port {18710 + ON_A}")
    has(qualify.finish(1, "incomplete"), f"{PEER} did not join within 1 s")
    check("it says what to do", f"run `rds-ctl qualify {OWN}` there" in qualify.output(), "")


def case_bad_input() -> None:
    for words, message in (("", "needs the other host's address"),
                           (OWN, "needs the address of another host"),
                           (f"{PEER} tos 256", "tos takes a number from 0 to 255"),
                           (f"{PEER} time 0", "time takes a number from 1 to"),
                           (f"{PEER} wait 1 wait 2", "wait is given twice"),
                           (f"{PEER} fast", "expected local, tos, port, time, wait or archive")):
        fails(f"qualify {words}", message, 2)
    taken = new_folder() / "taken"
    taken.write_text("kept")
    fails(f"qualify {PEER} archive {taken}", "File exists")
    same("the file", taken.read_text(), "kept")


def case_stock() -> None:
    """It switches no modules, since stock 7.3 can crash when unloaded after RDMA traffic."""
    if not ANY_STOCK:
        raise Skip("needs stock at one end")
    qualify = Qualify(PEER, "time 1")
    qualify.follow()
    lines = qualify.finish(1, "incomplete")
    has(lines, f"warning modules {A4 if STOCK else B4}: stock")
    has(lines, "ok verify messages: passed", 2)
    has(lines, "warning verify resets: skipped")


if __name__ == "__main__":
    sys.exit(run_on_both(cases_in(globals())))
