#!/usr/bin/python3 -IS
"""echo-test smc|rds COUNT: sends messages of noise to guest 0, and checks their echoes.

Run it in both of two guests. RDS also works in a guest that is alone.
"""

import os
import random
import socket
import subprocess
import sys
from collections.abc import Iterator

AF_SMC = 43
SERVER = ("10.0.0.1", 18515)
LONGEST = 60000

kind, count = sys.argv[1], int(sys.argv[2])
is_server = os.environ["LAB_INDEX"] == "0"
is_client = not is_server or os.environ["LAB_COUNT"] == "1"


def messages() -> Iterator[bytes]:
    noise = random.Random(1)
    return (noise.randbytes(noise.randint(1, LONGEST)) for _ in range(count))


def expect(received: bytes, sent: bytes) -> None:
    if received != sent:
        sys.exit(f"a message of {len(sent)} bytes has changed")


def meet() -> None:
    subprocess.run("barrier", check=True)


def over_smc() -> None:
    # Python knows no addresses of this family, which takes those of IPv4.
    link = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, socket.socket(AF_SMC).detach())
    if is_server:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        link.bind(SERVER)
        link.listen()
        meet()
        link = link.accept()[0]
    else:
        meet()
        link.connect(SERVER)
    for message in messages():
        if is_client:
            link.sendall(message)
        expect(link.recv(len(message), socket.MSG_WAITALL), message)
        if is_server:
            link.sendall(message)


def over_rds() -> None:
    server, client = (socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) for _ in range(2))
    client.bind((os.environ["LAB_IP4"], 0))
    if is_server:
        server.bind(SERVER)
    meet()
    for message in messages():
        if is_client:
            client.sendto(message, SERVER)
        if is_server:
            server.sendto(*server.recvfrom(LONGEST))
        if is_client:
            expect(client.recv(LONGEST), message)
    # Closing would drop what is not yet acknowledged.
    meet()


{"smc": over_smc, "rds": over_rds}[kind]()
