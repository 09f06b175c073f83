# SPDX-License-Identifier: GPL-2.0
"""Reads what the checking kernel says of locks and work: /proc/lock_stat, and two tracepoints."""

import re
from collections import defaultdict
from dataclasses import dataclass

# Its name, contentions, bounces between CPUs and acquisitions.
CLASS = re.compile(r"^ *(\S+): *\d+ +(\d+)(?: +[\d.]+){4} +(\d+) +(\d+) ", re.MULTILINE)
# Lockdep numbers the classes that share a name, and marks subclasses, readers and writers.
SUFFIX = re.compile(r"(#\d+)?(/\d+)?(-[RW])?$")
ACQUIRED = re.compile(r"lock_acquire: (\S+) (?:try )?(?:read )?(.+)")
QUEUED = re.compile(r"work struct=(\S+) function=(\S+) \[rds\w*\] workqueue=(\S+) "
                    r"req_cpu=\S+ cpu=(\S+)")


@dataclass(frozen=True)
class Counts:
    waited: int
    bounced: int
    taken: int


@dataclass(frozen=True)
class Queueing:
    item: str
    # That of the pool of workers; -1 if they serve several.
    cpu: int


def classes(lock_stat: str) -> dict[str, Counts]:
    return {name: Counts(*map(int, counts)) for name, *counts in CLASS.findall(lock_stat)}


def bare(name: str) -> str:
    """The name of a class as the tracepoint has it."""
    return SUFFIX.sub("", name, 1)


def instances(trace: str) -> dict[str, set[str]]:
    """The addresses of the locks that were taken, by name."""
    found = defaultdict(set)
    for address, name in ACQUIRED.findall(trace):
        found[name].add(address)
    return found


def our_work(trace: str) -> dict[tuple[str, str], list[Queueing]]:
    """By function and work queue."""
    found = defaultdict(list)
    for item, function, queue, cpu in QUEUED.findall(trace):
        found[function, queue].append(Queueing(item, int(cpu)))
    return found
