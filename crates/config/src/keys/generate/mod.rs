//! Generates the tables in docs/ and the builders' keys. It is compiled only for tests, so the binary does not carry it.

mod csharp;
mod markdown;
mod python;
mod regions;
mod ruby;
mod walk;

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::TOPOLOGY;
use super::spec::{MapSpec, Presence, ValueType, group, key, map};

/// When it is set, the test rewrites the files instead of failing. `make keys` sets it.
const REWRITE_VARIABLE: &str = "POLYBOLT_REWRITE_KEYS";

const CSHARP: &str = "adapters/dotnet/Polybolt/Topologies/TopologyKeys.cs";
const CSHARP_INPUT: &str = "adapters/dotnet/Polybolt/Topologies/Input.cs";
const PYTHON: &str = "adapters/python/src/polybolt/topology.py";
const RUBY: &str = "adapters/ruby/lib/polybolt/topology/keys.rb";
const RBS: &str = "adapters/ruby/sig/polybolt/topology.rbs";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each file that may hold generated text, by its path from `root`, with the text that it should have.
fn generate(root: &Path, topology: &'static MapSpec) -> Vec<(String, String)> {
    let read = |path: &str| fs::read_to_string(root.join(path)).unwrap();
    let names = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut pages: Vec<(String, String)> = names
        .map(|name| format!("docs/{}", name.display()))
        .filter(|path| path.ends_with(".md"))
        .map(|path| (path.clone(), read(&path)))
        .collect();
    pages.sort();
    let mut files = markdown::fill_pages(topology, &pages);
    files.push((CSHARP.into(), csharp::file(topology)));
    let input = regions::fill(&read(CSHARP_INPUT), |_| csharp::input_methods(topology));
    files.push((CSHARP_INPUT.into(), input));
    files.push((PYTHON.into(), regions::fill(&read(PYTHON), |_| python::classes(topology))));
    files.push((RUBY.into(), regions::fill(&read(RUBY), |_| ruby::overrides(topology))));
    files.push((RBS.into(), regions::fill(&read(RBS), |owner| ruby::signatures(topology, owner))));
    files
}

/// The paths of the files that differ from what the table gives. With `rewrite`, they are also put right.
fn stale_files(root: &Path, topology: &'static MapSpec, rewrite: bool) -> Vec<String> {
    let mut stale = Vec::new();
    for (path, text) in generate(root, topology) {
        if fs::read_to_string(root.join(&path)).is_ok_and(|written| written == text) {
            continue;
        }
        if rewrite {
            fs::write(root.join(&path), text).unwrap();
        }
        stale.push(path);
    }
    stale
}

/// A folder with an up-to-date copy of each file, whatever state the repository's own are in.
fn fresh_copy() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for (path, text) in generate(&repository(), &TOPOLOGY) {
        let path = copy.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    copy
}

#[test]
fn the_generated_files_are_up_to_date() {
    let rewrite = env::var_os(REWRITE_VARIABLE).is_some();
    let stale = stale_files(&repository(), &TOPOLOGY, rewrite);
    assert!(
        rewrite || stale.is_empty(),
        "these differ from the table in crates/config/src/keys; run `make keys`:\n{}",
        stale.join("\n")
    );
}

#[test]
fn an_edit_to_generated_text_is_caught_and_undone() {
    let copy = fresh_copy();
    let root = copy.path();
    for (path, generated) in [
        ("docs/topology.md", "| `drain_timeout` |"),
        ("docs/sql.md", "| `round` |"),
        (CSHARP, "DrainTimeout"),
        (CSHARP_INPUT, "Input Scope("),
        (PYTHON, "drain_timeout:"),
        (RUBY, "def timeout"),
        (RBS, "def drain_timeout"),
    ] {
        let text = fs::read_to_string(root.join(path)).unwrap();
        fs::write(root.join(path), text.replace(generated, "edited")).unwrap();

        assert_eq!(stale_files(root, &TOPOLOGY, false), [path]);
        assert_eq!(stale_files(root, &TOPOLOGY, true), [path]);
        assert_eq!(fs::read_to_string(root.join(path)).unwrap(), text);
    }
}

#[test]
fn a_new_row_reaches_the_reference_and_every_builder() {
    const NESTED: MapSpec = map(
        "Sleep",
        &[group(
            "sleep",
            &[key("after", ValueType::Duration, Presence::DefaultIs("`1h`"), "When")],
        )],
    );
    let mut groups = TOPOLOGY.groups.to_vec();
    let row = key("sleep", ValueType::Map(&NESTED), Presence::Optional, "[Pauses](topology.md#x)");
    groups[0].keys = [groups[0].keys, &[row]].concat().leak();
    let topology = Box::leak(Box::new(MapSpec { groups: groups.leak(), ..TOPOLOGY }));
    let copy = fresh_copy();

    let stale = stale_files(copy.path(), topology, true);

    assert_eq!(stale, ["docs/topology.md", CSHARP, PYTHON, RUBY, RBS]);
    for (path, wanted) in [
        ("docs/topology.md", "| `sleep` | | [Pauses](#x) |\n| `sleep.after` | `1h` | When |\n"),
        (CSHARP, "/// <summary>Pauses.</summary>\n    public SleepKeys? Sleep { get; init; }"),
        (CSHARP, "<c>1h</c>.</summary>\n    public Setting<TimeSpan>? After { get; init; }"),
        (PYTHON, "    sleep: Keys\n"),
        (RUBY, "def sleep(...) = set(:sleep, ...)"),
        (RBS, "def sleep: (?after: duration) -> self"),
    ] {
        let text = fs::read_to_string(copy.path().join(path)).unwrap();
        assert!(text.contains(wanted), "{path} lacks {wanted}");
    }
}
