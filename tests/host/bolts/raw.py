"""A relay that writes the protocol by hand, in JSON, so that it can write it wrongly.

usage: raw.py framed|classic FAULT. The fault strikes once, at the first input.
"""

import json
import os
import sys
import time

dialect, fault = sys.argv[1:]
stdin = sys.stdin.buffer


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def read_message():
    line, _end = stdin.readline(), stdin.readline()
    return json.loads(line) if line else sys.exit()


def say(**message):
    ending = "\r\n" if fault == "windows" else "\n"
    write(f"{json.dumps(message)}{ending}end{ending}".encode())


def read_frame():
    length = stdin.read(4)
    return json.loads(stdin.read(int.from_bytes(length))) if length else sys.exit()


def report(**entries):
    body = json.dumps(entries).encode()
    data = len(body).to_bytes(4) + body
    for piece in [data[i : i + 1] for i in range(len(data))] if fault == "dribble" else [data]:
        write(piece)


def break_the_wire():
    if os.path.exists("fault.done"):
        return
    open("fault.done", "w").close()
    match fault:
        case "half_then_exit":
            write(b'\0\0\0\x40{"emits": [' if dialect == "framed" else b'{"command": "em')
            os._exit(0)
        case "half_then_hang":
            write(b'\0\0\0\x40{"emits": [' if dialect == "framed" else b'{"command": "em')
        case "junk":
            write(b"\0\0\0\x08not json" if dialect == "framed" else b"{not json\nend\n")
        case "too_long":
            write(b"\x7f\xff\xff\xff" if dialect == "framed" else b'{"msg": "' + b"x" * 3_000_000)
        case "too_deep":
            body = b'{"command": "emit", "unknown": ' + b"[" * 500_000
            write(len(body).to_bytes(4) + body if dialect == "framed" else body + b"\nend\n")
        case "closed_output":
            os.close(1)
        case _:
            return
    time.sleep(1000)


def serve_framed():
    say(pid=os.getpid(), polybolt={"version": 1, "codec": "json"})
    report(ready=True)
    while frame := read_frame():
        if frame["op"] != "tuples":
            continue
        break_the_wire()
        first, count = frame["id"], len(frame["tuples"])
        run = {"tuples": frame["tuples"], "anchors": list(range(first, first + count))}
        report(emits=[run], acks=[[first, count]], read=first + count)
        if fault == "slips":
            report(acks=[[first, 1], [10**9, 1]])
            report(fails=[{"ids": [[first, 1]], "error": "too late"}])
            report(emits=[{"tuples": [["late"]], "anchors": [first]}])


def serve_classic():
    if fault == "windows":
        write(b"\xef\xbb\xbf")
    say(pid=os.getpid())
    while message := read_message():
        if message["stream"] == "__heartbeat":
            say(command="sync")
            continue
        break_the_wire()
        emit = {"command": "emit", "anchors": [message["id"]], "need_task_ids": False}
        say(**emit, tuple=message["tuple"])
        say(command="ack", id=message["id"])
        if fault == "slips":
            say(command="ack", id=message["id"])
            say(command="ack", id="never sent")
            say(command="fail", id=message["id"])
            say(command="unheard of")
            say(**emit, tuple=["late"])


greeting = read_message()
open(os.path.join(greeting["pidDir"], str(os.getpid())), "w").close()
if fault == "banner":
    write(b"a banner line\nand text with no newline")
serve_framed() if dialect == "framed" else serve_classic()
