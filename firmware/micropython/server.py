"""Serves `piq-hw run --backend micropython` on a desktop: server.py IMAGE CONTEXT CACHE PINNED

A request is a letter, a size and that many bytes. So is its reply: `k` with the result, or `e`
with a refusal. The first reply says whether the image opened.
"""

import struct
import sys
from array import array

if sys.implementation.version[:2] < (1, 28):
    raise SystemExit("error: this MicroPython is too old. Install 1.28 or later.")

import piq


def reply(kind: bytes, data: bytes) -> None:
    sys.stdout.buffer.write(kind + struct.pack("<I", len(data)))
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


def answer(model: piq.Model, kind: bytes, data: bytes) -> bytes:
    if kind == b"f":
        return bytes(model.feed(array("I", data)))
    if kind == b"m":
        return bytes(model.multiply(0, array("f", data)))
    model.reset()
    return b""


def serve(path: str, context: str, cache: str, pinned_bytes: str) -> None:
    model = piq.Model(path, context=int(context), cache=cache, pinned_bytes=int(pinned_bytes))
    reply(b"k", b"")
    while start := sys.stdin.buffer.read(5):
        data = sys.stdin.buffer.read(struct.unpack_from("<I", start, 1)[0])
        try:
            reply(b"k", answer(model, start[:1], data))
        except ValueError as error:
            reply(b"e", str(error).encode())


try:
    serve(*sys.argv[1:])
except ValueError as error:
    reply(b"e", str(error).encode())
