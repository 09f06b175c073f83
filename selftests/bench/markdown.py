# SPDX-License-Identifier: GPL-2.0
"""Formats the benchmark's tables as Markdown."""


def table(what: str, lines: list[list[str]], words: int = 1) -> str:
    """Returns a table under the caption `what`, with the first of `lines` as its heading.

    The first `words` columns hold text. The others hold figures, and are aligned to the right.
    """
    lines = [lines[0], ["---"] * words + ["---:"] * (len(lines[0]) - words), *lines[1:]]
    return f"{what}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def judged(target: str, met: bool) -> str:
    return f"{target}, met" if met else f"**{target}, missed**"
