"""Messages between handrail and a sandbox: a JSON object, then raw bytes."""

import json
import socket
import struct
from typing import Any

Message = dict[str, Any]
SIZES = struct.Struct("!II")
LARGEST = 256 << 20


def send(channel: socket.socket, message: Message, data: bytes = b"") -> None:
    head = json.dumps(message).encode()
    channel.sendall(SIZES.pack(len(head), len(data)) + head + data)


def receive(channel: socket.socket) -> tuple[Message, bytes]:
    head, data = SIZES.unpack(_exactly(channel, SIZES.size))
    if head + data > LARGEST:
        raise ConnectionError("the message is too large")
    body = _exactly(channel, head + data)
    return json.loads(body[:head]), bytes(body[head:])


def _exactly(channel: socket.socket, size: int) -> bytearray:
    body = bytearray()
    while len(body) < size:
        if not (chunk := channel.recv(min(size - len(body), 1 << 18))):
            raise ConnectionError("the other side has ended")
        body += chunk
    return body
