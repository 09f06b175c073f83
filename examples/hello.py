#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""usage: hello.py ADDRESS [PEER]

hello.c in plain sockets; each can talk to the other. Python's RDS addresses are IPv4.
"""

import re
import socket
import sys

PORT = 4000


def hear(sock: socket.socket) -> tuple[str, int]:
    """Prints the next message, with nothing that a terminal would act on, and returns its sender."""
    data, (host, port) = sock.recvfrom(256)
    text = re.sub(rb"[^ -~]", b"?", data).decode()
    print(f"{host} says: {text}", flush=True)
    return host, port


def answer(sock: socket.socket, address: str) -> None:
    sock.bind((address, PORT))
    print(f"waiting on port {PORT}", file=sys.stderr)
    while True:
        sock.sendto(b"hello to you, from Python", hear(sock))


def greet(sock: socket.socket, address: str, peer: str) -> None:
    sock.bind((address, 0))
    sock.sendto(b"hello from Python", (peer, PORT))
    hear(sock)


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as sock:
        if len(sys.argv) == 2:
            answer(sock, sys.argv[1])
        else:
            greet(sock, sys.argv[1], sys.argv[2])


if __name__ == "__main__":
    main()
