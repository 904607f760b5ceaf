import pytest

from tests.support import Registry


@pytest.fixture
def stand_in():
    """A registry of our own, for what Apicurio's cannot be made to show."""
    with Registry() as running:
        yield running
