import pytest

from tests.hosts.words import WordCount


@pytest.fixture
def job(kafka, start_host):
    return WordCount(kafka, start_host)
