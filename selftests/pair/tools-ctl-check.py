#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs `rds-ctl check` on host a, as an ordinary user, with one thing after another wrong.

It has a mount namespace, in which the settings of modprobe are each case's own. What a
guest cannot have, such as InfiniBand or Secure Boot, is a mock of its files in /sys and /proc.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A6, A_TCP, B4, B_TCP, IFACE, TIMEOUT, STOCK, Row, Skip, cases_in, check,
                       run, run_cases, undo)
from lib.ctl import AS_NOBODY, new_namespace, same, unload_for_now
from lib.mounts import configure, cover, cover_file, fill, go_private, new_folder

MODULES = ("rds", "rds_rdma", "rds_tcp")
RELEASE = os.uname().release
VETH, ON_VETH, BEYOND_VETH = "rdscheck0", "198.51.100.1", "198.51.100.2"
USUAL = 8 << 20
ALLOWANCE = Path("/proc/sys/net/rds/max_user_pin_kib")


class Report:
    def __init__(self, status: int, prefix: str = AS_NOBODY, memlock: int = USUAL,
                 peer: str = ""):
        self.command = f"prlimit --memlock={memlock} {prefix} rds-ctl check {peer}"
        result = subprocess.run(f"{self.command} --json".split(), capture_output=True, text=True)
        check(f"it exits with {status}", (result.returncode, result.stderr) == (status, ""), result)
        self.rows: list[Row] = json.loads(result.stdout)
        same("whether there is a problem", self.has("problem"), bool(status))
        same("those without a cure", [row for row in self.rows if not row.get("cure")],
             [row for row in self.rows if row["level"] == "ok"])

    def has(self, level: str) -> bool:
        return any(row["level"] == level for row in self.rows)

    def of(self, topic: str) -> list[str]:
        return [f"{row['level']} {row['subject']} {row['value']}" for row in self.rows
                if row["topic"] == topic]

    def expect(self, topic: str, verdict: str, *phrases: str) -> None:
        """@verdict is the level, the subject and the value."""
        rows = [row for row in self.rows if row["topic"] == topic]
        check(f"{topic} has '{verdict}' with {phrases}",
              any(found == verdict and all(phrase in f"{row['detail']} {row.get('cure')}"
                                           for phrase in phrases)
                  for found, row in zip(self.of(topic), rows)), rows)


def install(folder: str) -> str:
    """Returns a prefix under which modprobe finds the three modules in @folder, and no others."""
    index = fill(new_folder(), {f"lib/modules/{RELEASE}/modules.{name}": ""
                                for name in ("order", "builtin", "builtin.modinfo")})
    place = index / "lib/modules" / RELEASE / folder
    place.mkdir(parents=True, exist_ok=True)
    for module in MODULES if folder else ():
        (place / f"{module}.ko").symlink_to(Path(os.environ["RDS_MODULE_DIR"], f"{module}.ko"))
    run(f"depmod -b {index}")
    return f"{AS_NOBODY} env MODPROBE_OPTIONS=--dirname={index}"


def loaded() -> list[str]:
    return sorted(os.listdir("/sys/module"))


def case_healthy() -> None:
    configure({})
    report = Report(0, install("updates/dkms"))
    check("all is well", not report.has("warning"), report.rows)
    for topic in ("module", "file"):
        same(f"the {topic}s", report.of(topic), [f"ok {module} ours" for module in MODULES])
    report.expect("file", "ok rds_tcp ours", "/updates/dkms/rds_tcp.ko")
    port = report.of("port")[0].split()[1]
    same("the ports", report.of("port"), [f"ok {port} active"])
    for address in (A4, A6):
        report.expect("address", f"ok {address} rdma", f"{IFACE}, {port}")
    report.expect("address", f"ok {A_TCP} tcp", "no RDMA device")
    same("the MTUs", report.of("mtu"), [f"ok {IFACE} 9000"])
    same("the rest", report.of("tcp") + report.of("limit"),
         ["ok 16385 listening", f"ok memlock {USUAL}"])
    same("the text", [" ".join(line.split()) for line in run(report.command).stdout.splitlines()],
         ["{level} {topic} {subject}: {value} ({detail})".format(**row) for row in report.rows])


def case_memlock() -> None:
    report = Report(1, memlock=0)
    report.expect("limit", "problem memlock 0", "LimitMEMLOCK")
    same("the last line", run(report.command, 1).stdout.splitlines()[-1].strip(),
         report.rows[-1]["cure"])


def case_allowance() -> None:
    """The larger of the two counts."""
    undo.callback(ALLOWANCE.write_text, ALLOWANCE.read_text())
    for kib, memlock, level, may_pin in ((2048, 65536, "ok", 2 << 20), (4, USUAL, "ok", USUAL),
                                         (2044, 65536, "warning", 2044 << 10)):
        ALLOWANCE.write_text(str(kib))
        Report(0, memlock=memlock).expect("limit", f"{level} memlock {memlock}",
                                          f"transfers may pin {may_pin} ")


