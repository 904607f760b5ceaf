"""Does what a page says, block by block, as a reader would.

- `sh` is run, in the terminal that a first line `# terminal N` names. If it ends in
  `# until Ctrl-C` it is left running, until that terminal is needed again.
- The lines of `text` must have been printed since the last `sh`; `…` stands for anything.
- `diff` is applied to `topology.yaml`.
- Any other block is saved under the name in its first line's comment.
"""

import contextlib
import re

from tests.newcomer.terminal import PATIENCE, Terminal
from tests.support import ROOT, wait_until

LANGUAGES = ("Python", "Ruby", "C#")


def blocks(page, language=None):
    """Each block's kind and text, but for those under another language's heading."""
    heading = None
    for found in re.finditer(r"^```(\w*)\n(.*?)^```$|^#+ ([^\n]*)$", page.read_text(), re.M | re.S):
        heading = found[3] or heading
        if not found[3] and (heading == language or heading not in LANGUAGES):
            yield found[1], found[2]


class Reader(contextlib.ExitStack):
    """Each of its terminals opens in the checkout."""

    def __init__(self, environment):
        super().__init__()
        self._environment = environment
        self._terminals = {}
        self._seen = {}

    def follow(self, steps):
        for kind, text in steps:
            step = {"sh": self._type, "text": self._expect, "diff": self._edit}
            step.get(kind, self._save)(text)
        for terminal in self._terminals.values():
            terminal.interrupt()

    def news(self):
        """What all terminals have printed since the last commands were typed."""
        return "".join(one.screen[self._seen.get(one, 0) :] for one in self._terminals.values())

    def _terminal(self, number="1"):
        if number not in self._terminals:
            self._terminals[number] = self.enter_context(Terminal(ROOT, self._environment))
        return self._terminals[number]

    def _type(self, script):
        terminal = self._terminal(*re.findall(r"\A# terminal (\d)", script))
        self._seen = {one: len(one.screen) for one in self._terminals.values()}
        (terminal.start if script.endswith("# until Ctrl-C\n") else terminal.run)(script)

    def _expect(self, text):
        # The log and the output are two streams, so only the output's lines have an order.
        lines = [re.escape(line.strip()).replace("…", ".*") for line in text.splitlines()]
        data = "(?s:.*?)".join(line for line in lines if line.startswith(r"\{"))

        def has_appeared():
            for terminal in self._terminals.values():
                terminal.assert_running()
            return all(re.search(pattern, self.news()) for pattern in [data, *lines])

        is_busy = any(terminal.is_busy for terminal in self._terminals.values())
        with contextlib.suppress(TimeoutError):
            wait_until(has_appeared, "the output", PATIENCE if is_busy else 0)
        assert has_appeared(), f"expected:\n{text}\nprinted:\n{self.news()}"

    def _edit(self, diff):
        file = self._terminal().folder / "topology.yaml"
        old, new = ("".join(re.findall(f"^[{sign} ](.*\n)", diff, re.M)) for sign in "-+")
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))

    def _save(self, text):
        name = re.match(r"(?:#|//) (\S+)\n", text)
        assert name, f"this block names no file:\n{text}"
        assert self._terminal().folder != ROOT
        (self._terminal().folder / name[1]).write_text(text)
