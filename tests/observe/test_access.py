"""Who can read the page, and where its token goes."""

from pathlib import Path

from tests.host.topologies import await_rows, chain, step
from tests.observe.watching import LISTEN, get
from tests.support.network import run_isolated

TOKEN = "correct-horse-battery"
WITH_TOKEN = {"POLYBOLT_PAGE_TOKEN": TOKEN}


def test_listening_beyond_loopback(tmp_path):
    run_isolated(Path(__file__).with_name("beyond_loopback.py"), tmp_path)


def test_the_token_reaches_no_child_and_no_log(start_endless):
    arguments = [*LISTEN, "--log-level", "trace"]
    host = start_endless(chain(step=step()), "a", arguments=arguments, env=WITH_TOKEN)
    await_rows(host, 1)

    code, body = get(host, "status.json", Authorization=f"Bearer {TOKEN}-not")
    environments = [str(child.environ()) for child in host.children()]

    assert (code, len(environments)) == (401, 2)
    assert TOKEN not in "".join([body, *environments, host.stop().log])


def test_a_topology_cannot_read_the_token(run_host, tmp_path):
    program = tmp_path / "topology.py"
    program.write_text("import os; print('it is', len(os.getenv('POLYBOLT_PAGE_TOKEN', '')))")
    copier = chain(step=step() | {"env": {"COPY": "${POLYBOLT_PAGE_TOKEN}"}})

    assert "it is 0" in run_host(program, env=WITH_TOKEN, code=2).log
    assert "POLYBOLT_PAGE_TOKEN` is not set" in run_host(copier, env=WITH_TOKEN, code=2).log
