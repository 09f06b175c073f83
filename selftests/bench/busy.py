# SPDX-License-Identifier: GPL-2.0
"""Measures how fast a real-time process answers, on an idle host and beside spinning processes."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from vm import Failure, tools
from vm.pair import Pair

from . import markdown
from .report import Section
from .rig import Rig
from .workloads import TRAFFIC

CONTENDERS = ("ours", "stock")
SPINNERS = 4
MOST_GROWTH = 2

# The samples, keyed by contender, transport and number of spinning processes.
Samples = defaultdict[tuple[str, str, int], list[float]]


def measure(pair: Pair, transport: str, spinners: int) -> float:
    server = tools.SERVER[transport]
    pair.sweep()
    tools.ping(pair, 1, server)
    pair.require("start the responder", f"{TRAFFIC} answer {server} {spinners} >/dev/null",
                 [pair.b])
    return float(tools.client_output(pair, f"{TRAFFIC} ask {server}")[-1])


def line_of(contender: str, transport: str, samples: Samples) -> list[str]:
    idle, loaded = (median(samples[contender, transport, count]) for count in (0, SPINNERS))
    target = markdown.judged(f"at most {MOST_GROWTH}x", loaded <= MOST_GROWTH * idle)
    return [f"{contender.capitalize()}, {transport}", f"{idle:,.0f}", f"{loaded:,.0f}",
            f"{loaded / idle:.2f}x", target if contender == "ours" else "-"]


def busy(rig: Rig, section: Section, wanted: Sequence[str], rounds: int) -> None:
    samples: Samples = defaultdict(list)
    lines = [["", "Idle", f"Beside {SPINNERS} that spin", "Growth", "Target"]]
    for contender in (name for name in CONTENDERS if name in wanted):
        with section.surviving(Failure), rig.pair((contender, contender)) as pair:
            for transport in tools.SERVER:
                for spinners in (0, SPINNERS) * rounds:
                    samples[contender, transport, spinners].append(
                        us := measure(pair, transport, spinners))
                    section.note(contender, f"{transport}, {spinners} spinning", f"{us:,.0f} us")
                lines.append(line_of(contender, transport, samples))
                section.show([markdown.table(
                    "The p99 of round trips to a real-time responder. Medians, in microseconds.",
                    lines)])
