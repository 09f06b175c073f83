#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Runs rds-info --watch and --prometheus on host a. Host b only runs its kernel."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from lib.cases import (A4, A6, A_TCP, B4, B6, B_TCP, IFACE, STOCK, Row, Skip, bound, cases_in,
                       check, ping, run, run_cases, undo)
from lib.duet import Program, until
from lib.ports import MESSAGE_SIZE, RECEIVE_BUFFER, congest

PORT, TOS = 24200, 3
LABEL = r'[a-z]+="(?:[^"\\\n]|\\["\\n])*"'
FAMILY = r"# HELP (rds_\w+) \S.*\n# TYPE \1 (counter|gauge)\n((?:\1[{ ].*\n)+)"
SERIES = rf"(\w+(?:\{{{LABEL}(?:,{LABEL})*\}})?) (\d+(?:\.\d+)?)"

Metrics = dict[str, float]


def needs_ours() -> None:
    if STOCK:
        raise Skip("the stock modules do not list their peers")


def counters() -> dict[str, int]:
    rows = json.loads(run("rds-info -c --json").stdout)["counters"]
    return {row["name"]: int(row["value"]) for row in rows}


def deliver(count: int) -> None:
    """Leaves no socket open."""
    with bound("127.0.0.1") as sock:
        for _ in range(count):
            sock.sendto(b"x", sock.getsockname())
            sock.recv(1)


def start_watch(*flags: str) -> Program:
    watch = Program("rds-info", "--watch=50ms", *flags)
    watch.await_output("\n")
    return watch


def intervals(watch: Program) -> list[Row]:
    return [json.loads(line) for line in watch.output().split("\n")[:-1]]


def deliveries(interval: Row) -> int:
    return sum(int(row["change"]) for row in interval["counters"]
               if row["name"] == "recv_delivered")


def parse(text: str) -> Metrics:
    """Accepts only what the node exporter would."""
    families = re.findall(FAMILY, text, re.ASCII)
    check("each line is in a family", not re.sub(FAMILY, "", text) and text.isascii(), text)
    check("no family comes twice", len({name for name, *_ in families}) == len(families), text)
    metrics: Metrics = {}
    for name, kind, lines in families:
        check(f"{name} is named as a {kind}", name.endswith("_total") == (kind == "counter"), text)
        for line in lines.splitlines():
            series = re.fullmatch(SERIES, line)
            check("the series is well formed, and new", series and series[1] not in metrics, line)
            assert series
            metrics[series[1]] = float(series[2])
    return metrics


def scrape() -> Metrics:
    result = run("rds-info --prometheus")
    check("stderr is empty", not result.stderr, result.stderr)
    return parse(result.stdout)


def labels(**values: object) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in values.items()) + "}"


def expect(metrics: Metrics, suffix: str = "", **wanted: float) -> None:
    found = {name: metrics.get(f"rds_{name}{suffix}") for name in wanted}
    check(f"{suffix} has {wanted}", found == wanted, found)


def case_usage() -> None:
    for flags, complaint in (
            ("--watch=0", "1ms or more"), ("--watch=soon", "takes a time"),
            ("--watch 2", "--watch=TIME"), ("--watch -n", "does not go with -n"),
            ("--count 2", "needs --watch"), ("--watch --count 0", "from 1 to"),
            ("--prometheus --json", "does not go with"), ("--prometheus file", "standard output")):
        result = run(f"rds-info {flags}", status=1)
        check(f"it says '{complaint}'", complaint in result.stderr and not result.stdout, result)


def case_full_disk() -> None:
    for flag in ("--prometheus", "--watch=1ms"):
        with open("/dev/full", "w") as full:
            result = subprocess.run(["rds-info", flag], stdout=full, stderr=subprocess.PIPE)
        check("it fails", result.returncode == 1 and b"cannot write" in result.stderr, result)


def case_watch_json() -> None:
    watch = start_watch("--json")
    deliver(7)
    until("7 deliveries show", lambda: sum(map(deliveries, intervals(watch))) == 7)
    watch.process.send_signal(signal.SIGINT)
    watch.ends_with(0)
    for interval in intervals(watch):
        check("all is well", interval["ok"] and not interval["reloaded"], interval)
        for row in interval["counters"]:
            # The seconds are rounded to a thousandth.
            check("it moved, at that rate", int(row["change"]) > 0 and
                  abs(int(row["change"]) / row["per_second"] - interval["seconds"]) < 0.001, row)


def case_watch_table() -> None:
    value = counters()["recv_delivered"] + 1
    watch = start_watch("-c")
    deliver(1)
    watch.await_output("recv_delivered")
    check("the row has the rate, the change and the value",
          re.search(rf"^ {{11}}recv_delivered +\d+\.\d\d {{16}}1 +{value}$", watch.output(), re.M),
          "")
    table = run("rds-info --watch=10ms --count 3").stdout
    check("there are three tables", len(re.findall(
        r"\nRates at [\d:]{8}, over [\d.]+ s:\n +CounterName +PerSecond +Change +Value\n", table))
        == 3, table)


