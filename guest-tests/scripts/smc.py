#!/usr/bin/python3
"""Exchanges a message over an SMC socket. Without a server's address, it is the server."""

import socket
import sys

AF_SMC = 43
PORT = 18515
MESSAGE = bytes(range(250)) * 100

# Python knows no addresses of this family, which takes those of IPv4.
link = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, socket.socket(AF_SMC).detach())
if len(sys.argv) > 1:
    link.connect((sys.argv[1], PORT))
else:
    link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    link.bind(("", PORT))
    link.listen()
    link = link.accept()[0]
link.sendall(MESSAGE)
assert link.recv(len(MESSAGE), socket.MSG_WAITALL) == MESSAGE
