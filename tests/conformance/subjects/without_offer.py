"""`without_offer.py COMMAND…` hides the offer from a component, so that it speaks classic."""

import json
import subprocess
import sys

import msgpack

host = sys.stdin.buffer
if host.peek(1).startswith(b"{"):
    handshake = json.loads(host.readline())
    del handshake["context"]["polybolt"]
    first = json.dumps(handshake).encode() + b"\n" + host.readline()
else:
    handshake = msgpack.Unpacker(host, read_size=1).unpack()
    del handshake["context"]["polybolt"]
    first = msgpack.packb(handshake)

with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE) as component:
    data = first
    while data:
        component.stdin.write(data)
        component.stdin.flush()
        data = host.read1()
sys.exit(component.returncode)
