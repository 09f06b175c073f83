# SPDX-License-Identifier: GPL-2.0
"""Follows the relative links of an installed manual."""

import re
from pathlib import Path

from .tally import expect

# A link with a colon has a scheme, and so leads outside the manual.
RELATIVE_LINK = r"\]\(([^):]+)\)"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_alive(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def expect_no_dead_link(root: Path) -> None:
    links = [(page, link) for page in sorted(root.rglob("*.md"))
             for link in re.findall(RELATIVE_LINK, page.read_text())]
    # Without this check, a manual whose pages are missing or compressed would pass.
    expect("whether the manual has links", bool(links), True)
    expect("dead links", sorted({f"{page.name}: {link}" for page, link in links
                                 if not is_alive(page, link)}), [])
