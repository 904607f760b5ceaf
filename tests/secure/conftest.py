import pytest

from tests.secure.broker import SecuredBroker


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with SecuredBroker(tmp_path_factory.mktemp("secured")) as running:
        yield running
