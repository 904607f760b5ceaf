"""`--local` and `--feed`: Kafka topologies with no broker to run."""

from types import SimpleNamespace

import pytest

from tests.e2e.topologies import group_of, numbers, pipeline, relay, rows, totals, values
from tests.support import free_port


@pytest.fixture
def nowhere():
    """A cluster that --local must not need."""
    return SimpleNamespace(address=f"127.0.0.1:{free_port()}")


def test_a_feed_far_larger_than_the_local_broker_holds_loses_nothing(nowhere, run_host, tmp_path):
    # 50 MB, where a partition keeps 5 MiB, and a bolt that is slower than the feed.
    sent = numbers(10_000)
    with (tmp_path / "feed.txt").open("w") as feed:
        feed.writelines(f'{{"id": "{number}", "padding": "{"x" * 5000}"}}\n' for number in sent)
    bolt = relay(seconds=0.0002) | {"outputs": ["value"]}
    options = {"format": "json", "outputs": ["value.id"], "bolt": bolt, "max_pending": 100}

    host = run_host(pipeline(nowhere, "events", **options), "--local", "--feed", "events=feed.txt")

    assert values(host) == sent


def test_each_feed_goes_to_its_own_topic(nowhere, run_host, tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n")
    (tmp_path / "b.txt").write_text("3\n")
    topology = pipeline(nowhere, "a", source={"topics": ["a", "b"]}, outputs=["value", "topic"])

    host = run_host(topology, "--local", "--feed", "a=a.txt", "--feed", "b=b.txt")

    found = sorted((row["topic"], row["value"]) for row in rows(host))
    assert found == [("a", "1"), ("a", "2"), ("b", "3")]


def test_a_feed_saved_by_a_windows_editor_reads_like_a_clean_one(nowhere, run_host, tmp_path):
    (tmp_path / "feed.txt").write_bytes("\ufeffone\r\n\r\ntwo\r\nzéro".encode())

    host = run_host(pipeline(nowhere, "lines"), "--local", "--feed", "lines=feed.txt")

    assert values(host) == ["one", "two", "zéro"]


def test_an_empty_feed_ends_the_run(nowhere, run_host, tmp_path):
    (tmp_path / "feed.txt").touch()

    host = run_host(pipeline(nowhere, "lines"), "--local", "--feed", "lines=feed.txt")

    assert totals(host, "read") == (0,)


def test_a_local_run_leaves_the_real_cluster_alone(kafka, run_host, tmp_path):
    source, target = kafka.new_topic(), kafka.new_topic()
    kafka.produce(source, ["real"])
    (tmp_path / "feed.txt").write_text("trial\n")
    topology = pipeline(kafka, source)
    topology["sinks"]["copy"] = {"inputs": ["in"], "kafka": {"topic": target}}

    host = run_host(topology, "--local", "--feed", f"{source}=feed.txt")

    assert values(host) == ["trial"]
    assert host.summary["sinks"]["copy"] == {"written": 1}
    assert kafka.end_offsets(target) == {0: 0}
    assert kafka.committed(group_of(source), source) == {}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--local", "--feed", "lines=absent.txt"], "absent.txt"),
        (["--local", "--feed", "liens=feed.txt"], "liens"),
        (["--local", "--feed", "feed.txt"], "TOPIC=FILE"),
        (["--feed", "lines=feed.txt"], "--local"),
    ],
)
def test_a_bad_feed_is_a_usage_error(nowhere, run_host, tmp_path, arguments, named):
    (tmp_path / "feed.txt").write_text("one\n")

    assert named in run_host(pipeline(nowhere, "lines"), *arguments, code=2).log
