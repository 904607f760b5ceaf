"""Moves the protocol to private descriptors, out of reach of print() and of native code."""

import io
import os
import sys

_descriptors: tuple[int, int] | None = None


def claim() -> tuple[int, int]:
    """Returns the protocol's input and output, leaving 0 empty and 1 pointing at stderr."""
    global _descriptors
    if _descriptors is None:
        _descriptors = os.dup(0), os.dup(1)
        # No flush comes first, so text that is still buffered goes to stderr too.
        os.dup2(2, 1)
        if os.environ.pop("POLYBOLT_DEBUG", None) and os.isatty(2):
            os.dup2(2, 0)  # The host has lent its terminal, for a debugger's prompt.
        else:
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), 0)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    return _descriptors


def claim_if_child() -> None:
    # The mark is removed because the programs that a component starts are not components.
    if os.environ.pop("POLYBOLT_CHILD", None) == "1":
        claim()