def case_ports() -> None:
    run(f"ip link add {VETH} mtu 1500 up type veth peer name rdscheck1")
    undo.callback(run, f"ip link del {VETH}")
    run(f"ip address add {ON_VETH}/32 dev {VETH} label {VETH}:1")
    run(f"rdma link add rdscheck type rxe netdev {VETH}")
    undo.callback(run, "rdma link delete rdscheck")
    report = Report(1)
    report.expect("port", "problem rdscheck/1 down", "RoCE", "cable")
    report.expect("address", f"warning {ON_VETH} rdma", f"{VETH}, rdscheck/1", f"{VETH} is down")
    report.expect("mtu", f"warning {VETH} 1500", "carry 1024 bytes", "MTU of 4192")


def case_other_fabrics() -> None:
    guid = "00:02:c9:03:00:0a:0b:0c"
    port = {"node_type": "1: CA", "ports/1/link_layer": "InfiniBand", "ports/1/state": "2: INIT",
            "ports/1/gids/0": "fe80:0000:0000:0000:0002:c903:000a:0b0c"}
    devices = {"ib0": port, "ib1": port | {"ports/1/gids/0": "fe80::1", "ports/1/state": "1: DOWN"},
               "iw0": {"node_type": "4: RNIC", "ports/1/state": "4: ACTIVE"},
               "other0": {"node_type": "7: unspecified", "ports/1/state": "4: ACTIVE"}}
    cover("/sys/class/infiniband", fill(new_folder(), {
        f"{device}/{name}": text for device in devices for name, text in devices[device].items()}))
    cover_file("/sys/class/net/lo/address", f"80:00:02:08:fe:80:00:00:00:00:00:00:{guid}")
    report = Report(1)
    same("the ports", report.of("port"),
         ["problem ib0/1 init", "ok ib1/1 down", "warning iw0/1 active", "warning other0/1 active"])
    report.expect("port", "warning iw0/1 active", "iWARP", "RDS refuses it", "RoCE mode")
    report.expect("port", "warning other0/1 active", "neither InfiniBand nor RoCE. Use TCP")
    report.expect("port", "problem ib0/1 init", "InfiniBand", "subnet manager")
    report.expect("address", f"warning {A_TCP} tcp", "lo, ib0/1", "does not use that port")
    same("the MTUs", report.of("mtu"), [])


def case_peer() -> None:
    for peer, transport in (B4, "rdma"), (B_TCP, "tcp"):
        report = Report(0, peer=peer)
        report.expect("peer", f"ok {peer} up", f"over {transport}")
        report.expect("path", f"ok {peer} whole", "65536")
        answer = json.loads(run(f"rds-ping --json -c 1 -W {TIMEOUT} -s 1M {peer}").stdout)
        same("what rds-ping has sent", (answer["size"], answer["received"]), (1 << 20, 1))
    check("the size has a limit", "to 1048576" in run(f"rds-ping -s 2M {B4}", 1).stderr, "")


def case_management_queue_pair() -> None:
    """A request for a connection that cannot be sent puts it in error."""
    fragile = Path("/sys/module/rdma_rxe/parameters/fragile_management")
    if not fragile.exists():
        raise Skip("only the tests' own Soft-RoCE can break the management queue pair at will")
    run(f"ip link add {VETH} up type veth peer name rdscheck1")
    undo.callback(run, f"ip link del {VETH}")
    run("ip link set rdscheck1 up")
    run(f"ip address add {ON_VETH}/24 dev {VETH}")
    run(f"ip neighbour add {BEYOND_VETH} lladdr 02:00:00:00:00:01 dev {VETH}")
    run(f"rdma link add rdscheck type rxe netdev {VETH}")
    undo.callback(run, "rdma link delete rdscheck")
    same("before", Report(0).of("management"), [])
    undo.callback(fragile.write_text, "0")
    fragile.write_text("1")
    run(f"tc qdisc add dev {VETH} clsact")
    run(f"tc filter add dev {VETH} egress matchall action drop")
    run(f"rds-ping --transport rdma -c 1 -W 1 {BEYOND_VETH}", 1)
    Report(1).expect("management", "problem rdscheck/1 error", "rdma link delete rdscheck",
                     f"type rxe netdev {VETH}")


def case_built_in() -> None:
    configure({"a.conf": "blacklist rds"})
    cover_file(f"/lib/modules/{RELEASE}/modules.builtin",
               "".join(f"kernel/net/rds/{module}.ko\n" for module in MODULES))
    for module in MODULES:
        cover(f"/sys/module/{module}", new_folder())
    report = Report(0)
    report.expect("module", "ok rds_tcp ours", "built into the kernel")
    same("files and blocks", report.of("file") + report.of("block"), [])
    cover("/proc/sys/net/rds", new_folder())
    Report(0).expect("module", "warning rds stock", "built into the kernel", "CONFIG_RDS=m")


