"""Looking at a running host as its user does."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from tests.support import polybolt_binary

LISTEN = ("--listen", "127.0.0.1:0")
HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)</script>\x1b[2J\x9b31m\u202e\x07'
SHOWN = HOSTILE.partition("\x1b")[0] + r"\u{1b}[2J\u{9b}31m\u{202e}\u{7}"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def planted(settings=None, **plant):
    command = ["python3", Path(__file__).parent / "bolts/planted.py"]
    return {"command": command, "outputs": ["value", "key"], "config": plant, **(settings or {})}


def keyed_lines(count):
    return [f"{n}:{n}" for n in range(count)]


def start_command(host, *arguments, **options):
    env = {"POLYBOLT_RUNTIME_DIR": str(host.runtime_dir), **options.pop("env", {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    line = [polybolt_binary(), *map(str, arguments)]
    return subprocess.Popen(line, env={**os.environ, **env}, **pipes, **options)


def command(host, *arguments, code=0, **options):
    """Runs `polybolt ARGUMENTS…` beside the host, and returns its output, or its error."""
    with start_command(host, *arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == code, f"{out}{err}\n{host.log[-3000:]}"
    return err if code else out


def await_socket(host, name="test"):
    host.wait_until(lambda: list(host.runtime_dir.glob(f"{name}/*/control")), "the control socket")


def status(host, name="test"):
    return json.loads(command(host, "status", name, "--json"))


def address(host):
    return host.wait_for_log(r"the page is at (http://\S+/)")[1]


def get(host, path, method="GET", *, at=None, **headers):
    """The status code and the body."""
    request = urllib.request.Request((at or address(host)) + path, headers=headers, method=method)
    try:
        with _DIRECT.open(request, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def await_report(host, condition, what):
    """The first report that meets the condition. The host must be listening."""

    def report():
        code, body = get(host, "status.json")
        return code == 200 and condition(found := json.loads(body)) and found

    return host.wait_until(report, what)


def metrics(host):
    """Each series with its value, once promtool has passed them all."""
    _, text = get(host, "metrics")
    check = ["promtool", "check", "metrics"]
    result = subprocess.run(check, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    series = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    values = {name.removeprefix("polybolt_"): float(value) for name, value in series}
    assert len(values) == len(series), "a series comes twice"
    return values
