import pytest

from tests.newcomer.terminal import Terminal, newcomers_environment, with_binary


@pytest.fixture
def environment(tmp_path):
    return newcomers_environment(tmp_path / "home")


@pytest.fixture
def terminal(tmp_path, environment):
    """In an empty folder, with only the binary installed."""
    (tmp_path / "empty").mkdir()
    with Terminal(tmp_path / "empty", with_binary(environment)) as opened:
        yield opened
