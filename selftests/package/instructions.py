# SPDX-License-Identifier: GPL-2.0
"""Extracts commands from the manual, so that the tests run exactly what a reader would."""

import re

from vm import Failure
from vm.stage import TOP


def block(page: str, containing: str) -> str:
    """Returns the one indented block of `page` that has the text `containing`."""
    blocks = re.findall(r"(?:^    .*\n)+", (TOP / page).read_text(), re.MULTILINE)
    found = [text for text in blocks if containing in text]
    if len(found) != 1:
        raise Failure(f"{page} has {len(found)} blocks of commands with '{containing}'")
    return str(found[0])


def readme(containing: str) -> str:
    return block("README.md", containing)


def install_page(containing: str) -> str:
    return block("docs/install.md", containing)
