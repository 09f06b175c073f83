# SPDX-License-Identifier: GPL-2.0
"""The traffic that the guests make, and that the dissector must then find."""

import random

# Guest a has our modules. Guest b has them too; then too, but a offers no extensions; then stock.
PEERS = ("extended", "base", "stock")

CLIENT, SERVER, NOBODY = 4000, 4001, 4999
# One in each fragment of a base map.
CONGESTED = (4002, 40001)
TOS = 3

# The burst is queued before there is a link, so that it leaves in one frame.
BURST = tuple(range(10, 30))
SIZES = (0, 1, 4096, 4097, 20001, 70000)
WINDOW = 70001
READ = 66000
ADDEND, COMPARE, SWAP = 0x1122334455, 0x0102030405060708, 0x1112131415161718
STALE_KEY = 0x00ABCDEF


def payload(size: int) -> bytes:
    return random.Random(size).randbytes(size)
