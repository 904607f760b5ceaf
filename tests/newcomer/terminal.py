"""A user's terminal, on a machine that has the languages and none of this checkout's settings."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support import polybolt_binary, wait_until
from tests.support.project import ROOT, quick_dotnet
from tests.support.system import DIE_WITH_PARENT, session_members

CHECKOUTS_OWN = re.compile(r"PYTHONPATH|RUBYLIB|POLYBOLT_|KAFKA_|MAKE|MFLAGS|NUGET_PACKAGES")
PATIENCE = 300


def newcomers_environment(home):
    """The adapters and the tests' Python packages cannot be found in it, and NuGet is empty."""
    (home / "no-packages").mkdir(parents=True)
    kept = {name: value for name, value in os.environ.items() if not CHECKOUTS_OWN.match(name)}
    folders = os.environ["PATH"].split(os.pathsep)
    return kept | {
        **quick_dotnet(),
        # Or each build starts a second MSBuild.
        "DOTNET_PROCESSOR_COUNT": "1",
        "PATH": os.pathsep.join(f for f in folders if f != str(ROOT / ".tools/venv/bin")),
        "HOME": str(home),
        "NUGET_PACKAGES": str(home / "nuget"),
        "RestoreSources": str(home / "no-packages"),
        "POLYBOLT_RUNTIME_DIR": str(home / "run"),
    }


def with_binary(environment):
    folder = Path(environment["HOME"]) / "bin"
    folder.mkdir()
    (folder / "polybolt").symlink_to(polybolt_binary())
    return environment | {"PATH": f"{folder}{os.pathsep}{environment['PATH']}"}


class Terminal:
    """Keeps its folder and its exported variables from one script to the next."""

    def __init__(self, folder, environment):
        self.folder, self.environment = Path(folder), environment
        self._files = Path(tempfile.mkdtemp(prefix="terminal-", dir=environment["HOME"]))
        self._screen = self._files / "screen"
        self._screen.touch()
        self._job = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._job:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._job.pid, signal.SIGKILL)
            self._job.wait()

    @property
    def screen(self):
        return self._screen.read_text(errors="replace")

    @property
    def is_busy(self):
        return self._job is not None

    def run(self, script):
        """Runs the script, every command of which must succeed, and returns what it printed."""
        before = len(self.screen)
        self.start(f"{script}\nenv -0 >{self._files}/environment")
        self._finish()
        variables = (self._files / "environment").read_text().split("\0")[:-1]
        self.environment = dict(variable.split("=", 1) for variable in variables)
        self.folder = Path(self.environment["PWD"])
        return self.screen[before:]

    def start(self, script):
        """Starts the script, after pressing Ctrl-C if the last one is still running."""
        self.interrupt()
        with self._screen.open("ab") as screen:
            self._job = subprocess.Popen(
                [*DIE_WITH_PARENT, "bash", "-e", "-o", "pipefail", "-c", script],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=screen,
                stderr=screen,
                start_new_session=True,
                # A test run in the background inherits an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def interrupt(self):
        if self._job:
            self.assert_running()
            os.killpg(self._job.pid, signal.SIGINT)
            self._finish(0, -signal.SIGINT)

    def assert_running(self):
        assert not self._job or self._job.poll() is None, f"it ended by itself:\n{self.screen}"

    def _finish(self, *codes):
        job = self._job
        assert job.wait(PATIENCE) in (codes or [0]), f"{job.args[-1]}\nfailed:\n{self.screen}"
        if codes:
            wait_until(lambda: not session_members(job.pid), "the terminal's programs to end")
        self._job = None
