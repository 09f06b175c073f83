# SPDX-License-Identifier: GPL-2.0
"""Parses the checking kernel's /proc/lock_stat, and its traces of locks and queued work."""

import re
from collections import defaultdict
from dataclasses import dataclass

# Captures a class's name, contentions, bounces between CPUs and acquisitions.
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
    # The CPU of the worker pool, or -1 for an unbound pool.
    cpu: int


def classes(lock_stat: str) -> dict[str, Counts]:
    return {name: Counts(*map(int, counts)) for name, *counts in CLASS.findall(lock_stat)}


def is_lock(name: str) -> bool:
    """Lockdep also has classes for work items and timers, whose names are in parentheses."""
    return not name.startswith(("(", "&("))


def bare(name: str) -> str:
    """Returns a class's name without lockdep's suffixes, as the tracepoint prints it."""
    return SUFFIX.sub("", name, 1)


def instances(trace: str) -> dict[str, set[str]]:
    """Returns the addresses of the locks that were taken, keyed by their class's name."""
    found = defaultdict(set)
    for address, name in ACQUIRED.findall(trace):
        found[name].add(address)
    return found


def our_work(trace: str) -> dict[tuple[str, str], list[Queueing]]:
    """Returns each queueing of our modules' work, keyed by function and work queue."""
    found = defaultdict(list)
    for item, function, queue, cpu in QUEUED.findall(trace):
        found[function, queue].append(Queueing(item, int(cpu)))
    return found
