# SPDX-License-Identifier: GPL-2.0
"""The form in which every section is printed."""


def table(what: str, lines: list[list[str]], words: int = 1) -> str:
    """The first line is the heading. After `words` columns come those of figures."""
    lines = [lines[0], ["---"] * words + ["---:"] * (len(lines[0]) - words), *lines[1:]]
    return f"{what}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def judged(target: str, met: bool) -> str:
    return f"{target}, met" if met else f"**{target}, missed**"
