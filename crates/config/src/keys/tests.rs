//! Compares the table with the code that reads each key.
//!
//! At every position in the table, the checker is given values that are valid nowhere. What its errors ask for must be
//! what the table says. So a type, a word or a limit that is changed in only one of them fails here.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Value as Json, json};

use super::ValueType::{self, *};
use super::{KeySpec, MapSpec, TOPOLOGY};
use crate::tests::parsed;

/// Marks the position under test.
const HOLE: &str = "@";
const INVALID_VALUES: [&str; 3] = ["zzzzzz", "{zzzzzz: 1}", "{}"];
/// Stands for a name of the user's own. It is also a pick, as the keys of `where` must be.
const NAME: &str = "value";

type Demands = BTreeSet<String>;

/// One position: what the table asks for there, and documents with a [`HOLE`] at it.
#[derive(Default)]
struct Probe {
    demands: Demands,
    documents: Vec<Json>,
}

fn sorted<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(words)).join(" ")
}

/// The smallest value of a type.
fn sample(value: ValueType) -> Json {
    match value {
        ListOf(item) => sample(*item),
        AnyOf(choices) => sample(choices[0]),
        MapOf(value) => json!({NAME: sample(*value)}),
        Map(map) => samples(map, "").remove(0),
        _ => NAME.into(),
    }
}

/// The map with only its required keys, in each combination that goes with `key`. Some keys are read only beside others.
fn samples(map: &MapSpec, key: &str) -> Vec<Json> {
    let mut all = vec![json!({})];
    for choices in map.requirements().iter().filter(|choices| !choices.contains(&key)) {
        let with = |chosen: KeySpec| {
            let mut more = all.clone();
            for one in &mut more {
                one[chosen.name] = sample(chosen.value);
            }
            more
        };
        all = map.keys().filter(|key| choices.contains(&key.name)).flat_map(with).collect();
    }
    all
}

fn fill(document: &Json, value: &Json) -> Json {
    serde_json::from_str(&document.to_string().replace(&format!("{HOLE:?}"), &value.to_string()))
        .unwrap()
}

fn add_probes(
    value: ValueType,
    path: &str,
    documents: &[Json],
    probes: &mut BTreeMap<String, Probe>,
) {
    let mut inside = |key: &str, value: ValueType, maps: Vec<Json>| {
        let holed = maps.into_iter().flat_map(|mut map| {
            map[key] = HOLE.into();
            Vec::from_iter(documents.iter().map(|document| fill(document, &map)))
        });
        add_probes(value, &format!("{path}/{key}"), &Vec::from_iter(holed), probes);
    };
    let demands = match value {
        Anything => return,
        ListOf(item) => {
            add_probes(*item, path, documents, probes);
            return;
        }
        AnyOf(choices) => {
            for &choice in choices {
                add_probes(choice, path, documents, probes);
            }
            return;
        }
        Nil | Text | Path | Command => vec![],
        Flag => vec!["a flag".into()],
        Count(most) => vec![format!("a whole number from 1 to {most}")],
        Size => vec!["a size".into()],
        Duration => vec!["a duration".into()],
        Word(words) => vec![format!("words: {}", sorted(words.iter().copied()))],
        MapOf(value) => {
            inside(NAME, *value, vec![json!({})]);
            vec![]
        }
        Map(map) => {
            for key in map.keys() {
                inside(key.name, key.value, samples(map, key.name));
            }
            let needs = map.requirements().into_iter().chain([map.needs_any.to_vec()]);
            let needs = needs.filter(|keys| !keys.is_empty());
            let needs = needs.map(|keys| format!("needs: {}", sorted(keys)));
            needs.chain([format!("keys: {}", sorted(map.names()))]).collect()
        }
    };
    let probe = probes.entry(path.to_owned()).or_default();
    probe.demands.extend(demands);
    probe.documents = documents.to_vec();
}

/// What the checker's errors ask for at the hole.
fn demands_of_checker(document: &Json, invalid: &str, patterns: &[Regex; 2]) -> Demands {
    let [quoted, scalar] = patterns;
    let names =
        |text: &str| sorted(quoted.captures_iter(text).map(|name| name.extract::<1>().1[0]));
    let (text, hole) = (format!("{document:#}"), format!("{HOLE:?}"));
    let line = text.lines().position(|line| line.contains(&hole)).unwrap() + 1;
    let errors = parsed(&text.replace(&hole, invalid)).diagnostics;
    let demands = errors.iter().filter(|error| error.at.line == line).filter_map(|error| {
        let (message, cure) = (&error.message, error.suggestion.as_deref().unwrap_or_default());
        if message.starts_with("unknown key") {
            Some(format!("keys: {}", names(cure)))
        } else if message.contains(" cannot be `zzzzzz`") {
            Some(format!("words: {}", names(cure)))
        } else if let Some((_, keys)) = message.split_once(" needs `").filter(|_| cure.is_empty()) {
            Some(format!("needs: {}", names(&format!("`{keys}"))))
        } else if message.contains("must be `true` or `false`") {
            Some("a flag".into())
        } else {
            scalar.find(message).map(|kind| kind.as_str().to_owned())
        }
    });
    demands.collect()
}

fn differences(topology: &'static MapSpec) -> Vec<String> {
    let patterns = ["`([^`]+)`", r"a size|a duration|a whole number from \d+ to \d+"];
    let patterns = patterns.map(|pattern| Regex::new(pattern).unwrap());
    let mut probes = BTreeMap::new();
    add_probes(Map(topology), "", &[HOLE.into()], &mut probes);
    let differences = probes.into_iter().filter_map(|(path, Probe { mut demands, documents })| {
        // The checker tries these words first, and its errors name only the other form.
        demands.remove("words: auto");
        demands.remove("words: never");
        if demands.iter().any(|demand| demand.starts_with("keys")) {
            demands.remove("a flag");
        }
        let asked = documents.iter().flat_map(|document| {
            INVALID_VALUES
                .iter()
                .flat_map(|invalid| demands_of_checker(document, invalid, &patterns))
        });
        let asked = Demands::from_iter(asked);
        (asked != demands).then(|| format!("{path}\n  checker: {asked:?}\n  table:   {demands:?}"))
    });
    differences.collect()
}

#[test]
fn the_table_asks_for_what_the_checker_does() {
    let differences = differences(&TOPOLOGY);
    assert!(differences.is_empty(), "the table of keys differs at\n{}", differences.join("\n"));
}

#[test]
fn a_missing_key_and_a_wrong_value_are_found() {
    let mut groups = TOPOLOGY.groups.to_vec();
    let mut keys = groups[0].keys.to_vec();
    keys.retain(|key| key.name != "drain_timeout");
    keys.iter_mut().find(|key| key.name == "max_frame_bytes").unwrap().value = Duration;
    groups[0].keys = keys.leak();
    let found = differences(Box::leak(Box::new(MapSpec { groups: groups.leak(), ..TOPOLOGY })));
    let paths = Vec::from_iter(found.iter().map(|text| text.lines().next().unwrap()));
    assert_eq!(paths, ["", "/max_frame_bytes"]);
}
