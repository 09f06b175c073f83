# SPDX-License-Identifier: GPL-2.0
"""Saves a run's results in a folder of build/bench as they arrive."""

import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vm import Failure
from vm.stage import BUILD


class Report:
    def __init__(self, where: str):
        parent = BUILD / "bench"
        parent.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        (self.folder / "link").symlink_to(self.folder.name)
        (self.folder / "link").replace(parent / "latest")
        self.where = where
        self.started = time.monotonic()
        self.sections: list[Section] = []

    def begin(self, name: str) -> "Section":
        self.sections.append(Section(self, name))
        return self.sections[-1]

    def log(self, line: str) -> None:
        line = f"{time.monotonic() - self.started:5.0f} s  {line}"
        print(line)
        with (self.folder / "log.txt").open("a") as log:
            print(line, file=log)

    def failed(self) -> bool:
        return any(section.failures for section in self.sections)

    def text(self) -> str:
        return "\n".join([f"{self.where}\n", *(text for section in self.sections
                                               for text in (*section.texts, *section.failures))])


class Section:
    """What one part of the benchmark has found so far."""

    def __init__(self, report: Report, name: str):
        self.report = report
        self.name = name
        self.texts: Sequence[str] = []
        self.failures: list[str] = []

    def save(self, file: str, text: str) -> None:
        (self.report.folder / file).write_text(text)

    def show(self, texts: Sequence[str]) -> None:
        """Replaces the section's tables with `texts`, and saves the report."""
        self.texts = texts
        self.save("report.md", self.report.text())

    def note(self, contender: str, what: str, outcome: str) -> None:
        self.report.log(f"{self.name}  {contender:10} {what}: {outcome}")

    def fail(self, why: str) -> None:
        self.report.log(f"FAIL: {self.name}: {why}")
        headline = why.partition("\n")[0]
        self.failures.append(f"FAIL: {self.name}: {headline}\n")
        self.show(self.texts)

    @contextmanager
    def surviving(self, kind: type[Exception] = Exception) -> Iterator[None]:
        """Records an error of the type `kind` as a failure, and lets the run go on."""
        try:
            yield
        except kind as error:
            self.fail(str(error) if isinstance(error, Failure) else
                      f"{error!r}\n{traceback.format_exc()}")
