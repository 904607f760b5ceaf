"""The folder builds and works by itself."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_is_typed_and_needs_only_the_standard_library(tmp_path):
    source = shutil.copytree(Path(__file__).parents[1], tmp_path / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert "polybolt/py.typed" in zipfile.ZipFile(wheel).namelist()

    code = (
        f"import sys; sys.path.insert(0, {str(wheel)!r})\n"
        "from polybolt.conformance import Plain\n"
        "from polybolt.testing import feed\n"
        "print(feed(Plain(), {'do': 'echo', 'arg': b'x'}).emitted)"
    )
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True)
    assert printed == "[[b'x']]\n"
