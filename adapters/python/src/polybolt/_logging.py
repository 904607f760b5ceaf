"""Carries the `logging` module's records to the host."""

import logging
import os
import sys
from collections.abc import Mapping
from typing import Any

from ._link import Link

_LEVELS = (
    (logging.ERROR, "error"),
    (logging.WARNING, "warn"),
    (logging.INFO, "info"),
    (logging.DEBUG, "debug"),
)


class LinkHandler(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._pid = os.getpid()

    def handle(self, record: logging.LogRecord) -> bool:
        # The link has its own lock, and taking a second could deadlock.
        try:
            text = self.format(record)
        except Exception:
            self.handleError(record)
            return False
        if os.getpid() == self._pid:
            level = next((name for least, name in _LEVELS if record.levelno >= least), "trace")
            self._link.log(level, text)
        else:
            print(text, file=sys.stderr)  # A forked worker must stay off the wire.
        return True


def configured_level(conf: Mapping[str, Any]) -> int | None:
    name = "debug" if conf.get("topology.debug") else str(conf.get("pystorm.log.level"))
    return (logging.getLevelNamesMapping() | {"TRACE": 1}).get(name.upper())


def carry_logs(link: Link, conf: Mapping[str, Any]) -> None:
    root = logging.getLogger()
    # The console leads to the host's log as well, so each line would be there twice.
    for handler in list(root.handlers):
        if type(handler) is logging.StreamHandler and handler.stream in (sys.stdout, sys.stderr):
            root.removeHandler(handler)
    root.addHandler(LinkHandler(link))
    if level := configured_level(conf):
        root.setLevel(level)
    elif root.level == logging.WARNING:
        root.setLevel(logging.INFO)
