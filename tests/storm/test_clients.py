"""Unchanged components on Storm's real clients, in Flux topologies that are imported and run."""

import pytest

from tests.storm.scenarios import Routing, pystorm_scenarios, storm_client_scenarios

TICK = 0.05


def each(*scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.name)


@pytest.fixture
def run(workspace, start_host, scenario):
    """The scenario's outcome, from a run in which nothing went wrong along the way."""
    host = start_host(workspace.imported(workspace.write_flux([scenario])))
    host.wait_until(lambda: scenario.finished(workspace.journal()), "every tuple's outcome")
    host.stop()
    assert {bolt["restarts"] for bolt in host.summary["bolts"].values()} == {0}, host.log
    return scenario.outcome(workspace.journal())


@each(
    *pystorm_scenarios("json", "on_pystorm.py", "json", TICK),
    *pystorm_scenarios("msgpack", "on_pystorm.py", "msgpack", TICK),
)
def test_pystorms_classes_give_right_words_acks_and_fails(scenario, run):
    assert run == scenario.expected()


@each(*storm_client_scenarios())
def test_storms_own_clients_give_right_words_acks_and_fails(scenario, run):
    assert run == scenario.expected()


@each(*pystorm_scenarios("moved", "moved.py", "json", TICK))
def test_pystorm_components_give_the_same_with_only_their_import_changed(scenario, run):
    assert run == scenario.expected()


@each(Routing())
def test_groupings_values_ids_joins_and_ticks_are_as_on_storm(scenario, run):
    assert run == scenario.expected()
