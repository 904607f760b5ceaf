import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.support import Registry


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


@pytest.fixture
def client(registry):
    """confluent-kafka's own client of the registry."""
    with SchemaRegistryClient({"url": registry.url}) as opened:
        yield opened
