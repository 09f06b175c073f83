# SPDX-License-Identifier: GPL-2.0
"""Adds up the guests' gcov counts, and reports the lines of the modules that never ran."""

import json
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from . import Failure
from .stage import BUILD, TOP, Stage

LEAST_PERCENT = 90
LISTING = BUILD / "coverage.txt"
SOURCES = "net/rds"

# Maps each source file to the number of times that each of its lines ran.
Counts = dict[str, Counter[int]]


def add_object(counts: Counts, data: Path, notes: Path) -> None:
    """Adds the counts of one object file. gcov needs its .gcno file beside the .gcda file."""
    data.with_suffix(".gcno").symlink_to(notes)
    result = subprocess.run(["gcov", "--json-format", "--stdout", data], capture_output=True)
    if result.returncode:
        raise Failure(f"gcov could not read {data.name}: {result.stderr.decode()}")
    found = json.loads(result.stdout)
    for source in found["files"]:
        path = Path(found["current_working_directory"], source["file"])
        _, ours, name = str(path).rpartition(f"{SOURCES}/")
        if ours and (TOP / SOURCES / name).is_file() and not name.startswith("test/"):
            for line in source["lines"]:
                counts[name][line["line_number"]] += line["count"]


def gather(stage: Stage) -> Counts:
    counts: Counts = defaultdict(Counter)
    for guest in stage.counts.glob("*/*"):
        for data in guest.rglob("*.gcda"):
            notes = stage.folder / "modules" / data.relative_to(guest).with_suffix(".gcno")
            add_object(counts, data, notes)
    return counts


def missed(lines: Counter[int]) -> list[int]:
    return sorted(number for number, count in lines.items() if not count)


def write_listing(counts: Counts) -> None:
    with LISTING.open("w") as listing:
        for name, lines in sorted(counts.items()):
            text = (TOP / SOURCES / name).read_text().splitlines()
            for number in missed(lines):
                print(f"{SOURCES}/{name}:{number}: {text[number - 1].strip()}", file=listing)


def report(stage: Stage) -> bool:
    """Prints the coverage of each folder, and returns whether enough lines ran in all."""
    counts = gather(stage)
    if not counts:
        raise Failure("the guests left no counts")
    write_listing(counts)
    lines: Counter[str] = Counter()
    ran: Counter[str] = Counter()
    for name, numbers in sorted(counts.items()):
        folder = str(Path(SOURCES, name).parent)
        lines[folder] += len(numbers)
        ran[folder] += len(numbers) - len(missed(numbers))
    lines["all"], ran["all"] = lines.total(), ran.total()
    for folder, total in lines.items():
        print(f"{folder:16} {ran[folder]:5} of {total:5} lines ran, {ran[folder] / total:6.1%}")
    print(f"{LISTING.relative_to(TOP)} lists the others; at least {LEAST_PERCENT}% must run")
    return 100 * ran["all"] >= LEAST_PERCENT * lines["all"]
