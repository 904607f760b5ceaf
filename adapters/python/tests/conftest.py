import pytest
from fake_host import FakeHost

MODES = {
    "msgpack": {},
    "msgpack-without-values": {"values": False},
    "json": {"codec": "json"},
    "classic-json": {"codec": "json", "framed": False},
    "classic-msgpack": {"framed": False},
}


@pytest.fixture
def spawn(tmp_path):
    """Starts a component and sends the handshake, without reading the answer."""
    hosts = []

    def spawn(code, **options):
        hosts.append(FakeHost(tmp_path, code, **options))
        return hosts[-1]

    yield spawn
    for host in hosts:
        host.kill()


@pytest.fixture
def start(spawn):
    return lambda code, **options: spawn(code, **options).start()


@pytest.fixture(params=MODES)
def mode(request):
    """The options for each dialect and codec in turn."""
    return MODES[request.param]
