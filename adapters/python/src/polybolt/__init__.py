"""Write polybolt and Apache Storm components in Python."""

from . import _stdio

_stdio.claim_if_child()

from ._decimals import exact  # noqa: E402
from ._origin import Origin  # noqa: E402
from ._tuple import Tuple  # noqa: E402
from .bolt import BatchingBolt, Bolt, TicklessBatchingBolt  # noqa: E402
from .component import Component  # noqa: E402
from .exactly_once import Aggregator, Batch, State  # noqa: E402
from .exceptions import Fatal, InvalidEmit, InvalidState, Reject, Retry  # noqa: E402
from .keyed import KeyedBolt, KeyState, Window, WindowBolt  # noqa: E402
from .spout import ReliableSpout, Spout  # noqa: E402
from .topology import Topology  # noqa: E402

__version__ = "0.1.0"

__all__ = [
    "Aggregator",
    "Batch",
    "BatchingBolt",
    "Bolt",
    "Component",
    "Fatal",
    "InvalidEmit",
    "InvalidState",
    "KeyState",
    "KeyedBolt",
    "Origin",
    "Reject",
    "ReliableSpout",
    "Retry",
    "Spout",
    "State",
    "TicklessBatchingBolt",
    "Topology",
    "Tuple",
    "Window",
    "WindowBolt",
    "exact",
]
