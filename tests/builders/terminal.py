"""A real pseudo-terminal, with a host in its foreground."""

import contextlib
import os
import pty
import re
import termios


class Terminal:
    def __init__(self, start_host):
        self._start_host = start_host
        self._ours, self._theirs = pty.openpty()
        os.set_blocking(self._ours, False)
        termios.tcsetwinsize(self._theirs, (40, 200))
        self.screen, self._seen = "", 0

    def start(self, *arguments, env=None):
        # The host leads a session, so the first terminal that it opens is its controlling one.
        wrapper = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._theirs)]
        env = {"TERM": "xterm", "LANG": "C.UTF-8", **(env or {})}
        self.host = self._start_host(*arguments, wrapper=wrapper, env=env)
        return self.host

    @property
    def modes(self):
        return termios.tcgetattr(self._theirs)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, pattern):
        """Waits for the next text that matches."""
        wanted = re.compile(pattern)
        try:
            found = self.host.wait_until(lambda: wanted.search(self._read(), self._seen), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}\n--- the screen ---\n{self.screen}") from None
        self._seen = found.end()
        return found

    def close(self):
        os.close(self._ours)
        os.close(self._theirs)

    def _read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                text = os.read(self._ours, 65536).decode(errors="replace")
                # Line editors ask where the cursor is, and wait for the answer.
                self.type("\x1b[1;1R" * text.count("\x1b[6n"))
                self.screen += text
        return self.screen