def case_classic_metrics() -> None:
    for sock, peer in ((bound(A4), B4), (bound(A4, tos=TOS), B4), (bound(A6), B6),
                       (bound(A_TCP), B_TCP)):
        ping(sock, peer)
    before, values = scrape(), counters()
    expect(before, module_loaded=1, module_extended=not STOCK,
           recv_delivered_total=values["recv_delivered"])
    check("each counter is there", all(f"rds_{name}_total" in before for name in values), before)
    for local, remote, transport, least in ((A4, B4, "rdma", 2), (A6, B6, "rdma", 1),
                                            (A_TCP, B_TCP, "tcp", 1)):
        name = "rds_connections" + labels(local=local, remote=remote, transport=transport,
                                          state="up")
        check(f"{name} is {least} or more", before.get(name, 0) >= least, before)

    sock = bound("127.0.0.1", PORT)
    sock.sendto(bytes(123), ("127.0.0.1", PORT))
    sock.recv(1, socket.MSG_PEEK)
    grown = {name: value - before.get(name, 0) for name, value in scrape().items()}
    expect(grown, sockets=1)
    expect(grown, labels(queue="receive"), queue_messages=1, queue_bytes=123)


def case_peers() -> None:
    needs_ours()
    sock = ping(bound(A_TCP), B_TCP)
    ping(bound(A6, tos=TOS), B6)
    peer = labels(local=A_TCP, remote=B_TCP, transport="tcp", tos=0)
    before = scrape()
    for each in (peer, labels(local=A6, remote=B6, transport="rdma", tos=TOS)):
        expect(before, each, peer_up=1, peer_connecting=0, peer_congested_ports=0,
               peer_extended=os.environ["RDS_B_MODULES"] == "ours", peer_rerouted=0)
    route = labels(local=A_TCP, remote=B_TCP, transport="tcp", tos=0,
                   **{"from": A_TCP, "to": B_TCP, "over": "tcp"})
    channel = labels(local=A_TCP, remote=B_TCP, transport="tcp", tos=0, channel=0)
    expect(before, route, route_usable=1, route_failed=0)
    expect(before, channel, channel_up=1, channel_direct=0)
    expect(before, added_addresses=0)

    run(f"tc filter add dev {IFACE} ingress protocol ip u32 match ip src {B_TCP} action drop")
    undo.callback(run, f"tc filter del dev {IFACE} ingress")
    sock.sendto(bytes(789), (B_TCP, PORT))
    after = scrape()
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    expect(grown, peer, peer_sent_bytes_total=789, peer_received_bytes_total=0)
    check("the message is unacknowledged", after[f"rds_peer_unacked_messages{peer}"], after)
    check("the state ages", grown[f"rds_peer_state_age_seconds{peer}"] > 0, after)
    expect(after, labels(local=A_TCP, port=sock.getsockname()[1]), socket_send_messages=1,
           socket_send_bytes=789)


def case_congested_socket() -> None:
    needs_ours()
    receiver, own = bound(A4, PORT), labels(local=A4, port=PORT)
    metrics = scrape()
    expect(metrics, sockets_congested=0, sockets_waiting=0)
    check("an idle socket has no series", not any(own in name for name in metrics), metrics)
    sender = congest(receiver)
    metrics = scrape()
    expect(metrics, sockets_congested=1, sockets_waiting=1)
    expect(metrics, own, socket_congested=1, socket_waiting=0, socket_receive_messages=2,
           socket_receive_bytes=2 * MESSAGE_SIZE, socket_receive_limit_bytes=RECEIVE_BUFFER)
    expect(metrics, labels(local=A4, port=sender.getsockname()[1]), socket_congested=0,
           socket_waiting=1)


def case_odd_interface() -> None:
    """Its name is in the label of a link-local address."""
    needs_ours()
    name = os.fsdecode(b'a"b\\\xff')
    run(f"ip link add {name} up type veth")
    undo.callback(run, f"ip link del {name}")
    run(f"ip address add fe80::1/64 dev {name} nodad")
    own = ("fe80::1", PORT, 0, socket.if_nametoindex(name))
    plain = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    sock = undo.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_SEQPACKET, 0,
                                            plain.detach()))
    sock.bind(own)
    sock.sendto(b"x", own)
    expect(scrape(), labels(local=r'fe80::1%a\"b\\x5c\\xff', port=PORT), socket_receive_bytes=1)


def case_reload() -> None:
    """One watch sees the gap. The other is stopped meanwhile, and must notice all the same."""
    if STOCK:
        raise Skip("stock can crash when it is unloaded after RDMA traffic")
    if "RDS_SWITCH" not in os.environ:
        raise Skip("RDS_SWITCH names no command that changes the modules")
    awake, asleep = start_watch("--json"), start_watch("--json")

    def unloaded_while_stopped() -> bool:
        """A watch that is caught in a sample has a socket open, so it must go on."""
        for watch in (awake, asleep):
            watch.process.send_signal(signal.SIGCONT)
            watch.await_output("\n", watch.output().count("\n") + 1)
            watch.process.send_signal(signal.SIGSTOP)
        return not subprocess.run(["rmmod", "rds"], capture_output=True).returncode

    try:
        run("rmmod rds_tcp rds_rdma")
        until("the module unloads", unloaded_while_stopped)
        awake.process.send_signal(signal.SIGCONT)
        awake.await_output('"ok": false, "error": "the rds module is not loaded"')
        check("one metric is left", scrape() == {"rds_module_loaded": 0}, "")
        check("a new watch fails", "modprobe" in run("rds-info --watch", status=1).stderr, "")
        check("nothing has loaded it", not Path("/sys/module/rds").exists(), "")
    finally:
        run(f"{os.environ['RDS_SWITCH']} {os.environ['RDS_A_MODULES']}")
    deliver(5)
    asleep.process.send_signal(signal.SIGCONT)
    for watch in (awake, asleep):
        until("5 deliveries show", lambda: sum(map(deliveries, intervals(watch))) == 5)
        check("it tells of one reload", sum(each["reloaded"] for each in intervals(watch)) == 1, "")


if __name__ == "__main__":
    sys.exit(run_cases(cases_in(globals()), ()))
