"""Loads a streamparse topology file, and prints what it defines as JSON.

Arguments: the file, and the project's folder of sources.
"""

import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any


def grouping(union: Any) -> object:
    if union.fields is not None:
        return {"fields": list(union.fields)} if union.fields else "global"
    for name in ("shuffle", "all", "direct", "none", "local_or_shuffle"):
        if getattr(union, name) is not None:
            return name
    if union.custom_object is not None:
        return {"stub": union.custom_object.full_class_name}
    return {"stub": "a serialized Java grouping"}


def component(spec: Any, is_spout: bool) -> dict[str, object]:
    shell, java = spec.component_object.shell, spec.component_object.java_object
    runs: dict[str, object]
    if shell is not None:
        runs = {"shell": [shell.execution_command, shell.script]}
    else:
        runs = {"java": java.full_class_name if java else "a serialized Java object"}
    return {
        "name": spec.name,
        "section": "spouts" if is_spout else "bolts",
        "runs": runs,
        "par": spec.par,
        "config": json.loads(spec.config),
        "outputs": [[name, list(stream.output_fields)] for name, stream in spec.outputs.items()],
        "inputs": [
            {"from": source.componentId, "stream": source.streamId, "grouping": grouping(union)}
            for source, union in spec.inputs.items()
        ],
    }


def describe(file: Path, sources: str) -> dict[str, object]:
    try:
        base = importlib.import_module("streamparse").Topology
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot import streamparse: {error}")
    sys.path += [sources, str(file.parent)]
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = (value for value in vars(module).values() if isinstance(value, type))
    found: list[Any] = [cls for cls in classes if issubclass(cls, base) and cls is not base]
    if not found:
        sys.exit(f"{file} defines no subclass of streamparse.Topology")
    first = found[0]
    return {
        "python": sys.executable,
        "classes": list(dict.fromkeys(cls.__name__ for cls in found)),
        "config": first.config,
        "components": [component(one, one.name in first.thrift_spouts) for one in first.specs],
    }


def main() -> None:
    # What the project prints must not mix with the answer.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        json.dump(describe(Path(sys.argv[1]), sys.argv[2]), answer, allow_nan=False)


if __name__ == "__main__":
    main()
