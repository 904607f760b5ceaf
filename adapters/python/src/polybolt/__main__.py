"""`python -m polybolt package.module.Class` runs that component."""

import importlib
import sys

from . import Component, _stdio

USAGE = "usage: python -m polybolt package.module.Class"


def main(arguments: list[str]) -> int:
    if arguments in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    module_name, _, class_name = "".join(arguments).rpartition(".")
    if len(arguments) != 1 or not module_name or module_name.startswith("."):
        print(USAGE, file=sys.stderr)
        return 2

    _stdio.claim()  # The module may print while it loads.
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # One of the module's own imports is missing, and the trace shows which.
        print(f"polybolt: no module {error.name!r} in this folder or PYTHONPATH", file=sys.stderr)
        return 2
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, Component)):
        print(f"polybolt: {module_name} has no bolt or spout {class_name!r}", file=sys.stderr)
        return 2
    found().run()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