def case_continued_lines() -> None:
    configure({"a.conf": "install rds_tcp /bin/true && \\\n modprobe --ignore-install rds_tcp\n"
                         "# none \\\nblacklist rds\nblacklist \\\n rds_rdma"})
    report = Report(0)
    same("the blocks", report.of("block"), ["warning rds_rdma blacklist"])
    report.expect("block", "warning rds_rdma blacklist", "a.conf:5")


def case_no_address() -> None:
    with new_namespace():
        same("the addresses", Report(1).of("address"), ["problem all none"])


def case_one_transport() -> None:
    configure({})
    unload_for_now("rds_rdma")
    report = Report(0, install("kernel/net/rds"))
    same("the modules", report.of("module"), ["ok rds ours", "ok rds_rdma none", "ok rds_tcp ours"])
    report.expect("address", f"warning {A4} tcp", "modprobe rds_rdma")
    report.expect("file", "warning rds_rdma stock", "will not load beside")
    report.expect("file", "warning rds stock", "after a reboot")


def case_nothing_loaded() -> None:
    for module in reversed(MODULES):
        unload_for_now(module)
    configure({"a.conf": "# install rds /bin/false\ninstall rds /bin/true\nblacklist rds-tcp",
               "b.conf": "install rds_tcp modprobe --ignore-install rds_tcp\nalias rds_rdma off\n"
                         "install rdsx /bin/false\noptions rds send_batch_count=1",
               "c.txt": "install rds_tcp /bin/false"})
    cover_file("/proc/cmdline", "quiet module_blacklist=x,rds_tcp modprobe.blacklist=rds,rdsx")
    cover_file("/proc/sys/kernel/modules_disabled", "1")
    cover("/sys/kernel/security",
          fill(new_folder(), {"lockdown": "none [integrity] confidentiality"}))
    with socket.create_server(("", 16385)):
        report = Report(1, install(""))
    for topic in ("module", "file"):
        same(f"the {topic}s", report.of(topic), [f"problem {module} none" for module in MODULES])
    same("the blocks", report.of("block"), [
        "problem rds install", "warning rds modprobe.blacklist", "problem rds_rdma alias",
        "warning rds_tcp blacklist", "problem rds_tcp module_blacklist",
        "problem all modules_disabled", "warning all signature"])
    report.expect("block", "problem rds install", "/run/modprobe.d/a.conf:2")
    report.expect("address", f"warning {A4} none", "modprobe rds_rdma")
    report.expect("address", f"warning {A_TCP} none", "modprobe rds_tcp")
    same("the TCP port", report.of("tcp"), ["problem 16385 taken"])

    # With an alias, any RDS socket would load stock.
    configure({"a.conf": "alias net-pf-21 rds"})
    before = loaded()
    report = Report(1, prefix="", memlock=0)
    same("what the kernel came with", report.of("file"),
         [f"warning {module} stock" for module in MODULES])
    report.expect("limit", "ok memlock 0", "CAP_IPC_LOCK")
    same("the modules afterwards", loaded(), before)


def case_stock() -> None:
    if not STOCK:
        if "RDS_SWITCH" not in os.environ:
            raise Skip("RDS_SWITCH names no command that changes the modules")
        # Host b may dial, and stock 7.3 can crash when it is unloaded after RDMA traffic.
        undo.callback(run, f"tc filter del dev {IFACE} ingress")
        for protocol, header in (("ip", "ip"), ("ipv6", "ip6")):
            run(f"tc filter add dev {IFACE} ingress protocol {protocol} u32 match {header} "
                f"protocol {socket.IPPROTO_UDP:d} 0xff action drop")
        undo.callback(run, f"{os.environ['RDS_SWITCH']} ours")
        run(f"{os.environ['RDS_SWITCH']} stock")
    report = Report(0, memlock=4096)
    same("the modules", report.of("module"),
         ["warning rds stock", "ok rds_rdma stock", "ok rds_tcp stock"])
    report.expect("address", f"ok {A4} rdma")
    report.expect("address", f"ok {A_TCP} tcp")
    report.expect("tcp", "ok 16385 listening")
    report.expect("limit", "ok memlock 4096", "stock does not count")
    Report(1, memlock=0).expect("limit", "problem memlock 0")


def needs_our_modules() -> None:
    raise Skip("it starts from our modules")


def main() -> int:
    cases = cases_in(globals())
    go_private()
    if STOCK:
        cases = dict.fromkeys(cases, needs_our_modules) | {"stock": case_stock}
    return run_cases(cases, ())


if __name__ == "__main__":
    sys.exit(main())
