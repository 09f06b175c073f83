# SPDX-License-Identifier: GPL-2.0
"""Makes a port congested, for the Python tests of the tools."""

import errno
import socket
import time

from .cases import TIMEOUT, bound, check

RECEIVE_BUFFER, MESSAGE_SIZE = 4096, 3000


def congest(receiver: socket.socket) -> socket.socket:
    """Sends to `receiver` from its own host until a send gets ENOBUFS. Returns the sender."""
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
    host, port = receiver.getsockname()[:2]
    sender = bound(host)
    sender.setblocking(False)
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            sender.sendto(bytes(MESSAGE_SIZE), (host, port))
        except OSError as error:
            if error.errno == errno.ENOBUFS:
                return sender
            if error.errno != errno.EAGAIN:
                raise
        check("the port becomes congested", time.monotonic() < deadline, (host, port))
