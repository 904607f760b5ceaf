"""Relays its input, and misbehaves as `config` says.

`on` maps a value, or "*", to one of the methods below. With `once`, each value does it one time.
`at_start` names a method to run in `initialize`. With `journal`, each input is noted.
"""

import ctypes
import mmap
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from library import first_time, library, note, wait_for_go


class Step(library.Bolt):
    def initialize(self, conf, context):
        self.faults = conf.get("on", {})
        note(self, "start", os.getpid())
        if "at_start" in conf and (not conf.get("once") or first_time("start")):
            getattr(self, conf["at_start"])()

    def process(self, tup):
        value = tup.values[0]
        if self.storm_conf.get("journal"):
            note(self, "got", *tup.values)
        fault = self.faults.get(value) or self.faults.get("*")
        if fault and (not self.storm_conf.get("once") or first_time(value)):
            getattr(self, fault)()
        self.emit(list(tup.values))

    def error(self):
        raise ValueError("planned failure")

    def outage(self):
        if not Path("go").exists():
            note(self, "refused")
            raise ConnectionError("the service is down")

    def bad_record(self):
        raise library.Reject("planned rejection")

    def fatal(self):
        raise library.Fatal("the licence has expired")

    def exit(self):
        os._exit(0)

    def segfault(self):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)

    def balloon(self):
        """Takes `mebibytes` of memory bit by bit, and keeps it."""
        self.ballast = []
        for _ in range(self.storm_conf["mebibytes"] // 2):
            self.ballast.append(b"x" * (2 << 20))
            time.sleep(0.004)

    def balloon_after_gate(self):
        self.gate()
        self.balloon()

    def balloon_in_a_threads_child(self):
        code = f"import time; kept = b'x' * ({self.storm_conf['mebibytes']} << 20); time.sleep(999)"
        thread = threading.Thread(target=subprocess.run, args=[[sys.executable, "-c", code]])
        thread.start()
        thread.join()

    def share_memory(self):
        """Forks hold its memory too, and it reads a mapped file of the same size."""
        self.balloon()
        Path("model").write_bytes(b"")
        os.truncate("model", self.storm_conf["mebibytes"] << 20)
        with (
            Path("model").open() as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as model,
        ):
            model.find(b"x")
            for _ in range(3):
                if os.fork() == 0:
                    signal.pause()
            note(self, "shared")
            self.hang()

    def freeze(self):
        os.kill(os.getpid(), signal.SIGSTOP)

    def hang(self):
        note(self, "hanging")
        time.sleep(1000)

    def hang_deaf(self):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self.hang()

    def hang_chattering(self):
        while True:
            self.log("still here", level="debug")
            time.sleep(0.05)

    def gate(self):
        note(self, "waiting")
        wait_for_go()

    def sleep(self):
        time.sleep(self.storm_conf["seconds"])

    def nap_once(self):
        self.faults = {}
        self.sleep()
        note(self, "woke")

    def sleep_extended(self):
        self.extend_timeout(60)
        self.sleep()

    def hold_interpreter_extended(self):
        self.extend_timeout(60)
        ctypes.PyDLL(None).usleep(int(self.storm_conf["seconds"] * 1e6))

    def start_grandchild(self):
        subprocess.Popen(["sleep", "1001"], close_fds=False)

    def exit_leaving_grandchild(self):
        self.start_grandchild()
        self.exit()

    def leave_orphan(self):
        subprocess.run(["sh", "-c", "sleep 0.05 &"], check=True)

    def print_everywhere(self):
        print("printed by Python")
        os.write(1, b"written to the descriptor\n")
        subprocess.run(["echo", "printed by a child"], check=True)
        print("no newline", end="")

    def print_line(self):
        print("a stray line", flush=True)

    def print_escapes(self):
        os.write(2, b"before \x1b]0;title\x07 \xff after\n")

    def flood_stderr(self):
        sys.stderr.write("x" * 30_000_000)
        sys.stderr.write("line\n" * 200_000)

    def emit_too_deep(self):
        value = 0
        for _ in range(65):
            value = [value]
        self.emit([value])

    def emit_integer_key(self):
        self.emit([{1: "one"}])

    def emit_huge_integer(self):
        self.emit([10**4096])

    def emit_surrogate(self):
        self.emit(["\ud800"])

    def emit_two_values(self):
        self.emit([1, 2])

    def emit_undeclared(self):
        self.emit([1], stream="undeclared")

    def emit_two_megabytes(self):
        self.emit(["x" * 2_000_000])


Step().run()
