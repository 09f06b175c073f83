# SPDX-License-Identifier: GPL-2.0
"""Boots two guests joined by Soft-RoCE, and runs commands and tests in them."""

import io
import signal
import sys
from collections.abc import Callable


class Failure(Exception):
    """An error that ends the run. Its message is shown to the user."""


def main(body: Callable[[], bool]) -> int:
    """Runs the body of a command, and turns its outcome into an exit status."""
    # Buffer by lines, so that progress shows even when the output is a pipe.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # Treat SIGTERM like Ctrl-C, so that the guests and temporary folders are cleaned up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return 0 if body() else 1
    except Failure as failure:
        print(f"FAIL: {failure}")
        return 1
    except KeyboardInterrupt:
        return 130
