# SPDX-License-Identifier: GPL-2.0
"""The form in which every section is printed."""


def table(what: str, lines: list[list[str]]) -> str:
    """The first line is the heading."""
    lines = [lines[0], ["---"] + ["---:"] * (len(lines[0]) - 1), *lines[1:]]
    return f"{what}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
