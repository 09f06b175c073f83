# SPDX-License-Identifier: GPL-2.0
"""The traffic that the guests make, and that the dissector must then find."""

import random

# Guest a has our modules. Guest b has them too; then too, but a offers no extensions; then stock.
PEERS = ("extended", "base", "stock")
# In this capture, a peer with the addresses of OWN loses its route and moves to the usual ones.
JOINED = "joined"
OWN = {"a": "198.51.100.1", "b": "198.51.100.2"}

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
STALE_READS = (8, 16)
# These follow a refusal, so they are carried on RDMA too. Each is more than a frame.
CARRIED_WRITE, CARRIED_READ = 40001, 33000


def payload(size: int) -> bytes:
    return random.Random(size).randbytes(size)
