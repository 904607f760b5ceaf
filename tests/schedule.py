"""Which tests go to one of pytest's workers together, and in what order."""

from xdist.scheduler import LoadFileScheduling

# The tests of a unit share a server, which each worker that took some of them would have to start.
# Any other file is a unit by itself.
UNITS = {
    "secured broker": ("tests/secure/",),
    "schema registry": tuple(
        f"tests/formats/test_{name}.py"
        for name in ("avro", "branches", "confluent", "lines", "relay", "schemas", "sink")
    ),
    "libpq": ("tests/sql/test_libpq.py",),
    "databases": ("tests/sql/", "tests/examples/test_breaches.py"),
}

# These start first, so that none is left to run alone at the end. The others follow by name.
LONGEST = (
    "databases",
    "tests/chaos/",
    "tests/newcomer/test_tutorial.py",
    "secured broker",
    "schema registry",
    "tests/hosts/test_namespaces.py",
    "tests/conformance/test_adapters.py",
    "tests/newcomer/test_packages.py",
    "tests/newcomer/test_new.py",
    "tests/slow_broker/",
    "tests/batches/",
    "tests/hosts/",
    "tests/e2e/",
    "tests/observe/",
)


def unit_of(test_id):
    found = (unit for unit, starts in UNITS.items() if test_id.startswith(starts))
    return next(found, test_id.partition("::")[0])


def rank_of(test_id):
    unit = unit_of(test_id)
    return next((n for n, start in enumerate(LONGEST) if unit.startswith(start)), len(LONGEST))


class UnitScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return unit_of(nodeid)
