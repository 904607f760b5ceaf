"""Files as PowerShell's `>` and Windows' editors write them."""

import json
import subprocess

import pytest

from tests.host.topologies import DEAD, await_rows, chain, letters, values
from tests.support import polybolt_binary

TEXT = "größe 漢😀"
every_encoding = pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])


def marked(text, encoding):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)


@every_encoding
def test_a_topology_the_file_that_it_quotes_and_its_input(run_host, tmp_path, encoding):
    topology = json.dumps(chain({"file": {"path": "${file:größe}"}}), indent=1, ensure_ascii=False)
    for name, text in {"t.yaml": topology, "größe": "漢.txt\n", "漢.txt": f"{TEXT}\n\nb\n"}.items():
        (tmp_path / name).write_bytes(marked(text, encoding))

    assert values(run_host(tmp_path / "t.yaml")) == [TEXT, "b"]


@every_encoding
def test_lines_on_standard_input_are_passed_on_as_they_come(start_endless, encoding):
    host = start_endless(chain(), [])
    host.process.stdin.write(marked(f"{TEXT}\n", encoding))
    host.process.stdin.flush()
    await_rows(host, 1)
    assert values(host.stop()) == [TEXT]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "latin-1"])
def test_a_flux_file_and_its_properties(tmp_path, encoding):
    spout = {
        "id": "in",
        "className": "org.apache.storm.flux.wrappers.spouts.FluxShellSpout",
        "constructorArgs": [["python3", "${script}"], ["word"]],
    }
    flux = json.dumps({"name": "test", "spouts": [spout]})
    save = str.encode if encoding == "latin-1" else marked
    (tmp_path / "flux.yaml").write_bytes(save(flux, encoding))
    (tmp_path / "dev.properties").write_bytes(save("script=größe.py\n", encoding))

    command = [polybolt_binary(), "import", "flux.yaml", "--filter", "dev.properties"]
    assert "größe.py" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_a_topology_in_another_encoding_is_refused_with_the_line(run_host, tmp_path):
    (tmp_path / "t.yaml").write_text("name: test\n# größe\n", "latin-1")
    assert "t.yaml: line 2 is not UTF-8" in run_host(tmp_path / "t.yaml", code=2).log


def test_a_bad_byte_after_a_mark_is_kept_in_its_dead_letter(run_host, tmp_path):
    (tmp_path / "in.txt").write_bytes(marked("fine\n", "utf-8") + b"\xbe\xef\n")
    host = run_host(chain({"dead_letters": DEAD}))
    assert (values(host), letters(host)[0]["value"]) == (["fine"], {"$bytes": "vu8="})


@pytest.mark.parametrize(("command", "name"), [("redrive", "dead.jsonl"), ("run", "out.jsonl")])
def test_a_file_in_utf_16_is_never_appended_to(run_host, tmp_path, command, name):
    (tmp_path / "in.txt").write_bytes(b"fine\n\xbe\xef\n")
    topology, file = chain({"dead_letters": DEAD}), tmp_path / name
    run_host(topology)
    file.write_bytes(saved := marked(file.read_text(), "utf-16-le"))

    assert "save it as UTF-8" in run_host(topology, command=command, code=1).log
    assert file.read_bytes() == saved
