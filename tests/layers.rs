//! The modules' imports point one way, and the pure ones stay pure.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const LAYERS: [&str; 13] = [
    "value",
    "model",
    "topology",
    "engine",
    "wire",
    "process",
    "connectors",
    "observe",
    "runtime",
    "conformance",
    "import",
    "scaffold",
    "cli",
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => {
            vec![(path.clone(), fs::read_to_string(path).unwrap())]
        }
        Some(_) => Vec::new(),
    };
    entries.flat_map(read).collect()
}

fn layer(name: &str) -> Vec<(PathBuf, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

/// The layers that `code` names through `crate::`, alone or in braces.
fn imports(code: &str) -> Vec<&'static str> {
    let paths = Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap();
    let heads = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let paths: Vec<_> = paths.captures_iter(code).map(|path| path[1].to_owned()).collect();
    let named = |layer: &&str| {
        paths.iter().any(|path| heads.captures_iter(path).any(|head| &head[1] == *layer))
    };
    LAYERS.into_iter().filter(named).collect()
}

#[test]
fn imports_are_found_in_both_forms() {
    assert_eq!(
        imports("use crate::wire::Session;\nuse crate::{cli, model::Time};"),
        ["model", "wire", "cli"]
    );
}

#[test]
fn every_module_is_a_layer() {
    let declared = Regex::new(r"(?m)^pub mod (\w+);").unwrap();
    let modules: Vec<_> = declared
        .captures_iter(include_str!("../src/lib.rs"))
        .map(|line| line[1].to_owned())
        .collect();
    assert_eq!(modules, LAYERS);
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    for (rank, name) in LAYERS.iter().enumerate() {
        for (path, code) in layer(name) {
            let later: Vec<_> = imports(&code)
                .into_iter()
                .filter(|used| LAYERS[rank + 1..].contains(used))
                .collect();
            assert!(later.is_empty(), "{} imports from {later:?}", path.display());
        }
    }
}

#[test]
fn the_pure_modules_touch_nothing_outside() {
    let outside = Regex::new(
        r"\b(rdkafka|mio|nix|libc|tracing|fs|net|thread|env|process)::[a-z_{]|Instant|::now\(|println!",
    );
    let outside = outside.unwrap();
    for (path, code) in ["value", "model", "topology", "engine", "wire"].into_iter().flat_map(layer)
    {
        let is_test =
            path.components().any(|part| part.as_os_str().to_string_lossy().starts_with("tests"));
        let found = outside.find(&code).filter(|_| !is_test);
        assert!(found.is_none(), "{} uses {found:?}", path.display());
    }
}
